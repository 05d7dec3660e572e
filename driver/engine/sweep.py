"""Running many problems, several at a time, with their results in order and each kernel's first failure diagnosed."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace

from ..core.case import Case, KernelFile
from ..core.errors import CompileError, DriverError
from ..core.not_run import NotRun
from ..core.plan import Program
from ..core.result import Result
from .pool.runner import Pending, Pool
from .search.diagnosis import Diagnosis

_PROBLEMS_IN_FLIGHT_PER_WORKER = 2


@dataclass(frozen=True)
class _Started:
    """The cases of one problem, on their way."""

    cases: Sequence[Case]
    known: list[Result | None]
    """For each case, its result if it need not run. `pending` gives the others."""
    pending: Pending | None


@dataclass
class Sweep:
    pool: Pool
    recall: Callable[[Case], Result | None] = lambda case: None
    """Gives the result of a case that need not run."""
    awaiting: Callable[[str], None] = lambda what: None
    """Is told what the sweep is waiting for."""
    diagnose: bool = True
    _diagnosed: set[KernelFile] = field(default_factory=set)
    _compile_errors: dict[Program, Result] = field(default_factory=dict)

    def run(self, problems: Iterable[Sequence[Case]]) -> Generator[list[Result], None, None]:
        """Yields each problem's results, the fastest first. Only a few are in flight, so memory stays flat."""
        for outcome in self.run_among_others(problems):
            if not isinstance(outcome, NotRun):
                yield outcome

    def run_among_others(
        self, problems: Iterable[Sequence[Case] | NotRun]
    ) -> Generator[list[Result] | NotRun, None, None]:
        """Does as `run`, and yields each problem that cannot be run in its place among the results."""
        waiting: deque[_Started | NotRun] = deque()
        most_in_flight = _PROBLEMS_IN_FLIGHT_PER_WORKER * self.pool.width
        try:
            try:
                for problem in problems:
                    waiting.append(problem if isinstance(problem, NotRun) else self._start(problem))
                    while waiting and (len(waiting) > most_in_flight or _is_ready(waiting[0])):
                        yield self._finish(waiting.popleft())
            except (DriverError, OSError):  # The results of what was started before the error are still wanted.
                while waiting:
                    yield self._finish(waiting.popleft())
                raise
            while waiting:
                yield self._finish(waiting.popleft())
        finally:
            for started in waiting:
                if isinstance(started, _Started) and started.pending:
                    started.pending.cancel()

    def _start(self, cases: Sequence[Case]) -> _Started:
        known = [self.recall(case) or self._result_without_running(case) for case in cases]
        unknown = [case for case, result in zip(cases, known, strict=True) if result is None]
        return _Started(cases, known, self.pool.submit(unknown) if unknown else None)

    def _result_without_running(self, case: Case) -> Result | None:
        """Returns the result of a case that no kernel takes, or whose code has already failed to compile."""
        if case.plan is None:
            return Result.unrun(case)
        if earlier := self._compile_errors.get(case.plan.program):
            return replace(earlier, case=case)
        return None

    def _finish(self, started: _Started | NotRun) -> list[Result] | NotRun:
        if isinstance(started, NotRun):
            return started
        if not _is_ready(started):
            self.awaiting(f"{started.cases[0].problem}, {started.cases[0].kernel_name}")
        fresh = deque(started.pending.result() if started.pending else ())
        for result in fresh:
            if result.case.plan and result.error is CompileError:
                self._compile_errors[result.case.plan.program] = result
        results = [known or self._with_diagnosis(fresh.popleft()) for known in started.known]
        return sorted(results, key=_rank)

    def _with_diagnosis(self, result: Result) -> Result:
        """Returns the result, with its smallest failing case and advice if it is its kernel's first failure."""
        kernel = result.case.kernel
        if not (self.diagnose and result.verdict.blames_kernel) or kernel is None or kernel in self._diagnosed:
            return result
        self._diagnosed.add(kernel)
        self.awaiting("looking for the smallest failure")
        try:
            return Diagnosis(self.pool, result).annotated()
        except (DriverError, OSError) as error:  # The kernel is wrong all the same.
            return replace(result, details=(*result.details, f"No smaller failure could be looked for: {error}"))


def _is_ready(started: _Started | NotRun) -> bool:
    return isinstance(started, NotRun) or started.pending is None or started.pending.done()


def _rank(result: Result) -> tuple[bool, float]:
    """Returns a key that sorts the fastest first, then those with no time in their own order, and failures last."""
    return bool(result.exit), result.timing.median_us if result.timing else math.inf
