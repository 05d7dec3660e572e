"""Result files as one HTML page, which needs no script and nothing from elsewhere."""

import html
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..core.result import Verdict
from ..core.text import count, printable
from . import charts
from .charts import Point
from .reading import Record, described, number_in

MOST_LISTED = 200
_ERRORS_SHOWN = (1e-4, 1e4)

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>hipdriver report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2rem; border-bottom: 1px solid #ddd } h3 { font-size: 1rem; margin-bottom: .3rem }
td, th { text-align: left; padding: .1rem 1.5rem .1rem 0; overflow-wrap: anywhere } svg { width: 100%; height: auto }
pre { background: #f5f5f5; padding: .5rem; margin: .3rem 0; white-space: pre-wrap; overflow-wrap: anywhere }
p { margin: .3rem 0 } .command { user-select: all } .bad { color: #b3261e } .good { color: #1b6e2d }
</style></head><body>
<h1>hipdriver report</h1>"""


@dataclass
class _Device:
    throughput: dict[tuple[str, bool], list[Point]] = field(default_factory=lambda: defaultdict(list))
    """By operator, and by whether it is measured in arithmetic or in bytes."""
    roofline: list[Point] = field(default_factory=list)
    bandwidth: float = 0.0
    peaks: dict[str, float] = field(default_factory=dict)


class Report:
    def __init__(self, records: Iterable[Record]) -> None:
        self.totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._failures: list[Record] = []
        self._unrun: list[Record] = []
        self._devices: dict[str, _Device] = defaultdict(_Device)
        self._errors: list[Point] = []
        for record in records:
            self._add(record)

    def _add(self, record: Record) -> None:
        verdict, problem = Verdict(record["verdict"]), record.get("problem")
        is_emulated = record["device"] == "cpu"
        device = "cpu (emulated)" if is_emulated else str(record.get("device_model") or record["device"])
        self.totals[record["kernel"], device][verdict] += 1
        listed = self._failures if verdict.blames_kernel else self._unrun
        if verdict not in (Verdict.PASS, Verdict.UNVERIFIED) and len(listed) <= MOST_LISTED:
            listed.append(record)

        dtype = str(problem.get("dtype")) if isinstance(problem, dict) else ""
        series, size = f"{record['kernel']} {dtype}", number_in(record, "cost", "bytes")
        if size and record.get("error_over_bound") is not None:
            error = min(max(number_in(record, "error_over_bound") or 0, _ERRORS_SHOWN[0]), _ERRORS_SHOWN[1])
            self._errors.append(Point(series, size, error))
        if size and (time := number_in(record, "time_us")):
            own, flops = self._devices[device], number_in(record, "cost", "flops")
            is_arithmetic = record["op"] == "gemm" and flops is not None
            point = Point(series, flops, flops / time / 1e6) if flops and is_arithmetic else None
            own.throughput[record["op"], is_arithmetic].append(point or Point(series, size, size / time / 1e3))
            own.roofline += [Point(series, flops / size, flops / time / 1e6)] if flops else []
            own.bandwidth = max(own.bandwidth, number_in(record, "timing", "peak_gb_per_s") or 0)
            if is_arithmetic and (peak := number_in(record, "timing", "peak_tflops")):
                own.peaks[{"bf16": "f16", "c64": "f32", "c128": "f64"}.get(dtype, dtype)] = peak

    def html(self) -> str:
        return "\n".join([_HEAD, *self._summary(), *self._lists(), *self._charts(), "</body></html>\n"])

    def _summary(self) -> Iterator[str]:
        totals = sum(self.totals.values(), Counter[str]())
        yield f"<p>{count(totals.total(), 'case')}: {_tally(totals)}</p>"
        yield "<table><tr><th>Kernel</th><th>Device</th><th>Verdicts</th></tr>"
        for (kernel, device), own in self.totals.items():
            yield f"<tr><td>{_text(kernel)}</td><td>{_text(device)}</td><td>{_tally(own)}</td></tr>"
        yield "</table>"

    def _lists(self) -> Iterator[str]:
        for heading, records in (("Failures", self._failures), ("Not run", self._unrun)):
            yield from [f"<h2>{heading}</h2>"] * bool(records)
            for record in records[:MOST_LISTED]:
                yield f'<h3><span class="bad">{record["verdict"]}</span> {_text(described(record))}</h3>'
                yield f"<p>{_text(record.get('reason', ''))}</p>"
                if isinstance(details := record.get("details"), list) and details:
                    yield f"<pre>{_text(chr(10).join(map(str, details)))}</pre>"
                yield f'<pre class="command">{_text(record.get("repro", ""))}</pre>'
            yield from [f"<p>Only the first {MOST_LISTED} are shown.</p>"] * (len(records) > MOST_LISTED)

    def _charts(self) -> Iterator[str]:
        for name, device in self._devices.items():
            yield f"<h2>Throughput on {_text(name)}</h2>"
            for (op, is_arithmetic), points in device.throughput.items():
                yield f"<h3>{_text(op)}</h3>"
                yield charts.scatter(points, *(("operations", "TFLOP/s") if is_arithmetic else ("bytes moved", "GB/s")))
            if device.roofline:
                yield f"<h2>Roofline on {_text(name)}</h2>"
                roofs = [charts.roofs(device.bandwidth, device.peaks)] if device.bandwidth else []
                yield "<p>The ceilings were measured on this device.</p>" if roofs else "<p>It has no ceilings.</p>"
                yield charts.scatter(device.roofline, "operations per byte", "TFLOP/s", *roofs)
        if self._errors:
            yield "<h2>Error over bound</h2>"
            yield "<p>The worst element of each case. Above 1 is wrong; 16-bit outputs near 1 by rounding alone."
            yield "Values beyond {:g} and {:g}, exact results among them, are drawn there.</p>".format(*_ERRORS_SHOWN)
            yield charts.scatter(self._errors, "bytes moved", "error / bound", charts.limit)


def _tally(totals: Counter[str]) -> str:
    order = sorted(Verdict, key=lambda verdict: (not verdict.blames_kernel, verdict is Verdict.PASS))
    styles = {verdict: "bad" if verdict.blames_kernel else "good" * (verdict is Verdict.PASS) for verdict in order}
    return ", ".join(f'<span class="{styles[each]}">{totals[each]:,} {each}</span>' for each in order if totals[each])


def _text(value: object) -> str:
    return html.escape(printable(str(value)))
