"""Binding a kernel's parameters and template parameters by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..core.errors import InputError, did_you_mean
from ..core.problem import Problem
from . import expression
from .expression import Expression
from .names import Names, Verbatim, plain
from .signature import Parameter, Signature, TemplateParameter
from .tokens import Token


@dataclass(frozen=True)
class Binding:
    parameter: Parameter
    buffer: str | None = None
    value: Expression | None = None
    """With neither, the parameter is a null pointer."""
    box: tuple[Expression, Expression] | None = None
    """With this, it is a tensor map of the buffer."""
    offset: Expression | None = None
    """Bytes from the start of the buffer to the address that is passed."""


@dataclass(frozen=True)
class TypeOf:
    """A template argument that follows the problem."""

    kind: str
    """A value of Problem.buffer_types, or "scalar" for the type of alpha."""


TemplateArgument = Expression | Verbatim | TypeOf | Sequence[Token]
"""The last stands for the parameter's own default."""


def bind_parameters(signature: Signature, names: Names, operator: type[Problem]) -> tuple[Binding, ...]:
    bindings = [_bind(parameter, names) for parameter in signature.parameters]
    unbound = [parameter for parameter, binding in zip(signature.parameters, bindings, strict=True) if not binding]
    if unbound:
        taken = {name for binding in bindings if binding for name in (binding.buffer, str(binding.value))}
        guesses = [f"{parameter.name} = {_guess(parameter, names, operator, taken)}" for parameter in unbound]
        listed = ", ".join(f"'{parameter.name}'" for parameter in unbound)
        raise InputError(
            f"nothing binds {listed} in {signature.name}. Say what is meant, as in 'bind: {', '.join(guesses)}'. "
            f"{operator.op} has the buffers {' '.join(operator.buffer_types)} "
            f"and the scalars {' '.join(names.scalars)}."
        )
    return tuple(filter(None, bindings))


def _bind(parameter: Parameter, names: Names) -> Binding | None:
    if parameter.name in names.tensor_maps:
        buffer, width, height = names.tensor_maps[parameter.name]
        return Binding(parameter, buffer, box=(width, height))
    alike = [name for name in names.binds if plain(name) == plain(parameter.name)]
    if alike:
        line, value = names.binds[parameter.name if parameter.name in alike else alike[0]]
        if parameter.is_pointer == isinstance(value, Expression):
            wanted = (
                "a pointer, so it needs a buffer or null" if parameter.is_pointer else "no pointer, so it needs a value"
            )
            raise line.error(f"'{parameter.name}' is {wanted}")
        return Binding(parameter, value=value) if isinstance(value, Expression) else Binding(parameter, value)
    if parameter.is_pointer:
        return next((Binding(parameter, name) for name in names.buffers if plain(name) == plain(parameter.name)), None)
    variable = names.variable(parameter.name)
    return Binding(parameter, value=expression.variable(variable)) if variable in (*names.scalars, "step") else None


def _guess(parameter: Parameter, names: Names, operator: type[Problem], taken: set[str | None]) -> str:
    free = [name for name in (operator.buffer_types if parameter.is_pointer else names.scalars) if name not in taken]
    word = plain(parameter.name)
    for spelling in (word, word.removeprefix("d"), word.removesuffix("ptr"), word.removeprefix("num")):
        guess = next(
            (name for name in free if spelling in (plain(name), *operator.synonyms.get(name, "").split())), None
        )
        if guess:
            taken.add(guess)
            return guess
    return "".join(did_you_mean(parameter.name, free).split("'")[1:2]) or "..."


def template_arguments(
    signature: Signature, bindings: Sequence[Binding], names: Names, operator: type[Problem], given: Sequence[str]
) -> dict[str, TemplateArgument]:
    """`given` are the leading arguments, where the kernel was named as NAME<...>."""
    if len(given) > len(signature.template):
        raise InputError(f"{signature.name} has {len(signature.template)} template parameters, not {len(given)}")
    has_untyped = any(
        binding.buffer in operator.buffer_types and (binding.box or binding.parameter.base == "void")
        for binding in bindings
    )
    spare_types = [TypeOf("dtype"), TypeOf("out_dtype")] * has_untyped
    arguments: dict[str, TemplateArgument] = {}
    for position, parameter in enumerate(signature.template):
        argument = (
            Verbatim(given[position])
            if position < len(given)
            else _deduce(parameter, bindings, names, operator.buffer_types)
        )
        if argument is None and parameter.is_type and spare_types:
            argument = spare_types.pop(0)
        if argument is None:
            raise InputError(
                f"the template parameter '{parameter.name}' of {signature.name} has no value. "
                f"Add 'define: {parameter.name} = {'float' if parameter.is_type else '16'}', with your own value."
            )
        arguments[parameter.name or f"#{position}"] = argument
    return arguments


def _deduce(
    parameter: TemplateParameter, bindings: Sequence[Binding], names: Names, buffer_types: Mapping[str, str]
) -> TemplateArgument | None:
    if parameter.name in names.defines:
        return names.defines[parameter.name]
    if not parameter.is_type:
        bound = names.binds.get(parameter.name, (None, None))[1]
        if isinstance(bound, Expression):
            return bound
        variable = names.variable(parameter.name)
        return expression.variable(variable) if variable and not parameter.default else parameter.default or None
    users = [binding for binding in bindings if binding.parameter.base == parameter.name]
    for binding in users:
        if binding.buffer and binding.buffer in buffer_types:
            return TypeOf(buffer_types[binding.buffer])
    if parameter.default or not any(binding.value for binding in users):
        return parameter.default or None
    scales = any(binding.value and {"alpha", "beta"} & set(binding.value.names()) for binding in users)
    return TypeOf("scalar" if scales else "i64")
