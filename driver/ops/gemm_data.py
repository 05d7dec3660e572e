"""gemm's data sets. Each makes op(A), op(B) and C; docs/numerics.md says which fault each is aimed at."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ..core.trial import Block, Contract, Reference, Trial, split
from ..refs import gemm
from ..refs.accuracy import Expected, exact_limit, quantum
from ..refs.dtypes import F16, F32, TF32, Array, DType
from .data import BLOCK_ELEMENTS, Rng, Shape, converted, old_output, uniform, whole

if TYPE_CHECKING:
    from .gemm import Gemm

Operands: TypeAlias = tuple[Array, Array, Callable[[], Array]]
"""C is made only if it will be read."""


@dataclass(frozen=True)
class _Maker:
    problem: "Gemm"
    compute: DType
    rng: Rng
    a: Shape
    b: Shape
    c: Shape

    def integers(self) -> Operands:
        return self._whole(7, self._exact_room(), signed=True)

    def positive(self) -> Operands:
        """Sums that need rounding in a 16-bit output, or for i8 are inexact in f32, but that do not overflow."""
        fits = self.problem.output_type.largest / 2 / max(abs(self.problem.alpha), 2**-10)
        return self._whole(127, min(self._exact_room(), fits), signed=False)

    def cancelling(self) -> Operands:
        """The second half of each sum takes back the first, but for a few units: large partial sums, a small result."""
        a, b, c = self._whole(31, self._exact_room(), signed=False)
        half = self.problem.k // 2
        partners = self.rng.permutation(half)
        a[..., half : 2 * half] = a[..., partners]
        b[..., half : 2 * half, :] = -b[..., partners, :]
        for _ in range(3 * bool(half and a.size)):
            batches, rows = np.indices(self.a[:2])
            a[batches, rows, self.rng.integers(2 * half, size=rows.shape)] += self.rng.integers(2, size=rows.shape)
        return a, b, c

    def sparse(self) -> Operands:
        """At most three terms in each sum, so the bound is a few ulp at any k. Their places move from row to row."""
        a, b, c = self.random()
        k, rows = self.problem.k, np.arange(math.prod(self.a[:2])).reshape(*self.a[:2], 1)
        return a * ((k - 1 - np.arange(k) - rows) % max(-(-k // 3), 1) == 0), b, c

    def random(self) -> Operands:
        dtype = self.problem.dtype
        if dtype.kind == "int":
            a, b, c = self._whole(127, self._exact_room(), signed=True)
            return np.where(a == -127, -128, a), np.where(b == -127, -128, b), c
        return (
            uniform(self.rng, self.a, dtype),
            uniform(self.rng, self.b, dtype),
            lambda: uniform(self.rng, self.c, self.problem.output_type),
        )

    def scaled(self) -> Operands:
        """Magnitudes that the declared types hold, and a narrower one would not."""
        a, b, c = self.random()
        dtype = self.problem.dtype
        if dtype == F16:
            fits = min(self.problem.output_type.largest / 2 / max(abs(self.problem.alpha), 2**-20), 2**34)
            scale = 2.0 ** min(max(math.floor(math.log2(fits / max(self.problem.k, 1)) / 2), -5), 14)
            return (np.abs(a) + 1) * (scale / 2), (np.abs(b) + 1) * (scale / 2), c
        reach = min(dtype.max_exponent, self.compute.max_exponent) // 4
        rows = 2.0 ** self.rng.integers(-reach, reach + 1, (*self.a[:2], 1))
        columns = 2.0 ** self.rng.integers(-reach, reach + 1, (self.b[0], 1, self.b[2]))
        return a * rows, b * columns, lambda: c() * rows * columns

    def _exact_room(self) -> float:
        """How large a sum of magnitudes may be and stay exact, with as much again left for C."""
        alpha = abs(self.problem.alpha)
        step = 1 if self.compute.kind == "int" else quantum(self.problem.alpha, self.problem.beta) or alpha or 1
        return exact_limit(F32 if self.compute == TF32 else self.compute) / 2 / max(alpha / step, 1)

    def _whole(self, largest: int, room: float, *, signed: bool) -> Operands:
        dtype, k = self.problem.dtype, max(self.problem.k, 1)
        room = max(room / (2 if dtype.kind == "complex" else 1), 1)
        largest = max(min(largest, math.isqrt(int(room / k))), 1)
        a, b = (
            whole(self.rng, self.a, dtype, largest, signed=signed),
            whole(self.rng, self.b, dtype, largest, signed=signed),
        )
        if k > room:  # Even ones would add up to too much, so each row keeps a different share of them.
            a *= (np.arange(k) + np.arange(self.a[1])[:, None]) % math.ceil(k / room) == 0
        return a, b, lambda: whole(self.rng, self.c, dtype, min(largest * largest, 15))


NAMES = ("integers", "random", "cancelling", "positive", "sparse", "scaled")
_WHOLE = ("integers", "cancelling", "positive")


def usable(problem: "Gemm", contract: Contract) -> tuple[str, ...]:
    if problem.dtype.kind == "int":
        return NAMES[:4]
    return NAMES[:5] if problem.compute_type(contract) == F16 else NAMES


def trial(problem: "Gemm", data: str, rng: Rng, contract: Contract) -> Trial:
    batch, m, n, k = problem.batch, problem.m, problem.n, problem.k
    compute, out = problem.compute_type(contract), problem.output_type
    a, b, make_c = getattr(_Maker(problem, compute, rng, (batch, m, k), (batch, k, n), (batch, m, n)), data)()
    inputs = {"a": converted(a, problem.dtype.numpy), "b": converted(b, problem.dtype.numpy)}
    del a, b
    if problem.output_name == "d":  # What may be assumed of the output says nothing about a separate C.
        relaxed = Contract(assume=contract.assume & {"finite-output"})
        c = old_output((batch, m, n), out, problem.beta, relaxed, make_c)
        d = old_output((batch, m, n), out, 0, contract, make_c)
    else:
        c, d = old_output((batch, m, n), out, problem.beta, contract, make_c), None
    inputs |= {name: values for name, values in (("c", c), ("d", d)) if values is not None}
    inputs |= {buffer.name: buffer.settle(inputs[buffer.name]) for buffer in problem.buffers() if buffer.name in inputs}

    @cache
    def operand(name: str) -> Array:
        values = converted(inputs[name], np.float32) if problem.dtype.size <= 2 else inputs[name]
        return values.conj() if problem.dtype.kind == "complex" and getattr(problem, f"trans_{name}") == 2 else values

    def expect(block: Block) -> Expected:
        batches, rows, columns = block
        old = inputs["c"][block] if "c" in inputs else None
        left, right = operand("a")[batches, rows], operand("b")[batches, :, columns]
        return gemm.reference(left, right, old, problem.alpha, problem.beta, compute, integers=data in _WHOLE)

    operand("a"), operand("b")  # Before the blocks' threads all ask at once.
    rows = min(max(m, 1), 512, max(2**23 // max(k, 1), 1))
    columns = min(max(n, 1), BLOCK_ELEMENTS // rows, max(2**23 // max(k, 1), 1))
    batches = BLOCK_ELEMENTS // max(rows * columns, rows * k, k * columns)
    blocks = [(z, y, x) for z in split(batch, batches) for y in split(m, rows) for x in split(n, columns)]
    return Trial(inputs, {problem.output_name: Reference(expect, blocks)})
