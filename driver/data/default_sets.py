"""The data sets of an operator that has none of its own. Any sum is taken to run along the last axis."""

import math

import numpy as np

from ..refs.dtypes import Array, DType
from .generators import Rng, Shape, integers, uniform

NAMES = ("integers", "random", "positive", "sparse", "scaled")

_SMALL_INTEGER = 7
_LARGEST_BYTE = 127
_SPARSE_TERMS = 4
_ROW_EXPONENTS = (9, -7, 4)
"""For `scaled`: rows whose squares overflow f16, rows that an epsilon outweighs, and ordinary rows."""


def make(data: str, rng: Rng, shape: Shape, dtype: DType) -> Array:
    """Returns one input of the named data set, not yet rounded to `dtype`."""
    if dtype.kind == "int":
        largest = _SMALL_INTEGER if data == "integers" else _LARGEST_BYTE
        signed = dtype.numpy.kind == "i" and data != "positive"
        return integers(rng, shape, dtype, largest, signed=signed)
    if data == "integers":
        return integers(rng, shape, dtype, _SMALL_INTEGER)

    values = uniform(rng, shape, dtype)
    *leading, length = shape
    row_numbers = np.arange(math.prod(leading)).reshape(*leading, 1)
    if data == "positive":
        # Sums grow large, so that a narrow accumulator rounds badly.
        return (np.abs(values) + 1) / 2
    if data == "sparse" and leading:
        # A few terms give a sharp bound at any length. Their places move from row to row.
        spacing = max(math.ceil(length / _SPARSE_TERMS), 1)
        return values * ((length - 1 - np.arange(length) - row_numbers) % spacing == 0)
    if data == "scaled":
        kinds = (row_numbers + rng.integers(len(_ROW_EXPONENTS))) % len(_ROW_EXPONENTS)
        scaled = values * 2.0 ** np.array(_ROW_EXPONENTS)[kinds]
        return dtype.saturate(scaled) if dtype.is_fp8 else scaled  # e4m3 would overflow to NaN.
    return values
