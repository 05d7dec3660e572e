"""An operator's axes and constraints: expressions over its sizes, in the language of kernel headers."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

from . import expression
from .errors import InputError
from .expression import Expression
from .solving import distance, joint_solutions, solutions

Axis: TypeAlias = str | int
"""A size's name, a number, or an expression such as "2 * d"."""

_MOST_STEPS = 12


@cache
def parsed(axis: Axis) -> Expression:
    return expression.parse(str(axis))


def whole_number(axis: Axis, values: Mapping[str, Any]) -> int:
    """Returns the value of an axis, or of a count. Raises InputError if it has none for these sizes."""
    try:
        length = parsed(axis).evaluate(values)
    except ArithmeticError as error:
        raise InputError(f"'{axis}' has no value: {error}") from None
    if not isinstance(length, int) or length < 0:
        raise InputError(f"'{axis}' is {length}, with {named_values(parsed(axis), values)}")
    return length


def named_values(condition: Expression, values: Mapping[str, Any]) -> str:
    """Returns text such as "heads = 6, kv_heads = 4"."""
    return ", ".join(f"{name} = {values[name]}" for name in condition.names())


def unmet(conditions: Sequence[Expression], values: Mapping[str, Any]) -> list[Expression]:
    return [condition for condition in conditions if not condition.holds(values)]


def meet(
    conditions: Sequence[Expression], values: Mapping[str, Any], free: Collection[str], keep: str = ""
) -> dict[str, int] | None:
    """Returns small changes to the `free` sizes that make every condition true, or None if none are found.

    The size `keep` changes only if nothing else helps.
    """
    changes: dict[str, int] = {}
    tried = []
    for _ in range(_MOST_STEPS):
        current = {**values, **changes}
        broken = unmet(conditions, current)
        if not broken:
            return changes
        steps = [step for step in _steps(broken[0], current, free) if changes | step not in tried]
        if not steps:
            return None
        changes = changes | min(steps, key=lambda step: _badness(step, conditions, current, keep))
        tried.append(changes)
    return None


def _steps(condition: Expression, values: Mapping[str, Any], free: Collection[str]) -> list[dict[str, int]]:
    """Returns changes that each make the condition true: of one size if that can be, and otherwise of several."""
    names = [name for name in condition.names() if name in free]
    single = [{name: size} for name in names for size in solutions(condition, values, name) if size > 0]
    return single or list(joint_solutions(condition, values, names))


def _badness(
    step: Mapping[str, int], conditions: Sequence[Expression], values: Mapping[str, Any], keep: str
) -> tuple[int, bool, float]:
    """Giving up the size to keep is as bad as one more broken condition, and loses a tie."""
    broken = len(unmet(conditions, {**values, **step}))
    gives_up_kept = keep in step
    if gives_up_kept:
        broken += 1
    return broken, gives_up_kept, sum(distance(values[name], size) for name, size in step.items())
