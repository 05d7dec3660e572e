"""The problems that `check` would like to run on a kernel, before any thought of what they cost."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.operator import Operator
from ...core.probe import Probe
from ...source.kernel import Kernel
from ...subjects.kernel.binding import count_blocks
from ..plan.fitting import changed, fit

_EDGES = (
    *(size + step for size in (96, 128, 192, 256, 384, 512) for step in (-1, 0, 1)),
    *(65, 72, 80, 100, 136, 160, 264, 333, 520, 768),
)
_LONG = (
    *(size + step for size in (1024, 2048, 4096) for step in (-1, 0, 1)),
    *(1000, 1500, 3080, 8192, 8200, 12291, 16385, 32776, 65536, 65543, 131080, 2**20 + 3),
)
_ALWAYS = (8197, 33003)
"""Past 8,192, and past what a short holds."""
_RANDOM_PROBLEMS = 60
_SERIAL_TILE = 32
"""Assumed along a size that the grid does not follow."""


@dataclass(frozen=True)
class Entry:
    group: str
    """sizes, edges, aimed, random or long. Each has its own share of the time."""
    wish: Probe
    keep: str = ""
    """The size that it is about."""
    promise: str = ""
    """What the report lists as not checked if this cannot run. Such an entry may cost far more than the others."""

    def cheaper(self, operator: type[Operator]) -> "Entry":
        """For a costly kernel: the size that it is about, with next to nothing along the others."""
        least = 1 if self.promise else 2
        others = {name: 1 if name == operator.optional_size else least for name in operator.size_names}
        others |= dict.fromkeys(operator.essential_sizes, 2)
        return replace(self, wish=replace(self.wish, sizes=others | {self.keep: self.wish.sizes[self.keep]}))


@dataclass(frozen=True)
class Battery:
    kernel: Kernel
    base: Operator
    """The smallest ordinary problem that the kernel takes."""
    seed: int

    @cached_property
    def sizes(self) -> list[str]:
        return [name for name in self.base.size_names if name in self.kernel.named or name != self.base.optional_size]

    @cached_property
    def tiles(self) -> dict[str, int]:
        """How far each size can grow before the grid does."""
        tiles = {}
        for name in self.base.size_names:
            steady = [2**power for power in range(13) if self._blocks(name, 2**power) == self._blocks(name, 1)]
            tiles[name] = _SERIAL_TILE if steady[-1] == 4096 else steady[-1]
        return tiles

    def entries(self, *, strict: bool, huge: bool) -> Iterator[Entry]:
        rng, operator = np.random.default_rng([self.seed, 1]), type(self.base)
        main = [name for name in self.sizes if name != operator.optional_size]
        small = operator.small_sizes()
        for name in self.sizes:
            for size in range(1, 65):
                yield Entry("sizes", self._varied(rng, name, size), name)
            for size in _EDGES:
                yield Entry("edges", self._varied(rng, name, size), name)
            two_tiles = 2 * self.tiles[name] + 1
            yield Entry("edges", Probe(small | {name: two_tiles}), name, f"more than two tiles along {name}")
            for size in _LONG:
                others = small if size < 20_000 else dict.fromkeys(main, 2)
                wish = self._varied(rng, name, size) if size < 5000 else Probe({**small, **others, name: size})
                yield Entry("long", wish, name)
            for size in _ALWAYS:
                yield Entry(
                    "long",
                    Probe({**small, **dict.fromkeys(main, 3), name: size}),
                    name,
                    f"{name} past {size // 1000},000",
                )
            if size := self._past_largest_grid(name):
                yield Entry(
                    "long", Probe(small | {name: size}), name, f"{name} past the point where the grid stops growing"
                )
            if strict and self._blocks(name, 2**16) > self._blocks(name, 1):
                wish = Probe({**dict.fromkeys(small, 1), name: 65536 * self.tiles[name] + 1})
                yield Entry("long", wish, name, f"more than 65,535 tiles along {name}")
        for wish in operator.aimed_probes({name: min(tile, 256) for name, tile in self.tiles.items()}, strict):
            yield Entry("aimed", wish, promise=wish.purpose)
        for pair in itertools.combinations(main, 2):  # Some paths open only when two sizes are large together.
            for first, second in ((264, 520), (1030, 263), (520, 2056), (2051, 1100)):
                yield Entry("long", Probe(small | dict(zip(pair, (first, second), strict=True))))
        for wish in itertools.islice(random_wishes(operator, rng), _RANDOM_PROBLEMS):
            yield Entry("random", wish)
        if huge:
            yield Entry(
                "huge",
                Probe(dict.fromkeys(small, 1) | dict.fromkeys(main[:2], 46_400)),
                promise="offsets past 2^31 in packed buffers",
            )

    def problem(self, entry: Entry) -> Operator | None:
        return fit(self.kernel, self.base, entry.wish, entry.keep)

    def _varied(self, rng: np.random.Generator, name: str, size: int) -> Probe:
        """The other sizes are small and odd, or whole vectors, since a tail can hide behind a fast path for those."""
        operator = type(self.base)
        others = operator.small_sizes()
        if rng.random() < 0.4:
            others |= {other: int(rng.choice((8, 16, 32))) for other in others if other != operator.optional_size}
        if rng.random() < 0.5:
            return Probe(others | {name: size})
        if operator.optional_size:
            others[operator.optional_size] = int(rng.choice((1, 1, 2, 3)))
        return Probe(others | {name: size}, operator.random_changes(rng, others | {name: size}))

    def _blocks(self, name: str, size: int) -> int:
        problem = changed(self.base, **{name: size})
        return count_blocks(self.kernel, problem) if problem else 0

    def _past_largest_grid(self, name: str) -> int:
        """A size a little beyond the one at which a capped grid reaches its cap, or 0."""
        low, high = 1, 2**30
        most = self._blocks(name, high)
        if most != self._blocks(name, high // 2) or most == self._blocks(name, low):
            return 0
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self._blocks(name, middle) == most else (middle, high)
        return high + high // 16 + 2 * self.tiles[name] + 1


def random_wishes(operator: type[Operator], rng: np.random.Generator, largest: int = 200) -> Iterator[Probe]:
    """Without end. Small sizes are as likely as large ones, and often all are whole vectors."""
    while True:
        unit = int(rng.choice((1, 1, 4, 8, 32)))
        sizes = {name: int(math.exp(rng.uniform(0, math.log(largest + 1)))) for name in operator.size_names}
        sizes = {name: size + -size % unit for name, size in sizes.items()}
        if operator.optional_size:
            sizes[operator.optional_size] = int(rng.choice((1, 1, 2, 3, 4)))
        yield Probe(sizes, operator.random_changes(rng, sizes))
