"""The scalars that follow from others: derived ones, defaults that follow a size, and neutral values."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from .constraints import parsed
from .errors import InputError
from .expression import Expression, variable
from .interface import Number
from .settings import as_numbers

if TYPE_CHECKING:
    from .operator import Operator


def following(problem: "Operator") -> Iterator[tuple[str, Number]]:
    """Yields each field that is at a default which follows others, and then each derived scalar, with its value."""
    values = problem.fields()
    rules: dict[str, Any] = {name: field.follows for name, field in problem.declared_fields.items() if field.follows}
    rules = {name: rule for name, rule in rules.items() if values[name] is None} | dict(problem.__derived__)
    numbers = as_numbers(problem.declared_fields, values) if rules else {}
    for name, rule in rules.items():
        numbers[name] = _value(problem, name, rule, numbers)
        yield name, numbers[name]


def _value(problem: "Operator", name: str, rule: Any, numbers: Mapping[str, Number]) -> Number:
    try:
        return parsed(rule).evaluate(numbers) if isinstance(rule, str) else float(rule(problem))
    except ArithmeticError as error:
        raise InputError(f"{problem.op} has no such problem: {name} has no value: {error}") from None


def neutral_values(problem: "Operator") -> dict[str, Number]:
    """Returns the value that each size, integer or following number has for a kernel that never names it, if any."""
    neutral: dict[str, Number] = {}
    for name, field in problem.declared_fields.items():
        if field.follows:
            neutral[name] = _value(problem, name, field.follows, problem.scalars())
        elif field.neutral is not None:
            neutral[name] = field.neutral
    return neutral


def at_their_defaults(problem: "Operator") -> list[str]:
    """Returns the fields that were given the very value that they would follow. A problem keeps None for those."""
    values = problem.fields()
    given = [name for name, field in problem.declared_fields.items() if field.follows and values[name] is not None]
    types = [name for name, field in problem.declared_fields.items() if field.is_type and field.default is None]
    return [
        *(name for name in given if values[name] == neutral_values(problem)[name]),
        *(name for name in types if name != "out_dtype" and values[name] == problem.dtype),
    ]


def sizes_and_integers(operator: "type[Operator]") -> list[str]:
    """Returns the scalars that a kernel knows if only its header mentions them."""
    integers = [name for name, field in operator.declared_fields.items() if field.tried is not None]
    return [*operator.size_names, *integers]


def required(operator: "type[Operator]") -> list[str]:
    """Returns the sizes and integers that a kernel must name."""
    fields = operator.declared_fields
    names = sizes_and_integers(operator)
    return [name for name in names if name not in fields or (fields[name].neutral is None and not fields[name].follows)]


def check_integers(operator: "type[Operator]", given: Mapping[str, Any]) -> None:
    """Raises InputError for an integer below its least value, which a range or a battery may have asked for."""
    for name, field in operator.declared_fields.items():
        if field.least and given.get(name, field.least) < field.least:
            raise InputError(f"{name} is {given[name]}, and must be at least {field.least}")


def written_out(operator: "type[Operator]", expression: Expression) -> Expression:
    """Returns an expression with the definition of each derived scalar in its place, so that it can be solved."""
    derived = operator.__derived__
    if derived.keys().isdisjoint(expression.names()):
        return expression
    return expression.substitute(
        lambda name: written_out(operator, parsed(derived[name])) if name in derived else variable(name)
    )
