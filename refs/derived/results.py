"""Making the arrays that rules take and return: from constants, from a value and a radius, or from two ends."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..dtypes import Array
from . import axes
from .bounded import BOOLEAN, FLOAT, INTEGER, Bounded, Facts
from .context import Context, NoRuleError, current
from .dispatch import RULES, rule

# The notes that an array may carry. Each is 0 for an element that it does not apply to.
TERMS = "terms"
"""How many terms were added to make the element. A kernel may mix them with the terms of a later sum."""
MASS = "mass"
"""The sum of those terms' magnitudes."""
ONE_PASS = "one pass"
"""For a difference from a mean: what its square may be off by, if a kernel takes E[x^2] - mean^2."""

SCALAR_ERROR = 4
"""In u. A kernel may compute a constant such as 1 / sqrt(d) itself, and rsqrt is within 2 ulp."""
TABLE_ERROR = 32
"""In u. Enough for a table such as position * 10000 ** (-2 i / d), computed with a fast exponential."""

_LARGEST_INTEGER = 2**53
"""float64 holds every integer up to this."""
_LARGEST_CONSTANT = 1e300
"""A mask such as float64's lowest number is moved to here, so that arithmetic on its interval does not overflow."""


def lift(operand: Any) -> Bounded:
    """Returns any operand as a Bounded. A constant that the compute type cannot hold gets a radius."""
    if isinstance(operand, Bounded):
        return operand
    if (bounded := getattr(operand, "bounded", None)) is not None:  # A Number that arithmetic has made.
        return bounded
    context = current()
    if isinstance(operand, list | tuple) and holds_bounded(operand):
        return RULES[np.stack]([lift_data(each) for each in operand])
    given = np.asarray(operand)
    if given.dtype.kind in "cOSUMm":
        kind = "complex numbers" if given.dtype.kind == "c" else f"an operand of type {type(operand).__name__}"
        raise NoRuleError(kind, "only real numbers carry an error bound")
    value = given.astype(np.float64)
    if given.dtype.kind in "biu":
        if given.dtype.itemsize == 8 and largest_magnitude(value) >= _LARGEST_INTEGER:
            raise NoRuleError("integers of more than 53 bits")
        constant = exact(value, context, given.dtype)
        if constant.facts.whole is not None:
            return constant

    if value.ndim == 0:
        is_held: Any = _holds(context, float(value))
    else:
        is_held = (context.holds_constants.round(value) == value) | np.isnan(value)
    if np.all(is_held):
        return exact(value, context, given.dtype if given.dtype.kind in "biu" else FLOAT)
    if value.ndim > 0 and given.dtype.kind not in "biu":
        refuse_if_computed_outside(context)
    error = SCALAR_ERROR if value.ndim == 0 else TABLE_ERROR
    value = np.where(is_held, value, np.clip(value, -_LARGEST_CONSTANT, _LARGEST_CONSTANT))
    radius = np.where(is_held, 0.0, error * context.u * np.abs(value))
    return Bounded(
        value, laid_out_like(value, radius), Facts(), dtype=given.dtype if given.dtype.kind in "iu" else FLOAT
    )


def lift_data(operand: Any) -> Bounded:
    """Returns `lift` of something that is stored as an element, where even a single number may be computed data."""
    lifted = lift(operand)
    if lifted is not operand and not isinstance(operand, list | tuple) and not lifted.facts.exact:
        refuse_if_computed_outside(current())
    return lifted


def refuse_if_computed_outside(context: Context) -> None:
    """Refuses plain numbers that need rounding, once data has left as plain numbers: they may be computed from it."""
    if context.left_through is not None:
        raise NoRuleError(context.left_through, "what is computed from the plain numbers has no error bound")


def holds_bounded(items: Sequence[Any]) -> bool:
    """Returns whether a nested list has a Bounded in it."""
    return any(isinstance(item, Bounded) or (isinstance(item, list | tuple) and holds_bounded(item)) for item in items)


def _holds(context: Context, number: float) -> bool:
    """Returns whether the compute type holds a number exactly."""
    if number == 0 or not math.isfinite(number):
        return True
    fraction, _ = math.frexp(number)
    has_few_bits = math.ldexp(fraction, context.holds_constants.precision).is_integer()
    return has_few_bits and context.tiny <= abs(number) <= context.largest


def exact(value: Array, context: Context, dtype: np.dtype[Any] = FLOAT) -> Bounded:
    """Returns float64 values with a radius of 0."""
    radius = np.zeros(value.shape) if value.flags.c_contiguous else np.zeros_like(value)
    is_whole = _are_small_whole_numbers(value, context.exact_limit)
    return Bounded(value, radius, Facts(exact=True, whole=0.0 if is_whole else None), dtype=dtype)


@rule("integers")
def integers(values: Any) -> Any:
    """Returns integers that NumPy computed as a Bounded, so that uncertain ones can be stored among them."""
    value = np.asarray(values).astype(np.float64)
    if largest_magnitude(value) >= _LARGEST_INTEGER:
        return values
    return exact(value, current(), values.dtype)


def _are_small_whole_numbers(value: Array, limit: float) -> bool:
    if value.size == 0:
        return True
    first = value.item(0)
    if not first.is_integer() or abs(first) > limit:
        return False
    return value.size == 1 or (bool((np.rint(value) == value).all()) and largest_magnitude(value) <= limit)


def largest_magnitude(values: Array) -> float:
    return float(np.abs(values).max(initial=0))


def lift_all(*operands: Any) -> list[Bounded]:
    """Returns the operands of an elementwise operation, once it is known that their result will fit."""
    lifted = [lift(operand) for operand in operands]
    current().reserve(np.broadcast(*[each.value for each in lifted]).size)
    return lifted


def laid_out_like(value: Array, other: Any) -> Array:
    """Returns `other` with the shape of `value`, and the same layout in memory."""
    if isinstance(other, np.ndarray) and other.shape == value.shape and other.strides == value.strides:
        return other
    copy = np.empty_like(value)
    copy[...] = other
    return copy


def build(value: Any, radius: Any, operands: Sequence[Bounded], origins: axes.Origins | None = None) -> Bounded:
    """Returns the result of an operation, and counts it. Without `origins`, the operation is elementwise."""
    value = np.asarray(value)
    if not value.flags.owndata and not value.flags.forc:
        value = value.copy()
    context = current()
    context.reserve(value.size)
    context.operations += value.size
    if origins is None:
        origins = axes.broadcast([operand.origins for operand in operands], value.ndim)
    facts = Facts(has_tail=any(operand.facts.has_tail for operand in operands))
    return Bounded(value, laid_out_like(value, radius), facts, origins)


def rounded(value: Array, radius: Array, operands: Sequence[Bounded], pole: Any = False) -> Bounded:
    """Returns the result of an elementwise operation that may overflow.

    `pole` marks the elements where an infinite result is the true one, as for log(0).
    """
    context = current()
    reach = np.abs(value) + radius
    if reach.max(initial=0) <= context.largest:
        return build(value, radius, operands)

    from_infinity = pole
    from_nan: Any = False
    are_exact: Any = True
    are_known: Any = True
    for operand in operands:
        from_infinity = from_infinity | (np.abs(operand.value) > context.nearly_infinite)
        from_nan = from_nan | ~np.isfinite(operand.value)
        are_exact = are_exact & (operand.radius == 0)
        are_known = are_known & np.isfinite(operand.radius)
    is_beyond = np.abs(value) > context.largest
    radius = np.where((reach > context.largest) & ~is_beyond & ~np.asarray(from_infinity), np.inf, radius)
    radius = np.where(np.isinf(value), 0.0, radius)
    radius = np.where(is_beyond & ~(from_infinity & are_known), np.nan, radius)
    is_surely_nan = are_known & (from_nan | are_exact)
    radius = np.where(np.isnan(value), np.where(is_surely_nan, 0.0, np.nan), radius)
    return build(value, radius, operands)


def middle(low: Array, high: Array) -> tuple[Array, Array]:
    """Returns the centres and radii of intervals. An end that is NaN gives a radius of NaN."""
    centre = 0.5 * low + 0.5 * high
    radius = np.maximum(high - centre, centre - low)
    if not np.isfinite(radius).all():
        is_point = low == high
        is_endless = ~is_point & (np.isinf(low) | np.isinf(high)) & ~np.isnan(low) & ~np.isnan(high)
        centre = np.where(is_endless, 0.0, centre)
        radius = np.where(is_point, 0.0, np.where(is_endless, np.inf, radius))
    return centre, radius


def between(
    low: Array,
    high: Array,
    operands: Sequence[Bounded],
    dtype: np.dtype[Any] = FLOAT,
    origins: axes.Origins | None = None,
) -> Bounded:
    """Returns the result of a step, which lies between two ends. `high is low` says that it is certain."""
    if high is low:
        result = build(np.array(low, dtype=np.float64), 0.0, operands, origins)
    else:
        result = build(*middle(np.asarray(low, np.float64), np.asarray(high, np.float64)), operands, origins)
    result.dtype = dtype
    if high is low or not result.radius.any():
        is_whole = _are_small_whole_numbers(result.value, current().exact_limit)
        result.facts = Facts(exact=True, whole=0.0 if is_whole else None)
    return result


def common_type(operands: Sequence[Bounded]) -> np.dtype[Any]:
    """Returns the type of a result that is made of these operands' values."""
    kinds = {operand.dtype.kind for operand in operands}
    if "f" in kinds:
        return FLOAT
    return BOOLEAN if kinds == {"b"} else INTEGER


def keep_integers(result: Bounded, operands: Sequence[Bounded]) -> Bounded:
    """Returns a sum or product as it is, or if its operands are integers, narrowed to the integers that it can be."""
    if common_type(operands) == FLOAT:
        return result
    low, high = result.final_ends()
    return between(np.ceil(low), np.floor(high), operands, INTEGER, result.origins)


def whole_size(array: Bounded) -> float:
    """Returns the largest sum of magnitudes behind any element of an array of whole numbers."""
    return max(array.facts.whole or 0.0, largest_magnitude(array.value))


def mark_whole(result: Bounded, size: float) -> None:
    """Records that a result came from whole numbers whose magnitudes add up to `size`, if no order rounds them."""
    if size <= current().exact_limit:
        result.facts.whole = size


def mass_of(array: Bounded) -> Array:
    """Returns the sum of the magnitudes of each element's terms. An element that is no sum is its own only term."""
    if MASS in array.notes:
        return np.fmax(array.notes[MASS], array.reach())
    return array.reach()


def terms_of(array: Bounded, mass: Array) -> Array:
    """Returns how many terms other than 0 each element has."""
    if TERMS in array.notes:
        return np.maximum(array.notes[TERMS], mass != 0)
    return (mass != 0).astype(np.float64)


def note_sum(result: Bounded, terms: Any, mass: Any) -> None:
    """Records that each element of a result is a sum."""
    result.notes[TERMS] = laid_out_like(result.value, terms)
    result.notes[MASS] = laid_out_like(result.value, mass)
