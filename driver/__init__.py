"""Verify and time HIP GPU kernels. docs/custom-operators.md describes these names; every submodule is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import Report, assert_passes, check, verify
    from .core.errors import DriverError as Error
    from .core.fields import choice, derived, integer, number, size, stride, switch
    from .core.form_fields import form_choice, layouts, overwrite, presence
    from .core.marks import also_right, saved
    from .core.operator import Operator
    from .core.tensor import Tensor
    from .core.user_code import Refused
    from .refs.declared import EXACT, Rounding, ulps
    from .refs.derived import erf, may_round

__version__ = "0.2.0"
__all__ = [
    "EXACT",
    "Error",
    "Operator",
    "Refused",
    "Report",
    "Rounding",
    "Tensor",
    "also_right",
    "assert_passes",
    "check",
    "choice",
    "derived",
    "erf",
    "form_choice",
    "integer",
    "layouts",
    "may_round",
    "number",
    "overwrite",
    "presence",
    "saved",
    "size",
    "stride",
    "switch",
    "ulps",
    "verify",
]

_HOMES = {
    ".api": ("Report", "assert_passes", "check", "verify"),
    ".core.errors": ("Error",),
    ".core.fields": ("choice", "derived", "integer", "number", "size", "stride", "switch"),
    ".core.form_fields": ("form_choice", "layouts", "overwrite", "presence"),
    ".core.marks": ("also_right", "saved"),
    ".core.operator": ("Operator",),
    ".core.tensor": ("Tensor",),
    ".core.user_code": ("Refused",),
    ".refs.declared": ("EXACT", "Rounding", "ulps"),
    ".refs.derived": ("erf", "may_round"),
}


def __getattr__(name: str) -> Any:
    """Each name is imported when it is first used, so that the command line starts without NumPy."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home, __name__), "DriverError" if name == "Error" else name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
