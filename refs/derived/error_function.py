"""The error function for float64 arrays, which NumPy lacks: a short Taylor series around the nearest of many points."""

import functools
import math

import numpy as np

from ..dtypes import Array

_POINTS_PER_UNIT = 256
_DEGREE = 6
"""No argument is further than 1/512 from a point, so the first term that is left out is below 1e-18."""
_SATURATES_AT = 6.0
"""erf(6) is 1 in float64."""


def plain_erf(x: Array) -> Array:
    """Returns erf of each element, to within about 2e-16."""
    size = np.fmin(np.abs(x), _SATURATES_AT)
    nearest = np.rint(size * _POINTS_PER_UNIT)
    offset = size - nearest / _POINTS_PER_UNIT
    point = nearest.astype(np.intp)
    coefficients = _coefficients()
    total = coefficients[_DEGREE].take(point)
    for degree in range(_DEGREE - 1, -1, -1):
        total = total * offset + coefficients[degree].take(point)
    return np.where(np.isnan(x), np.nan, np.copysign(total, x))


@functools.cache
def _coefficients() -> list[Array]:
    """Returns the Taylor coefficients of each degree, at every point."""
    points = np.arange(int(_SATURATES_AT * _POINTS_PER_UNIT) + 1) / _POINTS_PER_UNIT
    derivatives = [np.array([math.erf(point) for point in points]), 2 / math.sqrt(math.pi) * np.exp(-points * points)]
    for n in range(1, _DEGREE):
        # This is y'' = -2 x y', differentiated n - 1 times.
        derivatives.append(-2 * points * derivatives[n] - 2 * (n - 1) * derivatives[n - 1])
    return [derivative / math.factorial(n) for n, derivative in enumerate(derivatives)]
