"""The rounds of steering: which aims there is time for, as cases, and what their results teach.

Nothing here reads a clock, and results come in order, so a seed always gives the same cases.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ....core.case import Case
from ....core.coverage import Coverage, line_of
from ....core.fitting import adjustable, fit
from ....core.operator import Operator
from ....core.options import Options
from ....core.probe import Probe, setting, within
from ....core.result import Result
from ....core.subject import Subject
from ...run.memory import host_bytes
from ...run.placement import is_sparse
from ..battery import Battery
from ..budget import MAX_CASE_BYTES, usable_data
from ..costs import SECONDS_PER_CASE, SECONDS_PER_COMPILE, CostModel
from .integers import IntegerSearch
from .mutation import Mutator
from .reals import RealSearch
from .runs import Aim, Purpose, Run, Seen

SECONDS = {Purpose.CROSSING: 5.0, Purpose.NEARBY: 2.5, Purpose.SURVEY: 0.8, Purpose.MUTATION: 0.8}
"""The most that is spent, by estimate. A kernel without thresholds or rare paths needs only a part of the survey's."""
_MOST_FOR_ONE_CASE = {Purpose.CROSSING: 1 / 2, Purpose.NEARBY: 1 / 5, Purpose.SURVEY: 1 / 8, Purpose.MUTATION: 1 / 8}
_MOST_FOR_A_WATCHED_CROSSING = 1 / 5
_MOST_FOR_FURTHER_DATA = 1 / 10
_MOST_WATCHED_BYTES = 2**27
_MOST_ROUNDS = 24
_MOST_NOTES = 3
_ALIGNMENTS = (16, 64)
_STRIDE_ALIGNMENT = 256
_LONG_SIZES = (20_480, 140_009)
_STEERING_STREAM = 5


class Steering:
    def __init__(
        self,
        watched: Battery | None,
        plain: Battery,
        model: CostModel,
        options: Options,
        results: Sequence[Result],
        scale: float = 1,
    ) -> None:
        """`watched` is a battery for the sanitizer. `results` are those so far, and `scale` multiplies the time."""
        self._battery = watched or plain
        self._watched = watched.subject if watched else None
        self._plain = plain.subject
        self._model = model
        self._options = options
        self._shares = {purpose: seconds * scale for purpose, seconds in SECONDS.items()}
        self._left = dict(self._shares)
        self._programs = {result.case.plan.program for result in results if result.case.plan}
        self._builds = {name for result in results if result.case.plan for name, _ in result.case.plan.builds}
        self._runs: dict[object, Run | None] = {}
        """For each case that has been asked for."""
        self._waiting: dict[object, list[Aim]] = {}
        self._too_costly: dict[str, str] = {}
        self._seen = Seen()
        informative = [result for result in results if result.case.options.sanitize == bool(watched)]
        for result in sorted(informative, key=lambda result: result.case.problem != self._battery.base):
            self._seen.add(self._run_of(result, frozenset()))

    def rounds(self) -> Iterator[list[Case]]:
        """Yields the cases of each round. `learn` must be given their results before the next round."""
        if not self._seen.runs or not (self._seen.comparisons or self._seen.has_unreached_lines):
            return
        integers, reals = self._scalars()
        yield self._buy(list(self._opening_aims(integers)))
        integer_search = IntegerSearch(self._seen, integers, self._battery.tiles)
        real_search = RealSearch(self._seen, reals)
        mutator = Mutator(self._seen, integers, np.random.default_rng([self._options.seed, _STEERING_STREAM]))
        long_aims = self._long_aims()
        for _ in range(_MOST_ROUNDS):
            searching = integer_search.next_aims()
            aims = [*(searching or ()), *real_search.next_aims()]
            if searching is None:  # A search may well reach the rare paths by itself.
                aims += [*mutator.combinations(integer_search.special_values), *mutator.next_aims()]
            if searching is None and not aims and self._seen.has_unreached_lines:
                aims += long_aims
            if searching is None and not aims:
                return
            yield self._buy(aims)

    def learn(self, result: Result) -> None:
        key = _key(result.case)
        if aims := self._waiting.pop(key, None):
            run = self._runs[key] = self._run_of(result, aims[0].pinned)
            self._seen.add(run)
            for aim in aims:
                aim.run = run

    def notes(self) -> list[str]:
        """Returns what a report must say was left out."""
        left_out = [note for site, note in self._too_costly.items() if not self._seen.comparisons[site].was_equal]
        return list(dict.fromkeys(left_out))[:_MOST_NOTES]

    def _run_of(self, result: Result, pinned: frozenset[str]) -> Run:
        case = result.case
        on_host = Coverage(comparisons=case.subject.comparisons(case.problem))
        coverage = Coverage.of_all([result.coverage, on_host]) if on_host.comparisons else result.coverage
        return Run(case, coverage or on_host, self._model.trial_seconds(case) * len(case.options.data), pinned)

    # What to aim at

    def _scalars(self) -> tuple[list[str], list[str]]:
        """Returns the integers and the real numbers that may take any value, and that the subject can see."""
        base, subject = self._battery.base, self._battery.subject
        integers, reals = list(self._battery.sizes), []
        for name in adjustable(base):
            if name in base.size_names or not subject.knows(name):
                continue
            field, value = base.declared_fields[name], base.scalars()[name]
            if isinstance(field.default, float) or isinstance(value, float):
                reals.append(name)
            elif field.is_size and field.tried is None:
                integers.append(name)
        return integers, reals

    def _opening_aims(self, integers: Sequence[str]) -> Iterator[Aim]:
        """Yields the problems in which everything is aligned at once, and the smallest of all."""
        first, sizes = self._seen.runs[0], self._battery.sizes
        yield Aim(Purpose.SURVEY, first, dict.fromkeys(sizes, 1))
        strides = [name for name in integers if name not in sizes]
        for alignment in _ALIGNMENTS:
            aligned = dict.fromkeys((name for name in sizes if name != first.case.problem.optional_size), alignment)
            aligned = within(first.case.problem.kept_small, aligned)
            yield Aim(Purpose.SURVEY, first, aligned)
            if strides:
                changes = tuple(setting(**{name: _STRIDE_ALIGNMENT * at}) for at, name in enumerate(strides, 1))
                yield Aim(Purpose.SURVEY, first, aligned if alignment == _ALIGNMENTS[0] else {}, changes)

    def _long_aims(self) -> Iterator[Aim]:
        """Yields long problems, for code that no comparison leads up to, as in `if (n >> 14)`."""
        for size in _LONG_SIZES:
            for name in self._battery.sizes:
                yield Aim(Purpose.SURVEY, self._seen.runs[0], {name: size}, focus=name)

    # From aims to cases

    def _buy(self, aims: Sequence[Aim]) -> list[Case]:
        self._waiting.clear()
        cases: list[Case] = []
        for aim in sorted(aims, key=lambda aim: (aim.purpose.value, max(map(abs, aim.values.values()), default=0))):
            if self._left[aim.purpose] > 2 * SECONDS_PER_CASE:
                cases += self._cases_for(aim)
        return cases

    def _cases_for(self, aim: Aim) -> Iterator[Case]:
        """Yields the aim's case, watched if there is time for that, and then the same problem on further data."""
        problem = self._problem(aim, {})
        if problem is None:
            return
        case = self._affordable(aim, problem)
        if case is None or (self._watched and not case.options.sanitize):
            thin = self._problem(aim, self._thin_sizes(aim))
            cheaper = self._affordable(aim, thin) if thin else None
            if cheaper and (case is None or cheaper.options.sanitize):
                case = cheaper
        if case is None:
            if aim.purpose is Purpose.CROSSING and self._plain_case(problem, ()).plan:
                where = f"{aim.focus} = {aim.values[aim.focus]:,}, where a comparison in {line_of(aim.site)} changes"
                self._too_costly.setdefault(aim.site, f"{where}: too slow or too large here")
            return

        key = _key(case)
        if key in self._runs:
            aim.run = self._runs[key]
            self._waiting.get(key, []).append(aim)
            return
        self._runs[key], self._waiting[key] = None, [aim]
        self._pay(aim.purpose, case)
        yield case
        if aim.purpose is not Purpose.SURVEY:
            yield from self._further_cases(aim, case)

    def _further_cases(self, aim: Aim, case: Case) -> Iterator[Case]:
        """Yields the problem without the sanitizer: on the other data sets if it wants them, and on a GPU."""
        has_run_there = case.subject == self._plain or not self._plain.target.is_gpu
        data = [] if has_run_there else list(case.options.data)
        further = self._plain_case(case.problem, aim.planted)
        if further.plan is None or (has_run_there and not aim.wants_all_data):
            return
        if aim.wants_all_data:
            most = min(self._left[aim.purpose], self._shares[Purpose.CROSSING] * _MOST_FOR_FURTHER_DATA)
            others = [name for name in usable_data(further) if name not in case.options.data]
            data += others[: max(int(most / self._model.trial_seconds(further)), 0)]
        if data:
            further = further.with_options(data=tuple(data))
            self._pay(aim.purpose, further)
            yield further

    def _problem(self, aim: Aim, other_sizes: Mapping[str, int]) -> Operator | None:
        start = aim.parent.case.problem
        sizes = {name: int(value.real) for name, value in aim.values.items() if name in start.size_names}
        changes = [setting(**{name: value}) for name, value in aim.values.items() if name not in sizes]
        probe = Probe({**other_sizes, **sizes}, (*changes, *aim.changes), focus=aim.focus if aim.focus in sizes else "")
        problem = fit(self._battery.subject, start, probe)
        return None if problem is None or any(map(is_sparse, problem.buffers())) else problem

    def _thin_sizes(self, aim: Aim) -> dict[str, int]:
        """Returns next to nothing for each size that the aim's path is not known to depend on."""
        problem = aim.parent.case.problem
        thin = {name: min(size, 2) for name, size in problem.sizes().items()}
        return {name: size for name, size in thin.items() if name not in aim.parent.pinned}

    def _plain_case(self, problem: Operator, planted: tuple[float, ...]) -> Case:
        return Case.of(problem, self._plain, replace(self._options, planted=planted))

    def _affordable(self, aim: Aim, problem: Operator) -> Case | None:
        """Returns the problem under the sanitizer, or without if that costs too much, or else None."""
        share = self._shares[aim.purpose]
        most = min(self._left[aim.purpose], share * _MOST_FOR_ONE_CASE[aim.purpose])
        if self._watched:
            case = self._case(aim, problem, self._watched, sanitize=True)
            most_watched = min(most, share * _MOST_FOR_A_WATCHED_CROSSING)
            if case and self._fits(case, most_watched, _MOST_WATCHED_BYTES):
                return case
        case = self._case(aim, problem, self._plain, sanitize=False)
        return case if case and self._fits(case, most, MAX_CASE_BYTES) else None

    def _case(self, aim: Aim, problem: Operator, subject: Subject, *, sanitize: bool) -> Case | None:
        parent = aim.parent.case
        if sanitize and parent.options.sanitize and parent.subject.target != subject.target:
            subject = parent.subject  # The path may be open at only one wave size.
        page_align = aim.page_align if self._options.page_align == "both" else self._options.page_align
        planted = aim.planted or parent.options.planted
        case = Case.of(
            problem, subject, replace(self._options, sanitize=sanitize, page_align=page_align, planted=planted)
        )
        if case.plan is None:
            return None
        usable = usable_data(case)
        wanted = parent.options.data if planted and not aim.planted else aim.data or parent.options.data
        data = [name for name in wanted if name in usable] or list(usable[:1])
        return case.with_options(data=tuple(data)) if data else None

    def _fits(self, case: Case, seconds: float, most_bytes: int) -> bool:
        assert case.plan
        return self._price(case) <= seconds and host_bytes(case.plan.buffers(case.problem), case.target) <= most_bytes

    def _price(self, case: Case) -> float:
        assert case.plan
        seconds = SECONDS_PER_CASE + self._model.trial_seconds(case) * len(case.options.data)
        seconds += sum(each for name, each in case.plan.builds if name not in self._builds)
        return seconds if case.plan.program in self._programs else seconds + SECONDS_PER_COMPILE

    def _pay(self, purpose: Purpose, case: Case) -> None:
        assert case.plan
        self._left[purpose] -= self._price(case)
        self._programs.add(case.plan.program)
        self._builds.update(name for name, _ in case.plan.builds)


def _key(case: Case) -> object:
    return case.problem, case.target, case.options
