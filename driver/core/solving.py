"""Finding values that make a condition true, by trying the numbers that it suggests."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .expression import Expression

_MOST_CANDIDATES = 150
_SHRINKING_PENALTY = 1000
"""Growing is far preferred, so that a size that was meant to pass some limit still does."""
_MOST_DOUBLINGS = 12
_NEARBY = range(-4, 17)


def distance(current: Any, value: Any) -> float:
    """Returns how far a change goes, relative to where it starts."""
    relative = abs(value - current) / (abs(current) + 1)
    return relative if value.real > current.real else relative * _SHRINKING_PENALTY


def solutions(clause: Expression, values: Mapping[str, Any], name: str) -> list[Any]:
    """Returns the nearest few values of one name that make the clause true."""
    current = values[name]
    nearest = sorted(_candidates(current, _values_of_parts(clause, values)), key=lambda each: distance(current, each))
    found = [value for value in nearest[:_MOST_CANDIDATES] if clause.holds({**values, name: value})]
    # The nearest value below matters too, in case those above break an upper limit.
    below = [value for value in found if value.real < current.real]
    return list(dict.fromkeys(found[:2] + below[:1]))


def joint_solutions(clause: Expression, values: Mapping[str, Any], names: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yields positive values of several sizes that together make the clause true.

    It is for clauses such as `max(m, n) <= 64` and `m == 8 and n == 4 or m == 4 and n == 8`.
    """
    sizes = {name: values[name] for name in names}
    candidates = [_solve_in_turn(part, values, sizes) for part in clause.walk() if part.kind == "and"]
    levels = {int(value) for value in _values_of_parts(clause, values) if value >= 1}
    for level in levels | {2**power for power in range(_MOST_DOUBLINGS + 1)}:
        candidates += [
            {name: min(size, level) for name, size in sizes.items()},
            {name: max(size, level) for name, size in sizes.items()},
            {name: size + -size % level for name, size in sizes.items()},
            dict.fromkeys(sizes, level),
        ]
    for candidate in candidates:
        if all(candidate.values()) and clause.holds({**values, **candidate}):
            yield candidate


def _solve_in_turn(conjunction: Expression, values: Mapping[str, Any], sizes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the sizes after each false part of the conjunction has changed the first size that it names."""
    changed = dict(sizes)
    for clause in conjunction.clauses():
        name = next((name for name in clause.names() if name in sizes), None)
        if (
            name
            and not clause.holds({**values, **changed})
            and (found := solutions(clause, {**values, **changed}, name))
        ):
            changed[name] = found[0]
    return changed


def _values_of_parts(clause: Expression, values: Mapping[str, Any]) -> list[float]:
    """Returns every number that a part of the clause comes to."""
    numbers = set()
    for part in clause.walk():
        with contextlib.suppress(ArithmeticError):
            value = part.evaluate(values)
            if type(value) in (int, float):
                numbers.add(value)
    return sorted(numbers)


def _candidates(current: Any, hints: Sequence[float]) -> set[Any]:
    """Returns likely values: those near a hint or near the current one, powers of two, and multiples of the hints."""
    if isinstance(current, bool):
        return {not current}
    if not isinstance(current, int):
        return {0.0, 1.0, -1.0, 2.0, *map(float, hints)}
    whole = [int(hint) for hint in hints]
    candidates = {1, 2}
    candidates.update(hint + step for hint in whole for step in (-1, 0, 1))
    candidates.update(current + step for step in _NEARBY)
    candidates.update(2**power for power in range(max(current, 1).bit_length() + _MOST_DOUBLINGS))
    for divisor in (hint for hint in whole if hint > 0):
        remainders = [remainder for remainder in (0, *whole) if remainder < divisor]
        multiples = [(current // divisor + step) * divisor for step in (0, 1, 2)]
        candidates.update(multiple + remainder for multiple in multiples for remainder in remainders)
        candidates.update(hint // divisor for hint in whole)
        candidates.update(hint * current // divisor for hint in whole)
    return {value for value in candidates if value >= 0}
