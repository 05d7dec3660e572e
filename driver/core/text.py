"""Reading text files as people save them, and putting numbers into words."""

import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

MAX_LINE = 2**20
MAX_STREAM_BYTES = 2**31

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_SAMPLE_BYTES = 2**16
"""How much of a file's start its encoding is judged by."""
_ANY_CHAOS = 100.0
"""charset-normalizer drops a reading that looks unlike prose, as source code and coloured logs do. This keeps all."""


def read_text(path: Path, limit: int) -> str:
    return "".join(read_lines(path, limit, longest=limit))


def read_lines(path: Path, limit: int = MAX_STREAM_BYTES, longest: int = MAX_LINE) -> Iterator[str]:
    """Yields the lines of a text file in any usual encoding, without holding all of it. "-" is standard input."""
    too_large = InputError(f"{path} is larger than the limit of {bytes_text(limit)}")
    try:
        with _open(path) as file, _as_text(file) as text:
            if path.is_file() and path.stat().st_size > limit:
                raise too_large
            total = 0
            for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
                total += len(line)
                if "\0" in line:
                    raise InputError(f"{path} is not a text file: line {number} has a zero byte")
                if total > limit:
                    raise too_large
                if len(line) > longest:
                    raise InputError(f"{path}:{number}: the line is longer than the limit of {bytes_text(longest)}")
                yield line.removeprefix("\ufeff")  # On any line, since `cat` joins files with their byte order marks.
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _open(path: Path) -> BinaryIO:
    if str(path) != "-":
        return path.open("rb")
    if sys.stdin is None or sys.stdin.closed:
        raise InputError("cannot read -: standard input is closed, or has been read already")
    return sys.stdin.buffer


def _as_text(file: BinaryIO) -> io.TextIOWrapper:
    """Returns the stream as text, in the encoding that charset-normalizer finds for its start."""
    import charset_normalizer

    buffered = io.BufferedReader(file, _SAMPLE_BYTES)  # type: ignore[type-var, unused-ignore]
    sample = buffered.peek()
    if len(sample) == _SAMPLE_BYTES:
        # The sample must not end inside a character: it is cut after a pair of bytes whose second is ASCII.
        end = next((end for end in range(len(sample), 0, -2) if sample[end - 1] < 0x80), len(sample))
        sample = sample[:end]
    readings = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=_ANY_CHAOS, preemptive_behaviour=False
    )
    best = min(readings, key=lambda reading: _rank(str(reading), reading.encoding))
    return io.TextIOWrapper(buffered, best.encoding, errors="replace")


def _rank(text: str, encoding: str) -> tuple[bool, bool, int, int]:
    """Returns a key that is least for the likeliest reading of a file.

    The library's own order is made for prose: it can take a coloured ASCII log for UTF-16, and UTF-8 for cp1252.
    """
    lines = text.count("\n")
    return lines == 0, "\0" in text, -lines, _ENCODINGS.index(encoding)


def count(number: int, noun: str) -> str:
    """Returns the number with its noun, as in "1 case" or "1,024 cases"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def bytes_text(size: float) -> str:
    """Returns a size in the largest unit that it reaches, as in "1.5 MiB"."""
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} PiB"


def printable(text: str) -> str:
    """Returns the text with control characters spelled out, so that a name cannot steer a terminal or break XML."""
    return re.sub("[\0-\b\v-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", lambda match: ascii(match[0])[1:-1], text)
