"""Where a command's results go, and the exit code that they add up to."""

import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TextIO

import click

from ..core.errors import DriverError, Exit, InputError, UnavailableError
from ..core.result import Result, Verdict
from ..core.target import Target
from ..core.text import printable
from ..engine.runner import Runner
from ..engine.targets import find_targets
from ..output import SUFFIXES, WRITERS
from ..output.writer import Context, Writer
from .progress import Progress


@dataclass
class Reporter:
    flags: Mapping[str, Any]
    runner: Runner
    targets: Sequence[Target]
    progress: Progress
    context: Context
    stack: ExitStack
    exit: Exit = Exit.OK
    count: int = 0
    _writers: list[Writer] = field(default_factory=list)
    _messages: set[str] = field(default_factory=set)

    def add(self, results: Sequence[Result]) -> None:
        """The results for one problem."""
        for result in results:
            is_excused = result.verdict is Verdict.UNSUPPORTED and (
                self.flags["allow_unsupported"] or self.flags["dry_run"]
            )
            self.exit = Exit.combine([self.exit, Exit.OK if is_excused else result.exit])
            if result.verdict is Verdict.ERROR and result.reason not in self._messages:
                self._messages.add(result.reason)
                self.note([f"hipdriver: {result.reason}", *result.details])
        self.count += len(results)
        with self.progress.lock:
            self.progress.clear()
            for writer in self._writers or self._open(results[0].case.target):
                writer.add(results)

    def fail(self, error: DriverError) -> None:
        """For an error among other results. A wrong kernel still decides the exit code."""
        self.note([f"hipdriver: {error}"])
        self.exit = Exit.combine([self.exit, error.exit])

    def note(self, lines: Iterable[str], *, with_tables: bool = False) -> None:
        with self.progress.lock:
            self.progress.clear()
            for line in lines:
                click.echo(printable(line), err=not (with_tables and self.flags["format"] == "table"))

    def _open(self, target: Target) -> list[Writer]:
        """Not before there is a result, so that a mistake on the command line costs no earlier file."""
        if self.flags["format"] != "table" and self.flags["device"] in ("auto", "gpu"):
            self.note([f"on {target}"])
        coloured = replace(self.context, colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR"))
        self._writers = [WRITERS[self.flags["format"]](sys.stdout, coloured)]
        for path in dict.fromkeys(self.flags["output"]):
            self._writers.append(
                WRITERS[SUFFIXES[path.suffix.lower()]](self.stack.enter_context(_create(path)), self.context)
            )
        for writer in self._writers:
            self.stack.callback(writer.finish)
        return self._writers


@contextmanager
def reporting(flags: Mapping[str, Any], context: Context) -> Iterator[Reporter]:
    """Finds the device; and at the end, however it comes, stops the workers and completes the files."""
    for path in flags["output"]:
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(
                f"cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder is missing or closed to us'}"
            )
    context = replace(context, command=shlex.join(click.get_current_context().obj))
    with ExitStack() as stack:
        progress = Progress()
        try:
            with Runner(lambda status: progress.detail(status.phase, status.fraction)) as runner:
                reporter = Reporter(
                    flags, runner, find_targets(runner, flags["device"], flags["wave"]), progress, context, stack
                )
                try:
                    yield reporter
                except (InputError, UnavailableError) as error:
                    if not reporter.count:
                        raise
                    reporter.fail(error)
        finally:
            progress.close()
    if not reporter.count and not reporter.exit:
        raise UnavailableError("there is nothing to do")


def _create(path: Path) -> TextIO:
    try:
        return path.open("w", encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
