"""What comes out of a run. It holds no arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .case import Case
from .coverage import Coverage
from .errors import CompileError, DriverError, Exit
from .observation import NO_WORK, Cause, Verdict, Work
from .options import Options
from .target import Target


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
    unjudged: int = 0
    """The elements for which the reference gives NaN, or has no finite bound."""
    bound_used: float | None = None
    """If every element is right: the largest error over its bound, apart from rounding to the output type."""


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
class SourceLine:
    file: str
    line: int
    state: str
    """reached, unreached or ruled out; or nothing, if the line has no code."""
    text: str


@dataclass(frozen=True)
class Lines:
    """Which of a kernel's lines were seen to run. Each is named as "file:line"."""

    reached: int
    unreached: tuple[str, ...]
    ruled_out: tuple[str, ...]
    """They did not run either, but are there for what the header or the types exclude."""
    source: tuple[SourceLine, ...]
    """The unreached lines, with those around them."""

    @property
    def total(self) -> int:
        return self.reached + len(self.unreached) + len(self.ruled_out)


@dataclass(frozen=True)
class CheckSummary:
    """What `check` ran for one kernel and type."""

    cases: int
    launches: int
    sanitized: int
    waves: tuple[int, ...]
    seconds: float
    lines: Lines | None = None
    """After a pass, if the emulator ran any of the cases."""


@dataclass(frozen=True)
class StepOutput:
    """What a step of a chain gave."""

    shape: tuple[int, ...]
    flat: Sequence[complex] | None = None
    """The values, where they are to be shown."""


@dataclass(frozen=True)
class Result:
    case: Case
    verdict: Verdict
    reason: str = ""
    details: tuple[str, ...] = ()
    picture: tuple[str, ...] = ()
    cause: Cause = Cause.OTHER
    accuracy: tuple[Accuracy, ...] = ()
    timing: Timing | None = None
    check: CheckSummary | None = None
    not_checked: tuple[str, ...] = ()
    """Everything that was asked for and left out, each with its reason."""
    skipped: tuple[str, ...] = ()
    """The notes of `not_checked` that --require-all refuses: a type, a wave size or the sanitizer that did not run."""
    cautions: tuple[str, ...] = ()
    """The lines of a pass's `details` that say what --strict would fail."""
    failing_options: Options | None = None
    """After a failure: the case's options, narrowed to the data set and the placement that failed."""
    failed_when_fresh: bool = False
    """The failure came in a first launch, so it cannot depend on an earlier one."""
    ran_on: Target | None = None
    """The device that a cluster chose, which may have another compiler or driver than the case's."""
    command: str = ""
    """The command that repeats the result, where that is more than its one case."""
    reference_seconds: float = 0.0
    """Spent on the host, making data and judging."""
    work: Work = NO_WORK
    coverage: Coverage | None = None
    error_exit: Exit = Exit.OK
    """For the verdicts that do not fix an exit code by themselves."""
    error: type[DriverError] | None = None
    """The kind of error, where one was raised."""
    step_output: StepOutput | None = None
    is_resumed: bool = False
    """The result was read from the file that this run continues."""

    @property
    def exit(self) -> Exit:
        if self.verdict.blames_kernel:
            return Exit.WRONG
        return Exit.COULD_NOT_RUN if self.verdict is Verdict.UNSUPPORTED else self.error_exit

    @property
    def options(self) -> Options:
        """The options that give this result again."""
        return self.failing_options or self.case.options

    @property
    def target(self) -> Target:
        return self.ran_on or self.case.target

    @property
    def repeating_case(self) -> Case:
        """The case that gives this result again, with the least work."""
        return replace(self.case, options=self.options)

    @property
    def repro(self) -> str:
        return self.command or self.repeating_case.repro()

    def with_details(self, *lines: str) -> "Result":
        return replace(self, details=(*self.details, *lines))

    @property
    def did_not_compile(self) -> bool:
        """Whether the compiler refused the kernel, or the emulator cannot run its code."""
        return self.error is not None and issubclass(self.error, CompileError)

    @property
    def error_over_bound(self) -> float | None:
        return max((row.error_over_bound for row in self.accuracy if row.error_over_bound is not None), default=None)

    @property
    def bound_used(self) -> float | None:
        used = [row.bound_used for row in self.accuracy if row.bound_used is not None]
        return max(used) if used and self.verdict is Verdict.PASS else None

    @property
    def rms(self) -> float | None:
        return max((row.rms for row in self.accuracy if row.rms is not None), default=None)

    @property
    def gb_per_s(self) -> float | None:
        return self.case.cost.bytes / self.timing.median_us / 1e3 if self.timing else None

    @property
    def tflops(self) -> float | None:
        return self.case.cost.flops / self.timing.median_us / 1e6 if self.timing else None

    @property
    def ceiling(self) -> tuple[float, str] | None:
        """The share of whichever measured ceiling is nearer, and that ceiling's name."""
        if self.timing is None:
            return None
        rates = (
            (self.gb_per_s, self.timing.peak_gb_per_s, "memory"),
            (self.tflops, self.timing.peak_tflops, "compute"),
        )
        return max(((rate / peak, name) for rate, peak, name in rates if rate and peak), default=None)
