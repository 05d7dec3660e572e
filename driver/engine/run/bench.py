"""One task's subject on its device: loaded, given its buffers, launched and examined."""

import os
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from ...core.buffer import Buffer, Role
from ...core.coverage import Coverage
from ...core.observation import NO_WORK, KernelFailure
from ...core.plan import Conditions, Runnable
from ...core.result import Accuracy
from ...core.task import Attempt, Task
from ...core.trial import Trial
from ...devices import open_device
from .examination import Examination, examine
from .memory import require_room
from .placement import Placed, poison
from .status import COMPILE_SECONDS, Status, announce, progress

SCRATCH_POISONS = (0xFF, 0x7B)
"""Bytes that fill shared memory and workspace: NaN, and then a huge number, which unlike NaN wins a maximum."""
LIBRARY_ALIGNMENT = 256
"""What the vendors' allocators give."""
_SCRATCH_ALIGNMENT = 16
_SHIFTS = 4
"""A buffer that meets no guard page starts at one of this many distances from a 256-byte boundary."""


def all_threads() -> int:
    """Returns the number of cores that this process may use."""
    return len(os.sched_getaffinity(0))


def load(task: Task) -> Runnable:
    """Returns the task's plan, compiled. The driver is told, so that it blames a crash on the compiler."""
    announce(Status("compiling", limit=COMPILE_SECONDS, is_compiling=True))
    runnable = task.plan.load(task.problem, task.target, sanitize=task.options.sanitize)
    announce(Status("preparing"))
    return runnable


class Bench:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.buffers = task.plan.buffers(task.problem)
        require_room(self.buffers, task.target)
        self.device = open_device(task.target)
        self.runnable = load(task)
        if task.options.fresh:
            self.runnable.reset()
        has_units = task.problem.dtype.is_fp8 and task.target.facts.has_short_fp8_sums
        is_on_units = has_units and self.runnable.may_multiply_fp8
        self.contract = replace(task.plan.contract, strict=task.options.strict, has_short_fp8_sums=is_on_units)
        self.threads = task.options.threads or all_threads()
        self.reference_seconds = 0.0
        """Spent so far on making data and judging."""
        self.work = NO_WORK
        """What was counted in the last launch."""
        self.coverage: Coverage | None = None
        """Of all launches."""
        self._temporaries: dict[Buffer, Placed] = {}
        """What the subject has allocated under the latest conditions. A timing's samples all use the same."""

        # A kernel that takes alpha as a float is not wrong for what that conversion loses.
        scalars = task.problem.scalars()
        received = {name: value for name, value in self.runnable.received_scalars().items() if value != scalars[name]}
        self.problem = task.problem.with_scalars(**received) if received else task.problem
        """The problem as the subject receives it."""

    def place(
        self,
        trial: Trial,
        attempt: Attempt,
        scratch_poison: int,
        align: int = 1,
        resident: Mapping[str, Placed] | None = None,
    ) -> dict[str, Placed]:
        """Returns every buffer, on the device. `resident` are those that are there already."""
        placed = dict(resident or {})
        align = max(align, self.task.plan.align)
        for buffer in self.buffers:
            if buffer.name in placed or buffer.source:
                placed[buffer.name] = placed[buffer.source or buffer.name].seen_as(buffer, buffer.offset)
            elif buffer.role is Role.SCRATCH:
                scratch_align = max(align, _SCRATCH_ALIGNMENT)
                shift = _shift(buffer.name, buffer.count, attempt.data)
                placed[buffer.name] = Placed(
                    self.device, buffer, None, attempt.page_align, scratch_align, scratch_poison, shift
                )
            else:
                values, fill = trial.inputs.get(buffer.name), poison(buffer.dtype, buffer.name)
                shift = _shift(buffer.name, buffer.count, attempt.data)
                placed[buffer.name] = Placed(self.device, buffer, values, attempt.page_align, align, fill, shift)
        return {buffer.name: placed[buffer.name] for buffer in self.buffers}

    def conditions(
        self, phase: str, placed: Mapping[str, Placed], scratch_poison: int, attempt: Attempt | None
    ) -> Conditions:
        """Returns what the subject is told about a launch. `attempt` is None if the launch is not judged."""

        side = attempt.page_align if attempt else "none"

        def expect_silence(seconds: float) -> None:
            extents = [each.extent for each in (*placed.values(), *self._temporaries.values())]
            status = Status(phase, limit=seconds, is_subject_running=True, attempt=attempt, extents=extents)
            announce(replace(status, is_subject_in_process=self.task.plan.calls_python))

        def allocate(buffer: Buffer) -> Placed:
            if buffer not in self._temporaries:
                require_room([*self.buffers, *self._temporaries, buffer], self.task.target)
                self._temporaries[buffer] = Placed(self.device, buffer, None, side, LIBRARY_ALIGNMENT, scratch_poison)
            return self._temporaries[buffer]

        announce(Status(phase), optional=True)
        self._temporaries = {}
        options = self.task.options
        return Conditions(
            options.timeout,
            self.threads,
            scratch_poison,
            progress(phase),
            expect_silence,
            allocate,
            options.strict,
            side,
            block_order=attempt.block_order if attempt else 0,
        )

    def launch_and_examine(
        self, runnable: Runnable, placed: Mapping[str, Placed], trial: Trial, attempt: Attempt, scratch_poison: int
    ) -> Examination:
        """Returns what one launch did. A fault is a finding in it, and is not raised."""
        try:
            observation = runnable.run(placed, self.conditions("running", placed, scratch_poison, attempt))
            announce(Status("judging"), optional=True)
            self.coverage = Coverage.of_all([self.coverage, observation.coverage])
            self.work = replace(observation.work, reference_operations=trial.reference_operations)
            with self.timing_the_reference():
                examination = examine([*placed.values(), *self._temporaries.values()], trial, attempt, self.threads)
        except KernelFailure as failure:
            self.coverage = Coverage.of_all([self.coverage, failure.coverage])
            return Examination(Accuracy(attempt.data, attempt.page_align, passed=False), failure.finding)
        finding = examination.finding and examination.finding.with_details(*observation.remarks)
        if observation.tolerated and self.task.options.strict and not finding:
            return Examination(replace(examination.row, passed=False), observation.tolerated[0], examination.outputs)
        return replace(examination, finding=finding, undefined=observation.undefined, tolerated=observation.tolerated)

    @contextmanager
    def timing_the_reference(self) -> Iterator[None]:
        """Adds the time that the `with` statement takes to `reference_seconds`."""
        start = time.perf_counter()
        yield
        self.reference_seconds += time.perf_counter() - start


def _shift(name: str, count: int, data: str) -> int:
    """Returns a number that varies from buffer to buffer and from case to case, and is the same in a repeated case."""
    return zlib.crc32(repr((name, count, (data,))).encode()) % _SHIFTS
