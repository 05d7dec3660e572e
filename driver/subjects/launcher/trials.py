"""Calling a launcher with no device, to learn what it would do with a problem."""

import itertools
import struct
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ...core.errors import CompileError, UnsupportedError
from ...core.observation import Finding, Verdict
from ...core.operator import Operator
from ...core.plan import WORKSPACE, Argument, Launch, Plan
from ...core.subject import Obstacle, Refusal
from ...core.target import Target
from ...core.tensor_axes import TensorAxes, shown_tensors
from ...devices import arguments
from ...devices.host.addresses import Data
from ...devices.host.recorder import KernelInstance, Recorder
from ...devices.host.recording import Recording
from ...source.kernel import Kernel
from ...source.launcher import HostSide, LauncherSource, Macros, Passing
from ..kernel import binding
from .call import Call, ListArgument, Passed, TensorArgument
from .device_code import BYTE_TRANSFER, DeviceCode, chosen_instances, device_code
from .running import LauncherPlan, UncompiledPlan

_SECONDS = 2.0
_SECONDS_AFTER_A_HANG = 0.05
"""Only a worker's call can show a hang, and a battery makes hundreds of trials."""


@dataclass(frozen=True)
class Trial:
    answer: Plan | Refusal
    recording: Recording | None = None
    """None if the launcher was not called."""
    kernels: Sequence[KernelInstance] = ()


class Trials:
    def __init__(self, source: LauncherSource, target: Target) -> None:
        self.source = source
        self._target = target
        self._seconds = _SECONDS
        self._lock = threading.Lock()  # A battery is chosen on one thread while another shrinks a failure.
        self._host = lru_cache(16)(self._compile_host)
        self._device_code = lru_cache(64)(self._make_device_code)
        self._axes: dict[object, Mapping[str, TensorAxes]] = {}
        self.of: Callable[[Kernel, Operator], Trial] = lru_cache(4096)(self._try)
        """Returns the trial of a problem."""

    def _try(self, described: Kernel, problem: Operator) -> Trial:
        bound = binding.plan(described, problem)
        if isinstance(bound, Refusal):
            return Trial(bound)
        (entry,), macros = bound.program.entries, bound.program.macros
        with self._lock:
            host, recorder = self._host(entry, macros)
            if isinstance(recorder, CompileError):
                if self._target.is_gpu:
                    raise recorder
                return Trial(UncompiledPlan(contract=bound.contract, message=str(recorder)))
            call = self._call(host, described, problem, bound.launches[0].arguments)
            buffers = {buffer.name: (buffer, 0) for buffer in bound.buffers(problem)}
            try:
                recording, reason = call.make(recorder, buffers, self._seconds)
            except UnsupportedError as error:
                return Trial(Refusal(str(error), Obstacle.LIMIT))
        if isinstance(reason, Refusal):
            return Trial(reason, recording, recorder.kernels)
        if isinstance(reason, Finding) and reason.verdict is Verdict.HANG:
            self._seconds = _SECONDS_AFTER_A_HANG

        instances = chosen_instances(recorder.kernels, {launch.kernel for launch in recording.launches})
        code = self._device_code(entry, macros, instances)
        allocations = {pointer.region for step in recording.steps for pointer in step.pointers()}
        allocated = sum(region.size for region in allocations if not region.is_callers)
        plan = LauncherPlan(
            contract=bound.contract,
            program=code.program,
            launches=tuple(_launches(recording, recorder, host, code)),
            workspace=bound.workspace if WORKSPACE in call.bound_buffers() else allocated,
            align=bound.align,
            unemulated_code=code.arch_condition,
            call=call,
            code=code,
        )
        return Trial(plan, recording, recorder.kernels)

    def objections(self, described: Kernel, problem: Operator) -> Sequence[Refusal]:
        if declared := binding.objections(described, problem):
            return declared
        answer = self.of(described, problem).answer
        return [answer] if isinstance(answer, Refusal) and answer.obstacle is Obstacle.REFUSED else []

    def _compile_host(self, entry: str, macros: Macros) -> tuple[HostSide, Recorder | CompileError]:
        host = self.source.host_side(entry, macros)
        try:
            return host, Recorder(host.program, self._target)
        except CompileError as error:
            return host, error

    def _make_device_code(self, entry: str, macros: Macros, instances: tuple[KernelInstance, ...]) -> DeviceCode:
        host, _ = self._host(entry, macros)
        return device_code(self.source, host.program.label, host.code, macros, instances)

    def _call(self, host: HostSide, described: Kernel, problem: Operator, bound: tuple[Argument, ...]) -> Call:
        """`bound` has an argument for each parameter that is bound by name, and then one for each result."""

        def tensor(argument: Argument) -> TensorArgument:
            if argument.buffer in (None, WORKSPACE):
                return TensorArgument(argument.buffer, TensorAxes((0,)))
            return TensorArgument(argument.buffer, self.shown(described, problem)[argument.buffer or ""])

        waiting, list_lengths = iter(bound), iter(self.source.list_lengths)
        passed: list[Passed] = []
        for how in self.source.passing:
            if how is Passing.PLAIN:
                passed.append(next(waiting))
            elif how is Passing.LIST:
                passed.append(ListArgument(tuple(itertools.islice(waiting, next(list_lengths)))))
            else:
                passed.append(tensor(next(waiting)) if how is Passing.TENSOR else how)
        return Call(host.program, tuple(passed), tuple(map(tensor, waiting)), is_double=problem.dtype.part.size == 8)

    def shown(self, described: Kernel, problem: Operator) -> Mapping[str, TensorAxes]:
        """Returns the axes of each buffer as a tensor."""
        words = tuple(value for value in problem.fields().values() if isinstance(value, str | bool))
        key = (described.named, type(problem), words, tuple(len(buffer.shape) for buffer in problem.buffers()))
        if key not in self._axes:
            self._axes[key] = shown_tensors(problem, described.named, self.source.tensor_dims)
        return self._axes[key]


def _launches(recording: Recording, recorder: Recorder, host: HostSide, code: DeviceCode) -> Iterator[Launch]:
    """Yields the trial's launches, for the engine to size a battery by and for --verbose. Other work counts as one."""
    for step in recording.launches:
        instance = recorder.kernels[step.kernel]
        if (entry := code.entry_of(instance)) is not None:
            names = host.code.parameter_names[instance.declaration]
            described = [
                _argument(names[min(position, len(names) - 1)], kind, data)
                for position, (kind, data) in enumerate(zip(instance.kinds, step.arguments, strict=True))
            ]
            yield Launch(entry, step.grid, step.block, step.shared, tuple(described))
    if not recording.launches and (recording.steps or recording.is_unfinished):
        yield Launch(code.program.entries.index(BYTE_TRANSFER), (1, 1, 1), (1, 1, 1), 0, ())


def _argument(name: str, kind: str, data: Data) -> Argument:
    argument = Argument(name, "")
    if not kind.startswith("*"):
        value = arguments.unpack_value(data.content, kind)
        return replace(argument, value=value, text=f"{len(data.content)} bytes" if value is None else "")
    pointer = data.pointers.get(0)
    if pointer is None:
        (address,) = struct.unpack("Q", data.content)
        return replace(argument, text=f"{address:#x}, which is not on the device" if address else "")
    if pointer.region.is_callers:
        return replace(argument, buffer=pointer.region.name, offset=pointer.offset)
    return replace(argument, text=pointer.region.name, offset=pointer.offset)
