"""One case, inside a worker: for each data set place, launch, read back and judge; then time."""

import time
import zlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...core.buffer import Role
from ...core.case import Case
from ...core.errors import Exit, UnsupportedError
from ...core.operator import Operator
from ...core.result import NO_WORK, Accuracy, Result, Timing, Verdict
from ...core.trial import Contract, Trial
from ...devices.base import KernelFailure, Module
from ...refs.dtypes import DType
from . import timing
from .bench import SCRATCH_POISONS, Launcher, all_threads
from .examination import UNINFORMATIVE, Aftermath, examine
from .placement import Placed
from .saving import save
from .status import Status, announce
from .turns import turn
from .undefined import blame_undefined_values

_shared_trials: dict[tuple[Operator, Contract, int], dict[str, Trial]] = {}


def execute(case: Case) -> Result:
    try:
        result = _Run(case).result()
        return replace(result, case=replace(result.case, plan=None))  # The runner has the plan, which is large.
    finally:
        if not case.options.share_reference:
            _shared_trials.clear()


class _Run(Launcher):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.options = case.options
        self.rows: list[Accuracy] = []
        self.host_seconds, self.work, self.saved = 0.0, NO_WORK, list[str]()
        self.last: tuple[str, Trial] | None = None

    def result(self) -> Result:
        try:
            with turn(self.case, alone=False):
                self._verify_all()
            is_void = bool(self.rows) and not any(row.informative for row in self.rows)
            measured = self._time() if self.options.time and self.plan.launches and not is_void else None
        except KernelFailure as failure:
            finding = failure.finding
            return self._result(finding.verdict, finding.reason, (*finding.details, *self.saved[-1:]), finding.picture)
        if is_void:
            return replace(self._result(Verdict.UNVERIFIED, UNINFORMATIVE), error_exit=Exit.COULD_NOT_RUN)
        verdict = Verdict.PASS if self.rows else Verdict.UNVERIFIED
        return replace(self._result(verdict, "", tuple(self.saved)), timing=measured)

    def _result(
        self, verdict: Verdict, reason: str, details: tuple[str, ...] = (), picture: tuple[str, ...] = ()
    ) -> Result:
        rows, seconds = tuple(self.rows), self.host_seconds
        return Result(self.case, verdict, reason, details, picture, rows, reference_seconds=seconds, work=self.work)

    def _verify_all(self) -> None:
        for position, data in enumerate(self._data_sets() if self.options.verify else ()):
            side = self.options.page_align if self.options.page_align != "both" else ("end", "front")[position % 2]
            self.case = replace(self.case, options=replace(self.options, data=(data,), page_align=side))
            self._verify(data, side)
        self.case = replace(self.case, options=self.options)
        if not self.rows and not self.options.time:
            self.launch(self._place_for_timing()[1], SCRATCH_POISONS[0])
            self.device.release()

    def _data_sets(self) -> list[str]:
        usable, wanted = self.problem.usable_data(self.contract), self.options.data or self.problem.default_data()
        names = list(usable) if "all" in wanted else [name for name in wanted if name in usable]
        if not names:
            raise UnsupportedError(
                f"{', '.join(wanted)} data does not apply to this problem and kernel; these do: {', '.join(usable)}"
            )
        return names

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
            rng = np.random.default_rng([self.options.seed, zlib.crc32(data.encode()), *sizes])
            trial = self.problem.make_trial(self.problem.make_inputs(data, rng, self.contract), self.contract, data)
            self.host_seconds += time.perf_counter() - start
            if self.options.share_reference:
                trial = Trial(trial.inputs, {name: each.cached() for name, each in trial.outputs.items()})
                _shared_trials.setdefault(key, {})[data] = trial
        self.last = data, trial
        return trial

    def _verify(self, data: str, side: str) -> None:
        trial = self._trial(data)
        first = self.problem.data_sets.index(data) % 2
        loaded = self.module

        def attempt(module: Module, poison: int) -> tuple[Aftermath, Mapping[str, str]]:
            self.module = module
            try:
                return self._attempt(trial, data, side, poison)
            except KernelFailure as failure:
                return Aftermath(Accuracy(data, side, passed=False), failure.finding, {}), {}
            finally:
                self.module = loaded

        poison = SCRATCH_POISONS[first]
        seen, undefined = attempt(loaded, poison)
        if undefined and not seen.finding:  # It is harmless only if no contents can show through.
            poison = SCRATCH_POISONS[1 - first]
            seen, _ = attempt(loaded, poison)
        seen = blame_undefined_values(seen, undefined, self.device, loaded, poison, lambda *how: attempt(*how)[0])
        self.rows.append(seen.row)
        if self.options.save:
            self.saved.append(save(self.options.save / f"{self.case.id}-{data}.npz", self.buffers, trial, seen.outputs))
        if seen.finding:
            raise KernelFailure(seen.finding)

    def _attempt(self, trial: Trial, data: str, side: str, scratch: int) -> tuple[Aftermath, Mapping[str, str]]:
        """Also returns the undefined values that the sanitizer saw it read. `scratch` is the poison that they hold."""
        self.device.release()
        placed = self.place(trial, side, scratch)
        report = self.launch(placed, scratch)
        self.work, start = report.work, time.perf_counter()
        seen = examine(placed, trial, data, side, self.threads)
        self.device.release()
        self.host_seconds += time.perf_counter() - start
        return seen, report.undefined

    def _place_for_timing(self) -> tuple[Trial, list[Placed]]:
        trial = self._trial(self.problem.default_data()[-1])
        self.device.release()
        return trial, self.place(trial, "none", SCRATCH_POISONS[0], align=256)

    def _time(self) -> Timing:
        with turn(self.case, alone=True):
            trial, placed = self._place_for_timing()
            device, job, copies = self.device, self.job(placed, SCRATCH_POISONS[0]), []
            job = replace(job, threads=all_threads())  # It is alone now, whatever its share of the cores was.
            for each in placed:  # A kernel that accumulates must start from the same values every time.
                if each.buffer.role is Role.OUTPUT and each.buffer.name in trial.inputs:
                    for address, part in each.parts():
                        copies.append((address, device.allocate(part.nbytes), part.nbytes))
                        device.copy(copies[-1][1], address, part.nbytes)

            def sample() -> float:
                self.announce_launch(job, "timing")
                for address, backup, size in copies:
                    device.copy(address, backup, size)
                return device.time(job, cold=not self.options.warm)

            cache_state = "emulated" if not self.case.target.is_gpu else "warm" if self.options.warm else "cold"
            measured = timing.measure(sample, self.options.iterations, cache_state)
            throttled_by = device.throttled_by()
            device.release()
            announce(Status("measuring the device's ceilings"))
            bandwidth, arithmetic = device.ceilings(self._multiplied_type())
            device.release()
        measured = replace(measured, peak_gb_per_s=bandwidth, peak_tflops=arithmetic)
        return replace(measured, doubts=timing.doubts(measured, self.problem.cost(), throttled_by))

    def _multiplied_type(self) -> DType:
        """A kernel that declares a narrower type may use that one's faster units."""
        dtype, compute = self.problem.dtype, self.contract.compute
        return compute if compute and compute.precision < dtype.precision else dtype
