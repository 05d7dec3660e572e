"""What kernels need of a GPU, found by compiling them for it. No GPU is needed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from ..core.case import Case, KernelFile, Options
from ..core.errors import InputError, UnavailableError
from ..core.plan import Program
from ..core.target import Target
from ..devices import inspect_program
from ..devices.gpu import Resources
from .binding import kernel_for, make_case
from .runner import Runner
from .selection import complete, forms
from .worker import WorkerLost

_NOTHING = Program("an empty kernel", "__global__ void nothing() {}", ("nothing",))
_MOST_ENTRIES = 90


@dataclass(frozen=True)
class Inspected:
    case: Case
    entry: str
    resources: Resources
    dynamic_shared: int


def require_arch(runner: Runner, target: Target) -> None:
    """hiprtc crashes on an architecture that it does not know, so a crash on an empty kernel means just that."""
    try:
        runner.call(inspect_program, (_NOTHING, target, False))
    except WorkerLost:
        raise InputError(f"the installed hiprtc does not know the architecture {target.arch}") from None


def cases_of(file: KernelFile, target: Target, said: Mapping[str, Any]) -> list[Case]:
    """For each type and form, the problem that the operator's command would take by default."""
    kernel = kernel_for(file, target)
    chosen = [form for form in forms(kernel) if all(form.get(name) == value for name, value in said.items())]
    return [make_case(kernel, complete(kernel, form), Options()) for form in chosen]


def inspect(runner: Runner, cases: Sequence[Case], *, assembly: bool) -> Iterator[Inspected]:
    """Instances of one source are compiled together, which is far quicker."""
    together: dict[Program, dict[str, None]] = defaultdict(dict)
    for case in cases:
        assert case.plan
        together[replace(case.plan.program, entries=())] |= dict.fromkeys(case.plan.program.entries)
    pending: dict[tuple[Program, str], tuple[Future[list[Resources]], int]] = {}
    for source, names in together.items():
        for start in range(0, len(names), _MOST_ENTRIES):
            program = replace(source, entries=tuple(names)[start : start + _MOST_ENTRIES])
            future = runner.start(inspect_program, (program, cases[0].target, assembly))
            pending |= {(source, name): (future, position) for position, name in enumerate(program.entries)}
    for case in cases:
        assert case.plan
        for position, entry in enumerate(case.plan.program.entries):
            future, place = pending[replace(case.plan.program, entries=()), entry]
            try:
                resources = future.result()[place]
            except WorkerLost as lost:
                raise UnavailableError(f"the compiler crashed on {case.kernel_name} ({lost.how})") from None
            shared = max((launch.shared for launch in case.plan.launches if launch.entry == position), default=0)
            yield Inspected(case, entry, resources, shared)
