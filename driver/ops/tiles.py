"""Sizes that stand in some relation to a kernel's tile, for probes."""

import math

_SMALLEST_TILE = 8
_WIDEST_VECTOR = 16
"""Elements: 16 bytes of an 8-bit type."""


def ragged(tile: int, rest: int) -> int:
    """Returns two tiles and a part of a third."""
    return 2 * max(tile, _SMALLEST_TILE) + rest


def aligned(tile: int, tiles: int = 2) -> int:
    """Returns a size of whole tiles and whole vectors, which is what fast paths ask for."""
    return tiles * math.lcm(tile, _WIDEST_VECTOR)
