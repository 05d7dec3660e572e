"""hipdriver compare."""

import json
from pathlib import Path
from typing import Any

import click

from ..core.errors import Exit
from ..core.observation import Verdict
from ..core.text import printable
from ..output.comparison import MOST_LISTED, Comparison, Outcome
from ..output.reading import described, is_case, read_records, texts_in
from ..output.records import Record
from .failures import show_failure, warn
from .options import comparison_options, option


@click.command(
    "compare",
    params=[
        click.Argument(["old"], type=Path),
        click.Argument(["new"], type=Path),
        *comparison_options(),
        option("--require-all", "Exit 3 if NEW lacks a case of OLD, or says that something did not run.", is_flag=True),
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
    not_run: list[str] = []
    output = _Output()
    for record in read_records(flags["new"], warn):
        not_run += _not_run_lines(record)
        difference = comparison.add(record)
        if difference and not is_table:
            output.write(json.dumps(difference.record()))
    for difference in comparison.close():
        if not is_table:
            output.write(json.dumps(difference.record()))

    lines = not_run[:MOST_LISTED]
    if len(not_run) > MOST_LISTED:
        lines.append(f"not run: and {len(not_run) - MOST_LISTED:,} more")
    for line in [*lines, *comparison.lines()]:
        output.write(printable(line), err=not is_table)
    codes = [comparison.exit, output.exit]
    if flags["require_all"] and (not_run or comparison.totals[Outcome.MISSING]):
        codes.append(Exit.COULD_NOT_RUN)
    return Exit.combine(codes)


def _not_run_lines(record: Record) -> list[str]:
    """Returns a line for each thing that the record says was asked for and did not run."""
    notes = texts_in(record, "check", "skipped")
    if not is_case(record) or record["verdict"] in (Verdict.UNSUPPORTED, Verdict.ERROR):
        notes.append(str(record.get("reason", "")).partition("\n")[0])
    what = f"{described(record)}: "
    return [f"not run: {what}{note.removeprefix(what)}" for note in notes]


class _Output:
    """Prints until printing fails. The comparison goes on even then, so that a wrong kernel still gives exit 1."""

    def __init__(self) -> None:
        self.exit = Exit.OK

    def write(self, line: str, *, err: bool = False) -> None:
        if self.exit is Exit.OK:
            try:
                click.echo(line, err=err)
            except OSError as error:
                self.exit = show_failure(error)
