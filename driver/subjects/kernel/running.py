"""Compiling a kernel and launching it, in the worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ...core.buffer import Extent, Role
from ...core.interface import Number
from ...core.observation import Observation
from ...core.operator import Operator
from ...core.plan import Argument, Conditions, DeviceTensor, Plan, Program, Runnable
from ...core.target import Target
from ...devices import arguments, open_device
from ...devices.base import Job, Module

# Without --timeout, a launch gets a few seconds, and more for work that a very slow kernel could really need.
_GPU_SECONDS = 10
_GPU_SECONDS_PER_OPERATION = 1e-9
_CPU_SECONDS = 3
_CPU_SECONDS_PER_OPERATION = 1e-7
_INSTRUMENTED_SECONDS_PER_OPERATION = 1e-6
_GRACE_SECONDS = 30
"""How long after its time-out a worker may stay silent before the driver takes the GPU for lost."""


@dataclass
class _Loaded:
    """A program on the device. Its global variables outlive a case, as they would in the user's own process."""

    module: Module
    has_run: bool = False


@lru_cache(256)
def _load(target: Target, program: Program, sanitize: bool) -> _Loaded:
    return _Loaded(open_device(target).load(program, sanitize=sanitize))


@dataclass(frozen=True, kw_only=True)
class KernelPlan(Plan):
    program: Program

    def load(self, problem: Operator, target: Target, *, sanitize: bool) -> Runnable:
        loaded = _load(target, self.program, sanitize)
        return _Launches(self, target, loaded, self._default_timeout(problem, target, sanitize))

    def _default_timeout(self, problem: Operator, target: Target, sanitize: bool) -> float:
        """Returns seconds. On the cpu device they are for one block, and only start the search for a hang."""
        cost = problem.cost()
        operations = cost.flops + cost.bytes
        if target.is_gpu:
            return _GPU_SECONDS + operations * _GPU_SECONDS_PER_OPERATION
        fewest_blocks = min((launch.blocks for launch in self.launches), default=1)
        is_instrumented = sanitize or self.program.uses_volatile
        rate = _INSTRUMENTED_SECONDS_PER_OPERATION if is_instrumented else _CPU_SECONDS_PER_OPERATION
        return _CPU_SECONDS + operations / fewest_blocks * rate


class _Launches(Runnable):
    def __init__(self, plan: KernelPlan, target: Target, loaded: _Loaded, default_timeout: float) -> None:
        self._plan = plan
        self._target = target
        self._device = open_device(target)
        self._loaded = loaded
        self._default_timeout = default_timeout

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

    @property
    def is_fresh(self) -> bool:
        return not self._loaded.has_run

    def reset(self) -> None:
        if self._loaded.has_run:
            self._loaded.module = self._device.reload(self._loaded.module)
            self._loaded.has_run = False

    def with_zeroed_locals(self) -> Runnable | None:
        twin = self._device.with_zeroed_locals(self._loaded.module)
        return _Launches(self._plan, self._target, _Loaded(twin), self._default_timeout) if twin else None

    def suspect_locals(self) -> Sequence[tuple[str, str]]:
        return self._device.suspect_locals(self._loaded.module)

    def _start(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions) -> Job:
        """Returns the job that is about to run."""
        module = self._loaded.module
        extents = {name: tensor.extent for name, tensor in tensors.items()}
        launches = []
        for launch in self._plan.launches:
            kinds = module.parameters[launch.entry]
            packed = [self._pack(each, kind, extents) for each, kind in zip(launch.arguments, kinds, strict=True)]
            launches.append((launch, packed))
        timeout = conditions.timeout or self._default_timeout
        if self._target.is_gpu:  # The emulator is a process of its own, but a GPU can take the worker with it.
            conditions.expect_silence(timeout + _GRACE_SECONDS)
        self._loaded.has_run = True
        return Job(
            module,
            launches,
            list(extents.values()),
            timeout,
            threads=conditions.threads,
            shared_poison=conditions.scratch_poison,
            progress=conditions.progress,
            timeout_is_explicit=conditions.timeout is not None,
        )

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
