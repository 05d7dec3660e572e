"""Choosing the order in which the emulator runs a launch's blocks, and finding out whether a failure comes from it."""

import contextlib
import zlib
from collections.abc import Callable
from dataclasses import replace

from ...core.errors import DriverError
from ...core.observation import Cause, Verdict
from ...core.plan import IN_ORDER, Runnable
from ...core.task import Attempt, Task
from .examination import Examination

_MOST_OPERATIONS = 2**24
"""Flops and bytes. A larger problem is worth all the host's cores, and an order of its own would have only one."""
_IN_ORDER_ONE_IN = 5
_CAUSES = (
    "It passes when each block runs to its end before the next one starts. "
    "Look for an update that is split between two atomics, or for a block that counts on another being ahead of it."
)


def block_order(task: Task, data: str) -> int:
    """Returns the order of a data set's blocks, as Conditions has it."""
    cost = task.problem.cost()
    if task.target.is_gpu or task.options.sanitize or cost.flops + cost.bytes > _MOST_OPERATIONS:
        return 0
    counts = [buffer.count for buffer in task.problem.buffers()]
    seed = zlib.crc32(repr((task.options.seed, data, counts)).encode())
    return seed if seed % _IN_ORDER_ONE_IN else IN_ORDER


def blame_block_order(
    failure: Examination, attempt: Attempt, runnable: Runnable, rerun: Callable[[Attempt], Examination]
) -> Examination:
    """Returns the failure, with its finding amended if the same launch passes with its blocks in order."""
    finding = failure.finding
    if attempt.block_order <= IN_ORDER or finding is None or finding.verdict is not Verdict.WRONG:
        return failure
    if finding.cause is not Cause.OTHER:
        return failure

    def passes(attempt: Attempt) -> bool:
        runnable.reset()  # Or what an earlier launch has left behind could make the difference.
        return rerun(attempt).finding is None

    # The kernel is already known to be wrong, and trouble in these further runs must not hide that.
    with contextlib.suppress(DriverError, OSError, MemoryError):
        if passes(replace(attempt, block_order=IN_ORDER)) and not passes(attempt):
            reason = f"the result depends on the order of the blocks or their atomics; {finding.reason}"
            details = (_CAUSES, *finding.details)
            return replace(failure, finding=replace(finding, reason=reason, details=details, cause=Cause.BLOCK_ORDER))
    return failure
