"""Cutting a large problem into parts whose references can be worked out one by one.

A size is independent if a stretch of every output along it follows from the same stretch of the inputs, wherever it
lies. A wrong claim of that would fail a right kernel, so it is always tried first, at the size's real length.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ..refs.blocks import BLOCK_ELEMENTS, Block, split
from ..refs.dtypes import Array
from .constraints import Axis, parsed
from .errors import InputError, PluginError
from .references import plain_values
from .scalars import written_out
from .trial import Contract

if TYPE_CHECKING:
    from .operator import Operator

Part: TypeAlias = Mapping[str, slice]
"""A stretch of each of some sizes, and the whole of the others."""

_LARGEST_WHOLE = 4 * BLOCK_ELEMENTS
"""A problem whose buffers are no larger than this is not cut."""
_LONGEST_TRIAL = 2**18
_SAME_WITHIN = 1e-9
"""Sums in float64 may be taken in another order when the shape changes."""


def why_it_cannot_be_cut(operator: "type[Operator]", size: str) -> str:
    """Returns what in the operator's declarations rules out cutting along a size, or nothing."""
    if any(size in condition.names() for condition in operator.conditions):
        return "a constraint names it"
    for name, axes in operator.output_axes.items():
        if size not in axes:
            return f"it is no axis of the output '{name}'"
    for name, axes in (*operator.input_axes.items(), *operator.output_axes.items()):
        if [axis for axis in axes if size in written_out(operator, parsed(axis)).names()] not in ([], [size]):
            return f"'{name}' has it twice, or in an expression"
    return ""


def is_large(problem: "Operator") -> bool:
    """Returns whether a problem is worth cutting."""
    return max(buffer.count for buffer in problem.buffers()) > _LARGEST_WHOLE


def parts_of(problem: "Operator", contract: Contract) -> list[Part]:
    """Returns parts that cover the problem. There is one, the whole, if it has no independent size."""
    parts: list[Part] = [{}]
    sizes = problem.sizes()
    for size in independent_sizes(problem, contract):
        along, shared = _elements(problem, size, parts[0])
        # What all parts share, such as the other factor of a product, is prepared again for each.
        step = max(BLOCK_ELEMENTS, shared) * sizes[size] // max(along, 1)
        parts = [{**part, size: stretch} for part in parts for stretch in split(sizes[size], step)]
        if step >= 1:
            break
    return parts


def independent_sizes(problem: "Operator", contract: Contract) -> Iterator[str]:
    """Yields the sizes that the operator declares, or else, if its bounds are derived, those that are found."""
    lengths = problem.sizes()
    if problem.independent_sizes:
        for size in (size for size in problem.independent_sizes if lengths[size] > 1):
            if _is_independent(problem, size, contract) is False:
                raise problem.user_method("reference").mistake(
                    f"gives other values on a part of '{size}' than on the whole, so '{size}' is not independent"
                )
            yield size
    elif problem.derives_bounds():
        for size, length in lengths.items():
            may_be_cut = length > 1 and not why_it_cannot_be_cut(type(problem), size)
            if may_be_cut and _is_independent(problem, size, contract):
                yield size


def _elements(problem: "Operator", size: str, part: Part) -> tuple[int, int]:
    """Returns the elements, in one part, of the largest tensor that has the size and of the largest that has not."""
    along = shared = 0
    for name, tensor in _smaller(problem, part).tensors().items():
        if size in problem.axes_of(name):
            along = max(along, tensor.count)
        else:
            shared = max(shared, tensor.count)
    return along, shared


def _is_independent(problem: "Operator", size: str, contract: Contract) -> bool | None:
    """Returns whether parts agree with the whole when the other sizes are tiny, or None if that cannot be tried."""
    with contextlib.suppress(InputError, PluginError):
        length = min(problem.sizes()[size], _LONGEST_TRIAL)
        return _parts_agree(problem.with_scalars(**{**problem.small_sizes(), size: length}), size, contract)
    return None


@lru_cache(64)
def _parts_agree(sample: "Operator", size: str, contract: Contract) -> bool:
    inputs = sample.make_inputs("random", np.random.default_rng(0), contract)
    whole = plain_values(sample, inputs, contract)
    length = sample.sizes()[size]
    for stretch in (slice(0, 1), slice(length // 3, length // 2 + 1), slice(1, length)):
        part = {size: stretch}
        for name, values in plain_values(*cut(sample, inputs, part), contract).items():
            wanted = whole[name][block_of(sample.axes_of(name), part)]
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            if not np.allclose(values, wanted, rtol=0, atol=_SAME_WITHIN * scale, equal_nan=True):
                return False
    return True


def block_of(axes: Sequence[Axis], part: Part) -> Block:
    """Returns the index of a part in a tensor with these axes."""
    return tuple(part.get(str(axis), slice(None)) for axis in axes)


def cut(problem: "Operator", inputs: Mapping[str, Array], part: Part) -> tuple["Operator", dict[str, Array]]:
    """Returns a part as a problem of its own, with its inputs."""
    smaller_inputs = {name: values[block_of(problem.axes_of(name), part)] for name, values in inputs.items()}
    return _smaller(problem, part), smaller_inputs


def _smaller(problem: "Operator", part: Part) -> "Operator":
    lengths = problem.sizes()
    return problem.with_scalars(**{size: len(range(lengths[size])[stretch]) for size, stretch in part.items()})
