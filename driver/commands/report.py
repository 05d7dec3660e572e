"""hipdriver report."""

from collections.abc import Sequence
from pathlib import Path

import click

from ..core.errors import Exit, InputError, UnavailableError
from ..output.reading import read_records
from .failures import warn
from .output_files import naming_write_errors, require_not_an_input


@click.command("report")
@click.argument("results", nargs=-1, required=True, type=Path)
@click.option("--output", help="[default: report.html]", type=Path, default="report.html", metavar="FILE")
def command(results: Sequence[Path], output: Path) -> Exit:
    """Make one self-contained page from JSON Lines files: failures, throughput, a roofline, and error over bound.

    \b
    Example:
      hipdriver report part1.jsonl part2.jsonl --output report.html
    """
    try:
        from ..output.report import Report
    except ImportError as error:
        message = f"a report needs matplotlib and Jinja2, which come with hipdriver's 'report' extra ({error})"
        raise UnavailableError(message) from None

    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a page, so its name must end in .html, unlike {output}")
    require_not_an_input(output, results)
    report = Report(record for path in results for record in read_records(path, warn))
    if report.is_empty:
        raise UnavailableError("there is nothing to do: the files hold no results")
    page = report.html()
    try:
        file = output.open("w", encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None
    with naming_write_errors(str(output)), file:
        file.write(page)
    return Exit.OK
