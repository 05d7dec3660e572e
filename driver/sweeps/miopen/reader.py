"""What the reader of one of MIOpenDriver's commands is made of."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from ...core.errors import InputError, UnavailableError
from ...core.operator import Operator
from ...core.parsing import parse_dtype, parse_shape
from ...refs.dtypes import DType
from .. import c_numbers

T = TypeVar("T")

Fields: TypeAlias = dict[str, Any]
"""One problem, as values of the operator's fields."""

USUAL_SUFFIXES = {"": "f32", "fp32": "f32", "fp16": "f16", "bfp16": "bf16", "fp64": "f64"}


class Unsupported(UnavailableError):
    """The line is a true one, but hipdriver has no such problem. The reason reads as in "it needs two layouts"."""

    def __init__(self, reason: str, nearest: Mapping[str, Any] | None = None) -> None:
        super().__init__(reason)
        self.nearest = nearest or {}
        """Some fields by which a person will know the problem."""


@dataclass(frozen=True)
class Flag:
    """One of MIOpenDriver's flags. Each takes a value."""

    spellings: str
    """As in "-H --in_h". A Line knows the flag by the last of them, without its dashes."""
    default: int | float | str
    """MIOpenDriver's. On our command line a flag with a whole number here takes lists and ranges."""
    decides: str = ""
    """The operator's fields that depend on it, separated by spaces. With none, the flag is passed over."""

    @property
    def name(self) -> str:
        return self.spellings.split()[-1].lstrip("-")


@dataclass
class Line:
    """One command. A flag that it lacks has MIOpenDriver's default, and a bad value raises InputError."""

    reader: "Reader"
    suffix: str
    """What follows the command's name, such as fp16."""
    given: Mapping[str, str]
    is_logged: bool = False
    """MIOpen's own logger wrote it. That prints a few flags otherwise than the driver reads them."""
    note: str = ""
    """The reader may say here how the problem differs from the line. It follows "Note: in 3 lines, "."""

    def __contains__(self, name: str) -> bool:
        return name in self.given

    @property
    def dtype(self) -> DType:
        if self.suffix not in self.reader.suffixes:
            raise Unsupported(f"there is no {self.reader.name} in {self.suffix}")
        return parse_dtype(self.reader.suffixes[self.suffix])

    def text(self, name: str) -> str:
        return self.given[name] if name in self.given else str(self.reader.flag(name).default)

    def integer(self, name: str) -> int:
        return c_numbers.integer(name, self.text(name))

    def size(self, name: str) -> int:
        return c_numbers.size(name, self.text(name))

    def sizes(self, **names: str) -> dict[str, int]:
        """Returns each field with the value of a flag, for keywords such as n="batchsize"."""
        return {field: self.size(name) for field, name in names.items()}

    def is_on(self, name: str) -> bool:
        return self.integer(name) != 0

    def number(self, name: str) -> float:
        if not math.isfinite(value := c_numbers.real(name, self.text(name))):
            raise InputError(f"{name} is not finite")
        return value

    def choice(self, name: str, meanings: Mapping[str, T] | Mapping[int, T]) -> T:
        """Returns the meaning of the flag's value, which is a word or a number."""
        by_text = {str(value): meaning for value, meaning in meanings.items()}
        if (text := self.text(name)) not in by_text:
            raise InputError(f"{name} is {text[:40]!r}, which is not one of {', '.join(by_text)}")
        return by_text[text]

    def tensor(self, name: str) -> tuple[tuple[int, ...], str]:
        """Returns the lengths in a value such as 2x3x8x8,NHWC, and the layout or the strides after the comma."""
        lengths, _, rest = self.text(name).partition(",")
        try:
            return parse_shape(lengths), rest
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    def parsed(self, operator: type[Operator], texts: Mapping[str, str]) -> Fields:
        """Returns these fields as the operator's own parsers read them."""
        fields = {}
        for name, text in texts.items():
            try:
                fields[name] = operator.declared_fields[name].parse(text)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        return fields

    def directions(self) -> list[str]:
        """Returns the directions that -F asks for, in its usual meaning."""
        return directions_of(c_numbers.integer("-F", self.text("forw")))


@dataclass(frozen=True)
class Reader:
    name: str
    """MIOpenDriver's command, without a type."""
    op: str
    """The operator that runs it."""
    flags: Sequence[Flag]
    """Without -i, -t, -V and -w, which every command has."""
    read: Callable[[Line], Sequence[Fields]]
    """Returns a problem for each direction that the line asks for, or raises Unsupported. It may leave out `dtype`."""
    suffixes: Mapping[str, str] = field(default_factory=USUAL_SUFFIXES.copy)
    """What may follow the name, with the type that it stands for."""

    def flag(self, name: str) -> Flag:
        return {flag.name: flag for flag in self.flags}[name]

    def problems(self, line: Line) -> list[Fields]:
        """Returns the problems that the line asks for, each with its type."""
        dtype = line.dtype
        return [{"dtype": dtype, **fields} for fields in self.read(line)]


def directions_of(forw: int) -> list[str]:
    """Returns the directions that -F asks for: 0 for both, 1 for forward, 2 for backward, and 3 for both."""
    if forw == 1:
        return ["forward"]
    if forw == 0 or forw % 2:
        return ["forward", "backward"]
    return ["backward"]
