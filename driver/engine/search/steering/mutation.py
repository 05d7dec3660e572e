"""Varying the cases that reach what few others do, so that a rare path meets as many shapes as the usual one."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ....core.interface import Number
from ....core.probe import Change, within
from ....data.generators import Rng, pick
from .runs import Aim, Purpose, Run, Seen

_ENOUGH_RUNS = 12
_MOST_TRIES = 30
"""For each feature."""
_TRIES_PER_ROUND = 6
_MOST_PER_ROUND = 30
_MOST_COMBINATIONS = 24
_SIZES = (1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 24, 32, 33, 40, 64, 67, 130)
_LARGEST_ALIGNMENT = 256
_PLACEMENTS = ("front", "front", "end", "none")


class Mutator:
    def __init__(self, seen: Seen, scalars: Sequence[str], rng: Rng) -> None:
        self._seen = seen
        self._scalars = scalars
        self._rng = rng
        self._usual_outcomes = seen.with_feature.keys() - {each for run in seen.runs for each in run.coverage.branches}
        self._tries: Counter[str] = Counter()
        self._combinations = 0

    def next_aims(self) -> list[Aim]:
        aims: list[Aim] = []
        rare = {
            feature: runs
            for feature, runs in self._seen.with_feature.items()
            if len(runs) < _ENOUGH_RUNS and self._tries[feature] < _MOST_TRIES and feature not in self._usual_outcomes
        }
        served: set[tuple[Run, ...]] = set()
        for feature, runs in sorted(rare.items(), key=lambda item: (self._tries[item[0]], len(item[1]))):
            if tuple(runs) not in served:  # The branches of one path come together.
                if len(aims) >= _MOST_PER_ROUND:
                    continue
                served.add(tuple(runs))
                cheaper_half = sorted(runs, key=lambda run: run.seconds)[: len(runs) // 2 + 1]
                aims += [self._mutation(pick(self._rng, cheaper_half)) for _ in range(_TRIES_PER_ROUND)]
            self._tries[feature] += _TRIES_PER_ROUND
        return aims

    def combinations(self, special_values: Collection[tuple[str, int]]) -> Iterator[Aim]:
        """Yields aims that give several scalars special values at once.

        An optimiser evaluates both halves of `m == 777 && n == 33` every time, so neither leads on to the other.
        """
        choices: dict[str, list[int]] = {}
        for scalar, value in special_values:
            choices.setdefault(scalar, []).append(value)
        while len(choices) > 1 and self._combinations < _MOST_COMBINATIONS:
            self._combinations += 1
            chosen = self._rng.permutation(list(choices))[: pick(self._rng, (2, 2, 3))]
            values = {str(scalar): pick(self._rng, choices[scalar]) for scalar in chosen}
            yield Aim(Purpose.NEARBY, self._seen.runs[0], values)

    def _mutation(self, parent: Run) -> Aim:
        rng, problem = self._rng, parent.case.problem
        values: dict[str, Number] = {}
        changes: tuple[Change, ...] = ()
        free = [name for name in problem.size_names if name in self._scalars and name not in parent.pinned]
        if free and rng.random() < 0.6:
            drawn = {name: pick(rng, _SIZES) for name in dict.fromkeys(pick(rng, free) for _ in range(2))}
            values |= within(problem.kept_small, drawn)
        if rng.random() < 0.5:
            changes = tuple(each for each in problem.random_changes(rng, problem.sizes()) if rng.random() < 0.5)
        if self._scalars and (not (values or changes) or rng.random() < 0.4):
            for name in dict.fromkeys(pick(rng, self._scalars) for _ in range(pick(rng, (1, 2, 3)))):
                values[name] = self._nudged(parent.whole(name))
        data = (pick(rng, problem.data_sets),) if rng.random() < 0.5 else ()
        return Aim(Purpose.MUTATION, parent, values, changes, data=data, page_align=pick(rng, _PLACEMENTS))

    def _nudged(self, value: int) -> int:
        """Returns a value a little larger, which mostly has the same alignment."""
        alignment = min(value & -value, _LARGEST_ALIGNMENT) or 1
        step = alignment if self._rng.random() < 0.75 else 1
        return value + step * pick(self._rng, (1, 2, 3))
