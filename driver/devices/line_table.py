"""The table of source lines in a library that the host's compiler has built with -gdwarf-4.

Section 6.2 of the DWARF 4 standard describes it. addr2line answers for one address, and cannot list the lines.
"""

import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from . import elf

_NEWEST_VERSION = 4
_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE = range(5)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_LAST_OPCODE = 255


class Row(NamedTuple):
    """The code from this address up to the next row's comes from this line."""

    address: int
    file: str
    line: int


def rows(library: bytes) -> list[Row]:
    """Returns the rows in the order of their addresses."""
    table = _Reader(elf.section(library, ".debug_line"))
    found: list[Row] = []
    while not table.is_at_end:
        unit = _Reader(table.take(table.unpack("<I")[0]))
        found += _rows_of_unit(unit)
    return sorted(found, key=lambda row: row.address)


def _rows_of_unit(unit: "_Reader") -> Iterator[Row]:
    (version,) = unit.unpack("<H")
    if version > _NEWEST_VERSION:  # It came with one of the system's libraries.
        return
    header = _Reader(unit.take(unit.unpack("<I")[0]))
    step, line_base, line_range, first_special = header.unpack("<BxxbBB" if version == _NEWEST_VERSION else "<BxbBB")
    operand_counts = header.take(first_special - 1)
    folders = ["", *iter(header.text, "")]
    files = [""]
    for name in iter(header.text, ""):
        folder, _time, _size = header.number(), header.number(), header.number()
        files.append(os.path.join(folders[folder], name))

    address, file, line = 0, 1, 1
    while not unit.is_at_end:
        opcode = unit.byte()
        if opcode >= first_special:
            steps, lines = divmod(opcode - first_special, line_range)
            address += step * steps
            line += line_base + lines
            yield Row(address, files[file], line)
        elif opcode == _COPY:
            yield Row(address, files[file], line)
        elif opcode == _EXTENDED:
            operation = unit.take(unit.number())
            if operation[0] == _END_SEQUENCE:
                address, file, line = 0, 1, 1
            elif operation[0] == _SET_ADDRESS:
                address = int.from_bytes(operation[1:], "little")
        elif opcode == _ADVANCE_PC:
            address += step * unit.number()
        elif opcode == _ADVANCE_LINE:
            line += unit.number(is_signed=True)
        elif opcode == _SET_FILE:
            file = unit.number()
        elif opcode == _CONST_ADD_PC:
            address += step * ((_LAST_OPCODE - first_special) // line_range)
        elif opcode == _FIXED_ADVANCE_PC:
            address += unit.unpack("<H")[0]
        else:
            for _ in range(operand_counts[opcode - 1]):
                unit.number()


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    @property
    def is_at_end(self) -> bool:
        return self._at >= len(self._data)

    def take(self, size: int) -> bytes:
        self._at += size
        return self._data[self._at - size : self._at]

    def byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def text(self) -> str:
        return os.fsdecode(self.take(self._data.index(b"\0", self._at) + 1 - self._at)[:-1])

    def number(self, *, is_signed: bool = False) -> int:
        """Returns a number in LEB128: seven bits in each byte, and the eighth set in all bytes but the last."""
        value = bits = 0
        while True:
            byte = self.byte()
            value |= (byte & 0x7F) << bits
            bits += 7
            if byte < 0x80:
                return value - (1 << bits) if is_signed and byte & 0x40 else value
