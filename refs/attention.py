"""o = softmax(scale q k^T) v, and each row's log-sum-exp. The manual's section on attention derives the bounds.

Whatever the layout in memory, q and o are [batch, heads, seq_q, head_dim] here, and k and v are
[batch, kv_heads, seq_k, head_dim].
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .accuracy import Expected
from .blocks import Block, split
from .dtypes import F32, F64, TF32, Array, DType, widen

_BLOCK_SCORES = 2**19
_FEWEST_ROWS = 16
"""Of queries in one block. With fewer, reading k and v would take most of the time."""
_SLICE_ELEMENTS = 2**19
"""Of k or v, widened at one time."""
_SCORE_ROUNDINGS = 12
"""Besides those of the sum: of the scale, of log2(e), of subtracting the maximum and of an exponential's argument."""
_SHORTEST_TILE = 16
"""Of keys, in a kernel whose rescaling drifts."""
_TF32_CUT = 2.0**-9
"""The relative error of a product whose factors are both cut off to 10 fraction bits."""
_SMALLEST_EXPONENT = math.log(F64.tiny)
_LARGEST_EXPONENT = 50
"""A weight that may be e^50 times the largest leaves nothing to judge, so no bound needs to be wider."""


@dataclass(frozen=True)
class Arithmetic:
    """What a right kernel may round."""

    dtype: DType
    compute: DType
    strict: bool = False

    @property
    def u(self) -> float:
        """The unit roundoff of its sums."""
        return (F32 if self.compute == TF32 else self.compute).roundoff

    @property
    def product_error(self) -> float:
        return _TF32_CUT if self.compute == TF32 else 0.0

    @property
    def may_round_scaled_q(self) -> bool:
        """Whether it may multiply q by the scale first, and round that to a type narrower than its sums."""
        return not self.strict and self.dtype.roundoff > self.u


class Outputs(NamedTuple):
    o: Expected
    lse: Expected


def keys_seen(seq_q: int, seq_k: int, *, causal: bool) -> Array:
    """Returns how many keys each query sees, which are the first ones. The last query sees them all."""
    if not causal:
        return np.full(seq_q, seq_k)
    return np.maximum(np.arange(seq_q) + 1 + seq_k - seq_q, 0)


def blocks(batch: int, heads: int, kv_heads: int, seq_q: int, seq_k: int, head_dim: int) -> list[Block]:
    """Returns blocks that cover o and lse. Each has whole groups of the heads that share keys, or a part of one."""
    group = heads // kv_heads
    most_rows = max(_BLOCK_SCORES // max(seq_k, head_dim, 1), _FEWEST_ROWS)
    rows = min(max(seq_q, 1), most_rows)
    most_heads = most_rows // rows
    if most_heads < group:
        starts = itertools.product(range(0, heads, group), range(0, group, most_heads))
        head_parts = [slice(first + at, first + min(at + most_heads, group)) for first, at in starts]
        return list(itertools.product(split(batch, 1), head_parts, split(seq_q, rows)))
    groups = max(min(most_heads // max(group, 1), _SLICE_ELEMENTS // max(seq_k * head_dim, 1)), 1)
    return list(itertools.product(split(batch, groups // kv_heads), split(heads, groups * group), split(seq_q, rows)))


def reference(
    q: Array, k: Array, v: Array, scale: float, arithmetic: Arithmetic, *, causal: bool, block: Block = ()
) -> Outputs:
    """Returns o and lse with their bounds: all of them, or one of `blocks`."""
    batches, heads, rows = block or (slice(None),) * 3
    group = q.shape[1] // k.shape[1]
    first_head, end_head, _ = heads.indices(q.shape[1])
    seen = keys_seen(q.shape[2], k.shape[2], causal=causal)[rows]
    keys = batches, slice(first_head // group, math.ceil(end_head / group)), slice(seen.max(initial=0))
    q, k, v = q[batches, heads, rows], k[keys], v[keys]
    if not k.size:
        return Outputs(Expected(np.zeros(q.shape), 0.0), Expected(np.full(q.shape[:-1], np.nan), 0.0))

    # The heads that share keys become further rows.
    scaled_q = scale * widen(q).reshape(*k.shape[:2], -1, q.shape[-1])
    seen = np.tile(seen, q.shape[1] // k.shape[1])[:, None]
    with np.errstate(all="ignore"):
        o, lse = _attend(scaled_q, k, v, seen, arithmetic)
    return Outputs(_reshaped(o, q.shape), _reshaped(lse, q.shape[:-1]))


def _attend(q: Array, k: Array, v: Array, seen: Array, arithmetic: Arithmetic) -> Outputs:
    """q is already scaled. `seen` is a column with the number of keys that each row sees."""
    u, is_empty = arithmetic.u, seen == 0
    scores, radii, common_radius = _scores(q, k, arithmetic)
    np.copyto(scores, -np.inf, where=np.arange(k.shape[-2]) >= seen)

    # Only differences of scores count in o. So the top key's weight is exact, and its radius goes to all the others.
    top_key = scores.argmax(axis=-1, keepdims=True)
    top = np.where(is_empty, 0, np.take_along_axis(scores, top_key, axis=-1))
    top_radius = np.take_along_axis(radii, top_key, axis=-1)
    if not arithmetic.strict:  # exp2(old_max * c - max * c) is not 1 for equal maxima if one product is fused.
        top_radius += u * np.abs(top) * seen / _SHORTEST_TILE
    radii += top_radius
    np.put_along_axis(radii, top_key, 0, axis=-1)

    scores -= top
    weights = _exp(scores)
    total = np.where(is_empty, 1, weights.sum(axis=-1, keepdims=True))
    scores += radii
    errors = _exp(np.minimum(scores, _LARGEST_EXPONENT, out=scores))
    errors -= weights

    # Weights under u / keys^2 disturb a sum by less than u in all, however they are added.
    live = np.count_nonzero(weights >= u / k.shape[-2] ** 2, axis=-1, keepdims=True)
    summing = (6 * live + 32) * u
    relative = summing + arithmetic.product_error + _weight_roundoff(q, seen, arithmetic.dtype)
    errors += np.multiply(weights, relative, out=radii)
    errors += np.minimum(weights, _smallest_weight(total, arithmetic), out=radii)
    total_error = errors.sum(axis=-1, keepdims=True) / total

    o, o_error = (each / total for each in _weighted_sums(weights, errors, v))
    o_bound = (o_error + np.abs(o) * total_error) * (1 + total_error) + (live + 4) * arithmetic.compute.tiny
    lse = np.where(is_empty, np.nan, top + np.log(total))
    logarithm_error = 8 * max(u, F32.roundoff) * (1 + np.abs(top) + np.log(total))  # lse is f32 for every type.
    lse_bound = top_radius + common_radius + total_error + logarithm_error

    is_lost = summing >= 1  # So long a sum in so narrow a type may come to anything, or overflow.
    return Outputs(_unless(is_lost, o, np.where(is_empty, 0, o_bound)), _unless(is_lost, lse, lse_bound))


def _scores(q: Array, k: Array, arithmetic: Arithmetic) -> tuple[Array, Array, Array]:
    """Returns q k^T, how far each score may be off, and how far all the scores of a row may further move together."""
    terms = np.count_nonzero(q, axis=-1, keepdims=True)
    term_errors = np.abs(q) * ((2 * terms + _SCORE_ROUNDINGS) * arithmetic.u + arithmetic.product_error)
    q_errors, centre = np.zeros_like(q), np.zeros((1, k.shape[-1]))
    if arithmetic.may_round_scaled_q:  # All keys meet the same rounded q, so what they share moves their scores alike.
        q_errors = np.abs(q) * arithmetic.dtype.roundoff + arithmetic.dtype.smallest_subnormal / 2
        centre = widen(k[..., k.shape[-2] // 2, None, :])

    scores = np.empty((*q.shape[:-1], k.shape[-2]))
    radii = np.empty_like(scores)
    for part in _key_slices(k):
        keys = widen(k[..., part, :])
        np.matmul(q, keys.swapaxes(-1, -2), out=scores[..., part])
        np.matmul(term_errors + q_errors, np.abs(keys - centre).swapaxes(-1, -2), out=radii[..., part])
    radii += (term_errors * np.abs(centre)).sum(axis=-1, keepdims=True)  # |k| <= |k - centre| + |centre|
    return scores, radii, (q_errors * np.abs(centre)).sum(axis=-1, keepdims=True)


def _exp(exponents: Array) -> Array:
    """Returns exp, sparing NumPy the exponents that underflow: those take it many times as long."""
    return np.exp(exponents, out=np.zeros_like(exponents), where=~(exponents < _SMALLEST_EXPONENT))


def _weight_roundoff(q: Array, seen: Array, dtype: DType) -> Array:
    """Returns each row's relative error from rounding its weights to the element type.

    One or two scores of 0 have weights of 1 or 1/2, which are exact. Such rows show how the output itself is rounded.
    """
    is_exact = (seen <= 2) & ~q.any(axis=-1, keepdims=True)
    return np.where(is_exact, 0, dtype.roundoff)


def _smallest_weight(total: Array, arithmetic: Arithmetic) -> Array:
    """Returns how much of a weight may be lost to underflow.

    It may be flushed to zero if it is subnormal, or be divided by the total first and rounded to a subnormal number.
    """
    dtype, compute = arithmetic.dtype, arithmetic.compute
    return max(dtype.tiny, compute.tiny) + total * max(dtype.smallest_subnormal, compute.smallest_subnormal) / 2


def _weighted_sums(weights: Array, errors: Array, v: Array) -> tuple[Array, Array]:
    """Returns weights @ v and errors @ |v|."""
    sums, sum_errors = np.zeros((2, *weights.shape[:-1], v.shape[-1]))
    for part in _key_slices(v):
        values = widen(v[..., part, :])
        sums += weights[..., part] @ values
        sum_errors += errors[..., part] @ np.abs(values)
    return sums, sum_errors


def _key_slices(k: Array) -> list[slice]:
    return split(k.shape[-2], _SLICE_ELEMENTS * k.shape[-2] // k.size)


def _unless(is_lost: Array, value: Array, bound: Array) -> Expected:
    """Returns the values with their bounds, but with the lost rows not judged."""
    return Expected(np.where(is_lost, np.nan, value), bound, unjudged=int(is_lost.sum()) * value.shape[-1])


def _reshaped(expected: Expected, shape: tuple[int, ...]) -> Expected:
    return Expected(
        expected.value.reshape(shape), np.asarray(expected.bound).reshape(shape), unjudged=expected.unjudged
    )
