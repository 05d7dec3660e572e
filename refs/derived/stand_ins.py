"""Standing in for the NumPy functions that never ask their arguments what to do, such as `np.zeros` and `np.array`.

`out = np.zeros(n); out[i] = x` can only keep x's radius if `np.zeros` makes a Bounded. So while any derivation runs,
the numpy module has a class of its own, which is Python's way to customise a module's attributes. A stand-in is handed
out only to a reference's own code, in a thread that is running a derivation. All other code gets NumPy's function.
"""

import dis
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from . import creation
from .context import RUNNING
from .dispatch import RULES, call_rule

_LIBRARIES = ("numpy.", "scipy.", "ml_dtypes.", "torch.", f"{__package__}.", "hipdriver.refs.dtypes.")
"""Code in these packages and modules counts on real arrays."""
_ATTRIBUTE_LOADS = {dis.opmap[name] for name in ("LOAD_ATTR", "LOAD_METHOD") if name in dis.opmap}


def _always(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a stand-in that calls `function` in place of NumPy's."""
    key = f"np.{name}"
    RULES[key] = function
    return lambda *arguments, **options: call_rule(key, arguments, options)


def _for_tracked(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a stand-in that calls `function` if its first argument holds a Bounded, and otherwise NumPy's."""
    tracked, plain = _always(name, function), getattr(np, name)

    def stand_in(*arguments: Any, **options: Any) -> Any:
        chosen = tracked if arguments and creation.is_tracked(arguments[0]) else plain
        return chosen(*arguments, **options)

    return stand_in


def _for_lists(name: str) -> Callable[..., Any]:
    """Returns a stand-in for a reduction, which NumPy would apply to a list only after making a plain array of it."""
    plain = getattr(np, name)

    def stand_in(*arguments: Any, **options: Any) -> Any:
        if arguments and creation.is_tracked(arguments[0]):
            return plain(creation.asarray(arguments[0]), *arguments[1:], **options)
        return plain(*arguments, **options)

    return stand_in


def _for_tables(name: str) -> Callable[..., Any]:
    """Returns a stand-in for a function with which references make tables that kernels compute in their own type."""
    plain = getattr(np, name)

    def stand_in(x: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(x, np.ndarray) and x.ndim > 0 and x.dtype.kind != "c":
            x = creation.asarray(x)
        return plain(x, *arguments, **options)

    return stand_in


_STAND_INS: dict[str, Any] = {
    "zeros": _always("zeros", creation.zeros),
    "empty": _always("empty", creation.zeros),
    "ones": _always("ones", creation.ones),
    "full": _always("full", creation.full),
    "eye": _always("eye", creation.eye),
    "zeros_like": _always("zeros_like", creation.zeros_like),
    "empty_like": _always("empty_like", creation.zeros_like),
    "ones_like": _always("ones_like", creation.ones_like),
    "full_like": _always("full_like", creation.full_like),
    "array": _for_tracked("array", creation.array),
    "asarray": _for_tracked("asarray", creation.asarray),
    "asanyarray": _for_tracked("asanyarray", creation.asarray),
    "ascontiguousarray": _for_tracked("ascontiguousarray", creation.ascontiguousarray),
    **{name: _for_lists(name) for name in ("sum", "mean", "prod", "max", "min", "argmax", "argmin", "cumsum")},
    **{name: _for_tables(name) for name in ("sin", "cos", "tan", "exp", "tanh", "log")},
}


def _is_in_reference(frame: FrameType) -> bool:
    """Returns whether it is a reference's own code that is looking up an attribute of numpy."""
    if f"{frame.f_globals.get('__name__')}.".startswith(_LIBRARIES):
        return False
    if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
        return False  # A module that the reference imports outlives the derivation, and so do its tables.
    # Compiled code, such as np.random's, has no frame. When it looks a function up, its caller's frame is at a call.
    return frame.f_code.co_code[frame.f_lasti] in _ATTRIBUTE_LOADS


def _attribute(name: str) -> property:
    def get(module: ModuleType) -> Any:
        if RUNNING.get() is not None and _is_in_reference(sys._getframe(1)):
            return _STAND_INS[name]
        return vars(module)[name]

    def set(module: ModuleType, value: Any) -> None:
        vars(module)[name] = value

    return property(get, set)


_NumPyWithStandIns = type("NumPyWithStandIns", (ModuleType,), {name: _attribute(name) for name in _STAND_INS})
_lock = threading.Lock()
_derivations_running = 0


@contextmanager
def standing_in() -> Iterator[None]:
    """Keeps the stand-ins in place until the last thread that needs them has finished."""
    global _derivations_running
    with _lock:
        _derivations_running += 1
        np.__class__ = _NumPyWithStandIns
    try:
        yield
    finally:
        with _lock:
            _derivations_running -= 1
            if _derivations_running == 0:
                np.__class__ = ModuleType
