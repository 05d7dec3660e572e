"""Where a command's results go, and the exit code that they add up to."""

import os
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from ..core.errors import DriverError, Exit, InputError, UnavailableError
from ..core.not_run import Kind, NotRun
from ..core.observation import Verdict
from ..core.options import Options
from ..core.result import Result
from ..core.target import Target
from ..core.text import count, printable
from ..output import SUFFIXES, WRITERS
from ..output.reading import holds_results
from ..output.resuming import EarlierResults
from ..output.tally import Tally
from ..output.writer import Context, Writer
from .failures import explain, show_failure, warn
from .options import input_paths, unused_flag_notes
from .output_files import STANDARD_OUTPUT, OutputFile, distinct_paths, naming_write_errors, require_not_an_input
from .progress import Progress

MOST_MESSAGES = 100
MOST_INPUT_ERRORS = 1000
"""So many malformed lines or impossible problems each get a record. The rest share one."""


class Reporter:
    """Sends results, skips and errors to every output, and keeps the exit code."""

    def __init__(self, flags: Mapping[str, Any], context: Context, files: Sequence[OutputFile]) -> None:
        self.flags = flags
        self.progress = Progress()
        self.exit = Exit.OK
        self.tally = Tally()
        self.last_words: list[str] = []
        """Lines to show after everything else."""
        self.footnote = ""
        """A last line for standard error, which leaves what scripts read as it is."""
        self.not_run: list[NotRun] = []
        """The skips and errors that hold no problem. They are written after the results."""
        self._context = context
        self._files = files
        self._earlier: EarlierResults | None = None
        self._is_started = False
        self._writers: dict[Writer, str] = {}
        """Each writer that still works, with the name of what it writes to."""
        self._messages: set[str] = set()
        self._input_errors = 0
        self._skips = 0

    def describe_run(self, target: Target, options: Options) -> None:
        """Says where and how the cases run, for the records of what did not."""
        self._context = replace(self._context, target=target, options=options)

    @property
    def command(self) -> str:
        """The whole command line."""
        return f"hipdriver {self._context.command}"

    def expect_many(self) -> None:
        """Says that more than one problem is coming, so that a table gives each only a line."""
        self._context = replace(self._context, many=True)

    def resume(self) -> EarlierResults:
        """Returns the results in the JSON Lines output, which is then added to and not replaced."""
        paths = [file.path for file in self._files if file.format == "jsonl"]
        if len(paths) != 1 or self.flags["dry_run"]:
            raise InputError("--resume continues one file, so it needs one --output FILE.jsonl, and no --dry-run")
        self._earlier = EarlierResults(paths[0], warn)
        return self._earlier

    def add(self, results: Sequence[Result]) -> None:
        """Reports the results for one problem."""
        for result in results:
            self.note_exit(self.exit_of(result))
            if result.verdict is Verdict.ERROR:
                self._complain(result.reason, *result.details)
            elif result.verdict is Verdict.UNSUPPORTED:
                self._skips += 1
            elif not result.verdict.blames_kernel:
                self._skips += len(result.skipped)
        self.tally.add(results)
        self._start(results[0].case.target)
        self._write(lambda writer: writer.add(results))
        if self._earlier:
            for result in results:
                self._earlier.note_written(result)

    def add_not_run(self, item: NotRun) -> None:
        """Reports something that was asked for and did not run."""
        if item.verdict is Verdict.ERROR:
            self._complain(item.reason)
        else:
            self._skips += 1
        if item.verdict is Verdict.UNVERIFIED and self._requires_all:
            item = replace(item, verdict=Verdict.UNSUPPORTED, exit=Exit.COULD_NOT_RUN)
        self.note_exit(self.exit_of(item))
        self.tally.add_not_run(item)
        if item.kind is Kind.PROBLEM:
            self._start(self._context.target)
            self._write_not_run(item)
        elif item.kind is Kind.INPUT and item.verdict is Verdict.ERROR:
            self._input_errors += 1
            if self._input_errors <= MOST_INPUT_ERRORS:
                self.not_run.append(item)
        else:
            self.not_run.append(item)

    def fail(self, error: DriverError, description: str) -> None:
        """Reports an input that cannot be run, while the others go on."""
        self.add_not_run(NotRun.failed(Kind.INPUT, description, str(error), error.exit))

    def end_with(self, error: BaseException) -> None:
        """Reports the exception that ends the run. A wrong kernel still decides the exit code, unless it is Ctrl-C."""
        message, code = explain(error)
        with self._without_progress():
            show_failure(error)
        self.not_run.append(NotRun.failed(Kind.RUN, "the run", message, code))
        if code is Exit.INTERRUPTED:
            self.exit = code
        else:
            self.note_exit(code)

    def exit_of(self, result: Result | NotRun) -> Exit:
        is_excused = (self.flags["allow_unsupported"] or self.flags["dry_run"]) and not self._requires_all
        return Exit.OK if result.verdict is Verdict.UNSUPPORTED and is_excused else result.exit

    def note_exit(self, code: Exit) -> None:
        if self.exit is not Exit.INTERRUPTED:
            self.exit = Exit.combine([self.exit, code])

    def note(self, lines: Iterable[str], *, with_tables: bool = False) -> None:
        """Shows lines on standard error, or, if they go `with_tables`, wherever tables for people go."""
        is_for_stdout = with_tables and self.flags["format"] == "table"
        with self._without_progress():
            for line in lines:
                click.echo(printable(line), err=not is_for_stdout)

    def finish(self) -> None:
        """Completes every output that still works, however the run ended."""
        self.progress.close()
        if not self.tally and not self.exit:
            self.end_with(UnavailableError("there is nothing to do"))
        if self._skips and self._requires_all:
            self.note_exit(Exit.COULD_NOT_RUN)
            self.last_words.append(f"--require-all is not met: {count(self._skips, 'skip')}.")
        if (more := self._input_errors - MOST_INPUT_ERRORS) > 0:
            message = f"{more:,} more lines or problems are malformed"
            self.not_run.append(replace(NotRun.failed(Kind.INPUT, "more input", message, Exit.BAD_INPUT), calls=more))

        self._despite_failure(lambda: self._start(self._context.target))
        for item in self.not_run:  # A failure to write one adds to the list, and so reaches the other outputs.
            self._despite_failure(partial(self._write_not_run, item))
        written = len(self.not_run)
        self._despite_failure(lambda: self._write(lambda writer: writer.finish()))
        self._despite_failure(self._show_summary)
        self._despite_failure(self._drop_outdated)
        for item in self.not_run[written:]:
            self._despite_failure(partial(self._write_not_run, item))
        reason = "\n".join([*self.tally.lines(), *self.last_words])
        for writer in reversed(list(self._writers)):  # Standard output first, so that the files show its failure.
            self._despite_failure(partial(self._write, lambda each: each.add_exit(self.exit, reason), [writer]))

    @property
    def _requires_all(self) -> bool:
        return bool(self.flags.get("require_all"))

    @contextmanager
    def _without_progress(self) -> Iterator[None]:
        with self.progress.lock:
            self.progress.clear()
            yield

    def _despite_failure(self, step: Callable[[], None]) -> None:
        """Takes one of the last steps. If it cannot write, that is reported, and the later steps are still taken."""
        try:
            step()
        except (OSError, UnavailableError) as error:
            is_known = any(item.kind is Kind.RUN and item.reason == explain(error)[0] for item in self.not_run)
            if not is_known:
                self.end_with(error)

    def _complain(self, message: str, *details: str) -> None:
        if message in self._messages or len(self._messages) > MOST_MESSAGES:
            return
        self._messages.add(message)
        if len(self._messages) > MOST_MESSAGES:
            self.note(["hipdriver: further messages are left out"])
        else:
            self.note([f"hipdriver: {message}", *details])

    def _show_summary(self) -> None:
        if self.flags["format"] != "table":
            self.note(self.tally.lines() if self._context.many else self.tally.skip_lines())
        with naming_write_errors(STANDARD_OUTPUT):
            self.note(self.last_words, with_tables=True)
        if self.footnote:
            self.note([self.footnote])

    def _drop_outdated(self) -> None:
        if self._earlier and self.tally:
            with naming_write_errors(str(self._earlier.path)):
                self._earlier.drop_outdated()

    def _start(self, target: Target | None) -> None:
        """Makes the writers. This waits for the first case, so that a mistaken command costs no earlier results."""
        if self._is_started:
            return
        self._is_started = True
        self._context = replace(self._context, target=self._context.target or target)
        if self.tally and self.flags["format"] != "table" and self.flags["device"] in ("auto", "gpu"):
            self.note([f"on {target}"])
        for file in self._files:  # Files come first, so that a closed pipe cannot cost them a result.
            # JUnit is always replaced, since CI would take an earlier run's file for this run's.
            if self.tally or file.format == "junit" or not (self._is_continued(file) or file.holds_results()):
                self._despite_failure(partial(self._start_file, file))
            else:
                self.note([f"{file.path} is left as it was."])
        self._despite_failure(self._start_standard_output)

    def _is_continued(self, file: OutputFile) -> bool:
        return bool(self.flags.get("resume")) and file.format == "jsonl"

    def _start_file(self, file: OutputFile) -> None:
        context = replace(self._context, is_file=True, is_continued=self._is_continued(file))
        with naming_write_errors(str(file.path)):
            stream = file.start(self._earlier.end if self._earlier and context.is_continued else 0)
            self._writers[WRITERS[file.format](stream, context)] = str(file.path)

    def _start_standard_output(self) -> None:
        context = replace(self._context, colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR"))
        with naming_write_errors(STANDARD_OUTPUT):
            self._writers[WRITERS[self.flags["format"]](sys.stdout, context)] = STANDARD_OUTPUT

    def _write_not_run(self, item: NotRun) -> None:
        item = replace(item, repro=item.repro or self.command)
        if self._earlier:
            item = self._earlier.recall_not_run(item)
        self._write(lambda writer: writer.add_not_run(item))

    def _write(self, action: Callable[[Writer], None], writers: Iterable[Writer] | None = None) -> None:
        """Does something with each writer. One that fails is dropped, and its error is raised at the end."""
        errors: list[Exception] = []
        with self._without_progress():
            for writer in list(writers or self._writers):
                try:
                    with naming_write_errors(self._writers[writer]):
                        action(writer)
                except (BrokenPipeError, UnavailableError) as error:
                    del self._writers[writer]
                    errors.append(error)
        if errors:
            raise errors[0]


@contextmanager
def reporting(flags: Mapping[str, Any], context: Context) -> Iterator[Reporter]:
    """Yields the command's reporter. An exception in the block becomes a record and a part of `Reporter.exit`."""
    arguments = click.get_current_context().obj
    with ExitStack() as stack:
        files = []
        for path in _checked_outputs(flags):
            files.append(OutputFile(path))
            stack.callback(files[-1].close)
        reporter = Reporter(flags, replace(context, command=shlex.join(arguments)), files)
        try:
            for note in unused_flag_notes(flags):
                warn(note)
            yield reporter
        except (Exception, KeyboardInterrupt) as error:
            reporter.end_with(error)
        reporter.finish()


def _checked_outputs(flags: Mapping[str, Any]) -> list[Path]:
    """Returns the paths of --output. Raises InputError if writing one would destroy something."""
    paths = distinct_paths(flags["output"])
    for path in filter(os.path.exists, paths):
        format = SUFFIXES[path.suffix.lower()]
        inputs = input_paths(flags)
        # New records may replace the baseline, which is read first, and then serve as the next one.
        if flags.get("baseline") and format != "jsonl":
            inputs.append(flags["baseline"])
        require_not_an_input(path, inputs)
        if flags["dry_run"] and holds_results(path, format):
            raise InputError(f"--dry-run would replace the results in {path}; name another file, or delete that one")
    return paths
