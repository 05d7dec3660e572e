"""The report's charts, as SVG text."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..core.errors import UnavailableError
from ..core.text import printable

try:
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, LogLocator
except ImportError as error:
    raise UnavailableError(
        f"a report needs matplotlib, which comes with hipdriver's 'report' extra ({error})"
    ) from None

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


@dataclass(frozen=True, slots=True)
class Point:
    series: str
    x: float
    y: float


def scatter(points: Iterable[Point], x: str, y: str, extra: Callable[[Axes], None] = lambda axes: None) -> str:
    """Both axes are logarithmic."""
    series: dict[str, list[Point]] = defaultdict(list)
    for point in points:
        series[point.series].append(point)
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type, unused-ignore]
        figure = Figure((9.5, 3), layout="constrained")
        axes = figure.subplots()
        axes.set(xscale="log", yscale="log", xlabel=x, ylabel=y)
        for order, (name, members) in enumerate(series.items()):
            kept = _thinned(members)
            label = f" {printable(name)[-60:]}" if order < MOST_SERIES else None  # A leading _ would hide it.
            marker = _MARKERS[order % len(_MARKERS)]
            axes.plot([each.x for each in kept], [each.y for each in kept], marker, ms=4, alpha=0.75, label=label)
        extra(axes)
        for axis in (axes.xaxis, axes.yaxis):
            low, high = axis.get_view_interval()
            steps = (1,) if high > 300 * low else (1, 2, 5) if high > 4 * low else range(1, 10)
            axis.set_major_locator(LogLocator(subs=tuple(steps)))
            axis.set_major_formatter(EngFormatter() if high > 1e5 else "{x:g}")
            axis.set_minor_formatter("")
        figure.legend(loc="outside right upper", frameon=False, fontsize=8)
        figure.savefig(
            text := io.StringIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return re.sub(r' xmlns(:\w+)?="[^"]*"', "", text.getvalue()[text.getvalue().index("<svg") :], count=2)


def _thinned(points: Sequence[Point]) -> list[Point]:
    """An even share, but always with the highest."""
    return [*points[:: -(-len(points) // MOST_POINTS)], max(points, key=lambda point: point.y)]


def roofs(bandwidth: float, peaks: dict[str, float]) -> Callable[[Axes], None]:
    """`bandwidth` is in GB/s, and `peaks` in TFLOP/s."""

    def draw(axes: Axes) -> None:
        ridges = [peak * 1000 / bandwidth for peak in peaks.values()]
        low, high = axes.get_xlim()
        low, high = min([low, *ridges]) / 2, max([high, *ridges]) * 2
        end = max(ridges, default=high)
        axes.plot(
            [low, end],
            [low * bandwidth / 1000, end * bandwidth / 1000],
            "k",
            lw=1,
            label=f"copy, {bandwidth:,.0f} GB/s",
        )
        for (name, peak), ridge in zip(peaks.items(), ridges, strict=True):
            axes.plot([ridge, high], [peak, peak], "k", lw=1)
            axes.annotate(f"{printable(name)}: {peak:,.0f}", (high, peak), ha="right", va="bottom", fontsize=8)

    return draw


def limit(axes: Axes) -> None:
    axes.axhline(1, color="#b3261e", lw=1, label="the bound")
