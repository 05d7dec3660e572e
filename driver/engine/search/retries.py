"""Running variations of a failure, within a limit of time."""

import time
from dataclasses import replace

from ...core.case import Case
from ...core.observation import Verdict
from ...core.options import Options
from ...core.result import Result
from ..pool.pool import Pool

SECONDS = 5
"""For each search: one for a smaller failure, and one for advice."""
_MOST_GPU_FAULTS = 5
"""Each costs a new worker."""


def repeating_options(failure: Result) -> Options:
    """Returns the options with which the failure's own command would run, but with no timing and nothing saved."""
    return replace(failure.options, time=False, verify=True, save=None, share_reference=False, fresh=True)


class Retries:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._gpu_faults = 0
        self._deadline = 0.0

    def start_search(self) -> None:
        self._deadline = time.monotonic() + SECONDS

    @property
    def may_go_on(self) -> bool:
        return self._gpu_faults < _MOST_GPU_FAULTS and time.monotonic() < self._deadline

    def run(self, case: Case) -> Result:
        """Returns the case's result. A failure keeps all the data sets that ran, if there were several."""
        result = self.pool.run(case)
        if case.target.is_gpu and result.verdict in (Verdict.FAULT, Verdict.HANG):
            self._gpu_faults += 1
        return result if result.failed_when_fresh else replace(result, failing_options=None)
