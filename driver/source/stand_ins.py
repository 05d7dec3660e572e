"""Stand-ins for a few names from headers that no back end has: `<initializer_list>`, streams and PyTorch's.

A stand-in is supplied only if the kernel uses the name and the user's files do not declare it, so it never clashes with
the user's own.
"""

import re
from collections.abc import Collection, Sequence

from ..core.target import Target
from .declarations import Declaration
from .fp8 import fp8_macros
from .identifiers import occurrences, top_level_names
from .outline import Outline
from .tokens import closing, text_at
from .unit import Unit

_STREAM_TYPES = {"cudaStream_t": "CUstream_st", "hipStream_t": "ihipStream_t"}
"""A struct that a kernel takes may have a stream in it."""
_PYTORCH_HEADER = re.compile(r"(torch|ATen|c10)/.+")
PYTORCH_NAMESPACES = ("c10", "at", "torch")
_PYTORCH_TYPES = {
    "Half": "pytorch.h",
    "BFloat16": "pytorch.h",
    "Float8_e4m3fn": "pytorch_fp8.h",
    "Float8_e5m2": "pytorch_fp8.h",
    "Float8_e4m3fnuz": "pytorch_fp8.h",
    "Float8_e5m2fnuz": "pytorch_fp8.h",
}
"""Each type, with the header that has its stand-in."""
_PYTORCH_TEMPLATES = (
    *("acc_type", "opmath_type", "DefaultPtrTraits", "RestrictPtrTraits", "TensorAccessor"),
    *("GenericPackedTensorAccessor", "PackedTensorAccessor", "PackedTensorAccessor32", "PackedTensorAccessor64"),
)
_PYTORCH_MACROS = {
    "C10_WARP_SIZE": "HIPDRIVER_WAVE",
    "C10_HOST_DEVICE": "__host__ __device__",
    "C10_DEVICE": "__device__",
    "C10_RESTRICT": "__restrict__",
    "CUDA_KERNEL_ASSERT": "assert",
    "WARP_SHFL": "__shfl",
    "WARP_SHFL_XOR": "__shfl_xor",
    "WARP_SHFL_UP": "__shfl_up",
    "WARP_SHFL_DOWN": "__shfl_down",
    "gpuAtomicAdd": "atomicAdd",
}


def stand_in_macros(
    outline: Outline, unit: Unit, declarations: Sequence[Declaration], kept: Sequence[Declaration], target: Target
) -> dict[str, str]:
    """Returns the macros of PyTorch and of HIP's fp8 header that the kernel needs and that nothing defines."""
    in_conditions = outline.names_in_conditions()
    offered = {name: value for name, value in fp8_macros(target).items() if name in in_conditions}
    if lacks_pytorch(outline):
        offered |= _PYTORCH_MACROS
    if not offered:
        return {}
    used = {name for declaration in kept for name in declaration.references}
    # A function whose `__device__` is inside such a macro looks like host code, and so is not among the kept yet.
    called = [declaration for declaration in declarations if not used.isdisjoint(declaration.names)]
    used.update(word for declaration in called if declaration.is_function for word in declaration.words)
    used.update(in_conditions)

    own = unit.macro_words.keys() | dict(outline.macros).keys() | top_level_names(declarations)
    own |= {each.text for each in occurrences(kept, set(offered)) if each.neighbour(1) == "="}
    return {name: value for name, value in offered.items() if name in used and name not in own}


def stand_in_text(
    outline: Outline, declarations: Sequence[Declaration], kept: Sequence[Declaration], target: Target
) -> str:
    """Returns the C++ that declares the types which the kernel needs stand-ins for. It goes before the user's text."""
    lines = []
    if _needs_initializer_list(declarations, kept) and target.backend != "cuda":  # NVRTC has it built in.
        lines.append('#include "hipdriver/stand_ins/initializer_list.h"')
    if streams := {name for declaration in kept for name in declaration.references} & _STREAM_TYPES.keys():
        missing = sorted(streams - top_level_names(declarations))
        lines += [f"typedef struct {_STREAM_TYPES[name]}* {name};" for name in missing]
    if lacks_pytorch(outline):
        for namespace, name in _pytorch_names(declarations, kept, _PYTORCH_TYPES):
            lines.append(f'#include "hipdriver/stand_ins/{_PYTORCH_TYPES[name]}"')
            lines.append(f"namespace {namespace} {{ using {name} = hipdriver::pytorch::{name}; }}")
        for namespace, name in _pytorch_names(declarations, kept, _PYTORCH_TEMPLATES):
            lines.append('#include "hipdriver/stand_ins/pytorch_templates.h"')
            lines.append(f"namespace {namespace} {{ using hipdriver::pytorch::templates::{name}; }}")
    return "".join(f"{line}\n" for line in dict.fromkeys(lines))


def lacks_pytorch(outline: Outline) -> bool:
    return any(_PYTORCH_HEADER.fullmatch(name) for name in outline.missing_includes)


def _pytorch_names(
    declarations: Sequence[Declaration], kept: Sequence[Declaration], names: Collection[str]
) -> list[tuple[str, str]]:
    """Returns the namespace and the name of each of these names of PyTorch's that is used and not declared."""
    declared = {(each.scope[-1], name) for each in declarations if each.scope for name in each.names}
    own_aliases = {each.names[0] for each in declarations if each.starts_with("namespace") and each.names}
    needed = []
    for each in occurrences(kept, set(names)):
        if each.neighbour(-1) == "::":
            namespace = each.neighbour(-2)
            is_missing = (namespace, each.text) not in declared and namespace not in own_aliases
            if namespace in PYTORCH_NAMESPACES and is_missing:
                needed.append((namespace, each.text))
    return needed


def _needs_initializer_list(declarations: Sequence[Declaration], kept: Collection[Declaration]) -> bool:
    if "initializer_list" in top_level_names(declarations):
        return False
    return any("initializer_list" in each.references or _makes_list_from_braces(each) for each in kept)


def _makes_list_from_braces(declaration: Declaration) -> bool:
    """Returns whether the code has `for (x : {1, 2})` or `auto x = {1, 2}`, which use the type without naming it."""
    tokens = declaration.tokens
    for position, token in enumerate(tokens):
        if token.text != "{":
            continue
        before = text_at(tokens, position - 1)
        if before == ":" and text_at(tokens, closing(tokens, position) + 1) == ")":
            return True
        if before == "=" and text_at(tokens, position - 3) == "auto":
            return True
    return False
