"""The probes aimed at a getitem kernel's own faults: duplicates, wide and far rows, and every kind of geometry."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from ...core.probe import Change, Probe, change, setting
from ...data.generators import Rng, pick
from ...refs.getitem import index_axis
from ..tiles import aligned, ragged

WIDEN_DX = "widen dx"
LENGTHEN_INDICES = "lengthen indices"
RESHAPE = "reshape"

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
_LARGEST_RESHAPED = 300
"""A random geometry replaces the sizes, so it is never given to a probe that is about a larger size than this."""


def aimed(tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
    rows = ragged(tiles["rows"], 3)
    widths = (1, 3, ragged(tiles["width"], 5), aligned(tiles["width"]))
    for width, dx_rows in itertools.product(widths, (1, 4, rows, 3 * rows + 1)):
        sizes = {"rows": rows, "width": width, "dx_rows": dx_rows}
        yield Probe(sizes)
        yield Probe(sizes, (change(WIDEN_DX, gap=1),))
        yield Probe(sizes, (change(WIDEN_DX, gap=8), change(LENGTHEN_INDICES, extra=5)))
    # Duplicates that reach across many blocks, and then as many distinct indices.
    for count, width in ((300, 64), (1100, 8), (4200, 3), (33000, 2)):
        yield Probe({"rows": count, "width": width, "dx_rows": 3}, data=("repeated", "integers"))
        yield Probe({"rows": count, "width": width, "dx_rows": count + 7}, data=("unique", "above"))
    for geometry in _GEOMETRIES:
        yield Probe({"rows": 5, "width": 7, "dx_rows": 3}, (change(RESHAPE, **geometry),))
    if strict:
        for width in (7, 16):
            sizes = {"rows": 12, "width": width, "dx_rows": 6}
            yield Probe(sizes, (setting(dx_stride=2**30 + 2**20),), purpose="offsets past 2^31 through dx_stride")
            yield Probe(sizes, (setting(rows=0),))


def random_changes(rng: Rng, sizes: Mapping[str, int]) -> tuple[Change, ...]:
    """Returns, each with some chance: a wider dx, longer index tensors, and another geometry altogether."""
    changes = []
    gap = int(rng.integers(1, 9)) * pick(rng, (1, 8))
    if rng.random() < 0.5:
        changes.append(change(WIDEN_DX, gap=gap))
    extra = int(rng.integers(1, 40))
    if rng.random() < 0.3:
        changes.append(change(LENGTHEN_INDICES, extra=extra))
    geometry = _random_geometry(rng, min(sizes["rows"], _LARGEST_RESHAPED))
    if rng.random() < 0.25 and max(sizes.values()) <= _LARGEST_RESHAPED:
        changes.append(change(RESHAPE, **geometry))
    return tuple(changes)


def _random_geometry(rng: Rng, rows: int) -> dict[str, Any]:
    rank = int(rng.integers(1, 6))
    dx = [int(size) for size in rng.integers(2, 8, rank)]
    dims = [int(dim) for dim in rng.permutation(rank)[: rng.integers(1, rank + 1)]]
    slices = [
        pick(rng, ((dim, 1, 9, 1), (dim, 0, 9, 2), (dim, -1, 0, -2))) for dim in range(rank) if rng.random() < 0.25
    ]
    view = dx.copy()
    for dim, start, end, step in slices:
        view[dim] = len(range(dx[dim])[start:end:step])
    dy = []
    for dim, size in enumerate(view):
        if dim not in dims:
            is_narrower = rng.random() < 0.2
            dy.append(max(size - 1 if is_narrower else size, 1))
    dy.insert(index_axis(dims), rows)
    return {"dy": tuple(dy), "dx": tuple(dx), "dims": tuple(dims), "slices": tuple(slices)}
