"""What a reference returns, and the one rule that decides whether an output meets it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .dtypes import F16, F32, F64, Array, DType, widen

UNBOUNDED = 1e30
"""Stands for an error, or an error over its bound, that is infinite or NaN. Strict JSON can hold neither."""

_JUST_OVER_ONE = math.nextafter(1, 2)
_ROUTES_TO_FP8 = ((F32,), (F16,), (F32, F16))
"""The types that a conversion to fp8 may round to on its way, in order."""
_SPARE_BITS = 2
"""Matrix units align their terms to the largest and cut off the rest, so exact sums leave this many bits unused."""


@dataclass(frozen=True)
class Expected:
    """The right values, and how far a right kernel's may lie from them before it rounds them to the output type."""

    value: Array
    """NaN marks an element that is not judged, or with `judges_nan` one that must be NaN."""
    bound: Array | float | None = None
    """0 asks for the correctly rounded value. None asks for the very bits of `value`, which has the output's type."""
    judges_nan: bool = False
    unjudged: int = 0
    """How many elements the report must say were not judged."""
    also_right: Callable[[Array], Array] | None = None
    """Where several answers are right, as at ties: from what a kernel wrote to a flag for each element that will do."""

    def given(self, output: Array) -> "Expected":
        """Returns what is expected of this output: its own value, wherever that is one of several right ones."""
        if self.also_right is None:
            return self
        written = output if self.bound is None or output.dtype.kind in "iu" else widen(output)
        return replace(self, value=np.where(self.also_right(output), written, self.value), also_right=None)


@dataclass(frozen=True)
class Comparison:
    right: Array
    """One flag for each element."""
    error_over_bound: float
    max_error: float
    squared_error: float
    scale: float
    """The largest finite magnitude on either side. MIOpen's RMS measure needs it, with `squared_error`."""
    bound_used: float = 0.0
    """The most of its bound that a right element needs, apart from being rounded to the output type."""


def compare(output: Array, expected: Expected, dtype: DType) -> Comparison:
    """Returns which elements of an output are right, and how far off they are.

    An element is right if some number within the bound of the expected value can be stored as it.
    """
    if expected.also_right:  # Finding the other right answers may take long, and most outputs need none.
        usual = compare(output, replace(expected, also_right=None), dtype)
        return usual if usual.right.all() else compare(output, expected.given(output), dtype)
    if expected.bound is None:
        return _compare_bits(output, expected.value, dtype)
    if dtype.kind == "int":
        return _compare_integers(output, expected, dtype)

    actual = widen(output)
    value = expected.value
    bound = expected.bound
    if dtype.is_fp8:
        return _compare_fp8(actual, value, bound, dtype, judges_nan=expected.judges_nan)
    if expected.judges_nan:
        # Where a NaN is missing, expect an infinity that the output is not, so that the error is infinite.
        lacks_nan = np.isnan(value) & ~np.isnan(actual)
        other_infinity = np.where(actual == np.inf, -np.inf, np.inf)
        value = np.where(lacks_nan, other_infinity, value)
        bound = np.where(np.isfinite(value), bound, 0)
    if dtype.kind == "complex":
        return _compare_complex(actual, value, bound, dtype)
    return _compare_real(actual, np.ascontiguousarray(value), bound, dtype)


def same_bits(left: Array, right: Array, dtype: DType) -> Array:
    """Returns a flag for each element, which is set where the two arrays hold the same bits."""
    if dtype.kind == "complex":
        return same_bits(left.real, right.real, dtype.part) & same_bits(left.imag, right.imag, dtype.part)
    return left.view(dtype.bits) == right.view(dtype.bits)


def surely_wrong(output: Array, expected: Expected, dtype: DType) -> bool:
    """Returns whether some element is off by well over its bound. It is quicker than `compare`, and finds less."""
    with np.errstate(all="ignore"):
        actual = widen(output)
        value = expected.given(output).value
        if dtype.is_fp8:
            actual = dtype.saturate(actual)
            value = dtype.saturate(value)
        rounding = 1 if dtype.kind == "int" else np.abs(value) * (4 * dtype.roundoff) + 2 * dtype.tiny
        return bool((np.abs(actual - value) > 2 * np.asarray(expected.bound) + rounding).any())


def _compare_bits(output: Array, value: Array, dtype: DType) -> Comparison:
    right = same_bits(output, value, dtype)
    wrong_count = right.size - np.count_nonzero(right)
    error = UNBOUNDED if wrong_count else 0.0
    return Comparison(right, error_over_bound=error, max_error=error, squared_error=float(wrong_count), scale=1.0)


def _compare_integers(output: Array, expected: Expected, dtype: DType) -> Comparison:
    """Rounding to an integer moves a value by up to a half. With a bound of 0, a tie must go to the even neighbour."""
    # float64 holds only 53 bits of an i64. Linux's long double holds all 64.
    wide = np.longdouble if dtype.precision > F64.precision else np.float64
    actual: Array = output.astype(wide)
    value: Array = expected.value.astype(wide)
    bound = np.broadcast_to(np.asarray(expected.bound), actual.shape)
    value = np.where(bound == 0, np.rint(value), value)
    with np.errstate(all="ignore"):
        error = np.abs(actual - value)
        if not expected.judges_nan:
            error = np.where(np.isnan(value), 0, error)
        error = _capped(error).astype(np.float64)
        allowed = np.where((bound > 0) & np.isfinite(value), bound + 0.5, 0)
        ratio = np.where(error == 0, 0, error / allowed).clip(max=UNBOUNDED)
    return Comparison(
        right=error <= allowed,
        error_over_bound=float(ratio.max(initial=0)),
        max_error=float(error.max(initial=0)),
        squared_error=float(np.square(error).sum()),
        scale=max(_largest_finite(np.abs(actual)), _largest_finite(np.abs(value))),
        bound_used=_bound_used(error, 0.5, bound),
    )


def _compare_complex(actual: Array, value: Array, bound: Array | float, dtype: DType) -> Comparison:
    """Each part must be within the bound on its own."""
    real = _compare_real(actual.real, np.ascontiguousarray(value.real), bound, dtype)
    imaginary = _compare_real(actual.imag, np.ascontiguousarray(value.imag), bound, dtype)
    return Comparison(
        right=real.right & imaginary.right,
        error_over_bound=max(real.error_over_bound, imaginary.error_over_bound),
        max_error=max(real.max_error, imaginary.max_error),
        squared_error=real.squared_error + imaginary.squared_error,
        scale=max(real.scale, imaginary.scale),
        bound_used=max(real.bound_used, imaginary.bound_used),
    )


def _compare_real(actual: Array, value: Array, bound: Array | float, dtype: DType) -> Comparison:
    with np.errstate(all="ignore"):
        error = np.abs(actual - value)
        value_size = np.abs(value)
        if not error.any():
            return Comparison(np.ones(error.shape, bool), 0.0, 0.0, 0.0, scale=float(value_size.max(initial=0)))
        if isinstance(bound, float) and bound == 0:
            value = dtype.round(value)
            error = np.abs(actual - value)

        # A quick test settles nearly every right element. It takes the ulp at the smaller of the two magnitudes, so it
        # never accepts more than rounding could explain.
        actual_size = np.abs(actual)
        rounding = dtype.ulp(np.minimum(value_size, actual_size)) / 2
        ratio = error / (bound + rounding)
        right = ratio < 1

        if not right.all():
            doubtful = ~right
            bounds = np.broadcast_to(bound, error.shape)[doubtful]
            is_right = _can_be_stored_as(actual[doubtful], value[doubtful], bounds, dtype)
            distance = _capped(error[doubtful])
            # An element that is right because it overflowed, was flushed to zero or is not judged has no error to
            # report. Any other that is right lies at the very edge of its bound.
            is_at_edge = (distance > 0) & (distance < UNBOUNDED) & (actual[doubtful] != 0)
            right[doubtful] = is_right
            error[doubtful] = np.where(~is_right | is_at_edge, distance, 0)
            ratio_if_right = np.where(is_at_edge, 1, 0)
            ratio_if_wrong = _capped(ratio[doubtful]).clip(min=_JUST_OVER_ONE)
            ratio[doubtful] = np.where(is_right, ratio_if_right, ratio_if_wrong)

        errors = error.ravel()
        return Comparison(
            right=right,
            error_over_bound=float(ratio.max()),
            max_error=min(float(errors.max()), UNBOUNDED),
            squared_error=min(float(np.einsum("i,i", errors, errors)), UNBOUNDED**2 * errors.size),
            scale=max(_largest_finite(actual_size), _largest_finite(value_size)),
            bound_used=_bound_used(error, rounding, bound),
        )


def _bound_used(error: Array, rounding: Array | float, bound: Array | float) -> float:
    """Returns the largest share of its bound that an error has beyond rounding, up to 1."""
    with np.errstate(all="ignore"):
        shares = error - rounding
        shares /= bound
    return min(float(np.fmax.reduce(shares, axis=None, initial=0)), 1.0)


def _can_be_stored_as(actual: Array, value: Array, bound: Array, dtype: DType) -> Array:
    """Returns, for each element, whether a number within the bound of `value` rounds or is flushed to `actual`."""
    # Rounding is monotonic, so the rounded ends of the interval enclose all that a right kernel can store.
    low = dtype.round(value - bound)
    high = dtype.round(value + bound)
    is_flushed = (actual == 0) & (np.abs(value) - bound < dtype.tiny)
    return ((low <= actual) & (actual <= high)) | is_flushed | np.isnan(value)


def _compare_fp8(actual: Array, value: Array, bound: Array | float, dtype: DType, *, judges_nan: bool) -> Comparison:
    """The rule for fp8 follows the vendors' conversions, and so differs from that of wider types in three ways.

    - A value past the largest number may saturate, or overflow. An overflow is infinite in e5m2, and NaN in the other
      formats. A reference that demands saturation says so by clipping its result.
    - A value may be rounded to f32 or f16 first, which can move it onto a tie.
    - A subnormal result may not be flushed to zero. No conversion does that, and it loses much of a small range.
    """
    with np.errstate(all="ignore"):
        value = np.ascontiguousarray(value)
        bound = np.where(np.isfinite(value), bound, 0)
        saturated = dtype.saturate(value)
        nearest = dtype.round_to_precision(saturated)
        right = actual == nearest
        if not right.all():
            doubtful = ~right
            right[doubtful] = _can_be_stored_as_fp8(actual[doubtful], value[doubtful], bound[doubtful], dtype)
            if judges_nan:
                right |= np.isnan(value) & np.isnan(actual)
            else:
                right |= np.isnan(value)

        error = np.abs(actual - np.where(bound == 0, nearest, saturated))
        error = np.where(right & ~np.isfinite(error), 0, _capped(error))
        rounding = dtype.ulp(np.fmin(np.abs(saturated), np.abs(actual))) / 2
        ratio = _capped(error / (bound + rounding))
        ratio = np.where(right, ratio.clip(max=1), ratio.clip(min=_JUST_OVER_ONE))
    return Comparison(
        right=right,
        error_over_bound=float(ratio.max(initial=0)),
        max_error=float(error.max(initial=0)),
        squared_error=float(np.square(error).sum()),
        scale=max(_largest_finite(np.abs(actual)), _largest_finite(np.abs(saturated))),
        bound_used=_bound_used(error, rounding, bound),
    )


def _can_be_stored_as_fp8(actual: Array, value: Array, bound: Array, dtype: DType) -> Array:
    """Returns, for each element, whether some conversion turns a number within the bound of `value` into `actual`."""
    low = _conversions_to_fp8(value - bound, dtype).min(axis=0)
    high = _conversions_to_fp8(value + bound, dtype).max(axis=0)
    is_within = (dtype.saturate(low) <= actual) & (actual <= dtype.saturate(high))
    # AMD's software conversion overflows at any value past the largest, even one that would round down to it.
    may_overflow_up = np.maximum(high, value) > dtype.largest
    may_overflow_down = np.minimum(low, value) < -dtype.largest
    if dtype.has_infinity:
        return is_within | (may_overflow_up & (actual == np.inf)) | (may_overflow_down & (actual == -np.inf))
    return is_within | ((may_overflow_up | may_overflow_down) & np.isnan(actual))


def _conversions_to_fp8(values: Array, dtype: DType) -> Array:
    """Returns a row of rounded values for each way to convert them. A result may lie beyond the type's largest."""
    rows = [dtype.round_to_precision(values)]
    for route in _ROUTES_TO_FP8:
        on_the_way = values
        for wider in route:
            on_the_way = wider.round(on_the_way)
        rows.append(dtype.round_to_precision(on_the_way))
    return np.stack(rows)


def _capped(errors: Array) -> Array:
    """Returns the errors with UNBOUNDED in place of any that is larger, infinite or NaN."""
    return np.fmin(errors, UNBOUNDED)


def _largest_finite(magnitudes: Array) -> float:
    largest = float(magnitudes.max(initial=0))
    if math.isfinite(largest):
        return largest
    return float(magnitudes[np.isfinite(magnitudes)].max(initial=0))


def exact_limit(compute: DType) -> float:
    """Returns the largest total magnitude of integers whose sum is exact in `compute`, in any order."""
    if compute.kind == "int":
        return compute.largest
    if compute.precision >= F32.precision:
        return 2.0 ** (compute.precision - _SPARE_BITS)
    return 2.0**compute.precision


def quantum(alpha: complex, beta: complex) -> float | None:
    """Returns a power of two that divides alpha * i + beta * j for all integers i and j.

    Returns None if scaling by alpha can round. Kernels apply alpha to each term, or divide beta by it, so it must be 0,
    or a power of two that is real or imaginary.
    """
    is_on_an_axis = alpha.real * alpha.imag == 0
    is_power_of_two = math.frexp(abs(alpha))[0] == 0.5
    if alpha != 0 and not (is_on_an_axis and is_power_of_two):
        return None
    parts = [part for part in (abs(alpha), beta.real, beta.imag) if part != 0]
    return min((_lowest_bit(part) for part in parts), default=1.0)


def _lowest_bit(number: float) -> float:
    """Returns the largest power of two that divides a number which is not zero."""
    numerator, denominator = float(number).as_integer_ratio()
    return (numerator & -numerator) / denominator


def blend(
    value: Array, bound: Array | float, old: Array | None, alpha: complex, beta: complex, compute: DType
) -> Expected:
    """Returns alpha * value + beta * old, with the bound carried along. `old` is not read if beta is 0."""
    with np.errstate(invalid="ignore", over="ignore"):
        result = value if alpha == 1 else alpha * value
        bound = abs(alpha) * bound
        if beta != 0 and old is not None:
            kept = beta * widen(old)
            result = result + kept
            # One rounding each for beta, its product and the sum, and as much again for this reference.
            bound = bound + 6 * compute.roundoff * np.abs(kept)
    # Each of the two products, the sum and the final store may flush a subnormal number.
    return Expected(result, bound + 4 * compute.tiny * max(1, abs(alpha)))
