"""MIOpenDriver's flags on hipdriver's own command line, beside the operator's."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...core.errors import InputError
from ...core.operator import Operator
from ...core.parsing import parse_number
from ..ranges import Grid, Tie, Values, parse_range, parse_values
from .names import require_same_type, require_type
from .reader import Fields, Flag, Line, Reader, Unsupported

_PREFIX = "MIOpenDriver's "
"""Keeps a flag's name apart from the fields' in a grid."""


def shared_flags(reader: Reader, operator: type[Operator]) -> dict[str, Flag]:
    """Returns the fields whose flag MIOpenDriver has too, such as -n, each with that flag."""
    flags = {spelling: flag for flag in reader.flags for spelling in flag.spellings.split()}
    fields = operator.declared_fields.items()
    return {name: flags[spelling] for name, field in fields for spelling in field.flags if spelling in flags}


@dataclass(frozen=True)
class TypedLine:
    """A command line of an operator that has a reader.

    It is wholly MIOpenDriver's, with that program's defaults, if it shows a sign of that and gives no size in a flag
    that only we have. In any other line, each of MIOpenDriver's flags sets only the fields that it decides.
    """

    reader: Reader
    suffix: str
    operator: type[Operator]
    ours: Mapping[str, Values]
    """The fields that are given in flags that only we have."""
    theirs: Mapping[str, str]
    """The values of the flags that only MIOpenDriver has."""
    shared: Mapping[str, str]
    """The fields that are given in flags that both have, as text."""
    names_kernel: bool
    """The line names a kernel, which settles what is left out."""

    @property
    def is_wholly_theirs(self) -> bool:
        if any(self.operator.declared_fields[name].is_size for name in self.ours):
            return False
        if self._has_their_name or self.theirs.keys() - {"forw"}:
            return True
        return bool(self.suffix or self.theirs) and (bool(self.shared) or not self.names_kernel)

    @property
    def _has_their_name(self) -> bool:
        return self.reader.name != self.operator.op

    def grid(self) -> Grid:
        """Returns every combination of the given values. `problems` reads each."""
        ours = dict(self.ours)
        theirs = dict(self.theirs)
        for name, text in self.shared.items():
            if self.is_wholly_theirs:
                theirs[shared_flags(self.reader, self.operator)[name].name] = text
            else:
                ours[name] = self._own_values(name, text)
        if self.suffix:
            dtype = Line(self.reader, self.suffix, {}).dtype
            require_type(self.operator, dtype)
            also_given = [each for part in ours.get("dtype", ()) for each in part]  # type: ignore[union-attr]
            require_same_type(self.reader.name + self.suffix, dtype, also_given, "--dtype")
            ours["dtype"] = [[dtype]]
        values = {_PREFIX + name: self._their_values(name, theirs) for name in theirs}
        return Grid(self.operator, values | ours)

    def problems(self, point: Mapping[str, Any]) -> Iterator[tuple[Fields, str]]:
        """Yields the problems at one point of the grid, each with the reader's note."""
        ours = {name: value for name, value in point.items() if not name.startswith(_PREFIX)}
        given = {name.removeprefix(_PREFIX): str(value) for name, value in point.items() if name not in ours}
        if not (given or self.is_wholly_theirs or self._has_their_name):
            yield ours, ""
            return
        line = Line(self.reader, self.suffix, given)
        problems = self.reader.problems(line)
        if not problems:
            raise Unsupported(f"there is nothing to do: the line asks for no direction that {self.operator.op} has")
        decided = {field for name in given for field in self.reader.flag(name).decides.split()}
        if "direction" in ours and "direction" in decided:
            problems = [fields for fields in problems if fields["direction"] == ours["direction"]]
            if not problems:
                raise InputError("-F and --direction disagree")
        distinct: list[Fields] = []
        for fields in problems:
            kept = {name: value for name, value in fields.items() if self._is_kept(name, value, decided)} | ours
            if kept not in distinct:
                distinct.append(kept)
                yield kept, line.note

    def _is_kept(self, name: str, value: Any, decided: Collection[str]) -> bool:
        """Returns whether a field that the reader gave holds, or is left to the operator and the kernel."""
        if name == "dtype":
            return False
        if name in decided:
            return True
        follows_from_name = not any(name in flag.decides.split() for flag in self.reader.flags)
        if follows_from_name and self._has_their_name:
            return True
        if not self.is_wholly_theirs:
            return False
        is_open = name == "direction" or value == self.operator.declared_fields[name].default
        return not (self.names_kernel and is_open)

    def _own_values(self, name: str, text: str) -> Values:
        field = self.operator.declared_fields[name]
        try:
            return parse_values(text, field, self.operator)
        except InputError as error:
            raise InputError(f"{field.flags[0]}: {error}") from None

    def _their_values(self, name: str, theirs: Mapping[str, str]) -> Values:
        flag = self.reader.flag(name)
        text = theirs[name]
        try:
            if isinstance(flag.default, str):
                return [[text]]
            if isinstance(flag.default, float):
                return [[parse_number(text)]]
            for other in map(self.reader.flag, theirs):
                if text in (spelling.lstrip("-") for spelling in other.spellings.split()):
                    return Tie(_PREFIX + other.name)
            return [parse_range(part) for part in text.split(",")]
        except InputError as error:
            raise InputError(f"{' or '.join(flag.spellings.split())}: {error}") from None
