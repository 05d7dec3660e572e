"""Whether a kernel takes a problem, and if so how it is launched."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from ...core.case import Case, KernelFile, Options
from ...core.errors import InputError
from ...core.expression import Expression
from ...core.interface import Arguments, Interface
from ...core.operator import Operator
from ...core.plan import Argument, Dim3, Launch, Plan, Program
from ...core.target import Target
from ...ops import OPERATORS
from ...refs.dtypes import natural_compute
from ...source.kernel import Kernel, Stage, cpp_value, load_kernel
from ...source.names import Verbatim, target_values
from ...source.parameters import Binding, TemplateArgument, TypeOf
from ...source.signature import CPP_TYPES, INTEGER_RANGES
from ...source.tokens import spell

MAX_LAUNCHES = 1000


@dataclass(frozen=True)
class Refusal:
    text: str
    clause: Expression | None = None
    """The part of `requires` that is false, if that is the cause."""
    values: Mapping[str, Any] = field(default_factory=dict)
    missing: str = ""
    """The parameter that the kernel would need, if that is the cause."""


class Inapplicable(Exception):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.text)
        self.refusal = refusal


@lru_cache(256)
def kernel_for(file: KernelFile, target: Target) -> Kernel:
    return load_kernel(file, target, OPERATORS)


def make_case(kernel: Kernel, problem: Operator, options: Options) -> Case:
    """With a plan, or with the reason why there is none."""
    case = Case(
        problem, kernel.file, kernel.target, options, kernel_hash=kernel.hash, other_code=kernel.code.arch_condition
    )
    try:
        return replace(case, plan=bind(kernel, problem))
    except Inapplicable as refused:
        return replace(case, refusal=refused.refusal.text)


def refusals(kernel: Kernel, problem: Operator) -> list[Refusal]:
    """All that the header and the signature have against the problem. Launch limits are left to `bind`."""
    try:
        return list(_Match(kernel, problem).objections())
    except Inapplicable as refused:
        return [refused.refusal]


def bind(kernel: Kernel, problem: Operator) -> Plan:
    """Raises Inapplicable."""
    match = _Match(kernel, problem)
    if objection := next(match.objections(), None):
        raise Inapplicable(objection)
    if kernel.code.vendor_code and not kernel.target.is_gpu:
        raise Inapplicable(Refusal(f"not checked: the emulator cannot run {kernel.code.vendor_code}"))
    return match.plan()


def count_blocks(kernel: Kernel, problem: Operator) -> int:
    """In the largest launch, whether or not the kernel takes the problem; 0 if that cannot be worked out."""
    try:
        match = _Match(kernel, problem)
        return max(math.prod(match.dimensions(stage.grid, "grid")) for stage in kernel.stages)
    except Inapplicable:
        return 0


class _Match:
    def __init__(self, kernel: Kernel, problem: Operator) -> None:
        self.kernel, self.problem = kernel, problem
        self.interface, self.call = self._variant()
        dtype, out_dtype = problem.dtype, problem.output_type
        self.values = {**target_values(kernel.target), "step": 0}
        self.values |= {
            "dtype": dtype.name,
            "out_dtype": out_dtype.name,
            "itemsize": dtype.size,
            "out_itemsize": out_dtype.size,
        }
        self.values |= self.call.scalars  # An operator's own names win over ours.

    def _variant(self) -> tuple[Interface, Arguments]:
        problem, variants = self.problem, self.kernel.variants
        if not isinstance(problem, self.kernel.operator):
            raise Inapplicable(Refusal(f"it is a {self.kernel.operator.op} kernel"))
        refusal = ""
        for interface in variants:
            if (interface.dtype, interface.out_dtype) == (problem.dtype, problem.output_type):
                call = problem.arguments_for(interface)
                if not call.refusal:
                    return interface, call
                refusal = call.refusal
        types = " ".join(dict.fromkeys(_pair(interface.dtype, interface.out_dtype) for interface in variants))
        raise Inapplicable(
            Refusal(refusal or f"the type is {_pair(problem.dtype, problem.output_type)}, and it has 'types: {types}'")
        )

    def objections(self) -> Iterator[Refusal]:
        for name, reason in self.call.needs.items():
            if name not in self.kernel.named:
                yield Refusal(f"{reason}, and it takes no '{name}'", missing=name)
        for clause in self.kernel.requires:
            try:
                holds = clause.evaluate(self.values)
            except ArithmeticError:
                holds = False
            if not holds:
                values = ", ".join(f"{name} = {self.values[name]}" for name in clause.names())
                amd = re.search(r"gfx\w+", str(clause)) if self.kernel.target.arch == "cpu" else None
                text = f"it requires {clause}" + f", but {values}" * bool(values)
                yield Refusal(f"{text} (--arch {amd[0]} emulates that)" if amd else text, clause, self.values)

    def plan(self) -> Plan:
        kernel = self.kernel
        entries = [self._entry(stage) for stage in kernel.stages]
        macros = tuple((name, self._constant(value, {})) for name, value in kernel.macros.items())
        code = kernel.code
        program = Program(
            str(kernel.file),
            code.source,
            tuple(dict.fromkeys(entries)),
            macros,
            code.missing_includes,
            code.uses_volatile,
        )
        launches = []
        for stage, entry in zip(kernel.stages, entries, strict=True):
            self._set_step(0)
            if (repeat := self._count(stage.repeat, "repeat")) > MAX_LAUNCHES:
                raise Inapplicable(Refusal(f"'repeat: {stage.repeat}' is {repeat}, and the limit is {MAX_LAUNCHES}"))
            for step in range(repeat):
                self._set_step(step)
                grid, block = self.dimensions(stage.grid, "grid"), self.dimensions(stage.block, "block")
                if all(grid) and all(block):
                    shared = self._count(stage.shared, "shared")
                    if refusal := kernel.target.refuses(grid, block, shared):
                        raise Inapplicable(Refusal(refusal))
                    arguments = tuple(map(self._argument, stage.bindings))
                    launches.append(Launch(program.entries.index(entry), grid, block, shared, arguments))
        contract = replace(kernel.contract, assume=kernel.contract.assume | self.call.assume)
        return Plan(program, tuple(launches), contract, self._count(kernel.workspace, "workspace"), kernel.align)

    def _set_step(self, step: int) -> None:
        if "step" not in self.call.scalars:
            self.values["step"] = step

    def dimensions(self, expressions: tuple[Expression, ...], key: str) -> Dim3:
        x, y, z = (self._count(expression, key) for expression in expressions)
        return x, y, z

    def _evaluate(self, expression: Expression) -> Any:
        try:
            return expression.evaluate(self.values)
        except ArithmeticError as error:
            raise Inapplicable(Refusal(f"'{expression}' has no value for this problem: {error}")) from None

    def _count(self, expression: Expression, key: str) -> int:
        value = self._evaluate(expression)
        if not isinstance(value, int):
            raise InputError(f"{self.kernel.file}: {key}: '{expression}' is {value!r}, not a whole number")
        if value < 0:
            raise Inapplicable(Refusal(f"'{key}: {expression}' is {value}"))
        return int(value)

    def _argument(self, binding: Binding) -> Argument:
        parameter = binding.parameter
        if binding.value is None:
            buffer = self.call.buffers.get(binding.buffer, binding.buffer) if binding.buffer else None
            box = binding.box and (self._count(binding.box[0], "tensor-map"), self._count(binding.box[1], "tensor-map"))
            offset = self._count(binding.offset, "bind") if binding.offset else 0
            return Argument(parameter.name, parameter.declared, buffer, box=box, offset=offset)
        value = self._evaluate(binding.value)
        if isinstance(value, str):
            raise InputError(f"{self.kernel.file}: '{parameter.name}' is bound to {value}, which is not a number")
        fitting = INTEGER_RANGES.get(parameter.base)
        if fitting and (value.imag or value != int(value.real) or int(value.real) not in fitting):
            raise Inapplicable(Refusal(f"{parameter.name} = {value} does not fit its type, {parameter.declared}"))
        return Argument(
            parameter.name,
            parameter.declared,
            value=value,
            scalar=binding.value.value if binding.value.kind == "name" else None,
        )

    def _entry(self, stage: Stage) -> str:
        arguments: dict[str, str] = {}
        for name, argument in stage.template.items():
            arguments[name] = self._constant(argument, arguments)
        return f"{stage.name}<{', '.join(arguments.values())}>" if arguments else stage.name

    def _constant(self, argument: TemplateArgument, earlier: Mapping[str, str]) -> str:
        if isinstance(argument, Expression):
            return cpp_value(self._evaluate(argument))
        if isinstance(argument, Verbatim):
            return earlier.get(argument.text, argument.text)
        if not isinstance(argument, TypeOf):
            return spell([token._replace(text=earlier.get(token.text, token.text)) for token in argument])
        dtype = self.problem.dtype
        if argument.kind == "scalar":
            return CPP_TYPES[dtype if dtype.kind == "complex" else natural_compute(dtype)]
        return CPP_TYPES[self.interface.type_of(argument.kind)]


def _pair(dtype: object, out_dtype: object) -> str:
    return str(dtype) if dtype == out_dtype else f"{dtype}->{out_dtype}"
