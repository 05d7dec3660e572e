"""One module for each operator: its fields, buffers, kernel arguments, battery and cost; and one for its data."""

from ..core.problem import Problem
from .gemm import Gemm
from .getitem import Getitem
from .softmax import Softmax
from .transpose import Transpose

OPERATORS: dict[str, type[Problem]] = {operator.op: operator for operator in (Gemm, Transpose, Softmax, Getitem)}
