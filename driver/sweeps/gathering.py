"""Reading sweep files into distinct problems, in order of first appearance, each with its number of calls."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.not_run import Kind, NotRun
from ..core.request import Request
from ..core.text import count, read_lines
from ..ops import OPERATORS
from .found import MAX_PROBLEMS, Found, Ignored, Item, Occurrence, too_many_problems
from .logs import read_log
from .tables import MOST_TITLE_LINES, find_header, read_table

_YAML_SUFFIXES = (".yaml", ".yml", ".json")
_MOST_KINDS_IN_SUMMARY = 8
_MOST_KINDS_IN_RECORDS = 50
"""For each file. Ignored lines of any further kinds share one record."""


class Gathering:
    def __init__(
        self, report: Callable[[NotRun], None], note: Callable[[str], None], only: Collection[str] = ()
    ) -> None:
        """`report` is told of the files and lines that are malformed or ignored. `only` names the wanted operators."""
        self.has_log = False
        self._only = only
        self._unwanted = 0
        self._report = report
        self._note = note
        self._problems: dict[Hashable, Request | NotRun] = {}
        self._ignored: Counter[str] = Counter()
        self._changes: Counter[str] = Counter()
        self._found = 0
        self._malformed = 0

    def __len__(self) -> int:
        return len(self._problems)

    def __iter__(self) -> Iterator[Request | NotRun]:
        return iter(self._problems.values())

    def read(self, path: Path) -> None:
        """Adds the file's problems. A file or a line that cannot be read is reported, and the rest still count."""
        try:
            occurrences = self._occurrences(path)
        except InputError as error:
            self._report(NotRun.failed(Kind.INPUT, str(path), str(error), error.exit))
            return
        ignored: Counter[Ignored] = Counter()
        first_lines: dict[Ignored, int] = {}
        is_empty = True
        for line, item, lines in occurrences:
            is_empty = False
            if not self._is_wanted(item):
                self._unwanted += lines
            elif isinstance(item, Ignored):
                ignored[item] += lines
                first_lines.setdefault(item, line)
            elif isinstance(item, InputError):
                self._add_malformed(f"{path}:{line}", item, lines)
            else:
                self._add_problem(item, lines)
                if len(self._problems) > MAX_PROBLEMS:
                    raise too_many_problems(f"{path}:{line}")
        self._add_ignored(path, ignored, first_lines)
        if is_empty:
            self._report_empty(path)

    def record_keys(self) -> list[str]:
        """Returns every key that the records of these problems can have in `problem`."""
        ops = dict.fromkeys(each.op if isinstance(each, NotRun) else each.operator.op for each in self)
        keys = [key for op in ops for key in OPERATORS[op].record_keys()]
        if any(isinstance(each, NotRun) for each in self):
            keys.append("needs")
        return keys

    def summary(self) -> list[str]:
        """Returns the lines that say what was read, or none if nothing was."""
        if not (self._found or self._ignored or self._malformed or self._unwanted):
            return []
        parts = [f"Read {count(self._found, 'problem')}, {len(self):,} different"]
        if self._ignored:
            kinds = [f"{what} {lines:,}" for what, lines in self._ignored.most_common(_MOST_KINDS_IN_SUMMARY)]
            if len(self._ignored) > _MOST_KINDS_IN_SUMMARY:
                kinds.append("...")
            parts.append(f"{count(self._ignored.total(), 'line')} ignored ({', '.join(kinds)})")
        if self._malformed:
            parts.append(f"{count(self._malformed, 'line')} malformed")
        if self._unwanted:
            parts.append(f"{self._unwanted:,} more left out by --only")
        notes = [f"Note: in {count(lines, 'line')}, {change}." for change, lines in self._changes.items()]
        return [*notes, "; ".join(parts) + "."]

    def _occurrences(self, path: Path) -> Iterator[Occurrence]:
        """Reads the whole file, and raises InputError if it cannot. Its lines are parsed as they are asked for."""
        rest = read_lines(path)
        start = list(itertools.islice(rest, MOST_TITLE_LINES))
        lines = itertools.chain(start, rest)
        if header := find_header(start):
            return read_table(lines, header, str(path), self._note)
        if path.suffix.lower() in (".csv", ".tsv"):
            raise InputError(f"{path} has no header row with a column named op, as in: op,dtype,m,n,k")
        if start and start[0].startswith('{"schema"'):
            raise InputError(
                f"{path} holds results. To run their problems again, sweep a file written as --output FILE.csv"
            )
        self.has_log = True
        return read_log(lines, str(path))

    def _is_wanted(self, item: Item) -> bool:
        """A malformed line is always wanted, since it could be for any operator."""
        if not self._only or isinstance(item, InputError):
            return True
        return (item.problem.op if isinstance(item, Found) else item.op) in self._only

    def _add_problem(self, item: Found | NotRun, lines: int) -> None:
        self._found += lines
        if isinstance(item, Found):
            key: Hashable = item.problem
            problem: Request | NotRun = item.request
            if item.request.note:
                self._changes[item.request.note] += lines
        else:
            key = item.id
            problem = item
        first = self._problems.get(key)
        if isinstance(first, Request) and isinstance(problem, Request):
            problem = first.joined(problem)
        elif first:
            problem = replace(first, calls=first.calls + problem.calls)
        self._problems[key] = problem

    def _add_malformed(self, where: str, error: InputError, lines: int) -> None:
        self._malformed += lines
        message = f"{where}: {error}"
        if lines > 1:
            message += f" (and {count(lines - 1, 'more line')} like it)"
        self._report(replace(NotRun.failed(Kind.INPUT, where, message, error.exit), calls=lines))

    def _add_ignored(self, path: Path, ignored: Counter[Ignored], first_lines: dict[Ignored, int]) -> None:
        """Reports one skip for each kind of ignored line."""
        for item, lines in ignored.items():
            self._ignored[item.what] += lines
        most_common = ignored.most_common()
        for item, lines in most_common[:_MOST_KINDS_IN_RECORDS]:
            line = first_lines[item]
            why = item.why or f"hipdriver does not run {item.what}"
            where = f"{path}:{line}" if item.why else path  # One operator's lines may have several reasons.
            reason = f"{count(lines, 'line')} ignored, from line {line}: {why}"
            self._report(NotRun.skipped(Kind.INPUT, f"{item.what} in {where}", reason, calls=lines))
        if others := sum(lines for _, lines in most_common[_MOST_KINDS_IN_RECORDS:]):
            reason = f"{count(others, 'line')} ignored: hipdriver does not run them"
            self._report(NotRun.skipped(Kind.INPUT, f"other commands in {path}", reason, calls=others))

    def _report_empty(self, path: Path) -> None:
        """A log may well have no command in it, but a YAML file is only given for its entries."""
        if path.suffix.lower() in _YAML_SUFFIXES:
            message = f"{path} has no entry with a rocblas_function or a function of rocblas-bench or hipblaslt-bench"
            self._report(NotRun.failed(Kind.INPUT, str(path), message, InputError.exit))
        else:
            self._report(NotRun.skipped(Kind.INPUT, str(path), "no problem was found in it"))
