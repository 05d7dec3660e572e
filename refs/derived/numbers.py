"""A problem's numbers, such as an optimiser's beta, as a reference sees them.

A kernel computes `1 - beta**step` in its own compute type, where the subtraction magnifies the power's rounding. So
arithmetic on these numbers is followed too. They stay Python floats, so that `if`, `int` and `math` take them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .bounded import Bounded
from .results import lift


def _operator(ufunc: np.ufunc, *, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Number", *others: Any) -> Any:
        if not all(isinstance(other, int | float | np.generic | np.ndarray | Bounded) for other in others):
            return NotImplemented
        return ufunc(*others, self) if is_reflected else ufunc(self, *others)

    return method


class Number(float):
    """A float that knows the radius of the arithmetic that made it."""

    bounded: Bounded | None = None
    """None for a number as it was given, which `lift` takes for a constant."""

    __add__, __radd__ = _operator(np.add), _operator(np.add, is_reflected=True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, is_reflected=True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, is_reflected=True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, is_reflected=True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, is_reflected=True)
    __neg__ = _operator(np.negative)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        lifted = [lift(each) if isinstance(each, Number) else each for each in operands]
        result = getattr(ufunc, method)(*lifted, **options)
        is_of_numbers = not any(isinstance(each, Bounded) for each in operands)
        if is_of_numbers and isinstance(result, Bounded) and result.ndim == 0 and result.dtype.kind == "f":
            number = Number(result.value)
            number.bounded = result
            return number
        return result
