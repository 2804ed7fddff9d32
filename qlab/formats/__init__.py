"""ggml's block formats, byte for byte.

stages.py is the place to start: it shows the few steps that every quantizer takes.
"""

from qlab.formats.catalogue import FORMATS, QK_K, get_format
from qlab.formats.checks import as_weights
from qlab.formats.format import Format
from qlab.formats.records import Fit, Scales
from qlab.formats.tensor import QuantizedTensor, from_bytes, quantize

__all__ = [
    "FORMATS",
    "QK_K",
    "Fit",
    "Format",
    "QuantizedTensor",
    "Scales",
    "as_weights",
    "from_bytes",
    "get_format",
    "quantize",
]
