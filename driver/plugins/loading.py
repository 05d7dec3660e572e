"""Running the code that defines users' operators: plugin files, and the modules that installed packages announce."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from ..core import registry
from ..core.errors import InputError, PluginError
from ..core.user_code import guarded
from .files import PLUGIN_MODULE_PREFIX

ENTRY_POINT_GROUP = "hipdriver.operators"


class Loader:
    """Loads each plugin once. A plugin is code, and runs with the user's rights."""

    def __init__(self) -> None:
        self._files: set[Path] = set()
        self._has_loaded_installed = False

    def load_file(self, path: Path) -> None:
        self.load_installed()
        if path.resolve() in self._files:
            return
        try:
            source = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the plugin {path}: {error.strerror}") from None
        self._files.add(path.resolve())
        module = ModuleType(f"{PLUGIN_MODULE_PREFIX}{len(self._files)}")
        module.__file__ = str(path.absolute())
        sys.modules[module.__name__] = module
        sys.path.append(str(path.absolute().parent))  # For the plugin's own helpers.
        known = len(registry.user_defined)
        with _loading("loading the plugin", plugin_flag=str(path)):
            exec(compile(source, str(path), "exec"), vars(module))
        if len(registry.user_defined) == known:
            raise PluginError(f"{path} defines no operator. One starts: class Mine(hipdriver.Operator, name='mine')")

    def load_installed(self) -> None:
        if self._has_loaded_installed:
            return
        self._has_loaded_installed = True
        from importlib.metadata import entry_points  # It is slow to import, and most commands never need it.

        for entry in entry_points(group=ENTRY_POINT_GROUP):
            with _loading(f"loading the installed plugin {entry.value}", plugin_flag=""):
                entry.load()


@contextlib.contextmanager
def _loading(doing: str, plugin_flag: str) -> Iterator[None]:
    """Guards the user's code, and tells the operators that it defines what their `repro` must give to --plugin."""
    known = set(registry.user_defined)
    with guarded(doing), contextlib.redirect_stdout(sys.stderr):
        yield
    for name in registry.user_defined.keys() - known:
        registry.user_defined[name].plugin = plugin_flag
