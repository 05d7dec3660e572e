"""Timing a subject, and running it once when neither verdict nor time is wanted."""

from collections.abc import Mapping
from dataclasses import replace

from ...core.buffer import Role
from ...core.observation import KernelFailure
from ...core.result import Timing
from ...core.task import Attempt
from ...core.trial import Trial
from ...refs.dtypes import DType
from . import timing
from .bench import LIBRARY_ALIGNMENT, SCRATCH_POISONS, Bench, all_threads
from .examination import examine
from .feeds import Feed
from .placement import Placed
from .status import Status, announce

_POISON = SCRATCH_POISONS[0]


def launch_unjudged(bench: Bench, feed: Feed) -> None:
    """Raises KernelFailure if the subject faults."""
    _, placed = _place(bench, feed, bench.problem.default_data()[-1])
    bench.runnable.run(placed, bench.conditions("running", placed, _POISON, None))
    announce(Status("finishing"), optional=True)


def measure(bench: Bench, feed: Feed) -> Timing:
    """Returns the subject's time, with the device's ceilings and any reason to doubt the figure."""
    device, options = bench.device, bench.task.options
    trial, placed = _place(bench, feed, bench.problem.default_data()[-1])
    backups = _back_up_outputs(bench, trial, placed)
    # A timing is alone on the device, whatever share of the cores its verification had.
    conditions = replace(bench.conditions("timing", placed, _POISON, None), threads=all_threads())

    def sample() -> float:
        for address, backup, size in backups:
            device.copy(address, backup, size)
        return bench.runnable.time(placed, conditions, cold=not options.warm)

    cache = "warm" if options.warm else "cold"
    if not bench.task.target.is_gpu:
        cache = "emulated"
    measured = timing.measure(sample, options.iterations, cache)
    throttled_by = device.throttled_by()
    if options.verify and bench.task.plan.calls_python:
        _judge_a_timed_run(bench, feed)
    device.release()
    announce(Status("measuring the device's ceilings"))
    bandwidth, arithmetic = device.ceilings(_multiplied_type(bench))
    measured = replace(measured, peak_gb_per_s=bandwidth, peak_tflops=arithmetic)
    return replace(measured, doubts=timing.doubts(measured, bench.problem.cost(), throttled_by))


def _judge_a_timed_run(bench: Bench, feed: Feed) -> None:
    """Raises KernelFailure unless one more sample is right. It has other data, so that no earlier result will do."""
    data = feed.data_sets()[0]
    trial, placed = _place(bench, feed, data)
    bench.runnable.time(placed, bench.conditions("timing", placed, _POISON, None), cold=False)
    announce(Status("judging"), optional=True)
    finding = examine(placed.values(), trial, Attempt(data, "none", is_first=False), bench.threads).finding
    if finding:
        raise KernelFailure(replace(finding, reason=f"in a timed call, on {data} data: {finding.reason}"))


def _place(bench: Bench, feed: Feed, data: str) -> tuple[Trial, dict[str, Placed]]:
    """Returns a data set, placed as a library's caller would have it."""
    attempt = Attempt(data, "none", is_first=False)
    trial = feed.trial(attempt.data)
    bench.device.release()
    return trial, bench.place(trial, attempt, _POISON, LIBRARY_ALIGNMENT)


def _back_up_outputs(bench: Bench, trial: Trial, placed: Mapping[str, Placed]) -> list[tuple[int, int, int]]:
    """Returns the address, the backup's address and the size of each output that the subject also reads.

    A kernel that accumulates must start from the same values in every sample.
    """
    backups = []
    for name, each in placed.items():
        if each.buffer.role is Role.OUTPUT and name in trial.inputs:
            for address, part in each.parts():
                backup = bench.device.allocate(part.nbytes)
                bench.device.copy(backup, address, part.nbytes)
                backups.append((address, backup, part.nbytes))
    return backups


def _multiplied_type(bench: Bench) -> DType:
    """Returns the type whose arithmetic is the ceiling. A kernel that declares a narrower one may use faster units."""
    dtype, compute = bench.problem.dtype, bench.contract.compute
    return compute if compute and compute.precision < dtype.precision else dtype
