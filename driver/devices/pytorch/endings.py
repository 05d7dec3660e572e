"""What an exception from a user's function means."""

import linecache
import sys
from typing import NamedTuple

from ...core.user_code import place_of

_REFUSALS = (AssertionError, ValueError, NotImplementedError)
_LONGEST_TEXT = 300


class Ending(NamedTuple):
    text: str
    """The exception, with the user's line."""
    is_refusal: bool


def ending(error: BaseException, *, has_launched: bool) -> Ending:
    """Returns the meaning of an exception. Once a function has launched a kernel, it is too late to refuse."""
    is_refusal = isinstance(error, _REFUSALS) and not has_launched
    cause = error
    if "triton" in sys.modules:
        from . import triton_hooks

        is_refusal = is_refusal or triton_hooks.is_limit(error)
        cause = triton_hooks.root_cause(error)

    file, line = place_of(error)
    # An error of Triton's compiler first quotes the kernel, and has its own words apart.
    message = getattr(cause, "error_message", None) or str(cause) or linecache.getline(file, line)
    message = " ".join(message.split())[:_LONGEST_TEXT].removesuffix(".")
    text = f"{type(cause).__name__} at {file}:{line}" if file else type(cause).__name__
    return Ending(f"{text}: {message}" if message else text, is_refusal)
