"""An operator's `host` method. It gets copies of the inputs as NumPy arrays, and returns the outputs."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..core.observation import Observation
from ..core.operator import Operator
from ..core.plan import Conditions, DeviceTensor, Plan, Runnable
from ..core.references import by_output
from ..core.subject import Subject
from ..core.target import Target
from ..core.trial import Contract


@dataclass(frozen=True)
class HostFunction(Subject):
    @property
    def name(self) -> str:
        return "host"

    def plan(self, problem: Operator) -> Plan:
        return _HostPlan()


@dataclass(frozen=True)
class _HostPlan(Plan):
    def load(self, problem: Operator, target: Target, *, sanitize: bool) -> Runnable:
        return _HostCall(problem)


class _HostCall(Runnable):
    def __init__(self, problem: Operator) -> None:
        self._problem = problem

    def run(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions) -> Observation:
        inputs = [tensors[name].read() for name in self._problem.input_axes]
        host = self._problem.user_method("host")
        if conditions.timeout:  # Without one there is no telling how long the user's Python may rightly take.
            conditions.expect_silence(conditions.timeout)
        outputs = self._problem.output_buffers(Contract())
        returned = by_output(host, host(*inputs), self._problem, outputs)
        for output in outputs:
            tensors[output.name].write(host.checked_array(returned[output.name], output.shape, name=output.name))
        return Observation()
