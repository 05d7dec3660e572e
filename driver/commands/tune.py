"""hipdriver tune."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from ..core.case import Case, KernelFile, Options
from ..core.errors import Exit, InputError, did_you_mean
from ..core.result import Result
from ..engine import selection
from ..engine.binding import kernel_for, refusals
from ..engine.selection import Selection
from ..engine.sweep import Sweep
from ..engine.tuning import Standings, candidates
from ..ops import OPERATORS
from ..output.launches import describe_refusals
from ..output.writer import Context
from ..source.kernel import read_file_header
from ..sweeps.ranges import Grid
from .operator import field_options, given_fields
from .options import common_options, option, run_options, source_options, timing_options
from .reporting import reporting
from .running import one_device


def _options() -> list[click.Parameter]:
    explain = option("--explain", "Say why each candidate that does not apply was refused.", is_flag=True)
    return [explain, *timing_options(), *common_options()]


class _Tune(click.Command):
    """Its flags are those of the file's operator, so the arguments are read twice."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        self.params = [click.Argument(["file"], metavar="FILE[:NAME]"), *_options()]
        text = next(
            (word for word in args if word in selection.all_solutions() or _file(word, ()).path.is_file()), None
        )
        if text and not ctx.resilient_parsing:
            settings = {"ignore_unknown_options": True, "allow_extra_args": True}
            early = click.Command("tune", params=source_options(), add_help_option=False, context_settings=settings)
            line = read_file_header(_file(text, early.make_context("tune", [*args]).params["header"])).single["op"]
            if (operator := OPERATORS.get(line.value.lower())) is None:
                raise line.error(f"'{line.value}' is not an operator.{did_you_mean(line.value, OPERATORS)}")
            self.params[1:1] = field_options(operator, self.params)
            ctx.meta["operator"] = operator
        elif args and not args[0].startswith("-") and not ctx.resilient_parsing:
            read_file_header(_file(args[0], ()))  # It says why the file cannot be read.
        return super().parse_args(ctx, args)


def _file(text: str, header: Sequence[str], include_dirs: Any = ()) -> KernelFile:
    if operator := selection.all_solutions().get(text):
        return selection.solution(operator, text, header)
    return selection.kernel_file(text, header, include_dirs)


@click.command("tune", cls=_Tune)
@click.pass_context
def command(context: click.Context, /, **flags: Any) -> Exit:
    """Try the alternatives of a kernel's define lines on a problem: verify each, time it, and print the line to keep.

    The problem takes the flags of the kernel's operator. With several problems, the geometric mean decides. FILE may
    also be a built-in kernel's name.

    \b
    Examples:
      hipdriver tune mine.hip -m 4096 -n 4096 -k 4096
      hipdriver tune mine.hip --header 'define: TILE = 16 | 32 | 64' -m 512:4096:x2 -n m -k m
    """
    file = _file(flags["file"], flags["header"], flags["include_dirs"])
    files, standings = candidates(file), Standings()
    if (operator := context.meta.get("operator")) is None:
        raise InputError(f"cannot tell the operator of {file}")
    grid = Grid(operator, given_fields(operator, flags))
    with (
        reporting(flags, Context(operator.record_keys(), many=flags["dry_run"])) as reporter,
        one_device(reporter) as (runner, targets),
    ):
        options = run_options(flags, operator.data_sets, iterations=flags["iter"], warm=flags["warm"])
        chooser = Selection(operator, targets, optional=files)

        def problems() -> Iterator[list[Case]]:
            for said in grid:
                cases, refused = chooser.cases(_settled(chooser, said), options)
                shown = [case for case in refused if flags["explain"] or not _is_ruled_out(case)]
                reporter.note(describe_refusals(shown), with_tables=True)
                yield cases

        recall = Result.unrun if flags["dry_run"] else lambda case: None
        for results in Sweep(runner, recall, reporter.progress.task, diagnose=False).run(problems()):
            reporter.add(results)
            standings.add(results)
        if winner := standings.winner():
            reporter.last_words += ["", "The header line to keep:", f"// define: {winner}"]
        elif not flags["dry_run"]:
            reporter.last_words += ["", "No candidate is right on every problem."]
            reporter.note_exit(reporter.exit or Exit.COULD_NOT_RUN)
    return reporter.exit


def _is_ruled_out(case: Case) -> bool:
    """By its author, and not by a limit of the device that the author may not have thought of."""
    return bool(case.kernel and refusals(kernel_for(case.kernel, case.target), case.problem))


def _settled(chooser: Selection, said: Mapping[str, Any]) -> dict[str, Any]:
    """The first candidate that applies fills in what was left unsaid, and all are held to that one problem."""
    return chooser.cases(said, Options())[0][0].problem.fields()
