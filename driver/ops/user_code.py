"""Running users' Python: errors that name their file and line, and classes that travel to workers by value."""

import hashlib
import inspect
import io
import marshal
import pickle
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from ..core.errors import DriverError, InputError, PluginError

_PACKAGE = __name__.split(".")[0]
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))

_lock = threading.RLock()
_packed: dict[type, bytes] = {}
_unpacked: dict[bytes, type] = {}


class Refused(InputError):
    """Raise it from a shape rule to say that the operator does not take these inputs."""


@contextmanager
def guarded(doing: str) -> Iterator[None]:
    """Whatever goes wrong inside is the plugin's fault: neither a kernel's nor ours."""
    try:
        yield
    except (DriverError, MemoryError):
        raise
    except SyntaxError as error:
        raise PluginError(f"{error.filename}:{error.lineno}: {doing}: SyntaxError: {error.msg}") from error
    except (Exception, SystemExit) as error:
        file, line = _own_line(reversed([*traceback.walk_tb(error.__traceback__)]))
        raise PluginError(f"{file}:{line}: " * bool(file) + f"{doing}: {type(error).__name__}: {error}") from error


def calling_line() -> tuple[str, int]:
    return _own_line(traceback.walk_stack(inspect.currentframe()))


def _own_line(frames: Iterable[tuple[FrameType, int]]) -> tuple[str, int]:
    """Of frames listed from the innermost out, the first that is the user's, or failing that an installed plugin's."""
    found = [
        (frame.f_code.co_filename, line)
        for frame, line in frames
        if not _is_ours(frame.f_globals.get("__name__", ""))
        and frame.f_globals.get("__name__", "").split(".")[0] not in (*sys.stdlib_module_names, "numpy", "click")
    ]
    return min(found, key=lambda place: place[0].startswith(_LIBRARIES), default=("", 0))


def _is_ours(module: str) -> bool:
    return module.split(".")[0] == _PACKAGE


@cache
def source_hash(operator: type) -> str:
    """Returns a hash of the user's files that define a class, with the helpers that were imported from beside them."""
    homes = [sys.modules.get(base.__module__) for base in operator.__mro__[:-1] if not _is_ours(base.__module__)]
    files = {Path(home.__file__) for home in homes if home and getattr(home, "__file__", None) and home.__file__}
    if not files:
        return ""
    folders = {file.parent for file in files}
    packages = {home.__package__.split(".")[0] for home in homes if home and home.__package__}
    for name, module in list(sys.modules.items()):
        file = Path(str(getattr(module, "__file__", "")))
        is_beside = file.parent in folders and not name.startswith("hipdriver_plugin_") and _is_loose(module)
        if file.suffix == ".py" and (is_beside or name.split(".")[0] in packages):
            files.add(file)
    digests = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file())
    return hashlib.sha256("".join(digests).encode()).hexdigest()[:16]


def pack(operator: type) -> bytes:
    """A worker cannot import a notebook, a script or a plugin file, and on another machine it has none of them."""
    with _lock:
        if operator not in _packed:
            with guarded(f"sending {operator.__name__} to a worker"):
                _packed[operator] = (pickle.dumps if _is_ours(operator.__module__) else _by_value)(operator)
            _unpacked[_packed[operator]] = operator
        return _packed[operator]


def rebuild(packed: bytes, values: dict[str, Any]) -> Any:
    with _lock:
        if packed not in _unpacked:
            with guarded("loading an operator in a worker"):
                _unpacked[packed] = pickle.loads(packed)
            _packed[_unpacked[packed]] = packed
    return _unpacked[packed](**values)


def forget() -> None:
    """In a notebook, what a class refers to can change between two calls."""
    _packed.clear()
    _unpacked.clear()


def _by_value(operator: type) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> Any:
            """cloudpickle would drop each function's file name, which an error in it must show."""
            if isinstance(value, CodeType):
                return marshal.loads, (marshal.dumps(value),)
            return super().reducer_override(value)

    own = sys.modules.get(operator.__module__)
    added = [
        module
        for name, module in [*sys.modules.items()]
        if getattr(module, "__name__", "") == name
        and name not in cloudpickle.list_registry_pickle_by_value()
        and (module is own or _is_loose(module))
    ]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        Pickler(packed := io.BytesIO()).dump(operator)
        return packed.getvalue()
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def _is_loose(module: ModuleType) -> bool:
    """A single file of the user's own, such as a helper beside a plugin, as opposed to a package or a library."""
    file = str(vars(module).get("__file__"))
    is_single = "." not in module.__name__ and Path(file).suffix == ".py" and Path(file).stem != "__init__"
    return is_single and not file.startswith(_LIBRARIES) and "-packages" not in file
