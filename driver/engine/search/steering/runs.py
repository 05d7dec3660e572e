"""What steering has seen, and what it asks for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from ....core.case import Case
from ....core.coverage import Comparison, Coverage, add_comparison
from ....core.interface import Number
from ....core.probe import Change


class Purpose(Enum):
    """Why a case is wanted, the most pressing first."""

    CROSSING = auto()
    """It is to give a comparison an outcome that it has never had."""
    NEARBY = auto()
    """It lies near such a case, or is a step on the way to one."""
    SURVEY = auto()
    """It is to show how the comparisons depend on the problem."""
    MUTATION = auto()


@dataclass(frozen=True, eq=False)
class Run:
    case: Case
    coverage: Coverage
    seconds: float
    """By estimate."""
    pinned: frozenset[str] = frozenset()
    """The scalars that steering has set on the way to it, which its path is likely to depend on."""

    @cached_property
    def scalars(self) -> Mapping[str, Number]:
        return self.case.problem.scalars()

    def whole(self, scalar: str) -> int:
        return int(self.scalars[scalar].real)


@dataclass(eq=False)
class Aim:
    """A case to try, given by how it differs from an earlier one."""

    purpose: Purpose
    parent: Run
    values: Mapping[str, Number] = field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    """They are made after the values are set."""
    focus: str = ""
    """The scalar that it is about."""
    site: str = ""
    """The comparison that it is about."""
    data: tuple[str, ...] = ()
    """If it is not the parent's."""
    page_align: str = "front"
    """At the front of a page every pointer is aligned, so a fast path stays open as the sizes change."""
    planted: tuple[float, ...] = ()
    wants_all_data: bool = False
    run: Run | None = None
    """What came of it, once its round is over."""

    @property
    def pinned(self) -> frozenset[str]:
        """As in `Run`. A mutation draws its values at random."""
        return self.parent.pinned if self.purpose is Purpose.MUTATION else self.parent.pinned.union(self.values)


class Seen:
    """All runs so far, by what they reached."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.comparisons: dict[str, Comparison] = {}
        self.at_site: dict[str, list[Run]] = defaultdict(list)
        self.with_feature: dict[str, list[Run]] = defaultdict(list)
        """A feature is a branch, or a comparison of integers with one of its outcomes."""
        self._lines: set[str] = set()
        self._reached: set[str] = set()

    def add(self, run: Run) -> None:
        self.runs.append(run)
        for site, comparison in run.coverage.comparisons.items():
            add_comparison(self.comparisons, site, comparison)
            self.at_site[site].append(run)
        for feature in _features(run.coverage):
            self.with_feature[feature].append(run)
        self._lines.update(*run.coverage.kernels.values())
        self._reached |= run.coverage.lines

    @property
    def has_unreached_lines(self) -> bool:
        return not self._lines <= self._reached

    def operands(self, site: str, side: int) -> Iterator[tuple[Run, float]]:
        """Yields each run that reached a comparison, with what its left or its right operand was seen to be."""
        for run in self.at_site[site]:
            comparison = run.coverage.comparisons[site]
            yield run, comparison.lowest[side]
            yield run, comparison.highest[side]

    def constant(self, site: str, side: int) -> float | None:
        """Returns the operand's value, if it has always been the same."""
        first = self.comparisons[site].lowest[side]
        return first if all(value == first for _, value in self.operands(site, side)) else None


def _features(coverage: Coverage) -> Iterator[str]:
    yield from sorted(coverage.branches)
    for site, comparison in coverage.comparisons.items():
        if not comparison.is_real:
            yield from (f"{site} {outcome}" for outcome in comparison.outcomes)
