"""A user's Python function, as the driver knows it without running it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


class PythonParameter(NamedTuple):
    name: str
    annotation: str = ""
    default: str = ""
    """As it is written, if there is one."""
    is_positional_only: bool = False


@dataclass(frozen=True, eq=False)
class PythonFunction:
    """It holds all that a worker needs: the text of its file, or else the function itself, pickled."""

    path: str
    name: str
    """With its class, if it has one."""
    parameters: tuple[PythonParameter, ...]
    comments: tuple[tuple[int, str], ...]
    """The comment lines above it, each with its number."""
    returns_value: bool
    """False if it has no `return` with a value."""
    text: str = ""
    pickled: bytes = b""
    search_path: tuple[str, ...] = ()
    """The folders in which its imports are found, besides the usual ones."""
    helpers: tuple[str, ...] = ()
    """A hash of each file in those folders that it imports."""

    @cached_property
    def digest(self) -> str:
        """Changes whenever its code does."""
        return hashlib.sha256(repr((self.name, self.text, self.helpers)).encode() + self.pickled).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PythonFunction) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.path, self.search_path, self.comments, self.digest
