"""gemm's data sets. docs/numerics.md says which fault each is aimed at."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...data.generators import Rng, Shape, integers, uniform
from ...refs.accuracy import exact_limit, quantum
from ...refs.dtypes import F16, F32, TF32, Array, DType

NAMES = ("integers", "random", "cancelling", "positive", "sparse", "scaled")
WHOLE_NUMBERS = ("integers", "cancelling", "positive")
"""The data sets whose products a kernel must get exactly right."""

Operands: TypeAlias = tuple[Array, Array, Callable[[], Array]]
"""op(A), op(B), and a function that makes C, which is called only if C will be read."""

_SPARSE_TERMS = 3
_LARGEST_C = 15


def usable(dtype: DType, compute: DType) -> tuple[str, ...]:
    """Returns the data sets that these types can hold."""
    if dtype.kind == "int":
        return tuple(name for name in NAMES if name not in ("sparse", "scaled"))
    if compute == F16:
        return tuple(name for name in NAMES if name != "scaled")
    return NAMES


@dataclass(frozen=True)
class DataSets:
    """Each data set is the method of its name."""

    batch: int
    m: int
    n: int
    k: int
    dtype: DType
    out_dtype: DType
    compute: DType
    alpha: complex
    beta: complex
    rng: Rng

    def make(self, name: str) -> Operands:
        return getattr(self, name)()

    def integers(self) -> Operands:
        """Small whole numbers of both signs."""
        return self._whole_numbers(7, self._exact_room(), signed=True)

    def positive(self) -> Operands:
        """Sums that need rounding in a 16-bit output, or for i8 are inexact in f32, but that do not overflow."""
        output_room = self.out_dtype.largest / 2 / max(abs(self.alpha), 2**-10)
        return self._whole_numbers(127, min(self._exact_room(), output_room), signed=False)

    def cancelling(self) -> Operands:
        """The second half of each sum takes back the first, but for a few units: large partial sums, a small result."""
        a, b, make_c = self._whole_numbers(31, self._exact_room(), signed=False)
        half = self.k // 2
        partners = self.rng.permutation(half)
        a[..., half : 2 * half] = a[..., partners]
        b[..., half : 2 * half, :] = -b[..., partners, :]
        if half and a.size:
            batches, rows = np.indices((self.batch, self.m))
            for _ in range(3):
                places = self.rng.integers(2 * half, size=rows.shape)
                a[batches, rows, places] += self.rng.integers(2, size=rows.shape)
        return a, b, make_c

    def sparse(self) -> Operands:
        """At most three terms in each sum, so the bound is a few ulp at any k. Their places move from row to row."""
        a, b, make_c = self.random()
        row_numbers = np.arange(self.batch * self.m).reshape(self.batch, self.m, 1)
        spacing = max(math.ceil(self.k / _SPARSE_TERMS), 1)
        is_live = (self.k - 1 - np.arange(self.k) - row_numbers) % spacing == 0
        return a * is_live, b, make_c

    def random(self) -> Operands:
        """Numbers of full precision. For i8, the whole range with -128."""
        if self.dtype.kind == "int":
            a, b, make_c = self._whole_numbers(127, self._exact_room(), signed=True)
            return np.where(a == -127, -128, a), np.where(b == -127, -128, b), make_c
        a = uniform(self.rng, self._a_shape, self.dtype)
        b = uniform(self.rng, self._b_shape, self.dtype)
        return a, b, lambda: uniform(self.rng, self._c_shape, self.out_dtype)

    def scaled(self) -> Operands:
        """Magnitudes that the declared types hold, and a narrower one would not."""
        a, b, make_c = self.random()
        if self.dtype == F16:
            # Sums as large as the output can hold after alpha, from inputs that stay normal numbers in f16.
            largest_sum = min(self.out_dtype.largest / 2 / max(abs(self.alpha), 2**-20), 2**34)
            exponent = math.floor(math.log2(largest_sum / max(self.k, 1)) / 2)
            scale = 2.0 ** min(max(exponent, -5), 14)
            return (np.abs(a) + 1) * (scale / 2), (np.abs(b) + 1) * (scale / 2), make_c
        reach = min(self.dtype.max_exponent, self.compute.max_exponent) // 4
        row_scales = 2.0 ** self.rng.integers(-reach, reach + 1, (self.batch, self.m, 1))
        column_scales = 2.0 ** self.rng.integers(-reach, reach + 1, (self.batch, 1, self.n))
        return a * row_scales, b * column_scales, lambda: make_c() * row_scales * column_scales

    @property
    def _a_shape(self) -> Shape:
        return self.batch, self.m, self.k

    @property
    def _b_shape(self) -> Shape:
        return self.batch, self.k, self.n

    @property
    def _c_shape(self) -> Shape:
        return self.batch, self.m, self.n

    def _exact_room(self) -> float:
        """Returns how large a sum of magnitudes may be and stay exact, with as much again left for C."""
        step = 1.0 if self.compute.kind == "int" else quantum(self.alpha, self.beta) or abs(self.alpha) or 1.0
        summed_in = F32 if self.compute == TF32 else self.compute
        return exact_limit(summed_in) / 2 / max(abs(self.alpha) / step, 1)

    def _whole_numbers(self, largest: int, room: float, *, signed: bool) -> Operands:
        """Returns integers of at most `largest`, and so few or so small that no sum of magnitudes exceeds `room`."""
        k = max(self.k, 1)
        if self.dtype.kind == "complex":  # Each part of the result sums twice as many products.
            room /= 2
        room = max(room, 1)
        largest = max(min(largest, math.isqrt(int(room / k))), 1)
        a = integers(self.rng, self._a_shape, self.dtype, largest, signed=signed)
        b = integers(self.rng, self._b_shape, self.dtype, largest, signed=signed)
        if k > room:  # Even products of 1 would add up to too much, so each row keeps a different share of them.
            a *= (np.arange(k) + np.arange(self.m)[:, None]) % math.ceil(k / room) == 0
        return a, b, lambda: integers(self.rng, self._c_shape, self.dtype, min(largest * largest, _LARGEST_C))
