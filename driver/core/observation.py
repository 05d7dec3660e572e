"""What is seen of one run of a subject, apart from the values that it leaves in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from .coverage import Coverage


class Verdict(StrEnum):
    PASS = "pass"
    WRONG = "wrong"
    FAULT = "fault"
    RACE = "race"
    HANG = "hang"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    UNVERIFIED = "unverified"

    @property
    def blames_kernel(self) -> bool:
        return self in (Verdict.WRONG, Verdict.FAULT, Verdict.RACE, Verdict.HANG)


class Cause(StrEnum):
    """The kinds of failure that code has to tell apart. A finding's text is only for people."""

    OTHER = "other"
    MISALIGNED = "misaligned"
    """An access at an address that is not, or may not be, a multiple of its size."""
    UNDEFINED_VALUE = "undefined value"
    """The result depends on a value that the kernel never set, such as unwritten shared memory."""
    BLOCK_ORDER = "block order"
    """The result depends on the order in which blocks and their atomics run."""


@dataclass(frozen=True)
class Finding:
    """Evidence that a subject is not right."""

    verdict: Verdict
    reason: str
    details: tuple[str, ...] = ()
    picture: tuple[str, ...] = ()
    """A small map of where the output is wrong."""
    cause: Cause = Cause.OTHER

    def with_details(self, *lines: str) -> "Finding":
        return replace(self, details=(*self.details, *lines))


class KernelFailure(Exception):
    """The subject faulted, raced or hung."""

    def __init__(self, finding: Finding, coverage: Coverage | None = None) -> None:
        super().__init__(finding.reason)
        self.finding = finding
        self.coverage = coverage
        """Up to the failure."""


@dataclass(frozen=True)
class Work:
    """What was counted in one run: a measure of cost that, unlike time, is the same on every run."""

    accesses: int
    switches: int
    """Between the fibers of two threads."""
    reference_operations: int = 0
    """What deriving the bounds took, in operations on elements."""


NO_WORK = Work(0, 0)


@dataclass(frozen=True)
class Observation:
    """A run that ended without a fault."""

    seconds: float = 0.0
    work: Work = NO_WORK
    undefined: Mapping[str, str] = field(default_factory=dict)
    """Each kind of undefined value that the sanitizer saw the kernel read, with where it first did."""
    remarks: tuple[str, ...] = ()
    """Sentences that may explain a wrong result, if there is one."""
    tolerated: tuple[Finding, ...] = ()
    """What is a failure only under --strict."""
    coverage: Coverage | None = None
    """The emulator gives it for a run under the sanitizer."""

    @staticmethod
    def of_all(parts: Sequence["Observation"]) -> "Observation":
        """Returns the observation of a run that is made of these."""
        work = Work(sum(part.work.accesses for part in parts), sum(part.work.switches for part in parts))
        undefined = {kind: place for part in reversed(parts) for kind, place in part.undefined.items()}
        tolerated = tuple(finding for part in parts for finding in part.tolerated)
        coverage = Coverage.of_all(part.coverage for part in parts)
        return Observation(sum(part.seconds for part in parts), work, undefined, tolerated=tolerated, coverage=coverage)
