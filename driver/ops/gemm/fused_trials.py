"""The inputs and the reference of a gemm with fp8, scales, a bias or an activation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...core.buffer import Buffer
from ...core.trial import Contract, Reference, Trial
from ...data.generators import Rng, integers, uniform
from ...refs import fused_gemm, gemm
from ...refs.accuracy import Expected
from ...refs.blocks import Block
from ...refs.dtypes import F16, F32, FP8_PROMOTED, Array, DType, widen
from .data import WHOLE_NUMBERS, DataSets, Operands
from .fusion import SCALE_BLOCK

if TYPE_CHECKING:
    from .operator import Gemm

_LARGEST_FP8_INTEGER = 8
"""Every format holds the whole numbers up to this, and fp8 units sum 128 of their products exactly."""
_SCALE_EXPONENTS = 3
"""Exact data has scales of 1, 1/2 and 1/4."""
_LARGEST_BIAS = 7
_WIDEST_EXPONENT_BESIDE_F16 = 8
"""Moved by more, an f16 input could be subnormal."""
_SAMPLE_LINES = 8
"""Of A and of B, from whose product the result's scale is chosen."""


@dataclass(frozen=True)
class FusedDataSets(DataSets):
    b_dtype: DType
    has_fp8: bool
    """Among the inputs or as the result."""
    scale_spread: int
    """The most by which the scales of two terms may differ."""

    def scaled(self) -> Operands:
        """For fp8, every exponent of its range. Where A is large B is small, so each term counts."""
        if not self.has_fp8:
            return super().scaled()
        a, b, make_c = self.random()
        types = (self.dtype, self.b_dtype)
        reach = min(dtype.max_exponent + 1 if dtype.is_fp8 else _WIDEST_EXPONENT_BESIDE_F16 for dtype in types)
        factors = np.float32(2) ** self.rng.integers(-reach, reach + 1, self.k).astype(np.float32)
        return self.dtype.saturate(a * factors), self.b_dtype.saturate(b / factors[:, None]), make_c

    def _exact_room(self) -> float:
        return super()._exact_room() / self.scale_spread

    def _whole_numbers(self, largest: int, room: float, *, signed: bool) -> Operands:
        if self.has_fp8:
            largest = min(largest, _LARGEST_FP8_INTEGER)
        if signed and self.out_dtype.is_fp8:  # Most sums must be in range, since a saturated one shows nothing.
            largest_product = self.out_dtype.largest / math.sqrt(max(self.k, 1)) / max(abs(self.alpha), 1)
            largest = min(largest, math.isqrt(int(largest_product)))
        return super()._whole_numbers(largest, room, signed=signed)


def make_inputs(problem: "Gemm", data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
    """Returns what the buffers hold before the launch."""
    compute = problem.compute_type(contract)
    varying = sum(kind not in (None, "tensor") for kind in (problem.scale_a, problem.scale_b))
    data_sets = FusedDataSets(
        *(problem.batch, problem.m, problem.n, problem.k),
        dtype=problem.dtype,
        out_dtype=F32 if problem.scale_d and problem.output_type.is_fp8 else problem.output_type,
        compute=F32 if compute == FP8_PROMOTED else compute,
        alpha=problem.alpha,
        beta=problem.beta,
        rng=rng,
        b_dtype=problem.type_of("b"),
        has_fp8=any(problem.type_of(matrix).is_fp8 for matrix in "abd"),
        scale_spread=2 ** ((_SCALE_EXPONENTS - 1) * varying),
    )
    a, b, make_c = data_sets.make(data)
    matrices, small = {"scale_a": a, "scale_b": b}, {}
    for buffer in problem.small_buffers():
        small[buffer.name] = _small_input(buffer, data in WHOLE_NUMBERS, rng)
        dtype = problem.type_of(buffer.name[-1])
        if buffer.name in matrices and dtype.is_fp8 and data == "random" and compute != F16:
            # As in a quantised model, the codes fill their range, and the scales bring them back.
            matrices[buffer.name] *= 2.0**dtype.max_exponent
            small[buffer.name] /= 2.0**dtype.max_exponent
    inputs = problem.stored_matrices(a, b, make_c, contract) | small
    if problem.scale_d and problem.output_type.is_fp8:
        inputs["scale_d"] *= _gain_for_fp8(problem, inputs)
    return inputs


def _small_input(buffer: Buffer, is_exact: bool, rng: Rng) -> Array:
    """Returns a bias, or scales of at most 1. A single scale is never 1, so that leaving it out shows."""
    if buffer.name == "bias":
        make = integers(rng, buffer.shape, F32, _LARGEST_BIAS) if is_exact else uniform(rng, buffer.shape, buffer.dtype)
        return make.astype(buffer.dtype.numpy)
    if not is_exact:
        return rng.uniform(0.25, 1, buffer.shape).astype(np.float32)
    if buffer.count == 1:
        return np.full(buffer.shape, 0.25 if buffer.name == "scale_b" else 0.5, np.float32)
    return (0.5 ** rng.integers(_SCALE_EXPONENTS, size=buffer.shape)).astype(np.float32)


def _gain_for_fp8(problem: "Gemm", inputs: Mapping[str, Array]) -> float:
    """Returns a power of two that takes the largest results of a corner of D to just below the largest of its type."""
    corner = (slice(1), slice(_SAMPLE_LINES), slice(_SAMPLE_LINES))
    parts = {"a": inputs["a"][corner[:2]], "b": inputs["b"][:1, :, :_SAMPLE_LINES]}
    unscaled = {name: values for name, values in inputs.items() if name != "scale_d"} | parts
    sample = _Expectation(problem, unscaled, F32, is_whole=False, activation=None)(corner).value
    largest = float(np.abs(sample).max(initial=0))
    if not 0 < largest < math.inf:
        return 1.0
    return 2.0 ** min(max(math.floor(math.log2(problem.output_type.largest / largest)), -60), 60)


def make_trial(problem: "Gemm", inputs: Mapping[str, Array], contract: Contract, data: str) -> Trial:
    """Returns the inputs with the right output."""
    expect = _Expectation(problem, inputs, problem.compute_type(contract), data in WHOLE_NUMBERS, problem.activation)
    blocks = gemm.blocks(problem.batch, problem.m, problem.n, problem.k)
    return Trial(inputs, {problem.output_matrix: Reference(expect, blocks)})


class _Expectation:
    """A function from a block of D to its right values."""

    def __init__(
        self, problem: "Gemm", inputs: Mapping[str, Array], compute: DType, is_whole: bool, activation: str | None
    ) -> None:
        self._problem = problem
        self._inputs = inputs
        self._compute = compute
        self._is_whole = is_whole
        self._activation = activation
        self._a = problem.operand(inputs["a"], problem.trans_a)
        self._b = problem.operand(inputs["b"], problem.trans_b)

    def __call__(self, block: Block) -> Expected:
        problem, inputs = self._problem, self._inputs
        batches, rows, columns = block
        scales_a, scales_b = self._scales("a", batches, rows), self._scales("b", batches, columns)
        bias = None
        if problem.bias:
            bias = widen(inputs["bias"][columns] if problem.layout == "row" else inputs["bias"][rows, None])
        return fused_gemm.reference(
            fused_gemm.Factor(self._a[batches, rows], problem.dtype, scales_a),
            fused_gemm.Factor(self._b[batches, :, columns], problem.type_of("b"), scales_b),
            inputs["c"][block] if "c" in inputs else None,
            problem.alpha.real,
            problem.beta.real,
            self._compute,
            bias=bias,
            activation=self._activation,
            scale_d=float(inputs["scale_d"][0]) if "scale_d" in inputs else None,
            integers=self._is_whole,
        )

    def _scales(self, matrix: str, batches: slice, lines: slice) -> Array | None:
        """Returns the scales of some rows of op(A) or columns of op(B), in a shape that broadcasts against those."""
        problem = self._problem
        kind, scales = getattr(problem, f"scale_{matrix}"), self._inputs.get(f"scale_{matrix}")
        if scales is None or kind == "tensor":
            return scales
        if kind == "vector":
            return scales[lines, None] if matrix == "a" else scales[lines]
        own = np.arange(problem.m if matrix == "a" else problem.n)[lines] // (SCALE_BLOCK if kind == "tile" else 1)
        blocks = np.arange(problem.k) // SCALE_BLOCK
        return scales[batches][:, own][:, :, blocks] if matrix == "a" else scales[batches][:, :, own][:, blocks]
