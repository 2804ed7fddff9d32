import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from qlab import QlabError
from qlab.widgets.typed_numbers import read_numbers


@pytest.mark.parametrize(
    "text",
    [
        "1, -2.5, 0.003, 4",
        "1,-2.5,.003,4,",
        "1 -2.5\t3e-3\r\n4\n",
        "\ufeff1;−2.5;3E−3;+4",
        "1,-2.5\n0.003,4",
        "[[1, -2.5],\n [0.003, 4]]",
        "(1., -2.5, 0.003, 4.)",
        '"1","-2.5","0.003","4"',
        "1\xa0–2.5 0.003 4",
        "x = np.array([1, -2.5, 3e-3, 4], dtype=np.float32)",
        "array([1, -2.5, 3e-3, 4], shape=(4,), dtype='<f4')",
        "tensor([1, -2.5, 0.003, 4], dtype=torch.bfloat16)",
        "```python\n[1, -2.5, 0.003, 4]\n```",
        "{1.f, -2.5f, 3e-3f, 4};",
    ],
)
def test_numbers_are_read_however_they_are_written(text):
    np.testing.assert_array_equal(read_numbers(text, 4), np.float32([1, -2.5, 0.003, 4]))


def test_special_values_are_read():
    numbers = read_numbers("NaN np.nan -inf Infinity ∞ -0", 6)
    np.testing.assert_array_equal(numbers, [np.nan, np.nan, -np.inf, np.inf, np.inf, 0])
    assert np.signbit(numbers[5])


@given(arrays(np.float32, st.integers(1, 40)))
def test_what_python_prints_reads_back(values):
    with np.printoptions(floatmode="unique"):
        printed = [repr(values), str(values), repr(list(values)), json.dumps(values.tolist())]
    for text in printed:
        np.testing.assert_array_equal(read_numbers(text, len(values)), values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,5 1,5", "'0,5' could be one number or two"),
        ("0,5;-1,5", "'0,5' could be"),
        ("1 2 1.234,5", "1.234,5"),
        ("1 2 1,234.5", "1,234.5"),
        ("0,5, 1,5", "'0,5' could be"),
        ("1 2 (3.5) 4", "negative"),
        ("1, 2, ..., 4", "left out"),
        ("1 2 3", "Expected 4 numbers, and found 3"),
        ("", "found 0"),
        ("1 2 x 4", r"'x' \(item 3\)"),
        ("1 2 3% 4", "'3%'"),
        ("1 2 3² 4", "'3²'"),
        ("1 2 3 1e39", "beyond float32"),
        ("1 2 3 1e999", "beyond float32"),
        pytest.param("1 " * 10**6, "limit", id="huge"),
    ],
)
def test_what_is_unclear_is_refused(text, cause):
    with pytest.raises(QlabError, match=cause):
        read_numbers(text, 4)
