"""Data for an operator that picks the largest of some values."""

import numpy as np

from ..refs.dtypes import Array, DType
from .generators import Rng, Shape, integers, uniform

NAMES = ("ties", "negative", "positive", "random")
"""`negative` exposes a search that starts from 0, or padding that counts as 0."""
STRICT_NAMES = ("lowest", "nan")
"""`lowest` has the type's lowest numbers and -inf, which a search that starts from -1e30 or -FLT_MAX gets wrong."""

_TIED_VALUES = 2
_NEGATIVE_SCALES = (1, 2**14)
"""The second passes the -1e4 that stands for minus infinity in kernels that were written for f16."""
_SHARE_OF_NANS = 0.1


def make(data: str, rng: Rng, shape: Shape, dtype: DType, candidates: int) -> Array:
    """Returns the values of a data set, not yet rounded. `candidates` is how many of them compete for one result."""
    if data == "ties":
        return integers(rng, shape, dtype, _TIED_VALUES)
    values = uniform(rng, shape, dtype)
    if data == "negative":
        return (-1 - np.abs(values)) * _NEGATIVE_SCALES[rng.integers(len(_NEGATIVE_SCALES))]
    if data == "positive":
        return 1 + np.abs(values)
    if data == "lowest":
        is_finite = rng.random(shape) * candidates < 1
        return np.where(is_finite, (1 + np.abs(values)) * (-dtype.largest / 2.01), -np.inf)
    if data == "nan":
        return np.where(rng.random(shape) < min(_SHARE_OF_NANS, 1 / max(candidates, 1)), np.nan, values)
    return values
