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

from ..core.errors import DriverError, Exit, InputError, PluginError, UnavailableError
from ..core.result import Result, Verdict
from ..core.target import Target
from ..core.text import printable
from ..output import SUFFIXES, WRITERS
from ..output.tally import Tally
from ..output.writer import Context, Writer
from .progress import Progress

MOST_MESSAGES = 100


def warn(text: str) -> None:
    click.echo(f"hipdriver: {printable(text)}", err=True)


@dataclass
class Reporter:
    flags: Mapping[str, Any]
    progress: Progress
    context: Context
    stack: ExitStack
    continued: Path | None = None
    """The output that --resume adds to."""
    exit: Exit = Exit.OK
    tally: Tally = field(default_factory=Tally)
    last_words: list[str] = field(default_factory=list)
    """Shown after all else."""
    _writers: list[Writer] = field(default_factory=list)
    _messages: set[str] = field(default_factory=set)

    def add(self, results: Sequence[Result]) -> None:
        """The results for one problem."""
        for result in results:
            self.note_exit(self.exit_of(result))
            if result.verdict is Verdict.ERROR:
                self._complain(result.reason, *result.details)
        self.tally.add(results)
        with self.progress.lock:
            self.progress.clear()
            for writer in self._writers or self._open(results[0].case.target):
                writer.add(results)

    def exit_of(self, result: Result) -> Exit:
        is_excused = self.flags["allow_unsupported"] or self.flags["dry_run"]
        return Exit.OK if result.verdict is Verdict.UNSUPPORTED and is_excused else result.exit

    def note_exit(self, code: Exit) -> None:
        self.exit = Exit.combine([self.exit, code])

    def fail(self, error: DriverError) -> None:
        """For an error among other results. A wrong kernel still decides the exit code."""
        self._complain(str(error))
        self.note_exit(error.exit)

    def note(self, lines: Iterable[str], *, with_tables: bool = False) -> None:
        with self.progress.lock:
            self.progress.clear()
            for line in lines:
                click.echo(printable(line), err=not (with_tables and self.flags["format"] == "table"))

    def _complain(self, message: str, *details: str) -> None:
        if message not in self._messages and len(self._messages) <= MOST_MESSAGES:
            self._messages.add(message)
            is_last = len(self._messages) > MOST_MESSAGES
            self.note(["hipdriver: further messages are left out"] if is_last else [f"hipdriver: {message}", *details])

    def _open(self, target: Target) -> list[Writer]:
        """Not before there is a result, so that a mistake on the command line costs no earlier file."""
        if self.flags["format"] != "table" and self.flags["device"] in ("auto", "gpu"):
            self.note([f"on {target}"])
        for path in dict.fromkeys(self.flags["output"]):  # Files first: a closed pipe must not cost a result.
            context = replace(self.context, is_file=True, is_continued=path == self.continued)
            file = self.stack.enter_context(_create(path, appending=context.is_continued))
            self._writers.append(WRITERS[SUFFIXES[path.suffix.lower()]](file, context))
        coloured = replace(self.context, colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR"))
        self._writers.append(WRITERS[self.flags["format"]](sys.stdout, coloured))
        for writer in self._writers:
            self.stack.callback(writer.finish)
        return self._writers


@contextmanager
def reporting(flags: Mapping[str, Any], context: Context) -> Iterator[Reporter]:
    """At the end, however it comes, it completes the files."""
    for path in flags["output"]:
        require_writable(path)
    with ExitStack() as stack:
        context = replace(context, command=shlex.join(click.get_current_context().obj))
        reporter = Reporter(flags, Progress(), context, stack)
        try:
            yield reporter
        except (InputError, PluginError, UnavailableError) as error:
            if not reporter.tally:
                raise
            reporter.fail(error)
        finally:
            reporter.progress.close()
    if context.many and reporter.tally and flags["format"] != "table":
        reporter.note(reporter.tally.lines())
    reporter.note(reporter.last_words, with_tables=True)
    if not reporter.tally and not reporter.exit:
        raise UnavailableError("there is nothing to do")


def require_writable(path: Path) -> None:
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        why = "it is a folder" if path.is_dir() else "its folder is missing or closed to us"
        raise InputError(f"cannot write {path}: {why}")


def _create(path: Path, *, appending: bool) -> TextIO:
    try:
        return path.open("a" if appending else "w", encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
