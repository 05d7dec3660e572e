"""The probes aimed at a convolution's own faults: borders, large filters, strides, dilations and the edges of groups.

A probe makes its changes a few scalars at a time, so that a kernel gets those of them that it takes.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...core.probe import Change, Probe, change, setting
from ...data.generators import Rng, pick
from ..tiles import aligned, ragged

SMALL = {"n": 2, "c": 3, "k": 5, "in_h": 7, "in_w": 6}
KEPT_SMALL = {"n": 4, "in_h": 12, "in_w": 16}


class _Window(NamedTuple):
    """What happens along one axis."""

    inputs: int
    taps: int
    pad: int
    stride: int = 1
    dilation: int = 1

    def along(self, axis: str) -> dict[str, int]:
        kinds = ("in", "fil", "pad", "stride", "dilation")
        return {f"{kind}_{axis}": value for kind, value in zip(kinds, self, strict=True)}


# Padding of every kind: none, that which keeps the size, under an even filter, and so much that windows see only it.
_BORDERS = ((7, 3, 1), (6, 3, 0), (5, 5, 2), (6, 2, 1), (5, 4, 1), (4, 3, 2), (3, 1, 2), (9, 1, 0), (9, 7, 3))
# A filter that is larger than the image hangs over both of its ends at once.
_LARGE_FILTERS = ((1, 3, 1), (2, 3, 1), (2, 5, 2), (3, 7, 3, 2), (1, 2, 1), (3, 3, 2, 1, 2))
# A stride that does not divide leaves the last inputs unread, and one above the filter leaves some between windows.
_STRIDES = ((8, 3, 1, 2), (7, 3, 1, 2), (8, 3, 0, 2), (10, 3, 0, 4), (6, 1, 0, 2), (11, 5, 2, 3), (8, 4, 1, 2))
# With a common factor in stride and dilation, some inputs meet no tap.
_DILATIONS = ((9, 3, 2, 1, 2), (8, 3, 0, 1, 3), (10, 3, 1, 2, 2), (9, 2, 1, 3, 2), (9, 3, 3, 2, 3), (12, 5, 4, 4, 2))
_WINDOWS = [_Window(*window) for window in (*_BORDERS, *_LARGE_FILTERS, *_STRIDES, *_DILATIONS)]
_SAME = _Window(5, 3, 1)
_SMALL_WINDOWS = (_Window(3, 2, 0), _Window(4, 3, 2, 2), _Window(4, 2, 0, 1, 2))

_CHANNELS = ((3, 5, 1), (16, 8, 1), (2, 3, 2), (1, 1, 5), (5, 2, 1), (8, 16, 2), (1, 1, 16), (3, 1, 3), (1, 2, 3))
"""c and k of one group, and the groups: odd, in whole vectors, depthwise, and depthwise with a multiplier."""
_START = 13
"""The height and the width before a window is set. No window has it, so a kernel's conditions may then move them."""
_LONG_SUM = ("positive", "sparse")
_FEW_FILTER_PLANES = 2**10
"""Up to this many, c times k, a random problem can afford a larger image than KEPT_SMALL allows."""


def aimed(tiles: Mapping[str, int]) -> Iterator[Probe]:
    yield from _windows()
    yield from _group_edges(tiles)
    yield from _tile_edges(tiles)
    yield from _extremes()


def _windows() -> Iterator[Probe]:
    """Every window: on both axes, beside others, along the depth, and transposed. The channels take turns."""
    turns = itertools.cycle(_CHANNELS)
    count = len(_WINDOWS)
    for at, window in enumerate(_WINDOWS):
        other, third = _WINDOWS[(at + 11) % count], _WINDOWS[(at + 18) % count]
        square = (window, window._replace(inputs=window.inputs + at % 3))
        for windows in (square, (window, other), (third, window), (window, _SMALL_WINDOWS[at % 3], _SAME)):
            yield _probe(2, next(turns), windows, setting(with_bias=at % 2 == 0))
        for windows in (square, (window, other), (window, _SAME, _SMALL_WINDOWS[at % 3])):
            yield _probe(2, next(turns), windows, setting(transposed=True), change("pad outputs", most=at % 3))


def _group_edges(tiles: Mapping[str, int]) -> Iterator[Probe]:
    """Groups that end within a vector or a tile, and more groups than one block covers."""
    c, k = (min(tiles[name], 64) + 1 for name in "ck")
    for channels in ((c, 3, 2), (3, k, 2), (4, 4, 3), (12, 20, 2), (1, 1, 33), (1, 1, 72), (2, 1, 35), (1, 1, 264)):
        for transposed in (False, True):
            windows = (_Window(3, 3, 1), _Window(4, 3, 1, 1 + transposed))
            yield _probe(2, channels, windows, setting(transposed=transposed), setting(with_bias=True))


def _tile_edges(tiles: Mapping[str, int]) -> Iterator[Probe]:
    """Several tiles with their halos, ragged or whole. A pointwise filter often has a path of its own."""
    height, width = (min(tiles[name], 32) for name in ("in_h", "in_w"))
    images = ((ragged(height, 3), ragged(width, 5)), (aligned(height, 1), aligned(width, 1)), (3, 150), (150, 3))
    shapes = ((3, 1, 1, 1), (3, 1, 2, 1), (5, 2, 1, 1), (3, 2, 1, 2), (1, 0, 1, 1))
    turns = itertools.cycle(((2, 3, 1), (1, 1, 3), (8, 8, 1)))
    for at, (image, shape) in enumerate(itertools.product(images, shapes)):
        windows = [_Window(inputs, *shape) for inputs in image]
        yield _probe(2, next(turns), windows, setting(transposed=at % 4 == 3))
    c, k = (min(tiles[name], 64) for name in "ck")
    for channels in ((ragged(c, 3), 5, 1), (3, ragged(k, 5), 1), (aligned(c, 1), aligned(k, 1), 1), (72, 40, 1)):
        for window in (_Window(4, 3, 1), _Window(4, 1, 0), _Window(5, 3, 1, 2)):
            yield _probe(3, channels, (window, window), setting(with_bias=True))


def _extremes() -> Iterator[Probe]:
    """Sums that a narrow accumulator cannot hold, and more pixels, taps or padding than a fixed array or type does."""
    pointwise = _Window(2, 1, 0)
    for n, channels, window in ((1, (300, 2, 1), _SAME), (1, (2, 300, 1), _SAME), (3, (2, 2, 1), _Window(40, 3, 1))):
        yield _probe(n, channels, (window, window), data=_LONG_SUM)
    yield _probe(1, (1, 2, 1), (_Window(263, 3, 1), _Window(264, 3, 1)))
    for window in (_Window(13, 11, 5), _Window(19, 17, 1, 4)):
        yield _probe(1, (2, 2, 1), (window, window))
    for window in (_Window(70, 67, 3), _Window(3, 2, 130, 129), _Window(300, 2, 1, 1, 260), _Window(67, 3, 1, 2)):
        for windows in ((window, pointwise), (pointwise, window), (window, pointwise, pointwise)):
            yield _probe(2, (2, 3, 1), windows)


def _probe(
    n: int, channels: Sequence[int], windows: Sequence[_Window], *more: Change, data: tuple[str, ...] = ("integers",)
) -> Probe:
    """Returns a probe with windows along h and w, or along d, h and w."""
    c, k, groups = channels
    *depth, height, width = windows
    changes = [setting(**height.along("h"), **width.along("w")), *(setting(**each.along("d")) for each in depth)]
    if c == k == 1:
        c = k = groups
        changes.append(change("depthwise"))
    else:
        changes.append(change("multiply groups", times=groups))
    return Probe({"n": n, "c": c, "k": k, "in_h": _START, "in_w": _START}, (*changes, *more), data)


def random_changes(rng: Rng) -> tuple[Change, ...]:
    """Returns random windows, and now and then a larger image, a depth, groups, a bias or the transposed mode."""
    height = pick(rng, _WINDOWS)
    width = pick(rng, (height, pick(rng, _WINDOWS)))
    window = height.along("h") | width.along("w")
    del window["in_h"], window["in_w"]
    changes = [setting(**window), setting(with_bias=bool(rng.integers(2)))]
    if rng.random() < 0.15:
        changes.insert(0, change("enlarge image", in_h=int(rng.integers(40)), in_w=int(rng.integers(60))))
    if rng.random() < 0.15:
        changes.append(setting(**pick(rng, _WINDOWS).along("d")))
    if rng.random() < 0.25:
        changes.append(pick(rng, (change("depthwise"), change("multiply groups", times=int(rng.integers(2, 4))))))
    if rng.random() < 0.25:
        changes += [setting(transposed=True), change("pad outputs", most=int(rng.integers(3)))]
    return tuple(changes)


def scalars_for(change: Change, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns the scalars that carry a change out, on a problem with these fields."""
    match change.kind:
        case "multiply groups":
            return {name: values[name] * change.arguments["times"] for name in ("groups", "c", "k")}
        case "depthwise":
            return {"groups": values["c"], "k": values["c"]}
        case "pad outputs":  # By as much as the stride allows along w, and by less along the others.
            most = {"d": change.arguments["most"], "h": change.arguments["most"], "w": values["stride_w"]}
            pads = {f"out_pad_{axis}": min(most[axis], values[f"stride_{axis}"] - 1) for axis in most}
            return pads if values["transposed"] else {}
        case "enlarge image":
            grown = {
                name: values[name] + by for name, by in change.arguments.items() if values[name] <= KEPT_SMALL[name]
            }
            return grown if values["n"] <= KEPT_SMALL["n"] and values["c"] * values["k"] <= _FEW_FILTER_PLANES else {}
    return change.arguments
