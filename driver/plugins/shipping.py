"""Sending a user's operator or function to a worker by value.

A worker cannot import a notebook, a script or a plugin file, and on another machine it has none of them.
"""

import io
import linecache
import marshal
import pickle
import sys
import threading
from collections.abc import Callable
from functools import cache
from types import CodeType, ModuleType
from typing import Any

from ..core.user_code import guarded
from .files import is_loose_file
from .functions import remember_source

_JIT_OPTIONS = ("version", "do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")


class Shipper:
    """Pickles whatever is sent to a worker. Each user's class is packed once, so make a new shipper to see edits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._packed: dict[type, bytes] = {}

    def dumps(self, value: object) -> bytes:
        """Returns bytes that `pickle.loads` reads."""
        stream = io.BytesIO()
        _Pickler(stream, self._pack).dump(value)
        return stream.getvalue()

    def _pack(self, operator: type) -> bytes:
        with self._lock:
            if operator not in self._packed:
                with guarded(f"sending {operator.__name__} to a worker"):
                    self._packed[operator] = by_value(operator, sys.modules.get(operator.__module__))
            return self._packed[operator]


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, pack: Callable[[type], bytes]) -> None:
        super().__init__(stream)
        self._pack = pack

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and getattr(value, "is_user_defined", False):
            return _unpack, (self._pack(value),)
        return NotImplemented


@cache
def _unpack(packed: bytes) -> type:
    with guarded("loading an operator in a worker"):
        return pickle.loads(packed)


def _jit_again(kind: Any, function: Any, source: list[str], options: dict[str, Any]) -> Any:
    remember_source(function.__code__.co_filename, source)
    return kind(function, **options)


def by_value(value: object, home: ModuleType | None) -> bytes:
    """Returns a pickle that has the `home` module and the user's loose files inside it, and only names libraries."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            """cloudpickle would drop each function's file name, which an error in the function must show."""
            if isinstance(value, CodeType):
                return marshal.loads, (marshal.dumps(value),)
            triton: Any = sys.modules.get("triton")
            if triton and isinstance(value, triton.JITFunction):  # It holds locks and compiled code.
                source = linecache.getlines(value.fn.__code__.co_filename)
                options = {name: getattr(value, name) for name in _JIT_OPTIONS}
                return _jit_again, (type(value), value.fn, source, options)
            return super().reducer_override(value)

    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if getattr(module, "__name__", "") == name
        and name not in registered
        and (module is home or is_loose_file(module))
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        packed = io.BytesIO()
        Pickler(packed).dump(value)
        return packed.getvalue()
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
