"""Results for people: one problem in full, several solutions ranked, or a line for each of many."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from ..core.fields import show_shape
from ..core.result import Result, Verdict
from ..core.text import bytes_text, count, printable
from ..refs.accuracy import UNBOUNDED
from .tally import Tally, title
from .writer import Context, Writer

MOST_FAILURES_SHOWN = 5
_WIDTH = 80
_CACHE_NOTES = {"cold": "cold L2", "warm": "warm L2", "emulated": "emulated: not a GPU's time"}


class TableWriter(Writer):
    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        self._tally = Tally()
        self._failures: dict[tuple[str, Verdict], Result] = {}

    def add(self, results: Sequence[Result]) -> None:
        if self.context.many:
            self._rows(results)
        elif len(results) > 1:
            self._ranking(results)
        elif results[0].verdict is not Verdict.ERROR:  # Its message has gone to standard error.
            self.say(*[""] * bool(self._tally))
            (self._checked if results[0].coverage else self._whole)(results[0])
        self._tally.add(results)

    def finish(self) -> None:
        failures = sorted(self._failures.values(), key=lambda result: not result.verdict.blames_kernel)
        for result in failures[:MOST_FAILURES_SHOWN]:
            self.say("")
            self._verdict(result, title(result))
        if self.context.many and self._tally:
            self.say("", *self._tally.lines())
        super().finish()

    def _whole(self, result: Result) -> None:
        case = result.case
        self.say(str(case.problem), f"{case.kernel_name} on {case.target}", *_declarations(result))
        if result.accuracy:
            rows = [
                [
                    row.data,
                    row.page_align,
                    *map(_error, (row.max_error, row.error_over_bound, row.rms)),
                    _outcome(row.passed, row.informative),
                ]
                for row in result.accuracy
            ]
            self.say("", _table(["data", "guard page", "max error", "error/bound", "rms", "result"], rows))
        if timing := result.timing:
            row = [_time(result), f"{timing.spread:.1%}", timing.samples, *_rates(result), _ceiling(result)]
            notes = [_CACHE_NOTES[timing.cache]]
            notes += [f"{timing.wall_us:,.0f} µs of wall time each"] * self.context.wall
            self.say("", _table(["median µs", "spread", "samples", "GB/s", "TFLOP/s", "of ceiling"], [row]))
            self.say(f"({'; '.join(notes)}; data and reference took {result.reference_seconds:.2f} s)")
            self.say(*_doubts(result))
        self.say("")
        self._verdict(result, "")

    def _checked(self, result: Result) -> None:
        case, coverage = result.case, result.coverage
        assert coverage
        if result.verdict is not Verdict.PASS:
            self._verdict(
                result, f"{case.kernel_name} on {case.target}", f"{case.problem}, {case.options.data[0]} data"
            )
            self.say(*[f"  {count(coverage.cases, 'case')} passed before it."] * bool(coverage.cases))
        else:
            self._headline(result.verdict, f"{case.kernel_name}, {case.problem.form_text()}, on {case.target.name}")
            waves = " and ".join(map(str, coverage.waves))
            summary = (
                f"{count(coverage.cases, 'case')} ({coverage.sanitized} sanitized) and {coverage.launches:,} data sets "
                f"at wave {waves}, in {coverage.seconds:.1f} s. "
                f"The largest error is {_error(result.error_over_bound)} of its bound."
            )
            self.say(*_wrapped(summary), *(f"  {line}" for line in _declarations(result)))
        self.say(*(line for note in coverage.not_checked for line in _wrapped(f"Not checked: {note}")))

    def _ranking(self, results: Sequence[Result]) -> None:
        self.say(*[""] * bool(self._tally), str(results[0].case.problem), f"on {results[0].case.target}", "")
        rows = [
            [
                result.case.kernel_name,
                result.verdict,
                _error(result.error_over_bound),
                _time(result),
                *_rates(result),
                _workspace(result),
            ]
            for result in results
        ]
        self.say(_table(["kernel", "verdict", "error/bound", "µs", "GB/s", "TFLOP/s", "workspace"], rows))
        self.say(*{f"({_CACHE_NOTES[result.timing.cache]})" for result in results if result.timing})
        self.say(*(f"{result.case.kernel_name} {line}" for result in results for line in _declarations(result)))
        self.say(*(f"{result.case.kernel_name}: {line}" for result in results for line in _doubts(result)))
        self._note_failures(results)

    def _rows(self, results: Sequence[Result]) -> None:
        layout = "{:<11} {:>11} {:>10} {:>7} {:>7}  {}"
        if not self._tally:
            case = results[0].case
            self.say(
                f"on {case.target}",
                *_declarations(results[0]),
                "",
                layout.format("verdict", "error/bound", "µs", "GB/s", "TFLOP/s", "case"),
            )
        for result in results:
            what = title(result)
            self.say(
                layout.format(result.verdict, _error(result.error_over_bound), _time(result), *_rates(result), what)
            )
            self.say(*(f"{'':12}{line}" for line in _doubts(result)))
            if result.values and result.values.flat is not None:
                self.say("", *_grid(result.values.shape, result.values.flat))
        self._note_failures(results)

    def _note_failures(self, results: Sequence[Result]) -> None:
        """One of each kind for each kernel is shown in full at the end."""
        for result in results:
            if result.verdict.blames_kernel or (result.reason and not self.context.many):
                self._failures.setdefault((result.case.kernel_name, result.verdict), result)

    def _verdict(self, result: Result, heading: str, *lead: str) -> None:
        self._headline(result.verdict, heading)
        reason = [result.reason[0].upper() + result.reason[1:] + "."] if result.reason else []
        self.say(
            *(f"  {line}" for line in lead), *(line for text in (*reason, *result.details) for line in _wrapped(text))
        )
        self.say(*(f"  {line}" for line in result.picture))
        if result.verdict.blames_kernel:
            self.say(*(f"  {line}" for line in _declarations(result) if heading), "  Reproduce:", f"    {result.repro}")

    def _headline(self, verdict: Verdict, heading: str) -> None:
        word = verdict.upper()
        if self.context.colour:
            word = f"\x1b[1;{32 if verdict is Verdict.PASS else 31 if verdict.blames_kernel else 33}m{word}\x1b[0m"
        self.stream.write(f"{word}  {printable(heading)}".rstrip() + "\n")


def _grid(shape: Sequence[int], flat: Sequence[complex]) -> Iterator[str]:
    """A line for each row along the last axis."""
    cells = [str(value) if isinstance(value, int) else f"{value:.7g}" for value in flat]
    width, length = max(map(len, cells), default=0), max([1, *shape][-1], 1)
    yield f"shape {show_shape(shape)}"
    for start in range(0, len(cells), length):
        yield " ".join(cell.rjust(width) for cell in cells[start : start + length])


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent="  ", subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )


def _doubts(result: Result) -> list[str]:
    return [f"Note: {doubt}." for doubt in result.timing.doubts] if result.timing else []


def _declarations(result: Result) -> Iterator[str]:
    """What the kernel was let off, which every report must name."""
    if plan := result.case.plan:
        if plan.contract.assume:
            yield f"assumes {', '.join(sorted(plan.contract.assume))}"
        if plan.contract.compute:
            yield f"computes in {plan.contract.compute}"


def _table(headers: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    from tabulate import tabulate

    aligns = ["left" if name in ("data", "guard page", "result", "kernel", "verdict") else "right" for name in headers]
    return tabulate(rows, headers, disable_numparse=True, colalign=aligns)


def _outcome(passed: bool, informative: bool) -> str:
    return "fail" if not passed else "pass" if informative else "uninformative"


def _error(value: float | None) -> str:
    return "-" if value is None else "inf" if value >= UNBOUNDED else f"{value:.3g}"


def _time(result: Result) -> str:
    return f"{result.timing.median_us:,.1f}" if result.timing else "-"


def _rates(result: Result) -> list[str]:
    return [
        f"{rate:,.0f}" if rate and rate >= 100 else f"{rate:.3g}" if rate else "-"
        for rate in (result.gb_per_s, result.tflops)
    ]


def _ceiling(result: Result) -> str:
    return f"{result.ceiling[0]:.0%} ({result.ceiling[1]})" if result.ceiling else "-"


def _workspace(result: Result) -> str:
    return bytes_text(result.case.plan.workspace) if result.case.plan and result.case.plan.workspace else "0"
