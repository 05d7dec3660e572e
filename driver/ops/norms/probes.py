"""The probes aimed at the norms' own faults."""

from collections.abc import Iterator, Mapping

from ...core.probe import Probe, setting
from ..tiles import aligned, ragged

_FOR_VARIANCES = ("mixed", "far", "random")
"""These show a wrong eps, an overflowing square, a cancelling variance, and parts that are badly merged."""
_FOR_SUMS = ("sparse", "integers", "random")
_MODEL_WIDTHS = (768, 1024, 2048, 4096, 5120, 8192, 16384)
"""Kernels often have a path for each of these lengths, or keep rows up to one of them in registers."""
_EPSILONS = (1e-12, 1e-6, 0.25)
_MOMENTA = (0.0, 0.75, 1.0)


def of_rows(tiles: Mapping[str, int], *, is_backward: bool) -> Iterator[Probe]:
    """Yields the probes of rmsnorm and layernorm."""
    rows = ragged(tiles["rows"], 3)
    for cols in (3, 8, 33, 64, 264):
        yield Probe({"rows": rows, "cols": cols}, data=("unit", *_FOR_VARIANCES, "positive"))
    yield from _with_other_epsilons({"rows": rows, "cols": 24})
    # With as many rows as places, the outlier visits every lane.
    for cols in (67, 136):
        yield Probe({"rows": cols, "cols": cols}, data=("outlier", "sparse"))
    for width in _MODEL_WIDTHS:
        yield Probe({"rows": 7, "cols": width}, data=_FOR_VARIANCES)
        yield Probe({"rows": 2, "cols": width + 8}, data=_FOR_SUMS)
    if is_backward:  # The parameters' gradients are summed down the columns, often in parts.
        for rows, cols in ((259, 72), (1030, 8), (1030, 35), (4100, 16)):
            yield Probe({"rows": rows, "cols": cols}, data=(*_FOR_SUMS, "positive"))


def of_groups() -> Iterator[Probe]:
    """Yields the probes of groupnorm. In many, a vector of channels or of pixels would cross the edge of a group."""
    for groups, per_group in ((1, 1), (1, 24), (24, 1), (4, 2), (8, 3), (3, 8), (4, 10), (32, 4), (2, 130)):
        for spatial in (1, 6, 16, 49):
            sizes = {"n": 3, "c": groups * per_group, "spatial": spatial, "groups": groups}
            yield Probe(sizes, data=("random", "mixed", "far", "unit"))
    yield from _with_other_epsilons({"n": 3, "c": 12, "spatial": 5, "groups": 4})
    for c, spatial in ((16, 1024), (6, 1031), (8, 4104)):
        yield Probe({"n": 2, "c": c, "spatial": spatial, "groups": 2}, data=(*_FOR_SUMS, "far"))


def of_batches(tiles: Mapping[str, int]) -> Iterator[Probe]:
    """Yields the probes of bnorm. With one value or two for each channel, Bessel's correction is at its edge."""
    for c in (ragged(tiles["c"], 3), aligned(tiles["c"], 1)):
        for n, spatial in ((1, 1), (2, 1), (1, 2), (37, 1), (3, 16), (5, 49)):
            yield Probe({"n": n, "c": c, "spatial": spatial}, data=("unit", *_FOR_VARIANCES))
    small = {"n": 3, "c": 15, "spatial": 5}
    yield from _with_other_epsilons(small)
    for momentum in _MOMENTA:
        yield Probe(small, (setting(running=True), setting(momentum=momentum)), data=("random", "mixed"))
    # A channel's sums are taken in parts, whose edges fall inside images.
    for n, c, spatial in ((33, 8, 49), (9, 3, 1032), (130, 8, 36), (3, 16, 784), (2, 2, 9001)):
        yield Probe({"n": n, "c": c, "spatial": spatial}, data=(*_FOR_SUMS, "far", "positive"))


def _with_other_epsilons(sizes: Mapping[str, int]) -> Iterator[Probe]:
    for eps in _EPSILONS:
        yield Probe(sizes, (setting(eps=eps),), data=("small", "mixed", "random"))
