"""Which of a subject's code was seen to run, and what it compared on the way.

A line is named "file:line". A branch or a comparison has its line and a number, as in "k.hip:12#0", so that it keeps
its name in every build of the same code.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

Operands: TypeAlias = tuple[float, float]


def gap(operands: Operands) -> float:
    """Returns the left operand less the right one."""
    return operands[0] - operands[1]


class Comparison(NamedTuple):
    """What one comparison in the code was given, over any number of times that it ran."""

    lowest: Operands
    """The operands with the lowest gap."""
    highest: Operands
    was_equal: bool
    is_real: bool = False

    @classmethod
    def of(cls, left: float, right: float) -> "Comparison":
        return cls((left, right), (left, right), left == right, isinstance(left + right, float))

    @property
    def outcomes(self) -> str:
        """Those of "<", "=" and ">" that came about."""
        seen = {"<": gap(self.lowest) < 0, "=": self.was_equal, ">": gap(self.highest) > 0}
        return "".join(outcome for outcome, is_seen in seen.items() if is_seen)

    def with_also(self, other: "Comparison") -> "Comparison":
        lowest, highest = min(self.lowest, other.lowest, key=gap), max(self.highest, other.highest, key=gap)
        return Comparison(lowest, highest, self.was_equal or other.was_equal, self.is_real)


@dataclass(frozen=True)
class Coverage:
    kernels: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Each kernel that could have been launched, with the lines that have code in it or in what it calls."""
    launched: frozenset[str] = frozenset()
    lines: frozenset[str] = frozenset()
    """Those that ran."""
    branches: frozenset[str] = frozenset()
    """The stretches of code without a jump that ran."""
    comparisons: Mapping[str, Comparison] = field(default_factory=dict)

    @staticmethod
    def of_all(parts: Iterable["Coverage | None"]) -> "Coverage | None":
        """Returns all that these saw together, or None if none of them was watched."""
        watched = [part for part in parts if part is not None]
        if len(watched) <= 1:
            return watched[0] if watched else None
        kernels: dict[str, frozenset[str]] = {}
        comparisons: dict[str, Comparison] = {}
        for part in watched:
            for name, lines in part.kernels.items():
                kernels[name] = kernels.get(name, lines) | lines
            for site, comparison in part.comparisons.items():
                add_comparison(comparisons, site, comparison)
        return Coverage(
            kernels,
            frozenset().union(*(part.launched for part in watched)),
            frozenset().union(*(part.lines for part in watched)),
            frozenset().union(*(part.branches for part in watched)),
            comparisons,
        )


def add_comparison(comparisons: dict[str, Comparison], site: str, comparison: Comparison) -> None:
    comparisons[site] = comparisons[site].with_also(comparison) if site in comparisons else comparison


def line_of(site: str) -> str:
    """Returns the line of a branch or a comparison."""
    return site.rpartition("#")[0]


def file_and_number(line: str) -> tuple[str, int]:
    file, _, number = line.rpartition(":")
    return file, int(number)
