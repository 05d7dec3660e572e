"""A problem as the user asks for it, before a kernel fills in what was left out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .operator import Operator

RESULT_COLUMNS = (
    *("id", "op", "kernel", "device", "verdict", "reason"),
    *("error_over_bound", "rms", "time_us", "workspace_bytes", "repro", "calls"),
)
"""The columns of hipdriver's CSV output that come before the problem's fields. That output is valid input too."""
NOT_CHECKED_COLUMN = "not_checked"
"""The last column of the CSV output."""


@dataclass(frozen=True, slots=True)
class Request:
    operator: type[Operator]
    given: Mapping[str, Any]
    """The values of the fields that were given. A user's kernel may settle the others."""
    calls: int = 1
    note: str = ""
    """How the problem differs from what a logged command asked for, if it does."""
    is_optional: bool = False
    """It is skipped, with no effect on the exit code, if it cannot be run here."""
    scaled_from: tuple[Operator, ...] = ()
    """The larger problems that it stands for."""

    def joined(self, other: "Request") -> "Request":
        """Returns one request for this and a later one of the same problem."""
        return replace(
            self,
            calls=self.calls + other.calls,
            is_optional=self.is_optional and other.is_optional,
            scaled_from=self.scaled_from + other.scaled_from,
        )
