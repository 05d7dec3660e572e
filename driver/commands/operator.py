"""One command for each operator, built in or a user's, made from its fields."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

import click

from ..core.errors import Exit, InputError, PluginError, UnavailableError
from ..core.operator import Operator
from ..core.parsing import parse_dtype
from ..core.request import Request
from ..engine.plan.planner import Planner
from ..ops import OPERATORS
from ..ops.catalog import split_type_suffix
from ..output.writer import Context
from ..sweeps.miopen.names import find_reader, is_released, require_same_type, require_type
from ..sweeps.miopen.reader import Reader, directions_of
from ..sweeps.miopen.typed import shared_flags
from ..sweeps.ranges import Grid, Values, parse_values
from .miopen import MiopenCommand, miopen_help, miopen_options, typed_line
from .operator_help import OperatorCommand, help_all_option
from .options import POSITIVE, SIZE, Parsed, common_options, kernel_options, option, sweep_options
from .reporting import reporting
from .running import run_requests

_FLAGS_SINCE_FIRST_RELEASE = (
    "--help-all",
    "--op",
    "--plant",
    "--require-all",
)


def find_command(name: str) -> click.Command | None:
    """Returns the command of an operator, which may go by one of MIOpenDriver's names."""
    if users := OPERATORS.user_defined(name):
        return _make_command(name, users)
    if (found := find_reader(name)) and not is_released(found[0]):  # The first operators have its flags as fields.
        reader, suffix = found
        if OPERATORS.user_defined(reader.op):
            return None
        return _make_command(name, OPERATORS[reader.op], suffix, reader)
    op, type_suffix = split_type_suffix(name)
    return _make_command(name, OPERATORS[op], type_suffix or "") if op in OPERATORS else None


def _make_command(name: str, operator: type[Operator], suffix: str = "", reader: Reader | None = None) -> click.Command:
    """`suffix` is MIOpenDriver's way to give the type, as in gemmfp16."""
    others = [
        option("--random", "Draw this many problems; what you gave stays fixed.", type=POSITIVE),
        *([] if reader else [option("-F --forw", "1 forward, 2 backward, 0 both.", type=SIZE)]),
        *kernel_options(),
        *common_options(),
        *sweep_options(),
        help_all_option(),
    ]
    others = without_flags_taken_by(operator, others)
    paragraphs = [operator.summary]
    if operator.examples:
        paragraphs.append("\b\nExamples:" + "".join(f"\n  hipdriver {example}" for example in operator.examples))
    paragraphs.append(
        "A SIZE may be a list or a range (64,100 or 1:99:7 or 64:4096:x2), or another size's name. "
        f"Data sets: {', '.join(operator.data_sets)}."
    )
    own = list(field_options(operator, others, shared_flags(reader, operator) if reader else ()))
    options = [*own, *others]

    def run(**flags: Any) -> Exit:
        return _run(operator, suffix, reader, flags)

    if reader is None:
        return OperatorCommand(name, own, params=options, help="\n\n".join(paragraphs), callback=run)
    theirs = list(miopen_options(reader, options))
    paragraphs.append(f"The command lines of MIOpenDriver {reader.name} work too, with its defaults.")
    settings = {"params": [*options, *theirs], "help": "\n\n".join(paragraphs), "callback": run}
    return MiopenCommand(name, reader, own=own, further_help=miopen_help(theirs), **settings)


def without_flags_taken_by(operator: type[Operator], options: list[click.Parameter]) -> list[click.Parameter]:
    """Returns the options without any newer flag that a plugin already uses, so that the plugin still works."""
    own_flags = {flag for field in operator.declared_fields.values() for flag in field.flags}
    taken = own_flags.intersection(_FLAGS_SINCE_FIRST_RELEASE)
    return [each for each in options if taken.isdisjoint(each.opts)]


def field_options(
    operator: type[Operator], beside: list[click.Parameter], as_text: Collection[str] = ()
) -> Iterator[click.Parameter]:
    """Yields an option for each of the operator's fields. Those in `as_text` are not parsed."""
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
            parse = str if member in as_text else partial(parse_values, field=field, operator=operator)
            may_stand_alone = {"is_flag": False, "flag_value": field.bare_value} if field.bare_value else {}
            yield option(flags, help, type=Parsed(field.metavar, parse), metavar=field.metavar, **may_stand_alone)


def given_fields(operator: type[Operator], flags: Mapping[str, Any]) -> dict[str, Values]:
    """Returns the values of the fields that the command line gives."""
    given: dict[str, Values] = {}
    for name, field in operator.declared_fields.items():
        if value := flags[f"field_{name}"]:
            given[name] = [[True]] if field.is_switch else value
    return given


def _run(operator: type[Operator], suffix: str, reader: Reader | None, flags: Mapping[str, Any]) -> Exit:
    with reporting(flags, Context(operator.record_keys, wall=bool(flags["wall"]))) as reporter:
        line = typed_line(reader, suffix, operator, given_fields(operator, flags), flags) if reader else None
        grid = line.grid() if line else Grid(operator, _given(operator, suffix, flags))
        total = grid.size * (flags["random"] or 1)
        if total > 1 or flags["dry_run"]:
            reporter.expect_many()

        def requests(planner: Planner) -> Iterator[Request]:
            for point in grid:
                for given, note in line.problems(point) if line else [(point, "")]:
                    if note and f"Note: {note}." not in reporter.last_words:
                        reporter.last_words.append(f"Note: {note}.")
                    if flags["random"]:
                        yield from planner.random_requests(operator, given, flags["random"])
                    else:
                        yield Request(operator, given)

        run_requests(reporter, requests, total, operator)
    return reporter.exit


def _given(operator: type[Operator], suffix: str, flags: Mapping[str, Any]) -> dict[str, Values]:
    """Returns the fields that the command line gives, also through the command's name and through -F."""
    given = given_fields(operator, flags)
    if suffix:
        named_types = [dtype for part in flags["field_dtype"] or () for dtype in part]
        dtype = parse_dtype(suffix)
        require_same_type(operator.op + suffix, dtype, named_types, "--dtype")
        require_type(operator, dtype)
        given["dtype"] = [[dtype]]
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
