"""Running users' Python, so that whatever goes wrong in it names their file and line, and never blames a kernel."""

import inspect
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

from .errors import DriverError, InputError, PluginError

LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
INSTALL_TORCH = "pip install 'hipdriver[torch]'"

_PACKAGE = __name__.split(".")[0]
_NOT_THE_USERS = frozenset({_PACKAGE, "numpy", "torch", "triton", "click", *sys.stdlib_module_names})


class Refused(InputError):
    """Raise it from a shape rule to say that the operator does not take these inputs."""


def is_ours(module: str) -> bool:
    """Returns whether the named module is part of hipdriver."""
    return module.split(".")[0] == _PACKAGE


@contextmanager
def guarded(doing: str, fallback_place: str = "") -> Iterator[None]:
    """Turns any exception from the user's code into a PluginError, at the user's line or else at the fallback."""
    try:
        yield
    except (DriverError, MemoryError):
        raise
    except SyntaxError as error:
        raise PluginError(f"{error.filename}:{error.lineno}: {doing}: SyntaxError: {error.msg}") from error
    except (Exception, SystemExit) as error:
        message = f"{doing}: {type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            message += f". To get it: {INSTALL_TORCH}"
        file, line = place_of(error)
        place = f"{file}:{line}" if file else fallback_place
        raise PluginError(f"{place}: {message}" if place else message) from error


def place_of(error: BaseException) -> tuple[str, int]:
    """Returns the file and line of the user's code that led to an exception."""
    return _users_line(reversed(list(traceback.walk_tb(error.__traceback__))))


def calling_line() -> tuple[str, int]:
    """Returns the file and line of the user's code that led to this call."""
    return _users_line(traceback.walk_stack(inspect.currentframe()))


def _users_line(frames: Iterable[tuple[FrameType, int]]) -> tuple[str, int]:
    """Returns the innermost place in the user's own files, or else in an installed package. Frames go outwards."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in frames
        if frame.f_globals.get("__name__", "").split(".")[0] not in _NOT_THE_USERS
    ]
    own_places = [place for place in places if not place[0].startswith(LIBRARY_FOLDERS)]
    return next(iter(own_places or places), ("", 0))
