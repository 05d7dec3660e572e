"""What a case will cost, from counts and never from a clock, so that a seed always gives the same battery.

The figures are rough measurements on one core of a 2 GHz server.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from ...core.case import Case
from ...core.observation import Work
from ...core.operator import Operator
from ...core.result import Result

SECONDS_PER_COMPILE = 0.6
SECONDS_PER_CASE = 3e-3
_SECONDS_PER_TRIAL = 2.5e-3
_SECONDS_PER_ELEMENT = 5e-8
"""To make it, place it, read it back and judge it."""
_SECONDS_PER_REFERENCE_FLOP = 1e-10
_SECONDS_PER_DERIVED_OPERATION = 2e-8
_SECONDS_PER_DERIVATION = 1.5e-3
_SECONDS_PER_ACCESS = 8e-10
_SECONDS_PER_SWITCH = 3e-8
_SECONDS_PER_INSTRUMENTED_ACCESS = 3e-8
_SECONDS_PER_INSTRUMENTED_SWITCH = 8e-8
_FLOPS_PER_ACCESS_IN_PTX = 32
"""At best, which is on the tensor cores."""
_GPU_SPEEDUP = 300
"""A cautious guess at how much faster than the emulator a GPU runs even a poor kernel."""


def emulated_seconds(work: Work, *, instrumented: bool) -> float:
    """Returns how long the emulator takes over this much work, with or without watching each access."""
    if instrumented:
        return work.accesses * _SECONDS_PER_INSTRUMENTED_ACCESS + work.switches * _SECONDS_PER_INSTRUMENTED_SWITCH
    return work.accesses * _SECONDS_PER_ACCESS + work.switches * _SECONDS_PER_SWITCH


def _deriving_seconds(work: Work) -> float:
    return work.reference_operations * _SECONDS_PER_DERIVED_OPERATION


class CostModel:
    """Learns how the work of a kernel and of its reference grows with each size alone, and multiplies the growths."""

    def __init__(self, base: Operator) -> None:
        self._base_sizes = base.sizes()
        self._base_work: Work | None = None
        self._work_by_size: dict[str, dict[int, Work]] = defaultdict(dict)
        """For each size, the work at some of its values, with the other sizes as in the base."""

    def learn(self, result: Result) -> None:
        sizes = result.case.problem.sizes()
        differing = [name for name, size in sizes.items() if size != self._base_sizes[name]]
        if not differing:
            self._base_work = result.work
        elif len(differing) == 1:
            (name,) = differing
            self._work_by_size[name][sizes[name]] = result.work

    def trial_seconds(self, case: Case) -> float:
        """Returns the time for one data set of a case that has a plan."""
        assert case.plan
        flops = case.problem.cost().flops
        elements = sum(buffer.count for buffer in case.problem.buffers())
        on_host = _SECONDS_PER_TRIAL + elements * _SECONDS_PER_ELEMENT + flops * _SECONDS_PER_REFERENCE_FLOP

        if case.problem.derives_bounds():
            on_host += _SECONDS_PER_DERIVATION + self._learned_seconds(case.problem, _deriving_seconds)

        is_volatile = bool(case.plan.program and case.plan.program.uses_volatile)
        runs_ptx = case.target.runs_ptx or (case.plan.runs_ptx and not case.target.is_gpu)
        instrumented = case.options.sanitize or is_volatile or runs_ptx
        arithmetic = flops // _FLOPS_PER_ACCESS_IN_PTX if runs_ptx else flops
        least_work = Work(arithmetic + 2 * elements, sum(launch.threads for launch in case.plan.launches))
        least = emulated_seconds(least_work, instrumented=instrumented)
        on_device = max(
            least, self._learned_seconds(case.problem, partial(emulated_seconds, instrumented=instrumented))
        )
        return on_host + (on_device / _GPU_SPEEDUP if case.target.is_gpu else on_device)

    def _learned_seconds(self, problem: Operator, seconds_for: Callable[[Work], float]) -> float:
        if self._base_work is None:
            return 0.0
        base_seconds = seconds_for(self._base_work)
        if not base_seconds:
            return 0.0
        estimate = base_seconds
        for name, size in problem.sizes().items():
            works = {**self._work_by_size[name], self._base_sizes[name]: self._base_work}
            growths = {at: seconds_for(work) / base_seconds for at, work in works.items()}
            estimate *= _interpolate(growths, size)
        return estimate


def _interpolate(growths: dict[int, float], size: int) -> float:
    """Returns the growth at a size, on logarithmic axes. Beyond the known sizes it is at least proportional."""
    known = sorted(growths)
    if len(known) < 2 or size <= known[0]:
        return 1.0
    xs = [math.log(max(at, 1)) for at in known]
    ys = [math.log(max(growths[at], 1)) for at in known]
    last_slope = max((ys[-1] - ys[-2]) / (xs[-1] - xs[-2]), 1)
    beyond = max(math.log(size) - xs[-1], 0)
    return math.exp(float(np.interp(math.log(size), xs, ys)) + last_slope * beyond)
