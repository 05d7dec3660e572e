"""What AMD's compiler says about the kernels in a code object, and their instructions."""

import ctypes
from ctypes import byref, c_char_p, c_uint64, c_void_p
from typing import Any

from .. import elf

_NT_AMDGPU_METADATA = 32
_WORD_BYTES = 4


def metadata(binary: bytes) -> dict[str, Any]:
    """Returns the note that names the architecture and lists the kernels. Raises LookupError if there is none."""
    import msgpack

    return msgpack.unpackb(
        {(owner, kind): body for owner, kind, body in elf.notes(binary)}[b"AMDGPU", _NT_AMDGPU_METADATA]
    )


def kernel_metadata(binary: bytes, symbol: str) -> dict[str, Any]:
    """Returns the kernel's entry in the note, which has its registers, memory and arguments."""
    return next(kernel for kernel in metadata(binary)["amdhsa.kernels"] if kernel[".name"] == symbol)


def disassemble(binary: bytes, symbol: str, arch: str, comgr_path: str) -> str | None:
    """Returns the kernel's instructions, or None if ROCm's comgr library is missing or cannot read them."""
    try:
        comgr = ctypes.CDLL(comgr_path)
    except OSError:
        return None
    code = elf.function_code(binary, symbol)
    lines: list[str] = []

    def read_memory(address: int, destination: int, size: int, user_data: object) -> int:
        part = code[address : address + size]
        ctypes.memmove(destination, part, len(part))
        return len(part)

    def print_instruction(text: bytes, user_data: object) -> None:
        lines.append(text.decode().strip())

    def annotate_address(address: int, user_data: object) -> None:
        """comgr requires this callback, but the listing has no annotations."""

    callbacks = (
        ctypes.CFUNCTYPE(c_uint64, c_uint64, c_void_p, c_uint64, c_void_p)(read_memory),
        ctypes.CFUNCTYPE(None, c_char_p, c_void_p)(print_instruction),
        ctypes.CFUNCTYPE(None, c_uint64, c_void_p)(annotate_address),
    )
    handle = c_uint64()
    isa = f"amdgcn-amd-amdhsa--{arch}".encode()
    if comgr.amd_comgr_create_disassembly_info(isa, *callbacks, byref(handle)):
        return None
    offset = 0
    size = c_uint64()
    while offset < len(code):
        if comgr.amd_comgr_disassemble_instruction(handle, c_uint64(offset), None, byref(size)):
            # No instruction starts here, so the word is listed as data.
            word = int.from_bytes(code[offset : offset + _WORD_BYTES], "little")
            lines.append(f".long {word:#x}")
            offset += _WORD_BYTES
        else:
            offset += size.value
    comgr.amd_comgr_destroy_disassembly_info(handle)
    return "\n".join(lines)
