"""Between conv's buffers, which have one axis of channels, and its reference, which has the groups on another."""

import numpy as np

from ...core.trial import Reference
from ...data.generators import Shape
from ...refs.accuracy import Expected
from ...refs.blocks import Block
from ...refs.conv.bound import Bounded
from ...refs.dtypes import Array


def grouped(name: str, shape: Shape, groups: int) -> Shape:
    """Returns a buffer's shape with its groups on an axis of their own."""
    axis = _grouped_axis(name)
    return (*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :])


def blocked_reference(bounded: Bounded, name: str, shape: Shape, groups: int) -> Reference:
    """Returns the reference for the buffer of this name and shape."""
    axis = _grouped_axis(name)
    per_group = shape[axis] // groups

    def joined(block: Block) -> Block:
        some_groups, within = block[axis : axis + 2]
        channels = slice(some_groups.start * per_group + within.start, (some_groups.stop - 1) * per_group + within.stop)
        return (*block[:axis], channels, *block[axis + 2 :])

    def split(block: Block) -> Block:
        (first, start), (last, final) = divmod(block[axis].start, per_group), divmod(block[axis].stop - 1, per_group)
        return (*block[:axis], slice(first, last + 1), slice(start, final + 1), *block[axis + 1 :])

    def expect(block: Block) -> Expected:
        expected = bounded.expect(split(block))

        def ungrouped(values: Array) -> Array:
            return np.broadcast_to(values, expected.value.shape).reshape([part.stop - part.start for part in block])

        bound = ungrouped(expected.bound) if isinstance(expected.bound, np.ndarray) else expected.bound
        return Expected(ungrouped(expected.value), bound)

    return Reference(expect, [joined(block) for block in bounded.product.blocks()])


def _grouped_axis(name: str) -> int:
    return 0 if name in ("weight", "dweight") else 1
