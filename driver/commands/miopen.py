"""The part of an operator's command that takes MIOpenDriver's flags."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from ..core.operator import Operator
from ..sweeps.miopen.reader import Reader
from ..sweeps.miopen.typed import TypedLine, shared_flags
from ..sweeps.ranges import Values
from .failures import warn
from .operator_help import OperatorCommand

_COLLISIONS = ("-I", "--save", "--solution")
"""These keep our meaning, although some of MIOpenDriver's commands have them too."""
_THEIR_VALUE = re.compile(r"-?[0-9]+|N[CDHW]{3,4}|miopen\w+")


class MiopenCommand(OperatorCommand):
    """An operator's command that also takes the flags of a reader."""

    def __init__(self, name: str, reader: Reader, **settings: Any) -> None:
        super().__init__(name, **settings)
        self._reader = reader

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Warns of a flag that is ours, if its value looks meant for MIOpenDriver's of that name."""
        for word, value in itertools.pairwise(args):
            if word in _COLLISIONS and _THEIR_VALUE.fullmatch(value) and not os.path.isdir(value):
                for spellings in (flag.spellings.split() for flag in self._reader.flags):
                    if word in spellings:
                        spellings.remove(word)
                        warn(f"{word} is hipdriver's own flag here. For MIOpenDriver's, write {spellings[0]} {value}")
        return super().parse_args(ctx, args)


def miopen_options(reader: Reader, beside: Sequence[click.Parameter]) -> Iterator[click.Option]:
    """Yields an option for each of the reader's flags, in the spellings that are not ours already."""
    taken = {"-h", *(flag for parameter in beside for flag in parameter.opts)}
    for flag in reader.flags:
        if spellings := [spelling for spelling in flag.spellings.split() if spelling not in taken]:
            yield click.Option([*spellings, f"miopen_{flag.name}"], hidden=True)


def miopen_help(options: Sequence[click.Option]) -> str:
    flags = ", ".join("/".join(each.opts) for each in options)
    return f"MIOpenDriver's further flags: {flags}."


def typed_line(
    reader: Reader, suffix: str, operator: type[Operator], given: Mapping[str, Values], flags: Mapping[str, Any]
) -> TypedLine:
    """Returns the line. `given` has the operator's fields, with text for those whose flag MIOpenDriver has too."""
    shared = shared_flags(reader, operator)
    theirs = {flag.name: flags.get(f"miopen_{flag.name}") for flag in reader.flags}
    return TypedLine(
        reader,
        suffix,
        operator,
        ours={name: values for name, values in given.items() if name not in shared},
        theirs={name: text for name, text in theirs.items() if text is not None},
        shared={name: str(text) for name, text in given.items() if name in shared},
        names_kernel=bool(flags["kernel"] or set(flags["solution"]) - {"best", "all"}),
    )
