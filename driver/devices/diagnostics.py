"""Putting what a compiler or a device reports into words."""

import re
from collections.abc import Sequence

from ..core.buffer import Extent
from ..core.errors import CompileError
from ..core.plan import Program
from ..core.text import count

MAX_LOG_LINES = 30
_MAX_LINE_LENGTH = 300
_FAR = 2**36
"""Bytes. An address farther than this from a buffer was not computed from that buffer's pointer."""
_NEAR_NULL = 2**32
"""A lower address is a null pointer plus an offset."""
_AMD_PAGE = 4096
# The first form is the HSA runtime's, and the second that of newer HIP runtimes.
_AMD_FAULT = re.compile(r"(?:Memory access fault by GPU.*? on address|faulting addr:) (0x[0-9a-fA-F]+|\(nil\))")


def compile_error(program: Program, compiler: str, log: str, hint: str = "") -> CompileError:
    """Returns the error for a program that the compiler refused, with the start of the compiler's log."""
    lines = [line[:_MAX_LINE_LENGTH] for line in log.strip().splitlines()]
    if len(lines) > MAX_LOG_LINES:
        lines[MAX_LOG_LINES:] = [f"... and {len(lines) - MAX_LOG_LINES} more lines"]
    if program.missing_includes:
        lines.append(f"These includes were not found, and were taken as empty: {', '.join(program.missing_includes)}.")
        lines.append("If the kernel needs one, name its folder with -I.")
    if hint:
        lines.append(hint)
    return CompileError("\n".join([f"{program.label} does not compile with {compiler}:", *lines]))


def describe_address(address: int, extents: Sequence[Extent], size: int = 1) -> str:
    """Returns where an access of `size` bytes lies, such as "12 bytes past the end of a"."""
    nearest = _nearest(address, extents)
    if nearest is None:
        return "through a null pointer" if address < _NEAR_NULL else f"at {address:#x}, far from every buffer"
    offset = address - nearest.address
    if not 0 <= offset <= nearest.buffer.nbytes:
        return describe_offset(offset, nearest.buffer.nbytes, _named(nearest))
    if offset + size > nearest.buffer.nbytes:
        return f"just past the end of {_named(nearest)}"
    return f"at element {offset // nearest.buffer.dtype.size} of {_named(nearest)}"


def describe_offset(offset: int, size: int, name: str) -> str:
    """Returns where an offset lies that is outside some memory of `size` bytes."""
    if offset < 0:
        return f"{count(-offset, 'byte')} before the start of {name}"
    return f"{count(offset - size, 'byte')} past the end of {name}"


def describe_amd_fault(output: str, extents: Sequence[Extent]) -> str | None:
    """Returns where the fault that AMD's runtime reported in `output` lies, or None if it reported none.

    The runtime gives only the page of the access, so the distance from the buffer is a range.
    """
    match = _AMD_FAULT.search(output)
    if match is None:
        return None
    address = 0 if match[1] == "(nil)" else int(match[1], 16)
    first = address - address % _AMD_PAGE
    last = first + _AMD_PAGE - 1
    nearest = _nearest(first, extents)
    if nearest is None:
        return describe_address(first, extents)
    end = nearest.address + nearest.buffer.nbytes
    if last < nearest.address:
        distance = _byte_range(nearest.address - last, nearest.address - first)
        return f"{distance} before the start of {_named(nearest)}"
    if first >= end:
        return f"{_byte_range(first - end, last - end)} past the end of {_named(nearest)}"
    return f"in an unmapped page between the elements of {_named(nearest)}"


def _byte_range(least: int, most: int) -> str:
    if least <= 1:
        return f"at most {_AMD_PAGE:,} bytes"
    return f"{least:,} to {most:,} bytes"


def _nearest(address: int, extents: Sequence[Extent]) -> Extent | None:
    """Returns the buffer that lies nearest to the address, or None if all are far from it."""

    def distance(extent: Extent) -> int:
        return max(extent.address - address, address - extent.address - extent.buffer.nbytes, 0)

    return min((extent for extent in extents if distance(extent) <= _FAR), key=distance, default=None)


def _named(extent: Extent) -> str:
    buffer = extent.buffer
    return f"{buffer.name} ({' x '.join(map(str, buffer.shape))} {buffer.dtype})"
