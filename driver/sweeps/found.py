"""What a line of a sweep file can come to."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from ..core.errors import InputError
from ..core.problem import Problem
from ..core.request import Request


@dataclass(frozen=True)
class Found:
    request: Request
    problem: Problem
    """With every default filled in, so that equal problems are equal however they were written."""

    @classmethod
    def of(cls, request: Request) -> "Found":
        """Raises InputError if there is no such problem."""
        return cls(request, request.operator.from_fields(request.said))

    def times(self, factor: int) -> "Found":
        return self if factor == 1 else Found(replace(self.request, calls=self.request.calls * factor), self.problem)


@dataclass(frozen=True)
class Ignored:
    what: str
    """Another operator's name, or why the command does nothing."""


Item: TypeAlias = Found | Ignored | InputError
