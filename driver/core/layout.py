"""Where the tensors of a problem lie, for an operator that only declares them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from ..refs.dtypes import BY_NAME, DType
from . import any_shape
from .buffer import Buffer, Role, default_axis_names, packed_strides
from .constraints import Axis, parsed, whole_number
from .errors import InputError
from .expression import Expression
from .interface import Number
from .scalars import written_out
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
    order = order_in_memory(problem, name)
    if not order:
        return Tensor(shape)
    strides = packed_strides(tuple(shape[axis] for axis in order))
    return Tensor(shape, [strides[order.index(axis)] for axis in range(len(shape))])


def order_in_memory(problem: "Operator", name: str) -> tuple[int, ...]:
    """Returns the positions of a tensor's axes from the outermost in memory, or nothing if they lie as declared."""
    field = problem.declared_fields.get("layout")
    return field.axis_orders.get((problem.fields()["layout"], name), ()) if field and field.axis_orders else ()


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
    computed = [axis for axis in dict.fromkeys(axes) if parsed(axis).operands or axis in operator.__derived__]
    return tuple(written_out(operator, parsed(f"({axis}) > 0")) for axis in computed)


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


def type_of(problem: "Operator", name: str) -> DType:
    """Returns a tensor's type: a fixed one, or that of a field. A field that is not given follows --dtype."""
    kind = problem.buffer_types[name]
    if kind == "out_dtype":
        return problem.output_type
    return BY_NAME.get(kind) or problem.fields()[kind] or problem.dtype


def _buffer(problem: "Operator", name: str, role: Role) -> Buffer:
    tensor = problem.tensors()[name]
    dtype = type_of(problem, name)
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
