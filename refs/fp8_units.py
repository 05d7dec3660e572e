"""How Hopper's matrix units sum products of fp8, and the bound that follows. docs/numerics.md has the measurement."""

import math

import numpy as np

from .dtypes import FP8_FAST, Array, DType

FRACTION_BITS = 13
"""What an instruction keeps below the leading bit of its largest term."""
INSTRUCTION_TERMS = 32
PROMOTION_TERMS = 128
"""Without fast accumulation, libraries move the units' sum to an f32 one after this many terms."""
EXACT_BELOW = 2.0 ** (FRACTION_BITS + 1)
"""The units lose nothing of whole numbers whose magnitudes add up to less than this."""
_FEWEST_INSTRUCTION_TERMS = 16
"""Ada's units are reported to align half as many terms at a time."""


def simulate(a: Array, b: Array, types: tuple[DType, DType], run: int, start: Array | float = 0.0) -> Array:
    """Returns start + a @ b as the units give it, if their sum is moved to f32 after every `run` terms."""
    total = np.zeros((len(a), b.shape[1]), np.float32)
    for first in range(0, len(b), run):
        held = np.zeros(total.shape) + (start if first == 0 else 0)
        for at in range(first, min(first + run, len(b)), INSTRUCTION_TERMS):
            depths = slice(at, at + INSTRUCTION_TERMS)
            held = _instruction(a[:, None, depths], b.T[None, :, depths], held, types)
        total += held.astype(np.float32)
    return total


def _instruction(a: Array, b: Array, held: Array, types: tuple[DType, DType]) -> Array:
    """Returns held + sum(a * b). A product counts as large as its factors' leading bits make it."""
    leading = _leading_bit(_lifted(a, types[0])) * _leading_bit(_lifted(b, types[1]))
    largest = np.maximum(leading.max(axis=-1), _leading_bit(held))
    total = _truncated(a * b, largest[..., None]).sum(axis=-1) + _truncated(held, largest)
    return _truncated(total, _leading_bit(total))


def _leading_bit(values: Array) -> Array:
    return np.where(values == 0, 0, np.ldexp(0.5, np.frexp(values)[1]))


def _truncated(values: Array, leading_bit: Array) -> Array:
    last_bit = np.where(leading_bit == 0, 1, leading_bit * 2.0**-FRACTION_BITS)
    return np.trunc(values / last_bit) * last_bit


def _lifted(values: Array, dtype: DType) -> Array:
    """Returns the magnitudes, with each subnormal one raised to the smallest normal number, whose exponent it has."""
    return np.where(values == 0, 0, np.maximum(np.abs(values), dtype.tiny))


def loss(
    a: Array, b: Array, scales: tuple[Array | float, Array | float], types: tuple[DType, DType], compute: DType
) -> Array:
    """Returns the most that the units can lose of (a * scales[0]) @ (b * scales[1]), in any order of summing.

    Each term loses less than the last bit that its instruction keeps. So does the running sum, once on its way into an
    instruction and once on its way out. That bit is at most 2^-13 of the magnitudes since the last promotion.
    """
    k = a.shape[-1]
    run = k if compute == FP8_FAST else min(k, PROMOTION_TERMS)
    terms = np.minimum(np.count_nonzero(a, axis=-1)[..., :, None], np.count_nonzero(b, axis=-2)[..., None, :])
    instructions = np.minimum(terms, math.ceil(run / _FEWEST_INSTRUCTION_TERMS))
    magnitudes = (_lifted(a, types[0]) * np.abs(scales[0])) @ (_lifted(b, types[1]) * np.abs(scales[1]))
    return (np.minimum(terms, run) + 2 * instructions) * 2.0**-FRACTION_BITS * magnitudes
