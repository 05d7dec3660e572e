"""Which names an `#if` depends on, and whether its outcome can be known before the kernel is compiled."""

import re
from collections.abc import Callable, Sequence

from .includes import Include
from .macros import Macros
from .tokens import Token, closing, spell, text_at

HAS_INCLUDE = "__has_include"

_SET_BY_GPU_TOOLS = re.compile(r"_\w+|(CU|CCCL|NV|HIP|ROC|LIBCU)\w*|warpSize")
"""Names that a vendor's compiler or headers may define differently from the host's compiler."""
_KNOWN_FOR_EVERY_TARGET = re.compile(
    r"HIPDRIVER\w*|__HIP_PLATFORM_\w+|__HIP_DEVICE_COMPILE__|__(HIPCC|CUDACC)(_RTC)?__|__CUDA_ARCH__"
    r"|__AMDGCN__|__AMDGCN_WAVEFRONT_SIZE\w*|__(gfx|GFX)\w+|__cplusplus|__has_include|_WIN32|_WIN64|_MSC_VER"
)
_SET_BY_HOST_FLAGS = re.compile(
    r"__OPTIMIZE__|__NO_INLINE__|__NO_MATH_ERRNO__|__SANITIZE_\w+|__has_feature|__(AVX|S?SSE|FMA|F16C|BMI)\w*"
)
"""Names that depend on the processor, or that differ between the cpu device's plain and sanitized builds."""


def only_the_compiler_knows(name: str, *, on_gpu: bool) -> bool:
    """Returns whether the compiler that builds the kernel may see this macro otherwise than the host's preprocessor."""
    if on_gpu:
        return bool(_SET_BY_GPU_TOOLS.fullmatch(name)) and not _KNOWN_FOR_EVERY_TARGET.fullmatch(name)
    return bool(_SET_BY_HOST_FLAGS.fullmatch(name))


def answer_has_include(condition: Sequence[Token], find: Callable[[str], Include], *, on_gpu: bool) -> list[Token]:
    """Returns the condition with 1 or 0 in place of each `__has_include` of a header that is written out.

    The compiler gets one self-contained text and no folders, so it cannot answer for itself. The exception is a
    vendor's header on a GPU, which is left for that vendor's compiler.
    """
    answered = []
    position = 0
    while position < len(condition):
        token = condition[position]
        if token.text == HAS_INCLUDE and text_at(condition, position + 1) == "(":
            end = closing(condition, position + 1)
            written = spell(condition[position + 2 : end])
            if written.startswith(('"', "<")):
                include = find(written)
                if not (on_gpu and include.is_vendors):
                    token = Token("1" if include.path or include.is_portable else "0")
                    position = end
        answered.append(token)
        position += 1
    return answered


def names_in_condition(word: str, condition: Sequence[Token], macros: Macros) -> frozenset[str]:
    """Returns the names that a condition depends on, with those in the macros that it uses. `word` is the directive."""
    names = {token.text for token in condition}
    if word in ("if", "elif"):
        evaluated = [token for position, token in enumerate(condition) if not _follows_defined(condition, position)]
        for token in macros.expand(evaluated):
            names.add(token.text)
            names.update(token.made_by)
    return frozenset(name for name in names if name.isidentifier() and name != "defined")


def _follows_defined(condition: Sequence[Token], position: int) -> bool:
    before = text_at(condition, position - 1)
    return before == "defined" or (before == "(" and text_at(condition, position - 2) == "defined")
