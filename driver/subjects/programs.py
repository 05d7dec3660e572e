"""Loading a program in the worker and making jobs of it, for every kind of subject that has device code."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from ..core.buffer import Extent
from ..core.operator import Operator
from ..core.plan import Conditions, Launch, Plan, Program, Runnable
from ..core.target import Target
from ..devices import open_device
from ..devices.base import Job, Module

PackedLaunch: TypeAlias = tuple[Launch, Sequence[bytes]]

# Without --timeout, a launch gets a few seconds, and more for work that a very slow kernel could really need.
_GPU_SECONDS = 10
_GPU_SECONDS_PER_OPERATION = 1e-9
_CPU_SECONDS = 3
_CPU_SECONDS_PER_OPERATION = 1e-7
_INSTRUMENTED_SECONDS_PER_OPERATION = 1e-6
GRACE_SECONDS = 30
"""How long after its time-out a worker may stay silent before the driver takes the GPU for lost."""


@dataclass(eq=False)
class Loaded:
    """A program on the device. Its global variables outlive a case, as they would in the user's own process."""

    module: Module
    has_run: bool = False


@lru_cache(256)
def load_program(target: Target, program: Program, sanitize: bool) -> Loaded:
    return Loaded(open_device(target).load(program, sanitize=sanitize))


def default_timeout(plan: Plan, problem: Operator, target: Target, sanitize: bool) -> float:
    """Returns seconds. On the cpu device they are for one block, and only start the search for a hang."""
    cost = problem.cost()
    operations = cost.flops + cost.bytes
    if target.is_gpu:
        return _GPU_SECONDS + operations * _GPU_SECONDS_PER_OPERATION
    fewest_blocks = min((launch.blocks for launch in plan.launches), default=1)
    is_instrumented = sanitize or (plan.program and plan.program.uses_volatile) or plan.runs_ptx or target.runs_ptx
    rate = _INSTRUMENTED_SECONDS_PER_OPERATION if is_instrumented else _CPU_SECONDS_PER_OPERATION
    return _CPU_SECONDS + operations / fewest_blocks * rate


class ProgramRunnable(Runnable):
    def __init__(self, target: Target, loaded: Loaded, timeout: float) -> None:
        self._target = target
        self._device = open_device(target)
        self._loaded = loaded
        self._default_timeout = timeout

    @abstractmethod
    def with_module(self, loaded: Loaded) -> Runnable:
        """Returns the same plan, running another build of its program."""

    @property
    def may_multiply_fp8(self) -> bool:
        return self._loaded.module.may_multiply_fp8

    @property
    def is_fresh(self) -> bool:
        return not self._loaded.has_run

    def reset(self) -> None:
        if self._loaded.has_run:
            self._loaded.module = self._device.reload(self._loaded.module)
            self._loaded.has_run = False

    def with_zeroed_locals(self) -> Runnable | None:
        twin = self._device.with_zeroed_locals(self._loaded.module)
        return self.with_module(Loaded(twin)) if twin else None

    def suspect_locals(self) -> Sequence[tuple[str, str]]:
        return self._device.suspect_locals(self._loaded.module)

    def _job(self, launches: Sequence[PackedLaunch], extents: Sequence[Extent], conditions: Conditions) -> Job:
        """Returns the job that is about to run."""
        timeout = conditions.timeout or self._default_timeout
        if self._target.is_gpu:  # The emulator is a process of its own, but a GPU can take the worker with it.
            conditions.expect_silence(timeout + GRACE_SECONDS)
        self._loaded.has_run = True
        return Job(
            self._loaded.module,
            launches,
            extents,
            timeout,
            threads=conditions.threads,
            shared_poison=conditions.scratch_poison,
            progress=conditions.progress,
            timeout_is_explicit=conditions.timeout is not None,
            block_order=conditions.block_order,
        )
