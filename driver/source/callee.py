"""What a launcher and a Python function have in common: they are given tensors, and may return some."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

from ..core import expression, forms
from ..core.buffer import Role
from ..core.errors import InputError
from ..core.expression import Expression
from ..core.kernel_file import KernelFile
from ..core.operator import Operator
from ..core.target import Target
from ..core.tensor_axes import conditions_for, sizes_shown_by, strides_shown_by
from .code import Code
from .header import Header, Line, tensor_dims
from .kernel import Kernel, naming_the_file, understood
from .names import Names, Verbatim
from .parameters import Binding, template_arguments
from .signature import CPP_TYPES, TENSOR, UNTYPED, Parameter, Signature
from .stage import Stage

_RETURN = re.compile(r"return(?:_([0-9]{1,2}))?")
_ONE = (expression.constant(1),) * 3


class Callee(ABC):
    """Code that launches for itself, as one target sees it."""

    def __init__(self, file: KernelFile, header: Header, operator: type[Operator], target: Target) -> None:
        self._file = file
        self._header = header
        self._operator = operator
        self._target = target
        self._names = Names(header, operator, target)
        self._bindings: tuple[Binding, ...] = ()
        self.list_lengths: tuple[int, ...] = ()
        """For each parameter that is passed as a list. Each of its numbers is bound as a parameter of its own."""
        self.tensor_dims = tensor_dims(header)

    @abstractmethod
    def with_line(self, line: str) -> Self:
        """Returns the same code with one more header line."""

    @abstractmethod
    def described(self, results: Sequence[str | None]) -> Kernel:
        """Returns it as a kernel of one launch, whose last arguments are the outputs that it returns."""

    @property
    @abstractmethod
    def returns_tensors(self) -> bool: ...

    @property
    def takes_tensors(self) -> bool:
        return any(each.parameter.base == TENSOR for each in self._bindings)

    @property
    def has_open_types(self) -> bool:
        """Whether only a trial can tell which types it takes."""
        line = self._header.single.get("types")
        kinds = self._operator.buffer_types
        typed = [each for each in self._bindings if kinds.get(each.buffer or "") == "dtype"]
        return (line is None or line.is_inherited) and all(each.parameter.base in UNTYPED for each in typed)

    @cached_property
    def first_tensor(self) -> str | None:
        """The operator's first input, if it is taken as a tensor. That one is never optional."""
        first = self.closest_problem.buffers()[0].name
        is_tensor = any(each.buffer == first and each.parameter.base == TENSOR for each in self._bindings)
        return first if is_tensor else None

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

    @cached_property
    def closest_problem(self) -> Operator:
        """A problem of the form that has its buffers, and the fewest inputs besides."""
        bound = {binding.buffer for binding in self._bindings if binding.buffer in self._operator.buffer_types}

        def differences(problem: Operator) -> int:
            names = {each.name for each in problem.buffers()}
            inputs = {each.name for each in problem.buffers() if each.role is Role.INPUT} - problem.optional_tensors
            return len(bound - names) + len(inputs - bound)

        return min(forms.one_of_each(self._operator), key=differences)

    @cached_property
    def turning_scalars(self) -> list[str]:
        """Those that change the order of a buffer's axes in memory."""
        return strides_shown_by(self.closest_problem)[1]

    def _keep(self, bindings: Sequence[Binding]) -> None:
        self._bindings = tuple(single for each in bindings for single in _one_by_one(each))
        self.list_lengths = tuple(len(each.items) or 1 for each in bindings if each.parameter.is_list)

    def _as_kernel(
        self,
        results: Sequence[str | None],
        signature: Signature,
        text: str,
        macros: Mapping[str, Expression | Verbatim],
        entry: str = "",
    ) -> Kernel:
        """Does the work of `described`. `text` is all the code, and `entry` may have template arguments."""
        returned = [
            Binding(Parameter(f"return_{position}", TENSOR, TENSOR, is_pointer=True), name)
            for position, name in enumerate(results)
        ]
        bindings = (*self._bindings, *returned)
        bound_results = [Parameter(name, "", "", True) for name in self._names.binds if _RETURN.fullmatch(name)]
        signature = replace(signature, parameters=(*signature.parameters, *bound_results))
        header = self._header
        if self.has_open_types and "types" not in header.single:
            every_type = Line("types", " ".join(self._operator.types), str(self._file), is_inherited=True)
            header = replace(header, single={**header.single, "types": every_type})
        with naming_the_file(self._file, self._operator):
            template = template_arguments(signature, bindings, self._names, self._operator, entry)
            stage = Stage(signature.name, template, bindings, _ONE, _ONE, expression.constant(0), _ONE[0])
            code = Code(text, (signature,), (), uses_volatile=False, arch_condition="", cpp_types=CPP_TYPES)
            implied = frozenset(self._implied_scalars())
            kernel = understood(self._file, header, self._names, self._operator, code, macros, [stage], implied)
        try:
            conditions = conditions_for(self.closest_problem, kernel.named, self.tensor_dims)
        except InputError as error:
            raise header.single["tensor-dims"].error(error) from None
        return replace(kernel, requires=(*kernel.requires, *conditions))

    def _implied_scalars(self) -> Iterator[str]:
        """Yields the sizes that the tensors show. Their strides count too, where `requires` mentions one."""
        tensors = {each.buffer for each in self._bindings if each.buffer and each.parameter.base == TENSOR}
        if tensors:
            yield from sizes_shown_by(self.closest_problem, tensors)
            yield from self._required_scalars()

    def _required_scalars(self) -> Iterator[str]:
        for line in self._header.all("requires"):
            yield from (name for item in line.items() for name in self._names.parse(line, item).names())


def _one_by_one(binding: Binding) -> list[Binding]:
    """Returns a binding for each number of a list, and any other binding as it is."""
    if not binding.parameter.is_list:
        return [binding]
    number = replace(binding.parameter, base="int64_t")
    return [Binding(number, value=item) for item in binding.items or (binding.value,)]
