"""The `requires` lines for a subject that has a value built in, where the operator has a scalar."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from . import forms
from .interface import Declaration, Interface

if TYPE_CHECKING:
    from .operator import Operator


def neutral_sizes(problem: "Operator", interface: Interface) -> Iterator[Declaration]:
    """Yields a line for each size that only the tensors show, and that a subject may take to have its neutral value."""
    for name in problem.size_names:
        field = problem.declared_fields.get(name)
        if field and name in interface.implied:
            neutral = field.follows if field.follows in problem.size_names else field.neutral
            if neutral is not None:
                yield fixed_size(name, str(neutral))


def fixed_size(name: str, value: str) -> Declaration:
    """Returns the line for a subject that never looks at one of its tensors' sizes."""
    gives_up = f"every problem whose {name} is not {'the same as ' if value.isidentifier() else ''}{value}"
    return Declaration(f"requires: {name} == {value}", gives_up, ("random",), is_about_shapes=True, fixes_a_size=True)


def numbers(problem: "Operator", interface: Interface, constants: Sequence[float]) -> Iterator[Declaration]:
    """Yields a line for each real number that the subject is not given, with each of the constants in its code.

    Where a number means something only to other algorithms, the lines name those too.
    """
    scalars = problem.scalars()
    names = [name for name in problem.settings if isinstance(scalars.get(name), float)]
    algorithms = forms.choices(type(problem)).get("algorithm", ()) if len(interface.algorithms) == 1 else ()
    with_algorithms = []
    for name in (name for name in names if name not in interface.scalars):
        for value in (value for value in constants if value != scalars[name]):
            line, gives_up = f"requires: {name} == {value!r}", f"every other {name}"
            if _takes(problem, name, value):
                yield Declaration(line, gives_up, is_about_values=True)
                continue
            gives_up = f"the algorithm {interface.algorithms[0]}, and {gives_up}" if algorithms else ""
            with_algorithms += [
                Declaration(f"algorithm: {word}; {line}", gives_up, is_about_values=True)
                for word in algorithms
                if _takes(problem, name, value, algorithm=word)
            ]
    yield from with_algorithms


def _takes(problem: "Operator", name: str, value: float, **fields: str) -> bool:
    """A problem may refuse a value, and puts the default in the place of one that it has no use for."""
    other = problem.nearest({name: value, **fields})
    return other is not None and other.scalars()[name] == value
