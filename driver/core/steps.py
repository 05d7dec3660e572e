"""An operator that only declares its tensors, as a step of a chain: its sizes follow from the tensors that arrive."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from . import constraints
from .constraints import parsed
from .errors import InputError
from .tensor import Tensor

if TYPE_CHECKING:
    from .operator import Operator

P = TypeVar("P", bound="Operator")


def as_step(operator: type[P], tensors: Sequence[Tensor], settings: Mapping[str, Any]) -> tuple[P, Tensor]:
    """Returns the problem that takes these inputs, and its first output. Raises InputError if there is none.

    Where the first input has more axes than the operator names, its leading axes are taken as one.
    """
    first = tensors[0]
    leading = first.shape[:1]
    values: dict[str, Any]
    if operator.takes_any_shape():
        values = {"shape": first.shape, "strides": first.strides}
    else:
        if not all(tensor.is_contiguous for tensor in tensors):
            raise InputError(f"{operator.op} needs contiguous input; put the step 'contiguous' before it")
        trailing_axes = max(len(next(iter(operator.input_axes.values()))) - 1, 0)
        leading = first.shape[: max(len(first.shape) - trailing_axes, 0)]
        tensors = [Tensor((math.prod(leading), *first.shape[len(leading) :])), *tensors[1:]]
        values = _sizes_of(operator, tensors, settings)
    problem = operator(**{**settings, **values})

    for name, given in zip(operator.step_inputs(), tensors, strict=True):
        wanted = problem.tensors()[name]
        is_one_number = wanted.shape == () and given.count == 1
        if str(wanted) != str(given) and not is_one_number:
            raise InputError(f"{operator.op} needs its input '{name}' to be {wanted}, and it is {given}")
    result = problem.tensors()[next(iter(operator.output_axes))]
    if len(leading) != 1 and result.is_contiguous and result.shape[:1] == tensors[0].shape[:1]:
        result = Tensor((*leading, *result.shape[1:]))
    return problem, result


def _sizes_of(operator: "type[Operator]", tensors: Sequence[Tensor], given: Mapping[str, Any]) -> dict[str, int]:
    """Returns the sizes that give the inputs these shapes, as far as any do."""
    sizes = {name: given[name] for name in operator.size_names if name in given}
    equations = []
    for name, tensor in zip(operator.step_inputs(), tensors, strict=True):
        for axis, length in zip(operator.input_axes[name], tensor.shape, strict=False):
            if axis in operator.size_names:
                sizes.setdefault(str(axis), length)
            else:
                equations.append(parsed(f"({axis}) == {length}"))
    unknown = [name for name in operator.size_names if name not in sizes]
    return sizes | (constraints.meet(equations, operator().scalars() | sizes, unknown) or {})
