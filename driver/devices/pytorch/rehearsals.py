"""Calling a function on tensors that have no memory, to learn what it refuses, launches and returns.

That happens in a further process, so the driver never imports PyTorch. `rehearsal_main` is the other end.
"""

import atexit
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ...core.plan import Dim3
from ...core.python_function import PythonFunction
from ...core.returned import Returned
from ...core.target import Target
from .call import Call

_LOAD_SECONDS = 600
"""A file may build an extension as it is imported."""
_CALL_SECONDS = 20


class TritonLaunch(NamedTuple):
    kernel: str
    grid: Dim3
    threads: int
    build: str
    """Is the same for two launches only if one compilation serves both."""
    compile_seconds: float
    """An estimate from the kernel's size, and so the same on every machine."""


@dataclass(frozen=True)
class Rehearsal:
    """With the defaults, nothing could be learnt, and only a real call will tell."""

    refusal: str = ""
    is_finished: bool = False
    """It has returned, so the rest is all that it does."""
    launches: tuple[TritonLaunch, ...] = ()
    results: Mapping[Any, Returned | None] = field(default_factory=dict)
    """By position or by key."""
    has_computed: bool = False
    """It has used one of PyTorch's own operations."""
    configurations: int = 1
    """The most that one of its autotuned kernels has."""


class _Process:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        self._folder = tempfile.TemporaryDirectory(prefix="hipdriver-")
        hidden_gpus = dict.fromkeys(("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"), "-1")
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.rehearsal_main", str(theirs.fileno())],
                stdin=subprocess.PIPE,  # It ends when this closes, however the driver ends.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(),),
                env={**os.environ, **hidden_gpus, "TRITON_CACHE_DIR": self._folder.name, "OMP_NUM_THREADS": "1"},
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        atexit.register(self.close)

    def ask(self, request: tuple[Any, ...], seconds: float) -> Any:
        """Returns the answer. Raises OSError or EOFError if there is none in time."""
        self._connection.send((os.getcwd(), *request))
        if not self._connection.poll(seconds):
            raise TimeoutError
        return self._connection.recv()

    def close(self) -> None:
        atexit.unregister(self.close)
        with self._process, self._connection, self._folder:
            self._process.kill()


class Rehearsals:
    """One process serves every function, since importing PyTorch takes seconds."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # A battery is chosen on one thread while another shrinks a failure.
        self._process: _Process | None = None
        self._loaded: dict[tuple[PythonFunction, Target], bool | None] = {}
        self._given_up: set[PythonFunction] = set()
        self.rehearse: Callable[[PythonFunction, Target, Call], Rehearsal] = lru_cache(4096)(self._rehearse)

    def defines_kernels(self, function: PythonFunction, gpu: Target) -> bool | None:
        """Returns whether loading the function defines any Triton kernel, or None if it cannot be loaded here."""
        with self._lock:
            if (function, gpu) not in self._loaded:
                self._loaded[function, gpu] = self._ask(function, gpu, None, _LOAD_SECONDS)
            return self._loaded[function, gpu]

    def _rehearse(self, function: PythonFunction, gpu: Target, call: Call) -> Rehearsal:
        if self.defines_kernels(function, gpu) is None:
            return Rehearsal()
        with self._lock:
            return self._ask(function, gpu, call, _CALL_SECONDS) or Rehearsal()

    def _ask(self, function: PythonFunction, gpu: Target, call: Call | None, seconds: float) -> Any:
        """Returns None for a function that has stalled or ended the process. Only a worker's call can blame it."""
        if function in self._given_up:
            return None
        process, self._process = self._process, None  # It is kept only if it answers.
        try:
            process = process or _Process()
            answer = process.ask((function, gpu, call), seconds)
            self._process = process
        except (OSError, EOFError):
            self._given_up.add(function)
            return None
        finally:
            if process and not self._process:
                with contextlib.suppress(OSError):
                    process.close()
        return answer


REHEARSALS = Rehearsals()
