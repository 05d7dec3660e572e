"""A kernel's parameter types as the compiler saw them (see describe.h), and packing values into them."""

import math
import re
import struct
from functools import lru_cache

import numpy as np

from ..core.architectures import Fp8
from ..core.errors import DriverError, InputError, UnsupportedError
from ..core.interface import Number
from ..core.plan import Argument, Program
from ..core.target import Target
from ..refs import dtypes
from ..refs.dtypes import DType

# The letters are those that describe.h writes. For integers they are also the struct module's.
_FLOATS = {
    "f": dtypes.F32,
    "d": dtypes.F64,
    "e": dtypes.F16,
    "E": dtypes.BF16,
    "m": dtypes.E4M3,
    "n": dtypes.E5M2,
    "M": dtypes.E4M3FNUZ,
    "N": dtypes.E5M2FNUZ,
    "F": dtypes.C64,
    "D": dtypes.C128,
}
_INTEGERS = "?bBhHiIqQ"
_INTEGER_ELEMENTS = {"b": dtypes.I8, "B": dtypes.U8, "H": dtypes.U16, "i": dtypes.I32, "q": dtypes.I64, "?": dtypes.U8}
_OUR_FP8_TYPES = "hipdriver_fp8_"
"""How the names of the fp8 types that fp8.h declares for templates begin."""
_DESCRIPTION = re.compile(rb"<hipdriver (?P<entry>\d\d):(?P<parameters>(?:[ *][\w?])*)>")


def translation_unit(program: Program, target: Target, *tail_macros: str) -> str:
    """Returns the text to compile. Each of `tail_macros` is applied to every entry, at the end.

    The program's own macros come after the prelude, which they could otherwise disturb.
    """
    lines = [f"#ifndef {name}\n#define {name} {value}\n#endif" for name, value in target.macros().items()]
    if target.vendor == "amd" and target.facts.fp8 is not Fp8.NONE:
        lines.append(f"#define HIPDRIVER_AMD_FP8_IS_FNUZ {int(target.facts.fp8 is Fp8.FNUZ)}")
    lines.append('#include "hipdriver/prelude.h"')
    # A generic kernel gets an fp8 type from us. One that names such a type has the header in its source already.
    if any(_OUR_FP8_TYPES in text for text in (*program.entries, *(value for _, value in program.macros))):
        lines.append('#include "hipdriver/fp8.h"')
    lines += [f"#define {name} {value}" for name, value in program.macros]
    lines += [program.source, '#line 1 "<launch>"']
    for macro in ("HIPDRIVER_DESCRIBE", *tail_macros):
        lines += [f"{macro}({position}, {entry})" for position, entry in enumerate(program.entries)]
    return "\n".join(lines) + "\n"


def read_parameters(binary: bytes, program: Program) -> tuple[tuple[str, ...], ...]:
    """Returns, for each entry, each parameter's type: a letter, with "*" before it for a pointer."""
    by_entry = {}
    for match in _DESCRIPTION.finditer(binary):
        pairs = re.findall("..", match["parameters"].decode())
        by_entry[int(match["entry"])] = tuple(pair.strip() for pair in pairs)
    if len(by_entry) != len(program.entries):
        raise DriverError(f"the binary of {program.label} does not describe its parameters")
    return tuple(by_entry[entry] for entry in sorted(by_entry))


@lru_cache(1024)
def convert(argument: Argument, kind: str) -> Number:
    """Returns the value as a parameter of this type will receive it. Raises UnsupportedError if it does not fit."""
    value = argument.value
    if value is None or (kind not in _FLOATS and kind not in _INTEGERS):
        raise InputError(
            f"'{argument.name}' is a {argument.declared}, which cannot be made from a number; write a launcher"
        )
    converted = _to_float(value, _FLOATS[kind]) if kind in _FLOATS else _to_integer(value, kind)
    if converted is None:
        raise UnsupportedError(f"{argument.name} = {value} does not fit its type, {argument.declared}")
    return converted


def _to_float(value: Number, dtype: DType) -> Number | None:
    """Returns the rounded value, or None if it overflows, vanishes, or is a whole number that rounding changes."""
    if value.imag and dtype.kind != "complex":
        return None
    real, imaginary = map(float, dtype.part.round(np.array([value.real, value.imag], np.float64)))
    if not math.isfinite(real) or not math.isfinite(imaginary):
        return None
    if isinstance(value, int) and real != value:
        return None
    if value != 0 and real == 0 and imaginary == 0:
        return None
    return complex(real, imaginary) if imaginary else real


def _to_integer(value: Number, kind: str) -> int | None:
    """Returns the value as an integer, or None if it is not a whole number in the type's range."""
    whole = int(value.real)
    if value.imag or value.real != whole:
        return None
    return whole if whole in _integer_range(kind) else None


def _integer_range(kind: str) -> range:
    bits = 1 if kind == "?" else 8 * struct.calcsize(kind)
    lowest = -(2 ** (bits - 1)) if kind.islower() else 0
    return range(lowest, lowest + 2**bits)


@lru_cache(1024)
def pack_value(argument: Argument, kind: str) -> bytes:
    """Returns the bytes of a number, as a parameter of this type."""
    value = convert(argument, kind)
    if kind in _FLOATS:
        return np.array(value, _FLOATS[kind].numpy).tobytes()
    return struct.pack(kind, value)


def pack_pointer(argument: Argument, kind: str, address: int, dtype: DType | None) -> bytes:
    """Returns the bytes of a pointer to a buffer of `dtype`, which is None where any pointer will do.

    Raises InputError if the parameter's type does not suit. Integer, void and struct pointers suit every buffer.
    """
    if not kind.startswith("*"):
        raise InputError(f"'{argument.name}' is a {argument.declared}, which is not a pointer")
    if dtype and not suits(kind, dtype):
        declared = _FLOATS[kind.removeprefix("*")].part
        raise InputError(f"'{argument.name}' points to {declared}, but the header's types make its buffer {dtype}")
    return struct.pack("Q", address)


def suits(kind: str, dtype: DType) -> bool:
    """Returns False if a pointer of this type is to floating-point numbers of another type than the buffer's."""
    declared = _FLOATS.get(kind.removeprefix("*"))
    if declared is None:
        return True
    carries_bits = dtype.kind == "int" and dtype.size == declared.part.size
    return declared.part == dtype.part or carries_bits


def unpack_value(content: bytes, kind: str) -> Number | None:
    """Returns the number in an argument's bytes, or None if its type is not one of numbers."""
    if kind in _FLOATS:
        return dtypes.widen(np.frombuffer(content, _FLOATS[kind].numpy)).item()
    return struct.unpack(kind, content)[0] if kind in _INTEGERS else None


def element_type(letter: str) -> DType | None:
    """Returns the element type that holds the values of the C++ type with this letter."""
    return _FLOATS.get(letter) or _INTEGER_ELEMENTS.get(letter)


def letter_of(dtype: DType) -> str:
    return next(letter for letter, each in (_FLOATS | _INTEGER_ELEMENTS).items() if each == dtype)


def integer_letter(values: range) -> str:
    """Returns the letter of the integer type that holds exactly these values."""
    return next(letter for letter in _INTEGERS if _integer_range(letter) == values)


def size_of(kind: str) -> int:
    """Returns the bytes of a pointer or of a number."""
    if kind.startswith("*"):
        return struct.calcsize("Q")
    return _FLOATS[kind].size if kind in _FLOATS else struct.calcsize(kind)
