"""glu as a formula in PyTorch."""

from torch import Tensor
from torch.nn import functional

SILU, GELU, GELU_TANH = range(3)


# op: glu
# types: f32 f64 f16 bf16
# algorithm: silu gelu gelu_tanh
def joined(x: Tensor, algorithm: int, cols: int) -> Tensor:
    return split(x[:, :cols], x[:, cols:], algorithm)


# op: glu
# types: f32 f64 f16 bf16
# algorithm: silu gelu gelu_tanh
def split(gate: Tensor, up: Tensor, algorithm: int) -> Tensor:
    if algorithm == SILU:
        return functional.silu(gate) * up
    return functional.gelu(gate, approximate="tanh" if algorithm == GELU_TANH else "none") * up
