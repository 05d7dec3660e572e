"""One call of a Python function, described without PyTorch."""

import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from ...core.interface import Number
from ...core.target import Target
from ...refs.dtypes import DType

_USUAL_ARCH = "sm_90"


class View(NamedTuple):
    """A tensor that starts at a buffer's first element. The strides count elements."""

    buffer: str
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_output: bool = False


class Numbers(NamedTuple):
    """A tuple, such as the padding along each axis."""

    values: tuple[Number, ...]


Value: TypeAlias = View | Numbers | Number | None


@dataclass(frozen=True)
class Call:
    positional: tuple[Value, ...]
    named: tuple[tuple[str, Value], ...]
    turn: int
    """Decides which of its configurations an autotuned kernel is given."""

    @property
    def views(self) -> list[View]:
        return [each for each in (*self.positional, *dict(self.named).values()) if isinstance(each, View)]

    def make(self, function: Callable[..., Any], tensors: Mapping[View, Any]) -> Any:
        """Returns what the function does. `tensors` has a tensor for each view."""

        def argument(value: Value) -> Any:
            if isinstance(value, View):
                return tensors[value]
            return value.values if isinstance(value, Numbers) else value

        return function(*map(argument, self.positional), **{name: argument(value) for name, value in self.named})


def has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


def posed_as(target: Target) -> Target:
    """Returns the GPU that a function finds on this target. The plain emulator poses as Hopper."""
    return target.emulating(_USUAL_ARCH) if target.arch == "cpu" else target
