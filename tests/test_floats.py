import math
from fractions import Fraction

import numba
import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from qlab import floats

small = st.floats(-4194303, 4194303, width=32)


@given(small | st.integers(-99, 99).map(lambda n: n + 0.5))
@example(0.4999999701976776)
def test_rounding_rules_equal_exact_arithmetic(value):
    assert floats.nearest_int(value) == round(value)
    assert floats.round_half_away(value) == math.copysign(int(abs(Fraction(value)) + Fraction(1, 2)), value)


def test_nearest_int_outside_its_range_gives_what_c_gives():
    assert [floats.nearest_int(value) for value in (np.inf, -np.inf, np.nan)] == [-4194304, -4194304, 0]


def test_fma_rounds_once():
    assert floats.fma(4097.0, 4097.0, 2.0**-30) == 16785410
    assert np.float32(4097.0 * 4097.0 + 2.0**-30) == 16785408


@numba.njit
def round_trip(values):
    patterns, widened = np.empty(len(values), np.uint16), np.empty_like(values)
    for i, value in enumerate(values):
        patterns[i] = floats.to_half_bits(floats.round_to_half(value))
        widened[i] = floats.from_half_bits(patterns[i])
    return patterns, widened


def test_float16_conversions_equal_numpys_at_and_around_every_value_and_tie():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    values = np.r_[halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), 1e-45, 3e38, np.inf]
    values = np.r_[values, -values, np.nan].astype(np.float32)
    patterns, widened = round_trip(values)
    assert np.array_equal(patterns, floats.bits(floats.to_float16(values)))
    assert widened.tobytes() == floats.to_float16(values).astype(np.float32).tobytes()
