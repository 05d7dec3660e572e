"""Whether a problem fits, worked out before anything is allocated."""

import os
import re
import resource
from collections.abc import Sequence
from pathlib import Path

from ..core.buffer import Buffer
from ..core.errors import NoMemoryError
from ..core.target import Target
from ..core.text import bytes_text
from .placement import is_sparse

_SURELY_FITS = 2**27


def device_bytes(buffers: Sequence[Buffer]) -> int:
    return sum(buffer.count * buffer.dtype.size if is_sparse(buffer) else buffer.nbytes for buffer in buffers)


def host_bytes(buffers: Sequence[Buffer], target: Target) -> int:
    """The image that is sent and the one read back; the data, and a wider copy while it is made or multiplied."""
    data = sum(
        buffer.count * (buffer.dtype.size + 2 * max(buffer.dtype.size, 4))
        for buffer in buffers
        if buffer.name != "workspace"
    )
    return device_bytes(buffers) * (2 if target.is_gpu else 3) + data


def require_room(buffers: Sequence[Buffer], target: Target) -> None:
    on_device, on_host = device_bytes(buffers), host_bytes(buffers, target)
    if target.is_gpu and on_device > target.memory:
        raise NoMemoryError(
            f"the buffers need {bytes_text(on_device)} of memory, and {target.name} has {bytes_text(target.memory)}"
        )
    if on_host > _SURELY_FITS and on_host > (available := _available()):
        raise NoMemoryError(
            f"this problem needs about {bytes_text(on_host)} of host memory, and {bytes_text(available)} is available"
        )


def _available() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [int(kilobytes) * 1024 for kilobytes in re.findall(r"MemAvailable: *(\d+)", _read("/proc/meminfo"))]
    groups = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
    limits += [int(text) for text in map(_read, groups) if text.strip().isdigit()]
    limits += [limit for limit in resource.getrlimit(resource.RLIMIT_AS)[:1] if limit > 0]
    return min(limits)


def _read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""
