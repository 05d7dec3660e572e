"""PyTorch's allocator on a GPU, replaced by one whose memory is poisoned and ends at an unmapped page."""

import ctypes
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import torch

from ...core.errors import DriverError, NoMemoryError
from ...core.observation import Finding, KernelFailure, Verdict
from ...core.text import count
from ...core.user_code import calling_line
from ..diagnostics import describe_offset
from ..gpu.device import Gpu

_ALIGNMENT = 256
"""What the vendors' libraries expect of their workspace. A write into the slack shows in the margin."""
_MARGIN = 4096
_FIRST_FILL_BYTES = 2**16
_SPARE_SHARE = 8
"""Memory that is not in use is given back once it is more than one part in so many of the GPU's."""
_WAIT_SECONDS = 600

_MALLOC = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)
_FREE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)


@dataclass
class _Block:
    """Mapped pages, between unmapped ones."""

    start: int
    size: int
    cleanup: ExitStack


@dataclass
class _Allocation:
    block: _Block
    address: int
    size: int
    place: str
    """The user's line that asked for it."""

    def margins(self) -> tuple[range, range]:
        end = self.address + self.size
        before = range(max(self.address - _MARGIN, self.block.start), self.address)
        return before, range(end, min(end + _MARGIN, self.block.start + self.block.size))


class Allocator:
    """Freed memory may still be in use on some stream, so it is used again only after the whole device has waited."""

    def __init__(self, gpu: Gpu) -> None:
        """Replaces the allocator of this process, which PyTorch must not have used yet."""
        self._gpu = gpu
        self._live: dict[int, _Allocation] = {}
        self._freed: list[_Block] = []
        self._spare: dict[int, list[_Block]] = defaultdict(list)
        """By size."""
        self._poisoned: list[_Allocation] = []
        self._poison: int | None = None
        self._side = "none"
        self.trouble: Exception | None = None
        """An exception cannot pass through PyTorch, so the first of a call waits here."""
        self._callbacks = (_MALLOC(self._malloc), _FREE(self._free))
        addresses = [ctypes.cast(callback, ctypes.c_void_p).value for callback in self._callbacks]
        torch._C._cuda_changeCurrentAllocator(torch._C._cuda_customAllocator(*addresses))

    def begin(self, poison: int | None, side: str) -> None:
        """Starts a call. With no poison, as for timing, an allocation costs the device nothing."""
        self._recycle()
        self._poison, self._side, self.trouble = poison, side, None

    def finish(self) -> None:
        """Ends a call, once the device is idle. Raises KernelFailure if a margin was written to."""
        self._poison, poison = None, self._poison
        self._check_margins(poison)
        if self.trouble:
            raise self.trouble

    def _malloc(self, size: int, device: int, stream: int | None) -> int | None:
        if not size:
            return None
        try:
            block = self._block(size)
            lead = (block.size - size) // _ALIGNMENT * _ALIGNMENT if self._side == "end" else 0
            allocation = _Allocation(block, block.start + lead, size, "")
            self._live[allocation.address] = allocation
        except (DriverError, KernelFailure) as error:
            self.trouble = self.trouble or error
            return None
        if self._poison is not None:
            try:
                self._fill(allocation, self._poison, waits=bool(stream))
            except (DriverError, KernelFailure) as error:
                self.trouble = self.trouble or error
        return allocation.address

    def _free(self, address: int | None, size: int, device: int, stream: int | None) -> None:
        if allocation := self._live.pop(address or 0, None):
            self._freed.append(allocation.block)

    def _block(self, size: int) -> _Block:
        size += -size % (self._gpu.granule or _MARGIN)
        if not self._spare[size] and sum(block.size for block in self._freed) > self._most_spare:
            torch.cuda.synchronize()
            self._check_margins(self._poison)
            self._recycle()
        if self._spare[size]:
            return self._spare[size].pop()
        try:
            return self._new_block(size)
        except NoMemoryError:
            self._give_back_spares()
            return self._new_block(size)

    def _new_block(self, size: int) -> _Block:
        with ExitStack() as cleanup:
            return _Block(self._gpu.reserve_until(cleanup, size), size, cleanup.pop_all())

    def _fill(self, allocation: _Allocation, poison: int, *, waits: bool) -> None:
        """Poisons the memory and its margins, on the default stream. `waits` is for a use on any other."""
        file, line = calling_line()
        allocation.place = f" at {file}:{line}" if file else ""
        before, after = allocation.margins()
        size = after.stop - before.start
        filled = min(size, _FIRST_FILL_BYTES)
        self._gpu.write(before.start, np.full(filled, poison, np.uint8))
        while filled < size:
            self._gpu.copy(before.start + filled, before.start, min(filled, size - filled))
            filled *= 2
        if waits:
            self._gpu.wait(_WAIT_SECONDS)
        self._poisoned.append(allocation)

    def _check_margins(self, poison: int | None) -> None:
        allocations, self._poisoned = self._poisoned, []
        for allocation in allocations:
            for margin in allocation.margins():
                held = np.empty(len(margin), np.uint8)
                self._gpu.read(margin.start, held)
                if len(changed := np.flatnonzero(held != poison)):
                    name = f"the {count(allocation.size, 'byte')} that it allocated{allocation.place}"
                    place = describe_offset(margin[changed[0]] - allocation.address, allocation.size, name)
                    self.trouble = self.trouble or KernelFailure(Finding(Verdict.FAULT, f"a write {place}"))

    def _recycle(self) -> None:
        """The device must be idle."""
        if sum(size * len(blocks) for size, blocks in self._spare.items()) > self._most_spare:
            self._give_back_spares()
        while self._freed:
            block = self._freed.pop()
            self._spare[block.size].append(block)

    def _give_back_spares(self) -> None:
        for blocks in self._spare.values():
            while blocks:
                blocks.pop().cleanup.close()

    @property
    def _most_spare(self) -> int:
        return self._gpu.target.memory // _SPARE_SHARE
