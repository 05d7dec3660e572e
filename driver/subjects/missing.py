"""What a case has in the place of a subject when none applies."""

from dataclasses import dataclass

from ..core.operator import Operator
from ..core.subject import Refusal, Subject


@dataclass(frozen=True)
class NoSubject(Subject):
    reason: str

    @property
    def name(self) -> str:
        return "none"

    def plan(self, problem: Operator) -> Refusal:
        return Refusal(self.reason)
