"""Seeded operands for any intrinsic, and rows for any kernel."""

import numpy as np

import qlab
from qlab.simd import INTRINSICS, Intrinsic, Pointer, Predicate, Scalar, Vector, scalars
from qlab.simd.memory import Memory

# Zeros, infinities, quiet and signalling NaNs, subnormals, the extremes, and values that round awkwardly.
EDGE_FLOATS = np.concatenate(
    [
        np.uint32([0x7FC00000, 0xFFC00001, 0x7F800001, 0xFF812345, 1, 0x807FFFFF, 0x00800000]).view(
            np.float32
        ),
        np.float32([0, -0.0, np.inf, -np.inf, 3.4028235e38, -3.4028235e38, 1, -1, 2**24, 4097, 2**-30]),
    ]
)
EDGE_HALVES = np.uint16([0, 0x8000, 1, 0x03FF, 0x7BFF, 0x7C00, 0xFC00, 0x7C01, 0xFE01]).view(np.float16)
SCALAR_STEPS = {
    f"{step.name}_step": step
    for value in vars(scalars).values()
    for step in (value.values() if isinstance(value, dict) else [value])
    if isinstance(step, Intrinsic)
}
FUSED_FORMS = {f"{name}_fused": each.when_fused for name, each in INTRINSICS.items() if each.when_fused}
EVERY_STEP = INTRINSICS | SCALAR_STEPS | FUSED_FORMS


def random_lanes(rng, dtype, shape, edges):
    """A share `edges` of the lanes hold awkward values."""
    if dtype.kind == "f":
        values = (rng.normal(size=shape) * 2.0 ** rng.integers(-8, 8, shape)).astype(dtype)
        awkward = EDGE_FLOATS if dtype.itemsize == 4 else EDGE_HALVES
    else:
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        awkward = np.array([limits.min, limits.max, 0, 1, -1, 15, 16, 7, 2**24 + 1]).astype(dtype)
    return np.where(rng.random(shape) < edges, rng.choice(awkward, shape), values)


def random_operand(rng, parameter, vl, edges=0.0, batch=(1, 1)):
    kind = parameter.type
    if kind.kind == "plain":
        small = [k for k in parameter.allowed or () if k < 20]
        choices = small if small and rng.random() < 0.5 else parameter.allowed or range(-8, vl // 8 + 8)
        return int(rng.choice(choices))
    if kind.kind == "predicate":
        return Predicate(rng.random(vl // 8) < rng.choice([0, 0.1, 0.5, 0.5, 0.9, 1]))
    if kind.kind == "pointer":
        elements = random_lanes(rng, kind.dtype, (*batch, 256 // kind.dtype.itemsize), edges)
        return Pointer(Memory(np.moveaxis(elements.view(np.uint8), -1, 0).copy()), 0, kind.dtype)
    data = random_lanes(rng, kind.dtype, (kind.lanes_at(vl), *batch), edges)
    return (Vector if kind.kind == "vector" else Scalar)(kind, data)


def random_rows(rng, format, rows, blocks):
    """Every code is equally likely, and the scales have both signs."""
    size = qlab.formats.get_format(format).block_bytes
    tensor = qlab.from_bytes(rng.bytes(rows * blocks * size), format, (rows, 32 * blocks))
    tensor.blocks["d"] = rng.normal(size=(rows, blocks)) * 0.02
    return tensor
