"""Bending a problem to the nearest one that a kernel accepts, whatever its `requires` say."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from ...core.errors import InputError
from ...core.expression import Expression
from ...core.operator import Operator
from ...core.probe import Probe
from ...source.kernel import Kernel
from ...subjects.kernel.binding import Refusal, refusals

_MAX_STEPS = 12
_MAX_CANDIDATES = 150


def changed(problem: Operator, **values: Any) -> Operator | None:
    try:
        return problem.with_scalars(**values)
    except InputError:
        return None


def adjustable(problem: Operator) -> list[str]:
    """The scalars that can be set, sizes first."""
    fields = type(problem).declared_fields
    others = [name for name in problem.scalars() if name in fields and not isinstance(getattr(problem, name), str)]
    return list(dict.fromkeys([*problem.size_names, *others]))


def repair(kernel: Kernel | None, problem: Operator, free: Collection[str], keep: str = "") -> Operator | None:
    """The problem itself if the kernel takes it. Only `free` scalars change, and `keep` only if nothing else helps.

    Each step mends the first objection, by the smallest change that leaves the fewest others.
    """
    if kernel is None:
        return problem
    seen = {problem}
    objections = refusals(kernel, problem)
    for _ in range(_MAX_STEPS):
        if not objections:
            return problem
        first = objections[0]
        for mends in (_mends, _joint_mends):
            steps = []
            for name, distance, candidate in mends(problem, first, free):
                left = refusals(kernel, candidate) if candidate not in seen else [first]
                if all(other.clause is not first.clause or other.missing != first.missing for other in left):
                    steps.append(((len(left) - (name != keep), name == keep, distance), candidate, left))
            if steps:
                break
        else:
            return None
        _, problem, objections = min(steps, key=lambda step: step[0])
        seen.add(problem)
    return None if objections else problem


def fit(kernel: Kernel | None, base: Operator, wish: Probe, keep: str = "") -> Operator | None:
    """`base` is a problem that the kernel takes; it gives the types and all that the wish leaves open."""
    start = changed(base, **wish.sizes)
    free = adjustable(base)
    problem = start and repair(kernel, start, free, keep)
    for change in wish.changes if problem else ():
        assert problem
        try:
            candidate = problem.changed(change)
        except InputError:
            continue
        if candidate != problem:
            before, after = problem.scalars(), candidate.scalars()
            mended = repair(kernel, candidate, [name for name in free if before[name] != after[name]])
            if wish.purpose and mended in (None, problem):
                return None
            problem = mended or problem
    return problem


def _mends(problem: Operator, objection: Refusal, free: Collection[str]) -> Iterator[tuple[str, float, Operator]]:
    """Changes of one scalar that may meet the objection, each with how far it goes."""
    scalars = problem.scalars()
    is_optional = objection.missing == problem.optional_size != "" and objection.missing in free
    if is_optional and (candidate := changed(problem, **{objection.missing: 1})):
        yield objection.missing, 0, candidate
    if objection.clause is None:
        return
    for seen_as in objection.clause.names():
        current = objection.values[seen_as]
        if seen_as not in scalars:
            continue
        values = _meeting(objection.clause, objection.values, seen_as)
        # The kernel may know a scalar by another name (m for n, in the other layout), or a size may fix it (lda).
        for name in free:
            if name == seen_as or (
                name in problem.size_names
                and scalars[name] == current
                and (seen_as not in problem.size_names or scalars[seen_as] != current)
            ):
                for value in values:
                    if (value or name not in problem.size_names) and (candidate := changed(problem, **{name: value})):
                        yield name, _distance(current, value), candidate


def _joint_mends(problem: Operator, objection: Refusal, free: Collection[str]) -> Iterator[tuple[str, float, Operator]]:
    """For a clause that no one size can meet, as in `max(m, n) <= 64` or `m == 8 and n == 4 or m == 4 and n == 8`."""
    clause, values = objection.clause, objection.values
    if clause is None:
        return
    sizes = {name: values[name] for name in clause.names() if name in problem.size_names and name in free}
    tries = []
    for part in (part for part in clause.walk() if part.kind == "and"):
        tries.append(bent := dict(sizes))
        for inner in (inner for inner in part.clauses() if not _holds(inner, {**values, **bent})):
            for name in [name for name in inner.names() if name in sizes][:1]:
                bent[name] = [*_meeting(inner, {**values, **bent}, name), bent[name]][0]
    for level in {int(hint) for hint in _hints(clause, values) if hint >= 1} | {2**power for power in range(13)}:
        tries += [{name: bend(size, level) for name, size in sizes.items()} for bend in (min, max)]
        tries += [{name: size + -size % level for name, size in sizes.items()}, dict.fromkeys(sizes, level)]
    for bent in tries:
        if all(bent.values()) and _holds(clause, {**values, **bent}) and (candidate := changed(problem, **bent)):
            yield "", sum(_distance(sizes[name], bent[name]) for name in sizes), candidate


def _holds(clause: Expression, values: Mapping[str, Any]) -> bool:
    try:
        return bool(clause.evaluate(values))
    except ArithmeticError:
        return False


def _hints(clause: Expression, values: Mapping[str, Any]) -> list[float]:
    """The value of every part of the clause."""
    hints = set()
    for part in clause.walk():
        with contextlib.suppress(ArithmeticError):
            if type(hint := part.evaluate(values)) in (int, float):
                hints.add(hint)
    return sorted(hints)


def _meeting(clause: Expression, values: Mapping[str, Any], name: str) -> list[Any]:
    """The nearest few values of one name that make the clause true."""
    current = values[name]
    nearest = sorted(_candidates(current, _hints(clause, values)), key=lambda value: _distance(current, value))
    found = [value for value in nearest[:_MAX_CANDIDATES] if _holds(clause, {**values, name: value})]
    # The nearest below matters too, where the ones above break an upper limit.
    return list(dict.fromkeys([*found[:2], *[value for value in found if value.real < current.real][:1]]))


def _candidates(current: Any, hints: Sequence[float]) -> set[Any]:
    if isinstance(current, bool):
        return {not current}
    if not isinstance(current, int):
        return {0.0, 1.0, -1.0, 2.0, *map(float, hints)}
    whole = [int(hint) for hint in hints]
    near = {1, 2, *(hint + step for hint in whole for step in (-1, 0, 1)), *range(current - 4, current + 17)}
    powers = {2**power for power in range(max(current, 1).bit_length() + 12)}
    multiples = {
        (current // hint + step) * hint + rest
        for hint in whole
        if hint > 0
        for step in (0, 1, 2)
        for rest in (0, *whole)
        if rest < hint
    }
    ratios = {
        ratio for top in whole for bottom in whole if bottom > 0 for ratio in (top // bottom, top * current // bottom)
    }
    return {value for value in near | powers | multiples | ratios if value >= 0}


def _distance(current: Any, value: Any) -> float:
    """Growing is preferred, so that a size meant to pass some limit still does."""
    return abs(value - current) / (abs(current) + 1) * (1 if value.real > current.real else 1000)
