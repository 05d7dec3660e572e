"""JSON Lines, CSV and Markdown."""

import csv
import json
import re
from collections.abc import Sequence
from typing import Any, TextIO

from ..core.not_run import NotRun
from ..core.request import NOT_CHECKED_COLUMN, RESULT_COLUMNS
from ..core.result import Result
from ..core.text import printable
from .records import Record, not_run_record, record
from .writer import Context, Writer, not_checked_lines


class JsonLinesWriter(Writer):
    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            if not (result.is_resumed and self.context.is_continued):
                self._write(record(result))

    def add_not_run(self, item: NotRun) -> None:
        if not (item.is_resumed and self.context.is_continued):
            self._write(not_run_record(item, self.context.target, self.context.options))

    def _write(self, fields: Record) -> None:
        self.say(json.dumps(fields, allow_nan=False))


class CsvWriter(Writer):
    """Writes a row for each result, with the problem's fields as columns."""

    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        columns = list(dict.fromkeys([*RESULT_COLUMNS, *context.fields(), NOT_CHECKED_COLUMN]))
        self._table = csv.DictWriter(stream, columns, extrasaction="ignore", lineterminator="\n")
        self._table.writeheader()

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            self._write(record(result), "; ".join(result.not_checked))

    def add_not_run(self, item: NotRun) -> None:
        self._write(not_run_record(item, self.context.target, self.context.options), item.description)

    def _write(self, fields: Record, not_checked: str) -> None:
        row = {name: fields[name] for name in RESULT_COLUMNS}
        row[NOT_CHECKED_COLUMN] = not_checked
        row.update(fields["problem"])
        self._table.writerow({name: _without_formula(value) for name, value in row.items()})
        self.stream.flush()


class MarkdownWriter(Writer):
    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        self.say(
            "| Problem | Kernel | Device | Verdict | Error/bound | Time (µs) | Reason |",
            "|---|---|---|---|--:|--:|---|",
        )

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            case = result.case
            error = "" if result.error_over_bound is None else f"{result.error_over_bound:.2g}"
            time = f"{result.timing.median_us:.1f}" if result.timing else ""
            reason = ". ".join(filter(None, [result.reason, *not_checked_lines(result)]))
            self._row(str(case.problem), case.subject.name, case.target.name, result.verdict, error, time, reason)

    def add_not_run(self, item: NotRun) -> None:
        device = self.context.target.name if self.context.target else "none"
        self._row(item.description, item.kernel, device, item.label, "", "", item.reason)

    def _row(self, *cells: str) -> None:
        self.say(f"| {' | '.join(map(_escape_markdown, cells))} |")


def _escape_markdown(text: str) -> str:
    one_line = " ".join(text.split())
    escaped = re.sub(r"([\\`*\[\]|~$!]|\b_|_\b)", r"\\\1", one_line)
    return escaped.replace("&", "&amp;").replace("<", "&lt;")


def _without_formula(value: Any) -> Any:
    """Returns the cell, after an apostrophe if a spreadsheet would otherwise take it for a formula."""
    if not isinstance(value, str):
        return value
    is_number = re.fullmatch(r"[-+0-9.ej]+", value)
    if value.lstrip().startswith(("=", "+", "-", "@")) and not is_number:
        return "'" + printable(value)
    return printable(value)
