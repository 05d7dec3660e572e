"""What every format has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TextIO

from ..core.errors import Exit
from ..core.not_run import NotRun
from ..core.options import Options
from ..core.result import Result
from ..core.target import Target
from ..core.text import printable


@dataclass(frozen=True)
class Context:
    """What a writer needs to know about the run before the first result."""

    fields: Callable[[], Sequence[str]] = tuple
    """Returns every key that a problem's record can have. That may mean loading every operator."""
    many: bool = False
    """More than one problem is coming."""
    is_check: bool = False
    """Each result stands for a whole battery of problems."""
    command: str = ""
    """The arguments of the command line, quoted for a shell."""
    wall: bool = False
    colour: bool = False
    is_file: bool = False
    """The stream is a file of its own, not standard output."""
    is_continued: bool = False
    """The file already holds the results that are resumed."""
    target: Target | None = None
    """The first device, unless the run ended before one was found."""
    options: Options = Options()


class Writer(ABC):
    def __init__(self, stream: TextIO, context: Context) -> None:
        self.stream = stream
        self.context = context

    @abstractmethod
    def add(self, results: Sequence[Result]) -> None:
        """Writes the results for one problem, which come best first."""

    @abstractmethod
    def add_not_run(self, item: NotRun) -> None:
        """Writes a skip or an error."""

    def finish(self) -> None:
        """Writes whatever follows the last result."""
        self.stream.flush()

    def add_exit(self, code: Exit, reason: str) -> None:
        """Is told the run's exit code after `finish`, for a format that must agree with it."""
        self.stream.flush()

    def say(self, *lines: str) -> None:
        self.stream.write("".join(f"{printable(line)}\n" for line in lines))
        self.stream.flush()


def not_checked_lines(result: Result) -> list[str]:
    return [f"Not checked: {note}" for note in result.not_checked]
