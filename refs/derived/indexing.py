"""Rules for reading and writing through an index, which may itself be uncertain."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..dtypes import Array
from . import axes
from .bounded import FLOAT, KEEPS_ARRAY, Bounded
from .context import NoRuleError, current
from .dispatch import rule
from .movement import moved
from .results import (
    between,
    exact,
    holds_bounded,
    keep_integers,
    lift,
    lift_data,
    mark_whole,
    mass_of,
    middle,
    terms_of,
    whole_size,
)
from .selection import where
from .sums import SPARE_TERMS, error_per_term, finish_sum

_UNCERTAIN_MASK = "rounding could change which elements it selects; use np.where"


@dataclass
class _Index:
    """An index in plain numbers. An uncertain one lies between `first` and `last`, entry by entry."""

    first: tuple[Any, ...]
    last: tuple[Any, ...]
    is_certain: bool = True


def _resolve(array: Bounded, index: Any) -> _Index:
    """Returns an index in plain numbers, once it is known that what it selects will fit."""
    entries = index if isinstance(index, tuple) else (index,)
    if all(isinstance(entry, int | slice) or entry is None or entry is Ellipsis for entry in entries):
        return _Index(entries, entries)

    entries = tuple(_as_array(entry) for entry in entries)
    hidden = array.ndim - sum(_axes_taken(entry) for entry in entries)
    if hidden < 0:
        raise IndexError(f"too many indices for an array of shape {array.shape}")
    first, last, is_certain = [], [], True
    kept_sizes = list(array.shape)
    index_shapes = []
    axis = 0
    for entry in entries:
        low = high = entry
        if isinstance(entry, Bounded):
            low, high = _candidates(entry, array.shape[axis])
            is_certain = is_certain and high is low
        if isinstance(low, slice):
            kept_sizes[axis] = len(range(*low.indices(array.shape[axis])))
        elif isinstance(low, np.ndarray):
            index_shapes.append((np.count_nonzero(low),) if low.dtype.kind == "b" else low.shape)
            kept_sizes[axis : axis + _axes_taken(low)] = [1] * _axes_taken(low)
        first.append(low)
        last.append(high)
        axis += hidden if entry is Ellipsis else _axes_taken(entry)
    current().reserve(math.prod(kept_sizes) * math.prod(np.broadcast_shapes(*index_shapes)))
    return _Index(tuple(first), tuple(last), is_certain)


def _as_array(entry: Any) -> Any:
    if isinstance(entry, Bounded | slice | int) or entry is None or entry is Ellipsis:
        return entry
    if isinstance(entry, list | tuple) and holds_bounded(entry):
        return lift(entry)
    if isinstance(entry, np.integer):
        return int(entry)
    return np.asarray(entry) if np.size(entry) > 0 or isinstance(entry, np.ndarray) else np.asarray(entry, np.intp)


def _axes_taken(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    if isinstance(entry, np.ndarray | Bounded) and entry.dtype.kind == "b":
        return entry.ndim
    return 1


def _candidates(entry: Bounded, length: int) -> tuple[Any, Any]:
    """Returns the least and the greatest position that each element of an index may name."""
    if entry.dtype.kind == "f":
        raise IndexError("arrays used as indices must be of integer or boolean type")
    if entry.dtype.kind == "b" or entry.is_certain():
        plain = entry.plain("indexing with a computed mask", _UNCERTAIN_MASK)
        if plain.ndim == 0 and plain.dtype.kind != "b":
            position = int(plain)
            return position, position
        return plain, plain
    low, high = entry.ends()
    may_be_any = ~np.isfinite(entry.radius) | ((low < 0) & (high >= 0))
    is_known = entry.radius == 0
    low = np.where(may_be_any, 0, np.where(is_known, low, np.clip(np.ceil(low), -length, length - 1)))
    high = np.where(may_be_any, length - 1, np.where(is_known, high, np.clip(np.floor(high), -length, length - 1)))
    return low.astype(np.intp), high.astype(np.intp)


@rule("getitem")
def getitem(array: Bounded, index: Any) -> Bounded:
    """An index that may be either of two neighbours gives the hull of both elements. A wider one gives an unknown."""
    resolved = _resolve(array, index)
    first = moved(array, lambda values: values[resolved.first])
    if resolved.is_certain:
        return first
    last = moved(array, lambda values: values[resolved.last])
    (low_first, high_first), (low_last, high_last) = first.ends(), last.ends()
    low, high = np.minimum(low_first, low_last), np.maximum(high_first, high_last)
    # Adding up the coordinates tells how many steps lie between the first candidate and the last.
    coordinates = np.indices(array.shape, sparse=True)
    steps = sum(
        np.broadcast_to(each, array.shape)[resolved.last] - np.broadcast_to(each, array.shape)[resolved.first]
        for each in coordinates
    )
    result = between(np.where(steps > 1, np.nan, low), high, (first,), array.dtype)
    result.facts.exponential = array.facts.exponential
    return result


@rule("setitem")
def setitem(array: Bounded, index: Any, values: Any) -> None:
    values = lift_data(values)
    if values.dtype != array.dtype and array.dtype != FLOAT:
        values = values.astype(array.dtype)
    if isinstance(index, Bounded) and index.dtype.kind == "b" and not index.is_certain():
        if values.size != 1:
            raise NoRuleError("assigning an array through a computed mask", _UNCERTAIN_MASK)
        mask = index.reshape(index.shape + (1,) * (array.ndim - index.ndim))
        setitem(array, ..., where(mask, values.reshape(()), array))
        return

    resolved = _resolve(array, index)
    place = resolved.first
    array.value[place] = values.value
    array.radius[place] = values.radius
    for name in array.notes.keys() | values.notes.keys():
        note = array.notes.get(name)
        if note is None or not note.flags.writeable:
            note = array.notes[name] = np.zeros_like(array.value)
        note[place] = values.notes.get(name, 0.0)
    array.facts.include(values.facts)
    if values.ndim > 0:
        array.origins = axes.broadcast(
            [array.origins, axes.matched(values.origins, values.shape, array.shape)], array.ndim
        )
    if not resolved.is_certain:
        _forget_candidates(array, resolved)


def _forget_candidates(array: Bounded, index: _Index) -> None:
    """Marks as unknown every element that an uncertain index may have written to, and those between them."""
    positions = np.arange(array.size).reshape(array.shape)
    first, last = np.ravel(positions[index.first]), np.ravel(positions[index.last])
    is_uncertain = first != last
    opened = np.bincount(first[is_uncertain], minlength=array.size + 1)
    closed = np.bincount(last[is_uncertain] + 1, minlength=array.size + 1)
    is_candidate = np.cumsum(opened - closed)[:-1].reshape(array.shape) > 0
    np.copyto(array.radius, np.nan, where=is_candidate)
    array.facts.exact = False
    array.facts.whole = None


@rule(np.take)
def take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Bounded:
    a = lift(a)
    if axis is None:
        return take(a.ravel(), indices, 0, mode=mode)
    axis = normalize_axis_index(axis, a.ndim)
    if mode == "clip":
        indices = np.clip(indices, 0, a.shape[axis] - 1)
    elif mode == "wrap":
        indices = np.remainder(indices, a.shape[axis])
    return getitem(a, (*[slice(None)] * axis, indices)).copy()


def _along_axis(array: Bounded, indices: Any, axis: int) -> tuple[Any, ...]:
    """Returns the index that picks `indices` along one axis, and every position along the others."""
    if np.ndim(indices) != array.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    index: list[Any] = list(np.indices(array.shape, sparse=True))
    index[axis] = indices
    return tuple(index)


@rule(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Bounded:
    array = lift(arr)
    if axis is None:
        return getitem(array.ravel(), indices)
    return getitem(array, _along_axis(array, indices, axis))


def _writable(target: Any, name: str) -> Bounded:
    if not isinstance(target, Bounded):
        raise NoRuleError(f"{name} into a plain array", "make the array inside the reference, with np.zeros")
    return target


@rule(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    array = _writable(arr, "np.put_along_axis")
    setitem(array, _along_axis(array, indices, axis), values)


@rule(np.copyto)
def copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    target = _writable(dst, "np.copyto")
    setitem(target, ..., src if where is True else np.where(where, src, target))


@rule(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    array = _writable(a, "np.fill_diagonal")
    setitem(array, (np.arange(min(array.shape)),) * array.ndim, val)


@rule((np.add, "at"))
def add_at(target: Any, index: Any, values: Any) -> None:
    """Each element that the index names becomes a sum, in any order, of what it held and what is sent to it."""
    array = _writable(target, "np.add.at")
    values = lift_data(values)
    resolved = _resolve(array, index)
    context = current()

    def add_up(start: Array, added: Any) -> Array:
        totals = np.array(start, dtype=np.float64)
        np.add.at(totals, resolved.first, added)
        return totals

    old_mass, new_mass = mass_of(array), mass_of(values)
    old_terms = terms_of(array, old_mass)
    mass = add_up(old_mass, new_mass)
    terms = add_up(old_terms, terms_of(values, new_mass))
    own = (terms + SPARE_TERMS) * error_per_term(values) * mass + np.minimum(mass, terms * context.tiny)
    radius = add_up(array.radius, values.radius) + np.where(terms > old_terms, own, 0.0)
    context.operations += values.size
    axes.note_summed(values.origins[:1])
    result = finish_sum(add_up(array.value, values.value), radius, terms, mass, (array, values), array.origins)
    if array.facts.whole is not None and values.facts.whole is not None:
        sizes = add_up(np.full(array.shape, whole_size(array)), np.maximum(np.abs(values.value), values.facts.whole))
        mark_whole(result, float(sizes.max(initial=0)))
    setitem(array, ..., keep_integers(result, (array, values)))
    if not resolved.is_certain:
        _forget_candidates(array, resolved)


@rule((np.subtract, "at"))
def subtract_at(target: Any, index: Any, values: Any) -> None:
    add_at(_writable(target, "np.subtract.at"), index, -lift(values))


def _extreme_at(function: np.ufunc, target: Any, index: Any, values: Any) -> None:
    array = _writable(target, f"np.{function.__name__}.at")
    values = lift_data(values)
    resolved = _resolve(array, index)
    low, high = (np.array(end) for end in array.ends())
    for end, other in zip((low, high), values.ends(), strict=True):
        function.at(end, resolved.first, other)
    array.value[...], array.radius[...] = middle(low, high)
    array.facts.include(values.facts)
    if not array.facts.exact:
        array.facts.whole = None
    if not resolved.is_certain:
        _forget_candidates(array, resolved)


@rule((np.maximum, "at"))
def maximum_at(target: Any, index: Any, values: Any) -> None:
    _extreme_at(np.maximum, target, index, values)


@rule((np.minimum, "at"))
def minimum_at(target: Any, index: Any, values: Any) -> None:
    _extreme_at(np.minimum, target, index, values)


@rule(np.bincount)
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Bounded:
    bins = lift(x)
    low, high = bins.final_ends()
    length = max(minlength, int(np.nanmax(low, initial=-1)) + 1)
    if np.nanmax(high, initial=-1) >= length:
        raise NoRuleError("np.bincount", "rounding could change the number of bins; give `minlength`")
    current().reserve(length)
    counts = exact(np.zeros(length), current(), np.dtype(np.intp) if weights is None else FLOAT)
    add_at(counts, bins, 1 if weights is None else weights)
    return counts


KEEPS_ARRAY.update((np.put_along_axis, np.copyto, np.fill_diagonal))
