"""hipdriver compare."""

import json
from pathlib import Path
from typing import Any

import click

from ..core.errors import Exit
from ..core.text import printable
from ..output.comparison import Comparison
from ..output.reading import read_records
from .options import comparison_options, option
from .reporting import warn


@click.command(
    "compare",
    params=[
        click.Argument(["old"], type=Path),
        click.Argument(["new"], type=Path),
        *comparison_options(),
        option("--format", "Of standard output.", type=click.Choice(["table", "jsonl"]), default="table"),
    ],
)
def command(**flags: Any) -> Exit:
    """Match the cases of two JSON Lines files by id. Exit 1 if one is newly wrong, and 4 if one is slower.

    \b
    Example:
      hipdriver compare main.jsonl branch.jsonl --tolerance 10
    """
    comparison = Comparison(
        read_records(flags["old"], warn), flags["tolerance"], across_devices=flags["across_devices"]
    )
    is_table = flags["format"] == "table"
    for record in read_records(flags["new"], warn):
        difference = comparison.add(record)
        if not is_table:
            click.echo(json.dumps(difference.record()))
    for difference in comparison.close():
        if not is_table:
            click.echo(json.dumps(difference.record()))
    for line in comparison.lines():
        click.echo(printable(line), err=not is_table)
    return comparison.exit
