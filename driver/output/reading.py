"""Opening result files: for compare and report, and to continue one."""

import json
import math
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from ..core.case import Case
from ..core.errors import InputError
from ..core.result import Result, Verdict
from ..core.text import read_lines
from .records import SCHEMA, asked, restore

Record: TypeAlias = dict[str, Any]

_LONGEST_RECORD = 2**26
_TEXTS = ("id", "op", "kernel", "device", "verdict")


def read_records(path: Path, note: Callable[[str], None]) -> Iterator[Record]:
    """A last line that was cut short by a kill or a full disk is passed over, with a note."""
    torn, seen = 0, 0
    for number, line in enumerate(read_lines(path, longest=_LONGEST_RECORD), 1):
        if not line.strip():
            continue
        if torn:
            raise InputError(f"{path}:{torn}: this is not a line of JSON; results are read from --output FILE.jsonl")
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            torn = number
            if not seen and not line.startswith('{"schema"'[: len(line)]):
                raise InputError(
                    f"{path}:{number}: this is not JSON; results are read from --output FILE.jsonl"
                ) from None
            continue
        seen += 1
        yield _checked(record, f"{path}:{number}")
    if torn:
        note(f"{path}:{torn}: the last line is cut short, and is left out")


def _checked(record: Any, where: str) -> Record:
    if not isinstance(record, dict) or not number_in(record, "schema"):
        raise InputError(f"{where}: this is not one of hipdriver's records")
    if record["schema"] > SCHEMA:
        raise InputError(
            f"{where}: the record has schema {record['schema']}, from a later hipdriver; this reads {SCHEMA}"
        )
    for key in _TEXTS:
        if not isinstance(record.get(key), str):
            raise InputError(f"{where}: the record has no '{key}'")
    if record["verdict"] not in set(Verdict):
        raise InputError(f"{where}: {record['verdict'][:30]!r} is not a verdict")
    if record.get("time_us") is not None and not number_in(record, "time_us"):
        raise InputError(f"{where}: time_us is not a positive number")
    return record


def number_in(record: Any, *keys: str) -> float | None:
    """The finite, positive number at this path of keys, if that is what stands there."""
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return float(record) if isinstance(record, int | float) and 0 < record < 1e300 and math.isfinite(record) else None


def described(record: Record) -> str:
    return f"{record.get('description') or record['id']}, {record['kernel']}"


class Earlier:
    """The results in a file that a run continues. Only their places are kept in memory."""

    def __init__(self, path: Path, note: Callable[[str], None]) -> None:
        """The file is written afresh, and swapped in whole: that drops a torn line, and settles its encoding."""
        self._path, self._places = path, defaultdict[str, list[int]](list)
        if not path.exists():
            return
        fresh = path.resolve().with_name(f".{path.name}.{os.getpid()}")
        try:
            with fresh.open("wb") as file:
                for record in read_records(path, note):
                    self._places[record["id"]].insert(0, file.tell())
                    file.write(json.dumps(record).encode() + b"\n")
            shutil.copymode(path, fresh)
            fresh.replace(path.resolve())
        finally:
            fresh.unlink(missing_ok=True)

    def recall(self, case: Case) -> Result | None:
        if not (places := self._places.get(case.id)):
            return None
        with self._path.open("rb") as file:
            file.seek(places.pop())
            saved = json.loads(file.readline())
        if changes := _changes(saved, case):
            raise InputError(
                f"{self._path} cannot be continued: {described(saved)} was run with {' and '.join(changes)}. "
                "Leave out --resume to start afresh"
            )
        try:
            return restore(saved, case)
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{self._path} cannot be continued: the record of {described(saved)} is damaged") from None


def _changes(saved: Record, case: Case) -> list[str]:
    """What keeps a saved result from standing for this case. A failure stands however it was found."""
    options = case.options
    now = {"kernel_hash": case.kernel_hash, "arch": case.target.arch, "wave": case.target.wave, "seed": options.seed}
    changes = [f"another {key.replace('_', ' ')}" for key, value in now.items() if saved.get(key) != value]
    if changes or Verdict(saved["verdict"]).blames_kernel:
        return changes
    if saved.get("options") != asked(options):
        before, after = (f"'{flags}'" if flags else "none" for flags in (saved.get("options"), asked(options)))
        return [f"other options: {before} then, and {after} now"]
    is_timed = options.time and case.plan and case.plan.launches
    return ["no timing"] * bool(is_timed and saved["verdict"] == Verdict.PASS and not saved.get("timing"))
