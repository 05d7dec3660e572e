"""CSV and TSV files of problems, as people and spreadsheets save them."""

import csv
import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any

from ..core.commands import split_type_suffix
from ..core.errors import InputError, did_you_mean
from ..core.fields import Field, fields_of, parse_dtype, parse_number, parse_size
from ..core.problem import Problem
from ..core.request import RESULT_COLUMNS, Foreign, Request
from ..ops import OPERATORS
from .found import Found, Item

MOST_TITLE_LINES = 100
_EMPTY = ("", "na", "n/a", "null", "none", "-")


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str


def find_header(lines: Sequence[str]) -> Header | None:
    """The first row with a cell named op. It also tells which delimiter the file has."""
    for number, line in enumerate(lines, 1):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            if "op" in (_plain(cell.strip(" \n\"'")) for cell in line.split(delimiter)):
                return Header(number, delimiter)
    return None


def read_table(
    lines: Iterable[str], header: Header, label: str, note: Callable[[str], None]
) -> Iterator[tuple[int, Item]]:
    """Each row is one line, so a quote that is never closed spoils only its own."""
    titles: list[str] = []
    for number, line in enumerate(lines, 1):
        if number < header.line or (titles and line.lstrip().startswith("#")):
            continue
        try:
            row = next(csv.reader([line.rstrip("\n")], delimiter=header.delimiter, skipinitialspace=True), [])
        except csv.Error as error:
            yield number, InputError(str(error))
            continue
        cells = [cell.strip() for cell in row]
        if number == header.line:
            titles = cells
            ignored = _check_titles(titles, f"{label}:{number}", note)
        elif any(cells) and cells != titles:
            try:
                if any(cells[len(titles) :]):
                    raise InputError(f"the row has {len(cells)} cells, and the header only {len(titles)}")
                filled = {
                    title: cell
                    for title, cell in zip(titles, cells, strict=False)
                    if title not in ignored and cell.lower() not in _EMPTY
                }
                request = _request(filled, has_decimal_commas=header.delimiter == ";")
                _check_not_cut(request, titles[len(cells) :])
                yield number, Found.of(request)
            except InputError as error:
                yield number, error


def _plain(title: str) -> str:
    return re.sub(r"[\s_-]", "", title.lower())


@cache
def _columns(operator: type[Problem]) -> dict[str, str]:
    """Each field under its own name and under those of its long flags; and the scalars that only follow from them."""
    declared = fields_of(operator)
    names = {_plain(flag): name for name, field in declared.items() for flag in field.flags if flag.startswith("--")}
    return names | {_plain(name): name for name in operator.record_keys()}


def _check_titles(titles: Sequence[str], where: str, note: Callable[[str], None]) -> set[str]:
    """Returns those to pass over. One that looks like a misspelt field is an error, since its values would be lost."""
    known = {"op", "calls", "needs"} | {name for operator in OPERATORS.values() for name in _columns(operator)}
    if not known.issuperset(map(_plain, filter(None, titles))):
        OPERATORS.load_installed()
        known |= {name for operator in OPERATORS.values() for name in _columns(operator)}
    used = [_plain(title) for title in titles if _plain(title) in known]
    if twice := next((name for name in used if used.count(name) > 1), None):
        raise InputError(f"{where}: the column '{twice}' is there twice")
    others = [title for title in titles if _plain(title) not in known]
    quiet = {"", "index", *map(_plain, RESULT_COLUMNS)}
    for title in (title for title in others if _plain(title) not in quiet and not title.startswith("Unnamed: ")):
        if close := difflib.get_close_matches(_plain(title), known - {"needs"}, n=1, cutoff=0.8):
            raise InputError(f"{where}: the column '{title[:40]}' is not a field. Did you mean '{close[0]}'?")
        note(f"{where}: the column '{title[:40]}' is not a field, and is passed over")
    return set(others)


def _check_not_cut(request: Request, unreached: Sequence[str]) -> None:
    """People leave out trailing commas, but a row that ends before one of its own sizes was more likely cut short."""
    operator = request.operator
    for title in unreached:
        if _plain(title) in map(_plain, set(operator.size_names) - {operator.optional_size}):
            raise InputError(f"the row ends before the column '{title}'; for the default, give it an empty cell")


def _request(cells: dict[str, str], *, has_decimal_commas: bool) -> Request:
    plain = {_plain(title): cell for title, cell in cells.items()}
    op, suffix = split_type_suffix(plain.pop("op", "").lower())
    if (operator := OPERATORS.get(op)) is None:
        raise InputError(f"op: {op[:40]!r} is not an operator.{did_you_mean(op, OPERATORS)}".removesuffix("."))
    calls, columns = parse_size(_whole(plain.pop("calls", "1"))), _columns(operator)
    if needs := plain.pop("needs", ""):
        described = {
            columns[name]: int(cell) if re.fullmatch("[0-9]{1,18}", cell) else cell
            for name, cell in plain.items()
            if name in columns
        }
        return Foreign.request(op, needs, described, calls)
    declared, said = fields_of(operator), dict[str, Any]()
    for name, cell in plain.items():
        if name not in columns:
            raise InputError(f"{op} has no {name}, but the row gives it as {cell[:40]!r}")
        if (member := columns[name]) in declared:
            try:
                said[member] = _value(cell, declared[member], has_decimal_commas)
            except InputError as error:
                raise InputError(f"{member}: {error}") from None
    if suffix and said.setdefault("dtype", parse_dtype(suffix)) != parse_dtype(suffix):
        raise InputError(f"{op}{suffix} already says the type, and dtype says another")
    return Request(operator, said, calls)


def _value(cell: str, field: Field, has_decimal_commas: bool) -> Any:
    cell = cell.removeprefix("'").replace("\N{MINUS SIGN}", "-").replace("\N{MULTIPLICATION SIGN}", "x")
    if field.is_size:
        return field.parse(_whole(cell))
    if field.parse is parse_number:
        if re.fullmatch(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}", cell) and not has_decimal_commas:
            raise InputError(f"{cell!r} could have a decimal comma or a thousands separator; write it with a point")
        return field.parse(cell.replace(",", ".") if "." not in cell else cell)
    is_list = field.metavar == "N,N"
    return field.parse(re.sub(r"^([0-9]+)\.0+$" if is_list else r"^([0-9]+)[.,]0+$", r"\1", cell))


def _whole(cell: str) -> str:
    """1024.0, 1.024e3 and 1 024 are all 1024. 1,024 and 1.000 are a thousand to some people, and one to others."""
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", cell):
        raise InputError(f"{cell!r} could have a decimal mark or a thousands separator; write a plain whole number")
    if re.fullmatch(r"[1-9][0-9]{0,2}((?:[\s'][0-9]{3})+|(?:,[0-9]{3}){2,}|(?:\.[0-9]{3}){2,})", cell):
        return re.sub("[^0-9]", "", cell)
    if re.fullmatch(r"[0-9]{1,20}([.,][0-9]{0,20})?([eE][+]?[0-9]{1,2})?", cell):
        value = Decimal(cell.replace(",", "."))
        if value == value.to_integral_value():
            return str(int(value))
    return cell
