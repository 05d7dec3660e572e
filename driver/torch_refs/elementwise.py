"""Rules for the operations that work on each element: arithmetic, functions, comparisons and activations."""

import math
from typing import Any

import numpy as np
import torch

from ..refs.derived import NoRuleError, erf
from ..refs.derived.results import lift
from .table import rule
from .tensors import rounded

_OF_ONE = {
    **{name: getattr(np, name) for name in ("sqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "deg2rad", "rad2deg")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("floor", "ceil", "trunc", "signbit", "logical_not")},
    **{name: getattr(np, name) for name in ("isnan", "isinf", "isfinite", "isposinf", "isneginf")},
    "sign sgn": np.sign,
    "round": np.rint,
    "bitwise_not": np.invert,
    "erf": erf,
    "erfc": lambda x: 1 - erf(x),
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "square": lambda x: x * x,
    "frac": lambda x: x - np.trunc(x),
}
_OF_TWO = {
    "mul.Tensor mul.Scalar": np.multiply,
    "atan2": np.arctan2,
    "hypot": np.hypot,
    "logaddexp": np.logaddexp,
    "logaddexp2": np.logaddexp2,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
    "copysign.Tensor copysign.Scalar": np.copysign,
    "bitwise_and.Tensor bitwise_and.Scalar": np.bitwise_and,
    "bitwise_or.Tensor bitwise_or.Scalar": np.bitwise_or,
    "bitwise_xor.Tensor bitwise_xor.Scalar": np.bitwise_xor,
    "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar __lshift__.Tensor __lshift__.Scalar": np.left_shift,
    "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar __rshift__.Tensor __rshift__.Scalar": np.right_shift,
}
_OF_TWO_IN_ONE_TYPE = {
    "eq.Tensor eq.Scalar": np.equal,
    "ne.Tensor ne.Scalar": np.not_equal,
    "lt.Tensor lt.Scalar": np.less,
    "le.Tensor le.Scalar": np.less_equal,
    "gt.Tensor gt.Scalar": np.greater,
    "ge.Tensor ge.Scalar": np.greater_equal,
    "pow.Tensor_Tensor pow.Scalar pow.Tensor": np.power,
    "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor": np.remainder,
    "fmod.Tensor fmod.Scalar": np.fmod,
    "floor_divide floor_divide.Tensor floor_divide.Scalar": np.floor_divide,
}
_CHOICES = {"maximum": np.maximum, "minimum": np.minimum, "fmax": np.fmax, "fmin": np.fmin}

for _names, _function in _OF_ONE.items():
    rule(_names)(lambda x, function=_function: function(x))
for _names, _function in _OF_TWO.items():
    rule(_names)(lambda a, b, function=_function: function(a, b))
for _names, _function in _OF_TWO_IN_ONE_TYPE.items():
    rule(_names, converts_numbers=True)(lambda a, b, function=_function: function(a, b))
for _names, _function in _CHOICES.items():
    rule(_names, selects=True)(lambda a, b, function=_function: function(a, b))


def scaled(x: Any, factor: Any) -> Any:
    """Returns x times a factor such as `alpha`. The default of 1 is no multiplication."""
    return x if type(factor) is int and factor == 1 else np.multiply(factor, lift(x))


@rule("add.Tensor add.Scalar", converts_numbers=True)
def add(a: Any, b: Any, alpha: Any = 1) -> Any:
    return a + scaled(b, alpha)


@rule("sub.Tensor sub.Scalar", converts_numbers=True)
def subtract(a: Any, b: Any, alpha: Any = 1) -> Any:
    return a - scaled(b, alpha)


@rule("rsub.Tensor rsub.Scalar", converts_numbers=True)
def subtract_from(a: Any, b: Any, alpha: Any = 1) -> Any:
    return b - scaled(a, alpha)


@rule("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode")
def divide(a: Any, b: Any, *, rounding_mode: str | None = None) -> Any:
    if rounding_mode == "floor":
        return a // b
    if rounding_mode == "trunc":
        return np.sign(a) * np.sign(b) * (abs(a) // abs(b)) if a.dtype.kind in "iu" else np.trunc(a / b)
    return a / b


@rule("pow.Tensor_Scalar", converts_numbers=True)
def power(x: Any, exponent: Any, *, element: torch.dtype) -> Any:
    """For these two exponents, PyTorch first takes the square in the tensor's type."""
    if element.itemsize < 4 and isinstance(exponent, int | float) and exponent in (3, -2):
        square = rounded(x * x, element)
        return square * x if exponent == 3 else 1 / square
    return np.power(x, exponent)


@rule("addcmul")
def add_product(x: Any, a: Any, b: Any, *, value: Any = 1) -> Any:
    return x + scaled(a, value) * b


@rule("addcdiv")
def add_quotient(x: Any, a: Any, b: Any, *, value: Any = 1) -> Any:
    return x + scaled(a, value) / b


@rule("lerp.Scalar lerp.Tensor")
def interpolate(start: Any, end: Any, weight: Any) -> Any:
    return start + weight * (end - start)


@rule("round.decimals")
def round_to_decimals(x: Any, *, decimals: int) -> Any:
    return np.round(x, decimals)


@rule("neg.default", selects=True)
def negative(x: Any) -> Any:
    return -x


@rule("abs.default", selects=True)
def absolute(x: Any) -> Any:
    return abs(x)


@rule("where.self where.ScalarSelf where.ScalarOther where.Scalar", selects=True)
def where(condition: Any, a: Any, b: Any) -> Any:
    return np.where(condition, a, b)


@rule("masked_fill.Scalar masked_fill.Tensor", selects=True)
def masked_fill(x: Any, mask: Any, value: Any) -> Any:
    return np.where(mask, value, x)


@rule("clamp clamp.Tensor clamp_min clamp_min.Tensor", selects=True)
def clamp(x: Any, least: Any = None, greatest: Any = None) -> Any:
    return np.clip(x, least, greatest)


@rule("clamp_max clamp_max.Tensor", selects=True)
def clamp_from_above(x: Any, greatest: Any) -> Any:
    return np.minimum(x, greatest)


@rule("nan_to_num")
def nan_to_num(x: Any, nan: Any = None, posinf: Any = None, neginf: Any = None, *, element: torch.dtype) -> Any:
    if not element.is_floating_point:
        return x
    largest = torch.finfo(element).max
    return np.nan_to_num(
        x, nan=nan or 0.0, posinf=largest if posinf is None else posinf, neginf=-largest if neginf is None else neginf
    )


# Activations, in the forms that the built-in operators have.


@rule("relu.default", selects=True)
def relu(x: Any) -> Any:
    return np.maximum(x, 0)


@rule("hardtanh", selects=True)
def hardtanh(x: Any, least: Any = -1, greatest: Any = 1) -> Any:
    return np.clip(x, least, greatest)


@rule("leaky_relu", converts_numbers=True)
def leaky_relu(x: Any, slope: Any = 0.01) -> Any:
    return np.where(x > 0, x, slope * x)


@rule("sigmoid")
def sigmoid(x: Any) -> Any:
    return np.exp(log_sigmoid(x))


@rule("log_sigmoid")
def log_sigmoid(x: Any) -> Any:
    return -np.logaddexp(0.0, -x)


@rule("silu")
def silu(x: Any) -> Any:
    return x * sigmoid(x)


@rule("glu.default")
def gated(x: Any, dim: int = -1) -> Any:
    values, gates = np.split(x, 2, dim)
    return values * sigmoid(gates)


@rule("hardsigmoid")
def hardsigmoid(x: Any) -> Any:
    return np.clip(x + 3, 0, 6) / 6


@rule("hardswish")
def hardswish(x: Any) -> Any:
    return x * hardsigmoid(x)


@rule("gelu")
def gelu(x: Any, *, approximate: str = "none") -> Any:
    if approximate == "none":
        return x * (0.5 * (1 + erf(x * math.sqrt(0.5))))
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    raise NoRuleError(f"gelu with approximate={approximate!r}")


@rule("softplus")
def softplus(x: Any, beta: Any = 1, threshold: Any = 20) -> Any:
    steep = scaled(x, beta)
    smooth = np.logaddexp(0.0, steep)
    return np.where(steep > threshold, x, smooth if beta == 1 else smooth / beta)


@rule("mish")
def mish(x: Any) -> Any:
    return x * np.tanh(np.logaddexp(0.0, x))


@rule("elu")
def elu(x: Any, alpha: Any = 1, scale: Any = 1, input_scale: Any = 1) -> Any:
    return scaled(np.where(x > 0, x, scaled(np.expm1(scaled(np.minimum(x, 0.0), input_scale)), alpha)), scale)
