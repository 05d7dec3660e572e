"""A kernel file, understood: its header and its signature together."""

import hashlib
import itertools
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from ..core import expression, forms
from ..core.buffer import Role
from ..core.errors import InputError, did_you_mean
from ..core.expression import Expression
from ..core.interface import Interface
from ..core.kernel_file import KernelFile
from ..core.operator import Operator
from ..core.parsing import parse_dtype
from ..core.plan import WORKSPACE
from ..core.scalars import sizes_and_integers
from ..core.target import Target
from ..core.text import read_text
from ..core.trial import Contract
from ..refs import dtypes
from ..refs.dtypes import DType
from .code import Code, Reading
from .files import MAX_FILE_BYTES
from .header import OPERATORS_KEYS, Header, Line, LineError, read_header
from .launchers import find_launcher
from .names import Names, Verbatim, find_name
from .parameters import Binding, TemplateArgument, TypeOf, UnboundError, bind_parameters, template_arguments
from .signature import CPP_TYPES, ELEMENT_TYPES, TENSOR, Signature

_COMPUTE_TYPES = (*dtypes.FLOATS, dtypes.TF32, dtypes.I32)
_USUAL_KINDS = ("dtype", "out_dtype", "index_dtype")
_DEFAULT_ALIGNMENT = 16
_PAGE_BYTES = 4096
_ALIGNMENTS = [str(2**power) for power in range(_PAGE_BYTES.bit_length())]
_HASH_DIGITS = 16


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
    operator: type[Operator]
    code: Code
    stages: tuple[Stage, ...]
    macros: Mapping[str, Expression | Verbatim]
    variants: tuple[Interface, ...]
    """One for each combination of types that the kernel takes."""
    requires: tuple[Expression, ...]
    contract: Contract
    workspace: Expression
    align: int
    hash: str
    """Changes when the code that the kernel reaches, or a `--header` line, changes. `--resume` compares it."""
    implied: frozenset[str] = frozenset()
    """The scalars that reach the code without a parameter, as the sizes of a tensor do."""

    @cached_property
    def passed(self) -> frozenset[str]:
        """The operator's buffers and scalars whose values reach the code, or that `requires` fixes to one value."""
        names = set(self.implied)
        values: list[object] = list(self.macros.values())
        for stage in self.stages:
            values += stage.template.values()
            for binding in stage.bindings:
                values += [binding.value, binding.offset]
                if binding.buffer:
                    names.add(binding.buffer)
                if binding.buffer and binding.box:
                    names.update(self.operator.spacing.get(binding.buffer, ()))
        for value in values:
            if isinstance(value, Expression):
                names.update(value.names())
        for clause in self.requires:
            sides = clause.operands if clause.kind == "==" else [clause]
            names.update(side.value for side in sides if side.kind == "name")
        return frozenset(names)

    @cached_property
    def named(self) -> frozenset[str]:
        """The names in `passed`, and the sizes that only the header mentions."""
        in_header = list(self.requires)
        for stage in self.stages:
            in_header += [*stage.grid, *stage.block, stage.shared, stage.repeat]
        mentioned = {name for value in in_header for name in value.names()}
        return self.passed | mentioned.intersection(sizes_and_integers(self.operator))


def read_file_header(file: KernelFile) -> Header:
    """Returns the header that applies to FILE or FILE:NAME, whatever that names."""
    if file.is_code_object:
        text = read_text(file.path, MAX_FILE_BYTES) if file.is_ptx else ""
        return read_header(text, str(file.path), "", file.header)
    launcher = find_launcher(file)
    return launcher.header if launcher else _kernel_header(file)


def _kernel_header(file: KernelFile) -> Header:
    return read_header(read_text(file.path, MAX_FILE_BYTES), str(file.path), file.entry, file.header)


@lru_cache(1024)
def may_take(file: KernelFile, target: Target, operator: type[Operator], dtype: DType) -> bool:
    """Returns False if the header alone rules out the target or the type. Reading the code takes far longer."""
    header = read_file_header(file)
    types = header.single.get("types")
    if types and all(input_type != dtype for input_type, _ in _listed_types(types)):
        return False
    names = Names(header, operator, target)
    about_device = [clause for clause in _requires(header, names) if is_fixed(clause, names)]
    return all(clause.evaluate(names.device_values) for clause in about_device)


def load_kernel(file: KernelFile, target: Target, operators: Mapping[str, type[Operator]]) -> Kernel:
    header = _kernel_header(file)
    operator = operator_named_by(header, operators)
    names = Names(header, operator, target)
    if file.entry and header.launches:
        raise InputError(f"{file.path} says what to launch in its header, so leave out ':{file.entry}'")
    if line := header.single.get("signature"):
        raise line.error("only a code object needs one, and this file has its own")
    launches = [header.single | launch for launch in header.launches] or [header.single]
    entries = [launch["launch"].value if "launch" in launch else file.entry for launch in launches]
    code, macros = _code_and_macros(file, entries, target, names)
    with naming_the_file(file, operator):
        stages = [
            read_stage(launch, signature, entry, names, operator)
            for launch, signature, entry in zip(launches, code.signatures, entries, strict=True)
        ]
        return understood(file, header, names, operator, code, macros, stages)


def understood(
    file: KernelFile,
    header: Header,
    names: Names,
    operator: type[Operator],
    code: Code,
    macros: Mapping[str, Expression | Verbatim],
    stages: Sequence[Stage],
    implied: frozenset[str] = frozenset(),
) -> Kernel:
    """Returns the kernel that has these stages and all else that the header says, once the two are seen to agree."""
    _check_binds(header, names, code.signatures)
    contract = Contract(_compute(header), frozenset(_words(header.all("assume"), operator.assumptions)))
    kernel = Kernel(
        file=file,
        target=names.target,
        operator=operator,
        code=code,
        stages=tuple(stages),
        macros=macros,
        variants=_variants(header, stages, operator, contract),
        requires=_requires(header, names),
        contract=contract,
        workspace=_expression_or_default(header.single.get("workspace"), names, 0),
        align=_alignment(header),
        hash=_hash(file, code),
        implied=implied,
    )
    scalars = kernel.passed.intersection(names.scalars)
    kernel = replace(kernel, variants=tuple(replace(each, scalars=scalars) for each in kernel.variants))
    _check_required_names(kernel)
    return kernel


@contextmanager
def naming_the_file(file: KernelFile, operator: type[Operator]) -> Iterator[None]:
    """Puts the file's name before a message that has no place. A suggested header line becomes a whole command."""
    try:
        yield
    except LineError:
        raise
    except UnboundError as error:
        plugin = ["--plugin", operator.plugin] if operator.plugin else []
        _, *naming = file.with_header_line(error.line).flags()
        command = shlex.join(["hipdriver", *plugin, "check", *naming])
        advice = "Fill in the dots, and run" if "= ..." in error.line else "If that guess is right, run"
        raise InputError(f"{file.path}: {error} {advice}:\n  {command}") from None
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None


def cpp_value(value: object, cpp_types: Mapping[DType, str] = CPP_TYPES) -> str:
    """Returns the value of a define as C++. The name of one of our types becomes that type."""
    if isinstance(value, str):
        dtype = dtypes.BY_NAME.get(value)
        return cpp_types.get(dtype, value) if dtype else value
    if isinstance(value, bool):
        return "1" if value else "0"
    return str(value)


def operator_named_by(header: Header, operators: Mapping[str, type[Operator]]) -> type[Operator]:
    line = header.single["op"]
    operator = operators.get(line.value.lower())
    if operator is None:
        raise line.error(f"'{line.value}' is not one of {', '.join(operators)}.{did_you_mean(line.value, operators)}")
    return operator


def _hash(file: KernelFile, code: Code) -> str:
    """Released result files hold these hashes, so neither this recipe nor the text of unchanged code may change."""
    without_paths = "\n".join(line for line in code.source.split("\n") if not line.startswith("#line "))
    return hashlib.sha256(repr((file.header, without_paths)).encode()).hexdigest()[:_HASH_DIGITS]


# The code, and the defines that are macros in it


def _code_and_macros(
    file: KernelFile, entries: Sequence[str], target: Target, names: Names
) -> tuple[Code, dict[str, Expression | Verbatim]]:
    """Returns the code, and the defines that are macros in it.

    A define is a macro if the files mention it and no kernel has a template parameter of its name. It takes a reading
    of the signatures to tell, and a macro can bring in an include that mentions another.
    """
    kernel_names = [entry.partition("<")[0].strip() for entry in entries]

    def read(macros: Mapping[str, Expression | Verbatim]) -> Reading:
        texts = {name: macro_text(name, value, names) for name, value in macros.items()}
        varying = [name for name, value in macros.items() if not is_fixed(value, names)]
        return Reading(file, kernel_names, target, texts, varying)

    macros: dict[str, Expression | Verbatim] = {}
    try:
        reading = read(macros)
    except InputError:
        if not names.defines:
            raise
        macros = dict(names.defines)  # The kernel itself may stand under a condition on one of them.
        reading = read(macros)
    while more := _further_macros(reading, names, macros):
        macros |= more
        reading = read(macros)

    verbatim = [value.text for value in names.defines.values() if isinstance(value, Verbatim)]
    named_in_header = re.findall(r"\w+", " ".join([*verbatim, *entries]))
    return reading.code(named_in_header), macros


def _further_macros(
    reading: Reading, names: Names, macros: Mapping[str, Expression | Verbatim]
) -> dict[str, Expression | Verbatim]:
    template_parameters = {parameter.name for signature in reading.signatures for parameter in signature.template}
    return {
        name: value
        for name, value in names.defines.items()
        if name not in macros and name not in template_parameters and name in reading.identifiers
    }


def is_fixed(value: Expression | Verbatim, names: Names) -> bool:
    """Returns whether a value is the same for every problem."""
    return isinstance(value, Verbatim) or set(value.names()) <= names.device_values.keys()


def macro_text(name: str, value: Expression | Verbatim, names: Names) -> str:
    """Returns what a macro stands for while the code is read. One that varies with the problem stands for itself."""
    if isinstance(value, Verbatim):
        return value.text
    if not is_fixed(value, names):
        return name
    try:
        return cpp_value(value.evaluate(names.device_values))
    except ArithmeticError as error:
        raise InputError(f"define: {name} = {value}: {error}") from None


# The header's other lines


def read_stage(
    lines: Mapping[str, Line], signature: Signature, entry: str, names: Names, operator: type[Operator]
) -> Stage:
    def dimensions(key: str) -> tuple[Expression, ...]:
        if key not in lines:
            raise InputError(f"the header has no '{key}' for {signature.name}")
        items = lines[key].items()
        if len(items) > 3:
            raise lines[key].error(f"{len(items)} sizes are given, where x, y and z are the most")
        sizes = [names.parse(lines[key], item) for item in items]
        while len(sizes) < 3:
            sizes.append(expression.constant(1))
        return tuple(sizes)

    bindings = bind_parameters(signature, names, operator)
    return Stage(
        name=signature.name,
        template=template_arguments(signature, bindings, names, operator, entry),
        bindings=bindings,
        grid=dimensions("grid"),
        block=dimensions("block"),
        shared=_expression_or_default(lines.get("shared"), names, 0),
        repeat=_expression_or_default(lines.get("repeat"), names, 1),
    )


def _expression_or_default(line: Line | None, names: Names, default: int) -> Expression:
    return names.parse(line, line.value) if line else expression.constant(default)


def _requires(header: Header, names: Names) -> tuple[Expression, ...]:
    conditions = [names.parse(line, item) for line in header.all("requires") for item in line.items()]
    return tuple(clause for condition in conditions for clause in condition.clauses())


def _words(lines: Sequence[Line], allowed: Sequence[str]) -> list[str]:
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
    words = _words([line], allowed) if line else []
    return words or allowed[:1]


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
        return _DEFAULT_ALIGNMENT
    if line.value not in _ALIGNMENTS:
        raise line.error(f"'{line.value}' is not a power of two from 1 to {_PAGE_BYTES}")
    return int(line.value)


# The types that the kernel takes


def _variants(
    header: Header, stages: Sequence[Stage], operator: type[Operator], contract: Contract
) -> tuple[Interface, ...]:
    declared = _declared_types(stages, operator)
    types_line = header.single.get("types")
    type_pairs = list(_listed_types(types_line)) if types_line else [_types_from_pointers(declared, operator)]
    if not type_pairs:
        raise header.single["types"].error("no type is given")
    if (field := operator.declared_fields.get("out_dtype")) and field.is_type and field.default:
        # The output has a type of its own, so where no arrow gives it, its pointer does.
        output_type = next(iter(declared["out_dtype"]), field.default)
        type_pairs = [(first, output_type if second == first else second) for first, second in type_pairs]
    is_inherited = types_line is not None and types_line.is_inherited
    if is_inherited:
        type_pairs = [pair for pair in type_pairs if _suits_pointers(pair, declared)]
        type_pairs = type_pairs or [_types_from_pointers(declared, operator)]

    if declared["index_dtype"]:
        index_types = list(declared["index_dtype"])
    elif any(TypeOf("index_dtype") in stage.template.values() for stage in stages) or _is_tensor(
        "index_dtype", stages, operator
    ):
        index_types = [dtypes.I32, dtypes.I64]
    else:
        index_types = [dtypes.I32]

    buffers = frozenset(binding.buffer for stage in stages for binding in stage.bindings if binding.buffer)
    own_lines = tuple(
        (key, tuple(_words([header.single[key]], operator.header_words.get(key, ()))))
        for key in OPERATORS_KEYS
        if key in header.single
    )
    details: dict[str, Any] = {"own_lines": own_lines, "pointees": _pointees(declared, stages, operator)}
    own_layouts = forms.layout_words(operator)
    layouts = _choices(header.single.get("layout"), own_layouts or ("row", "col"), operator)
    algorithms = tuple(_choices(header.single.get("algorithm"), operator.algorithms, operator))
    interfaces = [
        Interface(
            buffers,
            input_type,
            output_type,
            index_type,
            layout,
            algorithms,
            contract.assume,
            further_types=further,
            **details,
        )
        for input_type, output_type in type_pairs
        for index_type in index_types
        for further in _further_types(declared, stages, operator, input_type)
        for layout in (layouts if own_layouts else layouts[:1])
    ]
    variants = []
    for interface in interfaces:
        try:
            variants.append(_settle_output_type(interface, operator))
        except InputError:
            if not (is_inherited and variants):
                raise
    if is_inherited and contract.compute:
        variants = [each for each in variants if (each.dtype.kind == "int") == (contract.compute.kind == "int")]
    for interface in variants:
        if contract.compute and (contract.compute.kind == "int") != (interface.dtype.kind == "int"):
            raise header.single["compute"].error(f"{interface.dtype} cannot be summed in {contract.compute}")
    return tuple(dict.fromkeys(variants))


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


def _listed_types(line: Line) -> Iterator[tuple[DType, DType]]:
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


# Checks


def _check_binds(header: Header, names: Names, signatures: Sequence[Signature]) -> None:
    parameters = [parameter.name for signature in signatures for parameter in signature.parameters]
    parameters += [parameter.name for signature in signatures for parameter in signature.template]
    has_workspace = "workspace" in header.single or WORKSPACE in names.operator_buffers
    for name, bind in names.binds.items():
        if not find_name(name, parameters) and not bind.line.is_inherited:
            raise bind.line.error(f"'{name}' is not one of the kernel's parameters, which are {', '.join(parameters)}")
        pointer = bind.pointer
        if pointer and pointer.buffer == WORKSPACE and pointer.offset and bind.value is None and not has_workspace:
            raise bind.line.error(f"'{name}' points into the workspace, but there is none. Add 'workspace: BYTES'.")


def _check_required_names(kernel: Kernel) -> None:
    for name in kernel.operator.required_names(kernel.variants[0]):
        if name in kernel.named:
            continue
        if name in kernel.operator.buffer_types:
            raise InputError(f"no parameter takes the buffer '{name}'. Name one so, or add 'bind: PARAMETER = {name}'.")
        raise InputError(
            f"the size '{name}' is named in neither the signature nor the header. {_remedy_for_size(kernel, name)}"
        )


def _remedy_for_size(kernel: Kernel, name: str) -> str:
    """Returns advice for a kernel that does not know one of the operator's sizes."""
    interface = kernel.variants[0]
    for assumption in kernel.operator.assumptions:
        if name not in kernel.operator.required_names(replace(interface, assume=interface.assume | {assumption})):
            return (
                f"Pass it as a parameter. Or add 'assume: {assumption}', if its callers guarantee that: the kernel "
                f"then needs no {name}, and is not tried on inputs that break the assumption."
            )
    return (
        f"Pass it as a parameter, or say what the kernel takes it to be, as in 'requires: {name} == ...'. "
        f"If the kernel works for any {name} without being told it, add 'requires: {name} > 0'."
    )
