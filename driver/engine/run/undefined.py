"""Finding out whether a failure comes from a value that the kernel never set, by running it again with zeros there."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ...core.errors import DriverError
from ...core.observation import Cause, Finding, Verdict
from ...core.plan import Runnable
from .examination import Examination

_MOST_SUSPECTS = 3


def blame_undefined_values(
    failure: Examination, runnable: Runnable, poison: int, rerun: Callable[[Runnable, int], Examination]
) -> Examination:
    """Returns the failure, with its finding amended if it depends on an undefined value.

    `poison` is what shared memory held. `rerun` runs the same trial with a given runnable and poison.
    """
    finding = failure.finding
    if finding is None or finding.verdict not in (Verdict.WRONG, Verdict.FAULT):
        return failure
    # The kernel is already known to be wrong, and trouble in these further runs must not hide that.
    with contextlib.suppress(DriverError, OSError, MemoryError):
        if failure.undefined and _differ(rerun(runnable, 0), failure):
            return replace(failure, finding=_blame_reads(finding, failure.undefined))
        zeroed = runnable.with_zeroed_locals()
        if zeroed is None:
            return failure
        with_zeros = rerun(zeroed, poison)
        if _differ(with_zeros, failure):
            # The twin also has fresh global variables. One more run shows that they did not make the difference.
            runnable.reset()
            if _differ(with_zeros, rerun(runnable, poison)):
                return replace(failure, finding=_blame_local(finding, runnable.suspect_locals()))
    return failure


def _differ(one: Examination, other: Examination) -> bool:
    """Returns whether two runs came out differently. Rows are compared as text so that a NaN equals a NaN."""
    return repr(one.row) != repr(other.row) or one.finding != other.finding


def _blame_reads(finding: Finding, undefined: Mapping[str, str]) -> Finding:
    lines = [line for line in undefined.values() if line]
    details = [f"It is first read at {' and '.join(lines)}."] if lines else []
    return _blame(finding, " or on ".join(undefined), details)


def _blame_local(finding: Finding, suspects: Sequence[tuple[str, str]]) -> Finding:
    details = ["The outcome changes when local variables start at zero. The sanitizer fills them with nonsense."]
    if suspects:
        named = [f"'{name}' at {line}" for name, line in suspects[:_MOST_SUSPECTS]]
        details.insert(0, f"The compiler suspects {' and '.join(named)}.")
    return _blame(finding, "a local variable that was never set", details)


def _blame(finding: Finding, what: str, details: Sequence[str]) -> Finding:
    return replace(
        finding,
        reason=f"the result depends on {what}; {finding.reason}",
        details=(*details, *finding.details),
        cause=Cause.UNDEFINED_VALUE,
    )
