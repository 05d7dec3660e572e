"""Telling from a host compiler's log whether it refused a kernel for a mistake, or for what only a GPU has.

LC_ALL=C keeps the messages in English.
"""

import re

from ...core.errors import CompileError, NotEmulatedError
from ...core.plan import Program
from ..diagnostics import compile_error
from .dialect import CLANG_ONLY

_ERROR = re.compile(r"^(?P<place>.+?:\d+):\d+: (?:fatal )?error: (?P<message>.*)$", re.MULTILINE)
_IS_ABOUT_A_MISSING_NAME = re.compile(
    r"was not declared|has not been declared|does not name a|is not a (member|class|namespace)"
    r"|undeclared identifier|unknown type name|no (member|type|template) named"
)
_VENDORS_OWN = re.compile(
    r"'(__builtin_amdgcn_\w+|__nvvm_\w+|__cvta_\w+|__pipeline_\w+|this_cluster"
    r"|nvcuda|wmma|rocwmma|cub|hipcub|rocprim|cuda)'"
)
"""The prefixes and the namespaces that belong to the vendors. Which of their names we have is the compiler's to say."""
_VENDOR_LIKE = r"(?:__|amd_|atomic|cuda|CUDA|h2|hip|HIP)\w+"
_UNKNOWN_NAME = re.compile(
    rf"'({_VENDOR_LIKE})' (?:was not declared|does not name a type)"
    rf"|(?:undeclared identifier|unknown type name) '({_VENDOR_LIKE})'"
    r"|'(\w+)' (?:is not a member of|in namespace) '(?:std|cg|cooperative_groups)'"
)


def refusal(program: Program, compiler: str, log: str, *, clang_was_tried: bool) -> CompileError:
    """Returns the error for a program that the compiler refused with this log."""
    for error in _ERROR.finditer(log):
        message = error["message"].partition("; did you mean")[0]
        if _IS_ABOUT_A_MISSING_NAME.search(message) and (name := _VENDORS_OWN.search(message)):
            return NotEmulatedError.of(f"{name[1]} at {error['place']}")
    return compile_error(program, compiler, log, _hint(program, log, clang_was_tried))


def _hint(program: Program, log: str, clang_was_tried: bool) -> str:
    """Returns a sentence on what the emulator lacks, if the compiler's log suggests something, or else ""."""
    if not clang_was_tried and (partial := CLANG_ONLY.search(program.source)):
        return f"g++ knows only a part of {partial[0]}. Install clang++, and leave CXX unset or set CXX=clang++."
    if unknown := _UNKNOWN_NAME.search(log):
        return (
            f"If '{unknown[unknown.lastindex or 0]}' is a vendor's own name, the emulator lacks it. "
            "Define it under '#ifdef HIPDRIVER_CPU', or use a GPU."
        )
    return ""
