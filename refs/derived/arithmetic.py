"""Rules for adding, multiplying and dividing."""

import math
from typing import Any

import numpy as np

from ..dtypes import TF32, Array
from .bounded import Bounded
from .context import current
from .dispatch import rule
from .results import (
    MASS,
    ONE_PASS,
    TERMS,
    build,
    common_type,
    keep_integers,
    laid_out_like,
    largest_magnitude,
    lift,
    lift_all,
    mark_whole,
    mass_of,
    note_sum,
    rounded,
    terms_of,
    whole_size,
)

# Each in u. Twice one rounding covers hardware that truncates; an approximate reciprocal is within 2 ulp.
ADD_ERROR = 2
MULTIPLY_ERROR = 2
DIVIDE_ERROR = 4
SIGMOID_ERROR = 4
"""In u, and absolute: a kernel may compute a sigmoid as (1 + tanh(x / 2)) / 2, which has half of tanh's error."""

TF32_ERROR = 2.0**-9
"""Relative to a product, when both of its factors are cut off to 10 fraction bits."""


@rule(np.add)
def add(a: Any, b: Any) -> Bounded:
    a, b = lift_all(a, b)
    if a.dtype.kind == b.dtype.kind == "b":
        return np.logical_or(a, b)
    result = _sum_of_two(a.value + b.value, a, b)
    for one, other in ((a, b), (b, a)):
        if other.facts.exponential and one.ndim == 0 and one.value == 1:
            result.facts.is_logistic = True
    return result


@rule(np.subtract)
def subtract(a: Any, b: Any) -> Bounded:
    a, b = lift_all(a, b)
    result = _sum_of_two(a.value - b.value, a, b)
    context = current()
    for mean in (a, b):
        is_mean = TERMS in mean.notes and (mean.facts.is_reduction or mean.size < result.size)
        if is_mean:
            result.facts.is_deviation = True
        if is_mean and not context.strict:
            # The error of E[x^2] is that of a sum of terms of about mean^2, and mean^2 has twice the mean's error.
            sum_error = ADD_ERROR * context.u * (mean.notes[TERMS] + 2)
            result.notes[ONE_PASS] = laid_out_like(result.value, 3 * sum_error * mean.reach() * mass_of(mean))
    return result


def _sum_of_two(value: Array, a: Bounded, b: Bounded) -> Bounded:
    """Returns a + b or a - b. A kernel may add the terms of both in any order, so each may meet all of the other's."""
    context = current()
    terms_a, mass_a = _summands(a, value.size)
    terms_b, mass_b = _summands(b, value.size)
    own = (ADD_ERROR * context.u) * (terms_b * mass_a + terms_a * mass_b) + context.tiny * np.minimum(terms_a, terms_b)
    inherited = a.radius + b.radius
    # fmax drops the NaN of 0 terms times an infinite mass.
    result = rounded(value, np.fmax(own, 0) + inherited, (a, b))
    note_sum(result, terms_a + terms_b, mass_a + mass_b)
    result.facts.exponential = a.facts.exponential or b.facts.exponential
    if a.facts.whole is not None and b.facts.whole is not None:
        mark_whole(result, whole_size(a) + whole_size(b))
    return keep_integers(result, (a, b))


def _summands(operand: Bounded, result_size: int) -> tuple[Array, Array]:
    """Returns an operand's number of terms and their mass. A sum that is broadcast is finished, and is one term."""
    if operand.size < result_size or TERMS not in operand.notes:
        reach = operand.reach()
        return (reach != 0).astype(np.float64), reach
    mass = mass_of(operand)
    return terms_of(operand, mass), mass


@rule(np.negative)
def negative(x: Any) -> Bounded:
    x = lift(x)
    return _with_same_error(-x.value, x)


@rule(np.positive, np.conjugate)
def positive(x: Any) -> Bounded:
    return lift(x).copy()


@rule(np.absolute, np.fabs)
def absolute(x: Any) -> Bounded:
    x = lift(x)
    result = _with_same_error(np.abs(x.value), x)
    result.notes.pop(TERMS, None)
    result.notes.pop(MASS, None)
    return result


def _with_same_error(value: Array, x: Bounded) -> Bounded:
    result = build(value, x.radius.copy(order="K"), (x,))
    result.facts = x.facts.copy()
    result.dtype = x.dtype
    result.notes = {name: laid_out_like(result.value, note.copy(order="K")) for name, note in x.notes.items()}
    return result


@rule(np.multiply)
def multiply(a: Any, b: Any) -> Bounded:
    a, b = lift_all(a, b)
    if common_type((a, b)).kind == "b":
        return np.logical_and(a, b)
    context = current()
    value = a.value * b.value
    reach_a, reach_b = a.reach(), b.reach()
    reach = reach_a * reach_b

    if a.dtype.kind == "b" or b.dtype.kind == "b":
        radius = np.zeros(value.shape)  # A mask only selects.
    else:
        radius = (MULTIPLY_ERROR * context.u) * reach + np.minimum(reach, context.tiny)
    is_cut = context.compute == TF32 and a.ndim > 0 and b.ndim > 0
    if is_cut:
        radius = radius + TF32_ERROR * reach
    if not a.facts.exact:
        radius = radius + a.radius * reach_b
    if not b.facts.exact:
        radius = radius + np.abs(a.value) * b.radius
    if ONE_PASS in a.notes and ONE_PASS in b.notes:
        radius = radius + np.sqrt(a.notes[ONE_PASS] * b.notes[ONE_PASS])
    if np.isnan(radius.max(initial=0)):
        # An exact 0 times a finite number is 0, however wide that number's interval is.
        radius = np.where(((reach_a == 0) & (reach_b == np.inf)) | ((reach_b == 0) & (reach_a == np.inf)), 0.0, radius)

    result = rounded(value, radius, (a, b))
    result.facts.exponential = a.facts.exponential or b.facts.exponential
    result.facts.is_reduction = (a.facts.is_reduction and b.ndim == 0) or (b.facts.is_reduction and a.ndim == 0)
    result.facts.is_spread = a.facts.is_deviation and b.facts.is_deviation
    is_sum_a = TERMS in a.notes and a.size == result.size
    is_sum_b = TERMS in b.notes and b.size == result.size
    if is_sum_a and not is_sum_b:
        note_sum(result, a.notes[TERMS] * (reach_b != 0), a.notes[MASS] * reach_b)
    elif is_sum_b and not is_sum_a:
        note_sum(result, b.notes[TERMS] * (reach_a != 0), b.notes[MASS] * reach_a)
    if a.facts.whole is not None and b.facts.whole is not None and (not is_cut or tf32_holds(a, b)):
        if a.facts.whole > 0 or b.facts.whole > 0:
            mark_whole(result, whole_size(a) * whole_size(b))
        elif largest_magnitude(value) <= context.exact_limit:
            result.facts.whole = 0.0
    return keep_integers(result, (a, b))


def tf32_holds(*factors: Bounded) -> bool:
    """Returns whether cutting these whole numbers to tf32 leaves them as they are."""
    return all(whole_size(factor) <= 2**TF32.precision for factor in factors)


@rule(np.square)
def square(x: Any) -> Bounded:
    return multiply(x, x)


@rule(np.divide)
def divide(a: Any, b: Any) -> Bounded:
    is_count = isinstance(b, int | float | np.number) and b > 1 and float(b).is_integer()
    a, b = lift_all(a, b)
    context = current()
    value = a.value / b.value
    size = np.abs(value)
    divisor = np.abs(b.value)

    if b.facts.exact:
        least_divisor = divisor
        inherited = a.radius / divisor
    else:
        least_divisor = np.where(divisor > b.radius, divisor - b.radius, np.nan)
        inherited = (a.radius + size * b.radius) / least_divisor
    reach = size + inherited
    radius = inherited + (DIVIDE_ERROR * context.u) * reach + np.minimum(reach, context.tiny)
    if not divisor.max(initial=0) * context.tiny <= 1:
        # A kernel may multiply by the reciprocal, and that may be flushed to 0.
        radius = np.where(divisor * context.tiny > 1, radius + reach, radius)

    if b.facts.is_logistic:
        # Where exp(-x) is far past overflowing, a kernel divides by infinity, or takes another route to almost 0.
        radius = np.where(np.sqrt(divisor) > context.largest, a.reach() / context.largest + context.tiny, radius)
    if b.facts.is_logistic and not context.strict:
        # This is a / (1 + exp(-x)), or exp(x) / (1 + exp(x)).
        radius = radius + (SIGMOID_ERROR * context.u) * (1.0 if a.facts.exponential else a.reach())

    is_sum = TERMS in a.notes and a.size == value.size
    if is_sum:
        terms = a.notes[TERMS].copy()
        mass = a.notes[MASS] / least_divisor
        if is_count:
            # A running mean, as in Welford's method, is rounded at every element, even at those that are 0. Those
            # errors have no common sign, so they grow with the root of the count.
            radius = radius + (ADD_ERROR * context.u * math.sqrt(divisor)) * mass

    # A divisor below every subnormal number is 0, or a constant such as 1e-300 that stands for "just above 0".
    is_pole = (divisor <= context.tiny * context.u) & (b.radius <= divisor / 2) & (np.abs(a.value) > a.radius)
    result = rounded(value, radius, (a, b), pole=is_pole)
    result.facts.exponential = a.facts.exponential
    result.facts.is_reduction = a.facts.is_reduction and is_sum
    if is_sum:
        note_sum(result, terms, mass)
    return result


@rule(np.reciprocal)
def reciprocal(x: Any) -> Bounded:
    return divide(1.0, x)


@rule(np.deg2rad, np.radians)
def radians(x: Any) -> Bounded:
    return multiply(x, math.pi / 180)


@rule(np.rad2deg, np.degrees)
def degrees(x: Any) -> Bounded:
    return multiply(x, 180 / math.pi)
