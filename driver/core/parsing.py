"""Reading the values of flags and table cells, and showing them again. A bad value raises InputError."""

import cmath
import re
from collections.abc import Sequence

from ..refs import dtypes
from ..refs.dtypes import DType
from .errors import InputError, did_you_mean

LARGEST_INTEGER = 2**62
_MOST_DIGITS = 20
_MOST_SECONDS = 1e6


def parse_integer(text: str) -> int:
    digits = text.strip()
    if not re.fullmatch(r"[+-]?[0-9]+", digits):
        raise InputError(f"{text!r} is not a whole number")
    if len(digits) > _MOST_DIGITS or abs(int(digits)) > LARGEST_INTEGER:
        raise InputError(f"{text[:30]} is past the limit of 2^62")
    return int(digits)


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
    """Returns a real number, or a complex one from text such as 1.5-2j or 1.5-2i."""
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
    if value.imag or not 0 < value.real <= _MOST_SECONDS:
        raise InputError(f"{text} is not between 0 and a million seconds")
    return value.real


def parse_dtype(text: str) -> DType:
    try:
        return dtypes.BY_NAME[text.strip().lower()]
    except KeyError:
        raise InputError(f"{text!r} is not a type.{did_you_mean(text, dtypes.BY_NAME)}".removesuffix(".")) from None


def parse_data_sets(texts: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    """Returns the distinct names in these comma-separated lists, each of which must be known, or `all`."""
    names = tuple(dict.fromkeys(name.strip().lower() for text in texts for name in text.split(",")))
    for name in names:
        if name not in (*known, "all"):
            raise InputError(f"--data: '{name}' is not one of {', '.join(known)} or all.{did_you_mean(name, known)}")
    return names
