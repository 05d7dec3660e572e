"""The summary at the end of many cases: failures first, and then the totals."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..core.result import Result, Verdict
from ..core.text import count

MOST_LISTED = 20
_ORDER = (Verdict.WRONG, Verdict.FAULT, Verdict.RACE, Verdict.HANG, Verdict.ERROR, Verdict.UNSUPPORTED)


def title(result: Result) -> str:
    case = result.case
    calls = f", {case.calls:,} calls" * (case.calls > 1)
    return f"step {case.step}: " * bool(case.step) + f"{case.problem}, {case.kernel_name}{calls}"


class Tally:
    """It keeps only what it will show, however long the sweep."""

    def __init__(self) -> None:
        self._totals: Counter[Verdict] = Counter()
        self._listed: dict[Verdict, list[str]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._totals)

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            self._totals[result.verdict] += 1
            if result.exit and self._totals[result.verdict] <= MOST_LISTED:
                self._listed[result.verdict].append(f"{title(result)}: {result.reason.partition(chr(10))[0]}")

    def lines(self) -> Iterator[str]:
        for verdict in (*_ORDER, Verdict.UNVERIFIED):
            yield from (f"{verdict}: {line}" for line in self._listed[verdict])
            if self._listed[verdict] and (more := self._totals[verdict] - MOST_LISTED) > 0:
                yield f"{verdict}: and {more:,} more"
        order = (*_ORDER, Verdict.UNVERIFIED, Verdict.PASS)
        totals = ", ".join(f"{self._totals[verdict]:,} {verdict}" for verdict in order if self._totals[verdict])
        yield f"{count(self._totals.total(), 'case')}: {totals}"
