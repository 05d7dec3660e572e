"""One run of a reference on arrays that carry an error radius, from its inputs to what a kernel must store."""

from contextlib import ExitStack
from types import TracebackType
from typing import Any

import numpy as np

from ..accuracy import Expected
from ..dtypes import F32, Array, DType
from . import axes
from .bounded import FLOAT, INTEGER, Bounded
from .context import RUNNING, Context, NoRuleError
from .creation import is_tracked
from .numbers import Number
from .results import exact, lift, refuse_if_computed_outside
from .stand_ins import standing_in

TAIL_ERROR = 8
"""In u, times a row's root mean square. Right SiLU kernels need it in the far tail, where the result is near 0."""
_PRODUCT_SPEEDUP = 40
"""Measured on one core: about 0.5 ns for an operation of a matrix product, and 20 ns for any other."""
_MASK_SIZE = 1e4
"""The smallest magnitude in common use as a mask. Such elements say nothing of a row's scale."""


class Derivation:
    """Derives the error bounds of one run of a reference, or of one block of it.

    Call the reference inside `with derivation:`, on arrays from `input`, and give what it returns to `expected`.
    Several threads can each run their own at once. Making an intermediate array of more than `most_elements` raises
    MemoryError before it is allocated.
    """

    def __init__(self, element: DType, compute: DType, strict: bool = False, most_elements: int | None = None) -> None:
        self._context = Context(element, compute, strict, most_elements)
        self._exits: list[ExitStack] = []

    @property
    def summed_axes(self) -> dict[str, frozenset[int]]:
        """For each input, those of its axes along which values that came from it were added up. A best effort."""
        return self._context.summed_axes

    @property
    def operations(self) -> int:
        """The operations on elements so far. A matrix product counts 2 m n k."""
        return self._context.operations

    @property
    def effort(self) -> int:
        """The same count, but with those of matrix products weighed by how much quicker they are."""
        return self.operations - self._context.product_operations + self._context.product_operations // _PRODUCT_SPEEDUP

    @property
    def largest_array(self) -> int:
        """The number of elements in the largest intermediate array so far."""
        return self._context.largest_array

    def __enter__(self) -> "Derivation":
        exits = ExitStack()
        exits.callback(RUNNING.reset, RUNNING.set(self._context))
        exits.enter_context(np.errstate(all="ignore"))
        exits.enter_context(standing_in())
        self._exits.append(exits)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._exits.pop().close()
        # NumPy reports a refused `plain[i] = x` as a ValueError of its own, which hides the reason.
        if isinstance(error, ValueError) and isinstance(error.__cause__, NoRuleError):
            raise NoRuleError("an assignment to an element of a plain array", error.__cause__.advice).with_traceback(
                traceback
            ) from None

    def input(self, name: str, values: Array) -> Any:
        """Returns a copy of an input for the reference to work on. Its values are exact."""
        if values.dtype.kind == "c":
            raise NoRuleError("complex numbers", "give the operator an `accuracy`")
        seen_as = INTEGER if values.dtype.kind in "iu" else FLOAT
        with np.errstate(invalid="ignore"):
            array = exact(values.astype(np.float64, order="C"), self._context, seen_as)
        array.origins = axes.of_input(name, values.ndim)
        self._context.summed_axes.setdefault(name, frozenset())
        return array

    def number(self, value: float) -> float:
        """Returns one of the problem's numbers, such that arithmetic on it inside the reference keeps a radius."""
        return Number(value)

    def expected(self, returned: Any, dtype: DType) -> Expected:
        """Returns the values and bounds of an output of type `dtype`. A value of NaN is not judged."""
        if not is_tracked(returned):
            return self._expected_of_plain(np.asarray(returned))
        with self:
            array = lift(returned)
            value = np.array(array.value, order="C")
            if array.facts.exact or array.facts.whole is not None:
                return Expected(value, 0.0)
            bound = np.array(array.radius, order="C")
            if array.facts.has_tail and dtype.kind != "int":
                bound += self._tail_allowance(array)
            is_unknown = ~np.isfinite(bound) | np.isnan(value)
            value[is_unknown] = np.nan
            bound[is_unknown] = 0.0
            return Expected(value, bound)

    def _expected_of_plain(self, values: Array) -> Expected:
        if values.dtype.kind in "biu":
            return Expected(values.astype(np.int64), 0.0)  # float64 would round an i64.
        if values.dtype.kind == "c":
            raise NoRuleError("complex numbers", "give the operator an `accuracy`")
        value = values.astype(np.float64)
        if not np.array_equal(F32.round(value), value, equal_nan=True):
            refuse_if_computed_outside(self._context)
        return Expected(value, 0.0)

    def _tail_allowance(self, array: Bounded) -> Array:
        """Returns the absolute error that each inexact element may have besides its radius, from its row's scale."""
        counts = (np.abs(array.value) < _MASK_SIZE) & np.isfinite(array.radius)
        row = (-1,) if array.ndim > 0 else ()
        squares = np.where(counts, np.square(array.value), 0.0).sum(row, keepdims=True)
        scale = np.sqrt(squares / np.maximum(counts.sum(row, keepdims=True), 1))
        return np.where(array.radius > 0, TAIL_ERROR * self._context.u * scale, 0.0)
