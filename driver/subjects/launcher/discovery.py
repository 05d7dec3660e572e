"""What a launcher's signature leaves open, found by trial: the outputs that it returns, and the types that it takes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.fitting import repair
from ...core.interface import Interface
from ...core.operator import Operator
from ...core.plan import Plan
from ...core.subject import Refusal, Subject
from ...core.tensor_axes import shown_axes
from ...devices import arguments
from ...source.kernel import Kernel
from ...source.launcher import LauncherSource
from ..kernel import binding
from .call import TensorArgument
from .running import fits
from .trials import Trial, Trials

_WHOLE_TILE = 64


def describe(source: LauncherSource, trials: Trials) -> Kernel:
    """Returns the launcher with its results bound, and with only the types that it takes."""
    results = source.declared_results()
    required, optional = source.unnamed_outputs()
    is_guess = source.returns_tensors and not results
    described = source.described(required if is_guess else results)
    if is_guess and (accepted := _accepted(trials, described)):
        described = source.described(_results(described, *next(iter(accepted.values())), required, optional))
    if source.has_open_types:
        return replace(described, variants=tuple(_types_taken(trials, described)) or described.variants)
    return described


@dataclass(frozen=True)
class _Candidate(Subject):
    """The launcher as it would be with one interface."""

    trials: Trials
    described: Kernel
    only_declared: bool
    """Its objections are only those of its header, so that it is not called in search of a problem."""

    @property
    def name(self) -> str:
        return str(self.described.file)

    def plan(self, problem: Operator) -> Plan | Refusal:
        return self.trials.of(self.described, problem).answer

    def objections(self, problem: Operator) -> Sequence[Refusal]:
        if self.only_declared:
            return binding.objections(self.described, problem)
        return self.trials.objections(self.described, problem)


def _accepted(trials: Trials, described: Kernel) -> dict[Interface, tuple[Operator, Trial]]:
    """Returns, for each interface that the launcher does not refuse, a small problem with its trial.

    Most launchers refuse most types, so there is a search for sizes only while no interface has been accepted.
    """
    operator = described.operator
    alone = {interface: replace(described, variants=(interface,)) for interface in described.variants}

    def attempt(interface: Interface, sizes: Mapping[str, int], *, searches: bool) -> tuple[Operator, Trial] | None:
        start = operator.from_fields(operator.forms_for(interface)[0]).nearest(sizes)
        problem = start and repair(
            _Candidate(operator, described.target, trials, alone[interface], not searches), start
        )
        trial = trials.of(alone[interface], problem) if problem else None
        return (problem, trial) if problem and trial and not isinstance(trial.answer, Refusal) else None

    def each_with(*choices: Mapping[str, int]) -> dict[Interface, tuple[Operator, Trial]]:
        accepted = {}
        for interface in alone:
            if found := next(filter(None, (attempt(interface, sizes, searches=False) for sizes in choices)), None):
                accepted[interface] = found
        return accepted

    small = operator.from_fields(operator.forms_for(described.variants[0])[0]).small_sizes()
    whole_tiles = {name: size if size == 1 else _WHOLE_TILE for name, size in small.items()}
    if accepted := each_with(small, whole_tiles):
        return accepted
    first = next(filter(None, (attempt(interface, small, searches=True) for interface in alone)), None)
    return each_with(first[0].sizes()) if first else {}


def _results(
    described: Kernel, problem: Operator, trial: Trial, required: list[str], optional: list[str]
) -> list[str | None]:
    """Returns the output that each returned tensor is. They are in the operator's order, if their shapes allow."""
    recording = trial.recording
    if recording is None or recording.is_unfinished or not recording.results:
        return [*required]
    axes = shown_axes(problem, described.named)
    buffers = {buffer.name: buffer for buffer in problem.buffers()}
    names: list[str | None] = [None] * len(recording.results)
    # A launcher often returns a tensor that it was given, and has filled in.
    new = {
        at: each
        for at, each in enumerate(recording.results)
        if each and not (each.first and each.first.region.is_callers)
    }
    for name in (*required, *optional):
        fitting = [at for at, each in new.items() if fits(each, TensorArgument(name, axes[name]), buffers[name])]
        if candidates := fitting or (list(new) if name in required else []):
            names[candidates[0]] = name
            del new[candidates[0]]
    return names


def _types_taken(trials: Trials, described: Kernel) -> Iterator[Interface]:
    """Yields the interfaces that the launcher takes.

    One that refuses some type is held to all the others. One that never looks at types takes a tensor as whatever its
    kernel does, so it is given only the types that its kernels' pointers have, and one type for each kernel.
    """
    trials_by_type = _accepted(trials, described)
    looks_at_types = {each.dtype for each in trials_by_type} != {each.dtype for each in described.variants}
    seen: list[object] = []
    taken: list[Interface] = []
    for interface, (problem, trial) in trials_by_type.items():
        if trial.recording is None:  # It does not compile, which its first case will report.
            continue
        launches = [(trial.kernels[launch.kernel], launch) for launch in trial.recording.launches]
        buffers = {buffer.name: buffer for buffer in problem.buffers()}
        is_reinterpreted = any(
            not arguments.suits(kind, buffers[pointer.region.name].dtype)
            for instance, launch in launches
            for kind, data in zip(instance.kinds, launch.arguments, strict=True)
            if kind.startswith("*") and (pointer := data.pointers.get(0)) and pointer.region.name in buffers
        )
        behaviour = [(instance, each.grid, [data.content for data in each.arguments]) for instance, each in launches]
        does_something = trial.recording.steps or trial.recording.is_unfinished
        if does_something and not is_reinterpreted and (interface.layout, behaviour) not in seen:
            seen.append((interface.layout, behaviour))
            taken.append(interface)
    for interface in trials_by_type:
        is_first_of_its_type = not any(
            (each.dtype, each.layout) == (interface.dtype, interface.layout) for each in taken
        )
        if is_first_of_its_type and (looks_at_types or not taken):
            taken.append(interface)
    return (each for each in described.variants if each in taken)
