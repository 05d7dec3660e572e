"""The emulator's process and its memory. kernels/include/hipdriver/emulator/launch.h is the other end."""

import json
import mmap
import os
import signal
import struct
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from ..core.errors import UnavailableError
from ..refs.dtypes import Array

PAGE = mmap.PAGESIZE
MEMORY_BASE, MEMORY_SIZE = 2**45, 2**44
MAX_RANGES = 4096
_GAP = 2**37
"""Between allocations: more than any 32-bit index can stray, so that it faults instead of hitting another buffer."""
_KEEP_BYTES = 2**25


class Memory:
    """A sparse file, in which an address's offset is its distance from MEMORY_BASE."""

    def __init__(self) -> None:
        try:
            self.fd = os.memfd_create("hipdriver")
        except (AttributeError, OSError) as error:
            raise UnavailableError(f"the cpu device needs Linux's memfd_create: {error}") from None
        self.mapped: list[range] = []
        self._next = MEMORY_BASE + _GAP

    def reserve(self, size: int, mapped: Sequence[range]) -> int:
        start, self._next = self._next, self._next + size - size % _GAP + 2 * _GAP
        self.mapped += [range(start + part.start, start + part.stop) for part in mapped if part]
        if self._next > MEMORY_BASE + MEMORY_SIZE or len(self.mapped) > MAX_RANGES:
            raise UnavailableError("the buffers are spread over more addresses than the emulator has")
        if os.fstat(self.fd).st_size < self._next - MEMORY_BASE:
            os.ftruncate(self.fd, self._next - MEMORY_BASE)
        return start

    def release(self) -> None:
        if os.fstat(self.fd).st_blocks * 512 > _KEEP_BYTES:
            os.ftruncate(self.fd, 0)
        self.mapped, self._next = [], MEMORY_BASE + _GAP

    def write(self, address: int, data: Array) -> None:
        view, done = data.reshape(-1).view("u1"), 0
        while done < len(view):
            done += os.pwritev(self.fd, [view[done:].data], address - MEMORY_BASE + done)

    def read(self, address: int, data: Array) -> None:
        view, done = data.reshape(-1).view("u1"), 0
        while done < len(view):
            done += os.preadv(self.fd, [view[done:].data], address - MEMORY_BASE + done)


class Process:
    """It serves launches until one goes wrong, and then ends."""

    def __init__(self, executable: Path, memory: Memory) -> None:
        reading, writing = os.pipe()
        self._replies: IO[bytes] = os.fdopen(reading, "rb")
        try:
            command = [str(executable), str(memory.fd), str(writing)]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=(memory.fd, writing), bufsize=0)
        except OSError as error:
            raise UnavailableError(f"cannot start the emulator, {executable}: {error.strerror}") from None
        finally:
            os.close(writing)

    def launch(
        self, head: Sequence[int], lists: Sequence[Sequence[Sequence[int]]], arguments: Sequence[bytes], library: Path
    ) -> Iterator[dict[str, Any]]:
        """Yields the replies: any number of progress events, and then one other."""
        words = [*head]
        for rows in lists:
            words += [len(rows), *(word for row in rows for word in row)]
        path = os.fsencode(library) + b"\0"
        request = struct.pack(f"{len(words) + 1}Q", *words, len(arguments))
        request += b"".join(argument.ljust(16, b"\0") for argument in arguments) + struct.pack("Q", len(path)) + path
        assert self._process.stdin
        try:
            while request:
                request = request[self._process.stdin.write(request) :]
        except BrokenPipeError:
            pass  # Its last reply, or its exit status, says why.
        for line in self._replies:
            yield json.loads(line.decode(errors="replace"))
        status = self._process.wait()
        if status in (-signal.SIGKILL, -signal.SIGTERM):
            raise UnavailableError("the emulator was killed from outside, perhaps for want of memory")
        yield {"event": "crash", "text": signal.strsignal(-status) if status < 0 else f"exit status {status}"}

    def close(self) -> None:
        with self._process, self._replies:
            self._process.kill()
