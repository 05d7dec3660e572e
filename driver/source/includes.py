"""Finding the file that an `#include` names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_PORTABLE_HEADERS = re.compile(
    r"(hip/)?hip_(runtime|runtime_api|fp8|fp16|bf16|bfloat16|complex|cooperative_groups|vector_types|math_constants)\.h"
    r"|cuda(_runtime|_runtime_api|_fp8|_fp16|_bf16)?\.h|cuComplex\.h|device_(launch_parameters|functions)\.h"
    r"|(vector_types|math_constants|cooperative_groups|cooperative_groups/reduce)\.h"
    r"|type_traits|limits|algorithm|utility|array|initializer_list"
    r"|c(math|stdint|stddef|float|limits|assert|stdio|stdlib|string)"
    r"|(math|stdbool|stdint|stddef|float|limits|assert|stdio|stdlib|string)\.h"
)
_VENDOR_HEADERS = re.compile(r"mma\.h|cuda_(pipeline(_primitives)?|awbarrier|fp8)\.h|(cuda|cub|hipcub|rocwmma)/.+")


class Include(NamedTuple):
    name: str
    """Without its quotes or angle brackets."""
    path: Path | None
    """None if no folder has it."""

    @property
    def is_portable(self) -> bool:
        """Whether our portability headers stand in for it on every back end."""
        return bool(_PORTABLE_HEADERS.fullmatch(self.name))

    @property
    def is_vendors(self) -> bool:
        """Whether it is a device-side header that a GPU's compiler may find for itself."""
        return self.path is None and bool(_VENDOR_HEADERS.fullmatch(self.name))


def find_include(written: str, includer: Path, include_dirs: Sequence[Path]) -> Include:
    """Looks for `"name"` or `<name>` as a compiler does, but takes no portable header from the include folders."""
    name = written.strip('"<>')
    folders = []
    if written.startswith('"'):
        folders.append(includer.parent)
    if not _PORTABLE_HEADERS.fullmatch(name):
        folders += include_dirs
    return Include(name, next((folder / name for folder in folders if _is_file(folder / name)), None))


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # The name is too long for a path, or the folder may not be read.
        return False
