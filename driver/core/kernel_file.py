"""How the user named a kernel."""

from dataclasses import dataclass, replace
from pathlib import Path

from .python_function import PythonFunction

CODE_OBJECT_SUFFIXES = (".hsaco", ".co", ".cubin", ".ptx")
TORCH_SOLUTION = "torch"


@dataclass(frozen=True)
class KernelFile:
    """All that is needed to find a kernel and read it."""

    path: Path
    entry: str = ""
    """The NAME of FILE:NAME."""
    header: tuple[str, ...] = ()
    """The values of --header."""
    include_dirs: tuple[Path, ...] = ()
    builtin: bool = False
    """It is one of its operator's own solutions, and is named by --solution."""
    variant: str = ""
    """Which of `tune`'s candidates it is."""
    function: PythonFunction | None = None
    """Given if the Python interface was handed a function itself. The path and the entry then only name it."""

    def __str__(self) -> str:
        if self.builtin:
            return TORCH_SOLUTION if self.is_python else self.path.stem
        return f"{self.path}:{self.entry}" if self.entry else str(self.path)

    @property
    def is_code_object(self) -> bool:
        return self.path.suffix.lower() in CODE_OBJECT_SUFFIXES

    @property
    def is_python(self) -> bool:
        return self.function is not None or self.path.suffix.lower() == ".py"

    @property
    def is_ptx(self) -> bool:
        return self.path.suffix.lower() == ".ptx"

    def with_header_line(self, line: str) -> "KernelFile":
        return replace(self, header=(*self.header, line))

    def flags(self) -> list[str]:
        """Returns the words that name this kernel to an operator's command."""
        words = ["--solution" if self.builtin else "--kernel", str(self)]
        for line in self.header:
            words += ["--header", line]
        for folder in self.include_dirs:
            words += ["-I", str(folder)]
        return words
