"""The problems that `check` would like to run on a subject, before any thought of what they cost."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.architectures import TALLEST_GRID
from ...core.fitting import Experience, fit
from ...core.operator import Operator
from ...core.plan import Plan
from ...core.planting import FINITE_INPUT, holds_nan
from ...core.probe import Group, Probe, within
from ...core.scalars import neutral_values
from ...core.subject import Subject
from ...data.generators import Rng
from ..plan.drawing import random_probes

_SMALL = range(1, 65)
_TILE_EDGES = (
    *(size + step for size in (96, 128, 192, 256, 384, 512) for step in (-1, 0, 1)),
    *(65, 72, 80, 100, 136, 160, 264, 333, 520, 768),
)
_LONG = (
    *(size + step for size in (1024, 2048, 4096) for step in (-1, 0, 1)),
    *(1000, 1500, 3080, 8192, 8200, 12291, 16385, 32776, 65536, 65543, 131080),
)
_LONGEST_WITH_CHANGES = 5000
_LONGEST_WITH_SMALL_OTHERS = 20_000
_ALWAYS_TRIED = (8197, 33003)
"""Above 8,192, where long paths start, and above 32,767, the most that a `short` holds."""
_LONGEST = (140_009, 2**19)
"""A prime above 2^17, and a multiple of any likely tile."""
_LARGE_PAIRS = ((264, 520), (1030, 263), (520, 2056), (2051, 1100))
"""Some paths open only when two sizes are large together."""
_HUGE_SIDE = 46_400
"""Its square is just above 2^31."""
_RANDOM_PROBES = 60
_LARGEST_TILE = 4096
_LARGEST_AIMED_TILE = 256
_SERIAL_TILE = 32
"""Assumed along a size that the grid does not follow."""
_PROBE_STREAM = 1


@dataclass(frozen=True)
class Battery:
    subject: Subject
    base: Operator
    """A small, ordinary problem that the subject takes."""
    seed: int

    @cached_property
    def sizes(self) -> list[str]:
        """The sizes that are varied."""
        optional = (self.base.optional_size, *neutral_values(self.base))
        return [name for name in self.base.size_names if name not in optional or self.subject.knows(name)]

    @cached_property
    def tiles(self) -> dict[str, int]:
        """For each size, how far it can grow before the grid does."""
        tiles = {}
        powers_of_two = [2**power for power in range(_LARGEST_TILE.bit_length())]
        for name in self.base.size_names:
            blocks_at_one = self._blocks(name, 1)
            tile = max(size for size in powers_of_two if self._blocks(name, size) == blocks_at_one)
            tiles[name] = _SERIAL_TILE if tile == _LARGEST_TILE else tile
        return tiles

    @cached_property
    def experience(self) -> Experience:
        return Experience(self.base)

    @cached_property
    def _small(self) -> dict[str, int]:
        return self.base.small_sizes()

    @cached_property
    def _main_sizes(self) -> list[str]:
        return [name for name in self.sizes if name != self.base.optional_size]

    def probes(self, *, strict: bool, huge: bool) -> Iterator[Probe]:
        rng = np.random.default_rng([self.seed, _PROBE_STREAM])
        for name in self.sizes:
            yield from self._along_one_size(name, rng, strict)
        tiles = {name: min(tile, _LARGEST_AIMED_TILE) for name, tile in self.tiles.items()}
        yield from self.base.aimed_probes(tiles, strict)
        for names in itertools.combinations((name for name in self._main_sizes if name not in self.base.kept_small), 2):
            for sizes in _LARGE_PAIRS:
                yield Probe(self._small | dict(zip(names, sizes, strict=True)), group=Group.LONG)
        yield from itertools.islice(random_probes(type(self.base), rng), _RANDOM_PROBES)
        yield from self._special_probes(rng, tiles)
        if huge:
            huge_sizes = dict.fromkeys(self._small, 1) | dict.fromkeys(self._main_sizes[:2], _HUGE_SIDE)
            yield Probe(huge_sizes, purpose="offsets past 2^31 in packed buffers", group=Group.HUGE)

    def problem(self, probe: Probe) -> Operator | None:
        """Returns the nearest problem that the subject takes, if there is one."""
        return fit(self.subject, self.base, probe, self.experience)

    def cheaper(self, probe: Probe) -> Probe:
        """Returns, for a costly subject, the size that the probe is about with next to nothing along the others."""
        others = dict.fromkeys(self.base.size_names, 1 if probe.purpose or probe.group is Group.LONGEST else 2)
        if self.base.optional_size:
            others[self.base.optional_size] = 1
        others |= dict.fromkeys(self.base.essential_sizes, 2)
        return replace(probe, sizes=others | {probe.focus: probe.sizes[probe.focus]})

    def _along_one_size(self, name: str, rng: Rng, strict: bool) -> Iterator[Probe]:
        def plain(size: int, group: Group, purpose: str = "", main_sizes: int | None = None) -> Probe:
            """Returns a probe with no changes. The other main sizes are small, or all equal to `main_sizes`."""
            others = {} if main_sizes is None else dict.fromkeys(self._main_sizes, main_sizes)
            return Probe({**self._small, **others, name: size}, purpose=purpose, group=group, focus=name)

        for size in _SMALL:
            yield self._varied(rng, name, size, Group.SIZES)
        for size in _TILE_EDGES:
            yield self._varied(rng, name, size, Group.EDGES)
        yield plain(2 * self.tiles[name] + 1, Group.EDGES, f"more than two tiles along {name}")
        for size in _LONG:
            if size < _LONGEST_WITH_CHANGES:
                yield self._varied(rng, name, size, Group.LONG)
            else:
                yield plain(size, Group.LONG, main_sizes=None if size < _LONGEST_WITH_SMALL_OTHERS else 2)
        for size in _ALWAYS_TRIED:
            yield plain(size, Group.LONG, f"{name} past {size // 1000},000", main_sizes=3)
        for size in _LONGEST:
            yield plain(size, Group.LONGEST, main_sizes=2)
        if size := self._past_largest_grid(name):
            yield plain(size, Group.LONG, f"{name} past the point where the grid stops growing")
        if strict and self._blocks(name, TALLEST_GRID + 1) > self._blocks(name, 1):
            sizes = {**dict.fromkeys(self._small, 1), name: (TALLEST_GRID + 1) * self.tiles[name] + 1}
            yield Probe(sizes, purpose=f"more than 65,535 tiles along {name}", group=Group.LONG, focus=name)

    def _special_probes(self, rng: Rng, tiles: Mapping[str, int]) -> Iterator[Probe]:
        """Yields each special value on a few ragged problems, and on one of whole vectors."""
        plan = self.subject.plan(self.base)
        if not isinstance(plan, Plan) or not any(map(holds_nan, self.base.buffers())):
            return
        values = self.base.special_values(plan.contract)
        if FINITE_INPUT in plan.contract.assume:
            values = [value for value in values if math.isfinite(value)]
        small = self._small | {name: max(self._small[name], 3) for name in self.sizes if name in self._small}
        shapes = [small, within(self.base.kept_small, small | dict.fromkeys(self._main_sizes[-3:], 16))]
        shapes += [small | within(self.base.kept_small, {name: tiles[name] + 5}) for name in self._main_sizes]
        for value, sizes in itertools.product(values, shapes):
            purpose = "results that overflow" if math.isfinite(value) else f"{value} among the data"
            changes = self.base.random_changes(rng, sizes) if sizes is not small and rng.random() < 0.3 else ()
            yield Probe(
                sizes, changes, purpose=purpose if sizes is small else "", group=Group.SPECIAL, planted=(value,)
            )

    def _varied(self, rng: Rng, name: str, size: int, group: Group) -> Probe:
        """Returns a probe whose other sizes are small and odd, or else whole vectors, for which fast paths open.

        Half of these probes also get the operator's random changes.
        """
        optional = self.base.optional_size
        others = dict(self._small)
        if rng.random() < 0.4:
            others |= {other: int(rng.choice((8, 16, 32))) for other in others if other != optional}
            others = within(self.base.kept_small, others)
        if rng.random() < 0.5:
            return Probe(others | {name: size}, group=group, focus=name)
        if optional:
            others[optional] = int(rng.choice((1, 1, 2, 3)))
        sizes = others | {name: size}
        return Probe(sizes, self.base.random_changes(rng, sizes), group=group, focus=name)

    def _blocks(self, name: str, size: int) -> int:
        problem = self.base.nearest({name: size}, keep=name)
        return self.subject.count_blocks(problem) if problem else 0

    def _past_largest_grid(self, name: str) -> int:
        """Returns a size a little beyond the one at which a capped grid reaches its cap, or 0 if it has no cap."""
        low, high = 1, 2**30
        most = self._blocks(name, high)
        if most != self._blocks(name, high // 2) or most == self._blocks(name, low):
            return 0
        while high - low > 1:
            middle = (low + high) // 2
            if self._blocks(name, middle) == most:
                high = middle
            else:
                low = middle
        return high + high // 16 + 2 * self.tiles[name] + 1
