"""getitem's data sets. docs/numerics.md says which fault each is aimed at."""

import math
from dataclasses import dataclass

import numpy as np

from ...data.generators import Rng, Shape, converted, integers, pick, uniform
from ...refs.accuracy import exact_limit
from ...refs.dtypes import Array, DType

NAMES = ("integers", "random", "repeated", "borderline", "above", "below", "far", "unique")
WHOLE_NUMBERS = ("integers", "repeated", "borderline", "above", "below", "far")
"""The data sets whose sums a kernel must get exactly right."""
OUT_OF_RANGE = ("above", "below", "far")

_LARGEST_OLD_DX = 3
_SKIPPED = -1
"""In the place of a target, for a row of dy with an index out of range."""


@dataclass(frozen=True)
class DataSets:
    dy_shape: Shape
    dx_shape: Shape
    axis: int
    """The axis of dy that runs along the indices."""
    indexed_sizes: Shape
    """The size of the axis that each index tensor addresses."""
    index_length: int
    dtype: DType
    index_dtype: DType
    compute: DType
    may_be_negative: bool
    rng: Rng

    def make(self, data: str) -> dict[str, Array]:
        """Returns dy, the index tensors, and what dx holds before the launch."""
        index, targets = self._indices(data)
        if data in WHOLE_NUMBERS:
            dy = self._exact_terms(targets, signed=data != "repeated")
            dx = integers(self.rng, self.dx_shape, self.dtype, _LARGEST_OLD_DX)
        else:
            dy = uniform(self.rng, self.dy_shape, self.dtype)
            dx = uniform(self.rng, self.dx_shape, self.dtype)
        if data == "unique":  # Magnitudes that a narrower type could not hold, or that a threshold would take for 0.
            reach = min(self.dtype.max_exponent, self.compute.max_exponent) // 4
            scale = 2.0 ** (pick(self.rng, (-1, 0, 1)) * reach)
            dy, dx = dy * scale, dx * scale
        return {"dy": converted(dy, self.dtype.numpy), "index": index, "dx": converted(dx, self.dtype.numpy)}

    def _indices(self, data: str) -> tuple[Array, Array]:
        """Returns the index tensors, and for each row of dy its target: the flat place that they name together."""
        rng, sizes, rows = self.rng, self.indexed_sizes, self.dy_shape[self.axis]
        if not rows:
            return np.zeros((len(sizes), self.index_length), self.index_dtype.numpy), np.zeros(0, np.int64)
        targets = self._targets(data)
        index = np.array(np.unravel_index(targets, sizes))
        limits = np.array(sizes)[:, None]
        if self.may_be_negative:
            is_from_the_end = rng.random(index.shape) < (0.5 if data == "borderline" else 0.25)
            index = np.where(is_from_the_end, index - limits, index)
        if data == "borderline":
            borders = [limits - 1, np.zeros_like(limits)]
            if self.may_be_negative:
                borders += [-limits, np.full_like(limits, -1)]
            edges = np.hstack(borders)[:, :rows]
            places = rng.permutation(rows)[: edges.shape[1]]
            index[:, places] = edges
            targets[places] = np.ravel_multi_index(tuple(edges), sizes, mode="wrap")
        if data in OUT_OF_RANGE:
            # One tensor only, and for the two borders one value only, so that nothing else can raise the flag for it.
            tensor = int(rng.integers(len(sizes)))
            values = self._values_out_of_range(data, sizes[tensor])
            places = np.array([pick(rng, (0, rows - 1, int(rng.integers(rows))))])
            if data == "far":
                places = rng.permutation(rows)[: len(values)]
            index[tensor, places] = rng.permutation(values)[: len(places)]
            targets[places] = _SKIPPED
        return index.astype(self.index_dtype.numpy), targets[:rows]

    def _targets(self, data: str) -> Array:
        count, length = math.prod(self.indexed_sizes), self.index_length
        if data == "unique":
            return np.resize(self.rng.choice(count, min(count, length), replace=False), length)
        if data == "repeated":  # All alike, or in runs that come back.
            run = pick(self.rng, (length, int(self.rng.integers(2, 70))))
            return self.rng.integers(count, size=3)[np.arange(length) // run % 3]
        return self.rng.integers(count, size=length)

    def _values_out_of_range(self, data: str, size: int) -> list[int]:
        if data == "above":
            return [size]
        if data == "below":
            return [-size - 1]
        largest = 2**self.index_dtype.precision - 1
        smallest = -largest - 1
        # The powers of two become a valid index if a kernel narrows them.
        powers = [sign << bits for sign in (1, -1) for bits in (16, 31, 32)]
        return [
            value
            for value in (largest, smallest, 2 * size, -2 * size - 1, *powers)
            if size <= value <= largest or (self.may_be_negative and smallest <= value < -size)
        ]

    def _exact_terms(self, targets: Array, *, signed: bool) -> Array:
        """Returns a dy of integers so few or so small that every sum in dx is exact."""
        room = int(min(exact_limit(self.compute), self.dtype.largest / 2, 2**30)) - _LARGEST_OLD_DX
        order = np.argsort(targets, kind="stable")
        _, starts, counts = np.unique(targets[order], return_index=True, return_counts=True)
        most_terms = int(counts.max(initial=1))
        largest = max(min(room // most_terms, 15 if signed else 127), 1)
        dy = integers(self.rng, self.dy_shape, self.dtype, largest, signed=signed)
        if most_terms > room:  # Even terms of 1 would be too much, so each column keeps a different share of the rows.
            rank_in_target = np.empty(len(order), np.int32)
            rank_in_target[order] = np.arange(len(order)) - np.repeat(starts, counts)
            keep_every = np.empty(len(order), np.int32)
            keep_every[order] = np.repeat(-(-counts // room), counts)
            rows_first = np.moveaxis(dy, self.axis, 0)
            along_rows = (-1,) + (1,) * (dy.ndim - 1)
            columns = np.arange(math.prod(rows_first.shape[1:]), dtype=np.int32).reshape(rows_first.shape[1:])
            rows_first *= (rank_in_target.reshape(along_rows) + columns) % keep_every.reshape(along_rows) == 0
        return dy
