"""The accuracy that a custom operator declares: exact, so many ulp, or a bound built from these helpers."""

from dataclasses import dataclass

import numpy as np

from .dtypes import Array, DType, widen


@dataclass(frozen=True)
class Ulps:
    count: float

    def bound(self, value: Array, dtype: DType) -> Array | float:
        """Returns the bound before the rounding to the output type, which accounts for the first half ulp."""
        if self.count <= 0.5:
            return 0.0
        ulp = 1.0 if dtype.kind == "int" else dtype.part.ulp(np.abs(value))
        return (self.count - 0.5) * ulp


EXACT = Ulps(0)
"""The right value, rounded once to nearest."""


def ulps(count: float) -> Ulps:
    """Returns the accuracy that allows no more distance from the right value than `count` units in the last place."""
    if not 0.5 <= count < float("inf"):
        raise ValueError(f"{count} ulp cannot be met: rounding alone costs 0.5")
    return Ulps(float(count))


@dataclass(frozen=True)
class Rounding:
    """What an `accuracy` method builds its bound from. The compute type is f32 for narrower floats, unless declared."""

    u: float
    """The largest relative error of one operation in the compute type."""
    tiny: float
    """What one operation may lose by flushing a subnormal result."""

    def sum(self, terms: Array, axis: int | tuple[int, ...] | None = -1, *, keepdims: bool = False) -> Array:
        """Returns the error of adding `terms` in any order, each having taken a few roundings to make."""
        count = np.count_nonzero(terms, axis=axis, keepdims=keepdims)
        return self._error(count, np.abs(widen(terms)).sum(axis=axis, keepdims=keepdims))

    def matmul(self, a: Array, b: Array) -> Array:
        """Returns the error of a @ b, with the products added in any order."""
        return self._error((a != 0).astype(float) @ (b != 0).astype(float), np.abs(widen(a)) @ np.abs(widen(b)))

    def _error(self, count: Array | int, magnitude: Array) -> Array:
        # A term is rounded at most once in each addition, by 2u where the adder truncates as matrix units do.
        return (count + 8) * (2 * self.u * magnitude + self.tiny)
