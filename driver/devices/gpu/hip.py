"""AMD's runtime and hiprtc, through hip-python 10."""

import itertools
import math
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from ...core.buffer import Extent
from ...core.cache import own_headers
from ...core.errors import NoMemoryError, UnavailableError, UnsupportedError
from ...core.observation import Finding, KernelFailure, Verdict
from ...core.plan import Dim3, Program
from ...core.target import Target, Version
from ..diagnostics import compile_error, describe_amd_fault
from . import code_object, runtime_log
from .runtime import Compiled, Resources, Runtime

try:
    from hip import hip, hiprtc
    from rocm.bindings.util.paths import get_library_path
except ImportError as error:
    raise UnavailableError(f"hip-python is not installed; it exists for Linux on x86-64 ({error})") from None

# From ROCm 7 on, every call after a fault returns one of these. Before that, a fault aborts the process.
_FAULTS = {
    "hipErrorIllegalAddress": "an access outside every buffer",
    "hipErrorAssert": "an assertion failed",
    "hipErrorLaunchFailure": "the kernel trapped",
}
_DISABLE_SYSTEM_FENCE = 0x20000000  # hipEventDisableSystemFence, which hip-python leaves out.
_SMALLEST_GRANULE = 2**21
"""Far more than AMD needs. With it most buffers fit one granule, and such a reservation is used again."""
# On gfx1201 with ROCm 7.2.1, a fresh mapping was reported to drop stores for about 2 ms.
_MAPPING_TRIES = 50
_MAPPING_PAUSE_SECONDS = 0.002


def _call(function: Any, *arguments: Any) -> Any:
    """Returns the call's one output, or a list of them."""
    try:
        status, *outputs = function(*arguments)
    except RuntimeError as error:
        raise _loading_error(str(error), function.__name__) from None
    except ValueError as error:
        raise UnavailableError(f"{function.__name__} gave a code that hip-python does not know: {error}") from None
    _check(status, function.__name__)
    return outputs[0] if len(outputs) == 1 else outputs


def _loading_error(message: str, call: str) -> UnavailableError:
    """Returns the error for a call that hip-python could not load. Only its message tells the causes apart."""
    if "dlopen" not in message:
        return UnavailableError(f"{call} is missing from this ROCm")
    library = re.search(r"lib\w+\.so", message)
    if library and f"{library[0]}: cannot open" in message:
        return UnavailableError(f"{library[0]} was not found: install ROCm, or set ROCM_PATH")
    return UnavailableError(f"ROCm does not load: {message}")


def _check(status: Any, call: str) -> None:
    if status.name in _FAULTS:
        hint = "With --device cpu --sanitize, the buffer and the line are named."
        raise KernelFailure(Finding(Verdict.FAULT, f"{_FAULTS[status.name]} ({status.name})", (hint,)))
    if status.name in ("hipErrorOutOfMemory", "hipErrorMemoryAllocation"):
        raise NoMemoryError("the GPU has too little free memory for this problem")
    if status.name == "hipErrorNoDevice":
        raise UnavailableError("ROCm is installed, but finds no GPU (hipErrorNoDevice)")
    if status.value:
        raise UnavailableError(f"{call} failed with {status.name}")


class HipRuntime(Runtime):
    def __init__(self) -> None:
        self._index = 0
        self._seams: set[int] = set()
        """The addresses at which one mapping ends and the next begins."""

    def targets(self) -> list[Target]:
        _call(hip.hipInit, 0)
        targets = []
        for index in range(_call(hip.hipGetDeviceCount)):
            properties = _call(hip.hipGetDeviceProperties, index)
            target = Target(
                "hip",
                properties.gcnArchName,
                properties.warpSize,
                index,
                model=properties.name,
                shared_limit=properties.sharedMemPerBlock,
                processors=properties.multiProcessorCount,
                memory=properties.totalGlobalMem,
                compiler=self.compiler(),
                driver=f"HIP {_call(hip.hipDriverGetVersion)}",
                toolkit=self.toolkit(),
            )
            targets.append(target)
        if not targets:
            raise UnavailableError("ROCm is installed, but finds no GPU")
        return targets

    def compiler(self) -> str:
        return "hiprtc {}.{}.{}".format(*self.toolkit())

    def toolkit(self) -> Version:
        version = _call(hip.hipRuntimeGetVersion)  # hiprtcVersion does not follow ROCm's releases.
        return version // 10**7, version // 10**5 % 100, version % 10**5

    def compile(self, source: str, program: Program, target: Target) -> Compiled:
        options = self.options(target)
        names = [name.encode() for name in own_headers()]
        texts = [text.encode() for text in own_headers().values()]
        entries = [entry.encode() for entry in program.entries]
        unit = _call(
            hiprtc.hiprtcCreateProgram, source.encode(errors="replace"), b"kernel.hip", len(names), texts, names
        )
        try:
            for entry in dict.fromkeys(entries):
                _call(hiprtc.hiprtcAddNameExpression, unit, entry)
            (status,) = hiprtc.hiprtcCompileProgram(unit, len(options), [option.encode() for option in options])
            if status.value:
                log = _fetch(unit, "ProgramLog", spare=1).rstrip(b"\0").decode(errors="replace")
                log = re.sub(r"\S*/comgr-[\w-]+/(include|input)/", "", log)  # The compiler's temporary folder.
                raise compile_error(program, self.compiler(), log or status.name)
            symbols = [bytes(_call(hiprtc.hiprtcGetLoweredName, unit, entry)).decode() for entry in entries]
            return Compiled(_fetch(unit, "Code"), symbols)
        finally:
            hiprtc.hiprtcDestroyProgram(unit.createRef())  # The program itself, as NVRTC takes it, would crash.

    def options(self, target: Target) -> list[str]:
        """Returns hiprtc's options."""
        options = [f"--offload-arch={target.arch}", "-std=c++17", "-nostdinc", "-w", "-Wno-c++11-narrowing"]
        if target.base_arch.endswith("-generic"):
            options.append("-mcode-object-version=6")  # The first that has generic targets.
        return options

    def resources(self, compiled: Compiled, symbol: str, target: Target, *, assembly: bool) -> Resources:
        facts = code_object.kernel_metadata(compiled.binary, symbol)
        listing = None
        if assembly:
            listing = code_object.disassemble(compiled.binary, symbol, target.arch, _comgr_path())
        return Resources(
            registers=facts[".vgpr_count"],
            scalar_registers=facts[".sgpr_count"],
            spills=facts.get(".vgpr_spill_count", 0) + facts.get(".sgpr_spill_count", 0),
            shared_bytes=facts[".group_segment_fixed_size"],
            scratch_bytes=facts[".private_segment_fixed_size"],
            wave=facts[".wavefront_size"],
            assembly=listing,
        )

    def select(self, index: int) -> None:
        _call(hip.hipInit, 0)
        _call(hip.hipSetDevice, index)
        self._index = index

    def l2_size(self) -> int:
        return _call(hip.hipDeviceGetAttribute, hip.hipDeviceAttribute_t.hipDeviceAttributeL2CacheSize, self._index)

    def load(self, binary: bytes, symbols: Sequence[str], cleanup: ExitStack) -> list[Any]:
        module = _call(hip.hipModuleLoadData, binary)
        cleanup.callback(_call, hip.hipModuleUnload, module)
        return [_call(hip.hipModuleGetFunction, module, symbol.encode()) for symbol in symbols]

    def limits(self, function: Any) -> tuple[int, int]:
        names = hip.hipFunction_attribute
        return (
            _call(hip.hipFuncGetAttribute, names.HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function),
            _call(hip.hipFuncGetAttribute, names.HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function),
        )

    def occupancy(self, function: Any, threads: int, shared: int) -> int:
        return _call(hip.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, function, threads, shared)

    def allow_shared(self, function: Any, size: int) -> None:
        """AMD's kernels may use all of the LDS without asking."""

    def launch(self, function: Any, grid: Dim3, block: Dim3, shared: int, arguments: int) -> None:
        (status,) = hip.hipModuleLaunchKernel(function, *grid, *block, shared, None, arguments, None)
        if status.name == "hipErrorLaunchFailure":
            # This is either an earlier kernel's trap or a block that is refused. Only a trap fails the next call too.
            self.is_idle()
            raise UnsupportedError(f"the runtime refuses to launch the kernel in blocks of {block}")
        _check(status, "hipModuleLaunchKernel")

    def is_idle(self) -> bool:
        (status,) = hip.hipStreamQuery(None)
        if status.name == "hipErrorNotReady":
            return False
        _check(status, "hipStreamQuery")
        return True

    def locate_fault(self, extents: Sequence[Extent]) -> str | None:
        return describe_amd_fault(runtime_log.read(), extents)

    def allocate(self, size: int) -> int:
        return int(_call(hip.hipMalloc, size))

    def free(self, address: int) -> None:
        _call(hip.hipFree, address)

    def allocate_pinned(self, size: int) -> int:
        return int(_call(hip.hipHostMalloc, size, hip.hipHostMallocMapped | hip.hipHostMallocCoherent))

    # A NumPy integer would be taken for a host buffer, hence int().
    def to_device(self, address: int, host: int, size: int) -> None:
        for offset, length in self._pieces(size, address):
            _call(hip.hipMemcpyHtoD, int(address + offset), host + offset, length)

    def to_host(self, host: int, address: int, size: int) -> None:
        for offset, length in self._pieces(size, address):
            _call(hip.hipMemcpyDtoH, host + offset, int(address + offset), length)

    def copy(self, destination: int, source: int, size: int) -> None:
        for offset, length in self._pieces(size, destination, source):
            _call(hip.hipMemcpyDtoDAsync, int(destination + offset), int(source + offset), length, None)

    def _pieces(self, size: int, *starts: int) -> Iterator[tuple[int, int]]:
        """Yields the offset and length of each piece of a copy, cut so that no piece runs over two mappings."""
        cuts = {int(seam - start) for start in starts for seam in self._seams if start < seam < start + size}
        for first, end in itertools.pairwise([0, *sorted(cuts), size]):
            yield first, end - first

    def granule(self) -> int:
        """AMD marks virtual memory as beta, so it is tried once before it is relied on."""
        supported = hip.hipDeviceAttribute_t.hipDeviceAttributeVirtualMemoryManagementSupported
        minimum = hip.hipMemAllocationGranularity_flags.hipMemAllocationGranularityMinimum
        try:
            if not _call(hip.hipDeviceGetAttribute, supported, self._index):
                return 0
            granule = max(_call(hip.hipMemGetAllocationGranularity, self._properties(), minimum), _SMALLEST_GRANULE)
            with ExitStack() as cleanup:
                self._map(self.reserve(granule, cleanup), granule, cleanup)
        except UnavailableError:
            return 0
        return granule

    def reserve(self, size: int, cleanup: ExitStack) -> int:
        address = int(_call(hip.hipMemAddressReserve, size, 0, None, 0))
        cleanup.callback(_call, hip.hipMemAddressFree, address, size)
        return address

    def map(self, parts: Sequence[range], cleanup: ExitStack) -> None:
        """Maps the parts in pieces of one size, since ROCm 7.2 refuses unequal mappings within a reservation."""
        piece_size = math.gcd(*map(len, parts))
        for part in parts:
            for address in range(part.start, part.stop, piece_size):
                self._map(address, piece_size, cleanup)
                if address != part.start:
                    self._seams.add(address)
                    cleanup.callback(self._seams.remove, address)

    def _map(self, address: int, size: int, cleanup: ExitStack) -> None:
        handle = _call(hip.hipMemCreate, size, self._properties(), 0)
        cleanup.callback(_call, hip.hipMemRelease, handle)
        _call(hip.hipMemMap, address, size, 0, handle, 0)
        cleanup.callback(_call, hip.hipMemUnmap, address, size)
        access = self._located(hip.hipMemAccessDesc())
        access.flags = hip.hipMemAccessFlags.hipMemAccessFlagsProtReadWrite
        _call(hip.hipMemSetAccess, address, size, access, 1)
        self._await_mapping(address)

    def _await_mapping(self, address: int) -> None:
        """hipMemMap does not report a failure, and on some cards a fresh mapping drops stores for milliseconds."""
        sent = np.arange(1, 9, dtype=np.uint8)
        received = np.zeros_like(sent)
        for _ in range(_MAPPING_TRIES):
            self.to_device(address, sent.ctypes.data, sent.nbytes)
            self.to_host(received.ctypes.data, address, sent.nbytes)
            if np.array_equal(sent, received):
                return
            time.sleep(_MAPPING_PAUSE_SECONDS)
        raise UnavailableError("freshly mapped GPU memory does not keep what is written to it; try --page-align none")

    def _properties(self) -> Any:
        properties = self._located(hip.hipMemAllocationProp())
        properties.type = hip.hipMemAllocationType.hipMemAllocationTypePinned
        return properties

    def _located(self, structure: Any) -> Any:
        structure.location.type = hip.hipMemLocationType.hipMemLocationTypeDevice
        structure.location.id = self._index
        return structure

    def event(self) -> Any:
        """Returns an event without a fence. By default, recording one writes the caches back, which is timed too."""
        return _call(hip.hipEventCreateWithFlags, _DISABLE_SYSTEM_FENCE)

    def record(self, event: Any) -> None:
        _call(hip.hipEventRecord, event, None)

    def elapsed_ms(self, start: Any, end: Any) -> float:
        _call(hip.hipEventSynchronize, end)
        return _call(hip.hipEventElapsedTime, start, end)


def _comgr_path() -> str:
    """Returns where ROCm's code object manager is, found as hip-python finds ROCm's other libraries."""
    return os.fsdecode(get_library_path("amd_comgr"))


def _fetch(unit: Any, what: str, spare: int = 0) -> bytes:
    """Returns the output of hiprtcGet<what>, in a buffer of the size that hiprtcGet<what>Size asks for."""
    data = bytearray(_call(getattr(hiprtc, f"hiprtcGet{what}Size"), unit) + spare)
    _call(getattr(hiprtc, f"hiprtcGet{what}"), unit, data)
    return bytes(data)
