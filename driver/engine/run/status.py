"""What a worker reports while it works. If it dies or falls silent, its last status tells the driver whom to blame."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # A worker is started before NumPy is imported, and starting one needs this module.
    from ...core.case import Options
    from ...devices.base import Extent

COMPILE_SECONDS = 300
"""How long one compilation may take."""
_QUIET_SECONDS = 0.1
"""The shortest time between two statuses that are only for show."""


@dataclass(frozen=True)
class Status:
    phase: str
    fraction: float | None = None
    limit: float | None = None
    """Seconds of silence after which the worker is given up."""
    options: "Options | None" = None
    """The options that repeat this launch. They are given only while a kernel runs on a GPU."""
    extents: Sequence["Extent"] = ()
    """Where that launch's buffers lie, for naming the one that a faulting address is near."""


class _Channel:
    """This worker's connection to its driver."""

    send: Callable[[Status], None] | None = None
    last_sent = 0.0


def connect(send: Callable[[Status], None]) -> None:
    """Sets where statuses go. A worker calls this whenever it takes up a task."""
    _Channel.send = send
    _Channel.last_sent = time.monotonic()


def announce(status: Status, *, optional: bool = False) -> None:
    """Sends a status to the driver. An optional one is only for show, and is dropped if another has just gone out."""
    if _Channel.send is None:
        return
    if optional and time.monotonic() - _Channel.last_sent <= _QUIET_SECONDS:
        return
    _Channel.send(status)
    _Channel.last_sent = time.monotonic()


def progress(phase: str) -> Callable[[float], None]:
    """Returns a function that announces what fraction of this phase is done."""
    return lambda fraction: announce(Status(phase, fraction), optional=True)
