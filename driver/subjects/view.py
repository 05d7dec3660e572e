"""An operator whose output lies within its first input. Nothing runs: what is tested is the shape rule's strides."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..core.observation import Observation
from ..core.operator import Operator
from ..core.plan import Conditions, DeviceTensor, Plan, Runnable
from ..core.subject import Subject
from ..core.target import Target


@dataclass(frozen=True)
class View(Subject):
    @property
    def name(self) -> str:
        return "view"

    def plan(self, problem: Operator) -> Plan:
        return _ViewPlan()


@dataclass(frozen=True)
class _ViewPlan(Plan):
    def load(self, problem: Operator, target: Target, *, sanitize: bool) -> Runnable:
        return _Nothing()


class _Nothing(Runnable):
    def run(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions) -> Observation:
        return Observation()
