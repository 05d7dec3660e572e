"""Making sure that a failure's command fails again.

A worker keeps a program loaded from case to case, as the user's own process would. So a kernel that leaves state
behind, such as a counter in a `__device__` variable, can fail in a case that passes when it runs alone.
"""

from collections.abc import Iterator
from dataclasses import replace

from ...core.case import Case
from ...core.fitting import with_scalars
from ...core.operator import Operator
from ...core.result import Result
from ..pool.pool import Pool

_LONE_RUNS = 2
"""A case that fails in only some runs has a race, and is not to be taken for one that needs an earlier launch."""
_HINT = "Look for state that outlives a launch, such as a __device__ variable that is never reset."


def reproduce(pool: Pool, failure: Result, whole_command: str) -> Result:
    """Returns the failure with options or a command that repeat it in a new process, and says which launch it needs.

    `whole_command` is the one that found the failure. It is named if nothing shorter fails again.
    """
    if failure.failed_when_fresh:
        return failure
    alone = failure.repeating_case.with_options(fresh=True, threads=None, save=None, share_reference=False)
    if failure.failing_options:  # It failed while it was verified, so there is no need to time it.
        alone = alone.with_options(time=False)
    for _ in range(_LONE_RUNS):
        if pool.run(alone).verdict.blames_kernel:
            return replace(failure, failed_when_fresh=True)

    for earlier_data in _earlier_data_sets(alone):
        data = (*earlier_data, *alone.options.data)
        if pool.run(alone.with_options(data=data)).verdict.blames_kernel:
            launch = f"an earlier launch of the same problem, on {' and '.join(earlier_data)} data"
            failure = failure.with_details(f"It passes as a first launch, and fails after {launch}. {_HINT}")
            return replace(failure, failing_options=replace(failure.options, data=data))

    for earlier_problem in _nearby_problems(alone.problem):
        earlier = Case.of(earlier_problem, alone.subject, alone.options)
        flags = _flags_for_both(earlier, alone)
        if earlier.plan and flags:
            _, second = pool.submit([earlier, alone.with_options(fresh=False)]).result()
            if second.verdict.blames_kernel:
                launch = f"an earlier launch at {earlier_problem.shape_text()}"
                failure = failure.with_details(f"It passes as a first launch, and fails after {launch}. {_HINT}")
                return replace(failure, command=failure.repeating_case.repro(flags))

    note = "It passes when it runs alone, so it depends on the launches before it, or on timing. "
    return replace(failure.with_details(note + _HINT), command=whole_command)


def _earlier_data_sets(case: Case) -> list[tuple[str, ...]]:
    """Returns the lists of data sets to try in front of the case's own: one other, and then all the others."""
    others = tuple(name for name in case.usable_data() if name not in case.options.data)
    return list(dict.fromkeys([others[:1], others])) if others else []


def _nearby_problems(problem: Operator) -> Iterator[Operator]:
    """Yields problems that differ in one size, by enough to change the number of blocks."""
    for name, size in problem.sizes().items():
        for other in dict.fromkeys((2 * size + 1, 1, size + 1, 8 * size + 257)):
            if other != size and (nearby := with_scalars(problem, **{name: other})):
                yield nearby


def _flags_for_both(first: Case, second: Case) -> list[str] | None:
    """Returns flags that run the two problems in turn, if they differ only in a size, which takes a list."""
    first_words, second_words = first.problem_flags(), second.problem_flags()
    if len(first_words) != len(second_words):
        return None
    differing = [at for at, word in enumerate(first_words) if word != second_words[at]]
    size_flags = [field.flags[0] for field in second.problem.declared_fields.values() if field.is_size]
    if len(differing) != 1 or first_words[differing[0] - 1] not in size_flags:
        return None
    (at,) = differing
    return [*second_words[:at], f"{first_words[at]},{second_words[at]}", *second_words[at + 1 :]]
