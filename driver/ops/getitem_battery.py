"""The cases aimed at a getitem kernel's own faults: duplicates, wide and far rows, and every kind of geometry."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from ..core.problem import Problem, Wish
from ..refs.getitem import index_axis
from .data import Rng, aligned, pick, ragged, setting

if TYPE_CHECKING:
    from .getitem import Getitem

Change: TypeAlias = Callable[["Getitem"], Problem]

_GEOMETRIES: tuple[dict[str, Any], ...] = (
    {"dy": (9,), "dx": (6,)},
    {"dy": (9, 2, 3), "dx": (6, 4, 3)},
    {"dy": (9, 2, 3), "dx": (6, 2, 5)},
    {"dy": (5, 12, 3), "dx": (5, 7, 9, 3), "dims": (1, 2)},
    {"dy": (5, 12, 3), "dx": (5, 7, 9, 3), "dims": (2, 1)},
    {"dy": (4, 35), "dx": (4, 6), "dims": (1,)},
    {"dy": (11, 3, 2), "dx": (4, 3, 5, 2), "dims": (0, 2)},
    {"dy": (13,), "dx": (2, 3, 4, 3, 2), "dims": (0, 1, 2, 3, 4)},
    {"dy": (2, 3, 2, 7, 5), "dx": (2, 3, 2, 4, 5), "dims": (3,)},
    {"dy": (8, 5), "dx": (20, 12), "slices": ((1, 2, 12, 2), (0, 3, 17, 3))},
    {"dy": (8, 4), "dx": (20, 12), "slices": ((1, 10, 0, -3), (0, -1, 4, -2))},
)


def draw(rng: Rng, sizes: Mapping[str, int]) -> Wish:
    changes = [_widening(int(rng.integers(1, 9)) * pick(rng, (1, 8)))] * (rng.random() < 0.5)
    changes += [_lengthening(int(rng.integers(1, 40)))] * (rng.random() < 0.3)
    geometry = _random_geometry(rng, min(sizes["rows"], 300))
    changes += [_reshaping(geometry)] * (rng.random() < 0.25 and max(sizes.values()) <= 300)
    return Wish(sizes, tuple(changes))


def wishes(tiles: Mapping[str, int], strict: bool) -> Iterator[Wish]:
    rows = ragged(tiles["rows"], 3)
    for width, dx_rows in itertools.product(
        (1, 3, ragged(tiles["width"], 5), aligned(tiles["width"])), (1, 4, rows, 3 * rows + 1)
    ):
        sizes = {"rows": rows, "width": width, "dx_rows": dx_rows}
        for changes in ((), (_widening(1),), (_widening(8), _lengthening(5))):
            yield Wish(sizes, changes)
    for count, width in ((300, 64), (1100, 8), (4200, 3), (33000, 2)):  # Duplicates that reach across many blocks.
        yield Wish({"rows": count, "width": width, "dx_rows": 3}, data=("repeated", "integers"))
        yield Wish({"rows": count, "width": width, "dx_rows": count + 7}, data=("unique", "above"))
    for geometry in _GEOMETRIES:
        yield Wish({"rows": 5, "width": 7, "dx_rows": 3}, (_reshaping(geometry),))
    if strict:
        for width in (7, 16):
            sizes = {"rows": 12, "width": width, "dx_rows": 6}
            yield Wish(sizes, (setting(dx_stride=2**30 + 2**20),), purpose="offsets past 2^31 through dx_stride")
            yield Wish(sizes, (setting(rows=0),))


def _widening(gap: int) -> Change:
    return lambda problem: problem.with_scalars(dx_stride=problem.dy[1] + gap)


def _lengthening(extra: int) -> Change:
    return lambda problem: replace(problem, indices=tuple(length + extra for length in problem.indices))


def _reshaping(geometry: Mapping[str, Any]) -> Change:
    return lambda problem: replace(problem, **{"indices": (), "dims": (0,), **geometry})


def _random_geometry(rng: Rng, rows: int) -> dict[str, Any]:
    rank = int(rng.integers(1, 6))
    dx = [int(size) for size in rng.integers(2, 8, rank)]
    dims = [int(dim) for dim in rng.permutation(rank)[: rng.integers(1, rank + 1)]]
    slices = [
        pick(rng, ((dim, 1, 9, 1), (dim, 0, 9, 2), (dim, -1, 0, -2))) for dim in range(rank) if rng.random() < 0.25
    ]
    seen = dx.copy()
    for dim, start, end, step in slices:
        seen[dim] = len(range(dx[dim])[start:end:step])
    dy = [max(size - (rng.random() < 0.2), 1) for dim, size in enumerate(seen) if dim not in dims]
    dy.insert(index_axis(dims), rows)
    return {"dy": tuple(dy), "dx": tuple(dx), "dims": tuple(dims), "slices": tuple(slices)}
