"""The formats that programs read."""

import csv
import json
import re
from collections.abc import Sequence
from typing import Any, TextIO
from xml.etree import ElementTree

from ..core.result import Result, Verdict
from ..core.text import printable
from .records import record
from .writer import Context, Writer

_CSV_COLUMNS = (
    *("id", "op", "kernel", "device", "verdict", "reason"),
    *("error_over_bound", "rms", "time_us", "workspace_bytes", "repro"),
)


class JsonLinesWriter(Writer):
    def add(self, results: Sequence[Result]) -> None:
        self.say(*(json.dumps(record(result), allow_nan=False) for result in results))


class CsvWriter(Writer):
    """The problem's fields are columns too."""

    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        self._table = csv.DictWriter(stream, list(dict.fromkeys([*_CSV_COLUMNS, *context.fields])), lineterminator="\n")
        self._table.writeheader()

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            fields = record(result)
            row = {name: fields[name] for name in _CSV_COLUMNS} | fields["problem"]
            self._table.writerow({name: _inert(value) for name, value in row.items()})
        self.stream.flush()


class JunitWriter(Writer):
    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        self._suite = ElementTree.Element("testsuite", name="hipdriver")

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            case = result.case
            test = ElementTree.SubElement(
                self._suite, "testcase", classname=printable(case.kernel_name), name=str(case.problem)
            )
            if result.timing:
                test.set("time", f"{result.timing.median_us / 1e6:.9f}")
            if result.verdict is not Verdict.PASS:
                tag = (
                    "failure"
                    if result.verdict.blames_kernel
                    else "error"
                    if result.verdict is Verdict.ERROR
                    else "skipped"
                )
                note = ElementTree.SubElement(test, tag, message=printable(f"{result.verdict}: {result.reason}"))
                note.text = printable("\n".join([*result.details, *result.picture, result.repro]))

    def finish(self) -> None:
        self._suite.set("tests", str(len(self._suite)))
        for name, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            self._suite.set(name, str(len(self._suite.findall(f"testcase/{tag}"))))
        root = ElementTree.Element("testsuites")
        root.append(self._suite)
        ElementTree.indent(root)
        self.say('<?xml version="1.0" encoding="utf-8"?>', ElementTree.tostring(root, encoding="unicode"))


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
    return (
        re.sub(r"([\\`*\[\]|~$!]|\b_|_\b)", r"\\\1", " ".join(text.split())).replace("&", "&amp;").replace("<", "&lt;")
    )


def _inert(value: Any) -> Any:
    """A spreadsheet would take text that starts with one of these for a formula."""
    if not isinstance(value, str):
        return value
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+0-9.ej]+", value)
    return "'" * is_formula + printable(value)
