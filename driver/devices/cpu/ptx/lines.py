"""The user's lines that the instructions of PTX come from."""

import re
from collections.abc import Iterator

from ....core.plan import Program
from ...code_map import CodeMap
from .linker import WORD_BYTES, Translation
from .syntax import Function, Instruction, Module

_LIBRARY_FILE = re.compile(r"/(site|dist)-packages/|/cuda[^/]*/(.*/)?include/")
_JUMPS = ("bra", "brx", "ret", "exit", "trap", "call")


def source_lines(module: Module, instruction: Instruction, skips_libraries: bool) -> Iterator[str]:
    """Yields the instruction's "file:line", and then each that it was inlined at. One that is not the user's is ""."""
    location = instruction.location
    while location:
        file = module.files.get(location.file)
        is_own = file and location.line and not (skips_libraries and _LIBRARY_FILE.search(file))
        yield f"{file.removeprefix('./')}:{location.line}" if file and is_own else ""
        location = location.caller


def map_of_translation(translation: Translation, code_offset: int, module: Module, program: Program) -> CodeMap:
    """Returns the map of the library. Where PTX names no source of the user's, its own lines stand in."""
    frames = {
        function: [list(source_lines(module, each, program.is_ptx)) for each in function.instructions]
        for function in translation.starts
    }
    if program.is_ptx and not any(any(lines) for each in frames.values() for lines in each):
        frames = {function: [[f"{program.label}:{each.line}"] for each in function.instructions] for function in frames}

    code_map = CodeMap()
    for function, starts in translation.starts.items():
        offsets = [code_offset + WORD_BYTES * start for start in starts]
        for branch in _branches(function):
            code_map.add_branch(offsets[branch.start], [line for at in branch for line in frames[function][at] if line])
        code_map.add_branch(offsets[-1], [])
        for instruction, offset, lines in zip(function.instructions, offsets, frames[function], strict=False):
            # A library's min and max compare on the user's behalf, and the rest of it for its own ends.
            if instruction.opcode.startswith(("min", "max")) and any(lines):
                code_map.add_site(offset, next(filter(None, lines)))
            elif instruction.opcode.startswith("setp") and lines and lines[0]:
                code_map.add_site(offset, lines[0])
    for entry, called in zip(program.entries, translation.called, strict=True):
        code_map.kernels[entry] = frozenset(line for each in called for lines in frames[each] for line in lines if line)
    return code_map


def _branches(function: Function) -> Iterator[range]:
    """Yields the stretches of instructions that run together. One that has a guard is a stretch by itself."""
    start = 0
    for position, instruction in enumerate(function.instructions):
        if position > start and (instruction.guard or position in function.labels):
            yield range(start, position)
            start = position
        if instruction.guard or instruction.opcode.startswith(_JUMPS):
            yield range(start, position + 1)
            start = position + 1
    if start < len(function.instructions):
        yield range(start, len(function.instructions))
