"""The little that we need of 64-bit ELF files: thread-local symbols, notes, and a function's code.

Every run reads a kernel's symbols, and importing pyelftools would add a tenth to a short run.
"""

import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

# From the ELF specification.
_SHT_SYMTAB = 2
_SHT_NOTE = 7
_STT_TLS = 6
_SHN_UNDEF = 0
_E_SHOFF = 0x28
_E_SHENTSIZE = 0x3A
_SECTION = struct.Struct("<IIQQQQI")
_SYMBOL = struct.Struct("<IBBHQQ")
_NOTE_HEADER = struct.Struct("<III")


@dataclass(frozen=True)
class Symbol:
    name: str
    kind: int
    section: int
    offset: int
    """The symbol's value: a function's address, or a thread-local variable's place in its thread's storage."""
    size: int

    @property
    def is_defined(self) -> bool:
        return self.section != _SHN_UNDEF


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    start: int
    size: int
    link: int


def thread_locals(elf: bytes) -> list[Symbol]:
    """Returns the thread-local symbols. In a kernel built for the emulator, these are its shared arrays."""
    return [symbol for symbol in _symbols(elf) if symbol.kind == _STT_TLS]


def address_of(elf: bytes, name: str) -> int:
    """Returns a symbol's distance from the start of its library in memory."""
    return next(symbol.offset for symbol in _symbols(elf) if symbol.name == name)


def function_code(elf: bytes, function: str) -> bytes:
    """Returns a function's machine code."""
    symbol = next(symbol for symbol in _symbols(elf) if symbol.name == function)
    section = _sections(elf)[symbol.section]
    start = section.start + symbol.offset - section.address
    return elf[start : start + symbol.size]


def notes(elf: bytes) -> Iterator[tuple[bytes, int, bytes]]:
    """Yields each note's owner, type and body."""
    for section in _sections(elf):
        if section.kind != _SHT_NOTE:
            continue
        position = section.start
        while position < section.start + section.size:
            owner_size, body_size, note_type = _NOTE_HEADER.unpack_from(elf, position)
            owner = position + _NOTE_HEADER.size
            body = owner + _padded(owner_size)
            yield elf[owner:body].rstrip(b"\0"), note_type, elf[body : body + body_size]
            position = body + _padded(body_size)


@lru_cache(256)
def demangle(name: str) -> str:
    """Returns a symbol's name as C++ spells it, or unchanged if binutils' c++filt cannot be run."""
    try:
        done = subprocess.run(["c++filt"], input=name, capture_output=True, text=True, check=False)
    except OSError:
        return name
    return done.stdout.strip() or name


def _padded(size: int) -> int:
    return size + -size % 4


def _sections(elf: bytes) -> list[_Section]:
    (table,) = struct.unpack_from("<Q", elf, _E_SHOFF)
    entry_size, count = struct.unpack_from("<HH", elf, _E_SHENTSIZE)
    return [_Section(*_SECTION.unpack_from(elf, table + number * entry_size)) for number in range(count)]


def _symbols(elf: bytes) -> Iterator[Symbol]:
    sections = _sections(elf)
    for table in sections:
        if table.kind != _SHT_SYMTAB:
            continue
        names = sections[table.link].start
        entries = elf[table.start : table.start + table.size]
        for name_offset, info, _, section, value, size in _SYMBOL.iter_unpack(entries):
            start = names + name_offset
            name = elf[start : elf.index(b"\0", start)].decode()
            yield Symbol(name, info & 0xF, section, value, size)
