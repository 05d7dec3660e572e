"""The thread-local symbols of a 64-bit ELF file, which are a kernel's shared arrays."""

import re
import struct
from dataclasses import dataclass

_SYMBOL_TABLE, _THREAD_LOCAL = 2, 6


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
    (table_at,), (entry_size, count) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<HH", elf, 0x3A)
    sections = [struct.unpack_from("<IIQQQQI", elf, table_at + number * entry_size) for number in range(count)]
    symbols = []
    for _, kind, _, _, start, size, link in sections:
        if kind == _SYMBOL_TABLE:
            names = sections[link][4]
            for name, info, _, section, value, extent in struct.iter_unpack("<IBBHQQ", elf[start : start + size]):
                if info & 15 == _THREAD_LOCAL:
                    text = elf[names + name : elf.index(b"\0", names + name)].decode()
                    symbols.append(Symbol(text, value, extent, section != 0))
    return symbols
