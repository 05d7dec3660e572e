"""Calling a launcher in the worker, and replaying its work."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ...core.buffer import Extent
from ...core.errors import CompileError, UnsupportedError
from ...core.interface import Number
from ...core.observation import Finding, KernelFailure, Observation, Verdict
from ...core.operator import Operator
from ...core.plan import Conditions, DeviceTensor, Plan, Program, Runnable
from ...core.returned import Returned, expected
from ...core.subject import Refusal
from ...core.target import Target
from ...devices.base import Job
from ...devices.host.recorder import SECONDS, Recorder
from ...devices.host.recording import Recording
from ...devices.host.steps import TensorView
from ..programs import Loaded, PackedLaunch, ProgramRunnable, default_timeout, load_program
from .call import Call, TensorArgument
from .device_code import DeviceCode
from .replay import Replay


@lru_cache(32)
def _recorder(host: Program, target: Target, loaded: Loaded) -> Recorder:
    """A launcher's static variables live as long as its kernels' global ones, which they may stand for."""
    return Recorder(host, target)


@dataclass(frozen=True, kw_only=True)
class LauncherPlan(Plan):
    """Its launches are those of a trial with no device. The worker calls the launcher again, and runs what it gets."""

    program: Program
    call: Call
    code: DeviceCode

    def load(self, problem: Operator, target: Target, *, sanitize: bool) -> Runnable:
        loaded = load_program(target, self.program, sanitize)
        return _Calls(self, target, loaded, default_timeout(self, problem, target, sanitize))

    def bound_buffers(self) -> list[str]:
        return self.call.bound_buffers()

    def own_entries(self) -> Sequence[str]:
        return self.program.entries[: len(self.code.functions)]

    def entries_for_problem(self) -> Collection[str]:
        return {self.program.entries[launch.entry] for launch in self.launches}


@dataclass(frozen=True, kw_only=True)
class UncompiledPlan(Plan):
    """The host's code does not compile for this target. It may for another, so that is reported as a kernel's is."""

    message: str

    def load(self, problem: Operator, target: Target, *, sanitize: bool) -> Runnable:
        raise CompileError(self.message)


class _Calls(ProgramRunnable):
    def __init__(self, plan: LauncherPlan, target: Target, loaded: Loaded, timeout: float) -> None:
        super().__init__(target, loaded, timeout)
        self._plan = plan
        self._recorder = _recorder(plan.call.host, target, loaded)

    def run(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions) -> Observation:
        observations: list[Observation] = []
        recording, replay = self._call(tensors, conditions, lambda job: observations.append(self._device.run(job)))
        for position, output in enumerate(self._plan.call.results):
            if output.buffer:
                result = recording.results[position] if position < len(recording.results) else None
                _deliver(replay, result, output, tensors[output.buffer])
        return replace(Observation.of_all(observations), remarks=tuple(recording.remarks))

    def time(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions, *, cold: bool) -> float:
        """Returns the device's time. Where the launcher reads from the device, the parts are timed one by one."""
        times: list[float] = []
        self._call(tensors, conditions, lambda job: times.append(self._device.time(job, cold=cold and not times)))
        return sum(times)

    def received_scalars(self) -> Mapping[str, Number]:
        return self._plan.call.received_scalars(self._recorder)

    def reset(self) -> None:
        if not self.is_fresh:
            self._recorder.forget()
        super().reset()

    def with_module(self, loaded: Loaded) -> Runnable:
        return _Calls(self._plan, self._target, loaded, self._default_timeout)

    def _call(
        self, tensors: Mapping[str, DeviceTensor], conditions: Conditions, start: Callable[[Job], None]
    ) -> tuple[Recording, Replay]:
        """Calls the launcher, and has `start` run each job that comes of it. Raises KernelFailure."""

        def run(launches: Sequence[PackedLaunch], extents: Sequence[Extent]) -> None:
            start(self._job(launches, extents, conditions))

        plan, recorder = self._plan, self._recorder
        replay = Replay(self._device, self._loaded.module, plan.code, recorder.kernels, tensors, conditions, run)
        buffers = {name: (tensor.extent.buffer, tensor.extent.address) for name, tensor in tensors.items()}
        self._loaded.has_run = True
        seconds = conditions.timeout or SECONDS
        recording, reason = plan.call.make(recorder, buffers, seconds, replay, strict=conditions.strict)
        try:
            if isinstance(reason, Refusal):
                raise UnsupportedError(reason.text)
            if reason:
                raise KernelFailure(reason)
            replay.perform(recording.take_steps(recording.ordering.everything))
        except (KernelFailure, UnsupportedError) as error:
            recorder.forget()  # It counts on work that was not done.
            if isinstance(error, UnsupportedError):
                raise
            raise KernelFailure(error.finding.with_details(*recording.remarks), error.coverage) from None
        replay.save_kept_allocations()
        return recording, replay


def _deliver(replay: Replay, result: TensorView | None, output: TensorArgument, tensor: DeviceTensor) -> None:
    """Puts a tensor that the launcher returned in the place of its output."""
    buffer = output.seen_as or tensor.extent.buffer
    given = Returned(result.shape, result.dtype) if result else None
    if not (result and given and given.fits(buffer, output.axes)):
        wanted = expected(buffer, output.axes)
        reason = f"it returns {given or 'no tensor'} for {buffer.name}, which is {wanted}"
        raise KernelFailure(Finding(Verdict.WRONG, reason))
    values = replay.values(result).reshape(output.axes.flat_shape_in(buffer))
    tensor.write(values.transpose(np.argsort(output.axes.axes)).reshape(tensor.extent.buffer.shape))
