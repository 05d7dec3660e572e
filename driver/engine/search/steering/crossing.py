"""Finding the value of one scalar at which the operands of a comparison meet, from the gaps at a few of its values."""

import itertools
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

_TRUSTED_REACH = 4
"""A line through two points is followed to this many times the larger. Beyond that, a third must lie on it."""
_STAIR_SHARE = 0.25
"""How far from a line, as a share of its rise, a point may lie. A count of tiles rises in steps."""


class Estimate(NamedTuple):
    value: int
    is_certain: bool = False
    """The gap is 0 there, or changes its sign just after. Otherwise the value is the next one to try."""
    is_crossing: bool = True
    """False for a value that is tried only to learn how the gap goes on."""


def estimate(gaps: Mapping[int, int]) -> Estimate | None:
    """Returns where the gap comes to 0, or None if it does not seem to do so at any positive value."""
    points = sorted(gaps.items())
    for value, gap in points:
        if gap == 0:
            return Estimate(value, is_certain=True)
    if len(points) < 2:
        return None
    if _is_straight(points):
        zero = _zero(points[0], points[-1])
        return Estimate(int(zero), is_certain=True) if zero >= 1 else None
    if value := _zero_of_remainder(points):
        return Estimate(value)
    for before, after in itertools.pairwise(points):
        if before[1] * after[1] < 0:
            if after[0] - before[0] == 1:
                return Estimate(before[0], is_certain=True)
            return Estimate(min(max(round(_zero(before, after)), before[0] + 1), after[0] - 1))
    return _beyond(points)


Point = tuple[int, int]


def _zero(first: Point, second: Point) -> Fraction:
    return first[0] - Fraction(first[1] * (second[0] - first[0]), second[1] - first[1])


def _off_the_line(point: Point, first: Point, last: Point) -> Fraction:
    slope = Fraction(last[1] - first[1], last[0] - first[0])
    return abs(first[1] + slope * (point[0] - first[0]) - point[1])


def _is_straight(points: list[Point]) -> bool:
    first, *inner, last = points
    return bool(inner) and first[1] != last[1] and not any(_off_the_line(each, first, last) for each in inner)


def _zero_of_remainder(points: list[Point]) -> int:
    """Returns a value to try if the gap rises evenly and then falls back, as that of `n % 48 == 5` does, or else 0."""
    steps = (after[1] - before[1] for before, after in itertools.pairwise(points) if after[0] - before[0] == 1)
    slope = next(steps, 0)
    first, last = points[0], points[-1]
    if not slope or (last[1] - first[1]) / slope >= last[0] - first[0]:
        return 0
    tried = {value for value, _ in points}
    zeros = (value - gap // slope for value, gap in points if gap % slope == 0)
    return next((zero for zero in zeros if zero >= 1 and zero not in tried), 0)


def _beyond(points: list[Point]) -> Estimate | None:
    """Returns an estimate for a gap that has one sign at all the points."""
    first, *inner, last = points
    sizes = [abs(gap) for _, gap in points]
    if first[1] == last[1] or sizes not in (sorted(sizes), sorted(sizes, reverse=True)):
        return None
    value = round(_zero(first, last))
    if value < 1 or first[0] <= value <= last[0]:
        return None
    if value <= _TRUSTED_REACH * last[0]:
        return Estimate(value)
    middle = [each for each in inner if each[0] - first[0] > (last[0] - first[0]) / (2 * _TRUSTED_REACH)]
    if not middle:
        return Estimate(_TRUSTED_REACH * last[0], is_crossing=False)
    allowed = 1 + _STAIR_SHARE * abs(last[1] - first[1])
    return Estimate(value) if all(_off_the_line(each, first, last) <= allowed for each in middle) else None
