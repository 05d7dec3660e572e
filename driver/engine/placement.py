"""Putting a buffer on the device, against an unmapped page and amid poison, and reading it all back."""

import copy
import zlib
from dataclasses import dataclass

import numpy as np

from ..core.buffer import Buffer
from ..devices.base import Device, Extent
from ..refs.dtypes import Array, DType

MARGIN = 4096
"""Bytes of canary that are watched on each side of the data, where they are mapped."""
_SPARSE_BYTES, _SPARSE_RATIO, _MAX_WINDOWS = 2**25, 64, 1000


def is_sparse(buffer: Buffer) -> bool:
    """Whether its strides are so large that only the pages in use get memory."""
    line = max((size for size, stride in zip(buffer.shape, buffer.strides, strict=True) if stride == 1), default=1)
    lines = buffer.count // max(line, 1)
    return buffer.nbytes > _SPARSE_BYTES and buffer.span > _SPARSE_RATIO * buffer.count and lines <= _MAX_WINDOWS


def poison(dtype: DType, name: str) -> int:
    """A signalling NaN, which any arithmetic alters, so a kernel cannot read it and put it back unseen.

    Each buffer has its own, so neither can it copy one buffer's margin onto another's.
    """
    width, mark = 8 * dtype.bits.itemsize, zlib.crc32(name.encode()) % 61 + 1
    if dtype.kind == "int":
        return int.from_bytes(bytes([0x80 + mark]) * dtype.size)
    return (1 << (width - 1)) - (1 << (dtype.precision - 1)) | mark


@dataclass(frozen=True)
class _Window:
    """A watched stretch of device memory, as offsets in elements from the buffer's first."""

    first: int
    end: int


class Placed:
    """The host keeps an image of the windows, end to end, to compare the device's memory with afterwards."""

    def __init__(
        self, device: Device, buffer: Buffer, values: Array | None, side: str, align: int, fill: int, shift: int = 0
    ) -> None:
        """`side` is end, front or none. With none, the start is `shift` steps of `align` off a 256-byte boundary."""
        self.device, self.buffer = device, buffer
        align = max(align, buffer.dtype.size)
        sparse = is_sparse(buffer) and device.granule > 0
        if sparse or (device.granule and side != "none"):
            self.address, self._windows = self._guard(side, align, sparse)
        else:
            lead, margin = MARGIN + shift * align % 256, MARGIN // buffer.dtype.size
            start = device.allocate(buffer.nbytes + 2 * MARGIN + max(align, 256))
            self.address = start + lead + -start % align
            self._windows = [_Window(-margin, buffer.span + margin)]
        self._places = self._index() if sparse else None
        count = sum(window.end - window.first for window in self._windows)
        self.image = np.empty(count, buffer.dtype.numpy)
        if values is not None and buffer.is_dense:
            lead = -self._windows[0].first
            for outside in (self.image[:lead], self.image[lead + buffer.span :]):
                outside.view(buffer.dtype.bits)[:] = fill
        else:
            self.image.view(buffer.dtype.bits)[:] = fill
        if values is not None:
            self._store(self.image, values)
        for address, part in self.parts():
            device.write(address, part)

    @property
    def extent(self) -> Extent:
        return Extent(self.buffer, self.address)

    def seen_as(self, buffer: Buffer, offset: int = 0) -> "Placed":
        """The same memory as another buffer, which starts `offset` elements on."""
        other = copy.copy(self)
        other.buffer, other.address = buffer, self.address + offset * buffer.dtype.size
        other._windows = [_Window(window.first - offset, window.end - offset) for window in self._windows]
        other._places = None if self._places is None else other._index()
        return other

    def refreshed(self) -> "Placed":
        """The same, but with what the device holds now as that which was sent."""
        other = copy.copy(self)
        other.image = self.read_back()
        return other

    def overwrite(self, values: Array) -> None:
        """Writes the elements on the device, as a kernel would."""
        image = self.image.copy()
        with np.errstate(all="ignore"):
            self._store(image, self.buffer.dtype.narrow(values))
        for address, part in self.parts(image):
            self.device.write(address, part)

    def read_back(self) -> Array:
        image = np.empty_like(self.image)
        for address, part in self.parts(image):
            self.device.read(address, part)
        return image

    def elements(self, image: Array) -> Array:
        """The buffer's elements in an image, in the buffer's shape."""
        return self.buffer.within(image[-self._windows[0].first :]) if self._places is None else image[self._places]

    def changes(self, image: Array, *, in_elements: bool) -> Array:
        """The offsets at which an image differs from what was sent; unless `in_elements`, only in gaps and margins."""
        bits, lead = self.buffer.dtype.bits, -self._windows[0].first
        if in_elements:
            stretches = [slice(None)]
        elif self.buffer.is_dense:
            stretches = [slice(lead), slice(lead + self.buffer.span, None)]
        else:
            stretches, image = [slice(None)], image.copy()
            self._store(image, self.elements(self.image))
        if all(_same_bytes(image[part], self.image[part]) for part in stretches):
            return np.zeros(0, np.int64)
        differs = np.zeros(len(image), bool)
        for part in stretches:
            differs[part] = (
                (image[part].view(bits) != self.image[part].view(bits))
                .reshape(len(differs[part]), self.image.itemsize // bits.itemsize)
                .any(axis=1)
            )
        positions, starts = np.flatnonzero(differs), self._starts()
        window = np.searchsorted(starts, positions, "right") - 1
        return positions - starts[window] + np.array([each.first for each in self._windows])[window]

    def _store(self, image: Array, values: Array) -> None:
        if self._places is None:
            self.elements(image)[...] = values
        else:
            image[self._places] = values

    def parts(self, image: Array | None = None) -> list[tuple[int, Array]]:
        """Each window's address, with its part of an image: by default, of the one that was sent."""
        image, parts, at = self.image if image is None else image, [], 0
        for window in self._windows:
            parts.append((self.address + window.first * image.itemsize, image[at : at + window.end - window.first]))
            at += window.end - window.first
        return parts

    def _guard(self, side: str, align: int, sparse: bool) -> tuple[int, list[_Window]]:
        granule, size, nbytes = self.device.granule, self.buffer.dtype.size, self.buffer.nbytes
        reserved = nbytes + -nbytes % granule
        lead = (reserved - nbytes) // align * align if side == "end" else 0
        mapped: list[range] = []
        windows = []
        for first, end in self._runs() if sparse else [(0, self.buffer.span)]:
            low, high = lead + first * size, lead + end * size
            pages = range(low - low % granule if sparse else 0, high + -high % granule if sparse else reserved)
            windows.append(
                _Window(
                    (max(low - MARGIN, pages.start) - lead) // size, (min(high + MARGIN, pages.stop) - lead) // size
                )
            )
            if mapped and pages.start <= mapped[-1].stop:
                pages = range(mapped.pop().start, pages.stop)
            mapped += [pages] * bool(pages)
        return self.device.reserve(reserved, mapped) + lead, windows

    def _runs(self) -> list[tuple[int, int]]:
        offsets = np.unique(self.buffer.offsets())
        breaks = np.flatnonzero(np.diff(offsets) * self.buffer.dtype.size > 3 * MARGIN)
        return list(zip(offsets[np.r_[0, breaks + 1]].tolist(), (offsets[np.r_[breaks, -1]] + 1).tolist(), strict=True))

    def _starts(self) -> Array:
        return np.cumsum([0, *(window.end - window.first for window in self._windows[:-1])])

    def _index(self) -> Array:
        offsets, firsts = self.buffer.offsets(), np.array([window.first for window in self._windows])
        window = np.searchsorted(firsts, offsets, "right") - 1
        return offsets - firsts[window] + self._starts()[window]


def _same_bytes(left: Array, right: Array) -> bool:
    if left.nbytes < 2**16:
        return left.tobytes() == right.tobytes()
    whole = left.nbytes // 8 * 8
    left, right = left.view(np.uint8), right.view(np.uint8)
    is_same_tail = np.array_equal(left[whole:], right[whole:])
    return is_same_tail and np.array_equal(left[:whole].view(np.uint64), right[:whole].view(np.uint64))
