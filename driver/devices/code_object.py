"""What AMD's compiler says about the kernels in a code object, and their instructions."""

import ctypes
import re
import struct
from pathlib import Path
from typing import Any

from . import elf

_METADATA = 32


def kernel_metadata(binary: bytes, symbol: str) -> dict[str, Any]:
    """The kernel's entry in the note that lists its registers, memory and arguments."""
    import msgpack

    note = next(body for owner, kind, body in elf.notes(binary) if (owner, kind) == (b"AMDGPU", _METADATA))
    return next(kernel for kernel in msgpack.unpackb(note)["amdhsa.kernels"] if kernel[".name"] == symbol)


def disassemble(binary: bytes, symbol: str, arch: str) -> str | None:
    """With comgr, which lies beside the ROCm library that is loaded. None if it is not there."""
    loaded = re.search(r" (/.*)/lib(amdhip64|hiprtc)\.so", Path("/proc/self/maps").read_text())
    path = loaded and next(iter(sorted(Path(loaded[1]).glob("libamd_comgr.so*"))), None)
    if not path:
        return None
    comgr, code, lines = ctypes.CDLL(str(path)), elf.function_code(binary, symbol), list[str]()
    word, pointer = ctypes.c_uint64, ctypes.c_void_p

    def read(address: int, into: int, size: int, _: object) -> int:
        part = code[address : address + size]
        ctypes.memmove(into, part, len(part))
        return len(part)

    callbacks = (
        ctypes.CFUNCTYPE(word, word, pointer, word, pointer)(read),
        ctypes.CFUNCTYPE(None, ctypes.c_char_p, pointer)(lambda text, _: lines.append(text.decode().strip())),
        ctypes.CFUNCTYPE(None, word, pointer)(lambda address, _: None),
    )
    handle, size, at = word(), word(), 0
    if comgr.amd_comgr_create_disassembly_info(f"amdgcn-amd-amdhsa--{arch}".encode(), *callbacks, ctypes.byref(handle)):
        return None
    while at < len(code):
        if comgr.amd_comgr_disassemble_instruction(handle, word(at), None, ctypes.byref(size)):
            lines.append(f".long {struct.unpack_from('<I', code, at)[0]:#x}")
            size.value = 4
        at += size.value
    comgr.amd_comgr_destroy_disassembly_info(handle)
    return "\n".join(lines)
