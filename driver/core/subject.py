"""The thing under test. Every kind answers the same questions, so the engine never asks which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .coverage import Comparison
from .expression import Expression
from .interface import Declaration
from .operator import Operator
from .plan import Plan
from .target import Target


class Obstacle(Enum):
    """Why a subject does not run a problem."""

    DECLARED = "its parameters or its header rule the problem out"
    REFUSED = "its own code refuses the problem"
    LIMIT = "its launch, or one of its arguments, is past a limit"
    TALL_GRID = "its grid has more than 65,535 blocks along y or z"


@dataclass(frozen=True)
class Refusal:
    text: str
    obstacle: Obstacle = Obstacle.DECLARED
    clause: Expression | None = None
    """The condition that is false, if that is the cause."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """The value of every name that the clause may use."""
    missing: str = ""
    """The parameter that the subject would need, if that is the cause."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Subject(ABC):
    """One implementation of an operator, as it is on one target. It lives in the driver, and sends workers a Plan.

    Only `name` and `plan` are required. The defaults describe a subject that takes every problem and has no source.
    """

    operator: type[Operator]
    target: Target

    @property
    @abstractmethod
    def name(self) -> str:
        """What reports call it."""

    @abstractmethod
    def plan(self, problem: Operator) -> Plan | Refusal:
        """Returns all that a worker needs to run it on this problem, or why it cannot run."""

    @property
    def is_solution(self) -> bool:
        """Whether it is one of the operator's own, as opposed to one that the user brought."""
        return True

    @property
    def variant(self) -> str:
        """The defines that make it one of `tune`'s candidates, if it is one."""
        return ""

    @property
    def code_hash(self) -> str:
        """Changes whenever the code that it runs does."""
        return ""

    def flags(self) -> list[str]:
        """Returns the words that choose it in an operator's command."""
        return []

    def check_words(self) -> list[str]:
        """Returns the words that choose it in `hipdriver check`."""
        return self.flags() if self.is_solution else self.flags()[1:]

    def forms(self) -> list[dict[str, Any]]:
        """Returns the field values of each form of problem that it takes, the most usual first."""
        return [{}]

    def may_take(self, problem: Operator) -> bool:
        """Returns False if a quick look shows that it does not take the problem here."""
        return True

    def objections(self, problem: Operator) -> Sequence[Refusal]:
        """Returns what its declarations or its own checks have against the problem. Limits are left to `plan`."""
        return ()

    def knows(self, scalar: str) -> bool:
        """Returns whether the scalar can affect what it does."""
        return True

    def count_blocks(self, problem: Operator) -> int:
        """Returns the blocks in its largest launch, even for a problem that it refuses, or 0 if that is unknown."""
        return 0

    def comparisons(self, problem: Operator) -> Mapping[str, Comparison]:
        """Returns what it compares on the host as it plans a problem, named as in `Coverage`."""
        return {}

    def without_declarations(self) -> "Subject | None":
        """Returns the same subject, but taking what its header rules out; or None if that rules out nothing."""
        return None

    def possible_declarations(self, problem: Operator) -> Sequence[Declaration]:
        """Returns the lines that could make it right, if it fails on this problem."""
        return ()

    def with_declaration(self, line: str) -> "Subject | None":
        """Returns the same subject with one more header line, or None if it cannot have that line."""
        return None
