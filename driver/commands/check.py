"""hipdriver check."""

from collections.abc import Iterator
from typing import Any

import click

from ..core.errors import Exit, InputError, PluginError
from ..core.kernel_file import KernelFile
from ..core.not_run import NotRun
from ..core.observation import Verdict
from ..core.parsing import parse_data_sets, parse_dtype
from ..core.result import Result
from ..engine.pool import verdict
from ..engine.search.check import Checker
from ..ops import OPERATORS
from ..output.writer import Context
from ..subjects.finding import open_subject, operator_of
from .kernels import named_kernels
from .options import SECONDS, Parsed, common_options, option, run_options
from .reporting import Reporter, reporting
from .running import one_device


@click.command(
    "check",
    params=[
        click.Argument(["files"], nargs=-1, metavar="FILE[:NAME]..."),
        option(
            "--solution",
            "Check a built-in kernel too: a name, all, or torch. Repeatable.",
            multiple=True,
            metavar="NAME",
        ),
        option("--dtype", "Only this one of the kernel's types.", type=Parsed("type", parse_dtype)),
        option("--out-dtype", "Only this output type.", type=Parsed("type", parse_dtype)),
        option("--thorough", "Go on for this long for each kernel: larger cases, then random ones.", type=SECONDS),
        *common_options(),
    ],
)
def command(**flags: Any) -> Exit:
    """Try to break each kernel with its operator's whole battery of shapes and data.

    A FILE may be a folder, which is searched with its subfolders.

    \b
    Examples:
      hipdriver check mine.hip
      hipdriver check kernels.cu:sgemm -I include --strict --thorough 60
      hipdriver check t.cu --header 'op: transpose; grid: cdiv(cols, 32), rows; block: 32'
    """
    context = Context(OPERATORS.record_keys, many=flags["dry_run"], is_check=not flags["dry_run"])
    with reporting(flags, context) as reporter:
        options = run_options(flags, OPERATORS.data_sets())
        files = named_kernels(flags, reporter.add_not_run)
        with one_device(reporter, options) as (runner, targets):
            checker = Checker(runner, targets, options, flags["thorough"] or 0, reporter.progress.task)
            for file in files:
                try:
                    _check_file(checker, file, reporter)
                except (InputError, PluginError) as error:
                    reporter.add_not_run(NotRun.kernel_error(file, error))
    return reporter.exit


def _check_file(checker: Checker, file: KernelFile, reporter: Reporter) -> None:
    flags = reporter.flags
    subject = open_subject(file, operator_of(file), checker.targets[0])
    # --data may name a data set that some operator has, and this kernel's does not.
    parse_data_sets(flags["data"], subject.operator.data_sets)
    types = {name: flags[name] for name in ("dtype", "out_dtype") if flags[name]}
    results: Iterator[Result]
    if flags["dry_run"]:
        results = map(verdict.without_running, checker.cases(subject, types))
    else:
        results = checker.check(subject, types)
    for result in results:
        # --solution all asks only for the built-in kernels that apply on this device.
        is_inapplicable = result.case.refusal is not None and result.verdict is Verdict.UNSUPPORTED
        if not (is_inapplicable and file.builtin and not file.is_python and "all" in flags["solution"]):
            reporter.add([result])
