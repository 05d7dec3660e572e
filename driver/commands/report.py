"""hipdriver report."""

from collections.abc import Sequence
from pathlib import Path

import click

from ..core.errors import Exit, InputError, UnavailableError
from ..output.reading import read_records
from .reporting import require_writable, warn


@click.command("report")
@click.argument("results", nargs=-1, required=True, type=Path)
@click.option("--output", help="[default: report.html]", type=Path, default="report.html", metavar="FILE")
def command(results: Sequence[Path], output: Path) -> Exit:
    """Make one self-contained page from JSON Lines files: failures, throughput, a roofline, and error over bound.

    \b
    Example:
      hipdriver report part1.jsonl part2.jsonl --output report.html
    """
    from ..output.report import Report

    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a page, so its name must end in .html, unlike {output}")
    require_writable(output)
    report = Report(record for path in results for record in read_records(path, warn))
    if not report.totals:
        raise UnavailableError("there is nothing to do: the files hold no results")
    output.write_text(report.html(), encoding="utf-8")
    return Exit.OK
