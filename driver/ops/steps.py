"""The small operators that `chain` comes with. They are written as a user's would be."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ..core.fields import field
from ..core.operator import Operator
from ..core.parsing import parse_sizes, show_sizes
from ..core.planting import NONFINITE, Spread
from ..core.tensor import Tensor
from ..core.trial import Contract
from ..core.user_code import Refused
from ..refs.declared import EXACT
from ..refs.dtypes import TENSOR_TYPES, Array


class _Elementwise(Operator):
    """From any strides to a packed output."""

    types: ClassVar[Sequence[str]] = ("f32", "f64", "f16", "bf16", "i32")
    accuracy = EXACT

    def special_values(self, contract: Contract) -> Sequence[float]:
        return NONFINITE

    def nan_spreads(self, contract: Contract) -> Sequence[Spread]:
        return [Spread("x")]

    def output(self, x: Tensor) -> tuple[int, ...]:
        return x.shape


class Neg(_Elementwise, name="neg"):
    """y = -x."""

    kernel = "neg.hip"

    def reference(self, x: Array) -> Array:
        return -x


class Abs(_Elementwise, name="abs"):
    """y = |x|."""

    kernel = "abs.hip"

    def reference(self, x: Array) -> Array:
        return np.abs(x)


class Relu(_Elementwise, name="relu"):
    """y = max(x, 0). A NaN stays one."""

    kernel = "relu.hip"

    def reference(self, x: Array) -> Array:
        return np.maximum(x, 0)


class Contiguous(_Elementwise, name="contiguous"):
    """A packed copy."""

    types = tuple(map(str, TENSOR_TYPES))
    kernel = "contiguous.hip"

    def reference(self, x: Array) -> Array:
        return x


class Permute(Operator, name="permute"):
    """A view with the axes in another order."""

    types = Contiguous.types
    view = True
    order: tuple[int, ...] = field(
        (), "The input's axis for each of the view's. [default: reversed]", "", "N,N", parse_sizes, show=show_sizes
    )

    def output(self, x: Tensor) -> Tensor:
        order = self.order or range(len(x.shape))[::-1]
        if sorted(order) != [*range(len(x.shape))]:
            raise Refused(f"{show_sizes(self.order)} is not an order of the axes 0 to {len(x.shape) - 1}")
        return Tensor([x.shape[axis] for axis in order], [x.strides[axis] for axis in order])

    def reference(self, x: Array) -> Array:
        return x.transpose(self.order or None)
