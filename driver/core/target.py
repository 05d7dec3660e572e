"""What a kernel is compiled for and runs on."""

import math
import re
from dataclasses import dataclass, replace

from .errors import InputError

MAX_BLOCK_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)


@dataclass(frozen=True)
class Target:
    backend: str
    """cpu, cuda or hip."""
    arch: str
    """sm_90, gfx942 and the like. The emulator's is cpu, unless it stands in for one of AMD's."""
    wave: int
    index: int = 0
    model: str = ""
    shared_limit: int = 227 * 1024
    """Bytes of shared memory for one block."""
    processors: int = 4
    """Multiprocessors or compute units. The emulator claims a few, so that grids sized by them stay small."""
    memory: int = 0
    compiler: str = ""
    driver: str = ""
    """The versions of these two, for the record."""

    @property
    def is_gpu(self) -> bool:
        return self.backend != "cpu"

    @property
    def name(self) -> str:
        """As --device takes it."""
        return f"{self.backend}:{self.index}" if self.is_gpu else "cpu"

    @property
    def vendor(self) -> str:
        """Whose macros a kernel sees. The emulator poses as AMD at 64 lanes and as NVIDIA at 32."""
        return "amd" if self.arch.startswith("gfx") or self.wave == 64 else "nvidia"

    @property
    def sm(self) -> int:
        """NVIDIA's compute capability times ten, or 0."""
        return int(self.arch.removeprefix("sm_").rstrip("af")) if self.backend == "cuda" else 0

    def __str__(self) -> str:
        return (
            f"{self.name} ({self.model}, {self.arch})"
            if self.is_gpu
            else f"cpu (emulated{self._stands_for}, wave {self.wave})"
        )

    @property
    def _stands_for(self) -> str:
        return f" {self.arch}" * (self.arch != "cpu")

    def emulating(self, arch: str) -> "Target":
        """The emulator with an AMD architecture's macros, wave size and limits."""
        gpu = gpu_target(arch)
        return replace(self, arch=arch.split(":")[0], wave=gpu.wave, shared_limit=gpu.shared_limit)

    def flags(self) -> list[str]:
        emulated = ["--wave", str(self.wave)] if self.arch == "cpu" else ["--arch", self.arch]
        return ["--device", self.name, *emulated * (not self.is_gpu)]

    def macros(self) -> dict[str, str]:
        """The macros by which code tells targets apart, whether the compiler or we define them."""
        macros = {"HIPDRIVER": "1", "HIPDRIVER_WAVE": str(self.wave), "__HIPCC__": "1", "__HIP_DEVICE_COMPILE__": "1"}
        if self.vendor == "amd":
            macros |= {"__HIP_PLATFORM_AMD__": "1", "__AMDGCN_WAVEFRONT_SIZE": str(self.wave)}
            macros |= {"__AMDGCN_WAVEFRONT_SIZE__": str(self.wave)}
        else:
            macros |= {"__HIP_PLATFORM_NVIDIA__": "1", "__CUDACC__": "1"}
        if self.backend == "cuda":
            macros |= {"__CUDA_ARCH__": str(self.sm * 10), "__CUDACC_RTC__": "1", "__CUDACC_VER_MAJOR__": "13"}
        if self.arch.startswith("gfx"):
            family = self.arch.split(":")[0]
            macros |= {f"__{family}__": "1", f"__{family[:-2].upper()}__": "1", "__AMDGCN__": "1"}
        macros |= {"hip": {"__HIPCC_RTC__": "1"}, "cpu": {"HIPDRIVER_CPU": "1"}}.get(self.backend, {})
        return macros

    def refuses(self, grid: tuple[int, ...], block: tuple[int, ...], shared: int) -> str:
        """Why this launch is impossible here, or nothing."""
        if math.prod(block) > MAX_BLOCK_THREADS or any(map(int.__gt__, block, MAX_BLOCK)):
            return f"a block of {_shape(block)} threads is past the limit of {MAX_BLOCK_THREADS} (64 along z)"
        if any(map(int.__gt__, grid, MAX_GRID)):
            return f"a grid of {_shape(grid)} blocks is past the limit of {_shape(MAX_GRID)}"
        if self.arch.startswith("gfx") and grid[0] * block[0] >= 2**32:
            return f"{grid[0]} blocks of {block[0]} threads along x are past AMD's limit of 2^32 threads"
        if shared > self.shared_limit:
            return f"{shared} bytes of shared memory are past this device's {self.shared_limit}"
        return ""


def cpu_target(wave: int = 64, model: str = "", compiler: str = "") -> Target:
    return Target("cpu", "cpu", wave, model=model, compiler=compiler)


def gpu_target(arch: str) -> Target:
    """A typical GPU of this architecture, for compiling without one."""
    arch = arch.strip().lower()
    if re.fullmatch(r"sm_[0-9]{2,3}[af]?", arch):
        return Target("cuda", arch.rstrip("af"), 32, processors=132)
    if re.fullmatch(r"gfx[0-9]{1,3}[0-9a-f]{2}(:[a-z]{1,10}[+-]){0,3}", arch):
        is_narrow = len(arch.split(":")[0]) > len("gfx942")  # From gfx10 on.
        return Target("hip", arch, 32 if is_narrow else 64, shared_limit=64 * 1024, processors=104)
    raise InputError(f"{arch[:40]!r} is not an architecture, such as gfx942 or sm_90")


def _shape(sizes: tuple[int, ...]) -> str:
    return " x ".join(map(str, sizes))
