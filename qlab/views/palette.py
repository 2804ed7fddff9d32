"""The course's colours. A colour has a role, and means the same in every picture."""

from typing import Literal

Role = Literal[
    "weights", "activations", "scales", "codes", "decoded", "fault", "sound", "warning",
    "ink", "muted", "highlight", "grid", "paper",
]  # fmt: skip

# (light theme, dark theme). All but the last two can be read as text. Some readers cannot tell every
# pair apart, so a picture also says in words what a colour marks.
PALETTE: dict[Role, tuple[str, str]] = {
    "weights": ("#0b63ad", "#6cb6ff"),
    "activations": ("#a62f7c", "#f29ad0"),
    "scales": ("#9a5200", "#f5b14c"),
    "codes": ("#5f3fc0", "#bba8ff"),
    "decoded": ("#006c73", "#4fd1d9"),  # and any other result
    "fault": ("#bd2215", "#ff8577"),  # errors, NaN, lost weights
    "sound": ("#1b6f31", "#6fd486"),
    "warning": ("#756300", "#d9c53f"),
    "ink": ("#1f2328", "#e6e9ed"),
    "muted": ("#5d646c", "#a0a7b0"),  # captions, inactive lanes
    "highlight": ("#000000", "#ffffff"),  # the ring round what is picked
    "grid": ("#d0d5db", "#3d434b"),
    "paper": ("#ffffff", "#111111"),
}

# light-dark() follows the page's color-scheme, which JupyterLab sets, even from inside an <img>.
CSS = "".join(
    f".qlab .{role}{{color:light-dark({light},{dark})}}" for role, (light, dark) in PALETTE.items()
) + (
    ".qlab{font:14px Helvetica,Arial,sans-serif;white-space:pre}"
    ".qlab *{fill:currentColor}"
    ".qlab text{white-space:pre}"
    ".qlab .mono{font-family:Menlo,Consolas,'DejaVu Sans Mono',monospace;font-size:13px}"
    ".qlab .bold{font-weight:700}.qlab .middle{text-anchor:middle}.qlab .end{text-anchor:end}"
    ".qlab .tint{fill-opacity:.14;stroke:currentColor;stroke-opacity:.45}"
    ".qlab .soft{fill-opacity:.55}"
    ".qlab .outline{fill:none;stroke:currentColor}"
    ".qlab .ring{fill:none;stroke:currentColor;stroke-width:2.5}"
    ".qlab .dashed{stroke-dasharray:4 3}"
)
