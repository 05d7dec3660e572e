"""What a launcher is told when it asks about the device."""

import re
import struct

from ...core.target import NVIDIA_DEFAULT_SHARED_LIMIT, PROCESSOR_BLOCKS, PROCESSOR_THREADS, Target

_REGISTERS = 65536
_EMULATED_MEMORY = 2**34
_CONSTANT_MEMORY = 2**16
_L2_CACHE, _BUS_WIDTH, _CLOCK, _MEMORY_CLOCK = 50 * 2**20, 5120, 1_980_000, 2_619_000
"""An H100's, in bytes, bits and kHz. Every device answers with these, which only tune a launcher or feed its log."""
_EMULATED_ARCH = {"nvidia": "sm_90", "amd": "gfx90a"}
"""The GPUs that the emulator is most like, when it stands in for none."""


def default_shared_limit(target: Target) -> int:
    return NVIDIA_DEFAULT_SHARED_LIMIT if target.vendor == "nvidia" else target.shared_limit


def device_properties(target: Target) -> bytes:
    """Returns the values of `Attribute` in host/runtime.h, and then the architecture's name."""
    arch = _EMULATED_ARCH[target.vendor] if target.arch == "cpu" else target.arch
    version = re.match(r"sm_([0-9]+)([0-9])|gfx([0-9]+)([0-9a-f])[0-9a-f]\b|gfx([0-9]+)()", arch)
    assert version
    major, minor = (part for part in version.groups() if part is not None)
    launch = target.facts.launch
    values = [target.processors, target.wave, int(major), int(minor or "0", 16)]
    values += [launch.block_threads, PROCESSOR_THREADS, PROCESSOR_BLOCKS]
    values += [default_shared_limit(target), target.shared_limit, target.shared_limit, _REGISTERS]
    values += [*launch.block, *(min(size, 2**31 - 1) for size in launch.grid), target.memory or _EMULATED_MEMORY]
    values.append(0)  # There are no cooperative launches.
    values += [_L2_CACHE, _BUS_WIDTH, _CLOCK, _MEMORY_CLOCK, _CONSTANT_MEMORY]
    versions = target.version_macros()
    values += [versions.get("CUDART_VERSION", 0), versions["HIP_VERSION"]]
    return struct.pack(f"{len(values)}q", *values) + arch.encode() + b"\0"
