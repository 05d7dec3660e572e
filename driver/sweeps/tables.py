"""CSV and TSV files of problems, as people and spreadsheets save them."""

import csv
import difflib
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from ..core.errors import InputError, did_you_mean
from ..core.fields import Field
from ..core.not_run import ID_PREFIX, NotRun
from ..core.operator import Operator
from ..core.parsing import parse_dtype, parse_number, parse_size
from ..core.request import NOT_CHECKED_COLUMN, RESULT_COLUMNS, Request
from ..ops import OPERATORS
from ..ops.catalog import split_type_suffix
from .found import DistinctLines, Found, Item, Occurrence, unsupported, with_calls_times
from .miopen.names import require_same_type

MOST_TITLE_LINES = 100
MOST_LINES_IN_ROW = 100
_EMPTY = ("", "na", "n/a", "null", "none", "-")
_FLAG_COLUMNS = ("kernel", "solution", "header", "device", "strict", "sanitize", "seed", "wave", "page-align")
"""Flags that hold for a whole run. To pass over such a column would be to test something other than what it asks."""
_CLOSE_ENOUGH = 0.8
"""How like a field a title must be, on difflib's scale from 0 to 1, to be taken for a misspelling of it."""


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str


def find_header(lines: Sequence[str]) -> Header | None:
    """Returns the line and the delimiter of the first row that has a cell named op."""
    for number, line in enumerate(lines, 1):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            if "op" in (_plain(cell.strip(" \n\"'")) for cell in line.split(delimiter)):
                return Header(number, delimiter)
    return None


def read_table(lines: Iterable[str], header: Header, label: str, note: Callable[[str], None]) -> Iterator[Occurrence]:
    """Reads all the rows, and returns an iterator over the problems in the different ones."""
    rows = _rows(itertools.islice(enumerate(lines, 1), header.line - 1, None), header.delimiter)
    _, titles = next(rows)
    if isinstance(titles, csv.Error):
        raise InputError(f"{label}:{header.line}: {titles}")
    used = _used_columns(titles, f"{label}:{header.line}", note)
    id_column = titles.index("id") if "id" in titles else len(titles)

    distinct: DistinctLines[tuple[int, str] | str] = DistinctLines(label)
    for number, cells in rows:
        if isinstance(cells, csv.Error):
            distinct.add(str(cells), number)
        elif any(cells[len(titles) :]):
            distinct.add(f"the row has {len(cells)} cells, and the header only {len(titles)}", number)
        elif len(cells) > id_column and cells[id_column].startswith(ID_PREFIX):
            continue  # In hipdriver's own output, the row of a skip or an error holds no problem.
        elif any(cells) and cells != titles:
            # One string takes far less memory than a tuple of them. A text file has no zero in it.
            distinct.add((len(cells), "\0".join([cells[column] for column in used if column < len(cells)])), number)

    def item_of(row: tuple[int, str] | str) -> Item:
        if isinstance(row, str):
            return InputError(row)
        length, joined = row
        cells = {titles[column]: cell for column, cell in zip(used, joined.split("\0"), strict=False)}
        return _item(cells, titles[length:], has_decimal_commas=header.delimiter == ";")

    return (
        Occurrence(repeats.first_line, with_calls_times(item_of(row), repeats.calls), repeats.lines)
        for row, repeats in distinct.repeats.items()
    )


def _rows(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """Yields the cells of each row, with the number of its first line. Comments after the first row are left out."""
    looked_ahead: deque[tuple[int, str]] = deque()
    is_first = True
    while numbered := looked_ahead.popleft() if looked_ahead else next(lines, None):
        number, line = numbered
        if line.lstrip().startswith("#") and not is_first:
            continue
        is_first = False
        try:
            row = _quoted_row(line, looked_ahead, lines, delimiter) if '"' in line else line.split(delimiter)
        except csv.Error as error:
            yield number, error
        else:
            yield number, [cell.strip() for cell in row]


def _quoted_row(
    line: str, looked_ahead: deque[tuple[int, str]], lines: Iterator[tuple[int, str]], delimiter: str
) -> list[str]:
    """Returns the cells of a row with quotes, and takes from `looked_ahead` any further lines that a cell spans.

    A quote that is not properly closed ends with its own line, so that it cannot swallow the rows after it.
    """

    def candidate_lines() -> Iterator[str]:
        yield line
        for position in range(MOST_LINES_IN_ROW - 1):
            if position == len(looked_ahead):
                if (following := next(lines, None)) is None:
                    return
                looked_ahead.append(following)
            yield looked_ahead[position][1]

    reader = csv.reader(candidate_lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        row = next(reader)
    except csv.Error:
        return next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True))
    for _ in range(reader.line_num - 1):
        looked_ahead.popleft()
    return row


def _item(cells: dict[str, str], missing_titles: Sequence[str], *, has_decimal_commas: bool) -> Item:
    try:
        filled = {title: cell for title, cell in cells.items() if cell.lower() not in _EMPTY}
        request = _request(filled, has_decimal_commas=has_decimal_commas)
        if isinstance(request, NotRun):
            return request
        _check_not_cut(request, missing_titles)
        return Found.of(request)
    except InputError as error:
        return error


@lru_cache(1024)
def _plain(title: str) -> str:
    """Returns a title without case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", title.lower())


@cache
def _columns(operator: type[Operator]) -> dict[str, str]:
    """Returns the record's key for each plain title: a key itself, or a long flag of its field."""
    declared = operator.declared_fields
    names = {_plain(flag): name for name, field in declared.items() for flag in field.flags if flag.startswith("--")}
    return names | {_plain(name): name for name in operator.record_keys()}


def _known_titles() -> set[str]:
    return {"op", "calls", "needs"} | {name for operator in OPERATORS.values() for name in _columns(operator)}


def _used_columns(titles: Sequence[str], where: str, note: Callable[[str], None]) -> list[int]:
    """Returns the positions of the columns that describe problems. Raises InputError for one that must not be lost."""
    names = [_plain(title) for title in titles]
    if not _known_titles().issuperset(filter(None, names)):
        OPERATORS.load_installed()
    known = _known_titles()
    used = [column for column, name in enumerate(names) if name in known]
    for column in used:
        if names.count(names[column]) > 1:
            raise InputError(f"{where}: the column '{names[column]}' is there twice")

    holds_results = "verdict" in names
    if holds_results and ("kernel" in names or "device" in names):
        note(f"{where}: only the problems of these results are read; --kernel and --device choose what runs them")
    flags = {_plain(flag): flag for flag in _FLAG_COLUMNS}
    expected = {"", "index", *map(_plain, (*RESULT_COLUMNS, NOT_CHECKED_COLUMN))}
    for title, name in zip(titles, names, strict=True):
        if name in known:
            continue
        if name in flags and not holds_results:
            raise InputError(
                f"{where}: the column '{title}' cannot be used, since a table holds only problems. "
                f"Remove it, and give --{flags[name]} on the command line"
            )
        if name in expected or title.startswith("Unnamed: "):  # pandas writes that for a column with no title.
            continue
        if close := difflib.get_close_matches(name, known - {"needs"}, n=1, cutoff=_CLOSE_ENOUGH):
            raise InputError(f"{where}: the column '{title[:40]}' is not a field. Did you mean '{close[0]}'?")
        note(f"{where}: the column '{title[:40]}' is not a field, and is passed over")
    return used


def _check_not_cut(request: Request, unreached: Sequence[str]) -> None:
    """Raises InputError if the row ends before one of its own sizes. Other trailing cells may be left out."""
    operator = request.operator
    for title in unreached:
        if _plain(title) in map(_plain, set(operator.size_names) - {operator.optional_size}):
            raise InputError(f"the row ends before the column '{title}'; for the default, give it an empty cell")


def _request(cells: dict[str, str], *, has_decimal_commas: bool) -> Request | NotRun:
    plain = {_plain(title): cell for title, cell in cells.items()}
    op, suffix = split_type_suffix(plain.pop("op", "").lower())
    if (operator := OPERATORS.get(op)) is None:
        raise InputError(f"op: {op[:40]!r} is not an operator.{did_you_mean(op, OPERATORS)}".removesuffix("."))
    calls = parse_size(_whole(plain.pop("calls", "1")))
    columns = _columns(operator)
    if needs := plain.pop("needs", ""):  # hipdriver's own output has this for a logged problem that it cannot run.
        fields = {columns[name]: _number_or_text(cell) for name, cell in plain.items() if name in columns}
        return unsupported(op, needs, fields, calls)

    declared = operator.declared_fields
    given: dict[str, Any] = {}
    for name, cell in plain.items():
        if name not in columns:
            raise InputError(f"{op} has no {name}, but the row gives it as {cell[:40]!r}")
        if (key := columns[name]) in declared:  # The other keys of a record only follow from the fields.
            try:
                given[key] = _value(cell, declared[key], has_decimal_commas)
            except InputError as error:
                raise InputError(f"{key}: {error}") from None
    if suffix:
        dtype = parse_dtype(suffix)
        require_same_type(op + suffix, dtype, [given["dtype"]] if "dtype" in given else [], "dtype")
        given["dtype"] = operator.declared_fields["dtype"].parse(suffix)
    return Request(operator, given, calls)


def _number_or_text(cell: str) -> int | str:
    return int(cell) if re.fullmatch("[0-9]{1,18}", cell) else cell


def _value(cell: str, field: Field, has_decimal_commas: bool) -> Any:
    cell = cell.removeprefix("'").replace("\N{MINUS SIGN}", "-").replace("\N{MULTIPLICATION SIGN}", "x")
    if field.is_size:
        return field.parse(_whole(cell))
    if field.parse is parse_number:
        if re.fullmatch(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}", cell) and not has_decimal_commas:
            raise InputError(f"{cell!r} could have a decimal comma or a thousands separator; write it with a point")
        return field.parse(cell.replace(",", ".") if "." not in cell else cell)
    # A spreadsheet may write 1 as 1.0 or 1,0. In a list, though, a comma separates two values.
    decimal_mark = r"\." if field.metavar == "N,N" else "[.,]"
    return field.parse(re.sub(rf"^([0-9]+){decimal_mark}0+$", r"\1", cell))


def _whole(cell: str) -> str:
    """Returns a whole number as plain digits: 1024.0, 1.024e3 and 1 024 are all 1024.

    1,024 and 1.000 are refused, since they are a thousand to some people, and one to others.
    """
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", cell):
        raise InputError(f"{cell!r} could have a decimal mark or a thousands separator; write a plain whole number")
    if re.fullmatch(r"[1-9][0-9]{0,2}((?:[\s'][0-9]{3})+|(?:,[0-9]{3}){2,}|(?:\.[0-9]{3}){2,})", cell):
        return re.sub("[^0-9]", "", cell)
    if re.fullmatch(r"[0-9]{1,20}([.,][0-9]{0,20})?([eE][+]?[0-9]{1,2})?", cell):
        value = Decimal(cell.replace(",", "."))
        if value == value.to_integral_value():
            return str(int(value))
    return cell
