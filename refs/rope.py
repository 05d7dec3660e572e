"""Rotary position embedding: each pair of elements along the last axis is turned by an angle."""

import numpy as np

from .dtypes import Array


def rotate(x: Array, cos: Array, sin: Array, *, interleaved: bool) -> Array:
    """Returns x with each pair turned. The tables have one entry for each pair. Turning by -sin is the transpose."""
    first, second = _pairs(x, interleaved)
    return _joined(first * cos - second * sin, second * cos + first * sin, interleaved)


def rotate_by_full_tables(x: Array, cos: Array, sin: Array, *, transposed: bool = False) -> Array:
    """Returns MIOpen's form, in which neighbours pair up and each element has table entries of its own."""
    first, second = _pairs(x, True)
    cos_first, cos_second = _pairs(cos, True)
    sin_first, sin_second = _pairs(sin, True)
    if transposed:
        sin_first, sin_second = -sin_second, -sin_first
    return _joined(first * cos_first - second * sin_first, second * cos_second + first * sin_second, True)


def _pairs(x: Array, interleaved: bool) -> tuple[Array, Array]:
    if interleaved:
        return x[..., 0::2], x[..., 1::2]
    half = x.shape[-1] // 2
    return x[..., :half], x[..., half:]


def _joined(first: Array, second: Array, interleaved: bool) -> Array:
    if interleaved:
        return np.stack([first, second], axis=-1).reshape(*first.shape[:-1], 2 * first.shape[-1])
    return np.concatenate([first, second], axis=-1)
