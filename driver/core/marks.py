"""Decorators for an operator's methods. They mark a method, so its name cannot collide with any of ours."""

import inspect
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])

_MARK = "_hipdriver_mark"
SAVED = "saved"
ALSO_RIGHT = "also_right"


class Marked(NamedTuple):
    method: str
    inputs: tuple[str, ...]
    """The inputs that its parameters name."""


def saved(method: Method) -> Method:
    """Marks a method that works out the input of its own name from others, such as the mean that a forward pass saved.

    Its parameters name inputs. It gets them as the kernel will, rounded to their types, but in float64.
    """
    setattr(method, _MARK, (SAVED, method.__name__))
    return method


def also_right(output: str) -> Callable[[Method], Method]:
    """Marks a method that flags the elements of an output that are right although the reference gives another value.

    Its first parameter is what the kernel wrote, and the others name inputs.
    """
    if not isinstance(output, str):
        raise ValueError("also_right needs the name of an output, as in @also_right('index')")

    def mark(method: Method) -> Method:
        setattr(method, _MARK, (ALSO_RIGHT, output))
        return method

    return mark


@lru_cache(256)
def marked(operator: type, kind: str) -> Mapping[str, Marked]:
    """Returns the methods that have this kind of mark, by the name of their tensor."""
    members = {name: member for owner in reversed(operator.__mro__) for name, member in vars(owner).items()}
    found = {}
    for name, member in members.items():
        its_kind, tensor = getattr(member, _MARK, ("", "")) if inspect.isfunction(member) else ("", "")
        if its_kind == kind:
            parameters = tuple(inspect.signature(member).parameters)
            found[tensor] = Marked(name, parameters[2:] if kind == ALSO_RIGHT else parameters[1:])
    return found
