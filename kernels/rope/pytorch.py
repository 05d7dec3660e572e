"""rope as a formula in PyTorch."""

import torch
from torch import Tensor

HALF = 0


# op: rope
# types: f32 f16 bf16
# algorithm: half interleaved
def forward(
    x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None, with_positions: bool, algorithm: int
) -> Tensor:
    cos, sin = (table[: len(x)] if positions is None else table[positions] for table in (cos, sin))
    cos, sin = cos[:, None].float(), sin[:, None].float()
    if algorithm == HALF:
        a, b = x.chunk(2, dim=2)
        return torch.cat([a * cos - b * sin, b * cos + a * sin], dim=2).to(x.dtype)
    a, b = x[..., 0::2], x[..., 1::2]
    return _interleaved(a * cos - b * sin, b * cos + a * sin).to(x.dtype)


# op: rope
# types: f32 f16 bf16
# algorithm: half interleaved
def backward(
    dy: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None, with_positions: bool, algorithm: int
) -> Tensor:
    return forward(dy, cos, -sin, positions, with_positions, algorithm)


# op: rope
# types: f32 f16 bf16
# algorithm: full
def full_forward(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return (x * cos.float() + _interleaved(-x[..., 1::2], x[..., 0::2]) * sin.float()).to(x.dtype)


# op: rope
# types: f32 f16 bf16
# algorithm: full
def full_backward(dy: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    turned = dy * sin.float()
    return (dy * cos.float() + _interleaved(turned[..., 1::2], -turned[..., 0::2])).to(dy.dtype)


def _interleaved(even: Tensor, odd: Tensor) -> Tensor:
    return torch.stack([even, odd], dim=-1).flatten(-2)
