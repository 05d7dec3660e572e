"""Where a tensor's elements lie, without the elements."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass

from .buffer import packed_strides


@dataclass(frozen=True, init=False)
class Tensor:
    """What a shape rule is given, and may return. Strides count elements, and are packed unless given.

    `offset` is for a view: the distance from its input's first element to its own.
    """

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    def __init__(self, shape: Iterable[int], strides: Iterable[int] | None = None, offset: int = 0) -> None:
        sizes = tuple(map(operator.index, shape))
        steps = packed_strides(sizes) if strides is None else tuple(map(operator.index, strides))
        if len(steps) != len(sizes):
            raise ValueError(f"the shape {sizes} has {len(sizes)} axes, but there are {len(steps)} strides")
        if min((*sizes, *steps, offset)) < 0:
            raise ValueError(f"sizes, strides and offset cannot be negative: {sizes}, {steps}, {offset}")
        for name, value in (("shape", sizes), ("strides", steps), ("offset", operator.index(offset))):
            object.__setattr__(self, name, value)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        """Packed, with the last axis fastest. The stride of an axis of length 1 does not matter."""
        axes = zip(self.shape, self.strides, packed_strides(self.shape), strict=True)
        return not self.count or all(size == 1 or stride == packed for size, stride, packed in axes)

    def __str__(self) -> str:
        shape = "x".join(map(str, self.shape)) or "scalar"
        return shape if self.is_contiguous else f"{shape} with strides {','.join(map(str, self.strides))}"
