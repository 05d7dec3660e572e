"""reduce's data sets. Each is made as a matrix with a row for each result."""

from typing import Any

import numpy as np

from ...data import extremes
from ...data.generators import Rng, integers, uniform
from ...refs.accuracy import exact_limit
from ...refs.dtypes import Array, DType

TOTAL_NAMES = ("integers", "wide", "sparse", "zeros", "positive", "large", "random")
EXTREME_NAMES = ("peak", *extremes.NAMES)
NAMES = tuple(dict.fromkeys((*TOTAL_NAMES, *EXTREME_NAMES, *extremes.STRICT_NAMES)))

_LARGEST_INTEGER = 7
_WIDEST_INTEGER = 2047
"""For `wide`. The sum of two such terms needs more bits than f16, bf16 or tf32 has."""
_FEWEST_WIDE_TERMS = 64
_SPARSE_TERMS = 6
_LARGE = 2**9
"""Its square overflows f16, and so does a sum of 128."""
_PRODUCT_OCTAVES = 8
"""The factors of a row above 1 multiply to at most 2 to this power, and those below 1 to at least its inverse."""


def for_total(data: str, algorithm: str, rng: Rng, shape: tuple[int, int], dtype: DType, compute: DType) -> Array:
    if algorithm == "prod":
        return _factors(data, rng, shape, dtype)
    if data in ("integers", "wide"):
        power, limit = 2 if algorithm == "norm2" else 1, exact_limit(compute)
        widest = min(2**dtype.precision - 1, _WIDEST_INTEGER, int((limit / _FEWEST_WIDE_TERMS) ** (1 / power)))
        largest = _LARGEST_INTEGER if data == "integers" else widest
        return _cancelling_integers(rng, shape, dtype, largest, most_terms=limit / largest**power)
    values = uniform(rng, shape, dtype)
    if data == "sparse":
        return values * _few_places(rng, shape, _SPARSE_TERMS)
    if data == "zeros":  # A running scale or mean may divide by what it has seen so far.
        values[:, : shape[1] // 2] = 0
        values[1::2] = 0
    if data == "positive":  # Sums grow large, so that a narrow accumulator rounds badly.
        return (np.abs(values) + 1) / 2
    return np.abs(values) * _LARGE if data == "large" else values


def for_extreme(data: str, algorithm: str, rng: Rng, shape: tuple[int, int], dtype: DType) -> Array:
    """`peak` has one clear winner in each row, so that a place which is never read shows even among ties in bf16."""
    values = extremes.make(data, rng, shape, dtype, shape[1])
    if data == "peak":
        values[np.arange(shape[0]), _telling_places(rng, shape)] = 2 + np.abs(values[:, -1])
    if algorithm == "amax" and data == "peak":
        return values * integers(rng, (shape[0], 1), dtype, 1)
    return -values if algorithm == "min" else values


def _cancelling_integers(rng: Rng, shape: tuple[int, int], dtype: DType, largest: int, most_terms: float) -> Array:
    """Returns integers whose sums are exact in any order, and so small that one term more or less shows in any type.

    All but one or two terms of a row cancel in pairs. A row that is too long to be exact is thinned out with zeros.
    """
    length = shape[1]
    values = integers(rng, shape, dtype, largest)
    pairs = (length - 1) // 2
    if length > most_terms:
        values[:, 1 : pairs + 1] *= rng.random(pairs) < most_terms / length
    # The partners lie at no round distance, where a kernel could lose both.
    values[:, length - pairs :] = -values[:, 1 + rng.permutation(pairs)]
    return values


def _factors(data: str, rng: Rng, shape: tuple[int, int], dtype: DType) -> Array:
    """Returns factors whose product neither overflows nor vanishes, in any order."""
    if data in ("integers", "wide", "sparse"):
        signs = np.float32(1) if data == "sparse" else integers(rng, shape, dtype, 1)
        return signs * np.where(_few_places(rng, shape, _SPARSE_TERMS), 2 + integers(rng, shape, dtype, 1), 1)
    values = uniform(rng, shape, dtype)
    magnitudes = np.exp2(values * min(1, _PRODUCT_OCTAVES / shape[1]))
    if data == "zeros":
        magnitudes[1::2, shape[1] // 2] = 0
    return magnitudes * integers(rng, shape, dtype, 1) if data == "random" else magnitudes


def _few_places(rng: Rng, shape: tuple[int, int], count: int) -> Array:
    """Flags both ends of each row, and some further places."""
    flags = np.zeros(shape, bool)
    flags[:, [0, -1]] = True
    for _ in range(count - 2):
        flags[np.arange(shape[0]), _telling_places(rng, shape)] = True
    return flags


def _telling_places(rng: Rng, shape: tuple[int, int]) -> Array:
    """Returns a place in each row: an end, one near the last, one beside a power of two, or any."""
    rows, length = shape
    beside_a_power = 2 ** rng.integers(length.bit_length(), size=rows) - rng.integers(2, size=rows)
    kinds: list[Any] = [
        length - 1,
        0,
        length - 1 - rng.integers(8, size=rows),
        beside_a_power,
        rng.integers(length, size=rows),
    ]
    turns = (rng.integers(len(kinds)) + np.arange(rows)) % len(kinds)
    return np.choose(turns, kinds) % length
