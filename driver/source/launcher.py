"""A launcher, understood: its header and its signature together, and its code for the host and for the device."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

from ..core.errors import InputError
from ..core.expression import Expression
from ..core.kernel_file import KernelFile
from ..core.operator import Operator
from ..core.paths import INCLUDES
from ..core.plan import Program
from ..core.target import Target
from .callee import Callee
from .code import Code, Parsed, Reading, parse
from .declarations import Declaration
from .header import with_overrides
from .host_code import HostCode, host_code, host_reach, within
from .kernel import Kernel, macro_text, naming_the_file
from .launchers import Launcher, choose_launcher
from .names import Verbatim
from .outline import Setting, read_outline
from .parameters import bind_parameter, bind_parameters
from .signature import TENSOR, Parameter, read_signature, template_parameter_names
from .stand_ins import stand_in_macros

Macros = tuple[tuple[str, str], ...]

_STREAM_TYPES = frozenset({"cudaStream_t", "hipStream_t", "CUstream", "CUDAStream", "HIPStream"})
_LIST_TYPES = frozenset({"IntArrayRef", "IntList", "OptionalIntArrayRef", "ArrayRef", "vector"})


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


class LauncherSource(Callee):
    def __init__(self, file: KernelFile, launcher: Launcher, operator: type[Operator], target: Target) -> None:
        super().__init__(file, launcher.header, operator, target)
        self._launcher = launcher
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
            self._keep(bind_parameters(replace(self._signature, parameters=parameters), self._names, operator))

    def with_line(self, line: str) -> Self:
        launcher = self._launcher._replace(header=with_overrides(self._header, [line]))
        return type(self)(self._file, launcher, self._operator, self._target)

    @property
    def returns_tensors(self) -> bool:
        assert self._function.parameter_list is not None
        result_type = {token.text for token in self._function.tokens[: self._function.parameter_list]}
        return not result_type.isdisjoint((TENSOR, "auto", "tensor_list", "variable_list"))

    def described(self, results: Sequence[str | None]) -> Kernel:
        whole_text = "".join(self._parsed.unit.pieces)
        return self._as_kernel(results, self._signature, whole_text, self._macros, self._launcher.name)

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


def _as_bound(parameter: Parameter) -> Parameter:
    """Returns a tensor as a pointer, since it is bound as one is, and marks a list."""
    words = parameter.base.split()
    if TENSOR in words and "vector" not in words and not parameter.is_pointer:
        return replace(parameter, base=TENSOR, is_pointer=True)
    is_list = TENSOR not in words and not parameter.is_pointer and not _LIST_TYPES.isdisjoint(words)
    return replace(parameter, is_list=is_list)
