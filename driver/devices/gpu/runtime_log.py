"""What a vendor's runtime has printed. Both vendors tell the details of a fault only on standard error."""

from pathlib import Path

_path: Path | None = None


def follow(path: Path) -> None:
    """Names the file that this process's standard error goes to. A worker calls this as it starts."""
    global _path
    _path = path


def read() -> str:
    """Returns all that has been printed to standard error, or an empty string outside a worker."""
    return _path.read_text(errors="replace") if _path else ""
