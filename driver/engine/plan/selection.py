"""Choosing which subjects run on a problem."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from ...core.case import Case
from ...core.forms import whole_operator
from ...core.operator import Operator
from ...core.options import Options
from ...core.subject import Subject
from ...core.target import Target
from ...subjects.finding import own_subjects
from ...subjects.missing import NoSubject
from .completion import complete
from .routes import Routes, may_take_ptx

Candidate: TypeAlias = Sequence[Subject]
"""One subject on each of a device's targets. There are two where the emulator's wave size is left open."""


class Chosen(NamedTuple):
    cases: list[Case]
    """The cases to run. There is always one, if only to say why nothing applies."""
    passed_over: list[Case]
    """The refusals of the subjects that only run where they apply."""


def own_candidates(operator: type[Operator], targets: Sequence[Target]) -> list[Candidate]:
    """Returns the operator's own solutions, the best first."""
    return list(zip(*(own_subjects(operator, target) for target in targets), strict=True))


@dataclass(frozen=True)
class Selection:
    """The subjects to run on each problem of one operator, on one device."""

    operator: type[Operator]
    targets: Sequence[Target]
    named: Sequence[Candidate] = ()
    """Each runs, or is reported as unsupported."""
    optional: Sequence[Candidate] = ()
    """Each runs where it applies."""
    solutions: Sequence[Candidate] = ()
    """The first that applies runs."""
    runs_all_solutions: bool = False
    explain: bool = False
    """Every solution is asked, even after the best is found."""
    routes: Routes | None = None
    """Tells on which of the emulator's targets a user's subject compiles. Without it, it does on all."""

    @classmethod
    def best(cls, operator: type[Operator], target: Target) -> "Selection":
        """Returns the selection of --solution best. A problem's own class may be given, although that is one form."""
        operator = whole_operator(operator)
        return cls(operator, [target], solutions=own_candidates(operator, [target]))

    def choose(self, given: Mapping[str, Any], options: Options) -> Chosen:
        """Returns the cases for one problem. The first subject that applies settles the fields that are not given."""
        chosen = Chosen([], [])
        problem = self._choose_users(given, options, chosen) or self.operator.from_fields(given)
        self._choose_solutions(problem, options, chosen)
        if not chosen.cases:
            reason = f"there is no kernel for {problem.op}; name one with --kernel"
            if chosen.passed_over:
                last = chosen.passed_over[-1]
                reason = f"no kernel applies; {last.subject.name}, for one: {last.refusal}"
            chosen.cases.append(Case.of(problem, NoSubject(self.operator, self.targets[0], reason), options))
        *others, last = chosen.cases
        return Chosen([*(case.with_options(share_reference=True) for case in others), last], chosen.passed_over)

    def _choose_users(self, given: Mapping[str, Any], options: Options, chosen: Chosen) -> Operator | None:
        """Adds the named and the optional subjects, and returns the problem of the first that applies."""
        problem = None
        for candidate in (*self.named, *self.optional):
            case = None
            if problem:  # Where they can, all run one problem, so that they can be ranked.
                case = self._case(candidate, lambda subject, settled=problem: settled, options)  # type: ignore[misc]
            if case is None or case.refusal:
                case = self._case(candidate, lambda subject: complete(subject, given), options)
            if case.plan or candidate in self.named:
                chosen.cases.append(case)
            else:
                chosen.passed_over.append(case)
            if case.plan and problem is None:
                problem = case.problem
        return problem

    def _choose_solutions(self, problem: Operator, options: Options, chosen: Chosen) -> None:
        is_one_wanted = True
        for candidate in self.solutions:
            if not (is_one_wanted or self.explain):
                return
            # The last is always read, so that there is a refusal to show if none applies.
            is_worth_reading = self.explain or candidate is self.solutions[-1]
            if not (is_worth_reading or any(subject.may_take(problem) for subject in candidate)):
                continue
            case = self._case(candidate, lambda subject: problem, options)
            if candidate not in self.named:
                if case.refusal:
                    chosen.passed_over.append(case)
                elif is_one_wanted:
                    chosen.cases.append(case)
            if case.plan and not self.runs_all_solutions:
                is_one_wanted = False

    def _case(self, candidate: Candidate, problem_for: Callable[[Subject], Operator], options: Options) -> Case:
        """Returns the case on the first target where the subject takes the problem and compiles."""
        cases = []
        for subject in candidate:
            case = Case.of(problem_for(subject), subject, options)
            routes = self.routes if (len(candidate) > 1 or may_take_ptx(subject)) and not subject.is_solution else None
            is_usable = case.plan is not None and (routes is None or routes.compiles(case))
            is_whole = is_usable and not (case.plan and case.plan.unemulated_code)
            if routes and not is_whole and (on_ptx := routes.through_ptx(case, problem_for)):
                return on_ptx
            if is_usable:
                return case
            cases.append(case)
        return next((case for case in cases if case.plan), cases[0])

    def for_each_direction(self, given: Mapping[str, Any]) -> Iterator[tuple["Selection", Mapping[str, Any]]]:
        """Yields, unless a direction is given, each direction with the user's subjects that take it.

        A direction that none of them takes is left out, unless the user named none at all.
        """
        if len(self.operator.directions) == 1 or "direction" in given:
            yield self, given
            return
        for direction in self.operator.directions:
            named = [candidate for candidate in self.named if _takes(candidate, direction)]
            optional = [candidate for candidate in self.optional if _takes(candidate, direction)]
            if named or optional or not (self.named or self.optional):
                yield replace(self, named=named, optional=optional), {**given, "direction": direction}


def _takes(candidate: Candidate, direction: str) -> bool:
    return any(form.get("direction", direction) == direction for form in candidate[0].forms())
