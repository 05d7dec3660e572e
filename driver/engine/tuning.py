"""The alternatives that a kernel's `define` lines offer, and which of them is fastest."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..core.errors import InputError, UnavailableError
from ..core.kernel_file import KernelFile
from ..core.observation import Verdict
from ..core.result import Result
from ..source.kernel import read_file_header
from ..source.names import alternatives

MAX_CANDIDATES = 1000


def candidates(file: KernelFile) -> list[KernelFile]:
    """Returns the file once for each combination of its alternatives, with a `define` line that chooses it."""
    choices = {name: values for name, values in alternatives(read_file_header(file)).items() if len(values) > 1}
    if not choices:
        raise UnavailableError(
            f"there is nothing to tune: {file} offers no alternatives, as in 'define: TILE = 16 | 32'"
        )
    if (total := math.prod(map(len, choices.values()))) > MAX_CANDIDATES:
        raise InputError(f"the alternatives of {file} make {total:,} candidates, and the limit is {MAX_CANDIDATES:,}")
    texts = (
        ", ".join(f"{name} = {value}" for name, value in zip(choices, values, strict=True))
        for values in itertools.product(*choices.values())
    )
    return [replace(file.with_header_line(f"define: {text}"), variant=text) for text in texts]


class Ranking:
    """Collects each candidate's times. One can win only if it was right, and timed, on every problem."""

    def __init__(self) -> None:
        self._times: dict[str, list[float]] = defaultdict(list)
        self._problems = 0

    def add(self, results: Sequence[Result]) -> None:
        self._problems += 1
        for result in results:
            if result.verdict is Verdict.PASS and result.timing:
                self._times[result.case.subject.variant].append(result.timing.median_us)

    def winner(self) -> str | None:
        """Returns the defines of the candidate with the lowest geometric mean of times, if any qualifies."""
        means = {
            name: statistics.geometric_mean(times)
            for name, times in self._times.items()
            if len(times) == self._problems
        }
        return min(means, key=means.__getitem__, default=None)
