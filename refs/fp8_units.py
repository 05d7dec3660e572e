"""What Hopper's matrix units can lose of a sum of fp8 products. docs/numerics.md has the measurement."""

import math

import numpy as np

from .dtypes import FP8_FAST, Array, DType

FRACTION_BITS = 13
"""What an instruction keeps below the leading bit of its largest term."""
PROMOTION_TERMS = 128
"""Without fast accumulation, libraries move the units' sum to an f32 one after this many terms."""
EXACT_BELOW = 2.0 ** (FRACTION_BITS + 1)
"""The units lose nothing of whole numbers whose magnitudes add up to less than this."""
_FEWEST_INSTRUCTION_TERMS = 16
"""Hopper's units align 32 terms at a time, and Ada's are reported to align half as many."""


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
