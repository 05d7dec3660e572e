"""The operators that have been defined, by name. Defining a class with a name adds it."""

import re
import sys
from typing import Any

from .errors import PluginError

_FIRST_OPERATORS = ("gemm", "transpose", "softmax", "getitem")
RESERVED_NAMES = frozenset(
    {
        *_FIRST_OPERATORS,
        *(name + suffix for name in _FIRST_OPERATORS for suffix in ("fp16", "bfp16", "fp32", "fp64")),
        *("neg", "abs", "relu", "contiguous", "permute"),
        *("check", "sweep", "chain", "tune", "inspect", "compare", "report", "devices"),
    }
)
"""The operators and commands of the first release, which no plugin can replace.

Never add to it. A released plugin may have any other name, so it wins over whatever we add under that name later.
"""

built_in: dict[str, Any] = {}
user_defined: dict[str, Any] = {}


def register(operator: Any) -> None:
    """Adds an Operator class. Raises PluginError if a user's class cannot have its name."""
    name = operator.op
    if not operator.is_user_defined:
        built_in[name] = operator
        return
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise PluginError(
            f"{operator.defined_at}: {name!r} is no name for an operator: use a to z, digits and underscores"
        )
    if name in RESERVED_NAMES:
        raise PluginError(f"{operator.defined_at}: the name '{name}' is taken, by hipdriver itself")
    earlier = user_defined.get(name)
    if earlier and not _is_notebook_cell_run_again(earlier, operator):
        raise PluginError(f"{operator.defined_at}: the name '{name}' is taken, by {earlier.defined_at}")
    user_defined[name] = operator


def _is_notebook_cell_run_again(earlier: type, later: type) -> bool:
    is_interactive = not hasattr(sys.modules.get("__main__"), "__file__")
    are_in_main = earlier.__module__ == later.__module__ == "__main__"
    return is_interactive and are_in_main and earlier.__name__ == later.__name__
