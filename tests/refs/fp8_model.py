"""How Hopper's matrix units sum products of fp8, bit for bit. The bound in refs/fp8_units.py follows from this."""

import numpy as np
from hipdriver.refs.dtypes import Array, DType
from hipdriver.refs.fp8_units import FRACTION_BITS, _lifted

INSTRUCTION_TERMS = 32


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
