"""Which problems are too large for the emulator, and smaller ones of the same kind."""

from typing import NamedTuple

from ...core.fitting import repair
from ...core.operator import Operator
from ...core.subject import Subject


class _Limits(NamedTuple):
    elements: int
    """In all the tensors together."""
    flops: int

    def hold_for(self, problem: Operator) -> bool:
        elements = sum(buffer.count for buffer in problem.buffers())
        return elements <= self.elements and problem.cost().flops <= self.flops


_LARGEST_FOR_THE_CPU = _Limits(2**18, 2**26)
"""Verifying and timing such a problem takes the emulator about a second."""
_SCALED = _Limits(2**16, 2**23)
_SMALL_BATCH = 2
"""It still shows whether a kernel finds a later sample."""


def is_too_large_for_the_cpu(problem: Operator) -> bool:
    return not _LARGEST_FOR_THE_CPU.hold_for(problem)


def scaled_down(problem: Operator, subject: Subject | None = None) -> Operator:
    """Returns the problem with its batch, and then its largest size, halved until it is small or nothing can shrink.

    Only the operator's `scaled_sizes` change. `subject` takes the result, if it takes the problem.
    """
    while not _SCALED.hold_for(problem):
        sizes = _scaled_sizes(problem)
        in_order = sorted(sizes, key=sizes.__getitem__, reverse=True)
        if sizes.get(problem.batch_size, 0) > _SMALL_BATCH:
            in_order.insert(0, problem.batch_size)
        halved = (_halved(problem, name, subject) for name in in_order)
        if (smaller := next(filter(None, halved), None)) is None:
            break
        problem = smaller
    return problem


def _scaled_sizes(problem: Operator) -> dict[str, int]:
    scalars = problem.scalars()
    return {name: int(scalars[name].real) for name in problem.scaled_sizes or problem.size_names}


def _halved(problem: Operator, name: str, subject: Subject | None) -> Operator | None:
    """Returns the problem with about half of one size, or None if the operator or the subject allows no less."""
    size = _scaled_sizes(problem)[name]
    smaller = problem.nearest({name: (size + 1) // 2}, free=[name])
    if smaller and subject:
        smaller = repair(subject, smaller, free=[name])
    return smaller if smaller and _scaled_sizes(smaller)[name] < size else None
