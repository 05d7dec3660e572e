"""What kernels need of a GPU, found by compiling them for it. No GPU is needed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from ..core.case import Case, KernelFile, Options
from ..core.errors import CompileError, InputError, UnavailableError, UnsupportedError
from ..core.operator import Operator
from ..core.plan import Program
from ..core.target import Target, gpu_target
from ..devices import inspect_program, with_installed_compiler
from ..devices.gpu.runtime import Resources, UnknownArchitectureError
from ..subjects.kernel.binding import kernel_for, make_case
from .plan.selection import complete, forms
from .pool.runner import Runner
from .pool.worker import WorkerLost

_EMPTY_KERNEL = Program("an empty kernel", "__global__ void nothing() {}", ("nothing",))
_MOST_ENTRIES = 90
"""Of one compile. describe.h numbers the entries with two digits."""


@dataclass(frozen=True)
class Inspected:
    case: Case
    entry: str
    resources: Resources
    dynamic_shared: int


def compilable_target(runner: Runner, target: Target) -> Target:
    """Returns the target with the installed compiler's version, once that compiler has built an empty kernel for it.

    Raises UnknownArchitectureError if the compiler does not know the architecture, and another UnavailableError if
    it is missing or does not work.
    """
    try:
        target = runner.call(with_installed_compiler, target)
    except WorkerLost as lost:
        raise UnavailableError(f"the compiler for {target.arch} crashed as it was loaded ({lost.how})") from None
    try:
        runner.call(inspect_program, (_EMPTY_KERNEL, target, False))
    except WorkerLost:  # hiprtc 6 crashes on an architecture that it does not know.
        raise UnknownArchitectureError(target.compiler, target.arch) from None
    except CompileError as error:  # No kernel is to blame for this.
        raise UnavailableError(str(error)) from None
    return target


def compile_for_arch(runner: Runner, file: KernelFile, problem: Operator, arch: str) -> None:
    """Compiles the kernel, as it would run this problem, with the vendor's real compiler for `arch`.

    Raises CompileError if that compiler refuses the kernel. Raises UnavailableError, with the reason, if the compiler
    is not installed, does not know the architecture or crashes, or if the kernel does not take the problem there.
    """
    target = compilable_target(runner, gpu_target(arch))
    case = make_case(kernel_for(file, target), problem, Options())
    if case.plan is None:
        raise UnsupportedError(case.refusal)
    try:
        runner.call(inspect_program, (case.plan.program, target, False))
    except WorkerLost as lost:
        raise _compiler_crash(case, lost) from None


def require_arch(runner: Runner, target: Target) -> Target:
    """Does as `compilable_target`, for an architecture that the user named: an unknown one is then bad input."""
    try:
        return compilable_target(runner, target)
    except UnknownArchitectureError as error:
        raise InputError(str(error)) from None


def cases_of(file: KernelFile, target: Target, given: Mapping[str, Any]) -> list[Case]:
    """Returns a case for each type and form that agrees with `given`, at the operator's default sizes."""
    kernel = kernel_for(file, target)
    chosen = [form for form in forms(kernel) if all(form.get(name) == value for name, value in given.items())]
    return [make_case(kernel, complete(kernel, form), Options()) for form in chosen]


def inspect(runner: Runner, cases: Sequence[Case], *, assembly: bool) -> Iterator[Inspected]:
    """Yields what each entry of each case needs. Instances of one source are compiled together, which is quicker."""
    compiles: dict[tuple[Program, str], tuple[Future[list[Resources]], int]] = {}
    for source, entries in _entries_by_source(cases).items():
        for start in range(0, len(entries), _MOST_ENTRIES):
            program = replace(source, entries=tuple(entries[start : start + _MOST_ENTRIES]))
            future = runner.start(inspect_program, (program, cases[0].target, assembly))
            for place, entry in enumerate(program.entries):
                compiles[source, entry] = (future, place)

    for case in cases:
        assert case.plan
        source = replace(case.plan.program, entries=())
        for position, entry in enumerate(case.plan.program.entries):
            future, place = compiles[source, entry]
            try:
                resources = future.result()[place]
            except WorkerLost as lost:
                raise _compiler_crash(case, lost) from None
            shared = max((launch.shared for launch in case.plan.launches if launch.entry == position), default=0)
            yield Inspected(case, entry, resources, shared)


def _entries_by_source(cases: Sequence[Case]) -> dict[Program, list[str]]:
    """Returns each program without its entries, mapped to all the entries that the cases want of it."""
    entries: dict[Program, list[str]] = defaultdict(list)
    for case in cases:
        assert case.plan
        wanted = entries[replace(case.plan.program, entries=())]
        wanted.extend(entry for entry in case.plan.program.entries if entry not in wanted)
    return entries


def _compiler_crash(case: Case, lost: WorkerLost) -> UnavailableError:
    if lost.code is None:
        return UnavailableError(f"{case.target.compiler} did not finish compiling {case.kernel_name}")
    return UnavailableError(f"{case.target.compiler} crashed on {case.kernel_name} ({lost.how})")
