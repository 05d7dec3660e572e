"""Filling in, from a subject, the fields that the user left out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...core.fitting import adjustable, repair
from ...core.operator import Operator
from ...core.scalars import neutral_values
from ...core.subject import Refusal, Subject

_MOST_HALVINGS = 12


def forms_that_agree(subject: Subject, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns the subject's forms that have all the given field values."""
    return [form for form in subject.forms() if all(form.get(name) == value for name, value in given.items())]


def complete(subject: Subject, given: Mapping[str, Any]) -> Operator:
    """Returns the problem that has the given fields, with types and a shape that the subject takes if there are any."""
    first = None
    for problem in _with_each_form(subject, given):
        free = [name for name in adjustable(problem) if problem.fields_that_fix(name).isdisjoint(given)]
        if taken := repair(subject, problem, free):
            return _launchable(subject, taken, free)
        first = first or _with_neutral_values(subject, problem, free)
    return first or subject.operator.from_fields(given)


def _with_neutral_values(subject: Subject, problem: Operator, free: Sequence[str]) -> Operator:
    """Returns the problem without the objections that come from mere defaults, so that a refusal names a real one."""
    neutral = {name: value for name, value in neutral_values(problem).items() if problem.fields()[name] is not None}
    unknown = {name: value for name, value in neutral.items() if name in free and not subject.knows(name)}
    return (unknown and problem.nearest(unknown, set(free) - set(unknown))) or problem


def _with_each_form(subject: Subject, given: Mapping[str, Any]) -> Iterator[Operator]:
    """Yields the given fields on top of each form that has the given types.

    If none has them all, the main ones will do, so that the subject's refusal names the type that differs.
    """

    def agrees(form: Mapping[str, Any], names: Iterable[str]) -> bool:
        return all(given.get(name) in (None, form[name]) for name in names if name in form and name.endswith("dtype"))

    declared, forms = subject.operator.declared_fields, subject.forms()
    matching = [form for form in forms if agrees(form, form)]
    for form in matching or [form for form in forms if agrees(form, ("dtype", "out_dtype", "index_dtype"))]:
        if subject.is_solution:
            # It settles only what `repro` always names, so that by name it gets the same problem as under `best`.
            form = {name: value for name, value in form.items() if declared[name].always_shown}
        yield subject.operator.from_fields({**form, **given})


def _launchable(subject: Subject, problem: Operator, free: Sequence[str]) -> Operator:
    """Returns the problem with its free sizes halved until it can be launched, or unchanged if that does not help.

    A default size can be more than a block holds, or than a parameter's type does.
    """
    smaller: Operator | None = problem
    for _ in range(_MOST_HALVINGS + 1):
        if smaller is None:
            break
        if not isinstance(subject.plan(smaller), Refusal):
            return smaller
        halves = {name: (size + 1) // 2 for name, size in smaller.sizes().items() if name in free}
        halved = smaller.nearest(halves, free)
        smaller = repair(subject, halved, free) if halved else None
    return problem
