"""Reading every buffer back after a launch, and saying what is wrong with them, if anything."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.buffer import Role
from ...core.result import Accuracy, Finding
from ...core.trial import Trial
from ...refs.dtypes import Array
from . import patterns
from .judge import Judgement, judge
from .placement import Placed
from .status import progress

UNINFORMATIVE = "a kernel that computes nothing would pass this data too, so it proves nothing; add an exact data set"


@dataclass(frozen=True)
class Aftermath:
    row: Accuracy
    finding: Finding | None
    outputs: dict[str, Array]


def examine(placed: Sequence[Placed], trial: Trial, data: str, side: str, threads: int) -> Aftermath:
    findings, judgements, outputs = list[Finding](), list[Judgement](), dict[str, Array]()
    for each in placed:
        buffer, image = each.buffer, each.read_back()
        if len(stray := each.changes(image, in_elements=buffer.role is Role.INPUT)):
            findings.insert(0, patterns.stray_writes(each.extent, stray))
        if buffer.role is Role.OUTPUT:
            output, reference, idle = each.elements(image), trial.outputs[buffer.name], trial.inputs.get(buffer.name)
            outputs[buffer.name] = output
            judgements.append(judge(buffer, output, idle, reference, threads, progress(f"judging {data} data")))
            if (wrong := judgements[-1].wrong) is not None:
                before = None if buffer.source else each.elements(each.image)
                findings.append(patterns.wrong_values(buffer, output, before, wrong, reference))
    worst = max(judgements, key=lambda judgement: judgement.error_over_bound)
    row = Accuracy(
        data, side, not findings, judgements[0].informative, worst.error_over_bound, worst.max_error, worst.rms
    )
    return Aftermath(row, findings[0] if findings else None, outputs)
