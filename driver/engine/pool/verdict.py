"""The one place that turns evidence into a verdict."""

from dataclasses import replace

from ...core import forms
from ...core.case import Case
from ...core.errors import CompileError, Exit, NotEmulatedError, UnsupportedError
from ...core.observation import Verdict
from ...core.result import Result
from ...core.subject import Obstacle
from ...core.task import Outcome
from ...core.text import count

_UNINFORMATIVE = "a kernel that computes nothing would pass this data too, so it proves nothing; add an exact data set"
_TALL_GRID_REMEDY = (
    "No GPU launches that. Fold the axis into x, or cap the grid and loop in the kernel, "
    "or declare the largest size with 'requires'."
)


def without_running(case: Case) -> Result:
    """Returns the result that --dry-run lists."""
    if case.refusal:
        return Result(case, Verdict.UNSUPPORTED, str(case.refusal))
    return Result(case, Verdict.UNVERIFIED)


def refused(case: Case) -> Result:
    """Returns the result of a case that has no plan.

    A library must take more than 65,535 tiles, so under --strict a grid that cannot be launched for that is wrong.
    """
    assert case.refusal
    if case.options.strict and case.options.verify and case.refusal.obstacle is Obstacle.TALL_GRID:
        return Result(case, Verdict.WRONG, case.refusal.text, (_TALL_GRID_REMEDY,), failed_when_fresh=True)
    return Result(case, Verdict.UNSUPPORTED, str(case.refusal))


def decide(case: Case, outcome: Outcome) -> Result:
    """Returns the result of a case that was sent to a worker. A finding outranks any trouble that came with it."""
    if case.plan and outcome.has_short_fp8_sums:
        case = replace(case, binding=replace(case.plan, contract=replace(case.plan.contract, has_short_fp8_sums=True)))
    assert case.plan
    result = _from_evidence(case, outcome)
    if case.plan.unemulated_code and (result.verdict.blames_kernel or result.error is CompileError):
        reason = f"not checked: a GPU would run {case.plan.unemulated_code}, and the emulator does not"
        return Result(case, Verdict.UNSUPPORTED, reason, (f"Without that code: {result.reason}",))
    if case.options.sanitize and not case.plan.has_kernels:
        notes = (without_kernels(case),)
        result = replace(result, not_checked=notes, skipped=notes)
    if result.verdict is Verdict.PASS:
        result = replace(result, not_checked=(*result.not_checked, *case.plan.not_checked))
    if case.target.runs_ptx and case.plan.program and "#include <hipcub/" in case.plan.program.source:
        result = replace(result, not_checked=(*result.not_checked, "hipCUB on AMD: CUB stood in for it, at 32 lanes"))
    if unjudged := _unjudged_notes(case, result):
        result = replace(result, not_checked=(*result.not_checked, *unjudged))
    return result


def without_kernels(case: Case) -> str:
    """Returns the note for a case in which the sanitizer has nothing to watch."""
    if case.plan and case.plan.calls_python:
        return f"the sanitizer: it watches only Triton's kernels, and {case.subject.name} has none"
    return f"the sanitizer: it watches only kernels, and {case.problem.op} runs as a {case.subject.name} operator"


def _unjudged_notes(case: Case, result: Result) -> list[str]:
    """Returns the outputs and the elements that the operator itself exempts."""
    assert case.plan
    notes = []
    for name in sorted(name for name in case.plan.contract.left_out if forms.asked_for(case.problem, name)):
        role = "output" if name in case.problem.output_axes else "input"
        notes.append(f"the optional {role} {name}: the kernel leaves it out")
    if result.accuracy and not case.options.strict and (share := case.problem.judged_share()) < 1:
        notes.append(f"part of the output: each data set judges about {share:.2%} of it (--strict judges all)")
    if rows := [row for row in result.accuracy if row.unjudged]:
        elements = count(sum(row.unjudged for row in rows), "element")
        names = ", ".join(row.data for row in rows)
        notes.append(f"{elements} on {names} data: the reference gives NaN there, or has no finite bound")
    return notes


def _from_evidence(case: Case, outcome: Outcome) -> Result:
    finding, trouble = outcome.finding, outcome.trouble
    result = Result(
        case,
        Verdict.PASS,
        details=outcome.notes,
        accuracy=outcome.accuracy,
        timing=outcome.timing,
        ran_on=outcome.target,
        reference_seconds=outcome.reference_seconds,
        work=outcome.work,
        coverage=outcome.coverage,
    )
    if finding:
        details = (*finding.details, *outcome.notes)
        if trouble:
            details += (f"After that: {trouble}.",)
        if attempt := outcome.failed_attempt:
            options = replace(case.options, data=(attempt.data,), page_align=attempt.page_align)
            result = replace(result, failing_options=None if case.step else options, failed_when_fresh=attempt.is_first)
        return replace(
            result,
            verdict=finding.verdict,
            reason=finding.reason,
            details=details,
            picture=finding.picture,
            cause=finding.cause,
        )
    if isinstance(trouble, NotEmulatedError):
        return Result(case, Verdict.UNSUPPORTED, f"not checked: {trouble}", error=NotEmulatedError)
    if isinstance(trouble, UnsupportedError):
        return Result(case, Verdict.UNSUPPORTED, str(trouble))
    if trouble:
        return Result(case, Verdict.ERROR, str(trouble), outcome.notes, error_exit=trouble.exit, error=type(trouble))
    result = replace(result, cautions=outcome.cautions).with_details(*outcome.cautions)
    if not outcome.accuracy:
        return replace(result, verdict=Verdict.UNVERIFIED)
    if not case.step and not any(row.informative for row in outcome.accuracy):  # A chain's data is the user's own.
        return replace(result, verdict=Verdict.UNVERIFIED, reason=_UNINFORMATIVE, error_exit=Exit.COULD_NOT_RUN)
    return result
