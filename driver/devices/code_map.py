"""From the offsets that a running library reports to the user's lines, branches and comparisons."""

import os
import re
import struct
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from ..core.coverage import Comparison, Coverage, add_comparison
from ..core.paths import INCLUDES
from ..core.plan import Program
from . import elf, line_table
from .line_table import Row

LINK_FLAG = "-Wl,--emit-relocs"
"""Leaves a record of every call in the library, and so of those to the hooks of -fsanitize-coverage."""

_COMPARISON = struct.Struct("<IH??4d")  # As in emulator/comparisons.h.
_BRANCH_HOOK = "__sanitizer_cov_trace_pc"
_COMPARISON_HOOK = re.compile(r"__sanitizer_cov_trace_(const_cmp|cmp|switch)")
_CALL_BYTES = 4
"""A call's relocation covers its last four bytes. On x86-64 the target is counted from their end."""
_OUR_EXTREMES = ("cpu/math.h", "hipdriver/utilities.h")
"""These have min, max and clamp, which compare on the user's behalf. Our other headers do so for their own ends."""
_STANDARD_EXTREME = re.compile(r"_ZN?St(3__1)?3m(in|ax)")


@dataclass
class CodeMap:
    starts: list[int] = field(default_factory=list)
    """The offset of each branch, in order. A branch ends where the next starts."""
    branches: list[tuple[str, frozenset[str]]] = field(default_factory=list)
    """Each one's name and lines. One that has none of the user's lines has no name."""
    sites: dict[int, str] = field(default_factory=dict)
    """The name of each comparison that is the user's, by the offset that is reported for it."""
    kernels: dict[str, frozenset[str]] = field(default_factory=dict)
    """As in `Coverage`."""
    _branches_in: Counter[str] = field(default_factory=Counter)
    _sites_in: Counter[str] = field(default_factory=Counter)

    def add_branch(self, start: int, lines: Sequence[str]) -> None:
        self.starts.append(start)
        self.branches.append((_next_name(self._branches_in, lines[0]) if lines else "", frozenset(lines)))

    def add_site(self, offset: int, line: str) -> None:
        self.sites[offset] = _next_name(self._sites_in, line)

    def coverage(self, kernel: str, reached: bytes, compared: bytes) -> Coverage:
        """Returns what one launch of a kernel did. The bytes are those of emulator/coverage.h."""
        positions = {bisect_right(self.starts, offset) - 1 for offset in memoryview(reached).cast("I")}
        branches = dict(self.branches[position] for position in positions if position >= 0)
        branches.pop("", None)
        lines = frozenset().union(*branches.values())
        return Coverage(self.kernels, frozenset({kernel}), lines, frozenset(branches), self.comparisons(compared))

    def comparisons(self, compared: bytes) -> dict[str, Comparison]:
        found: dict[str, Comparison] = {}
        for offset, label, is_real, was_equal, *operands in _COMPARISON.iter_unpack(compared):
            if site := self.sites.get(offset):
                comparison = Comparison(tuple(operands[:2]), tuple(operands[2:]), was_equal, is_real)
                add_comparison(found, f"{site}.{label}" if label else site, comparison)
        return found


def _next_name(counts: Counter[str], line: str) -> str:
    counts[line] += 1
    return f"{line}#{counts[line] - 1}"


def own_files(program: Program) -> dict[str, str]:
    """Returns the user's files that the program was made from, by their absolute paths."""
    written = re.findall(r'^#line \d+ "(.*)"$', program.source, re.MULTILINE)
    return {os.path.abspath(name): name for name in written if not name.startswith((str(INCLUDES), "<"))}


@lru_cache(64)
def map_of_library(path: Path, program: Program) -> CodeMap:
    """Returns the map of a library that was built unoptimised, with -fsanitize-coverage and LINK_FLAG."""
    library = path.read_bytes()
    functions = elf.functions(library)
    starts = [function.offset for function in functions]

    def function_at(address: int) -> int | None:
        position = bisect_right(starts, address) - 1
        is_inside = position >= 0 and address < starts[position] + functions[position].size
        return position if is_inside else None

    rows: dict[int | None, list[Row]] = defaultdict(list)
    for row in line_table.rows(library):
        rows[function_at(row.address)].append(row)
    hooks: dict[int | None, list[tuple[int, str]]] = defaultdict(list)
    callees: dict[int | None, set[int | None]] = defaultdict(set)
    for address, symbol, addend in elf.relocations(library):
        if symbol.is_defined:
            callees[function_at(address)].add(function_at(symbol.offset + addend + _CALL_BYTES))
        else:
            hooks[function_at(address)].append((address + _CALL_BYTES - 1, symbol.name))

    code_map = CodeMap()
    line_of = _own_lines(program, (row for each in rows.values() for row in each))
    lines = {
        position: _map_function(code_map, function, rows[position], sorted(hooks[position]), line_of)
        for position, function in enumerate(functions)
    }
    positions = {function.name: position for position, function in enumerate(functions)}
    for number, entry in enumerate(program.entries):
        called = _reached_from(positions.get(f"hipdriver_entry_{number}"), callees)
        code_map.kernels[entry] = frozenset(line for position in called for line in lines[position])
    return code_map


def _own_lines(program: Program, rows: Iterable[Row]) -> Mapping[Row, str]:
    """Returns "file:line" for each row that is in the user's files."""
    own = own_files(program)
    name_of = lru_cache(None)(lambda file: own.get(os.path.abspath(file), "").removeprefix("./"))
    return {row: f"{name_of(row.file)}:{row.line}" for row in rows if row.line and name_of(row.file)}


def _map_function(
    code_map: CodeMap,
    function: elf.Symbol,
    rows: Sequence[Row],
    hooks: Sequence[tuple[int, str]],
    line_of: Mapping[Row, str],
) -> set[str]:
    """Adds a function's branches and comparisons, and returns its lines."""
    if not rows:
        return set()
    addresses = [row.address for row in rows]

    def row_at(address: int) -> int:
        return max(bisect_right(addresses, address) - 1, 0)

    # A branch starts with its call of the hook. The first also has what comes before that call.
    calls = [address for address, name in hooks if name == _BRANCH_HOOK]
    firsts = [0, *map(row_at, calls[1:]), len(rows)]
    all_lines = set()
    for call, first, end in zip(calls, firsts, firsts[1:], strict=False):
        lines = [line_of[row] for row in rows[first : max(end, first + 1)] if row in line_of]
        code_map.add_branch(call, lines)
        all_lines.update(lines)

    for address, name in hooks:
        if not _COMPARISON_HOOK.match(name):
            continue
        position = row_at(address)
        row = rows[position]
        if row in line_of or row.file.endswith(_OUR_EXTREMES):
            if line := next((line_of[each] for each in rows[position::-1] if each in line_of), ""):
                code_map.add_site(address, line)
        elif _STANDARD_EXTREME.match(function.name):
            code_map.add_site(address, "std::min or std::max")
    return all_lines


def _reached_from(start: int | None, callees: Mapping[int | None, set[int | None]]) -> set[int]:
    reached: set[int] = set()
    pending = [start]
    while pending:
        position = pending.pop()
        if position is not None and position not in reached:
            reached.add(position)
            pending += callees.get(position, ())
    return reached
