"""What the names in a header mean: the operator's scalars, our own variables, and those of `define` and `bind`."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..core import expression, per_axis
from ..core.errors import InputError, did_you_mean
from ..core.expression import Expression
from ..core.forms import type_fields
from ..core.operator import Operator
from ..core.plan import WORKSPACE
from ..core.target import Target
from ..refs import dtypes
from .header import Header, Line

TYPE_VARIABLES = ("dtype", "out_dtype", "itemsize", "out_itemsize")
STEP = "step"
"""The variable that counts the launches of a `repeat`."""
MAX_NODES = 2000

_ARCH = re.compile(r"cpu|sm_[0-9]+[af]?|gfx[0-9a-f]+")
_TYPE_NAME = re.compile(r"[A-Za-z_][\w:]*(?: [A-Za-z_]\w*)*")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NAME_PLUS_OFFSET = re.compile(r"(\w+)\s*(?:\+(.*))?", re.DOTALL)
_SINGLE_BAR = re.compile(r"(?<!\|)\|(?!\|)")


def target_values(target: Target) -> dict[str, Any]:
    """Returns the header variables that describe the device."""
    return {"wave": target.wave, "arch": target.base_arch, "processors": target.processors}


def normalised(name: str) -> str:
    """Returns the form in which names are compared: in lower case, and without underscores."""
    return name.replace("_", "").lower()


def find_name(name: str, candidates: Sequence[str]) -> str | None:
    """Returns the candidate that is spelled exactly so, or else the first that differs only in case and underscores."""
    if name in candidates:
        return name
    return next((candidate for candidate in candidates if normalised(candidate) == normalised(name)), None)


@dataclass(frozen=True)
class Verbatim:
    """C++ text to pass on, such as a type's name."""

    text: str


class Pointer(NamedTuple):
    buffer: str | None
    """None for a null pointer."""
    offset: Expression | None = None
    """In bytes."""


class Bind(NamedTuple):
    """One item of a `bind` line. A name can be both a buffer's and a scalar's, and then the parameter decides."""

    line: Line
    pointer: Pointer | None
    value: Expression | None
    items: tuple[Expression, ...] = ()
    """For a list: the numbers of `(a, b)`, or those of a stem such as `pad`."""


class TensorMap(NamedTuple):
    buffer: str
    width: Expression
    height: Expression


class Names:
    """Turns a header's text into expressions over the operator's scalars and our own variables.

    Where an operator has a scalar with the name of one of our variables, the name means the operator's scalar.
    """

    def __init__(self, header: Header, operator: type[Operator], target: Target) -> None:
        self.target = target
        defaults = operator.from_fields({}).scalars()
        self.scalars = tuple(defaults)
        self.real_scalars = frozenset(name for name, value in defaults.items() if not isinstance(value, int))
        self.further_types = tuple(
            name for name in type_fields(operator) if name not in (*TYPE_VARIABLES, "index_dtype")
        )
        """The variables that give the types of other tensors, such as b_dtype."""
        self.operator_buffers = tuple(operator.buffer_types)
        self.buffers = (*self.operator_buffers, WORKSPACE)
        self._other_names = operator.other_names
        self.device_values = {name: value for name, value in target_values(target).items() if name not in defaults}
        """The variables whose values are known before there is a problem."""
        self._variables = tuple(
            dict.fromkeys((*self.scalars, *TYPE_VARIABLES, *self.further_types, *self.device_values, STEP))
        )
        self._header_names: dict[str, Expression] = {}
        self._named_values = operator.named_values
        mentioned = _NAME.findall(" ".join(line.value for line in header.repeatable))
        self.has_depth = not set(per_axis.depths(self.scalars)).isdisjoint(mentioned)
        """The header names a scalar along the depth, so the problems have three spatial axes."""

        # A later `define` replaces an earlier one in its place, so that those that build on it follow.
        latest = {name: (line, text) for line, name, text in _assignments(header, "define")}
        self.defines: dict[str, Expression | Verbatim] = {}
        for name, (line, text) in latest.items():
            value = self._define(line, _alternatives(text)[0])
            self.defines[name] = value
            if isinstance(value, Expression):
                self._header_names[name] = value

        # The binds become names only after all are read, so that they take effect at once and can swap two names.
        self.binds = {name: self._bind(line, text) for line, name, text in _assignments(header, "bind")}
        for name, bind in self.binds.items():
            if bind.value is not None:
                self._header_names.setdefault(name, bind.value)

        self.tensor_maps = dict(self._tensor_map(line) for line in header.all("tensor-map"))

    def parse(self, line: Line, text: str) -> Expression:
        """Returns an expression of the header, with its defines and binds written out."""
        try:
            parsed = expression.parse(text).substitute(self._meaning)
        except InputError as error:
            raise line.error(error) from None
        if next(itertools.islice(parsed.walk(), MAX_NODES, None), None):
            raise line.error(f"with its defines written out, the expression has more than {MAX_NODES} parts")
        return parsed

    def variable(self, name: str) -> str | None:
        """Returns the scalar or the variable of ours that a name stands for, if any."""
        return find_name(name, self._variables)

    def buffer(self, name: str) -> str | None:
        """Returns the buffer that a parameter of this name takes, if any."""
        found = find_name(name, [*self.buffers, *self._other_names])
        return self._other_names.get(found, found) if found else None

    def along_axes(self, name: str) -> tuple[Expression, ...]:
        """Returns the scalar of each spatial axis for a stem such as `pad`, and nothing for any other name."""
        stem = find_name(name, per_axis.stems(self.scalars))
        members = per_axis.along_axes(stem, self.scalars, has_depth=self.has_depth) if stem else ()
        return tuple(map(expression.variable, members))

    def _meaning(self, name: str) -> Expression:
        """An exact spelling wins, so `SIZE` is the header's own if it defines or binds one, and otherwise `size`."""
        if name not in self._variables and name in self._header_names:
            return self._header_names[name]
        if variable := self.variable(name):
            return expression.variable(variable)
        if name in self._named_values:
            return expression.constant(self._named_values[name])
        if name in dtypes.BY_NAME:
            return expression.constant(dtypes.BY_NAME[name].name)
        if name in ("true", "false"):
            return expression.constant(name == "true")
        if _ARCH.fullmatch(name):
            return expression.constant(name)
        if find_name(name, self.buffers):
            raise InputError(
                f"'{name}' is a buffer, and has no value in an expression. "
                f"To point into it, write 'bind: PARAMETER = {name} + BYTES'."
            )
        known = [*self._variables, *self._header_names]
        hint = did_you_mean(name, known) or f" For a constant, add 'define: {name} = ...'."
        raise InputError(f"'{name}' is not known.{hint} The names are {', '.join(known)}.")

    def _define(self, line: Line, text: str) -> Expression | Verbatim:
        try:
            return self.parse(line, text or "1")
        except InputError:
            if _TYPE_NAME.fullmatch(text):
                return Verbatim(text)
            raise

    def _bind(self, line: Line, text: str) -> Bind:
        if text[0] + text[-1] == "()" and len(items := replace(line, value=text[1:-1]).items()) > 1:
            return Bind(line, None, None, tuple(self.parse(line, item) for item in items))
        if text not in self._header_names and not self.variable(text) and (members := self.along_axes(text)):
            return Bind(line, None, None, members)
        match = _NAME_PLUS_OFFSET.fullmatch(text)
        if match is None:
            return Bind(line, pointer=None, value=self.parse(line, text))

        name, offset = match.groups()
        is_scalar = name in self._header_names or self.variable(name) is not None
        value = self.parse(line, text) if is_scalar else None
        if buffer := find_name(name, self.buffers):
            return Bind(line, Pointer(buffer, None if offset is None else self.parse(line, offset)), value)
        if name.lower() in ("null", "nullptr"):
            if offset is not None and not is_scalar:
                raise line.error(f"'{text}' adds an offset to a null pointer")
            return Bind(line, Pointer(None), value)
        return Bind(line, pointer=None, value=self.parse(line, text))

    def _tensor_map(self, line: Line) -> tuple[str, TensorMap]:
        assignment, *box = line.items()
        name, buffer = _split_assignment(assignment)
        if buffer not in self.operator_buffers or len(box) != 2:
            raise line.error(f"'{line.value}' is not of the form 'NAME = buffer, width, height'")
        return name, TensorMap(buffer, self.parse(line, box[0]), self.parse(line, box[1]))


def alternatives(header: Header) -> dict[str, list[str]]:
    """Returns the values that `tune` may give to each define, the default first."""
    return {name: _alternatives(text) for _, name, text in _assignments(header, "define")}


def _alternatives(text: str) -> list[str]:
    return list(dict.fromkeys(part.strip() for part in _SINGLE_BAR.split(text)))


def _assignments(header: Header, key: str) -> Iterator[tuple[Line, str, str]]:
    """Yields the line, the name and the value's text of each `NAME = value` under a key."""
    for line in header.all(key):
        for item in line.items():
            name, text = _split_assignment(item)
            if not _NAME.fullmatch(name) or (key == "bind" and not text):
                raise line.error(f"'{item}' is not of the form 'NAME = value'")
            yield line, name, text


def _split_assignment(item: str) -> tuple[str, str]:
    name, _, text = item.partition("=")
    return name.strip(), text.strip()
