"""Trying to break a subject: its battery, for each form that it takes, until the first failure."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...core.case import Case
from ...core.errors import InputError
from ...core.observation import Verdict
from ...core.options import Options
from ...core.result import Result
from ...core.subject import Subject
from ...core.target import Target
from ..plan.completion import forms_that_agree
from ..plan.routes import Routes
from ..plan.targets import WAVES
from ..pool.runner import Runner
from .form_check import FormCheck


@dataclass
class Checker:
    runner: Runner
    targets: Sequence[Target]
    """One GPU, or the emulator at one or both wave sizes."""
    options: Options
    thorough: float = 0
    """Further seconds for each subject."""
    progress: Callable[[str, float], None] = lambda text, fraction: None
    diagnoses: bool = True
    """A failure is shrunk, and gets advice."""
    _on_targets: dict[tuple[Subject, Target], Subject] = field(default_factory=dict)

    def check(self, subject: Subject, given: Mapping[str, Any]) -> Iterator[Result]:
        """Yields a result for each form. A failure is the last, since the other forms mostly share its cause."""
        forms = _chosen_forms(subject, given)
        for position, form in enumerate(forms):
            # Index arithmetic seldom depends on the type, so by default only one form pays for the largest case.
            runs_large = position == 0 or self.thorough > 0
            form_check = self._form_check(subject, form, self.thorough / len(forms))
            result = form_check.result(diagnoses=self.diagnoses, runs_large=runs_large)
            if not (result.verdict is Verdict.ERROR or result.verdict.blames_kernel):
                yield result
                continue
            if rest := len(forms) - position - 1:
                notes = (f"the other {rest} types or forms" if rest > 1 else "the other type or form",)
                result = replace(result, not_checked=notes, skipped=notes)
            yield result
            return

    def cases(self, subject: Subject, given: Mapping[str, Any]) -> Iterator[Case]:
        """Yields the battery for --dry-run. With nothing run, it is sized by the subject's launches alone."""
        for form in _chosen_forms(subject, given):
            yield from self._form_check(subject, form, 0).listing()

    @cached_property
    def _routes(self) -> Routes:
        first = self.targets[0]
        return Routes(self.runner, first if first.backend == "cuda" else None)

    def _form_check(self, subject: Subject, form: Mapping[str, Any], thorough: float) -> FormCheck:
        subjects = [self._on(subject, target) for target in self.targets]

        def emulated() -> list[Subject]:
            return [self._on(subject, target) for target in self._sanitizer_targets()]

        return FormCheck(self.runner, subjects, emulated, self._routes, form, self.options, thorough, self.progress)

    def _on(self, subject: Subject, target: Target) -> Subject:
        """Returns the subject as it is on another target. Its code is read once for each."""
        if subject.target == target:
            return subject
        return self._on_targets.setdefault((subject, target), replace(subject, target=target))

    def _sanitizer_targets(self) -> list[Target]:
        """Returns the emulator at both wave sizes. At an AMD GPU's own, it stands in for that GPU."""
        gpu = self.targets[0]
        cpu = self.runner.discover("cpu")[0]
        return [
            replace(cpu.emulating(gpu.arch), toolkit=gpu.toolkit)
            if gpu.backend == "hip" and wave == gpu.wave
            else replace(cpu, wave=wave)
            for wave in WAVES
        ]


def _chosen_forms(subject: Subject, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns the forms that have the given types. If there is none, it returns one for the subject to refuse."""
    if "out_dtype" in given and "out_dtype" not in subject.operator.declared_fields:
        if given.get("dtype", given["out_dtype"]) != given["out_dtype"]:
            raise InputError(f"{subject.operator.op}'s output has the type of its input, so leave out --out-dtype")
        given = {"dtype": given["out_dtype"]}
    if forms := forms_that_agree(subject, given):
        return forms
    usual = {name: value for name, value in subject.forms()[0].items() if name != "out_dtype"}
    return [usual | dict(given)]
