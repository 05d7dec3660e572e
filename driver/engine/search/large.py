"""The one case with more than 2^24 elements, past which an index no longer passes through a float unharmed."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...core.case import Case
from ...core.operator import Operator
from ...core.options import Options
from ...core.probe import Probe
from ..run.memory import host_bytes
from .battery import Battery
from .budget import usable_data
from .costs import CostModel

ELEMENTS = 2**24
SECONDS = 6.0
"""The most that the case may take, by estimate."""
NOTE = "a buffer of more than 2^24 elements: too slow or too large here"

_MARGIN = 1.01
"""Rounding an index shows only where it crosses into another row, so many rows must lie past the limit."""
_MOST_ELEMENTS = 1.3
"""As a multiple of those that are wanted."""
_MOST_BYTES = 2**31
_JUDGED_SHARE = 1 / 16
_MOST_SIZES = 6
_SQUARENESS = 16
"""The most that one of two long sizes is of the other."""


def cases(battery: Battery, options: Options) -> list[Case]:
    """Returns such cases as the subject takes. Each judges a sample of its outputs, which includes their ends."""
    page_align = "end" if options.page_align == "both" else options.page_align
    options = replace(options, page_align=page_align, threads=None, judged_share=_JUDGED_SHARE)
    found = []
    for problem in _problems(battery):
        case = Case.of(problem, battery.subject, options)
        if data := usable_data(case):
            found.append(case.with_options(data=data[:1]))
    return found


def best(offers: Sequence[Case], model: CostModel, scale: float) -> Case | None:
    """Returns the most telling case that there is time and room for.

    That is a large output with two long sizes, since a flat index is then divided by a large number.
    """
    ranked = []
    for case in offers:
        assert case.plan
        seconds = model.trial_seconds(case)
        if seconds <= SECONDS * scale and host_bytes(case.plan.buffers(case.problem), case.target) <= _MOST_BYTES:
            has_large_output = any(each.count > ELEMENTS for each in case.problem.output_buffers(case.plan.contract))
            has_one_long_size = max(case.problem.sizes().values()) ** 2 > _SQUARENESS * ELEMENTS
            ranked.append(((not has_large_output, has_one_long_size, seconds), case))
    return min(ranked, key=lambda entry: entry[0])[1] if ranked else None


def _problems(battery: Battery) -> Iterator[Operator]:
    """Yields problems whose largest buffer is just large enough, through two sizes or through one."""
    base = battery.base
    names = [name for name in battery.sizes if name != base.optional_size]
    names = sorted(names, key=lambda name: name in base.kept_small)[:_MOST_SIZES]
    tiny = dict.fromkeys(base.size_names, 1) | dict.fromkeys(base.essential_sizes, 2)
    wanted = ELEMENTS * _MARGIN
    side = math.isqrt(ELEMENTS) + 13
    for long_names in (*itertools.combinations(names, 2), *itertools.combinations(names, 1)):
        *first, last = long_names
        sizes = tiny | dict.fromkeys(long_names, side)
        for _ in range(3):
            problem = battery.problem(Probe(sizes, focus=last))
            if problem is None:
                break
            largest = max(buffer.count for buffer in problem.buffers())
            if wanted <= largest <= wanted * _MOST_ELEMENTS:
                yield problem
                break
            sizes[last] = (math.ceil(sizes[last] * wanted / largest) + 1) | 1
            if first and sizes[last] ** 2 > _SQUARENESS * ELEMENTS:  # No buffer has both sizes.
                break
