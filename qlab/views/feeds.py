"""What fed a lane: the blocks of both rows, with the places that reached it lit."""

from collections.abc import Sequence

from qlab.simd import Element, Feed, Trace
from qlab.views.palette import Role
from qlab.views.registers import LEFT, ROW
from qlab.views.svg import WIDTH, Canvas

MOST_BLOCKS = 4


def draw_feed(canvas: Canvas, y: float, trace: Trace, feed: Feed, every_block: bool = False) -> float:
    """A strip for the weights and one for the activations, of the blocks that fed the lane."""
    sides: list[tuple[Role, Sequence[Element]]] = [
        ("weights", feed.weights + feed.weight_scales),
        ("activations", feed.activations + feed.activation_scales),
    ]
    fed = sorted({element.block for _, elements in sides for element in elements})
    blocks = (range(trace.blocks) if every_block else fed or [0])[-MOST_BLOCKS:]
    width = (WIDTH - LEFT + 8) / max(len(blocks), 1)
    for (role, elements), rows in zip(sides, trace.tile, strict=True):
        row = f" {elements[0].row}" if rows > 1 and len({each.row for each in elements}) == 1 else ""
        canvas.text(LEFT - 6, y + 16, role + row, role, anchor="end")
        for place, block in enumerate(blocks):
            lit = {element.index for element in elements if element.block == block}
            _draw_block(canvas, LEFT + place * width, y, width - 8, lit, role)
        y += ROW
    for place, block in enumerate(blocks):
        canvas.text(LEFT + (place + 0.5) * width, y + 14, f"block {block}", "muted", anchor="middle", size=13)
    return y + 18


def _draw_block(canvas: Canvas, x: float, y: float, width: float, lit: set[int | None], role: Role) -> None:
    """The scale, then 32 places, which are numbered if there is room."""
    pitch, places = width / 33, [None, *range(32)]
    shades: list[Role] = ["grid" if j not in lit else "scales" if j is None else role for j in places]
    for shade in dict.fromkeys(shades):
        boxes = ((x + k * pitch + 1, y + 1, pitch - 2, ROW - 2) for k in range(33) if shades[k] == shade)
        canvas.boxes(boxes, shade, "tint" if shade == "grid" else "solid")
    for k, j in enumerate(places if pitch > 20 else ()):
        ink: Role = "paper" if j in lit else "muted"
        canvas.text(x + (k + 0.5) * pitch, y + 15.5, "d" if j is None else j, ink, anchor="middle", size=13)
