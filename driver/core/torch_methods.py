"""Telling which of an operator's methods are written in PyTorch, without importing it.

A method says so by annotating a parameter with `torch.Tensor`. NumPy and PyTorch give the same names to methods that
differ, such as `max`, `var` and `transpose`, so one without annotations gets tensors only once it has failed on arrays.
"""

import inspect
import re
import traceback
from collections.abc import Mapping
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from . import marks
from .errors import UnavailableError
from .user_code import INSTALL_TORCH, is_ours

_TENSOR = re.compile(r"\btorch\.\w*Tensor\b")
_FIRST_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_ONLY_IN_PYTORCH = re.compile(
    r"attribute '(float|half|bfloat16|double|to|type_as|pow|dim|numel|unsqueeze|chunk|permute|contiguous|masked_fill"
    r"|softmax|sigmoid|exp|abs|clamp|clone|device)'|[`'](dim|keepdim)[=']"
)


def written_in_torch(operator: type) -> frozenset[str]:
    """Returns the names of the methods that take tensors. It needs their modules, which a worker does not have."""
    marked = [each.method for kind in (marks.SAVED, marks.ALSO_RIGHT) for each in marks.marked(operator, kind).values()]
    return frozenset(name for name in ("reference", "accuracy", *marked) if _takes_tensors(getattr(operator, name)))


def _takes_tensors(method: Any) -> bool:
    if not callable(method):
        return False
    try:
        parameters = inspect.signature(method).parameters.values()
    except ValueError:  # A compiled function.
        return False
    names = getattr(inspect.unwrap(method), "__globals__", {})
    return any(_TENSOR.search(_spelled_out(parameter.annotation, names)) for parameter in parameters)


def _spelled_out(annotation: Any, names: Mapping[str, Any]) -> str:
    """Returns an annotation as text, with what each name stands for in place of that name."""
    if not isinstance(annotation, str):
        return repr(annotation)

    def meaning(name: re.Match[str]) -> str:
        if name[0] not in names:
            return name[0]
        value = names[name[0]]
        return value.__name__ if isinstance(value, ModuleType) else repr(value)

    return _FIRST_NAME.sub(meaning, annotation)


def require_torch(label: str) -> None:
    """Raises UnavailableError unless PyTorch is installed."""
    if find_spec("torch") is None:
        raise UnavailableError(f"{label} is written in PyTorch, which is not installed: {INSTALL_TORCH}")


def suggests_torch(error: BaseException) -> bool:
    """Returns whether an error may come from taking NumPy's arrays for tensors."""
    if find_spec("torch") is None or not isinstance(error, TypeError | AttributeError):
        return False
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if is_ours(frame.f_globals.get("__name__", "")):
            continue
        for name in frame.f_code.co_names:
            value = frame.f_globals.get(name)
            home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if name == "torch" or str(home).partition(".")[0] == "torch":
                return True
    return bool(_ONLY_IN_PYTORCH.search(str(error)))
