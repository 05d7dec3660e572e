"""JUnit XML. The file has a failure or an error whenever the exit code is not 0."""

import io
import os
import stat
from collections import Counter
from collections.abc import Sequence
from typing import TextIO
from xml.etree import ElementTree

from ..core.errors import Exit
from ..core.not_run import NotRun
from ..core.observation import Verdict
from ..core.result import Result
from ..core.text import printable
from .tally import problem_title
from .writer import Context, Writer

# The totals are padded to a fixed width, so that they can be written again in place.
_HEAD = '<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n  <testsuite name="hipdriver" {:<90}>\n'
_TAIL = "  </testsuite>\n</testsuites>\n"
_UNFINISHED = '    <testcase classname="hipdriver" name="the run"><error message="it did not finish" /></testcase>\n'


class JunitWriter(Writer):
    """Keeps a file valid after every test, so that a killed run leaves its results and an error that says so."""

    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        self._file = stream if context.is_file and _is_regular_file(stream) else io.StringIO()
        self._tags: Counter[str] = Counter()
        """How many tests have each tag. A test that passed has the empty one."""
        self._tags["error"] = 1  # Until the run has finished.
        self._write_head()
        self._end_of_tests = self._file.tell()
        self._write_end(_UNFINISHED + _TAIL)

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            kernel = result.case.subject.name
            # A check stands for a whole battery, and must keep its name whichever shape fails.
            name = result.case.problem.form_text() if self.context.is_check else problem_title(result)
            test = _test(kernel, name)
            if result.timing:
                test.set("time", f"{result.timing.median_us / 1e6:.9f}")
            if result.verdict is not Verdict.PASS:
                text = "\n".join([*result.details, *result.picture, result.repro])
                _mark(test, _tag_for(result.verdict), f"{result.verdict}: {result.reason}", text)
            self._append(test)
            for note in result.not_checked:
                test = _test(kernel, f"{name}, not checked: {note}")
                _mark(test, "skipped", f"not checked: {note}")
                self._append(test)

    def add_not_run(self, item: NotRun) -> None:
        test = _test(item.kernel, item.description)
        _mark(test, _tag_for(item.verdict), f"{item.label}: {item.reason}", item.repro)
        self._append(test)

    def add_exit(self, code: Exit, reason: str) -> None:
        """Adds one more test if the run failed and no test shows it, as when a kernel is right but slower."""
        self._tags["error"] -= 1
        is_shown = self._tags["failure"] or self._tags["error"]
        if code is Exit.SLOWER or (code and not is_shown):
            test = _test("hipdriver", "exit code")
            tag = "failure" if code in (Exit.WRONG, Exit.SLOWER) else "error"
            _mark(test, tag, f"exit {int(code)}: {code.meaning}", reason)
            self._append(test)
        self._write_end(_TAIL)
        if isinstance(self._file, io.StringIO):
            self.stream.write(self._file.getvalue())
        self.stream.flush()

    def _append(self, test: ElementTree.Element) -> None:
        self._tags[test[0].tag if len(test) else ""] += 1
        self._file.seek(self._end_of_tests)
        self._file.write(f"    {ElementTree.tostring(test, 'unicode')}\n")
        self._end_of_tests = self._file.tell()
        self._write_end(_UNFINISHED + _TAIL)

    def _write_end(self, text: str) -> None:
        self._file.seek(self._end_of_tests)
        self._file.write(text)
        self._file.truncate()
        self._write_head()
        self._file.flush()

    def _write_head(self) -> None:
        tags = self._tags
        totals = {
            "tests": tags.total(),
            "failures": tags["failure"],
            "errors": tags["error"],
            "skipped": tags["skipped"],
        }
        self._file.seek(0)
        self._file.write(_HEAD.format(" ".join(f'{name}="{total}"' for name, total in totals.items())))


def _is_regular_file(stream: TextIO) -> bool:
    return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)


def _test(classname: str, name: str) -> ElementTree.Element:
    return ElementTree.Element("testcase", classname=printable(classname), name=printable(name))


def _mark(test: ElementTree.Element, tag: str, message: str, text: str = "") -> None:
    ElementTree.SubElement(test, tag, message=printable(message)).text = printable(text)


def _tag_for(verdict: Verdict) -> str:
    if verdict.blames_kernel:
        return "failure"
    return "error" if verdict is Verdict.ERROR else "skipped"
