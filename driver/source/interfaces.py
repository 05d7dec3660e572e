"""The types, layouts and algorithms that a kernel takes, from its header and its pointers."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..core import forms
from ..core.buffer import Role
from ..core.errors import InputError, did_you_mean
from ..core.expression import Expression
from ..core.interface import Interface
from ..core.operator import Operator
from ..core.parsing import parse_dtype
from ..core.trial import Contract
from ..refs import dtypes
from ..refs.dtypes import DType
from .header import OPERATORS_KEYS, Header, Line
from .names import Verbatim
from .parameters import TypeOf
from .signature import ELEMENT_TYPES, TENSOR, cpp_value
from .stage import Stage

_COMPUTE_TYPES = (*dtypes.FLOATS, dtypes.TF32, dtypes.I32, dtypes.FP8_PROMOTED, dtypes.FP8_FAST)
_USUAL_KINDS = ("dtype", "out_dtype", "index_dtype")


def read_interfaces(
    header: Header, stages: Sequence[Stage], operator: type[Operator], contract: Contract
) -> tuple[Interface, ...]:
    """Returns an interface for each combination of types and each layout."""
    declared = _declared_types(stages, operator)
    own_layouts = forms.layout_words(operator)
    layouts = _choices(header.single.get("layout"), own_layouts or ("row", "col"), operator)
    buffers = frozenset(binding.buffer for stage in stages for binding in stage.bindings if binding.buffer)
    algorithms = tuple(_choices(header.single.get("algorithm"), operator.algorithms, operator))
    own_lines = tuple(
        (key, tuple(allowed_words([header.single[key]], operator.header_words.get(key, ()))))
        for key in OPERATORS_KEYS
        if key in header.single
    )
    details: dict[str, Any] = {"own_lines": own_lines, "pointees": _pointees(declared, stages, operator)}
    candidates = [
        Interface(buffers, *types, index_type, layout, algorithms, contract.assume, further_types=further, **details)
        for types in _type_pairs(header, declared, operator)
        for index_type in _index_types(declared, stages, operator)
        for further in _further_types(declared, stages, operator, types[0])
        for layout in (layouts if own_layouts else layouts[:1])
    ]

    # A launcher is given only those of the types that it inherits which make sense for it.
    is_inherited = "types" in header.single and header.single["types"].is_inherited
    interfaces, errors = [], []
    for interface in candidates:
        try:
            interface = _settle_output_type(interface, operator)
            if contract.compute and (contract.compute.kind == "int") != (interface.dtype.kind == "int"):
                raise header.single["compute"].error(f"{interface.dtype} cannot be summed in {contract.compute}")
            interfaces.append(interface)
        except InputError as error:
            errors.append(error)
    if errors and not (is_inherited and interfaces):
        raise errors[0]
    return tuple(dict.fromkeys(interfaces))


def _type_pairs(
    header: Header, declared: Mapping[str, Mapping[DType, str]], operator: type[Operator]
) -> list[tuple[DType, DType]]:
    """Returns the input type and the output type of each combination."""
    line = header.single.get("types")
    pairs = list(listed_types(line)) if line else [_types_from_pointers(declared, operator)]
    if line and not pairs:
        raise line.error("no type is given")
    if (field := operator.declared_fields.get("out_dtype")) and field.is_type and field.default:
        # The output has a type of its own, so where no arrow gives it, its pointer does.
        output_type = next(iter(declared["out_dtype"]), field.default)
        pairs = [(first, output_type if second == first else second) for first, second in pairs]
    if line and line.is_inherited:
        return [pair for pair in pairs if _suits_pointers(pair, declared)] or [_types_from_pointers(declared, operator)]
    return pairs


def _index_types(
    declared: Mapping[str, Mapping[DType, str]], stages: Sequence[Stage], operator: type[Operator]
) -> list[DType]:
    if declared["index_dtype"]:
        return list(declared["index_dtype"])
    is_template = any(TypeOf("index_dtype") in stage.template.values() for stage in stages)
    return [dtypes.I32, dtypes.I64] if is_template or _is_tensor("index_dtype", stages, operator) else [dtypes.I32]


def _suits_pointers(types: tuple[DType, DType], declared: Mapping[str, Mapping[DType, str]]) -> bool:
    """Returns whether each pointer is to its buffer's type, or to integers that can carry that type's bits."""
    return all(
        pointee == dtype or (pointee.kind == "int" and pointee.size == dtype.size)
        for kind, dtype in zip(("dtype", "out_dtype"), types, strict=True)
        for pointee in declared[kind]
    )


def _is_tensor(kind: str, stages: Sequence[Stage], operator: type[Operator]) -> bool:
    """Returns whether a buffer of this kind is passed as a PyTorch tensor, which can be of any type."""
    bindings = (binding for stage in stages for binding in stage.bindings)
    return any(
        each.parameter.base == TENSOR and operator.buffer_types.get(each.buffer or "") == kind for each in bindings
    )


def _further_types(
    declared: Mapping[str, Mapping[DType, str]], stages: Sequence[Stage], operator: type[Operator], dtype: DType
) -> Iterator[tuple[tuple[str, DType], ...]]:
    """Yields values for the operator's own type fields. One with its own template parameter is also tried in f32."""
    options = []
    for kind, found in declared.items():
        if kind not in _USUAL_KINDS:
            arguments = [
                stage.template.get(binding.parameter.base)
                for stage in stages
                for binding in stage.bindings
                if operator.buffer_types.get(binding.buffer or "") == kind
            ]
            is_open = TypeOf(kind) in arguments and TypeOf("dtype") not in arguments
            is_open = is_open or _is_tensor(kind, stages, operator)
            types = found or ((dtype, dtypes.F32) if is_open and dtype.size < dtypes.F32.size else (dtype,))
            options.append([(kind, each) for each in types])
    return itertools.product(*options)


def _pointees(
    declared: Mapping[str, Mapping[DType, str]], stages: Sequence[Stage], operator: type[Operator]
) -> tuple[tuple[str, DType | str], ...]:
    """Returns the value of `Interface.pointees`."""
    pointees: dict[str, DType | str] = {}
    for stage in stages:
        for binding in stage.bindings:
            argument = stage.template.get(binding.parameter.base)
            if isinstance(argument, TypeOf):
                pointees[operator.buffer_types.get(binding.buffer or "", "")] = argument.kind
    pointees |= {kind: next(iter(found)) for kind, found in declared.items() if found}
    return tuple((kind, pointees[kind]) for kind in declared if kind in pointees and kind not in _USUAL_KINDS)


def _settle_output_type(interface: Interface, operator: type[Operator]) -> Interface:
    """Returns the interface with the operator's own output type, or refuses one that the operator cannot give.

    Where the operator fixes an output's type as e4m3, `types: bf16->e4m3` says no more than `types: bf16`.
    """
    problem = operator.from_fields(operator.forms_for(interface)[0])
    if problem.output_type == interface.out_dtype:
        return interface
    for buffer in problem.buffers():
        if buffer.role is Role.OUTPUT and buffer.name in problem.fixed_types and buffer.dtype == interface.out_dtype:
            return replace(interface, out_dtype=problem.output_type)
    raise InputError(f"{operator.op} cannot turn {interface.dtype} into {interface.out_dtype}")


def listed_types(line: Line) -> Iterator[tuple[DType, DType]]:
    """Yields the input type and the output type of each word of a `types` line."""
    for word in line.words():
        types = [_dtype(line, part, dtypes.TENSOR_TYPES) for part in word.split("->", 1)]
        yield types[0], types[-1]


def _declared_types(stages: Sequence[Stage], operator: type[Operator]) -> dict[str, dict[DType, str]]:
    """Returns, for each kind of buffer, the element types that its pointers have, each with one such parameter."""
    declared: dict[str, dict[DType, str]] = {kind: {} for kind in (*_USUAL_KINDS, *forms.type_fields(operator))}
    for stage in stages:
        for binding in stage.bindings:
            kind = operator.buffer_types.get(binding.buffer or "")
            pointee = binding.parameter.base
            argument = stage.template.get(pointee)
            if isinstance(argument, Verbatim):
                pointee = argument.text.replace("::", " ").strip()
            elif isinstance(argument, Expression) and not argument.names():
                pointee = cpp_value(argument.evaluate({}))
            if kind in declared and pointee in ELEMENT_TYPES:
                declared[kind].setdefault(ELEMENT_TYPES[pointee], binding.parameter.name)
    return declared


def _types_from_pointers(declared: Mapping[str, Mapping[DType, str]], operator: type[Operator]) -> tuple[DType, DType]:
    """Returns the input type and the output type of a kernel that has no `types` line."""
    for found in declared.values():
        if len(found) > 1:
            described = " and ".join(f"'{name}' is {dtype}" for dtype, name in found.items())
            raise InputError(f"{described}, but {operator.op} needs them to have one type")
    further = [dtype for kind, found in declared.items() if kind not in _USUAL_KINDS for dtype in found]
    input_type = next(iter([*declared["dtype"], *further]), dtypes.F32)
    return input_type, next(iter(declared["out_dtype"]), input_type)


def allowed_words(lines: Sequence[Line], allowed: Sequence[str]) -> list[str]:
    """Returns the words of the lines, each of which must be allowed."""
    words = []
    for line in lines:
        for word in line.words():
            if word not in allowed:
                choices = f"one of {', '.join(allowed)}" if allowed else "of any use to this operator"
                raise line.error(f"'{word}' is not {choices}.{did_you_mean(word, allowed)}")
            words.append(word)
    return words


def _choices(line: Line | None, allowed: Sequence[str], operator: type[Operator]) -> Sequence[str]:
    """Returns the words of a line. Without any, the first of the allowed words is the default."""
    if line:
        line = replace(line, value=" ".join(forms.usual_spelling(operator, line.key, word) for word in line.words()))
    words = allowed_words([line], allowed) if line else []
    return words or allowed[:1]


def _dtype(line: Line, word: str, allowed: Sequence[DType]) -> DType:
    try:
        dtype = parse_dtype(word)
    except InputError as error:
        raise line.error(error) from None
    if dtype not in allowed:
        raise line.error(f"{dtype} is not one of {', '.join(map(str, allowed))}")
    return dtype


def declared_compute(header: Header) -> DType | None:
    line = header.single.get("compute")
    return _dtype(line, line.value, _COMPUTE_TYPES) if line else None
