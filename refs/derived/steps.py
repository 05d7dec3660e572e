"""Rules for functions that jump: rounding, conversions, comparisons and logic.

Where an operand's interval lies on one side of the jump, the result is exact. Where it straddles the jump, the result
spans both sides.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..dtypes import BY_NAME, F16, Array, DType
from .bounded import BOOLEAN, FLOAT, Bounded
from .context import RUNNING, NoRuleError, current
from .dispatch import RULES, rule
from .results import ONE_PASS, between, build, common_type, keep_integers, largest_magnitude, lift, lift_all


def _stepped(function: Callable[[Array], Array], x: Bounded, dtype: np.dtype[Any]) -> Bounded:
    """Returns the result of a function that never falls."""
    low, high = x.final_ends()
    stepped_low = function(low)
    return between(stepped_low, stepped_low if high is low else function(high), (x,), dtype)


def _register_step(function: Any) -> None:
    def step(x: Any) -> Bounded:
        x = lift(x)
        return _stepped(function, x, x.dtype)

    RULES[function] = step


for _function in (np.floor, np.ceil, np.rint, np.trunc, np.fix, np.sign):
    _register_step(_function)


@rule(np.round, np.around)
def round_to_decimals(a: Any, decimals: int = 0) -> Bounded:
    if decimals == 0:
        return np.rint(a)
    return np.rint(a * 10.0**decimals) / 10.0**decimals


def _whole_quotient(to_whole: np.ufunc, a: Bounded, b: Bounded) -> Bounded:
    """Returns a / b rounded by floor or trunc. Only a division of integers is sure not to be rounded first."""
    if common_type((a, b)) == FLOAT:
        return to_whole(a / b)
    divisors = b.final_ends()
    corners = [to_whole(dividend / divisor) for dividend in a.final_ends() for divisor in divisors]
    may_be_zero = (divisors[0] <= 0) & (divisors[1] >= 0)
    return between(np.where(may_be_zero, np.nan, np.min(corners, 0)), np.max(corners, 0), (a, b), common_type((a, b)))


@rule(np.floor_divide)
def floor_divide(a: Any, b: Any) -> Bounded:
    return _whole_quotient(np.floor, *lift_all(a, b))


@rule(np.remainder)
def remainder(a: Any, b: Any) -> Bounded:
    a, b = lift_all(a, b)
    return keep_integers(a - _whole_quotient(np.floor, a, b) * b, (a, b))


@rule(np.fmod)
def fmod(a: Any, b: Any) -> Bounded:
    a, b = lift_all(a, b)
    return keep_integers(a - _whole_quotient(np.trunc, a, b) * b, (a, b))


@rule(np.divmod)
def quotient_and_remainder(a: Any, b: Any) -> tuple[Bounded, Bounded]:
    return floor_divide(a, b), remainder(a, b)


# Conversions.


@rule(np.astype)
def astype(x: Any, dtype: Any, order: Any = "K", *, copy: bool = True) -> Bounded:
    """A conversion to a narrower type is a rounding that the kernel must do too."""
    x = lift(x)
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return truth(x).copy()
    if dtype.kind in "iu":
        return _to_integers(x, dtype)
    if dtype.kind == "f" and dtype.itemsize >= FLOAT.itemsize:
        if x.dtype == FLOAT and not copy:
            return x
        result = x.copy(order)
        result.dtype = FLOAT
        return result

    narrow = float_type(dtype)
    if narrow.precision >= current().rounds_as.precision and not x.facts.exact:
        return astype(x, FLOAT)  # The kernel's values are in this type already.
    low, high = x.final_ends()
    rounded_low = narrow.round(np.asarray(low))
    rounded_high = rounded_low if high is low else narrow.round(np.asarray(high))
    if narrow.is_fp8:
        # A conversion to fp8 may go through f16, which can move a value onto a tie.
        rounded_low = np.minimum(rounded_low, narrow.round(F16.round(np.asarray(low))))
        rounded_high = np.maximum(rounded_high, narrow.round(F16.round(np.asarray(high))))
    if not np.maximum(np.abs(rounded_low), np.abs(rounded_high)).max(initial=0) <= narrow.largest:
        # Kernels differ in whether they saturate.
        overflows = np.isfinite(x.value) & ~(np.isfinite(rounded_low) & np.isfinite(rounded_high))
        rounded_low = np.where(overflows, np.nan, rounded_low)
    result = between(rounded_low, rounded_high, (x,))
    result.facts.exponential = x.facts.exponential
    return result


def float_type(dtype: np.dtype[Any]) -> DType:
    """Returns the floating-point type that NumPy or ml_dtypes calls `dtype`."""
    for candidate in BY_NAME.values():
        if candidate.kind == "float" and not candidate.reduced_precision and candidate.storage == dtype.name:
            return candidate
    raise NoRuleError(f"a conversion to {dtype.name}")


def _to_integers(x: Bounded, dtype: np.dtype[Any]) -> Bounded:
    if x.dtype.kind != "f" and x.is_certain():
        wrapped = x.value.astype(x.dtype).astype(dtype)
        if largest_magnitude(wrapped.astype(np.float64)) > 2**53:
            raise NoRuleError("integers of more than 53 bits")
        return between(wrapped, wrapped, (x,), dtype)
    low, high = (np.trunc(end) for end in x.final_ends())
    limits = np.iinfo(dtype)
    fits = (low >= limits.min) & (high <= limits.max)  # C++ leaves the rest undefined.
    return between(np.where(fits, low, np.nan), high, (x,), dtype)


def may_round(x: Any, dtype: str | None = None) -> Any:
    """Returns x, and allows a kernel to round it to the element type, or to the type that is named, or not to."""
    if dtype is not None and (dtype not in BY_NAME or BY_NAME[dtype].kind != "float"):
        names = ", ".join(sorted({each.name for each in BY_NAME.values() if each.kind == "float"}))
        raise ValueError(f"may_round cannot round to {dtype!r}; the types are {names}")
    if hasattr(x, "may_round"):  # Another library's tensor, which holds one of these arrays.
        return x.may_round(dtype)
    if RUNNING.get() is None and not isinstance(x, Bounded):
        return x
    x = lift(x)
    narrow = current().element.part if dtype is None else BY_NAME[dtype]
    if narrow.kind != "float":
        raise NoRuleError(f"may_round to {narrow}", 'name a floating-point type, as in may_round(x, "f16")')

    # The error is relative, and not half an ulp, since a kernel may round a multiple of x: attention rounds its
    # weights before it divides them by their sum.
    reach = x.reach()
    own = narrow.roundoff * reach
    if narrow.is_fp8:
        own = own + F16.roundoff * reach  # A conversion to fp8 may go through f16.
    # Matrix units may flush subnormal numbers of 16 bits and more, but keep those of fp8.
    underflow = narrow.smallest_subnormal / 2 if narrow.is_fp8 else narrow.tiny
    is_subnormal = np.abs(x.value) - x.radius < narrow.tiny
    own = np.where(is_subnormal, np.maximum(own, np.minimum(reach, underflow)), own)
    is_held = (narrow.round(np.asarray(x.value)) == x.value) & ~(is_subnormal & (x.value != 0))
    own = np.where((is_held & (x.radius == 0)) | ~np.isfinite(x.value), 0.0, own)
    if not reach.max(initial=0) <= narrow.largest:
        stands_for_infinity = np.abs(x.value) > current().nearly_infinite
        own = np.where((reach + own > narrow.largest) & ~stands_for_infinity, np.nan, own)

    result = build(x.value.copy(order="K"), x.radius + own, (x,))
    result.facts.exponential = x.facts.exponential
    if x.facts.whole is not None and largest_magnitude(x.value) <= min(2**narrow.precision, narrow.largest):
        result.facts.whole = x.facts.whole
    result.notes = {name: np.copy(note) for name, note in x.notes.items() if name == ONE_PASS}
    return result


# Comparisons and logic.


def _decided(is_sure: Array, is_possible: Array, operands: tuple[Bounded, ...]) -> Bounded:
    """Returns booleans that are true where they surely are, and either where that is possible or an operand unknown."""
    for operand in operands:
        if not operand.facts.exact:
            is_unknown = np.isnan(operand.radius)
            is_sure = is_sure & ~is_unknown
            is_possible = is_possible | is_unknown
    return between(is_sure, is_possible, operands, BOOLEAN)


def _compared(a: Any, b: Any) -> list[Bounded]:
    """Returns the operands of a comparison. Two integers are compared as integers, however large."""
    operands = lift_all(a, b)
    if common_type(operands) == FLOAT:
        return operands
    return [
        each if each is given else between(each.value, each.value, (each,), each.dtype)
        for each, given in zip(operands, (a, b), strict=True)
    ]


def _ordered(comparison: np.ufunc, a: Any, b: Any) -> Bounded:
    a, b = _compared(a, b)
    (low_a, high_a), (low_b, high_b) = a.final_ends(), b.final_ends()
    return _decided(comparison(high_a, low_b), comparison(low_a, high_b), (a, b))


@rule(np.less)
def less(a: Any, b: Any) -> Bounded:
    return _ordered(np.less, a, b)


@rule(np.less_equal)
def less_equal(a: Any, b: Any) -> Bounded:
    return _ordered(np.less_equal, a, b)


@rule(np.greater)
def greater(a: Any, b: Any) -> Bounded:
    return _ordered(np.less, b, a)


@rule(np.greater_equal)
def greater_equal(a: Any, b: Any) -> Bounded:
    return _ordered(np.less_equal, b, a)


@rule(np.equal)
def equal(a: Any, b: Any) -> Bounded:
    a, b = _compared(a, b)
    (low_a, high_a), (low_b, high_b) = a.final_ends(), b.final_ends()
    return _decided((low_a == high_b) & (high_a == low_b), (low_a <= high_b) & (low_b <= high_a), (a, b))


@rule(np.not_equal)
def not_equal(a: Any, b: Any) -> Bounded:
    return logical_not(equal(a, b))


def _register_class_test(function: Any) -> None:
    def test(x: Any) -> Bounded:
        x = lift(x)
        found = function(x.value)
        # A kernel may hold a constant such as -1e300 as an infinity or as its largest number.
        is_known = np.isfinite(x.radius) & ~(np.isfinite(x.value) & (np.abs(x.value) > current().largest))
        return between(found & is_known, found | ~is_known, (x,), BOOLEAN)

    RULES[function] = test


for _test in (np.isnan, np.isinf, np.isfinite, np.isposinf, np.isneginf):
    _register_class_test(_test)


@rule(np.signbit)
def signbit(x: Any) -> Bounded:
    x = lift(x)
    low, high = x.final_ends()
    return _decided(np.signbit(high), np.signbit(low) | ((low == 0) & (high > 0)), (x,))


def truth(x: Any) -> Bounded:
    """Returns whether each element is other than 0."""
    x = lift(x)
    return x if x.dtype.kind == "b" else not_equal(x, 0)


@rule(np.logical_not)
def logical_not(x: Any) -> Bounded:
    x = truth(x)
    low, high = x.ends()
    return _decided(high == 0, low == 0, (x,))


def _combined(function: np.ufunc, a: Any, b: Any) -> Bounded:
    a, b = lift_all(truth(a), truth(b))
    (low_a, high_a), (low_b, high_b) = a.ends(), b.ends()
    return between(function(low_a == 1, low_b == 1), function(high_a != 0, high_b != 0), (a, b), BOOLEAN)


@rule(np.logical_and)
def logical_and(a: Any, b: Any) -> Bounded:
    return _combined(np.logical_and, a, b)


@rule(np.logical_or)
def logical_or(a: Any, b: Any) -> Bounded:
    return _combined(np.logical_or, a, b)


@rule(np.logical_xor)
def logical_xor(a: Any, b: Any) -> Bounded:
    return not_equal(truth(a), truth(b))


def _register_bitwise(function: np.ufunc, logical: Callable[..., Bounded] | None) -> None:
    def bitwise(*given: Any) -> Bounded:
        operands = lift_all(*given)
        if logical is not None and common_type(operands) == BOOLEAN:
            return logical(*operands)
        if common_type(operands) == FLOAT:
            raise TypeError(f"np.{function.__name__} takes only integers and booleans")
        # Packing quantised values is the usual case. Where one of them may be either neighbour, nothing is known.
        plain = [
            np.nan_to_num(each.value).astype(each.dtype) if each is original else original
            for each, original in zip(operands, given, strict=True)
        ]
        found = function(*plain)
        is_known: Any = np.abs(found.astype(np.float64)) <= 2**53
        for each, original in zip(operands, given, strict=True):
            if each is original:
                is_known = is_known & (each.radius == 0)
        return between(np.where(is_known, found, np.nan), found, operands, found.dtype)

    RULES[function] = bitwise


_register_bitwise(np.bitwise_and, logical_and)
_register_bitwise(np.bitwise_or, logical_or)
_register_bitwise(np.bitwise_xor, logical_xor)
_register_bitwise(np.invert, logical_not)
_register_bitwise(np.left_shift, None)
_register_bitwise(np.right_shift, None)
