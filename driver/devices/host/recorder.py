"""A launcher, compiled for the host and ready to be called."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...core.coverage import Comparison
from ...core.errors import CompileError, InputError
from ...core.observation import Finding
from ...core.plan import Program
from ...core.subject import Refusal
from ...core.target import Target
from .. import elf
from ..code_map import map_of_library
from . import endings
from .building import build_launcher, build_recorder
from .process import Process, Request
from .recording import DeviceSide, Ended, Recording, State

SECONDS = 10
"""Of processor time, for one call."""
_SILENCE_FACTOR = 6
"""A launcher that uses no processor time, and so is waiting for something, gets this many times as long."""
_SHORTEST_SILENCE = 10

_TAG = re.compile(r"(?P<function>.*)::hipdriver_kernel_(?P<declaration>[0-9]+)\*")


@dataclass(frozen=True)
class KernelInstance:
    """A kernel that the launcher could launch, with its template arguments."""

    declaration: int
    """The number in its tag."""
    function: str
    """As a demangler spells it, with its parameters."""
    kinds: tuple[str, ...]
    """Its parameters' types, in the letters of arguments.py."""


class Recorder:
    def __init__(self, program: Program, target: Target) -> None:
        """`program` is the host's side. Raises InputError if it does not compile, or cannot be loaded."""
        self._program = program
        self._target = target
        self._library = build_launcher(program)
        self._process: Process | None = None
        self._state = State()
        self._instances: list[Request] = []
        self._spellings: dict[str, str] = {}
        self.parameters: tuple[str, ...] = ()
        """The launcher's parameters' types, in the letters of arguments.py."""
        self._start()

    @cached_property
    def kernels(self) -> list[KernelInstance]:
        instances = []
        for request in self._instances:
            match = _TAG.fullmatch(request.text)
            if match is None:
                raise CompileError(f"{self._program.label}: cannot tell which kernel {request.text} stands for")
            function = match["function"]
            for ours, usual in self._spellings.items():
                function = function.replace(ours, usual)
            instances.append(KernelInstance(int(match["declaration"]), function, _kinds(request)))
        return instances

    def comparisons(self, recording: Recording) -> dict[str, Comparison]:
        """Returns what the launcher's own code compared in a call that returned."""
        return map_of_library(self._library, self._program).comparisons(recording.compared)

    def forget(self) -> None:
        """Ends the launcher's process, and so all that it has kept from earlier calls."""
        if self._process:
            self._process.close()
        self._process = None

    def new_recording(self, device: DeviceSide | None, callers_stream: int | None, *, strict: bool) -> Recording:
        """Returns the recording for the next call. One with no device leaves no trace on later calls."""
        self._start()
        state = self._state if device else self._state.copy()
        return Recording(self._target, state, device, callers_stream, strict=strict)

    def call(self, recording: Recording, arguments: Sequence[bytes], seconds: float) -> Finding | Refusal | None:
        """Calls the launcher. Returns None if it ends as it should, or as far as a recording with no device can go."""
        process, self._process = self._start(), None  # It is kept only if it is known to be ready for another call.
        is_in_copy = recording.memory is not self._state.memory
        silence = max(seconds * _SILENCE_FACTOR, _SHORTEST_SILENCE)
        try:
            process.command([int(seconds * 1000), not is_in_copy, len(arguments)], arguments)
            try:
                end = self._serve(process, recording, silence)
                reason = endings.judge_end(end, recording, process.last_words(), self._library)
                is_ready = end.verb in ("done", "threw")
            except Ended as ended:
                process.dismiss()
                reason, is_ready = ended.reason, False
            if is_in_copy and process.close.alive:
                is_ready = process.next_request(silence).verb == "ready"
            if is_ready:
                self._process = process
            return reason
        finally:
            if self._process is None:
                process.close()

    def _start(self) -> Process:
        """Returns the process, with the library loaded and its static variables made."""
        if self._process is None:
            process = Process(build_recorder(), self._library)
            self._state, self._instances = State(), []
            recording = Recording(self._target, self._state, None, None, strict=False)
            process.command([SECONDS * 1000])
            try:
                end = self._serve(process, recording, SECONDS * _SILENCE_FACTOR)
            except Ended:
                end = Request("unsupported", "", (), b"")
            if end.verb == "unloadable":
                name = elf.demangle(end.text.split()[-1])
                raise CompileError(f"{self._program.label} needs {name}, which its files declare and do not define")
            if end.verb != "done" or recording.steps:
                raise InputError(
                    f"{self._program.label}: the initialiser of a global variable fails, or works on the device. "
                    f"{process.last_words()}".strip()
                )
            self._process = process
        return self._process

    def _serve(self, process: Process, recording: Recording, silence: float) -> Request:
        """Answers requests, and returns the one that ends the call."""
        while True:
            request = process.next_request(silence)
            if request.verb in (*endings.VERBS, "unloadable"):
                return request
            if request.verb == "compared":
                recording.compared = request.content
            elif request.verb == "kernel":
                process.answer(struct.pack("q", len(self._instances)))
                self._instances.append(request)
                self._state.kernel_parameters.append(_kinds(request))
            elif request.verb == "parameters":
                process.answer(b"")
                self.parameters = _kinds(request)
            elif request.verb == "spelling":
                process.answer(b"")
                usual, _, ours = request.text.partition(" ")
                self._spellings.setdefault(ours, usual)
            else:
                process.answer(recording.answer(request))


def _kinds(request: Request) -> tuple[str, ...]:
    return tuple(number.to_bytes(2).decode().strip() for number in request.numbers)
