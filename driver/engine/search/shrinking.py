"""Finding the smallest problem that still shows a failure."""

from collections.abc import Iterable, Iterator

from ...core.case import Case
from ...core.fitting import repair, with_scalars
from ...core.operator import Operator
from ...core.result import Result
from ...core.subject import Subject
from .costs import CostModel
from .retries import Retries, repeating_options

_MOST_ROUNDS = 3
_MOST_SANITIZER_SECONDS = 1


def shrink(retries: Retries, failure: Result) -> Result:
    """Returns a failure with the same verdict on a problem that is as small and plain as could be found in time."""
    subject, options = failure.case.subject, repeating_options(failure)

    def first_that_fails(problems: Iterable[Operator]) -> Result | None:
        for problem in problems:
            if not retries.may_go_on:
                break
            result = retries.run(Case.of(problem, subject, options))
            if result.verdict is failure.verdict:
                return result
        return None

    retries.start_search()
    smallest = failure
    for _ in range(_MOST_ROUNDS):
        before = smallest
        for name in failure.case.problem.size_names:
            smallest = first_that_fails(_smaller(subject, smallest.case.problem, name)) or smallest
        for values in smallest.case.problem.simplifications():
            simpler = with_scalars(smallest.case.problem, **values)
            if simpler and simpler != smallest.case.problem:
                smallest = first_that_fails([simpler]) or smallest
        if smallest is before:
            break
    return smallest


def sanitized(retries: Retries, failure: Result) -> Result:
    """Returns the same case's failure under the sanitizer, which may see the very access behind a wrong value."""
    if failure.options.sanitize or failure.case.target.is_gpu:
        return failure
    case = Case.of(failure.case.problem, failure.case.subject, repeating_options(failure)).with_options(sanitize=True)
    if CostModel(case.problem).trial_seconds(case) > _MOST_SANITIZER_SECONDS:
        return failure
    result = retries.run(case)
    return result if result.verdict.blames_kernel else failure


def _smaller(subject: Subject, problem: Operator, name: str) -> Iterator[Operator]:
    """Yields problems that are smaller along one size. Faults begin at a power of two, or just past one."""
    current = problem.sizes()[name]
    sizes = {2**power + step for power in range(current.bit_length()) for step in (0, 1)}
    seen = {problem}
    for size in sorted(size for size in sizes if size < current):
        resized = problem.nearest({name: size}, keep=name)
        candidate = repair(subject, resized, keep=name) if resized else None
        if candidate and candidate not in seen and _total_size(candidate) < _total_size(problem):
            seen.add(candidate)
            yield candidate


def _total_size(problem: Operator) -> int:
    return sum(problem.sizes().values())
