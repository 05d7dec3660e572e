"""What a worker reports while it works. If it dies or falls silent, its last status tells the driver whom to blame."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # A worker is started before NumPy is imported, and starting one needs this module.
    from ...core.buffer import Extent
    from ...core.task import Attempt

COMPILE_SECONDS = 300
"""How long one compilation may take."""
SHARED_FOLDER_VARIABLE = "_HIPDRIVER_SHARED_TMPDIR"
"""Tells a worker the temporary folder of its driver."""
_QUIET_SECONDS = 0.1
"""The shortest time between two statuses that are only for show."""


@dataclass(frozen=True)
class Status:
    phase: str
    fraction: float | None = None
    limit: float | None = None
    """Seconds of silence after which the worker is given up."""
    is_compiling: bool = False
    is_subject_running: bool = False
    """The subject has control, and could stall or end the worker."""
    is_subject_in_process: bool = False
    """Its own code runs in the worker, so a crash is its doing."""
    attempt: "Attempt | None" = None
    """The conditions of its launch, if that is one that is judged."""
    extents: Sequence["Extent"] = ()
    """Where that launch's buffers lie, for naming the one that a faulting address is near."""


class _Channel:
    """This worker's connection to its driver."""

    send: Callable[[Status], None] | None = None
    last_sent = 0.0
    is_time_limited = False
    """The last status had a limit, which only the next status lifts."""


def connect(send: Callable[[Status], None]) -> None:
    """Sets where statuses go. A worker calls this whenever it takes up a task."""
    _Channel.send = send
    _Channel.last_sent = time.monotonic()
    _Channel.is_time_limited = False


def announce(status: Status, *, optional: bool = False) -> None:
    """Sends a status to the driver. An optional one is only for show, and is dropped if another has just gone out."""
    if _Channel.send is None:
        return
    if optional and not _Channel.is_time_limited and time.monotonic() - _Channel.last_sent <= _QUIET_SECONDS:
        return
    _Channel.send(status)
    _Channel.is_time_limited = status.limit is not None
    _Channel.last_sent = time.monotonic()


def progress(phase: str) -> Callable[[float], None]:
    """Returns a function that announces what fraction of this phase is done."""
    return lambda fraction: announce(Status(phase, fraction), optional=True)
