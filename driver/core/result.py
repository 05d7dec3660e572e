"""What comes out of a run. It holds no arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from .case import Case
from .errors import DriverError, Exit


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


@dataclass(frozen=True)
class Finding:
    """Why a kernel is not right."""

    verdict: Verdict
    reason: str
    details: tuple[str, ...] = ()
    picture: tuple[str, ...] = ()
    """A small map of where the output is wrong."""
    cause: Cause = Cause.OTHER


@dataclass(frozen=True)
class Accuracy:
    """How one data set came out."""

    data: str
    page_align: str
    passed: bool
    informative: bool = True
    """False if a kernel that computes nothing would have passed too."""
    error_over_bound: float | None = None
    max_error: float | None = None
    rms: float | None = None


@dataclass(frozen=True)
class Timing:
    median_us: float
    spread: float
    """Half the interquartile range, over the median."""
    samples: int
    settled: bool
    cache: str
    """cold, warm or emulated."""
    wall_us: float
    """The host's time for one sample."""
    peak_gb_per_s: float | None = None
    peak_tflops: float | None = None
    doubts: Sequence[str] = ()
    """Why the time may mislead."""


@dataclass(frozen=True)
class Work:
    """What the sanitizer counted in one trial: a measure of cost that, unlike time, is the same on every run."""

    accesses: int
    switches: int


NO_WORK = Work(0, 0)


@dataclass(frozen=True)
class Coverage:
    """What `check` ran for one kernel and type."""

    cases: int
    launches: int
    sanitized: int
    waves: tuple[int, ...]
    seconds: float
    not_checked: tuple[str, ...]
    """Everything that was left out, each with its reason."""
    skipped: tuple[str, ...] = ()
    """The notes of `not_checked` that --require-all refuses: a type, a wave size or the sanitizer that did not run."""


@dataclass(frozen=True)
class Values:
    """What a step of a chain gave."""

    shape: tuple[int, ...]
    flat: Sequence[complex] | None = None
    """Only where they are to be shown."""


@dataclass(frozen=True)
class Result:
    case: Case
    """After a failure, it is narrowed to the data set and placement that failed."""
    verdict: Verdict
    reason: str = ""
    details: tuple[str, ...] = ()
    picture: tuple[str, ...] = ()
    accuracy: tuple[Accuracy, ...] = ()
    timing: Timing | None = None
    coverage: Coverage | None = None
    command: str = ""
    """The command that repeats it, where that is more than its one case."""
    reference_seconds: float = 0.0
    """Spent on the host, making data and judging."""
    work: Work = NO_WORK
    error_exit: Exit = Exit.OK
    """For the verdicts that do not fix an exit code by themselves."""
    error: type[DriverError] | None = None
    """The kind of error, where one was raised."""
    values: Values | None = None
    is_resumed: bool = False
    """It was read from the file that this run continues."""

    @classmethod
    def unrun(cls, case: Case) -> "Result":
        return cls(case, Verdict.UNVERIFIED if case.plan else Verdict.UNSUPPORTED, case.refusal)

    @property
    def exit(self) -> Exit:
        if self.verdict.blames_kernel:
            return Exit.WRONG
        return Exit.COULD_NOT_RUN if self.verdict is Verdict.UNSUPPORTED else self.error_exit

    @property
    def repro(self) -> str:
        return self.command or self.case.repro()

    @property
    def error_over_bound(self) -> float | None:
        return max((row.error_over_bound for row in self.accuracy if row.error_over_bound is not None), default=None)

    @property
    def rms(self) -> float | None:
        return max((row.rms for row in self.accuracy if row.rms is not None), default=None)

    @property
    def gb_per_s(self) -> float | None:
        return self.case.problem.cost().bytes / self.timing.median_us / 1e3 if self.timing else None

    @property
    def tflops(self) -> float | None:
        return self.case.problem.cost().flops / self.timing.median_us / 1e6 if self.timing else None

    @property
    def ceiling(self) -> tuple[float, str] | None:
        """The share of whichever measured ceiling is nearer, and its name."""
        if self.timing is None:
            return None
        rates = (
            (self.gb_per_s, self.timing.peak_gb_per_s, "memory"),
            (self.tflops, self.timing.peak_tflops, "compute"),
        )
        return max(((rate / peak, name) for rate, peak, name in rates if rate and peak), default=None)
