"""Taking turns on a device that several workers use: any number may verify at once, but a timing is alone."""

import fcntl
import hashlib
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.case import Case
from ..core.errors import UnavailableError
from ..devices.cache import cache_folder
from .status import Status, announce

_MASKS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


@contextmanager
def turn(case: Case, *, alone: bool) -> Iterator[None]:
    """File locks, because the workers may belong to different processes of a cluster. They end with their holder."""
    if not case.options.shares_device:
        yield
        return
    identity = (platform.node(), case.target.name, [os.environ.get(name) for name in _MASKS if case.target.is_gpu])
    path = cache_folder() / "turns" / hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    announce(Status("waiting for the device"))
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        door, room = path.with_suffix(".door").open("w"), path.open("w")
    except OSError as error:
        raise UnavailableError(f"workers take turns through {path.parent}, which fails: {error.strerror}") from None
    with room:
        with door:  # Whoever waits to be alone holds the door, or a stream of others could keep it out for ever.
            fcntl.flock(door, fcntl.LOCK_EX)
            fcntl.flock(room, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
