"""What a signature leaves open, found by trial: the tensors' dimensions, the results and the types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...core.errors import InputError
from ...core.fitting import repair
from ...core.interface import Interface
from ...core.operator import Operator
from ...core.plan import Plan
from ...core.subject import Refusal, Subject
from ...core.tensor_axes import further_axes, other_dims
from ...source.kernel import Kernel, naming_the_file
from ..kernel import binding
from .trials import Accepted, Trial, Trials

_WHOLE_TILE = 64


class Discovered(NamedTuple):
    trials: Trials
    described: Kernel
    results: Sequence[str | None]
    """The output that each tensor which it returns is."""


def discover(trials: Trials) -> Discovered:
    """Returns the code with its results bound, and with only the dimensions and the types that it takes."""
    source, found = trials.source, as_declared(trials)
    is_in_usual_order = source.returns_tensors and not source.declared_results()
    if not (is_in_usual_order or source.takes_tensors or source.has_open_types):
        return found
    found, accepted = _with_accepted_shapes(found)
    if not accepted:
        return found
    trials, described, results = found
    problem, trial = next(iter(accepted.values()))
    if is_in_usual_order and trial.returned:
        with naming_the_file(described.file, described.operator):
            returned = trials.results(described, problem, trial)
        if returned != results:
            results, described = returned, trials.source.described(returned)
            accepted = _accepted(Discovered(trials, described, results))
    return Discovered(trials, trials.with_types_taken(described, accepted), results)


def as_declared(trials: Trials) -> Discovered:
    """Returns the code as its header and its signature alone describe it."""
    source = trials.source
    results = source.declared_results() or (source.unnamed_outputs()[0] if source.returns_tensors else [])
    return Discovered(trials, source.described(results), results)


def _with_accepted_shapes(usual: Discovered) -> tuple[Discovered, Accepted]:
    """Returns the code with the operator's own axes or, if it refuses those, with the dimensions that it takes."""
    source, described = usual.trials.source, usual.described
    if not source.takes_tensors or source.tensor_dims is not None:
        return usual, _accepted(usual)
    if accepted := _accepted(usual, searches=False):
        return usual, accepted

    problem = source.closest_problem
    further = further_axes(problem, described.named, described.requires)
    lines = [each.line for each in (*other_dims(problem, described.named), further) if each]
    others = {line: as_declared(usual.trials.with_line(line)) for line in lines}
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
    """The code as it would be with one interface."""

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


def _accepted(found: Discovered, *, searches: bool = True, whole_tiles: bool = True) -> Accepted:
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

    def each_with(*choices: Mapping[str, int]) -> Accepted:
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
