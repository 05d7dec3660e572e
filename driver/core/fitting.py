"""Finding the problem nearest to a wanted one that a subject takes, whatever its conditions are."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .acceptance import nearest_accepted
from .errors import InputError
from .operator import Operator
from .probe import Probe
from .scalars import neutral_values, written_out
from .solving import distance, joint_solutions, solutions
from .subject import Obstacle, Refusal, Subject

_MOST_REPAIRS = 12


class _Repair(NamedTuple):
    """A problem that may meet an objection."""

    scalar: str
    """The one that changed, or nothing if several did."""
    distance: float
    problem: Operator


def with_scalars(problem: Operator, **values: Any) -> Operator | None:
    """Returns the same problem but for these scalars, or None if there is no such problem."""
    try:
        return problem.with_scalars(**values)
    except InputError:
        return None


def adjustable(problem: Operator) -> list[str]:
    """Returns the scalars that can be set, sizes first."""
    fields = problem.fields()
    others = [name for name in problem.scalars() if name in fields and _is_settable(problem, name, fields[name])]
    return list(dict.fromkeys([*problem.size_names, *others]))


def _is_settable(problem: Operator, name: str, value: Any) -> bool:
    """A field that is a word can be set through its scalar only if it is a user's choice."""
    declared = problem.declared_fields[name]
    return not declared.is_settled_by_kernel and (not isinstance(value, str) or bool(declared.words))


@dataclass
class Experience:
    """What a subject has said so far, for one that refuses problems without a condition that could be solved."""

    taken: Operator | None = None
    refused: dict[Operator, Refusal] = field(default_factory=dict)


def fit(subject: Subject, base: Operator, probe: Probe, experience: Experience | None = None) -> Operator | None:
    """Returns the problem nearest to a probe. `base` is one that the subject takes, and gives all that is left open."""
    experience = experience or Experience(base)
    free = adjustable(base)
    resized = base.nearest(probe.sizes, keep=probe.focus)
    problem = repair(subject, resized, free, probe.focus, experience) if resized else None
    if problem is None:
        return None
    for change in probe.changes:
        try:
            changed = problem.changed(change)
        except InputError:
            continue
        if changed == problem:
            continue
        before, after = problem.scalars(), changed.scalars()
        repaired = repair(subject, changed, [name for name in free if before[name] != after[name]], "", experience)
        if probe.purpose and repaired in (None, problem):
            return None
        problem = repaired or problem
    return problem


def repair(
    subject: Subject,
    problem: Operator,
    free: Collection[str] | None = None,
    keep: str = "",
    experience: Experience | None = None,
) -> Operator | None:
    """Returns the nearest problem that the subject takes, which may be this one, or None.

    Only the `free` scalars change, by default all that can, and `keep` only if nothing else helps. Each step meets the
    first objection, by the smallest change that leaves the fewest others.
    """
    objections = subject.objections(problem)
    if objections and free is None:
        free = adjustable(problem)
    seen = {problem}
    for _ in range(_MOST_REPAIRS):
        if not objections:
            break
        assert free is not None
        first = objections[0]
        if first.obstacle is Obstacle.REFUSED:
            experience = experience or Experience()
            experience.refused[problem] = first
            return nearest_accepted(problem, lambda other: not subject.objections(other), free, keep, experience.taken)
        best = _best(subject, _single_repairs(problem, first, free), first, seen, keep)
        best = best or _best(subject, _joint_repairs(problem, first, free), first, seen, keep)
        if best is None:
            return None
        problem, objections = best
        seen.add(problem)
    return None if objections else problem


def _best(
    subject: Subject, repairs: Iterator[_Repair], objection: Refusal, seen: Collection[Operator], keep: str
) -> tuple[Operator, list[Refusal]] | None:
    """Returns the best of the repairs that do meet the objection, with the objections that it leaves."""
    ranked = []
    for each in repairs:
        if each.problem in seen:
            continue
        left = list(subject.objections(each.problem))
        if any(other.clause is objection.clause and other.missing == objection.missing for other in left):
            continue
        # Giving up the size to keep is as bad as one more objection, and loses a tie.
        gives_up_kept = each.scalar == keep
        badness = len(left) + 1 if gives_up_kept else len(left)
        ranked.append(((badness, gives_up_kept, each.distance), each.problem, left))
    if not ranked:
        return None
    _, problem, left = min(ranked, key=lambda entry: entry[0])
    return problem, left


def _single_repairs(problem: Operator, objection: Refusal, free: Collection[str]) -> Iterator[_Repair]:
    """Yields the changes of one scalar that may meet the objection."""
    optional = problem.optional_size
    if optional in free and objection.missing == optional and (changed := with_scalars(problem, **{optional: 1})):
        yield _Repair(optional, 0, changed)
    missing, neutral = objection.missing, neutral_values(problem)
    if missing in free and missing in neutral:
        others = [name for name in free if name not in neutral]
        if changed := problem.nearest({missing: neutral[missing]}, others):
            yield _Repair(missing, 0, changed)
    if objection.clause is None:
        return
    scalars = problem.scalars()
    clause = written_out(type(problem), objection.clause)
    for named in clause.names():
        if named not in scalars:
            continue
        current = objection.values[named]
        values = solutions(clause, objection.values, named)
        for scalar in free:
            if scalar != named and not _may_stand_behind(problem, scalar, named, current):
                continue
            for value in values:
                is_empty = value == 0 and scalar in problem.size_names
                if not is_empty and (changed := problem.nearest({scalar: value}, set(free) - {scalar})):
                    yield _Repair(scalar, distance(current, value), changed)


def _may_stand_behind(problem: Operator, size: str, named: str, value: Any) -> bool:
    """Returns whether a size may be what gives the subject's `named` scalar its value.

    A kernel may know a size by another name, such as m for n in gemm's other layout, or a size may fix lda.
    """
    scalars = problem.scalars()
    if size not in problem.size_names or scalars[size] != value:
        return False
    return named not in problem.size_names or scalars[named] != value


def _joint_repairs(problem: Operator, objection: Refusal, free: Collection[str]) -> Iterator[_Repair]:
    """Yields changes of several sizes, for a clause that no one size can meet."""
    clause, values = objection.clause, objection.values
    if clause is None:
        return
    names = [name for name in clause.names() if name in problem.size_names and name in free]
    for sizes in joint_solutions(clause, values, names):
        if changed := problem.nearest(sizes, set(free) - set(sizes)):
            yield _Repair("", sum(distance(values[name], sizes[name]) for name in names), changed)
