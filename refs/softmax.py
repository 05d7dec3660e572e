"""Softmax along axis 1 of [outer, length, inner], and its gradient. docs/numerics.md derives the bounds."""

import numpy as np

from .accuracy import Expected, blend, exact_limit, quantum
from .blocks import BLOCK_ELEMENTS, Block, split
from .dtypes import Array, DType, widen

_FEWEST_COLUMNS = 8
"""Of `inner` in one block, so that reading it uses most of each cache line."""


def blocks(outer: int, length: int, inner: int) -> list[Block]:
    """Returns blocks that cover the output. Each holds whole rows along `length`."""
    columns = min(max(inner, 1), max(BLOCK_ELEMENTS // max(length, 1), _FEWEST_COLUMNS))
    rows = BLOCK_ELEMENTS // max(length * columns, 1)
    return [(above, slice(None), beside) for above in split(outer, rows) for beside in split(inner, columns)]


def forward(
    x: Array, old: Array | None, alpha: float, beta: float, compute: DType, *, log: bool, strict: bool = False
) -> Expected:
    """Returns y with its bound. A row of only -inf is not judged. `strict` allows nothing for a common offset."""
    x = widen(x)
    u = compute.roundoff
    with np.errstate(all="ignore"):
        top = x.max(axis=1, keepdims=True, initial=-np.inf)
        shifted = x - top
        weight = np.exp(shifted)
        total = weight.sum(axis=1, keepdims=True)
        # Terms under u / length^2 disturb the sum by less than u in all, however they are added.
        live = np.count_nonzero(weight >= u / max(x.shape[1], 1) ** 2, axis=1, keepdims=True)
        argument = -shifted if strict else np.abs(x) + np.abs(top)
        relative = np.where(x == -np.inf, 0, (6 * live + 32 + 4 * argument) * u)
        if log:
            return blend(shifted - np.log(total), relative, old, alpha, beta, compute)
        y = weight / total
        return blend(y, np.expm1(np.minimum(relative, 100)) * y, old, alpha, beta, compute)


def backward(
    y: Array, dy: Array, old: Array | None, alpha: float, beta: float, compute: DType, *, log: bool, integers: bool
) -> Expected:
    """Returns dx with its bound. y is the stored forward output, and need not sum to 1.

    `integers` says that dy, old and y (or exp y) are whole numbers.
    """
    y, dy = widen(y), widen(dy)
    u = compute.roundoff
    terms = dy if log else y * dy
    total = terms.sum(axis=1, keepdims=True)
    magnitude = np.abs(terms).sum(axis=1, keepdims=True)
    count = np.count_nonzero(terms, axis=1, keepdims=True)
    if log:
        p = np.exp(y)
        value = dy - p * total
        size = np.abs(dy) + p * magnitude
        exponent = np.where(y == -np.inf, 0, np.abs(y))
        bound = 2 * (count + 8 + 2 * exponent) * u * p * magnitude + 8 * u * np.abs(dy)
    else:
        value = y * (dy - total)
        size = np.abs(y) * (np.abs(dy) + magnitude)
        bound = 2 * (count + 8) * u * size
    # Each term, and exp(y), may be flushed to zero before it is scaled.
    expected = blend(value, bound + compute.tiny * (count + magnitude), old, alpha, beta, compute)
    step = quantum(alpha, beta) if integers else None
    if step is not None and step >= compute.tiny:
        kept = abs(beta) * float(np.abs(widen(old)).max(initial=0)) if beta != 0 and old is not None else 0
        largest = max(float(size.max(initial=0)), float(magnitude.max(initial=0)))
        scaled = abs(alpha) * largest + kept
        if max(largest, scaled / step) <= exact_limit(compute) and scaled <= compute.largest:
            return Expected(expected.value, 0.0)
    return expected
