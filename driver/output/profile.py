"""Where a log's time goes: each problem's calls times its time."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..core.kernel_file import TORCH_SOLUTION
from ..core.result import Result
from ..core.text import count

TOP_LINES = 10
_ROW = "{:>6} {:>12} {:>9}  {}"


class Profile:
    """It keeps only the lines that it will show, however long the log is."""

    def __init__(self) -> None:
        self._us: dict[str, float] = defaultdict(float)
        self._calls: Counter[str] = Counter()
        """Both by operator."""
        self._top: list[tuple[float, int, str]] = []
        """A heap of the total microseconds, the calls and the title."""
        self._left_out = 0
        self._is_emulated = False
        self._is_scaled = False

    def add(self, results: Sequence[Result], *, is_scaled: bool = False) -> None:
        """Counts one problem, with the time of its best result. PyTorch's counts only where there is no other."""
        ours = [each for each in results if each.timing and not each.exit and each.case.subject.name != TORCH_SOLUTION]
        best = (ours or results)[0]
        case = best.case
        if best.timing is None or best.exit:
            self.leave_out(case.calls)
            return
        total = case.calls * best.timing.median_us
        self._us[case.problem.op] += total
        self._calls[case.problem.op] += case.calls
        self._is_emulated |= best.timing.cache == "emulated"
        self._is_scaled |= is_scaled
        heapq.heappush(self._top, (total, case.calls, f"{case.problem}, {case.subject.name}"))
        if len(self._top) > TOP_LINES:
            heapq.heappop(self._top)

    def leave_out(self, calls: int) -> None:
        """Counts calls that have no time."""
        self._left_out += calls

    def lines(self) -> Iterator[str]:
        """Yields the table, or nothing if nothing was timed."""
        if not any(self._us.values()):
            return
        yield ""
        yield f"Where the time goes, as calls times median time{self._caveats()}:"
        yield _ROW.format("share", "ms", "calls", "operator")
        for op, us in sorted(self._us.items(), key=lambda item: item[1], reverse=True):
            yield self._row(us, self._calls[op], op)
        yield self._row(sum(self._us.values()), self._calls.total(), "all")
        yield _ROW.format("share", "ms", "calls", "top lines")
        for us, calls, title in sorted(self._top, reverse=True):
            yield self._row(us, calls, title)

    def _caveats(self) -> str:
        caveats = []
        if self._is_emulated:
            caveats.append("emulated: not a GPU's time")
        if self._is_scaled:
            caveats.append("scaled down: not the log's sizes")
        if self._left_out:
            caveats.append(f"without {count(self._left_out, 'call')} not timed")
        return f" ({'; '.join(caveats)})" if caveats else ""

    def _row(self, us: float, calls: int, title: str) -> str:
        return _ROW.format(f"{us / sum(self._us.values()):.1%}", f"{us / 1000:,.3f}", f"{calls:,}", title)
