"""Finding a header line that would make a failing kernel right.

Advice is a claim, so each line is tried: on the failures under their own conditions, and on a sample of other cases.
A line that would only hide a fault of another kind is not offered.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...core import forms
from ...core.case import Case
from ...core.fitting import adjustable, fit, repair, with_scalars
from ...core.interface import Declaration
from ...core.observation import Cause, Verdict
from ...core.operator import Operator
from ...core.options import Options
from ...core.probe import Probe, within
from ...core.result import Result
from ...core.subject import Subject
from ..plan.drawing import random_probes
from ..run.rounding import examine_rounding
from .costs import CostModel
from .retries import Retries, repeating_options

_SAMPLE_CASES = 40
_ENOUGH_CASES = 12
"""A sample that is cut short by the time limit still counts if this many of its cases have passed."""
_LARGEST_SAMPLE_SIZE = 100
_MOST_FLOPS_FOR_ALL_DATA = 10**5
_CHEAP_SANITIZER_SECONDS = 0.1
_MOST_SANITIZER_SECONDS = 1
_UNITS = (2, 4, 8, 16, 32, 64, 128, 256)
_MOST_FLOPS_FOR_A_UNIT = 2**26
"""A run cannot be cut short, and with many sizes a large unit would make one last for minutes."""
_SMALLEST_LIMIT = 32
"""A kernel that fails at a size below this has a fault, not a limit."""
_ORDINARY_SIZE = 48
_ORDINARY_LENGTH = 259
"""The sizes of the problem on which a failure's cause is tested: many rows, each with a sum of some length."""
_ALIGNMENT = Declaration("align: 256", "buffers at any other address, such as a view into a larger tensor")


def advise(retries: Retries, failure: Result, smallest: Result) -> str:
    """Returns a sentence that names a line for the kernel's header and what it gives up, or nothing."""
    if failure.case.subject.is_solution:
        return ""
    retries.start_search()
    declaration = next(_Advisor(retries, failure, smallest).declarations(), None)
    if declaration is None:
        return ""
    is_restriction = declaration.line.startswith("requires:")
    effect = (
        "this case is ruled out, and a sample of others pass"
        if is_restriction
        else "this case and a sample of others pass"
    )
    return f"With '{declaration.line}' in its header, {effect}. That gives up {declaration.gives_up}"


class _Advisor:
    def __init__(self, retries: Retries, failure: Result, smallest: Result) -> None:
        self._retries = retries
        self._subject = smallest.case.subject
        self._smallest = smallest
        self._problem = smallest.case.problem
        self._failures = [smallest] if failure is smallest else [smallest, failure]
        self._main_sizes = [name for name in self._problem.size_names if name != self._problem.optional_size]

    def declarations(self) -> Iterator[Declaration]:
        """Yields the lines that work, those that say most about the cause first."""
        for declaration in self._subject.possible_declarations(self._problem):
            if self._fits_the_cause(declaration) and self._cures(declaration.line):
                yield declaration
        if self._subject.target.arch == "cpu":
            wave = self._subject.target.wave
            other = replace(self._subject, target=replace(self._subject.target, wave=32 if wave == 64 else 64))
            line = f"requires: wave == {other.target.wave}"
            if self._cures(line, other):
                yield Declaration(line, f"every GPU whose waves have {wave} lanes")
        if self._smallest.cause is Cause.MISALIGNED:
            if self._cures(_ALIGNMENT.line):
                yield _ALIGNMENT
            for name in self._strides():
                yield from self._multiples([name], None)
        yield from self._multiples_of_sizes()
        yield from self._limits()

    # Whether the failure has the cause that a line excuses

    def _fits_the_cause(self, declaration: Declaration) -> bool:
        if not (declaration.must_fail or declaration.is_rounding):
            return True
        ordinary = self._ordinary_case
        if ordinary is None or self._smallest.verdict is not Verdict.WRONG or not self._retries.may_go_on:
            return False
        assert ordinary.plan
        usable = ordinary.problem.usable_data(ordinary.plan.contract)
        for data in declaration.must_fail:
            if (
                data not in usable
                or self._retries.run(ordinary.with_options(data=(data,))).verdict is not Verdict.WRONG
            ):
                return False
        return not declaration.is_rounding or self._retries.pool.outcome_of(examine_rounding, ordinary).is_rounding

    @cached_property
    def _ordinary_case(self) -> Case | None:
        sizes = dict.fromkeys(self._main_sizes, _ORDINARY_SIZE)
        sizes |= dict.fromkeys(self._problem.essential_sizes, _ORDINARY_LENGTH)
        problem = fit(self._subject, self._problem, Probe(within(self._problem.kept_small, sizes)))
        if problem is None:
            return None
        case = Case.of(problem, self._subject, replace(repeating_options(self._smallest), sanitize=False))
        return case if case.plan else None

    # Restrictions on the sizes

    def _strides(self) -> list[str]:
        """Returns the whole-number scalars, other than sizes, that the kernel takes, such as lda."""
        scalars = self._problem.scalars()
        others = [name for name in adjustable(self._problem) if name not in self._problem.size_names]
        return [name for name in others if type(scalars[name]) is int and self._subject.knows(name)]

    def _multiples_of_sizes(self) -> Iterator[Declaration]:
        """A kernel for whole tiles often reads its old output too, so the first assumption is also tried with each."""
        groups = [
            names
            for length in range(1, len(self._main_sizes) + 1)
            for names in itertools.combinations(self._main_sizes, length)
        ]
        possible = self._subject.possible_declarations(self._problem)
        assumptions = [each for each in possible if each.line.startswith("assume:")][:1]
        for assumption in (None, *assumptions):
            for names in groups:
                yield from self._multiples(names, assumption)

    def _multiples(self, names: Sequence[str], assumption: Declaration | None) -> Iterator[Declaration]:
        """Yields the line with the smallest unit that these scalars must be multiples of, if there is one."""

        def declaration(unit: int) -> Declaration:
            line = "requires: " + " and ".join(f"{name} % {unit} == 0" for name in names)
            gives_up = f"every problem whose {' or '.join(names)} is not a multiple of {unit}"
            if assumption:
                return Declaration(f"{line}; {assumption.line}", f"{gives_up}, and {assumption.gives_up}")
            return Declaration(line, gives_up)

        if not self._retries.may_go_on:
            return
        units = list(_UNITS)
        while units and self._work_in_multiples(names, units[-1]) > _MOST_FLOPS_FOR_A_UNIT:
            units.pop()
        if not (units and self._may_cure(declaration(units[-1]).line)):  # Then no smaller unit can.
            return
        unit = next((unit for unit in units if self._cures(declaration(unit).line)), None)
        if unit and self._recurs(names, unit):
            yield declaration(unit)

    def _work_in_multiples(self, names: Sequence[str], unit: int) -> int:
        """Returns the operations of the smallest failure, with each of these sizes grown to at least one unit."""
        sizes = self._problem.sizes()
        grown = self._problem.nearest({name: max(sizes[name], unit) for name in names if name in sizes})
        return grown.cost().flops if grown and grown != self._problem else 0

    def _recurs(self, names: Sequence[str], unit: int) -> bool:
        """Returns whether the failure shows again two units on. If not, no remainder is its cause."""
        scalars = self._problem.scalars()
        larger = with_scalars(self._problem, **{name: int(scalars[name].real) + 2 * unit for name in names})
        larger = repair(self._subject, larger) if larger else None
        if larger is None:
            return True
        options = replace(repeating_options(self._smallest), data=("all",), page_align="both")
        return self._retries.run(Case.of(larger, self._subject, options)).verdict is not Verdict.PASS

    def _limits(self) -> Iterator[Declaration]:
        """Yields an upper limit for a size: the power of two below the one at which the kernel fails."""
        sizes = self._problem.sizes()
        for name in self._main_sizes:
            limit = 2 ** (sizes[name] - 1).bit_length() // 2
            line = f"requires: {name} <= {limit}"
            if limit >= _SMALLEST_LIMIT and self._cures(line):
                yield Declaration(line, f"every problem whose {name} is above {limit}")

    # Trying a line

    def _may_cure(self, line: str) -> bool:
        """Returns False if one quick run shows that the line does not help."""
        declared = self._subject.with_declaration(line)
        problem = _restated(declared, self._problem) if declared else None
        if declared is None or problem is None:
            return False
        case = Case.of(problem, declared, repeating_options(self._smallest))
        return self._all_pass([self._without_a_costly_sanitizer(case)])

    def _cures(self, line: str, subject: Subject | None = None) -> bool:
        declared = (subject or self._subject).with_declaration(line)
        if declared is None:
            return False
        retried = []
        for failure in self._failures:
            problem = _restated(declared, failure.case.problem)
            if problem is None:
                return False
            case = Case.of(problem, declared, repeating_options(failure))
            if not self._needs_sanitizer:
                case = self._without_a_costly_sanitizer(case)
            elif case.plan and case.options.sanitize and _seconds(case) > _MOST_SANITIZER_SECONDS:
                return False
            retried.append(case)
        on_all_data = [case.with_options(data=("all",), page_align="both") for case in retried]
        return (
            self._all_pass(retried)
            and self._all_pass(map(self._without_a_costly_sanitizer, on_all_data))
            and self._all_pass(self._sample(declared, retried[0].problem), enough=_ENOUGH_CASES)
        )

    @cached_property
    def _needs_sanitizer(self) -> bool:
        """Whether the failure might hide without the sanitizer, as a race or an unset variable does."""
        failure = self._smallest
        if not failure.options.sanitize:
            return False
        if failure.verdict is Verdict.RACE or failure.cause is not Cause.OTHER:
            return True
        plain = Case.of(self._problem, self._subject, replace(repeating_options(failure), sanitize=False))
        return not self._retries.run(plain).verdict.blames_kernel

    def _without_a_costly_sanitizer(self, case: Case) -> Case:
        is_costly = case.plan is not None and case.options.sanitize and _seconds(case) > _CHEAP_SANITIZER_SECONDS
        return case.with_options(sanitize=False) if is_costly else case

    def _sample(self, declared: Subject, base: Operator) -> Iterator[Case]:
        """Yields other cases. Multiples of the base come first, since a large tile would make all random ones alike."""
        options: Options = replace(repeating_options(self._smallest), page_align="both", sanitize=self._needs_sanitizer)
        rng = np.random.default_rng(options.seed)
        probes = [Probe({name: size * factor}) for factor in (2, 3) for name, size in base.sizes().items()]
        for probe in itertools.islice(random_probes(type(base), rng, _LARGEST_SAMPLE_SIZE), _SAMPLE_CASES):
            probes.append(probe if rng.random() < 0.5 else Probe(probe.sizes))
        for probe in probes:
            if problem := fit(declared, base, probe):
                data = ("all",) if problem.cost().flops < _MOST_FLOPS_FOR_ALL_DATA else ()
                yield self._without_a_costly_sanitizer(Case.of(problem, declared, replace(options, data=data)))

    def _all_pass(self, cases: Iterable[Case], enough: int | None = None) -> bool:
        """Returns whether some cases pass and none fails. If the time runs out, `enough` passes will do."""
        passed = 0
        for case in cases:
            if not self._retries.may_go_on:
                return enough is not None and passed >= enough
            verdict = self._retries.run(case).verdict
            if verdict.blames_kernel or verdict is Verdict.ERROR:
                return False
            if verdict is Verdict.PASS:
                passed += 1
        return passed > 0


def _restated(declared: Subject, problem: Operator) -> Operator | None:
    """Returns the nearest problem that the subject takes under its new header, which may name another algorithm."""
    form = next((form for form in declared.forms() if form["dtype"] == problem.dtype), {})
    named = (*problem.settings, *forms.choices(type(problem)))
    restated = with_scalars(problem, **{name: value for name, value in form.items() if name in named})
    return repair(declared, restated) if restated else None


def _seconds(case: Case) -> float:
    return CostModel(case.problem).trial_seconds(case)
