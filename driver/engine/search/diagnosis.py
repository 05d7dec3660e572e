"""Making a failure useful: a command that repeats it, the smallest problem that shows it, and advice."""

from dataclasses import replace
from pathlib import Path

from ...core.errors import DriverError
from ...core.observation import Verdict
from ...core.result import Result
from ..pool.pool import Pool
from .advice import advise
from .reproducing import reproduce
from .retries import Retries
from .shrinking import sanitized, shrink


def diagnose(
    pool: Pool, failure: Result, whole_command: str, *, shrink_in_place: bool = False, save: Path | None = None
) -> Result:
    """Returns the failure with all that could be found out about it. No trouble on the way hides the failure.

    With `shrink_in_place`, the smallest failure takes the place of the one that was found, as `check` wants. Otherwise
    the problem is the user's own, and the smallest one is only named.
    """
    failure = with_working_repro(pool, failure, whole_command)
    retries = Retries(pool)
    try:
        if _can_be_varied(failure):
            smallest = shrink(retries, failure)
            if shrink_in_place:
                smallest = sanitized(retries, smallest)
            advice = advise(retries, failure, smallest)
            failure = _in_place_of(failure, smallest) if shrink_in_place else _with_smallest(failure, smallest)
            if advice:
                failure = replace(failure, reason=f"{failure.reason}. {advice}")
        if save and failure.case.plan:
            failure = _saved(pool, failure, save)
    except (DriverError, OSError) as error:
        return failure.with_details(f"No smaller failure could be looked for: {error}")
    return failure


def with_working_repro(pool: Pool, failure: Result, whole_command: str) -> Result:
    """Returns the failure with a command that has been seen to fail again, if that can be found out."""
    try:
        return reproduce(pool, failure, whole_command)
    except (DriverError, OSError) as error:
        return failure.with_details(f"It could not be run again: {error}")


def _can_be_varied(failure: Result) -> bool:
    """Returns whether one quick launch shows the failure. Each run of a hang would take the whole time-out."""
    return failure.failed_when_fresh and failure.case.plan is not None and failure.verdict is not Verdict.HANG


def _in_place_of(failure: Result, smallest: Result) -> Result:
    if smallest.case.problem == failure.case.problem:
        return smallest
    return smallest.with_details(f"Shrunk from {failure.case.problem.shape_text()}.")


def _with_smallest(failure: Result, smallest: Result) -> Result:
    if smallest.case.problem == failure.case.problem:
        return failure
    return failure.with_details(f"Smallest that still fails: {smallest.case.problem.shape_text()}.")


def _saved(pool: Pool, failure: Result, folder: Path) -> Result:
    """Runs the failure once more for --save, and returns it with the line that names the file, or says why not."""
    again = pool.run(failure.repeating_case.with_options(save=folder, fresh=True))
    if again.verdict is Verdict.ERROR:
        return failure.with_details(f"After that: {again.reason}.")
    return failure.with_details(*again.details[-1:])
