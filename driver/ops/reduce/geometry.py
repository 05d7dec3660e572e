"""A reduction over any axes of a packed tensor, as runs of neighbouring axes that are all kept or all reduced."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.buffer import Buffer, Role, packed_strides
from ...core.errors import InputError
from ...data.generators import Rng
from ...refs.dtypes import I64, Array, DType

MOST_RUNS = 4
"""Of each kind."""
BUFFER = Buffer.packed("geometry", I64, Role.INPUT, (4 * MOST_RUNS,), ("position",))


@dataclass(frozen=True)
class Geometry:
    dims: tuple[int, ...]
    axes: tuple[int, ...]
    """Those that are reduced."""

    @classmethod
    def merged(cls, dims: Sequence[int], axes: Sequence[int]) -> "Geometry":
        """Returns the same reduction with the fewest axes. Raises InputError if there is no such reduction."""
        if not axes or len(set(axes)) < len(axes) or max(axes) >= len(dims):
            raise InputError(f"the axes to reduce must be different ones from 0 to {len(dims) - 1}")
        longer_than_1 = [(size, axis in axes) for axis, size in enumerate(dims) if size != 1]
        runs = [
            (math.prod(size for size, _ in run), is_reduced)
            for is_reduced, run in itertools.groupby(longer_than_1, key=lambda axis: axis[1])
        ]
        if len(runs) > 2 * MOST_RUNS:
            raise InputError(f"kept and reduced axes may take turns at most {2 * MOST_RUNS} times")
        return cls(tuple(size for size, _ in runs), tuple(axis for axis, run in enumerate(runs) if run[1]))

    @classmethod
    def random(cls, rng: Rng) -> "Geometry":
        """Returns a small one whose reduced axes are not adjacent."""
        dims = rng.choice((2, 3, 4, 5, 8, 17), rng.integers(3, 6)).tolist()
        return cls(tuple(dims), tuple(range(int(rng.integers(2)) if len(dims) > 3 else 0, len(dims), 2)))

    @property
    def kept(self) -> tuple[int, ...]:
        return tuple(axis for axis in range(len(self.dims)) if axis not in self.axes)

    def sizes(self) -> dict[str, int]:
        """Returns outer, length and inner. Where the reduced axes are not adjacent, all the kept ones are `outer`."""
        inner = self.dims[self.axes[0] + 1 :] if len(self.axes) == 1 else ()
        return {
            "outer": math.prod(self.dims[axis] for axis in self.kept[: len(self.kept) - len(inner)]),
            "length": math.prod(self.dims[axis] for axis in self.axes),
            "inner": math.prod(inner),
        }

    def shrunk(self, size: str, wanted: int) -> "Geometry":
        """Returns it with `outer` or `length` nearer to a smaller value. The longest such run gives way, down to 2."""
        longest = max(self.axes if size == "length" else self.kept, key=self.dims.__getitem__)
        dims = list(self.dims)
        dims[longest] = max(math.ceil(dims[longest] * wanted / self.sizes()[size]), 2)
        return Geometry(tuple(dims), self.axes)

    def input_buffer(self, dtype: DType) -> Buffer:
        """Returns x, seen with its kept axes first, so that its elements are in the order of [outer, length]."""
        order = (*self.kept, *self.axes)
        strides = packed_strides(self.dims)
        shape, names = tuple(self.dims[axis] for axis in order), tuple(f"axis{axis}" for axis in order)
        return Buffer(
            "x", dtype, Role.INPUT, shape, names, tuple(strides[axis] for axis in order), has_declared_axes=True
        )

    def contents(self) -> Array:
        """Returns what BUFFER holds: the kept axes' sizes, their strides, and the same for the reduced axes."""
        strides = packed_strides(self.dims)
        values = []
        for axes in (self.kept, self.axes):
            missing = MOST_RUNS - len(axes)
            values += [1] * missing + [self.dims[axis] for axis in axes]
            values += [0] * missing + [strides[axis] for axis in axes]
        return np.array(values)
