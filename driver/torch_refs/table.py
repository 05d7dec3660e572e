"""The rules for ATen operations, by name."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Rule:
    """An operation in NumPy. It returns new values or views, and never writes to its operands.

    It gets the operation's own arguments, with an array for each tensor. The types of the results are PyTorch's, so it
    need not convert them. It may return NotImplemented, which leaves the call to PyTorch's decomposition.
    """

    function: Callable[..., Any]
    keywords: frozenset[str]
    """The names of its parameters. One named `element` gets the type of the first tensor."""
    selects: bool
    """Each result is an operand's element, but for its sign. Rounding before the operation is then rounding after."""
    converts_numbers: bool
    """PyTorch may convert a Python number among the operands to the tensors' type."""
    is_product: bool
    """It is a sum of products, for which PyTorch is very slow in 16 bits on many CPUs."""


RULES: dict[str, Rule] = {}
"""By operation and overload, such as `add.Tensor`. A rule also serves the form that works in place."""


def rule(
    names: str, *, selects: bool = False, converts_numbers: bool = False, is_product: bool = False
) -> Callable[[_Function], _Function]:
    """Returns a decorator that registers a function for each of the names. The overload `default` may be left off."""

    def register(function: _Function) -> _Function:
        keywords = frozenset(inspect.signature(function).parameters)
        for name in names.split():
            key = name if "." in name else f"{name}.default"
            RULES[key] = Rule(function, keywords, selects, converts_numbers, is_product)
        return function

    return register
