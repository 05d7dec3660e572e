"""How a kernel's thread-local storage is laid out, which is where the emulator keeps shared memory."""

from collections.abc import Sequence

from .. import elf

SHARED_SPACING = 131072  # As in emulator/interface.h.
INDICES = "threadIdx"
"""The first of the built-in variables, from which the emulator counts the offsets of shared arrays."""
DYNAMIC_SHARED = "hipdriver_dynamic_shared"


def storage_assembly(symbols: Sequence[elf.Symbol]) -> str:
    """Returns assembly for the thread-local storage around the kernel's own.

    The built-in indices come first, and dynamic shared memory last. Every `extern __shared__` array is an undefined
    symbol, and becomes another name for dynamic shared memory.
    """
    indices = (INDICES, "blockIdx", "blockDim", "gridDim")
    aliases = [symbol.name for symbol in symbols if not symbol.is_defined and symbol.name not in indices]

    def label(name: str) -> list[str]:
        return [f".globl {name}", f".hidden {name}", f".type {name}, %tls_object", f"{name}:"]

    lines = ['.section .tdata, "awT", %progbits', f".balign {SHARED_SPACING}"]
    for name in indices:
        lines += [*label(name), ".zero 12"]  # A uint3.
    lines += ['.section .tbss, "awT", %nobits', f".balign {SHARED_SPACING}"]
    for name in (DYNAMIC_SHARED, *aliases):
        lines += label(name)
    lines += [f".zero {2 * SHARED_SPACING}", '.section .note.GNU-stack, "", %progbits']
    return "\n".join(lines) + "\n"
