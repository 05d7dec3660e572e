"""A kernel's parameters and template parameters, as far as their tokens tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..core.errors import InputError
from ..refs import dtypes
from ..refs.dtypes import DType
from .declarations import Declaration
from .tokens import Token, closing, outermost, spell, split_commas, tokenize

_QUALIFIERS = frozenset(
    {"const", "volatile", "__restrict__", "__restrict", "restrict", "__grid_constant__", "struct", "typename"}
    | {"std", "::"}
)

_TYPE_WORDS = frozenset({"char", "double", "int", "long", "short"})
"""Those that can end a type of several words."""

_MOST_ALIAS_STEPS = 8
_MOST_TYPE_WORDS = 64
"""These two stop the following of aliases that refer to each other. No real type comes near them."""

TENSOR = "Tensor"
"""The `base` of a launcher's parameter that is a PyTorch tensor."""
UNTYPED = ("void", TENSOR)
"""What a parameter may point to that says nothing about its buffer's type."""

_INT32 = ("int", "signed", "signed int", "int32_t")
_UINT32 = ("unsigned", "unsigned int", "uint32_t", "uint")
_INT64 = ("long long", "long", "long int", "long long int", "int64_t", "ptrdiff_t", "ssize_t", "intptr_t")
_UINT64 = (
    *("unsigned long", "unsigned long int", "unsigned long long", "unsigned long long int"),
    *("uint64_t", "size_t", "ulong"),
)
_INTEGER_SPELLINGS = {
    range(2): ("bool",),
    range(-(2**7), 2**7): ("char", "signed char", "int8_t"),
    range(2**8): ("unsigned char", "uint8_t", "uchar"),
    range(-(2**15), 2**15): ("short", "short int", "int16_t"),
    range(2**16): ("unsigned short", "unsigned short int", "uint16_t", "ushort"),
    range(-(2**31), 2**31): _INT32,
    range(2**32): _UINT32,
    range(-(2**63), 2**63): _INT64,
    range(2**64): _UINT64,
}
INTEGER_RANGES = {name: values for values, names in _INTEGER_SPELLINGS.items() for name in names}
"""The values that each integer type holds."""

# A type's namespace is a word of its own in these tables, as in "at Half".
FP8_SPELLINGS = {
    dtypes.E4M3: ("c10 Float8_e4m3fn", "at Float8_e4m3fn", "__nv_fp8_e4m3", "__hip_fp8_e4m3"),
    dtypes.E5M2: ("c10 Float8_e5m2", "at Float8_e5m2", "__nv_fp8_e5m2", "__hip_fp8_e5m2"),
    dtypes.E4M3FNUZ: ("c10 Float8_e4m3fnuz", "at Float8_e4m3fnuz", "__hip_fp8_e4m3_fnuz"),
    dtypes.E5M2FNUZ: ("c10 Float8_e5m2fnuz", "at Float8_e5m2fnuz", "__hip_fp8_e5m2_fnuz"),
}
"""The types that hold one fp8 value. Code that takes PyTorch's often converts with a vendor's, so those come first."""

# The first spelling of each type is the one that we write.
_ELEMENT_SPELLINGS = {
    dtypes.F32: ("float", "float2", "float4"),
    dtypes.F64: ("double", "double2", "double4"),
    dtypes.F16: ("__half", "half", "_Float16", "__half2", "half2", "at Half", "c10 Half", "torch Half"),
    dtypes.BF16: (
        *("__hip_bfloat16", "hip_bfloat16", "__nv_bfloat16", "nv_bfloat16", "__bf16"),
        *("__hip_bfloat162", "__nv_bfloat162", "nv_bfloat162", "at BFloat16", "c10 BFloat16", "torch BFloat16"),
    ),
    dtypes.E4M3: (
        *("hipdriver_fp8_e4m3", *FP8_SPELLINGS[dtypes.E4M3]),
        *("__nv_fp8x2_e4m3", "__nv_fp8x4_e4m3", "__hip_fp8x2_e4m3", "__hip_fp8x4_e4m3"),
    ),
    dtypes.E5M2: (
        *("hipdriver_fp8_e5m2", *FP8_SPELLINGS[dtypes.E5M2]),
        *("__nv_fp8x2_e5m2", "__nv_fp8x4_e5m2", "__hip_fp8x2_e5m2", "__hip_fp8x4_e5m2"),
    ),
    dtypes.E4M3FNUZ: (
        *("hipdriver_fp8_e4m3_fnuz", *FP8_SPELLINGS[dtypes.E4M3FNUZ]),
        *("__hip_fp8x2_e4m3_fnuz", "__hip_fp8x4_e4m3_fnuz"),
    ),
    dtypes.E5M2FNUZ: (
        *("hipdriver_fp8_e5m2_fnuz", *FP8_SPELLINGS[dtypes.E5M2FNUZ]),
        *("__hip_fp8x2_e5m2_fnuz", "__hip_fp8x4_e5m2_fnuz"),
    ),
    dtypes.C64: ("hipFloatComplex", "hipComplex", "cuFloatComplex", "cuComplex"),
    dtypes.C128: ("hipDoubleComplex", "cuDoubleComplex"),
    dtypes.I8: ("signed char", "char", "int8_t", "char4"),
    dtypes.U8: ("unsigned char", "uint8_t", "uchar", "uchar4", "__nv_fp8_storage_t", "__hip_fp8_storage_t"),
    dtypes.U16: ("unsigned short", "unsigned short int", "uint16_t", "ushort", "short", "int16_t"),
    dtypes.I32: (*_INT32, *_UINT32),
    dtypes.I64: (*_INT64, *_UINT64),
}
ELEMENT_TYPES: dict[str, DType] = {name: dtype for dtype, names in _ELEMENT_SPELLINGS.items() for name in names}
"""The element type of a buffer, by the C++ type that a parameter points to."""
CPP_TYPES: dict[DType, str] = {dtype: names[0] for dtype, names in _ELEMENT_SPELLINGS.items()}


def cpp_value(value: object, cpp_types: Mapping[DType, str] = CPP_TYPES) -> str:
    """Returns the value of a define as C++. The name of one of our types becomes that type."""
    if isinstance(value, str):
        dtype = dtypes.BY_NAME.get(value)
        return cpp_types.get(dtype, value) if dtype else value
    if isinstance(value, bool):
        return "1" if value else "0"
    return str(value)


@dataclass(frozen=True)
class Parameter:
    name: str
    declared: str
    """The type as the source spells it."""
    base: str
    """The type without qualifiers and stars, and with aliases followed."""
    is_pointer: bool
    default: str = ""
    """The default argument, if it has one."""
    is_list: bool = False
    """It is a launcher's list of whole numbers, such as an IntArrayRef."""


@dataclass(frozen=True)
class TemplateParameter:
    name: str
    is_type: bool
    default: Sequence[Token]


@dataclass(frozen=True)
class Signature:
    name: str
    """The kernel's name with its namespaces."""
    template: tuple[TemplateParameter, ...]
    parameters: tuple[Parameter, ...]


def read_signature(kernel: Declaration, declarations: Sequence[Declaration]) -> Signature:
    """Returns a kernel's signature. `declarations` are those of its file, for their type aliases."""
    template = tuple(_template_parameter(part) for part in split_commas(kernel.template or ()) if part)
    aliases = _aliases(declarations)
    for parameter in template:
        aliases.pop(parameter.name, None)
    parts = [part for part in split_commas(kernel.parameters) if part and spell(part) != "void"]
    return Signature(kernel.qualified_name, template, tuple(_parameter(part, aliases) for part in parts))


def parse_parameters(text: str) -> tuple[Parameter, ...]:
    """Returns the parameters in a C parameter list. It may have its brackets, and the function's name before them."""
    tokens = tokenize(text.rstrip("; "))
    if tokens and tokens[-1].text == ")":
        opening = next(
            (at for at, each in enumerate(tokens) if each.text == "(" and closing(tokens, at) == len(tokens) - 1), -1
        )
        tokens = tokens[opening + 1 : -1]
    return tuple(_parameter(part, {}) for part in split_commas(tokens) if part and spell(part) != "void")


def template_parameter_names(declaration: Declaration) -> list[str]:
    return [_template_parameter(part).name for part in split_commas(declaration.template or ()) if part]


def _split_default(tokens: Sequence[Token]) -> tuple[Sequence[Token], Sequence[Token]]:
    """Returns a parameter's tokens before its `=`, and those after it."""
    for position in outermost(tokens):
        if tokens[position].text == "=":
            return tokens[:position], tokens[position + 1 :]
    return tokens, ()


def _template_parameter(tokens: Sequence[Token]) -> TemplateParameter:
    head, default = _split_default(tokens)
    is_type = 0 < len(head) <= 2 and head[0].text in ("typename", "class")
    name = head[-1].text if len(head) > 1 else ""
    return TemplateParameter(name, is_type, default)


def _parameter(tokens: Sequence[Token], aliases: Mapping[str, list[str]]) -> Parameter:
    head, default = _split_default(tokens)
    position = _name_position(head)
    if position is None:
        raise InputError(f"the parameter '{spell(head)}' has no name to bind it by")

    name, type_tokens = head[position].text, head[:position]
    is_array = any(token.text == "[" for token in head[position:])
    words = [token.text for token in type_tokens]
    for _ in range(_MOST_ALIAS_STEPS):
        words = [part for word in words for part in aliases.get(word, [word])][:_MOST_TYPE_WORDS]
    base = " ".join(word for word in words if word not in _QUALIFIERS and word != "*")
    return Parameter(name, spell(type_tokens), base, is_pointer=is_array or "*" in words, default=spell(default))


def _name_position(head: Sequence[Token]) -> int | None:
    """Returns where a parameter's name is among its tokens, if it has one."""
    positions = [position for position in outermost(head) if head[position].text not in ("[", "(", "__attribute__")]
    name = head[positions[-1]].text if len(positions) >= 2 else ""
    return positions[-1] if name.isidentifier() and name not in _QUALIFIERS else None


def named_parameters(tokens: Sequence[Token]) -> tuple[list[Token], list[str]]:
    """Returns the tokens of a parameter list with a name for each parameter that has none, and all the names.

    The name of a pack is followed by `...`.
    """
    result: list[Token] = []
    names = []
    for number, part in enumerate(part for part in split_commas(tokens) if part and spell(part) != "void"):
        head, _ = _split_default(part)
        position = _name_position(head)
        type_words = {token.text for token in head[:position]} - _QUALIFIERS
        if position is None or not type_words or head[position - 1].text == "::" or head[position].text in _TYPE_WORDS:
            position = len(head)
            part = [*head, Token(f"hipdriver_unnamed_{number}"), *part[position:]]
        result += [Token(","), *part] if result else part
        names.append(part[position].text + ("..." if "..." in type_words else ""))
    return result, names


def _aliases(declarations: Sequence[Declaration]) -> dict[str, list[str]]:
    """Returns the words that each simple `typedef` and each `using NAME =` stands for."""
    aliases = {}
    for declaration in declarations:
        if declaration.tokens[0].text not in ("typedef", "using"):
            continue
        keyword, *words = (token.text for token in declaration.tokens)
        words = words[:-1]  # Without the semicolon.
        if keyword == "typedef" and len(words) >= 2 and "{" not in words and "(" not in words:
            aliases[words[-1]] = words[:-1]
        elif keyword == "using" and words[1:2] == ["="]:
            aliases[words[0]] = words[2:]
    return aliases
