"""One array of a problem, as it lies in device memory."""

import math
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from ..refs.dtypes import Array, DType


class Role(Enum):
    INPUT = "input"
    OUTPUT = "output"
    SCRATCH = "scratch"
    """A scratch buffer may be written, and is not judged."""


@dataclass(frozen=True)
class Buffer:
    name: str
    dtype: DType
    role: Role
    shape: tuple[int, ...]
    axes: tuple[str, ...]
    """A name for each axis, for reports."""
    strides: tuple[int, ...]
    """In elements. They may leave gaps, and an input's may overlap."""
    source: str = ""
    """For a view: the buffer whose memory it lies in, `offset` elements on."""
    offset: int = 0
    has_declared_axes: bool = False
    """The axes have the names that the operator's author gave them."""

    @classmethod
    def packed(cls, name: str, dtype: DType, role: Role, shape: tuple[int, ...], axes: tuple[str, ...]) -> "Buffer":
        return cls(name, dtype, role, shape, axes, packed_strides(shape))

    @cached_property
    def count(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def span(self) -> int:
        """The number of elements from the first to the last, gaps included."""
        if not self.count:
            return 0
        return 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))

    @property
    def nbytes(self) -> int:
        return self.span * self.dtype.size

    @cached_property
    def may_overlap(self) -> bool:
        """Whether two elements may share a place. None do if each stride steps over all that the smaller ones cover."""
        covered = 1
        for stride, size in sorted(zip(self.strides, self.shape, strict=True)):
            if size > 1 and stride < covered:
                return self.count > 0
            covered += (size - 1) * stride
        return False

    @property
    def is_dense(self) -> bool:
        return self.count == self.span and not self.may_overlap

    def offsets(self) -> Array:
        """Returns each element's distance from the first, in elements."""
        steps = np.ix_(*(np.arange(size) * stride for size, stride in zip(self.shape, self.strides, strict=True)))
        return sum(steps, np.zeros((), np.int64))

    def within(self, memory: Array) -> Array:
        """Returns the elements, as a view of a flat array that starts at the first of them."""
        if not self.count:
            return memory[:0].reshape(self.shape)
        axes = zip(self.shape, self.strides, strict=True)
        byte_strides = [stride * memory.itemsize if size > 1 else 0 for size, stride in axes]
        return np.ndarray(self.shape, memory.dtype, memory, strides=byte_strides)

    def as_stored(self, values: Array) -> Array:
        """Returns what the buffer holds once `values` are stored in it. Elements that share a place become equal."""
        if not self.may_overlap:
            return values
        is_mostly_gaps = self.span > 4 * self.count
        if is_mostly_gaps:
            _, first, place = np.unique(self.offsets(), return_index=True, return_inverse=True)
            return values.ravel()[first][place].reshape(self.shape)
        stored = self.within(np.zeros(self.span, values.dtype))
        stored[...] = values
        return stored


@dataclass(frozen=True)
class Extent:
    """Where a buffer lies on the device."""

    buffer: Buffer
    address: int


def packed_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the strides of an array with no gaps, whose last axis is the fastest."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def default_axis_names(shape: tuple[int, ...]) -> tuple[str, ...]:
    """Returns what reports call the axes of a buffer whose operator has no names for them."""
    if len(shape) <= 2:
        return ("row", "column")[: len(shape)]
    return tuple(f"axis {axis} place" for axis in range(len(shape)))
