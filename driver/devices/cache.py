"""Compiled code, kept for each user. Entries are written atomically and checksummed; the folder is safe to delete."""

import contextlib
import fcntl
import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from ..core.errors import UnavailableError
from ..core.paths import INCLUDES

MAX_BYTES = 512 * 2**20
_DIGEST_SIZE = 32


@cache
def own_headers() -> dict[str, str]:
    return {path.relative_to(INCLUDES).as_posix(): path.read_text() for path in sorted(INCLUDES.rglob("*.*"))}


def cached(key: object, build: Callable[[], bytes]) -> tuple[bytes, Path]:
    """The entry's bytes, and a file that starts with them. `key` holds all that affects them but our headers."""
    name = hashlib.sha256(repr((key, _headers_digest())).encode()).hexdigest()[:40]
    path = cache_folder() / name
    if (data := _read(path)) is not None:
        return data, path
    with _locked(path):
        if (data := _read(path)) is not None:
            return data, path
        data = build()
        try:
            _write(path, data)
            _prune(path.parent)
        except OSError:
            path = _write_elsewhere(name, data)
    return data, path


@cache
def _headers_digest() -> str:
    return hashlib.sha256(repr(own_headers()).encode()).hexdigest()


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute() / "hipdriver"


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    data = stored[:-_DIGEST_SIZE]
    return data if hashlib.sha256(data).digest() == stored[-_DIGEST_SIZE:] else None


def _write(path: Path, data: bytes) -> None:
    partial = path.with_suffix(f".{os.getpid()}")
    try:
        partial.write_bytes(data + hashlib.sha256(data).digest())
        partial.chmod(0o700)
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _write_elsewhere(name: str, data: bytes) -> Path:
    """A worker's temporary folder is private, and is removed with it."""
    try:
        path = Path(tempfile.mkdtemp()) / name
        _write(path, data)
    except OSError as error:
        raise UnavailableError(
            f"cannot store compiled code in {cache_folder()} or a temporary folder: {error.strerror}"
        ) from None
    return path


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Spares two processes from building the same entry. It is only an economy, so failing to lock is no error."""
    lock = path.with_suffix(".lock")
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(lock.open("w")), fcntl.LOCK_EX)
            stack.callback(lock.unlink, missing_ok=True)
        yield


def _prune(folder: Path) -> None:
    """Removes the entries unused for longest, but none so recent that a run could be about to load it."""
    entries = []
    for entry in os.scandir(folder):
        with contextlib.suppress(OSError):
            entries += [(entry.stat().st_mtime, entry.stat().st_size, entry.path)] * entry.is_file()
    excess = sum(size for _, size, _ in entries) - MAX_BYTES
    for used, size, path in sorted(entries):
        if excess <= 0 or used > time.time() - 600:
            break
        excess -= size
        Path(path).unlink(missing_ok=True)
