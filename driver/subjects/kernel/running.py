"""Compiling a kernel and launching it, in the worker."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...core.buffer import Extent, Role
from ...core.interface import Number
from ...core.observation import Observation
from ...core.operator import Operator
from ...core.plan import Argument, Conditions, DeviceTensor, Plan, Program, Runnable
from ...core.target import Target
from ...devices import arguments
from ...devices.base import Job
from ..programs import Loaded, ProgramRunnable, default_timeout, load_program


@dataclass(frozen=True, kw_only=True)
class KernelPlan(Plan):
    program: Program

    def load(self, problem: Operator, target: Target, *, sanitize: bool) -> Runnable:
        loaded = load_program(target, self.program, sanitize)
        return _Launches(self, target, loaded, default_timeout(self, problem, target, sanitize))


class _Launches(ProgramRunnable):
    def __init__(self, plan: KernelPlan, target: Target, loaded: Loaded, timeout: float) -> None:
        super().__init__(target, loaded, timeout)
        self._plan = plan

    def run(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions) -> Observation:
        return self._device.run(self._start(tensors, conditions))

    def time(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions, *, cold: bool) -> float:
        return self._device.time(self._start(tensors, conditions), cold=cold)

    def received_scalars(self) -> Mapping[str, Number]:
        received = {}
        for launch in self._plan.launches:
            for argument, kind in zip(launch.arguments, self._loaded.module.parameters[launch.entry], strict=True):
                if argument.scalar and isinstance(argument.value, float | complex):
                    received[argument.scalar] = arguments.convert(argument, kind)
        return received

    def with_module(self, loaded: Loaded) -> Runnable:
        return _Launches(self._plan, self._target, loaded, self._default_timeout)

    def _start(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions) -> Job:
        """Returns the job that is about to run."""
        module = self._loaded.module
        extents = {name: tensor.extent for name, tensor in tensors.items()}
        launches = []
        for launch in self._plan.launches:
            kinds = module.parameters[launch.entry]
            packed = [self._pack(each, kind, extents) for each, kind in zip(launch.arguments, kinds, strict=True)]
            launches.append((launch, packed))
        return self._job(launches, list(extents.values()), conditions)

    def _pack(self, argument: Argument, kind: str, extents: Mapping[str, Extent]) -> bytes:
        """Returns the bytes of one argument. `kind` is its type as the compiler saw it."""
        if argument.value is not None:
            return arguments.pack_value(argument, kind)
        extent = extents[argument.buffer] if argument.buffer else None
        if argument.box:
            return self._device.tensor_map(extent if all(argument.box) else None, argument.box)
        if extent is None:
            return arguments.pack_pointer(argument, kind, 0, None)
        dtype = None if extent.buffer.role is Role.SCRATCH else extent.buffer.dtype
        return arguments.pack_pointer(argument, kind, extent.address + argument.offset, dtype)
