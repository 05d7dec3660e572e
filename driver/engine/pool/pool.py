"""What this machine's workers and a cluster have in common: a case goes in, and a result comes out."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from ...core.case import Case
from ...core.operator import Operator
from ...core.result import Result
from ...core.target import Target
from ...core.task import Outcome, Step, Task
from ..run.execute import execute
from . import verdict

TaskFunction: TypeAlias = Callable[[Task], Outcome]

_MOST_IN_FLIGHT = 64


class PendingOutcomes(Protocol):
    def done(self) -> bool: ...
    def result(self) -> list[Outcome]: ...
    def cancel(self) -> object: ...


@dataclass(frozen=True)
class Pending:
    """Cases that are on their way."""

    cases: Sequence[Case]
    outcomes: PendingOutcomes | None
    """For those of the cases that have a plan, if any has."""

    def done(self) -> bool:
        return self.outcomes is None or self.outcomes.done()

    def cancel(self) -> None:
        if self.outcomes:
            self.outcomes.cancel()

    def result(self) -> list[Result]:
        outcomes = deque(self.outcomes.result() if self.outcomes else ())
        return [verdict.decide(case, outcomes.popleft()) if case.plan else verdict.refused(case) for case in self.cases]


class Pool(ABC):
    width: int
    """How many cases can run at once."""

    @abstractmethod
    def discover(self, backend: str) -> list[Target]:
        """Returns the back end's devices. Raises UnavailableError if there are none."""

    @abstractmethod
    def submit_tasks(self, function: TaskFunction, tasks: Sequence[Task]) -> PendingOutcomes:
        """Has one worker do the tasks in turn, so that each finds what the one before it left."""

    def prepare(self, target: Target, operator: type[Operator]) -> None:  # noqa: B027
        """Hears of work to come, so that a worker can get ready while its cases are planned."""

    def submit(self, cases: Sequence[Case]) -> Pending:
        tasks = [task_for(case) for case in cases if case.plan]
        return Pending(cases, self.submit_tasks(execute, tasks) if tasks else None)

    def run(self, case: Case) -> Result:
        return self.submit([case]).result()[0]

    def outcome_of(self, function: TaskFunction, case: Case, step: Step | None = None) -> Outcome:
        """Returns what a worker's function finds out about a case that has a plan."""
        return self.submit_tasks(function, [task_for(case, step)]).result()[0]

    def map(self, cases: Iterable[Case]) -> Iterator[Result]:
        """Yields the results in order, with several cases running at a time. Leaving the loop cancels the rest."""
        waiting: deque[Pending] = deque()
        try:
            for case in cases:
                waiting.append(self.submit([case]))
                if len(waiting) > _MOST_IN_FLIGHT or waiting[0].done():
                    yield from waiting.popleft().result()
            while waiting:
                yield from waiting.popleft().result()
        finally:
            for pending in waiting:
                pending.cancel()


def task_for(case: Case, step: Step | None = None) -> Task:
    assert case.plan
    return Task(case.id, case.problem, case.plan, case.target, case.options, step)
