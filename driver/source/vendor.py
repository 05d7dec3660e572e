"""Finding code that only a GPU can run: inline assembly, vendors' libraries and the rarer built-in functions."""

import re
from collections.abc import Sequence

from ..core.target import Target
from .declarations import Declaration
from .fp8 import is_emulated_builtin
from .identifiers import Occurrence, occurrences, top_level_names
from .unit import Unit

_ASSEMBLY_KEYWORDS = ("asm", "__asm__", "__asm")
_LIBRARY_NAMESPACES = ("wmma", "rocwmma", "cub", "hipcub")
_VENDOR_FUNCTION = re.compile(r"__builtin_amdgcn_\w+|__nvvm_\w+|__cvta_\w+|__pipeline_\w+|this_cluster")
_EMULATED_FUNCTION = re.compile(
    r"__builtin_amdgcn_(wave_barrier|s_barrier|fence|sched_barrier|sched_group_barrier|iglp_opt|s_setprio|s_sleep"
    r"|s_waitcnt|readfirstlane|readlane|ds_bpermute|rcpf|rsqf|exp2f|logf|fmed3f|fdot2|sdot4)"
)
_EMULATED_AT_64_LANES = re.compile(r"__builtin_amdgcn_mfma_f32_((16x16x16|32x32x8)(f16|bf16_1k)|(16x16x4|32x32x2)f32)")


def find_vendor_code(
    unit: Unit, declarations: Sequence[Declaration], kept: Sequence[Declaration], target: Target
) -> str:
    """Returns the first thing in the kept code that the emulator cannot run, with its place, or an empty string.

    A name counts only where it is used as the vendor's namespace or function, and the user has not declared it.
    """
    words = {token.text for declaration in kept for token in declaration.tokens}
    suspects = {word for word in words if word in _LIBRARY_NAMESPACES or _is_unemulated_function(word, target)}
    suspects |= words.intersection(_ASSEMBLY_KEYWORDS)
    if not suspects:
        return ""

    top_level = top_level_names(declarations)
    own_functions = top_level | {each.text for each in occurrences(kept, suspects) if each.declares}
    own_types = {each.text for each in occurrences(kept, suspects) if each.declares_type}
    own_namespaces = {name for declaration in declarations for name in declaration.scope}
    own_namespaces |= {each.text for each in occurrences(kept, suspects) if _names_namespace_alias(each)}

    for declaration in kept:
        for each in occurrences([declaration], suspects):
            if each.text in _ASSEMBLY_KEYWORDS:
                if _has_instructions(each):
                    return f"inline assembly at {unit.where(each.token.first)}"
                continue
            if each.is_member or each.text in own_types:
                continue
            if each.text in _LIBRARY_NAMESPACES:
                is_vendors = _uses_library(each, own_namespaces, top_level)
            else:
                # A class may have members that the kernel never calls, so there the compiler has the last word.
                is_called = each.neighbour(1) in ("(", "<")
                is_vendors = is_called and each.text not in own_functions and not declaration.is_type
            if is_vendors:
                return f"{each.text} at {unit.where(each.token.first)}"
    return ""


def _is_unemulated_function(name: str, target: Target) -> bool:
    if not _VENDOR_FUNCTION.fullmatch(name) or _EMULATED_FUNCTION.fullmatch(name) or is_emulated_builtin(name, target):
        return False
    return not (target.wave == 64 and _EMULATED_AT_64_LANES.fullmatch(name))


def _has_instructions(assembly: Occurrence) -> bool:
    """Returns False for `asm volatile("")`, which only holds the optimiser back."""
    strings = (token.text for token in assembly.tokens[assembly.position :] if token.text.endswith('"'))
    return next(strings, '""') != '""'


def _names_namespace_alias(name: Occurrence) -> bool:
    return name.neighbour(-1) == "namespace" and name.neighbour(1) == "="


def _uses_library(name: Occurrence, own_namespaces: set[str], top_level: set[str]) -> bool:
    if name.neighbour(1) == "::":
        # A user may add to a library's namespace, so in a namespace of that name the member must be the user's too.
        return not (name.text in own_namespaces and name.neighbour(2) in top_level)
    # What is left is `using namespace cub;` and `namespace short_name = cub;`.
    is_namespace = name.neighbour(1) == ";" and name.statement_start() in ("using", "namespace")
    if name.neighbour(-1) == "::" and name.neighbour(-2) in own_namespaces:
        return False
    return is_namespace and name.text not in own_namespaces
