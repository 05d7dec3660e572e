"""Trying to break a kernel: its battery, for each type that it takes, until the first failure."""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.case import Case, KernelFile, Options
from ...core.errors import CompileError, NoMemoryError, UnavailableError
from ...core.operator import Operator
from ...core.probe import Probe
from ...core.result import Coverage, Result, Verdict
from ...core.target import Target
from ...source.kernel import Kernel
from ...subjects.kernel.binding import kernel_for, make_case, refusals
from ..plan.fitting import adjustable, fit, repair
from ..plan.selection import forms
from ..plan.targets import WAVES
from ..pool.runner import Runner
from .battery import Battery, Entry, random_wishes
from .budget import Scheduler
from .costs import CostModel, seconds
from .diagnosis import Diagnosis

SLOWEST_SECONDS = 30
"""For the smallest problem that a kernel takes, by estimate. --thorough adds to it."""
_PROBE_SECONDS = 0.01


class _Stop(Exception):
    def __init__(self, result: Result) -> None:
        self.result = result


@dataclass(frozen=True)
class Checker:
    runner: Runner
    targets: Sequence[Target]
    options: Options
    thorough: float = 0
    progress: Callable[[str, float], None] = lambda text, fraction: None

    def check(self, file: KernelFile, said: Mapping[str, Any]) -> Iterator[Result]:
        """A result for each type. A failure is the last, since the other types mostly share its cause."""
        chosen = self._forms(file, said)
        for position, form in enumerate(chosen):
            result = _FormCheck(self, file, form, self.thorough / len(chosen)).result()
            if result.verdict is Verdict.ERROR or result.verdict.blames_kernel:
                if result.coverage and (rest := len(chosen) - position - 1):
                    note = f"the other {rest} types or forms" if rest > 1 else "the other type or form"
                    result = replace(result, coverage=replace(result.coverage, not_checked=(note,), skipped=(note,)))
                yield result
                return
            yield result

    def cases(self, file: KernelFile, said: Mapping[str, Any]) -> Iterator[Case]:
        """For --dry-run: the battery on the device. With nothing run, it is sized by the kernel's launches alone."""
        for form in self._forms(file, said):
            yield from _FormCheck(self, file, form, 0).listing()

    def _forms(self, file: KernelFile, said: Mapping[str, Any]) -> list[dict[str, Any]]:
        every = forms(kernel_for(file, self.targets[0]))
        chosen = [form for form in every if all(form.get(name) == value for name, value in said.items())]
        return chosen or [{name: value for name, value in every[0].items() if name != "out_dtype"} | dict(said)]


def smallest_problem(kernel: Kernel, form: Mapping[str, Any]) -> Operator:
    """The small problem that a battery starts from: one that the kernel takes, if there is any."""
    start = kernel.operator.from_fields(form).with_scalars(**kernel.operator.small_sizes())
    return repair(kernel, start, adjustable(start)) or start


class _FormCheck:
    def __init__(self, checker: Checker, file: KernelFile, form: Mapping[str, Any], thorough: float) -> None:
        self.checker, self.runner, self.file, self.form, self.thorough = checker, checker.runner, file, form, thorough
        self.options = replace(checker.options, time=False, threads=None if checker.targets[0].is_gpu else 1, save=None)
        self.notes: list[str] = []
        self.skipped: list[str] = []
        self.passed: list[Result] = []
        self.start = time.monotonic()
        self.refused: list[Case] = []
        self.plain = self._batteries(checker.targets, "the battery" if len(checker.targets) > 1 else "")
        self.sanitized: list[Battery] = []

    def result(self) -> Result:
        if not self.plain:
            return self.runner.run(self.refused[0])
        base = self.plain[0].base
        model = CostModel(base)
        scheduler = self._scheduler(model)
        try:
            self._begin(model)
            entries, scale = list(self._entries()), 1 + self.thorough / 20
            sanitized = scheduler.choose(self.sanitized, entries, sanitize=True) if self.sanitized else []
            with ThreadPoolExecutor(1) as meanwhile:
                plain = meanwhile.submit(scheduler.choose, self.plain, entries, sanitize=False, scale=scale)
                self._run(sanitized, "sanitizing")
            deadline = time.monotonic() + self.thorough
            self._run(plain.result(), "checking")
            self.notes += scheduler.notes()
            self._keep_drawing(scheduler, deadline)
        except _Stop as stop:
            failure = stop.result
            if failure.verdict.blames_kernel:
                self.checker.progress("looking for the smallest failure", 1)
                failure = Diagnosis(self.runner, failure).smallest(self.checker.options.save)
            return replace(failure, coverage=self._coverage(()) if failure.verdict.blames_kernel else None)
        if self.options.strict and not self._runs_huge:
            self.notes.append("offsets past 2^31 in packed buffers: they need --thorough on a GPU")
        conditions = filter(None, (each.kernel.code.arch_condition for each in self.plain))
        self.notes += [f"{code}: the emulator does not run it" for code in conditions]
        rows = [row for result in self.passed for row in result.accuracy]
        worst = {row.data: row for row in sorted(rows, key=lambda row: row.error_over_bound or 0)}
        accuracy = tuple(worst[name] for name in base.data_sets if name in worst)
        case = make_case(self.plain[0].kernel, base, self.options)
        coverage = self._coverage(tuple(dict.fromkeys(self.notes)))
        return Result(case, Verdict.PASS, accuracy=accuracy, coverage=coverage, command=self._command(base))

    def _command(self, base: Operator) -> str:
        (first, *others), kernel = self.checker.targets, self.file.flags()
        device = ["--device", first.name] if others else first.flags()
        words = ["check", *kernel[not self.file.builtin :], "--dtype", base.dtype.name, *device]
        return Case(base, self.file, first).command([*words, *self.options.flags()])

    def listing(self) -> list[Case]:
        if not self.plain:
            return self.refused[:1]
        first = self.plain[0]
        chosen = self._scheduler(CostModel(first.base)).choose(self.plain, self._entries(), sanitize=False)
        return chosen or [self._case(first, first.base, sanitize=False)]

    def _scheduler(self, model: CostModel) -> Scheduler:
        return Scheduler(model, self.options, np.random.default_rng([self.options.seed, 2]))

    @property
    def _runs_huge(self) -> bool:
        return self.options.strict and self.thorough > 0 and self.checker.targets[0].is_gpu

    def _entries(self) -> Iterator[Entry]:
        return self.plain[0].entries(strict=self.options.strict, huge=self._runs_huge)

    def _batteries(self, targets: Sequence[Target], what: str) -> list[Battery]:
        batteries = []
        for target in targets:
            kernel = kernel_for(self.file, target)
            case = make_case(kernel, smallest_problem(kernel, self.form), self.options)
            if case.plan and not (case.other_code and self.checker.targets[0].is_gpu):
                batteries.append(Battery(kernel, case.problem, self.options.seed))
            else:
                self.refused.append(case)
                why = case.refusal.removeprefix("not checked: ") or f"the emulator does not run {case.other_code}"
                is_declared = case.plan is None and bool(refusals(kernel, case.problem))
                if what and is_declared:
                    self.notes.append(f"{what} at wave {target.wave}: {why}")
                elif what:
                    self._skip(f"{what} at wave {target.wave}: {why}")
        return batteries

    def _skip(self, note: str) -> None:
        self.notes.append(note)
        self.skipped.append(note)

    def _begin(self, model: CostModel) -> None:
        """Compiles every build side by side, runs the smallest problem on each, and learns how the cost grows."""
        is_gpu = self.checker.targets[0].is_gpu
        self.sanitized = list(self.plain)
        if is_gpu:
            try:
                cpu = self.runner.discover("cpu")[0]
                gpu = self.checker.targets[0]
                like = {gpu.wave: cpu.emulating(gpu.arch)} if gpu.backend == "hip" else {}
                targets = [like.get(wave) or replace(cpu, wave=wave) for wave in WAVES]
                self.sanitized = self._batteries(targets, "the sanitizer")
            except UnavailableError as error:
                self.sanitized = []
                self._skip(f"the sanitizer: {error}")
        first = [self._case(battery, battery.base, sanitize=True) for battery in self.sanitized]
        if first and model.trial_seconds(first[0]) > SLOWEST_SECONDS + self.thorough:
            self._skip("the sanitizer: even the smallest problem that the kernel takes is too large for it")
            self.sanitized, first = [], []
        self.checker.progress("compiling, and running the smallest problem", 0)
        first += [self._affordable(self._case(each, each.base, sanitize=False), model) for each in self.plain]
        results = []
        for result in self.runner.map(first):
            if result.verdict.blames_kernel:
                raise _Stop(result)
            results.append(result)
        self._drop_targets_that_do_not_compile(results)
        for result in results:
            case = result.case
            if any(battery.kernel.target == case.target for battery in (*self.plain, *self.sanitized)):
                self._accept(result, must_run=True)
                if case.options.sanitize and case.target == self.sanitized[0].kernel.target:
                    model.learn(result)
        for name in self.sanitized[0].sizes if self.sanitized else ():
            self._probe(model, self.sanitized[0], name)

    def _drop_targets_that_do_not_compile(self, results: Sequence[Result]) -> None:
        """What compiles for one target need not for another: a vendor's library, or a tile of 64 lanes."""
        broken = {result.case.target for result in results if result.error is CompileError}
        if all(battery.kernel.target in broken for battery in self.plain):
            return
        what = "the sanitizer" if self.checker.targets[0].is_gpu else "the battery and the sanitizer"
        for target in sorted(broken, key=lambda target: target.wave):
            self._skip(f"{what} at wave {target.wave}: the kernel does not compile for the emulator")
        self.sanitized = [battery for battery in self.sanitized if battery.kernel.target not in broken]
        self.plain = [battery for battery in self.plain if battery.kernel.target not in broken]

    def _affordable(self, case: Case, model: CostModel) -> Case:
        """A kernel for one large shape gets as many data sets as there is time for."""
        assert case.plan
        usable = case.problem.usable_data(replace(case.plan.contract, strict=self.options.strict))
        wanted = (
            dict.fromkeys((*case.problem.default_data(), *usable)) if "all" in case.options.data else case.options.data
        )
        names, price = [name for name in wanted if name in usable], model.trial_seconds(case)
        most = int((SLOWEST_SECONDS + self.thorough) / price)
        if most == 0:
            reason = (
                f"not checked: the smallest problem that it takes needs about {price:,.0f} s for each data set here. "
                f"Use {'' if case.target.is_gpu else 'a GPU, or '}--thorough with more seconds than that"
            )
            raise _Stop(Result(case, Verdict.UNSUPPORTED, reason))
        if most >= len(names):
            return case
        self.notes.append(f"{', '.join(names[most:])} data: too slow for the time allowed (see --thorough)")
        return replace(case, options=replace(case.options, data=tuple(names[:most])))

    def _probe(self, model: CostModel, battery: Battery, name: str) -> None:
        for size in (17, 67, 259, 1027):
            problem = fit(battery.kernel, battery.base, Probe({name: size}), name)
            case = problem and self._case(battery, problem, sanitize=True)
            if not case or not case.plan or problem == battery.base:
                continue
            if model.trial_seconds(case) > 30 * _PROBE_SECONDS:
                return
            result = self.runner.run(replace(case, options=replace(case.options, data=case.problem.default_data()[:1])))
            self._accept(result)
            model.learn(result)
            if seconds(result.work, instrumented=True) > _PROBE_SECONDS and size > battery.tiles[name]:
                return

    def _case(self, battery: Battery, problem: Operator, *, sanitize: bool) -> Case:
        data = problem.default_data()[:1] if sanitize else self.options.data or ("all",)
        return make_case(battery.kernel, problem, replace(self.options, sanitize=sanitize, data=data))

    def _run(self, cases: Sequence[Case], doing: str) -> None:
        self.runner.precompile(cases)
        for done, result in enumerate(self.runner.map(cases)):
            self.checker.progress(f"{doing} {self.file} in {result.case.problem.dtype}", done / len(cases))
            self._accept(result)

    def _accept(self, result: Result, *, must_run: bool = False) -> None:
        """A case that is too large, or that the kernel turns out not to take, is only noted."""
        is_excused = result.error is NoMemoryError or result.verdict in (Verdict.UNSUPPORTED, Verdict.UNVERIFIED)
        if result.verdict is Verdict.PASS:
            self.passed.append(result)
        elif must_run or result.case.other_code or not is_excused:
            raise _Stop(result)
        elif result.verdict is not Verdict.UNVERIFIED:
            self.notes.append(f"some cases: {result.reason}")

    def _keep_drawing(self, scheduler: Scheduler, deadline: float) -> None:
        rng = np.random.default_rng([self.options.seed, 3])
        for turn in itertools.count(1):
            if time.monotonic() >= deadline:
                return
            wishes = random_wishes(self.plain[0].kernel.operator, rng, largest=(64, 300, 1500, 6000)[turn % 4])
            entries = [Entry("random", wish) for wish in itertools.islice(wishes, 40)]
            scheduler.options = replace(self.options, seed=self.options.seed + turn)
            cases = scheduler.choose(self.plain, entries, sanitize=False, scale=1 + self.thorough / 4)
            cases += scheduler.choose(self.sanitized, entries, sanitize=True, scale=2) if self.sanitized else []
            for result in self.runner.map(cases):
                self.checker.progress(
                    f"drawing problems for {self.file}", 1 - (deadline - time.monotonic()) / self.thorough
                )
                self._accept(result)
                if time.monotonic() >= deadline:
                    return

    def _coverage(self, not_checked: tuple[str, ...]) -> Coverage:
        return Coverage(
            cases=len(self.passed),
            launches=sum(len(result.accuracy) for result in self.passed),
            sanitized=sum(result.case.options.sanitize for result in self.passed),
            waves=tuple(sorted({result.case.target.wave for result in self.passed})),
            seconds=time.monotonic() - self.start,
            not_checked=not_checked,
            skipped=tuple(note for note in not_checked if note in self.skipped),
        )
