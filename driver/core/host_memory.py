"""How much memory this process may still use."""

import contextlib
import resource
from pathlib import Path

_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
"""A container's limit, under cgroups version 2 and version 1."""


def available_bytes() -> int:
    """Returns the least of the host's available memory, its container's limit and this process's limit."""
    import psutil

    limits = [psutil.virtual_memory().available]
    for path in _CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # The file may be missing, or say "max".
            limits.append(int(path.read_text()))
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space != resource.RLIM_INFINITY:
        limits.append(address_space)
    return min(limits)
