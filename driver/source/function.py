"""A Python function, understood: its header and its parameters together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

from ..core import any_shape
from ..core.expression import Expression
from ..core.interface import Interface
from ..core.kernel_file import KernelFile
from ..core.operator import Operator
from ..core.plan import WORKSPACE
from ..core.python_function import PythonFunction, PythonParameter
from ..core.target import Target
from ..core.tensor_axes import strides_shown_by
from ..refs.dtypes import BF16, F16, F32, I64
from .callee import Callee
from .guesses import suggests_a_scalar
from .kernel import Kernel, naming_the_file
from .names import find_name
from .parameters import Binding, bind_parameter, bind_parameters
from .python import header_of
from .signature import TENSOR, Parameter, Signature

_USUAL_TYPES = (F32, F16, BF16)
_NUMBER_TYPES = ("int", "float", "bool", "complex")


class FunctionSource(Callee):
    def __init__(self, file: KernelFile, function: PythonFunction, operator: type[Operator], target: Target) -> None:
        super().__init__(file, header_of(function, file.header), operator, target)
        self.function = function
        parameters = {each: self._as_parameter(each) for each in function.parameters}
        self._signature = Signature(function.name, (), tuple(parameters.values()))
        with naming_the_file(file, operator):
            bindings = {each: self._binding(each, parameter) for each, parameter in parameters.items()}
            passed = [each for each, binding in bindings.items() if binding or not each.default]
            if not all(bindings[each] for each in passed):  # This raises the error that suggests a `bind`.
                signature = replace(self._signature, parameters=tuple(parameters[each] for each in passed))
                bind_parameters(signature, self._names, operator)
        self.passed = tuple((each, parameters[each]) for each in passed)
        """The parameters that get an argument. The others keep their defaults."""
        self._keep([binding for each in passed if (binding := bindings[each])])

    def with_line(self, line: str) -> Self:
        return type(self)(self._file.with_header_line(line), self.function, self._operator, self._target)

    @property
    def returns_tensors(self) -> bool:
        return self.function.returns_value

    def described(self, results: Sequence[str | None]) -> Kernel:
        text = f"{self.function.text}\n{self.function.digest}\n{[line for _, line in self.function.comments]}"
        kernel = self._as_kernel(results, self._signature, text, {})
        variants = sorted(kernel.variants, key=self._unusualness)
        usual = [each for each in variants if each.dtype in _USUAL_TYPES] if self.has_open_types else []
        spare = [each for each in variants if each not in usual] if usual else []
        return replace(kernel, variants=tuple(usual or variants), spare_variants=tuple(spare))

    @cached_property
    def unseen_turns(self) -> list[str]:
        """The scalars that turn a buffer, and that reach it only as its tensors' strides.

        A function that names one gets its tensors as they lie in memory. A conjugate cannot be told by strides.
        """
        mentioned = {name for each in self._bindings if each.value for name in each.value.names()}
        mentioned.update(self._required_scalars())
        types = self._header.single.get("types")
        is_complex = types is not None and any(word.startswith("c") for word in types.words())
        return [] if is_complex or mentioned.intersection(self.turning_scalars) else self.turning_scalars

    def _implied_scalars(self) -> Iterator[str]:
        """A tensor has its real strides too."""
        yield from super()._implied_scalars()
        if self.takes_tensors:
            yield from strides_shown_by(self.closest_problem)[0]
            yield from self.unseen_turns
            if self._operator.takes_any_shape():
                yield from ("count", any_shape.GEOMETRY.name)

    def _unusualness(self, interface: Interface) -> tuple[int, bool]:
        """Orders the variants of one type. PyTorch's indices are i64."""
        fields = self._operator.declared_fields
        unusual = sum(dtype != (fields[name].default or interface.dtype) for name, dtype in interface.further_types)
        return unusual, interface.index_dtype != I64

    def _as_parameter(self, parameter: PythonParameter) -> Parameter:
        """Returns a parameter as C++ would declare it. Its name tells whether it is a tensor, a number or a tuple."""
        names, name = self._names, parameter.name
        bind = names.binds.get(find_name(name, list(names.binds)) or "")
        is_list = bool(bind.items if bind else names.along_axes(name))
        if bind:
            is_tensor, is_number = bind.pointer is not None, bind.value is not None or is_list
        else:
            is_tensor = names.buffer(name) not in (None, WORKSPACE)
            is_number = is_list or name in names.defines or find_name(name, names.scalars) is not None
        if is_tensor == is_number:
            if TENSOR in parameter.annotation:
                is_tensor = True
            elif parameter.annotation.startswith(_NUMBER_TYPES):
                is_tensor = False
            elif not is_tensor:
                is_tensor = not suggests_a_scalar(name, names, self._operator)
        base = TENSOR if is_tensor else "number"
        return Parameter(name, parameter.annotation, base, is_tensor, is_list=is_list and not is_tensor)

    def _binding(self, written: PythonParameter, parameter: Parameter) -> Binding | None:
        """A parameter whose default is a word cannot take our number for that word, unless `bind` says so."""
        if find_name(parameter.name, list(self._names.binds)):
            return bind_parameter(parameter, self._names)
        if isinstance(value := self._names.defines.get(parameter.name), Expression):
            return Binding(parameter, value=value)
        if written.default.startswith(("'", '"')) or (parameter.name == WORKSPACE and written.default):
            return None
        return bind_parameter(parameter, self._names)
