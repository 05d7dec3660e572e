"""Activation functions and their derivatives, on plain arrays or on those that carry an error radius."""

import math
from typing import NamedTuple

import numpy as np

from .derived import erf, may_round
from .dtypes import Array

_CUBIC = 0.044715
_SQRT_2_OVER_PI = math.sqrt(2 / math.pi)


def logistic(x: Array) -> Array:
    """Returns 1 / (1 + exp(-x)), in a form that overflows nowhere."""
    return np.exp(-np.logaddexp(0.0, -x))


def silu(x: Array) -> Array:
    return x * logistic(x)


def gelu(x: Array) -> Array:
    return x * _normal_distribution(x)


def gelu_tanh(x: Array) -> Array:
    return 0.5 * x * (1 + np.tanh(_gelu_angle(x)))


def _normal_distribution(x: Array) -> Array:
    return 0.5 * (1 + erf(x * math.sqrt(0.5)))


def _gelu_angle(x: Array) -> Array:
    return _SQRT_2_OVER_PI * (x + _CUBIC * x * x * x)


class Activation(NamedTuple):
    """One of the functions, with MIOpen's three parameters."""

    name: str
    alpha: float = 1.0
    beta: float = 1.0
    gamma: float = 1.0

    def value(self, x: Array) -> Array:
        match self.name:
            case "pass":
                return x
            case "logistic":
                return logistic(x)
            case "tanh":
                return self.beta * np.tanh(self.alpha * x)
            case "relu":
                return np.maximum(x, 0.0)
            case "softrelu":
                return np.logaddexp(0.0, x)
            case "abs":
                return np.abs(x)
            case "power":
                return self._power(x, self.gamma)
            case "clipped":
                return np.minimum(np.maximum(x, 0.0), may_round(self.alpha))
            case "leaky":
                return np.where(x > 0, x, may_round(self.alpha) * x)
            case "elu":
                return np.where(x > 0, x, self.alpha * np.expm1(np.minimum(x, 0.0)))
            case _:
                return {"gelu": gelu, "gelu_tanh": gelu_tanh, "silu": silu}[self.name](x)

    def gradient(self, dy: Array, x: Array) -> Array:
        """Returns dy times the derivative at x."""
        match self.name:
            case "pass":
                return dy
            case "logistic" | "tanh":  # Kernels work out y again, and then lose its small distance from 1.
                return self.gradient_from_result(dy, self.value(x))
            case "relu" | "clipped" | "leaky":
                return self.gradient_from_result(dy, x)
            case "softrelu":
                return dy * logistic(x)
            case "abs":
                return np.where(x > 0, dy, -dy)
            case "power":
                return dy * self.gamma * self.beta * self._power(x, self.gamma - 1)
            case "elu":
                return np.where(x > 0, dy, self.gradient_from_result(dy, self.value(np.minimum(x, 0.0))))
            case "gelu":
                return dy * (_normal_distribution(x) + x * np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi))
            case "gelu_tanh":
                tanh = np.tanh(_gelu_angle(x))
                angle_slope = _SQRT_2_OVER_PI * (1 + 3 * _CUBIC * x * x)
                return dy * 0.5 * (1 + tanh + x * (1 - tanh * tanh) * angle_slope)
            case _:
                gate = logistic(x)
                return dy * gate * (1 + x * (1 - gate))

    def gradient_from_result(self, dy: Array, y: Array) -> Array:
        """Returns dy times the derivative where the function is y. It is for the functions in INVERTIBLE."""
        match self.name:
            case "pass":
                return dy
            case "logistic":
                return dy * y * (1 - y)
            case "tanh":
                return dy * self.alpha * (self.beta - y * y / self.beta)
            case "relu":
                return np.where(y > 0, dy, 0.0)
            case "softrelu":
                return dy * -np.expm1(-y)
            case "clipped":
                return np.where((y > 0) & (y < may_round(self.alpha)), dy, 0.0)
            case "leaky":
                return np.where(y > 0, dy, may_round(self.alpha) * dy)
            case _:
                return np.where(y > 0, dy, dy * (y + self.alpha))

    def gradient_from_both(self, dy: Array, x: Array, y: Array) -> Array:
        """Returns the same as a kernel that has both x and y finds it, if it makes use of y."""
        if self.name == "power":
            base = self.alpha + self.beta * x
            return np.where(base > 0, dy * self.gamma * self.beta * y / np.where(base > 0, base, 1.0), 0.0)
        if self.name == "elu":
            return np.where(x > 0, dy, dy * (y + self.alpha))
        if self.name in ("logistic", "tanh", "softrelu"):
            return self.gradient_from_result(dy, y)
        return self.gradient(dy, x)

    def _power(self, x: Array, exponent: float) -> Array:
        """Returns (alpha + beta x) ** exponent, and 0 where that base is not positive."""
        base = self.alpha + self.beta * x
        return np.where(base > 0, np.where(base > 0, base, 1.0) ** exponent, 0.0)


NAMES = (
    *("pass", "logistic", "tanh", "relu", "softrelu", "abs", "power", "clipped", "leaky", "elu"),
    *("gelu", "gelu_tanh", "silu"),
)
"""The first ten are in the order of MIOpen's numbers."""
INVERTIBLE = ("relu", "pass", "logistic", "tanh", "softrelu", "clipped", "leaky", "elu")
"""The functions whose result tells their derivative."""
PARAMETERS = {
    "tanh": ("alpha", "beta"),
    "power": ("alpha", "beta", "gamma"),
    "clipped": ("alpha",),
    "leaky": ("alpha",),
    "elu": ("alpha",),
}
