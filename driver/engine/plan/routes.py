"""Choosing the emulator's second route, through NVRTC and PTX, for a kernel that its own source will not do for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ...core.case import Case
from ...core.errors import CompileError, DriverError, NotEmulatedError
from ...core.operator import Operator
from ...core.subject import Subject
from ...core.target import Target
from ..pool.pool import Pool
from ..run.execute import compile_only

_USUAL_ARCH = "sm_90"
"""Hopper has the instructions of all earlier GPUs, and the most shared memory."""
_AMD_CODE = re.compile(r'amdgcn|rocwmma|rocprim|"\s*(s|v|ds|buffer|global|flat)_\w+')


@dataclass
class Routes:
    pool: Pool
    gpu: Target | None = None
    """The NVIDIA GPU whose code is to be emulated, if there is one."""
    dry_run: bool = False
    """Nothing is compiled, and all is taken to compile."""
    _troubles: dict[Subject, DriverError | None] = field(default_factory=dict)
    _subjects: dict[Subject, Subject] = field(default_factory=dict)

    def compiles(self, case: Case) -> bool:
        """Returns False if the compiler refused the subject's first case. Its work is cached for the real run."""
        return not isinstance(self._trouble(case), CompileError)

    def through_ptx(self, case: Case, problem_for: Callable[[Subject], Operator]) -> Case | None:
        """Returns the case to run in the place of one that is refused, does not compile, or has code left out.

        Returns None if PTX is no help. A built-in solution, and a header that asks for an architecture, take that
        route only to be sanitized for a GPU.
        """
        if not may_take_ptx(case.subject) or (case.refusal and not _is_refused_for_arch(case)):
            return None
        if self.gpu is None and (case.refusal or case.subject.is_solution):
            return None
        if case.subject not in self._subjects:  # Its code is read only once.
            target = case.target.emulating(self.gpu.arch if self.gpu else _USUAL_ARCH)
            target = replace(target, toolkit=self.gpu.toolkit if self.gpu else None)
            self._subjects[case.subject] = replace(case.subject, target=target)
        subject = self._subjects[case.subject]
        other = Case.of(problem_for(subject), subject, case.options)
        return other if self._is_more_telling(other, case) else None

    def _is_more_telling(self, on_ptx: Case, from_source: Case) -> bool:
        if on_ptx.refusal:
            return False
        trouble = self._trouble(on_ptx)
        if not isinstance(trouble, CompileError):
            return trouble is None  # Any other trouble is that NVRTC is missing.
        if from_source.plan is None or from_source.plan.program is None:
            return True
        # Both compilers refuse it. NVRTC has found the real mistake if the other stopped at something of NVIDIA's.
        is_for_amd = _AMD_CODE.search(from_source.plan.program.source)
        return isinstance(self._trouble(from_source), NotEmulatedError) and not is_for_amd

    def _trouble(self, case: Case) -> DriverError | None:
        if not self.dry_run and case.subject not in self._troubles:
            self._troubles[case.subject] = self.pool.outcome_of(compile_only, case).trouble
        return self._troubles.get(case.subject)


def may_take_ptx(subject: Subject) -> bool:
    """Returns whether the subject is on the emulator that poses as NVIDIA, but as no particular GPU."""
    return subject.target.arch == "cpu" and subject.target.vendor == "nvidia"


def _is_refused_for_arch(case: Case) -> bool:
    return bool(case.refusal and case.refusal.clause and "arch" in case.refusal.clause.names())
