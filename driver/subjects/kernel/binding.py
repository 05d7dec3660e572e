"""Whether a kernel takes a problem, and if so how it is launched."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...core.architectures import TALLEST_GRID
from ...core.coverage import Comparison
from ...core.errors import InputError
from ...core.expression import Expression
from ...core.interface import Arguments, Interface
from ...core.operator import Operator
from ...core.plan import MAX_LAUNCHES, WORKSPACE, Argument, Dim3, Launch, Program
from ...core.subject import Obstacle, Refusal
from ...refs.dtypes import F32, DType, natural_compute
from ...source.kernel import Kernel
from ...source.names import Verbatim, target_values
from ...source.parameters import Binding, TemplateArgument, TypeOf
from ...source.signature import CPP_TYPES, INTEGER_RANGES, cpp_value
from ...source.stage import Stage
from ...source.tokens import spell
from .running import KernelPlan


class _Refused(Exception):
    """Ends a binding, from wherever its first obstacle is found."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.text)
        self.refusal = refusal


def objections(kernel: Kernel, problem: Operator) -> list[Refusal]:
    """Returns all that the header and the signature have against the problem."""
    try:
        return list(_Binder(kernel, problem).objections())
    except _Refused as refused:
        return [refused.refusal]


def plan(kernel: Kernel, problem: Operator) -> KernelPlan | Refusal:
    try:
        binder = _Binder(kernel, problem)
        if objection := next(binder.objections(), None):
            return objection
        if kernel.code.needs_cuda_arch and kernel.target.arch == "cpu" and kernel.target.vendor == "amd":
            return Refusal("its whole body is under a condition on __CUDA_ARCH__")
        return binder.plan()
    except _Refused as refused:
        return refused.refusal


def count_blocks(kernel: Kernel, problem: Operator) -> int:
    """Returns the blocks in the largest launch, or 0 if that cannot be worked out."""
    try:
        binder = _Binder(kernel, problem)
        return max(math.prod(binder.dimensions(stage.grid, "grid")) for stage in kernel.stages)
    except _Refused:
        return 0


def comparisons(kernel: Kernel, problem: Operator) -> dict[str, Comparison]:
    """Returns what the header's expressions compare."""
    try:
        return dict(_Binder(kernel, problem).comparisons())
    except _Refused:
        return {}


class _Binder:
    """Evaluates a kernel's header for one problem."""

    def __init__(self, kernel: Kernel, problem: Operator) -> None:
        self._kernel = kernel
        self._problem = problem
        self._interface, self._arguments = self._choose_interface()
        self._values: dict[str, Any] = {
            **target_values(kernel.target),
            "step": 0,
            "dtype": self._interface.dtype.name,
            "out_dtype": problem.output_type.name,
            "itemsize": self._interface.dtype.size,
            "out_itemsize": problem.output_type.size,
            **{kind: dtype.name for kind, dtype in (*self._interface.further_types, *self._arguments.types.items())},
            **self._arguments.scalars,  # An operator's own names win over ours.
        }

    def _choose_interface(self) -> tuple[Interface, Arguments]:
        problem, interfaces = self._problem, (*self._kernel.variants, *self._kernel.spare_variants)
        if not isinstance(problem, self._kernel.operator):
            raise _Refused(Refusal(f"it is a {self._kernel.operator.op} kernel"))
        reason = ""
        for interface in interfaces:
            if (interface.dtype, interface.out_dtype) == problem.types_for(interface):
                arguments = problem.arguments_for(interface)
                if not arguments.refusal:
                    return interface, arguments
                reason = arguments.refusal
        if not reason:
            declared = " ".join(dict.fromkeys(_types_text(each.dtype, each.out_dtype) for each in interfaces))
            reason = f"the type is {_types_text(problem.dtype, problem.output_type)}, and it has 'types: {declared}'"
        raise _Refused(Refusal(reason))

    def objections(self) -> Iterator[Refusal]:
        for name, reason in self._arguments.needs.items():
            if name not in self._kernel.named:
                yield Refusal(f"{reason}, and it takes no '{name}'", missing=name)
        for clause in self._kernel.requires:
            if not clause.holds(self._values):
                yield Refusal(self._unmet_text(clause), clause=clause, values=self._values)

    def comparisons(self) -> Iterator[tuple[str, Comparison]]:
        for formula in self._kernel.formulas:
            for part, left, right in formula.compared(self._values):
                yield f"the header's '{part}'#0", Comparison.of(left, right)

    def _unmet_text(self, clause: Expression) -> str:
        text = f"it requires {clause}"
        if names := clause.names():
            text += ", but " + ", ".join(f"{name} = {self._values[name]}" for name in names)
        if self._kernel.target.arch == "cpu" and (arch := re.search(r"gfx\w+|sm_\d+", str(clause))):
            text += f" (--arch {arch[0]} emulates that)"
        return text

    def plan(self) -> KernelPlan:
        kernel, code = self._kernel, self._kernel.code
        entries = [self._entry(stage) for stage in kernel.stages]
        program = Program(
            label=str(kernel.file),
            source=code.source,
            entries=tuple(dict.fromkeys(entries)),
            macros=tuple((name, self._constant(value, {})) for name, value in kernel.macros.items()),
            missing_includes=code.missing_includes,
            uses_volatile=code.uses_volatile,
        )
        launches: list[Launch] = []
        for stage, entry in zip(kernel.stages, entries, strict=True):
            launches += self._launches(stage, program.entries.index(entry))
        assume = kernel.contract.assume | self._arguments.assume
        return KernelPlan(
            contract=replace(kernel.contract, assume=assume, left_out=self._arguments.left_out),
            program=program,
            launches=tuple(launches),
            workspace=self._count(kernel.workspace, "workspace"),
            align=kernel.align,
            unemulated_code=code.arch_condition,
        )

    def _launches(self, stage: Stage, entry: int) -> Iterator[Launch]:
        """Yields one stage's launches. One with no blocks or no threads is left out."""
        self._set_step(0)
        repeat = self._count(stage.repeat, "repeat")
        if repeat > MAX_LAUNCHES:
            reason = f"'repeat: {stage.repeat}' is {repeat}, and the limit is {MAX_LAUNCHES}"
            raise _Refused(Refusal(reason, Obstacle.LIMIT))
        for step in range(repeat):
            self._set_step(step)
            grid, block = self.dimensions(stage.grid, "grid"), self.dimensions(stage.block, "block")
            if all(grid) and all(block):
                shared = self._count(stage.shared, "shared")
                if reason := self._kernel.target.refuses(grid, block, shared):
                    is_tall = max(grid[1:]) > TALLEST_GRID
                    raise _Refused(Refusal(reason, Obstacle.TALL_GRID if is_tall else Obstacle.LIMIT))
                yield Launch(entry, grid, block, shared, tuple(map(self._argument, stage.bindings)))

    def _set_step(self, step: int) -> None:
        if "step" not in self._arguments.scalars:
            self._values["step"] = step

    def dimensions(self, expressions: tuple[Expression, ...], key: str) -> Dim3:
        x, y, z = (self._count(expression, key) for expression in expressions)
        return x, y, z

    def _evaluate(self, expression: Expression) -> Any:
        try:
            return expression.evaluate(self._values)
        except ArithmeticError as error:
            raise _Refused(Refusal(f"'{expression}' has no value for this problem: {error}", Obstacle.LIMIT)) from None

    def _count(self, expression: Expression, key: str) -> int:
        """Returns the value of the header's `key`, which must be a whole number that is not negative."""
        value = self._evaluate(expression)
        if not isinstance(value, int):
            raise InputError(f"{self._kernel.file}: {key}: '{expression}' is {value!r}, not a whole number")
        if value < 0:
            raise _Refused(Refusal(f"'{key}: {expression}' is {value}", Obstacle.LIMIT))
        return int(value)

    def _argument(self, binding: Binding) -> Argument:
        if binding.value is None:
            return self._pointer_argument(binding)
        parameter, value = binding.parameter, self._evaluate(binding.value)
        if isinstance(value, str):
            raise InputError(f"{self._kernel.file}: '{parameter.name}' is bound to {value}, which is not a number")
        integers = INTEGER_RANGES.get(parameter.base)
        if integers and (value != int(value.real) or int(value.real) not in integers):
            reason = f"{parameter.name} = {value} does not fit its type, {parameter.declared}"
            raise _Refused(Refusal(reason, Obstacle.LIMIT))
        scalar = binding.value.value if binding.value.kind == "name" else None
        return Argument(parameter.name, parameter.declared, value=value, scalar=scalar)

    def _pointer_argument(self, binding: Binding) -> Argument:
        buffer = self._arguments.buffers.get(binding.buffer, binding.buffer) if binding.buffer else None
        box = None
        if binding.box:
            width, height = binding.box
            box = self._count(width, "tensor-map"), self._count(height, "tensor-map")
        offset = self._count(binding.offset, "bind") if binding.offset else 0
        if offset and buffer and offset > (size := self._bytes_in(buffer)):
            raise InputError(
                f"{self._kernel.file}: bind: '{binding.parameter.name}' starts {offset} bytes into {buffer}, "
                f"which has only {size} at {self._problem.shape_text()}"
            )
        return Argument(binding.parameter.name, binding.parameter.declared, buffer, box=box, offset=offset)

    def _bytes_in(self, name: str) -> int:
        if name == WORKSPACE:
            return self._count(self._kernel.workspace, "workspace")
        return next(buffer.nbytes for buffer in self._problem.buffers() if buffer.name == name)

    def _entry(self, stage: Stage) -> str:
        """Returns the C++ name of the instance to launch."""
        arguments: dict[str, str] = {}
        for name, argument in stage.template.items():
            arguments[name] = self._constant(argument, arguments)
        return f"{stage.name}<{', '.join(arguments.values())}>" if arguments else stage.name

    def _constant(self, argument: TemplateArgument, earlier: Mapping[str, str]) -> str:
        """Returns a template argument or a macro's value as C++. It may name the `earlier` template parameters."""
        if isinstance(argument, Expression):
            return cpp_value(self._evaluate(argument), self._kernel.code.cpp_types)
        if isinstance(argument, Verbatim):
            return earlier.get(argument.text, argument.text)
        if not isinstance(argument, TypeOf):
            return spell([token._replace(text=earlier.get(token.text, token.text)) for token in argument])
        if argument.kind == "scalar":
            return CPP_TYPES[self._type_of_numbers()]
        dtype = self._arguments.types.get(argument.kind) or self._interface.type_of(argument.kind)
        return self._kernel.code.cpp_types[dtype]

    def _type_of_numbers(self) -> DType:
        """Returns the type of a templated parameter that takes a number, such as a scale."""
        dtype = self._problem.dtype
        if dtype.kind == "int" and any(value != int(value.real) for value in self._arguments.scalars.values()):
            return F32
        return dtype if dtype.kind == "complex" else natural_compute(dtype)


def _types_text(dtype: DType, out_dtype: DType) -> str:
    return str(dtype) if dtype == out_dtype else f"{dtype}->{out_dtype}"
