"""Rules for roots, powers, exponentials, logarithms and trigonometry.

Each passes its operand's radius on through the ends of the interval, and adds what a fast intrinsic may be off by.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..dtypes import Array
from .arithmetic import SIGMOID_ERROR, divide, multiply
from .bounded import Bounded
from .context import RUNNING, current
from .dispatch import RULES, rule
from .error_function import plain_erf
from .results import lift, lift_all, rounded

# Each in u.
ROOT_ERROR = 4
"""Relative: 2 ulp."""
EXP_ERROR = 4
"""Relative: the hardware's exp2 is within 2 ulp."""
ARGUMENT_ERROR = 2
"""For each unit of the argument, which a fast intrinsic first multiplies by a rounded constant."""
FUNCTION_ERROR = 8
"""For the other functions: 4 ulp, and as an absolute error a little more than the 2^-21.4 of fast logs and sines."""

_LARGEST_EXPONENT = 1100.0
"""Beyond this an exponential is 0 or infinite even in float64. It keeps -inf from making a radius NaN."""


def _through(function: Callable[[Array], Array], x: Bounded, least: float | None = None) -> tuple[Array, Array]:
    """Returns a monotonic function's values and the radii that it passes on. It is defined from `least` upwards."""
    value = function(x.value)
    if x.facts.exact:
        return value, x.radius
    low, high = x.ends()
    if least is not None:
        low = np.maximum(low, least)
    return value, np.maximum(np.abs(function(high) - value), np.abs(value - function(low)))


@rule(np.sqrt)
def sqrt(x: Any) -> Bounded:
    x = lift(x)
    value, radius = _through(np.sqrt, x, least=0.0)
    return rounded(value, radius + (ROOT_ERROR * current().u) * (value + radius), (x,))


@rule(np.cbrt)
def cbrt(x: Any) -> Bounded:
    x = lift(x)
    value, radius = _through(np.cbrt, x)
    return rounded(value, radius + (FUNCTION_ERROR * current().u) * (np.abs(value) + radius), (x,))


@rule(np.hypot)
def hypot(a: Any, b: Any) -> Bounded:
    return sqrt(multiply(a, a) + multiply(b, b))


def _exp_error(x: Bounded) -> Array:
    """Returns the relative error of a fast exponential."""
    return (EXP_ERROR + ARGUMENT_ERROR * np.minimum(x.reach(), _LARGEST_EXPONENT)) * current().u


def _exponential(function: np.ufunc, x: Any) -> Bounded:
    x = lift(x)
    value, radius = _through(function, x)
    reach = value + radius
    context = current()
    radius = radius + _exp_error(x) * reach + np.minimum(reach, context.tiny)
    if x.facts.is_logistic and not context.strict:
        radius = radius + SIGMOID_ERROR * context.u  # This is a sigmoid, written as exp(-logaddexp(0, -x)).
    result = rounded(value, radius, (x,))
    result.facts.exponential = True
    result.facts.has_tail = True
    return result


@rule(np.exp)
def exp(x: Any) -> Bounded:
    return _exponential(np.exp, x)


@rule(np.exp2)
def exp2(x: Any) -> Bounded:
    return _exponential(np.exp2, x)


def _near_zero_allowance() -> float:
    """Returns 1 if kernels may write exp(x) - 1 for expm1 and log(1 + x) for log1p, and 0 under `strict`."""
    return 0.0 if current().strict else 1.0


@rule(np.expm1)
def expm1(x: Any) -> Bounded:
    x = lift(x)
    value, radius = _through(np.expm1, x)
    own = _exp_error(x) * (np.maximum(value, 0) + radius)
    own = own + (FUNCTION_ERROR * current().u) * (np.abs(value) + _near_zero_allowance())
    return rounded(value, radius + own, (x,))


def _logarithm(function: np.ufunc, x: Any, pole: float, absolute: float) -> Bounded:
    x = lift(x)
    value, radius = _through(function, x)
    own = (FUNCTION_ERROR * current().u) * (np.abs(value) + radius + absolute)
    result = rounded(value, radius + own, (x,), pole=(x.value == pole) & (x.radius == 0))
    result.facts.has_tail = False  # The absolute error above already covers it.
    return result


@rule(np.log)
def log(x: Any) -> Bounded:
    return _logarithm(np.log, x, pole=0.0, absolute=1.0)


@rule(np.log2)
def log2(x: Any) -> Bounded:
    return _logarithm(np.log2, x, pole=0.0, absolute=1.0)


@rule(np.log10)
def log10(x: Any) -> Bounded:
    return _logarithm(np.log10, x, pole=0.0, absolute=1.0)


@rule(np.log1p)
def log1p(x: Any) -> Bounded:
    return _logarithm(np.log1p, x, pole=-1.0, absolute=_near_zero_allowance())


def _log_of_sum(function: np.ufunc, a: Any, b: Any) -> Bounded:
    a, b = lift_all(a, b)
    value = function(a.value, b.value)
    # The function is convex and rises with both operands, so it moves furthest when both rise.
    radius = function(a.ends()[1], b.ends()[1]) - value
    own = ((FUNCTION_ERROR + EXP_ERROR) * current().u) * (np.abs(value) + radius + 1)
    result = rounded(value, radius + own, (a, b))
    result.facts.is_logistic = a.ndim == 0 or b.ndim == 0
    return result


@rule(np.logaddexp)
def logaddexp(a: Any, b: Any) -> Bounded:
    return _log_of_sum(np.logaddexp, a, b)


@rule(np.logaddexp2)
def logaddexp2(a: Any, b: Any) -> Bounded:
    return _log_of_sum(np.logaddexp2, a, b)


def _saturating(function: Callable[[Array], Array], x: Any) -> Bounded:
    x = lift(x)
    value, radius = _through(function, x)
    result = rounded(value, radius + FUNCTION_ERROR * current().u, (x,))
    result.facts.has_tail = True
    return result


@rule(np.tanh)
def tanh(x: Any) -> Bounded:
    return _saturating(np.tanh, x)


def erf(x: Any) -> Any:
    """Returns the error function of each element. NumPy has none."""
    if hasattr(x, "erf"):  # A tensor of PyTorch.
        return x.erf()
    if isinstance(x, Bounded) or (RUNNING.get() is not None and np.ndim(x) > 0):
        return _saturating(plain_erf, x)
    return plain_erf(np.asarray(x, dtype=np.float64))[()]


@rule(np.sinh)
def sinh(x: Any) -> Bounded:
    x = lift(x)
    value, radius = _through(np.sinh, x)
    own = (_exp_error(x) + EXP_ERROR * current().u) * np.cosh(x.reach())
    return rounded(value, radius + own, (x,))


@rule(np.cosh)
def cosh(x: Any) -> Bounded:
    x = lift(x)
    value, greatest = np.cosh(x.value), np.cosh(x.reach())
    own = (_exp_error(x) + EXP_ERROR * current().u) * greatest
    return rounded(value, greatest - value + own, (x,))


def _wave(function: np.ufunc, slope: np.ufunc, x: Any) -> Bounded:
    x = lift(x)
    radius = (FUNCTION_ERROR + ARGUMENT_ERROR * x.reach()) * current().u
    if not x.facts.exact:
        radius = radius + np.abs(slope(x.value)) * x.radius + x.radius * x.radius / 2
    return rounded(function(x.value), radius, (x,))


@rule(np.sin)
def sin(x: Any) -> Bounded:
    return _wave(np.sin, np.cos, x)


@rule(np.cos)
def cos(x: Any) -> Bounded:
    return _wave(np.cos, np.sin, x)


@rule(np.tan)
def tan(x: Any) -> Bounded:
    return divide(sin(x), cos(x))


def _register_inverse(function: np.ufunc) -> None:
    def inverse(x: Any) -> Bounded:
        x = lift(x)
        value, radius = _through(function, x)
        return rounded(value, radius + (FUNCTION_ERROR * current().u) * (np.abs(value) + radius + 1), (x,))

    RULES[function] = inverse


for _function in (np.arcsin, np.arccos, np.arctan, np.arcsinh, np.arccosh, np.arctanh):
    _register_inverse(_function)


@rule(np.arctan2)
def arctan2(y: Any, x: Any) -> Bounded:
    y, x = lift_all(y, x)
    value = np.arctan2(y.value, x.value)
    moved = np.hypot(y.radius, x.radius)
    radius = np.where(moved == 0, 0.0, np.arcsin(moved / np.hypot(y.value, x.value)))
    may_cross_cut = (x.value < 0) & (y.radius > 0) & (np.abs(y.value) <= y.radius)
    radius = np.where(may_cross_cut, 2 * math.pi, radius)
    return rounded(value, radius + (FUNCTION_ERROR * current().u) * (np.abs(value) + 1), (y, x))


@rule(np.power, np.float_power)
def power(base: Any, exponent: Any) -> Bounded:
    base, exponent = lift_all(base, exponent)
    if exponent.ndim == 0 and exponent.facts.exact:
        if exponent.value == 1:
            return base.copy()
        if exponent.value == 2:
            return multiply(base, base)

    context = current()
    value = np.power(base.value, exponent.value)
    low, high = base.ends()
    exponents = exponent.final_ends()
    may_be_zero = (low <= 0) & (high >= 0)
    # A fractional power is defined from 0 upwards, as a root is.
    is_fraction = (exponents[0] != exponents[1]) | (exponent.value != np.rint(exponent.value))
    low = np.where(is_fraction & may_be_zero, 0.0, low)

    # The extremes lie at the corners, or at a base of 0.
    radius = np.zeros(value.shape)
    for corner in (low, high, np.where(may_be_zero, 0.0, low)):
        for each in exponents[:1] if exponent.facts.exact else exponents:
            radius = np.maximum(radius, np.abs(np.power(corner, each) - value))

    # A fast power is exp2(exponent * log2(base)), so the logarithm's error is multiplied by the exponent.
    logarithm = np.minimum(np.abs(np.log(base.reach())), _LARGEST_EXPONENT)
    relative = (FUNCTION_ERROR + exponent.reach() * (EXP_ERROR + (EXP_ERROR + ARGUMENT_ERROR) * logarithm)) * context.u
    reach = np.abs(value) + radius
    radius = radius + relative * reach + np.minimum(reach, context.tiny)
    return rounded(value, radius, (base, exponent), pole=base.reach() == 0)
