"""Making the standard streams safe to use when they are closed, full, or a pipe whose reader has gone."""

import io
import os
import sys
from typing import Any


class _BestEffortFile(io.FileIO):
    """Drops what it cannot write. A message that nobody can read must not change the exit code."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def prepare_streams() -> None:
    # A closed descriptor would be taken by the next file that is opened, and a worker would then write into that file.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)

    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(io.FileIO(1, "w", closefd=False))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    errors = io.BufferedWriter(_BestEffortFile(2, "w", closefd=False))
    sys.stderr = io.TextIOWrapper(errors, sys.stdout.encoding, errors="backslashreplace", line_buffering=True)


def flush_output() -> bool:
    """Returns whether all of standard output was written."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python would try again as it ends, and then exit with 120.
        return False
    return True
