"""The windows that a battery tries on a pooling kernel."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...core.probe import Change, Probe, setting
from ...data.generators import Rng, pick


class _Window(NamedTuple):
    win: int
    pad: int
    stride: int

    def along(self, axis: str) -> dict[str, int]:
        return {f"{name}_{axis}": value for name, value in self._asdict().items()}


_WINDOWS = (
    _Window(3, 1, 2),
    _Window(2, 0, 2),
    _Window(3, 1, 1),
    _Window(3, 0, 2),
    _Window(2, 1, 2),
    _Window(2, 0, 1),
    _Window(1, 0, 2),
    _Window(2, 0, 3),
    _Window(4, 2, 3),
    _Window(5, 2, 1),
    _Window(7, 3, 2),
)
"""They overlap, touch or leave gaps. Padding stays within half a window, which is all that PyTorch allows."""
_COMMON = 4
"""The first so many are those of most networks, and have paths of their own in fast kernels."""
_IMAGES = ((2, 3, 9, 8), (1, 16, 8, 11))
"""n, c, height and width. A stride of 2 or 3 leaves cells over along one axis, and none along the other."""
_WHOLE_IMAGES = ((3, 8, 7, 7), (1, 5, 3, 10), (1, 2, 70, 67))
_PLANES_PAST_AN_INDEX = ((18, 17), (258, 256))
"""Their offsets pass what 8 and 16 bits hold."""


def _sizes(n: int, c: int, height: int, width: int, depth: int = 1) -> dict[str, int]:
    return {"n": n, "c": c, "in_d": depth, "in_h": height, "in_w": width}


def _windows(height: _Window, width: _Window, **sizes: int) -> Change:
    """Returns one change for both axes, since a kernel may take only square windows."""
    return setting(**height.along("h"), **width.along("w"), **sizes)


def aimed(data: tuple[str, ...], strict: bool) -> Iterator[Probe]:
    for position, window in enumerate(_WINDOWS):
        for image in _IMAGES:
            yield Probe(_sizes(*image), (_windows(window, window),), data=data)
        for other in (_WINDOWS[position - 1], _WINDOWS[position - 5]):
            yield Probe(_sizes(*_IMAGES[position % 2]), (_windows(window, other),), data=data)
        in_depth = setting(**_WINDOWS[position - 2].along("d"))
        yield Probe(_sizes(2, (3, 8)[position % 2], 7, 8, depth=7), (_windows(window, window), in_depth), data=data)
        if window.pad:  # The window is larger than the image, and reaches into the padding on both sides.
            yield Probe(_sizes(*_IMAGES[0]), (_windows(window, window, in_h=1, in_w=2),), data=data)
    for n, c, height, width in _WHOLE_IMAGES:
        whole = _windows(_Window(height, 0, 1), _Window(width, 0, 1))
        yield Probe(_sizes(n, c, height, width), (whole,), data=data)
        yield Probe(_sizes(n, c, height, width, depth=2), (whole, setting(win_d=2)))
    for plane in _PLANES_PAST_AN_INDEX:
        yield Probe(_sizes(1, 1, *plane), (_windows(_WINDOWS[1], _WINDOWS[1]),))
    if strict:  # MIOpen allows padding of up to all but one cell.
        yield Probe(_sizes(*_IMAGES[0]), (_windows(_Window(3, 2, 1), _Window(4, 3, 2)),), data=data)


def random_changes(rng: Rng, sizes: Mapping[str, int]) -> tuple[Change, ...]:
    """Returns windows that fit the image: square and common ones half of the time."""

    def fitting(length: int, windows: tuple[_Window, ...] = _WINDOWS) -> _Window:
        return pick(rng, [each for each in windows if each.win <= length + 2 * each.pad])

    if rng.random() < 0.5:
        height = width = fitting(min(sizes["in_h"], sizes["in_w"]), _WINDOWS[:_COMMON])
    else:
        height, width = fitting(sizes["in_h"]), fitting(sizes["in_w"])
    changes = _windows(height, width, in_h=sizes["in_h"], in_w=sizes["in_w"]), setting(with_index=rng.random() < 0.5)
    return (*changes, setting(**fitting(sizes["in_d"]).along("d"))) if sizes["in_d"] > 1 else changes
