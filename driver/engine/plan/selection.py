"""From what the user asked for to cases: which kernels run, and what fills in that which was left unsaid."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...core.case import Case, KernelFile, Options
from ...core.errors import InputError, did_you_mean
from ...core.operator import Operator
from ...core.paths import KERNELS
from ...core.plan import Plan, Program
from ...core.target import Target
from ...core.trial import Contract
from ...ops import OPERATORS
from ...source.kernel import Kernel, may_take
from ...subjects.kernel.binding import kernel_for, make_case
from ..search.battery import random_wishes
from .fitting import adjustable, fit, repair
from .folders import search_folder

_MOST_MISSES = 200


@cache
def solutions(operator: type[Operator]) -> dict[str, KernelFile]:
    """The operator's own kernels, in the order in which `best` tries them."""
    return {path.stem: KernelFile(path, builtin=True) for path in operator.kernel_paths}


def all_solutions() -> dict[str, type[Operator]]:
    return {name: operator for operator in OPERATORS.values() for name in solutions(operator)}


def solution(operator: type[Operator], name: str, header: Sequence[str] = ()) -> KernelFile:
    known = solutions(operator)
    if name not in known:
        raise InputError(
            f"{operator.op} has no solution '{name}'.{did_you_mean(name, known)} It has: {', '.join(known) or 'none'}"
        )
    return replace(known[name], header=tuple(header))


def kernel_file(text: str, header: Sequence[str], include_dirs: Sequence[Path]) -> KernelFile:
    """`text` is FILE or FILE:NAME. A file whose own name has a colon is found as it is."""
    splits = [(text, ""), *((text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == ":")]
    path, entry = next(((path, entry) for path, entry in splits if _is_file(path)), splits[:2][-1])
    return KernelFile(Path(path), entry, tuple(header), tuple(include_dirs))


def _is_file(text: str) -> bool:
    try:
        return Path(text).is_file()
    except OSError:
        return False


@dataclass(frozen=True)
class Choice:
    """Kernels as the user names them: --kernel, --solution, --header and -I."""

    kernels: Sequence[str] = ()
    solutions: Sequence[str] = ()
    header: Sequence[str] = ()
    include_dirs: Sequence[Path] = ()
    explain: bool = False

    def selection(self, operator: type[Operator], targets: Sequence[Target], *, mixed: bool = False) -> "Selection":
        """With `mixed`, other operators run too, and the kernels named for those are simply left out."""
        named, optional = list[KernelFile](), list[KernelFile]()
        for text in self.kernels:
            if text and Path(text).is_dir():
                contents = search_folder(Path(text), self.header, self.include_dirs)
                usable = contents.usable_kernels(operator.op, targets)
                if not usable and not (mixed and contents.kernels):
                    raise contents.nothing_to_do(f"{operator.op} kernel")
                optional += usable
            else:
                file = kernel_file(text, self.header, self.include_dirs)
                is_other = (other := kernel_for(file, targets[0]).operator) is not operator
                if is_other and not mixed:
                    raise InputError(f"{file} is a {other.op} kernel, not a {operator.op} kernel")
                named += [file] * (not is_other)
        asked = self.solutions or (() if self.kernels else ("best",))
        builtin = next((word for word in ("all", "best") if word in asked), "")
        names = [name for name in asked if name not in ("all", "best")]
        for name in names:
            if not mixed or name in solutions(operator) or name not in all_solutions():
                named.append(solution(operator, name, () if self.kernels else self.header))
        if self.header and not self.kernels and not names:
            raise InputError("--header describes a kernel, so it needs --kernel, or --solution with a name")
        return Selection(operator, targets, [*dict.fromkeys(named)], [*dict.fromkeys(optional)], builtin, self.explain)


@dataclass(frozen=True)
class Selection:
    """The kernels to run on each problem."""

    operator: type[Operator]
    targets: Sequence[Target]
    """A kernel gets the first on which it takes the problem. There are two where the CPU's wave size is left open."""
    named: Sequence[KernelFile] = ()
    """Each runs, or is reported as unsupported."""
    optional: Sequence[KernelFile] = ()
    """Each runs if it applies."""
    builtin: str = ""
    """best, all or nothing."""
    explain: bool = False
    """Ask every built-in kernel, even after the best is found."""

    def cases(self, said: Mapping[str, Any], options: Options) -> tuple[list[Case], list[Case]]:
        """The cases to run, and the refusals of the kernels that were passed over."""
        chosen: list[Case] = []
        refused: list[Case] = []
        problem = None
        for file in (*self.named, *self.optional):
            # The first kernel that applies settles what is unsaid, so that all are ranked on one problem.
            case = problem and self._first_plan(file, options, problem)
            if not case or not case.plan:
                case = self._first_plan(file, options, said)
            (chosen if case.plan or file in self.named else refused).append(case)
            problem = problem or (case.problem if case.plan else None)
        problem = problem or self.operator.from_fields(said)
        is_wanted = bool(self.builtin)
        for file in self._worth_reading(problem):
            if is_wanted or (self.explain and self.builtin):
                case = self._first_plan(file, options, problem)
                if file not in self.named and (is_wanted or not case.plan):
                    (chosen if case.plan else refused).append(case)
                is_wanted &= not (case.plan and self.builtin == "best")
        if self.builtin and (self.operator.host or self.operator.view):
            chosen.append(Case(problem, None, self.targets[0], options, Plan(Program("", "", ()), (), Contract())))
        if not chosen:
            reason = f"there is no kernel for {problem.op}; name one with --kernel"
            if refused:
                reason = f"no kernel applies; {refused[-1].kernel}, for one: {refused[-1].refusal}"
            chosen = [Case(problem, None, self.targets[0], options, refusal=reason)]
        shared = replace(options, share_reference=True)
        return [*(replace(case, options=shared) for case in chosen[:-1]), chosen[-1]], refused

    def _worth_reading(self, problem: Operator) -> Iterator[KernelFile]:
        """The operator's own solutions. The last always comes, so that there is a refusal to show if none applies.

        Only our own files are screened, since a plugin's may have mistakes that only a full reading names.
        """
        files = list(solutions(self.operator).values())
        for file in files:
            is_due = self.explain or file is files[-1] or not file.path.is_relative_to(KERNELS)
            if is_due or any(may_take(file, target, self.operator, problem.dtype) for target in self.targets):
                yield file

    def random(self, said: Mapping[str, Any], seed: int, number: int) -> Iterator[dict[str, Any]]:
        """Field values for `number` problems that differ in all that was not said, and suit the first named kernel."""
        rng = np.random.default_rng([seed, 4])
        kernel = kernel_for(self.named[0], self.targets[0]) if self.named else None
        form = {name: value for name, value in said.items() if self.operator.declared_fields[name].is_choice}
        wishes, misses = random_wishes(self.operator, rng), 0
        while number:
            try:
                base = (
                    complete(kernel, form)
                    if kernel
                    else self.operator.from_fields(self.operator.random_form(rng) | form)
                )
                problem = fit(kernel, base, next(wishes)) or base
                problem = problem.with_scalars(**{name: value for name, value in said.items() if name not in form})
                problem = self.operator.from_fields(problem.fields() | form)
            except InputError as error:
                if (misses := misses + 1) == _MOST_MISSES:
                    raise InputError(f"--random finds no problem that agrees with the other flags: {error}") from None
                continue
            number, misses = number - 1, 0
            yield problem.fields()

    def each_direction(self, said: Mapping[str, Any]) -> Iterator[tuple["Selection", Mapping[str, Any]]]:
        """Where none was said: each that the named kernels take, with those that take it, or all if none are named."""
        if len(self.operator.directions) == 1 or "direction" in said:
            yield self, said
            return
        for direction in self.operator.directions:
            named, optional = (
                [file for file in files if self._takes(file, direction)] for files in (self.named, self.optional)
            )
            if named or optional or not (self.named or self.optional):
                yield replace(self, named=named, optional=optional), {**said, "direction": direction}

    def _takes(self, file: KernelFile, direction: str) -> bool:
        return any(form["direction"] == direction for form in forms(kernel_for(file, self.targets[0])))

    def _first_plan(self, file: KernelFile, options: Options, problem: Operator | Mapping[str, Any]) -> Case:
        cases = []
        for target in self.targets:
            kernel = kernel_for(file, target)
            cases.append(
                make_case(kernel, problem if isinstance(problem, Operator) else complete(kernel, problem), options)
            )
            if cases[-1].plan:
                return cases[-1]
        return cases[0]


def forms(kernel: Kernel) -> list[dict[str, Any]]:
    """Field values for each type, direction and algorithm that the kernel takes."""
    return [form for interface in kernel.variants for form in kernel.operator.forms_for(interface)]


def complete(kernel: Kernel, said: Mapping[str, Any]) -> Operator:
    """What the user said, with the rest from the kernel: its types and so on, and a shape that it accepts."""
    operator = kernel.operator
    first = None
    for problem in _completions(kernel, said):
        free = [name for name in adjustable(problem) if operator.fields_that_fix(name).isdisjoint(said)]
        first = first or problem
        if accepted := repair(kernel, problem, free):
            return _launchable(kernel, accepted, free)
    return first or operator.from_fields(said)


def _completions(kernel: Kernel, said: Mapping[str, Any]) -> Iterator[Operator]:
    """A built-in kernel settles only what `repro` always names, so that it gets the same problem as under `best`."""
    declared = kernel.operator.declared_fields
    for form in forms(kernel):
        if all(said.get(name) in (None, form[name]) for name in form if name.endswith("dtype")):
            own = {name: form[name] for name in form if declared[name].always_shown or not kernel.file.builtin}
            yield kernel.operator.from_fields({**own, **said})


def _launchable(kernel: Kernel, problem: Operator, free: Sequence[str]) -> Operator:
    """A default size can be more than a block holds, or than a parameter's type does."""
    smaller: Operator | None = problem
    for _ in range(12):
        if smaller is None or make_case(kernel, smaller, Options()).plan:
            break
        halves = {
            name: (int(size.real) + 1) // 2
            for name, size in smaller.scalars().items()
            if name in free and name in problem.size_names
        }
        smaller = repair(kernel, smaller.with_scalars(**halves), free)
    return smaller if smaller and make_case(kernel, smaller, Options()).plan else problem
