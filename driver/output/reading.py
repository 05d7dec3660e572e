"""Opening result files, for compare, report and --resume."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ..core.errors import InputError
from ..core.not_run import Kind
from ..core.observation import Verdict
from ..core.text import read_lines
from .records import SCHEMA, Record

LONGEST_RECORD = 2**26
_TEXT_KEYS = ("id", "op", "kernel", "device", "verdict")
_RECORD_START = '{"schema"'
_LARGEST_NUMBER = 1e300
"""Leaves room to compute with a number from a file without overflow."""
_JUDGED = tuple(verdict for verdict in Verdict if verdict is Verdict.PASS or verdict.blames_kernel)
_RESULT_FOR_PEOPLE = re.compile(rf"(?:^|\| )(?:{'|'.join(_JUDGED)})\b|^ *median|^unverified +- +\d|\d \|  \|$", re.I)
"""A line of a text or Markdown table that has a verdict on a kernel, or a time."""


def read_records(path: Path, note: Callable[[str], None]) -> Iterator[Record]:
    """Yields the file's records. A last line that a kill or a full disk cut short is left out, with a note."""
    return parse_records(read_lines(path, longest=LONGEST_RECORD), path, note)


def parse_records(lines: Iterable[str], path: Path, note: Callable[[str], None]) -> Iterator[Record]:
    """Yields the record on each line as soon as that line is read. `path` is for messages."""
    torn_line = None
    has_record = False
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if torn_line:
            raise InputError(
                f"{path}:{torn_line}: this is not a line of JSON; results are read from --output FILE.jsonl"
            )
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            could_be_record = line.startswith(_RECORD_START) or _RECORD_START.startswith(line)
            if not has_record and not could_be_record:
                message = f"{path}:{number}: this is not JSON; results are read from --output FILE.jsonl"
                raise InputError(message) from None
            torn_line = number
            continue
        has_record = True
        yield _checked(record, f"{path}:{number}")
    if torn_line:
        note(f"{path}:{torn_line}: the last line is cut short, and is left out")


def _checked(record: Any, where: str) -> Record:
    if not isinstance(record, dict) or not number_in(record, "schema"):
        raise InputError(f"{where}: this is not one of hipdriver's records")
    if record["schema"] > SCHEMA:
        raise InputError(
            f"{where}: the record has schema {record['schema']}, from a later hipdriver; this reads {SCHEMA}"
        )
    for key in _TEXT_KEYS:
        if not isinstance(record.get(key), str):
            raise InputError(f"{where}: the record has no '{key}'")
    if record["verdict"] not in set(Verdict):
        raise InputError(f"{where}: {record['verdict'][:30]!r} is not a verdict")
    if record.get("time_us") is not None and not number_in(record, "time_us"):
        raise InputError(f"{where}: time_us is not a positive number")
    return record


def number_in(record: Any, *keys: str) -> float | None:
    """Returns the value at this path of keys, if it is a finite, positive number."""
    value = _value_in(record, *keys)
    return float(value) if isinstance(value, int | float) and 0 < value < _LARGEST_NUMBER else None


def texts_in(record: Any, *keys: str) -> list[str]:
    """Returns the list at this path of keys, as texts, or an empty list if there is none."""
    value = _value_in(record, *keys)
    return [str(each) for each in value] if isinstance(value, list | tuple) else []


def _value_in(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def described(record: Record) -> str:
    """Returns the record's problem and kernel, or else what it says did not run."""
    description = str(record.get("description") or record["id"])
    return f"{description}, {record['kernel']}" if is_case(record) else description


def is_case(record: Record) -> bool:
    """Returns False for the record of a skipped file or line, or of an error, which holds no problem."""
    return record.get("not_run") in (None, Kind.PROBLEM)


def has_run(record: Record) -> bool:
    """Returns whether the record holds a verdict on a kernel or a measurement, which only a run can give."""
    return record["verdict"] in _JUDGED or bool(record.get("data") or record.get("time_us"))


def holds_results(path: Path, format: str) -> bool:
    """Returns False only if the file is empty, or shows that no kernel ran, as after a dry run."""
    if not path.is_file() or path.stat().st_size == 0:
        return False
    try:
        if format == "jsonl":
            return any(map(has_run, read_records(path, lambda note: None)))
        if format == "junit":
            tests = ElementTree.parse(path).iter("testcase")
            return any(test.find("skipped") is None and test.find("error") is None for test in tests)
        if format == "csv":
            rows = csv.DictReader(read_lines(path))
            return any(row["verdict"] in _JUDGED or row["time_us"] for row in rows)
        return any(_RESULT_FOR_PEOPLE.search(line) for line in read_lines(path))
    except (InputError, OSError, KeyError, csv.Error, ElementTree.ParseError):
        return True
