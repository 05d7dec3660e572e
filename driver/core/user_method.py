"""Calling one method of a user's operator, and checking what it returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from ..refs.dtypes import Array, is_from_ml_dtypes
from .errors import PluginError
from .torch_methods import require_torch, suggests_torch
from .user_code import guarded

T = TypeVar("T")


@dataclass(frozen=True)
class UserMethod:
    """Every mistake in the method becomes a PluginError that names the user's file and line."""

    method: Callable[..., Any]
    label: str
    """Such as rmsnorm.reference."""
    class_line: str
    """Where the class is defined, for a method that has no line of its own."""
    takes_tensors: bool = False
    """It is written in PyTorch."""

    def __call__(self, *arguments: Any) -> Any:
        """Returns what the method makes of arrays, as arrays."""
        if not self.takes_tensors:
            return self.call_as_given(*arguments)
        require_torch(self.label)
        from ..torch_refs.plain import call_on_tensors

        return self.on_its_behalf(lambda: call_on_tensors(self.call_as_given, *arguments))

    def in_either_library(self, use: "Callable[[UserMethod], T]") -> T:
        """Returns what `use` makes of the method. One that fails on arrays as PyTorch's code would is given tensors."""
        try:
            return use(self)
        except PluginError as error:
            if self.takes_tensors or not (error.__cause__ and suggests_torch(error.__cause__)):
                raise
        return use(replace(self, takes_tensors=True))

    def call_as_given(self, *arguments: Any) -> Any:
        with guarded(self.label), np.errstate(all="ignore"):
            try:
                return self.method(*arguments)
            except TypeError as error:
                was_entered = error.__traceback__ is not None and error.__traceback__.tb_next is not None
                if was_entered:
                    raise
                raise self.mistake(f"does not take the {len(arguments)} arguments that it is given") from None

    def on_its_behalf(self, work: Callable[[], T]) -> T:
        """Returns the result of work on what the method returns. An error in that work is the method's mistake."""
        with guarded(self.label, self._place), np.errstate(all="ignore"):
            return work()

    def checked_array(
        self, returned: Any, shape: tuple[int, ...], *, may_broadcast: bool = False, name: str = ""
    ) -> Array:
        """Returns a copy of what the method returned, which must be an array of numbers of this shape."""
        values = np.asarray(returned)
        if values.dtype.kind not in "biufc" and not is_from_ml_dtypes(values):
            raise self.mistake(f"returned {type(returned).__name__}, not an array of numbers")
        wrong_shape = self.mistake(f"returned the shape {values.shape}, where {name or 'the output'} needs {shape}")
        is_one_element = values.size == 1 and math.prod(shape) == 1
        if not (may_broadcast or is_one_element or values.shape == shape):
            raise wrong_shape
        try:
            return np.array(np.broadcast_to(values.squeeze() if values.size == 1 else values, shape))
        except ValueError:
            raise wrong_shape from None

    def mistake(self, what: str) -> PluginError:
        """Returns the error for something that the method did. `what` follows the method's name in the message."""
        return PluginError(f"{self._place}: {self.label} {what}")

    @property
    def _place(self) -> str:
        code = getattr(self.method, "__code__", None)
        return f"{code.co_filename}:{code.co_firstlineno}" if code else self.class_line
