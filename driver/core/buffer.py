"""A kernel's view of one array in device memory."""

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
    """May be written, and is not judged."""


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

    @classmethod
    def packed(cls, name: str, dtype: DType, role: Role, shape: tuple[int, ...], axes: tuple[str, ...]) -> "Buffer":
        return cls(name, dtype, role, shape, axes, packed_strides(shape))

    @cached_property
    def count(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def span(self) -> int:
        """Elements from the first to the last, gaps included."""
        if not self.count:
            return 0
        return 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))

    @property
    def nbytes(self) -> int:
        return self.span * self.dtype.size

    @cached_property
    def may_overlap(self) -> bool:
        """False if each stride steps over all that the smaller ones cover."""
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
        """Each element's distance from the first, in elements."""
        steps = np.ix_(*(np.arange(size) * stride for size, stride in zip(self.shape, self.strides, strict=True)))
        return sum(steps, np.zeros((), np.int64))

    def within(self, memory: Array) -> Array:
        """The elements, as a view of the flat array that starts at the first."""
        strides = [
            stride * memory.itemsize if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)
        ]
        return (
            np.ndarray(self.shape, memory.dtype, memory, strides=strides)
            if self.count
            else memory[:0].reshape(self.shape)
        )

    def settle(self, values: Array) -> Array:
        """What `values` become when they are stored here, where some may share a place."""
        if not self.may_overlap:
            return values
        if self.span > 4 * self.count:
            _, first, place = np.unique(self.offsets(), return_index=True, return_inverse=True)
            return values.ravel()[first][place].reshape(self.shape)
        stored = self.within(np.zeros(self.span, values.dtype))
        stored[...] = values
        return stored


def packed_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
