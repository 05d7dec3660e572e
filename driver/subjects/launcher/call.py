"""One call of a launcher on one problem: its arguments, and making it."""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ...core import per_axis
from ...core.buffer import Buffer, Role
from ...core.errors import InputError
from ...core.interface import Number
from ...core.observation import Finding
from ...core.plan import Argument, Program
from ...core.subject import Refusal
from ...core.tensor_axes import TensorAxes
from ...devices import arguments
from ...devices.host.addresses import Region
from ...devices.host.recorder import Recorder
from ...devices.host.recording import DeviceSide, Recording
from ...devices.host.streams import DEFAULT_STREAM, GIVEN_STREAM
from ...source.launcher import Passing

_PAGE_BYTES = 4096


@dataclass(frozen=True)
class TensorArgument:
    buffer: str | None
    """None for a tensor that is not there."""
    axes: TensorAxes
    seen_as: Buffer | None = None
    """The buffer whose axes those are, unless it is the workspace."""


@dataclass(frozen=True)
class ListArgument:
    numbers: tuple[Argument, ...]


Passed: TypeAlias = Argument | TensorArgument | ListArgument | Passing
"""One argument. A stream and a default argument need no more than their `Passing`."""


@dataclass(frozen=True)
class Call:
    host: Program
    arguments: tuple[Passed, ...]
    results: tuple[TensorArgument, ...]
    """The output that each tensor which it returns stands for."""
    is_double: bool
    """The problem is in f64."""

    def bound_buffers(self) -> list[str]:
        passed = (each for each in (*self.arguments, *self.results) if isinstance(each, Argument | TensorArgument))
        return [each.buffer for each in passed if each.buffer]

    def received_scalars(self, recorder: Recorder) -> dict[str, Number]:
        return {
            each.scalar: arguments.convert(self._narrowed(each, kind), kind)
            for each, kind in zip(self.arguments, recorder.parameters, strict=True)
            if isinstance(each, Argument) and each.scalar and isinstance(each.value, float | complex)
        }

    def make(
        self,
        recorder: Recorder,
        buffers: Mapping[str, tuple[Buffer, int]],
        seconds: float,
        device: DeviceSide | None = None,
        *,
        strict: bool = False,
    ) -> tuple[Recording, Finding | Refusal | None]:
        """Returns what the launcher asked for, and what its end says. Each buffer comes with its real address."""
        recording = recorder.new_recording(device, self._callers_stream(strict), strict=strict)
        placed = {}
        passed = (each for each in self.arguments if isinstance(each, Argument | TensorArgument))
        for name in dict.fromkeys(each.buffer for each in passed):
            if name:
                buffer, address = buffers[name]
                region = Region(name, buffer.nbytes, is_callers=True)
                placed[name] = buffer, recording.memory.add(region, address % _PAGE_BYTES)
        recording.remarks += self._short_lists()
        packed = [self._pack(*each, placed) for each in zip(self.arguments, recorder.parameters, strict=True)]
        reason = recorder.call(recording, packed, seconds)
        if isinstance(reason, Refusal) and (remark := next(self._short_lists(), "")):
            reason = replace(reason, text=f"{reason.text}. {remark}")
        return recording, reason

    def _short_lists(self) -> Iterator[str]:
        """Yields a remark on each list that has the number of only one spatial axis."""
        for each in self.arguments:
            if isinstance(each, ListArgument) and len(each.numbers) == 1:
                (number,) = each.numbers
                if stem := per_axis.stem_of(number.scalar or ""):
                    yield (
                        f"'{number.name}' is a list of one number, {number.scalar}. "
                        f"For one along each axis, say 'bind: {number.name} = {stem}'."
                    )

    def _callers_stream(self, strict: bool) -> int | None:
        """PyTorch's current stream is the default one in most programs, but a library cannot count on that."""
        if Passing.STREAM in self.arguments:
            return GIVEN_STREAM
        if any(isinstance(each, TensorArgument) for each in self.arguments):
            return GIVEN_STREAM if strict else DEFAULT_STREAM
        return None

    def _pack(self, argument: Passed, kind: str, placed: Mapping[str, tuple[Buffer, int]]) -> bytes:
        """Returns the bytes of one argument, as host/call.h reads them."""
        if isinstance(argument, Passing):
            return struct.pack("q", GIVEN_STREAM) if argument is Passing.STREAM else b""
        if isinstance(argument, ListArgument):
            return b"".join(self._pack_number(number, kind) for number in argument.numbers)
        if isinstance(argument, Argument) and argument.value is not None:
            return self._pack_number(argument, kind)
        if argument.buffer is None:
            return b""
        buffer, address = placed[argument.buffer]
        if isinstance(argument, TensorArgument):
            seen = argument.seen_as or buffer
            shape, strides = argument.axes.shape_in(seen), argument.axes.strides_in(seen)
            numbers = [address, ord(arguments.letter_of(buffer.dtype)), *shape, *strides]
            return struct.pack(f"{len(numbers)}q", *numbers)
        dtype = None if buffer.role is Role.SCRATCH else buffer.dtype
        return arguments.pack_pointer(argument, kind, (address + argument.offset) % 2**64, dtype)

    def _pack_number(self, argument: Argument, kind: str) -> bytes:
        if kind == "x":
            raise InputError(
                f"'{argument.name}' is a {argument.declared}, which cannot be made from a number. "
                "Fill it in a launcher of your own, which calls this one"
            )
        return arguments.pack_value(self._narrowed(argument, kind), kind)

    def _narrowed(self, argument: Argument, kind: str) -> Argument:
        """PyTorch passes every real number as a double, which a launcher for narrower data hands on as a float."""
        if kind != "d" or self.is_double or not isinstance(argument.value, float):
            return argument
        with np.errstate(over="ignore"):
            narrow = float(np.float32(argument.value))
        return replace(argument, value=narrow) if narrow and np.isfinite(narrow) else argument
