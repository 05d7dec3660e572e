"""hipdriver sweep."""

from pathlib import Path
from typing import Any

import click

from ..core.errors import Exit
from ..output.writer import Context
from ..sweeps.gathering import Gathering
from .options import common_options, kernel_options, sweep_options
from .reporting import reporting
from .running import run_requests


@click.command(
    "sweep",
    params=[
        click.Argument(["files"], nargs=-1, required=True, type=Path, metavar="FILE..."),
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
      hipdriver sweep shapes.csv --shard 2/8 --output part2.jsonl --resume
    """
    keys: list[str] = []  # Filled in below, before the first result starts the writers.
    with reporting(flags, Context(keys, many=True, wall=bool(flags["wall"]))) as reporter:
        gathered = Gathering(reporter.add_not_run, lambda text: reporter.note([f"hipdriver: {text}"]))
        for path in flags["files"]:
            reporter.progress.task(f"reading {path}")
            gathered.read(path)
        reporter.last_words += gathered.summary()
        keys += gathered.record_keys()
        if len(gathered) and not (flags["fail_fast"] and reporter.exit):
            run_requests(reporter, lambda planner: gathered, len(gathered), operator=None)
    return reporter.exit
