"""The data sets of an operator whose bound is derived. Each is a kind of row, and a row runs along a summed axis."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from ..refs.dtypes import F32, I32, I64, Array, DType
from . import default_sets
from .generators import SMALLEST, Rng, Shape, pick, uniform

PLAIN_NAMES = ("integers", "random", "positive")
"""The data sets that have no rows, and are the same as for any other operator."""
_KINDS = ("sparse", "small", "large", "offset", "zero", "constant", "outlier")
NAMES = (*PLAIN_NAMES, "mixed", *_KINDS)
"""In `mixed`, the rows take the kinds in turn."""
DEFAULT_NAMES = ("integers", "mixed", "random")

_SPARSE_TERMS = 8
_SMALL_FACTOR = 2.0**-8
"""An epsilon of 1e-5 then outweighs the mean square, and the smallest value is still a normal number in f16."""
_LARGE_FACTORS = (2.0**9, 2.0**5)
"""The first overflows a square in f16 and an exponential in f32. The second leaves most bounds sharp."""
_OFFSETS = (100, -100, 4096)
"""The last exposes a one-pass variance on long rows. It would leave a 16-bit row constant, so those do without."""
_OUTLIER_FACTOR = 256
_LARGE_INTEGERS = {I32: 2**25 + 1, I64: 2**40 + 1}
"""Neither a `short` nor a `float` holds the first, and no `int` the second."""
_MOST_LARGE_INTEGERS = 16
_SHARE_OF_OTHER_INPUTS = 1 / 3


class Input(NamedTuple):
    shape: Shape
    dtype: DType
    axes: tuple[object, ...]
    """Inputs with the same axes, such as x and a residual, get the same kinds of row in the same places."""
    summed_axes: Collection[int]
    is_data: bool
    """Its type follows --dtype. An integer input of a fixed type is likely an index, and stays small."""


def are_among(data_sets: Collection[str]) -> bool:
    """Returns whether an operator has all these data sets, perhaps with further ones of its own."""
    return all(name in data_sets for name in NAMES)


def make(data: str, rng: Rng, inputs: Mapping[str, Input]) -> dict[str, Array]:
    """Returns every input of the named data set, not yet rounded to its type."""
    shaped = {} if data in PLAIN_NAMES else _inputs_to_shape(data, rng, inputs)
    first_row = int(rng.integers(2**16))
    made = {}
    for name, each in inputs.items():
        if name in shaped:
            rows = np.moveaxis(uniform(rng, each.shape, each.dtype), shaped[name], -1)
            values = np.moveaxis(_of_kind(data, rows, first_row, each.dtype), -1, shaped[name])
            made[name] = np.ascontiguousarray(each.dtype.saturate(values) if each.dtype.is_fp8 else values)
        else:
            made[name] = default_sets.make(data if data in PLAIN_NAMES else "random", rng, each.shape, each.dtype)
    for name, each in inputs.items():
        if data == "large" and each.is_data and each.dtype in _LARGE_INTEGERS:
            made[name] = _with_large_integers(made[name], first_row, each.dtype)
    return made


def _with_large_integers(values: Array, first_row: int, dtype: DType) -> Array:
    """Returns small integers with one large one in each of the first rows, so that no sum of them overflows."""
    rows = values.astype(np.int64).reshape(math.prod(values.shape[:-1]), values.shape[-1])
    if rows.size:
        chosen = np.arange(min(len(rows), _MOST_LARGE_INTEGERS))
        rows[chosen, (first_row + chosen) % rows.shape[1]] += _LARGE_INTEGERS[dtype]
    return rows.reshape(values.shape)


def _inputs_to_shape(data: str, rng: Rng, inputs: Mapping[str, Input]) -> dict[str, int]:
    """Returns the inputs that get special rows, each with the axis along which its rows run. The others are random."""
    real = {name: each for name, each in inputs.items() if each.dtype.kind == "float"}
    if not real:
        return {}
    summed = [each for each in real.values() if each.summed_axes]
    leader = max(real.values(), key=lambda each: len(each.shape))
    if data == "sparse" and summed:  # Only one factor of a product may be sparse, or hardly any term would be left.
        leader = pick(rng, summed)
    axis = _row_axis(rng, leader)
    shaped = {}
    for name, each in real.items():
        if each.axes == leader.axes:
            shaped[name] = axis
        elif data not in ("sparse", "mixed") and rng.random() < _SHARE_OF_OTHER_INPUTS:
            shaped[name] = _row_axis(rng, each)
    return shaped


def _row_axis(rng: Rng, each: Input) -> int:
    return pick(rng, sorted(each.summed_axes)) if each.summed_axes else len(each.shape) - 1


def _of_kind(data: str, values: Array, first_row: int, dtype: DType) -> Array:
    """Returns random values turned into rows of one kind, or of each in turn. Rows run along the last axis."""
    rows = values.reshape(math.prod(values.shape[:-1]), values.shape[-1])
    if rows.size and data == "mixed":
        for turn, kind in enumerate(_KINDS):
            _shape_rows(kind, rows[(first_row + turn) % len(_KINDS) :: len(_KINDS)], first_row, dtype)
    elif rows.size:
        _shape_rows(data, rows, first_row, dtype)
    return rows.reshape(values.shape)


def _shape_rows(kind: str, rows: Array, first_row: int, dtype: DType) -> None:
    """Changes a matrix of random values, in place."""
    count, length = rows.shape
    if kind == "sparse":
        # A few terms give a sharp bound at any length. Their places move from row to row, starting at the very end.
        spacing = math.ceil(length / _SPARSE_TERMS)
        rows *= (length - 1 - np.arange(length)) % spacing == np.arange(count)[:, None] % spacing
    elif kind == "small":
        rows *= max(_SMALL_FACTOR, dtype.tiny / SMALLEST)
    elif kind == "large":
        rows[::2] *= _LARGE_FACTORS[0]
        rows[1::2] *= _LARGE_FACTORS[1]
    elif kind == "offset":
        offsets = _OFFSETS if dtype.size >= F32.size else _OFFSETS[:2]
        rows += np.array(offsets)[(first_row + np.arange(count)) % len(offsets), None]
    elif kind == "zero":
        rows[::2] = 0
    elif kind == "constant":
        rows[::2] = rows[::2, :1].copy()
    else:
        rows[np.arange(count), (first_row + np.arange(count)) % length] *= _OUTLIER_FACTOR
