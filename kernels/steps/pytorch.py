"""The small steps of a chain, through PyTorch."""

import torch
from torch import Tensor


# op: neg
# types: f32 f64 f16 bf16 i32
def neg(x: Tensor, y: Tensor) -> None:
    torch.neg(x, out=y)


# op: abs
# types: f32 f64 f16 bf16 i32
def absolute(x: Tensor, y: Tensor) -> None:
    torch.abs(x, out=y)


# op: relu
# types: f32 f64 f16 bf16 i32
def relu(x: Tensor, y: Tensor) -> None:
    torch.clamp_min(x, 0, out=y)


# op: contiguous
# types: f32 f64 f16 bf16 i32
def contiguous(x: Tensor, y: Tensor) -> None:
    y.copy_(x)
