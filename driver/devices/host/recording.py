"""One call of a launcher: answering its calls of the runtime, and keeping the work that it asks for."""

import itertools
import math
import struct
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn, Protocol

from ...core.architectures import TALLEST_GRID
from ...core.observation import Finding, Verdict
from ...core.plan import MAX_LAUNCHES, Dim3
from ...core.subject import Obstacle, Refusal
from ...core.target import Target
from ..arguments import element_type
from ..diagnostics import describe_offset
from . import properties
from .addresses import AddressSpace, Pointer, Region
from .process import Request
from .steps import Conversion, KernelLaunch, Step, TensorView, Transfer
from .streams import DEFAULT_STREAM, GIVEN_STREAM, Ordering

# As in host/launch.h.
_SUCCESS = 0
_INVALID_VALUE = 1
_OUT_OF_MEMORY = 2
_INVALID_CONFIGURATION = 9

_MOST_HOST_BLOCKS = 16
_LOWEST_HOST_ADDRESS = 2**20
"""A smaller number in a pointer is a null pointer with an offset, or the handle of a stream."""


class DeviceSide(Protocol):
    """What only a device can answer."""

    def limits(self, kernel: int) -> tuple[int, int]:
        """Returns the most threads in a block, and the bytes of static shared memory."""

    def occupancy(self, kernel: int, threads: int, shared: int) -> int: ...
    def perform(self, steps: Sequence[Step]) -> None: ...
    def read(self, pointer: Pointer, size: int) -> bytes: ...


class Ended(Exception):
    """Ends a call before the launcher does, with what is held against the launcher or against the problem."""

    def __init__(self, reason: Finding | Refusal | None) -> None:
        super().__init__()
        self.reason = reason


@dataclass
class State:
    """What the runtime remembers from one call to the next."""

    memory: AddressSpace = field(default_factory=AddressSpace)
    non_blocking: set[int] = field(default_factory=set)
    allowed_shared: dict[int, int] = field(default_factory=dict)
    pinned: list[range] = field(default_factory=list)
    last_handle: int = GIVEN_STREAM
    kernel_parameters: list[tuple[str, ...]] = field(default_factory=list)
    """The types of each kernel's parameters, in the letters of arguments.py. No call changes them."""

    def copy(self) -> "State":
        return replace(
            self,
            memory=self.memory.copy(),
            non_blocking={*self.non_blocking},
            allowed_shared={**self.allowed_shared},
            pinned=[*self.pinned],
        )


@dataclass(frozen=True)
class ImpossibleLaunch:
    text: str
    is_too_tall: bool


class Recording:
    """A method named `on_VERB` answers the requests of that verb in kernels/include/hipdriver/host/."""

    def __init__(
        self, target: Target, state: State, device: DeviceSide | None, callers_stream: int | None, *, strict: bool
    ) -> None:
        """With no device, the call ends where the launcher first reads from it.

        Under `strict`, the default stream does not wait for the caller's, as with PyTorch's side streams.
        """
        self._target = target
        self._state = state
        self._device = device
        self._callers_stream = callers_stream
        self._last_error = _SUCCESS
        self._has_seen_error = False
        self._host_tensors: deque[tuple[range, str]] = deque(maxlen=_MOST_HOST_BLOCKS)
        """The addresses of the tensors that it made on the CPU, each with its place, the latest first."""
        state.memory.begin_call()
        state.non_blocking.discard(GIVEN_STREAM)
        if strict:
            state.non_blocking.add(GIVEN_STREAM)

        self.memory = state.memory
        self.ordering = Ordering(callers_stream, state.non_blocking)
        self.steps: list[Step] = []
        self.results: list[TensorView | None] = []
        """The tensors that the launcher returns."""
        self.failed_status = ""
        """The value that it returns, if that stands for a failure."""
        self.is_status_an_error = False
        """That value is one of the runtime's errors, and not just some number."""
        self.impossible: ImpossibleLaunch | None = None
        """A launch that no device would start, unless the launcher noticed and launched something else."""
        self.most_blocks = 0
        """In any launch that it asks for, possible or not."""
        self.is_unfinished = False
        """There is no device, and the launcher reads from it."""
        self.remarks: list[str] = []
        """What may explain a wrong result."""
        self.compared = b""
        """What its code compared, for `Recorder.comparisons`."""

    @property
    def launches(self) -> list[KernelLaunch]:
        return [step for step in self.steps if isinstance(step, KernelLaunch)]

    def answer(self, request: Request) -> bytes:
        """Returns the answer to a request. Raises Ended."""
        answer = getattr(self, f"on_{request.verb}")(request, *request.numbers) or _SUCCESS
        if isinstance(answer, bytes):
            return answer
        numbers = answer if isinstance(answer, tuple) else (answer,)
        return struct.pack(f"{len(numbers)}q", *numbers)

    def take_steps(self, steps: int) -> list[Step]:
        """Returns those of the steps that have not run yet, in the order in which to run them."""
        order = self.ordering.take(steps)
        for step in order:
            if (earlier := self.ordering.overtaken_by(step)) is not None:
                self._remark(f"Nothing makes {self.steps[step]} wait for {self.steps[earlier]}, so it may run first.")
        return [self.steps[step] for step in order]

    def _remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    def _add(self, step: Step, stream: int) -> None:
        if len(self.steps) == MAX_LAUNCHES:
            raise Ended(Refusal(f"it makes more than {MAX_LAUNCHES} launches, memsets and copies", Obstacle.LIMIT))
        self.steps.append(step)
        self.ordering.add_step(stream)

    # Launches

    def on_launch(self, request: Request, kernel: int, bound: int, shared: int, stream: int, *numbers: int) -> int:
        grid_x, grid_y, grid_z, block_x, block_y, block_z, *sizes = numbers
        grid, block = (grid_x, grid_y, grid_z), (block_x, block_y, block_z)
        self.most_blocks = max(self.most_blocks, math.prod(grid))
        if 0 in (*grid, *block):
            self._remark(f"The launch at {request.place} has no threads: its grid is {grid}, and its block {block}.")
        elif reason := self._impossibility(kernel, bound, grid, block, shared):
            is_too_tall = not self._impossibility(kernel, bound, _shortened(grid), block, shared)
            self.impossible = ImpossibleLaunch(f"the launch at {request.place} cannot start: {reason}", is_too_tall)
            self._has_seen_error = False
        else:
            if self._has_seen_error:
                self.impossible = None
            spans = itertools.pairwise(itertools.accumulate(sizes, initial=0))
            arguments = [self.memory.data(request.content[start:end]) for start, end in spans]
            launch = KernelLaunch(request.place, kernel, grid, block, shared, arguments)
            self._check_pointers(launch)
            self._add(launch, stream)
            return _SUCCESS
        self._last_error = _INVALID_CONFIGURATION
        return _INVALID_CONFIGURATION

    def _impossibility(self, kernel: int, bound: int, grid: Dim3, block: Dim3, shared: int) -> str:
        most_threads, static = self._limits(kernel, bound)
        if reason := self._target.refuses(grid, block, shared % 2**64 + static):
            return reason
        if math.prod(block) > most_threads:
            return (
                f"its blocks have {math.prod(block)} threads, "
                f"and the kernel's registers or __launch_bounds__ allow {most_threads}"
            )
        allowed = self._most_dynamic_shared(kernel, static)
        if shared > allowed:
            return (
                f"it has {shared} bytes of dynamic shared memory, and on NVIDIA's GPUs more than {allowed} "
                "must first be asked for with FuncSetAttribute"
            )
        return ""

    def _limits(self, kernel: int, bound: int) -> tuple[int, int]:
        block_threads = self._target.facts.launch.block_threads
        most_threads, static = self._device.limits(kernel) if self._device else (block_threads, 0)
        return min(most_threads, bound or block_threads), static

    def _most_dynamic_shared(self, kernel: int, static: int) -> int:
        usual = properties.default_shared_limit(self._target) - static
        return self._state.allowed_shared.get(kernel, usual) if self._target.vendor == "nvidia" else usual

    def _check_pointers(self, launch: KernelLaunch) -> None:
        for pointer in launch.pointers():
            if pointer.lost:
                self._remark(f"The launch at {launch.place} is given {pointer.region.name}, but {pointer.lost}.")
        kinds = self._state.kernel_parameters[launch.kernel]
        for position, (kind, argument) in enumerate(zip(kinds, launch.arguments, strict=True), start=1):
            for word in memoryview(argument.content[: len(argument.content) // 8 * 8]).cast("q"):
                if any(word in block for block in self._state.pinned):
                    raise Ended(unsupported("passes host memory to a kernel", launch.place))
                if memory := self._host_memory_at(word, is_pointer=kind.startswith("*")):
                    self._remark(f"Argument {position} of the launch at {launch.place} points to {memory}.")

    def _host_memory_at(self, word: int, *, is_pointer: bool) -> str:
        """Returns what an address on the host belongs to. Inside a struct, only a tensor's is recognised."""
        if place := next((place for block, place in self._host_tensors if word in block), ""):
            return f"the tensor of {place}, which is on the CPU. Give it a device, as x.options() does"
        return "the host's memory, which no kernel can reach" if is_pointer and word >= _LOWEST_HOST_ADDRESS else ""

    def on_last_error(self, request: Request, clears: int) -> int:
        error = self._last_error
        self._has_seen_error = self._has_seen_error or error != _SUCCESS
        if clears:
            self._last_error = _SUCCESS
        return error

    # Questions

    def on_device(self, request: Request) -> bytes:
        return properties.device_properties(self._target)

    def on_attributes(self, request: Request, kernel: int, bound: int) -> tuple[int, ...]:
        most_threads, static = self._limits(kernel, bound)
        return most_threads, self._most_dynamic_shared(kernel, static), static

    def on_allow_shared(self, request: Request, kernel: int, size: int) -> int:
        if size + self._limits(kernel, 0)[1] > self._target.shared_limit:
            self._last_error = _INVALID_VALUE
            return _INVALID_VALUE
        self._state.allowed_shared[kernel] = size
        return _SUCCESS

    def on_occupancy(self, request: Request, kernel: int, threads: int, shared: int) -> int:
        if self._device:
            return self._device.occupancy(kernel, threads, shared)
        return self._target.estimated_occupancy(threads, shared)

    # Memory

    def on_allocate(self, request: Request, size: int) -> tuple[int, int]:
        if size < 0:
            self._remark(f"The allocation at {request.place} fails: its size is {size} bytes.")
            self._last_error = _OUT_OF_MEMORY
            return _OUT_OF_MEMORY, 0
        if self.memory.is_full:
            raise Ended(unsupported("holds hundreds of allocations at once", request.place))
        return _SUCCESS, self.memory.add(Region(f"the allocation of {request.place}", size)) if size else 0

    def on_free(self, request: Request, address: int) -> None:
        if address == 0:
            return
        pointer = self._valid(address, 0, f"the free at {request.place}")
        if pointer.offset or pointer.region.is_callers:
            _fault(f"the free at {request.place} is given an address that the launcher did not allocate")
        pointer.region.lost = f"that was freed at {request.place}"
        pointer.region.contents = None

    def on_release(self, request: Request, address: int) -> None:
        if pointer := self.memory.pointer(address):
            pointer.region.is_released = True

    def on_pinned(self, request: Request, address: int, size: int) -> None:
        self._state.pinned = [*self._state.pinned[1 - _MOST_HOST_BLOCKS :], range(address, address + size)]

    def on_host_tensor(self, request: Request, address: int, size: int) -> None:
        self._host_tensors.appendleft((range(address, address + size), request.place))

    def on_symbol(self, request: Request, number: int, size: int) -> int:
        return self.memory.add(Region("a variable of the device", size, symbol=number))

    def on_fill(self, request: Request, to: int, pitch: int, width: int, height: int, stream: int, bits: int) -> None:
        if width and height:
            destination = self._valid(to, _span(pitch, width, height), f"the memset at {request.place}")
            self._add(Transfer(request.place, destination, pitch, width, height, bits), stream)

    def on_copy(self, request: Request, to: int, pitch: int, width: int, height: int, *numbers: int) -> None:
        stream, origin, source_pitch = numbers
        if width and height:
            destination = self._valid(to, _span(pitch, width, height), f"the copy at {request.place}")
            source = self._valid(origin, _span(source_pitch, width, height), f"the copy at {request.place}")
            self._add(Transfer(request.place, destination, pitch, width, height, source, source_pitch), stream)

    def on_upload(self, request: Request, to: int, stream: int) -> None:
        size = len(request.content)
        destination = self._valid(to, size, f"the copy at {request.place}")
        self._add(Transfer(request.place, destination, size, size, 1, self.memory.data(request.content), size), stream)

    def on_download(self, request: Request, origin: int, size: int, stream: int, has_arrived: int) -> bytes:
        source = self._valid(origin, size, f"the copy at {request.place}")
        if self._device is None:
            self.is_unfinished = True
            raise Ended(None)
        if not has_arrived:
            self._remark(f"The copy at {request.place} reaches the host only once the launcher waits for it.")
        self._device.perform(self.take_steps(self.ordering.ahead_in(stream)))
        return self._device.read(source, size)

    def on_convert(self, request: Request, *numbers: int) -> None:
        *tensors, stream = numbers
        half = len(tensors) // 2
        to, source = (self._tensor(part, f"the copy at {request.place}") for part in (tensors[:half], tensors[half:]))
        self._add(Conversion(request.place, to, source), stream)

    def _tensor(self, numbers: Sequence[int], what: str) -> TensorView:
        address, letter, *axes = numbers
        dtype = element_type(chr(letter))
        if dtype is None:
            raise Ended(Refusal(f"not checked: {what} has an element type that hipdriver lacks", Obstacle.LIMIT))
        shape, strides = tuple(axes[: len(axes) // 2]), tuple(axes[len(axes) // 2 :])
        size = TensorView(None, dtype, shape, strides).nbytes
        return TensorView(self._valid(address, size, what) if size else None, dtype, shape, strides)

    def _valid(self, address: int, size: int, what: str) -> Pointer:
        """Returns a pointer to so many bytes of device memory. If they are not all there, the launcher is at fault."""
        pointer = self.memory.pointer(address)
        if pointer is None:
            _fault(f"{what} is given {'an address that is not on the device' if address else 'a null pointer'}")
        if pointer.lost:
            _fault(f"{what} is given {pointer.region.name}, but {pointer.lost}")
        if size < 0 or not pointer.reaches(size):
            size %= 2**64
            last = pointer.offset if pointer.offset < 0 else pointer.offset + size
            where = describe_offset(last, pointer.region.size, pointer.region.name)
            _fault(f"{what}, of {size:,} bytes, reaches {where}")
        return pointer

    # Streams and events

    def on_callers_stream(self, request: Request) -> int:
        return self._callers_stream or DEFAULT_STREAM

    def on_new_event(self, request: Request) -> int:
        self._state.last_handle += 1
        return self._state.last_handle

    def on_new_stream(self, request: Request, is_non_blocking: int) -> int:
        stream = self.on_new_event(request)
        if is_non_blocking:
            self._state.non_blocking.add(stream)
        return stream

    def on_record_event(self, request: Request, event: int, stream: int) -> None:
        self.ordering.record_event(event, stream)

    def on_follow_event(self, request: Request, stream: int, event: int) -> None:
        self.ordering.follow_event(stream, event)

    def on_wait_for_stream(self, request: Request, stream: int) -> None:
        self.ordering.wait_for_stream(stream)

    def on_wait_for_event(self, request: Request, event: int) -> None:
        self.ordering.wait_for_event(event)

    def on_wait_for_device(self, request: Request, _: int) -> None:
        self.ordering.wait_for_device()

    # What the launcher returns

    def on_result(self, request: Request, *numbers: int) -> None:
        self.results.append(self._tensor(numbers, "the tensor that is returned") if numbers else None)

    def on_status(self, request: Request, value: int, is_bool: int, is_error: int) -> None:
        if bool(value) != bool(is_bool):
            self.failed_status = "false" if is_bool else f"the {'error' if is_error else 'status'} {value}"
            self.is_status_an_error = bool(is_error)
            self._remark(f"The launcher returned {self.failed_status}.")


def unsupported(what: str, place: str) -> Refusal:
    """Returns the refusal for something that a real runtime can do and ours cannot."""
    return Refusal(f"not checked: at {place} the launcher {what}", Obstacle.LIMIT)


def _fault(reason: str) -> NoReturn:
    raise Ended(Finding(Verdict.FAULT, reason))


def _span(pitch: int, width: int, height: int) -> int:
    return (height - 1) * pitch + width


def _shortened(grid: Dim3) -> Dim3:
    return grid[0], min(grid[1], TALLEST_GRID), min(grid[2], TALLEST_GRID)
