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

_ARCHITECTURES = ("sm_90", "sm_89", "sm_86", "sm_80", "sm_75")
"""The first that a kernel's header allows is taken. Hopper has the instructions of all the others."""
_AMD_CODE = re.compile(r'amdgcn|rocwmma|rocprim|"\s*(s|v|ds|buffer|global|flat)_\w+')


@dataclass
class Routes:
    pool: Pool
    gpu: Target | None = None
    """The NVIDIA GPU whose code is to be emulated, if there is one."""
    dry_run: bool = False
    """Nothing is compiled, and all is taken to compile."""
    _troubles: dict[Subject, DriverError | None] = field(default_factory=dict)
    _subjects: dict[tuple[Subject, str], Subject] = field(default_factory=dict)

    def compiles(self, case: Case) -> bool:
        """Returns False if the compiler refused the subject's first case. Its work is cached for the real run."""
        return not isinstance(self._trouble(case), CompileError)

    def through_ptx(self, case: Case, problem_for: Callable[[Subject], Operator]) -> Case | None:
        """Returns the case to run in the place of one that is refused, does not compile, or has code left out.

        Returns None if PTX is no help. A built-in solution takes that route only to be sanitized for a GPU.
        """
        if not may_take_ptx(case.subject) or (case.subject.is_solution and self.gpu is None):
            return None
        if case.refusal and not _is_refused_for_arch(case):
            return None
        for arch in [self.gpu.arch] if self.gpu else _ARCHITECTURES:
            subject = self._standing_in(case.subject, arch)
            other = Case.of(problem_for(subject), subject, case.options)
            if not _is_refused_for_arch(other):
                return other if self._is_more_telling(other, case) else None
        return None

    def _standing_in(self, subject: Subject, arch: str) -> Subject:
        """Returns the subject on the emulator of an architecture. Its code is read once for each."""
        target = replace(subject.target.emulating(arch), toolkit=self.gpu.toolkit if self.gpu else None)
        return self._subjects.setdefault((subject, arch), replace(subject, target=target))

    def _is_more_telling(self, on_ptx: Case, from_source: Case) -> bool:
        if on_ptx.refusal:
            return from_source.refusal is not None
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
