"""The back end that needs no GPU: it runs a kernel's own source in the emulator, with or without the sanitizer."""

import contextlib
import importlib.util
import itertools
import math
import mmap
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...core.buffer import Extent, Role
from ...core.coverage import Coverage
from ...core.errors import CompileError, NotEmulatedError, UnavailableError, UnsupportedError
from ...core.observation import Finding, KernelFailure, Observation, Work
from ...core.plan import IN_ORDER, Launch, Program
from ...core.target import Target
from ...refs.dtypes import Array
from .. import elf
from ..arguments import read_parameters
from ..base import Device, Job, Module
from ..code_map import map_of_library
from ..tensor_maps import FIRST_SM_WITH_TENSOR_MAPS, TENSOR_MAP_BYTES, TiledTensor
from . import emulator
from .emulator import Mode, Reply, Request, Snapshot, Trace
from .host_compiler import Build, emulator_under_way, host_compiler, is_built_by_clang
from .reports import LaunchExplainer, SharedArray
from .storage import DYNAMIC_SHARED, INDICES, SHARED_SPACING

if TYPE_CHECKING:
    from .ptx.loading import Translated

MAX_SANITIZED_THREADS = 2**31
MAX_SANITIZED_BYTES = 2**26
"""Of one buffer. The sanitizer keeps up to 60 bytes for each element that may be written."""
SLOW_KERNEL_FACTOR = 20
"""A kernel that is not shown to be endless gets this many default time-outs. A tile that is nearly all padding, such as
gemm_tiled's at m = n = 1 under the sanitizer, needs several."""
_LAST_SEARCH_STEPS = 120
"""When that time is up, a search for a hang that is still going gets this many more steps of a quarter of a second."""


@dataclass(frozen=True)
class Library(Module):
    """A program as a shared library, which the emulator loads."""

    program: Program
    path: Path
    mode: Mode
    trace: Trace
    static_shared: Sequence[Sequence[SharedArray]]
    """For each entry."""
    dynamic_offset: int
    translated: "Translated | None" = None
    """Given if it was made from PTX."""

    @property
    def may_multiply_fp8(self) -> bool:
        return self.translated is not None and self.translated.multiplies_fp8

    def coverage(self, launch: Launch, reply: Reply) -> Coverage | None:
        """Returns what a launch's last reply says that it reached, if the emulator watched that."""
        if "reached" not in reply:
            return None
        code_map = self.translated.code_map if self.translated else map_of_library(self.path, self.program)
        return code_map.coverage(self.program.entries[launch.entry], reply["reached"], reply.get("compared", b""))

    def shared_arrays(self, launch: Launch) -> list[SharedArray]:
        return [*self.static_shared[launch.entry], SharedArray(None, self.dynamic_offset, launch.shared)]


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
        if sanitize:
            library = self._build(program, Build.INSTRUMENTED, Mode.SANITIZE)
        elif program.uses_volatile:
            library = self._build(program, Build.INSTRUMENTED, Mode.LOCKSTEP)
        else:
            library = self._build(program, Build.OPTIMISED, Mode.FAST)
        self._executable.result()
        self._start()
        return self.reload(library)  # Another program may have compiled to the same library, and have run already.

    def reload(self, module: Module) -> Module:
        if isinstance(module, Library):
            self._to_reset.add(module.path)
        return module

    def with_zeroed_locals(self, module: Module) -> Module | None:
        if not isinstance(module, Library) or module.mode is Mode.FAST or not self._compiler.can_fill_locals:
            return None
        if module.translated:  # An optimiser has already had its way with unset variables.
            return None
        return self.reload(self._build(module.program, Build.ZEROED_LOCALS, module.mode))

    def suspect_locals(self, module: Module) -> Sequence[tuple[str, str]]:
        assert isinstance(module, Library)
        return self._compiler.unset_variables(module.program, self.target)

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

    def share(self, address: int, size: int) -> mmap.mmap:
        """Returns the memory itself, mapped into this process. The address is that of a page."""
        return self._memory.share(address, size)

    def copy(self, destination: int, source: int, size: int) -> None:
        data = np.empty(size, np.uint8)
        self.read(source, data)
        self.write(destination, data)

    def run(self, job: Job) -> Observation:
        library = job.module
        assert isinstance(library, Library)
        for launch, _ in job.launches:
            self._check_limits(library, launch)
        buffers = [self._describe(extent) for extent in job.extents] if library.mode is Mode.SANITIZE else []
        before = {} if job.timeout_is_explicit else self._memory.snapshot(self._writable_parts(job))

        seconds = 0.0
        accesses = switches = 0
        undefined: dict[str, str] = {}
        tolerated: list[Finding] = []
        covered: list[Coverage | None] = []
        # The search is a generator, so none of it runs unless a launch stalls.
        with contextlib.closing(self._search_for_hang(job, library, buffers, before)) as search:
            for launch, arguments in job.launches:
                reply = self._launch(job, self._request(job, library, launch, arguments, buffers), search)
                explainer = _explainer(job, library, launch)
                covered.append(library.coverage(launch, reply))
                _raise_unless_done(reply, job, explainer, covered)
                seconds += reply["seconds"]
                accesses += reply["accesses"]
                switches += reply["switches"]
                undefined = explainer.undefined_values(reply) | undefined
                tolerated += explainer.tolerated(reply)
        work = Work(accesses, switches)
        return Observation(seconds, work, undefined, tolerated=tuple(tolerated), coverage=Coverage.of_all(covered))

    def time(self, job: Job, *, cold: bool) -> float:
        return self.run(job).seconds * 1e6

    def tensor_map(self, extent: Extent | None, box: tuple[int, int]) -> bytes:
        from .ptx import tensor_maps

        if self.target.sm < FIRST_SM_WITH_TENSOR_MAPS:
            return super().tensor_map(extent, box)
        return tensor_maps.encode(TiledTensor.of(extent, box)) if extent else bytes(TENSOR_MAP_BYTES)

    def _translate(self, program: Program, build: Build, mode: Mode) -> Library:
        """One library serves every mode, since it asks the emulator what to report."""
        from .ptx.loading import translated

        if self.target.vendor != "nvidia":
            raise NotEmulatedError.of("PTX as if it were an AMD GPU")
        made = translated(program, self.target)
        arrays, dynamic_offset = made.translation.shared, made.translation.dynamic_offset
        trace = Trace.COMPARISONS if build is Build.TRACED else Trace.NONE
        return Library(made.parameters, program, made.path, mode, trace, arrays, dynamic_offset, made)

    def _build(self, program: Program, build: Build, mode: Mode) -> Library:
        if program.is_ptx or self.target.runs_ptx:
            return self._translate(program, build, mode)
        try:
            binary, path = self._compiler.build_kernel(program, self.target, build)
        except NotEmulatedError as error:
            if self.target.arch != "cpu" or importlib.util.find_spec("cuda"):
                raise
            raise NotEmulatedError(f"{error}. NVIDIA's code runs once hipdriver's 'cuda' extra is installed") from None
        symbols = elf.thread_locals(binary)
        offsets = {symbol.name: symbol.offset for symbol in symbols}
        origin = offsets[INDICES]
        arrays = tuple(SharedArray(each.name, each.offset - origin, each.size) for each in _shared_arrays(symbols))
        trace = Trace.NONE
        if build is Build.TRACED:
            trace = Trace.VALUES if is_built_by_clang(binary) else Trace.COMPARISONS
        parameters = read_parameters(binary, program)
        for_each_entry = [arrays] * len(program.entries)
        return Library(parameters, program, path, mode, trace, for_each_entry, offsets[DYNAMIC_SHARED] - origin)

    def _check_limits(self, library: Library, launch: Launch) -> None:
        """Raises CompileError or UnsupportedError where the target's compiler or its runtime would refuse."""
        if library.mode is Mode.SANITIZE and launch.threads > MAX_SANITIZED_THREADS:
            raise UnsupportedError(f"{launch.threads:,} threads are more than the sanitizer can tell apart")
        if library.translated:
            library.translated.check(launch)
        limit = self.target.shared_limit
        if sum(array.size for array in library.shared_arrays(launch)) <= limit:
            return
        if library.translated:
            static = sum(array.size for array in library.static_shared[launch.entry])
        else:  # The library also holds the arrays of the program's other kernels, and of code that is never reached.
            static = _shared_bytes_in_use(library.program, launch.entry, self.target)
        if static > limit and self.target.arch != "cpu":
            raise CompileError(
                f"{library.program.label} does not compile for {self.target.arch}: "
                f"it has {static:,} bytes of static shared memory, and the limit is {limit:,}"
            )
        if static + launch.shared > limit:
            raise UnsupportedError(
                f"{static:,} bytes of static and {launch.shared:,} of dynamic shared memory "
                f"are past this device's {limit:,}"
            )

    def _describe(self, extent: Extent) -> list[int]:
        """Returns the fields of `Buffer` in launch.h, which is what the sanitizer knows of a buffer."""
        buffer = extent.buffer
        if buffer.nbytes > MAX_SANITIZED_BYTES:
            raise UnsupportedError(
                f"{buffer.name} spans more than the sanitizer's limit of {MAX_SANITIZED_BYTES >> 20} MiB"
            )
        element_map = 0
        if not buffer.is_dense:
            is_element = np.zeros(buffer.span, np.uint8)
            buffer.within(is_element)[...] = 1
            element_map = self.allocate(buffer.span)
            self.write(element_map, is_element)
        return [extent.address, buffer.nbytes, buffer.role is not Role.INPUT, buffer.dtype.size, element_map]

    def _writable_parts(self, job: Job) -> list[range]:
        """Returns the mapped ranges in which the job's outputs and workspace lie."""
        writable = [extent for extent in job.extents if extent.buffer.role is not Role.INPUT]
        return [
            part
            for part in self._memory.mapped
            if any(part.start < each.address + each.buffer.nbytes and each.address < part.stop for each in writable)
        ]

    def _request(
        self, job: Job, library: Library, launch: Launch, arguments: Sequence[bytes], buffers: list[list[int]]
    ) -> Request:
        resets_globals = library.path in self._to_reset
        self._to_reset.discard(library.path)
        return Request(
            library=library.path,
            launch=launch,
            arguments=arguments,
            mode=library.mode,
            trace=library.trace,
            host_threads=1 if job.block_order else job.threads,
            wave=self.target.wave,
            shared_poison=job.shared_poison,
            stall_seconds=job.timeout,
            limit_seconds=_limit(job),
            shared_span=library.dynamic_offset + 2 * SHARED_SPACING,
            resets_globals=resets_globals,
            block_order=0 if library.mode is Mode.SANITIZE or job.block_order == IN_ORDER else job.block_order,
            shared_arrays=[(array.offset, array.size) for array in library.shared_arrays(launch)],
            buffers=buffers,
        )

    def _start(self) -> emulator.Process:
        if self._process is None:
            self._process = emulator.Process(self._compiler.build_emulator(), self._memory)
        return self._process

    def _launch(self, job: Job, request: Request, search: Generator[None, None, None]) -> Reply:
        """Returns the launch's last reply. Once it stalls, the search for a hang goes on beside it."""
        process = self._start()
        self._process = None  # It is kept only if the launch ends well.
        has_stalled = False
        try:
            for reply in process.launch(request):
                if reply["event"] == "stalled":
                    has_stalled = True
                elif reply["event"] == "progress":
                    job.progress(min(reply["blocks"] / request.launch.blocks, 1))
                else:
                    break
                if has_stalled:
                    next(search, None)
            if reply["event"] == "done":
                self._process = process
        finally:
            if self._process is None:
                process.close()
        if reply["event"] == "timeout" and not job.timeout_is_explicit:
            for _ in itertools.islice(search, _LAST_SEARCH_STEPS):
                pass
        return reply

    def _search_for_hang(
        self, job: Job, library: Library, buffers: list[list[int]], before: Snapshot
    ) -> Generator[None, None, None]:
        """Repeats the job in a second emulator, which watches whether the kernel only goes round in circles.

        Raises KernelFailure if it does. Yields a few times a second, and ends when there is nothing to be found.
        `before` is the writable memory as it was when the job began.
        """
        # If the search cannot run, it finds no evidence, and the kernel gets the time that a slow one would.
        with contextlib.suppress(UnavailableError, CompileError, OSError, MemoryError), contextlib.ExitStack() as stack:
            traced = self._build(library.program, Build.TRACED, max(library.mode, Mode.LOCKSTEP))
            memory = stack.enter_context(contextlib.closing(emulator.Memory()))
            memory.copy_from(self._memory)
            process = stack.enter_context(contextlib.closing(emulator.Process(self._compiler.build_emulator(), memory)))
            for _ in range(2):  # The second run meets what the first has left in the kernel's global variables.
                memory.restore(before)
                for launch, arguments in job.launches:
                    request = self._request(job, traced, launch, arguments, buffers)
                    for reply in process.launch(replace(request, stall_seconds=math.inf, limit_seconds=math.inf)):
                        if reply["event"] != "progress":
                            break
                        yield
                    if reply["event"] in ("endless", "deadlock"):
                        raise KernelFailure(_explainer(job, traced, launch).explain(reply))
                    if reply["event"] != "done":
                        return


def _shared_arrays(thread_locals: Sequence[elf.Symbol]) -> list[elf.Symbol]:
    """Returns the symbols that are __shared__ variables, without the flags that guard their construction."""
    return [
        symbol
        for symbol in thread_locals
        if symbol.size and symbol.offset % SHARED_SPACING == 0 and not symbol.name.startswith(("_ZGV", "__tls"))
    ]


@lru_cache(256)
def _shared_bytes_in_use(program: Program, entry: int, target: Target) -> int:
    """Returns the static shared memory that is left to one entry after optimisation, as a GPU's compiler counts it."""
    alone = replace(program, entries=(program.entries[entry],))
    binary, _ = host_compiler().build_kernel(alone, target, Build.STRIPPED)
    return sum(symbol.size for symbol in _shared_arrays(elf.thread_locals(binary)))


def _limit(job: Job) -> float:
    """Returns the processor time after which a launch in which no thread finishes is ended."""
    return job.timeout if job.timeout_is_explicit else job.timeout * SLOW_KERNEL_FACTOR


def _explainer(job: Job, library: Library, launch: Launch) -> LaunchExplainer:
    site_at = library.translated.site if library.translated else None
    return LaunchExplainer(library.path, launch, job.extents, library.shared_arrays(launch), job.timeout, site_at)


def _raise_unless_done(reply: Reply, job: Job, explainer: LaunchExplainer, covered: Sequence[Coverage | None]) -> None:
    """Raises KernelFailure if a launch's last reply is evidence against the kernel, and another error if it is not."""
    event = reply["event"]
    if event == "done":
        return
    if event == "unloadable" and "undefined symbol" in reply["text"]:  # The text is the dynamic loader's.
        name = elf.demangle(reply["text"].split()[-1])
        raise CompileError(f"the kernel calls a function that is declared but never defined: {name}")
    if event in ("unavailable", "unloadable"):
        raise UnavailableError(reply["text"])
    if event == "unemulated":
        raise NotEmulatedError.of(f"{reply['text']}, in {explainer.describe_thread(reply)}")
    if event == "unknown" and explainer.site_at:
        site = explainer.site_at(reply["pc"])
        raise NotEmulatedError.of(f"the PTX instruction {site.description}" + (site.place and f" at {site.place}"))
    if event == "bound":
        raise UnsupportedError(
            f"the header asks for blocks of {explainer.launch.threads // explainer.launch.blocks} threads, "
            f"but the kernel's __launch_bounds__ allow {reply['threads']}"
        )
    if event == "timeout" and not job.timeout_is_explicit:
        raise UnavailableError(
            f"no thread finished in {_limit(job):.0f} s, and the kernel may be endless or only slow. "
            f"Still running: {explainer.describe_thread(reply)}. "
            "Use --timeout SECONDS to wait longer, or to have that long count as a hang"
        )
    raise KernelFailure(explainer.explain(reply), Coverage.of_all(covered))
