"""Many problems: several at a time and in order, each failure looked into once."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace

from ..core.case import Case, KernelFile
from ..core.errors import CompileError, DriverError
from ..core.plan import Program
from ..core.result import Result
from .diagnosis import Diagnosis
from .runner import Pending, Pool


@dataclass(frozen=True)
class _Group:
    known: list[Result | None]
    """A place for each case of one problem. The pool fills the empty ones."""
    pending: Pending | None


@dataclass
class Sweep:
    pool: Pool
    recall: Callable[[Case], Result | None] = lambda case: None
    """Gives the result of a case that need not run."""
    awaiting: Callable[[str], None] = lambda what: None
    diagnose: bool = True
    _diagnosed: set[KernelFile] = field(default_factory=set)
    _broken: dict[Program, Result] = field(default_factory=dict)

    def run(self, problems: Iterable[Sequence[Case]]) -> Generator[list[Result], None, None]:
        """Each problem's results, the fastest first. Only a few are in flight, so memory stays flat."""
        waiting: deque[tuple[Sequence[Case], _Group]] = deque()
        try:
            try:
                for cases in problems:
                    waiting.append((cases, self._begin(cases)))
                    while waiting and (len(waiting) > 2 * self.pool.width or _is_ready(waiting[0][1])):
                        yield self._finish(*waiting.popleft())
            except DriverError:  # What was begun before it is still wanted.
                while waiting:
                    yield self._finish(*waiting.popleft())
                raise
            while waiting:
                yield self._finish(*waiting.popleft())
        finally:
            for _, group in waiting:
                if group.pending:
                    group.pending.cancel()

    def _begin(self, cases: Sequence[Case]) -> _Group:
        known = [self.recall(case) or self._foregone(case) for case in cases]
        unknown = [case for case, result in zip(cases, known, strict=True) if result is None]
        return _Group(known, self.pool.submit(unknown) if unknown else None)

    def _foregone(self, case: Case) -> Result | None:
        if case.plan is None:
            return Result.unrun(case)
        broken = self._broken.get(case.plan.program)
        return broken and replace(broken, case=case)

    def _finish(self, cases: Sequence[Case], group: _Group) -> list[Result]:
        if not _is_ready(group):
            self.awaiting(f"{cases[0].problem}, {cases[0].kernel_name}")
        fresh = map(self._looked_into, group.pending.result() if group.pending else ())
        results = [result or next(fresh) for result in group.known]
        # Those without a time keep their order, with failures last.
        return sorted(results, key=lambda each: (bool(each.exit), each.timing.median_us if each.timing else math.inf))

    def _looked_into(self, result: Result) -> Result:
        case = result.case
        if case.plan and result.error is CompileError:
            self._broken[case.plan.program] = result
        is_wanted = self.diagnose and result.verdict.blames_kernel
        if not is_wanted or case.kernel is None or case.kernel in self._diagnosed:
            return result
        self._diagnosed.add(case.kernel)
        self.awaiting("looking for the smallest failure")
        return Diagnosis(self.pool, result).annotated()


def _is_ready(group: _Group) -> bool:
    return group.pending is None or group.pending.done()
