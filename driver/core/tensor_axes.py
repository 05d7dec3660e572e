"""A problem's buffers as the tensors that a subject is given, which carry their own shapes.

An operator need not declare its axes, so what they stand for is found by changing one size at a time.
"""

from collections.abc import Collection, Iterator, Mapping

from . import layout, scalars
from .buffer import Buffer, Role
from .operator import Operator


def sizes_shown_by(problem: Operator, tensors: Collection[str]) -> Iterator[str]:
    """Yields the scalars that can be read from these tensors' shapes, but for those whose axis may be left off."""
    required = scalars.required(type(problem))
    left_off = _optional_sizes(problem)
    for name, value in problem.scalars().items():
        if name in left_off or not (name in problem.size_names or name in required):
            continue
        size = int(value.real)
        other = problem.nearest({name: 2 * size}, keep=name) or problem.nearest({name: size // 2}, keep=name)
        changed = [before for before, after in _pairs(problem, other) if before.shape != after.shape]
        # A subject cannot be expected to work out a setting, such as a convolution's stride, from its output's shape.
        if any(each.name in tensors and (each.role is Role.INPUT or name in required) for each in changed):
            yield name


def shown_axes(problem: Operator, known: Collection[str]) -> Mapping[str, tuple[int, ...]]:
    """Returns each buffer's axes in their order in memory, without those of an optional size that is not `known`."""
    unknown = [name for name in _optional_sizes(problem) if name not in known]
    # An axis of 1 could stand anywhere in memory, so the order is taken from a problem that has none.
    sizes = {name: max(size, 2) for name, size in problem.sizes().items() if name not in unknown}
    spread = problem.nearest(sizes, sizes) or problem
    left_off = {
        (before.name, axis)
        for name in unknown
        for before, after in _pairs(spread, spread.nearest({name: 2}, keep=name))
        for axis, (size, grown) in enumerate(zip(before.shape, after.shape, strict=False))
        if size == 1 < grown
    }
    return {
        buffer.name: tuple(axis for axis in _in_memory_order(spread, buffer) if (buffer.name, axis) not in left_off)
        for buffer in spread.buffers()
    }


def _optional_sizes(problem: Operator) -> list[str]:
    """Returns the scalars that are 1 for a subject that does not name them."""
    ones = [name for name, field in problem.declared_fields.items() if field.neutral == 1]
    return [problem.optional_size, *ones] if problem.optional_size else ones


def _pairs(problem: Operator, other: Operator | None) -> Iterator[tuple[Buffer, Buffer]]:
    """Yields each buffer that two problems both have."""
    others = {buffer.name: buffer for buffer in other.buffers()} if other else {}
    return ((buffer, others[buffer.name]) for buffer in problem.buffers() if buffer.name in others)


def _in_memory_order(problem: Operator, buffer: Buffer) -> list[int]:
    """A declared layout also places an axis that is always 1, such as the channels of a depthwise filter."""
    declared = layout.order_in_memory(problem, buffer.name)
    return list(declared) or sorted(range(len(buffer.shape)), key=lambda axis: -buffer.strides[axis])
