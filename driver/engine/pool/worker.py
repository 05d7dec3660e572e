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
from typing import Any

from ...core.errors import DriverError, UnavailableError
from ...core.signals import signal_name
from ..run.status import SHARED_FOLDER_VARIABLE, Status

_ENVIRONMENT = {
    # The reference runs on our own threads, block by block.
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # malloc keeps the memory that it has, which spares each block of the reference its page faults.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
}
_LAST_WORDS_CHARACTERS = 2000
_POLL_SECONDS = 1.0


class WorkerLost(Exception):
    """A worker died, or was silent for too long and was ended."""

    def __init__(self, status: Status, code: int | None, last_words: str) -> None:
        """`code` is its exit status, negative for a signal, or None if it fell silent. `last_words` are its stderr."""
        super().__init__(last_words)
        self.status = status
        self.code = code
        self.last_words = last_words

    @property
    def how(self) -> str:
        """Text such as "SIGSEGV" or "status 1"."""
        if self.code is not None and self.code < 0:
            return signal_name(-self.code)
        return f"status {self.code}"


class Worker:
    """A worker process. It has a process group and a temporary folder of its own, and both go when it does."""

    def __init__(self) -> None:
        try:
            self._folder = Path(tempfile.mkdtemp(prefix="hipdriver-"))
        except OSError as error:
            raise UnavailableError(f"cannot make a temporary folder: {error.strerror}") from None
        try:
            self._start()
        except OSError as error:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise UnavailableError(f"cannot start a worker: {error.strerror}") from None
        self.is_alive = True

    def call(self, request: bytes, watch: Callable[[Status], None], limit: float | None = None) -> Any:
        """Returns the value of a pickled function and argument. `watch` is given each status that the worker announces.

        Raises the DriverError that the function raised, or WorkerLost.
        """
        status = Status("starting", limit=limit)
        # A worker that has died is noticed below, where its reply is awaited.
        with contextlib.suppress(OSError):
            self._connection.send_bytes(request)
        while True:
            try:
                if not self._wait_for_reply(status.limit):
                    raise self._lost(status, None)
                reply = self._connection.recv()
            except (EOFError, OSError):
                raise self._lost(status, self._process.wait()) from None
            if isinstance(reply, DriverError):
                raise reply
            if not isinstance(reply, Status):
                return reply
            status = reply
            # If progress cannot be shown, the work goes on without it.
            with contextlib.suppress(OSError):
                watch(status)

    def close(self) -> None:
        if not self.is_alive:
            return
        self.is_alive = False
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._lifeline)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        watched, self._lifeline = os.pipe()  # The worker ends when this pipe closes, however the driver ends.
        program = [sys.executable, "-P", "-m", f"{__package__}.worker_main"]
        folders = {"TMPDIR": str(self._folder), SHARED_FOLDER_VARIABLE: str(self._folder.parent)}
        with theirs, (self._folder / "stderr").open("wb") as errors:
            self._process = subprocess.Popen(
                [*program, str(theirs.fileno()), str(watched), str(self._folder)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # A kernel's printf must not get among the results.
                stderr=errors,
                pass_fds=(theirs.fileno(), watched),
                env={**os.environ, **_ENVIRONMENT, **folders},
                start_new_session=True,
            )
        os.close(watched)
        self._connection = Connection(ours.detach())

    def _wait_for_reply(self, limit: float | None) -> bool:
        """Returns whether the worker speaks within `limit` seconds.

        Time in which the worker or the driver is stopped, as by Ctrl-Z or a batch system, does not count.
        """
        if limit is None:
            return self._connection.poll(None)
        while limit > 0:
            if self._connection.poll(min(limit, _POLL_SECONDS)):
                return True
            if not self._is_stopped():
                limit -= _POLL_SECONDS
        return False

    def _is_stopped(self) -> bool:
        return os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None

    def _lost(self, status: Status, code: int | None) -> WorkerLost:
        """Ends the worker, and returns the exception that says what became of it."""
        last_words = ""
        with contextlib.suppress(OSError):
            last_words = (self._folder / "stderr").read_text(errors="replace")[-_LAST_WORDS_CHARACTERS:].strip()
        self.close()
        return WorkerLost(status, code, last_words)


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
    """Returns the worker that was started early, if it is still unused, or else starts one."""
    return _started_early.pop() if _started_early else Worker()
