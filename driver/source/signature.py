"""A kernel's parameters, as far as they can be read without a compiler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..core.errors import InputError
from ..refs import dtypes
from ..refs.dtypes import DType
from .declarations import Declaration
from .tokens import Token, closing, outermost, spell, split_commas

_QUALIFIERS = frozenset(
    {"const", "volatile", "__restrict__", "__restrict", "restrict", "__grid_constant__", "struct", "typename"}
    | {"std", "::"}
)

_INTEGERS = {
    (8, True): "char|signed char|int8_t",
    (8, False): "unsigned char|uint8_t|uchar",
    (16, True): "short|short int|int16_t",
    (16, False): "unsigned short|unsigned short int|uint16_t|ushort",
    (32, True): "int|signed|signed int|int32_t",
    (32, False): "unsigned|unsigned int|uint32_t|uint",
    (64, True): "long|long int|long long|long long int|int64_t|ptrdiff_t|ssize_t|intptr_t",
    (64, False): "unsigned long|unsigned long int|unsigned long long|unsigned long long int|uint64_t|size_t|ulong",
    (1, False): "bool",
}
INTEGER_RANGES = {
    name: range(-(2 ** (bits - 1)), 2 ** (bits - 1)) if signed else range(2**bits)
    for (bits, signed), names in _INTEGERS.items()
    for name in names.split("|")
}

_ELEMENTS = {
    dtypes.F32: "float|float2|float4",
    dtypes.F64: "double|double2|double4",
    dtypes.F16: "__half|half|_Float16|__half2|half2",
    dtypes.BF16: "__hip_bfloat16|hip_bfloat16|__nv_bfloat16|nv_bfloat16|__bf16"
    "|__hip_bfloat162|__nv_bfloat162|nv_bfloat162",
    dtypes.C64: "hipFloatComplex|hipComplex|cuFloatComplex|cuComplex",
    dtypes.C128: "hipDoubleComplex|cuDoubleComplex",
    dtypes.I8: "signed char|char|int8_t|char4",
    dtypes.U8: "unsigned char|uint8_t|uchar|uchar4",
    dtypes.U16: "unsigned short|unsigned short int|uint16_t|ushort|short|int16_t",
    dtypes.I32: f"{_INTEGERS[32, True]}|{_INTEGERS[32, False]}",
    dtypes.I64: f"long long|{_INTEGERS[64, True]}|{_INTEGERS[64, False]}",
}
ELEMENT_TYPES: dict[str, DType] = {name: dtype for dtype, names in _ELEMENTS.items() for name in names.split("|")}
CPP_TYPES: dict[DType, str] = {dtype: names.split("|")[0] for dtype, names in _ELEMENTS.items()}


@dataclass(frozen=True)
class Parameter:
    name: str
    declared: str
    base: str
    """The type without qualifiers and stars, and with aliases followed."""
    is_pointer: bool


@dataclass(frozen=True)
class TemplateParameter:
    name: str
    is_type: bool
    default: Sequence[Token]


@dataclass(frozen=True)
class Signature:
    name: str
    """With its namespaces."""
    template: tuple[TemplateParameter, ...]
    parameters: tuple[Parameter, ...]


def read_signature(kernel: Declaration, declarations: Sequence[Declaration]) -> Signature:
    assert kernel.parameter_list is not None
    template = tuple(_template_parameter(part) for part in split_commas(kernel.template or ()) if part)
    aliases = {name: words for name, words in _aliases(declarations).items() if name not in [t.name for t in template]}
    inside = kernel.tokens[kernel.parameter_list + 1 : closing(kernel.tokens, kernel.parameter_list)]
    parts = [part for part in split_commas(inside) if part and spell(part) != "void"]
    name = "::".join([*kernel.scope, kernel.names[0]])
    return Signature(name, template, tuple(_parameter(part, aliases) for part in parts))


def _before_default(tokens: Sequence[Token]) -> tuple[Sequence[Token], Sequence[Token]]:
    equals = next((at for at in outermost(tokens) if tokens[at].text == "="), len(tokens))
    return tokens[:equals], tokens[equals + 1 :]


def _template_parameter(tokens: Sequence[Token]) -> TemplateParameter:
    head, default = _before_default(tokens)
    is_type = 0 < len(head) <= 2 and head[0].text in ("typename", "class")
    return TemplateParameter(head[-1].text if len(head) > 1 else "", is_type, default)


def _parameter(tokens: Sequence[Token], aliases: Mapping[str, list[str]]) -> Parameter:
    head, _ = _before_default(tokens)
    outline = [at for at in outermost(head) if head[at].text not in ("[", "(", "__attribute__")]
    last = outline[-1] if outline else 0
    if len(outline) < 2 or not head[last].text.isidentifier() or head[last].text in _QUALIFIERS:
        raise InputError(f"the parameter '{spell(head)}' has no name to bind it by")
    words = [token.text for token in head[:last]] + ["*"] * any(token.text == "[" for token in head[last:])
    for _ in range(8):
        words = [part for word in words for part in aliases.get(word, [word])][:64]
    base = " ".join(word for word in words if word not in _QUALIFIERS and word != "*")
    return Parameter(head[last].text, spell(head[:last]), base, "*" in words)


def _aliases(declarations: Sequence[Declaration]) -> dict[str, list[str]]:
    aliases = {}
    for declaration in declarations:
        words = [token.text for token in declaration.tokens[:-1]]
        if words[:1] == ["typedef"] and len(words) > 2 and "{" not in words and "(" not in words:
            aliases[words[-1]] = words[1:-1]
        elif words[:1] == ["using"] and words[2:3] == ["="]:
            aliases[words[1]] = words[3:]
    return aliases
