"""An operator's `host` method. It gets copies of the inputs as NumPy arrays, and returns the output."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..core.observation import Observation
from ..core.operator import Operator
from ..core.plan import Conditions, DeviceTensor, Plan, Runnable
from ..core.subject import Subject
from ..core.target import Target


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
        output = tensors[self._problem.output_name]
        host = self._problem.user_method("host")
        if conditions.timeout:  # Without one there is no telling how long the user's Python may rightly take.
            conditions.expect_silence(conditions.timeout)
        output.write(host.checked_array(host(*inputs), output.extent.buffer.shape))
        return Observation()
