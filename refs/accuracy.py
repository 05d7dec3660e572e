"""What a reference returns, and the one rule that decides whether an output meets it."""

import math
from dataclasses import dataclass

import numpy as np

from .dtypes import F64, Array, DType, widen

UNBOUNDED = 1e30
"""Stands for an error over bound that is infinite or NaN, which strict JSON cannot hold."""


@dataclass(frozen=True)
class Expected:
    """The right values, and how far a right kernel's may lie from them before it rounds them to the output type."""

    value: Array
    """NaN marks an element that is not judged, or with `judges_nan` one that must be NaN."""
    bound: Array | float | None = None
    """0 asks for the correctly rounded value. None asks for the very bits of `value`, which has the output's type."""
    judges_nan: bool = False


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
    if dtype.kind == "int":
        return _compare_integers(output, expected, dtype)
    got, value, bound = widen(output), expected.value, expected.bound
    if expected.judges_nan:  # A NaN that is missing is then as far off as can be.
        value = np.where(np.isnan(value) & ~np.isnan(got), np.where(got == np.inf, -np.inf, np.inf), value)
        bound = np.where(np.isfinite(value), bound, 0)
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


def _compare_integers(output: Array, expected: Expected, dtype: DType) -> Comparison:
    """Rounding to an integer moves a value by up to a half. With a bound of 0, a tie must go to the even neighbour."""
    # float64 holds only 53 bits of an i64. Linux's long double holds all 64.
    wide = np.longdouble if dtype.precision > F64.precision else np.float64
    got: Array = output.astype(wide)
    value: Array = expected.value.astype(wide)
    bound = np.broadcast_to(np.asarray(expected.bound), got.shape)
    value = np.where(bound == 0, np.rint(value), value)
    with np.errstate(all="ignore"):
        error = np.abs(got - value)
        if not expected.judges_nan:
            error = np.where(np.isnan(value), 0, error)
        error = np.nan_to_num(error, nan=UNBOUNDED).clip(max=UNBOUNDED).astype(np.float64)
        allowed = np.where((bound > 0) & np.isfinite(value), bound + 0.5, 0)
        ratio = np.where(error == 0, 0, error / allowed).clip(max=UNBOUNDED)
    scale = max(_largest_finite(np.abs(got)), _largest_finite(np.abs(value)))
    squared_error = float(np.square(error).sum())
    return Comparison(error <= allowed, float(ratio.max(initial=0)), float(error.max(initial=0)), squared_error, scale)


def _compare_real(got: Array, value: Array, bound: Array | float, dtype: DType) -> Comparison:
    with np.errstate(all="ignore"):
        error, size = np.abs(got - value), np.abs(value)
        scale = float(size.max(initial=0))
        if not error.any():
            return Comparison(np.ones(error.shape, bool), 0.0, 0.0, 0.0, scale)
        if isinstance(bound, float) and bound == 0:
            value = dtype.round(value)
            error = np.abs(got - value)
        # A quick test that settles nearly every right element. It takes the ulp at the smaller of the two magnitudes,
        # so it never accepts more than rounding could explain.
        stored = np.abs(got)
        ratio = error / (bound + dtype.ulp(np.minimum(size, stored)) / 2)
        right, scale = ratio < 1, max(_largest_finite(stored), _largest_finite(size))
        if not right.all():
            doubtful = ~right
            bounds = np.broadcast_to(bound, error.shape)[doubtful]
            right[doubtful] = settled = _is_right(got[doubtful], value[doubtful], bounds, dtype)
            apart = np.nan_to_num(error[doubtful], nan=UNBOUNDED, posinf=UNBOUNDED).clip(max=UNBOUNDED)
            counts = ~settled | ((apart < UNBOUNDED) & (apart > 0) & (got[doubtful] != 0))
            error[doubtful] = np.where(counts, apart, 0)
            beyond = np.nan_to_num(ratio[doubtful], nan=UNBOUNDED).clip(math.nextafter(1, 2), UNBOUNDED)
            ratio[doubtful] = np.where(settled, counts, beyond)
        flat = error.ravel()
        squared = min(float(np.einsum("i,i", flat, flat)), UNBOUNDED**2 * flat.size)
        return Comparison(right, float(ratio.max()), min(float(flat.max()), UNBOUNDED), squared, scale)


def _is_right(got: Array, value: Array, bound: Array, dtype: DType) -> Array:
    # Rounding is monotonic, so the rounded ends of the interval enclose all that a right kernel can store.
    low, high = dtype.round(value - bound), dtype.round(value + bound)
    is_flushed = (got == 0) & (np.abs(value) - bound < dtype.tiny)
    return ((low <= got) & (got <= high)) | is_flushed | np.isnan(value)


def surely_wrong(output: Array, expected: Expected, dtype: DType) -> bool:
    """A quick test, which may miss what `compare` finds: whether some element is off by well over its bound."""
    with np.errstate(all="ignore"):
        slack = 1 if dtype.kind == "int" else np.abs(expected.value) * (4 * dtype.roundoff) + 2 * dtype.tiny
        return bool((np.abs(widen(output) - expected.value) > 2 * np.asarray(expected.bound) + slack).any())


def _largest_finite(magnitudes: Array) -> float:
    largest = float(magnitudes.max(initial=0))
    return largest if math.isfinite(largest) else float(magnitudes[np.isfinite(magnitudes)].max(initial=0))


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
