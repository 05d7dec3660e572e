"""What every format has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TextIO

from ..core.result import Result
from ..core.text import printable


@dataclass(frozen=True)
class Context:
    """What a writer may want to know before the first result."""

    fields: Sequence[str] = ()
    """Every key that a problem's record can have."""
    many: bool = False
    """More than one problem is coming."""
    command: str = ""
    wall: bool = False
    colour: bool = False
    is_file: bool = False
    """The stream is a file of its own, not standard output."""
    is_continued: bool = False
    """It already holds the results that are resumed."""


class Writer(ABC):
    def __init__(self, stream: TextIO, context: Context) -> None:
        self.stream, self.context = stream, context

    @abstractmethod
    def add(self, results: Sequence[Result]) -> None:
        """The results for one problem, best first."""

    def finish(self) -> None:
        self.stream.flush()

    def say(self, *lines: str) -> None:
        self.stream.write("".join(f"{printable(line)}\n" for line in lines))
        self.stream.flush()
