"""The summary at the end of many cases: failures first, then what did not run, and then the totals."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..core.not_run import Kind, NotRun
from ..core.observation import Verdict
from ..core.result import Result
from ..core.text import count

MOST_LISTED = 20
_ORDER = (
    Verdict.WRONG,
    Verdict.FAULT,
    Verdict.RACE,
    Verdict.HANG,
    Verdict.ERROR,
    Verdict.UNSUPPORTED,
    Verdict.UNVERIFIED,
    Verdict.PASS,
)


def problem_title(result: Result) -> str:
    case = result.case
    return f"step {case.step}: {case.problem}" if case.step else str(case.problem)


def title(result: Result | NotRun) -> str:
    """Returns the problem and the kernel, and how often a log named the problem."""
    if isinstance(result, NotRun):
        text, calls = f"{result.description}, {result.kernel}", result.calls
    else:
        text, calls = f"{problem_title(result)}, {result.case.subject.name}", result.case.calls
    return f"{text}, {calls:,} calls" if calls > 1 else text


def not_run_line(item: NotRun) -> str:
    if item.verdict is Verdict.ERROR:
        return f"error: {item.reason}"
    return f"{item.label}: {item.description}: {item.reason}"


class Tally:
    """Counts verdicts. It keeps only the lines that it will show, however long the sweep is."""

    def __init__(self) -> None:
        self._totals: Counter[Verdict] = Counter()
        self._listed: dict[Verdict, list[str]] = defaultdict(list)
        self._skips = 0
        self._listed_skips: list[str] = []

    def __bool__(self) -> bool:
        """Returns whether there has been a case."""
        return bool(self._totals)

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            self._count(result)

    def add_not_run(self, item: NotRun) -> None:
        """Counts a problem as a case. An error is left out, since it is shown when it happens."""
        if item.kind is Kind.PROBLEM:
            self._count(item)
        elif item.verdict is not Verdict.ERROR:
            self._skips += 1
            if self._skips <= MOST_LISTED:
                self._listed_skips.append(not_run_line(item))

    def skip_lines(self) -> Iterator[str]:
        yield from self._listed_skips
        if self._skips > MOST_LISTED:
            yield f"skipped: and {self._skips - MOST_LISTED:,} more"

    def lines(self) -> Iterator[str]:
        for verdict in _ORDER:
            for line in self._listed[verdict]:
                yield f"{verdict}: {line}"
            if self._listed[verdict] and self._totals[verdict] > MOST_LISTED:
                yield f"{verdict}: and {self._totals[verdict] - MOST_LISTED:,} more"
        yield from self.skip_lines()
        if self._totals:
            totals = ", ".join(f"{self._totals[verdict]:,} {verdict}" for verdict in _ORDER if self._totals[verdict])
            yield f"{count(self._totals.total(), 'case')}: {totals}"

    def _count(self, result: Result | NotRun) -> None:
        self._totals[result.verdict] += 1
        if result.exit and self._totals[result.verdict] <= MOST_LISTED:
            first_line = result.reason.partition("\n")[0]
            self._listed[result.verdict].append(f"{title(result)}: {first_line}")
