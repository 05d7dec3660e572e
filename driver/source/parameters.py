"""Binding a kernel's parameters and template parameters by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..core import expression
from ..core.errors import InputError
from ..core.expression import Expression
from ..core.operator import Operator
from .guesses import likely_lines
from .header import Line
from .names import STEP, Bind, Names, Verbatim, find_name
from .signature import ELEMENT_TYPES, UNTYPED, Parameter, Signature, TemplateParameter
from .tokens import Token


class UnboundError(InputError):
    """Some parameters have no meaning yet."""

    def __init__(self, message: str, line: str = "") -> None:
        super().__init__(message)
        self.line = line
        """The `bind` line that most likely gives them one."""


@dataclass(frozen=True)
class Binding:
    """What one parameter is given. With neither a buffer nor a value, it is a null pointer."""

    parameter: Parameter
    buffer: str | None = None
    value: Expression | None = None
    box: tuple[Expression, Expression] | None = None
    """With this width and height, the parameter is a tensor map of the buffer."""
    offset: Expression | None = None
    """Bytes from the start of the buffer to the address that is passed."""
    items: tuple[Expression, ...] = ()
    """The numbers of a list."""


@dataclass(frozen=True)
class TypeOf:
    """A template argument that is a type and follows the problem."""

    kind: str
    """A value of `Operator.buffer_types`, or "scalar" for the type in which the problem's real numbers are passed."""


TemplateArgument = Expression | Verbatim | TypeOf | Sequence[Token]
"""Tokens are the parameter's own default."""


def bind_parameters(signature: Signature, names: Names, operator: type[Operator]) -> tuple[Binding, ...]:
    """Returns a binding for each parameter, or raises an error that suggests a `bind` line for the unbound ones."""
    bindings = []
    unbound = []
    for parameter in signature.parameters:
        if binding := bind_parameter(parameter, names):
            bindings.append(binding)
        else:
            unbound.append(parameter)
    if not unbound:
        return tuple(bindings)

    taken = {binding.buffer or str(binding.value) for binding in bindings}
    taken.update(str(item) for binding in bindings for item in binding.items)
    line = likely_lines(unbound, signature.parameters, taken, names, operator)
    listed = ", ".join(f"'{parameter.name}'" for parameter in unbound)
    raise UnboundError(
        f"nothing binds {listed} in {signature.name}. Say what is meant, as in '{line}'. "
        f"{operator.op} has the buffers {' '.join(names.operator_buffers)} and the scalars {' '.join(names.scalars)}.",
        line,
    )


def bind_parameter(parameter: Parameter, names: Names) -> Binding | None:
    """Returns None if neither its name nor the header says what it is."""
    if tensor_map := names.tensor_maps.get(parameter.name):
        return Binding(parameter, tensor_map.buffer, box=(tensor_map.width, tensor_map.height))
    if bound := find_name(parameter.name, list(names.binds)):
        return _bind_as_written(parameter, names.binds[bound], names)
    if parameter.is_pointer:
        buffer = names.buffer(parameter.name)
        return Binding(parameter, buffer) if buffer else None
    if parameter.is_list and (items := names.along_axes(parameter.name)):
        return Binding(parameter, items=items)
    variable = find_name(parameter.name, names.scalars) or find_name(parameter.name, [STEP])
    return Binding(parameter, value=expression.variable(variable)) if variable else None


def _bind_as_written(parameter: Parameter, bind: Bind, names: Names) -> Binding:
    if bind.items and not parameter.is_pointer:
        if not parameter.is_list:
            first, *others = bind.items
            ties = " and ".join(f"{other} == {first}" for other in others)
            raise bind.line.error(
                f"'{parameter.name}' is one number, not a list. For one that stands for all of them, "
                f"say 'bind: {parameter.name} = {first}; requires: {ties}'"
            )
        return Binding(parameter, items=bind.items)
    if not parameter.is_pointer:
        if bind.value is None:
            raise bind.line.error(f"'{parameter.name}' is no pointer, so it needs a value")
        return Binding(parameter, value=bind.value)
    if bind.pointer is None:
        raise bind.line.error(f"'{parameter.name}' is a pointer, so it needs a buffer, 'BUFFER + BYTES' or null")
    if bind.pointer.offset is not None:
        _check_offset(parameter, bind.pointer.offset, bind.line, names)
    return Binding(parameter, bind.pointer.buffer, offset=bind.pointer.offset)


def _check_offset(parameter: Parameter, offset: Expression, line: Line, names: Names) -> None:
    """Refuses an offset that can be seen to be wrong before there is a problem."""
    subject = f"the offset '{offset}' of '{parameter.name}'"
    if offset.may_be_real(names.real_scalars):
        raise line.error(f"{subject} is not a whole number of bytes")
    if offset.names():
        return
    try:
        size = offset.evaluate({})
    except ArithmeticError as error:
        raise line.error(f"{subject} has no value: {error}") from None
    if not isinstance(size, int):
        raise line.error(f"{subject} is not a whole number of bytes")
    if size < 0:
        raise line.error(f"{subject} is negative")
    element = ELEMENT_TYPES.get(parameter.base)
    if element and size % element.part.size != 0:
        raise line.error(f"{subject} counts bytes, and must be a multiple of {element.part.size} for {parameter.base}")


def template_arguments(
    signature: Signature, bindings: Sequence[Binding], names: Names, operator: type[Operator], entry: str
) -> dict[str, TemplateArgument]:
    """Returns each template parameter's argument. An `entry` of the form NAME<...> gives the leading ones."""
    given = [part.strip() for part in entry.partition("<")[2].removesuffix(">").split(",") if part.strip()]
    if len(given) > len(signature.template):
        raise InputError(f"{signature.name} has {len(signature.template)} template parameters, not {len(given)}")

    # Where a buffer is passed without its type, the first two types that nothing else settles are the problem's.
    spare_types = []
    for binding in bindings:
        if binding.buffer in operator.buffer_types and (binding.box or binding.parameter.base in UNTYPED):
            spare_types = [TypeOf("dtype"), TypeOf("out_dtype")]

    arguments: dict[str, TemplateArgument] = {}
    for position, parameter in enumerate(signature.template):
        argument: TemplateArgument | None
        if position < len(given):
            argument = Verbatim(given[position])
        elif parameter.name in names.defines:
            argument = names.defines[parameter.name]
        elif parameter.is_type:
            argument = _deduce_type(parameter, bindings, names, operator.buffer_types)
            if argument is None and spare_types:
                argument = spare_types.pop(0)
        else:
            argument = _deduce_value(parameter, names)
        if argument is None:
            example = "float" if parameter.is_type else "16"
            raise InputError(
                f"the template parameter '{parameter.name}' of {signature.name} has no value. "
                f"Add 'define: {parameter.name} = {example}', with your own value."
            )
        arguments[parameter.name or f"#{position}"] = argument
    return arguments


def _deduce_value(parameter: TemplateParameter, names: Names) -> TemplateArgument | None:
    bind = names.binds.get(parameter.name)
    if bind and bind.value is not None:
        return bind.value
    if parameter.default:
        return parameter.default
    variable = find_name(parameter.name, names.scalars) or names.variable(parameter.name)
    return expression.variable(variable) if variable else None


def _deduce_type(
    parameter: TemplateParameter, bindings: Sequence[Binding], names: Names, buffer_types: Mapping[str, str]
) -> TemplateArgument | None:
    """A type follows the buffer that it points to, or else its default, or else the kind of value that it holds."""
    of_this_type = [binding for binding in bindings if binding.parameter.base == parameter.name]
    kinds = [kind for binding in of_this_type if (kind := buffer_types.get(binding.buffer or ""))]
    if kinds:
        # A tensor that may have a type of its own, such as a norm's weight, has the data's if it shares the parameter.
        return TypeOf(next((kind for kind in ("dtype", "out_dtype") if kind in kinds), kinds[0]))
    if parameter.default:
        return parameter.default
    values = [binding.value for binding in of_this_type if binding.value is not None]
    if not values:
        return None
    holds_real_number = any(value.may_be_real(names.real_scalars) for value in values)
    return TypeOf("scalar" if holds_real_number else "i64")
