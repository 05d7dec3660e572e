"""One case on its device, inside a worker: compiled, placed, and launched."""

import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache

from ...core.buffer import Buffer, Role
from ...core.case import Case
from ...core.operator import Operator
from ...core.plan import Argument, Plan, Program
from ...core.target import Target
from ...core.trial import Trial
from ...devices import arguments, open_device
from ...devices.base import Device, Job, Module, Observation
from ...refs.dtypes import U8
from .memory import require_room
from .placement import Placed, poison
from .status import COMPILE_SECONDS, Status, announce, progress

SCRATCH_POISONS = (0xFF, 0x7B)
"""For shared memory and workspace: NaN, and then a huge number, which unlike NaN wins a maximum."""

device_for = cache(open_device)


def all_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def all_buffers(problem: Operator, plan: Plan) -> tuple[Buffer, ...]:
    workspace = Buffer.packed("workspace", U8, Role.SCRATCH, (plan.workspace,), ("byte",))
    is_used = any(argument.buffer == "workspace" for launch in plan.launches for argument in launch.arguments)
    return (*problem.buffers(), *[workspace] * is_used)


@lru_cache(256)
def _load(target: Target, program: Program, sanitize: bool) -> Module:
    if not program.entries:
        return Module(())
    device = device_for(target)
    announce(Status("compiling", limit=COMPILE_SECONDS))
    module = device.load(program, sanitize=sanitize)
    announce(Status("preparing"))
    return module


class Launcher:
    def __init__(self, case: Case) -> None:
        assert case.plan
        self.case, self.plan = case, case.plan
        self.buffers = all_buffers(case.problem, self.plan)
        require_room(self.buffers, case.target)
        self.module = _load(case.target, self.plan.program, case.options.sanitize)
        self.device: Device = device_for(case.target)
        self.problem = self._as_received()
        self.contract = replace(self.plan.contract, strict=case.options.strict)
        self.threads = case.options.threads or all_threads()

    def place(
        self, trial: Trial, side: str, scratch: int, align: int = 1, resident: Mapping[str, Placed] | None = None
    ) -> list[Placed]:
        """`resident` are those of the buffers that are on the device already."""
        placed, align = dict(resident or {}), max(align, self.plan.align)
        for buffer in self.buffers:
            is_scratch = buffer.role is Role.SCRATCH
            if buffer.name in placed or buffer.source:
                placed[buffer.name] = placed[buffer.source or buffer.name].seen_as(buffer, buffer.offset)
                continue
            placed[buffer.name] = Placed(
                self.device,
                buffer,
                trial.inputs.get(buffer.name),
                side,
                max(align, 16) if is_scratch else align,
                scratch if is_scratch else poison(buffer.dtype, buffer.name),
                shift=zlib.crc32(repr((buffer.name, buffer.count, self.case.options.data)).encode()) % 4,
            )
        return [placed[buffer.name] for buffer in self.buffers]

    def launch(self, placed: Sequence[Placed], scratch: int) -> Observation:
        """Raises KernelFailure."""
        if self.case.kernel is None:
            if self.problem.host:
                inputs = {each.buffer.name: each.elements(each.read_back()) for each in placed}
                output = next(each for each in placed if each.buffer.role is Role.OUTPUT)
                host = self.problem.user_method("host")
                returned = host(*(inputs[name].copy() for name in self.problem.input_axes))
                output.overwrite(host.checked_array(returned, output.buffer.shape))
            return Observation()
        job = self.job(placed, scratch)
        self.announce_launch(job)
        report = self.device.run(job)
        announce(Status("judging"), optional=not self.case.target.is_gpu)
        return report

    def job(self, placed: Sequence[Placed], scratch: int) -> Job:
        extents = {each.buffer.name: each.extent for each in placed}

        def pack(argument: Argument, kind: str) -> bytes:
            if argument.value is not None:
                return arguments.pack_value(argument, kind)
            extent = extents.get(argument.buffer or "")
            if argument.box:
                return self.device.tensor_map(extent if extent and all(argument.box) else None, argument.box)
            dtype = extent.buffer.dtype if extent and extent.buffer.role is not Role.SCRATCH else None
            return arguments.pack_pointer(argument, kind, extent.address + argument.offset if extent else 0, dtype)

        launches = [
            (launch, list(map(pack, launch.arguments, self.module.parameters[launch.entry])))
            for launch in self.plan.launches
        ]
        job = Job(self.module, launches, [*extents.values()], self._timeout, self.threads, scratch, progress("running"))
        return replace(job, timeout_is_explicit=bool(self.case.options.timeout))

    def announce_launch(self, job: Job, phase: str = "running") -> None:
        """On a GPU the worker itself may die of what follows, so the driver must know all about it first."""
        if self.case.target.is_gpu:
            announce(Status(phase, limit=job.timeout + 30, options=self.case.options, extents=job.extents))
        else:
            announce(Status(phase), optional=True)

    def _as_received(self) -> Operator:
        """A kernel that takes alpha as a float is not wrong for what that conversion loses."""
        problem, received = self.case.problem, {}
        for launch in self.plan.launches:
            for argument, kind in zip(launch.arguments, self.module.parameters[launch.entry], strict=True):
                if argument.scalar and isinstance(argument.value, float | complex):
                    received[argument.scalar] = arguments.convert(argument, kind)
        scalars = problem.scalars()
        differing = {name: value for name, value in received.items() if value != scalars[name]}
        return problem.with_scalars(**differing) if differing else problem

    @cached_property
    def _timeout(self) -> float:
        """Unless the user set one: a few seconds, and more for work that a very slow kernel could really need.

        On the cpu device the default is only when the search for evidence of a hang begins.
        """
        if self.case.options.timeout:
            return self.case.options.timeout
        cost = self.problem.cost()
        work = cost.flops + cost.bytes
        if self.case.target.is_gpu:
            return 10 + work * 1e-9
        blocks = min((launch.blocks for launch in self.plan.launches), default=1)
        return 3 + work / blocks * (1e-6 if self.case.options.sanitize or self.plan.program.uses_volatile else 1e-7)
