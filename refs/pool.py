"""Pooling over the last three axes of [n, c, d, h, w]. Maxima and sums over a box are taken one axis at a time."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .blocks import BLOCK_ELEMENTS, split
from .dtypes import Array

_SPATIAL_AXES = (2, 3, 4)
_FEW_CELLS = 8
"""NumPy is slow to reduce an axis as short as this."""
_MOST_COPIES = 4
"""Windows overlap, so they are taken in batches that together are at most so many times as long as their axis."""


class Axis(NamedTuple):
    """The windows along one axis. Each has at least one cell inside the image."""

    length: int
    window: int
    pad: int
    stride: int

    @property
    def outputs(self) -> int:
        return (self.length + 2 * self.pad - self.window) // self.stride + 1

    @property
    def changes_nothing(self) -> bool:
        return self.window == self.stride == 1

    def cells_inside(self) -> Array:
        """Returns, for each window, how many of its cells are no padding."""
        starts = np.arange(self.outputs) * self.stride - self.pad
        return np.minimum(starts + self.window, self.length) - np.maximum(starts, 0)

    def windows(self, values: Array, fill: float) -> Iterator[Array]:
        """Yields the windows along the last axis in batches, as views of the shape [..., windows, cells]."""
        if self.pad:
            values = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(self.pad, self.pad)], constant_values=fill)
        every = sliding_window_view(values, self.window, axis=-1)[..., :: self.stride, :]
        for batch in split(self.outputs, _MOST_COPIES * values.shape[-1] // self.window):
            yield every[..., batch, :]

    def spread(self, values: Array) -> Array:
        """Returns, for each cell along the last axis, the sum of the values of the windows that cover it."""
        total = np.zeros((*values.shape[:-1], self.length + 2 * self.pad))
        if self.window <= self.outputs:
            for cell in range(self.window):
                total[..., cell : cell + self.outputs * self.stride : self.stride] += values
        else:
            for at in range(self.outputs):
                total[..., at * self.stride : at * self.stride + self.window] += values[..., at : at + 1]
        return total[..., self.pad : self.pad + self.length]


def _last_first(axes: Sequence[Axis]) -> list[tuple[int, Axis]]:
    """Returns the axes along which something happens, with their positions."""
    return [(at, axis) for at, axis in zip(_SPATIAL_AXES, axes, strict=True) if not axis.changes_nothing][::-1]


# Averages. These take plain arrays, and those that carry an error radius.


def window_sums(x: Array, axes: Sequence[Axis]) -> Array:
    for at, axis in _last_first(axes):
        sums = [batch.sum(axis=-1) for batch in axis.windows(np.moveaxis(x, at, -1), 0.0)]
        x = np.moveaxis(np.concatenate(sums, axis=-1), -1, at)
    return x


def average(x: Array, axes: Sequence[Axis], *, counts_padding: bool) -> Array:
    return window_sums(x, axes) / _divisors(axes, counts_padding)


def average_gradient(dy: Array, axes: Sequence[Axis], *, counts_padding: bool) -> Array:
    dx = dy / _divisors(axes, counts_padding)
    for at, axis in _last_first(axes):
        dx = np.moveaxis(axis.spread(np.moveaxis(dx, at, -1)), -1, at)
    return dx


def _divisors(axes: Sequence[Axis], counts_padding: bool) -> Array | int:
    if counts_padding or not any(axis.pad for axis in axes):
        return math.prod(axis.window for axis in axes)
    return math.prod(np.ix_(*(axis.cells_inside() for axis in axes)))


# Maxima


def _offsets(axes: Sequence[Axis]) -> Array:
    """Returns each cell's offset within its plane."""
    lengths = [axis.length for axis in axes]
    return np.arange(math.prod(lengths)).reshape(lengths)


def maximum(x: Array, axes: Sequence[Axis], *, last_wins: bool = False) -> tuple[Array, Array]:
    """Returns each window's largest value, and the offset in its plane of the first or the last cell that has it.

    A NaN wins only where there is nothing else.
    """
    index = np.broadcast_to(_offsets(axes), x.shape)
    for at, axis in _last_first(axes):
        values, offsets = [], []
        batches = axis.windows(np.moveaxis(x, at, -1), np.nan), axis.windows(np.moveaxis(index, at, -1), -1)
        for cells, cell_offsets in zip(*batches, strict=True):
            if last_wins:
                cells, cell_offsets = cells[..., ::-1], cell_offsets[..., ::-1]
            best, winner = _first_largest(cells, cell_offsets)
            values.append(best)
            offsets.append(winner)
        x, index = (np.moveaxis(np.concatenate(each, axis=-1), -1, at) for each in (values, offsets))
    return x, index


def _first_largest(cells: Array, offsets: Array) -> tuple[Array, Array]:
    """Returns the largest cell along the last axis, and the offset that goes with the first such cell."""
    if cells.shape[-1] > _FEW_CELLS:
        best = np.fmax.reduce(cells, axis=-1)
        first = (cells == best[..., None]).argmax(axis=-1)
        return best, np.take_along_axis(offsets, first[..., None], axis=-1)[..., 0]
    best, winner = cells[..., 0], offsets[..., 0]
    for at in range(1, cells.shape[-1]):
        before, best = best, np.fmax(best, cells[..., at])
        winner = winner + (best != before) * (offsets[..., at] - winner)  # np.where would mispredict a branch for each.
    return best, winner


def is_a_winner(x: Array, axes: Sequence[Axis], index: Array) -> Array:
    """Flags the offsets that lie in their own window, and hold its largest value or a NaN."""
    lengths = [axis.length for axis in axes]
    is_inside = (index >= 0) & (index < math.prod(lengths))
    index = np.where(is_inside, index, 0)
    starts = np.ix_(*(np.arange(axis.outputs) * axis.stride - axis.pad for axis in axes))
    for place, start, axis in zip(np.unravel_index(index, lengths), starts, axes, strict=True):
        is_inside &= (start <= place) & (place < start + axis.window)
    chosen = x.ravel()[_in_whole_tensor(index, axes)]
    best, _ = maximum(x, axes)
    return is_inside & (np.isnan(chosen) | (chosen == best))


def _in_whole_tensor(index: Array, axes: Sequence[Axis]) -> Array:
    planes = np.arange(math.prod(index.shape[:2])).reshape(*index.shape[:2], 1, 1, 1)
    return planes * math.prod(axis.length for axis in axes) + index


def scatter(values: Array, index: Array, axes: Sequence[Axis]) -> Array:
    """Returns, for each cell, the sum of the values whose index names it. Of dy, that is the gradient of a maximum."""
    shape = (*index.shape[:2], *(axis.length for axis in axes))
    return np.bincount(_in_whole_tensor(index, axes).ravel(), values.ravel(), math.prod(shape)).reshape(shape)


class Ties(NamedTuple):
    """What each cell's gradient may be, if a window's dy may be shared in any way among its largest cells."""

    is_tied: Array
    low: Array
    high: Array


def gradient_at_ties(dy: Array, x: Array, axes: Sequence[Axis]) -> Ties:
    best, index = maximum(x, axes)
    _, last = maximum(x, axes, last_wins=True)
    has_tie = index != last
    low = scatter(np.where(has_tie, 0, dy), index, axes).ravel()
    high, is_tied = low.copy(), np.zeros(low.shape, bool)

    padding = [(0, 0), (0, 0), *((axis.pad, axis.pad) for axis in axes)]
    cells = np.pad(np.arange(x.size).reshape(x.shape), padding, constant_values=-1)
    sizes = [axis.window for axis in axes]
    depth, height, width = axes
    every = sliding_window_view(cells, sizes, _SPATIAL_AXES)[:, :, :: depth.stride, :: height.stride, :: width.stride]
    tied = np.argwhere(has_tie)
    for batch in split(len(tied), BLOCK_ELEMENTS // math.prod(sizes)):
        chosen = tuple(tied[batch].T)
        members = every[chosen].reshape(len(chosen[0]), -1)
        window, cell = np.nonzero((members >= 0) & (x.ravel()[members] == best[chosen][:, None]))
        winners, share = members[window, cell], dy[chosen][window]
        np.add.at(low, winners, np.minimum(share, 0))
        np.add.at(high, winners, np.maximum(share, 0))
        is_tied[winners] = True
    return Ties(*(each.reshape(x.shape) for each in (is_tied, low, high)))
