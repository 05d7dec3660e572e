"""reduce through PyTorch."""

import torch
from torch import Tensor

SUM, PROD, MIN, MAX, AMAX, MEAN, NORM1, NORM2 = range(8)


# op: reduce
# types: f32 f64 f16 bf16
# algorithm: sum prod mean norm1 norm2
def total(x: Tensor, algorithm: int, outer: int, inner: int) -> Tensor:
    if algorithm in (NORM1, NORM2):
        return torch.linalg.vector_norm(x, 1 if algorithm == NORM1 else 2, dim=1)
    return {SUM: torch.sum, PROD: torch.prod, MEAN: torch.mean}[algorithm](x, dim=1)


# op: reduce
# types: f32 f64 f16 bf16
# algorithm: min max amax
def extreme(x: Tensor, index: Tensor | None, with_index: bool, algorithm: int, outer: int, inner: int) -> Tensor:
    if algorithm == AMAX:
        x = x.abs()
    if index is None:
        return x.amin(dim=1) if algorithm == MIN else x.amax(dim=1)
    y, places = x.min(dim=1) if algorithm == MIN else x.max(dim=1)
    index.copy_(places)
    return y
