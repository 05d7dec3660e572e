"""From a file to the code of the chosen kernels, for one target."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ..core.errors import InputError, did_you_mean
from ..core.kernel_file import KernelFile
from ..core.paths import INCLUDES
from ..core.target import Target, gpu_target
from ..refs.dtypes import DType
from . import compiler
from .cut import cut
from .declarations import Declaration, launching_functions, split
from .fp8 import fp8_text, fp8_types_named
from .identifiers import occurrences, top_level_names
from .outline import Outline, Setting, include_if_present, read_outline
from .reach import Reach, find_reach
from .signature import CPP_TYPES, Signature, read_signature
from .stand_ins import stand_in_macros, stand_in_text
from .tokens import tokenize
from .unit import Unit, build_unit

_ARCH_MACRO = re.compile(r"__CUDA_ARCH|__gfx|__GFX|__AMDGCN__")
_SAMPLE_GPUS = {
    "nvidia": (Target("cuda", "sm_90", 32), Target("cuda", "sm_75", 32)),
    "amd": (Target("hip", "gfx942", 64), Target("hip", "gfx90a", 64)),
}
"""The GPUs whose code is compared with the emulator's, when it stands in for no particular one."""
_VENDOR_LIKE_NAME = re.compile(r"_\w+|(amd_|atomic|cuda|CU|h2|hip|HIP|make_|nv)\w+")


@dataclass(frozen=True)
class Code:
    source: str
    """The text to compile. It needs no file but the portability headers and, on a GPU, the vendor's."""
    signatures: tuple[Signature, ...]
    missing_includes: tuple[str, ...]
    uses_volatile: bool
    arch_condition: str
    """The condition under which a GPU would compile other code than the emulator does. Empty if there is none."""
    cpp_types: Mapping[DType, str]
    """The C++ type that a template parameter or a define gets for each element type."""
    needs_cuda_arch: bool = False
    """A kernel's whole body is missing here, and the file has a condition on __CUDA_ARCH__."""


@dataclass(frozen=True, eq=False)
class Parsed:
    """A file with its includes, split into declarations."""

    outline: Outline
    unit: Unit
    declarations: list[Declaration]

    @cached_property
    def identifiers(self) -> frozenset[str]:
        """Every token of the files, in directives and in branches not taken too."""
        words = set(self.unit.pieces)
        for piece in list(words):
            if "#" in piece or " " in piece:  # Most pieces are one token already.
                words.update(token.text for token in tokenize(piece))
        return frozenset(words)


@lru_cache(16)
def parse(outline: Outline) -> Parsed:
    """An outline is quick to make and holds the files' text, so it is the key under which the slow work is kept."""
    unit = build_unit(outline)
    return Parsed(outline, unit, split(unit.tokens))


class Reading:
    """A kernel file as one target sees it under one set of macros. The signatures are read at once, the rest later."""

    def __init__(
        self,
        file: KernelFile,
        entries: Sequence[str],
        target: Target,
        macros: Mapping[str, str],
        varying: Collection[str] = (),
        *,
        for_launcher: bool = False,
    ) -> None:
        """An empty entry stands for the file's only kernel. `varying` are the macros that depend on the problem.

        A launcher needs every overload of each entry, and no signatures.
        """
        self._for_launcher = for_launcher
        self._file = file
        self._entries = entries
        self._setting = Setting(target, (*file.include_dirs, INCLUDES), tuple(macros.items()), frozenset(varying))
        self._read()

    def _read(self) -> None:
        self._parsed = parse(read_outline(self._file.path, self._setting))
        declarations = self._parsed.declarations
        self.signatures: tuple[Signature, ...] = ()
        if self._for_launcher:
            self._kernels = [each for each in declarations if each.is_kernel and each.qualified_name in self._entries]
            return
        self._kernels = [_choose_kernel(declarations, entry, self._file) for entry in self._entries]
        try:
            self.signatures = tuple(read_signature(kernel, declarations) for kernel in self._kernels)
        except InputError as error:
            raise InputError(f"{self._file.path}: {error}") from None

    @property
    def identifiers(self) -> frozenset[str]:
        return self._parsed.identifiers

    def code(self, also: Collection[str]) -> Code:
        """Returns the code that the kernels reach. `also` are further names to keep, which the header uses."""
        target = self._setting.target
        reach = self._reach(self._parsed, also)
        definitions = ""
        while macros := self._missing_macros(reach):
            definitions += "".join(f"#define {name} {value}\n" for name, value in macros.items())
            self._setting = self._setting._replace(macros=(*self._setting.macros, *macros.items()))
            self._read()
            reach = self._reach(self._parsed, also)

        outline, unit, declarations = self._parsed.outline, self._parsed.unit, self._parsed.declarations
        preamble = definitions + stand_in_text(outline, declarations, reach.kept, target)
        preamble += fp8_text(unit, declarations, reach.kept, also, target)
        arch_condition = ""
        if target.is_gpu:
            preamble += "".join(map(include_if_present, outline.vendor_includes))
        elif any(_ARCH_MACRO.match(name) for name in outline.names_in_conditions()):
            arch_condition = self._compare_with_gpus(reach, also, preamble)
        return Code(
            source=preamble + cut(unit, declarations, reach, dict.fromkeys(self._kernels)),
            signatures=self.signatures,
            missing_includes=outline.missing_includes,
            uses_volatile="volatile" in reach.words(),
            arch_condition=arch_condition,
            needs_cuda_arch="__CUDA_ARCH__" in outline.names_in_conditions() and any(map(_is_empty, self._kernels)),
            cpp_types=CPP_TYPES | fp8_types_named(declarations, reach.kept),
        )

    def _missing_macros(self, reach: Reach) -> dict[str, str]:
        parsed = self._parsed
        return stand_in_macros(parsed.outline, parsed.unit, parsed.declarations, reach.kept, self._setting.target)

    def _reach(self, parsed: Parsed, also: Collection[str]) -> Reach:
        names = [kernel.names[0] for kernel in self._kernels]
        return find_reach(parsed.unit, parsed.declarations, names, also)

    def _compare_with_gpus(self, reach: Reach, also: Collection[str], preamble: str) -> str:
        """Returns the condition under which a GPU would compile other code than the emulator, or an empty string."""
        target = self._setting.target
        gpus = _SAMPLE_GPUS[target.vendor] if target.arch == "cpu" else (gpu_target(target.arch),)
        for gpu in reversed(gpus):
            on_gpu = parse(read_outline(self._file.path, self._setting._replace(target=gpu, for_comparison=True)))
            gpu_reach = self._reach(on_gpu, also)
            if gpu_reach.words() != reach.words():
                self._require_includes(reach, on_gpu, gpu_reach, preamble)
                return _deciding_condition(self._parsed.unit, reach, on_gpu.unit)
        return ""

    def _require_includes(self, reach: Reach, on_gpu: Parsed, gpu_reach: Reach, preamble: str) -> None:
        """Refuses a kernel that needs a missing include on a GPU as well.

        Where the emulator's code differs from a GPU's, its failure to compile is put down to that difference, and the
        missing include would be overlooked.
        """
        missing = self._parsed.outline.missing_includes
        if not missing:
            return
        undeclared = _undeclared_names(self._parsed, reach) & _undeclared_names(on_gpu, gpu_reach)
        undeclared -= compiler.portable_names(self._setting.target) | set(re.findall(r"\w+", preamble))
        undeclared -= {name for name, _ in self._setting.macros}
        if first := next(occurrences(reach.kept, undeclared), None):
            raise InputError(
                f"{self._parsed.unit.where(first.token.first)}: '{first.text}' is not declared. These includes were "
                f"not found, and were taken as empty: {', '.join(missing)}. "
                "If the kernel needs one, name its folder with -I."
            )


def _is_empty(function: Declaration) -> bool:
    return [token.text for token in function.tokens[-2:]] == ["{", "}"]


def _choose_kernel(declarations: Sequence[Declaration], entry: str, file: KernelFile) -> Declaration:
    kernels = {each: each.qualified_name for each in declarations if each.is_kernel and not each.is_specialisation}
    if not kernels:
        raise InputError(f"{file.path} defines no __global__ function")
    matches = [kernel for kernel in kernels if not entry or kernel.is_called(entry)]
    if len(matches) == 1:
        return matches[0]

    names = list(dict.fromkeys(kernels.values()))
    listed = ", ".join(names)
    if not matches:
        launchers = [each.qualified_name for each in launching_functions(declarations) if each.names != ["main"]]
        listed += f"; and these launchers: {', '.join(launchers)}" if launchers else ""
        hint = did_you_mean(entry, [*names, *launchers])
        raise InputError(f"{file.path} has no kernel '{entry}'.{hint} It has: {listed}")
    if entry:
        raise InputError(
            f"{file.path} has {len(matches)} kernels named '{entry}'; launch the one you mean from a host function"
        )
    raise InputError(f"{file.path} has several kernels: {listed}. Choose one as {file.path}:{names[0]}")


def _deciding_condition(unit: Unit, reach: Reach, on_gpu: Unit) -> str:
    """Describes the condition that most likely makes a GPU's code differ from the emulator's."""
    gpu_outcomes = {(condition.text, condition.is_taken) for condition in on_gpu.conditions.values()}

    def likelihood(piece: int) -> tuple[bool, bool, bool]:
        condition = unit.conditions[piece]
        gpu_decides_otherwise = (condition.text, condition.is_taken) not in gpu_outcomes
        is_in_kept_code = any(declaration.covers(piece) for declaration in reach.kept)
        tests_architecture = any(_ARCH_MACRO.match(name) for name in condition.names)
        return gpu_decides_otherwise, is_in_kept_code, tests_architecture

    piece = max(unit.conditions, key=likelihood)
    return f"the code under '#if {unit.conditions[piece].text}' at {unit.where(piece)}"


def _undeclared_names(parsed: Parsed, reach: Reach) -> set[str]:
    """Returns the types and functions that the kept code uses, where nothing in it could be their declaration."""
    used = set()
    maybe_declared = top_level_names(parsed.declarations)
    for each in occurrences(reach.kept):
        if each.may_declare:
            maybe_declared.add(each.text)
        elif each.is_type_or_function and not _VENDOR_LIKE_NAME.fullmatch(each.text):
            used.add(each.text)
    return used - maybe_declared
