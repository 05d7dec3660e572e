"""Reading sweep files into distinct problems, in order of first appearance, each with its number of calls."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.problem import Problem
from ..core.request import Foreign, Request
from ..core.text import count, read_lines
from ..ops import OPERATORS
from .found import Ignored, Item
from .logs import read_log
from .tables import MOST_TITLE_LINES, find_header, read_table

MAX_PROBLEMS = 1_000_000


class Gathering:
    def __init__(self, complain: Callable[[InputError], None], note: Callable[[str], None]) -> None:
        self._complain, self._note = complain, note
        self._requests: dict[Problem, Request] = {}
        self._ignored: Counter[str] = Counter()
        self._found = self._malformed = 0

    def __len__(self) -> int:
        return len(self._requests)

    def __iter__(self) -> Iterator[Request]:
        return iter(self._requests.values())

    def read(self, path: Path) -> None:
        """A line that is malformed is complained of, and the rest still count."""
        for number, item in self._items(path):
            if isinstance(item, Ignored):
                self._ignored[item.what] += 1
            elif isinstance(item, InputError):
                self._malformed += 1
                self._complain(InputError(f"{path}:{number}: {item}"))
            else:
                self._found += 1
                first = self._requests.get(item.problem)
                calls = item.request.calls
                self._requests[item.problem] = replace(first, calls=first.calls + calls) if first else item.request
                if len(self._requests) > MAX_PROBLEMS:
                    raise InputError(f"{path}:{number}: a sweep has at most {MAX_PROBLEMS:,} different problems")

    def _items(self, path: Path) -> Iterator[tuple[int, Item]]:
        rest = read_lines(path)
        start = list(itertools.islice(rest, MOST_TITLE_LINES))
        lines, header = itertools.chain(start, rest), find_header(start)
        if header:
            return read_table(lines, header, str(path), self._note)
        if path.suffix.lower() in (".csv", ".tsv"):
            raise InputError(f"{path} has no header row with a column named op, as in: op,dtype,m,n,k")
        if start and start[0].startswith('{"schema"'):
            raise InputError(
                f"{path} holds results. To run their problems again, sweep a file written as --output FILE.csv"
            )
        return read_log(lines)

    def record_keys(self) -> list[str]:
        operators = dict.fromkeys(request.operator for request in self)
        keys = [key for operator in operators for key in OPERATORS[operator.op].record_keys()]
        return keys + ["needs"] * any(issubclass(operator, Foreign) for operator in operators)

    def summary(self) -> str:
        parts = [f"Read {count(self._found, 'problem')}, {len(self):,} different"]
        if self._ignored:
            most = ", ".join(f"{what} {times:,}" for what, times in self._ignored.most_common(8))
            parts.append(f"{count(self._ignored.total(), 'line')} ignored ({most}{', ...' * (len(self._ignored) > 8)})")
        parts += [f"{count(self._malformed, 'line')} malformed"] * bool(self._malformed)
        return "; ".join(parts) + "."
