"""What a reference returns, and the one rule that decides whether an output meets it."""

import math
from dataclasses import dataclass

import numpy as np

from .dtypes import Array, DType, widen

UNBOUNDED = 1e30
"""Stands for an error over bound that is infinite or NaN, which strict JSON cannot hold."""


@dataclass(frozen=True)
class Expected:
    """The right values, and how far a right kernel's may lie from them before it rounds them to the output type."""

    value: Array
    """NaN marks an element that is not judged."""
    bound: Array | float | None = None
    """0 asks for the correctly rounded value. None asks for the very bits of `value`, which has the output's type."""


@dataclass(frozen=True)
class Comparison:
    right: Array
    """One flag for each element."""
    error_over_bound: float
    max_error: float
    squared_error: float
    scale: float
    """The largest finite magnitude on either side: with `squared_error`, what MIOpen's RMS measure needs."""


def compare(output: Array, expected: Expected, dtype: DType) -> Comparison:
    """An element is right if some number within the bound rounds to it, or would be flushed to it."""
    if expected.bound is None:
        return _compare_bits(output, expected.value, dtype)
    got, value, bound = widen(output), expected.value, expected.bound
    if dtype.kind != "complex":
        return _compare_real(got, np.ascontiguousarray(value), bound, dtype)
    real = _compare_real(got.real, np.ascontiguousarray(value.real), bound, dtype)
    imaginary = _compare_real(got.imag, np.ascontiguousarray(value.imag), bound, dtype)
    return Comparison(
        real.right & imaginary.right,
        max(real.error_over_bound, imaginary.error_over_bound),
        max(real.max_error, imaginary.max_error),
        real.squared_error + imaginary.squared_error,
        max(real.scale, imaginary.scale),
    )


def same_bits(left: Array, right: Array, dtype: DType) -> Array:
    if dtype.kind == "complex":
        return same_bits(left.real, right.real, dtype.part) & same_bits(left.imag, right.imag, dtype.part)
    return left.view(dtype.bits) == right.view(dtype.bits)


def _compare_bits(output: Array, value: Array, dtype: DType) -> Comparison:
    right = same_bits(output, value, dtype)
    error = 0.0 if right.all() else UNBOUNDED
    return Comparison(right, error, error, float(right.size - np.count_nonzero(right)), 1.0)


def _compare_real(got: Array, value: Array, bound: Array | float, dtype: DType) -> Comparison:
    with np.errstate(all="ignore"):
        if dtype.kind == "int":
            right, allowed = np.abs(got - value) <= bound, bound
        elif isinstance(bound, float) and bound == 0:
            value = dtype.round(value)
            right, allowed = got == value, dtype.ulp(value) / 2
        else:
            # Rounding is monotonic, so the rounded ends of the interval enclose all that a right kernel can store.
            low, high = value - bound, value + bound
            right, allowed = (dtype.round(low) <= got) & (got <= dtype.round(high)), bound + dtype.ulp(value) / 2
        error = np.abs(got - value)
        ratio = error / allowed
        if not right.all():
            excused = np.isnan(value) | ((got == 0) & (np.abs(value) - bound < dtype.tiny))
            right |= excused
            ratio[excused] = error[excused] = 0
        ratio = np.where(right, np.minimum(ratio, 1), np.maximum(ratio, math.nextafter(1, 2)))
        largest = float(error.max(initial=0))
        if not math.isfinite(largest):
            ratio[right & ~np.isfinite(error)] = 0
            error = np.where(np.isfinite(error), error, np.where(right, 0, UNBOUNDED))
            largest = float(error.max())
        ratio[error == 0] = 0
        worst = float(ratio.max(initial=0))
        scale = max(_largest_finite(got), _largest_finite(value))
        flat = np.minimum(error, UNBOUNDED).ravel()
        squared = float(np.einsum("i,i", flat, flat))
        return Comparison(right, worst if worst < UNBOUNDED else UNBOUNDED, min(largest, UNBOUNDED), squared, scale)


def _largest_finite(values: Array) -> float:
    largest = float(np.abs(values).max(initial=0))
    return largest if math.isfinite(largest) else float(np.abs(values[np.isfinite(values)]).max(initial=0))


def exact_limit(compute: DType) -> float:
    """Integer sums whose magnitudes add up to no more than this are exact in `compute`, in any order."""
    if compute.kind == "int":
        return compute.largest
    # Matrix units align their terms to the largest and cut off the rest, so two bits are kept in hand where they exist.
    return 2.0 ** (compute.precision - 2 if compute.precision >= 24 else compute.precision)


def quantum(alpha: complex, beta: complex) -> float | None:
    """A power of two that divides alpha i + beta j for all integers i and j, if scaling by alpha never rounds.

    alpha must be 0 or a power of two on one axis: kernels apply it to each term, or divide beta by it.
    """
    if alpha != 0 and (alpha.real * alpha.imag != 0 or math.frexp(abs(alpha))[0] != 0.5):
        return None
    ratios = [float(part).as_integer_ratio() for part in (abs(alpha), beta.real, beta.imag) if part != 0]
    return min(((top & -top) / bottom for top, bottom in ratios), default=1.0)


def blend(
    value: Array, bound: Array | float, old: Array | None, alpha: complex, beta: complex, compute: DType
) -> Expected:
    """alpha value + beta old, with the bound carried along. `old` is not read at beta 0."""
    with np.errstate(invalid="ignore", over="ignore"):
        result = value if alpha == 1 else alpha * value
        bound = abs(alpha) * bound
        if beta != 0 and old is not None:
            kept = beta * widen(old)
            result = result + kept
            # One rounding each for beta, its product and the sum, and as much again for this reference.
            bound = bound + 6 * compute.roundoff * np.abs(kept)
    return Expected(result, bound + 4 * compute.tiny * max(1, abs(alpha)))
