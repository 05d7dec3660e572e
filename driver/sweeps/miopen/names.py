"""MIOpenDriver's names for its commands, which end in the type."""

import functools
import pkgutil
import re
from collections.abc import Sequence
from importlib import import_module

from ...core import registry
from ...core.errors import InputError
from ...core.operator import Operator
from ...refs.dtypes import DType
from . import readers
from .reader import Reader, Unsupported

_TYPE_SUFFIX = re.compile(r"(?:b?fp[0-9]{0,2}|int[0-9]?){0,2}")


@functools.cache
def all_readers() -> list[Reader]:
    names = [module.name for module in pkgutil.iter_modules(readers.__path__)]
    return [reader for name in names for reader in import_module(f".{name}", readers.__name__).READERS]


def find_reader(command: str) -> tuple[Reader, str] | None:
    """Returns the reader and the suffix of a command such as convfp16. The suffix may be a type that it lacks."""
    for reader in all_readers():
        suffix = command.removeprefix(reader.name)
        is_a_type = suffix in reader.suffixes or (not is_released(reader) and _TYPE_SUFFIX.fullmatch(suffix))
        if command.startswith(reader.name) and is_a_type:
            return reader, suffix
    return None


def is_released(reader: Reader) -> bool:
    """Returns whether the first release had this reader. It ignored the lines of all others."""
    return reader.op in registry.RESERVED_NAMES


def require_type(operator: type[Operator], dtype: DType) -> None:
    """Raises Unsupported if the operator lacks a type that a command's name gives."""
    try:
        operator.declared_fields["dtype"].parse(dtype.name)
    except InputError:
        raise Unsupported(f"there is no {operator.op} in {dtype}") from None


def require_same_type(command: str, dtype: DType, also_given: Sequence[DType], given_as: str) -> None:
    """Raises InputError if another type is given beside the one in a name such as gemmfp16."""
    if any(other != dtype for other in also_given):
        raise InputError(f"{command} already says the type, and {given_as} says another")
