"""softmax through PyTorch."""

import torch
from torch import Tensor

LOG = 2


# op: softmax
# types: f32 f64 f16 bf16
# algorithm: accurate log
def forward(x: Tensor, algorithm: int, inner: int) -> Tensor:
    x = x.squeeze(2)
    return torch.log_softmax(x, 1) if algorithm == LOG else torch.softmax(x, 1)


# op: softmax
# types: f32 f64 f16 bf16
# algorithm: accurate log
def backward(y: Tensor, dy: Tensor, algorithm: int, inner: int) -> Tensor:
    gradient = torch._log_softmax_backward_data if algorithm == LOG else torch._softmax_backward_data
    return gradient(dy, y, 1, y.dtype)
