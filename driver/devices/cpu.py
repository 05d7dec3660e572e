"""The back end that needs no GPU: it runs a kernel's own source in the emulator, with or without the sanitizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.buffer import Role
from ..core.errors import CompileError, UnavailableError, UnsupportedError
from ..core.plan import Launch, Program
from ..core.result import Work
from ..core.target import Target
from ..refs.dtypes import Array
from . import elf, emulator
from .arguments import read_parameters
from .base import Device, Extent, Job, KernelFailure, Module, Report
from .cpu_reports import Scene, SharedArray
from .host_compiler import DYNAMIC_SHARED, INDICES, SHARED_SPACING, emulator_under_way, host_compiler

_FAST, _LOCKSTEP, _SANITIZE = range(3)
MAX_SANITIZED_THREADS = 2**31
MAX_SANITIZED_BYTES = 2**26
"""Of one buffer. The sanitizer keeps up to 60 bytes for each element that may be written."""


@dataclass(frozen=True)
class Library(Module):
    path: Path
    mode: int
    static_shared: tuple[SharedArray, ...]
    dynamic_offset: int


class Cpu(Device):
    granule = emulator.PAGE

    def __init__(self, target: Target) -> None:
        self.target = target
        self._compiler = host_compiler()
        self._memory = emulator.Memory()
        self._process: emulator.Process | None = None
        self._executable = emulator_under_way()
        self._to_reset: set[Path] = set()
        """The libraries whose global variables the emulator must put back before it next launches them."""

    def load(self, program: Program, *, sanitize: bool = False) -> Module:
        mode = _SANITIZE if sanitize else _LOCKSTEP if program.uses_volatile else _FAST
        binary, path = self._compiler.build_kernel(program, self.target, instrumented=mode != _FAST)
        symbols = elf.thread_locals(binary)
        offsets = {symbol.name: symbol.offset for symbol in symbols}
        arrays = tuple(
            SharedArray(symbol.variable, symbol.offset - offsets[INDICES], symbol.size)
            for symbol in symbols
            if symbol.size and symbol.offset % SHARED_SPACING == 0 and not symbol.name.startswith(("_ZGV", "__tls"))
        )
        self._executable.result()
        self._start()
        return Library(read_parameters(binary, program), path, mode, arrays, offsets[DYNAMIC_SHARED] - offsets[INDICES])

    def reload(self, module: Module) -> Module:
        if isinstance(module, Library):
            self._to_reset.add(module.path)
        return module

    def allocate(self, size: int) -> int:
        size += -size % self.granule
        return self.reserve(size, [range(size)])

    def reserve(self, size: int, mapped: Sequence[range]) -> int:
        return self._memory.reserve(size, mapped)

    def release(self) -> None:
        self._memory.release()

    def write(self, address: int, data: Array) -> None:
        self._memory.write(address, data)

    def read(self, address: int, data: Array) -> None:
        self._memory.read(address, data)

    def copy(self, destination: int, source: int, size: int) -> None:
        data = np.empty(size, np.uint8)
        self.read(source, data)
        self.write(destination, data)

    def run(self, job: Job) -> Report:
        library = job.module
        assert isinstance(library, Library)
        buffers = [self._describe(extent) for extent in job.extents] if library.mode == _SANITIZE else []
        reports = [self._launch(job, library, launch, arguments, buffers) for launch, arguments in job.launches]
        undefined = {what: where for report in reversed(reports) for what, where in report.undefined.items()}
        work = Work(sum(report.work.accesses for report in reports), sum(report.work.switches for report in reports))
        return Report(sum(report.seconds for report in reports), work, undefined)

    def time(self, job: Job, *, cold: bool) -> float:
        return self.run(job).seconds * 1e6

    def _start(self) -> emulator.Process:
        if self._process is None:
            self._process = emulator.Process(self._compiler.build_emulator(), self._memory)
        return self._process

    def _describe(self, extent: Extent) -> list[int]:
        """A buffer as the sanitizer takes it."""
        buffer, elements = extent.buffer, 0
        if buffer.nbytes > MAX_SANITIZED_BYTES:
            raise UnsupportedError(
                f"{buffer.name} spans more than the sanitizer's limit of {MAX_SANITIZED_BYTES >> 20} MiB"
            )
        if not buffer.is_dense:
            is_element = np.zeros(buffer.span, np.uint8)
            buffer.within(is_element)[...] = 1
            elements = self.allocate(buffer.span)
            self.write(elements, is_element)
        return [extent.address, buffer.nbytes, buffer.role is not Role.INPUT, buffer.dtype.size, elements]

    def _launch(
        self, job: Job, library: Library, launch: Launch, arguments: Sequence[bytes], buffers: list[list[int]]
    ) -> Report:
        if library.mode == _SANITIZE and launch.threads > MAX_SANITIZED_THREADS:
            raise UnsupportedError(f"{launch.threads:,} threads are more than the sanitizer can tell apart")
        shared = [*library.static_shared, SharedArray("dynamic shared memory", library.dynamic_offset, launch.shared)]
        head = [library.mode, job.threads, int(job.timeout * 1000), self.target.wave, job.shared_poison, launch.entry]
        head += [*launch.grid, *launch.block, library.dynamic_offset + 2 * SHARED_SPACING]
        head.append(library.path in self._to_reset)
        self._to_reset.discard(library.path)
        lists = [
            [(part.start, len(part)) for part in self._memory.mapped],
            [(array.offset, array.size) for array in shared],
            buffers,
        ]
        scene = Scene(library.path, launch, job.extents, shared, job.timeout)
        process, self._process = self._start(), None  # It is kept only if the launch ends well.
        try:
            for reply in process.launch(head, lists, arguments, library.path):  # type: ignore[arg-type]
                if reply["event"] != "progress":
                    break
                job.progress(min(reply["blocks"] / launch.blocks, 1))
            if reply["event"] == "done":
                self._process = process
                return Report(reply["seconds"], Work(reply["accesses"], reply["switches"]), scene.undefined(reply))
        finally:
            if self._process is None:
                process.close()
        if reply["event"] == "unloadable" and "undefined symbol" in reply["text"]:
            raise CompileError(
                f"the kernel calls a function that is declared but never defined: {reply['text'].split()[-1]}"
            )
        if reply["event"] in ("unavailable", "unloadable"):
            raise UnavailableError(reply["text"])
        if reply["event"] == "bound":
            raise UnsupportedError(
                f"the header asks for blocks of {launch.threads // launch.blocks} threads, "
                f"but the kernel's __launch_bounds__ allow {reply['threads']}"
            )
        raise KernelFailure(scene.explain(reply))
