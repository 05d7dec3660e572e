"""A launcher as a subject."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...core.acceptance import nearest_accepted
from ...core.operator import Operator
from ...core.plan import Plan
from ...core.subject import Refusal
from ...source.kernel import Kernel
from ...source.launcher import LauncherSource
from ...source.launchers import find_launcher
from ..kernel import KernelSubject
from .discovery import describe
from .trials import Trials


@dataclass(frozen=True)
class LauncherSubject(KernelSubject):
    """Its header and its parameters mean what a kernel's do. All else is learnt by calling it."""

    @cached_property
    def _source(self) -> LauncherSource:
        launcher = find_launcher(self.file)
        assert launcher
        return LauncherSource(self.file, launcher, self.operator, self.target.compiled_for)

    @cached_property
    def _trials(self) -> Trials:
        return Trials(self._source, self.target)

    @cached_property
    def _kernel(self) -> Kernel:
        return describe(self._source, self._trials)

    def plan(self, problem: Operator) -> Plan | Refusal:
        return self._trials.of(self._kernel, problem).answer

    def objections(self, problem: Operator) -> Sequence[Refusal]:
        return self._trials.objections(self._kernel, problem)

    def count_blocks(self, problem: Operator) -> int:
        """For a problem that it refuses, this counts the nearest that it takes."""
        if self.objections(problem):
            nearest = nearest_accepted(problem, lambda other: not self.objections(other), problem.size_names)
            if nearest is None:
                return 0
            problem = nearest
        recording = self._trials.of(self._kernel, problem).recording
        return recording.most_blocks if recording else 0
