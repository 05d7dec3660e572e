"""NVIDIA's driver and NVRTC, through cuda-bindings."""

import ctypes
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from ...core.cache import own_headers
from ...core.errors import CompileError, NoMemoryError, UnavailableError
from ...core.observation import Cause, Finding, KernelFailure, Verdict
from ...core.plan import Dim3, Program
from ...core.target import Target, Version
from ..base import multiplies_fp8
from ..diagnostics import compile_error
from ..tensor_maps import TENSOR_MAP_BYTES, TiledTensor
from . import runtime_log
from .runtime import Compiled, Resources, Runtime, UnknownArchitectureError

try:
    from cuda import pathfinder
    from cuda.bindings import driver, nvrtc
except ImportError as error:
    raise UnavailableError(
        f"cuda-bindings is not installed; it comes with hipdriver's 'cuda' extra ({error})"
    ) from None

_FAULTS = {
    "CUDA_ERROR_ILLEGAL_ADDRESS": "an access outside every buffer",
    "CUDA_ERROR_MISALIGNED_ADDRESS": "a misaligned access",
    "CUDA_ERROR_INVALID_ADDRESS_SPACE": "an access to the wrong kind of memory",
    "CUDA_ERROR_ILLEGAL_INSTRUCTION": "an illegal instruction",
    "CUDA_ERROR_HARDWARE_STACK_ERROR": "a damaged stack",
    "CUDA_ERROR_INVALID_PC": "a jump to a bad address",
    "CUDA_ERROR_ASSERT": "an assertion failed",
    "CUDA_ERROR_LAUNCH_FAILED": "the kernel trapped",
}
_NO_PLACE = "This device does not tell where. With --device cpu --sanitize, the buffer and the line are named."
_TEXT_BYTES = 128
"""Room for a name that the driver writes."""
_REGISTER_BYTES = 4


def _call(function: Any, *arguments: Any) -> Any:
    """Returns the call's one output, or a list of them."""
    try:
        status, *outputs = function(*arguments)
    except RuntimeError as error:  # Raised when the library behind the bindings is missing.
        lacking = "NVRTC" if function.__name__.startswith("nvrtc") else "NVIDIA's driver (libcuda.so.1)"
        raise UnavailableError(f"{lacking} was not found, or is too old for {function.__name__}") from error
    _check(status, function.__name__)
    return outputs[0] if len(outputs) == 1 else outputs


def _failed_assertion() -> str | None:
    """Returns the line in which the driver named a failed assertion and its thread, if it printed one."""
    return next((line for line in runtime_log.read().splitlines() if "Assertion `" in line), None)


def _check(status: Any, call: str) -> None:
    if status.name in _FAULTS:
        detail = _NO_PLACE
        if status.name == "CUDA_ERROR_ASSERT":
            detail = _failed_assertion() or _NO_PLACE
        cause = Cause.MISALIGNED if status.name == "CUDA_ERROR_MISALIGNED_ADDRESS" else Cause.OTHER
        raise KernelFailure(Finding(Verdict.FAULT, f"{_FAULTS[status.name]} ({status.name})", (detail,), cause=cause))
    if status.name == "CUDA_ERROR_OUT_OF_MEMORY":
        raise NoMemoryError("the GPU has too little free memory for this problem")
    if status.value:
        raise UnavailableError(f"{call} failed with {status.name}")


def _text(buffer: bytes) -> str:
    """Returns the C string at the start of a buffer."""
    return buffer.split(b"\0")[0].decode()


def _driver_version() -> str:
    version = _call(driver.cuDriverGetVersion)  # 1000 * major + 10 * minor
    return f"CUDA {version // 1000}.{version % 1000 // 10}"


def _attribute(name: str, device: Any) -> int:
    return _call(driver.cuDeviceGetAttribute, getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), device)


class CudaRuntime(Runtime):
    def targets(self) -> list[Target]:
        _call(driver.cuInit, 0)
        targets = []
        for index in range(_call(driver.cuDeviceGetCount)):
            device = _call(driver.cuDeviceGet, index)
            major = _attribute("COMPUTE_CAPABILITY_MAJOR", device)
            minor = _attribute("COMPUTE_CAPABILITY_MINOR", device)
            target = Target(
                "cuda",
                f"sm_{major}{minor}",
                _attribute("WARP_SIZE", device),
                index,
                model=_text(_call(driver.cuDeviceGetName, _TEXT_BYTES, device)),
                shared_limit=_attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN", device),
                processors=_attribute("MULTIPROCESSOR_COUNT", device),
                memory=_call(driver.cuDeviceTotalMem, device),
                compiler=self.compiler(),
                driver=_driver_version(),
                toolkit=self.toolkit(),
            )
            targets.append(target)
        if not targets:
            raise UnavailableError("the driver finds no GPU")
        return targets

    def compiler(self) -> str:
        return "NVRTC {}.{}".format(*_call(nvrtc.nvrtcVersion))

    def toolkit(self) -> Version:
        major, minor = _call(nvrtc.nvrtcVersion)
        return major, minor, 0  # NVRTC does not tell its build number.

    def compile(self, source: str, program: Program, target: Target, *, as_ptx: bool = False) -> Compiled:
        """With `as_ptx`, the binary is PTX with line information. ptxas has still accepted it."""
        if target.sm not in _call(nvrtc.nvrtcGetSupportedArchs):
            raise UnknownArchitectureError(self.compiler(), target.arch)
        options = [f"--gpu-architecture={target.compiler_arch}", "-std=c++17", "-default-device", "-w"]
        options += ["-lineinfo"] if as_ptx else ["--ptxas-options=-v"]
        options += ["--no-cache"]  # We have our own, and from NVRTC's would come no report of registers.
        options += [f"-I{folder}" for folder in _include_folders()]
        try:
            return self._compile(source, program, options, as_ptx)
        except CompileError:
            if "cooperative_groups" not in program.source:
                raise
            return self._compile(source, program, [*options, "-DHIPDRIVER_NVIDIA_GROUPS"], as_ptx)

    def _compile(self, source: str, program: Program, options: Sequence[str], as_ptx: bool) -> Compiled:
        headers = {**own_headers(), "cub/cub.cuh": own_headers()["hipdriver/cub.h"]}
        headers |= dict.fromkeys(re.findall(r"#include <(hipcub/.*)>", source), '#include "hipdriver/hipcub.h"')
        names = [name.encode() for name in headers]
        texts = [text.encode() for text in headers.values()]
        entries = [entry.encode() for entry in program.entries]
        unit = _call(nvrtc.nvrtcCreateProgram, source.encode(errors="replace"), b"kernel.hip", len(names), texts, names)
        try:
            for entry in entries:
                _call(nvrtc.nvrtcAddNameExpression, unit, entry)
            (status,) = nvrtc.nvrtcCompileProgram(unit, len(options), [option.encode() for option in options])
            log = _fetch(unit, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            if status.value:
                raise compile_error(program, self.compiler(), log or status.name)
            symbols = [_call(nvrtc.nvrtcGetLoweredName, unit, entry).decode() for entry in entries]
            ptx = _fetch(unit, "PTX")
            binary = ptx if as_ptx else _fetch(unit, "CUBIN")
            return Compiled(binary, symbols, log, multiplies_fp8(ptx.decode(errors="replace")))
        finally:
            nvrtc.nvrtcDestroyProgram(unit)

    def resources(self, compiled: Compiled, symbol: str, target: Target, *, assembly: bool) -> Resources:
        # ptxas reports on one function after another.
        report = compiled.log.partition(f"Function properties for {symbol}\n")[2].partition("Compiling entry")[0]

        def number(words: str) -> int:
            match = re.search(rf"([0-9]+) {words}", report)
            return int(match[1]) if match else 0

        if not number("registers"):
            raise UnavailableError(f"{self.compiler()} did not report the registers of {symbol}")
        return Resources(
            registers=number("registers"),
            scalar_registers=None,
            spills=number("bytes spill stores") // _REGISTER_BYTES,
            shared_bytes=number("bytes smem"),
            scratch_bytes=number("bytes stack frame"),
            wave=target.wave,
            assembly=_disassemble(compiled.binary, symbol) if assembly else None,
        )

    def select(self, index: int) -> None:
        _call(driver.cuInit, 0)
        self._index = index
        self._device = _call(driver.cuDeviceGet, index)
        _call(driver.cuCtxSetCurrent, _call(driver.cuDevicePrimaryCtxRetain, self._device))

    def l2_size(self) -> int:
        return _attribute("L2_CACHE_SIZE", self._device)

    def load(self, binary: bytes, symbols: Sequence[str], cleanup: ExitStack) -> list[Any]:
        module = _call(driver.cuModuleLoadData, binary)
        cleanup.callback(_call, driver.cuModuleUnload, module)
        return [_call(driver.cuModuleGetFunction, module, symbol.encode()) for symbol in symbols]

    def limits(self, function: Any) -> tuple[int, int]:
        names = driver.CUfunction_attribute
        return (
            _call(driver.cuFuncGetAttribute, names.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function),
            _call(driver.cuFuncGetAttribute, names.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function),
        )

    def occupancy(self, function: Any, threads: int, shared: int) -> int:
        return _call(driver.cuOccupancyMaxActiveBlocksPerMultiprocessor, function, threads, shared)

    def allow_shared(self, function: Any, size: int) -> None:
        limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        _call(driver.cuFuncSetAttribute, function, limit, size)

    def launch(self, function: Any, grid: Dim3, block: Dim3, shared: int, arguments: int) -> None:
        _call(driver.cuLaunchKernel, function, *grid, *block, shared, 0, arguments, 0)

    def is_idle(self) -> bool:
        (status,) = driver.cuStreamQuery(0)
        if status.name == "CUDA_ERROR_NOT_READY":
            return False
        _check(status, "cuStreamQuery")
        return True

    def allocate(self, size: int) -> int:
        return int(_call(driver.cuMemAlloc, size))

    def free(self, address: int) -> None:
        _call(driver.cuMemFree, address)

    def allocate_pinned(self, size: int) -> int:
        return int(_call(driver.cuMemHostAlloc, size, driver.CU_MEMHOSTALLOC_DEVICEMAP))

    def to_device(self, address: int, host: int, size: int) -> None:
        _call(driver.cuMemcpyHtoD, address, host, size)

    def to_host(self, host: int, address: int, size: int) -> None:
        _call(driver.cuMemcpyDtoH, host, address, size)

    def copy(self, destination: int, source: int, size: int) -> None:
        _call(driver.cuMemcpyDtoDAsync, destination, source, size, 0)

    def granule(self) -> int:
        if not _attribute("VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED", self._device):
            return 0
        minimum = driver.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        return _call(driver.cuMemGetAllocationGranularity, self._properties(), minimum)

    def reserve(self, size: int, cleanup: ExitStack) -> int:
        address = int(_call(driver.cuMemAddressReserve, size, 0, 0, 0))
        cleanup.callback(_call, driver.cuMemAddressFree, address, size)
        return address

    def map(self, parts: Sequence[range], cleanup: ExitStack) -> None:
        for part in parts:
            self._map(part.start, len(part), cleanup)

    def _map(self, address: int, size: int, cleanup: ExitStack) -> None:
        handle = _call(driver.cuMemCreate, size, self._properties(), 0)
        cleanup.callback(_call, driver.cuMemRelease, handle)
        _call(driver.cuMemMap, address, size, 0, handle, 0)
        cleanup.callback(_call, driver.cuMemUnmap, address, size)
        access = self._located(driver.CUmemAccessDesc())
        access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        _call(driver.cuMemSetAccess, address, size, [access], 1)

    def _properties(self) -> Any:
        properties = self._located(driver.CUmemAllocationProp())
        properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        return properties

    def _located(self, structure: Any) -> Any:
        structure.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        structure.location.id = self._index
        return structure

    def tensor_map(self, tensor: TiledTensor) -> bytes:
        address, itemsize, sizes, strides, box = tensor
        status, encoded = driver.cuTensorMapEncodeTiled(
            getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_UINT{8 * min(itemsize, 8)}"),
            len(sizes),
            address,
            [driver.cuuint64_t(size) for size in sizes],
            [driver.cuuint64_t(stride) for stride in strides],
            [driver.cuuint32_t(size) for size in box],
            [driver.cuuint32_t(1) for _ in sizes],
            driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            driver.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B,
            driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
        if status.value or itemsize > 8:
            raise tensor.refusal()
        return ctypes.string_at(encoded.getPtr(), TENSOR_MAP_BYTES)

    def throttled_by(self) -> str:
        from . import nvml

        return nvml.throttled_by(_text(_call(driver.cuDeviceGetPCIBusId, _TEXT_BYTES, self._device)))

    def event(self) -> Any:
        return _call(driver.cuEventCreate, 0)

    def record(self, event: Any) -> None:
        _call(driver.cuEventRecord, event, 0)

    def elapsed_ms(self, start: Any, end: Any) -> float:
        return _call(driver.cuEventElapsedTime, start, end)


def _toolkit_folder() -> Path:
    """Returns where the CUDA toolkit is, if one is installed."""
    return Path(os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda")


@cache
def _include_folders() -> list[str]:
    """Returns the folders of NVIDIA's headers.

    They are split over several packages, and PyTorch installs only some. The toolkit comes last and supplies the rest,
    such as wmma's crt/mma.h.
    """
    runtime = pathfinder.find_nvidia_header_directory("cudart")
    if runtime is None:
        raise UnavailableError("CUDA's headers were not found; they come with hipdriver's 'cuda' extra")
    others = [pathfinder.find_nvidia_header_directory(package) for package in ("cccl", "nvcc")]
    toolkit = _toolkit_folder() / "include"
    return [runtime, *filter(None, others), str(toolkit), str(toolkit / "cccl")]


def _disassemble(binary: bytes, symbol: str) -> str | None:
    """Returns the kernel's instructions, or None if nvdisasm is not installed."""
    tool = shutil.which("nvdisasm") or shutil.which("nvdisasm", path=_toolkit_folder() / "bin")
    if tool is None:
        return None
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(binary)
        file.flush()
        listing = subprocess.run([tool, "--print-code", file.name], capture_output=True, text=True, check=False).stdout
    own = listing.partition(f".text.{symbol}:\n")[2].partition("//-----")[0]
    return "\n".join(line.strip() for line in own.splitlines() if line.strip()) or None


def _fetch(unit: Any, what: str) -> bytes:
    """Returns the output of nvrtcGet<what>, in a buffer of the size that nvrtcGet<what>Size asks for."""
    data = bytearray(_call(getattr(nvrtc, f"nvrtcGet{what}Size"), unit))
    _call(getattr(nvrtc, f"nvrtcGet{what}"), unit, data)
    return bytes(data)
