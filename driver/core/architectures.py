"""The facts of each GPU architecture, in one table.

AMD's come from LLVM's AMDGPU back end, comgr's list of instruction sets and ROCm's GPU specifications. NVIDIA's come
from the architecture interface of libcu++.
"""

import re
from dataclasses import dataclass
from enum import Flag, StrEnum, auto

KIB = 1024


class Matrix(Flag):
    """The families of matrix instructions."""

    NONE = 0
    MFMA = auto()
    """AMD's matrix cores, for f32 and f16."""
    MFMA_BF16_1K = auto()
    MFMA_F64 = auto()
    MFMA_CDNA1 = auto()
    """The short forms for bf16 and i8, which gfx942 dropped."""
    MFMA_CDNA3 = auto()
    """The forms that take eight bytes of i8 or fp8 from each lane."""
    MFMA_XF32 = auto()
    MFMA_CDNA4 = auto()
    """The forms that take sixteen bytes from each lane, and the scaled ones."""
    WMMA = auto()
    """AMD's instructions for waves of 32. NVIDIA's wmma library is built on MMA."""
    WMMA_GFX11 = auto()
    WMMA_GFX12 = auto()
    MMA = auto()
    WGMMA = auto()
    TCGEN05 = auto()


class Fp8(StrEnum):
    """The 8-bit float format that the hardware converts and multiplies."""

    NONE = "none"
    FNUZ = "fnuz"
    """e4m3fnuz and e5m2fnuz, which have no infinity and no negative zero."""
    OCP = "ocp"
    """e4m3fn and e5m2."""


TALLEST_GRID = 65535
"""Blocks along y or z, on both vendors' GPUs."""


@dataclass(frozen=True)
class LaunchLimits:
    block: tuple[int, int, int]
    grid: tuple[int, int, int] = (2**31 - 1, TALLEST_GRID, TALLEST_GRID)
    block_threads: int = 1024
    threads_along_x: int | None = None
    """The most threads that the whole grid may have along x, where that is limited."""


AMD_LAUNCH = LaunchLimits(block=(1024, 1024, 1024), threads_along_x=2**32 - 1)
NVIDIA_LAUNCH = LaunchLimits(block=(1024, 1024, 64))


@dataclass(frozen=True)
class Architecture:
    wave: int
    shared_limit: int
    """Bytes of shared memory (LDS, on AMD) that one block can have, static and dynamic together."""
    matrix: Matrix
    fp8: Fp8
    launch: LaunchLimits
    has_short_fp8_sums: bool = False
    """Its matrix units keep 14 bits while they sum products of fp8. refs/fp8_units.py has the bound."""


_CDNA1 = Matrix.MFMA | Matrix.MFMA_CDNA1
_CDNA2 = _CDNA1 | Matrix.MFMA_BF16_1K | Matrix.MFMA_F64
_CDNA3 = Matrix.MFMA | Matrix.MFMA_BF16_1K | Matrix.MFMA_F64 | Matrix.MFMA_CDNA3

# The first pattern that matches the whole name decides. Each vendor's last rows are for the architectures that have no
# row of their own. Those are given no matrix instructions, and a real device reports its own shared memory.
_TABLE = {
    r"gfx908": Architecture(64, 64 * KIB, _CDNA1, Fp8.NONE, AMD_LAUNCH),
    r"gfx90a": Architecture(64, 64 * KIB, _CDNA2, Fp8.NONE, AMD_LAUNCH),
    r"gfx94[012]": Architecture(64, 64 * KIB, _CDNA3 | Matrix.MFMA_XF32, Fp8.FNUZ, AMD_LAUNCH),
    r"gfx9-4-generic": Architecture(64, 64 * KIB, _CDNA3, Fp8.NONE, AMD_LAUNCH),
    r"gfx950": Architecture(64, 160 * KIB, _CDNA3 | Matrix.MFMA_CDNA4, Fp8.OCP, AMD_LAUNCH),
    r"gfx10..|gfx10-[13]-generic": Architecture(32, 64 * KIB, Matrix.NONE, Fp8.NONE, AMD_LAUNCH),
    r"gfx11..|gfx11-generic": Architecture(32, 64 * KIB, Matrix.WMMA | Matrix.WMMA_GFX11, Fp8.NONE, AMD_LAUNCH),
    r"gfx125.|gfx12-5-generic": Architecture(32, 320 * KIB, Matrix.WMMA, Fp8.OCP, AMD_LAUNCH),
    r"gfx12..|gfx12-generic": Architecture(32, 64 * KIB, Matrix.WMMA | Matrix.WMMA_GFX12, Fp8.OCP, AMD_LAUNCH),
    r"gfx\w{3}|gfx9-generic": Architecture(64, 64 * KIB, Matrix.NONE, Fp8.NONE, AMD_LAUNCH),
    r"gfx.*": Architecture(32, 64 * KIB, Matrix.NONE, Fp8.NONE, AMD_LAUNCH),
    r"sm_75": Architecture(32, 64 * KIB, Matrix.MMA, Fp8.NONE, NVIDIA_LAUNCH),
    r"sm_8[07]": Architecture(32, 163 * KIB, Matrix.MMA, Fp8.NONE, NVIDIA_LAUNCH),
    r"sm_8[68]": Architecture(32, 99 * KIB, Matrix.MMA, Fp8.NONE, NVIDIA_LAUNCH),
    r"sm_89": Architecture(32, 99 * KIB, Matrix.MMA, Fp8.OCP, NVIDIA_LAUNCH, has_short_fp8_sums=True),
    r"sm_90": Architecture(32, 227 * KIB, Matrix.MMA | Matrix.WGMMA, Fp8.OCP, NVIDIA_LAUNCH, has_short_fp8_sums=True),
    r"sm_10[013]|sm_110": Architecture(32, 227 * KIB, Matrix.MMA | Matrix.TCGEN05, Fp8.OCP, NVIDIA_LAUNCH),
    r"sm_12[01]": Architecture(32, 99 * KIB, Matrix.MMA, Fp8.OCP, NVIDIA_LAUNCH),
    r"sm_.*": Architecture(32, 48 * KIB, Matrix.NONE, Fp8.NONE, NVIDIA_LAUNCH),
}


def architecture(name: str) -> Architecture:
    """Returns the facts of a name such as gfx942, gfx11-generic or sm_90, given without features or a suffix."""
    return next(facts for pattern, facts in _TABLE.items() if re.fullmatch(pattern, name))
