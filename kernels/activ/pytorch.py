"""activ through PyTorch. A function that it has no single operation for is worked out in f32 or wider."""

import torch
from torch import Tensor
from torch.nn import functional

aten = torch.ops.aten

NAMES = ("pass", "logistic", "tanh", "relu", "softrelu", "abs", "power", "clipped", "leaky", "elu")
NAMES += ("gelu", "gelu_tanh", "silu")  # type: ignore[assignment]
LINEAR_FROM = 40
"""Where softplus becomes x. PyTorch's own 20 is too early for f64."""


# op: activ
# types: f32 f64 f16 bf16
# algorithm: relu pass logistic tanh softrelu abs power clipped leaky elu gelu gelu_tanh silu
def forward(x: Tensor, algorithm: int, alpha: float, beta: float, gamma: float) -> Tensor:
    match NAMES[algorithm]:
        case "pass":
            return x.clone()
        case "logistic":
            return torch.sigmoid(x)
        case "tanh":
            return torch.tanh(x) if alpha == beta == 1 else (beta * torch.tanh(alpha * _wide(x))).to(x.dtype)
        case "softrelu":
            return functional.softplus(x, threshold=LINEAR_FROM)
        case "abs":
            return torch.abs(x)
        case "power":
            base = alpha + beta * _wide(x)
            return torch.where(base <= 0, 0, base**gamma).to(x.dtype)
        case "clipped":
            return torch.clamp(x, 0, alpha)
        case "leaky":
            return functional.leaky_relu(x, alpha)
        case "elu":
            return functional.elu(x, alpha)
        case "gelu_tanh":
            return functional.gelu(x, approximate="tanh")
        case name:
            return getattr(functional, name)(x)


# op: activ
# types: f32 f64 f16 bf16
# algorithm: relu pass logistic tanh softrelu abs power clipped leaky elu gelu gelu_tanh silu
def backward(dy: Tensor, x: Tensor, algorithm: int, alpha: float, beta: float, gamma: float) -> Tensor:
    match NAMES[algorithm]:
        case "pass":
            return dy.clone()
        case "logistic":
            return aten.sigmoid_backward(_wide(dy), torch.sigmoid(_wide(x))).to(x.dtype)
        case "tanh":
            return (alpha * beta * aten.tanh_backward(_wide(dy), torch.tanh(alpha * _wide(x)))).to(x.dtype)
        case "relu":
            return aten.threshold_backward(dy, x, 0)
        case "softrelu":
            return aten.softplus_backward(dy, x, 1, LINEAR_FROM)
        case "abs":
            return dy * torch.sign(x)
        case "power":
            base = alpha + beta * _wide(x)
            return (dy * torch.where(base <= 0, 0, gamma * beta * base ** (gamma - 1))).to(x.dtype)
        case "clipped":
            return aten.hardtanh_backward(dy, x, 0, alpha)
        case "leaky":
            return aten.leaky_relu_backward(dy, x, alpha, False)
        case "elu":
            return aten.elu_backward(dy, alpha, 1, 1, False, x)
        case "silu":
            return aten.silu_backward(dy, x)
        case name:
            return aten.gelu_backward(dy, x, approximate="tanh" if name == "gelu_tanh" else "none")


# op: activ
# types: f32 f64 f16 bf16
# algorithm: relu pass logistic tanh softrelu abs power clipped leaky elu gelu gelu_tanh silu
def backward_from_both(
    dy: Tensor, x: Tensor, y: Tensor, algorithm: int, alpha: float, beta: float, gamma: float
) -> Tensor:
    return backward(dy, x, algorithm, alpha, beta, gamma)


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))
