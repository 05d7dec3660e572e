"""A process that compiles and launches, so that the driver outlives whatever a kernel or a compiler does."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from ..core.errors import DriverError, UnavailableError
from .status import Status

A = TypeVar("A")
T = TypeVar("T")

# The reference runs on our own threads, block by block. malloc keeps what it has, sparing a page fault for every block.
_ENVIRONMENT = {
    **dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1"),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
}


class WorkerLost(Exception):
    def __init__(self, status: Status, code: int | None, last_words: str) -> None:
        """`code` is its exit status, negative for a signal, or None if it fell silent and was ended."""
        super().__init__(last_words)
        self.status, self.code, self.last_words = status, code, last_words

    @property
    def how(self) -> str:
        return f"status {self.code}" if self.code is None or self.code >= 0 else signal.Signals(-self.code).name


class Worker:
    """It has a process group and a temporary folder of its own, and both go when it does."""

    def __init__(self) -> None:
        try:
            self._folder = Path(tempfile.mkdtemp(prefix="hipdriver-"))
        except OSError as error:
            raise UnavailableError(f"cannot make a temporary folder: {error.strerror}") from None
        ours, theirs = socket.socketpair()
        watched, self._lifeline = os.pipe()
        program = [sys.executable, "-P", "-m", f"{__package__}.worker_main"]
        with theirs, (self._folder / "stderr").open("wb") as errors:
            self._process = subprocess.Popen(
                [*program, str(theirs.fileno()), str(watched), str(self._folder)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # A kernel's printf must not get among the results.
                stderr=errors,
                pass_fds=(theirs.fileno(), watched),
                env={**os.environ, **_ENVIRONMENT, "TMPDIR": str(self._folder)},
                start_new_session=True,
            )
        os.close(watched)
        self._connection = Connection(ours.detach())
        self.is_alive = True

    def call(
        self, function: Callable[[A], T], argument: A, watch: Callable[[Status], None], limit: float | None = None
    ) -> T:
        """Raises the DriverError that the function raised, or WorkerLost."""
        status = Status("starting", limit=limit)
        try:
            self._connection.send((function, argument))
            while self._connection.poll(status.limit):
                reply = self._connection.recv()
                if isinstance(reply, DriverError):
                    raise reply
                if not isinstance(reply, Status):
                    return reply
                status = reply
                watch(status)
            code = None
        except (EOFError, OSError):
            code = self._process.wait()
        last_words = ""
        with contextlib.suppress(OSError):
            last_words = (self._folder / "stderr").read_text(errors="replace")[-2000:].strip()
        self.close()
        raise WorkerLost(status, code, last_words)

    def close(self) -> None:
        if not self.is_alive:
            return
        self.is_alive = False
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._lifeline)
        shutil.rmtree(self._folder, ignore_errors=True)


_started_early: list[Worker] = []


@contextlib.contextmanager
def head_start() -> Iterator[None]:
    """Starts the first worker now, so that it does its imports while this process does its own."""
    with contextlib.suppress(UnavailableError):
        _started_early.append(Worker())
    try:
        yield
    finally:
        while _started_early:
            _started_early.pop().close()


def new_worker() -> Worker:
    return _started_early.pop() if _started_early else Worker()
