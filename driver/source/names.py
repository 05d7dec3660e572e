"""What the names in a header mean: the operator's scalars, the device's, and those that `define` and `bind` add."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..core.errors import InputError, did_you_mean
from ..core.problem import Problem
from ..core.target import Target
from ..refs import dtypes
from . import expression
from .expression import Expression
from .header import Header, Line

TYPE_VARIABLES = ("dtype", "out_dtype", "itemsize", "out_itemsize")
MAX_NODES = 2000

_ARCH = re.compile(r"cpu|sm_[0-9]+[af]?|gfx[0-9a-f]+")
_TYPE_NAME = re.compile(r"[A-Za-z_][\w:]*(?: [A-Za-z_]\w*)*")


def target_values(target: Target) -> dict[str, Any]:
    return {"wave": target.wave, "arch": target.arch.split(":")[0], "processors": target.processors}


def plain(name: str) -> str:
    """Names are matched without case and underscores."""
    return name.replace("_", "").lower()


@dataclass(frozen=True)
class Verbatim:
    """C++ text to pass on, such as a type's name."""

    text: str


class Names:
    """Turns a header's text into expressions over the operator's and the device's own names."""

    def __init__(self, header: Header, operator: type[Problem], target: Target) -> None:
        self.scalars = tuple(operator.from_fields({}).scalars())
        self.buffers = (*operator.buffer_types, "workspace")
        self._variables = {
            plain(name): name for name in (*self.scalars, *TYPE_VARIABLES, *target_values(target), "step")
        }
        self._own: dict[str, Expression] = {}
        self.defines: dict[str, Expression | Verbatim] = {}
        self.binds: dict[str, tuple[Line, Expression | str | None]] = {}
        """From a parameter's name to an expression, a buffer's name, or None for null."""

        # A later `define` replaces an earlier one in its place, so that those that build on it follow.
        for name, (line, text) in {name: (line, text) for line, name, text in _assignments(header, "define")}.items():
            self.defines[name] = value = self._define(line, _choices(text)[0])
            if isinstance(value, Expression):
                self._own[name] = value
        for line, name, text in _assignments(header, "bind"):
            buffer = next((buffer for buffer in self.buffers if plain(buffer) == plain(text)), None)
            is_null = text.lower() in ("null", "nullptr")
            self.binds[name] = line, None if is_null else buffer or self.parse(line, text)
        bound = {name: value for name, (_, value) in self.binds.items() if isinstance(value, Expression)}
        self._own = bound | self._own
        self.tensor_maps = dict(map(self._tensor_map, header.all("tensor-map")))
        """From a parameter's name to a buffer's, and the width and height of a box."""

    def parse(self, line: Line, text: str) -> Expression:
        try:
            parsed = expression.parse(text).substitute(self._meaning)
        except InputError as error:
            raise line.error(error) from None
        if any(count == MAX_NODES for count, _ in enumerate(parsed.walk())):
            raise line.error(f"with its defines written out, the expression has more than {MAX_NODES} parts")
        return parsed

    def variable(self, name: str) -> str | None:
        return self._variables.get(plain(name))

    def _meaning(self, name: str) -> Expression:
        """An exact spelling wins, so `N` is the kernel's own if it defines or binds one, and otherwise n."""
        if name not in self._variables.values() and name in self._own:
            return self._own[name]
        if variable := self.variable(name):
            return expression.variable(variable)
        if name in dtypes.BY_NAME:
            return expression.constant(dtypes.BY_NAME[name].name)
        if _ARCH.fullmatch(name) or name in ("true", "false"):
            return expression.constant({"true": True, "false": False}.get(name, name))
        known = [*self._variables.values(), *self._own]
        hint = did_you_mean(name, known) or f" For a constant, add 'define: {name} = ...'."
        raise InputError(f"'{name}' is not known.{hint} The names are {', '.join(known)}.")

    def _tensor_map(self, line: Line) -> tuple[str, tuple[str, Expression, Expression]]:
        first, *box = line.items()
        name, _, buffer = (part.strip() for part in first.partition("="))
        if buffer not in self.buffers[:-1] or len(box) != 2:
            raise line.error(f"'{line.value}' is not of the form 'NAME = buffer, width, height'")
        return name, (buffer, self.parse(line, box[0]), self.parse(line, box[1]))

    def _define(self, line: Line, text: str) -> Expression | Verbatim:
        try:
            return self.parse(line, text or "1")
        except InputError:
            if _TYPE_NAME.fullmatch(text):
                return Verbatim(text)
            raise


def alternatives(header: Header) -> dict[str, list[str]]:
    """Each define's values, the default first."""
    return {name: _choices(text) for _, name, text in _assignments(header, "define")}


def _choices(text: str) -> list[str]:
    return list(dict.fromkeys(part.strip() for part in re.split(r"(?<!\|)\|(?!\|)", text)))


def _assignments(header: Header, key: str) -> Iterator[tuple[Line, str, str]]:
    for line in header.all(key):
        for item in line.items():
            name, _, text = (part.strip() for part in item.partition("="))
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or (key == "bind" and not text):
                raise line.error(f"'{item}' is not of the form 'NAME = value'")
            yield line, name, text
