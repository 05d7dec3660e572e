"""A kernel file, understood: its header and its signature together."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ..core.case import KernelFile
from ..core.errors import InputError, did_you_mean
from ..core.fields import parse_dtype, parse_size
from ..core.problem import Problem, Traits
from ..core.target import Target
from ..core.text import read_text
from ..core.trial import Contract
from ..refs import dtypes
from ..refs.dtypes import DType
from . import expression
from .code import Code, read_code
from .expression import Expression
from .header import Header, Line, read_header
from .names import Names, Verbatim, plain, target_values
from .parameters import Binding, TemplateArgument, TypeOf, bind_parameters, template_arguments
from .preprocess import MAX_FILE_BYTES
from .signature import CPP_TYPES, ELEMENT_TYPES, Signature

_COMPUTE_TYPES = (*dtypes.FLOATS, dtypes.TF32, dtypes.I32)


@dataclass(frozen=True)
class Stage:
    """One `launch` of the header."""

    name: str
    template: Mapping[str, TemplateArgument]
    bindings: tuple[Binding, ...]
    grid: tuple[Expression, ...]
    block: tuple[Expression, ...]
    shared: Expression
    repeat: Expression


@dataclass(frozen=True, eq=False)
class Kernel:
    file: KernelFile
    target: Target
    operator: type[Problem]
    code: Code
    stages: tuple[Stage, ...]
    macros: Mapping[str, Expression | Verbatim]
    variants: tuple[Traits, ...]
    """One for each combination of types that it takes."""
    requires: tuple[Expression, ...]
    contract: Contract
    workspace: Expression
    align: int
    hash: str

    @cached_property
    def passed(self) -> frozenset[str]:
        """The operator's names whose values reach the code, or that `requires` pins to one value."""
        bindings = [binding for stage in self.stages for binding in stage.bindings]
        constants = [*self.macros.values(), *(value for stage in self.stages for value in stage.template.values())]
        values = [value for value in (*constants, *(b.value for b in bindings)) if isinstance(value, Expression)]
        sides = [side for clause in self.requires for side in (clause.operands if clause.kind == "==" else [clause])]
        return frozenset(
            {binding.buffer for binding in bindings if binding.buffer}
            | {
                name
                for binding in bindings
                if binding.box
                for name in self.operator.spacing.get(binding.buffer or "", ())
            }
            | {name for value in values for name in value.names()}
            | {side.value for side in sides if side.kind == "name"}
        )

    @cached_property
    def named(self) -> frozenset[str]:
        """`passed`, and the sizes that only the header mentions."""
        shapes = [part for stage in self.stages for part in (*stage.grid, *stage.block, stage.shared, stage.repeat)]
        mentioned = {name for value in (*shapes, *self.requires) for name in value.names()}
        return self.passed | mentioned.intersection(self.operator.size_names)


def read_file_header(file: KernelFile) -> Header:
    return read_header(read_text(file.path, MAX_FILE_BYTES), str(file.path), file.entry, file.header)


@lru_cache(1024)
def may_take(file: KernelFile, target: Target, operator: type[Problem], dtype: DType) -> bool:
    """False if the header alone rules out the target or the type. Reading the code takes far longer."""
    header, values = read_file_header(file), target_values(target)
    types = header.single.get("types")
    if types and dtype not in (_dtype(types, word.split("->")[0], dtypes.ELEMENTS) for word in types.words()):
        return False
    clauses = _requires(header, Names(header, operator, target))
    return all(clause.evaluate(values) for clause in clauses if set(clause.names()) <= values.keys())


def _requires(header: Header, names: Names) -> tuple[Expression, ...]:
    items = (names.parse(line, item) for line in header.all("requires") for item in line.items())
    return tuple(clause for item in items for clause in item.clauses())


def load_kernel(file: KernelFile, target: Target, operators: Mapping[str, type[Problem]]) -> Kernel:
    header = read_file_header(file)
    line = header.single["op"]
    operator = operators.get(line.value.lower())
    if operator is None:
        raise line.error(f"'{line.value}' is not one of {', '.join(operators)}.{did_you_mean(line.value, operators)}")
    names = Names(header, operator, target)
    if file.entry and header.launches:
        raise InputError(f"{file.path} says what to launch in its header, so leave out ':{file.entry}'")
    launches = [header.single | launch for launch in header.launches] or [header.single]
    entries = [launch["launch"].value if "launch" in launch else file.entry for launch in launches]
    code, macros = _code_and_macros(file, entries, target, names)
    try:
        stages = tuple(
            _stage(launch, signature, entry, names, operator)
            for launch, signature, entry in zip(launches, code.signatures, entries, strict=True)
        )
        _check_binds(names, code.signatures)
        contract = Contract(_compute(header), frozenset(_words(header.all("assume"), operator.assumptions)))
        kernel = Kernel(
            file=file,
            target=target,
            operator=operator,
            code=code,
            stages=stages,
            macros=macros,
            variants=_variants(header, stages, operator, contract),
            requires=_requires(header, names),
            contract=contract,
            workspace=_single(header.single, "workspace", names, 0),
            align=_alignment(header),
            hash=hashlib.sha256(repr((file.header, _without_paths(code.source))).encode()).hexdigest()[:16],
        )
        _check_required(kernel)
    except InputError as error:
        located = str(error).startswith((f"{file.path}:", "--header"))
        raise InputError(str(error) if located else f"{file.path}: {error}") from None
    return kernel


def cpp_value(value: object) -> str:
    """A define's value as C++."""
    if isinstance(value, str):
        return CPP_TYPES.get(dtypes.BY_NAME.get(value), value)  # type: ignore[arg-type]
    return str(int(value) if isinstance(value, bool) else value)


def _code_and_macros(
    file: KernelFile, entries: Sequence[str], target: Target, names: Names
) -> tuple[Code, dict[str, Expression | Verbatim]]:
    """A define is a macro if the code mentions it, and no kernel has a template parameter of its name.

    It takes a reading to tell, and a macro can change what the next one finds.
    """
    texts = [*(value.text for value in names.defines.values() if isinstance(value, Verbatim)), *entries]
    used = re.findall(r"\w+", " ".join(texts))
    entries = [entry.partition("<")[0].strip() for entry in entries]
    macros: dict[str, Expression | Verbatim] = {}
    while True:
        try:
            code = read_code(
                file, entries, target, {name: _macro_text(name, macros[name], target) for name in macros}, used
            )
        except InputError:
            if macros or not names.defines:
                raise
            macros = dict(names.defines)
            continue
        wanted = code.identifiers - {
            parameter.name for signature in code.signatures for parameter in signature.template
        }
        more = {name: value for name, value in names.defines.items() if name in wanted and name not in macros}
        if not more:
            return code, macros
        macros |= more


def _macro_text(name: str, value: Expression | Verbatim, target: Target) -> str:
    """For reading the code. A macro that varies with the problem stands for itself until then."""
    if isinstance(value, Verbatim):
        return value.text
    known = target_values(target)
    try:
        return cpp_value(value.evaluate(known)) if set(value.names()) <= set(known) else name
    except ArithmeticError as error:
        raise InputError(f"define: {name} = {value}: {error}") from None


def _stage(lines: Mapping[str, Line], signature: Signature, entry: str, names: Names, operator: type[Problem]) -> Stage:
    def dimensions(key: str) -> tuple[Expression, ...]:
        if key not in lines:
            raise InputError(f"the header has no '{key}' for {signature.name}")
        items = lines[key].items()
        if len(items) > 3:
            raise lines[key].error(f"{len(items)} sizes are given, where x, y and z are the most")
        return (*(names.parse(lines[key], item) for item in items), *[expression.constant(1)] * (3 - len(items)))

    bindings = bind_parameters(signature, names, operator)
    given = [part.strip() for part in entry.partition("<")[2].removesuffix(">").split(",") if part.strip()]
    template = template_arguments(signature, bindings, names, operator, given)
    shared, repeat = _single(lines, "shared", names, 0), _single(lines, "repeat", names, 1)
    return Stage(signature.name, template, bindings, dimensions("grid"), dimensions("block"), shared, repeat)


def _single(lines: Mapping[str, Line], key: str, names: Names, default: int) -> Expression:
    return names.parse(lines[key], lines[key].value) if key in lines else expression.constant(default)


def _words(lines: Sequence[Line | None], allowed: Sequence[str]) -> list[str]:
    words = []
    for line in filter(None, lines):
        for word in line.words():
            if word not in allowed:
                choices = f"one of {', '.join(allowed)}" if allowed else "of any use to this operator"
                raise line.error(f"'{word}' is not {choices}.{did_you_mean(word, allowed)}")
            words.append(word)
    return words


def _dtype(line: Line, word: str, allowed: Sequence[DType]) -> DType:
    try:
        dtype = parse_dtype(word)
    except InputError as error:
        raise line.error(error) from None
    if dtype not in allowed:
        raise line.error(f"{dtype} is not one of {', '.join(map(str, allowed))}")
    return dtype


def _compute(header: Header) -> DType | None:
    line = header.single.get("compute")
    return _dtype(line, line.value, _COMPUTE_TYPES) if line else None


def _alignment(header: Header) -> int:
    line = header.single.get("align")
    if line is None:
        return 16
    if line.value not in [str(2**power) for power in range(13)]:
        raise line.error(f"'{line.value}' is not a power of two from 1 to 4096")
    return parse_size(line.value)


def _variants(
    header: Header, stages: Sequence[Stage], operator: type[Problem], contract: Contract
) -> tuple[Traits, ...]:
    buffers = {binding.buffer for stage in stages for binding in stage.bindings if binding.buffer}
    declared: dict[str, dict[DType, str]] = {"dtype": {}, "out_dtype": {}, "index_dtype": {}}
    any_index = False
    for stage in stages:
        any_index |= TypeOf("index_dtype") in stage.template.values()
        for binding in stage.bindings:
            kind, base = operator.buffer_types.get(binding.buffer or ""), binding.parameter.base
            argument = stage.template.get(base)
            if isinstance(argument, Verbatim) or (isinstance(argument, Expression) and not argument.names()):
                base = argument.text if isinstance(argument, Verbatim) else cpp_value(argument.evaluate({}))
            if kind in declared and base in ELEMENT_TYPES:
                declared[kind].setdefault(ELEMENT_TYPES[base], binding.parameter.name)
    if line := header.single.get("types"):
        pairs = [[_dtype(line, part, dtypes.ELEMENTS) for part in word.split("->", 1)] for word in line.words()]
    else:
        for found in declared.values():
            if len(found) > 1:
                described = " and ".join(f"'{name}' is {dtype}" for dtype, name in found.items())
                raise InputError(f"{described}, but {operator.op} needs them to have one type")
        pairs = [[*(declared["dtype"] or [dtypes.F32]), *declared["out_dtype"]]]
    index_types = [*declared["index_dtype"]] or [dtypes.I32, dtypes.I64][: 1 + any_index]
    layout = [*_words([header.single.get("layout")], ("row", "col")), "row"][0]
    algorithms = tuple(_words([header.single.get("algorithm")], operator.algorithms) or operator.algorithms[:1])
    variants = tuple(
        Traits(frozenset(buffers), pair[0], pair[-1], index, layout, algorithms, contract.assume)
        for pair in pairs
        for index in index_types
    )
    for traits in variants:
        if operator.from_fields(operator.unsaid(traits)[0]).output_type != traits.out_dtype:
            raise InputError(f"{operator.op} cannot turn {traits.dtype} into {traits.out_dtype}")
        if contract.compute and (contract.compute.kind == "int") != (traits.dtype.kind == "int"):
            raise header.single["compute"].error(f"{traits.dtype} cannot be summed in {contract.compute}")
    return tuple(dict.fromkeys(variants))


def _check_binds(names: Names, signatures: Sequence[Signature]) -> None:
    parameters = [part.name for signature in signatures for part in signature.parameters]
    parameters += [part.name for signature in signatures for part in signature.template]
    for name, (line, _) in names.binds.items():
        if plain(name) not in map(plain, parameters):
            raise line.error(f"'{name}' is not one of the kernel's parameters, which are {', '.join(parameters)}")


def _check_required(kernel: Kernel) -> None:
    for name in kernel.operator.required_names(kernel.variants[0]):
        if name in kernel.named:
            continue
        if name in kernel.operator.buffer_types:
            raise InputError(f"no parameter takes the buffer '{name}'. Name one so, or add 'bind: PARAMETER = {name}'.")
        raise InputError(
            f"the size '{name}' is named in neither the signature nor the header. Pass it as a parameter, or say "
            f"what the kernel takes it to be, as in 'requires: {name} == ...'."
        )


def _without_paths(source: str) -> str:
    return "\n".join(line for line in source.split("\n") if not line.startswith("#line "))
