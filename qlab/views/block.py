"""The block editor's picture: weights as bars, linked to their codes, bytes and error."""

from dataclasses import dataclass

import numpy as np

from qlab.floats import Floats
from qlab.formats import Format, QuantizedTensor
from qlab.formats.packing import Piece
from qlab.views.palette import Role
from qlab.views.svg import LINE, WIDTH, Canvas, Drawing, number
from qlab.views.tensor import COLUMN, LEFT, Bars, axis_limit, draw_bytes


@dataclass(frozen=True)
class EditedBlock:
    """Up to 256 values, one of them picked. A part is a K format's sub-block, or another format's block."""

    values: Floats
    format: Format
    index: int
    limit: float  # of the picked part's axis
    label: str
    role: Role

    @property
    def part(self) -> int:
        return self.index // self.format.sub_block_size

    @property
    def span(self) -> slice:
        """Where the picked part lies among the values."""
        size = self.format.sub_block_size
        return slice(self.part * size, (self.part + 1) * size)

    @property
    def part_name(self) -> str:
        return "sub-block" if self.format.sub_blocks > 1 else "block"

    @property
    def noun(self) -> str:
        return "activation" if self.role == "activations" else "weight"


def relative_error(values: Floats, decoded: Floats) -> float:
    """The root mean square of the error, over that of the values. Zeros that stay zeros give 0."""
    exact = np.asarray(values, np.float64)
    size = np.linalg.norm(exact)
    return float(np.linalg.norm(decoded - exact) / size) if size else 0.0


def draw_block(block: EditedBlock, tensor: QuantizedTensor | str, compact: bool) -> Drawing:
    """`tensor` is the block quantized, or the reason why it cannot be."""
    canvas, format = Canvas(), block.format
    title = f"{block.label} in {format.name}"
    canvas.text(0, 14, title, block.role, bold=True)
    bars = _draw_bars(canvas, block, compact)
    y = bars.y + bars.height + 6
    if isinstance(tensor, str):
        canvas.paragraph(0, y, f"qlab.quantize refuses this. {tensor}", "fault")
        return canvas.drawing(f"{title}. {tensor}")

    decoded, codes = tensor.dequantize(), tensor.codes()
    step, offset = (float(each[block.part]) for each in tensor.steps())
    error = relative_error(block.values, decoded)
    cost = f"{len(decoded)} values in {tensor.nbytes} bytes, error {error:.2%}" + ": all lost" * (error == 1)
    canvas.text(WIDTH, 14, cost, "fault" if error > 0.5 else "ink", anchor="end")
    bars.ticks(canvas, decoded[block.span], "decoded")
    canvas.rect(0, y + 8, 16, 3, "decoded")
    canvas.text(20, y + 14, "decoded", "decoded")
    code = int(codes[block.index])
    level = f"({code} − {format.zero_code})" if format.zero_code else str(code)
    shift = f" {'−' if offset < 0 else '+'} {number(abs(offset))}" * (len(format.half_fields) > 1)
    story = (
        f"{block.noun} {block.index} = {number(block.values[block.index])} has code {code}, and decodes to "
        f"{number(step)} × {level}{shift} = {number(decoded[block.index])}"
    )
    y = canvas.paragraph(LEFT, y, story)
    if not compact:
        if format.sub_blocks > 1:
            count = int(format.unpack(tensor.blocks)[0].counts[block.part, 0]) - format.spec.zero_count
            canvas.text(
                WIDTH, bars.y - 8, f"its step is d × {count} = {number(step)}", "scales", anchor="end"
            )
        y = _draw_numbers(canvas, y + 4, block, codes[block.span].tolist(), decoded[block.span], step)
        which, position = divmod(block.index, format.block_size)
        pieces = [piece for piece in format.code_bits if piece.value == position]
        places = " and ".join(_place(piece) for piece in pieces)
        whose = f"Block {which}'s bytes" if tensor.blocks.size > 1 else "The bytes"
        y = canvas.paragraph(LEFT, y, f"{whose}, in hexadecimal. That code is in {places}.")
        draw_bytes(canvas, y + 2, tensor.blocks[which], pieces)
    return canvas.drawing(f"{title}: {cost}; {story}")


def _draw_bars(canvas: Canvas, block: EditedBlock, compact: bool) -> Bars:
    """The picked part's bars, which can be dragged, beside or under a view of all the parts."""
    top, full_width = LINE + 4, WIDTH - LEFT
    bars = Bars(LEFT, top, full_width, 76 if compact else 120, block.limit)
    size = block.format.sub_block_size
    if (parts := len(block.values) // size) > 1:
        whole = Bars(
            LEFT, top, 300 if compact else full_width, 76 if compact else 56, axis_limit(block.values)
        )
        whole.draw(canvas, block.values, block.role)
        width = whole.width / parts
        canvas.boxes(
            ((LEFT + j * width, top, width, whole.height) for j in range(0, parts, 2)), "grid", "outline"
        )
        canvas.rect(LEFT + block.part * width, top, width, whole.height, "highlight", "ring")
        for j in range(parts):
            canvas.pickable(f"{block.part_name} {j}", LEFT + j * width, top, width, whole.height)
        if compact:
            bars = bars._replace(x=WIDTH - 368, width=368)
        else:
            caption = f"{block.part_name.capitalize()} {block.part}, enlarged. Click above for another."
            bars = bars._replace(y=canvas.paragraph(LEFT, top + whole.height + 4, caption, "muted") + 2)
    bars.draw(canvas, block.values[block.span], block.role)
    pitch = bars.width / size
    canvas.rect(bars.x + block.index % size * pitch, bars.y, pitch, bars.height, "highlight", "outline")
    for i in range(size):
        key = f"{block.noun} {block.span.start + i}"
        canvas.pickable(key, bars.x + i * pitch, bars.y, pitch, bars.height, drag=True)
    return bars


def _draw_numbers(
    canvas: Canvas, y: float, block: EditedBlock, codes: list[int], decoded: Floats, step: float
) -> float:
    """The picked part in figures, sixteen to a band."""
    values = block.values[block.span].astype(np.float64)
    peak = np.abs(values).max()
    unit = 1.0 if peak == 0 or 0.05 <= peak < 999 else 10 ** np.floor(np.log10(peak))
    misses = [_in_steps(miss / abs(step)) if step else "–" for miss in decoded - values]
    rows: list[tuple[str, Role, list[str]]] = [
        (block.noun, block.role, [five_characters(value / unit) for value in values]),
        ("code", "codes", [str(code) for code in codes]),
        ("decoded", "decoded", [five_characters(value / unit) for value in decoded.astype(np.float64)]),
        ("error/step", "muted", misses),
    ]
    if unit != 1:
        y = canvas.paragraph(LEFT, y, f"Values below are in units of {number(unit)}.", "muted")
    for start in range(0, len(values), 16):
        top, first = y, block.span.start + start
        for label, role, texts in rows:
            y = canvas.cells(LEFT, y, texts[start : start + 16], role, width=COLUMN, height=21, label=label)
        for i in range(16):
            canvas.pickable(f"column {first + i}", LEFT + i * COLUMN, top, COLUMN, y - top)
        if first <= block.index < first + 16:
            canvas.rect(LEFT + (block.index - first) * COLUMN, top, COLUMN, y - top, "highlight", "ring")
        y += 8
    return y


def five_characters(value: float) -> str:
    """As many decimals as fit a narrow cell: -.123, 1.23, -12.3, 123."""
    if value == 0 or abs(value) >= 9999:
        return number(value, 1)
    decimals = sum(abs(value) < bound for bound in (0.9995, 9.995, 99.95))
    text = f"{value:.{decimals}f}"
    return text.replace("0.", ".", 1) if decimals == 3 else text


def _in_steps(miss: float) -> str:
    return f"{abs(miss):.2f}" if abs(miss) < 99 else ">99"


def _place(piece: Piece) -> str:
    byte = f"{piece.field}[{piece.byte}]"
    if piece.width == 8:
        return byte
    if piece.width == 4:
        return f"the {'high' if piece.bit else 'low'} nibble of {byte}"
    return f"bit {piece.bit} of {byte}" if piece.width == 1 else f"bits {piece.bit}–{piece.bit + 1} of {byte}"
