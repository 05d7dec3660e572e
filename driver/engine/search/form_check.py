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
from ...core.errors import CompileError, NoMemoryError, NotEmulatedError, UnavailableError, UnsupportedError
from ...core.fitting import repair
from ...core.observation import Verdict
from ...core.operator import Operator
from ...core.options import Options
from ...core.plan import Plan
from ...core.probe import Probe
from ...core.result import CheckSummary, Lines, Result
from ...core.subject import Obstacle, Subject
from ...core.task import Outcome
from ...core.text import count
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


def smallest_problem(subject: Subject, form: Mapping[str, Any]) -> Operator:
    """Returns the small problem that a battery starts from: one that the subject takes, if there is any."""
    start = subject.operator.from_fields(form).with_scalars(**subject.operator.small_sizes())
    return repair(subject, start) or start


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
        """`subjects` has the one subject on each target. On a GPU, the sanitizer runs `emulated_subjects` instead."""
        self._runner = runner
        self._subjects = subjects
        self._emulated_subjects = emulated_subjects
        self._routes = routes
        self._on_ptx: dict[Subject, Subject] = {}
        """For a subject that the emulator cannot take from its source, the one that stands in for it."""
        self._form = form
        self._save = options.save
        self._is_gpu = subjects[0].target.is_gpu
        self._options = replace(options, time=False, threads=None if self._is_gpu else 1, save=None)
        self._thorough = thorough
        self._progress = progress
        self._start = time.monotonic()
        self._passed: list[Result] = []
        self._uninformative = 0
        self._notes: dict[str, bool] = {}
        """What was not checked, each with whether --require-all refuses it."""
        self._refused: list[Case] = []
        self._lines: Lines | None = None
        self._plain = self._plain_batteries()
        self._sanitized: list[Battery] = []

    def result(self, *, diagnoses: bool = True, runs_large: bool = True) -> Result:
        """Returns the first failure, or else one result that stands for all the passes."""
        if not self._plain:
            return verdict.refused(self._refused[0])
        with closing(self._stopping_results(runs_large)) as results:
            stop = next(results, None)
        if stop is None:
            return self._pass()
        if not (stop.verdict.blames_kernel and diagnoses):
            return stop
        self._progress("looking for the smallest failure", 1)
        failure = diagnose(self._runner, stop, self._command(), shrink_in_place=True, save=self._save)
        return replace(failure, check=self._summary())

    def listing(self) -> list[Case]:
        """Returns the cases that would run on the device, without running any."""
        if not self._plain:
            return self._refused[:1]
        first = self._plain[0]
        chosen = Budget(CostModel(first.base), self._options).choose(self._plain, self._probes(), sanitize=False)
        return chosen or [self._case(first, first.base, sanitize=False)]

    # The stages. Each yields only a result that ends the check.

    def _stopping_results(self, runs_large: bool) -> Generator[Result, None, None]:
        model = CostModel(self._plain[0].base)
        yield from self._run_smallest_problems(model)
        yield from self._compile_for_real()
        if self._sanitized or self._plain[0].base.derives_bounds():
            for name in self._sampled.sizes:
                yield from self._sample_cost(model, self._sampled, name)

        budget = Budget(model, self._options)
        probes = list(self._probes())
        sanitized = budget.choose(self._sanitized, probes, sanitize=True) if self._sanitized else []
        scale = 1 + self._thorough / _THOROUGH_SECONDS_PER_SCALE
        with ThreadPoolExecutor(1) as meanwhile:
            plain = meanwhile.submit(budget.choose, self._plain, probes, sanitize=False, scale=scale)
            yield from self._run(sanitized, "sanitizing")
        deadline = time.monotonic() + self._thorough
        yield from self._run(plain.result(), "checking")
        for case in sorted(budget.unlaunchable, key=lambda case: sum(case.problem.sizes().values())):
            if (result := verdict.refused(case)).verdict.blames_kernel:
                yield result
        self._notes |= dict.fromkeys(budget.notes(), False)
        yield from self._steer(model, scale)
        if runs_large:
            yield from self._run_large(model, scale)
        yield from self._keep_drawing(budget, deadline)
        self._lines = self._count_lines(model)

    def _run_smallest_problems(self, model: CostModel) -> Iterator[Result]:
        """Compiles every build side by side, and runs the smallest problem on each."""
        self._choose_sanitized(model)
        cases = [self._case(battery, battery.base, sanitize=True) for battery in self._sanitized]
        for battery in self._plain:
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
        if any(result.did_not_compile and self._falls_back_to_ptx(result.case) for result in results):
            self._plain = self._plain_batteries()
            yield from self._run_smallest_problems(model)
            return
        self._drop_targets_that_do_not_compile(results)
        results.sort(key=lambda result: not result.case.target.runs_ptx)  # If nothing compiles, NVRTC knows best why.

        targets = {battery.subject.target for battery in (*self._plain, *self._sanitized)}
        for result in (result for result in results if result.case.target in targets):
            if result.verdict is not Verdict.PASS:
                yield result
            self._passed.append(result)
            is_sampled_build = result.case.options.sanitize == bool(self._sanitized)
            if is_sampled_build and result.case.target == self._sampled.subject.target:
                model.learn(result)

    def _compile_for_real(self) -> Iterator[Result]:
        """Where the emulator stands in for a GPU, that GPU's own compiler must take the subject too."""
        battery = self._plain[0]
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
            self._notes[f"compiling for {target.arch}: {error}"] = True

    def _sample_cost(self, model: CostModel, battery: Battery, name: str) -> Iterator[Result]:
        """Teaches the model how the cost grows with one size."""
        for size in _COST_SAMPLE_SIZES:
            problem = battery.problem(Probe({name: size}, focus=name))
            if problem is None or problem == battery.base:
                continue
            case = self._case(battery, problem, sanitize=bool(self._sanitized))
            if case.plan is None:
                continue
            if model.trial_seconds(case) > _TOO_MUCH_FOR_A_COST_SAMPLE:
                return
            result = self._runner.run(case)
            if not self._accept(result):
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
            if not self._accept(result):
                yield result
            if learn:
                learn(result)

    def _steer(self, model: CostModel, scale: float) -> Iterator[Result]:
        watched = self._sanitized[0] if self._sanitized else None
        steering = Steering(watched, self._plain[0], model, self._options, self._passed, scale)
        for cases in steering.rounds():
            yield from self._run(cases, "following the branches of", steering.learn)
        self._notes |= dict.fromkeys(steering.notes(), False)

    def _run_large(self, model: CostModel, scale: float) -> Iterator[Result]:
        offers = large.cases(self._plain[0], self._options)
        if case := large.best(offers, model, scale):
            yield from self._run([case], "running a large problem on")
        elif offers:
            self._notes[large.NOTE] = False

    def _count_lines(self, model: CostModel) -> Lines | None:
        coverage = Coverage.of_all(result.coverage for result in self._passed)
        if coverage is None or not coverage.lines:
            return None
        ruled_out: frozenset[str] = frozenset()
        if not_run := lines.unreached(coverage):
            self._progress("looking for the lines that the header rules out", 1)
            ruled_out = lines.run_by_other_forms(self._runner, coverage, self._cases_of_other_forms())
        if wanted := not_run - ruled_out:
            ruled_out |= lines.run_without_declarations(
                self._runner, self._sampled, model, self._options, self._passed, wanted
            )
        return lines.summary(coverage, ruled_out)

    def _cases_of_other_forms(self) -> list[Case]:
        """Returns a case for each other form that has this one's program. Other programs have lines of their own."""
        battery = self._sampled
        own = self._case(battery, battery.base, sanitize=True).plan
        problems = (smallest_problem(battery.subject, form) for form in battery.subject.forms())
        cases = (self._case(battery, problem, sanitize=True) for problem in problems if problem != battery.base)
        return [case for case in cases if own and case.plan and case.plan.program == own.program]

    def _keep_drawing(self, budget: Budget, deadline: float) -> Iterator[Result]:
        """Runs random problems for what is left of --thorough, with a new seed for each round."""
        subject = self._plain[0].subject
        rng = np.random.default_rng([self._options.seed, _DRAWING_STREAM])
        for turn in itertools.count(1):
            if time.monotonic() >= deadline:
                return
            drawn = random_probes(subject.operator, rng, _LARGEST_DRAWN[turn % len(_LARGEST_DRAWN)])
            probes = list(itertools.islice(drawn, _DRAWN_PER_ROUND))
            budget.options = replace(self._options, seed=self._options.seed + turn)
            cases = budget.choose(self._plain, probes, sanitize=False, scale=1 + self._thorough / 4)
            if self._sanitized:
                cases += budget.choose(self._sanitized, probes, sanitize=True, scale=2)
            for result in self._runner.map(cases):
                seconds_left = deadline - time.monotonic()
                self._progress(f"drawing problems for {subject.name}", 1 - seconds_left / self._thorough)
                if not self._accept(result):
                    yield result
                if seconds_left <= 0:
                    return

    def _accept(self, result: Result) -> bool:
        """Returns whether the check goes on. A case that is too large, or turns out not to apply, is only noted."""
        if result.verdict is Verdict.PASS:
            self._passed.append(result)
        elif result.case.plan and result.case.plan.unemulated_code:
            return False
        elif result.verdict is Verdict.UNVERIFIED:
            self._uninformative += 1
        elif result.verdict is Verdict.UNSUPPORTED or result.error is NoMemoryError:
            self._notes[f"some cases: {result.reason.removeprefix('not checked: ')}"] = result.did_not_compile
        else:
            return False
        return True

    # Which targets and cases there are

    def _plain_batteries(self) -> list[Battery]:
        return self._batteries(self._subjects, "the battery" if len(self._subjects) > 1 else "")

    def _smallest_case(self, subject: Subject) -> Case:
        subject = self._on_ptx.get(subject, subject)
        return Case.of(smallest_problem(subject, self._form), subject, self._options)

    def _falls_back_to_ptx(self, case: Case) -> bool:
        """Returns whether the case's subject is from now on replaced by one that takes the route through PTX."""
        on_ptx = self._routes.through_ptx(case, lambda subject: smallest_problem(subject, self._form))
        if on_ptx:
            self._on_ptx[case.subject] = on_ptx.subject
        return on_ptx is not None

    def _batteries(self, subjects: Sequence[Subject], what: str) -> list[Battery]:
        """Returns a battery for each target on which the subject runs. The others are noted as `what`, if given."""
        batteries = []
        for subject in subjects:
            case = self._smallest_case(subject)
            if (case.plan is None or case.plan.unemulated_code) and self._falls_back_to_ptx(case):
                case = self._smallest_case(subject)
            unemulated = case.plan.unemulated_code if case.plan else ""
            if case.plan and not (unemulated and self._is_gpu):
                batteries.append(Battery(case.subject, case.problem, self._options.seed))
                continue
            self._refused.append(case)
            if what:
                why = case.refusal.text if case.refusal else f"the emulator does not run {unemulated}"
                is_declared = case.refusal is not None and case.refusal.obstacle is Obstacle.DECLARED
                self._notes[f"{what} at wave {subject.target.wave}: {why}"] = not is_declared
        return batteries

    def _choose_sanitized(self, model: CostModel) -> None:
        plain = self._case(self._plain[0], self._plain[0].base, sanitize=False)
        if plain.plan and plain.plan.calls_python and not plain.plan.has_kernels:
            self._notes[verdict.without_kernels(plain)] = False
        elif not self._is_gpu:
            self._sanitized = list(self._plain)
        else:
            try:
                self._sanitized = self._batteries(self._emulated_subjects(), "the sanitizer")
            except UnavailableError as error:
                self._notes[f"the sanitizer: {error}"] = True
            if not self._sanitized and not any(self._notes.values()):  # Its header asks for this GPU.
                self._notes |= dict.fromkeys(self._notes, True)
        if self._sanitized:
            smallest = self._case(self._sanitized[0], self._sanitized[0].base, sanitize=True)
            if model.trial_seconds(smallest) > SLOWEST_SECONDS + self._thorough:
                self._notes["the sanitizer: even the smallest problem that the kernel takes is too large for it"] = True
                self._sanitized = []

    def _drop_targets_that_do_not_compile(self, results: Sequence[Result]) -> None:
        """What compiles for one target need not for another: a vendor's library, or a tile of 64 lanes."""
        broken = {result.case.target: result for result in results if result.did_not_compile}
        if all(battery.subject.target in broken for battery in self._plain):
            return
        what = "the sanitizer" if self._is_gpu else "the battery and the sanitizer"
        for target in sorted(broken, key=lambda target: target.wave):
            why = "the kernel does not compile for the emulator"
            if broken[target].error is NotEmulatedError:
                why = broken[target].reason.removeprefix("not checked: ")
            self._notes[f"{what} at wave {target.wave}: {why}"] = True
        self._plain = [battery for battery in self._plain if battery.subject.target not in broken]
        self._sanitized = [battery for battery in self._sanitized if battery.subject.target not in broken]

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
        self._notes[f"{', '.join(names[most:])} data: too slow for the time allowed (see --thorough)"] = False
        return case.with_options(data=tuple(names[:most]))

    def _case(self, battery: Battery, problem: Operator, *, sanitize: bool) -> Case:
        data = problem.default_data()[:1] if sanitize else self._options.data or ("all",)
        return Case.of(problem, battery.subject, replace(self._options, sanitize=sanitize, data=data))

    @property
    def _sampled(self) -> Battery:
        """The battery whose runs teach the cost model. Without the sanitizer, only the reference's work is counted."""
        return (self._sanitized or self._plain)[0]

    @property
    def _runs_huge(self) -> bool:
        return self._options.strict and self._thorough > 0 and self._is_gpu

    def _probes(self) -> Iterator[Probe]:
        return self._plain[0].probes(strict=self._options.strict, huge=self._runs_huge)

    # The report

    def _pass(self) -> Result:
        """Returns a pass with each data set's worst error."""
        first = self._plain[0]
        if refused := {problem: why for each in self._plain for problem, why in each.experience.refused.items()}:
            example = min(refused, key=lambda problem: sum(problem.sizes().values()))
            self._notes[f"{count(len(refused), 'problem')}, such as {example.shape_text()}: {refused[example]}"] = False
        if self._uninformative:
            cases = count(self._uninformative, "case")
            self._notes[f"{cases} whose data a kernel that computes nothing would pass too"] = False
        if self._options.strict and not self._runs_huge:
            self._notes["offsets past 2^31 in packed buffers: they need --thorough on a GPU"] = False
        if self._lines and (unreached := self._lines.unreached):
            self._notes[f"{count(len(unreached), 'line')} that never ran: {lines.as_ranges(unreached)}"] = False
        for result in self._passed:
            if result.case.plan and (code := result.case.plan.unemulated_code):
                self._notes[f"{code}: the emulator does not run it"] = True

        rows = [row for result in self._passed for row in result.accuracy]
        worst = {row.data: row for row in sorted(rows, key=lambda row: row.error_over_bound or 0)}
        for name, row in worst.items():
            own = [each for each in rows if each.data == name]
            bound_used = max(each.bound_used or 0.0 for each in own)
            worst[name] = replace(row, unjudged=sum(each.unjudged for each in own), bound_used=bound_used)
        accuracy = tuple(worst[name] for name in first.base.data_sets if name in worst)
        is_on_units = any(each.case.plan and each.case.plan.contract.has_short_fp8_sums for each in self._passed)
        cautions = tuple(dict.fromkeys(line for each in self._passed for line in each.cautions))
        outcome = Outcome(accuracy=accuracy, cautions=cautions, has_short_fp8_sums=is_on_units)
        result = verdict.decide(Case.of(first.base, first.subject, self._options), outcome)
        return replace(
            result,
            check=self._summary(),
            not_checked=(*result.not_checked, *self._notes),
            skipped=tuple(note for note, is_skip in self._notes.items() if is_skip),
            command=self._command(),
        )

    def _command(self) -> str:
        """Returns the command that checks this form again."""
        battery = self._plain[0]
        target = self._subjects[0].target
        device = ["--device", target.name] if len(self._subjects) > 1 else target.flags()
        words = ["check", *battery.subject.check_words(), "--dtype", battery.base.dtype.name, *device]
        return Case.of(battery.base, battery.subject, self._options).command([*words, *self._options.flags()])

    def _summary(self) -> CheckSummary:
        return CheckSummary(
            cases=len(self._passed),
            launches=sum(len(result.accuracy) for result in self._passed),
            sanitized=sum(result.case.options.sanitize for result in self._passed),
            waves=tuple(sorted({result.case.target.wave for result in self._passed})),
            seconds=time.monotonic() - self._start,
            lines=self._lines,
        )


def _too_slow(case: Case, model: CostModel) -> UnsupportedError:
    remedy = "--thorough" if case.target.is_gpu else "a GPU, or --thorough"
    return UnsupportedError(
        f"not checked: the smallest problem that it takes needs about {model.trial_seconds(case):,.0f} s "
        f"for each data set here. Use {remedy} with more seconds than that"
    )
