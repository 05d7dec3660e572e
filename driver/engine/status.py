"""What a worker says while it works. The last word before it dies or falls silent tells the driver whom to blame."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # A worker is started before NumPy is imported, and starting one needs this module.
    from ..core.case import Options
    from ..devices.base import Extent

COMPILE_SECONDS = 300
_QUIET_SECONDS = 0.1


@dataclass(frozen=True)
class Status:
    phase: str
    fraction: float | None = None
    limit: float | None = None
    """Seconds of silence after which the worker is given up."""
    options: "Options | None" = None
    """Given while a kernel runs on a GPU: those that repeat this launch."""
    extents: Sequence["Extent"] = ()


class _Channel:
    send: Callable[[Status], None] | None = None
    last = 0.0


def connect(send: Callable[[Status], None]) -> None:
    """Called as a worker takes up a task."""
    _Channel.send, _Channel.last = send, time.monotonic()


def announce(status: Status, *, optional: bool = False) -> None:
    """An optional status is only for show, and is dropped if another went out a moment ago."""
    if _Channel.send and (not optional or time.monotonic() - _Channel.last > _QUIET_SECONDS):
        _Channel.send(status)
        _Channel.last = time.monotonic()


def progress(phase: str) -> Callable[[float], None]:
    return lambda fraction: announce(Status(phase, fraction), optional=True)
