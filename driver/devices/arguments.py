"""A kernel's parameter types as the compiler saw them (see describe.h), and packing values into them."""

import math
import re
import struct
from functools import lru_cache

import numpy as np

from ..core.errors import DriverError, InputError, UnsupportedError
from ..core.plan import Argument, Program
from ..core.problem import Number
from ..core.target import Target
from ..refs import dtypes
from ..refs.dtypes import DType

_FLOATS = {"f": dtypes.F32, "d": dtypes.F64, "e": dtypes.F16, "E": dtypes.BF16, "F": dtypes.C64, "D": dtypes.C128}
_INTEGERS = "?bBhHiIqQ"


def translation_unit(program: Program, target: Target, *tail_macros: str) -> str:
    """The text to compile. The program's own macros come after the prelude, which they could otherwise disturb."""
    lines = [f"#ifndef {name}\n#define {name} {value}\n#endif" for name, value in target.macros().items()]
    lines.append('#include "hipdriver/prelude.h"')
    lines += [f"#define {name} {value}" for name, value in program.macros]
    lines += [program.source, '#line 1 "<launch>"']
    for macro in ("HIPDRIVER_DESCRIBE", *tail_macros):
        lines += [f"{macro}({position}, {entry})" for position, entry in enumerate(program.entries)]
    return "\n".join(lines) + "\n"


def read_parameters(binary: bytes, program: Program) -> tuple[tuple[str, ...], ...]:
    found = {int(entry): text.decode() for entry, text in re.findall(rb"<hipdriver (\d\d):((?:[ *][\w?])*)>", binary)}
    if len(found) != len(program.entries):
        raise DriverError(f"the binary of {program.label} does not describe its parameters")
    return tuple(tuple(part.strip() for part in re.findall("..", found[entry])) for entry in sorted(found))


@lru_cache(1024)
def convert(argument: Argument, kind: str) -> Number:
    """The value as the kernel will receive it. Raises UnsupportedError if it does not fit."""
    value = argument.value
    if value is None or (kind not in _FLOATS and kind not in _INTEGERS):
        raise InputError(
            f"'{argument.name}' is a {argument.declared}, which cannot be made from a number; use an adapter"
        )
    dtype = _FLOATS.get(kind)
    if dtype and (dtype.kind == "complex" or not value.imag):
        real, imaginary = map(float, dtype.part.round(np.array([value.real, value.imag], np.float64)))
        exact_enough = real == value if isinstance(value, int) else (real or imaginary or not value)
        if math.isfinite(real) and math.isfinite(imaginary) and exact_enough:
            return complex(real, imaginary) if imaginary else real
    elif not dtype and not value.imag and value.real == int(value.real):
        bits = 1 if kind == "?" else 8 * struct.calcsize(kind)
        if int(value.real) + (2 ** (bits - 1) if kind.islower() else 0) in range(2**bits):
            return int(value.real)
    raise UnsupportedError(f"{argument.name} = {value} does not fit its type, {argument.declared}")


@lru_cache(1024)
def pack_value(argument: Argument, kind: str) -> bytes:
    value = convert(argument, kind)
    return np.array(value, _FLOATS[kind].numpy).tobytes() if kind in _FLOATS else struct.pack(kind, value)


def pack_pointer(argument: Argument, kind: str, address: int, dtype: DType | None) -> bytes:
    """`dtype` is None where any pointer will do. Integer, void and struct pointers may carry any type's bits."""
    pointee = kind.removeprefix("*")
    if pointee == kind:
        raise InputError(f"'{argument.name}' is a {argument.declared}, which is not a pointer")
    if dtype and pointee in _FLOATS:
        declared = _FLOATS[pointee].part
        if declared != dtype.part and not (dtype.kind == "int" and dtype.size == declared.size):
            raise InputError(f"'{argument.name}' points to {declared}, but the header's types make its buffer {dtype}")
    return struct.pack("Q", address)
