"""Lists, ranges and tied sizes on a command line, and the grid of problems that they span."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.errors import InputError
from ..core.fields import Field
from ..core.operator import Operator
from ..core.parsing import parse_size

MAX_CASES = 10**9


@dataclass(frozen=True)
class Tie:
    """This size equals another."""

    name: str


Values = Sequence[Sequence[Any]] | Tie
"""The parts between commas. Ranges stay ranges, so they take no memory."""


def parse_values(text: str, field: Field, operator: type[Operator]) -> Values:
    if not field.is_size:
        parts = text.split(",") if field.is_choice else [text]
        return [[field.parse(part)] for part in parts]
    for name, other in operator.declared_fields.items():
        if other.is_size and text.strip() in (name, *(flag.lstrip("-") for flag in other.flags)):
            return Tie(name)
    return [parse_range(part) for part in text.split(",")]


def parse_range(text: str) -> Sequence[int]:
    """Returns the values of 7, 1:99, 1:99:7 or 64:4096:x2. Both ends are included."""
    parts = text.split(":")
    if len(parts) > 3:
        raise InputError(f"{text!r} is not a size or a range, such as 64, 1:99:7 or 64:4096:x2")
    first = parse_size(parts[0])
    last = parse_size(parts[1]) if len(parts) > 1 else first
    if last < first:
        raise InputError(f"the range {text!r} is empty")
    step = parts[2].strip().lower() if len(parts) == 3 else "1"
    if not step.startswith("x"):
        if parse_size(step) == 0:
            raise InputError(f"the step in {text!r} is 0")
        return range(first, last + 1, parse_size(step))
    factor = parse_size(step[1:])
    if factor < 2 or first == 0:
        raise InputError(f"{text!r} never grows: it needs a start of at least 1 and a factor of at least 2")
    values = [first]
    while values[-1] * factor <= last:
        values.append(values[-1] * factor)
    return values


class Grid:
    """Every combination of the given values, made one at a time. The last field changes fastest."""

    def __init__(self, operator: type[Operator], given: Mapping[str, Values]) -> None:
        self._axes = {name: values for name, values in given.items() if not isinstance(values, Tie)}
        self._ties: dict[str, str] = {}
        for name in given.keys() - self._axes.keys():
            path = [name]
            while isinstance(tie := given.get(path[-1]), Tie):
                if tie.name in path:
                    raise InputError(
                        f"{' = '.join([*path, tie.name])} goes round in a circle; give one of them a number"
                    )
                path.append(tie.name)
            self._ties[name] = path[-1]
        self._operator = operator
        self.size = math.prod(sum(map(len, parts)) for parts in self._axes.values())
        if self.size > MAX_CASES:
            raise InputError(f"these ranges make {self.size:,} problems, and the limit is {MAX_CASES:,}")

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for values in self._combine(list(self._axes), {}):
            yield values | {name: self._value(other, values) for name, other in self._ties.items()}

    def _combine(self, names: Sequence[str], chosen: dict[str, Any]) -> Iterator[dict[str, Any]]:
        if not names:
            yield chosen
            return
        for part in self._axes[names[0]]:
            for value in part:
                yield from self._combine(names[1:], chosen | {names[0]: value})

    def _value(self, name: str, values: Mapping[str, Any]) -> int:
        """Returns the size that another is tied to, or its default if it was not given."""
        value = values[name] if name in values else self._operator.from_fields(values).record().get(name)
        if value is None:
            raise InputError(f"a size is tied to {name}, which has no value")
        return value
