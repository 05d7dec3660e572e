"""For an operator that declares no sizes, and so takes a tensor of any shape and strides."""

from collections.abc import Sequence

import numpy as np

from ..data.generators import Rng, pick
from ..refs.dtypes import I64, Array
from .buffer import Buffer, Role
from .errors import InputError
from .probe import Change, setting
from .tensor import Tensor

MAX_AXES = 8

GEOMETRY = Buffer.packed("geometry", I64, Role.INPUT, (1 + 2 * MAX_AXES,), ("position",))
"""Tells a kernel the first input's rank, its sizes and its strides."""


def normalised(shape: Sequence[int], strides: Sequence[int]) -> dict[str, tuple[int, ...]]:
    """Returns the fields `shape` and `strides`, with no strides where they are the packed ones."""
    if len(shape) > MAX_AXES or len(strides) not in (0, len(shape)):
        raise InputError(f"a shape has at most {MAX_AXES} axes, and a stride for each or for none")
    is_packed = Tensor(shape, strides or None).is_contiguous
    return {"shape": tuple(shape), "strides": () if is_packed else tuple(strides)}


def geometry_of(buffer: Buffer) -> Array:
    """Returns the contents of GEOMETRY for this input."""
    unused = [0] * (MAX_AXES - len(buffer.shape))
    return np.array([len(buffer.shape), *buffer.shape, *unused, *buffer.strides, *unused])


def random_layout(rng: Rng, count: int) -> tuple[Change, ...]:
    """Returns the changes that lay `count` elements out as a matrix: packed, transposed, or with gaps."""
    rows = int(rng.choice([divisor for divisor in range(1, 9) if count % divisor == 0]))
    columns = count // rows
    strides = pick(rng, ((), (1, rows), (2 * columns + 3, 2)))
    return setting(shape=(rows, columns)), setting(strides=strides)
