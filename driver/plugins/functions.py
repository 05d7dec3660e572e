"""Running the code that defines a user's function. That happens only in workers, and where calls are rehearsed."""

import contextlib
import importlib
import linecache
import operator
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from ..core.errors import PluginError, UnavailableError
from ..core.python_function import PythonFunction
from ..core.user_code import guarded
from .files import is_users_source

_EXTRAS = {"torch": "PyTorch", "triton": "Triton"}
_FILE_MODULE_PREFIX = "hipdriver_function_"

_own_modules: set[str] = set()
"""The user's modules that the last load imported. The next forgets them, since its own may have the same names."""


def missing_extra(module: str) -> UnavailableError:
    return UnavailableError(f"{_EXTRAS[module]} is not installed: pip install 'hipdriver[{module}]'")


def load_function(function: PythonFunction) -> Callable[..., Any]:
    """Returns the function, with no state from any earlier load. Raises PluginError or UnavailableError."""
    with _own_imports(function), guarded(f"loading {function.name}", function.path):
        try:
            if function.pickled:
                return pickle.loads(function.pickled)
            loaded = operator.attrgetter(function.name)(_run_file(function))
        except ModuleNotFoundError as error:
            if error.name in _EXTRAS:
                raise missing_extra(error.name) from None
            raise
    if not callable(loaded):
        raise PluginError(f"{function.path}: {function.name} is a {type(loaded).__name__} once the file has run")
    return loaded


def remember_source(path: str, lines: list[str]) -> None:
    """Lets `inspect`, and so Triton, read source that may be in no file here."""
    linecache.cache[path] = (sum(map(len, lines)), None, lines, path)


def _run_file(function: PythonFunction) -> ModuleType:
    """Returns the file as a module. In a package it has its real name, so that relative imports work."""
    path = Path(function.path).absolute()
    package = ".".join(path.parent.relative_to(function.search_path[0]).parts) if function.search_path else ""
    if package:
        importlib.import_module(package)
    module = ModuleType(f"{package}.{path.stem}" if package else f"{_FILE_MODULE_PREFIX}{path.stem}")
    module.__file__, module.__package__ = str(path), package
    sys.modules[module.__name__] = module
    remember_source(function.path, function.text.splitlines(keepends=True))
    exec(compile(function.text, function.path, "exec", dont_inherit=True), vars(module))
    return module


@contextlib.contextmanager
def _own_imports(function: PythonFunction) -> Iterator[None]:
    while _own_modules:
        sys.modules.pop(_own_modules.pop(), None)
    sys.path[:] = dict.fromkeys([*function.search_path, *sys.path])
    importlib.invalidate_caches()
    known = set(sys.modules)
    try:
        yield
    finally:
        _own_modules.update(name for name in sys.modules.keys() - known if is_users_source(sys.modules[name]))
