"""On which targets one form of a subject is checked, with and without the sanitizer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...core.case import Case
from ...core.errors import NotEmulatedError, UnavailableError
from ...core.fitting import repair
from ...core.operator import Operator
from ...core.options import Options
from ...core.result import Result
from ...core.subject import Obstacle, Subject
from ..plan.routes import Routes
from ..pool import verdict
from .battery import Battery
from .evidence import Evidence


def smallest_problem(subject: Subject, form: Mapping[str, Any]) -> Operator:
    """Returns the small problem that a battery starts from: one that the subject takes, if there is any."""
    start = subject.operator.from_fields(form).with_scalars(**subject.operator.small_sizes())
    return repair(subject, start) or start


class Lineup:
    """A battery for each target that can run the subject. Each one that cannot is noted in the evidence."""

    def __init__(
        self,
        subjects: Sequence[Subject],
        emulated_subjects: Callable[[], Sequence[Subject]],
        routes: Routes,
        form: Mapping[str, Any],
        options: Options,
        evidence: Evidence,
    ) -> None:
        """`subjects` has the one subject on each target. On a GPU, the sanitizer runs `emulated_subjects` instead."""
        self._subjects = subjects
        self._emulated_subjects = emulated_subjects
        self._routes = routes
        self._form = form
        self._options = options
        self._evidence = evidence
        self._is_gpu = subjects[0].target.is_gpu
        self._on_ptx: dict[Subject, Subject] = {}
        """For a subject that the emulator cannot take from its source, the one that stands in for it."""
        self.refused: list[Case] = []
        self.plain: list[Battery] = []
        self.sanitized: list[Battery] = []
        self.choose_plain()

    @property
    def sampled(self) -> Battery:
        """The battery whose runs teach the cost model. Without the sanitizer, only the reference's work is counted."""
        return (self.sanitized or self.plain)[0]

    def choose_plain(self) -> None:
        self.plain = self._batteries(self._subjects, "the battery" if len(self._subjects) > 1 else "")

    def choose_sanitized(self) -> None:
        case = Case.of(self.plain[0].base, self.plain[0].subject, self._options)
        if case.plan and case.plan.calls_python and not case.plan.has_kernels:
            self._evidence.note(verdict.without_kernels(case))
        elif not self._is_gpu:
            self.sanitized = list(self.plain)
        else:
            try:
                self.sanitized = self._batteries(self._emulated_subjects(), "the sanitizer")
            except UnavailableError as error:
                self._evidence.note(f"the sanitizer: {error}", is_skip=True)
            if not self.sanitized and not any(self._evidence.notes.values()):  # Its header asks for this GPU.
                self._evidence.note(*self._evidence.notes, is_skip=True)

    def falls_back_to_ptx(self, case: Case) -> bool:
        """Returns whether the case's subject is from now on replaced by one that takes the route through PTX."""
        on_ptx = self._routes.through_ptx(case, lambda subject: smallest_problem(subject, self._form))
        if on_ptx:
            self._on_ptx[case.subject] = on_ptx.subject
        return on_ptx is not None

    def drop_targets_that_do_not_compile(self, results: Sequence[Result]) -> None:
        """What compiles for one target need not for another: a vendor's library, or a tile of 64 lanes."""
        broken = {result.case.target: result for result in results if result.did_not_compile}
        if all(battery.subject.target in broken for battery in self.plain):
            return
        what = "the sanitizer" if self._is_gpu else "the battery and the sanitizer"
        for target in sorted(broken, key=lambda target: target.wave):
            why = "the kernel does not compile for the emulator"
            if broken[target].error is NotEmulatedError:
                why = broken[target].reason.removeprefix("not checked: ")
            self._evidence.note(f"{what} at wave {target.wave}: {why}", is_skip=True)
        self.plain = [battery for battery in self.plain if battery.subject.target not in broken]
        self.sanitized = [battery for battery in self.sanitized if battery.subject.target not in broken]

    def _batteries(self, subjects: Sequence[Subject], what: str) -> list[Battery]:
        """Returns a battery for each target on which the subject runs. The others are noted as `what`, if given."""
        batteries = []
        for subject in subjects:
            case = self._smallest_case(subject)
            if (case.plan is None or case.plan.unemulated_code) and self.falls_back_to_ptx(case):
                case = self._smallest_case(subject)
            unemulated = case.plan.unemulated_code if case.plan else ""
            if case.plan and not (unemulated and self._is_gpu):
                batteries.append(Battery(case.subject, case.problem, self._options.seed))
                continue
            self.refused.append(case)
            if what:
                why = case.refusal.text if case.refusal else f"the emulator does not run {unemulated}"
                is_declared = case.refusal is not None and case.refusal.obstacle is Obstacle.DECLARED
                self._evidence.note(f"{what} at wave {subject.target.wave}: {why}", is_skip=not is_declared)
        return batteries

    def _smallest_case(self, subject: Subject) -> Case:
        subject = self._on_ptx.get(subject, subject)
        return Case.of(smallest_problem(subject, self._form), subject, self._options)
