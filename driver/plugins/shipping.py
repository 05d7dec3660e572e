"""Sending a user's operator to a worker by value.

A worker cannot import a notebook, a script or a plugin file, and on another machine it has none of them.
"""

import io
import marshal
import pickle
import sys
import threading
from types import CodeType
from typing import Any

from ..core.user_code import guarded, is_ours
from .files import is_loose_file

_lock = threading.RLock()
_packed: dict[type, bytes] = {}
_unpacked: dict[bytes, type] = {}


def pack(operator: type) -> bytes:
    with _lock:
        if operator not in _packed:
            with guarded(f"sending {operator.__name__} to a worker"):
                _packed[operator] = (pickle.dumps if is_ours(operator.__module__) else _by_value)(operator)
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
    _packed.clear()
    _unpacked.clear()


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
