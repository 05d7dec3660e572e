"""The three sums as one kind of thing, a product of images and filters, which is cut into blocks of bounded memory.

Each block of a result is itself a small convolution, or for the weight gradient a sum of several.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ..blocks import BLOCK_ELEMENTS, Block
from ..dtypes import Array
from . import sums
from .sums import Axis

_PATCH_ELEMENTS = 2**21
"""About the most that is held at one time of the patches, or of the filters."""
_BLOCK_CHANNELS = 512
_GRADIENT_BLOCK = (128, 256)
"""Filters, and weights of each, in a block of the weight gradient. It is small, so that there is one for each core."""


class Piece(NamedTuple):
    """The arguments of one of the sums."""

    images: Array
    filters: Array
    axes: Sequence[Axis]


@dataclass(frozen=True)
class Product(ABC):
    """One of the three sums, with its operands. They have the shapes that `sums` describes, and so has the result.

    Each channel of the result has a line of `filters` to itself, and no sum has more terms than that line.
    """

    images: Array
    filters: Array
    axes: Sequence[Axis]

    line_axes: ClassVar[tuple[int, int]]
    """The axes of `filters` that choose a line: the group, and the channel in it."""

    @staticmethod
    @abstractmethod
    def compute(images: Array, filters: Array, axes: Sequence[Axis], /) -> Array:
        """Returns the sum for one piece."""

    @abstractmethod
    def blocks(self) -> list[Block]:
        """Returns blocks that cover the result. Each has whole groups, or lies within one."""

    @abstractmethod
    def pieces(self, block: Block) -> Iterator[Piece]:
        """Yields the convolutions that add up to one block."""

    @abstractmethod
    def spread(self, of_lines: Array) -> Array:
        """Returns a [groups, channels] array with the further axes that make it broadcast against the result."""

    @property
    def summed_axes(self) -> tuple[int, ...]:
        """The axes of `filters` along which a line runs."""
        return tuple(axis for axis in range(self.filters.ndim) if axis not in self.line_axes)


class Forward(Product):
    """y, from x and the weights."""

    compute = staticmethod(sums.forward)
    line_axes = (0, 1)

    def blocks(self) -> list[Block]:
        groups, k = self.filters.shape[:2]
        terms = self.filters[0, 0].size
        channels = _fitting(_PATCH_ELEMENTS // terms, min(k, _BLOCK_CHANNELS))
        shape = (len(self.images), groups, k, *(axis.outputs for axis in self.axes))
        return _image_blocks(shape, channels, held_per_pixel=terms)

    def pieces(self, block: Block) -> Iterator[Piece]:
        images, groups, channels, *outputs = block
        inputs = list(map(Axis.inputs_behind, self.axes, outputs))
        axes = list(map(Axis.cut, self.axes, inputs, outputs))
        yield Piece(self.images[images, groups, :, *inputs], self.filters[groups, channels], axes)

    def spread(self, of_lines: Array) -> Array:
        return of_lines[None, :, :, None, None, None]


class DataGradient(Product):
    """dx, from dy and the weights."""

    compute = staticmethod(sums.data_gradient)
    line_axes = (0, 2)

    def blocks(self) -> list[Block]:
        groups, k, c = self.filters.shape[:3]
        taps = self.filters[0, 0, 0].size
        channels = _fitting(_PATCH_ELEMENTS // (k * taps), min(c, _BLOCK_CHANNELS))
        shape = (len(self.images), groups, c, *(axis.inputs for axis in self.axes))
        return _image_blocks(shape, channels, held_per_pixel=max(k, channels * taps))

    def pieces(self, block: Block) -> Iterator[Piece]:
        images, groups, channels, *inputs = block
        outputs = list(map(Axis.outputs_of, self.axes, inputs))
        axes = list(map(Axis.cut, self.axes, inputs, outputs))
        yield Piece(self.images[images, groups, :, *outputs], self.filters[groups, :, channels], axes)

    def spread(self, of_lines: Array) -> Array:
        return of_lines[None, :, :, None, None, None]


class WeightGradient(Product):
    """dweight, from x and dy. dy has the part of the filters."""

    compute = staticmethod(sums.weight_gradient)
    line_axes = (1, 2)

    def blocks(self) -> list[Block]:
        groups, k = self.filters.shape[1:3]
        c = self.images.shape[2]
        taps = [axis.taps for axis in self.axes]
        most_filters, most_weights = _GRADIENT_BLOCK
        channels = _fitting(most_weights // math.prod(taps), c)
        together = _fitting(min(most_filters // k, most_weights // (c * math.prod(taps))), groups)
        return _tiled((groups, k, c, *taps), (together, most_filters, channels, *taps))

    def pieces(self, block: Block) -> Iterator[Piece]:
        groups, filters, channels = block[:3]
        x, dy = self.images[:, groups, channels], self.filters[:, groups, filters]
        held_per_pixel = x.shape[1] * max(dy.shape[2], x.shape[2] * math.prod(axis.taps for axis in self.axes))
        positions = (len(dy), *dy.shape[3:])
        for images, *outputs in _tiled(positions, _steps(positions, BLOCK_ELEMENTS // held_per_pixel)):
            inputs = list(map(Axis.inputs_behind, self.axes, outputs))
            axes = list(map(Axis.cut, self.axes, inputs, outputs))
            yield Piece(x[images, :, :, *inputs], dy[images, :, :, *outputs], axes)

    def spread(self, of_lines: Array) -> Array:
        return of_lines[:, :, None, None, None, None]


def _image_blocks(shape: Sequence[int], channels: int, held_per_pixel: int) -> list[Block]:
    """Returns blocks of [n, groups, channels, d, h, w]. Each pixel of each group needs `held_per_pixel` elements."""
    n, groups, all_channels, *pixels = shape
    room = min(BLOCK_ELEMENTS // channels, _PATCH_ELEMENTS // held_per_pixel)
    images, *pixel_steps = _steps((n, *pixels), room)
    together = _fitting(room // (images * math.prod(pixel_steps)), groups) if channels == all_channels else 1
    return _tiled(shape, (images, together, channels, *pixel_steps))


def _steps(shape: Sequence[int], room: int) -> list[int]:
    """Returns the shape of a block of at most `room` elements, and at least one, with the last axes whole if can be."""
    return [_fitting(room // math.prod(shape[axis + 1 :]), size) for axis, size in enumerate(shape)]


def _fitting(room: int, size: int) -> int:
    return max(min(room, size), 1)


def _tiled(shape: Sequence[int], steps: Sequence[int]) -> list[Block]:
    """Returns the blocks that cover a shape. No slice reaches past its end."""
    along_each = [
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(shape, steps, strict=True)
    ]
    return list(itertools.product(*along_each))
