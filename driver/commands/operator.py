"""gemm, transpose, softmax, getitem and users' own: one command for each operator, made from its fields."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import click

from ..core.errors import Exit, InputError, PluginError, UnavailableError
from ..core.fields import fields_of, parse_dtype
from ..core.problem import Problem
from ..core.request import Request
from ..engine.selection import Selection
from ..ops import OPERATORS
from ..output.writer import Context
from ..sweeps.miopen import directions_of
from ..sweeps.ranges import Grid, Values, parse_values
from .options import POSITIVE, SIZE, Parsed, common_options, kernel_options, option, sweep_options
from .reporting import reporting
from .running import run_requests


def make_command(name: str, op: str, suffix: str | None) -> click.Command:
    """`suffix` is MIOpenDriver's way to give the type, as in gemmfp16."""
    operator = OPERATORS[op]
    others = [
        option("--random", "Draw this many problems; what you gave stays fixed.", type=POSITIVE),
        option("-F --forw", "1 forward, 2 backward, 0 both.", type=SIZE),
        *kernel_options(),
        *common_options(),
        *sweep_options(),
    ]
    examples = "".join(f"\n  hipdriver {example}" for example in operator.examples)
    sizes = "A SIZE may be a list or a range (64,100 or 1:99:7 or 64:4096:x2), or another size's name."
    help = f"{operator.summary}\n\n" + f"\b\nExamples:{examples}\n\n" * bool(examples)
    return click.Command(
        name,
        params=[*field_options(operator, others), *others],
        help=f"{help}{sizes} Data sets: {', '.join(operator.data_sets)}.",
        callback=lambda **flags: _run(operator, suffix, flags),
    )


def field_options(operator: type[Problem], beside: list[click.Parameter]) -> Iterator[click.Parameter]:
    taken = {"--help", *(flag for parameter in beside for flag in parameter.opts)}
    for member, field in fields_of(operator).items():
        if clash := taken.intersection(field.flags):
            raise PluginError(f"{operator.op}'s '{member}' needs another name: hipdriver has a flag {clash.pop()}")
        flags, default = " ".join([*field.flags, f"field_{member}"]), getattr(operator, member)
        if field.is_switch:
            yield option(flags, field.help, is_flag=True)
        else:
            help = field.help + ("" if default in (None, ()) else f" [default: {field.show(default)}]")
            parse = partial(parse_values, field=field, operator=operator)
            yield option(flags, help, type=Parsed(field.metavar, parse), metavar=field.metavar)


def given_fields(operator: type[Problem], flags: Mapping[str, Any]) -> dict[str, Values]:
    values = {name: flags[f"field_{name}"] for name in fields_of(operator)}
    return {name: [[True]] if value is True else value for name, value in values.items() if value}


def _run(operator: type[Problem], suffix: str | None, flags: Mapping[str, Any]) -> Exit:
    grid = Grid(operator, _given(operator, suffix, flags))
    total = grid.size * (flags["random"] or 1)

    def requests(selection: Callable[[type[Problem]], Selection]) -> Iterator[Request]:
        for said in grid:
            drawn = selection(operator).random(said, flags["seed"], flags["random"]) if flags["random"] else [said]
            yield from (Request(operator, each) for each in drawn)

    context = Context(operator.record_keys(), many=total > 1 or flags["dry_run"], wall=bool(flags["wall"]))
    with reporting(flags, context) as reporter:
        run_requests(reporter, requests, total, operator.data_sets, mixed=False)
    return reporter.exit


def _given(operator: type[Problem], suffix: str | None, flags: Mapping[str, Any]) -> dict[str, Values]:
    given = given_fields(operator, flags)
    if suffix and given.setdefault("dtype", [[parse_dtype(suffix)]]) != [[parse_dtype(suffix)]]:
        raise InputError(f"{operator.op}{suffix} already says the type, and --dtype says another")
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
