"""conv's data sets. They are gemm's, with a line of the filters in the place of a row of A."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...data.generators import Rng, Shape, integers, uniform
from ...refs.accuracy import exact_limit
from ...refs.dtypes import F16, F32, TF32, Array, DType

NAMES = ("integers", "random", "positive", "sparse", "scaled")
WHOLE_NUMBERS = ("integers", "positive")
"""The data sets that a kernel must get exactly right."""

Operands: TypeAlias = tuple[Array, Array, Array]
"""The images, the filters, and a bias for each line of the filters."""

_SPARSE_TERMS = 3
_WINOGRAD_TERMS = 6
"""Winograd's bound is wide and grows with the terms. With this many, one that is missing still shows."""
_LARGEST_BIAS = 15


def usable(dtype: DType, compute: DType) -> tuple[str, ...]:
    """Returns the data sets that these types can hold."""
    if dtype.kind == "int":
        return tuple(name for name in NAMES if name not in ("sparse", "scaled"))
    if F16 in (dtype, compute):
        return tuple(name for name in NAMES if name != "scaled")
    return NAMES


@dataclass(frozen=True)
class DataSets:
    """Each data set is the method of its name."""

    images: Shape
    filters: Shape
    line_axes: tuple[int, int]
    """The axes of the filters that choose a line. Each channel of the result sums along a line of its own."""
    dtype: DType
    out_dtype: DType
    compute: DType
    is_winograd: bool
    rng: Rng

    def make(self, name: str) -> Operands:
        return getattr(self, name)()

    def leftovers(self, shape: Shape) -> Array:
        """Returns what an output holds at first, for a kernel that may assume it to be finite."""
        return integers(self.rng, shape, self.out_dtype, _LARGEST_BIAS)

    def integers(self) -> Operands:
        """Small whole numbers of both signs."""
        images, filters, bias = self._whole_numbers(7, self._exact_room, signed=True)
        return images, self._thinned(filters, _WINOGRAD_TERMS) if self.is_winograd else filters, bias

    def positive(self) -> Operands:
        """Sums that need rounding in a 16-bit output, or for i8 are inexact in f32, but that do not overflow."""
        return self._whole_numbers(127, min(self._exact_room, self.out_dtype.largest / 2), signed=False)

    def random(self) -> Operands:
        """Numbers of full precision. For i8, the whole range with -128."""
        if self.dtype.kind == "int":
            images, filters, _ = self._whole_numbers(127, self._exact_room, signed=True)
            bias = self.rng.integers(-(2**29), 2**29, self._lines)
            return np.where(images == -127, -128, images), np.where(filters == -127, -128, filters), bias
        shapes = (self.images, self.filters)
        images, filters = (uniform(self.rng, shape, self.dtype) for shape in shapes)
        return images, filters, uniform(self.rng, self._lines, self.out_dtype)

    def sparse(self) -> Operands:
        """At most three terms in each sum, so the bound is a few ulp at any size. Their places differ between lines."""
        images, filters, bias = self.random()
        return images, self._thinned(filters, _SPARSE_TERMS), bias

    def scaled(self) -> Operands:
        """Magnitudes that the declared types hold, and f16 would not."""
        images, filters, bias = self.random()
        reach = min(self.dtype.max_exponent, self.compute.max_exponent) // 4
        image_scale = 2.0 ** int(self.rng.choice((-reach, reach)))
        line_scales = 2.0 ** self.rng.integers(-reach, reach + 1, self._lines)
        along_lines = [size if axis in self.line_axes else 1 for axis, size in enumerate(self.filters)]
        filters *= line_scales.reshape(along_lines)
        return images * image_scale, filters, bias * line_scales * image_scale

    @property
    def _lines(self) -> Shape:
        return tuple(self.filters[axis] for axis in self.line_axes)

    @property
    def _terms(self) -> int:
        return math.prod(self.filters) // math.prod(self._lines)

    @property
    def _exact_room(self) -> float:
        """How large a sum of magnitudes may be and stay exact, with as much again left for the bias."""
        return exact_limit(F32 if self.compute == TF32 else self.compute) / 2

    def _whole_numbers(self, largest: int, room: float, *, signed: bool) -> Operands:
        """Returns integers of at most `largest`, and so few or so small that no sum of magnitudes exceeds `room`."""
        largest = max(min(largest, math.isqrt(int(room / self._terms))), 1)
        images = integers(self.rng, self.images, self.dtype, largest, signed=signed)
        filters = integers(self.rng, self.filters, self.dtype, largest, signed=signed)
        return images, self._thinned(filters, int(room)), integers(self.rng, self._lines, self.dtype, _LARGEST_BIAS)

    def _thinned(self, filters: Array, most_terms: int) -> Array:
        """Returns the filters with zeros in all but `most_terms` evenly spaced places of each line."""
        spacing = math.ceil(self._terms / most_terms)
        if spacing == 1:
            return filters
        by_line = np.moveaxis(filters, self.line_axes, (0, 1))
        is_live = np.arange(self._terms) % spacing == self.rng.integers(spacing, size=(*self._lines, 1))
        np.copyto(by_line, 0, where=~is_live.reshape(by_line.shape))
        return filters
