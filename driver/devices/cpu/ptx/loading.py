"""From a program, which is PTX or is compiled to it by NVRTC, to a library for the emulator."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from .... import __version__
from ....core.cache import cached
from ....core.errors import CompileError, NotEmulatedError, UnsupportedError
from ....core.plan import Launch, Program
from ....core.target import Target
from ... import elf
from ...arguments import read_parameters, translation_unit
from ...base import multiplies_fp8
from ...code_map import CodeMap, own_files
from ..host_compiler import host_compiler
from ..reports import Site
from . import linker
from .lines import map_of_translation, source_lines
from .linker import Translation
from .syntax import Function, Instruction, Module, PtxError, Variable, parse

_LETTERS = {"u8": "B", "s8": "b", "u16": "H", "s16": "h", "u32": "I", "s32": "i", "u64": "Q", "s64": "q"}
_LETTERS |= {"b8": "B", "b16": "H", "b32": "I", "b64": "Q", "f16": "e", "f32": "f", "f64": "d"}
_ENTRY_NAMES = "// entries:"


@dataclass(frozen=True, eq=False)
class Translated:
    """A library that was translated from PTX."""

    path: Path
    parameters: tuple[tuple[str, ...], ...]
    translation: Translation
    directives: Sequence[dict[str, list[int]]]
    """Each entry's, such as maxntid."""
    code_offset: int
    """Of the program's words within the library."""
    multiplies_fp8: bool
    program: Program
    module: Module

    @cached_property
    def code_map(self) -> CodeMap:
        return map_of_translation(self.translation, self.code_offset, self.module, self.program)

    def site(self, pc: int) -> Site:
        return self.translation.sites.get((pc - self.code_offset) // linker.WORD_BYTES, Site(""))

    def check(self, launch: Launch) -> None:
        """Raises UnsupportedError if a GPU would refuse the launch, and NotEmulatedError if it is beyond us."""
        directives = self.directives[launch.entry]
        threads = math.prod(launch.block)
        asked = f"the header asks for blocks of {threads} threads"
        if "maxntid" in directives and threads > (most := math.prod(directives["maxntid"])):
            raise UnsupportedError(f"{asked}, but the kernel's __launch_bounds__ allow {most}")
        if "reqntid" in directives and list(launch.block) != (required := [*directives["reqntid"], 1, 1][:3]):
            raise UnsupportedError(f"{asked}, but the kernel requires {' x '.join(map(str, required))}")
        if (blocks := math.prod(directives.get("reqnctapercluster", [1]))) > 1:
            raise NotEmulatedError.of(f"clusters of {blocks} blocks")
        if self.translation.has_wgmma and self.translation.dynamic_offset + launch.shared > linker.DESCRIBED_BYTES:
            raise NotEmulatedError.of("wgmma beside so many shared arrays")


@lru_cache(16)
def translated(program: Program, target: Target) -> Translated:
    """Raises CompileError, and UnavailableError if NVRTC is needed and missing."""
    text = program.source if program.is_ptx else _compile(program, target)
    try:
        module = parse(text)
    except PtxError as error:
        if not program.is_ptx:
            raise NotEmulatedError.of(f"line {error.line} of the PTX that NVRTC wrote: {error}") from None
        raise CompileError(f"{program.label}:{error.line}: this is not PTX: {error}") from None
    names = program.entries if program.is_ptx else text.rpartition(_ENTRY_NAMES)[2].split()
    entries = [_entry(module, name, program) for name in names]

    def place_of(instruction: Instruction) -> str:
        source = next(filter(None, source_lines(module, instruction, program.is_ptx)), "")
        if program.is_generated or not (program.is_ptx and instruction.line):
            return source
        return f"{program.label}:{instruction.line}" + (f" (from {source})" if source else "")

    translation = linker.translate(module, entries, place_of)
    binary, path = host_compiler().build_translation(translation.cpp, program.label)
    parameters = program.parameters or tuple(tuple(map(_letter, entry.parameters)) for entry in entries)
    if not program.is_ptx:
        parameters = read_parameters(_descriptions(module), program)
    directives = [entry.directives for entry in entries]
    code_offset = elf.address_of(binary, linker.CODE)
    return Translated(path, parameters, translation, directives, code_offset, multiplies_fp8(text), program, module)


def _compile(program: Program, target: Target) -> str:
    """Returns the PTX. Of the files that it names, only the user's keep their names; its last line has the entries'."""
    from ...gpu.cuda import CudaRuntime

    runtime, gpu = CudaRuntime(), target.compiled_for
    source = translation_unit(program, gpu)

    def compile_and_rename() -> bytes:
        compiled = runtime.compile(source, program, gpu, as_ptx=True)
        own = own_files(program)
        text = re.sub(
            r'^(\s*\.file\s+\d+\s+)"(.*)"',
            lambda match: f'{match[1]}"{own.get(os.path.abspath(match[2]), "")}"',
            compiled.binary.rstrip(b"\0").decode(errors="replace"),
            flags=re.MULTILINE,
        )
        return f"{text}\n{_ENTRY_NAMES} {' '.join(compiled.symbols)}\n".encode()

    text, _ = cached((__version__, runtime.compiler(), gpu.compiler_arch, "ptx", source), compile_and_rename)
    return text.decode()


def _entry(module: Module, name: str, program: Program) -> Function:
    entries = {
        key: each
        for key, each in module.scope.names.items()
        if isinstance(each, Function) and each.is_entry and each.is_defined
    }
    if name not in entries:
        raise CompileError(f"{program.label} has no kernel '{name}'. It has: {', '.join(entries) or 'none'}")
    return entries[name]


def _letter(parameter: Variable) -> str:
    """Returns a parameter's type in the letters of arguments.py, as far as PTX tells it."""
    is_scalar = parameter.type[1:] == str(8 * parameter.size)
    return _LETTERS[parameter.type] if is_scalar and parameter.type in _LETTERS else "x"


def _descriptions(module: Module) -> bytes:
    """Returns the text that describe.h has put in global variables."""
    found = [each for name, each in module.scope.names.items() if name.startswith("hipdriver_description_")]
    texts = [each.values for each in found if isinstance(each, Variable)]
    return bytes(int(number) for text in texts for number in re.findall(r"\d+", text))
