"""Rules for making new arrays, into which a reference can then assign what it computes."""

import math
from typing import Any

import numpy as np

from .bounded import FLOAT, KEEPS_ARRAY, Bounded
from .context import current
from .dispatch import rule
from .results import exact, holds_bounded, lift


def _type_to_track(dtype: Any) -> np.dtype[Any] | None:
    """Returns the type that a new array of `dtype` has in a derivation, or None if it stays a plain array.

    An array of float32 holds what is stored in it unrounded, since `compute` says how kernels round. Arrays of
    uint64 are for hashes and bit patterns, which float64 cannot hold.
    """
    dtype = np.dtype(dtype)
    if dtype in (np.float32, np.float64):
        return FLOAT
    if (dtype == np.float16 or dtype.kind in "biu") and dtype != np.uint64:
        return dtype
    return None


def zeros(shape: Any, dtype: Any = float, order: Any = "C") -> Any:
    tracked = _type_to_track(dtype)
    if tracked is None:
        return np.zeros(shape, dtype, order)
    sizes = [int(size) for size in shape] if np.ndim(shape) > 0 else [int(shape)]
    context = current()
    context.reserve(math.prod(sizes))
    return exact(np.zeros(sizes, order=order), context, tracked)


def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    if dtype is None:
        dtype = fill_value.dtype if isinstance(fill_value, Bounded) else np.asarray(fill_value).dtype
    array = zeros(shape, dtype, order)
    array[...] = fill_value
    return array


def ones(shape: Any, dtype: Any = float, order: Any = "C") -> Any:
    return full(shape, 1, dtype or float, order)


def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> Any:
    """An identity matrix is tracked because one-hot rows are taken from it with computed indices."""
    current().reserve(N * (N if M is None else M))
    return lift(np.eye(N, M, k, dtype))


@rule(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    if not isinstance(a, Bounded):
        a = np.asarray(a)
    return full(a.shape if shape is None else shape, fill_value, a.dtype if dtype is None else dtype)


@rule(np.zeros_like, np.empty_like)
def zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return full_like(a, 0, dtype, shape=shape)


@rule(np.ones_like)
def ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return full_like(a, 1, dtype, shape=shape)


def is_tracked(given: Any) -> bool:
    """Returns whether something is a Bounded, or a nested list that holds one."""
    return isinstance(given, Bounded) or (isinstance(given, list | tuple) and holds_bounded(given))


def array(given: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = "K", ndmin: int = 0) -> Any:
    """Returns `np.array` of something that `is_tracked`."""
    result = lift(given)
    if dtype is not None:
        result = result.astype(dtype, copy=False)
    if copy:
        result = result.copy(order or "K")
    if result.ndim < ndmin:
        result = result.reshape((1,) * (ndmin - result.ndim) + result.shape)
    return result


def asarray(given: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Any:
    """Returns `np.asarray` of something that `is_tracked`."""
    return array(given, dtype, copy=copy, order=order)


def ascontiguousarray(given: Any, dtype: Any = None) -> Any:
    """Returns `np.ascontiguousarray` of something that `is_tracked`."""
    result = array(given, dtype, copy=False, ndmin=1)
    return result if result.value.flags.c_contiguous else result.copy()


KEEPS_ARRAY.update((np.full_like, np.zeros_like, np.empty_like, np.ones_like))
