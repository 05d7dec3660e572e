"""Taking turns on a device that several workers use: any number may verify at once, but a timing runs alone."""

import fcntl
import hashlib
import os
import platform
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core.cache import cache_folder
from ...core.errors import UnavailableError
from ...core.target import Target
from ...core.task import Task
from .status import SHARED_FOLDER_VARIABLE, Status, announce

_VISIBILITY_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
"""These change which GPU an index means."""


@contextmanager
def turn(task: Task, *, alone: bool) -> Iterator[None]:
    """Waits until the task may use its device, and holds that right for the body of the `with` statement.

    It uses file locks, because workers may belong to different processes of a cluster, and a lock ends with its holder.
    """
    if not task.options.shares_device:
        yield
        return
    announce(Status("waiting for the device"))
    name = _lock_name(task.target)
    with _lock_file(name) as device_lock:
        # A worker that waits to be alone holds the queue's lock, or a stream of others could keep it out for ever.
        with _lock_file(f"{name}.queue") as queue_lock:
            fcntl.flock(queue_lock, fcntl.LOCK_EX)
            fcntl.flock(device_lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield


def _lock_name(target: Target) -> str:
    """Returns a name that is the same for all workers that use one device of one machine."""
    visible = [os.environ.get(name) for name in _VISIBILITY_VARIABLES] if target.is_gpu else []
    identity = (platform.node(), target.name, visible)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


@contextmanager
def _lock_file(name: str) -> Iterator[int]:
    """Yields the descriptor of an empty file in the cache or, if that cannot be written, in the temporary folder."""
    try:
        descriptor = _open(cache_folder() / "turns" / name)
    except OSError:
        try:
            descriptor = _open(_shared_temporary_folder() / f"hipdriver-{os.getuid()}-{name}")
        except OSError as error:
            raise UnavailableError(
                f"workers take turns through a lock file, and cannot make one in {cache_folder()} "
                f"or in {_shared_temporary_folder()}: {error.strerror}"
            ) from None
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _shared_temporary_folder() -> Path:
    """Returns the temporary folder that all workers have in common. A worker's own TMPDIR is a private one inside."""
    return Path(os.environ.get(SHARED_FOLDER_VARIABLE) or tempfile.gettempdir())


def _open(path: Path) -> int:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
