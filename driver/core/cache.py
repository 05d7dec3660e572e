"""Slow results, kept for each user. Entries are written atomically and checksummed; the folder is safe to delete."""

import contextlib
import fcntl
import hashlib
import os
import pickle
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TypeVar

from .errors import UnavailableError
from .paths import DRIVER, INCLUDES, KERNELS

T = TypeVar("T")

MAX_BYTES = 512 * 2**20
_IN_USE_SECONDS = 600
"""An entry that was used this recently is never removed, since a run could be about to load it."""
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_NAME_LENGTH = 40


@cache
def own_headers() -> dict[str, str]:
    """Returns the text of each portability header and of the emulator, by its path under include/."""
    return {path.relative_to(INCLUDES).as_posix(): path.read_text() for path in sorted(INCLUDES.rglob("*.*"))}


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute() / "hipdriver"


def cached(key: object, build: Callable[[], bytes]) -> tuple[bytes, Path]:
    """Returns an entry's bytes, and an executable file that starts with them. `build` is called if there is no entry.

    `key` holds everything that affects the bytes, apart from our own headers.
    """
    name = _name((key, _headers_digest()))
    path = cache_folder() / name
    data = _read(path)
    if data is not None and os.access(path, os.X_OK):
        return data, path
    with _locked(path):
        data = _read(path)  # Another process may have built it meanwhile.
        if data is not None and os.access(path, os.X_OK):
            return data, path
        if data is None:
            data = build()
        if _store(path, data):
            return data, path
    return data, _store_temporarily(name, data)


def remembered(key: object, work_out: Callable[[], T]) -> T:
    """Returns a value that depends only on `key` and on our own files. `work_out` is called if there is no entry."""
    path = cache_folder() / _name((key, _installation_digest()))
    if data := _read(path):
        return pickle.loads(data)
    value = work_out()
    _store(path, pickle.dumps(value))
    return value


def _name(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:_NAME_LENGTH]


@cache
def _installation_digest() -> str:
    """Returns a text that changes when one of our files is edited or installed again."""
    stamps = []
    for folder, subfolders, files in chain(os.walk(DRIVER), os.walk(KERNELS)):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        for name in files:
            status = os.lstat(f"{folder}/{name}")
            stamps.append((folder, name, status.st_mtime_ns, status.st_size))
    return _name(sorted(stamps))


@cache
def _headers_digest() -> str:
    return hashlib.sha256(repr(own_headers()).encode()).hexdigest()


def _read(path: Path) -> bytes | None:
    """Returns an entry's bytes and marks it as used, or returns None if it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    data, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
    return data if hashlib.sha256(data).digest() == checksum else None


def _store(path: Path, data: bytes) -> bool:
    """Writes an entry, and returns whether it can be run from there. A disk may be full, read-only or noexec."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write(path, data)
        _prune(path.parent)
    except OSError:
        return False
    return os.access(path, os.X_OK)


def _store_temporarily(name: str, data: bytes) -> Path:
    """Returns a copy of an entry in the worker's temporary folder, which is private and is removed with the worker."""
    try:
        path = Path(tempfile.mkdtemp()) / name
        _write(path, data)
    except OSError as error:
        raise UnavailableError(
            f"cannot store compiled code in {cache_folder()} or a temporary folder: {error.strerror}"
        ) from None
    return path


def _write(path: Path, data: bytes) -> None:
    partial = path.with_suffix(f".{os.getpid()}")
    try:
        partial.write_bytes(data + hashlib.sha256(data).digest())
        partial.chmod(0o700)
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Keeps two processes from building the same entry. That only saves time, so failing to lock is no error."""
    lock = path.with_suffix(".lock")
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(lock.open("w")), fcntl.LOCK_EX)
            stack.callback(_remove, lock)
        yield


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _prune(folder: Path) -> None:
    """Removes the entries that have gone unused for longest, until the rest fit in MAX_BYTES."""
    entries = []
    for entry in os.scandir(folder):
        with contextlib.suppress(OSError):
            if entry.is_file():
                entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    excess = sum(size for _, size, _ in entries) - MAX_BYTES
    for last_used, size, path in sorted(entries):
        if excess <= 0 or last_used > time.time() - _IN_USE_SECONDS:
            break
        excess -= size
        _remove(Path(path))
