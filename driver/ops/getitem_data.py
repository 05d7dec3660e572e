"""getitem's data sets; docs/numerics.md says which fault each is aimed at."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ..core.trial import Block, Contract, Reference, Trial, split
from ..refs import getitem
from ..refs.accuracy import Expected, exact_limit
from ..refs.dtypes import Array, DType
from .data import BLOCK_ELEMENTS, Rng, Shape, converted, pick, uniform, whole

if TYPE_CHECKING:
    from .getitem import Getitem

NAMES = ("integers", "random", "repeated", "borderline", "above", "below", "far", "unique")
_FULL_PRECISION = ("random", "unique")

VALID_INDEX = "valid-index"
"""Assumed of a kernel that takes no `error`."""


def usable(contract: Contract) -> tuple[str, ...]:
    left_out = {"above", "below", "far"} if VALID_INDEX in contract.assume else set()
    left_out |= {"below"} if "nonnegative-index" in contract.assume else set()
    return tuple(name for name in NAMES if name not in left_out)


def trial(problem: "Getitem", data: str, rng: Rng, contract: Contract) -> Trial:
    dtype, compute, rows = problem.dtype, problem.compute_type(contract), problem.dy[problem.axis]
    dx_shape = problem.buffers()[2].shape
    index, targets = _indices(problem, data, rng, negative="nonnegative-index" not in contract.assume)
    is_whole = data not in _FULL_PRECISION
    if is_whole:
        dy = _exact_terms(problem, targets, rng, compute, signed=data != "repeated")
        dx = whole(rng, dx_shape, dtype, 3)
    else:
        dy, dx = uniform(rng, problem.dy, dtype), uniform(rng, dx_shape, dtype)
    if data == "unique":  # Sizes that a narrower type could not hold, or that a threshold would take for nothing.
        scale = 2.0 ** (pick(rng, (-1, 0, 1)) * (min(dtype.max_exponent, compute.max_exponent) // 4))
        dy, dx = dy * scale, dx * scale
    dy, dx = converted(dy, dtype.numpy), converted(dx * 0 if "zero-output" in contract.assume else dx, dtype.numpy)
    used = index[:, :rows]

    def expect(block: Block) -> Expected:
        if not block:
            return getitem.reference(dy, used, dx, problem.dims, problem.views, compute, integers=is_whole)
        first, end, _ = block[0].indices(dx_shape[0])
        mine = np.flatnonzero((targets >= first) & (targets < end))
        return getitem.reference(dy[mine], targets[None, mine] - first, dx[block], (0,), (), compute, integers=is_whole)

    # A plain problem can be cut up by the rows of dx, at the price of one pass over the indices for each part.
    step = max(BLOCK_ELEMENTS // max(math.prod(dx_shape[1:]), 1), dx_shape[0] * rows // 2**28)
    blocks: list[Block] = [(part,) for part in split(dx_shape[0], step)] if problem.is_plain else [()]
    errors = getitem.errors(used, problem.indexed_sizes)
    return Trial(
        {
            "dy": dy,
            "index": index,
            "dx": dx,
            "error": np.zeros_like(errors),
            "geometry": np.array(problem.geometry(), np.int64),
        },
        {"dx": Reference(expect, blocks), "error": Reference(lambda block: Expected(errors))},
    )


def _indices(problem: "Getitem", data: str, rng: Rng, *, negative: bool) -> tuple[Array, Array]:
    """The index tensors; and for each row of dy the place that they name together, or -1 if it is to be skipped."""
    sizes, rows, length = problem.indexed_sizes, problem.dy[problem.axis], max(problem.indices)
    if not rows:
        return np.zeros((len(sizes), length), problem.index_dtype.numpy), np.zeros(0, np.int64)
    targets = _targets(data, rng, math.prod(sizes), length)
    index, limits = np.array(np.unravel_index(targets, sizes)), np.array(sizes)[:, None]
    if negative:
        index -= limits * (rng.random(index.shape) < (0.5 if data == "borderline" else 0.25))
    if data == "borderline":
        edges = np.hstack([limits - 1, 0 * limits, -limits, 0 * limits - 1][: 4 if negative else 2])[:, :rows]
        places = rng.permutation(rows)[: edges.shape[1]]
        index[:, places], targets[places] = edges, np.ravel_multi_index(tuple(edges), sizes, mode="wrap")
    if data in ("above", "below", "far"):
        # One tensor only, and for the two borders one value only, so that nothing else can raise the flag for it.
        tensor = int(rng.integers(len(sizes)))
        values = _out_of_range(data, sizes[tensor], problem.index_dtype, negative=negative)
        one_place = np.array([pick(rng, (0, rows - 1, int(rng.integers(rows))))])
        places = rng.permutation(rows)[: len(values)] if data == "far" else one_place
        index[tensor, places], targets[places] = rng.permutation(values)[: len(places)], -1
    return index.astype(problem.index_dtype.numpy), targets[:rows]


def _targets(data: str, rng: Rng, count: int, length: int) -> Array:
    if data == "unique":
        return np.resize(rng.choice(count, min(count, length), replace=False), length)
    if data == "repeated":  # All alike, or in runs that come back.
        run = pick(rng, (length, int(rng.integers(2, 70))))
        return rng.integers(count, size=3)[np.arange(length) // run % 3]
    return rng.integers(count, size=length)


def _out_of_range(data: str, size: int, dtype: DType, *, negative: bool) -> list[int]:
    if data != "far":
        return [size if data == "above" else -size - 1]
    largest = 2**dtype.precision - 1
    values = [
        largest,
        -largest - 1,
        2 * size,
        -2 * size - 1,
        *(sign << bits for sign in (1, -1) for bits in (16, 31, 32)),
    ]
    return [
        value
        for value in values
        if -largest - 1 <= value <= largest and (value >= size or (negative and value < -size))
    ]


def _exact_terms(problem: "Getitem", targets: Array, rng: Rng, compute: DType, *, signed: bool) -> Array:
    """Integers so few or so small that no element of dx gets a sum of magnitudes beyond what is exact."""
    room = int(min(exact_limit(compute), problem.dtype.largest / 2, 2**30)) - 3
    order = np.argsort(targets, kind="stable")
    _, starts, counts = np.unique(targets[order], return_index=True, return_counts=True)
    most = int(counts.max(initial=1))
    dy = whole(rng, problem.dy, problem.dtype, max(min(room // most, 15 if signed else 127), 1), signed=signed)
    if most > room:  # Each column then keeps another share of the rows.
        rank, step = np.empty_like(order), np.empty_like(order)
        rank[order], step[order] = (
            np.arange(len(order)) - np.repeat(starts, counts),
            np.repeat(-(-counts // room), counts),
        )
        moved = np.moveaxis(dy, problem.axis, 0)
        along: Shape = (-1, *[1] * (dy.ndim - 1))
        columns = np.arange(math.prod(moved.shape[1:]), dtype=np.int32).reshape(moved.shape[1:])
        moved *= (rank.astype(np.int32).reshape(along) + columns) % step.astype(np.int32).reshape(along) == 0
    return dy
