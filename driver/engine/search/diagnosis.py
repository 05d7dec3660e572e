"""Making a failure useful: the smallest problem that shows it, and a declaration that would make the kernel right."""

import functools
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.case import Case, Options
from ...core.errors import InputError
from ...core.operator import Operator
from ...core.probe import Probe
from ...core.result import Result, Verdict
from ...core.target import Target
from ...refs.dtypes import F32, F64, TF32
from ...source.kernel import Kernel
from ...subjects.kernel.binding import kernel_for, make_case
from ..plan.fitting import adjustable, changed, fit, repair
from ..plan.selection import forms
from ..pool.runner import Pool
from .battery import random_wishes
from .costs import CostModel

SECONDS = 5
"""For each of the two searches."""
_GPU_FAULTS = 5
"""Each costs a new worker."""
_CONFIRMING_CASES, _ENOUGH_CASES = 40, 12
"""How many a declaration is tried on, and how many will do when the time is up."""


class Diagnosis:
    def __init__(self, runner: Pool, failure: Result) -> None:
        assert failure.case.kernel
        self.runner, self.failure, self.file = runner, failure, failure.case.kernel
        self.kernel = kernel_for(self.file, failure.case.target)
        self.options = replace(failure.case.options, time=False, verify=True, save=None, share_reference=False)
        self.deadline, self.gpu_faults = 0.0, 0

    def smallest(self, save: Path | None) -> Result:
        """For `check`: the shrunk failure in the place of the one found."""
        result = self._sharpen(self._shrink())
        if save:
            again = self.runner.run(replace(result.case, options=replace(result.case.options, save=save)))
            result = again if again.verdict.blames_kernel or again.verdict is Verdict.ERROR else result
        details = result.details
        if result.case.problem != self.failure.case.problem:
            details += (f"Shrunk from {self.failure.case.problem.shape_text()}.",)
        return self._advised(replace(result, details=details), result)

    def annotated(self) -> Result:
        """For a problem that the user chose: its own failure, with what was found out."""
        small, details = self._shrink(), self.failure.details
        if small.case.problem != self.failure.case.problem:
            details += (f"Smallest that still fails: {small.case.problem.shape_text()}.",)
        return self._advised(replace(self.failure, details=details), small)

    # Shrinking

    def _shrink(self) -> Result:
        self.deadline, best = time.monotonic() + SECONDS, self.failure
        for _ in range(3):
            before = best
            for name in best.case.problem.size_names:
                best = self._first_failing(self._smaller(best.case.problem, name)) or best
            for values in best.case.problem.simplifications():
                if (simpler := changed(best.case.problem, **values)) and simpler != best.case.problem:
                    best = self._first_failing(iter([simpler])) or best
            if best is before:
                break
        return best

    def _smaller(self, problem: Operator, name: str) -> Iterator[Operator]:
        """Faults begin at small sizes, at a power of two, or just past one."""
        current = int(problem.scalars()[name].real)
        seen = {problem}
        for size in sorted({1, *(2**power + step for power in range(current.bit_length()) for step in (0, 1))}):
            start = changed(problem, **{name: size}) if size < current else None
            candidate = start and repair(self.kernel, start, adjustable(start), keep=name)
            if candidate and candidate not in seen and _volume(candidate) < _volume(problem):
                seen.add(candidate)
                yield candidate

    def _first_failing(self, problems: Iterator[Operator]) -> Result | None:
        for problem in problems:
            if not self._may_go_on():
                break
            if (result := self._run(make_case(self.kernel, problem, self.options))).verdict is self.failure.verdict:
                return result
        return None

    def _sharpen(self, result: Result) -> Result:
        """Behind a wrong value or a page fault, the sanitizer may see the access itself."""
        case = replace(result.case, options=replace(result.case.options, sanitize=True))
        if (
            result.case.options.sanitize
            or case.target.is_gpu
            or result.verdict is Verdict.HANG
            or CostModel(case.problem).trial_seconds(case) > 1
        ):
            return result
        seen = self.runner.run(case)
        return seen if seen.verdict.blames_kernel else result

    def _may_go_on(self) -> bool:
        return (
            self.failure.verdict is not Verdict.HANG
            and self.gpu_faults < _GPU_FAULTS
            and time.monotonic() < self.deadline
        )

    def _run(self, case: Case) -> Result:
        result = self.runner.run(case)
        self.gpu_faults += case.target.is_gpu and result.verdict in (Verdict.FAULT, Verdict.HANG)
        return result

    # Declarations

    def _advised(self, result: Result, small: Result) -> Result:
        self.deadline = time.monotonic() + SECONDS
        if not self.file.builtin and (declaration := self._declaration(small.case.problem)):
            advice = f"With '{declaration}' in its header, this case and a sample of others pass"
            return replace(result, reason=f"{result.reason}. {advice}")
        return result

    def _declaration(self, small: Operator) -> str:
        """Each is tried, not guessed: on the failures, and on a sample of the battery."""
        mends = functools.partial(self._mends, small=small)
        lines = filter(mends, self._terms()), self._multiples(small), filter(mends, self._limits(small))
        return next(itertools.chain(*lines), "")

    def _terms(self) -> Iterator[str]:
        """What the kernel may take for granted, whatever the sizes."""
        problem, target, contract = self.failure.case.problem, self.kernel.target, self.kernel.contract
        is_accumulating = getattr(problem, "beta", 0) != 0  # Then the old output is the point, not an oversight.
        for name in problem.assumptions:
            if name not in contract.assume and not (is_accumulating and name.endswith("-output")):
                yield f"assume: {name}"
        if self.failure.verdict is Verdict.WRONG:
            narrower = {F64: F32, F32: TF32 if problem.op == "gemm" else F32}.get(problem.dtype.part, problem.dtype)
            if narrower.kind == "float" and narrower.precision < problem.compute_type(contract).precision:
                yield f"compute: {narrower}"
            declared = self.kernel.variants[0].algorithms
            yield from (f"algorithm: {name}" for name in problem.algorithms if name not in declared)
        if problem.op == "gemm":
            yield f"layout: {'row' if self.kernel.variants[0].layout == 'col' else 'col'}"
        if target.arch == "cpu":
            yield f"requires: wave == {_other_wave(target).wave}"
        if "misaligned" in self.failure.reason:
            yield "align: 256"

    def _multiples(self, small: Operator) -> Iterator[str]:
        """A kernel written for whole tiles often reads C at beta 0 too, and then neither line is enough alone."""
        sizes = _main_sizes(small)
        groups = [*([name] for name in sizes), *itertools.combinations(sizes, 2), *[sizes] * (len(sizes) > 2)]
        extras = ["", *["; assume: finite-output"] * ("assume: finite-output" in self._terms())]
        for extra, names in itertools.product(extras, groups):
            lines = {
                2**power: f"requires: {' and '.join(f'{name} % {2**power} == 0' for name in names)}{extra}"
                for power in range(1, 9)
            }
            if self._mends(lines[256], small, quickly=True):
                unit = next((unit for unit, line in lines.items() if self._mends(line, small)), 0)
                if unit and self._recurs(small, names, unit):
                    yield lines[unit]

    def _recurs(self, small: Operator, names: Sequence[str], unit: int) -> bool:
        """A fault in the rest shows again two tiles on. One that does not has another cause, not to be hidden."""
        larger = changed(small, **{name: int(small.scalars()[name].real) + 2 * unit for name in names})
        larger = larger and repair(self.kernel, larger, adjustable(larger))
        options = replace(self.options, data=("all",), page_align="both")
        return larger is None or self._run(make_case(self.kernel, larger, options)).verdict is not Verdict.PASS

    def _limits(self, small: Operator) -> Iterator[str]:
        sizes = _main_sizes(small)
        limits = {name: 2 ** (int(small.scalars()[name].real) - 1).bit_length() // 2 for name in sizes}
        yield from (f"requires: {name} <= {limit}" for name, limit in limits.items() if limit >= 32)
        if small.op == "transpose":
            yield "requires: rows == cols"

    def _mends(self, line: str, small: Operator, *, quickly: bool = False) -> bool:
        target = _other_wave(self.kernel.target) if line.startswith("requires: wave") else self.kernel.target
        try:
            kernel = kernel_for(replace(self.file, header=(*self.file.header, line)), target)
        except InputError:
            return False
        everything = replace(self.options, data=("all",), page_align="both")
        failures = [_restated(kernel, problem) for problem in dict.fromkeys((small, self.failure.case.problem))]
        if None in failures:
            return False
        known = [problem for problem in failures if problem]
        if quickly:
            return self._all_pass(kernel, [(known[0], self.options)])
        again = [(problem, everything) for problem in known]
        return self._all_pass(kernel, again) and self._all_pass(kernel, self._sample(kernel, known[0], everything))

    def _sample(self, kernel: Kernel, base: Operator, options: Options) -> Iterator[tuple[Operator, Options]]:
        """Multiples of the base come first, since a large tile would bend every random problem to the same one."""
        rng, scalars = np.random.default_rng(options.seed), base.scalars()
        multiples = [Probe({name: int(scalars[name].real) * factor}) for factor in (2, 3) for name in base.size_names]
        drawn = itertools.islice(random_wishes(kernel.operator, rng, 100), _CONFIRMING_CASES)
        for wish in (*multiples, *(wish if rng.random() < 0.5 else Probe(wish.sizes) for wish in drawn)):
            if problem := fit(kernel, base, wish):
                is_cheap = problem.cost().flops < 10**5
                sanitize = options.sanitize and is_cheap and self.failure.verdict is not Verdict.WRONG
                yield problem, replace(options, sanitize=sanitize, data=options.data if is_cheap else ())

    def _all_pass(self, kernel: Kernel, runs: Iterable[tuple[Operator, Options]]) -> bool:
        passed = 0
        for problem, options in runs:
            case = make_case(kernel, problem, options)
            if case.plan and options.sanitize and CostModel(problem).trial_seconds(case) > 0.1:
                if self.failure.verdict is Verdict.RACE:  # Only the sanitizer could show it again.
                    return False
                case = replace(case, options=replace(options, sanitize=False))
            if not self._may_go_on():
                return passed >= _ENOUGH_CASES
            verdict = self._run(case).verdict
            if verdict.blames_kernel or verdict is Verdict.ERROR:
                return False
            passed += verdict is Verdict.PASS
        return passed > 0


def _restated(kernel: Kernel, problem: Operator) -> Operator | None:
    """The nearest problem that the kernel takes under its new header."""
    form = next((form for form in forms(kernel) if form["dtype"] == problem.dtype), {})
    start = changed(problem, **{name: value for name, value in form.items() if name == "algorithm"})
    return start and repair(kernel, start, adjustable(start))


def _main_sizes(problem: Operator) -> list[str]:
    return [name for name in problem.size_names if name != problem.optional_size]


def _other_wave(target: Target) -> Target:
    return replace(target, wave=32 if target.wave == 64 else 64)


def _volume(problem: Operator) -> int:
    return sum(int(problem.scalars()[name].real) for name in problem.size_names)
