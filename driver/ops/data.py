"""Random numbers of the kinds that every operator's data sets are made from."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..core.problem import Problem
from ..core.trial import Block, Contract, split
from ..refs.dtypes import Array, DType

T = TypeVar("T")
Shape: TypeAlias = tuple[int, ...]
Rng: TypeAlias = np.random.Generator

SMALLEST = 2.0**-6
"""Inputs stay above this, so that no product of two f16 values is subnormal: some matrix units flush those."""
BLOCK_ELEMENTS = 2**18
"""References are worked out in blocks of about this size, which stay in a processor's cache."""
_PART_ELEMENTS = 2**19


def pick(rng: Rng, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def in_parts(shape: Shape, storage: DTypeLike, fill: Callable[[Array, slice, int], None]) -> Array:
    """A new array, filled on all cores: `fill` gets a flat part, its place and its number. The parts are fixed."""
    flat = np.empty(math.prod(shape), storage)
    parts = split(flat.size, _PART_ELEMENTS)
    if len(parts) > 1:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
            list(pool.map(fill, [flat[part] for part in parts], parts, range(len(parts))))
    else:
        fill(flat, slice(None), 0)
    return flat.reshape(shape)


def converted(values: Array, storage: DTypeLike) -> Array:
    """astype, on all cores. NumPy takes long over 16-bit floats."""
    if values.size <= _PART_ELEMENTS or not values.flags.c_contiguous or values.dtype == storage:
        return values.astype(storage, order="C", copy=False)
    return in_parts(values.shape, storage, lambda into, part, _: np.copyto(into, values.ravel()[part], "unsafe"))


def _streams(rng: Rng, shape: Shape) -> Sequence[Rng]:
    count = math.prod(shape)
    return rng.spawn(-(-count // _PART_ELEMENTS)) if count > _PART_ELEMENTS else [rng]


def uniform(rng: Rng, shape: Shape, dtype: DType) -> Array:
    """Full precision, both signs, magnitudes from SMALLEST to 1. In f32 or f64 (or complex), not yet in `dtype`."""
    if dtype.kind == "complex":
        return uniform(rng, shape, dtype.part) + 1j * uniform(rng, shape, dtype.part)
    streams = _streams(rng, shape)

    def fill(values: Array, _: slice, number: int) -> None:
        streams[number].random(dtype=values.dtype, out=values)
        values -= 0.5
        values *= 2 * (1 - SMALLEST)
        values += np.copysign(values.dtype.type(SMALLEST), values)

    return in_parts(shape, np.float64 if dtype.size == 8 else np.float32, fill)


def whole(rng: Rng, shape: Shape, dtype: DType, largest: int, *, signed: bool = True) -> Array:
    """Integers from 1 to `largest` in magnitude, never 0, so that every term counts."""
    if dtype.kind == "complex":
        real, imaginary = (whole(rng, shape, dtype.part, largest, signed=signed) for _ in range(2))
        return real + 1j * imaginary
    streams = _streams(rng, shape)

    def fill(values: Array, _: slice, number: int) -> None:
        drawn = streams[number].integers(-largest if signed else 0, largest, values.size, np.int16)
        values[:] = drawn + (drawn >= 0)

    return in_parts(shape, np.float32, fill)


def old_output(
    shape: Shape, dtype: DType, beta: complex, contract: Contract, make: Callable[[], Array]
) -> Array | None:
    """What an output holds before the launch. None, for poison, unless the kernel has a right to read it."""
    if "zero-output" in contract.assume:
        return np.zeros(shape, dtype.numpy)
    return converted(make(), dtype.numpy) if beta != 0 or "finite-output" in contract.assume else None


def row_blocks(shape: Shape) -> list[Block]:
    return [(rows,) for rows in split(shape[0], BLOCK_ELEMENTS // max(math.prod(shape[1:]), 1))]


def setting(**values: Any) -> Callable[[Problem], Problem]:
    """A change for a Wish."""
    return lambda problem: problem.with_scalars(**values)


def ragged(tile: int, rest: int) -> int:
    """Two tiles and a part of a third."""
    return 2 * max(tile, 8) + rest


def aligned(tile: int, tiles: int = 2) -> int:
    """Whole tiles and whole vectors, which is what fast paths wait for."""
    return tiles * math.lcm(tile, 16)


SCALES = (
    (1, 1),
    (2, 0),
    (-0.5, 2),
    (0.1, 0),
    (-1.3, 0.7),
    (1, -1),
    (0.001, 0.5),
    (2**-7, 0),
    (1e-12, -3e-12),
    (0, 1),
    (0, 0),
    (0, -1.5),
)
"""alpha and beta: exact or not, negative, zero, next to zero, and small enough to bring a huge sum back in range."""


def scaling(alpha: complex, beta: complex) -> tuple[Callable[[Problem], Problem], ...]:
    """Two changes, since a kernel may take only one of them."""
    return setting(alpha=alpha), setting(beta=beta)


def scale_text(alpha: complex, beta: complex) -> list[str]:
    return [f"{name}={value:g}" for name, value, usual in (("alpha", alpha, 1), ("beta", beta, 0)) if value != usual]


def scale_needs(alpha: complex, beta: complex) -> dict[str, str]:
    return {word.split("=")[0]: word.replace("=", " is ") for word in scale_text(alpha, beta)}
