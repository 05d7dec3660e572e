"""hipdriver tune."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from ..core.case import Case, KernelFile, Options
from ..core.errors import Exit, InputError, did_you_mean
from ..core.not_run import Kind, NotRun
from ..core.result import Result
from ..engine.plan import selection
from ..engine.plan.selection import Selection
from ..engine.sweep import Sweep
from ..engine.tuning import Ranking, candidates
from ..ops import OPERATORS
from ..output.launches import describe_refusals
from ..output.writer import Context
from ..source.kernel import read_file_header
from ..subjects.kernel.binding import kernel_for, refusals
from ..sweeps.ranges import Grid
from .operator import field_options, given_fields, without_flags_taken_by
from .options import common_options, option, run_options, source_options, timing_options
from .reporting import Reporter, reporting
from .running import one_device


def _options() -> list[click.Parameter]:
    explain = option("--explain", "Say why each candidate that does not apply was refused.", is_flag=True)
    return [explain, *timing_options(), *common_options()]


class _Tune(click.Command):
    """The command takes the flags of the file's operator, so the arguments are read twice: first to find the file."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        self.params = [click.Argument(["file"], metavar="FILE[:NAME]"), *_options()]
        text = next(
            (word for word in args if word in selection.all_solutions() or _file(word, ()).path.is_file()), None
        )
        if text and not ctx.resilient_parsing:
            settings = {"ignore_unknown_options": True, "allow_extra_args": True}
            early = click.Command("tune", params=source_options(), add_help_option=False, context_settings=settings)
            header = early.make_context("tune", [*args]).params["header"]
            line = read_file_header(_file(text, header)).single["op"]
            if (operator := OPERATORS.get(line.value.lower())) is None:
                raise line.error(f"'{line.value}' is not an operator.{did_you_mean(line.value, OPERATORS)}")
            argument, *others = without_flags_taken_by(operator, self.params)
            self.params = [argument, *field_options(operator, others), *others]
            ctx.meta["operator"] = operator
        elif args and not args[0].startswith("-") and not ctx.resilient_parsing:
            read_file_header(_file(args[0], ()))  # Raises the error that says why the file cannot be read.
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
    operator = context.meta.get("operator")
    keys = operator.record_keys() if operator else []
    with reporting(flags, Context(keys, many=flags["dry_run"])) as reporter:
        file = _file(flags["file"], flags["header"], flags["include_dirs"])
        files = candidates(file)
        if operator is None:
            raise InputError(f"cannot tell the operator of {file}")
        grid = Grid(operator, given_fields(operator, flags))
        options = run_options(flags, operator.data_sets, iterations=flags["iter"], warm=flags["warm"])
        ranking = Ranking()
        with one_device(reporter, options) as (runner, targets):
            problems = _problems(Selection(operator, targets, optional=files), grid, options, reporter)
            recall = Result.unrun if flags["dry_run"] else lambda case: None
            for results in Sweep(runner, recall, reporter.progress.task, diagnose=False).run(problems):
                reporter.add(results)
                ranking.add(results)
        if winner := ranking.winner():
            reporter.last_words += ["", "The header line to keep:", f"// define: {winner}"]
        elif not flags["dry_run"]:
            reporter.last_words += ["", "No candidate is right on every problem."]
            reporter.note_exit(Exit.COULD_NOT_RUN)
    return reporter.exit


def _problems(chooser: Selection, grid: Grid, options: Options, reporter: Reporter) -> Iterator[list[Case]]:
    """Yields the candidates' cases for each problem, and reports each candidate that the device cannot run."""
    skipped: set[str] = set()
    for given in grid:
        cases, refused = chooser.cases(_whole_problem(chooser, given), options)
        beyond_device = [case for case in refused if not _is_excluded_by_header(case)]
        reporter.note(describe_refusals(refused if reporter.flags["explain"] else beyond_device), with_tables=True)
        for case in beyond_device:
            if (name := case.kernel_name) not in skipped:
                skipped.add(name)
                reporter.add_not_run(NotRun.skipped(Kind.KERNEL, name, case.refusal, kernel=name))
        yield cases


def _is_excluded_by_header(case: Case) -> bool:
    """Returns True if the kernel's own header refuses the case, and False if a limit of the device does."""
    return bool(case.kernel and refusals(kernel_for(case.kernel, case.target), case.problem))


def _whole_problem(chooser: Selection, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns every field, with those not given taken from the first candidate that applies, so all run one problem."""
    cases, _ = chooser.cases(given, Options())
    return cases[0].problem.fields()
