"""Cutting a large array into blocks, so that its reference is never held whole."""

import math
from typing import TypeAlias

Block: TypeAlias = tuple[slice, ...]

BLOCK_ELEMENTS = 2**18
"""References are worked out in blocks of about this many elements, which stay in a processor's cache."""


def split(size: int, step: int) -> list[slice]:
    """Returns consecutive slices of `step` elements, and at least one each, that cover `size` elements."""
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, size, step)]


def row_blocks(shape: tuple[int, ...]) -> list[Block]:
    """Returns blocks of whole rows, that is of positions along the first axis, that cover an array."""
    row_elements = max(math.prod(shape[1:]), 1)
    return [(rows,) for rows in split(shape[0], BLOCK_ELEMENTS // row_elements)]
