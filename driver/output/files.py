"""The formats that programs read."""

import csv
import io
import json
import re
from collections.abc import Sequence
from typing import Any, TextIO
from xml.etree import ElementTree

from ..core.request import RESULT_COLUMNS
from ..core.result import Result, Verdict
from ..core.text import printable
from .records import record
from .writer import Context, Writer


class JsonLinesWriter(Writer):
    def add(self, results: Sequence[Result]) -> None:
        new = (result for result in results if not (result.is_resumed and self.context.is_continued))
        self.say(*(json.dumps(record(result), allow_nan=False) for result in new))


class CsvWriter(Writer):
    """The problem's fields are columns too."""

    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        columns = list(dict.fromkeys([*RESULT_COLUMNS, *context.fields]))
        self._table = csv.DictWriter(stream, columns, extrasaction="ignore", lineterminator="\n")
        self._table.writeheader()

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            fields = record(result)
            row = {name: fields[name] for name in RESULT_COLUMNS} | fields["problem"]
            self._table.writerow({name: _inert(value) for name, value in row.items()})
        self.stream.flush()


class JunitWriter(Writer):
    """A file is whole after every result: the totals have a fixed place, and the closing tags are written over."""

    _HEAD = '<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n  <testsuite name="hipdriver" {:<90}>\n'
    _TAIL = "  </testsuite>\n</testsuites>\n"

    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        self._file = stream if context.is_file and stream.seekable() else io.StringIO()
        self._totals = dict.fromkeys(("tests", "failures", "errors", "skipped"), 0)
        self._end = self._write_totals()

    def add(self, results: Sequence[Result]) -> None:
        self._file.seek(self._end)
        self._file.write("".join(f"    {ElementTree.tostring(self._test(each), 'unicode')}\n" for each in results))
        self._end = self._file.tell()
        self._file.write(self._TAIL)
        self._write_totals()
        self._file.flush()

    def finish(self) -> None:
        if isinstance(self._file, io.StringIO):
            self.stream.write(self._file.getvalue())
        super().finish()

    def _write_totals(self) -> int:
        self._file.seek(0)
        self._file.write(self._HEAD.format(" ".join(f'{name}="{total}"' for name, total in self._totals.items())))
        return self._file.tell()

    def _test(self, result: Result) -> ElementTree.Element:
        case, verdict = result.case, result.verdict
        name = f"step {case.step}: " * bool(case.step) + str(case.problem)
        test = ElementTree.Element("testcase", classname=printable(case.kernel_name), name=printable(name))
        self._totals["tests"] += 1
        if result.timing:
            test.set("time", f"{result.timing.median_us / 1e6:.9f}")
        if verdict is not Verdict.PASS:
            tag = "failure" if verdict.blames_kernel else "error" if verdict is Verdict.ERROR else "skipped"
            self._totals[tag if tag == "skipped" else f"{tag}s"] += 1
            note = ElementTree.SubElement(test, tag, message=printable(f"{verdict}: {result.reason}"))
            note.text = printable("\n".join([*result.details, *result.picture, result.repro]))
        return test


class MarkdownWriter(Writer):
    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        self._head = [
            "| Problem | Kernel | Device | Verdict | Error/bound | Time (µs) | Reason |",
            "|---|---|---|---|--:|--:|---|",
        ]

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            case, ratio, timing = result.case, result.error_over_bound, result.timing
            words = [str(case.problem), case.kernel_name, case.target.name, result.verdict]
            numbers = ["" if ratio is None else f"{ratio:.2g}", f"{timing.median_us:.1f}" if timing else ""]
            self.say(*self._head, f"| {' | '.join([*map(_escaped, words), *numbers, _escaped(result.reason)])} |")
            self._head = []


def _escaped(text: str) -> str:
    plain = re.sub(r"([\\`*\[\]|~$!]|\b_|_\b)", r"\\\1", " ".join(text.split()))
    return plain.replace("&", "&amp;").replace("<", "&lt;")


def _inert(value: Any) -> Any:
    """A spreadsheet would take text that starts with one of these for a formula."""
    if not isinstance(value, str):
        return value
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+0-9.ej]+", value)
    return "'" * is_formula + printable(value)
