"""Counting the optional problems of a sweep that cannot run here."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from ..core.errors import NoMemoryError
from ..core.not_run import Kind, NotRun
from ..core.observation import Verdict
from ..core.operator import Operator
from ..core.result import Result
from ..core.text import count


class Why(Enum):
    """Each value follows "conv lines"."""

    TOO_LARGE = "too large for the CPU"
    NO_KERNEL = "that no kernel takes"
    NO_VERDICT = "that cannot be judged here"


@dataclass
class _Group:
    remark: str
    problems: int = 0
    calls: int = 0


class Skips:
    """A log has hundreds of such problems, so there is one record for each operator and reason."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, Why], _Group] = {}

    def add(self, problem: Operator, calls: int, why: Why, detail: str = "") -> None:
        remark = "--scale-down runs each smaller" if why is Why.TOO_LARGE else f"the first is {problem}: {detail}"
        group = self._groups.setdefault((problem.op, why), _Group(remark))
        group.problems += 1
        group.calls += calls

    def has(self, why: Why) -> bool:
        return any(its_why is why for _, its_why in self._groups)

    def records(self) -> Iterator[NotRun]:
        for (op, why), group in self._groups.items():
            reason = f"{count(group.problems, 'problem')} in {count(group.calls, 'call')}; {group.remark}"
            yield NotRun.skipped(Kind.INPUT, f"{op} lines {why.value}", reason, calls=group.calls)


def why_skipped(result: Result) -> Why | None:
    """Returns why this result of an optional problem is only a skip, or None if it counts."""
    if result.case.refusal and result.verdict is Verdict.UNSUPPORTED:
        return Why.NO_KERNEL
    proves_nothing = result.verdict is Verdict.UNVERIFIED and result.exit
    if result.verdict is Verdict.UNSUPPORTED or result.error is NoMemoryError or proves_nothing:
        return Why.NO_VERDICT
    return None
