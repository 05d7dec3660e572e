"""Supplying the vendors' fp8 names to the kernels that use them. kernels/include/hipdriver/fp8.h defines them.

A name is supplied only if the user's files do not declare it. Portable code often declares one vendor's names in terms
of the other's.
"""

import re
from collections.abc import Collection, Sequence

from ..core.architectures import Fp8
from ..core.target import Target
from ..refs.dtypes import DType
from .declarations import Declaration
from .identifiers import occurrences, top_level_names
from .signature import FP8_SPELLINGS
from .unit import Unit

_FUNCTION = r"cvt_((float|double|halfraw|bfloat16raw)(_to_fp8|2_to_fp8x2)|fp8_to_halfraw|fp8x2_to_halfraw2)"
_OF_BOTH_VENDORS = rf"fp8(x2|x4)?_(e4m3|e5m2|storage_t)|saturation_t|fp8_interpretation_t|{_FUNCTION}"
_CONSTANT = r"NOSAT|SATFINITE|E4M3|E5M2"
_CUDA_NAME = re.compile(rf"__nv_({_OF_BOTH_VENDORS}|bfloat162_raw)|__NV_({_CONSTANT})")
_HIP_NAME = re.compile(
    rf"__hip_({_OF_BOTH_VENDORS}|bfloat162_raw|fp8(x2|x4)?_(e4m3|e5m2)_fnuz)|__HIP_({_CONSTANT}|(E4M3|E5M2)_FNUZ)"
)
_AMD_BUILTIN = re.compile(r"__builtin_amdgcn_cvt_(pk_(fp8|bf8)_f32|(pk_)?f32_(fp8|bf8))")


def _is_emulated_builtin(name: str, target: Target) -> bool:
    """Returns whether this is one of AMD's fp8 conversions, and the target has a format for it."""
    return target.vendor == "amd" and target.facts.fp8 is not Fp8.NONE and bool(_AMD_BUILTIN.fullmatch(name))


def fp8_macros(target: Target) -> dict[str, str]:
    """Returns the macros by which <hip/hip_fp8.h> says which formats an architecture takes."""
    if target.vendor != "amd":
        return {}
    # An architecture that has no instructions takes both, in software.
    return {
        "HIP_FP8_TYPE_OCP": "0" if target.facts.fp8 is Fp8.FNUZ else "1",
        "HIP_FP8_TYPE_FNUZ": "0" if target.facts.fp8 is Fp8.OCP else "1",
    }


def fp8_text(
    unit: Unit, declarations: Sequence[Declaration], kept: Sequence[Declaration], also: Collection[str], target: Target
) -> str:
    """Returns C++, to go before the user's text, that declares the fp8 names which the kept code or `also` uses."""
    used = {*also, *(name for declaration in kept for name in declaration.references)}
    used.update(unit.pieces[piece] for piece in unit.undecided)  # The compiler may take those branches after all.
    used = unit.through_macros(used)
    needed = {name for name in used if name.startswith("__") and _is_supplied(name, target)}
    if needed:
        needed -= top_level_names(declarations) | unit.macro_words.keys()
    if not needed:
        return ""

    lines = ['#include "hipdriver/fp8.h"', "namespace hipdriver_fp8_names {"]
    for name in sorted(needed):
        is_in_cuda_header = target.backend == "cuda" and _CUDA_NAME.fullmatch(name)
        if not is_in_cuda_header:
            lines.append(f"using hipdriver::fp8::{name};")
    lines += ["}", "using namespace hipdriver_fp8_names;"]
    if target.backend == "hip":
        # Newer hiprtc has AMD's names built in, and a bare name would then be ambiguous. With ::, it means the
        # compiler's if there is one, and otherwise ours.
        for name in filter(_HIP_NAME.fullmatch, sorted(needed)):
            lines.append(f"namespace hipdriver_fp8_chosen {{ using ::{name}; }}")
            lines.append(f"#define {name} hipdriver_fp8_chosen::{name}")
    return "".join(f"{line}\n" for line in lines)


def fp8_types_named(declarations: Sequence[Declaration], kept: Sequence[Declaration]) -> dict[DType, str]:
    """Returns, for each format, the vendor's or PyTorch's type that the kept code names, if it names one.

    The types of one format are distinct in C++. A template must get the one that its specialisations are written for.
    """
    last_words = {spelling.split()[-1] for spellings in FP8_SPELLINGS.values() for spelling in spellings}
    named = set()
    for each in occurrences(kept, last_words):
        named.add(f"{each.neighbour(-2)} {each.text}" if each.neighbour(-1) == "::" else each.text)
    if named:
        named -= top_level_names(declarations)

    types = {}
    for dtype, spellings in FP8_SPELLINGS.items():
        if first := next((spelling for spelling in spellings if spelling in named), None):
            types[dtype] = first.replace(" ", "::")
    return types


def _is_supplied(name: str, target: Target) -> bool:
    if _CUDA_NAME.fullmatch(name) or _HIP_NAME.fullmatch(name):
        return True
    return not target.is_gpu and (name == "__half2_raw" or _is_emulated_builtin(name, target))
