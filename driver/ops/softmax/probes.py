"""The probes aimed at a softmax kernel's own faults: scales, a peak in every lane, and the paths for long rows."""

from collections.abc import Iterator, Mapping

from ...core.probe import Probe
from ..scaling import NO_SCALING, SCALES, set_scales
from ..tiles import aligned, ragged

_WIDE_INNER = 8
"""From this `inner` on, rows are kept short, so that the problem stays small."""


def aimed(tiles: Mapping[str, int]) -> Iterator[Probe]:
    for inner in (1, 3, aligned(tiles["inner"]), ragged(tiles["inner"], 5)):
        outer = ragged(tiles["outer"], 3) if inner == 1 else 2
        for length in (7, 385, 512) if inner < _WIDE_INNER else (7, 40):
            for alpha, beta in (NO_SCALING, *SCALES):
                yield Probe({"outer": outer, "length": length, "inner": inner}, set_scales(alpha, beta))
    # With as many rows as places, the peak visits every lane.
    for length in (33, 64, 67, 131, 256, 300, 1030):
        yield Probe({"outer": length, "length": length, "inner": 1}, data=("peak", "integers"))
    # Long rows take other paths, which scale and mask for themselves.
    for length in (1027, 2048, 4100, 8200, 33000):
        rows = {"outer": 9, "length": length, "inner": 1}
        yield Probe(rows, set_scales(-0.5, 2), data=("sparse", "masked", "integers"))
        yield Probe(rows, data=("peak", "far", "offset", "masked", "uniform"))
        yield Probe({"outer": 2, "length": length, "inner": 3}, set_scales(2, 0), data=("sparse", "peak", "integers"))
