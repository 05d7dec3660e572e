"""hipdriver sweep."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from ..core.errors import Exit, InputError, did_you_mean
from ..core.not_run import NotRun
from ..core.request import Request
from ..engine.plan.planner import Planner
from ..ops import OPERATORS
from ..output.profile import Profile
from ..output.writer import Context
from ..sweeps.gathering import Gathering
from .options import Parsed, common_options, kernel_options, option, sweep_options
from .reporting import reporting
from .running import run_requests


def _operator_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in OPERATORS:
            raise InputError(f"{name[:40]!r} is not an operator.{did_you_mean(name, OPERATORS)}")
    return names


@click.command(
    "sweep",
    params=[
        click.Argument(["files"], nargs=-1, required=True, type=Path, metavar="FILE..."),
        option("--only", "Run only these operators.", multiple=True, type=Parsed("op,...", _operator_names)),
        option("--scale-down", "Run a smaller problem for each that is too large for the CPU.", is_flag=True),
        *kernel_options(),
        *common_options(),
        *sweep_options(),
    ],
)
def command(**flags: Any) -> Exit:
    """Run the problems in CSV or TSV files, or in logs of MIOpenDriver, rocblas-bench and hipblaslt-bench commands.

    A table has an op column, and columns named as the fields. Equal problems run once. - is standard input.

    \b
    Examples:
      hipdriver sweep shapes.csv --output results.jsonl --output results.xml
      hipdriver sweep rocblas.log --kernel mine.hip --allow-unsupported --jobs 4
      hipdriver sweep miopen.log --only conv,pool --scale-down
      hipdriver sweep shapes.csv --shard 2/8 --output part2.jsonl --resume
    """
    keys: list[str] = []  # Filled in below, before the first result starts the writers.
    with reporting(flags, Context(keys.copy, many=True, wall=bool(flags["wall"]))) as reporter:
        only = {name for names in flags["only"] for name in names}
        gathered = Gathering(reporter.add_not_run, lambda text: reporter.note([f"hipdriver: {text}"]), only)
        for path in flags["files"]:
            reporter.progress.task(f"reading {path}")
            gathered.read(path)
        reporter.last_words += gathered.summary()
        keys += gathered.record_keys()

        def requests(planner: Planner) -> Iterable[Request | NotRun]:
            return planner.scale_down(gathered) if flags["scale_down"] else gathered

        if len(gathered) and not (flags["fail_fast"] and reporter.exit):
            profile = Profile()
            run_requests(reporter, requests, len(gathered), operator=None, profile=profile)
            if gathered.has_log:
                reporter.last_words += profile.lines()
    return reporter.exit
