"""Rules for making tensors, and for copying, joining and indexing them. Views need no rule."""

from typing import Any

import numpy as np
import torch

from ..refs.derived import NoRuleError, creation
from ..refs.derived.movement import moved
from ..refs.derived.results import lift, lift_data
from .elementwise import scaled
from .table import rule
from .tensors import rounded

# New tensors. Those of integers do not come here.


@rule("zeros empty.memory_format empty_strided empty_permuted")
def zeros(shape: Any, layout: Any = None, *, dtype: Any = None) -> Any:
    return creation.zeros(shape)


@rule("ones")
def ones(shape: Any, *, dtype: Any = None) -> Any:
    return full(shape, 1)


@rule("full")
def full(shape: Any, value: Any, *, dtype: Any = None) -> Any:
    return np.broadcast_to(lift_data(value), shape)


@rule("scalar_tensor")
def single_number(value: Any, *, dtype: Any = None) -> Any:
    return lift(value)


@rule("new_zeros new_empty new_empty_strided")
def new_zeros(x: Any, shape: Any, strides: Any = None, *, dtype: Any = None) -> Any:
    return zeros(shape)


@rule("new_ones")
def new_ones(x: Any, shape: Any, *, dtype: Any = None) -> Any:
    return ones(shape)


@rule("new_full")
def new_full(x: Any, shape: Any, value: Any, *, dtype: Any = None) -> Any:
    return full(shape, value)


@rule("zeros_like empty_like zero")
def zeros_like(x: Any, *, dtype: Any = None) -> Any:
    return zeros(x.shape)


@rule("ones_like")
def ones_like(x: Any, *, dtype: Any = None) -> Any:
    return ones(x.shape)


@rule("full_like fill.Scalar fill.Tensor", selects=True)
def full_like(x: Any, value: Any, *, dtype: Any = None) -> Any:
    return full(x.shape, value)


@rule("eye eye.m")
def eye(rows: int, columns: int | None = None, *, dtype: Any = None) -> Any:
    return creation.eye(rows, columns)


@rule("arange arange.start arange.start_step")
def arange(*limits: Any, dtype: Any = None) -> Any:
    if all(float(limit).is_integer() for limit in limits):
        return lift(np.arange(*[int(limit) for limit in limits]))
    start, end, step = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
    return start + step * lift(np.arange(len(np.arange(float(start), float(end), float(step)))))


@rule("linspace")
def linspace(start: Any, end: Any, steps: int, *, dtype: Any = None) -> Any:
    """PyTorch counts the second half back from the end."""
    step, positions = (lift(end) - start) / max(steps - 1, 1), np.arange(steps)
    from_start, from_end = start + step * positions, end - step * positions[::-1]
    return np.where(positions < max(steps // 2, 1), from_start, from_end)


# Copies.


@rule("clone _to_copy", selects=True)
def clone(x: Any, *, dtype: Any = None) -> Any:
    return x


@rule("copy", selects=True)
def copy(target: Any, source: Any, non_blocking: bool = False) -> Any:
    return np.broadcast_to(lift(source), target.shape)


@rule("cat", selects=True)
def concatenate(parts: Any, dim: int = 0) -> Any:
    """PyTorch passes over a part of shape (0,)."""
    return np.concatenate([part for part in parts if part.shape != (0,)] or parts, dim)


@rule("stack", selects=True)
def stack(parts: Any, dim: int = 0) -> Any:
    return np.stack(parts, dim)


def _register_move(name: str) -> None:
    """Registers an operation that only copies elements or writes zeros. PyTorch moves the values, and the radii."""
    operation = getattr(torch.ops.aten, name)

    @rule(f"{name}.default", selects=True)
    def move(x: Any, *settings: Any) -> Any:
        return moved(x, lambda values: operation(torch.from_numpy(values), *settings).contiguous().numpy())


for _name in ("flip", "roll", "repeat", "tril", "triu", "diag_embed", "im2col", "pixel_shuffle", "pixel_unshuffle"):
    _register_move(_name)
for _name in ("reflection_pad", "replication_pad", "upsample_nearest"):
    for _axes in (1, 2, 3):
        _register_move(f"{_name}{_axes}d")


@rule("constant_pad_nd", selects=True)
def pad(x: Any, widths: Any, value: Any = 0) -> Any:
    """The widths start at the last axis, and a negative one cuts."""
    pairs = [(0, 0)] * (x.ndim - len(widths) // 2) + list(zip(widths[::2], widths[1::2], strict=True))[::-1]
    padded = np.pad(x, np.maximum(pairs, 0), constant_values=value)
    kept = [
        slice(-min(before, 0), size + min(after, 0)) for (before, after), size in zip(pairs, padded.shape, strict=True)
    ]
    return padded[tuple(kept)]


# Indexing.


def _index(entries: Any) -> Any:
    """Returns NumPy's form of an index. A mask by itself stays so, since it may then be uncertain."""
    index = tuple(slice(None) if entry is None else entry for entry in entries)
    return index[0] if len(index) == 1 else index


def _at(x: Any, dim: int, positions: Any) -> tuple[Any, ...]:
    """Returns the index that picks whole slices along one axis."""
    return (*[slice(None)] * (dim % x.ndim), np.reshape(positions, -1))


def _along(dim: int, positions: Any) -> tuple[Any, ...]:
    """Returns the index of `gather` and `scatter`. It covers only as much of the other axes as `positions` has."""
    index: list[Any] = list(np.indices(positions.shape, sparse=True))
    index[dim] = positions
    return tuple(index)


def _written(x: Any, index: Any, values: Any, how: str | None = None) -> Any:
    """Returns a copy of x, in which values are stored at an index or combined with what is there."""
    result = x.copy()
    if how is None:
        result[index] = values
    elif how in ("add", "sum"):
        np.add.at(result, index, values)
    elif how in ("amax", "amin"):
        (np.maximum if how == "amax" else np.minimum).at(result, index, values)
    else:
        raise NoRuleError(f"a scatter with reduce={how!r}")
    return result


@rule("index.Tensor _unsafe_index.Tensor", selects=True)
def pick(x: Any, entries: Any) -> Any:
    return x[_index(entries)]


@rule("index_select", selects=True)
def index_select(x: Any, dim: int, positions: Any) -> Any:
    return x[_at(x, dim, positions)]


@rule("gather", selects=True)
def gather(x: Any, dim: int, positions: Any, *, sparse_grad: bool = False) -> Any:
    return x[_along(dim, positions)]


@rule("embedding", selects=True)
def embedding(table: Any, positions: Any, *gradient_settings: Any) -> Any:
    return table[positions]


@rule("masked_select", selects=True)
def masked_select(x: Any, mask: Any) -> Any:
    x, mask = np.broadcast_arrays(x, mask)
    return x[mask]


@rule("one_hot")
def one_hot(positions: Any, classes: int = -1) -> Any:
    if classes < 0:
        return NotImplemented
    return positions[..., None] == np.arange(classes)


@rule("index_put _index_put_impl _unsafe_index_put", selects=True)
def index_put(
    x: Any, entries: Any, values: Any, accumulate: bool = False, unsafe: bool = False, *, element: Any
) -> Any:
    if accumulate:
        return _written(rounded(x, element), _index(entries), rounded(values, element), "add")
    return _written(x, _index(entries), values)


@rule("index_copy index_fill.int_Scalar index_fill.int_Tensor", selects=True)
def index_copy(x: Any, dim: int, positions: Any, values: Any) -> Any:
    return _written(x, _at(x, dim, positions), values)


@rule("index_add")
def index_add(x: Any, dim: int, positions: Any, values: Any, *, alpha: Any = 1) -> Any:
    return _written(x, _at(x, dim, positions), scaled(values, alpha), "add")


def _scattered(x: Any, dim: int, positions: Any, values: Any, how: str | None) -> Any:
    if np.ndim(values) > 0:
        values = values[tuple(slice(size) for size in positions.shape)]
    return _written(x, _along(dim, positions), values, how)


@rule("scatter.src scatter.value", selects=True)
def scatter(x: Any, dim: int, positions: Any, values: Any) -> Any:
    return _scattered(x, dim, positions, values, None)


@rule("scatter_add scatter.reduce scatter.value_reduce")
def scatter_add(x: Any, dim: int, positions: Any, values: Any, *, reduce: str = "add") -> Any:
    return _scattered(x, dim, positions, values, reduce)


@rule("scatter_reduce.two")
def scatter_reduce(x: Any, dim: int, positions: Any, values: Any, how: str, *, include_self: bool = True) -> Any:
    if not include_self:
        x = _scattered(x, dim, positions, {"amax": -np.inf, "amin": np.inf}.get(how, 0), None)
    return _scattered(x, dim, positions, values, how)
