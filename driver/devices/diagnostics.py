"""Putting what a compiler or a device reports into words."""

import re
from collections.abc import Sequence

from ..core.errors import CompileError
from ..core.plan import Program
from ..core.text import count
from .base import Extent

MAX_LOG_LINES = 30
_FAR = 2**36


def compile_error(program: Program, compiler: str, log: str, hint: str = "") -> CompileError:
    lines = [line[:300] for line in log.strip().splitlines()]
    if len(lines) > MAX_LOG_LINES:
        lines[MAX_LOG_LINES:] = [f"... and {len(lines) - MAX_LOG_LINES} more lines"]
    if program.missing_includes:
        lines.append(f"These includes were not found, and were taken as empty: {', '.join(program.missing_includes)}.")
        lines.append("If the kernel needs one, name its folder with -I.")
    return CompileError("\n".join([f"{program.label} does not compile with {compiler}:", *lines, *[hint] * bool(hint)]))


def describe_address(address: int, extents: Sequence[Extent], size: int = 1) -> str:
    """Such as "12 bytes past the end of a", for an access of `size` bytes."""

    def distance(extent: Extent) -> int:
        return max(extent.address - address, address - extent.address - extent.buffer.nbytes, 0)

    nearest = min(extents, key=distance, default=None)
    if nearest is None or distance(nearest) > _FAR:
        return "through a null pointer" if address < 2**32 else f"at {address:#x}, far from every buffer"
    buffer, offset = nearest.buffer, address - nearest.address
    named = f"{buffer.name} ({' x '.join(map(str, buffer.shape))} {buffer.dtype})"
    if offset < 0:
        return f"{count(-offset, 'byte')} before the start of {named}"
    if offset + size > buffer.nbytes:
        past = offset - buffer.nbytes
        return f"{count(past, 'byte')} past the end of {named}" if past > 0 else f"just past the end of {named}"
    return f"at element {offset // buffer.dtype.size} of {named}"


def fault_address(text: str) -> int | None:
    """The address in the message with which AMD's runtime aborts."""
    match = re.search(r"Memory access fault by GPU.*? on address (0x[0-9a-f]+|\(nil\))", text)
    return int(match[1].replace("(nil)", "0"), 16) if match else None
