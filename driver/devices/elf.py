"""The little that we need of 64-bit ELF files: symbols, relocations, notes, sections and a function's code.

Every run reads a kernel's symbols, and importing pyelftools would add a tenth to a short run.
"""

import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

# From the ELF specification.
MAGIC = b"\x7fELF"
_SHT_PROGBITS = 1
_SHT_SYMTAB = 2
_SHT_RELA = 4
_SHT_NOTE = 7
_SHF_EXECINSTR = 4
_STT_FUNC = 2
_STT_TLS = 6
_SHN_UNDEF = 0
_E_SHOFF = 0x28
_E_SHENTSIZE = 0x3A
_E_SHSTRNDX = 0x3E
_HEADER = struct.Struct("<8xB9xH12xQ8xI2xHH")
_SECTION = struct.Struct("<IIQQQQII16x")
_RELOCATION = struct.Struct("<Q4xIq")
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
    other: int

    @property
    def is_defined(self) -> bool:
        return self.section != _SHN_UNDEF


class Header(NamedTuple):
    abi_version: int
    machine: int
    flags: int


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    start: int
    size: int
    link: int
    info: int


def checked_header(elf: bytes) -> Header:
    """Returns a file's header. Raises ValueError or struct.error if some part of the file is missing."""
    abi_version, machine, segments, flags, segment_size, segment_count = _HEADER.unpack_from(elf)
    ends = [each.start + each.size for each in _sections(elf) if each.kind in (_SHT_PROGBITS, _SHT_SYMTAB, _SHT_NOTE)]
    if max([segments + segment_size * segment_count, *ends]) > len(elf):
        raise ValueError("a part lies past the end")
    return Header(abi_version, machine, flags)


def section(elf: bytes, name: str) -> bytes:
    """Returns the contents of a section, or nothing if there is none of this name."""
    sections = _sections(elf)
    names = sections[struct.unpack_from("<H", elf, _E_SHSTRNDX)[0]].start
    wanted = name.encode() + b"\0"
    return next((elf[each.start :][: each.size] for each in sections if elf.startswith(wanted, names + each.name)), b"")


def thread_locals(elf: bytes) -> list[Symbol]:
    """Returns the thread-local symbols. In a kernel built for the emulator, these are its shared arrays."""
    return [symbol for symbol in symbols(elf) if symbol.kind == _STT_TLS]


def functions(elf: bytes) -> list[Symbol]:
    """Returns the functions that have code, in the order of their addresses."""
    found = {each.offset: each for each in symbols(elf) if each.kind == _STT_FUNC and each.is_defined and each.size}
    return [found[offset] for offset in sorted(found)]


def relocations(elf: bytes) -> Iterator[tuple[int, Symbol, int]]:
    """Yields the address, the symbol and the addend of each relocation in code. --emit-relocs keeps those."""
    sections, table = _sections(elf), list(symbols(elf))
    for each in sections:
        is_in_code = each.kind == _SHT_RELA and sections[each.info].flags & _SHF_EXECINSTR
        if is_in_code and sections[each.link].kind == _SHT_SYMTAB:
            for address, symbol, addend in _RELOCATION.iter_unpack(elf[each.start : each.start + each.size]):
                yield address, table[symbol], addend


def address_of(elf: bytes, name: str) -> int:
    """Returns a symbol's distance from the start of its library in memory."""
    return next(symbol.offset for symbol in symbols(elf) if symbol.name == name)


def function_code(elf: bytes, function: str) -> bytes:
    """Returns a function's machine code."""
    symbol = next(symbol for symbol in symbols(elf) if symbol.name == function)
    holder = _sections(elf)[symbol.section]
    start = holder.start + symbol.offset - holder.address
    return elf[start : start + symbol.size]


def notes(elf: bytes) -> Iterator[tuple[bytes, int, bytes]]:
    """Yields each note's owner, type and body."""
    for each in _sections(elf):
        if each.kind != _SHT_NOTE:
            continue
        position = each.start
        while position < each.start + each.size:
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


def symbols(elf: bytes) -> Iterator[Symbol]:
    sections = _sections(elf)
    for table in sections:
        if table.kind != _SHT_SYMTAB:
            continue
        names = sections[table.link].start
        entries = elf[table.start : table.start + table.size]
        for name_offset, info, other, section_number, value, size in _SYMBOL.iter_unpack(entries):
            start = names + name_offset
            name = elf[start : elf.index(b"\0", start)].decode()
            yield Symbol(name, info & 0xF, section_number, value, size, other)
