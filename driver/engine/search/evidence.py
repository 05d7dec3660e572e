"""What one form's check has shown so far, and what it has had to leave out."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...core.case import Case
from ...core.errors import NoMemoryError
from ...core.observation import Verdict
from ...core.options import Options
from ...core.result import Accuracy, CheckSummary, Lines, Result
from ...core.task import Outcome
from ...core.text import count
from ..pool import verdict
from .battery import Battery
from .lines import as_ranges


class Evidence:
    def __init__(self) -> None:
        self.passed: list[Result] = []
        self.lines: Lines | None = None
        self.notes: dict[str, bool] = {}
        """What was not checked, each with whether --require-all refuses it."""
        self._start = time.monotonic()
        self._uninformative = 0
        self._declined: dict[str, list[Result]] = defaultdict(list)
        """The cases that turned out not to apply, by their reason without its numbers."""

    def note(self, *notes: str, is_skip: bool = False) -> None:
        self.notes |= dict.fromkeys(notes, is_skip)

    def accept(self, result: Result) -> bool:
        """Returns whether the check goes on. A case that is too large, or turns out not to apply, is only noted."""
        if result.verdict is Verdict.PASS:
            self.passed.append(result)
        elif result.case.plan and result.case.plan.unemulated_code:
            return False
        elif result.verdict is Verdict.UNVERIFIED:
            self._uninformative += 1
        elif result.verdict is Verdict.UNSUPPORTED or result.error is NoMemoryError:
            self._declined[re.sub(r"\d+", "", result.reason)].append(result)
        else:
            return False
        return True

    def summary(self) -> CheckSummary:
        return CheckSummary(
            cases=len(self.passed),
            launches=sum(len(result.accuracy) for result in self.passed),
            sanitized=sum(result.case.options.sanitize for result in self.passed),
            waves=tuple(sorted({result.case.target.wave for result in self.passed})),
            seconds=time.monotonic() - self._start,
            lines=self.lines,
        )

    def as_pass(self, batteries: Sequence[Battery], options: Options) -> Result:
        """Returns one result that stands for all the passes."""
        self._note_what_was_left_out(batteries)
        first = batteries[0]
        outcome = Outcome(
            accuracy=self._worst_errors(first.base.data_sets),
            cautions=tuple(dict.fromkeys(line for each in self.passed for line in each.cautions)),
            has_short_fp8_sums=any(
                each.case.plan and each.case.plan.contract.has_short_fp8_sums for each in self.passed
            ),
        )
        result = verdict.decide(Case.of(first.base, first.subject, options), outcome)
        return replace(
            result,
            check=self.summary(),
            not_checked=(*result.not_checked, *self.notes),
            skipped=tuple(note for note, is_skip in self.notes.items() if is_skip),
        )

    def _note_what_was_left_out(self, batteries: Sequence[Battery]) -> None:
        for alike in self._declined.values():
            reason = alike[0].reason.removeprefix("not checked: ")
            self.note(f"some cases: {reason}", is_skip=any(each.did_not_compile for each in alike))
        if refused := {problem: why for each in batteries for problem, why in each.experience.refused.items()}:
            example = min(refused, key=lambda problem: sum(problem.sizes().values()))
            self.note(f"{count(len(refused), 'problem')}, such as {example.shape_text()}: {refused[example]}")
        if self._uninformative:
            self.note(f"{count(self._uninformative, 'case')} whose data a kernel that computes nothing would pass too")
        if self.lines and (unreached := self.lines.unreached):
            self.note(f"{count(len(unreached), 'line')} that never ran: {as_ranges(unreached)}")
        for result in self.passed:
            if result.case.plan and (code := result.case.plan.unemulated_code):
                self.note(f"{code}: the emulator does not run it", is_skip=True)

    def _worst_errors(self, data_sets: Sequence[str]) -> tuple[Accuracy, ...]:
        """Returns a row for each data set that ran."""
        worst = []
        for name in data_sets:
            if rows := [row for result in self.passed for row in result.accuracy if row.data == name]:
                largest = max(reversed(rows), key=lambda row: row.error_over_bound or 0)
                bound_used = max(row.bound_used or 0.0 for row in rows)
                worst.append(replace(largest, unjudged=sum(row.unjudged for row in rows), bound_used=bound_used))
        return tuple(worst)
