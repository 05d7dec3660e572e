"""Giving the host's compiler the types of HIP's clang that it lacks: ext_vector_type, _Float16, __fp16 and __bf16."""

import re
from collections.abc import Collection

CLANG_ONLY = re.compile(r"\b(?:(?:__)?ext_vector_type(?:__)?|__bf16|__fp16)\b")
HALF_ARITHMETIC_FLAGS = ("-Xclang", "-fnative-half-type", "-Xclang", "-fallow-half-arguments-and-returns")
"""With these, the __fp16 of a clang that has no _Float16 behaves as one."""

_STAND_INS = {"_Float16": "__fp16", "__fp16": "_Float16", "__bf16": "__hip_bfloat16"}
_VECTOR_TYPE = re.compile(
    r"\b(?P<keyword>typedef|using)\s(?P<before>[\w\s:=<>,]{0,200}?)"
    r"__attribute__\s*\(\(\s*(?:__)?(?P<kind>ext_vector_type|vector_size)(?:__)?\s*(?P<length>\([^;]{1,100}?\))\s*\)\)"
    r"(?P<after>[\w\s:]{0,200});"
)


def adapt(source: str, *, is_clang: bool, missing_types: Collection[str]) -> str:
    """Returns the source in words that the compiler knows. Every line keeps its number."""
    replaced = [name for name in missing_types if name in source and not _declares(source, name)]

    def vector(match: re.Match[str]) -> str:
        words = f"{match['before']} {match['after']}".split()
        if "=" in match["before"]:
            name, element = map(str.strip, " ".join(words).split("=", 1))
        elif words:
            name, element = words[-1], " ".join(words[:-1])
        else:
            return match[0]
        size = " ".join(match["length"].split())
        if match["kind"] == "ext_vector_type":
            size = f"({size} * sizeof({element}))"

        if element == "__bf16" and element in replaced:  # Its stand-in is a class, which no vector can hold.
            text = f"using {name} = hipdriver::ClassVector<{element}, {size}>;"
        elif is_clang or (match["kind"], match["keyword"]) == ("vector_size", "typedef"):
            return match[0]
        elif match["keyword"] == "using":  # In a template, g++ silently drops an attribute that stands after the `=`.
            text = f"using {name} __attribute__((vector_size{size})) = {element};"
        else:
            text = f"typedef {element} {name} __attribute__((vector_size{size}));"
        return text + "\n" * match[0].count("\n")

    source = _VECTOR_TYPE.sub(vector, source)
    for name in replaced:
        if _STAND_INS[name] not in missing_types:
            source = re.sub(rf"\b{name}\b", _STAND_INS[name], source)
    return source


def _declares(source: str, name: str) -> bool:
    return bool(re.search(rf"\b(using|define|struct)\s+{name}\b|\btypedef\s[\w\s:]+\s{name}\s*;", source))
