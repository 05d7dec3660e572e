"""Which of a subject's lines a check has run, and which of the others its declarations rule out."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ...core.case import Case
from ...core.coverage import Coverage, file_and_number
from ...core.observation import Verdict
from ...core.options import Options
from ...core.probe import Group
from ...core.result import Lines, Result, SourceLine
from ...core.subject import Subject
from ..pool.pool import Pool
from .battery import Battery
from .budget import Budget
from .costs import CostModel
from .steering import Steering

_UNCOUNTED = re.compile(r"(\s|[{};]|\bbreak\b|\belse\b)*(//.*)?")
"""Compilers give such a line code at whim, and g++ does not tell whether a lone `break` was taken."""
_MOST_RANGES = 30
_CONTEXT_LINES = 10
_MOST_FILE_BYTES = 2**22
_MOST_CHARACTERS = 200
_LIFTED_SCALE = 0.15
"""Of a battery's time for the sanitizer, and of steering's."""
_LIFTED_TIMEOUT = 1.0


def unreached(coverage: Coverage) -> frozenset[str]:
    """Returns the lines that did not run."""
    texts = _Texts()
    return frozenset(filter(texts.counts, frozenset().union(*coverage.kernels.values()) - coverage.lines))


def summary(coverage: Coverage, ruled_out: Collection[str]) -> Lines:
    texts = _Texts()
    reached = set(filter(texts.counts, coverage.lines))
    not_run = sorted(unreached(coverage), key=file_and_number)
    states = dict.fromkeys(reached, "reached")
    states |= {line: "ruled out" if line in ruled_out else "unreached" for line in not_run}
    alarms = tuple(line for line in not_run if line not in ruled_out)
    excused = tuple(line for line in not_run if line in ruled_out)
    return Lines(len(reached), alarms, excused, tuple(texts.around(alarms, states)))


def as_ranges(lines: Sequence[str]) -> str:
    """Returns text such as "k.hip:7-9, 12" for lines that are in order. A long list is cut short."""
    ranges: list[tuple[str, int, int]] = []
    for file, number in map(file_and_number, lines):
        if ranges and ranges[-1][::2] == (file, number - 1):
            ranges[-1] = (file, ranges[-1][1], number)
        else:
            ranges.append((file, number, number))
    words, last_file = [], ""
    for file, first, last in ranges[:_MOST_RANGES]:
        numbers = str(first) if first == last else f"{first}-{last}"
        words.append(numbers if file == last_file else f"{file}:{numbers}")
        last_file = file
    return ", ".join(words) + (" and more" if len(ranges) > _MOST_RANGES else "")


def run_by_other_forms(pool: Pool, coverage: Coverage, cases: Sequence[Case]) -> frozenset[str]:
    """Returns the lines that are there for other types. `cases` has one for each of the subject's other forms."""
    theirs = Coverage.of_all(result.coverage for result in pool.map(cases)) or Coverage()
    own_kernels = (lines for name, lines in coverage.kernels.items() if name not in theirs.launched - coverage.launched)
    only_theirs = frozenset().union(*coverage.kernels.values()).difference(*own_kernels)
    return only_theirs | theirs.lines


def run_without_declarations(
    pool: Pool, declared: Battery, model: CostModel, options: Options, passed: Sequence[Result], wanted: frozenset[str]
) -> frozenset[str]:
    """Returns those of the wanted lines that run on problems, data or addresses which the subject's header rules out.

    The subject may do anything there, so no verdict counts.
    """
    lifted = declared.subject.without_declarations()
    if lifted is None:
        return frozenset()
    battery = Battery(lifted, declared.base, declared.seed)
    options = replace(options, timeout=_LIFTED_TIMEOUT)
    found: set[str] = set()

    def rounds() -> Iterator[list[Case]]:
        probes = (probe for probe in battery.probes(strict=False, huge=False) if probe.group is not Group.LONG)
        cases = Budget(model, options).choose([battery], probes, sanitize=True, scale=_LIFTED_SCALE)
        yield [case for case in cases if _is_ruled_out(case, declared.subject)]
        yield from steering.rounds()

    own = [result for result in passed if result.case.subject == declared.subject]
    as_lifted = [replace(result, case=replace(result.case, subject=lifted)) for result in own]
    steering = Steering(battery, battery, model, options, as_lifted, _LIFTED_SCALE)
    for cases in rounds():
        for result in pool.map(case for case in cases if case.options.sanitize):
            steering.learn(result)
            if result.coverage and _is_ruled_out(result.case, declared.subject):
                found |= result.coverage.lines & wanted
            if found == wanted or result.verdict in (Verdict.HANG, Verdict.ERROR):
                return frozenset(found)
    return frozenset(found)


def _is_ruled_out(case: Case, declared: Subject) -> bool:
    as_declared = Case.of(case.problem, declared, case.options)
    if as_declared.plan is None or case.plan is None:
        return True
    return as_declared.plan.align != case.plan.align or not set(case.options.data) <= set(as_declared.usable_data())


class _Texts:
    """The user's files, as far as they can be read here. PTX may name files that were on another machine."""

    def __init__(self) -> None:
        self._lines_of = lru_cache(None)(_read_lines)

    def counts(self, line: str) -> bool:
        file, number = file_and_number(line)
        lines = self._lines_of(file)
        return number > len(lines) or not _UNCOUNTED.fullmatch(lines[number - 1][:_MOST_CHARACTERS])

    def around(self, alarms: Sequence[str], states: Mapping[str, str]) -> Iterator[SourceLine]:
        """Yields the lines near these, in order."""
        shown = {
            (file, number)
            for file, middle in map(file_and_number, alarms)
            for number in range(max(middle - _CONTEXT_LINES, 1), middle + _CONTEXT_LINES + 1)
            if number <= len(self._lines_of(file))
        }
        for file, number in sorted(shown):
            text = self._lines_of(file)[number - 1][:_MOST_CHARACTERS]
            yield SourceLine(file, number, states.get(f"{file}:{number}", ""), text)


def _read_lines(file: str) -> list[str]:
    path = Path(file)
    try:
        is_readable = path.is_file() and path.stat().st_size <= _MOST_FILE_BYTES
        return path.read_text(errors="replace").removesuffix("\n").split("\n") if is_readable else []
    except (OSError, ValueError):
        return []
