"""One case, inside a worker: for each data set place, launch, read back and judge; then time."""

import os
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache

import numpy as np

from ..core.buffer import Buffer, Role
from ..core.case import Case
from ..core.errors import Exit, UnsupportedError
from ..core.plan import Argument, Plan, Program
from ..core.problem import Problem
from ..core.result import NO_WORK, Accuracy, Finding, Result, Timing, Verdict
from ..core.target import Target
from ..core.trial import Contract, Trial
from ..devices import arguments, open_device
from ..devices.base import Device, Job, KernelFailure, Module
from ..refs.dtypes import U8, Array
from . import patterns, timing
from .judge import Judgement, judge
from .memory import require_room
from .placement import Placed, poison
from .saving import save
from .status import COMPILE_SECONDS, Status, announce

SCRATCH_POISONS = (0xFF, 0x7B)
"""For shared memory and workspace: NaN, and then a huge number, which unlike NaN wins a maximum."""

_device = cache(open_device)
_shared_trials: dict[tuple[Problem, Contract, int], dict[str, Trial]] = {}


def all_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def all_buffers(problem: Problem, plan: Plan) -> tuple[Buffer, ...]:
    workspace = Buffer.packed("workspace", U8, Role.SCRATCH, (plan.workspace,), ("byte",))
    is_used = any(argument.buffer == "workspace" for launch in plan.launches for argument in launch.arguments)
    return (*problem.buffers(), *[workspace] * is_used)


@lru_cache(64)
def _load(target: Target, program: Program, sanitize: bool) -> Module:
    device = _device(target)
    announce(Status("compiling", limit=COMPILE_SECONDS))
    module = device.load(program, sanitize=sanitize)
    announce(Status("preparing"))
    return module


def execute(case: Case) -> Result:
    try:
        result = _Run(case).result()
        return replace(result, case=replace(result.case, plan=None))  # The runner has the plan, which is large.
    finally:
        if not case.options.share_reference:
            _shared_trials.clear()


class _Run:
    def __init__(self, case: Case) -> None:
        assert case.plan
        self.case, self.plan, self.options = case, case.plan, case.options
        self.buffers = all_buffers(case.problem, self.plan)
        require_room(self.buffers, case.target)
        self.module = _load(case.target, self.plan.program, self.options.sanitize)
        self.device: Device = _device(case.target)
        self.problem = self._as_received()
        self.contract = replace(self.plan.contract, strict=self.options.strict)
        self.threads = self.options.threads or all_threads()
        self.rows: list[Accuracy] = []
        self.host_seconds, self.work, self.saved = 0.0, NO_WORK, list[str]()
        self.last: tuple[str, Trial] | None = None

    def result(self) -> Result:
        try:
            for position, data in enumerate(self._data_sets() if self.options.verify else ()):
                side = self.options.page_align if self.options.page_align != "both" else ("end", "front")[position % 2]
                self.case = replace(self.case, options=replace(self.options, data=(data,), page_align=side))
                self._verify(data, side)
            self.case = replace(self.case, options=self.options)
            informative = any(row.informative for row in self.rows)
            measured = self._time() if self.options.time and (informative or not self.rows) else None
            if not self.rows and not self.options.time:
                self._launch_once()
        except KernelFailure as failure:
            finding = failure.finding
            return self._result(finding.verdict, finding.reason, (*finding.details, *self.saved[-1:]), finding.picture)
        if self.rows and not informative:
            reason = (
                "a kernel that computes nothing would pass this data too, so it proves nothing; add an exact data set"
            )
            return replace(self._result(Verdict.UNVERIFIED, reason), error_exit=Exit.COULD_NOT_RUN)
        return replace(
            self._result(Verdict.PASS if self.rows else Verdict.UNVERIFIED, "", tuple(self.saved)), timing=measured
        )

    def _result(
        self, verdict: Verdict, reason: str, details: tuple[str, ...] = (), picture: tuple[str, ...] = ()
    ) -> Result:
        return Result(
            self.case,
            verdict,
            reason,
            details,
            picture,
            tuple(self.rows),
            reference_seconds=self.host_seconds,
            work=self.work,
        )

    def _data_sets(self) -> list[str]:
        usable, wanted = self.problem.usable_data(self.contract), self.options.data or self.problem.default_data()
        names = list(usable) if "all" in wanted else [name for name in wanted if name in usable]
        if not names:
            raise UnsupportedError(
                f"{', '.join(wanted)} data does not apply to this problem and kernel; these do: {', '.join(usable)}"
            )
        return names

    def _as_received(self) -> Problem:
        """A kernel that takes alpha as a float is not wrong for what that conversion loses."""
        problem, received = self.case.problem, {}
        for launch in self.plan.launches:
            for argument, kind in zip(launch.arguments, self.module.parameters[launch.entry], strict=True):
                if argument.scalar and isinstance(argument.value, float | complex):
                    received[argument.scalar] = arguments.convert(argument, kind)
        scalars = problem.scalars()
        differing = {name: value for name, value in received.items() if value != scalars[name]}
        return problem.with_scalars(**differing) if differing else problem

    def _trial(self, data: str) -> Trial:
        if self.last and self.last[0] == data:
            return self.last[1]
        self.last, key = None, (self.problem, self.contract, self.options.seed)
        if key not in _shared_trials:
            _shared_trials.clear()
        trial = _shared_trials.get(key, {}).get(data)
        if trial is None:
            announce(Status(f"making {data} data"), optional=True)
            start = time.perf_counter()
            sizes = [buffer.count for buffer in self.buffers if buffer.role is not Role.SCRATCH]
            trial = self.problem.trial(
                data, np.random.default_rng([self.options.seed, zlib.crc32(data.encode()), *sizes]), self.contract
            )
            self.host_seconds += time.perf_counter() - start
            if self.options.share_reference:
                trial = Trial(
                    trial.inputs, {name: reference.remembering() for name, reference in trial.outputs.items()}
                )
                _shared_trials.setdefault(key, {})[data] = trial
        self.last = data, trial
        return trial

    def _verify(self, data: str, side: str) -> None:
        trial = self._trial(data)
        turn = self.problem.data_sets.index(data) % 2
        outputs: dict[str, Array] = {}
        try:
            row, finding, unset = self._attempt(trial, data, side, SCRATCH_POISONS[turn], outputs)
            if unset is not None and finding is None:  # It is harmless only if no contents can show through.
                row, finding, _ = self._attempt(trial, data, side, SCRATCH_POISONS[1 - turn], outputs)
            if unset is not None and finding and self._attempt(trial, data, side, 0, {})[0] != row:
                reason = f"the result depends on shared memory that was never written; {finding.reason}"
                finding = replace(
                    finding, reason=reason, details=(f"It is first read at {unset}.",) * bool(unset) + finding.details
                )
        except KernelFailure as failure:
            row, finding = Accuracy(data, side, passed=False), failure.finding
        self.rows.append(row)
        if self.options.save:
            path = self.options.save / f"{self.case.id}-{data}.npz"
            save(path, self.buffers, trial, outputs)
            self.saved.append(f"Saved: {path}")
        if finding:
            raise KernelFailure(finding)

    def _attempt(
        self, trial: Trial, data: str, side: str, scratch: int, outputs: dict[str, Array]
    ) -> tuple[Accuracy, Finding | None, str | None]:
        placed = self._place(trial, side, scratch)
        job = self._job(placed, scratch)
        announce(self._launching(job), optional=not self.case.target.is_gpu)
        report = self.device.run(job)
        self.work = report.work
        start, findings, judgements = time.perf_counter(), list[Finding](), list[Judgement]()
        announce(Status(f"judging {data} data"), optional=not self.case.target.is_gpu)
        for each in placed:
            buffer, image = each.buffer, each.read_back()
            if len(stray := each.changes(image, in_elements=buffer.role is Role.INPUT)):
                findings.insert(0, patterns.stray_writes(each.extent, stray))
            if buffer.role is Role.OUTPUT:
                output, reference = each.elements(image), trial.outputs[buffer.name]
                outputs[buffer.name] = output
                progress = _progress(f"judging {data} data")
                judgements.append(
                    judge(buffer, output, trial.inputs.get(buffer.name), reference, self.threads, progress)
                )
                if (wrong := judgements[-1].wrong) is not None:
                    findings.append(patterns.wrong_values(buffer, output, each.elements(each.image), wrong, reference))
        self.device.release()
        self.host_seconds += time.perf_counter() - start
        worst = max(judgements, key=lambda judgement: judgement.error_over_bound)
        row = Accuracy(
            data, side, not findings, judgements[0].informative, worst.error_over_bound, worst.max_error, worst.rms
        )
        return row, findings[0] if findings else None, report.unset_read

    def _place(self, trial: Trial, side: str, scratch: int, align: int = 1) -> list[Placed]:
        self.device.release()
        align = max(align, self.plan.align)
        return [
            Placed(
                self.device,
                buffer,
                trial.inputs.get(buffer.name),
                side,
                max(align, 16) if buffer.role is Role.SCRATCH else align,
                scratch if buffer.role is Role.SCRATCH else poison(buffer.dtype, buffer.name),
                shift=zlib.crc32(repr((buffer.name, buffer.count, self.case.options.data)).encode()) % 4,
            )
            for buffer in self.buffers
        ]

    def _job(self, placed: Sequence[Placed], scratch: int) -> Job:
        extents = {each.buffer.name: each.extent for each in placed}

        def pack(argument: Argument, kind: str) -> bytes:
            if argument.value is not None:
                return arguments.pack_value(argument, kind)
            extent = extents.get(argument.buffer or "")
            if argument.box:
                return self.device.tensor_map(extent if extent and all(argument.box) else None, argument.box)
            is_typed = extent is not None and extent.buffer.role is not Role.SCRATCH
            return arguments.pack_pointer(
                argument, kind, extent.address if extent else 0, extent.buffer.dtype if extent and is_typed else None
            )

        launches = [
            (launch, list(map(pack, launch.arguments, self.module.parameters[launch.entry])))
            for launch in self.plan.launches
        ]
        return Job(
            self.module, launches, list(extents.values()), self._timeout, self.threads, scratch, _progress("running")
        )

    @cached_property
    def _timeout(self) -> float:
        """Unless the user set one: a few seconds, and more for work that a very slow kernel could really need."""
        if self.options.timeout:
            return self.options.timeout
        cost = self.problem.cost()
        work = cost.flops + cost.bytes
        if self.case.target.is_gpu:
            return 10 + work * 1e-9
        blocks = min((launch.blocks for launch in self.plan.launches), default=1)
        return 3 + work / blocks * (1e-6 if self.options.sanitize or self.plan.program.uses_volatile else 1e-7)

    def _launching(self, job: Job) -> Status:
        if not self.case.target.is_gpu:
            return Status("running")
        return Status("running", limit=job.timeout + 30, options=self.case.options, extents=job.extents)

    def _timing_job(self) -> tuple[Trial, list[Placed], Job]:
        trial = self._trial(self.problem.default_data()[-1])
        placed = self._place(trial, "none", SCRATCH_POISONS[0], align=256)
        return trial, placed, self._job(placed, SCRATCH_POISONS[0])

    def _launch_once(self) -> None:
        job = self._timing_job()[2]
        announce(self._launching(job))
        self.device.run(job)
        self.device.release()

    def _time(self) -> Timing | None:
        if not self.plan.launches:
            return None
        trial, placed, job = self._timing_job()
        device, copies = self.device, []
        for each in placed:  # A kernel that accumulates must start from the same values every time.
            if each.buffer.role is Role.OUTPUT and each.buffer.name in trial.inputs:
                for address, part in each.parts():
                    copies.append((address, device.allocate(part.nbytes), part.nbytes))
                    device.copy(copies[-1][1], address, part.nbytes)

        def sample() -> float:
            announce(replace(self._launching(job), phase="timing"))
            for address, backup, size in copies:
                device.copy(address, backup, size)
            return device.time(job, cold=not self.options.warm)

        cache_state = "emulated" if not self.case.target.is_gpu else "warm" if self.options.warm else "cold"
        measured = timing.measure(sample, self.options.iterations, cache_state)
        device.release()
        announce(Status("measuring the device's ceilings"))
        bandwidth, arithmetic = device.ceilings(self.problem.dtype)
        device.release()
        return replace(measured, peak_gb_per_s=bandwidth, peak_tflops=arithmetic)


def _progress(phase: str) -> Callable[[float], None]:
    return lambda fraction: announce(Status(phase, fraction), optional=True)
