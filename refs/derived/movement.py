"""Rules for moving elements without changing them. NumPy's own function moves the values, and then the radii."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..dtypes import Array
from . import axes
from .bounded import KEEPS_ARRAY, Bounded
from .context import NoRuleError, current
from .dispatch import RULES, rule
from .results import common_type, laid_out_like, lift, lift_data


def moved(array: Bounded, move: Callable[[Array], Any]) -> Bounded:
    """Returns the array that `move` makes. If that is a view, it shares the values, radii and facts of `array`."""
    value = np.asarray(move(array.value))
    radius = np.asarray(move(array.radius))
    if np.may_share_memory(value, array.value):
        origins = axes.viewed(array.origins, array.value, value)
        result = Bounded(value, radius, array.facts, origins, array.dtype)
    else:
        origins = axes.matched(array.origins, array.shape, value.shape)
        result = Bounded(value, radius, array.facts.copy(), origins, array.dtype)
    current().reserve(value.size)
    for name, note in array.notes.items():
        result.notes[name] = np.asarray(move(note))
    return result


def _register_move(function: Callable[..., Any]) -> None:
    def move(array: Any, *arguments: Any, **options: Any) -> Bounded:
        arguments = tuple(_setting(argument, function) for argument in arguments)
        options = {name: _setting(option, function) for name, option in options.items()}
        return moved(lift(array), lambda values: function(values, *arguments, **options))

    RULES[function] = move
    KEEPS_ARRAY.add(function)


def _setting(argument: Any, function: Callable[..., Any]) -> Any:
    """Returns an argument that says how to move, such as a shift or a count, as plain numbers."""
    if isinstance(argument, Bounded):
        return argument.plain(f"np.{function.__name__} by an amount that rounding could change")
    return argument


for _function in (
    np.transpose,
    np.matrix_transpose,
    np.swapaxes,
    np.moveaxis,
    np.rollaxis,
    np.squeeze,
    np.expand_dims,
    np.atleast_1d,
    np.atleast_2d,
    np.broadcast_to,
    np.flip,
    np.fliplr,
    np.flipud,
    np.rot90,
    np.roll,
    np.tril,
    np.triu,
    np.diagonal,
    np.delete,
    np.real,
    sliding_window_view,
):
    _register_move(_function)


@rule(np.copy)
def copy(a: Bounded, order: Any = "K") -> Bounded:
    return moved(a, lambda values: values.copy(order))


@rule(np.reshape)
def reshape(a: Bounded, shape: Any = None, order: Any = "C", *, newshape: Any = None) -> Bounded:
    result = moved(a, lambda values: values.reshape(newshape if shape is None else shape, order=order))
    if order == "C":
        result.origins = axes.reshaped(a.origins, a.shape, result.shape)
    return result


@rule(np.ravel)
def ravel(a: Bounded, order: Any = "C") -> Bounded:
    result = moved(a, lambda values: values.ravel(order))
    result.origins = (axes.NO_SOURCES.union(*a.origins),)
    return result


@rule(np.diag)
def diag(v: Bounded, k: int = 0) -> Bounded:
    if v.ndim == 1:
        current().reserve((v.size + abs(k)) ** 2)
    return moved(v, lambda values: np.diag(values, k))


@rule(np.repeat)
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Bounded:
    a = lift(a)
    counts = np.asarray(_setting(repeats, np.repeat))
    length = a.size if axis is None else a.shape[axis]
    current().reserve(a.size // max(length, 1) * int(np.broadcast_to(counts, length).sum()))
    return moved(a, lambda values: np.repeat(values, counts, axis))


@rule(np.tile)
def tile(A: Any, reps: Any) -> Bounded:
    array = lift(A)
    counts = np.atleast_1d(_setting(reps, np.tile)).tolist()
    current().reserve(array.size * math.prod(counts))
    return moved(array, lambda values: np.tile(values, counts))


@rule(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Bounded:
    array = lift(array)
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise NoRuleError(f"np.pad with mode={mode!r}")
    if isinstance(pad_width, dict):
        by_axis = {axis % array.ndim: np.broadcast_to(width, 2) for axis, width in pad_width.items()}
        pad_width = [by_axis.get(axis, (0, 0)) for axis in range(array.ndim)]
    widths = np.broadcast_to(pad_width, (array.ndim, 2))
    current().reserve(math.prod(size + int(width.sum()) for size, width in zip(array.shape, widths, strict=True)))
    if mode != "constant":
        return moved(array, lambda values: np.pad(values, widths, mode))

    filling = lift(constant_values)
    if array.dtype.kind != "f":
        filling = filling.astype(array.dtype)
    value = np.pad(array.value, widths, constant_values=filling.value)
    radius = np.pad(array.radius, widths, constant_values=filling.radius)
    result = Bounded(value, laid_out_like(value, radius), array.facts.copy(), array.origins, array.dtype)
    result.facts.include(filling.facts)
    result.notes = {name: np.pad(note, widths) for name, note in array.notes.items()}
    return result


def _joined(parts: Sequence[Bounded], join: Callable[[list[Array]], Array]) -> Bounded:
    current().reserve(sum(part.size for part in parts))
    value = join([part.value for part in parts])
    radius = laid_out_like(value, join([part.radius for part in parts]))
    origins = axes.broadcast({axes.matched(part.origins, part.shape, value.shape) for part in parts}, value.ndim)
    result = Bounded(value, radius, parts[0].facts.copy(), origins, common_type(parts))
    for part in parts[1:]:
        result.facts.include(part.facts)
    for name in {name for part in parts for name in part.notes}:
        result.notes[name] = join([part.notes[name] if name in part.notes else np.zeros(part.shape) for part in parts])
    return result


def _register_join(function: Callable[..., Any]) -> None:
    def join(arrays: Any, axis: Any = 0) -> Bounded:
        parts = [lift_data(each) for each in arrays]
        if function in (np.concatenate, np.stack):
            return _joined(parts, lambda values: function(values, axis))
        return _joined(parts, function)

    RULES[function] = join


for _join in (np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack):
    _register_join(_join)


@rule(np.append)
def append(arr: Any, values: Any, axis: int | None = None) -> Bounded:
    return RULES[np.concatenate]([arr, values], axis)


def _register_split(function: Callable[..., Any]) -> None:
    def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Bounded]:
        array = lift(ary)
        before = (slice(None),) * (axis % array.ndim)
        pieces = function(np.arange(array.shape[axis]), _setting(indices_or_sections, function))
        return [array[(*before, slice(piece[0], piece[-1] + 1) if piece.size else slice(0))] for piece in pieces]

    RULES[function] = split
    KEEPS_ARRAY.add(function)


_register_split(np.split)
_register_split(np.array_split)


@rule(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return np.split(ary, indices_or_sections, min(ary.ndim - 1, 1))


@rule(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    return np.split(ary, indices_or_sections, 0)


@rule(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    shape = np.broadcast_shapes(*[np.shape(array) for array in arrays])
    return tuple(np.broadcast_to(array, shape) for array in arrays)


@rule(np.apply_along_axis)
def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: Any, *arguments: Any, **options: Any) -> Any:
    lines = np.moveaxis(arr, axis, -1)
    others = lines.shape[:-1]
    results = RULES[np.stack]([func1d(lines[position], *arguments, **options) for position in np.ndindex(others)])
    new_axes = range(results.ndim - 1)
    results = results.reshape(others + results.shape[1:])
    return np.moveaxis(
        results, [len(others) + each for each in new_axes], [axis % arr.ndim + each for each in new_axes]
    )


@rule(np.shape)
def shape(a: Bounded) -> tuple[int, ...]:
    return a.shape


@rule(np.ndim)
def ndim(a: Bounded) -> int:
    return a.ndim


@rule(np.size)
def size(a: Bounded, axis: int | None = None) -> int:
    return np.size(a.value, axis)


KEEPS_ARRAY.update((np.reshape, np.ravel, np.repeat, np.tile, np.pad, np.hsplit, np.vsplit, np.apply_along_axis))
