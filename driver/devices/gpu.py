"""One GPU class for both vendors, over a thin adapter for each."""

import ctypes
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .. import __version__
from ..core.errors import UnavailableError, UnsupportedError
from ..core.plan import Dim3, Program
from ..core.result import Finding, Verdict
from ..core.target import Target, Version
from ..refs.dtypes import Array, DType
from .arguments import read_parameters, translation_unit
from .base import Device, Extent, Job, KernelFailure, Module, Report
from .cache import cached

GUARD_BYTES = 2**28
"""Unmapped addresses on each side of a buffer."""
_DEFAULT_SHARED_LIMIT = 48 * 1024


class UnknownArchitectureError(UnavailableError):
    """The installed compiler cannot compile for an architecture."""

    def __init__(self, compiler: str, arch: str) -> None:
        super().__init__(compiler, arch)

    def __str__(self) -> str:
        compiler, arch = self.args
        return f"{compiler} does not know the architecture {arch}"


@dataclass(frozen=True)
class Compiled:
    binary: bytes
    symbols: list[str]
    """One for each entry."""
    log: str = ""


@dataclass(frozen=True)
class Resources:
    """What one kernel needs of a GPU."""

    registers: int
    """Of one thread. On AMD: the vector registers, accumulators included."""
    scalar_registers: int | None
    spills: int
    """Registers' worth."""
    shared_bytes: int
    """Static only."""
    scratch_bytes: int
    wave: int
    assembly: str | None


class Runtime(ABC):
    """A vendor's calls. A failure raises KernelFailure if a kernel caused it, and otherwise UnavailableError."""

    @abstractmethod
    def targets(self) -> list[Target]: ...
    @abstractmethod
    def compiler(self) -> str:
        """Returns the compiler's name and version, as text."""

    @abstractmethod
    def toolkit(self) -> Version:
        """Returns the compiler's version."""

    @abstractmethod
    def compile(self, source: str, program: Program, target: Target) -> Compiled:
        """Needs no GPU."""

    @abstractmethod
    def resources(self, compiled: Compiled, symbol: str, target: Target, *, assembly: bool) -> Resources: ...

    @abstractmethod
    def select(self, index: int) -> None: ...
    @abstractmethod
    def l2_size(self) -> int: ...
    @abstractmethod
    def load(self, binary: bytes, symbols: Sequence[str]) -> list[Any]: ...
    @abstractmethod
    def limits(self, function: Any) -> tuple[int, int]:
        """The most threads in a block, and the bytes of static shared memory."""

    @abstractmethod
    def allow_shared(self, function: Any, size: int) -> None: ...
    @abstractmethod
    def launch(self, function: Any, grid: Dim3, block: Dim3, shared: int, arguments: int) -> None:
        """`arguments` is the address of an array of pointers to the values."""

    @abstractmethod
    def is_idle(self) -> bool: ...

    @abstractmethod
    def allocate(self, size: int) -> int: ...
    @abstractmethod
    def free(self, address: int) -> None: ...
    @abstractmethod
    def allocate_pinned(self, size: int) -> int: ...
    @abstractmethod
    def to_device(self, address: int, host: int, size: int) -> None: ...
    @abstractmethod
    def to_host(self, host: int, address: int, size: int) -> None: ...
    @abstractmethod
    def copy(self, destination: int, source: int, size: int) -> None: ...

    @abstractmethod
    def granule(self) -> int:
        """0 if virtual memory is not to be had."""

    @abstractmethod
    def reserve(self, size: int, cleanup: ExitStack) -> int: ...
    @abstractmethod
    def map(self, address: int, size: int, cleanup: ExitStack) -> None: ...

    def tensor_map(
        self, address: int, itemsize: int, sizes: Sequence[int], strides: Sequence[int], box: Sequence[int]
    ) -> bytes:
        """Innermost axis first, with strides in bytes for the others. Only NVIDIA has these."""
        raise NotImplementedError

    def throttled_by(self) -> str:
        """What holds the clocks down just now, if anything does and the vendor tells."""
        return ""

    @abstractmethod
    def event(self) -> Any: ...
    @abstractmethod
    def record(self, event: Any) -> None: ...
    @abstractmethod
    def elapsed_ms(self, start: Any, end: Any) -> float: ...


@dataclass(frozen=True)
class Functions(Module):
    handles: Sequence[Any]
    limits: Sequence[tuple[int, int]]


def build(runtime: Runtime, program: Program, target: Target) -> Compiled:
    source = translation_unit(program, target)

    def compile_and_join() -> bytes:
        compiled = runtime.compile(source, program, target)
        return json.dumps([compiled.symbols, compiled.log]).encode() + b"\n" + compiled.binary

    joined, _ = cached((__version__, runtime.compiler(), target.compiler_arch, source), compile_and_join)
    head, _, binary = joined.partition(b"\n")
    return Compiled(binary, *json.loads(head))


class Gpu(Device):
    def __init__(self, runtime: Runtime, target: Target) -> None:
        self.runtime, self.target = runtime, target
        runtime.select(target.index)
        self.granule = runtime.granule()
        self._cleanup = ExitStack()
        # Mapping takes far longer than a small kernel runs, so reservations of a single granule are used again.
        self._kept, self._spare, self._lent = ExitStack(), list[int](), list[int]()

    def load(self, program: Program, *, sanitize: bool = False) -> Functions:
        compiled = build(self.runtime, program, self.target)
        handles = self.runtime.load(compiled.binary, compiled.symbols)
        return Functions(
            read_parameters(compiled.binary, program), handles, [self.runtime.limits(handle) for handle in handles]
        )

    def allocate(self, size: int) -> int:
        address = self.runtime.allocate(max(size, 1))
        self._cleanup.callback(self.runtime.free, address)
        return address

    def reserve(self, size: int, mapped: Sequence[range]) -> int:
        if size != self.granule or not mapped:
            return self._reserve(size, mapped, self._cleanup)
        self._lent.append(self._spare.pop() if self._spare else self._reserve(size, mapped, self._kept))
        return self._lent[-1]

    def _reserve(self, size: int, mapped: Sequence[range], cleanup: ExitStack) -> int:
        start = self.runtime.reserve(size + 2 * GUARD_BYTES, cleanup) + GUARD_BYTES
        for part in mapped:
            self.runtime.map(start + part.start, len(part), cleanup)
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

    def run(self, job: Job) -> Report:
        self._enqueuer(job)()
        self.wait(job.timeout)
        return Report()

    def time(self, job: Job, *, cold: bool) -> float:
        return self.instruments.time(self._enqueuer(job), cold=cold, timeout=job.timeout)

    def tensor_map(self, extent: Extent | None, box: tuple[int, int]) -> bytes:
        if self.target.sm < 90:
            return super().tensor_map(extent, box)
        if extent is None:
            return bytes(128)
        buffer = extent.buffer
        axes = [*zip(reversed(buffer.shape), reversed(buffer.strides), strict=True)]
        if len(axes) > 1 and axes[0][1] != 1:  # A transposed matrix.
            axes[:2] = axes[1::-1]
        sizes, strides = [size for size, _ in axes], [stride * buffer.dtype.size for _, stride in axes[1:]]
        return self.runtime.tensor_map(extent.address, buffer.dtype.size, sizes, strides, [*box, 1, 1, 1][: len(axes)])

    def ceilings(self, dtype: DType) -> tuple[float | None, float | None]:
        return self.instruments.ceilings(dtype)

    def throttled_by(self) -> str:
        return self.runtime.throttled_by()

    @cached_property
    def instruments(self) -> Any:
        from .instruments import Instruments

        return Instruments(self)

    def wait(self, timeout: float) -> None:
        start = time.monotonic()
        while not self.runtime.is_idle():
            waited = time.monotonic() - start
            if waited > timeout:
                reason = f"the kernel did not finish in {timeout:.3g} s"
                raise KernelFailure(Finding(Verdict.HANG, reason, ("If it is only slow, raise --timeout.",)))
            if waited > 0.002:
                time.sleep(min(waited / 20, 0.02))

    def launcher(
        self, function: Any, grid: Dim3, block: Dim3, shared: int, arguments: Sequence[bytes]
    ) -> Callable[[], None]:
        values = [ctypes.create_string_buffer(argument, max(len(argument), 16)) for argument in arguments]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))

        def launch(_alive: object = values) -> None:
            self.runtime.launch(function, grid, block, shared, ctypes.addressof(pointers))

        return launch

    def _enqueuer(self, job: Job) -> Callable[[], None]:
        module = job.module
        assert isinstance(module, Functions)
        launchers = []
        for launch, arguments in job.launches:
            function, (most_threads, static) = module.handles[launch.entry], module.limits[launch.entry]
            if launch.threads // launch.blocks > most_threads:
                raise UnsupportedError(
                    f"the header asks for blocks of {launch.threads // launch.blocks} threads, but the kernel's "
                    f"registers or __launch_bounds__ allow {most_threads}"
                )
            if refusal := self.target.refuses(launch.grid, launch.block, launch.shared + static):
                raise UnsupportedError(refusal)
            if launch.shared + static > _DEFAULT_SHARED_LIMIT:
                self.runtime.allow_shared(function, self.target.shared_limit - static)
            launchers.append(self.launcher(function, launch.grid, launch.block, launch.shared, arguments))

        def enqueue() -> None:
            for launcher in launchers:
                launcher()

        return enqueue
