"""One launch of a kernel, as its header and its signature describe it."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..core import expression
from ..core.errors import InputError
from ..core.expression import Expression
from ..core.operator import Operator
from .header import Line
from .names import Names
from .parameters import Binding, TemplateArgument, bind_parameters, template_arguments
from .signature import Signature


@dataclass(frozen=True)
class Stage:
    """One `launch` of the header."""

    name: str
    template: Mapping[str, TemplateArgument]
    bindings: tuple[Binding, ...]
    grid: tuple[Expression, ...]
    block: tuple[Expression, ...]
    shared: Expression
    repeat: Expression


def read_stage(
    lines: Mapping[str, Line], signature: Signature, entry: str, names: Names, operator: type[Operator]
) -> Stage:
    def dimensions(key: str) -> tuple[Expression, ...]:
        if key not in lines:
            raise InputError(f"the header has no '{key}' for {signature.name}")
        items = lines[key].items()
        if len(items) > 3:
            raise lines[key].error(f"{len(items)} sizes are given, where x, y and z are the most")
        sizes = [names.parse(lines[key], item) for item in items]
        while len(sizes) < 3:
            sizes.append(expression.constant(1))
        return tuple(sizes)

    bindings = bind_parameters(signature, names, operator)
    return Stage(
        name=signature.name,
        template=template_arguments(signature, bindings, names, operator, entry),
        bindings=bindings,
        grid=dimensions("grid"),
        block=dimensions("block"),
        shared=expression_or_default(lines.get("shared"), names, 0),
        repeat=expression_or_default(lines.get("repeat"), names, 1),
    )


def expression_or_default(line: Line | None, names: Names, default: int) -> Expression:
    return names.parse(line, line.value) if line else expression.constant(default)
