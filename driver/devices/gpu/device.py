"""One GPU class for both vendors, over a thin adapter for each."""

import ctypes
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...core.buffer import Extent
from ...core.errors import UnavailableError, UnsupportedError
from ...core.observation import Finding, KernelFailure, Observation, Verdict
from ...core.plan import Dim3, Program
from ...core.target import NVIDIA_DEFAULT_SHARED_LIMIT, Target
from ...refs.dtypes import Array, DType
from ..arguments import read_parameters
from ..base import Device, Job, Module
from ..tensor_maps import FIRST_SM_WITH_TENSOR_MAPS, TENSOR_MAP_BYTES, TiledTensor
from .runtime import Compiled, Runtime, build

if TYPE_CHECKING:
    from .instruments import Instruments

GUARD_BYTES = 2**28
"""Unmapped addresses on each side of a buffer."""
_ARGUMENT_BYTES = 16
"""The least room given to a kernel argument: that of the largest scalar."""
# Waiting spins at first, so that a short kernel is not delayed. Then it sleeps for a share of the time so far.
_SPIN_SECONDS = 0.002
_SLEEP_SHARE = 0.05
_LONGEST_SLEEP_SECONDS = 0.02


@dataclass(frozen=True)
class Functions(Module):
    compiled: Compiled
    handles: list[Any]
    limits: Sequence[tuple[int, int]]
    """For each entry, the most threads in a block and the bytes of static shared memory."""
    unload: ExitStack

    @property
    def may_multiply_fp8(self) -> bool:
        return self.compiled.may_multiply_fp8


@dataclass(frozen=True)
class _Launcher:
    runtime: Runtime
    function: Any
    grid: Dim3
    block: Dim3
    shared: int
    pointers: ctypes.Array[ctypes.c_void_p]
    values: Sequence[object]
    """The buffers that `pointers` point into, which must live as long as they do."""

    def __call__(self) -> None:
        self.runtime.launch(self.function, self.grid, self.block, self.shared, ctypes.addressof(self.pointers))


class Gpu(Device):
    def __init__(self, runtime: Runtime, target: Target) -> None:
        self.runtime = runtime
        self.target = target
        runtime.select(target.index)
        self.granule = runtime.granule()
        self._cleanup = ExitStack()
        # Mapping takes far longer than a small kernel runs, so reservations of a single granule are used again.
        self._kept = ExitStack()
        self._spare: list[int] = []
        self._lent: list[int] = []

    def load(self, program: Program, *, sanitize: bool = False) -> Functions:
        compiled = build(self.runtime, program, self.target)
        unload = ExitStack()
        try:
            handles = self.runtime.load(compiled.binary, compiled.symbols, unload)
        except UnavailableError as error:
            if not program.parameters:
                raise
            raise UnavailableError(f"{self.target.arch}'s driver does not take {program.label}: {error}") from None
        limits = [self.runtime.limits(handle) for handle in handles]
        return Functions(
            program.parameters or read_parameters(compiled.binary, program), compiled, handles, limits, unload
        )

    def reload(self, module: Module) -> Module:
        """Loading the binary again is what resets its global variables. The module gets the new functions."""
        assert isinstance(module, Functions)
        module.unload.close()
        module.handles[:] = self.runtime.load(module.compiled.binary, module.compiled.symbols, module.unload)
        return module

    def limits(self, module: Module, entry: int) -> tuple[int, int]:
        assert isinstance(module, Functions)
        return module.limits[entry]

    def occupancy(self, module: Module, entry: int, threads: int, shared: int) -> int:
        assert isinstance(module, Functions)
        most_threads, static = module.limits[entry]
        if not (0 < threads <= most_threads and 0 <= shared <= self.target.shared_limit - static):
            return 0
        if shared + static > NVIDIA_DEFAULT_SHARED_LIMIT:
            self.runtime.allow_shared(module.handles[entry], self.target.shared_limit - static)
        return self.runtime.occupancy(module.handles[entry], threads, shared)

    def allocate(self, size: int) -> int:
        address = self.runtime.allocate(max(size, 1))
        self._cleanup.callback(self.runtime.free, address)
        return address

    def reserve(self, size: int, mapped: Sequence[range]) -> int:
        if size != self.granule or not mapped:
            return self._reserve(size, mapped, self._cleanup)
        address = self._spare.pop() if self._spare else self._reserve(size, mapped, self._kept)
        self._lent.append(address)
        return address

    def reserve_until(self, cleanup: ExitStack, size: int) -> int:
        """Returns whole granules that `release` leaves alone, between unmapped pages if the GPU can do that."""
        if self.granule:
            return self._reserve(size, [range(size)], cleanup)
        address = self.runtime.allocate(size)
        cleanup.callback(self.runtime.free, address)
        return address

    def _reserve(self, size: int, mapped: Sequence[range], cleanup: ExitStack) -> int:
        start = self.runtime.reserve(size + 2 * GUARD_BYTES, cleanup) + GUARD_BYTES
        self.runtime.map([range(start + part.start, start + part.stop) for part in mapped], cleanup)
        return start

    def release(self) -> None:
        self._spare += self._lent
        self._lent = []
        self._cleanup.close()

    def write(self, address: int, data: Array) -> None:
        if data.nbytes:
            self.runtime.to_device(address, data.ctypes.data, data.nbytes)

    def read(self, address: int, data: Array) -> None:
        if data.nbytes:
            self.runtime.to_host(data.ctypes.data, address, data.nbytes)

    def copy(self, destination: int, source: int, size: int) -> None:
        self.runtime.copy(destination, source, size)

    def run(self, job: Job) -> Observation:
        with self._locating_faults(job):
            self._enqueuer(job)()
            self.wait(job.timeout)
        return Observation()

    def time(self, job: Job, *, cold: bool) -> float:
        with self._locating_faults(job):
            return self.instruments.time(self._enqueuer(job), cold=cold, timeout=job.timeout)

    @contextmanager
    def _locating_faults(self, job: Job) -> Iterator[None]:
        """Adds the place of a fault to its reason, where the vendor tells it."""
        try:
            yield
        except KernelFailure as failure:
            place = self.runtime.locate_fault(job.extents)
            if place is None:
                raise
            finding = failure.finding
            raise KernelFailure(replace(finding, reason=f"{finding.reason}: {place}")) from None

    def tensor_map(self, extent: Extent | None, box: tuple[int, int]) -> bytes:
        if self.target.sm < FIRST_SM_WITH_TENSOR_MAPS:
            return super().tensor_map(extent, box)
        if extent is None:
            return bytes(TENSOR_MAP_BYTES)
        return self.runtime.tensor_map(TiledTensor.of(extent, box))

    def ceilings(self, dtype: DType) -> tuple[float | None, float | None]:
        return self.instruments.ceilings(dtype)

    def throttled_by(self) -> str:
        return self.runtime.throttled_by()

    @cached_property
    def instruments(self) -> "Instruments":
        from .instruments import Instruments

        return Instruments(self)

    def wait(self, timeout: float) -> None:
        start = time.monotonic()
        while not self.runtime.is_idle():
            waited = time.monotonic() - start
            if waited > timeout:
                reason = f"the kernel did not finish in {timeout:.3g} s"
                raise KernelFailure(Finding(Verdict.HANG, reason, ("If it is only slow, raise --timeout.",)))
            if waited > _SPIN_SECONDS:
                time.sleep(min(waited * _SLEEP_SHARE, _LONGEST_SLEEP_SECONDS))

    def launcher(
        self, function: Any, grid: Dim3, block: Dim3, shared: int, arguments: Sequence[bytes]
    ) -> Callable[[], None]:
        """Returns a function that enqueues this launch, with all the work on its arguments done beforehand."""
        values = [ctypes.create_string_buffer(argument, max(len(argument), _ARGUMENT_BYTES)) for argument in arguments]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        return _Launcher(self.runtime, function, grid, block, shared, pointers, values)

    def _enqueuer(self, job: Job) -> Callable[[], None]:
        """Returns a function that enqueues the job. Raises UnsupportedError if the device cannot launch it."""
        module = job.module
        assert isinstance(module, Functions)
        launchers = []
        for launch, arguments in job.launches:
            function = module.handles[launch.entry]
            most_threads, static = module.limits[launch.entry]
            if launch.threads // launch.blocks > most_threads:
                raise UnsupportedError(
                    f"the header asks for blocks of {launch.threads // launch.blocks} threads, but the kernel's "
                    f"registers or __launch_bounds__ allow {most_threads}"
                )
            if refusal := self.target.refuses(launch.grid, launch.block, launch.shared + static):
                raise UnsupportedError(refusal)
            if launch.shared + static > NVIDIA_DEFAULT_SHARED_LIMIT:
                self.runtime.allow_shared(function, self.target.shared_limit - static)
            launchers.append(self.launcher(function, launch.grid, launch.block, launch.shared, arguments))

        def enqueue() -> None:
            for launcher in launchers:
                launcher()

        return enqueue
