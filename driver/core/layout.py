"""Where the tensors of a problem lie, for an operator that only declares them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from ..refs.dtypes import BY_NAME
from . import any_shape
from .buffer import Buffer, Role, default_axis_names, packed_strides
from .constraints import Axis, parsed, whole_number
from .errors import InputError
from .expression import Expression
from .interface import Number
from .tensor import Tensor

if TYPE_CHECKING:
    from .operator import Operator


def tensors(problem: "Operator", numbers: Mapping[str, Number]) -> dict[str, Tensor]:
    """Returns the inputs, and then the other outputs."""
    values = problem.fields()
    if problem.takes_any_shape():
        found = dict.fromkeys(problem.input_axes, Tensor(values["shape"], values["strides"] or None))
    else:
        found = {name: _declared(problem, name, axes, numbers) for name, axes in problem.input_axes.items()}
    if problem.output:
        return found | {problem.output_name: _from_shape_rule(problem, found)}
    for name, axes in problem.output_axes.items():
        if problem.takes_any_shape() and not (axes or isinstance(problem.outputs, Mapping)):
            found.setdefault(name, Tensor(values["shape"]))
        else:
            found.setdefault(name, _declared(problem, name, axes, numbers))
    return found


def _declared(problem: "Operator", name: str, axes: tuple[Axis, ...], numbers: Mapping[str, Number]) -> Tensor:
    try:
        shape = tuple(whole_number(axis, numbers) for axis in axes)
    except InputError as error:
        raise InputError(f"{problem.op} has no such problem: an axis of {name} {error}") from None
    for stride_name, field in problem.declared_fields.items():
        if name in field.stride_of and (stride := problem.fields()[stride_name]) is not None:
            if stride < shape[-1]:
                raise InputError(f"{stride_name} is {stride}, but a row of {name} has {shape[-1]} elements")
            return Tensor(shape, packed_strides((*shape[:-1], stride)))
    return Tensor(shape)


def _from_shape_rule(problem: "Operator", inputs: Mapping[str, Tensor]) -> Tensor:
    shape_rule = problem.user_method("output")
    try:
        result = shape_rule(*inputs.values())
    except InputError as error:
        raise InputError(f"{problem.op} refuses {' and '.join(map(str, inputs.values()))}: {error}") from None
    try:
        return result if isinstance(result, Tensor) else Tensor(result)
    except (TypeError, ValueError):
        raise shape_rule.mistake(f"returned {result!r}, which is neither a shape nor a Tensor") from None


@lru_cache(64)
def conditions_of_axes(operator: "type[Operator]") -> tuple[Expression, ...]:
    """Returns the conditions under which no axis that is an expression, such as "width - taps + 1", is empty."""
    axes = [axis for axes in (*operator.input_axes.values(), *operator.output_axes.values()) for axis in axes]
    return tuple(parsed(f"({axis}) > 0") for axis in dict.fromkeys(axes) if parsed(axis).operands)


def buffers(problem: "Operator") -> tuple[Buffer, ...]:
    """Returns the inputs that are only read, and then the outputs."""
    read = [_buffer(problem, name, Role.INPUT) for name in problem.input_axes if name not in problem.output_axes]
    written = [_buffer(problem, name, Role.OUTPUT) for name in problem.output_axes]
    if problem.view:
        written = [_as_view(problem, read[0], written[0])]
    elif any(output.may_overlap or problem.tensors()[output.name].offset for output in written):
        if problem.output:
            raise problem.user_method("output").mistake(
                "gave an offset or overlapping strides, which only a view can have"
            )
        raise InputError(f"{problem.op} works in place, so its input's elements cannot overlap")
    elif problem.in_place:
        read[0] = _overwritten(problem, read[0], written.pop())
    if problem.takes_any_shape():
        return (*read, *written, any_shape.GEOMETRY)
    return (*read, *written)


def _buffer(problem: "Operator", name: str, role: Role) -> Buffer:
    tensor = problem.tensors()[name]
    dtype = BY_NAME.get(problem.buffer_types[name], problem.dtype)
    if declared := problem.axes_of(name):
        axes = tuple(f"({axis})" if parsed(axis).operands else str(axis) for axis in declared)
        return Buffer(name, dtype, role, tensor.shape, axes, tensor.strides, has_declared_axes=True)
    shape = tensor.shape or (1,)  # A scalar is stored as one element.
    axes = ("element",) if len(shape) == 1 else default_axis_names(shape)
    return Buffer(name, dtype, role, shape, axes, tensor.strides or (1,))


def _as_view(problem: "Operator", first: Buffer, output: Buffer) -> Buffer:
    offset = problem.tensors()[output.name].offset
    if output.count and offset + output.span > first.span:
        what = f"gave a view that reaches past the end of {problem.tensors()[first.name]}"
        raise problem.user_method("output").mistake(what)
    return replace(output, source=first.name, offset=offset)


def _overwritten(problem: "Operator", first: Buffer, output: Buffer) -> Buffer:
    """Returns the first input of an operator with `in_place`, as its output."""
    if (output.shape, output.dtype) != (first.shape, first.dtype) or first.may_overlap:
        given, result = problem.tensors()[first.name], problem.tensors()[output.name]
        raise InputError(f"{problem.op} works in place, so it cannot turn {given} into {result}")
    return replace(first, role=Role.OUTPUT)
