"""The little that we need of 64-bit ELF files: thread-local symbols, notes, and a function's code."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

_SYMBOL_TABLE, _NOTES, _THREAD_LOCAL = 2, 7, 6


@dataclass(frozen=True)
class Symbol:
    name: str
    offset: int
    size: int
    is_defined: bool

    @property
    def variable(self) -> str:
        """The name in the source, without the function and namespaces that mangling puts before it."""
        for match in re.finditer(r"(?=([1-9][0-9]*)([A-Za-z_]\w*))", self.name):
            if (
                self.name.startswith("_Z")
                and re.fullmatch(r"E?(_[0-9]+)?", match[2][int(match[1]) :])
                and len(match[2]) >= int(match[1])
            ):
                return match[2][: int(match[1])]
        return self.name


def thread_locals(elf: bytes) -> list[Symbol]:
    """In a kernel built for the emulator, these are its shared arrays."""
    return [
        Symbol(name, value, size, section != 0)
        for name, kind, section, value, size in _symbols(elf)
        if kind == _THREAD_LOCAL
    ]


def function_code(elf: bytes, function: str) -> bytes:
    section, value, size = next(rest for name, _, *rest in _symbols(elf) if name == function)
    _, _, _, address, start, _, _ = _sections(elf)[section]
    return elf[start + value - address :][:size]


def notes(elf: bytes) -> Iterator[tuple[bytes, int, bytes]]:
    """Each one's owner, type and body."""
    for _, kind, _, _, at, size, _ in _sections(elf):
        end = at + size * (kind == _NOTES)
        while at < end:
            owner_size, body_size, note_type = struct.unpack_from("<III", elf, at)
            body = at + 12 + owner_size + -owner_size % 4
            yield elf[at + 12 : body].rstrip(b"\0"), note_type, elf[body : body + body_size]
            at = body + body_size + -body_size % 4


def _sections(elf: bytes) -> list[tuple[int, ...]]:
    (table_at,), (entry_size, count) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<HH", elf, 0x3A)
    return [struct.unpack_from("<IIQQQQI", elf, table_at + number * entry_size) for number in range(count)]


def _symbols(elf: bytes) -> Iterator[tuple[str, int, int, int, int]]:
    """Each one's name, type, section, value and size."""
    sections = _sections(elf)
    for _, kind, _, _, start, size, link in sections:
        if kind == _SYMBOL_TABLE:
            names = sections[link][4]
            for name, info, _, section, value, extent in struct.iter_unpack("<IBBHQQ", elf[start : start + size]):
                yield elf[names + name : elf.index(b"\0", names + name)].decode(), info & 15, section, value, extent
