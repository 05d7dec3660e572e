"""The report's charts, as SVG text."""

import io
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator

from ..core.text import printable

MOST_SERIES = 20
MOST_POINTS = 2000
"""Of one series. More would only make the page heavy."""

_STYLE = {
    "svg.fonttype": "none",  # Text stays text, which the browser draws.
    "svg.hashsalt": "hipdriver",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e4e4e4",
    "axes.axisbelow": True,
}
_MARKERS = "osD^vP"
_SIZE_IN_INCHES = (9.5, 3)
_LONGEST_LABEL = 60
_LARGEST_PLAIN_NUMBER = 1e5


@dataclass(frozen=True, slots=True)
class Point:
    series: str
    x: float
    y: float


def scatter(points: Iterable[Point], x_label: str, y_label: str, overlay: Callable[[Axes], None] | None = None) -> str:
    """Returns a chart with two logarithmic axes. `overlay` draws further lines on it."""
    series: dict[str, list[Point]] = defaultdict(list)
    for point in points:
        series[point.series].append(point)
    svg = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type, unused-ignore]
        # The browser draws the text with its own fonts, so a letter that matplotlib's font lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        # A chart with a single value has its axis widened, which is what we want.
        warnings.filterwarnings("ignore", "Attempting to set identical low and high")
        figure = Figure(_SIZE_IN_INCHES, layout="constrained")
        axes = figure.subplots()
        axes.set(xscale="log", yscale="log", xlabel=x_label, ylabel=y_label)
        for position, (name, members) in enumerate(series.items()):
            _plot_series(axes, position, name, _thinned(members))
        if overlay:
            overlay(axes)
        _set_ticks(axes.xaxis)
        _set_ticks(axes.yaxis)
        figure.legend(loc="outside right upper", frameon=False, fontsize=8)
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    # Inside a page, the XML declaration and the two namespaces are not needed.
    element = svg.getvalue()[svg.getvalue().index("<svg") :]
    return re.sub(r' xmlns(:\w+)?="[^"]*"', "", element, count=2)


def _plot_series(axes: Axes, position: int, name: str, points: Sequence[Point]) -> None:
    label = None
    if position < MOST_SERIES:
        label = f" {printable(name)[-_LONGEST_LABEL:]}"  # matplotlib hides a label that starts with an underscore.
    marker = _MARKERS[position % len(_MARKERS)]
    axes.plot([point.x for point in points], [point.y for point in points], marker, ms=4, alpha=0.75, label=label)


def _set_ticks(axis: Axis) -> None:
    """Labels more values in each decade the shorter the axis is, so that it always has a few."""
    low, high = axis.get_view_interval()
    if high > 300 * low:
        steps = [1]
    elif high > 4 * low:
        steps = [1, 2, 5]
    else:
        steps = list(range(1, 10))
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(EngFormatter() if high > _LARGEST_PLAIN_NUMBER else "{x:g}")
    axis.set_minor_formatter("")


def _thinned(points: Sequence[Point]) -> list[Point]:
    """Returns about MOST_POINTS of the points, evenly spaced, and always the highest."""
    step = math.ceil(len(points) / MOST_POINTS)
    return [*points[::step], max(points, key=lambda point: point.y)]


def roofs(bandwidth: float, peaks: dict[str, float]) -> Callable[[Axes], None]:
    """Returns the overlay of a roofline chart. `bandwidth` is in GB/s, and `peaks` in TFLOP/s."""
    terabytes_per_s = bandwidth / 1000

    def draw(axes: Axes) -> None:
        ridges = [peak / terabytes_per_s for peak in peaks.values()]
        left, right = axes.get_xlim()
        left = min([left, *ridges]) / 2
        right = max([right, *ridges]) * 2
        slope = [left, max(ridges, default=right)]
        axes.plot(slope, [x * terabytes_per_s for x in slope], "k", lw=1, label=f"copy, {bandwidth:,.0f} GB/s")
        for (name, peak), ridge in zip(peaks.items(), ridges, strict=True):
            axes.plot([ridge, right], [peak, peak], "k", lw=1)
            axes.annotate(f"{printable(name)}: {peak:,.0f}", (right, peak), ha="right", va="bottom", fontsize=8)

    return draw


def bound_line(axes: Axes) -> None:
    axes.axhline(1, color="#b3261e", lw=1, label="the bound")
