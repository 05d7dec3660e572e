"""A launcher, understood: its header and its signature together, and its code for the host and for the device."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from ..core import expression, forms
from ..core.buffer import Role
from ..core.errors import InputError
from ..core.expression import Expression
from ..core.kernel_file import KernelFile
from ..core.operator import Operator
from ..core.paths import INCLUDES
from ..core.plan import Program
from ..core.target import Target
from ..core.tensor_axes import conditions_for, sizes_shown_by
from .code import Code, Parsed, Reading, parse
from .declarations import Declaration
from .header import Line, tensor_dims, with_overrides
from .host_code import HostCode, host_code, host_reach, within
from .kernel import Kernel, macro_text, naming_the_file, understood
from .launchers import Launcher, choose_launcher
from .names import Names, Verbatim
from .outline import Setting, read_outline
from .parameters import Binding, bind_parameter, bind_parameters, template_arguments
from .signature import CPP_TYPES, TENSOR, UNTYPED, Parameter, read_signature, template_parameter_names
from .stage import Stage
from .stand_ins import stand_in_macros

Macros = tuple[tuple[str, str], ...]

_STREAM_TYPES = frozenset({"cudaStream_t", "hipStream_t", "CUstream", "CUDAStream", "HIPStream"})
_LIST_TYPES = frozenset({"IntArrayRef", "IntList", "OptionalIntArrayRef", "ArrayRef", "vector"})
_RETURN = re.compile(r"return(?:_([0-9]{1,2}))?")
_ONE = (expression.constant(1),) * 3


class Passing(Enum):
    """How a launcher's parameter gets its argument."""

    PLAIN = auto()
    """As a kernel's does: a pointer or a number."""
    TENSOR = auto()
    LIST = auto()
    STREAM = auto()
    DEFAULT = auto()
    """Nothing binds it, and it has a default argument."""


@dataclass(frozen=True)
class HostSide:
    program: Program
    code: HostCode


class LauncherSource:
    """A launcher as one target sees it."""

    def __init__(self, file: KernelFile, launcher: Launcher, operator: type[Operator], target: Target) -> None:
        self._file = file
        self._launcher = launcher
        self._operator = operator
        self._target = target
        self._names = Names(launcher.header, operator, target)
        self.tensor_dims = tensor_dims(launcher.header)

        self._macros: dict[str, Expression | Verbatim] = {}
        while further := self._further_macros():
            self._macros |= further
        self._parsed, self._function = self._read(self._macro_texts())

        with naming_the_file(file, operator):
            signature = read_signature(self._function, self._parsed.declarations)
            self._signature = replace(signature, parameters=tuple(map(_as_bound, signature.parameters)))
            self.passing = tuple(map(self._passing, self._signature.parameters))
            """For each parameter."""
            to_bind = zip(self._signature.parameters, self.passing, strict=True)
            parameters = tuple(each for each, how in to_bind if how not in (Passing.STREAM, Passing.DEFAULT))
            bindings = bind_parameters(replace(self._signature, parameters=parameters), self._names, operator)
        self._bindings = tuple(single for each in bindings for single in _one_by_one(each))
        self.list_lengths = tuple(len(each.items) or 1 for each in bindings if each.parameter.is_list)
        """For each parameter that is passed as a list. Each of its numbers is bound as a parameter of its own."""

    def with_line(self, line: str) -> "LauncherSource":
        """Returns the same launcher with one more header line."""
        launcher = self._launcher._replace(header=with_overrides(self._launcher.header, [line]))
        return LauncherSource(self._file, launcher, self._operator, self._target)

    @property
    def takes_tensors(self) -> bool:
        return Passing.TENSOR in self.passing

    @property
    def returns_tensors(self) -> bool:
        assert self._function.parameter_list is not None
        result_type = {token.text for token in self._function.tokens[: self._function.parameter_list]}
        return not result_type.isdisjoint((TENSOR, "auto", "tensor_list", "variable_list"))

    @property
    def has_open_types(self) -> bool:
        """Whether only a trial can tell which types it takes."""
        line = self._launcher.header.single.get("types")
        kinds = self._operator.buffer_types
        typed = [each for each in self._bindings if kinds.get(each.buffer or "") == "dtype"]
        return (line is None or line.is_inherited) and all(each.parameter.base in UNTYPED for each in typed)

    def declared_results(self) -> list[str | None]:
        """Returns the output that `bind` makes of each tensor that is returned. It may name none.

        The places that it skips go to the required outputs that it does not name.
        """
        results: dict[int, str | None] = {}
        for name, bind in self._names.binds.items():
            if match := _RETURN.fullmatch(name):
                if bind.pointer is None or bind.pointer.offset:
                    raise bind.line.error(f"'{name}' needs one of the operator's outputs, or null")
                results[int(match[1] or 0)] = bind.pointer.buffer
        left = (name for name in self.unnamed_outputs()[0] if name not in results.values())
        return [results[at] if at in results else next(left, None) for at in range(max(results, default=-1) + 1)]

    def unnamed_outputs(self) -> tuple[list[str], list[str]]:
        """Returns the outputs that no parameter takes: those that a subject must give, and the optional ones."""
        problem = self.closest_problem
        bound = {binding.buffer for binding in self._bindings}
        names = [each.name for each in problem.buffers() if each.role is Role.OUTPUT and each.name not in bound]
        optional = [name for name in names if name in problem.optional_tensors]
        return [name for name in names if name not in optional], [n for n in optional if n not in problem.input_axes]

    def described(self, results: Sequence[str | None]) -> Kernel:
        """Returns the launcher as a kernel of one launch, whose last arguments are the outputs that it returns."""
        returned = [
            Binding(Parameter(f"return_{position}", TENSOR, TENSOR, is_pointer=True), name)
            for position, name in enumerate(results)
        ]
        bindings = (*self._bindings, *returned)
        bound_results = [Parameter(name, "", "", True) for name in self._names.binds if _RETURN.fullmatch(name)]
        signature = replace(self._signature, parameters=(*self._signature.parameters, *bound_results))
        header = self._launcher.header
        if self.has_open_types and "types" not in header.single:
            every_type = Line("types", " ".join(self._operator.types), str(self._file), is_inherited=True)
            header = replace(header, single={**header.single, "types": every_type})
        with naming_the_file(self._file, self._operator):
            template = template_arguments(signature, bindings, self._names, self._operator, self._launcher.name)
            stage = Stage(signature.name, template, bindings, _ONE, _ONE, expression.constant(0), _ONE[0])
            whole_text = "".join(self._parsed.unit.pieces)
            code = Code(whole_text, (signature,), (), uses_volatile=False, arch_condition="", cpp_types=CPP_TYPES)
            implied = frozenset(self._implied_scalars())
            kernel = understood(self._file, header, self._names, self._operator, code, self._macros, [stage], implied)
        try:
            conditions = conditions_for(self.closest_problem, kernel.named, self.tensor_dims)
        except InputError as error:
            raise header.single["tensor-dims"].error(error) from None
        return replace(kernel, requires=(*kernel.requires, *conditions))

    def host_side(self, entry: str, macros: Macros) -> HostSide:
        """Returns the text for the host's compiler. `entry` is the launcher with its template arguments."""
        parsed, function = self._read(macros)
        code = host_code(parsed.outline, parsed.unit, parsed.declarations, function, self._target)
        defaults = " ".join(
            f"std::get<{position}>(hipdriver_values) = {parameter.default};"
            for position, parameter in enumerate(self._signature.parameters)
            if self.passing[position] is Passing.DEFAULT
        )
        call = (
            f"static const int hipdriver_described = hipdriver::host::describe_launcher(&::{entry});\n"
            'extern "C" void hipdriver_call(const std::vector<std::string>& hipdriver_arguments) {\n'
            f"hipdriver::host::call(&::{entry}, hipdriver_arguments, [](auto& hipdriver_values) {{ {defaults} }});\n"
            "}"
        )
        text = code.text + within(function.scope, call) + "\n"
        return HostSide(Program(str(self._file), text, (), missing_includes=code.missing_includes), code)

    def device_side(self, host: HostCode, macros: Macros, also: Collection[str]) -> Code:
        """Returns the code that the launcher's kernels reach. `also` are the names in their template arguments."""
        kernels = [kernel.qualified_name for kernel in host.kernels]
        return Reading(self._file, kernels, self._target, dict(macros), for_launcher=True).code(also)

    def _further_macros(self) -> dict[str, Expression | Verbatim]:
        """Returns the defines that the files mention and that no template has as a parameter.

        Each can bring in code that mentions another.
        """
        if not self._names.defines:
            return {}
        parsed = self._parse(self._macro_texts())
        in_templates = {name for each in parsed.declarations for name in template_parameter_names(each)}
        further = parsed.identifiers - in_templates - self._macros.keys()
        return {name: value for name, value in self._names.defines.items() if name in further}

    def _parse(self, macros: Macros) -> Parsed:
        setting = Setting(self._target, (*self._file.include_dirs, INCLUDES), macros, for_host=True)
        return parse(read_outline(self._file.path, setting))

    def _macro_texts(self) -> Macros:
        return tuple((name, macro_text(name, value, self._names)) for name, value in self._macros.items())

    def _read(self, macros: Macros) -> tuple[Parsed, Declaration]:
        """Returns the file as it is read for the host, and the launcher in it."""
        while True:
            parsed = self._parse(macros)
            function = choose_launcher(parsed, self._launcher.name.partition("<")[0].strip(), self._file)
            if function is None:
                raise InputError(f"{self._file.path} has no function {self._launcher.name} for {self._target}")
            kept = list(host_reach(parsed.declarations, function))
            missing = stand_in_macros(parsed.outline, parsed.unit, parsed.declarations, kept, self._target)
            if not missing:
                return parsed, function
            macros = (*macros, *missing.items())

    def _passing(self, parameter: Parameter) -> Passing:
        is_stream = parameter.base == "void" and parameter.name.lower().endswith("stream")
        if is_stream or not _STREAM_TYPES.isdisjoint(parameter.base.split()):
            return Passing.STREAM
        if parameter.default and bind_parameter(parameter, self._names) is None:
            return Passing.DEFAULT
        if parameter.is_list:
            return Passing.LIST
        return Passing.TENSOR if parameter.base == TENSOR else Passing.PLAIN

    @cached_property
    def closest_problem(self) -> Operator:
        """A problem of the form that has the launcher's buffers, and the fewest inputs besides."""
        bound = {binding.buffer for binding in self._bindings if binding.buffer in self._operator.buffer_types}

        def differences(problem: Operator) -> int:
            names = {each.name for each in problem.buffers()}
            inputs = {each.name for each in problem.buffers() if each.role is Role.INPUT} - problem.optional_tensors
            return len(bound - names) + len(inputs - bound)

        return min(forms.one_of_each(self._operator), key=differences)

    def _implied_scalars(self) -> Iterator[str]:
        """Yields the sizes that the tensors show. Their strides count too, where `requires` mentions one."""
        tensors = {each.buffer for each in self._bindings if each.buffer and each.parameter.base == TENSOR}
        if tensors:
            yield from sizes_shown_by(self.closest_problem, tensors)
            for line in self._launcher.header.all("requires"):
                yield from (name for item in line.items() for name in self._names.parse(line, item).names())


def _as_bound(parameter: Parameter) -> Parameter:
    """Returns a tensor as a pointer, since it is bound as one is, and marks a list."""
    words = parameter.base.split()
    if TENSOR in words and "vector" not in words and not parameter.is_pointer:
        return replace(parameter, base=TENSOR, is_pointer=True)
    is_list = TENSOR not in words and not parameter.is_pointer and not _LIST_TYPES.isdisjoint(words)
    return replace(parameter, is_list=is_list)


def _one_by_one(binding: Binding) -> list[Binding]:
    """Returns a binding for each number of a list, and any other binding as it is."""
    if not binding.parameter.is_list:
        return [binding]
    number = replace(binding.parameter, base="int64_t")
    return [Binding(number, value=item) for item in binding.items or (binding.value,)]
