"""Rules for reductions and scans that round: sums, means, variances, norms and products."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..dtypes import Array
from . import axes, selection
from .arithmetic import ADD_ERROR, MULTIPLY_ERROR, divide, multiply
from .bounded import FLOAT, Bounded
from .context import NoRuleError, current
from .dispatch import rule
from .elementary import sqrt
from .results import TERMS, build, keep_integers, lift, mark_whole, mass_of, note_sum, terms_of
from .selection import reduced_axes
from .steps import truth

RESCALED_ADD_ERROR = 6
"""In u, for each term of a sum of exponentials: an online softmax multiplies its sum by an exponential at each."""
SPARE_TERMS = 2
"""Added to each count of terms, for a factor that a kernel applies to every term and the reference to their sum."""


def error_per_term(*operands: Bounded) -> float:
    """Returns what adding one term may cost, relative to the sum of all the terms' magnitudes."""
    if any(operand.facts.exponential for operand in operands):
        return RESCALED_ADD_ERROR * current().u
    return ADD_ERROR * current().u


def finish_sum(
    value: Array, radius: Array, terms: Array, mass: Array, operands: tuple[Bounded, ...], origins: axes.Origins
) -> Bounded:
    """Returns sums. One whose magnitudes pass the compute type's range may overflow in some order, so it is unknown."""
    if not (mass + radius).max(initial=0) <= current().largest:
        radius = np.where(mass + radius <= current().largest, radius, np.nan)
    result = build(value, radius, operands, origins)
    note_sum(result, terms, mass)
    return result


def _accumulated_in(dtype: Any, a: Any, name: str) -> Bounded:
    """Returns the operand of a reduction with a `dtype=`. Kernels add in the compute type, whatever it says."""
    a = lift(a)
    if dtype is None:
        return a
    if np.dtype(dtype).kind in "iu":
        return a.astype(dtype)
    if np.dtype(dtype) in (np.float32, np.float64):
        return a.astype(FLOAT, copy=False)
    raise NoRuleError(f"{name} with dtype={np.dtype(dtype).name}", "a kernel declares narrow sums with `compute:`")


def _finish_sum_along(
    add_up: Callable[[Array], Array], a: Bounded, own: Array, terms: Array, mass: Array, origins: axes.Origins
) -> Bounded:
    """Returns the sums that `add_up` makes of one array, whose own error is `own`."""
    context = current()
    context.operations += a.size
    value = add_up(a.value)
    inherited = 0.0 if a.facts.exact else add_up(a.radius)
    result = finish_sum(value, own + inherited + np.minimum(mass, terms * context.tiny), terms, mass, (a,), origins)
    if not np.isfinite(result.value).all():
        has_infinite_term = add_up(np.isinf(a.value)) > 0
        np.copyto(result.radius, 0.0, where=has_infinite_term & np.isfinite(inherited))
    if a.facts.whole is not None:
        mark_whole(result, float(add_up(np.maximum(np.abs(a.value), a.facts.whole)).max(initial=0)))
    return keep_integers(result, (a,))


@rule(np.sum, (np.add, "reduce"))
def total(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Bounded:
    a = _accumulated_in(dtype, a, "np.sum")
    if where is not True:
        a = selection.where(where, a, 0)
    along = reduced_axes(a, axis)
    axes.note_summed(a.origins[each] for each in along)

    # Adding a term costs a rounding of the partial sum, but never more than the term itself.
    masses = mass_of(a)
    mass = masses.sum(along, keepdims=True)
    cost = error_per_term(a) * mass
    most_terms = terms_of(a, masses) if TERMS in a.notes else 1.0
    terms = np.fmin(masses / cost, most_terms).sum(along, keepdims=True) * (mass != 0)
    if a.facts.is_spread:
        # Where a value equals the mean, Welford's method still adds the square of its running mean's error. The k-th
        # such term is about the sum over k^2, so those that rounding drops come to about sqrt(u) of the sum.
        terms = np.maximum(terms, min(_count(a, axis, keepdims, True), current().u ** -0.5) * (mass != 0))
    own = (terms + SPARE_TERMS) * cost
    if not keepdims:
        own, terms, mass = own.squeeze(along), terms.squeeze(along), mass.squeeze(along)

    origins = axes.reduced(a.origins, along, keepdims)
    result = _finish_sum_along(lambda values: values.sum(along, keepdims=keepdims), a, own, terms, mass, origins)
    result.facts.is_reduction = True
    return result if initial is None else result + initial


@rule(np.cumsum, (np.add, "accumulate"))
def cumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Bounded:
    a = _accumulated_in(dtype, a, "np.cumsum")
    if axis is None:
        return cumsum(a.ravel(), 0)
    axes.note_summed([a.origins[normalize_axis_index(axis, a.ndim)]])
    masses = mass_of(a)
    mass = masses.cumsum(axis)
    terms = terms_of(a, masses).cumsum(axis)
    own = (terms + SPARE_TERMS) * error_per_term(a) * mass
    return _finish_sum_along(lambda values: values.cumsum(axis), a, own, terms, mass, a.origins)


def _count(a: Bounded, axis: Any, keepdims: bool, mask: Any) -> Any:
    """Returns how many elements a reduction takes in."""
    if mask is True:
        return math.prod(a.shape[each] for each in reduced_axes(a, axis))
    return total(np.broadcast_to(truth(mask), a.shape), axis, keepdims=keepdims)


@rule(np.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Bounded:
    a = _accumulated_in(dtype, a, "np.mean")
    return divide(total(a, axis, keepdims=keepdims, where=where), _count(a, axis, keepdims, where))


@rule(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Bounded:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = lift(a), lift(weights)
    if weights.shape != a.shape:
        if weights.ndim != 1 or not isinstance(axis, int):
            raise NoRuleError("np.average with weights along several axes", "give the weights the array's shape")
        weights = np.moveaxis(weights.reshape((1,) * (a.ndim - 1) + (-1,)), -1, axis)
    return divide(total(a * weights, axis, keepdims=keepdims), total(weights, axis, keepdims=keepdims))


@rule(np.var)
def var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False, where: Any = True
) -> Bounded:
    a = _accumulated_in(dtype, a, "np.var")
    deviation = a - mean(a, axis, keepdims=True, where=where)
    squares = total(multiply(deviation, deviation), axis, keepdims=keepdims, where=where)
    return divide(squares, _count(a, axis, keepdims, where) - ddof)


@rule(np.std)
def std(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False, where: Any = True
) -> Bounded:
    return sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=where))


@rule(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Bounded:
    if ord is not None and ord != "fro" and len(reduced_axes(x, axis)) != 1:
        raise NoRuleError(f"np.linalg.norm of a matrix with ord={ord!r}")
    return vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord in (None, "fro") else ord)


@rule(np.linalg.vector_norm)
def vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: float = 2) -> Bounded:
    if ord == 2:
        return sqrt(total(multiply(x, x), axis, keepdims=keepdims))
    if ord == 1:
        return total(np.abs(x), axis, keepdims=keepdims)
    if ord == 0:
        return count_nonzero(x, axis, keepdims=keepdims).astype(FLOAT)
    if ord == np.inf:
        return selection.greatest(np.abs(x), axis, keepdims=keepdims)
    if ord == -np.inf:
        return selection.least(np.abs(x), axis, keepdims=keepdims)
    return total(np.abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


@rule(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Bounded:
    return total(truth(a), axis, keepdims=keepdims)


@rule(np.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Bounded:
    return total(np.diagonal(a, offset, axis1, axis2), -1)


@rule(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1) -> Bounded:
    a = np.moveaxis(a, axis, -1)
    for _ in range(n):
        a = a[..., 1:] - a[..., :-1]
    return np.moveaxis(a, -1, axis)


@rule((np.logaddexp, "reduce"))
def log_sum_exp(a: Any, axis: Any, *, keepdims: bool = False) -> Bounded:
    top = selection.greatest(a, axis, keepdims=True)
    top = selection.where(np.isinf(top), 0.0, top)
    result = top + np.log(total(np.exp(a - top), axis, keepdims=True))
    return result if keepdims else result.squeeze(reduced_axes(a, axis))


def _product(multiply_up: Callable[[Array], Array], a: Bounded, count: Any, origins: axes.Origins) -> Bounded:
    """Returns the products that `multiply_up` makes, of `count` factors each."""
    context = current()
    context.operations += a.size
    value = multiply_up(a.value)
    factors = a.reach()
    reach = multiply_up(factors)
    radius = reach - np.abs(value) + np.expm1(count * MULTIPLY_ERROR * context.u) * reach
    # Some order multiplies all the small factors first, and some order all the large ones.
    smallest = multiply_up(np.minimum(np.abs(a.value), 1))
    greatest = multiply_up(np.maximum(factors, 1))
    radius = np.where(smallest < context.tiny, radius + reach, radius)
    radius = np.where(greatest + radius <= context.largest, radius, np.nan)
    result = build(value, radius, (a,), origins)
    if a.facts.whole is not None:
        mark_whole(result, float(multiply_up(np.maximum(np.abs(a.value), max(a.facts.whole, 1))).max(initial=0)))
    return keep_integers(result, (a,))


@rule(np.prod, (np.multiply, "reduce"))
def prod(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Bounded:
    a = _accumulated_in(dtype, a, "np.prod")
    along = reduced_axes(a, axis)
    origins = axes.reduced(a.origins, along, keepdims)
    return _product(lambda values: values.prod(along, keepdims=keepdims), a, _count(a, axis, keepdims, True), origins)


@rule(np.cumprod, (np.multiply, "accumulate"))
def cumprod(a: Any, axis: int | None = None, dtype: Any = None) -> Bounded:
    a = _accumulated_in(dtype, a, "np.cumprod")
    if axis is None:
        return cumprod(a.ravel(), 0)
    return _product(lambda values: values.cumprod(axis), a, np.ones(a.shape).cumsum(axis), a.origins)
