"""Running many problems, several at a time, with their results in order and each subject's first failure diagnosed."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace

from ..core.case import Case
from ..core.errors import CompileError, DriverError
from ..core.not_run import NotRun
from ..core.plan import Program
from ..core.result import Result
from .pool.pool import Pending, Pool
from .search.diagnosis import diagnose, with_working_repro

_PROBLEMS_IN_FLIGHT_PER_WORKER = 2


@dataclass(frozen=True)
class _Started:
    """The cases of one problem, on their way."""

    cases: Sequence[Case]
    known: list[Result | None]
    """For each case, its result if it need not run. `pending` gives the others."""
    pending: Pending


@dataclass
class Sweep:
    pool: Pool
    recall: Callable[[Case], Result | None] = lambda case: None
    """Gives the result of a case that need not run."""
    awaiting: Callable[[str], None] = lambda what: None
    """Is told what the sweep is waiting for."""
    diagnoses: bool = True
    whole_command: str = ""
    """The command that runs the whole sweep, for a failure that nothing shorter repeats."""
    _keeps_state: dict[str, bool] = field(default_factory=dict)
    """For each subject that has failed, whether its first failure needed an earlier launch."""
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
                if isinstance(started, _Started):
                    started.pending.cancel()

    def _start(self, cases: Sequence[Case]) -> _Started:
        known = [self.recall(case) or self._known_compile_error(case) for case in cases]
        unknown = [case for case, result in zip(cases, known, strict=True) if result is None]
        return _Started(cases, known, self.pool.submit(unknown))

    def _known_compile_error(self, case: Case) -> Result | None:
        if case.plan and case.plan.program and (earlier := self._compile_errors.get(case.plan.program)):
            return replace(earlier, case=case)
        return None

    def _finish(self, started: _Started | NotRun) -> list[Result] | NotRun:
        if isinstance(started, NotRun):
            return started
        if not _is_ready(started):
            self.awaiting(f"{started.cases[0].problem}, {started.cases[0].subject.name}")
        fresh = deque(started.pending.result())
        for result in fresh:
            if result.error is CompileError and result.case.plan and result.case.plan.program:
                self._compile_errors[result.case.plan.program] = result
        results = [known or self._with_diagnosis(fresh.popleft()) for known in started.known]
        return sorted(results, key=_rank)

    def _with_diagnosis(self, result: Result) -> Result:
        """Returns the result. A failure gets a command that repeats it, and a subject's first one is diagnosed too."""
        if not result.verdict.blames_kernel:
            return result
        name = result.case.subject.name
        if name in self._keeps_state:
            return with_working_repro(self.pool, result, self.whole_command) if self._keeps_state[name] else result
        self.awaiting("looking for the smallest failure")
        look_into = diagnose if self.diagnoses else with_working_repro
        result = look_into(self.pool, result, self.whole_command)
        self._keeps_state[name] = not result.failed_when_fresh
        return result


def _is_ready(started: _Started | NotRun) -> bool:
    return isinstance(started, NotRun) or started.pending.done()


def _rank(result: Result) -> tuple[bool, float]:
    """Returns a key that sorts the fastest first, then those with no time in their own order, and failures last."""
    return bool(result.exit), result.timing.median_us if result.timing else math.inf
