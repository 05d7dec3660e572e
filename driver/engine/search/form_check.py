"""The battery for one form of one subject, such as a gemm kernel in f16."""

import itertools
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.case import Case
from ...core.coverage import Coverage
from ...core.errors import CompileError, UnavailableError, UnsupportedError
from ...core.observation import Verdict
from ...core.operator import Operator
from ...core.options import Options
from ...core.plan import Plan
from ...core.probe import Probe
from ...core.result import Lines, Result
from ...core.subject import Subject
from ...core.task import Outcome
from ..plan.drawing import random_probes
from ..plan.routes import Routes
from ..pool import verdict
from ..pool.compilers import compile_for_arch
from ..pool.runner import Runner
from . import large, lines
from .battery import Battery
from .budget import Budget
from .costs import CostModel, emulated_seconds
from .diagnosis import diagnose
from .evidence import Evidence
from .lineup import Lineup, smallest_problem
from .steering import Steering

SLOWEST_SECONDS = 30
"""For the smallest problem that a subject takes, by estimate. --thorough adds to it."""
_COST_SAMPLE_SIZES = (17, 67, 259, 1027)
_ENOUGH_FOR_A_COST_SAMPLE = 0.01
_TOO_MUCH_FOR_A_COST_SAMPLE = 0.3
"""Seconds. Each size grows until a sample takes long enough to show how the cost grows."""
_THOROUGH_SECONDS_PER_SCALE = 20
"""So many seconds of --thorough double the battery's budget."""
_DRAWN_PER_ROUND = 40
_LARGEST_DRAWN = (64, 300, 1500, 6000)
_DRAWING_STREAM = 3


class FormCheck:
    def __init__(
        self,
        runner: Runner,
        subjects: Sequence[Subject],
        emulated_subjects: Callable[[], Sequence[Subject]],
        routes: Routes,
        form: Mapping[str, Any],
        options: Options,
        thorough: float,
        progress: Callable[[str, float], None],
    ) -> None:
        self._runner = runner
        self._subjects = subjects
        self._save = options.save
        self._is_gpu = subjects[0].target.is_gpu
        self._options = replace(options, time=False, threads=None if self._is_gpu else 1, save=None)
        self._thorough = thorough
        self._progress = progress
        self._evidence = Evidence()
        self._lineup = Lineup(subjects, emulated_subjects, routes, form, self._options, self._evidence)

    def result(self, *, diagnoses: bool = True, runs_large: bool = True) -> Result:
        """Returns the first failure, or else one result that stands for all the passes."""
        if not self._lineup.plain:
            return verdict.refused(self._lineup.refused[0])
        with closing(self._stopping_results(runs_large)) as results:
            stop = next(results, None)
        if stop is None:
            return self._pass()
        if not (stop.verdict.blames_kernel and diagnoses):
            return stop
        self._progress("looking for the smallest failure", 1)
        failure = diagnose(self._runner, stop, self._command(), shrink_in_place=True, save=self._save)
        return replace(failure, check=self._evidence.summary())

    def listing(self) -> list[Case]:
        """Returns the cases that would run on the device, without running any."""
        if not self._lineup.plain:
            return self._lineup.refused[:1]
        first = self._lineup.plain[0]
        chosen = Budget(CostModel(first.base), self._options).choose(self._lineup.plain, self._probes(), sanitize=False)
        return chosen or [self._case(first, first.base, sanitize=False)]

    # The stages. Each yields only a result that ends the check.

    def _stopping_results(self, runs_large: bool) -> Generator[Result, None, None]:
        model = CostModel(self._lineup.plain[0].base)
        yield from self._run_smallest_problems(model)
        yield from self._compile_for_real()
        if self._lineup.sanitized or self._lineup.plain[0].base.derives_bounds():
            for name in self._lineup.sampled.sizes:
                yield from self._sample_cost(model, self._lineup.sampled, name)

        budget = Budget(model, self._options)
        probes = list(self._probes())
        sanitized = budget.choose(self._lineup.sanitized, probes, sanitize=True) if self._lineup.sanitized else []
        scale = 1 + self._thorough / _THOROUGH_SECONDS_PER_SCALE
        with ThreadPoolExecutor(1) as meanwhile:
            plain = meanwhile.submit(budget.choose, self._lineup.plain, probes, sanitize=False, scale=scale)
            yield from self._run(sanitized, "sanitizing")
        deadline = time.monotonic() + self._thorough
        yield from self._run(plain.result(), "checking")
        for case in sorted(budget.unlaunchable, key=lambda case: sum(case.problem.sizes().values())):
            if (result := verdict.refused(case)).verdict.blames_kernel:
                yield result
        self._evidence.note(*budget.notes())
        yield from self._steer(model, scale)
        if runs_large:
            yield from self._run_large(model, scale)
        yield from self._keep_drawing(budget, deadline)
        self._evidence.lines = self._count_lines(model)

    def _run_smallest_problems(self, model: CostModel) -> Iterator[Result]:
        """Compiles every build side by side, and runs the smallest problem on each."""
        self._lineup.choose_sanitized()
        self._drop_a_slow_sanitizer(model)
        cases = [self._case(battery, battery.base, sanitize=True) for battery in self._lineup.sanitized]
        for battery in self._lineup.plain:
            case = self._case(battery, battery.base, sanitize=False)
            if affordable := self._affordable(case, model):
                cases.append(affordable)
            else:
                yield verdict.decide(case, Outcome(trouble=_too_slow(case, model)))

        self._progress("compiling, and running the smallest problem", 0)
        results = []
        for result in self._runner.map(cases):
            if result.verdict.blames_kernel:
                yield result
            results.append(result)
        if any(result.did_not_compile and self._lineup.falls_back_to_ptx(result.case) for result in results):
            self._lineup.choose_plain()
            yield from self._run_smallest_problems(model)
            return
        self._lineup.drop_targets_that_do_not_compile(results)
        results.sort(key=lambda result: not result.case.target.runs_ptx)  # If nothing compiles, NVRTC knows best why.

        targets = {battery.subject.target for battery in (*self._lineup.plain, *self._lineup.sanitized)}
        for result in (result for result in results if result.case.target in targets):
            if result.verdict is not Verdict.PASS:
                yield result
            self._evidence.passed.append(result)
            is_sampled_build = result.case.options.sanitize == bool(self._lineup.sanitized)
            if is_sampled_build and result.case.target == self._lineup.sampled.subject.target:
                model.learn(result)

    def _compile_for_real(self) -> Iterator[Result]:
        """Where the emulator stands in for a GPU, that GPU's own compiler must take the subject too."""
        battery = self._lineup.plain[0]
        target = battery.subject.target
        plan = battery.subject.plan(battery.base)
        if target.compiled_for.is_gpu or target.arch == "cpu" or (isinstance(plan, Plan) and plan.calls_python):
            return
        self._progress(f"compiling for {target.arch}", 0)
        try:
            compile_for_arch(self._runner, battery.subject, battery.base, target.arch)
        except CompileError as error:
            yield verdict.decide(self._case(battery, battery.base, sanitize=False), Outcome(trouble=error))
        except UnavailableError as error:
            self._evidence.note(f"compiling for {target.arch}: {error}", is_skip=True)

    def _sample_cost(self, model: CostModel, battery: Battery, name: str) -> Iterator[Result]:
        """Teaches the model how the cost grows with one size."""
        for size in _COST_SAMPLE_SIZES:
            problem = battery.problem(Probe({name: size}, focus=name))
            if problem is None or problem == battery.base:
                continue
            case = self._case(battery, problem, sanitize=bool(self._lineup.sanitized))
            if case.plan is None:
                continue
            if model.trial_seconds(case) > _TOO_MUCH_FOR_A_COST_SAMPLE:
                return
            result = self._runner.run(case)
            if not self._evidence.accept(result):
                yield result
            model.learn(result)
            seconds = emulated_seconds(result.work, instrumented=True)
            if seconds > _ENOUGH_FOR_A_COST_SAMPLE and size > battery.tiles[name]:
                return

    def _run(
        self, cases: Sequence[Case], doing: str, learn: Callable[[Result], None] | None = None
    ) -> Iterator[Result]:
        self._runner.precompile((case.plan, case.target) for case in cases if case.plan)
        for done, result in enumerate(self._runner.map(cases)):
            self._progress(f"{doing} {result.case.subject.name} in {result.case.problem.dtype}", done / len(cases))
            if not self._evidence.accept(result):
                yield result
            if learn:
                learn(result)

    def _steer(self, model: CostModel, scale: float) -> Iterator[Result]:
        watched = self._lineup.sanitized[0] if self._lineup.sanitized else None
        steering = Steering(watched, self._lineup.plain[0], model, self._options, self._evidence.passed, scale)
        for cases in steering.rounds():
            yield from self._run(cases, "following the branches of", steering.learn)
        self._evidence.note(*steering.notes())

    def _run_large(self, model: CostModel, scale: float) -> Iterator[Result]:
        offers = large.cases(self._lineup.plain[0], self._options)
        if case := large.best(offers, model, scale):
            yield from self._run([case], "running a large problem on")
        elif offers:
            self._evidence.note(large.NOTE)

    def _count_lines(self, model: CostModel) -> Lines | None:
        coverage = Coverage.of_all(result.coverage for result in self._evidence.passed)
        if coverage is None or not coverage.lines:
            return None
        ruled_out: frozenset[str] = frozenset()
        if not_run := lines.unreached(coverage):
            self._progress("looking for the lines that the header rules out", 1)
            ruled_out = lines.run_by_other_forms(self._runner, coverage, self._cases_of_other_forms())
        if wanted := not_run - ruled_out:
            ruled_out |= lines.run_without_declarations(
                self._runner, self._lineup.sampled, model, self._options, self._evidence.passed, wanted
            )
        return lines.summary(coverage, ruled_out)

    def _cases_of_other_forms(self) -> list[Case]:
        """Returns a case for each other form that has this one's program. Other programs have lines of their own."""
        battery = self._lineup.sampled
        own = self._case(battery, battery.base, sanitize=True).plan
        problems = (smallest_problem(battery.subject, form) for form in battery.subject.forms())
        cases = (self._case(battery, problem, sanitize=True) for problem in problems if problem != battery.base)
        return [case for case in cases if own and case.plan and case.plan.program == own.program]

    def _keep_drawing(self, budget: Budget, deadline: float) -> Iterator[Result]:
        """Runs random problems for what is left of --thorough, with a new seed for each round."""
        subject = self._lineup.plain[0].subject
        rng = np.random.default_rng([self._options.seed, _DRAWING_STREAM])
        for turn in itertools.count(1):
            if time.monotonic() >= deadline:
                return
            drawn = random_probes(subject.operator, rng, _LARGEST_DRAWN[turn % len(_LARGEST_DRAWN)])
            probes = list(itertools.islice(drawn, _DRAWN_PER_ROUND))
            budget.options = replace(self._options, seed=self._options.seed + turn)
            cases = budget.choose(self._lineup.plain, probes, sanitize=False, scale=1 + self._thorough / 4)
            if self._lineup.sanitized:
                cases += budget.choose(self._lineup.sanitized, probes, sanitize=True, scale=2)
            for result in self._runner.map(cases):
                seconds_left = deadline - time.monotonic()
                self._progress(f"drawing problems for {subject.name}", 1 - seconds_left / self._thorough)
                if not self._evidence.accept(result):
                    yield result
                if seconds_left <= 0:
                    return

    # Cases

    def _drop_a_slow_sanitizer(self, model: CostModel) -> None:
        if not self._lineup.sanitized:
            return
        battery = self._lineup.sanitized[0]
        if model.trial_seconds(self._case(battery, battery.base, sanitize=True)) > SLOWEST_SECONDS + self._thorough:
            why = "even the smallest problem that the kernel takes is too large for it"
            self._evidence.note(f"the sanitizer: {why}", is_skip=True)
            self._lineup.sanitized = []

    def _affordable(self, case: Case, model: CostModel) -> Case | None:
        """Returns the case with as many data sets as there is time for, or None if there is time for none."""
        usable = case.usable_data()
        wanted = (*case.problem.default_data(), *usable) if "all" in case.options.data else case.options.data
        names = [name for name in dict.fromkeys(wanted) if name in usable]
        most = int((SLOWEST_SECONDS + self._thorough) / model.trial_seconds(case))
        if most == 0:
            return None
        if most >= len(names):
            return case
        self._evidence.note(f"{', '.join(names[most:])} data: too slow for the time allowed (see --thorough)")
        return case.with_options(data=tuple(names[:most]))

    def _case(self, battery: Battery, problem: Operator, *, sanitize: bool) -> Case:
        data = problem.default_data()[:1] if sanitize else self._options.data or ("all",)
        return Case.of(problem, battery.subject, replace(self._options, sanitize=sanitize, data=data))

    @property
    def _runs_huge(self) -> bool:
        return self._options.strict and self._thorough > 0 and self._is_gpu

    def _probes(self) -> Iterator[Probe]:
        return self._lineup.plain[0].probes(strict=self._options.strict, huge=self._runs_huge)

    # The report

    def _pass(self) -> Result:
        if self._options.strict and not self._runs_huge:
            self._evidence.note("offsets past 2^31 in packed buffers: they need --thorough on a GPU")
        return replace(self._evidence.as_pass(self._lineup.plain, self._options), command=self._command())

    def _command(self) -> str:
        """Returns the command that checks this form again."""
        battery = self._lineup.plain[0]
        target = self._subjects[0].target
        device = ["--device", target.name] if len(self._subjects) > 1 else target.flags()
        words = ["check", *battery.subject.check_words(), "--dtype", battery.base.dtype.name, *device]
        return Case.of(battery.base, battery.subject, self._options).command([*words, *self._options.flags()])


def _too_slow(case: Case, model: CostModel) -> UnsupportedError:
    remedy = "--thorough" if case.target.is_gpu else "a GPU, or --thorough"
    return UnsupportedError(
        f"not checked: the smallest problem that it takes needs about {model.trial_seconds(case):,.0f} s "
        f"for each data set here. Use {remedy} with more seconds than that"
    )
