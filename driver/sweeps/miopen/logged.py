"""MIOpenDriver's command lines in a log, read as it reads them."""

import itertools
import re
from collections.abc import Sequence

from ...core.errors import InputError
from ...core.request import Request
from ...ops import OPERATORS
from ..found import Command, Found, Ignored, unsupported
from .names import find_reader, is_released, require_type
from .reader import Flag, Line, Reader, Unsupported

_COMMON = (Flag("-i --iter", 10), Flag("-t --time", 0), Flag("-V --verify", 1), Flag("-w --wall", 0))
_HELP = ("-h", "--help", "-?")


def from_words(words: Sequence[str], *, is_logged: bool = False) -> Sequence[Command]:
    """Returns what a command asks for. `is_logged` says that MIOpen's own logger wrote it."""
    starts_with_name = bool(words) and re.fullmatch(r"[A-Za-z]\w{0,40}", words[0])
    if not starts_with_name or (len(words) > 1 and not words[1].startswith("-")):
        return []  # Prose that mentions the program.
    name = words[0]
    if name in ("getitemfp32", "getitemf16") or "-doutput" in words:
        raise InputError("MIOpen's log leaves the commas out of getitem's shapes, so the line cannot be read back")
    found = find_reader(name)
    if len(words) == 1 and not (found and is_released(found[0])):
        return []  # One word after the program's name may be prose too.
    if not found:
        return [Ignored(re.sub(r"(b?fp16|fp32|fp64|int8)$", "", name))]
    if any(word in _HELP for word in words[1::2]):
        return [Ignored("help")]
    reader, suffix = found
    if is_released(reader):
        return _required(Line(reader, suffix, _values(reader, words[1:]), is_logged))
    if OPERATORS.user_defined(reader.op):
        return [Ignored(reader.name, f"a plugin has taken the name {reader.op}", reader.op)]
    try:
        return _optional(Line(reader, suffix, _values(reader, words[1:]), is_logged))
    except (InputError, Unsupported) as error:
        return [Ignored(reader.name, str(error), reader.op)]


def _required(line: Line) -> Sequence[Command]:
    """Returns the line's problems. If one cannot be run, that decides the exit code."""
    op = line.reader.op
    try:
        problems = line.reader.problems(line)
    except Unsupported as error:
        return [unsupported(op, str(error), {"dtype": line.dtype.name, **error.nearest})]
    if not problems:
        return [Ignored(f"{op} -F {line.integer('forw')}", op=op)]
    return [Request(OPERATORS[op], fields) for fields in problems]


def _optional(line: Line) -> Sequence[Command]:
    """Returns the line's problems, which are skipped if they cannot be run. Raises InputError or Unsupported."""
    operator = OPERATORS[line.reader.op]
    problems = line.reader.problems(line)
    if not problems:
        raise Unsupported(f"it asks for no direction that {operator.op} has")
    for fields in problems:
        require_type(operator, fields["dtype"])
    return [Found.of(Request(operator, fields, note=line.note, is_optional=True)) for fields in problems]


def _values(reader: Reader, words: Sequence[str]) -> dict[str, str]:
    """Returns each flag's last value. Every flag takes one, and a short flag is known by its first letter."""
    names = {spelling: flag.name for flag in (*_COMMON, *reader.flags) for spelling in flag.spellings.split()}
    values = {}
    for flag, value in itertools.zip_longest(words[::2], words[1::2]):
        name = names.get(flag) or names.get(flag[:2])
        if name is None:
            raise InputError(f"MIOpenDriver {reader.name} has no flag {flag[:40]!r}")
        if value is None:
            raise InputError(f"{flag[:40]} has no value")
        values[name] = value
    return values
