"""The files that --output names. None may be an input, or be written by two runs, or lose its results to a mistake."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from ..core.errors import InputError, UnavailableError
from ..output import SUFFIXES
from ..output.reading import holds_results

STANDARD_OUTPUT = "standard output"


class OutputFile:
    """A file that is open and locked. It keeps its old contents until `start` is called."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.format = SUFFIXES[path.suffix.lower()]
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        self._stream = os.fdopen(descriptor, "w", encoding="utf-8", newline="")
        self._is_regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
        if self._is_regular:
            self._lock()

    def holds_results(self) -> bool:
        return holds_results(self.path, self.format)

    def start(self, keep: int = 0) -> TextIO:
        """Returns the stream to write to, after cutting the file down to its first `keep` bytes."""
        if self._is_regular:
            self._stream.truncate(keep)
            self._stream.seek(0, os.SEEK_END)
        if keep and not self._ends_with_newline():
            self._stream.write("\n")
        return self._stream

    def close(self) -> None:
        with contextlib.suppress(OSError):  # Every write is flushed, so a failure has been reported already.
            self._stream.close()

    def _lock(self) -> None:
        try:
            fcntl.flock(self._stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise InputError(f"another run is writing {self.path}; give each run a file of its own") from None
        except OSError:
            pass  # Some network file systems have no locks, and must still take results.

    def _ends_with_newline(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read() == b"\n"


def distinct_paths(paths: Iterable[Path]) -> list[Path]:
    """Returns the paths without those that are another name for an earlier one."""
    by_real_path: dict[str, Path] = {}
    for path in paths:
        by_real_path.setdefault(os.path.realpath(path), path)
    return list(by_real_path.values())


def require_not_an_input(output: Path, inputs: Sequence[Path]) -> None:
    """Raises InputError if the output is the same file as one of the inputs, among which "-" is standard input."""
    for path in inputs:
        with contextlib.suppress(OSError, ValueError):  # A file that does not exist cannot be lost.
            status = os.fstat(0) if str(path) == "-" else path.stat()
            if stat.S_ISREG(status.st_mode) and os.path.samestat(status, output.stat()):
                raise InputError(f"--output {output} would write over an input")


@contextlib.contextmanager
def naming_write_errors(destination: str) -> Iterator[None]:
    """Turns a failure to write into an error that says what could not be written."""
    try:
        yield
    except OSError as error:
        if isinstance(error, BrokenPipeError) and destination == STANDARD_OUTPUT:
            raise
        raise UnavailableError(f"cannot write {destination}: {error.strerror}") from None
