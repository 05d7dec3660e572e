"""Aiming at the constants that real numbers are compared with: a setting such as a scale, or the data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ....core.planting import may_plant, planted_input
from ....refs.dtypes import widen
from .runs import Aim, Purpose, Run, Seen

_MOST_CONSTANTS = 12
_SAME_WITHIN = 2**-7
"""A setting may have passed through bf16 on its way to the comparison."""
_FACTORS = (1, 0.75, 1.5)
_SETTING_REACH = 16
"""A setting goes at most this many times beyond the magnitudes that the operator's own probes give it."""
_FEWEST_ELEMENTS = 32


class RealSearch:
    def __init__(self, seen: Seen, settings: Sequence[str]) -> None:
        self._seen = seen
        self._settings = settings
        self._known_sites: set[str] = set()
        self._planted: set[float] = set()
        self._ranges: dict[Run, tuple[float, float]] = {}

    def next_aims(self) -> list[Aim]:
        """Returns the aims for the comparisons that have been reached since the last call."""
        aims: list[Aim] = []
        for site, comparison in self._seen.comparisons.items():
            if not comparison.is_real or site in self._known_sites:
                continue
            self._known_sites.add(site)
            for side in (0, 1):
                if comparison.outcomes != "<=>" and (constant := self._seen.constant(site, side)):
                    aims += self._aims_at(site, 1 - side, constant)
        return aims

    def _aims_at(self, site: str, side: int, constant: float) -> Iterator[Aim]:
        operands = list(self._seen.operands(site, side))
        runs = self._seen.at_site[site]
        for name in self._settings:
            if all(math.isclose(abs(run.scalars[name]), abs(value), rel_tol=_SAME_WITHIN) for run, value in operands):
                parent = min(runs, key=lambda run: (run is not self._seen.runs[0], run.seconds))
                for value in (constant * factor for factor in _FACTORS):
                    if self._is_ordinary(name, value):
                        yield Aim(Purpose.NEARBY, parent, {name: value}, focus=name, site=site, wants_all_data=True)
                return

        if self._seen.constant(site, side) is not None or abs(constant) in self._planted:
            return
        parent = min(runs, key=lambda run: (run.case.problem.buffers()[0].count < _FEWEST_ELEMENTS, run.seconds))
        if len(self._planted) < _MOST_CONSTANTS and may_plant(parent.case.problem):
            lowest, highest = self._range_of_data(parent)
            if values := tuple(value for value in (constant, -constant) if lowest <= value <= highest):
                self._planted.add(abs(constant))
                yield Aim(Purpose.NEARBY, parent, data=parent.case.problem.default_data()[-1:], planted=values)

    def _is_ordinary(self, setting: str, value: float) -> bool:
        """Returns whether the battery has given the setting values of this sign, and of not too different a size."""
        tried = [run.scalars[setting].real for run in self._seen.runs]
        sizes = [abs(each) for each in tried if each * value > 0]
        return bool(sizes) and min(sizes) / _SETTING_REACH <= abs(value) <= max(sizes) * _SETTING_REACH

    def _range_of_data(self, run: Run) -> tuple[float, float]:
        """Returns the least and the most that any data set gives the input. Beyond them, right kernels may differ."""
        if run not in self._ranges:
            problem, plan = run.case.problem, run.case.plan
            assert plan
            contract = replace(plan.contract, strict=run.case.options.strict)
            lowest, highest = math.inf, -math.inf
            for data in problem.usable_data(contract):
                inputs = problem.make_inputs(data, np.random.default_rng(0), contract)
                if buffer := planted_input(problem, inputs):
                    values = widen(inputs[buffer.name])
                    finite = values[np.isfinite(values)]
                    lowest, highest = finite.min(initial=lowest), finite.max(initial=highest)
            self._ranges[run] = lowest, highest
        return self._ranges[run]
