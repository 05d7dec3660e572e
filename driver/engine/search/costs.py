"""What a case will cost, from counts and never from a clock, so that a seed always gives the same battery."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from ...core.case import Case
from ...core.operator import Operator
from ...core.result import Result, Work

COMPILE_SECONDS = 0.6
CASE_SECONDS = 3e-3
_TRIAL_SECONDS, _ELEMENT_SECONDS, _REFERENCE_FLOP_SECONDS = 2.5e-3, 5e-8, 1e-10
_ACCESS_SECONDS = {False: 8e-10, True: 3e-8}
_SWITCH_SECONDS = {False: 3e-8, True: 8e-8}
"""Rough figures for one core of a 2 GHz server, without and with the sanitizer."""


def seconds(work: Work, instrumented: bool) -> float:
    return work.accesses * _ACCESS_SECONDS[instrumented] + work.switches * _SWITCH_SECONDS[instrumented]


@dataclass
class CostModel:
    """Learns from sanitized runs how a kernel's work grows with each size alone, and multiplies those growths."""

    base: Operator
    base_work: Work | None = None
    curves: dict[str, dict[int, Work]] = field(default_factory=lambda: defaultdict(dict))

    def learn(self, result: Result) -> None:
        sizes, base = _sizes(result.case.problem), _sizes(self.base)
        differing = [name for name in sizes if sizes[name] != base[name]]
        if not differing:
            self.base_work = result.work
        elif len(differing) == 1:
            self.curves[differing[0]][sizes[differing[0]]] = result.work

    def trial_seconds(self, case: Case) -> float:
        """For one data set."""
        assert case.plan
        problem, flops = case.problem, case.problem.cost().flops
        elements = sum(buffer.count for buffer in problem.buffers())
        host = _TRIAL_SECONDS + elements * _ELEMENT_SECONDS + flops * _REFERENCE_FLOP_SECONDS
        instrumented = case.options.sanitize or case.plan.program.uses_volatile
        least = Work(flops + 2 * elements, sum(launch.threads for launch in case.plan.launches))
        device = max(seconds(least, instrumented), self._learned(problem, instrumented))
        return host + (device / 300 if case.target.is_gpu else device)

    def _learned(self, problem: Operator, instrumented: bool) -> float:
        if self.base_work is None or not (base := seconds(self.base_work, instrumented)):
            return 0.0
        estimate, base_sizes = base, _sizes(self.base)
        for name, size in _sizes(problem).items():
            points = sorted({**self.curves[name], base_sizes[name]: self.base_work}.items())
            if len(points) > 1 and size > points[0][0]:
                xs = [math.log(max(at, 1)) for at, _ in points]
                ys = [math.log(max(seconds(work, instrumented) / base, 1)) for _, work in points]
                slope = max((ys[-1] - ys[-2]) / (xs[-1] - xs[-2]), 1)
                estimate *= math.exp(float(np.interp(math.log(size), xs, ys)) + slope * max(math.log(size) - xs[-1], 0))
        return estimate


def _sizes(problem: Operator) -> dict[str, int]:
    scalars = problem.scalars()
    return {name: int(scalars[name].real) for name in problem.size_names}
