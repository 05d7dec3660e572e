"""hipdriver check."""

from collections.abc import Iterator
from typing import Any

import click

from ..core.errors import Exit, InputError
from ..core.fields import parse_dtype
from ..core.result import Result
from ..engine.binding import kernel_for
from ..engine.check import Checker
from ..ops import OPERATORS
from ..output.writer import Context
from .options import SECONDS, Parsed, common_options, named_kernels, option, run_options
from .reporting import reporting
from .running import one_device


@click.command(
    "check",
    params=[
        click.Argument(["files"], nargs=-1, metavar="FILE[:NAME]..."),
        option("--solution", "Check a built-in kernel too: a name, or all. Repeatable.", multiple=True, metavar="NAME"),
        option("--dtype", "Only this one of the kernel's types.", type=Parsed("type", parse_dtype)),
        option("--out-dtype", "Only this output type.", type=Parsed("type", parse_dtype)),
        option("--thorough", "Go on for this long for each kernel: larger cases, then random ones.", type=SECONDS),
        *common_options(),
    ],
)
def command(**flags: Any) -> Exit:
    """Try to break each kernel with its operator's whole battery of shapes and data. A FILE may be a folder.

    \b
    Examples:
      hipdriver check mine.hip
      hipdriver check kernels.cu:sgemm -I include --strict --thorough 60
      hipdriver check t.cu --header 'op: transpose; grid: cdiv(cols, 32), rows; block: 32'
    """
    files = named_kernels(flags)
    options = run_options(flags, OPERATORS.data_sets())
    said = {name: flags[name] for name in ("dtype", "out_dtype") if flags[name]}
    context = Context(OPERATORS.record_keys(), many=flags["dry_run"])
    with reporting(flags, context) as reporter, one_device(reporter) as (runner, targets):
        checker = Checker(runner, targets, options, flags["thorough"] or 0, reporter.progress.task)
        for file in files:
            try:
                run_options(flags, kernel_for(file, targets[0]).operator.data_sets)
                if flags["dry_run"]:
                    results: Iterator[Result] = map(Result.unrun, checker.cases(file, said))
                else:
                    results = checker.check(file, said)
                for result in results:
                    # Of all the built-in kernels, only those that apply here are asked for.
                    if not (result.case.plan is None and file.builtin and "all" in flags["solution"]):
                        reporter.add([result])
            except InputError as error:
                if len(files) == 1:
                    raise
                reporter.fail(error)
    return reporter.exit
