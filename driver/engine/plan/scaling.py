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

    Settings and the operator's `kept_sizes` stay as they are. `subject` takes the result, if it takes the problem.
    """
    while not _SCALED.hold_for(problem):
        sizes = problem.sizes()
        in_order = sorted(sizes, key=sizes.__getitem__, reverse=True)
        if sizes.get(problem.batch_size, 0) > _SMALL_BATCH:
            in_order.insert(0, problem.batch_size)
        halved = (_halved(problem, name, subject) for name in in_order if name not in problem.kept_sizes)
        if (smaller := next(filter(None, halved), None)) is None:
            break
        problem = smaller
    return problem


def _halved(problem: Operator, name: str, subject: Subject | None) -> Operator | None:
    """Returns the problem with about half of one size, or None if the operator or the subject allows no less."""
    size = problem.sizes()[name]
    smaller = problem.nearest({name: (size + 1) // 2}, free=[name])
    if smaller and subject:
        smaller = repair(subject, smaller, free=[name])
    return smaller if smaller and smaller.sizes()[name] < size else None
