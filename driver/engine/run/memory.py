"""Whether a problem fits, worked out before anything is allocated."""

from collections.abc import Sequence

from ...core.buffer import Buffer, Role
from ...core.errors import NoMemoryError
from ...core.host_memory import available_bytes
from ...core.target import Target
from ...core.text import bytes_text
from .placement import is_sparse

_SURELY_FITS = 128 * 2**20
"""Up to this many bytes, the host is not asked how much it has."""


def device_bytes(buffers: Sequence[Buffer]) -> int:
    """Returns the memory that the buffers take on the device."""
    total = 0
    for buffer in buffers:
        total += buffer.count * buffer.dtype.size if is_sparse(buffer) else buffer.nbytes
    return total


def host_bytes(buffers: Sequence[Buffer], target: Target) -> int:
    """Returns an estimate of the host memory that a case needs."""
    images = 2  # The one that is sent, and the one that is read back.
    if not target.is_gpu:
        images += 1  # The emulator's device memory is the host's too.
    total = images * device_bytes(buffers)
    for buffer in buffers:
        if buffer.role is not Role.SCRATCH:
            # The data, and a copy of twice the width (at least 8 bytes) while it is made or multiplied.
            total += buffer.count * (buffer.dtype.size + max(2 * buffer.dtype.size, 8))
    return total


def require_room(buffers: Sequence[Buffer], target: Target) -> None:
    """Raises NoMemoryError if the buffers do not fit on the device, or the case does not fit on the host."""
    on_device = device_bytes(buffers)
    if target.is_gpu and on_device > target.memory:
        raise NoMemoryError(
            f"the buffers need {bytes_text(on_device)} of memory, and {target.name} has {bytes_text(target.memory)}"
        )
    on_host = host_bytes(buffers, target)
    if on_host > _SURELY_FITS and on_host > (available := available_bytes()):
        raise NoMemoryError(
            f"this problem needs about {bytes_text(on_host)} of host memory, and {bytes_text(available)} is available"
        )
