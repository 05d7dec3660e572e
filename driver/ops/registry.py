"""Every operator by name: ours, those in plugin files, and those that installed packages announce."""

import contextlib
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType

from ..core.commands import SUMMARIES, split_type_suffix
from ..core.errors import InputError, PluginError
from ..core.problem import Problem
from .user_code import guarded

ENTRY_POINT_GROUP = "hipdriver.operators"


class Registry(Mapping[str, type[Problem]]):
    """Installed packages are asked only for a name that is not known, because that takes time."""

    def __init__(self) -> None:
        self._operators: dict[str, type[Problem]] = {}
        self._origins: dict[str, str] = {}
        self._files: set[Path] = set()
        self._has_asked_packages = False
        self._loading: str | None = None

    def __getitem__(self, name: str) -> type[Problem]:
        if name not in self._operators:
            self.load_installed()
        return self._operators[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._operators)

    def __len__(self) -> int:
        return len(self._operators)

    def add(self, operator: type[Problem], file: str = "", line: int = 0) -> None:
        """`file` and `line` are where a user defined it."""
        name, origin = operator.op, f"{file}:{line}" if file else "hipdriver itself"
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise PluginError(f"{origin}: {name!r} is no name for an operator: use a to z, digits and underscores")
        is_ours = bool(file) and (name in SUMMARIES or split_type_suffix(name)[1] is not None)
        earlier = self._operators.get(name)
        if is_ours or (earlier and not _is_cell_run_again(earlier, operator)):
            raise PluginError(f"{origin}: the name '{name}' is taken, by {self._origins.get(name, 'hipdriver itself')}")
        operator.plugin = self._loading if self._loading is not None else file if Path(file).is_file() else ""
        self._operators[name], self._origins[name] = operator, origin

    def data_sets(self) -> list[str]:
        return list({name: None for operator in self.values() for name in operator.data_sets})

    def record_keys(self) -> list[str]:
        return [key for operator in self.values() for key in operator.record_keys()]

    def load_file(self, path: Path) -> None:
        """A plugin is code, and runs with the user's rights."""
        self.load_installed()
        if path.resolve() in self._files:
            return
        try:
            source = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the plugin {path}: {error.strerror}") from None
        self._files.add(path.resolve())
        module = ModuleType(f"hipdriver_plugin_{len(self._files)}")
        module.__file__, sys.modules[module.__name__] = str(path.absolute()), module
        sys.path.append(str(path.absolute().parent))  # For its own helpers.
        known = len(self)
        with self._loaded_by(str(path), "loading the plugin"):
            exec(compile(source, str(path), "exec"), vars(module))
        if len(self) == known:
            raise PluginError(f"{path} defines no operator. One starts: class Mine(hipdriver.Operator, name='mine')")

    def load_installed(self) -> None:
        if self._has_asked_packages:
            return
        self._has_asked_packages = True
        from importlib.metadata import entry_points

        for entry in entry_points(group=ENTRY_POINT_GROUP):
            with self._loaded_by("", f"loading the installed plugin {entry.value}"):
                entry.load()

    @contextlib.contextmanager
    def _loaded_by(self, plugin: str, doing: str) -> Iterator[None]:
        self._loading = plugin
        try:
            with guarded(doing), contextlib.redirect_stdout(sys.stderr):
                yield
        finally:
            self._loading = None


def _is_cell_run_again(earlier: type, later: type) -> bool:
    is_interactive = not hasattr(sys.modules.get("__main__"), "__file__")
    return (
        is_interactive and earlier.__module__ == later.__module__ == "__main__" and earlier.__name__ == later.__name__
    )


OPERATORS = Registry()
