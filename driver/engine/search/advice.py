"""Finding a header line that would make a failing kernel right.

Advice is a claim, so each line is tried: on the failures under their own conditions, and on a sample of other cases.
A line that would only hide a fault of another kind is not offered.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np

from ...core import forms
from ...core.case import Case
from ...core.fitting import adjustable, fit, repair, with_scalars
from ...core.interface import Declaration
from ...core.observation import Cause, Verdict
from ...core.operator import Operator
from ...core.options import Options
from ...core.planting import FINITE_INPUT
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
_UNLIKE_SIZES = (16, 32)
"""The same two for a cheaper problem, which only has to tell one size from another."""
_ALIGNMENT = Declaration("align: 256", "buffers at any other address, such as a view into a larger tensor")
_FINITE_INPUT = Declaration(f"assume: {FINITE_INPUT}", "every input that has a NaN or an infinity")


def advise(retries: Retries, failure: Result, smallest: Result) -> str:
    """Returns a sentence that names a line for the kernel's header and what it gives up, or nothing."""
    if failure.case.subject.is_solution:
        return ""
    retries.start_search()
    advisor = _Advisor(retries, failure, smallest)
    declaration = next(advisor.declarations(), None)
    if declaration is None:
        return ""
    if declaration is _FINITE_INPUT:
        return f"With '{declaration.line}' in its header, this case is ruled out. That gives up {declaration.gives_up}"
    is_restriction = declaration.line.startswith("requires:") and advisor.rules_out_the_failure(declaration.line)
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
        self._possible = self._subject.possible_declarations(self._problem)
        self._declared = cache(self._subject.with_declaration)
        self._ordinary_verdicts: dict[tuple[str, ...], Verdict] = {}

    def declarations(self) -> Iterator[Declaration]:
        """Yields the lines that work, those that say most about the cause first."""
        if not all(map(math.isfinite, self._smallest.options.planted)):
            yield from self._about_finite_inputs()
            return
        yield from self._of_the_subject()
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

    def rules_out_the_failure(self, line: str) -> bool:
        declared = self._declared(line)
        return declared is not None and bool(declared.objections(self._problem))

    def _about_finite_inputs(self) -> Iterator[Declaration]:
        """Yields the line for a kernel that fails only where a NaN or an infinity has been planted."""
        declared = self._declared(_FINITE_INPUT.line)
        options = replace(repeating_options(self._smallest), planted=())
        if declared and self._all_pass([Case.of(self._problem, declared, options)]):
            yield _FINITE_INPUT

    # The lines that the subject and its operator think of

    def _of_the_subject(self) -> Iterator[Declaration]:
        """A subject that ignores some sizes may need a line for each, alone or beside one of the others."""
        fixed_sizes = [each for each in self._possible if each.fixes_a_size and self._fits_the_cause(each)]
        if (needed := self._with_fixed_sizes([], fixed_sizes)) and self._cures(needed.line):
            yield needed
        for declaration in self._possible:
            if declaration.fixes_a_size or not self._fits_the_cause(declaration):
                continue
            needed = declaration
            if fixed_sizes and declaration.must_fail and not declaration.is_rounding:
                needed = self._with_fixed_sizes([declaration], fixed_sizes)
            if needed and self._cures(needed.line, telling_sizes=dict(declaration.telling_sizes)):
                yield needed

    def _with_fixed_sizes(self, lines: list[Declaration], fixed_sizes: Sequence[Declaration]) -> Declaration | None:
        """Returns the lines with as few of `fixed_sizes` as one problem of unlike sizes needs, or None if it fails."""

        def passes(declarations: Sequence[Declaration]) -> bool:
            if not (declarations and self._retries.may_go_on):
                return False
            declared = self._declared(_together(declarations).line)
            base = self._restated(declared, self._problem) if declared else None
            case = self._case_of_sizes(declared, base, *_UNLIKE_SIZES) if declared and base else None
            return case is not None and self._all_pass([case.with_options(data=("random",))])

        needed = [*lines, *fixed_sizes]
        if not passes(needed):
            return None
        for each in fixed_sizes:
            if passes(fewer := [other for other in needed if other is not each]):
                needed = fewer
        return _together(needed)

    # Whether the failure has the cause that a line excuses

    def _fits_the_cause(self, declaration: Declaration) -> bool:
        if not (declaration.must_fail or declaration.is_rounding or declaration.is_about_values):
            return True
        verdicts = (Verdict.WRONG, Verdict.FAULT, Verdict.RACE) if declaration.is_about_shapes else (Verdict.WRONG,)
        ordinary = self._ordinary_case
        if ordinary is None or self._smallest.verdict not in verdicts or not self._retries.may_go_on:
            return False
        assert ordinary.plan
        usable = ordinary.problem.usable_data(ordinary.plan.contract)
        if not all(data in usable and self._ordinary_verdict((data,)) in verdicts for data in declaration.must_fail):
            return False
        if declaration.is_about_values and self._ordinary_verdict(ordinary.options.data) not in verdicts:
            return False
        return not declaration.is_rounding or self._retries.pool.outcome_of(examine_rounding, ordinary).is_rounding

    @cached_property
    def _ordinary_case(self) -> Case | None:
        return self._case_of_sizes(self._subject, self._problem, _ORDINARY_SIZE, _ORDINARY_LENGTH)

    def _ordinary_verdict(self, data: tuple[str, ...]) -> Verdict:
        assert self._ordinary_case
        if data not in self._ordinary_verdicts:
            self._ordinary_verdicts[data] = self._retries.run(self._ordinary_case.with_options(data=data)).verdict
        return self._ordinary_verdicts[data]

    def _case_of_sizes(self, subject: Subject, base: Operator, size: int, length: int) -> Case | None:
        """Returns a case whose essential sizes are about `length`, and whose others are about `size`."""
        sizes = dict.fromkeys(self._main_sizes, size) | dict.fromkeys(base.essential_sizes, length)
        problem = fit(subject, base, Probe(within(base.kept_small, sizes)))
        if problem is None:
            return None
        case = Case.of(problem, subject, replace(repeating_options(self._smallest), sanitize=False))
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
        assumptions = [each for each in self._possible if each.line.startswith("assume:")][:1]
        for assumption in (None, *assumptions):
            for names in groups:
                yield from self._multiples(names, assumption)

    def _multiples(self, names: Sequence[str], assumption: Declaration | None) -> Iterator[Declaration]:
        """Yields the line with the smallest unit that these scalars must be multiples of, if there is one."""

        def declaration(unit: int) -> Declaration:
            line = "requires: " + " and ".join(f"{name} % {unit} == 0" for name in names)
            gives_up = f"every problem whose {' or '.join(names)} is not a multiple of {unit}"
            return Declaration(line, gives_up).together_with(assumption) if assumption else Declaration(line, gives_up)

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
        declared = self._declared(line)
        problem = self._restated(declared, self._problem) if declared else None
        if declared is None or problem is None:
            return False
        case = Case.of(problem, declared, repeating_options(self._smallest))
        return self._all_pass([self._without_a_costly_sanitizer(case)])

    def _cures(self, line: str, subject: Subject | None = None, telling_sizes: Mapping[str, int] | None = None) -> bool:
        if not self._retries.may_go_on:
            return False
        declared = subject.with_declaration(line) if subject else self._declared(line)
        if declared is None:
            return False
        retried = []
        for failure in self._failures:
            problem = self._restated(declared, failure.case.problem)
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
            and self._all_pass(self._sample(declared, retried[0].problem, telling_sizes), enough=_ENOUGH_CASES)
        )

    def _restated(self, declared: Subject, problem: Operator) -> Operator | None:
        """Returns the nearest problem that the subject takes under its new header, which may name another form."""
        before, form = _form_like(self._subject, problem), _form_like(declared, problem)
        named = (*problem.settings, *forms.choices(type(problem)))
        values = {name: value for name, value in form.items() if name in named or value != before.get(name)}
        restated = with_scalars(problem, **values)
        return repair(declared, restated) if restated else None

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

    def _sample(self, declared: Subject, base: Operator, telling_sizes: Mapping[str, int] | None) -> Iterator[Case]:
        """Yields other cases. Multiples of the base come first, since a large tile would make all random ones alike."""
        options: Options = replace(repeating_options(self._smallest), page_align="both", sanitize=self._needs_sanitizer)
        rng = np.random.default_rng(options.seed)
        probes = [Probe(telling_sizes)] if telling_sizes else []
        probes += [Probe({name: size * factor}) for factor in (2, 3) for name, size in base.sizes().items()]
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


def _together(declarations: Sequence[Declaration]) -> Declaration:
    return reduce(Declaration.together_with, declarations)


def _form_like(subject: Subject, problem: Operator) -> Mapping[str, Any]:
    return next((form for form in subject.forms() if form["dtype"] == problem.dtype), {})


def _seconds(case: Case) -> float:
    return CostModel(case.problem).trial_seconds(case)
