"""What rmsnorm, layernorm, groupnorm and bnorm compute. They differ in the axes that share their statistics.

The functions take plain arrays, or those that carry an error radius. Statistics keep the summed axes, with length 1.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from .derived import may_round
from .dtypes import Array

Axes: TypeAlias = int | tuple[int, ...]


class Normalised(NamedTuple):
    values: Array
    """(x - mean) * rstd."""
    mean: Array
    variance: Array
    """Biased: the sum of squares over the count."""
    rstd: Array


def normalise(x: Array, axes: Axes, eps: float) -> Normalised:
    """Returns x with a mean of 0 and a variance of 1 along the axes, and the statistics that it had."""
    mean = x.mean(axes, keepdims=True)
    deviation = x - mean
    variance = (deviation * deviation).mean(axes, keepdims=True)
    rstd = 1 / np.sqrt(variance + eps)
    return Normalised(deviation * rstd, mean, variance, rstd)


def normalise_again(x: Array, axes: Axes, eps: float, mean: Array | None, rstd: Array | None) -> tuple[Array, Array]:
    """Returns the normalised values and rstd for a backward pass. A statistic that was not saved is worked out."""
    if mean is None:
        mean = x.mean(axes, keepdims=True)
    if rstd is None:
        rstd = normalise(x, axes, eps).rstd
    return (x - mean) * rstd, rstd


def inverse_rms(x: Array, eps: float) -> Array:
    """Returns rmsnorm's rstd for each row."""
    return 1 / np.sqrt((x * x).mean(1, keepdims=True) + eps)


def affine(values: Array, weight: Array | None, bias: Array | None) -> Array:
    """Returns values * weight + bias."""
    if weight is not None:
        values = values * weight
    return values if bias is None else values + bias


def narrow_product(values: Array, weight: Array | None) -> Array:
    """Returns values * weight, which a kernel may round to the element type."""
    if weight is None:
        return values
    return values * weight if _are_signs(weight) else may_round(values * weight)


def narrow_affine(values: Array, weight: Array | None, bias: Array | None) -> Array:
    """Returns values * weight + bias, which a kernel may work out in the element type, as LLaMA's and Apex's do.

    With weights of 1 or -1 and no bias that changes nothing. So such data still shows how a kernel rounds.
    """
    if weight is not None:
        values = (values if _are_signs(weight) else may_round(values)) * weight
    if bias is not None and np.any(bias):
        values = may_round(values) + bias
    return values


def _are_signs(weight: Array) -> bool:
    return bool(np.all(np.abs(weight) == 1))


def input_gradient(gradient: Array, values: Array, rstd: Array, *, centred: bool) -> Array:
    """Returns dx for each row, given the normalised values and their gradient."""
    through_statistics = values * (gradient * values).mean(1, keepdims=True)
    if centred:
        through_statistics = through_statistics + gradient.mean(1, keepdims=True)
    return (gradient - through_statistics) * rstd


def running_average(old: Array, new: Array, momentum: float) -> Array:
    """Returns (1 - momentum) * old + momentum * new. It is written so that its bound covers both usual groupings."""
    return old + momentum * (new - old)


def unbiased(variance: Array, count: int) -> Array:
    """Returns the variance of `count` values with Bessel's correction, which a single value does without."""
    return variance * count / max(count - 1, 1)
