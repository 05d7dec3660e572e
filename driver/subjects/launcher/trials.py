"""Calling a launcher with no device, to learn what it would do with a problem."""

import itertools
import struct
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from ...core.errors import CompileError, UnsupportedError
from ...core.interface import Interface
from ...core.observation import Finding, Verdict
from ...core.operator import Operator
from ...core.plan import WORKSPACE, Argument, Launch
from ...core.returned import Returned
from ...core.subject import Obstacle, Refusal
from ...core.target import Target
from ...core.tensor_axes import TensorAxes
from ...devices import arguments
from ...devices.host.addresses import Data
from ...devices.host.recorder import KernelInstance, Recorder
from ...devices.host.recording import Recording
from ...source.kernel import Kernel
from ...source.launcher import HostSide, LauncherSource, Macros, Passing
from ..called.trials import Accepted, Trial, Trials
from ..kernel import binding
from .call import Call, ListArgument, Passed, TensorArgument
from .device_code import BYTE_TRANSFER, DeviceCode, chosen_instances, device_code
from .running import LauncherPlan, UncompiledPlan

_SECONDS = 2.0
_SECONDS_AFTER_A_HANG = 0.05
"""Only a worker's call can show a hang, and a battery makes hundreds of trials."""


@dataclass(frozen=True)
class LauncherTrial(Trial):
    recording: Recording | None = None
    """None if the launcher was not called."""
    kernels: Sequence[KernelInstance] = ()


class LauncherTrials(Trials):
    source: LauncherSource

    def __init__(self, source: LauncherSource, target: Target) -> None:
        super().__init__(source)
        self._target = target
        self._seconds = _SECONDS
        self._lock = threading.Lock()  # A battery is chosen on one thread while another shrinks a failure.
        self._host = lru_cache(16)(self._compile_host)
        self._device_code = lru_cache(64)(self._make_device_code)

    def with_line(self, line: str) -> Trials:
        return LauncherTrials(self.source.with_line(line), self._target)

    def with_types_taken(self, described: Kernel, accepted: Accepted) -> Kernel:
        if not self.source.has_open_types:
            return described
        return replace(described, variants=tuple(_types_taken(described, accepted)) or described.variants)

    def _try(self, described: Kernel, problem: Operator) -> Trial:
        bound = binding.plan(described, problem)
        if isinstance(bound, Refusal):
            return LauncherTrial(bound)
        (entry,), macros = bound.program.entries, bound.program.macros
        with self._lock:
            host, recorder = self._host(entry, macros)
            if isinstance(recorder, CompileError):
                if self._target.is_gpu:
                    raise recorder
                return LauncherTrial(UncompiledPlan(contract=bound.contract, message=str(recorder)))
            call = self._call(host, described, problem, bound.launches[0].arguments)
            buffers = {buffer.name: (buffer, 0) for buffer in bound.buffers(problem)}
            try:
                recording, reason = call.make(recorder, buffers, self._seconds)
            except UnsupportedError as error:
                return LauncherTrial(Refusal(str(error), Obstacle.LIMIT))
        if isinstance(reason, Refusal):
            return LauncherTrial(reason, recording=recording, kernels=recorder.kernels)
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
        compared = partial(recorder.comparisons, recording)
        return LauncherTrial(plan, _returned(recording), recording.most_blocks, compared, recording, recorder.kernels)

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
            if argument.buffer is None or argument.buffer == WORKSPACE:
                return TensorArgument(argument.buffer, TensorAxes((0,)))
            seen_as, axes = self.shown(described, problem)[argument.buffer]
            return TensorArgument(argument.buffer, axes, seen_as)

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


def _returned(recording: Recording) -> list[Returned | None]:
    return [
        Returned(each.shape, each.dtype, bool(each.first and each.first.region.is_callers)) if each else None
        for each in (() if recording.is_unfinished else recording.results)
    ]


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


def _types_taken(described: Kernel, trials_by_type: Accepted) -> Iterator[Interface]:
    """Yields the interfaces that the launcher takes.

    One that refuses some type is held to all the others. One that never looks at types takes a tensor as whatever its
    kernel does, so it is given only the types that its kernels' pointers have, and one type for each kernel.
    """
    looks_at_types = {each.dtype for each in trials_by_type} != {each.dtype for each in described.variants}
    seen: list[object] = []
    taken: list[Interface] = []
    for interface, (problem, trial) in trials_by_type.items():
        assert isinstance(trial, LauncherTrial)
        if trial.recording is None:  # It does not compile, which its first case will report.
            continue
        launches = [(trial.kernels[launch.kernel], launch) for launch in trial.recording.launches]
        buffers = {buffer.name: buffer for buffer in problem.buffers()}
        is_reinterpreted = any(
            not arguments.suits(kind, buffers[pointer.region.name].dtype)
            for instance, launch in launches
            for kind, data in zip(instance.kinds, launch.arguments, strict=True)
            if kind.startswith("*") and (pointer := data.pointers.get(0)) and pointer.region.name in buffers
        )
        behaviour = [(instance, each.grid, [data.content for data in each.arguments]) for instance, each in launches]
        does_something = trial.recording.steps or trial.recording.is_unfinished
        if does_something and not is_reinterpreted and (interface.layout, behaviour) not in seen:
            seen.append((interface.layout, behaviour))
            taken.append(interface)
    for interface in trials_by_type:
        is_first_of_its_type = not any(
            (each.dtype, each.layout) == (interface.dtype, interface.layout) for each in taken
        )
        if is_first_of_its_type and (looks_at_types or not taken):
            taken.append(interface)
    return (each for each in described.variants if each in taken)
