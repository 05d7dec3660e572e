"""A kernel file, understood: its header and its signature together."""

import hashlib
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

from ..core.cache import remembered
from ..core.errors import InputError, did_you_mean
from ..core.expression import Expression
from ..core.interface import Interface
from ..core.kernel_file import KernelFile
from ..core.operator import Operator
from ..core.paths import KERNELS
from ..core.plan import WORKSPACE
from ..core.planting import FINITE_INPUT
from ..core.scalars import sizes_and_integers
from ..core.target import Target
from ..core.text import read_text
from ..core.trial import Contract
from ..refs.dtypes import DType
from .code import Code, Reading
from .files import MAX_FILE_BYTES
from .header import Header, LineError, read_header
from .interfaces import allowed_words, declared_compute, listed_types, read_interfaces
from .launchers import find_launcher
from .names import Names, Verbatim, find_name
from .parameters import UnboundError
from .python import function_in, header_of
from .signature import Signature, cpp_value
from .stage import Stage, expression_or_default, read_stage

_DEFAULT_ALIGNMENT = 16
_PAGE_BYTES = 4096
_ALIGNMENTS = [str(2**power) for power in range(_PAGE_BYTES.bit_length())]
_HASH_DIGITS = 16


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
    spare_variants: tuple[Interface, ...] = ()
    """Further combinations of types, which it is given only when they are asked for."""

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

    @cached_property
    def formulas(self) -> tuple[Expression, ...]:
        """The header's expressions, without those that are only a name or a number."""
        values: list[object] = [*self.requires, self.workspace, *self.macros.values()]
        for stage in self.stages:
            values += [*stage.grid, *stage.block, stage.shared, stage.repeat, *stage.template.values()]
            values += [binding.value for binding in stage.bindings]
        return tuple(value for value in values if isinstance(value, Expression) and value.operands)

    def without_declarations(self) -> "Kernel":
        """Returns the kernel without `requires`, `assume` or a large `align`, or itself if it has none of them."""
        if not (self.requires or self.contract.assume or self.align > _DEFAULT_ALIGNMENT):
            return self
        contract = replace(self.contract, assume=frozenset())
        align = min(self.align, _DEFAULT_ALIGNMENT)
        return replace(self, requires=(), contract=contract, align=align, implied=self.named)


def read_file_header(file: KernelFile) -> Header:
    """Returns the header that applies to FILE or FILE:NAME, whatever that names."""
    if file.is_python:
        return header_of(function_in(file), file.header)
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
    if types and all(input_type != dtype for input_type, _ in listed_types(types)):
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
    launches = [header.single | launch for launch in header.launches] or [header.single]
    if line := next((launch["signature"] for launch in launches if "signature" in launch), None):
        raise line.error("only a code object needs one, and this file has its own")
    entries = [launch["launch"].value if "launch" in launch else file.entry for launch in launches]
    read_code = partial(_code_and_macros, file, entries, target, names)
    # A user's file may include any other, and is always read again.
    is_ours = file.path.is_relative_to(KERNELS) and not (file.include_dirs or operator.is_user_defined)
    code, macros = remembered((file, target, operator), read_code) if is_ours else read_code()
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
    assumed = allowed_words(header.all("assume"), (*operator.assumptions, FINITE_INPUT))
    contract = Contract(declared_compute(header), frozenset(assumed))
    kernel = Kernel(
        file=file,
        target=names.target,
        operator=operator,
        code=code,
        stages=tuple(stages),
        macros=macros,
        variants=read_interfaces(header, stages, operator, contract),
        requires=_requires(header, names),
        contract=contract,
        workspace=expression_or_default(header.single.get("workspace"), names, 0),
        align=_alignment(header),
        hash=_hash(file, code),
        implied=implied,
    )
    scalars = kernel.passed.intersection((*names.scalars, *names.further_types))
    only_implied = implied - replace(kernel, implied=frozenset()).passed
    variants = tuple(replace(each, scalars=scalars, implied=only_implied) for each in kernel.variants)
    kernel = replace(kernel, variants=variants)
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


def _requires(header: Header, names: Names) -> tuple[Expression, ...]:
    conditions = [names.parse(line, item) for line in header.all("requires") for item in line.items()]
    return tuple(clause for condition in conditions for clause in condition.clauses())


def _alignment(header: Header) -> int:
    line = header.single.get("align")
    if line is None:
        return _DEFAULT_ALIGNMENT
    if line.value not in _ALIGNMENTS:
        raise line.error(f"'{line.value}' is not a power of two from 1 to {_PAGE_BYTES}")
    return int(line.value)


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
            remedy = f"Name one so, or add 'bind: PARAMETER = {name}'."
            if kernel.file.is_python:
                remedy += " An output may also be returned."
            raise InputError(f"no parameter takes the buffer '{name}'. {remedy}")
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
