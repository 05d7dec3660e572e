"""Finding out whether a failure comes from a value that the kernel never set, by running it again with zeros there."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ...core.errors import DriverError
from ...core.result import Cause, Finding, Verdict
from ...devices.base import Device, Module
from .examination import Aftermath

_MOST_SUSPECTS = 3


def blame_undefined_values(
    failure: Aftermath,
    undefined: Mapping[str, str],
    device: Device,
    module: Module,
    poison: int,
    rerun: Callable[[Module, int], Aftermath],
) -> Aftermath:
    """Returns the failure, with its finding amended if it depends on an undefined value.

    `undefined` is what the sanitizer saw the kernel read while shared memory held `poison`. `rerun` runs the same
    trial with a given module and poison.
    """
    finding = failure.finding
    if finding is None or finding.verdict not in (Verdict.WRONG, Verdict.FAULT):
        return failure
    # The kernel is already known to be wrong, and trouble in these further runs must not hide that.
    with contextlib.suppress(DriverError, OSError, MemoryError):
        if undefined and _differ(rerun(module, 0), failure):
            return replace(failure, finding=_blame_reads(finding, undefined))
        zeroed = device.with_zeroed_locals(module)
        if zeroed is None:
            return failure
        with_zeros = rerun(zeroed, poison)
        # The twin also has fresh global variables. The last run shows that they are not what made the difference.
        if _differ(with_zeros, failure) and _differ(with_zeros, rerun(device.reload(module), poison)):
            return replace(failure, finding=_blame_local(finding, device.suspect_locals(module)))
    return failure


def _differ(one: Aftermath, other: Aftermath) -> bool:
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
