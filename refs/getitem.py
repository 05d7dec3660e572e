"""The gradient of y = x[slices][..., i0, ..., i1, ...]: dy is added into dx where the indices point."""

import math
from collections.abc import Sequence

import numpy as np

from .accuracy import Expected, exact_limit
from .blocks import BLOCK_ELEMENTS, Block, split
from .dtypes import F64, Array, DType, widen

_MOST_INDEX_READS = 2**28
"""Over all blocks, since each block passes once over all the indices."""


def index_axis(dims: Sequence[int]) -> int:
    """Returns the axis of dy that runs along the indices. As in NumPy, it is 0 if the indexed axes are apart."""
    return min(dims) if max(dims) - min(dims) + 1 == len(dims) else 0


def errors(index: Array, sizes: Sequence[int]) -> Array:
    """Returns, for each index tensor, -1 if any of its values is out of range, and otherwise 0."""
    return np.where(_in_range(index, sizes).all(axis=1), 0, -1).astype(np.int32)


def reference(
    dy: Array,
    index: Array,
    dx: Array,
    dims: Sequence[int],
    slices: Sequence[slice],
    compute: DType,
    *,
    integers: bool = False,
) -> Expected:
    """Returns the new dx with its bound.

    index is [tensors, rows]. A row with an index out of range is skipped. dy may be narrower than dx's view.
    """
    value = widen(dx).copy()
    magnitude = np.abs(value)
    count = np.zeros(dx.shape, np.int32)
    dy = np.moveaxis(dy, index_axis(dims), 0)

    def view(array: Array) -> Array:
        moved = np.moveaxis(array[tuple(slices)], list(dims), list(range(len(dims))))
        return moved[(slice(None),) * len(dims) + tuple(slice(size) for size in dy.shape[1:])]

    sizes = view(value).shape[: len(dims)]
    rows = np.flatnonzero(_in_range(index, sizes).all(axis=0))
    if rows.size:
        targets = np.ravel_multi_index(tuple(index[:, rows].astype(np.int64)), sizes, mode="wrap")
        order = np.argsort(targets, kind="stable")
        distinct, starts, repeats = np.unique(targets[order], return_index=True, return_counts=True)
        where = np.unravel_index(distinct, sizes)
        terms = widen(dy[rows[order]])
        view(value)[where] += np.add.reduceat(terms, starts)
        view(magnitude)[where] += np.add.reduceat(np.abs(terms), starts)
        view(count)[where] = repeats.reshape(-1, *[1] * (dy.ndim - 1))
    if integers and magnitude.max(initial=0) <= exact_limit(compute):
        return Expected(value, 0.0)
    # A term is rounded once on its way in and once in each addition; this reference rounds too, in f64.
    bound = (count + 1) * ((compute.roundoff + F64.roundoff) * magnitude + compute.tiny)
    return Expected(value, np.where(count > 0, bound, 0))


def blocks(dx_shape: Sequence[int], rows: int) -> list[Block]:
    """Returns blocks of dx's rows, for a problem whose one index tensor of `rows` values addresses those."""
    row_elements = max(math.prod(dx_shape[1:]), 1)
    step = max(BLOCK_ELEMENTS // row_elements, dx_shape[0] * rows // _MOST_INDEX_READS)
    return [(part,) for part in split(dx_shape[0], step)]


def target_rows(index: Array, dx_rows: int) -> Array:
    """Returns the row of dx that each index names, or -1 where it is out of range."""
    index = index.astype(np.int64)
    return np.where(_in_range(index[None], [dx_rows])[0], index % max(dx_rows, 1), -1)


def reference_of_rows(
    dy: Array, targets: Array, dx: Array, rows: slice, compute: DType, *, integers: bool = False
) -> Expected:
    """Returns `reference` for one of `blocks`. `targets` comes from `target_rows`."""
    first, end, _ = rows.indices(len(dx))
    chosen = np.flatnonzero((targets >= first) & (targets < end))
    return reference(dy[chosen], targets[None, chosen] - first, dx[rows], (0,), (), compute, integers=integers)


def _in_range(index: Array, sizes: Sequence[int]) -> Array:
    limits = np.array(sizes, np.int64)[:, None]
    return (index >= -limits) & (index < limits)
