"""A problem declares each field once. Its flags, its JSON and its part of `repro` all come from that."""

import cmath
import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from ..refs import dtypes
from ..refs.dtypes import DType
from .errors import InputError, did_you_mean

T = TypeVar("T")

LARGEST_INTEGER = 2**62


@dataclass(frozen=True)
class Field:
    flags: tuple[str, ...]
    """The first is the one that `repro` uses."""
    help: str
    metavar: str
    parse: Callable[[str], Any]
    show: Callable[[Any], str] = str
    is_size: bool = False
    """It takes lists and ranges."""
    is_choice: bool = False
    """It takes lists."""
    is_switch: bool = False
    always_shown: bool = False
    """`repro` names it even at its default, because a kernel could supply another."""


def declare(default: T, field: Field) -> T:
    return dataclasses.field(default=default, metadata={"field": field})


@cache
def fields_of(problem: type) -> dict[str, Field]:
    return {field.name: field.metadata["field"] for field in dataclasses.fields(problem)}


def size(default: T, flags: str, help: str, *, always_shown: bool = True) -> T:
    return declare(
        default, Field(tuple(flags.split()), help, "SIZE", parse_size, is_size=True, always_shown=always_shown)
    )


def number(default: float, flags: str, help: str) -> Any:
    return declare(default, Field(tuple(flags.split()), help, "NUMBER", parse_number, show_number))


def switch(flags: str, help: str) -> bool:
    parse = _chooser({"0": False, "false": False, "1": True, "true": True})
    return declare(False, Field(tuple(flags.split()), help, "", parse, is_switch=True))


def choice(default: T, flags: str, help: str, spellings: Mapping[str, T], *, always_shown: bool = False) -> T:
    """The first spelling of a value is the one that is shown."""
    shown = {value: word for word, value in reversed([*spellings.items()])}
    metavar = "|".join(word for word, value in spellings.items() if shown[value] == word)
    field = Field(
        tuple(flags.split()),
        help,
        metavar,
        _chooser(spellings),
        shown.__getitem__,
        is_choice=True,
        always_shown=always_shown,
    )
    return declare(default, field)


def element_type(default: T, flags: str, help: str, allowed: Sequence[DType]) -> T:
    def parse(text: str) -> DType:
        dtype = parse_dtype(text)
        if dtype not in allowed:
            raise InputError(f"{dtype} is not one of {', '.join(map(str, allowed))}")
        return dtype

    metavar = "|".join(map(str, allowed))
    return declare(
        default, Field(tuple(flags.split()), help, metavar, parse, is_choice=True, always_shown=default is not None)
    )


def parse_integer(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]+", text.strip()):
        raise InputError(f"{text!r} is not a whole number")
    if len(text.strip()) > 20 or abs(int(text)) > LARGEST_INTEGER:
        raise InputError(f"{text[:30]} is past the limit of 2^62")
    return int(text)


def parse_size(text: str) -> int:
    value = parse_integer(text)
    if value < 0:
        raise InputError(f"{value} is negative")
    return value


def parse_sizes(text: str, separator: str = ",") -> tuple[int, ...]:
    return tuple(map(parse_size, text.lower().split(separator)))


def show_sizes(sizes: Sequence[int], separator: str = ",") -> str:
    return separator.join(map(str, sizes))


def parse_shape(text: str) -> tuple[int, ...]:
    if "," in text:
        raise InputError(f"{text!r} is not a shape: join its sizes with x, as in 128x64")
    return parse_sizes(text, "x")


def show_shape(shape: Sequence[int]) -> str:
    return show_sizes(shape, "x")


def parse_number(text: str) -> complex:
    """A real number, or a complex one such as 1.5-2j or 1.5-2i."""
    try:
        value = complex(re.sub(r"i$", "j", text.strip()))
    except ValueError:
        raise InputError(f"{text!r} is not a number") from None
    if not cmath.isfinite(value):
        raise InputError(f"{text!r} is not finite")
    return value if value.imag else value.real


def show_number(value: complex) -> str:
    return repr(value).strip("()").removesuffix(".0")


def parse_seconds(text: str) -> float:
    value = parse_number(text)
    if value.imag or not 0 < value.real <= 1e6:
        raise InputError(f"{text} is not between 0 and a million seconds")
    return value.real


def parse_dtype(text: str) -> DType:
    try:
        return dtypes.BY_NAME[text.strip().lower()]
    except KeyError:
        raise InputError(f"{text!r} is not a type.{did_you_mean(text, dtypes.BY_NAME)}".removesuffix(".")) from None


def parse_data_sets(texts: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.strip().lower() for text in texts for name in text.split(",")))
    for name in names:
        if name not in (*known, "all"):
            raise InputError(f"--data: '{name}' is not one of {', '.join(known)} or all.{did_you_mean(name, known)}")
    return names


def _chooser(spellings: Mapping[str, T]) -> Callable[[str], T]:
    lowered = {word.lower(): value for word, value in spellings.items()}

    def parse(text: str) -> T:
        try:
            return lowered[text.strip().lower()]
        except KeyError:
            raise InputError(f"{text!r} is not one of {', '.join(spellings)}") from None

    return parse
