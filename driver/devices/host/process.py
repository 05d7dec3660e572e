"""The process in which a launcher runs. kernels/include/hipdriver/host/recorder.cpp is the other end."""

import os
import socket
import struct
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

from ...core.errors import UnavailableError

_HEAD = struct.Struct("5Q")
_NUMBER = struct.Struct("q")
_SHOWN_BYTES = 300


class Request(NamedTuple):
    """A call of the runtime, or the news that the launcher has ended."""

    verb: str
    place: str
    """As FILE:LINE."""
    numbers: tuple[int, ...]
    content: bytes

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")


class Process:
    def __init__(self, executable: Path, library: Path) -> None:
        self._socket, theirs = socket.socketpair()
        self._requests = self._socket.makefile("rb")
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115  # It is closed with the process.
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [executable, library, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=self._output,
                    stderr=self._output,
                    pass_fds=[theirs.fileno()],
                )
            except OSError as error:
                raise UnavailableError(f"cannot start the launcher's process, {executable}: {error.strerror}") from None
        self.close = weakref.finalize(self, _close, self._process, [self._requests, self._socket, self._output])

    def command(self, numbers: Sequence[int], arguments: Sequence[bytes] = ()) -> None:
        """Sends the numbers, and then each argument with its length."""
        os.ftruncate(self._output.fileno(), 0)
        self._send(b"".join([*map(_NUMBER.pack, numbers), *map(_with_length, arguments)]))

    def answer(self, content: bytes) -> None:
        self._send(_with_length(content))

    def dismiss(self) -> None:
        """Answers a request by ending the call."""
        self._send(_NUMBER.pack(-1))

    def next_request(self, seconds: float) -> Request:
        """Returns the next request. If the process ends or falls silent, it returns one that says so."""
        self._socket.settimeout(seconds)
        try:
            head = self._requests.read(_HEAD.size)
            if len(head) == _HEAD.size:
                line, *lengths = _HEAD.unpack(head)
                verb, file, numbers, content = map(self._requests.read, lengths)
                values = struct.unpack(f"{len(numbers) // _NUMBER.size}q", numbers)
                return Request(verb.decode(), f"{os.fsdecode(file)}:{line}", values, content)
        except TimeoutError:
            self.close()
            return Request("silent", "", (int(seconds),), b"")
        except ConnectionError:
            pass
        return Request("died", "", (self._process.wait(),), b"")

    def last_words(self) -> str:
        """Returns the last line that the launcher has printed in this call."""
        if self._output.closed:
            return ""
        size = os.fstat(self._output.fileno()).st_size
        text = os.pread(self._output.fileno(), _SHOWN_BYTES, max(size - _SHOWN_BYTES, 0)).decode(errors="replace")
        return text.strip().rpartition("\n")[2]

    def _send(self, message: bytes) -> None:
        try:
            self._socket.sendall(message)
        except ConnectionError:
            return  # The next request says how the process ended.


def _with_length(content: bytes) -> bytes:
    return _NUMBER.pack(len(content)) + content


def _close(process: subprocess.Popen[bytes], files: Sequence[IO[bytes] | socket.socket]) -> None:
    with process:
        process.kill()
    for file in files:
        file.close()
