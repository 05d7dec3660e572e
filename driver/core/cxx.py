"""Finding the host's C++ compiler."""

import os
import shlex
import shutil

from .errors import UnavailableError


def compiler_command(needed_for: str) -> tuple[str, ...]:
    """Returns the words of $CXX, or else the first usual compiler on the path. `needed_for` explains a failure."""
    chosen = os.environ.get("CXX") or next(filter(shutil.which, ("g++", "clang++", "c++")), None)
    if chosen is None:
        raise UnavailableError(
            f"no C++ compiler was found, and {needed_for} needs one: install g++ or clang++, or set CXX"
        )
    try:
        return tuple(shlex.split(chosen))
    except ValueError as error:
        raise UnavailableError(f"CXX is not a command: {error}") from None
