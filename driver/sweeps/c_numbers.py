"""Numbers as C programs read them: whatever follows the digits is dropped."""

import re

from ..core.errors import InputError
from ..core.parsing import parse_integer


def integer(name: str, text: str) -> int:
    """Returns the leading integer, so 1e3 is 1. Text with no digits is refused, though atoi would make it 0."""
    if not (match := re.match(r"[+-]?[0-9]+", text)):
        raise InputError(f"{name} is {text[:40]!r}, which is not a number")
    return parse_integer(match[0])


def size(name: str, text: str) -> int:
    if (value := integer(name, text)) < 0:
        raise InputError(f"{name} is negative")
    return value


def real(name: str, text: str) -> float:
    match = re.match(
        r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|nan|inf)", text.lower().replace(".nan", "nan")
    )
    if not match:
        raise InputError(f"{name} is {text[:40]!r}, which is not a number")
    return float(match[0])
