"""Sending a user's operator to a worker by value.

A worker cannot import a notebook, a script or a plugin file, and on another machine it has none of them.
"""

import io
import marshal
import pickle
import sys
import threading
from collections.abc import Callable
from functools import cache
from types import CodeType
from typing import Any

from ..core.user_code import guarded
from .files import is_loose_file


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
                    self._packed[operator] = _by_value(operator)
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


def _by_value(operator: type) -> bytes:
    """Returns the pickled class, with the user's own modules inside it and libraries only named."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> Any:
            """cloudpickle would drop each function's file name, which an error in the function must show."""
            if isinstance(value, CodeType):
                return marshal.loads, (marshal.dumps(value),)
            return super().reducer_override(value)

    home = sys.modules.get(operator.__module__)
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
        Pickler(packed).dump(operator)
        return packed.getvalue()
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
