"""A problem's buffers as the tensors that a subject is given, which carry their own shapes.

An operator need not declare its axes, so what they stand for is found by changing one size at a time.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from . import any_shape, layout, per_axis, scalars
from .buffer import Buffer, Role, packed_strides
from .constraints import parsed
from .errors import InputError
from .expression import Expression
from .interface import Declaration
from .operator import Operator

MOST_DIMS = 8
_MOST_USUAL_DIMS = 5


@dataclass(frozen=True)
class TensorAxes:
    """How a tensor shows its buffer."""

    axes: tuple[int, ...]
    """Those of the buffer that it has, in their order in memory."""
    flattened: int | None = None
    """The one of them that the tensor has as `parts` axes. With no parts, its size is 1."""
    parts: int = 1

    def shape_in(self, buffer: Buffer) -> tuple[int, ...]:
        return tuple(size for axis in self.axes for size in self._sizes(buffer, axis))

    def strides_in(self, buffer: Buffer) -> tuple[int, ...]:
        """In elements."""
        return tuple(
            step * buffer.strides[axis] for axis in self.axes for step in packed_strides(self._sizes(buffer, axis))
        )

    def flat_shape_in(self, buffer: Buffer) -> tuple[int, ...]:
        """Returns the shape with the flattened axis as one."""
        return tuple(buffer.shape[axis] for axis in self.axes)

    def _sizes(self, buffer: Buffer, axis: int) -> tuple[int, ...]:
        return _factors(buffer.shape[axis], self.parts if axis == self.flattened else 1)


def sizes_shown_by(problem: Operator, tensors: Collection[str]) -> Iterator[str]:
    """Yields the scalars that can be read from these tensors' shapes, but for those whose axis may be left off."""
    required = scalars.required(type(problem))
    inputs = [each.name for each in problem.buffers() if each.role is Role.INPUT or each.name in problem.input_axes]
    for name in scalars.sizes_and_integers(type(problem)):
        if name in _optional_sizes(problem):
            continue
        if name not in problem.size_names:  # A subject cannot be expected to work out a window from its result.
            showing = set(_axes_that_are(problem, name))
        elif name in required:
            showing = _reshaped(problem, _resized(problem, name, free=()) or _resized(problem, name))
        else:  # It has a neutral value, which a subject may take for granted unless its inputs say otherwise.
            showing = _reshaped(problem, _resized(problem, name, free=())).intersection(inputs)
        if not showing.isdisjoint(tensors):
            yield name


def shown_axes(problem: Operator, known: Collection[str]) -> Mapping[str, tuple[int, ...]]:
    """Returns each buffer's axes in their order in memory, without those of an optional size that is not `known`."""
    if spacing := [name for names in problem.spacing.values() for name in names]:  # Batches may interleave.
        problem = problem.with_fields(**dict.fromkeys(spacing))
    unknown = [name for name in _optional_sizes(problem) if name not in known]
    # An axis of 1 could stand anywhere in memory, so the order is taken from a problem that has none.
    present = [*problem.size_names, *(name for name in _optional_axes(problem) if name in known)]
    sizes = {name: max(int(problem.scalars()[name].real), 2) for name in present if name not in unknown}
    ones = {name: 1 for name in unknown if name in problem.size_names}
    spread = problem.nearest(sizes | ones, sizes)
    always_one = _leading_ones(spread) if spread and any_shape.GEOMETRY.name not in known else set()
    spread = spread or problem
    left_off = always_one | {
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


def shown_tensors(problem: Operator, known: Collection[str], dims: int | None = None) -> Mapping[str, TensorAxes]:
    """Returns how each buffer is shown, where the main one has `dims` dimensions, as `tensor-dims` says."""
    axes = shown_axes(problem, known)
    if dims is None:
        return {name: TensorAxes(each) for name, each in axes.items()}
    parts = _parts(problem, known, dims)
    flattened = _axes_that_are(problem, problem.flattened_size) if problem.flattened_size else {}
    return {name: TensorAxes(each, flattened.get(name), parts) for name, each in axes.items()}


def conditions_for(problem: Operator, known: Collection[str], dims: int | None) -> tuple[Expression, ...]:
    """Returns what `tensor-dims` requires of a problem. Raises InputError if none has so many dimensions."""
    has_no_axis = dims is not None and _parts(problem, known, dims) == 0
    return (parsed(f"{problem.flattened_size} == 1"),) if has_no_axis else ()


def other_dims(problem: Operator, known: Collection[str]) -> list[Declaration]:
    """Returns the `tensor-dims` lines that a subject may lack, the likeliest first."""
    name = problem.flattened_size
    if not name:
        return []
    usual = _usual_dims(problem, known)
    counts = list(range(usual + 1, _MOST_USUAL_DIMS + 1))
    if scalars.neutral_values(problem).get(name) == 1:
        counts.insert(1, usual - 1)
    return [_for_shapes(f"tensor-dims: {dims}", usual) for dims in counts]


def further_axes(problem: Operator, known: Collection[str], requires: Sequence[Expression]) -> Declaration | None:
    """Returns the line that gives the tensors the axes that are left off, if there are any.

    What the subject `requires` to be equal along the height and the width, it then requires of the depth too.
    """
    absent = [name for name in _optional_axes(problem) if name not in known]
    if not absent:
        return None
    clauses = [*(f"{name} >= 1" for name in absent), *per_axis.ties_to_depth(problem.scalars(), requires)]
    return _for_shapes(f"requires: {' and '.join(clauses)}", _usual_dims(problem, known))


def strides_shown_by(problem: Operator) -> tuple[list[str], list[str]]:
    """Returns the scalars that only move the buffers' elements: those that space them, and those that turn a buffer."""
    spacing = [name for names in problem.spacing.values() for name in names]
    turning: list[str] = []
    for name, value in problem.scalars().items():
        is_number = name in problem.declared_fields and not isinstance(problem.fields()[name], str | bool)
        if name in (*problem.size_names, *spacing) or not is_number or type(value) is not int:
            continue
        pairs = list(_pairs(problem, problem.nearest({name: value + 1}, free=())))
        if all(old.shape == new.shape for old, new in pairs) and any(old.strides != new.strides for old, new in pairs):
            is_turned = any(_by_stride(old, long_only=True) != _by_stride(new, long_only=True) for old, new in pairs)
            (turning if is_turned else spacing).append(name)
    return spacing, turning


def _leading_ones(problem: Operator) -> set[tuple[str, int]]:
    """Returns each first axis that is 1 although no size is, such as that which counts getitem's index tensors."""
    return {(buffer.name, 0) for buffer in problem.buffers() if len(buffer.shape) > 1 and buffer.shape[0] == 1}


def _for_shapes(line: str, usual: int) -> Declaration:
    return Declaration(line, f"tensors of {usual} dimensions", must_fail=("random",), is_about_shapes=True)


def _usual_dims(problem: Operator, known: Collection[str]) -> int:
    return len(shown_axes(problem, known)[_main_tensor(problem)])


def _main_tensor(problem: Operator) -> str:
    """Returns the first of the buffers that have the most axes."""
    return max(problem.buffers(), key=lambda buffer: len(buffer.shape)).name


def _parts(problem: Operator, known: Collection[str], dims: int) -> int:
    """Returns the number of axes that the flattened size has, in tensors of so many dimensions."""
    usual = _usual_dims(problem, known)
    least, most = (max(usual - 1, 1), MOST_DIMS) if problem.flattened_size else (usual, usual)
    if not least <= dims <= most:
        further = further_axes(problem, known, ())
        hint = f". For a further one, say '{further.line}'" if further and dims > most else ""
        allowed = f"from {least} to {most}" if least < most else str(usual)
        raise InputError(f"{_main_tensor(problem)} has {allowed} dimensions, not {dims}{hint}")
    return dims - usual + 1


def _factors(size: int, count: int) -> tuple[int, ...]:
    """Returns so many numbers whose product is the size, about as near to each other as its divisors allow."""
    if count <= 1:
        return (size,) * count
    root = math.isqrt(size) if count == 2 else round(size ** (1 / count))
    first = next((divisor for divisor in range(root, 1, -1) if size % divisor == 0), 1)
    return first, *_factors(size // first, count - 1)


def _optional_sizes(problem: Operator) -> list[str]:
    """Returns the scalars that are 1 for a subject that does not name them, even if it is given tensors."""
    fields = problem.declared_fields.items()
    ones = [name for name, field in fields if field.neutral == 1 and name not in problem.size_names]
    return [problem.optional_size, *ones] if problem.optional_size else ones


def _optional_axes(problem: Operator) -> list[str]:
    return [name for name in _optional_sizes(problem) if _axes_that_are(problem, name)]


def _resized(problem: Operator, name: str, free: Collection[str] | None = None) -> Operator | None:
    """Returns a problem with another value of one scalar. Only the `free` sizes give way to it, by default all."""
    size = int(problem.scalars()[name].real)
    others = (problem.nearest({name: each}, free, keep=name) for each in (2 * size, size // 2, size + 1) if each)
    return next((other for other in others if other and other.scalars()[name] != size), None)


def _reshaped(problem: Operator, other: Operator | None) -> set[str]:
    return {before.name for before, after in _pairs(problem, other) if before.shape != after.shape}


def _axes_that_are(problem: Operator, name: str) -> dict[str, int]:
    """Returns each buffer that has an axis of just this size, with that axis."""
    other = _resized(problem, name, free=()) or _resized(problem, name)
    if other is None:
        return {}
    values = (problem.scalars()[name], other.scalars()[name])
    return {
        before.name: axis
        for before, after in _pairs(problem, other)
        for axis, sizes in enumerate(zip(before.shape, after.shape, strict=False))
        if sizes == values
    }


def _pairs(problem: Operator, other: Operator | None) -> Iterator[tuple[Buffer, Buffer]]:
    """Yields each buffer that two problems both have."""
    others = {buffer.name: buffer for buffer in other.buffers()} if other else {}
    return ((buffer, others[buffer.name]) for buffer in problem.buffers() if buffer.name in others)


def _in_memory_order(problem: Operator, buffer: Buffer) -> list[int]:
    """A declared layout also places an axis that is always 1, such as the channels of a depthwise filter."""
    declared = layout.order_in_memory(problem, buffer.name)
    return list(declared) or _by_stride(buffer)


def _by_stride(buffer: Buffer, *, long_only: bool = False) -> list[int]:
    axes = [axis for axis, size in enumerate(buffer.shape) if size > 1 or not long_only]
    return sorted(axes, key=lambda axis: -buffer.strides[axis])
