"""The report's tables of times: where they go, and ours beside the peer's."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..core.kernel_file import TORCH_SOLUTION
from .profile import TOP_LINES
from .reading import number_in
from .records import Record


class Share(NamedTuple):
    title: str
    calls: int
    ms: float
    share: float


class Rivalry(NamedTuple):
    title: str
    problems: int
    our_ms: float
    peer_ms: float
    ratio: float
    """The geometric mean of the peer's time over ours."""


@dataclass(slots=True)
class _Problem:
    op: str
    description: str
    calls: int
    kernel: str = TORCH_SOLUTION
    our_us: float | None = None
    """The fastest but for the peer."""
    peer_us: float | None = None

    @property
    def total_ms(self) -> float:
        return self.calls * (self.our_us or self.peer_us or 0) / 1000


class Times:
    """The times of one model of device. Each problem counts once, as often as a log called it."""

    def __init__(self) -> None:
        self._problems: dict[str, _Problem] = {}

    def add(self, record: Record, time_us: float) -> None:
        description = str(record.get("description") or record["id"])
        calls = max(int(number_in(record, "calls") or 1), 1)
        problem = self._problems.setdefault(description, _Problem(record["op"], description, calls))
        if record["kernel"] == TORCH_SOLUTION:
            problem.peer_us = min(time_us, problem.peer_us or time_us)
        elif problem.our_us is None or time_us < problem.our_us:
            problem.our_us, problem.kernel = time_us, record["kernel"]

    def by_operator(self) -> list[Share]:
        """Returns each operator's share, the largest first, or nothing if there is only one problem."""
        groups = _by_operator(self._problems.values()) if len(self._problems) > 1 else {}
        return self._shares(groups.items())

    def top_lines(self) -> list[Share]:
        lines = ((f"{each.description}, {each.kernel}", [each]) for each in self._problems.values())
        return self._shares(lines)[:TOP_LINES]

    def beside_the_peer(self) -> list[Rivalry]:
        """Returns a row for each operator, from the problems on which both were timed."""
        return [_rivalry(op, problems) for op, problems in _by_operator(self._paired()).items()]

    def furthest_behind(self) -> list[Rivalry]:
        """Returns the problems on which most time is lost to the peer."""
        rows = (_rivalry(f"{each.description}, {each.kernel}", [each]) for each in self._paired())
        return sorted((row for row in rows if row.ratio < 1), key=lambda row: row.peer_ms - row.our_ms)[:TOP_LINES]

    def _paired(self) -> list[_Problem]:
        return [each for each in self._problems.values() if each.our_us and each.peer_us]

    def _shares(self, groups: Iterable[tuple[str, list[_Problem]]]) -> list[Share]:
        whole = sum(each.total_ms for each in self._problems.values()) or 1
        shares = []
        for title, problems in groups:
            ms = sum(each.total_ms for each in problems)
            shares.append(Share(title, sum(each.calls for each in problems), ms, ms / whole))
        return sorted(shares, key=lambda share: share.ms, reverse=True)


def _by_operator(problems: Iterable[_Problem]) -> dict[str, list[_Problem]]:
    groups = defaultdict(list)
    for problem in problems:
        groups[problem.op].append(problem)
    return groups


def _rivalry(title: str, problems: list[_Problem]) -> Rivalry:
    pairs = [(each.calls, each.our_us, each.peer_us) for each in problems if each.our_us and each.peer_us]
    our_ms = sum(calls * ours for calls, ours, _ in pairs) / 1000
    peer_ms = sum(calls * peers for calls, _, peers in pairs) / 1000
    ratio = statistics.geometric_mean(peers for *_, peers in pairs) / statistics.geometric_mean(
        ours for _, ours, _ in pairs
    )
    return Rivalry(title, len(pairs), our_ms, peer_ms, ratio)
