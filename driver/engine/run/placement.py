"""Putting a buffer on the device, against an unmapped page and amid poison, and reading it all back."""

import copy
import zlib
from dataclasses import dataclass

import numpy as np

from ...core.buffer import Buffer, Extent, Role
from ...devices.base import Device
from ...refs.dtypes import E4M3, E4M3FNUZ, E5M2, E5M2FNUZ, Array, DType

MARGIN = 4096
"""Bytes of poison that are watched on each side of the data, where they are mapped."""

_ALLOCATION_ALIGNMENT = 256
"""What `Device.allocate` promises."""
# A buffer is sparse if it spans more than this many bytes, with this many places for each element, in few enough lines.
_SPARSE_BYTES = 32 * 2**20
_SPARSE_RATIO = 64
_MAX_WINDOWS = 1000
_POISON_VARIANTS = 61
"""With 1 added, a variant fits in the six bits that a bf16 signalling NaN has for its payload."""
_FP8_NANS = {E4M3: 0xFF, E5M2: 0xFD, E4M3FNUZ: 0x80, E5M2FNUZ: 0x80}
"""Where a format has a choice of NaNs, one that no conversion makes from a NaN."""
_FP8_CANARIES = np.array([*range(0x60, 0x78), *range(0xE0, 0xF8)], np.uint8)
"""Codes that are large numbers in every fp8 format, but not the largest, which saturation gives."""
_SMALL_BYTES = 2**16
"""Below this size, arrays are compared fastest as Python's bytes."""


def is_sparse(buffer: Buffer) -> bool:
    """Returns whether the buffer's strides are so large that only the pages in use get memory."""
    contiguous = [size for size, stride in zip(buffer.shape, buffer.strides, strict=True) if stride == 1]
    lines = buffer.count // max([1, *contiguous])
    return buffer.nbytes > _SPARSE_BYTES and buffer.span > _SPARSE_RATIO * buffer.count and lines <= _MAX_WINDOWS


def poison(dtype: DType, name: str) -> int:
    """Returns the bits that fill a buffer's margins and gaps.

    For floating-point types they are a signalling NaN, which any arithmetic alters, so a kernel cannot read it and put
    it back unseen. They vary with the buffer's name, so neither can it copy one buffer's margin onto another's.

    fp8 has too few NaNs for that. Its NaN marks unwritten elements and surrounds inputs, and `_fp8_canaries` surround
    outputs.
    """
    if dtype.is_fp8:
        return _FP8_NANS[dtype]
    variant = zlib.crc32(name.encode()) % _POISON_VARIANTS + 1
    if dtype.kind == "int":
        return int.from_bytes(bytes([0x80 + variant]) * dtype.size)
    sign_bit = 1 << (8 * dtype.bits.itemsize - 1)
    exponent_bits = sign_bit - (1 << (dtype.precision - 1))
    return exponent_bits | variant


def _fp8_canaries(name: str, count: int) -> Array:
    """Returns `count` codes for the margins and gaps of an fp8 output.

    A stray write is often a NaN, computed from an input's poison, and would not show on top of a NaN. These codes are
    numbers, and each differs from the next, so two stray writes of one value cannot both go unseen.
    """
    start = zlib.crc32(name.encode()) % len(_FP8_CANARIES)
    return np.tile(_FP8_CANARIES, count // len(_FP8_CANARIES) + 2)[start : start + count]


@dataclass(frozen=True)
class _Window:
    """A watched stretch of device memory, as offsets in elements from the buffer's first."""

    first: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.first


class Placed:
    """A buffer on the device, with the windows of memory around its elements that are watched for stray writes.

    An image is a host array that holds the windows end to end. `image` is the one that was sent to the device.
    """

    def __init__(
        self, device: Device, buffer: Buffer, values: Array | None, side: str, align: int, fill: int, shift: int = 0
    ) -> None:
        """Places the buffer, and writes `values` to it. Everything else in its windows gets the bits `fill`.

        `side` says which end of it touches an unmapped page: "end", "front" or "none". With "none", it starts `shift`
        steps of `align` past a 256-byte boundary.
        """
        self.device = device
        self.buffer = buffer
        align = max(align, buffer.dtype.size)
        can_unmap = device.granule > 0
        sparse = can_unmap and is_sparse(buffer)
        if sparse or (can_unmap and side != "none"):
            self.address, self._windows = self._reserve_guarded(side, align, sparse)
        else:
            self.address, self._windows = self._allocate_unguarded(align, shift)
        self._positions = self._positions_in_image() if sparse else None
        """For a sparse buffer, where each element lies in an image."""
        self.image = self._initial_image(values, fill)
        self._send(self.image)

    @property
    def extent(self) -> Extent:
        return Extent(self.buffer, self.address)

    def seen_as(self, buffer: Buffer, offset: int = 0) -> "Placed":
        """Returns the same memory as another buffer, which starts `offset` elements further on."""
        other = copy.copy(self)
        other.buffer = buffer
        other.address = self.address + offset * buffer.dtype.size
        other._windows = [_Window(window.first - offset, window.end - offset) for window in self._windows]
        if self._positions is not None:
            other._positions = other._positions_in_image()
        return other

    def refreshed(self) -> "Placed":
        """Returns a copy for which what the device holds now counts as what was sent."""
        other = copy.copy(self)
        other.image = self.read_back()
        return other

    def restore(self) -> None:
        """Puts back on the device what was sent."""
        self._send(self.image)

    def read(self) -> Array:
        """Returns a copy of the elements that the device holds now."""
        return np.array(self.elements(self.read_back()))

    def write(self, values: Array) -> None:
        """Writes the elements on the device, as a kernel would."""
        image = self.image.copy()
        with np.errstate(all="ignore"):
            self._store(image, self.buffer.dtype.narrow(values))
        self._send(image)

    def read_back(self) -> Array:
        """Returns an image of what the device holds now."""
        image = np.empty_like(self.image)
        for address, part in self.parts(image):
            self.device.read(address, part)
        return image

    def elements(self, image: Array) -> Array:
        """Returns the buffer's elements in an image, in the buffer's shape."""
        if self._positions is None:
            return self.buffer.within(image[self._lead :])
        return image[self._positions]

    def changes(self, image: Array, *, in_elements: bool) -> Array:
        """Returns the offsets at which an image differs from what was sent.

        Unless `in_elements` is set, only gaps and margins are compared.
        """
        if in_elements:
            stretches = [slice(None)]
        elif self.buffer.is_dense:
            stretches = self._margins()
        else:
            stretches = [slice(None)]
            image = image.copy()
            self._store(image, self.elements(self.image))
        if all(_same_bytes(image[part], self.image[part]) for part in stretches):
            return np.zeros(0, np.int64)

        bits = self.buffer.dtype.bits
        words_per_element = image.itemsize // bits.itemsize  # Two for a complex type.
        differs = np.zeros(len(image), bool)
        for part in stretches:
            word_differs = image[part].view(bits) != self.image[part].view(bits)
            differs[part] = word_differs.reshape(-1, words_per_element).any(axis=1)
        positions = np.flatnonzero(differs)
        starts = self._window_starts()
        window = np.searchsorted(starts, positions, "right") - 1
        return positions - starts[window] + self._window_firsts()[window]

    def parts(self, image: Array | None = None) -> list[tuple[int, Array]]:
        """Returns each window's address with its part of an image, by default of the one that was sent."""
        if image is None:
            image = self.image
        parts = []
        start = 0
        for window in self._windows:
            parts.append((self.address + window.first * image.itemsize, image[start : start + window.length]))
            start += window.length
        return parts

    @property
    def _lead(self) -> int:
        """How many elements of margin an image has before the buffer's first."""
        return -self._windows[0].first

    def _margins(self) -> list[slice]:
        """Returns the stretches of a dense buffer's image that lie before and after its elements."""
        return [slice(self._lead), slice(self._lead + self.buffer.span, None)]

    def _initial_image(self, values: Array | None, fill: int) -> Array:
        dtype = self.buffer.dtype
        image = np.empty(sum(window.length for window in self._windows), dtype.numpy)
        only_margins_show = values is not None and self.buffer.is_dense
        has_canaries = dtype.is_fp8 and self.buffer.role is Role.OUTPUT
        for stretch in self._margins() if only_margins_show else [slice(None)]:
            bits = image[stretch].view(dtype.bits)
            bits[:] = _fp8_canaries(self.buffer.name, len(bits)) if has_canaries else fill
        if has_canaries and values is None:
            values = np.array(fill, dtype.bits).view(dtype.numpy)
        if values is not None:
            self._store(image, values)
        return image

    def _store(self, image: Array, values: Array) -> None:
        if self._positions is None:
            self.elements(image)[...] = values
        else:
            image[self._positions] = values

    def _send(self, image: Array) -> None:
        for address, part in self.parts(image):
            self.device.write(address, part)

    def _allocate_unguarded(self, align: int, shift: int) -> tuple[int, list[_Window]]:
        """Returns the buffer's address and its one window, in ordinary memory."""
        start = self.device.allocate(self.buffer.nbytes + 2 * MARGIN + max(align, _ALLOCATION_ALIGNMENT))
        address = _round_up(start, align) + MARGIN + shift * align % _ALLOCATION_ALIGNMENT
        margin = MARGIN // self.buffer.dtype.size
        return address, [_Window(-margin, self.buffer.span + margin)]

    def _reserve_guarded(self, side: str, align: int, sparse: bool) -> tuple[int, list[_Window]]:
        """Returns the buffer's address and its windows, in memory that has unmapped pages around it."""
        granule = self.device.granule
        size = self.buffer.dtype.size
        reserved = _round_up(self.buffer.nbytes, granule)
        lead = _round_down(reserved - self.buffer.nbytes, align) if side == "end" else 0
        mapped: list[range] = []
        windows = []
        for first, end in self._runs() if sparse else [(0, self.buffer.span)]:
            low = lead + first * size
            high = lead + end * size
            pages = range(_round_down(low, granule), _round_up(high, granule)) if sparse else range(reserved)
            watched_low = max(low - MARGIN, pages.start)
            watched_high = min(high + MARGIN, pages.stop)
            windows.append(_Window((watched_low - lead) // size, (watched_high - lead) // size))
            if mapped and pages.start <= mapped[-1].stop:
                mapped[-1] = range(mapped[-1].start, pages.stop)
            elif pages:
                mapped.append(pages)
        return self.device.reserve(reserved, mapped) + lead, windows

    def _runs(self) -> list[tuple[int, int]]:
        """Returns the first and the end offset of each run of elements. Runs are so far apart that no margins meet."""
        offsets = np.unique(self.buffer.offsets())
        breaks = np.flatnonzero(np.diff(offsets) * self.buffer.dtype.size > 3 * MARGIN)
        return [(int(run[0]), int(run[-1]) + 1) for run in np.split(offsets, breaks + 1)]

    def _window_starts(self) -> Array:
        """Returns the position in an image at which each window starts."""
        return np.cumsum([0, *(window.length for window in self._windows[:-1])])

    def _window_firsts(self) -> Array:
        return np.array([window.first for window in self._windows])

    def _positions_in_image(self) -> Array:
        offsets = self.buffer.offsets()
        firsts = self._window_firsts()
        window = np.searchsorted(firsts, offsets, "right") - 1
        return offsets - firsts[window] + self._window_starts()[window]


def _round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


def _round_down(number: int, multiple: int) -> int:
    return number - number % multiple


def _same_bytes(left: Array, right: Array) -> bool:
    if left.nbytes < _SMALL_BYTES:
        return left.tobytes() == right.tobytes()
    # Eight bytes at a time is several times faster.
    whole = _round_down(left.nbytes, 8)
    left = left.view(np.uint8)
    right = right.view(np.uint8)
    is_same_tail = np.array_equal(left[whole:], right[whole:])
    return is_same_tail and np.array_equal(left[:whole].view(np.uint64), right[:whole].view(np.uint64))
