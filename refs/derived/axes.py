"""Following the inputs' axes through a reference, to learn which of them it sums along.

The answer only aims test data, so it is a best effort: no bound depends on it.
"""

from collections.abc import Iterable
from typing import TypeAlias

from ..dtypes import Array
from .context import current

Sources: TypeAlias = frozenset[tuple[str, int]]
"""The inputs' axes that one axis of an array runs along, each as the input's name and the axis's number."""
Origins: TypeAlias = tuple[Sources, ...]
"""One entry for each axis of an array."""

NO_SOURCES: Sources = frozenset()


def of_input(name: str, ndim: int) -> Origins:
    """Returns the origins of an input's own axes."""
    return tuple(frozenset({(name, axis)}) for axis in range(ndim))


def broadcast(operands: Iterable[Origins], ndim: int) -> Origins:
    """Returns the origins of a result whose operands are aligned at their last axes."""
    merged = [NO_SOURCES] * ndim
    for origins in operands:
        for axis in range(-min(len(origins), ndim), 0):
            if origins[axis]:
                merged[axis] = merged[axis] | origins[axis]
    return tuple(merged)


def reduced(origins: Origins, axes: tuple[int, ...], keepdims: bool) -> Origins:
    """Returns the origins of what is left after reducing along `axes`."""
    if keepdims:
        return tuple(NO_SOURCES if axis in axes else sources for axis, sources in enumerate(origins))
    return tuple(sources for axis, sources in enumerate(origins) if axis not in axes)


def viewed(origins: Origins, old: Array, new: Array) -> Origins:
    """Returns the origins of a view. A new axis runs along the old ones that span the same distances in memory."""
    return _by_spans(origins, _spans(old.shape, old.strides), _spans(new.shape, new.strides))


def reshaped(origins: Origins, old: tuple[int, ...], new: tuple[int, ...]) -> Origins:
    """Returns the origins of an array that has the same elements, in the same order, in another shape."""
    return _by_spans(origins, _spans(old, _dense_strides(old)), _spans(new, _dense_strides(new)))


def matched(origins: Origins, old: tuple[int, ...], new: tuple[int, ...]) -> Origins:
    """Returns the origins of a copy: those of the old array, or else of the axes at each end that kept their sizes."""
    if len(old) == len(new):
        return origins
    result = [NO_SOURCES] * len(new)
    shared = min(len(old), len(new))
    for from_one_end in (range(shared), range(-1, -shared - 1, -1)):
        for axis in from_one_end:
            if old[axis] != new[axis]:
                break
            result[axis] = origins[axis]
    return tuple(result)


def note_summed(summed: Iterable[Sources]) -> None:
    """Records that values were added up along these axes."""
    found = current().summed_axes
    for sources in summed:
        for name, axis in sources:
            found[name] = found.get(name, frozenset()) | {axis}


def _by_spans(origins: Origins, old: list[tuple[int, int]], new: list[tuple[int, int]]) -> Origins:
    result = []
    for step, length in new:
        sources = NO_SOURCES
        for old_sources, (old_step, old_length) in zip(origins, old, strict=True):
            if max(step, old_step) < min(length, old_length):
                sources = sources | old_sources
        result.append(sources)
    return tuple(result)


def _spans(shape: tuple[int, ...], strides: Iterable[int]) -> list[tuple[int, int]]:
    """Returns, for each axis, its shortest distance in memory and a number just above its longest."""
    return [
        (abs(stride), abs(stride) * (size - 1) + 1) if size > 1 else (0, 0)
        for size, stride in zip(shape, strides, strict=True)
    ]


def _dense_strides(shape: tuple[int, ...]) -> list[int]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 2, -1, -1):
        strides[axis] = strides[axis + 1] * shape[axis + 1]
    return strides
