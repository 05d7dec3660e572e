"""What a kernel is compiled for and runs on."""

import math
import re
from dataclasses import dataclass, replace

from .architectures import AMD_LAUNCH, KIB, NVIDIA_LAUNCH, Architecture, Fp8, Matrix, architecture
from .errors import InputError

Version = tuple[int, int, int]

# The toolkits that we pose as where no real compiler says otherwise: the newest that the tests compile against.
CUDA_VERSION: Version = (13, 0, 88)
HIP_VERSION: Version = (7, 2, 53211)

PROCESSOR_THREADS = 2048
PROCESSOR_BLOCKS = 32
"""With the above, what one processor of a large GPU holds at once."""
NVIDIA_DEFAULT_SHARED_LIMIT = 48 * KIB
"""The shared memory that a kernel may use there without asking for more."""

_EMULATOR_SHARED_LIMIT = 227 * KIB  # Hopper's.
_FIRST_SM_WITH_SUFFIX = 90
_FIRST_SM_WITH_FAMILY = 100
_NVIDIA_NAME = re.compile(r"(?P<arch>sm_[0-9]{2,3})(?P<suffix>[af]?)")
_AMD_NAME = re.compile(r"gfx([0-9]{1,3}[0-9a-f]{2}|[0-9]{1,2}(-[0-9])?-generic)(:[a-z]{1,10}[+-]){0,3}")


@dataclass(frozen=True)
class Target:
    backend: str
    """cpu, cuda or hip."""
    arch: str
    """sm_90, gfx942 and the like. The emulator's is cpu, unless it stands in for a GPU."""
    wave: int
    index: int = 0
    model: str = ""
    shared_limit: int = _EMULATOR_SHARED_LIMIT
    """Bytes of shared memory for one block."""
    processors: int = 4
    """Multiprocessors or compute units. The emulator claims a few, so that grids sized by them stay small."""
    memory: int = 0
    compiler: str = ""
    """The compiler's name and version, for the record."""
    driver: str = ""
    """The driver's name and version, for the record."""
    toolkit: Version | None = None
    """The version of the vendor's compiler, if it has been asked."""
    whole_family: bool = False
    """Whether to compile for all of an NVIDIA family, as sm_100f does."""

    @property
    def is_gpu(self) -> bool:
        return self.backend != "cpu"

    @property
    def name(self) -> str:
        """The name that --device takes."""
        return f"{self.backend}:{self.index}" if self.is_gpu else "cpu"

    @property
    def vendor(self) -> str:
        """The vendor whose macros a kernel sees. The emulator poses as AMD at 64 lanes and as NVIDIA at 32."""
        return "amd" if self.arch.startswith("gfx") or self.wave == 64 else "nvidia"

    @property
    def sm(self) -> int:
        """NVIDIA's compute capability times ten, or 0."""
        return int(self.arch.removeprefix("sm_").rstrip("af")) if self.arch.startswith("sm_") else 0

    @property
    def runs_ptx(self) -> bool:
        """Whether it is the emulator standing in for an NVIDIA GPU, whose compiler then makes the code."""
        return not self.is_gpu and self.sm > 0

    @property
    def compiled_for(self) -> "Target":
        """The target as a kernel's source and its compiler see it."""
        return replace(self, backend="cuda") if self.runs_ptx else self

    @property
    def base_arch(self) -> str:
        """The architecture without AMD's feature settings, such as `:xnack-`."""
        return self.arch.split(":")[0]

    @property
    def compiler_arch(self) -> str:
        """The architecture as the vendor's compiler is given it. NVIDIA's suffix enables a GPU's own instructions."""
        if self.sm < _FIRST_SM_WITH_SUFFIX:
            return self.arch
        if self.whole_family and self.sm >= _FIRST_SM_WITH_FAMILY:
            return f"sm_{self.sm}f"
        return f"sm_{self.sm}a"

    @property
    def facts(self) -> Architecture:
        """The architecture's row of the table. An emulator that stands in for none has a row made for it."""
        if self.arch != "cpu":
            return architecture(self.base_arch)
        if self.vendor == "amd":
            launch = replace(AMD_LAUNCH, threads_along_x=None)
            return Architecture(self.wave, self.shared_limit, Matrix.MFMA | Matrix.MFMA_BF16_1K, Fp8.NONE, launch)
        return Architecture(self.wave, self.shared_limit, Matrix.NONE, Fp8.NONE, NVIDIA_LAUNCH)

    def __str__(self) -> str:
        if self.is_gpu:
            return f"{self.name} ({self.model}, {self.arch})"
        if self.arch == "cpu":
            return f"cpu (emulated, wave {self.wave})"
        return f"cpu (emulated {self.arch}, wave {self.wave})"

    def emulating(self, arch: str) -> "Target":
        """Returns the emulator with an architecture's macros, wave size and limits."""
        gpu = gpu_target(arch)
        return replace(self, arch=gpu.base_arch, wave=gpu.wave, shared_limit=gpu.shared_limit)

    def flags(self) -> list[str]:
        """Returns the command-line flags that choose this target."""
        if self.is_gpu:
            return ["--device", self.name]
        if self.arch == "cpu":
            return ["--device", "cpu", "--wave", str(self.wave)]
        return ["--device", "cpu", "--arch", self.arch]

    def macros(self) -> dict[str, str]:
        """Returns the macros by which code tells targets and toolkits apart, whether the compiler or we define them."""
        macros: dict[str, int] = {"HIPDRIVER": 1, "HIPDRIVER_WAVE": self.wave}
        if self.backend == "cpu":
            macros["HIPDRIVER_CPU"] = 1
        for family in self.facts.matrix:
            macros[f"HIPDRIVER_HAS_{family.name}"] = 1
        macros |= {"__HIPCC__": 1, "__HIP_DEVICE_COMPILE__": 1}
        macros |= self._amd_macros() if self.vendor == "amd" else self._nvidia_macros()
        macros |= self.version_macros()
        return {name: str(value) for name, value in macros.items()}

    def _amd_macros(self) -> dict[str, int]:
        macros = {
            "__HIP__": 1,
            "__HIP_PLATFORM_AMD__": 1,
            "__AMDGCN_WAVEFRONT_SIZE": self.wave,
            "__AMDGCN_WAVEFRONT_SIZE__": self.wave,
        }
        if self.backend == "hip":
            macros["__HIPCC_RTC__"] = 1
        if self.arch != "cpu":
            name = self.base_arch
            # Both gfx1100 and gfx11-generic belong to GFX11.
            generation = name.split("-")[0] if "-" in name else name[:-2]
            macros |= {"__AMDGCN__": 1, "__AMDGPU__": 1}
            macros[f"__{name.replace('-', '_')}__"] = 1
            macros[f"__{generation.upper()}__"] = 1
        return macros

    def _nvidia_macros(self) -> dict[str, int]:
        macros = {"__HIP_PLATFORM_NVIDIA__": 1, "__CUDACC__": 1}
        if self.backend == "cuda":
            macros |= {"__CUDACC_RTC__": 1, "__CUDA_ARCH__": self.sm * 10, "__CUDA_ARCH_LIST__": self.sm * 10}
        if self.sm >= _FIRST_SM_WITH_SUFFIX:
            macros["__CUDA_ARCH_FAMILY_SPECIFIC__"] = self.sm * 10
            if self.compiler_arch.endswith("a"):
                macros["__CUDA_ARCH_SPECIFIC__"] = self.sm * 10
                macros[f"__CUDA_ARCH_FEAT_SM{self.sm}_ALL"] = 1
        return macros

    def version_macros(self) -> dict[str, int]:
        """HIP has a version on both vendors' GPUs. CUDA has none on an AMD architecture.

        The plain emulator has both at either wave size, so that it never takes a branch meant for an old toolkit.
        """
        own = self.toolkit
        major, minor, patch = own if own and self.vendor == "amd" else HIP_VERSION
        macros = {
            "HIP_VERSION": major * 10**7 + minor * 10**5 + patch,
            "HIP_VERSION_MAJOR": major,
            "HIP_VERSION_MINOR": minor,
            "HIP_VERSION_PATCH": patch,
        }
        if self.backend != "cuda":
            macros["ROCM_VERSION"] = major * 10**4 + minor * 10**2
            macros |= {"ROCM_VERSION_MAJOR": major, "ROCM_VERSION_MINOR": minor, "ROCM_VERSION_PATCH": 0}
        if not self.arch.startswith("gfx"):
            major, minor, build = own if own and self.vendor == "nvidia" else CUDA_VERSION
            for name in ("CUDA_VERSION", "CUDART_VERSION", "__CUDART_API_VERSION"):
                macros[name] = major * 1000 + minor * 10
            macros |= {"__CUDACC_VER_MAJOR__": major, "__CUDACC_VER_MINOR__": minor, "__CUDACC_VER_BUILD__": build}
        return macros

    def estimated_occupancy(self, threads: int, shared: int) -> int:
        """Returns how many blocks a processor could hold at once, if registers were no limit."""
        return min(PROCESSOR_BLOCKS, PROCESSOR_THREADS // max(threads, 1), self.shared_limit // max(shared, 1))

    def refuses(self, grid: tuple[int, ...], block: tuple[int, ...], shared: int) -> str:
        """Returns why this launch is impossible here, or an empty string if it is possible."""
        limits = self.facts.launch
        if math.prod(block) > limits.block_threads:
            return f"a block of {_shape(block)} threads is past the limit of {limits.block_threads}"
        if _exceeds(block, limits.block):
            return f"a block of {_shape(block)} threads is past the limit of {limits.block[2]} along z"
        if _exceeds(grid, limits.grid):
            return f"a grid of {_shape(grid)} blocks is past the limit of {_shape(limits.grid)}"
        if limits.threads_along_x is not None and grid[0] * block[0] > limits.threads_along_x:
            return f"{grid[0]} blocks of {block[0]} threads along x are past AMD's limit of 2^32 threads"
        if shared > self.shared_limit:
            return f"{shared} bytes of shared memory are past this device's {self.shared_limit}"
        return ""


def cpu_target(wave: int = 64, model: str = "", compiler: str = "") -> Target:
    return Target("cpu", "cpu", wave, model=model, compiler=compiler)


def gpu_target(arch: str) -> Target:
    """Returns a typical GPU of this architecture, for compiling without one."""
    arch = arch.strip().lower()
    if match := _NVIDIA_NAME.fullmatch(arch):
        facts = architecture(match["arch"])
        return Target(
            "cuda",
            match["arch"],
            facts.wave,
            shared_limit=facts.shared_limit,
            processors=132,  # An H100's.
            whole_family=match["suffix"] == "f",
        )
    if _AMD_NAME.fullmatch(arch):
        facts = architecture(arch.split(":")[0])
        return Target("hip", arch, facts.wave, shared_limit=facts.shared_limit, processors=104)  # An MI210's.
    raise InputError(f"{arch[:40]!r} is not an architecture, such as gfx942 or sm_90")


def _exceeds(sizes: tuple[int, ...], limits: tuple[int, ...]) -> bool:
    return any(size > limit for size, limit in zip(sizes, limits, strict=False))


def _shape(sizes: tuple[int, ...]) -> str:
    return " x ".join(map(str, sizes))
