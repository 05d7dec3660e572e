"""Symmetric quantisation, with a scale for each group of neighbours in a row."""

import numpy as np

from .dtypes import Array


def quantize(x: Array, group: int, largest: float) -> tuple[Array, Array]:
    """Returns q before it is rounded to its type, whose largest value is `largest`, and the scales."""
    rows, cols = x.shape
    groups = x.reshape(rows, cols // group, group)
    peak = abs(groups).max(axis=2, keepdims=True)
    scale = peak / largest
    q = np.clip(groups / np.where(peak == 0, 1, scale), -largest, largest)
    return q.reshape(rows, cols), scale[:, :, 0]


def zero_groups(x: Array, group: int) -> Array:
    """Returns a flag for each group that has only zeros."""
    rows, cols = x.shape
    return np.count_nonzero(x.reshape(rows, cols // group, group), axis=2) == 0
