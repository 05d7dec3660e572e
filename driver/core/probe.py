"""The cases that a battery asks for. They are plain data, so they can be listed, stored and varied."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

SET = "set"


class Group(StrEnum):
    """Each group of probes has its own share of the battery's time."""

    SIZES = "sizes"
    """One size takes each small value."""
    EDGES = "edges"
    """One size lies at the edge of a likely tile."""
    AIMED = "aimed"
    """The operator's own traps."""
    RANDOM = "random"
    SPECIAL = "special"
    """Among the data is a NaN, an infinity, or a value that makes results overflow."""
    LONG = "long"
    """One size, or two, are in the thousands or more."""
    LONGEST = "longest"
    """One size is past 2^17 or 2^20, and the others are tiny."""
    HUGE = "huge"
    """A packed buffer has more than 2^31 elements."""


@dataclass(frozen=True)
class Change:
    """One step from a problem to another. `Operator.changed` carries it out."""

    kind: str
    """SET gives the named scalars these values. An operator may define further kinds, such as padding a matrix."""
    arguments: Mapping[str, Any]


def change(kind: str, **arguments: Any) -> Change:
    return Change(kind, arguments)


def setting(**values: Any) -> Change:
    """Returns the change that sets these scalars."""
    return Change(SET, values)


@dataclass(frozen=True)
class Probe:
    """A problem to try. A subject that does not take it gets the nearest problem that it does take."""

    sizes: Mapping[str, int]
    changes: tuple[Change, ...] = ()
    """They are made in turn, once the sizes are settled. One that the subject cannot take is left out."""
    data: tuple[str, ...] = ()
    """The data sets to run first, where there is no time for all."""
    purpose: str = ""
    """What the report lists as not checked if this probe does not run.

    A probe with a purpose may cost far more than the others, and is of no use without all of its changes.
    """
    group: Group = Group.AIMED
    focus: str = ""
    """The size that the probe is about. It is the last to be given up."""
    needs_sanitizer: bool = False
    """Its purpose holds under the sanitizer too, where other probes run only if they are cheap."""
    planted: tuple[float, ...] = ()
    """As in Options."""


def within(limits: Mapping[str, int], sizes: Mapping[str, int]) -> dict[str, int]:
    """Returns the sizes, with each that is above its limit wrapped around to lie within it."""
    return {name: (size - 1) % limits[name] + 1 if name in limits else size for name, size in sizes.items()}
