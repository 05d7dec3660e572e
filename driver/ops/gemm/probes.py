"""The probes aimed at a gemm kernel's own faults: scales, transposes, padding, batches and far offsets."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from ...core.probe import Change, Probe, change, setting
from ...data.generators import Rng, pick
from ...refs.dtypes import DType
from ..scaling import NO_SCALING, SCALES, set_scales
from ..tiles import aligned, ragged
from .storage import Storage

_TURNS = {"alpha": 1 - 0.5j, "beta": -1 + 2j}
"""Factors that take a scale off the real axis."""
_PAST = 2**20
"""How far beyond a power of two a far offset lies."""
_FAR_ALIGNMENT = 256
"""Far strides are multiples of this, so that they suit any kernel's vectors."""


def aimed(tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
    small = {"m": 5, "n": 7, "k": 3, "batch": 1}
    edges = {"m": ragged(tiles["m"], 3), "n": ragged(tiles["n"], 5), "k": ragged(tiles["k"], 7), "batch": 1}
    whole_tiles = {"m": aligned(tiles["m"]), "n": aligned(tiles["n"], 3), "k": aligned(tiles["k"], 4), "batch": 1}
    for sizes in (small, edges, whole_tiles):
        yield from _scales(sizes)
        yield from _transposes(sizes)
        yield from _spacings(sizes)
    # Long sums, which a narrow accumulator rounds badly or cannot hold.
    for k, alpha, beta in ((1100, 2**-7, 0), (4104, 0.001, 1), (8200, 1, 1)):
        yield Probe({**small, "k": k}, set_scales(alpha, beta), data=("scaled", "cancelling"))
    if strict:
        yield from _degenerate(small, edges, whole_tiles)
        yield from _far_offsets(small)


def _scales(sizes: Mapping[str, int]) -> Iterator[Probe]:
    for alpha, beta in (NO_SCALING, *SCALES):
        yield Probe(sizes, _scale(alpha, beta, turned=False))
    yield Probe(sizes, set_scales(0.5j, 1j))


def _transposes(sizes: Mapping[str, int]) -> Iterator[Probe]:
    """Every pair of transposes: packed, with odd padding, and with padding that keeps vectors aligned."""
    for trans_a, trans_b in itertools.product(range(3), repeat=2):
        transposes = (change("transpose", matrix="a", how=trans_a), change("transpose", matrix="b", how=trans_b))
        yield Probe(sizes, transposes)
        for unit, beta in ((1, 1), (8, 0)):
            spacings = [
                change(kind, matrix=matrix, gap=gap * unit)
                for matrix, gap in (("a", 1), ("b", 3), ("c", 2), ("d", 5))
                for kind in ("pad lines", "space batches")
            ]
            yield Probe({**sizes, "batch": 2}, (*transposes, *spacings, *set_scales(2, beta)))


def _spacings(sizes: Mapping[str, int]) -> Iterator[Probe]:
    """One matrix at a time is padded, shared, overlapped or interleaved."""
    batched = {**sizes, "batch": 3}
    for matrix, (gap, beta) in itertools.product("abcd", ((1, 1), (2, 0), (4, 0))):
        yield Probe(sizes, (change("pad lines", matrix=matrix, gap=gap), setting(beta=beta)))
        yield Probe(batched, (change("space batches", matrix=matrix, gap=gap), setting(beta=beta)))
    for matrix in "ab":
        yield Probe(batched, (change("set stride", matrix=matrix, stride=0),))
        yield Probe(batched, (change("overlap batches", matrix=matrix),))
        yield Probe(batched, (change("interleave batches", matrix=matrix),))
    outputs = (change("interleave batches", matrix="c"), change("interleave batches", matrix="d"))
    yield Probe(batched, (*outputs, setting(beta=1)))


def _degenerate(*shapes: Mapping[str, int]) -> Iterator[Probe]:
    """What a library must take: null inputs, k = 0, D on top of C, and empty outputs."""
    for sizes, beta in itertools.product(shapes, (0, 2)):
        yield Probe(sizes, (setting(alpha=0, null_inputs=True), setting(beta=beta)))
        yield Probe(sizes, (setting(k=0), setting(beta=beta)))
        yield Probe(sizes, (setting(k=0, null_inputs=True), setting(alpha=2), setting(beta=beta)))
        yield Probe(sizes, (setting(in_place=True), change("pad lines", matrix="c", gap=8), setting(beta=beta)))
    for name in ("m", "n", "batch"):
        yield Probe(shapes[0], (setting(**{name: 0}),))


def _far_offsets(small: Mapping[str, int]) -> Iterator[Probe]:
    """Offsets past 2^31 and 2^32, through a leading dimension or through a batch stride."""
    for sizes, matrix, how in itertools.product((small, dict.fromkeys("mnk", 16)), "abcd", (0, 1)):
        start = (change("transpose", matrix=matrix, how=how), setting(beta=1))
        far_lines = change("spread lines", matrix=matrix)
        yield Probe({**sizes, "batch": 1}, (*start, far_lines), purpose=f"offsets past 2^31 through ld{matrix}")
        for batch, stride in ((5, 2**30 + _PAST), (2, 2**32 + _PAST)):
            yield Probe({**sizes, "batch": batch}, (*start, change("set stride", matrix=matrix, stride=stride)))


def random_changes(rng: Rng) -> tuple[Change, ...]:
    """Returns random transposes, a different padding for most matrices, now and then a shared input, and scales."""
    unit = pick(rng, (1, 1, 8, 16))
    gaps = [int(gap) * unit for gap in rng.permutation(8) + 1]
    alpha, beta = pick(rng, (NO_SCALING, *SCALES[:8]))
    changes = [change("transpose", matrix=matrix, how=int(rng.integers(3))) for matrix in "ab"]
    for kind, matrix in itertools.product(("pad lines", "space batches"), "abcd"):
        if rng.random() < 0.6:
            changes.append(change(kind, matrix=matrix, gap=gaps.pop()))
    shared = pick(rng, ("a", "b"))
    if rng.random() < 0.1:
        changes.append(change("set stride", matrix=shared, stride=0))
    return (*changes, *_scale(alpha, beta, turned=bool(rng.random() < 0.5)))


def _scale(alpha: float, beta: float, *, turned: bool) -> tuple[Change, ...]:
    """Returns changes that suit any type: integers get whole scales, and complex types turned ones if asked."""
    return (
        change("scale", name="alpha", value=alpha, turned=turned),
        change("scale", name="beta", value=beta, turned=turned),
    )


def scalars_for(change: Change, dtype: DType, batch: int, storage: Storage | None) -> Mapping[str, Any]:
    """Returns the scalars that carry a change out. `storage` is that of the matrix that the change names."""
    arguments = change.arguments
    if change.kind == "scale":
        return {arguments["name"]: _scale_in_type(dtype=dtype, **arguments)}
    if storage is None:
        return arguments
    matrix = arguments["matrix"]
    ld, stride = f"ld{matrix}", f"stride_{matrix}"
    match change.kind:
        case "transpose" if matrix in "ab":
            how = arguments["how"]
            return {f"trans_{matrix}": how if dtype.kind == "complex" else min(how, 1)}
        case "transpose":
            return {}
        case "pad lines":
            return {ld: storage.ld + arguments["gap"]}
        case "space batches":
            return {stride: storage.packed_stride + arguments["gap"]}
        case "set stride":
            return {stride: arguments["stride"]}
        case "overlap batches":
            return {stride: storage.ld}
        case "interleave batches":  # Line by line, as attention heads lie side by side.
            return {ld: storage.ld * batch, stride: storage.ld}
        case "spread lines":  # The last line lies past 2^32 elements, while ld itself still fits an int if it can.
            step = 2**32 // max(storage.lines - 1, 1) // _FAR_ALIGNMENT * _FAR_ALIGNMENT
            return {ld: min(step + _PAST, 2**31 - _FAR_ALIGNMENT)}
    raise ValueError(f"gemm has no change '{change.kind}'")


def _scale_in_type(name: str, value: float, turned: bool, dtype: DType) -> complex:
    if dtype.kind == "int" and value != int(value):
        return round(value * 4) or 3
    if dtype.kind == "complex" and turned:
        return value * _TURNS[name]
    return value
