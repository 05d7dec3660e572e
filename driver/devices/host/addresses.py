"""The device addresses that a launcher is given, and finding them again in the bytes that it passes on.

They are made up. No processor accepts them, so a launcher that reads device memory itself crashes, as it would with a
real GPU. And their top bits are so unlike any size or ordinary number that one is recognised inside a struct.
"""

import copy
import struct
from dataclasses import dataclass
from typing import NamedTuple

from ...refs.dtypes import Array

_TAG = struct.pack("<H", 0xD3A7)  # As in host/interface.h.
_FIRST = int.from_bytes(bytes(6) + _TAG, "little", signed=True)
_SPACING = 2**38
_SLOTS = 2**48 // _SPACING
_POINTER = struct.Struct("q")
# A launcher may never free what it allocates. Beyond these limits, what it has not used for longest is forgotten.
_MOST_KEPT = _SLOTS // 2
_MOST_KEPT_BYTES = 2**30


@dataclass(eq=False)
class Region:
    """One stretch of device memory: a buffer of the caller's, an allocation, or a `__device__` variable."""

    name: str
    size: int
    is_callers: bool = False
    symbol: int | None = None
    """The number of the variable, if it is one."""
    address: int = 0
    lost: str = ""
    """Why a pointer to it is no longer valid, if it is not."""
    is_released: bool = False
    """It is valid to the end of the call, and no longer."""
    contents: Array | None = None
    """What an earlier call left in an allocation that the launcher keeps."""

    @property
    def is_kept(self) -> bool:
        return not (self.lost or self.is_released or self.is_callers)


class Pointer(NamedTuple):
    region: Region
    offset: int
    lost: str
    """The region's `lost` at the time when the pointer was used."""

    def reaches(self, size: int) -> bool:
        """Returns whether so many bytes from here on lie within the region."""
        return self.offset >= 0 and self.offset + size <= self.region.size


class Data(NamedTuple):
    """Bytes that go to the device."""

    content: bytes
    pointers: dict[int, Pointer]
    """The device addresses in them, by position."""


class AddressSpace:
    def __init__(self) -> None:
        self._regions: dict[int, Region] = {}
        """By slot, with the one that was last used at the end."""
        self._next_slot = 0

    def copy(self) -> "AddressSpace":
        other = copy.copy(self)
        other._regions = {slot: copy.copy(region) for slot, region in self._regions.items()}
        return other

    def add(self, region: Region, misalignment: int = 0) -> int:
        """Returns the address that the region now has: `misalignment` bytes past one that is aligned to anything."""
        while self._next_slot in self._regions and self._regions[self._next_slot].is_kept:
            self._next_slot = (self._next_slot + 1) % _SLOTS
        slot = self._next_slot
        self._next_slot = (slot + 1) % _SLOTS
        self._regions[slot] = region
        region.address = _FIRST + slot * _SPACING + _SPACING // 2 + misalignment
        return region.address

    @property
    def is_full(self) -> bool:
        return len(self._regions) > _MOST_KEPT and len(self.kept()) > _SLOTS * 3 // 4

    def pointer(self, address: int) -> Pointer | None:
        """Returns what an address points to, or None if it is no device address."""
        slot = (address - _FIRST) // _SPACING
        region = self._regions.pop(slot, None)
        if region is None:
            return None
        self._regions[slot] = region
        return Pointer(region, address - region.address, region.lost)

    def data(self, content: bytes) -> Data:
        """Returns the bytes with every device address that stands at a multiple of eight in them."""
        pointers = {}
        tag = content.find(_TAG)
        while tag >= 0:
            position = tag + len(_TAG) - _POINTER.size
            if position % _POINTER.size == 0 and (pointer := self.pointer(*_POINTER.unpack_from(content, position))):
                pointers[position] = pointer
            tag = content.find(_TAG, tag + 1)
        return Data(content, pointers)

    def kept(self) -> list[Region]:
        return [region for region in self._regions.values() if region.is_kept]

    def begin_call(self) -> None:
        """Ends the life of all that lasted only as long as the call before."""
        for region in self._regions.values():
            if not (region.is_kept or region.lost):
                region.lost = "it belongs to an earlier call"
        allocations = [region for region in self.kept() if region.symbol is None]
        while len(allocations) > _MOST_KEPT or (allocations[1:] and _saved_bytes(allocations) > _MOST_KEPT_BYTES):
            oldest = allocations.pop(0)
            oldest.lost, oldest.contents = "it had gone unused for many calls, and was forgotten", None


def _saved_bytes(regions: list[Region]) -> int:
    return sum(region.size for region in regions if region.contents is not None)
