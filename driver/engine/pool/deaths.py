"""What a worker's death says about the subject, if anything."""

import signal

from ...core.errors import UnavailableError
from ...core.observation import Finding, Verdict
from ...core.signals import CRASH_SIGNALS
from ...core.target import Target
from ...core.task import Outcome
from ...devices.diagnostics import describe_amd_fault
from ..run.status import COMPILE_SECONDS
from .worker import WorkerLost

_SHOWN_LINES = 5


def classify_worker_death(lost: WorkerLost, target: Target) -> Outcome:
    """Returns a finding if the subject was running and brought the worker down itself, and otherwise trouble."""
    status = lost.status
    last_lines = tuple(lost.last_words.splitlines()[-_SHOWN_LINES:])
    if status.is_subject_running and lost.code is None:
        reason = f"it did not return within {status.limit:.3g} s"
        finding = Finding(Verdict.HANG, reason, ("If it is only slow, raise --timeout.",))
        return Outcome(finding=finding, failed_attempt=status.attempt)
    if status.is_subject_running and target.is_gpu and lost.code == -signal.SIGABRT and lost.last_words:
        # AMD's runtime says why it aborts. The same signal from outside comes with no words.
        place = describe_amd_fault(lost.last_words, status.extents)
        finding = Finding(Verdict.FAULT, f"an access {place}" if place else "the runtime aborted", last_lines)
        return Outcome(finding=finding, failed_attempt=status.attempt)
    if status.is_subject_in_process and lost.code is not None and (lost.code >= 0 or -lost.code in CRASH_SIGNALS):
        finding = Finding(Verdict.FAULT, f"it ended its process ({lost.how})", last_lines)
        return Outcome(finding=finding, failed_attempt=status.attempt)
    return Outcome(trouble=UnavailableError(_reason(lost)), notes=last_lines)


def _reason(lost: WorkerLost) -> str:
    if lost.code in (-signal.SIGKILL, -signal.SIGTERM):
        return "the worker was killed from outside, perhaps for want of memory"
    if lost.status.is_compiling and lost.code is None:
        return f"the compiler took more than {COMPILE_SECONDS} s"
    if lost.status.is_compiling:
        return f"the compiler crashed ({lost.how})"
    return f"the worker died while {lost.status.phase} ({lost.how})"
