"""Continuing a JSON Lines file: which of its records still stand, and which cases must run again."""

import json
import os
import shlex
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ..core.case import Case
from ..core.errors import InputError
from ..core.not_run import NotRun
from ..core.observation import Verdict
from ..core.result import Result
from ..plugins.files import source_hash
from .reading import LONGEST_RECORD, described, has_run, is_case, parse_records
from .records import Record, options_text, restore


class EarlierResults:
    """The records in the file that a run continues. Only their offsets are kept in memory.

    New records are appended. The old lines stay as they are, except that `drop_outdated` removes those of cases that
    ran again, so that the file ends with one record for each case.
    """

    def __init__(self, path: Path, note: Callable[[str], None]) -> None:
        self.path = path
        self.end = 0
        """The offset after the last whole record, where new ones go."""
        self._offsets: dict[str, list[int]] = defaultdict(list)
        """By id, the records that this run has not come to yet."""
        self._outdated: set[int] = set()
        """The offsets of records that this run has replaced."""
        self._running_again: dict[str, list[int]] = defaultdict(list)
        """By id, the offsets of records that must stay until their new results have been written."""
        self._line_span = (0, 0)
        if not path.is_file():
            return
        for record in parse_records(self._lines(), path, note):
            start, self.end = self._line_span
            self._offsets[record["id"]].append(start)
            if not is_case(record):  # An earlier skip or error stands only if this run meets it again.
                self._outdated.add(start)

    def recall(self, case: Case) -> Result | None:
        """Returns the case's earlier result, or None if it must run. Raises InputError if the two runs differ."""
        while offsets := self._offsets.get(case.id):
            offset = offsets.pop(0)
            saved = self._record_at(offset)
            if _must_run_again(saved, case):
                self._running_again[case.id].append(offset)
                continue
            if changes := _changes(saved, case):
                raise InputError(
                    f"{self.path} cannot be continued: {described(saved)} was run with {' and '.join(changes)}. "
                    "Leave out --resume to start afresh"
                )
            try:
                return restore(saved, case)
            except (KeyError, TypeError, ValueError):
                message = f"{self.path} cannot be continued: the record of {described(saved)} is damaged"
                raise InputError(message) from None
        return None

    def note_written(self, result: Result) -> None:
        """Marks the case's unusable records as replaced."""
        self._outdated.update(self._running_again.pop(result.case.id, ()))

    def recall_not_run(self, item: NotRun) -> NotRun:
        """Returns the skip or error, marked as resumed if the file has it already."""
        while offsets := self._offsets.get(item.id):
            offset = offsets.pop(0)
            saved = self._record_at(offset)
            if (saved["verdict"], saved.get("reason"), saved.get("calls")) == (item.verdict, item.reason, item.calls):
                self._outdated.discard(offset)
                return replace(item, is_resumed=True)
            self._outdated.add(offset)
        return item

    def drop_outdated(self) -> None:
        """Removes the records that this run replaced, if there are any. The file is swapped in whole."""
        if not self._outdated:
            return
        path = self.path.resolve()
        copy = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            with path.open("rb") as old, copy.open("wb") as new:
                offset = 0
                for line in old:
                    if offset not in self._outdated:
                        new.write(line)
                    offset += len(line)
            shutil.copymode(path, copy)
            copy.replace(path)
        finally:
            copy.unlink(missing_ok=True)

    def _lines(self) -> Iterator[str]:
        """Yields the file's lines, and keeps the offsets of the latest in `_line_span`."""
        with self.path.open("rb") as file:
            while line := file.readline(LONGEST_RECORD):
                if not self.end and b"\0" in line:
                    raise InputError(f"{self.path} cannot be continued: it is not UTF-8, as hipdriver writes it")
                self._line_span = (file.tell() - len(line), file.tell())
                yield line.decode("utf-8-sig", errors="replace")

    def _record_at(self, offset: int) -> Record:
        with self.path.open("rb") as file:
            file.seek(offset)
            return json.loads(file.readline().decode("utf-8-sig", errors="replace"))


def _must_run_again(saved: Record, case: Case) -> bool:
    """Returns True for a record that settles nothing, such as a dry run's or that of a killed worker."""
    if not has_run(saved):
        is_same_refusal = saved["verdict"] == Verdict.UNSUPPORTED and saved.get("reason") == str(case.refusal)
        return not is_same_refusal or bool(_changes(saved, case))
    if saved["verdict"] == Verdict.HANG and _timeout_of(saved) != _timeout_in(case.options.flags()):
        return True
    # The first release did not record a plugin's source, so its reference may have been edited since.
    return "definition_hash" not in saved and bool(source_hash(type(case.problem)))


def _timeout_of(saved: Record) -> str | None:
    """Returns the --timeout of a record, which only its command holds."""
    try:
        return _timeout_in(shlex.split(str(saved.get("repro"))))
    except ValueError:
        return None


def _timeout_in(words: list[str]) -> str | None:
    return words[words.index("--timeout") + 1] if "--timeout" in words[:-1] else None


def _changes(saved: Record, case: Case) -> list[str]:
    """Returns the differences that keep a saved result from standing for this case."""
    options = case.options
    now = {
        "kernel_hash": case.subject.code_hash,
        "arch": case.target.arch,
        "wave": case.target.wave,
        "seed": options.seed,
    }
    changes = [f"another {key.replace('_', ' ')}" for key, value in now.items() if saved.get(key) != value]
    if saved.get("definition_hash", "") != source_hash(type(case.problem)):
        changes.append("another definition of the operator")
    if changes:
        return changes
    if Verdict(saved["verdict"]).blames_kernel:
        # A failure stands however it was found, unless it may rest on a demand that is no longer made.
        return ["--strict"] if saved.get("strict") and not options.strict else []
    if saved.get("options") != options_text(options):
        return [f"other options: {_quoted(saved.get('options'))} then, and {_quoted(options_text(options))} now"]
    timing = saved.get("timing")
    is_timed = options.time and case.plan and case.plan.is_timed
    if is_timed and not timing and saved["verdict"] == Verdict.PASS:
        return ["no timing"]
    other_cache = "cold" if options.warm else "warm"
    if is_timed and isinstance(timing, dict) and timing.get("cache") == other_cache:
        return [f"a {other_cache} cache"]
    return []


def _quoted(flags: object) -> str:
    return f"'{flags}'" if flags else "none"
