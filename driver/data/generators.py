"""The random numbers that every data set is made from.

A `repro` line names only a seed, so what these functions draw for a seed must never change.
"""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..refs.blocks import split
from ..refs.dtypes import Array, DType

T = TypeVar("T")
Shape: TypeAlias = tuple[int, ...]
Rng: TypeAlias = np.random.Generator

SMALLEST = 2.0**-6
"""Inputs stay above this, so that no product of two f16 values is subnormal: some matrix units flush those."""
_PART_ELEMENTS = 2**19
"""A large array is filled in parts of this size, each from its own stream, whatever the number of cores."""
_MOST_THREADS = 16


def pick(rng: Rng, choices: Sequence[T]) -> T:
    """Returns one of the choices, at random."""
    return choices[int(rng.integers(len(choices)))]


def uniform(rng: Rng, shape: Shape, dtype: DType) -> Array:
    """Returns numbers of both signs and full precision, with magnitudes from SMALLEST to 1.

    They are in f32 or f64, or the complex type of that width, and are not yet rounded to `dtype`.
    """
    if dtype.kind == "complex":
        return uniform(rng, shape, dtype.part) + 1j * uniform(rng, shape, dtype.part)
    streams = _streams(rng, shape)

    def fill(values: Array, _place: slice, number: int) -> None:
        streams[number].random(dtype=values.dtype, out=values)
        values -= 0.5
        values *= 2 * (1 - SMALLEST)
        values += np.copysign(values.dtype.type(SMALLEST), values)

    return _fill_in_parts(shape, np.float64 if dtype.size == 8 else np.float32, fill)


def integers(rng: Rng, shape: Shape, dtype: DType, largest: int, *, signed: bool = True) -> Array:
    """Returns whole numbers in f32, from 1 to `largest` in magnitude. None is 0, so every term of a sum counts."""
    if dtype.kind == "complex":
        real = integers(rng, shape, dtype.part, largest, signed=signed)
        imaginary = integers(rng, shape, dtype.part, largest, signed=signed)
        return real + 1j * imaginary
    streams = _streams(rng, shape)

    def fill(values: Array, _place: slice, number: int) -> None:
        drawn = streams[number].integers(-largest if signed else 0, largest, values.size, np.int16)
        values[:] = drawn + (drawn >= 0)

    return _fill_in_parts(shape, np.float32, fill)


def converted(values: Array, storage: DTypeLike) -> Array:
    """Returns `values.astype(storage)`, using all cores, since NumPy is slow to convert 16-bit floats."""
    if values.size <= _PART_ELEMENTS or not values.flags.c_contiguous or values.dtype == storage:
        return values.astype(storage, order="C", copy=False)

    def fill(part: Array, place: slice, _number: int) -> None:
        np.copyto(part, values.ravel()[place], "unsafe")

    return _fill_in_parts(values.shape, storage, fill)


def _streams(rng: Rng, shape: Shape) -> Sequence[Rng]:
    """Returns a random stream for each part of an array."""
    parts = math.ceil(math.prod(shape) / _PART_ELEMENTS)
    return rng.spawn(parts) if parts > 1 else [rng]


def _fill_in_parts(shape: Shape, storage: DTypeLike, fill: Callable[[Array, slice, int], None]) -> Array:
    """Returns a new array, filled on all cores. `fill` gets a flat part, its place in the whole, and its number."""
    flat = np.empty(math.prod(shape), storage)
    places = split(flat.size, _PART_ELEMENTS)
    if len(places) > 1:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            list(pool.map(fill, [flat[place] for place in places], places, range(len(places))))
    else:
        fill(flat, slice(None), 0)
    return flat.reshape(shape)
