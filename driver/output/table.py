"""Results for people: one problem in full, several solutions ranked, or a line for each of many."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

import click

from ..core.not_run import Kind, NotRun
from ..core.observation import Verdict
from ..core.parsing import show_shape
from ..core.result import Accuracy, CheckSummary, Lines, Result, Timing
from ..core.target import Target
from ..core.text import bytes_text, count, printable
from ..refs.accuracy import UNBOUNDED
from .tally import Tally, not_run_line, title
from .writer import Context, Writer, not_checked_lines

MOST_FAILURES_SHOWN = 5
_WIDTH = 80
_ROW = "{:<11} {:>11} {:>10} {:>7} {:>7}  {}"
_TEXT_COLUMNS = ("data", "guard page", "result", "kernel", "verdict")
_CACHE_NOTES = {"cold": "cold L2", "warm": "warm L2", "emulated": "emulated: not a GPU's time"}


class TableWriter(Writer):
    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        self._tally = Tally()
        self._failures: dict[tuple[str, Verdict], Result] = {}

    def add(self, results: Sequence[Result]) -> None:
        first = results[0]
        if self.context.many:
            self._write_rows(results)
        elif len(results) > 1:
            self._write_ranking(results)
        elif first.verdict is Verdict.ERROR:
            self._write_error(f"error: {title(first)}: {first.reason}")
        elif first.check:
            self._write_check(first, first.check)
        else:
            self._write_in_full(first)
        self._tally.add(results)

    def add_not_run(self, item: NotRun) -> None:
        if item.kind is Kind.PROBLEM:
            self._write_column_titles(self.context.target, [])
            self.say(_ROW.format(item.verdict, "-", "-", "-", "-", title(item)))
        elif item.verdict is Verdict.ERROR:
            self._write_error(not_run_line(item))
        self._tally.add_not_run(item)

    def finish(self) -> None:
        failures = sorted(self._failures.values(), key=lambda result: not result.verdict.blames_kernel)
        for result in failures[:MOST_FAILURES_SHOWN]:
            self.say("")
            self._write_verdict(result, title(result))
        summary = list(self._tally.lines() if self.context.many else self._tally.skip_lines())
        if summary:
            self._separate()
            self.say(*summary)
        super().finish()

    def _separate(self) -> None:
        """Leaves an empty line after any earlier result."""
        if self._tally:
            self.say("")

    def _write_error(self, line: str) -> None:
        """On a terminal, the message has already gone to standard error."""
        if self.context.is_file:
            self.say(line)

    def _write_in_full(self, result: Result) -> None:
        case = result.case
        self._separate()
        self.say(str(case.problem), f"{case.subject.name} on {case.target}", *_declarations(result))
        if result.accuracy:
            titles = ["data", "guard page", "max error", "error/bound", "rms", "result"]
            self.say("", _table(titles, [_accuracy_row(row) for row in result.accuracy]))
            if _is_mostly_rounding(result):
                self.say(_headroom(result))
        if result.timing:
            self._write_timing(result, result.timing)
        self.say("")
        self._write_verdict(result, "")
        self._write_not_checked(result)

    def _write_timing(self, result: Result, timing: Timing) -> None:
        row = [_time(result), f"{timing.spread:.1%}", timing.samples, *_rates(result), _ceiling(result)]
        self.say("", _table(["median µs", "spread", "samples", "GB/s", "TFLOP/s", "of ceiling"], [row]))
        notes = [_CACHE_NOTES[timing.cache]]
        if self.context.wall:
            notes.append(f"{timing.wall_us:,.0f} µs of wall time each")
        notes.append(f"data and reference took {result.reference_seconds:.2f} s")
        self.say(f"({'; '.join(notes)})", *_doubts(result))

    def _write_check(self, result: Result, coverage: CheckSummary) -> None:
        case = result.case
        self._separate()
        if result.verdict is Verdict.PASS:
            heading = f"{case.subject.name}, {case.problem.form_text()}, on {case.target.name}"
            waves = " and ".join(map(str, coverage.waves))
            summary = (
                f"{count(coverage.cases, 'case')} ({coverage.sanitized} sanitized) and {coverage.launches:,} data sets "
                f"at wave {waves}, in {coverage.seconds:.1f} s. {_headroom(result)}"
            )
            if coverage.lines:
                summary += f" {_lines_text(coverage.lines)}"
            self._write_headline(result.verdict, heading)
            self.say(*_wrapped(summary), *_indented(_declarations(result)))
            self.say(*(line for caution in result.cautions for line in _wrapped(caution)))
        else:
            failed_on = f"{case.problem}, {result.accuracy[-1].data} data" if result.accuracy else str(case.problem)
            self._write_verdict(result, f"{case.subject.name} on {case.target}", failed_on)
            if coverage.cases:
                self.say(f"  {count(coverage.cases, 'case')} passed before it.")
        self._write_not_checked(result)

    def _write_not_checked(self, result: Result) -> None:
        for line in not_checked_lines(result):
            self.say(*_wrapped(line))

    def _write_ranking(self, results: Sequence[Result]) -> None:
        self._separate()
        self.say(str(results[0].case.problem), f"on {results[0].case.target}", "")
        rows = [[result.case.subject.name, *_measurements(result), _workspace(result)] for result in results]
        self.say(_table(["kernel", "verdict", "error/bound", "µs", "GB/s", "TFLOP/s", "workspace"], rows))
        self.say(*{f"({_CACHE_NOTES[result.timing.cache]})" for result in results if result.timing})
        for result in results:
            self.say(*(f"{result.case.subject.name} {line}" for line in _declarations(result)))
        for result in results:
            self.say(*(f"{result.case.subject.name}: {line}" for line in _doubts(result)))
        self._keep_failures(results)

    def _write_column_titles(self, target: Target | None, declarations: Sequence[str]) -> None:
        if not self._tally:
            titles = _ROW.format("verdict", "error/bound", "µs", "GB/s", "TFLOP/s", "case")
            self.say(f"on {target}", *declarations, "", titles)

    def _write_rows(self, results: Sequence[Result]) -> None:
        self._write_column_titles(results[0].case.target, _declarations(results[0]))
        for result in results:
            self.say(_ROW.format(*_measurements(result), title(result)))
            self.say(*(f"{'':12}{line}" for line in (*_doubts(result), *result.cautions, *not_checked_lines(result))))
            if result.step_output and result.step_output.flat is not None:
                self.say("", *_value_lines(result.step_output.shape, result.step_output.flat))
        self._keep_failures(results)

    def _keep_failures(self, results: Sequence[Result]) -> None:
        """Keeps the first failure of each kind for each kernel, to show in full at the end."""
        for result in results:
            if result.verdict.blames_kernel or (result.reason and not self.context.many):
                self._failures.setdefault((result.case.subject.name, result.verdict), result)

    def _write_verdict(self, result: Result, heading: str, *first_lines: str) -> None:
        self._write_headline(result.verdict, heading)
        self.say(*_indented(first_lines))
        if result.reason:
            self.say(*_wrapped(f"{result.reason[0].upper()}{result.reason[1:]}."))
        for detail in result.details:
            self.say(*_wrapped(detail))
        self.say(*_indented(result.picture))
        if result.verdict.blames_kernel:
            if heading:  # A result that is shown in full has no heading, and has named them already.
                self.say(*_indented(_declarations(result)))
            self.say("  Reproduce:", f"    {result.repro}")

    def _write_headline(self, verdict: Verdict, heading: str) -> None:
        word = verdict.upper()
        if self.context.colour:
            word = click.style(word, fg=_colour(verdict), bold=True)
        self.stream.write(f"{word}  {printable(heading)}".rstrip() + "\n")


def _colour(verdict: Verdict) -> str:
    if verdict is Verdict.PASS:
        return "green"
    return "red" if verdict.blames_kernel else "yellow"


def _value_lines(shape: Sequence[int], flat: Sequence[complex]) -> Iterator[str]:
    """Yields the shape, and then a line for each row along the last axis."""
    cells = [str(value) if isinstance(value, int) else f"{value:.7g}" for value in flat]
    width = max(map(len, cells), default=0)
    row_length = max(shape[-1], 1) if shape else 1
    yield f"shape {show_shape(shape)}"
    for start in range(0, len(cells), row_length):
        yield " ".join(cell.rjust(width) for cell in cells[start : start + row_length])


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent="  ", subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )


def _doubts(result: Result) -> list[str]:
    return [f"Note: {doubt}." for doubt in result.timing.doubts] if result.timing else []


def _declarations(result: Result) -> list[str]:
    """Returns the header's lines that make a pass easier, which every report must name."""
    lines = []
    if plan := result.case.plan:
        if plan.contract.assume:
            lines.append(f"assumes {', '.join(sorted(plan.contract.assume))}")
        if plan.contract.compute or plan.contract.has_short_fp8_sums:
            lines.append(f"computes in {plan.contract.compute or result.case.problem.compute_type(plan.contract)}")
    return lines


def _table(titles: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    from tabulate import tabulate

    alignments = ["left" if name in _TEXT_COLUMNS else "right" for name in titles]
    return tabulate(rows, titles, disable_numparse=True, colalign=alignments)


def _is_mostly_rounding(result: Result) -> bool:
    """Returns whether a pass has a narrow output, whose own rounding takes up far more than the kernel's errors."""
    is_narrow = result.case.problem.output_type.size <= 2
    return is_narrow and result.bound_used is not None and result.bound_used < (result.error_over_bound or 0)


def _headroom(result: Result) -> str:
    if _is_mostly_rounding(result):
        dtype = result.case.problem.output_type
        return f"Apart from rounding to {dtype}, the largest error is {_error(result.bound_used)} of its bound."
    return f"The largest error is {_error(result.error_over_bound)} of its bound."


def _lines_text(lines: Lines) -> str:
    text = f"{lines.reached:,} of its {count(lines.total, 'line')} ran"
    return f"{text}, and its declarations rule out {len(lines.ruled_out):,}." if lines.ruled_out else f"{text}."


def _accuracy_row(row: Accuracy) -> list[str]:
    if not row.passed:
        outcome = "fail"
    elif row.informative:
        outcome = "pass"
    else:
        outcome = "uninformative"
    return [row.data, row.page_align, _error(row.max_error), _error(row.error_over_bound), _error(row.rms), outcome]


def _measurements(result: Result) -> list[str]:
    """Returns the cells for the verdict, the error, the time and the two rates."""
    return [result.verdict, _error(result.error_over_bound), _time(result), *_rates(result)]


def _error(value: float | None) -> str:
    if value is None:
        return "-"
    return "inf" if value >= UNBOUNDED else f"{value:.3g}"


def _time(result: Result) -> str:
    return f"{result.timing.median_us:,.1f}" if result.timing else "-"


def _rates(result: Result) -> list[str]:
    return [_rate(result.gb_per_s), _rate(result.tflops)]


def _rate(rate: float | None) -> str:
    if not rate:
        return "-"
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def _ceiling(result: Result) -> str:
    if result.ceiling is None:
        return "-"
    share, name = result.ceiling
    return f"{share:.0%} ({name})"


def _workspace(result: Result) -> str:
    plan = result.case.plan
    return bytes_text(plan.workspace) if plan and plan.workspace else "0"
