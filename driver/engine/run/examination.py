"""Reading every buffer back after a launch, and saying what is wrong with them, if anything."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ...core.buffer import Role
from ...core.observation import Finding
from ...core.result import Accuracy
from ...core.task import Attempt
from ...core.trial import Trial
from ...refs.dtypes import Array
from . import patterns
from .judge import judge
from .placement import Placed
from .status import progress


@dataclass(frozen=True)
class Examination:
    row: Accuracy
    finding: Finding | None
    outputs: Mapping[str, Array] = field(default_factory=dict)
    undefined: Mapping[str, str] = field(default_factory=dict)
    """Each kind of undefined value that the sanitizer saw the kernel read, with where it first did."""
    tolerated: tuple[Finding, ...] = ()
    """What would have been a finding under --strict."""


def examine(placed: Iterable[Placed], trial: Trial, attempt: Attempt, threads: int) -> Examination:
    """Returns how the launch came out. A write where none may be is reported before any wrong value."""
    stray_writes: list[Finding] = []
    wrong_values: list[Finding] = []
    judgements = []
    outputs = {}
    for each in placed:
        buffer, image = each.buffer, each.read_back()
        changed = each.changes(image, in_elements=buffer.role is Role.INPUT)
        if len(changed):
            stray_writes.insert(0, patterns.stray_writes(each.extent, changed))
        if buffer.role is not Role.OUTPUT:
            continue
        output, reference = each.elements(image), trial.outputs[buffer.name]
        outputs[buffer.name] = output
        show_progress = progress(f"judging {attempt.data} data")
        judgement = judge(buffer, output, trial.inputs.get(buffer.name), reference, threads, show_progress)
        judgements.append(judgement)
        if judgement.wrong is not None:
            before = None if buffer.source else each.elements(each.image)
            wrong_values.append(patterns.wrong_values(buffer, output, before, judgement.wrong, reference))

    findings = list(stray_writes)
    if wrong_values:
        findings.append(patterns.with_context(wrong_values, trial.inputs))
    worst = max(judgements, key=lambda judgement: judgement.error_over_bound)
    row = Accuracy(
        attempt.data,
        attempt.page_align,
        passed=not findings,
        informative=all(judgement.informative for judgement in judgements),
        error_over_bound=worst.error_over_bound,
        max_error=worst.max_error,
        rms=worst.rms,
        unjudged=sum(judgement.unjudged for judgement in judgements),
        bound_used=None if wrong_values else max(judgement.bound_used for judgement in judgements),
    )
    return Examination(row, findings[0] if findings else None, outputs)
