"""gemm, transpose, softmax, getitem and users' own: one command for each operator, made from its fields."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import click

from ..core.errors import Exit, InputError, PluginError, UnavailableError
from ..core.operator import Operator
from ..core.request import Request
from ..engine.plan.planner import Planner
from ..ops import OPERATORS
from ..output.writer import Context
from ..sweeps.miopen import directions_of, dtype_of_suffix
from ..sweeps.ranges import Grid, Values, parse_values
from .options import POSITIVE, SIZE, Parsed, common_options, kernel_options, option, sweep_options
from .reporting import reporting
from .running import run_requests

_FLAGS_SINCE_FIRST_RELEASE = ("--require-all",)


def make_command(name: str, op: str, suffix: str | None) -> click.Command:
    """Returns the operator's command. `suffix` is MIOpenDriver's way to give the type, as in gemmfp16."""
    operator = OPERATORS[op]
    others = [
        option("--random", "Draw this many problems; what you gave stays fixed.", type=POSITIVE),
        option("-F --forw", "1 forward, 2 backward, 0 both.", type=SIZE),
        *kernel_options(),
        *common_options(),
        *sweep_options(),
    ]
    others = without_flags_taken_by(operator, others)
    paragraphs = [operator.summary]
    if operator.examples:
        paragraphs.append("\b\nExamples:" + "".join(f"\n  hipdriver {example}" for example in operator.examples))
    paragraphs.append(
        "A SIZE may be a list or a range (64,100 or 1:99:7 or 64:4096:x2), or another size's name. "
        f"Data sets: {', '.join(operator.data_sets)}."
    )
    return click.Command(
        name,
        params=[*field_options(operator, others), *others],
        help="\n\n".join(paragraphs),
        callback=lambda **flags: _run(operator, suffix, flags),
    )


def without_flags_taken_by(operator: type[Operator], options: list[click.Parameter]) -> list[click.Parameter]:
    """Returns the options without any newer flag that a plugin already uses, so that the plugin still works."""
    own_flags = {flag for field in operator.declared_fields.values() for flag in field.flags}
    taken = own_flags.intersection(_FLAGS_SINCE_FIRST_RELEASE)
    return [each for each in options if taken.isdisjoint(each.opts)]


def field_options(operator: type[Operator], beside: list[click.Parameter]) -> Iterator[click.Parameter]:
    """Yields an option for each of the operator's fields."""
    taken = {"--help", *(flag for parameter in beside for flag in parameter.opts)}
    for member, field in operator.declared_fields.items():
        if clash := taken.intersection(field.flags):
            raise PluginError(f"{operator.op}'s '{member}' needs another name: hipdriver has a flag {clash.pop()}")
        flags = " ".join([*field.flags, f"field_{member}"])
        if field.is_switch:
            yield option(flags, field.help, is_flag=True)
        else:
            help = field.help
            if field.default not in (None, ()):
                help += f" [default: {field.show(field.default)}]"
            parse = partial(parse_values, field=field, operator=operator)
            may_stand_alone = {"is_flag": False, "flag_value": field.bare_value} if field.bare_value else {}
            yield option(flags, help, type=Parsed(field.metavar, parse), metavar=field.metavar, **may_stand_alone)


def given_fields(operator: type[Operator], flags: Mapping[str, Any]) -> dict[str, Values]:
    """Returns the values of the fields that the command line gives."""
    given: dict[str, Values] = {}
    for name, field in operator.declared_fields.items():
        if value := flags[f"field_{name}"]:
            given[name] = [[True]] if field.is_switch else value
    return given


def _run(operator: type[Operator], suffix: str | None, flags: Mapping[str, Any]) -> Exit:
    with reporting(flags, Context(operator.record_keys(), wall=bool(flags["wall"]))) as reporter:
        grid = Grid(operator, _given(operator, suffix, flags))
        total = grid.size * (flags["random"] or 1)
        if total > 1 or flags["dry_run"]:
            reporter.expect_many()

        def requests(planner: Planner) -> Iterator[Request]:
            for given in grid:
                if flags["random"]:
                    yield from planner.random_requests(operator, given, flags["random"])
                else:
                    yield Request(operator, given)

        run_requests(reporter, requests, total, operator)
    return reporter.exit


def _given(operator: type[Operator], suffix: str | None, flags: Mapping[str, Any]) -> dict[str, Values]:
    """Returns the fields that the command line gives, also through the command's name and through -F."""
    given = given_fields(operator, flags)
    if suffix:
        named_types = [dtype for part in flags["field_dtype"] or () for dtype in part]
        given["dtype"] = [[dtype_of_suffix(operator.op, suffix, named_types, "--dtype")]]
    if (forw := flags["forw"]) is not None:
        directions = [[name] for name in directions_of(forw) if name in operator.directions]
        if not directions:
            raise UnavailableError(
                f"there is nothing to do: -F {forw} asks for {directions_of(forw)[0]}, "
                f"and {operator.op} has only {operator.directions[0]}"
            )
        if len(directions) < len(operator.directions) and given.setdefault("direction", directions) != directions:
            raise InputError(f"-F {forw} and --direction disagree")
    return given
