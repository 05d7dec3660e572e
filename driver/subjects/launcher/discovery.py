"""What a launcher's signature leaves open, found by trial: its tensors' dimensions, its results and its types."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from ...core.errors import InputError
from ...core.fitting import repair
from ...core.interface import Interface
from ...core.operator import Operator
from ...core.plan import Plan
from ...core.returned import Returned, outputs_for
from ...core.subject import Refusal, Subject
from ...core.target import Target
from ...core.tensor_axes import further_axes, other_dims
from ...devices import arguments
from ...source.kernel import Kernel, naming_the_file
from ...source.launcher import LauncherSource
from ..kernel import binding
from .trials import Trial, Trials

_WHOLE_TILE = 64

_Accepted: TypeAlias = dict[Interface, tuple[Operator, Trial]]
"""For each interface that the launcher does not refuse, a small problem with its trial."""


class Discovered(NamedTuple):
    trials: Trials
    described: Kernel
    results: Sequence[str | None]
    """The output that each tensor which it returns is."""


def discover(source: LauncherSource, target: Target) -> Discovered:
    """Returns the launcher with its results bound, and with only the dimensions and the types that it takes."""
    found = _as_declared(source, target)
    is_in_usual_order = source.returns_tensors and not source.declared_results()
    if not (is_in_usual_order or source.takes_tensors or source.has_open_types):
        return found
    found, accepted = _with_accepted_shapes(found, target)
    if not accepted:
        return found
    trials, described, results = found
    if is_in_usual_order and (returned := _results(found, *next(iter(accepted.values())))) != results:
        results, described = returned, trials.source.described(returned)
        accepted = _accepted(Discovered(trials, described, results))
    if source.has_open_types:
        described = replace(described, variants=tuple(_types_taken(described, accepted)) or described.variants)
    return Discovered(trials, described, results)


def _as_declared(source: LauncherSource, target: Target) -> Discovered:
    results = source.declared_results() or (source.unnamed_outputs()[0] if source.returns_tensors else [])
    return Discovered(Trials(source, target), source.described(results), results)


def _with_accepted_shapes(usual: Discovered, target: Target) -> tuple[Discovered, _Accepted]:
    """Returns the launcher with the operator's own axes or, if it refuses those, with the dimensions that it takes."""
    source, described = usual.trials.source, usual.described
    if not source.takes_tensors or source.tensor_dims is not None:
        return usual, _accepted(usual)
    if accepted := _accepted(usual, searches=False):
        return usual, accepted

    problem = source.closest_problem
    further = further_axes(problem, described.named, described.requires)
    lines = [each.line for each in (*other_dims(problem, described.named), further) if each]
    others = {line: _as_declared(source.with_line(line), target) for line in lines}
    # A search for sizes is slow. It comes before whole tiles in other shapes, whose factors could pass a check by luck.
    taken = [line for line in lines if _accepted(others[line], searches=False, whole_tiles=False)]
    if not taken and (accepted := _accepted(usual)):
        return usual, accepted
    taken = taken or [line for line in lines if _accepted(others[line], searches=False)]
    taken = taken or [line for line in lines if _accepted(others[line])]
    if not taken:
        return usual, {}
    if further and further.line in taken[1:]:
        raise InputError(
            f"{described.file}: it takes only tensors with a further axis. Say '{taken[0]}' if that is a part of "
            f"{problem.flattened_size}, or else '{further.line}'"
        )
    return others[taken[0]], _accepted(others[taken[0]])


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


def _accepted(found: Discovered, *, searches: bool = True, whole_tiles: bool = True) -> _Accepted:
    """Tries a small problem, then one of whole tiles, and then searches for sizes.

    Most launchers refuse most types, so there is a search only while no interface has been accepted.
    """
    trials, described, _ = found
    operator = described.operator
    alone = {interface: replace(described, variants=(interface,)) for interface in described.variants}

    def attempt(interface: Interface, sizes: Mapping[str, int], *, searches: bool) -> tuple[Operator, Trial] | None:
        start = operator.from_fields(operator.forms_for(interface)[0]).nearest(sizes)
        problem = start and repair(
            _Candidate(operator, described.target, trials, alone[interface], not searches), start
        )
        trial = trials.of(alone[interface], problem) if problem else None
        return (problem, trial) if problem and trial and not isinstance(trial.answer, Refusal) else None

    def each_with(*choices: Mapping[str, int]) -> _Accepted:
        accepted = {}
        for interface in alone:
            if found := next(filter(None, (attempt(interface, sizes, searches=False) for sizes in choices)), None):
                accepted[interface] = found
        return accepted

    small = operator.from_fields(operator.forms_for(described.variants[0])[0]).small_sizes()
    tiled = {name: size if size == 1 else _WHOLE_TILE for name, size in small.items()}
    accepted = each_with(small, tiled) if whole_tiles else each_with(small)
    if accepted or not searches:
        return accepted
    first = next(filter(None, (attempt(interface, small, searches=True) for interface in alone)), None)
    return each_with(first[0].sizes()) if first else {}


def _results(found: Discovered, problem: Operator, trial: Trial) -> Sequence[str | None]:
    """Returns the output that each returned tensor is."""
    trials, described, results = found
    recording = trial.recording
    if recording is None or recording.is_unfinished or not recording.results:
        return results
    returned = [
        Returned(each.shape, each.dtype, bool(each.first and each.first.region.is_callers)) if each else None
        for each in recording.results
    ]
    with naming_the_file(described.file, described.operator):
        return outputs_for(returned, problem, trials.shown(described, problem), *trials.source.unnamed_outputs())


def _types_taken(described: Kernel, trials_by_type: _Accepted) -> Iterator[Interface]:
    """Yields the interfaces that the launcher takes.

    One that refuses some type is held to all the others. One that never looks at types takes a tensor as whatever its
    kernel does, so it is given only the types that its kernels' pointers have, and one type for each kernel.
    """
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
