"""Which Python files are a user's own, as opposed to a library's."""

import hashlib
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from ..core.user_code import LIBRARY_FOLDERS, is_ours

PLUGIN_MODULE_PREFIX = "hipdriver_plugin_"
"""The modules that --plugin loads have this name, with a number."""


def is_loose_file(module: ModuleType) -> bool:
    """Returns whether a module is a single file of the user's, such as a helper beside a plugin."""
    file = _file_of(module)
    return file is not None and is_users_source(module) and "." not in module.__name__ and file.stem != "__init__"


def is_users_source(module: ModuleType) -> bool:
    """Returns whether a module is Python source that is neither ours nor an installed library's."""
    file = _file_of(module)
    if file is None or is_ours(module.__name__):
        return False
    return not str(file).startswith(LIBRARY_FOLDERS) and "-packages" not in str(file)


@cache
def source_hash(operator: type) -> str:
    """Returns a hash of the files that define a user's operator, and nothing for a built-in one.

    These are the files of the class and its bases, the helpers imported from beside them, and their packages.
    """
    names = [base.__module__ for base in operator.__mro__ if not is_ours(base.__module__)]
    names = [name for name in names if name not in sys.stdlib_module_names]
    homes = [sys.modules[name] for name in names if name in sys.modules]
    files = {file for file in map(_file_of, homes) if file}
    if not files:
        return ""
    folders = {file.parent for file in files}
    packages = {home.__package__.split(".")[0] for home in homes if home.__package__}
    for name, module in list(sys.modules.items()):
        file = _file_of(module)
        if file is None or name.startswith(PLUGIN_MODULE_PREFIX):
            continue
        if name.split(".")[0] in packages or (file.parent in folders and is_loose_file(module)):
            files.add(file)
    digests = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file())
    return hashlib.sha256("".join(digests).encode()).hexdigest()[:16]


def _file_of(module: ModuleType) -> Path | None:
    """Returns the module's Python source file, if it has one."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) and file.endswith(".py") else None
