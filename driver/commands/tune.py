"""hipdriver tune."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from ..core.case import Case
from ..core.errors import Exit, InputError
from ..core.kernel_file import KernelFile
from ..core.not_run import Kind, NotRun
from ..core.options import Options
from ..core.subject import Obstacle
from ..engine.plan.selection import Selection
from ..engine.pool import verdict
from ..engine.sweep import Sweep
from ..engine.tuning import Ranking, candidates
from ..output.launches import describe_refusals
from ..output.writer import Context
from ..subjects import finding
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
        text = next((word for word in args if word in finding.all_solutions() or _file(word, ()).path.is_file()), None)
        if text and not ctx.resilient_parsing:
            settings = {"ignore_unknown_options": True, "allow_extra_args": True}
            early = click.Command("tune", params=source_options(), add_help_option=False, context_settings=settings)
            header = early.make_context("tune", [*args]).params["header"]
            operator = finding.operator_of(_file(text, header))
            argument, *others = without_flags_taken_by(operator, self.params)
            self.params = [argument, *field_options(operator, others), *others]
            ctx.meta["operator"] = operator
        elif args and not args[0].startswith("-") and not ctx.resilient_parsing:
            finding.operator_of(_file(args[0], ()))  # Raises the error that says why the file cannot be read.
        return super().parse_args(ctx, args)


def _file(text: str, header: Sequence[str], include_dirs: Any = ()) -> KernelFile:
    if operator := finding.all_solutions().get(text):
        return finding.solution_file(operator, text, header)
    return finding.parse_kernel_name(text, header, include_dirs)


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
    keys = operator.record_keys if operator else list
    with reporting(flags, Context(keys, many=flags["dry_run"])) as reporter:
        file = _file(flags["file"], flags["header"], flags["include_dirs"])
        files = candidates(file)
        if operator is None:
            raise InputError(f"cannot tell the operator of {file}")
        grid = Grid(operator, given_fields(operator, flags))
        options = run_options(flags, operator.data_sets, iterations=flags["iter"], warm=flags["warm"])
        ranking = Ranking()
        with one_device(reporter, options) as (runner, targets):
            subjects = [[finding.open_subject(each, operator, target) for target in targets] for each in files]
            problems = _problems(Selection(operator, targets, optional=subjects), grid, options, reporter)
            recall = verdict.without_running if flags["dry_run"] else lambda case: None
            for results in Sweep(
                runner, recall, reporter.progress.task, diagnoses=False, whole_command=reporter.command
            ).run(problems):
                reporter.add(results)
                ranking.add(results)
        if winner := ranking.winner():
            reporter.last_words += [
                "",
                "The header line to keep:",
                f"{'#' if file.is_python else '//'} define: {winner}",
            ]
        elif not flags["dry_run"]:
            reporter.last_words += ["", "No candidate is right on every problem."]
            reporter.note_exit(Exit.COULD_NOT_RUN)
    return reporter.exit


def _problems(chooser: Selection, grid: Grid, options: Options, reporter: Reporter) -> Iterator[list[Case]]:
    """Yields the candidates' cases for each problem, and reports each candidate that the device cannot run."""
    skipped: set[str] = set()
    for given in grid:
        cases, refused = chooser.choose(_whole_problem(chooser, given), options)
        beyond_device = [case for case in refused if case.refusal and case.refusal.obstacle is not Obstacle.DECLARED]
        reporter.note(describe_refusals(refused if reporter.flags["explain"] else beyond_device), with_tables=True)
        for case in beyond_device:
            if (name := case.subject.name) not in skipped:
                skipped.add(name)
                reporter.add_not_run(NotRun.skipped(Kind.KERNEL, name, str(case.refusal), kernel=name))
        yield cases


def _whole_problem(chooser: Selection, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns every field, with those not given taken from the first candidate that applies, so all run one problem."""
    cases, _ = chooser.choose(given, Options())
    return cases[0].problem.fields()
