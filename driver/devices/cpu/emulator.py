"""The emulator's process and its memory. kernels/include/hipdriver/emulator/launch.h is the other end."""

import json
import mmap
import os
import signal
import struct
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from ...core.errors import UnavailableError
from ...core.plan import Launch
from ...core.signals import CRASH_SIGNALS, signal_name
from ...refs.dtypes import Array

PAGE = mmap.PAGESIZE
# These four are the same in launch.h and interface.h.
MEMORY_BASE = 2**45
MEMORY_SIZE = 2**44
MAX_RANGES = 4096
_SLOT_BYTES = 16

_GAP = 2**37
"""Between allocations: more than any 32-bit index can stray, so that it faults instead of hitting another buffer."""
_KEEP_BYTES = 2**25
"""Up to this much memory is kept from one case to the next, which spares small cases their page faults."""
_STAT_BLOCK_BYTES = 512

Reply: TypeAlias = Mapping[str, Any]
"""One line of JSON from the emulator. Its "event" says which other keys it has. Bytes come ahead, in pieces."""
Snapshot: TypeAlias = Mapping[int, Array]
"""The bytes of some stretches of memory, by their addresses."""


class Mode(IntEnum):
    FAST = 0
    LOCKSTEP = 1
    """The lanes of a wave are kept in step at volatile accesses."""
    SANITIZE = 2


class Trace(IntEnum):
    """What the emulator watches to tell whether a kernel only repeats itself. See repetition.h."""

    NONE = 0
    COMPARISONS = 1
    VALUES = 2


@dataclass(frozen=True)
class Request:
    """One launch, with all that `Launch` in launch.h holds."""

    library: Path
    launch: Launch
    arguments: Sequence[bytes]
    mode: Mode
    trace: Trace
    host_threads: int
    wave: int
    shared_poison: int
    stall_seconds: float
    """When no thread has finished in this much processor time, the emulator says "stalled" and goes on."""
    limit_seconds: float
    """When no thread has finished in this much processor time, the emulator says "timeout" and ends."""
    shared_span: int
    resets_globals: bool
    block_order: int
    shared_arrays: Sequence[Sequence[int]]
    buffers: Sequence[Sequence[int]]

    def encode(self, mapped: Sequence[range]) -> bytes:
        """Returns the bytes to send. `mapped` are the addresses that have memory behind them."""
        words = [self.mode, self.trace, self.host_threads, self.wave, self.shared_poison, self.launch.entry]
        words += [_milliseconds(self.stall_seconds), _milliseconds(self.limit_seconds)]
        words += [*self.launch.grid, *self.launch.block, self.shared_span, self.resets_globals, self.block_order]
        ranges = [(part.start, len(part)) for part in mapped]
        for rows in (ranges, self.shared_arrays, self.buffers):
            words.append(len(rows))
            for row in rows:
                words += row
        arguments = b"".join(argument + bytes(-len(argument) % _SLOT_BYTES) for argument in self.arguments)
        words.append(len(arguments) // _SLOT_BYTES)
        path = os.fsencode(self.library) + b"\0"
        return struct.pack(f"{len(words)}Q", *words) + arguments + struct.pack("Q", len(path)) + path


def _milliseconds(seconds: float) -> int:
    return int(min(seconds * 1000, 2**63))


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
        """Returns the first of `size` new addresses, of which those at the `mapped` offsets can be used."""
        start = self._next
        self._next += size - size % _GAP + 2 * _GAP
        self.mapped += [range(start + part.start, start + part.stop) for part in mapped if part]
        if self._next > MEMORY_BASE + MEMORY_SIZE or len(self.mapped) > MAX_RANGES:
            raise UnavailableError("the buffers are spread over more addresses than the emulator has")
        self._grow()
        return start

    def release(self) -> None:
        if os.fstat(self.fd).st_blocks * _STAT_BLOCK_BYTES > _KEEP_BYTES:
            os.ftruncate(self.fd, 0)
        self.mapped = []
        self._next = MEMORY_BASE + _GAP

    def write(self, address: int, data: Array) -> None:
        view = data.reshape(-1).view("u1")
        done = 0
        while done < len(view):
            done += os.pwritev(self.fd, [view[done:].data], address - MEMORY_BASE + done)

    def read(self, address: int, data: Array) -> None:
        view = data.reshape(-1).view("u1")
        done = 0
        while done < len(view):
            done += os.preadv(self.fd, [view[done:].data], address - MEMORY_BASE + done)

    def share(self, address: int, size: int) -> mmap.mmap:
        return mmap.mmap(self.fd, size, offset=address - MEMORY_BASE)

    def snapshot(self, parts: Sequence[range]) -> Snapshot:
        copies = {part.start: np.empty(len(part), np.uint8) for part in parts}
        for address, data in copies.items():
            self.read(address, data)
        return copies

    def restore(self, snapshot: Snapshot) -> None:
        for address, data in snapshot.items():
            self.write(address, data)

    def copy_from(self, other: "Memory") -> None:
        """Takes on the other memory's addresses and contents."""
        self.mapped = list(other.mapped)
        self._next = other._next
        self._grow()
        for part in self.mapped:
            self.restore(other.snapshot([part]))

    def close(self) -> None:
        os.close(self.fd)

    def _grow(self) -> None:
        size = self._next - MEMORY_BASE
        try:
            if os.fstat(self.fd).st_size < size:
                os.ftruncate(self.fd, size)
        except OSError as error:
            raise UnavailableError(
                f"the emulator keeps its memory in a very large sparse file, and cannot make it: {error.strerror}. "
                "Check 'ulimit -f'"
            ) from None


class Process:
    """A running emulator. It serves launches until one goes wrong, and then ends."""

    def __init__(self, executable: Path, memory: Memory) -> None:
        self._memory = memory
        self._is_ready = False
        reading, writing = os.pipe()
        self._replies: IO[bytes] = os.fdopen(reading, "rb")
        try:
            command = [str(executable), str(memory.fd), str(writing)]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=(memory.fd, writing), bufsize=0)
        except OSError as error:
            raise UnavailableError(f"cannot start the emulator, {executable}: {error.strerror}") from None
        finally:
            os.close(writing)

    def launch(self, request: Request) -> Iterator[Reply]:
        """Yields the replies: any number of "progress" and "stalled" events, and then one that says how it ended.

        Raises UnavailableError if something other than the kernel ends the process.
        """
        self._send(request.encode(self._memory.mapped))
        pieces: dict[str, bytes] = {}
        for line in self._replies:
            reply = json.loads(line.decode(errors="replace"))
            if reply["event"] == "ready":
                self._is_ready = True
            elif reply["event"] == "signal":
                raise _ended_by(reply["number"])
            elif reply["event"] == "piece":
                pieces[reply["key"]] = pieces.get(reply["key"], b"") + bytes.fromhex(reply["hex"])
            else:
                yield reply | pieces
        status = self._process.wait()
        if self._is_ready and -status in CRASH_SIGNALS:  # It handles these, unless a kernel has damaged it too badly.
            yield {"event": "crash", "text": signal.strsignal(-status)}
        elif status < 0:
            raise _ended_by(-status)
        else:
            raise UnavailableError(f"the emulator ended with status {status}, perhaps for want of memory")

    def close(self) -> None:
        with self._process, self._replies:
            self._process.kill()

    def _send(self, message: bytes) -> None:
        assert self._process.stdin
        try:
            while message:
                message = message[self._process.stdin.write(message) :]
        except BrokenPipeError:
            pass  # The emulator's last reply, or its exit status, says why.


def _ended_by(number: int) -> UnavailableError:
    if number == signal.SIGKILL:
        return UnavailableError("the emulator was killed from outside, perhaps for want of memory")
    return UnavailableError(f"the emulator was ended by {signal_name(number)}, which does not come from the kernel")
