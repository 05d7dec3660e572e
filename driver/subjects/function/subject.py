"""A Python function as a subject."""

from dataclasses import dataclass

from ...core.operator import Operator
from ...core.plan import Plan
from ...core.subject import Refusal
from ...source.function import FunctionSource
from ...source.python import function_in
from ..called.discovery import Discovered, as_declared, discover
from ..called.subject import CalledSubject
from .trials import FunctionTrials


@dataclass(frozen=True)
class FunctionSubject(CalledSubject):
    def _discover(self) -> Discovered:
        source = FunctionSource(self.file, function_in(self.file), self.operator, self.target.compiled_for)
        trials = FunctionTrials(source, self.target, is_solution=self.is_solution)
        return as_declared(trials) if self.is_solution else discover(trials)

    def may_take(self, problem: Operator) -> bool:
        return True

    def plan(self, problem: Operator) -> Plan | Refusal:
        plan = super().plan(problem)
        is_for_amd = not self.target.is_gpu and self.target.vendor == "amd"
        if is_for_amd and isinstance(plan, Plan) and plan.has_kernels:
            return Refusal("with no GPU, Triton's kernels run only as they are compiled for NVIDIA, at 32 lanes")
        return plan
