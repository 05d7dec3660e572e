"""What the readers of sweep files produce."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from ..core.errors import InputError
from ..core.not_run import NotRun
from ..core.operator import Operator
from ..core.request import Request

MAX_PROBLEMS = 1_000_000
_SHAPE_FIELDS = ("m", "n", "k", "dy", "dx")

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Found:
    """A problem that can be run."""

    request: Request
    problem: Operator
    """With every default filled in, so that equal problems are equal however they were written."""

    @classmethod
    def of(cls, request: Request) -> "Found":
        """Raises InputError if there is no such problem."""
        return cls(request, request.operator.from_fields(request.given))


@dataclass(frozen=True)
class Ignored:
    """A logged line that holds nothing that hipdriver can run."""

    what: str
    """Another operator's name, or why the command does nothing."""
    why: str = ""
    """What keeps this line from running, if hipdriver has the operator."""
    op: str = ""
    """That operator."""


Command: TypeAlias = Request | Found | NotRun | Ignored
"""What another tool's command asks for."""
Item: TypeAlias = Found | NotRun | Ignored | InputError


class Occurrence(NamedTuple):
    line: int
    """The first line that has the item."""
    item: Item
    lines: int = 1
    """How many lines have it. Its `calls` are the total of all of them."""


def unsupported(op: str, needs: str, fields: Mapping[str, Any], calls: int = 1) -> NotRun:
    """Returns the record of a problem that hipdriver cannot run. `fields` are the nearest of the operator's own."""
    shape = " ".join(f"{name}={value}" for name, value in fields.items() if name in _SHAPE_FIELDS)
    description = f"{op} {fields.get('dtype', '')} {shape}"
    return replace(NotRun.unsupported(op, description, fields, needs), calls=calls)


def with_calls_times(item: Item, factor: int) -> Item:
    """Returns the item with its number of calls multiplied, if it is a problem."""
    if factor != 1 and isinstance(item, Found):
        return Found(replace(item.request, calls=item.request.calls * factor), item.problem)
    if isinstance(item, NotRun):
        return replace(item, calls=item.calls * factor)
    return item


@dataclass(slots=True)
class Repeats:
    first_line: int
    lines: int = 0
    calls: int = 0


class DistinctLines(Generic[Key]):
    """Counts equal rows or commands before any is parsed.

    Real logs repeat a few lines very many times, and a file with too many different ones is refused in seconds.
    """

    def __init__(self, label: str) -> None:
        self._label = label
        self.repeats: dict[Key, Repeats] = {}

    def add(self, key: Key, line: int, calls: int = 1) -> None:
        repeats = self.repeats.get(key)
        if repeats is None:
            if len(self.repeats) == MAX_PROBLEMS:
                raise too_many_problems(f"{self._label}:{line}")
            repeats = self.repeats[key] = Repeats(line)
        repeats.lines += 1
        repeats.calls += calls


def too_many_problems(where: str) -> InputError:
    return InputError(f"{where}: a sweep has at most {MAX_PROBLEMS:,} different problems")
