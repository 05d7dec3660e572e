"""AMD's runtime and hiprtc, through hip-python 10."""

import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from ..core.errors import NoMemoryError, UnavailableError, UnsupportedError
from ..core.plan import Dim3, Program
from ..core.result import Finding, Verdict
from ..core.target import Target, Version
from . import code_object
from .base import KernelFailure
from .cache import own_headers
from .diagnostics import compile_error
from .gpu import Compiled, Resources, Runtime

try:
    from hip import hip, hiprtc
except ImportError as error:
    raise UnavailableError(f"hip-python is not installed; it exists for Linux on x86-64 ({error})") from None

# From ROCm 7 on. Before that a fault aborts the process, and the engine reads the runtime's last words instead.
_FAULTS = {
    "hipErrorIllegalAddress": "an access outside every buffer",
    "hipErrorAssert": "an assertion failed",
    "hipErrorLaunchFailure": "the kernel trapped",
}
_DISABLE_SYSTEM_FENCE = 0x20000000  # hipEventDisableSystemFence, which hip-python leaves out.


def _call(function: Any, *arguments: Any) -> Any:
    """Returns the call's one output, or a list of them."""
    try:
        status, *outputs = function(*arguments)
    except RuntimeError as error:
        library = re.search(r"lib\w+\.so", str(error))
        if "dlopen" in str(error) and not (library and f"{library[0]}: cannot open" in str(error)):
            raise UnavailableError(f"ROCm does not load: {error}") from None
        if "dlopen" in str(error) and library:
            raise UnavailableError(f"{library[0]} was not found: install ROCm, or set ROCM_PATH") from None
        raise UnavailableError(f"{function.__name__} is missing from this ROCm") from None
    except ValueError as error:
        raise UnavailableError(f"{function.__name__} gave a code that hip-python does not know: {error}") from None
    _check(status, function.__name__)
    return outputs[0] if len(outputs) == 1 else outputs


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
        names, texts = ([part.encode() for part in parts] for parts in (own_headers(), own_headers().values()))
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
                raise compile_error(
                    program, self.compiler(), re.sub(r"\S*/comgr-\w+/(include|input)/", "", log) or status.name
                )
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
        return Resources(
            registers=facts[".vgpr_count"],
            scalar_registers=facts[".sgpr_count"],
            spills=facts.get(".vgpr_spill_count", 0) + facts.get(".sgpr_spill_count", 0),
            shared_bytes=facts[".group_segment_fixed_size"],
            scratch_bytes=facts[".private_segment_fixed_size"],
            wave=facts[".wavefront_size"],
            assembly=code_object.disassemble(compiled.binary, symbol, target.arch) if assembly else None,
        )

    def select(self, index: int) -> None:
        _call(hip.hipInit, 0)
        _call(hip.hipSetDevice, index)
        self._index, self._binaries = index, list[bytes]()

    def l2_size(self) -> int:
        return _call(hip.hipDeviceGetAttribute, hip.hipDeviceAttribute_t.hipDeviceAttributeL2CacheSize, self._index)

    def load(self, binary: bytes, symbols: Sequence[str]) -> list[Any]:
        module = _call(hip.hipModuleLoadData, binary)
        self._binaries.append(binary)  # The runtime may read it again at the first launch.
        return [_call(hip.hipModuleGetFunction, module, symbol.encode()) for symbol in symbols]

    def limits(self, function: Any) -> tuple[int, int]:
        names = hip.hipFunction_attribute
        return (
            _call(hip.hipFuncGetAttribute, names.HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function),
            _call(hip.hipFuncGetAttribute, names.HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function),
        )

    def allow_shared(self, function: Any, size: int) -> None:
        """AMD's kernels may use all of the LDS without asking."""

    def launch(self, function: Any, grid: Dim3, block: Dim3, shared: int, arguments: int) -> None:
        (status,) = hip.hipModuleLaunchKernel(function, *grid, *block, shared, None, arguments, None)
        if status.name == "hipErrorLaunchFailure":  # Here it means a block that is refused, and no kernel has run.
            raise UnsupportedError(f"the runtime refuses to launch the kernel in blocks of {block}")
        _check(status, "hipModuleLaunchKernel")

    def is_idle(self) -> bool:
        (status,) = hip.hipStreamQuery(None)
        if status.name == "hipErrorNotReady":
            return False
        _check(status, "hipStreamQuery")
        return True

    def allocate(self, size: int) -> int:
        return int(_call(hip.hipMalloc, size))

    def free(self, address: int) -> None:
        _call(hip.hipFree, address)

    def allocate_pinned(self, size: int) -> int:
        return int(_call(hip.hipHostMalloc, size, hip.hipHostMallocMapped | hip.hipHostMallocCoherent))

    # A NumPy integer would be taken for a host buffer, hence int().
    def to_device(self, address: int, host: int, size: int) -> None:
        _call(hip.hipMemcpyHtoD, int(address), host, size)

    def to_host(self, host: int, address: int, size: int) -> None:
        _call(hip.hipMemcpyDtoH, host, int(address), size)

    def copy(self, destination: int, source: int, size: int) -> None:
        _call(hip.hipMemcpyDtoDAsync, int(destination), int(source), size, None)

    def granule(self) -> int:
        """AMD marks virtual memory as beta, so it is tried once before it is relied on."""
        supported = hip.hipDeviceAttribute_t.hipDeviceAttributeVirtualMemoryManagementSupported
        minimum = hip.hipMemAllocationGranularity_flags.hipMemAllocationGranularityMinimum
        try:
            if not _call(hip.hipDeviceGetAttribute, supported, self._index):
                return 0
            # hipMemSetAccess refuses some small sizes, and large granules let most reservations be used again.
            granule = max(_call(hip.hipMemGetAllocationGranularity, self._properties(), minimum), 2**21)
            with ExitStack() as cleanup:
                self.map(self.reserve(granule, cleanup), granule, cleanup)
        except UnavailableError:
            return 0
        return granule

    def reserve(self, size: int, cleanup: ExitStack) -> int:
        address = int(_call(hip.hipMemAddressReserve, size, 0, None, 0))
        cleanup.callback(_call, hip.hipMemAddressFree, address, size)
        return address

    def map(self, address: int, size: int, cleanup: ExitStack) -> None:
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
        sent, received = np.arange(1, 9, dtype=np.uint8), np.zeros(8, np.uint8)
        for _ in range(50):
            self.to_device(address, sent.ctypes.data, sent.nbytes)
            self.to_host(received.ctypes.data, address, sent.nbytes)
            if np.array_equal(sent, received):
                return
            time.sleep(0.002)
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
        """By default, recording one writes the caches back, which would be timed too."""
        return _call(hip.hipEventCreateWithFlags, _DISABLE_SYSTEM_FENCE)

    def record(self, event: Any) -> None:
        _call(hip.hipEventRecord, event, None)

    def elapsed_ms(self, start: Any, end: Any) -> float:
        _call(hip.hipEventSynchronize, end)
        return _call(hip.hipEventElapsedTime, start, end)


def _fetch(unit: Any, what: str, spare: int = 0) -> bytes:
    data = bytearray(_call(getattr(hiprtc, f"hiprtcGet{what}Size"), unit) + spare)
    _call(getattr(hiprtc, f"hiprtcGet{what}"), unit, data)
    return bytes(data)
