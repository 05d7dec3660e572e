"""What is sent to a worker for one case, and what comes back. Arrays never travel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..refs.dtypes import Array
from .coverage import Coverage
from .errors import DriverError
from .observation import NO_WORK, Finding, Work
from .operator import Operator
from .options import Options
from .plan import Plan
from .result import Accuracy, Timing
from .target import Target


class InputSource(Protocol):
    def load(self, seed: Sequence[int]) -> Array:
        """Returns the tensor's values. It is called in the worker."""


@dataclass(frozen=True)
class Step:
    """A task's place in a chain. Its first input is the result of the step before, which stays on the device."""

    position: int
    """From 1."""
    sources: Mapping[str, InputSource]
    """The inputs that do not come from the step before."""
    shows_values: bool = False


@dataclass(frozen=True)
class Task:
    id: str
    """The case's id, after which saved files are named."""
    problem: Operator
    plan: Plan
    target: Target
    options: Options
    step: Step | None = None


@dataclass(frozen=True)
class Attempt:
    """The conditions of one launch."""

    data: str
    page_align: str
    is_first: bool
    """No earlier launch can have left any state behind."""
    block_order: int = 0
    """As in Conditions."""


@dataclass(frozen=True)
class Outcome:
    """The evidence that a worker gathered. It is no verdict yet."""

    accuracy: tuple[Accuracy, ...] = ()
    finding: Finding | None = None
    failed_attempt: Attempt | None = None
    """The launch that the finding is about, unless that was one for timing."""
    trouble: DriverError | None = None
    """What kept the task from being finished. It says nothing about the subject."""
    notes: tuple[str, ...] = ()
    """Lines for the report, such as the names of saved files."""
    cautions: tuple[str, ...] = ()
    """What the subject did that only --strict fails."""
    timing: Timing | None = None
    work: Work = NO_WORK
    coverage: Coverage | None = None
    reference_seconds: float = 0.0
    values: Sequence[complex] | None = None
    """A step's flat result, where it is to be shown."""
    has_short_fp8_sums: bool = False
    """As in the contract that the subject was held to."""
    is_rounding: bool = False
    """The answer of a task that asks whether the subject's errors behave like rounding errors."""
    target: Target | None = None
    """The device that really ran the task, where a cluster chose it."""
