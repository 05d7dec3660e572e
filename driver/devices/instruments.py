"""Timing on a GPU, and measuring its ceilings. The kernels are in kernels/instruments.hip."""

import ctypes
import json
import statistics
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import UnavailableError
from ..core.paths import KERNELS
from ..core.plan import Program
from ..refs.dtypes import DType
from .cache import cached

if TYPE_CHECKING:
    from .gpu import Gpu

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


def program() -> Program:
    return Program("instruments.hip", (KERNELS / "instruments.hip").read_text(), _ENTRIES)


class Instruments:
    def __init__(self, gpu: "Gpu") -> None:
        self._gpu, self._runtime = gpu, gpu.runtime
        self._functions = dict(zip(_ENTRIES, gpu.load(program()).handles, strict=True))
        self._start, self._end = self._runtime.event(), self._runtime.event()
        self._gate = ctypes.c_int.from_address(self._runtime.allocate_pinned(4))
        self._gate.value = 0
        # AMD's last-level cache lies behind its L2, and is not reported: it has up to 256 MiB.
        self._junk_size = max(2 * self._runtime.l2_size(), 2**29 if gpu.target.backend == "hip" else 0)
        self._junk = self._runtime.allocate(self._junk_size)
        self._ceilings: dict[str, float | None] = {}
        self._idle_us = statistics.median(self._interval(lambda: None, cold=False, timeout=60) for _ in range(9))

    def time(self, enqueue: Callable[[], object], *, cold: bool, timeout: float = 60) -> float:
        """Microseconds, less what two events with nothing between them take. That brings it close to a profiler's."""
        return max(self._interval(enqueue, cold=cold, timeout=timeout) - self._idle_us, 0.0)

    def _interval(self, enqueue: Callable[[], object], *, cold: bool, timeout: float) -> float:
        """Between two events. The stream is held until all is queued, so the host's pace plays no part."""
        if cold:
            self._launch("evict", self._gpu.target.processors * 8, 256, self._junk, self._junk_size // 16)
        ticket = self._gate.value % 2**30 + 1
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
        rate = _RATES.get(dtype.name)
        arithmetic = self._ceiling(rate, lambda: self._arithmetic_rate(rate)) if rate else None
        return self._ceiling("copy", self._copy_rate), arithmetic

    def _ceiling(self, name: str, measure: Callable[[], float]) -> float | None:
        if name not in self._ceilings:
            try:
                key = (name, self._gpu.target, program().source)
                self._ceilings[name] = json.loads(cached(key, lambda: json.dumps(measure()).encode())[0]) or None
            except UnavailableError:  # No memory to spare.
                return None
        return self._ceilings[name]

    def _copy_rate(self) -> float:
        source, destination = self._gpu.allocate(_COPY_BYTES), self._gpu.allocate(_COPY_BYTES)
        best = self._best(lambda: self._launch("copy", _COPY_BYTES // 16 // 256, 256, destination, source))
        return 2 * _COPY_BYTES / best / 1e3

    def _arithmetic_rate(self, name: str) -> float:
        blocks, flops_per_block = self._gpu.target.processors * 8, np.zeros(1, np.float64)
        best = self._best(lambda: self._launch(name, blocks, 256, self._junk))
        self._gpu.read(self._junk, flops_per_block)
        return blocks * float(flops_per_block[0]) / best / 1e6

    def _best(self, enqueue: Callable[[], None]) -> float:
        return max(min(self.time(enqueue, cold=False) for _ in range(8)), 1e-3)

    def _launch(self, name: str, blocks: int, threads: int, *arguments: int) -> None:
        packed = [struct.pack("Q", argument) for argument in arguments]
        self._gpu.launcher(self._functions[name], (blocks, 1, 1), (threads, 1, 1), 0, packed)()
