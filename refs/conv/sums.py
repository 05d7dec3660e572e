"""The three sums of a convolution, in the type of their operands.

The arrays have their groups on an axis of their own, and always three spatial axes:

    x       [n, groups, c, in_d, in_h, in_w]
    weight  [groups, k, c, fil_d, fil_h, fil_w]
    y       [n, groups, k, out_d, out_h, out_w]
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..dtypes import Array


class Axis(NamedTuple):
    """One spatial axis. Tap t of output o reads input o * stride + t * dilation - pad, or 0 if there is none."""

    inputs: int = 1
    outputs: int = 1
    taps: int = 1
    pad: int = 0
    stride: int = 1
    dilation: int = 1

    @property
    def span(self) -> int:
        """The number of inputs from the first tap to the last."""
        return (self.taps - 1) * self.dilation + 1

    def reads(self) -> Iterator[tuple[int, slice, slice]]:
        """Yields each tap that ever meets an input, with the outputs at which it does and the inputs that it meets."""
        for tap in range(self.taps):
            shift = tap * self.dilation - self.pad
            first = max(-(shift // self.stride), 0)
            last = min((self.inputs - 1 - shift) // self.stride, self.outputs - 1)
            if first <= last:
                inputs = slice(first * self.stride + shift, last * self.stride + shift + 1, self.stride)
                yield tap, slice(first, last + 1), inputs

    def inputs_behind(self, outputs: slice) -> slice:
        """Returns the stretch of inputs that these outputs read."""
        first = outputs.start * self.stride - self.pad
        end = (outputs.stop - 1) * self.stride - self.pad + self.span
        return _clipped(first, end, self.inputs)

    def outputs_of(self, inputs: slice) -> slice:
        """Returns the stretch of outputs that read any of these inputs."""
        first = (inputs.start + self.pad - self.span) // self.stride + 1
        end = (inputs.stop - 1 + self.pad) // self.stride + 1
        return _clipped(first, end, self.outputs)

    def cut(self, inputs: slice, outputs: slice) -> "Axis":
        """Returns the axis of the convolution between these two stretches. Its padding may be negative."""
        pad = self.pad + inputs.start - outputs.start * self.stride
        return self._replace(inputs=inputs.stop - inputs.start, outputs=outputs.stop - outputs.start, pad=pad)


def forward(x: Array, weight: Array, axes: Sequence[Axis]) -> Array:
    """Returns y: each filter times the patch of x under it."""
    groups, k = weight.shape[:2]
    y = weight.reshape(groups, k, -1) @ _patches(x, axes)
    return _images_first(y.reshape(groups, k, len(x), *(axis.outputs for axis in axes)))


def data_gradient(dy: Array, weight: Array, axes: Sequence[Axis]) -> Array:
    """Returns dx: each element of dy adds its multiple of the filter to the patch that it came from."""
    groups, k, c = weight.shape[:3]
    shares = weight.reshape(groups, k, -1).swapaxes(1, 2) @ _by_channel(dy)
    shares = shares.reshape(groups, *weight.shape[2:], len(dy), *dy.shape[3:])
    dx = np.zeros((groups, c, len(dy), *(axis.inputs for axis in axes)), shares.dtype)
    for in_patches, in_images in _meetings(axes):
        dx[in_images] += shares[in_patches]
    return _images_first(dx)


def weight_gradient(x: Array, dy: Array, axes: Sequence[Axis]) -> Array:
    """Returns dweight: the sum of all patches of x, each times its element of dy."""
    dweight = _by_channel(dy) @ _patches(x, axes).swapaxes(1, 2)
    return dweight.reshape(*dy.shape[1:3], x.shape[2], *(axis.taps for axis in axes))


def _patches(x: Array, axes: Sequence[Axis]) -> Array:
    """Returns what each tap reads for each output, as [groups, c * taps, n * output pixels]."""
    n, groups, c = x.shape[:3]
    taps, outputs = [axis.taps for axis in axes], [axis.outputs for axis in axes]
    patches = np.zeros((groups, c, *taps, n, *outputs), x.dtype)
    images = x.transpose(1, 2, 0, 3, 4, 5)
    for in_patches, in_images in _meetings(axes):
        patches[in_patches] = images[in_images]
    return patches.reshape(groups, c * math.prod(taps), n * math.prod(outputs))


def _meetings(axes: Sequence[Axis]) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    """Yields, for each tap, an index into the patches and the index of the same elements in the images."""
    for reads in itertools.product(*(axis.reads() for axis in axes)):
        taps, outputs, inputs = zip(*reads, strict=True)
        yield (..., *taps, slice(None), *outputs), (..., *inputs)


def _by_channel(y: Array) -> Array:
    """Returns y as [groups, k, n * pixels]."""
    n, groups, k, *pixels = y.shape
    return y.transpose(1, 2, 0, 3, 4, 5).reshape(groups, k, n * math.prod(pixels))


def _images_first(values: Array) -> Array:
    return values.transpose(2, 0, 1, 3, 4, 5)


def _clipped(first: int, end: int, size: int) -> slice:
    """Returns the part of a stretch that lies from 0 to `size`. It may be empty."""
    first = min(max(first, 0), size)
    return slice(first, min(max(end, first), size))
