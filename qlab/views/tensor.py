"""A quantized tensor, and the parts that other pictures of blocks share: bars and bytes."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from qlab.floats import Floats
from qlab.formats import QK_K, QuantizedTensor, get_format
from qlab.formats.packing import Piece
from qlab.views.palette import Role
from qlab.views.svg import CHAR, WIDTH, Canvas, Drawing, number

LEFT = 84  # labels stand left of this
COLUMN = (WIDTH - LEFT) / 16
BYTE_ROW = 22


def axis_limit(values: Floats, otherwise: float = 1.0) -> float:
    """A round number a little above the largest finite magnitude."""
    peak = 1.1 * float(np.abs(values[np.isfinite(values)]).max(initial=0))
    if peak == 0:
        return otherwise
    decade = 10.0 ** math.floor(math.log10(peak))
    return next(
        round_number * decade for round_number in (1, 2, 3, 5, 8, 10) if round_number * decade >= peak
    )


class Bars(NamedTuple):
    """A plot of one bar per value, on an axis from -limit to limit."""

    x: float
    y: float
    width: float
    height: float
    limit: float

    def level(self, value: float) -> float:
        """The y of a value."""
        return self.y + self.height / 2 * (1 - max(-1, min(1, value / self.limit)))

    def draw(self, canvas: Canvas, values: Floats, role: Role) -> None:
        """The axis and the bars. NaN and Inf fill their column, and are named if there is room."""
        middle, pitch = self.level(0), self.width / len(values)
        canvas.rect(self.x, self.y, self.width, self.height, "grid", "outline")
        canvas.line(self.x, middle, self.x + self.width, middle, "muted")
        for y, value in ((self.y + 11, self.limit), (middle + 4, 0), (self.y + self.height - 1, -self.limit)):
            canvas.text(self.x - 6, y, number(value, 1), "muted", anchor="end", mono=True)
        bars = [(self.x + i * pitch, value) for i, value in enumerate(values.tolist())]
        finite = ((x, self.level(value) - middle) for x, value in bars if math.isfinite(value))
        gap = 0.2 * pitch if pitch > 5 else 0  # thin bars need all the ink that they can get
        boxes = ((x + gap, middle, pitch - 2 * gap, rise) for x, rise in finite)
        canvas.boxes(boxes, role, "soft" if gap else "solid")
        faults = [(x, value) for x, value in bars if not math.isfinite(value)]
        canvas.boxes(((x, self.y, pitch, self.height) for x, _ in faults), "fault", "tint")
        for x, value in faults if pitch > 20 else ():
            for row, letter in enumerate(number(value)):
                canvas.text(
                    x + pitch / 2, self.y + 14 * (row + 1), letter, "fault", anchor="middle", mono=True
                )

    def ticks(self, canvas: Canvas, values: Floats, role: Role) -> None:
        """A mark across each column, such as the value that its weight decodes to."""
        pitch = self.width / len(values)
        marks = ((self.x + i * pitch + 1, self.level(value) - 1) for i, value in enumerate(values.tolist()))
        canvas.boxes(((x, y, pitch - 2, 2.5) for x, y in marks), role)


def draw_bytes(canvas: Canvas, y: float, block: np.void, marked: Iterable[Piece] = ()) -> float:
    """One block's fields in hexadecimal, with a ring round the digits that hold the marked pieces."""
    pitch = COLUMN if block.nbytes < 32 else COLUMN / 2
    tops = {}
    for name in block.dtype.names or ():
        field, tops[name] = np.asarray(block[name]), y
        raw, role = field.tobytes(), _field_role(name)
        canvas.text(LEFT - 8, y + 16, name, role, anchor="end", mono=True)
        if field.dtype == np.float16:
            canvas.text(LEFT + 2 * pitch + 8, y + 16, f"= {number(float(field))}", role, mono=True)
        for start in range(0, len(raw), 32):
            row = raw[start : start + 32]
            canvas.boxes(
                ((LEFT + i * pitch + 1, y + 1, pitch - 2, BYTE_ROW - 2) for i in range(len(row))),
                role,
                "tint",
            )
            # One text for the row, with a place for each digit, repaints faster than one for each byte.
            places = " ".join(
                f"{LEFT + (i // 2 + 0.5) * pitch + (i % 2 - 1) * CHAR:.0f}" for i in range(2 * len(row))
            )
            canvas.add(
                f'<text x="{places}" y="{y + 16:g}" class="{role} mono">{row.hex()}</text>', y + BYTE_ROW
            )
            y += BYTE_ROW
    for piece in marked:
        row_index, column = divmod(piece.byte, 32)
        centre, top = LEFT + (column + 0.5) * pitch, tops[piece.field] + row_index * BYTE_ROW
        high, low = piece.bit + piece.width > 4, piece.bit < 4
        canvas.rect(centre - pitch / 2 + 1, top + 1, pitch - 2, BYTE_ROW - 2, "highlight", "outline")
        canvas.rect(centre - CHAR * high, top + BYTE_ROW - 4, CHAR * (high + low), 3, "highlight")
    return y


def _field_role(name: str) -> Role:
    return "scales" if name in ("d", "m", "dmin", "scales") else "codes"


def draw_tensor(tensor: QuantizedTensor) -> Drawing:
    """The tensor's size, how its first row begins, and its first block. The rest is never read."""
    format, canvas = get_format(tensor.format), Canvas()
    count = tensor.blocks.size
    summary = (
        f"{format.name}, shape {tensor.shape}: {count:,} × {format.block_bytes} bytes = "
        f"{tensor.nbytes:,} bytes, {format.bits_per_weight:g} bits per weight"
    )
    y = canvas.paragraph(0, 0, summary, bold=True)
    if count:
        blocks = tensor.blocks.flat[: min(tensor.blocks.shape[-1], QK_K // format.block_size)]
        decoded = QuantizedTensor(format.name, blocks).dequantize()
        faults = np.count_nonzero(~np.isfinite(decoded))
        caption = f"The first {len(decoded)} weights, decoded" + f": {faults} are NaN or Inf" * bool(faults)
        y = canvas.paragraph(LEFT, y + 4, caption, "fault" if faults else "muted")
        Bars(LEFT, y, WIDTH - LEFT, 70, axis_limit(decoded)).draw(canvas, decoded, "decoded")
        y = canvas.paragraph(LEFT, y + 76, "The first block's bytes, in hexadecimal", "muted")
        draw_bytes(canvas, y, blocks[0])
    return canvas.drawing(summary)
