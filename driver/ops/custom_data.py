"""Data sets that suit any operator. The last axis is taken to be the one that is summed along, if any is."""

import numpy as np

from ..refs.dtypes import Array, DType
from .data import Rng, Shape, uniform, whole

NAMES = ("integers", "random", "positive", "sparse", "scaled")


def make(data: str, rng: Rng, shape: Shape, dtype: DType) -> Array:
    if dtype.kind == "int":
        is_signed = dtype.storage.startswith("int") and data != "positive"
        return whole(rng, shape or (1,), dtype, 7 if data == "integers" else 127, signed=is_signed).reshape(shape)
    *others, length = shape or (1,)
    rows = np.arange(int(np.prod(others))).reshape(*others, 1)
    values = whole(rng, (*others, length), dtype, 7) if data == "integers" else uniform(rng, (*others, length), dtype)
    if data == "positive":  # Sums grow large, so that narrow ones round badly.
        values = (np.abs(values) + 1) / 2
    elif data == "sparse" and len(shape) > 1:  # Few terms make a sharp bound at any length. Their places move.
        values = values * ((length - 1 - np.arange(length) - rows) % max(-(-length // 4), 1) == 0)
    elif data == "scaled":  # Squares that overflow f16, and values that an epsilon outweighs.
        values = values * 2.0 ** np.array([9, -7, 4])[(rows + rng.integers(3)) % 3]
    return values.reshape(shape)
