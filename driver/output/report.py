"""Result files as one HTML page, which needs no script and nothing from elsewhere. report.html is its template."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from ..core.observation import Verdict
from ..core.text import count, printable
from . import charts
from .charts import Point
from .reading import described, is_case, number_in, texts_in
from .records import Record
from .report_times import Times

MOST_LISTED = 200
_MOST_OPEN = 5
"""Of a list's entries, or of a device's charts. The others are folded away."""
_LEAST_ERROR_SHOWN = 1e-4
_LARGEST_ERROR_SHOWN = 1e4


@dataclass(frozen=True)
class _Entry:
    label: str
    title: str
    paragraphs: list[str]
    details: str
    repro: str
    source: list["_SourceLine"]


class _SourceLine(NamedTuple):
    place: str
    state: str
    text: str
    follows_a_gap: bool


@dataclass
class _Listing:
    """A section of the page that lists records, up to a limit."""

    entries: list[_Entry] = field(default_factory=list)
    total: int = 0

    def add(self, record: Record, label: str, paragraphs: list[str], details: Iterable[str] = ()) -> None:
        self.total += 1
        if self.total <= MOST_LISTED:
            repro, source = str(record.get("repro", "")), _source(record)
            self.entries.append(_Entry(label, described(record), paragraphs, "\n".join(details), repro, source))


@dataclass(frozen=True, slots=True)
class _TimedCase:
    series: str
    bytes: float
    flops: float
    time_us: float

    @property
    def gb_per_s(self) -> float:
        return self.bytes / self.time_us / 1e3

    @property
    def tflops(self) -> float:
        return self.flops / self.time_us / 1e6


@dataclass
class _Device:
    """The timings from one model of device."""

    cases: dict[str, list[_TimedCase]] = field(default_factory=lambda: defaultdict(list))
    """By operator."""
    times: Times = field(default_factory=Times)
    roofline: list[Point] = field(default_factory=list)
    bandwidth: float = 0.0
    peaks: dict[float, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    """Each ceiling that was measured in TFLOP/s, with the names of the types that share it."""

    def add(self, record: Record, case: _TimedCase, dtype: str) -> None:
        self.cases[record["op"]].append(case)
        self.times.add(record, case.time_us)
        if case.flops:
            self.roofline.append(Point(case.series, case.flops / case.bytes, case.tflops))
        self.bandwidth = max(self.bandwidth, number_in(record, "timing", "peak_gb_per_s") or 0)
        peak = number_in(record, "timing", "peak_tflops")
        if peak and case.flops > case.bytes and not any(dtype in names for names in self.peaks.values()):
            self.peaks[peak][dtype] = None

    def throughput_charts(self) -> Iterator[tuple[str, str]]:
        """Yields each operator with its chart: in TFLOP/s if it does more operations than it moves bytes."""
        for op, cases in self.cases.items():
            by_bytes = cases
            if sum(case.flops for case in cases) > sum(case.bytes for case in cases):
                by_bytes = [case for case in cases if not case.flops]
                points = [Point(case.series, case.flops, case.tflops) for case in cases if case.flops]
                yield op, charts.scatter(points, "operations", "TFLOP/s")
            if by_bytes:
                points = [Point(case.series, case.bytes, case.gb_per_s) for case in by_bytes]
                yield op, charts.scatter(points, "bytes moved", "GB/s")

    def roofline_chart(self) -> str:
        peaks = {", ".join(names): peak for peak, names in self.peaks.items()}
        roofs = charts.roofs(self.bandwidth, peaks) if self.bandwidth else None
        return charts.scatter(self.roofline, "operations per byte", "TFLOP/s", roofs)


class Report:
    def __init__(self, records: Iterable[Record]) -> None:
        self.is_empty = True
        self._totals: dict[tuple[str, str], Counter[Verdict]] = defaultdict(Counter)
        """By kernel and device."""
        self._failures = _Listing()
        self._not_run = _Listing()
        self._skips = _Listing()
        self._not_checked = _Listing()
        self._notes_of_cases: Counter[tuple[str, str]] = Counter()
        self._first_notes: dict[tuple[str, str], tuple[str, str]] = {}
        """A kernel's first note stands for all that agree with it up to the colon."""
        self._devices: dict[str, _Device] = defaultdict(_Device)
        self._errors: list[Point] = []
        self._seen_skips: set[tuple[str, str]] = set()
        for record in records:
            self.is_empty = False
            if is_case(record):
                self._add_case(record)
            else:
                self._add_skip(record)

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            finalize=_printable_value,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        all_totals = sum(self._totals.values(), Counter[Verdict]())
        error_chart = ""
        if self._errors:
            error_chart = charts.scatter(self._errors, "bytes moved", "error / bound", charts.bound_line)
        return environment.get_template("report.html").render(
            cases=count(all_totals.total(), "case"),
            all_totals=all_totals,
            totals=self._totals,
            verdict_order=sorted(Verdict, key=lambda verdict: (not verdict.blames_kernel, verdict is Verdict.PASS)),
            listings={
                "Failures": self._failures,
                "Not checked": self._not_checked,
                "Not run": self._not_run,
                "Skipped files and lines, and errors": self._skips,
            },
            notes_of_cases=self._notes_of_cases.most_common(MOST_LISTED),
            most_open=_MOST_OPEN,
            devices=self._devices,
            error_chart=error_chart,
            least_error=_LEAST_ERROR_SHOWN,
            largest_error=_LARGEST_ERROR_SHOWN,
        )

    def _add_skip(self, record: Record) -> None:
        """Lists a skip or an error once, though every shard of a sweep reports it."""
        reason = str(record.get("reason", ""))
        if (record["id"], reason) not in self._seen_skips:
            self._seen_skips.add((record["id"], reason))
            self._skips.add(record, "error" if record["verdict"] == Verdict.ERROR else "skipped", [reason])

    def _add_case(self, record: Record) -> None:
        verdict = Verdict(record["verdict"])
        device = "cpu (emulated)" if record["device"] == "cpu" else str(record.get("device_model") or record["device"])
        self._totals[record["kernel"], device][verdict] += 1

        reason = str(record.get("reason") or "")
        if verdict.blames_kernel:
            self._failures.add(record, verdict, [reason], texts_in(record, "details"))
        elif verdict in (Verdict.UNSUPPORTED, Verdict.ERROR) or (verdict is Verdict.UNVERIFIED and reason):
            self._not_run.add(record, verdict, [reason], texts_in(record, "details"))
        if notes := texts_in(record, "check", "not_checked"):
            self._not_checked.add(record, "", [f"Not checked: {note}" for note in notes])
        elif notes := texts_in(record, "not_checked"):  # A sweep may have the same ones for thousands of cases.
            for note in notes:
                kind = record["kernel"], note.partition(": ")[0]
                self._notes_of_cases[self._first_notes.setdefault(kind, (record["kernel"], note))] += 1

        size = number_in(record, "cost", "bytes")
        if size is None:
            return
        problem = record.get("problem")
        dtype = str(problem.get("dtype")) if isinstance(problem, dict) else ""
        series = f"{record['kernel']} {dtype}"
        if record.get("error_over_bound") is not None:
            key = "error_over_bound" if record.get("bound_used") is None else "bound_used"
            error = number_in(record, key) or 0
            self._errors.append(Point(series, size, min(max(error, _LEAST_ERROR_SHOWN), _LARGEST_ERROR_SHOWN)))
        if time_us := number_in(record, "time_us"):
            flops = number_in(record, "cost", "flops") or 0
            self._devices[device].add(record, _TimedCase(series, size, flops, time_us), dtype)


def _source(record: Record) -> list[_SourceLine]:
    """Returns the lines around those that a check never ran. A file may have been edited, so nothing is assumed."""
    found: Any = record
    for key in ("check", "lines", "source"):
        found = found.get(key) if isinstance(found, dict) else None
    lines, expected = [], None
    for each in found if isinstance(found, list) else ():
        if isinstance(each, dict) and isinstance(number := each.get("line"), int):
            file = each.get("file")
            is_apart = expected not in (None, (file, number))
            lines.append(_SourceLine(f"{file}:{number}", str(each.get("state")), str(each.get("text")), is_apart))
            expected = file, number + 1
    return lines


def _printable_value(value: object) -> object:
    """Spells out control characters in text. Markup is a subclass of str, and is left as it is."""
    return printable(value) if type(value) is str else value
