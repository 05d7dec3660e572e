"""Reductions along the middle axis of [outer, length, inner]."""

import numpy as np

from .blocks import BLOCK_ELEMENTS, split
from .dtypes import Array

NAMES = ("sum", "prod", "min", "max", "amax", "mean", "norm1", "norm2")
"""In the order of MIOpen's numbers."""
EXTREMES = ("min", "max", "amax")
TOTALS = tuple(name for name in NAMES if name not in EXTREMES)


def total(algorithm: str, x: Array) -> Array:
    """Returns a sum, a product, a mean or a norm. It takes plain arrays, and those that carry an error radius."""
    outer, length, inner = x.shape
    # One very long row cannot be cut into smaller problems, so this keeps the temporary arrays small.
    stretches = (x[:, part] for part in split(length, 4 * BLOCK_ELEMENTS // max(outer * inner, 1)))
    if algorithm == "prod":
        return np.stack([each.prod(axis=1) for each in stretches]).prod(axis=0)
    terms = {"norm1": np.abs, "norm2": np.square}.get(algorithm, lambda each: each)
    first, *others = [terms(each).sum(axis=1) for each in stretches]
    result = sum(others, first)
    if algorithm == "mean":
        return result / length
    return np.sqrt(result) if algorithm == "norm2" else result


def scores(algorithm: str, x: Array) -> Array:
    """Returns values of which an extreme's winner has the largest. A NaN stays one."""
    return -x if algorithm == "min" else np.abs(x) if algorithm == "amax" else x


def extreme(algorithm: str, x: Array) -> tuple[Array, Array]:
    """Returns the extreme and its first position. A NaN wins only where there is nothing else."""
    score = scores(algorithm, x)
    best = np.fmax.reduce(score, axis=1)
    return -best if algorithm == "min" else best, (score == best[:, None]).argmax(axis=1)


def is_a_winner(algorithm: str, x: Array, index: Array) -> Array:
    """Flags the positions that hold the extreme, or a NaN."""
    score = scores(algorithm, x)
    is_inside = (index >= 0) & (index < x.shape[1])
    chosen = np.take_along_axis(score, np.where(is_inside, index, 0)[:, None], axis=1)[:, 0]
    return is_inside & (np.isnan(chosen) | (chosen == np.fmax.reduce(score, axis=1)))
