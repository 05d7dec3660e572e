"""quantize as a formula in PyTorch."""

import torch
from torch import Tensor

LEAST_MAGNITUDE = 1e-10
"""Keeps a group of zeros from being divided by zero."""


# op: quantize
# types: f32->i8 f16->i8 bf16->i8 f32->e4m3 f16->e4m3 bf16->e4m3 f32->e5m2 f16->e5m2 bf16->e5m2
def quantize(x: Tensor, q: Tensor, group: int) -> Tensor:
    largest = torch.finfo(q.dtype).max if q.dtype.is_floating_point else torch.iinfo(q.dtype).max
    groups = x.view(len(x), -1, group)
    scale = groups.abs().amax(dim=2, keepdim=True).float().clamp(min=LEAST_MAGNITUDE) / largest
    scaled = groups / scale
    q.view_as(groups).copy_(scaled if q.dtype.is_floating_point else scaled.round())
    return scale
