"""Rules for matrix products, and for the layers that PyTorch computes in one step: norms, attention and losses."""

import math
from typing import Any

import numpy as np
import torch

from ..refs.derived import NoRuleError
from ..refs.derived.context import current
from .elementwise import scaled
from .reductions import softmax
from .table import rule
from .tensors import rounded

_MEAN, _SUM = 1, 2
"""ATen's numbers for a loss's `reduction`."""


@rule("mm bmm mv dot vdot matmul", is_product=True)
def matmul(a: Any, b: Any) -> Any:
    return a @ b


@rule("addmm baddbmm addmv", is_product=True)
def add_matmul(x: Any, a: Any, b: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    product = scaled(a @ b, alpha)
    return product if beta == 0 else product + scaled(x, beta)


@rule("einsum", is_product=True)
def einsum(subscripts: str, factors: Any, *, path: Any = None, element: torch.dtype) -> Any:
    """Of one tensor it may be a view. Of more than two in a narrow type, PyTorch rounds the products on the way."""
    if len(factors) == 1 or (len(factors) > 2 and element.itemsize < 4):
        return NotImplemented
    return np.einsum(subscripts, *factors)


def _affine(x: Any, weight: Any, bias: Any) -> Any:
    if weight is not None:
        x = x * weight
    return x if bias is None else x + bias


def _per_channel(values: Any, x: Any) -> Any:
    return None if values is None else values.reshape(-1, *[1] * (x.ndim - 2))


def _normalised(x: Any, along: tuple[int, ...], eps: Any) -> tuple[Any, Any, Any]:
    """Returns x with a mean of 0 and a variance of 1, the mean that it had, and its inverse deviation."""
    mean = x.mean(along, keepdims=True)
    deviation = x - mean
    rstd = 1 / np.sqrt((deviation * deviation).mean(along, keepdims=True) + eps)
    return deviation * rstd, mean, rstd


@rule("native_layer_norm")
def layer_norm(x: Any, shape: Any, weight: Any, bias: Any, eps: Any) -> Any:
    values, mean, rstd = _normalised(x, tuple(range(-len(shape), 0)), eps)
    return _affine(values, weight, bias), mean, rstd


@rule("group_norm")
def group_norm(x: Any, groups: int, weight: Any = None, bias: Any = None, eps: Any = 1e-5, cudnn: bool = True) -> Any:
    values = _normalised(x.reshape(len(x), groups, -1), (2,), eps)[0].reshape(x.shape)
    return _affine(values, _per_channel(weight, x), _per_channel(bias, x))


@rule("batch_norm")
def batch_norm(
    x: Any, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, momentum: Any, eps: Any, cudnn: bool
) -> Any:
    if training and mean is not None:
        return NotImplemented  # It also updates the running statistics.
    if training:
        values = _normalised(x, (0, *range(2, x.ndim)), eps)[0]
    else:
        values = (x - _per_channel(mean, x)) * (1 / np.sqrt(_per_channel(variance, x) + eps))
    return _affine(values, _per_channel(weight, x), _per_channel(bias, x))


@rule("rms_norm")
def rms_norm(x: Any, shape: Any, weight: Any = None, eps: Any = None, *, element: torch.dtype) -> Any:
    """Some releases of PyTorch round before the weight, as LLaMA does."""
    if eps is None:
        raise NoRuleError("rms_norm with no `eps`", "its default differs between releases of PyTorch")
    values = x * (1 / np.sqrt((x * x).mean(tuple(range(-len(shape), 0)), keepdims=True) + eps))
    return values if weight is None else rounded(values, element) * weight


@rule("scaled_dot_product_attention", is_product=True)
def attention(
    q: Any,
    k: Any,
    v: Any,
    mask: Any = None,
    dropout: float = 0.0,
    is_causal: bool = False,
    *,
    scale: Any = None,
    enable_gqa: bool = False,
    element: torch.dtype,
) -> Any:
    """It may round what the built-in operator may: the scaled q, the weights, and so the sum of the weights."""
    if dropout:
        raise NoRuleError("attention with dropout", "a reference cannot be random")
    if enable_gqa:
        k, v = (np.repeat(each, q.shape[-3] // each.shape[-3], -3) for each in (k, v))
    if scale is None:
        scale = 1 / math.sqrt(q.shape[-1])
    may_round_q = element.itemsize < 4 and not current().strict
    scores = rounded(q * scale, element) @ k.mT if may_round_q else q @ k.mT * scale
    if is_causal:
        scores = np.where(np.tri(scores.shape[-2], scores.shape[-1]) > 0, scores, -np.inf)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype.kind == "b" else scores + mask
    return rounded(rounded(softmax(scores, -1), element) @ v, element)


@rule("mse_loss")
def squared_error(x: Any, target: Any, reduction: int = _MEAN, *, element: torch.dtype) -> Any:
    """PyTorch takes each step in the tensors' type."""
    difference = rounded(x - target, element)
    losses = difference * difference
    if reduction == _MEAN:
        return rounded(losses, element).mean()
    return rounded(losses, element).sum() if reduction == _SUM else losses


@rule("nll_loss_forward nll_loss2d_forward")
def negative_log_likelihood(x: Any, target: Any, weight: Any, reduction: int, ignored: int) -> Any:
    """Returns the loss, and the sum of the weights that count."""
    counts = target != ignored
    classes = np.where(counts, target, 0)
    axis = min(x.ndim - 1, 1)
    losses = -np.take_along_axis(x, np.expand_dims(classes, axis), axis).squeeze(axis)
    weights = counts if weight is None else np.where(counts, weight[classes], 0.0)
    losses = np.where(counts, losses if weight is None else losses * weights, 0.0)
    if reduction == _MEAN:
        return losses.sum() / weights.sum(), weights.sum()
    if reduction == _SUM:
        return losses.sum(), weights.sum()
    return losses, 0.0
