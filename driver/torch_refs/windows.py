"""Rules for convolution and pooling, which work on a window that slides along the last axes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..refs.derived import creation
from ..refs.derived.results import lift
from .movement import pad
from .table import rule


def _each(setting: Any, count: int) -> list[int]:
    """Returns a setting for each of `count` axes. PyTorch takes one number for them all."""
    return np.broadcast_to(setting, count).tolist()


def _padded(x: Any, before: Sequence[int], after: Sequence[int], value: float = 0) -> Any:
    return pad(x, [width for pair in zip(before[::-1], after[::-1], strict=True) for width in pair], value)


def _spans(window: Sequence[int], dilation: Sequence[int]) -> list[int]:
    return [(size - 1) * step + 1 for size, step in zip(window, dilation, strict=True)]


def _windows(x: Any, window: Sequence[int], stride: Sequence[int], dilation: Sequence[int]) -> Any:
    """Returns a view whose last axes are the windows' places, and then the elements of each."""
    every: Any = sliding_window_view(x, _spans(window, dilation), tuple(range(-len(window), 0)))
    return every[(..., *[slice(None, None, step) for step in (*stride, *dilation)])]


@rule("convolution", is_product=True)
def convolution(
    x: Any, weight: Any, bias: Any, stride: Any, padding: Any, dilation: Any, transposed: bool, extra: Any, groups: int
) -> Any:
    count, window = x.ndim - 2, weight.shape[2:]
    stride, padding, dilation = (_each(setting, count) for setting in (stride, padding, dilation))
    filters = weight.reshape(groups, -1, *weight.shape[1:])
    if transposed:  # That is a convolution of x, spread out by the stride, with each filter turned round.
        spread = creation.zeros((*x.shape[:2], *_spans(x.shape[2:], stride)))
        spread[(..., *[slice(None, None, step) for step in stride])] = x
        before = [span - 1 - width for span, width in zip(_spans(window, dilation), padding, strict=True)]
        x = _padded(spread, before, np.add(before, _each(extra, count)).tolist())
        filters, stride = np.flip(filters.swapaxes(1, 2), tuple(range(-count, 0))), [1] * count
    else:
        x = _padded(x, padding, padding)
    windows = _windows(x.reshape(len(x), groups, -1, *x.shape[2:]), window, stride, dilation)
    places, taps = "xyz"[:count], "uvw"[:count]
    y = np.einsum(f"ngc{places}{taps},gkc{taps}->ngk{places}", windows, filters)
    y = y.reshape(len(x), -1, *y.shape[3:])
    return y if bias is None else y + bias.reshape(-1, *[1] * count)


class _Pool:
    """The windows of a pooling over the last `count` axes of a shape."""

    def __init__(
        self, count: int, shape: Sequence[int], window: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
    ) -> None:
        self.sizes = tuple(shape[-count:])
        self._window, self._stride = _each(window, count), _each(stride or window, count)
        self.padding, self._dilation = _each(padding, count), _each(dilation, count)
        self._overhang = []
        """How far the last window reaches past the padding, or if negative, how far short of its end it stops."""
        spans = _spans(self._window, self._dilation)
        for size, span, step, width in zip(self.sizes, spans, self._stride, self.padding, strict=True):
            room = size + 2 * width - span
            last = step * (math.ceil(room / step) if ceil_mode else room // step)
            if ceil_mode and last >= size + width:  # No window starts past the data.
                last -= step
            self._overhang.append(last - room)

    def elements(self, x: Any, padding: float, overhang: float) -> Any:
        """Returns each window's elements along one last axis, with these values for what lies outside x."""
        x = _padded(
            _padded(lift(x), self.padding, self.padding, padding), [0] * len(self.sizes), self._overhang, overhang
        )
        windows = _windows(x, self._window, self._stride, self._dilation)
        return windows.reshape(*windows.shape[: x.ndim], math.prod(self._window))


def max_pool(
    count: int, x: Any, window: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False
) -> Any:
    pool = _Pool(count, x.shape, window, stride, padding, dilation, ceil_mode)
    return pool.elements(x.astype(np.float64, copy=False), -np.inf, -np.inf).max(-1)


def max_pool_with_indices(
    count: int, x: Any, window: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False
) -> Any:
    pool = _Pool(count, x.shape, window, stride, padding, dilation, ceil_mode)
    elements = pool.elements(x.astype(np.float64, copy=False), -np.inf, -np.inf)
    positions = pool.elements(np.arange(math.prod(pool.sizes)).reshape(pool.sizes), 0, 0)
    chosen = np.take_along_axis(np.broadcast_to(positions, elements.shape), elements.argmax(-1, keepdims=True), -1)
    return elements.max(-1), chosen[..., 0]


def average_pool(
    count: int,
    x: Any,
    window: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Any:
    pool = _Pool(count, x.shape, window, stride, padding, 1, ceil_mode)
    totals = pool.elements(x, 0, 0).sum(-1)
    if divisor is not None:
        return totals / divisor
    counts = pool.elements(np.tile(1, pool.sizes), int(counts_padding), 0).sum(-1).value
    return totals / (int(counts.max()) if counts.min() == counts.max() else counts)


for _count in (1, 2, 3):
    rule(f"max_pool{_count}d", selects=True)(partial(max_pool, _count))
    rule(f"max_pool{_count}d_with_indices", selects=True)(partial(max_pool_with_indices, _count))
    rule(f"avg_pool{_count}d")(partial(average_pool, _count))
