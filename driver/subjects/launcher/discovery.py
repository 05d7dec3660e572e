"""What a launcher's signature leaves open, found by trial: the outputs that it returns, and the types that it takes."""

from collections.abc import Iterator, Sequence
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
from .call import TensorArgument
from .running import fits
from .trials import Trial, Trials


def describe(source: LauncherSource, trials: Trials) -> Kernel:
    """Returns the launcher with its results bound, and with only the types that it takes."""
    results = source.declared_results()
    required, optional = source.unnamed_outputs()
    is_guess = source.returns_tensors and not results
    described = source.described(required if is_guess else results)
    if is_guess:
        for interface in described.variants:
            if found := _accepted(trials, described, interface):
                described = source.described(_results(described, *found, required, optional))
                break
    if source.has_open_types:
        return replace(described, variants=tuple(_types_taken(trials, described)) or described.variants)
    return described


@dataclass(frozen=True)
class _Candidate(Subject):
    """The launcher as it would be with one interface."""

    trials: Trials
    described: Kernel

    @property
    def name(self) -> str:
        return str(self.described.file)

    def plan(self, problem: Operator) -> Plan | Refusal:
        return self.trials.of(self.described, problem).answer

    def objections(self, problem: Operator) -> Sequence[Refusal]:
        return self.trials.objections(self.described, problem)


def _accepted(trials: Trials, described: Kernel, interface: Interface) -> tuple[Operator, Trial] | None:
    """Returns a small problem of this interface that the launcher does not refuse, with its trial."""
    operator, only = described.operator, replace(described, variants=(interface,))
    start = operator.from_fields(operator.forms_for(interface)[0])
    problem = repair(_Candidate(operator, described.target, trials, only), start.nearest(start.small_sizes()) or start)
    if problem is None:
        return None
    trial = trials.of(only, problem)
    return (problem, trial) if trial.recording else None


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
    trials_by_type = {each: found for each in described.variants if (found := _accepted(trials, described, each))}
    looks_at_types = {each.dtype for each in trials_by_type} != {each.dtype for each in described.variants}
    seen: list[object] = []
    taken: list[Interface] = []
    for interface, (problem, trial) in trials_by_type.items():
        assert trial.recording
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
