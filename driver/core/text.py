"""Reading text files as people save them, and putting numbers into words."""

import codecs
import contextlib
import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

MAX_LINE = 2**20
MAX_STREAM_BYTES = 2**31


def read_text(path: Path, limit: int) -> str:
    return "".join(read_lines(path, limit, longest=limit))


def read_lines(path: Path, limit: int = MAX_STREAM_BYTES, longest: int = MAX_LINE) -> Iterator[str]:
    """UTF-8, UTF-16 or Latin-1, with or without a byte order mark, and any line ending. "-" is standard input."""
    too_large = InputError(f"{path} is larger than the limit of {bytes_text(limit)}")
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            if path.is_file() and path.stat().st_size > limit:
                raise too_large
            lines, total, number = _decoded(file), 0, 0
            while line := lines.readline(longest + 1):
                total, number = total + len(line), number + 1
                if "\0" in line:
                    raise InputError(f"{path} is not a text file: line {number} has a zero byte")
                if total > limit:
                    raise too_large
                if len(line) > longest:
                    raise InputError(f"{path}:{number}: the line is longer than the limit of {bytes_text(longest)}")
                yield line if line.isascii() else _repaired(line)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _decoded(file: BinaryIO) -> io.TextIOWrapper:
    buffered = io.BufferedReader(file)  # type: ignore[type-var, unused-ignore]
    start = buffered.peek(64)[:64]
    encoding = "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    for zeros, letters, name in ((start[1::2], start[::2], "utf-16-le"), (start[::2], start[1::2], "utf-16-be")):
        if zeros and not any(zeros) and all(letters):
            encoding = name
    return io.TextIOWrapper(buffered, encoding, errors="surrogateescape" if encoding == "utf-8" else "replace")


def _repaired(line: str) -> str:
    """Line by line, since logs are joined from many sources. What is not UTF-8 is taken as Latin-1."""
    if re.search("[\udc80-\udcff]", line):
        line = line.encode(errors="surrogateescape").removeprefix(codecs.BOM_UTF8).decode("latin-1")
    return line.removeprefix("\ufeff")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def bytes_text(size: float) -> str:
    units = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB")
    power = min(max(int(size).bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{size / 1024**power:.4g} {units[power]}"


def printable(text: str) -> str:
    """With control characters spelled out, so that a file's name cannot steer a terminal or break XML."""
    return re.sub("[\0-\b\v-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", lambda match: ascii(match[0])[1:-1], text)
