"""One module for each operator: its fields, buffers, kernel arguments, battery and cost; and one for its data."""

from . import steps
from .gemm import Gemm
from .getitem import Getitem
from .registry import OPERATORS
from .softmax import Softmax
from .transpose import Transpose

for _operator in (Gemm, Transpose, Softmax, Getitem):
    OPERATORS.add(_operator)

__all__ = ["OPERATORS", "steps"]
