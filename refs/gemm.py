"""D = alpha A B + beta C. docs/numerics.md derives the bound."""

import itertools

import numpy as np

from .accuracy import Expected, exact_limit, quantum
from .blocks import BLOCK_ELEMENTS, Block, split
from .dtypes import F32, TF32, Array, DType, widen

_SLICE_ELEMENTS = 2**19
"""Of A or B, widened at one time."""
_BLOCK_ROWS = 512
_OPERAND_ELEMENTS = 2**23
"""The most of A, and of B, that one block reads."""
_SHORTEST_SLICE = 256
"""Of k. A matrix product of thinner slices is slow."""
_LONGEST_F32_SUM = 1024
"""Up to this k, the error of summing magnitudes in f32 widens the bound by less than a part in 8,000."""
_SMALLEST_F32_SUM = 2.0**-80
"""Above this, terms that underflow in f32 are too small to matter."""
_EXTRA_ROUNDINGS = 16
"""Besides one for each term: those of the products, of the scaling and of this reference."""


def blocks(batch: int, m: int, n: int, k: int) -> list[Block]:
    """Returns blocks that cover D, each of which is cheap to hold with the parts of A and B that it needs."""
    most_lines = max(_OPERAND_ELEMENTS // max(k, 1), 1)
    rows = min(max(m, 1), _BLOCK_ROWS, most_lines)
    columns = min(max(n, 1), BLOCK_ELEMENTS // rows, most_lines)
    batches = BLOCK_ELEMENTS // max(rows * columns, rows * k, k * columns)
    return list(itertools.product(split(batch, batches), split(m, rows), split(n, columns)))


def reference(
    a: Array,
    b: Array,
    c: Array | None,
    alpha: complex,
    beta: complex,
    compute: DType,
    *,
    integers: bool = False,
    bias: Array | None = None,
) -> Expected:
    """Returns D with its bound. a is [..., m, k] and b is [..., k, n], transposed already.

    c is not read at beta 0, nor a and b at alpha 0.
    `integers` says that all the arrays hold whole numbers, so that the result is exact if no sum can grow too large.
    """
    if alpha == 0:
        a, b = a[..., :0], b[..., :0, :]
    kept = beta * widen(c) if beta != 0 and c is not None else np.zeros(())
    kept_size, step = np.abs(kept), quantum(alpha, beta)
    if bias is not None:
        kept, kept_size, step = kept + bias, kept_size + np.abs(bias), step and min(step, 1)
    if compute.kind == "int" or (integers and step and _is_exact(a, b, kept_size, alpha, step, compute)):
        return Expected(alpha * _exact_product(a, b, compute) + kept, 0.0)

    value, magnitudes = _products(a, b)
    products = abs(alpha) * magnitudes
    terms = np.minimum(_nonzero_terms(a, axis=-1), _nonzero_terms(b, axis=-2))
    if a.dtype.kind == "c":
        terms = 3 * terms  # Each part is a sum of twice the terms, and alpha mixes the two: 2 sqrt(2) < 3.
    summed = F32 if compute == TF32 else compute
    one_rounding = 2 * summed.roundoff * (products + kept_size) + summed.tiny * max(1, abs(alpha))
    bound = (terms + _EXTRA_ROUNDINGS) * one_rounding
    if compute == TF32:
        bound += 2.0**-9 * products  # Both factors may be cut off to 10 fraction bits.
    return Expected(alpha * value + kept, bound)


def _nonzero_terms(values: Array, axis: int) -> Array | int:
    """Returns how many values along an axis are not 0. Seeing that all are not is much quicker than counting."""
    is_nonzero = values != 0
    return values.shape[axis] if is_nonzero.all() else is_nonzero.sum(axis, keepdims=True)


def _products(a: Array, b: Array) -> tuple[Array, Array]:
    """Returns a @ b, and |a| @ |b| or a little more. k goes in slices, so that the widened copies stay cached."""
    depth = max(_SLICE_ELEMENTS // max(a.shape[-2], b.shape[-1], 1), _SHORTEST_SLICE)
    left, right = a[..., :depth], b[..., :depth, :]
    value = widen(left) @ widen(right)
    magnitudes = _magnitudes(left, right)
    for start in range(depth, a.shape[-1], depth):
        left, right = a[..., start : start + depth], b[..., start : start + depth, :]
        value += widen(left) @ widen(right)
        magnitudes += _magnitudes(left, right)
    return value, magnitudes


def _magnitudes(a: Array, b: Array) -> Array:
    """Returns |a| @ |b|. A bound needs few digits, so f32 will do where it has the range. Its own error is added."""
    k = a.shape[-1]
    if a.dtype == b.dtype == np.float32 and _SHORTEST_SLICE <= k <= _LONGEST_F32_SUM:
        with np.errstate(over="ignore"):
            quick = np.abs(a) @ np.abs(b)
        if quick.min(initial=1) > _SMALLEST_F32_SUM and quick.max(initial=1) < np.inf:
            return np.multiply(quick, 1 + 2 * k * F32.roundoff, dtype=np.float64)
    return np.abs(widen(a)) @ np.abs(widen(b))


def _is_exact(a: Array, b: Array, kept: Array, alpha: complex, step: float, compute: DType) -> bool:
    """Returns whether no order of summing and scaling these whole numbers can round. `step` divides every result."""
    largest_left, largest_right = _largest_magnitude(a), _largest_magnitude(b)
    summed = F32 if compute == TF32 else compute
    if max(largest_left, largest_right) > 2**compute.precision or step < summed.tiny:
        return False

    def fits(largest_row_sum: float) -> bool:
        total = largest_row_sum * largest_right
        scaled = abs(alpha) * total + float(kept.max(initial=0))
        return max(total, scaled / step) <= exact_limit(summed) and scaled <= summed.largest

    return fits(largest_left * a.shape[-1]) or fits(float(np.abs(a).sum(axis=-1, dtype=np.float64).max(initial=0)))


def _largest_magnitude(values: Array) -> float:
    """Returns the largest absolute value, without a copy of a real array."""
    if values.dtype.kind == "c":
        values = np.abs(values)
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


def _exact_product(a: Array, b: Array, compute: DType) -> Array:
    if compute.precision <= F32.precision and a.dtype.kind != "c":  # What is exact for the kernel is exact for sgemm.
        return widen(a.astype(np.float32, copy=False) @ b.astype(np.float32, copy=False))
    return widen(a) @ widen(b)
