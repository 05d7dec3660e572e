"""Rules for choosing among values, which never rounds: where, maxima, sorting, and the positions chosen."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..dtypes import Array
from . import axes
from .bounded import BOOLEAN, INTEGER, Bounded
from .context import NoRuleError, current
from .dispatch import rule
from .results import between, build, common_type, laid_out_like, lift, lift_all, middle
from .steps import truth


def reduced_axes(array: Bounded, axis: Any) -> tuple[int, ...]:
    """Returns NumPy's `axis` argument as a tuple of axes that are not negative."""
    if axis is None:
        return tuple(range(array.ndim))
    return normalize_axis_tuple(axis, array.ndim)


def _inherit(result: Bounded, sources: Sequence[Bounded]) -> Bounded:
    """Returns a result whose elements each come from one of the sources, with their facts and type."""
    result.facts = sources[0].facts.copy()
    for source in sources[1:]:
        result.facts.include(source.facts)
    result.dtype = common_type(sources)
    return result


@rule(np.where)
def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None and y is None:
        return nonzero(condition)
    condition, x, y = lift_all(truth(condition), x, y)
    takes_x = condition.value == 1
    value = np.where(takes_x, x.value, y.value)
    radius = np.where(takes_x, x.radius, y.radius)
    is_certain = condition.is_certain()
    if not is_certain:
        (low_x, high_x), (low_y, high_y) = x.ends(), y.ends()
        centre, spread = middle(np.minimum(low_x, low_y), np.maximum(high_x, high_y))
        is_decided = condition.radius == 0
        value = np.where(is_decided, value, centre)
        radius = np.where(is_decided, radius, spread)

    result = _inherit(build(value, radius, (condition, x, y)), (x, y))
    if not is_certain:
        result.facts.exact = False
        result.facts.whole = None
    for name in x.notes.keys() | y.notes.keys():
        result.notes[name] = laid_out_like(
            result.value, np.where(takes_x, x.notes.get(name, 0.0), y.notes.get(name, 0.0))
        )
    return result


def either(first: Any, second: Any) -> Any:
    """Returns what lies between two ways to work out one value, both of which are right. Of plain arrays, the first."""
    if not (isinstance(first, Bounded) or isinstance(second, Bounded)):
        return first
    undecided = between(np.array(0.0), np.array(1.0), (), BOOLEAN)
    return where(undecided, first, second)


@rule(np.nonzero)
def nonzero(a: Any) -> Any:
    return np.nonzero(truth(a).plain("np.nonzero", "rounding could change how many there are; use np.where"))


@rule(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    return nonzero(np.ravel(a))[0]


@rule(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = where(condition, choice, result)
    return result


@rule(np.nan_to_num)
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Any:
    largest = current().largest
    x = where(np.isnan(x), nan, x)
    x = where(np.isposinf(x), largest if posinf is None else posinf, x)
    return where(np.isneginf(x), -largest if neginf is None else neginf, x)


@rule(np.copysign)
def copysign(size: Any, sign: Any) -> Any:
    size = np.abs(lift(size))
    return where(np.signbit(lift(sign)), -size, size)


@rule(np.heaviside)
def heaviside(x: Any, at_zero: Any) -> Any:
    return where(lift(x) == 0, at_zero, (lift(x) > 0).astype(np.float64))


def _chosen(choose: Callable[..., Array], operands: Sequence[Bounded], origins: axes.Origins | None = None) -> Bounded:
    """Returns the result of a choice that never falls when an operand rises, such as a maximum or a sort."""
    value = choose(*[operand.value for operand in operands])
    if all(operand.facts.exact for operand in operands):
        return _inherit(build(value, 0.0, operands, origins), operands)
    lows, highs = zip(*[operand.ends() for operand in operands], strict=True)
    centre, radius = middle(choose(*lows), choose(*highs))
    if all(operand.facts.whole is not None for operand in operands):
        radius = radius + np.abs(centre - value)
        centre = value  # Whole numbers must stay what they are.
    return _inherit(build(centre, radius, operands, origins), operands)


@rule(np.maximum)
def maximum(a: Any, b: Any) -> Bounded:
    return _chosen(np.maximum, lift_all(a, b))


@rule(np.minimum)
def minimum(a: Any, b: Any) -> Bounded:
    return _chosen(np.minimum, lift_all(a, b))


@rule(np.fmax)
def fmax(a: Any, b: Any) -> Bounded:
    return where(np.isnan(a), b, where(np.isnan(b), a, maximum(a, b)))


@rule(np.fmin)
def fmin(a: Any, b: Any) -> Bounded:
    return where(np.isnan(a), b, where(np.isnan(b), a, minimum(a, b)))


@rule(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Bounded:
    floor = a_min if min is None else min
    ceiling = a_max if max is None else max
    result = lift(a).copy() if floor is None else maximum(a, floor)
    return result if ceiling is None else minimum(result, ceiling)


def _extreme(function: np.ufunc, a: Any, axis: Any, keepdims: bool, initial: Any, mask: Any) -> Bounded:
    a = lift(a)
    if mask is not True:
        if initial is None:
            raise ValueError("a maximum or minimum with `where=` needs `initial=`")
        a = where(mask, a, initial)
    along = reduced_axes(a, axis)
    origins = axes.reduced(a.origins, along, keepdims)
    current().operations += a.size
    if initial is None:
        return _chosen(lambda values: function.reduce(values, along, keepdims=keepdims), (a,), origins)
    return _chosen(
        lambda values, first: function.reduce(values, along, keepdims=keepdims, initial=float(first)),
        (a, lift(initial)),
        origins,
    )


@rule(np.max, np.amax, (np.maximum, "reduce"))
def greatest(a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True) -> Bounded:
    return _extreme(np.maximum, a, axis, keepdims, initial, where)


@rule(np.min, np.amin, (np.minimum, "reduce"))
def least(a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True) -> Bounded:
    return _extreme(np.minimum, a, axis, keepdims, initial, where)


@rule(np.ptp)
def peak_to_peak(a: Any, axis: Any = None, *, keepdims: bool = False) -> Bounded:
    return greatest(a, axis, keepdims=keepdims) - least(a, axis, keepdims=keepdims)


@rule((np.maximum, "accumulate"))
def running_maximum(a: Any, axis: int) -> Bounded:
    return _chosen(lambda values: np.maximum.accumulate(values, axis), (lift(a),))


@rule((np.minimum, "accumulate"))
def running_minimum(a: Any, axis: int) -> Bounded:
    return _chosen(lambda values: np.minimum.accumulate(values, axis), (lift(a),))


def _for_all_or_any(function: Callable[..., Any], a: Any, axis: Any, keepdims: bool) -> Bounded:
    a = truth(a)
    along = reduced_axes(a, axis)
    low, high = a.ends()
    is_sure = function(low == 1, along, keepdims=keepdims)
    is_possible = function(high != 0, along, keepdims=keepdims)
    return between(is_sure, is_possible, (a,), BOOLEAN, axes.reduced(a.origins, along, keepdims))


@rule(np.any, (np.logical_or, "reduce"))
def any_true(a: Any, axis: Any = None, *, keepdims: bool = False) -> Bounded:
    return _for_all_or_any(np.any, a, axis, keepdims)


@rule(np.all, (np.logical_and, "reduce"))
def all_true(a: Any, axis: Any = None, *, keepdims: bool = False) -> Bounded:
    return _for_all_or_any(np.all, a, axis, keepdims)


@rule(np.argmax)
def argmax(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Bounded:
    """Any element that may be the largest is right. Under `strict`, the first of exactly equal ones is."""
    a = lift(a)
    if axis is None:
        found = argmax(a.ravel(), 0)
        return found.reshape((1,) * a.ndim) if keepdims else found
    axis = normalize_axis_index(axis, a.ndim)
    current().operations += a.size
    low, high = a.final_ends()
    is_candidate = ~(high < low.max(axis, keepdims=True))
    first = is_candidate.argmax(axis, keepdims=keepdims)
    last = a.shape[axis] - 1 - np.flip(is_candidate, axis).argmax(axis, keepdims=keepdims)
    if current().strict:
        last = np.where((is_candidate & (low != high)).any(axis, keepdims=keepdims), last, first)
    return between(first, last, (a,), INTEGER, axes.reduced(a.origins, (axis,), keepdims))


@rule(np.argmin)
def argmin(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Bounded:
    return argmax(-lift(a), axis, keepdims=keepdims)


@rule(np.sort)
def sort(a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Bounded:
    a = lift(a)
    if axis is None:
        return sort(a.ravel())
    result = _chosen(lambda values: np.sort(values, axis), (a,))
    if not a.facts.exact:
        # An unknown element may land anywhere, and so shift all the others.
        np.copyto(result.radius, np.nan, where=np.isnan(a.radius).any(axis, keepdims=True))
    return result


@rule(np.median)
def median(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Bounded:
    if axis is None:
        found = median(np.ravel(a), 0)
        return found.reshape((1,) * np.ndim(a)) if keepdims else found
    if not isinstance(axis, int):
        raise NoRuleError("np.median along several axes")
    length = a.shape[axis]
    central = np.take(sort(a, axis), sorted({(length - 1) // 2, length // 2}), axis)
    if length % 2 == 1:
        return greatest(central, axis, keepdims=keepdims)
    return central.mean(axis, keepdims=keepdims)


@rule(np.argsort)
def argsort(a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Bounded:
    """Elements whose intervals overlap may come in any order, and so may equal ones unless the sort is stable."""
    a = lift(a)
    if axis is None:
        return argsort(a.ravel(), kind=kind, stable=stable)
    order = np.argsort(np.moveaxis(a.value, axis, -1), kind="stable")
    if a.size == 0:
        order = np.moveaxis(order, -1, axis)
        return between(order, order, (a,), INTEGER)
    low, high = (np.take_along_axis(np.moveaxis(end, axis, -1), order, -1) for end in a.final_ends())

    # A group starts wherever all that comes before is surely below all that follows.
    highest_before = np.maximum.accumulate(high, -1)[..., :-1]
    lowest_after = np.flip(np.minimum.accumulate(np.flip(low, -1), -1), -1)[..., 1:]
    starts_group = np.ones(order.shape, bool)
    starts_group[..., 1:] = highest_before < lowest_after
    if stable or kind in ("stable", "mergesort"):
        starts_group |= (low == high).all(-1, keepdims=True)

    starts = np.flatnonzero(starts_group)
    lengths = np.diff(starts, append=math.prod(order.shape))
    first = np.repeat(np.minimum.reduceat(order.ravel(), starts), lengths).reshape(order.shape)
    last = np.repeat(np.maximum.reduceat(order.ravel(), starts), lengths).reshape(order.shape)
    return between(np.moveaxis(first, -1, axis), np.moveaxis(last, -1, axis), (a,), INTEGER)


@rule(np.partition)
def partition(a: Any, kth: Any, axis: int | None = -1) -> Bounded:
    """NumPy promises no order within the parts, and a sorted array is partitioned at every position."""
    return sort(a, axis)


@rule(np.argpartition)
def argpartition(a: Any, kth: Any, axis: int | None = -1) -> Bounded:
    return argsort(a, axis)


@rule(np.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left") -> Bounded:
    a, v = lift(a), lift(v)
    (low_edges, high_edges), (low, high) = a.final_ends(), v.final_ends()
    first = np.searchsorted(np.maximum.accumulate(high_edges), low, side)
    last = np.searchsorted(np.minimum.accumulate(low_edges[::-1])[::-1], high, side)
    is_unknown = np.isnan(v.radius) | np.isnan(a.radius).any()
    return between(np.where(is_unknown, 0, first), np.where(is_unknown, a.size, last), (v,), INTEGER)
