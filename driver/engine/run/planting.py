"""Putting chosen values among the elements of an input, for --plant."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...core import marks
from ...core.buffer import Buffer
from ...core.errors import UnsupportedError
from ...core.operator import Operator
from ...data.generators import Rng, converted
from ...refs.dtypes import Array

_SHARE = 0.4
"""Of the elements."""
_FURTHER_FACTORS = (0.99, 1.01)


def may_plant(problem: Operator) -> bool:
    """Returns False where the inputs may have to agree with each other, as a backward pass's do."""
    operator = type(problem)
    has_own_data = operator.prepare is not Operator.prepare or operator.make_inputs is not Operator.make_inputs
    is_forward = problem.fields().get("direction", "forward") == "forward"
    return is_forward and not marks.marked(operator, marks.SAVED) and not (operator.is_user_defined and has_own_data)


def planted_input(problem: Operator, inputs: Mapping[str, Array]) -> Buffer | None:
    """Returns the first input, if it holds real numbers."""
    first = next((buffer for buffer in problem.buffers() if buffer.name in inputs), None)
    is_free = first is not None and first.dtype.kind == "float" and 0 < first.count <= first.span
    return first if is_free else None


def plant(problem: Operator, inputs: Mapping[str, Array], values: Sequence[float], rng: Rng) -> dict[str, Array]:
    """Returns the inputs, with the values and their neighbours strewn over the first. Raises UnsupportedError."""
    buffer = planted_input(problem, inputs) if may_plant(problem) else None
    if buffer is None:
        raise UnsupportedError("--plant needs a forward pass whose first input may hold any real numbers")
    step = 2.0 ** (1 - buffer.dtype.precision)
    choices = np.outer(values, (1, 1, 1 - step, 1 + step, *_FURTHER_FACTORS)).ravel()
    strewn = converted(rng.choice(buffer.dtype.saturate(choices), buffer.shape), buffer.dtype.numpy)
    is_planted = rng.random(buffer.shape) < _SHARE
    return {**inputs, buffer.name: buffer.as_stored(np.where(is_planted, strewn, inputs[buffer.name]))}
