"""Gated linear units: an activation of the gate, times the value."""

import math

import numpy as np

from .derived import erf, may_round
from .dtypes import Array


def glu(algorithm: str, gate: Array, up: Array) -> Array:
    """Returns activation(gate) * up. Many kernels round the activation first, as two separate kernels would."""
    return may_round(gate * _share_let_through(algorithm, gate)) * up


def _share_let_through(algorithm: str, x: Array) -> Array:
    if algorithm == "gelu":
        return 0.5 * (1 + erf(x / math.sqrt(2)))
    if algorithm == "gelu_tanh":
        return 0.5 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x)))
