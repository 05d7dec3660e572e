"""What kernels need of a GPU, found by compiling them for it. No GPU is needed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from ..core.case import Case
from ..core.errors import InputError
from ..core.options import Options
from ..core.plan import MAX_ENTRIES, Plan, Program
from ..core.subject import Subject
from ..core.target import Target
from ..devices import inspect_program
from ..devices.gpu.runtime import Resources, UnknownArchitectureError
from .plan.completion import complete, forms_that_agree
from .pool.compilers import compilable_target, compiler_crash
from .pool.runner import Runner
from .pool.worker import WorkerLost


@dataclass(frozen=True)
class Inspected:
    case: Case
    entry: str
    resources: Resources
    dynamic_shared: int
    is_for_case: bool
    """False for an instance that a launcher has only for other types or sizes than those of any case."""


def require_arch(runner: Runner, target: Target) -> Target:
    """Does as `compilable_target`, for an architecture that the user named: an unknown one is then bad input."""
    try:
        return compilable_target(runner, target)
    except UnknownArchitectureError as error:
        raise InputError(str(error)) from None


def cases_of(subject: Subject, given: Mapping[str, Any]) -> list[Case]:
    """Returns a case for each type and form that agrees with `given`, at the operator's default sizes."""
    return [Case.of(complete(subject, form), subject, Options()) for form in forms_that_agree(subject, given)]


def inspect(runner: Runner, cases: Sequence[Case], *, assembly: bool) -> Iterator[Inspected]:
    """Yields what each kernel of each case needs."""
    known = [case for case in cases if case.plan and case.plan.program]
    yield from _inspect_programs(runner, known, assembly)
    for case in cases:
        if case.plan and not case.plan.program:
            yield from _inspect_builds(runner, case, assembly)


def _inspect_builds(runner: Runner, case: Case, assembly: bool) -> Iterator[Inspected]:
    assert case.plan
    try:
        found = runner.start(_resources_of_builds, (case.plan, case.target, assembly)).result()
    except WorkerLost as lost:
        raise compiler_crash(case.subject, lost) from None
    for entry, resources, shared in found:
        yield Inspected(case, entry, resources, shared, is_for_case=True)


def _resources_of_builds(request: tuple[Plan, Target, bool]) -> list[tuple[str, Resources, int]]:
    """Returns each build's name, its needs and its dynamic shared memory. Builds of one kernel are numbered."""
    plan, target, assembly = request
    found = []
    counts: Counter[str] = Counter()
    for build in plan.compile_builds(target):
        name = build.program.label
        counts[name] += 1
        (resources,) = inspect_program((build.program, target, assembly))
        found.append((name if counts[name] == 1 else f"{name} #{counts[name]}", resources, build.shared))
    return found


def _inspect_programs(runner: Runner, cases: Sequence[Case], assembly: bool) -> Iterator[Inspected]:
    """Instances of one source are compiled together, which is quicker."""
    compiles: dict[tuple[Program, str], tuple[Future[list[Resources]], int]] = {}
    for source, entries in _entries_by_source(cases).items():
        for start in range(0, len(entries), MAX_ENTRIES):
            program = replace(source, entries=tuple(entries[start : start + MAX_ENTRIES]))
            future = runner.start(inspect_program, (program, cases[0].target, assembly))
            for place, entry in enumerate(program.entries):
                compiles[source, entry] = (future, place)

    accounted_for = {(case.subject, entry) for case in cases if case.plan for entry in case.plan.entries_for_problem()}
    for case in cases:
        assert case.plan and case.plan.program
        source = replace(case.plan.program, entries=())
        for position, entry in enumerate(case.plan.own_entries()):
            is_for_case = entry in case.plan.entries_for_problem()
            if not is_for_case and (case.subject, entry) in accounted_for:
                continue
            accounted_for.add((case.subject, entry))
            future, place = compiles[source, entry]
            try:
                resources = future.result()[place]
            except WorkerLost as lost:
                raise compiler_crash(case.subject, lost) from None
            shared = max((launch.shared for launch in case.plan.launches if launch.entry == position), default=0)
            yield Inspected(case, entry, resources, shared, is_for_case)


def _entries_by_source(cases: Sequence[Case]) -> dict[Program, list[str]]:
    """Returns each program without its entries, mapped to all the entries that the cases want of it."""
    entries: dict[Program, list[str]] = defaultdict(list)
    for case in cases:
        assert case.plan and case.plan.program
        wanted = entries[replace(case.plan.program, entries=())]
        wanted.extend(entry for entry in case.plan.own_entries() if entry not in wanted)
    return entries
