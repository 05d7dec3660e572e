"""Aiming at each side of the comparisons of integers: thresholds, special sizes and alignments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ....core.coverage import gap
from .crossing import estimate
from .runs import Aim, Purpose, Run, Seen

_ALL_OUTCOMES = "<=>"
_DENSELY_TRIED = 520
"""Up to here the battery has tried so many sizes that only a comparison which lacks an outcome is followed."""
_LARGEST_VALUE = 2**30
"""A comparison with more guards against an overflow, which is a matter for --strict."""
_LARGEST_GAP = 2**40
"""More is the distance between two allocations."""
_FAR_STEP = 768
"""A multiple of most alignments, so that a scalar which grows by it stays on its path."""
_TILES_IN_A_FAR_STEP = 3
_PAST_ANY_MODULUS = 20_011
_MOST_STEPS = 5
_RUNS_TO_BE_CONSTANT = 30
_MOST_MATCHES = 4
_VECTOR_MULTIPLE = 64
_KEPT_REMAINDER = 256


@dataclass
class _Line:
    """The runs that differ from a parent in one scalar."""

    parent: Run
    scalar: str
    aims: dict[int, Aim] = field(default_factory=dict)
    """By the value that was asked for."""

    def gaps(self, site: str, end: int) -> dict[int, int]:
        """Returns the comparison's lowest or highest gap, for each value at which it was reached."""
        runs = [self.parent, *(aim.run for aim in self.aims.values() if aim.run)]
        seen = {run.whole(self.scalar): run.coverage.comparisons.get(site) for run in runs}
        gaps = {value: gap((each.lowest, each.highest)[end]) for value, each in seen.items() if each}
        return {value: int(each) for value, each in gaps.items() if abs(each) < _LARGEST_GAP}


class IntegerSearch:
    """Finds out which scalar a comparison follows by varying each, and then solves for where its operands meet."""

    def __init__(self, seen: Seen, scalars: Sequence[str], tiles: Mapping[str, int]) -> None:
        self._seen = seen
        self._scalars = scalars
        self._tiles = tiles
        self._battery = frozenset(seen.runs)
        self._parents: dict[Run, dict[str, _Line]] = {}
        self._known_sites: set[str] = set()
        self._searches: list[Iterator[list[Aim]]] = []
        self._edges: set[tuple[Run, str, int]] = set()
        self.special_values: dict[tuple[str, int], None] = {}
        """Each scalar and value at which a comparison may change to an outcome that it had never had."""

    def next_aims(self) -> list[Aim] | None:
        """Returns what every search wants next, or None when all have ended."""
        for site, comparison in self._seen.comparisons.items():
            if site not in self._known_sites and not comparison.is_real:
                self._known_sites.add(site)
                self._searches.append(self._search(site))
        wanted = [(search, next(search, None)) for search in self._searches]
        self._searches = [search for search, aims in wanted if aims is not None]
        return [aim for _, aims in wanted for aim in aims or ()] if self._searches else None

    def _is_open(self, site: str) -> bool:
        return self._seen.comparisons[site].outcomes != _ALL_OUTCOMES

    def _search(self, site: str) -> Iterator[list[Aim]]:
        """Yields the aims of each round. Those of the round before have their runs by then."""
        seen, runs = self._seen, self._seen.at_site[site]
        is_constant = all(seen.constant(site, side) is not None for side in (0, 1))
        if is_constant and len(runs) >= _RUNS_TO_BE_CONSTANT:
            return
        parent = min(runs, key=self._unsuitability)
        own = parent.coverage.comparisons[site]
        if not self._is_open(site) and max(-gap(own.lowest), gap(own.highest)) <= _DENSELY_TRIED:
            return

        if matches := list(self._matches(site, parent)):
            yield [aim for scalar, value in matches for aim in self._around(site, parent, scalar, value)]
            if not self._is_open(site) or len(runs) >= _RUNS_TO_BE_CONSTANT:
                return
        edges = len(self._edges)
        yield from self._along_lines(site, parent)
        # No m gives `m * n == 1000` while n is 7.
        plainest = min(runs, key=lambda run: sum(run.case.problem.sizes().values()))
        if self._is_open(site) and len(self._edges) > edges and plainest is not parent:
            yield from self._along_lines(site, plainest)

    def _unsuitability(self, run: Run) -> tuple[bool, bool, float]:
        """A parent that has its lines already costs nothing more, and a size of 1 hides most faults."""
        is_first = run is self._seen.runs[0]
        sizes = run.case.problem.sizes()
        is_thin = any(size == 1 < self._seen.runs[0].whole(name) for name, size in sizes.items())
        return not (is_first or run in self._parents), is_thin, run.seconds

    def _matches(self, site: str, parent: Run) -> Iterator[tuple[str, int]]:
        """Yields each scalar that an operand has always been equal to, with a value of the other operand."""
        own = parent.coverage.comparisons[site]
        for side in (0, 1):
            scalars = [
                scalar
                for scalar in self._scalars
                if all(run.scalars[scalar] == value for run, value in self._seen.operands(site, side))
            ]
            others = dict.fromkeys(int(each[1 - side]) for each in (own.lowest, own.highest))
            yield from ((scalar, other) for scalar in scalars[:_MOST_MATCHES] for other in others if other >= 1)

    def _along_lines(self, site: str, parent: Run) -> Iterator[list[Aim]]:
        lines = self._parents.setdefault(parent, {scalar: _Line(parent, scalar) for scalar in self._scalars}).values()
        survey = Purpose.SURVEY if parent in self._battery else Purpose.NEARBY
        yield [aim for line in lines for aim in self._sample(line, survey, *self._first_values(line))]

        # A path that needs a multiple of 48, say, is lost by both of those steps.
        lost = [line for line in lines if len(line.gaps(site, 0)) == 1 and parent.whole(line.scalar) > 1]
        if lost:
            multiples = ((line, factor * parent.whole(line.scalar)) for line in lost for factor in (2, 3))
            yield [aim for line, value in multiples for aim in self._sample(line, survey, value)]

        searches = [self._along_line(site, line, end, survey) for line in lines for end in (0, 1)]
        while wanted := [aims for search in searches if (aims := next(search, None)) is not None]:
            yield [aim for aims in wanted for aim in aims]

    def _first_values(self, line: _Line) -> tuple[int, int]:
        start = line.parent.whole(line.scalar)
        return start + 1, start + max(_FAR_STEP, _TILES_IN_A_FAR_STEP * self._tiles.get(line.scalar, 1))

    def _along_line(self, site: str, line: _Line, end: int, survey: Purpose) -> Iterator[list[Aim]]:
        for _ in range(_MOST_STEPS):
            gaps = line.gaps(site, end)
            if len(set(gaps.values())) < 2:
                return
            guess = estimate(gaps)
            if guess is None:
                if not self._may_be_remainder(site, gaps):
                    return
                yield self._sample(line, survey, _PAST_ANY_MODULUS)
                continue
            if not self._is_worth_trying(site, guess.value):
                return
            if not guess.is_certain:
                yield self._sample(line, Purpose.NEARBY if guess.is_crossing else survey, guess.value, site=site)
                run = line.aims[guess.value].run
                was_seen = run is not None and site in run.coverage.comparisons
                if was_seen and run and run.whole(line.scalar) not in gaps:
                    continue
            if guess.is_crossing:
                yield self._around(site, line.parent, line.scalar, guess.value)
            return

    def _may_be_remainder(self, site: str, gaps: Mapping[int, int]) -> bool:
        """Returns whether it may be `n % 4096 == 0`, which looks like `n == 0` while n is small."""
        is_with_zero = 0 in (self._seen.constant(site, 0), self._seen.constant(site, 1))
        is_proportional = len({gap / value for value, gap in gaps.items() if value}) == 1
        was_equal = self._seen.comparisons[site].was_equal
        return is_with_zero and is_proportional and not was_equal and max(gaps) < _PAST_ANY_MODULUS

    def _is_worth_trying(self, site: str, value: int) -> bool:
        return value <= _LARGEST_VALUE and (self._is_open(site) or value > _DENSELY_TRIED)

    def _sample(self, line: _Line, purpose: Purpose, *values: int, site: str = "") -> list[Aim]:
        """Returns the aims for those of the values that the line does not have yet."""
        new = [value for value in values if value not in line.aims]
        for value in new:
            line.aims[value] = Aim(purpose, line.parent, {line.scalar: value}, focus=line.scalar, site=site)
        return [line.aims[value] for value in new]

    def _around(self, site: str, parent: Run, scalar: str, edge: int) -> list[Aim]:
        """Returns the aims for each side of a value at which a comparison changes."""
        if (parent, scalar, edge) in self._edges or not self._is_worth_trying(site, edge):
            return []
        self._edges.add((parent, scalar, edge))

        def aim(purpose: Purpose, value: int, *, all_data: bool = False) -> Aim:
            return Aim(purpose, parent, {scalar: value}, focus=scalar, site=site, wants_all_data=all_data)

        # What lies past a threshold may need more than one element there to go wrong, or a third round of a loop.
        well_past = [edge + edge // 2 + 3, 2 * edge + edge // 8 + 5]
        if not self._is_open(site):
            return [aim(Purpose.SURVEY, edge + 1), aim(Purpose.SURVEY, well_past[-1])]
        self.special_values |= dict.fromkeys((scalar, value) for value in (edge, edge + 1, max(edge - 1, 1)))
        start = max(parent.whole(scalar), 1)
        aligned = [edge + _VECTOR_MULTIPLE - edge % _VECTOR_MULTIPLE]
        if parent is not self._seen.runs[0]:  # Its path may depend on this scalar's remainder.
            aligned += [edge + start - edge % start, edge + 1 + (start - edge - 1) % _KEPT_REMAINDER]
        return [
            *(aim(Purpose.CROSSING, value, all_data=True) for value in (edge + 1, edge)),
            *(aim(Purpose.NEARBY, value) for value in (edge - 1, *aligned) if value >= 1),
            *(aim(Purpose.NEARBY, value, all_data=True) for value in well_past),
        ]
