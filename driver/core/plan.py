"""A kernel bound to a problem: all that a device needs to compile and launch it."""

import math
from dataclasses import dataclass
from typing import TypeAlias

from .interface import Number
from .trial import Contract

Dim3: TypeAlias = tuple[int, int, int]


@dataclass(frozen=True)
class Program:
    """One compilation."""

    label: str
    source: str
    """Self-contained but for the portability headers. #line directives keep the user's own line numbers."""
    entries: tuple[str, ...]
    """A C++ name for each kernel to launch, with its template arguments."""
    macros: tuple[tuple[str, str], ...] = ()
    missing_includes: tuple[str, ...] = ()
    uses_volatile: bool = False
    """The emulator must then keep the lanes of a wave in step."""


@dataclass(frozen=True)
class Argument:
    name: str
    declared: str
    """Its type as the source spells it."""
    buffer: str | None = None
    value: Number | None = None
    """With neither a buffer nor a value, it is a null pointer."""
    scalar: str | None = None
    """The problem's scalar that it passes unchanged, if any."""
    box: tuple[int, int] | None = None
    """With this, the argument is a tensor map of the buffer, for boxes of this width and height."""
    offset: int = 0
    """Bytes from the start of the buffer to the address that is passed."""


@dataclass(frozen=True)
class Launch:
    entry: int
    """A position in the program's entries."""
    grid: Dim3
    block: Dim3
    shared: int
    arguments: tuple[Argument, ...]

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def threads(self) -> int:
        return self.blocks * math.prod(self.block)


@dataclass(frozen=True)
class Plan:
    program: Program
    launches: tuple[Launch, ...]
    contract: Contract
    workspace: int = 0
    align: int = 16
