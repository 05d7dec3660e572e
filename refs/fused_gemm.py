"""D = scale_d activation(alpha (scale_a A) (scale_b B) + beta C + bias). docs/numerics.md derives the bound."""

from typing import NamedTuple

import numpy as np

from . import activ, fp8_units, gemm
from .accuracy import Expected
from .dtypes import F32, FP8_FAST, FP8_PROMOTED, TF32, Array, DType, widen

_SMOOTH = {"gelu": activ.gelu, "gelu_tanh": activ.gelu_tanh, "silu": activ.silu}
_STEEPEST_SLOPE = 1.13
"""Of those functions. gelu's is 1.129."""
_ACTIVATION_ROUNDINGS = 12
"""Each is z times a gate from 0 to 1. The gate's absolute error is within 8u, whether it comes from erf, tanh or exp.
Its argument and the last products add the rest."""


class Factor(NamedTuple):
    """op(A) or op(B)."""

    values: Array
    dtype: DType
    scales: Array | None = None
    """They broadcast against the values."""

    def scaled(self) -> tuple[Array, float]:
        """Returns a matrix and a number whose product this is. With powers of two for scales, it stays whole."""
        if self.scales is None or self.scales.size == 0:
            return self.values, 1.0
        scales = widen(self.scales)
        if scales.size == 1:
            return self.values, scales.item()
        least = float(np.abs(scales).min()) or 1.0
        return self.values * (scales / least), least


def reference(
    a: Factor,
    b: Factor,
    c: Array | None,
    alpha: float,
    beta: float,
    compute: DType,
    *,
    bias: Array | None = None,
    activation: str | None = None,
    scale_d: float | None = None,
    integers: bool = False,
) -> Expected:
    """Returns D with its bound. `integers` says that the scales are powers of two, and all else whole numbers."""
    is_on_units = compute in (FP8_PROMOTED, FP8_FAST)
    (left, left_scale), (right, right_scale) = a.scaled(), b.scaled()
    summed_in = F32 if is_on_units else compute
    linear = gemm.reference(
        left, right, c, alpha * left_scale * right_scale, beta, summed_in, integers=integers, bias=bias
    )
    value, bound = linear.value, linear.bound
    assert bound is not None
    if is_on_units and alpha != 0:
        # Under fast accumulation, one sum may run through blocks of different scales.
        summed = (left, right) if compute == FP8_FAST else (a.values, b.values)
        if not (integers and _units_are_exact(*summed, compute)):
            scales = [np.float64(1) if each.scales is None else widen(each.scales) for each in (a, b)]
            lost = fp8_units.loss(a.values, b.values, (scales[0], scales[1]), (a.dtype, b.dtype), compute)
            bound = bound + abs(alpha) * lost

    rounded_to = F32 if summed_in == TF32 else summed_in
    if activation:
        value, bound = _activated(activation, value, bound, rounded_to)
    if scale_d is not None:
        value, bound = value * scale_d, bound * abs(scale_d)
        if not integers:
            bound = bound + 2 * rounded_to.roundoff * np.abs(value) + rounded_to.tiny
    return Expected(value, bound)


def _units_are_exact(a: Array, b: Array, compute: DType) -> bool:
    """Returns whether fp8 units lose nothing of the product of these whole numbers."""
    left, right = np.abs(a), np.abs(b)
    most = float(left.sum(axis=-1, dtype=np.float64).max(initial=0))
    if compute == FP8_PROMOTED:
        most = min(most, fp8_units.PROMOTION_TERMS * float(left.max(initial=0)))
    return most * float(right.max(initial=0)) < fp8_units.EXACT_BELOW


def _activated(name: str, z: Array, bound: Array | float, compute: DType) -> tuple[Array, Array | float]:
    """Returns the function's values, and their bound."""
    if name == "relu":
        is_exact = isinstance(bound, float) and bound == 0
        return np.maximum(z, 0), 0.0 if is_exact else np.where(z + bound < 0, 0, bound)
    own = _ACTIVATION_ROUNDINGS * compute.roundoff * (np.abs(z) + bound) + compute.tiny
    return _SMOOTH[name](z), _STEEPEST_SLOPE * bound + own
