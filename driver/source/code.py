"""From a file to the code of the chosen kernels, for one target."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..core.case import KernelFile
from ..core.errors import InputError, did_you_mean
from ..core.paths import INCLUDES
from ..core.target import Target, gpu_target
from . import declarations, reach
from .declarations import Declaration
from .preprocess import Unit, preprocess
from .signature import Signature, read_signature
from .tokens import closing, spell, split_commas, tokenize

_ARCH_MACRO = re.compile(r"__CUDA_ARCH|__gfx|__GFX|__AMDGCN__")
_SAMPLE_GPUS = {
    "nvidia": (Target("cuda", "sm_90", 32), Target("cuda", "sm_75", 32)),
    "amd": (Target("hip", "gfx942", 64), Target("hip", "gfx90a", 64)),
}
_EMULATED = (
    "wave_barrier|s_barrier|fence|sched_barrier|sched_group_barrier|iglp_opt|s_setprio|s_sleep|s_waitcnt"
    "|readfirstlane|readlane|ds_bpermute|rcpf|rsqf|exp2f|logf|fmed3f|fdot2|sdot4"
)
_MFMA = re.compile(
    r"__builtin_amdgcn_mfma_f32_(16x16x16|32x32x8)(f16|bf16_1k)|__builtin_amdgcn_mfma_f32_(16x16x4|32x32x2)f32"
)
_VENDOR_NAME = re.compile(
    rf"__builtin_amdgcn_(?!({_EMULATED})$)\w+|__nvvm_\w+|__cvta_\w+|__pipeline_\w+|wmma|rocwmma|cub|hipcub|this_cluster"
)


@dataclass(frozen=True)
class Code:
    source: str
    signatures: tuple[Signature, ...]
    missing_includes: tuple[str, ...]
    identifiers: frozenset[str]
    """All that the file and its includes mention, reached or not."""
    uses_volatile: bool
    vendor_code: str
    """What the emulator cannot run, and where, if anything."""
    arch_condition: str
    """Where the code that a GPU would compile parts from the emulator's, if it does."""


def read_code(
    file: KernelFile, entries: Sequence[str], target: Target, macros: Mapping[str, str], used: Collection[str]
) -> Code:
    """An empty entry stands for the file's only kernel. `used` are names that the header needs of the file."""
    unit, found = _parse(file, target, macros)
    kernels = [_choose(found, entry, file) for entry in entries]
    names = [kernel.names[0] for kernel in kernels]
    kept = reach.reached(unit, found, names, used)
    try:
        signatures = tuple(read_signature(kernel, found) for kernel in kernels)
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None

    arch_condition = ""
    if not target.is_gpu and any(_ARCH_MACRO.search(text) for _, text, _ in unit.conditions):
        for gpu in _SAMPLE_GPUS[target.vendor] if target.arch == "cpu" else [gpu_target(target.arch)]:
            other = _parse(file, gpu, macros)
            if _words(reach.reached(*other, names, used)) != _words(kept):
                arch_condition = _parting(unit, kept, other[0])

    for kernel in dict.fromkeys(kernels):
        _repeat_bound(unit, kernel)
    includes = "".join(f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n" for name in unit.vendor_includes)
    return Code(
        source=includes * target.is_gpu + reach.cut(unit, found, kept),
        signatures=signatures,
        missing_includes=tuple(dict.fromkeys(unit.missing)),
        identifiers=frozenset(token.text for token in tokenize("".join(unit.pieces))),
        uses_volatile="volatile" in _words(kept),
        vendor_code=_vendor_code(unit, kept, has_mfma=target.wave == 64),
        arch_condition=arch_condition,
    )


def _parse(file: KernelFile, target: Target, macros: Mapping[str, str]) -> tuple[Unit, list[Declaration]]:
    unit = preprocess(file.path, [*file.include_dirs, INCLUDES], {**target.macros(), **macros})
    return unit, declarations.split(unit.tokens)


def _choose(found: Sequence[Declaration], entry: str, file: KernelFile) -> Declaration:
    kernels = [declaration for declaration in found if declaration.is_kernel and not declaration.is_specialisation]
    names = ["::".join([*kernel.scope, kernel.names[0]]) for kernel in kernels]
    if not kernels:
        raise InputError(f"{file.path} defines no __global__ function")
    matches = [
        kernel for kernel, name in zip(kernels, names, strict=True) if not entry or f"::{name}".endswith(f"::{entry}")
    ]
    listed = ", ".join(dict.fromkeys(names))
    if not matches:
        raise InputError(f"{file.path} has no kernel '{entry}'.{did_you_mean(entry, names)} It has: {listed}")
    if len(matches) > 1 and entry:
        raise InputError(
            f"{file.path} has {len(matches)} kernels named '{entry}'; call the one you mean from an adapter"
        )
    if len(matches) > 1:
        raise InputError(f"{file.path} has several kernels: {listed}. Choose one as {file.path}:{names[0]}")
    return matches[0]


def _repeat_bound(unit: Unit, kernel: Declaration) -> None:
    """A host compiler has no use for __launch_bounds__, so its first argument is repeated in the kernel's body."""
    assert kernel.parameter_list is not None
    tokens = kernel.tokens
    body = next((token for token in tokens[closing(tokens, kernel.parameter_list) :] if token.text == "{"), None)
    for at, token in enumerate(tokens[: kernel.parameter_list]):
        if token.text == "__launch_bounds__" and tokens[at + 1].text == "(" and body and not body.hidden:
            bound = split_commas(tokens[at + 2 : closing(tokens, at + 1)], "(")[0]
            unit.pieces[body.first] += f" HIPDRIVER_BOUND({spell(bound)})"


def _parting(unit: Unit, kept: Sequence[Declaration], on_gpu: Unit) -> str:
    """The condition most likely to make the difference: one that a GPU decides otherwise, within the reached code."""
    alike = {(text, outcome) for _, text, outcome in on_gpu.conditions}

    def likelihood(condition: tuple[int, str, bool]) -> tuple[bool, ...]:
        piece, text, _ = condition
        return condition[1:] not in alike, any(_spans(each, piece) for each in kept), bool(_ARCH_MACRO.search(text))

    piece, text, _ = max(unit.conditions, key=likelihood)
    return f"the code under '#if {text}' at {unit.where(piece)}"


def _words(kept: Sequence[Declaration]) -> list[str]:
    return [token.text for declaration in kept for token in declaration.tokens]


def _spans(declaration: Declaration, piece: int) -> bool:
    return declaration.tokens[0].first <= piece <= declaration.tokens[-1].last


def _vendor_code(unit: Unit, kept: Sequence[Declaration], *, has_mfma: bool) -> str:
    for declaration in kept:
        tokens = declaration.tokens
        for at, token in enumerate(tokens):
            if token.text in ("asm", "__asm__", "__asm"):
                template = next((after.text for after in tokens[at:] if after.text.endswith('"')), '""')
                if template != '""':
                    return f"inline assembly at {unit.where(token.first)}"
            elif has_mfma and _MFMA.fullmatch(token.text):
                continue
            elif _VENDOR_NAME.fullmatch(token.text) and not declaration.is_type:
                return f"{token.text} at {unit.where(token.first)}"
    return ""
