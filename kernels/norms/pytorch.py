"""The norms through PyTorch. Its batch normalisation is cuDNN's or MIOpen's, where they take the problem."""

import torch
from torch import Tensor

aten = torch.ops.aten

NHWC = 1


# op: rmsnorm
# types: f32 f64 f16 bf16
def rmsnorm(
    x: Tensor, weight: Tensor | None, residual: Tensor | None, affine: bool, with_residual: bool, eps: float
) -> Tensor:
    if residual is not None:
        x = residual.add_(x)
    return torch.rms_norm(x, x.shape[1:], weight, eps)


# op: rmsnorm
# types: f32 f64 f16 bf16
# bind: return_0 = dx
def rmsnorm_backward(
    x: Tensor, dy: Tensor, weight: Tensor | None, rstd: Tensor, dweight: Tensor | None, affine: bool
) -> Tensor:
    """PyTorch's fused gradient is private and recent, so this is the formula."""
    h, g = _wide(x) * rstd[:, None], _wide(dy)
    if weight is not None and dweight is not None:
        dweight.copy_((g * h).sum(dim=0))
        g = g * weight
    return (rstd[:, None] * (g - h * (g * h).mean(dim=1, keepdim=True))).to(x.dtype)


# op: layernorm
# types: f32 f64 f16 bf16
# requires: weight_dtype == dtype
def layernorm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, x2: Tensor | None, affine: bool, with_x2: bool, eps: float
) -> Tensor:
    return torch.layer_norm(x if x2 is None else x + x2, x.shape[1:], weight, bias, eps)


# op: layernorm
# types: f32 f16 bf16
# requires: weight_dtype == dtype and gradient_dtype == dtype
# bind: return_0 = dx, return_1 = dweight, return_2 = dbias
def layernorm_backward(
    x: Tensor, dy: Tensor, weight: Tensor | None, mean: Tensor, rstd: Tensor, affine: bool
) -> list[Tensor | None]:
    dtype = x.dtype
    if not x.is_cuda:  # There it wants the statistics in the type of x.
        x, dy, weight = x.float(), dy.float(), None if weight is None else weight.float()
    wanted = [True, affine, affine]
    gradients = aten.native_layer_norm_backward(dy, x, x.shape[1:], mean, rstd, weight, weight, wanted)
    return [None if each is None else each.to(dtype) for each in gradients]


# op: groupnorm
# types: f32 f64 f16 bf16
# layout: nchw nhwc
# requires: weight_dtype == dtype
def groupnorm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, affine: bool, groups: int, eps: float, layout: int
) -> Tensor:
    return _given_back(torch.group_norm(_image(x, layout), groups, weight, bias, eps), layout)


# op: bnorm
# types: f32 f16 bf16
# layout: nchw nhwc
# requires: weight_dtype == f32 and n * spatial > 1
# bind: return_0 = y, return_1 = mean, return_2 = rstd
def bnorm_training(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    running: bool,
    saved: bool,
    momentum: float,
    eps: float,
    spatial: int,
    layout: int,
) -> tuple[Tensor, Tensor, Tensor]:
    tensors = (_image(x, layout), scale, bias, running_mean, running_var)
    y, mean, rstd, *_ = aten._batch_norm_impl_index(*tensors, True, momentum, eps, True)
    return _given_back(y, layout), mean, rstd


# op: bnorm
# types: f32 f16 bf16
# layout: nchw nhwc
# algorithm: inference
# requires: weight_dtype == f32
def bnorm_inference(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    eps: float,
    spatial: int,
    layout: int,
) -> Tensor:
    y = torch.batch_norm(_image(x, layout), scale, bias, running_mean, running_var, False, 0, eps, True)
    return _given_back(y, layout)


# op: bnorm
# types: f32 f16 bf16
# layout: nchw nhwc
# requires: weight_dtype == f32 and gradient_dtype == f32
def bnorm_backward(
    x: Tensor, dy: Tensor, scale: Tensor, mean: Tensor, rstd: Tensor, eps: float, spatial: int, layout: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The libraries' gradients want what their own forward pass has kept, so this is PyTorch's own."""
    tensors = (_image(dy, layout), _image(x, layout), scale, None, None, mean, rstd)
    dx, dscale, dbias = aten.native_batch_norm_backward(*tensors, True, eps, [True] * 3)
    return _given_back(dx, layout), dscale, dbias


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _image(x: Tensor, layout: int) -> Tensor:
    """Returns [n, c, spatial, 1], since PyTorch knows channels last only in four or five dimensions."""
    return x.unsqueeze(2).movedim(-1, 1) if layout == NHWC else x.unsqueeze(3)


def _given_back(y: Tensor, layout: int) -> Tensor:
    return y.movedim(1, -1) if layout == NHWC else y
