"""Timing on a GPU, and measuring its ceilings. The kernels are in kernels/instruments.hip."""

import ctypes
import json
import statistics
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ...core.cache import cached
from ...core.errors import NoMemoryError
from ...core.paths import KERNELS
from ...core.plan import Program
from ...refs.dtypes import DType

if TYPE_CHECKING:
    from .device import Gpu

_ENTRIES = ("hold", "evict", "copy", "rate_f32", "rate_f64", "rate_f16")
_RATES = {
    "f32": "rate_f32",
    "c64": "rate_f32",
    "f64": "rate_f64",
    "c128": "rate_f64",
    "f16": "rate_f16",
    "bf16": "rate_f16",
}
_COPY_BYTES = 2**29
"""Far more than any cache holds."""
_AMD_LAST_CACHE_BYTES = 2**28
"""The largest of AMD's Infinity Caches, which lie behind the L2 and are not reported."""
# As instruments.hip expects: the threads of a block, and the bytes that each moves at once.
_THREADS = 256
_PACK_BYTES = 16
_BLOCKS_PER_PROCESSOR = 8
"""Enough to fill a processor of 2,048 threads."""
_TICKETS = 2**30
"""The gate's values start again after this many, so that they fit an int."""
_IDLE_SAMPLES = 9
_CEILING_SAMPLES = 8
_SHORTEST_US = 1e-3
"""A floor that keeps a rate finite."""
_TIMEOUT_SECONDS = 60


def program() -> Program:
    return Program("instruments.hip", (KERNELS / "instruments.hip").read_text(), _ENTRIES)


class Instruments:
    def __init__(self, gpu: "Gpu") -> None:
        self._gpu = gpu
        self._runtime = gpu.runtime
        self._module = gpu.load(program())
        self._start = self._runtime.event()
        self._end = self._runtime.event()
        self._gate = ctypes.c_int.from_address(self._runtime.allocate_pinned(ctypes.sizeof(ctypes.c_int)))
        self._gate.value = 0
        self._full_grid = gpu.target.processors * _BLOCKS_PER_PROCESSOR
        cache_bytes = self._runtime.l2_size()
        if gpu.target.backend == "hip":
            cache_bytes = max(cache_bytes, _AMD_LAST_CACHE_BYTES)
        self._junk_size = 2 * cache_bytes
        self._junk = self._runtime.allocate(self._junk_size)
        self._ceilings: dict[str, float | None] = {}
        idle = [self._interval(lambda: None, cold=False, timeout=_TIMEOUT_SECONDS) for _ in range(_IDLE_SAMPLES)]
        self._idle_us = statistics.median(idle)

    def time(self, enqueue: Callable[[], object], *, cold: bool, timeout: float = _TIMEOUT_SECONDS) -> float:
        """Returns the microseconds that the work takes, less those between two bare events, much as a profiler does."""
        return max(self._interval(enqueue, cold=cold, timeout=timeout) - self._idle_us, 0.0)

    def _interval(self, enqueue: Callable[[], object], *, cold: bool, timeout: float) -> float:
        """Returns the microseconds between two events around the work.

        The stream is held until all is queued, so the host's pace plays no part.
        """
        if cold:
            self._launch("evict", self._full_grid, _THREADS, self._junk, self._junk_size // _PACK_BYTES)
        ticket = self._gate.value % _TICKETS + 1
        self._launch("hold", 1, 1, ctypes.addressof(self._gate), ticket)
        try:
            self._runtime.record(self._start)
            enqueue()
            self._runtime.record(self._end)
        finally:
            self._gate.value = ticket
        self._gpu.wait(timeout)
        return self._runtime.elapsed_ms(self._start, self._end) * 1000

    def ceilings(self, dtype: DType) -> tuple[float | None, float | None]:
        """Returns the GB/s of a plain copy and the TFLOP/s of bare arithmetic, or None for one that is not known."""
        rate = _RATES.get(dtype.name)
        arithmetic = self._ceiling(rate, lambda: self._arithmetic_rate(rate)) if rate else None
        return self._ceiling("copy", self._copy_rate), arithmetic

    def _ceiling(self, name: str, measure: Callable[[], float]) -> float | None:
        if name not in self._ceilings:
            try:
                key = (name, self._gpu.target, program().source)
                stored, _ = cached(key, lambda: json.dumps(measure()).encode())
                self._ceilings[name] = json.loads(stored) or None
            except NoMemoryError:  # A ceiling is only for comparison, so the timing stands without it.
                return None
        return self._ceilings[name]

    def _copy_rate(self) -> float:
        """Returns the GB/s of a copy, counting the bytes read and those written."""
        source = self._gpu.allocate(_COPY_BYTES)
        destination = self._gpu.allocate(_COPY_BYTES)
        blocks = _COPY_BYTES // _PACK_BYTES // _THREADS
        best = self._best(lambda: self._launch("copy", blocks, _THREADS, destination, source))
        return 2 * _COPY_BYTES / best / 1e3

    def _arithmetic_rate(self, name: str) -> float:
        """Returns the TFLOP/s of one of the rate kernels."""
        best = self._best(lambda: self._launch(name, self._full_grid, _THREADS, self._junk))
        flops_per_block = np.zeros(1, np.float64)
        self._gpu.read(self._junk, flops_per_block)
        return self._full_grid * float(flops_per_block[0]) / best / 1e6

    def _best(self, enqueue: Callable[[], None]) -> float:
        return max(min(self.time(enqueue, cold=False) for _ in range(_CEILING_SAMPLES)), _SHORTEST_US)

    def _launch(self, name: str, blocks: int, threads: int, *arguments: int) -> None:
        packed = [struct.pack("Q", argument) for argument in arguments]
        function = self._module.handles[_ENTRIES.index(name)]
        self._gpu.launcher(function, (blocks, 1, 1), (threads, 1, 1), 0, packed)()
