"""Rules for the operations along axes: sums, statistics, extremes, sorting and softmax."""

from typing import Any

import numpy as np
import torch

from ..refs.derived.bounded import Bounded
from .table import rule
from .tensors import OVERFLOWED, converted, rounded

_NEGLIGIBLE_LOGIT = 800
"""A logit this far below another has a weight of 0, even in float64."""


def _axes(x: Any, dim: Any) -> Any:
    """Returns NumPy's `axis`. To PyTorch an empty list is all the axes, and a single number has an axis."""
    if dim is None or dim == [] or x.ndim == 0:
        return None
    return dim if isinstance(dim, int) else tuple(dim)


def _cast(x: Any, dtype: torch.dtype | None) -> Any:
    """Returns the operand of a reduction with a `dtype=`."""
    return x if dtype is None else rounded(converted(x, dtype), dtype)


def _register_sum(names: str, function: Any) -> None:
    @rule(names)
    def reduce(x: Any, dim: Any = None, keepdim: bool = False, *, dtype: torch.dtype | None = None) -> Any:
        return function(_cast(x, dtype), _axes(x, dim), keepdims=keepdim)


_register_sum("sum sum.dim_IntList", np.sum)
_register_sum("mean mean.dim", np.mean)
_register_sum("prod prod.dim_int", np.prod)


def _register_choice(names: str, function: Any, *, selects: bool = False) -> None:
    @rule(names, selects=selects)
    def reduce(x: Any, dim: Any = None, keepdim: bool = False) -> Any:
        return function(x, _axes(x, dim), keepdims=keepdim)


_register_choice("amax max", np.max, selects=True)
_register_choice("amin min", np.min, selects=True)
_register_choice("argmax", np.argmax)
_register_choice("argmin", np.argmin)
_register_choice("any any.dim any.dims", np.any)
_register_choice("all all.dim all.dims", np.all)
_register_choice("count_nonzero count_nonzero.dim_IntList", np.count_nonzero)


@rule("max.dim", selects=True)
def greatest(x: Any, dim: int, keepdim: bool = False) -> Any:
    return np.max(x, _axes(x, dim), keepdims=keepdim), np.argmax(x, _axes(x, dim), keepdims=keepdim)


@rule("min.dim", selects=True)
def least(x: Any, dim: int, keepdim: bool = False) -> Any:
    return np.min(x, _axes(x, dim), keepdims=keepdim), np.argmin(x, _axes(x, dim), keepdims=keepdim)


@rule("sort sort.stable", selects=True)
def sort(x: Any, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> Any:
    if descending:
        return -np.sort(-x, dim), np.argsort(-x, dim, stable=stable)
    return np.sort(x, dim), np.argsort(x, dim, stable=stable)


@rule("topk", selects=True)
def top(x: Any, k: int, dim: int = -1, largest: bool = True, is_sorted: bool = True) -> Any:
    """Where PyTorch promises no order, the result is sorted all the same."""
    first = (*[slice(None)] * (dim % x.ndim), slice(k))
    return tuple(each[first] for each in sort(x, dim, descending=largest))


@rule("cumsum")
def cumsum(x: Any, dim: int, *, dtype: torch.dtype | None = None) -> Any:
    return np.cumsum(_cast(x, dtype), _axes(x, dim)).reshape(x.shape)


@rule("cumprod")
def cumprod(x: Any, dim: int, *, dtype: torch.dtype | None = None) -> Any:
    return np.cumprod(_cast(x, dtype), _axes(x, dim)).reshape(x.shape)


@rule("var.correction")
def variance(x: Any, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    return np.var(x, _axes(x, dim), ddof=1 if correction is None else correction, keepdims=keepdim)


@rule("std.correction")
def deviation(x: Any, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    return np.sqrt(variance(x, dim, correction=correction, keepdim=keepdim))


@rule("var_mean.correction")
def variance_and_mean(x: Any, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    return variance(x, dim, correction=correction, keepdim=keepdim), np.mean(x, _axes(x, dim), keepdims=keepdim)


@rule("std_mean.correction")
def deviation_and_mean(x: Any, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    return deviation(x, dim, correction=correction, keepdim=keepdim), np.mean(x, _axes(x, dim), keepdims=keepdim)


@rule("linalg_vector_norm")
def norm(x: Any, order: Any = 2, dim: Any = None, keepdim: bool = False, *, dtype: torch.dtype | None = None) -> Any:
    return np.linalg.vector_norm(_cast(x, dtype), axis=_axes(x, dim), keepdims=keepdim, ord=order)


@rule("logsumexp")
def log_sum_exp(x: Any, dim: Any, keepdim: bool = False, *, element: torch.dtype) -> Any:
    """PyTorch takes each step in the tensor's type."""
    along = _axes(x, dim)
    x = _without_overflowed_masks(x, along)
    peak = np.max(x, along, keepdims=True)
    peak = np.where(np.isinf(peak), 0.0, peak)
    total = np.sum(rounded(np.exp(rounded(x - peak, element)), element), along, keepdims=True)
    result = peak + rounded(np.log(rounded(total, element)), element)
    return result if keepdim else np.squeeze(result, along)


def _without_overflowed_masks(x: Bounded, along: Any) -> Any:
    """Returns logits with -inf for those that may have overflowed downwards, and have no weight either way.

    That is what becomes of f16's lowest number when it is added to the logits as a mask.
    """
    if OVERFLOWED not in x.notes:
        return x
    radius = x.notes[OVERFLOWED]
    least_peak = np.where(radius > 0, -np.inf, x.value - x.radius).max(along, keepdims=True)
    return np.where((radius > 0) & (x.value + radius < least_peak - _NEGLIGIBLE_LOGIT), -np.inf, x)


@rule("_softmax")
def softmax(x: Any, dim: int, half_to_float: bool = False) -> Any:
    along = _axes(x, dim)
    x = _without_overflowed_masks(x, along)
    weights = np.exp(x - x.max(along, keepdims=True))
    return weights / weights.sum(along, keepdims=True)


@rule("_log_softmax")
def log_softmax(x: Any, dim: int, half_to_float: bool = False) -> Any:
    along = _axes(x, dim)
    shifted = x - x.max(along, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(along, keepdims=True))
