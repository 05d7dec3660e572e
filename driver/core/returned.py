"""Which outputs the tensors are that a subject returns.

Only their positions decide. Shapes serve to notice that the subject has another order, and to suggest a `bind` for it.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..refs.dtypes import DType
from .buffer import Buffer
from .errors import InputError
from .interface import Declaration
from .operator import Operator
from .tensor_axes import TensorAxes


class Returned(NamedTuple):
    shape: tuple[int, ...]
    dtype: DType
    is_argument: bool = False
    """It is a tensor that the subject was given, or a view of one."""

    def __str__(self) -> str:
        return f"{' x '.join(map(str, self.shape)) or 'one'} {self.dtype}"

    def fits(self, buffer: Buffer, axes: TensorAxes) -> bool:
        """Returns whether it can be this output. It may be flat, and may have more or fewer axes of 1."""
        shapes = (axes.shape_in(buffer), axes.flat_shape_in(buffer), (buffer.count,))
        return self.dtype == buffer.dtype and _squeezed(self.shape) in map(_squeezed, shapes)

    def resembles(self, other: "Returned") -> bool:
        """Returns whether the two differ at most in the lengths of their axes."""
        return self.dtype == other.dtype and len(_squeezed(self.shape)) == len(_squeezed(other.shape))


def outputs_for(
    returned: Sequence[Returned | None],
    problem: Operator,
    shown: Mapping[str, TensorAxes],
    required: Sequence[str],
    optional: Sequence[str],
) -> list[str | None]:
    """Returns the output that each tensor is. Raises InputError, with a `bind`, if they cannot be in the usual order.

    The outputs are those that no parameter takes. An argument that is handed back is none of them. A None stands for a
    tensor that is not there, and passes an optional output over. Tensors after the last output are passed over too,
    unless they could be one.
    """
    outputs = [*required, *optional]
    buffers = {buffer.name: buffer for buffer in problem.buffers()}
    places = [at for at, each in enumerate(returned) if not (each and each.is_argument)]
    tensors = {at: each for at in places if (each := returned[at])}
    in_order = {at: name for at, name in zip(places, outputs, strict=False) if at in tensors or name in required}

    def fits(at: int, name: str) -> bool:
        return at in tensors and tensors[at].fits(buffers[name], shown[name])

    by_shape: dict[int, str] = {at: name for at, name in in_order.items() if fits(at, name)}
    for name, at in itertools.product(outputs, tensors):
        if fits(at, name) and at not in by_shape and name not in by_shape.values():
            by_shape[at] = name

    for at, tensor in tensors.items():
        usual = in_order.get(at)
        if usual is None:
            is_clear = not any(fits(at, name) for name in outputs)
        elif usual in by_shape.values() or at in by_shape:
            is_clear = fits(at, usual)
        else:  # The output is nowhere else to be found, so this is a wrong one, as a run will say.
            is_clear = usual in required or tensor.resembles(expected(buffers[usual], shown[usual]))
        if not is_clear:
            wanted = f"{usual} is {expected(buffers[usual], shown[usual])}" if usual else "no output is left for it"
            guess = [by_shape.get(each) for each in range(len(returned))]
            raise InputError(
                f"return_{at} is {tensor} at {problem.shape_text()}, but {wanted}. The tensors that it returns are "
                f"taken in this order: {', '.join(outputs) or 'none'}. If it has another, say so, "
                f"as in '{bind_line(guess)}'"
            )
    return [in_order.get(at) for at in range(len(returned))]


def expected(buffer: Buffer, axes: TensorAxes) -> Returned:
    """Returns what a subject would return for an output."""
    return Returned(axes.shape_in(buffer), buffer.dtype)


def other_orders(results: Sequence[str | None], outputs: Sequence[str], problem: Operator) -> Iterator[Declaration]:
    """Yields a `bind` for each way to put one output in the place of another that has the same shape and type."""
    kinds = {each.name: (each.shape, each.dtype) for each in problem.buffers() if each.name in outputs}
    for first, second in itertools.combinations(kinds, 2):
        if kinds[first] == kinds[second] and (first in results or second in results):
            exchanged = {first: second, second: first}
            line = bind_line([exchanged.get(name or "", name) for name in results])
            yield Declaration(line, f"the usual order of {first} and {second}", must_fail=("random",))


def bind_line(results: Sequence[str | None]) -> str:
    return "bind: " + ", ".join(f"return_{at} = {name or 'null'}" for at, name in enumerate(results))


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]
