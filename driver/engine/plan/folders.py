"""Finding the kernel files in a folder and its subfolders, and accounting for those that cannot be run."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...core.errors import Exit, InputError, UnavailableError
from ...core.kernel_file import KernelFile
from ...core.not_run import Kind, NotRun
from ...core.text import read_text
from ...ops import OPERATORS
from ...source.files import MAX_FILE_BYTES
from ...source.header import NoHeaderError
from ...source.kernel import read_file_header
from ...source.python import functions_with_headers

SOURCE_SUFFIXES = (".hip", ".cu", ".cpp", ".cc", ".cxx", ".c++", ".c")
INCLUDE_SUFFIXES = (".cuh", ".h", ".hpp", ".hh", ".hxx", ".inl", ".inc")

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]{1,1000})[">]', re.MULTILINE)
_TRITON_KERNEL = re.compile(r"^@triton\.jit\b", re.MULTILINE)
_COMMENT_START = r"^[ \t]*(?://+!?|/?\*+)[ \t]*"
_KEY_AND_WORD = re.compile(rf"{_COMMENT_START}(\w+)(?:[ \t]*[:=][ \t]*|[ \t]+)(\w+)[ \t]*(?:\*/|;.*)?$", re.MULTILINE)
_GRID_LINE = re.compile(rf"{_COMMENT_START}grid[ \t]*:", re.MULTILINE | re.IGNORECASE)


@dataclass
class FolderContents:
    folder: Path
    kernels: dict[KernelFile, str] = field(default_factory=dict)
    """The files that have a header, in the order of their paths, each with the operator that it names."""
    not_run: list[NotRun] = field(default_factory=list)
    """The files that hold a kernel and no header, and those whose header is wrong."""

    def nothing_to_do(self, what: str = "kernel") -> UnavailableError:
        """Returns the error for a folder that lacks what the command needs."""
        return UnavailableError(f"there is nothing to do: {self.folder} holds no {what} with a header")


def search_folder(folder: Path, header: Sequence[str], include_dirs: Sequence[Path]) -> FolderContents:
    """Returns what the folder holds. `header` and `include_dirs` are the values of --header and -I."""
    contents = FolderContents(folder)
    sources = _Sources(include_dirs)
    without_header: list[Path] = []
    for path in sorted(_source_paths(folder, contents)):
        file = KernelFile(path, "", tuple(header), tuple(include_dirs))
        if file.is_python:
            _add_functions(file, sources.text(path), contents)
            continue
        is_source = path.suffix.lower() in SOURCE_SUFFIXES
        try:
            op_line = read_file_header(file).single["op"]
        except NoHeaderError:
            without_header.append(path)
        except InputError as error:
            # In an include file with no kernel, a comment such as "op: what to apply" was not meant as a header.
            if is_source or sources.reaches_kernel(path):
                contents.not_run.append(_bad_file(path, str(error)))
            elif not sources.text(path):
                contents.not_run.append(_skipped_file(path, str(error)))
        else:
            op = op_line.value.lower()
            is_own_header = op_line.where != "--header"
            if (is_own_header and (is_source or op in OPERATORS)) or sources.reaches_kernel(path):
                contents.kernels[file] = op

    included = sources.included_by(file.path for file in contents.kernels)
    for path in without_header:
        if message := _mistyped_op(path, sources.text(path)):
            contents.not_run.append(_bad_file(path, message))
        elif sources.has_kernel(path) and path.resolve() not in included:
            reason = "it has a kernel, but no header that starts with '// op:'"
            contents.not_run.append(_skipped_file(path, reason))
    return contents


def _add_functions(file: KernelFile, text: str, contents: FolderContents) -> None:
    """Adds each function that has a header. A Python file is never run to find them."""
    try:
        functions = functions_with_headers(file.path) if text else {}
    except InputError as error:
        contents.not_run.append(_bad_file(file.path, str(error)))
        return
    contents.kernels |= {replace(file, entry=name): op for name, op in functions.items()}
    if not functions and _TRITON_KERNEL.search(text):
        reason = "it has a Triton kernel, but no function under a header that starts with '# op:'"
        contents.not_run.append(_skipped_file(file.path, reason))


def included_files(path: Path, include_dirs: Sequence[Path]) -> set[Path]:
    """Returns every file that this one may include, directly or through others."""
    return _Sources(include_dirs).included_by([path])


def _source_paths(folder: Path, contents: FolderContents) -> Iterator[Path]:
    """Yields the C++ and Python files outside hidden folders. Links are followed, to each folder once."""

    def note_unreadable(error: OSError) -> None:
        contents.not_run.append(_bad_file(Path(error.filename), f"cannot read {error.filename}: {error.strerror}"))

    visited: set[str] = set()
    for parent, subfolders, names in os.walk(folder, onerror=note_unreadable, followlinks=True):
        if os.path.realpath(parent) in visited:
            subfolders.clear()
            continue
        visited.add(os.path.realpath(parent))
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in names:
            path = Path(parent, name)
            is_python = path.suffix == ".py" and "site-packages" not in path.relative_to(folder).parts
            is_cpp = path.suffix.lower() in (*SOURCE_SUFFIXES, *INCLUDE_SUFFIXES)
            # macOS writes a file's attributes to ._NAME, and Emacs marks an open file with .#NAME.
            if not (is_cpp or is_python) or name.startswith(("._", ".#")):
                continue
            if os.path.isfile(path):
                yield path
            else:
                contents.not_run.append(_skipped_file(path, "it is a broken link, or not a regular file"))


class _Sources:
    """The text of C++ files, and which of them include which. Conditions around an include are not evaluated."""

    def __init__(self, include_dirs: Sequence[Path]) -> None:
        self._include_dirs = include_dirs
        self._texts: dict[Path, str] = {}

    def text(self, path: Path) -> str:
        """Returns the file's text, or nothing if it cannot be read. Reading its header reports why."""
        if path not in self._texts:
            try:
                self._texts[path] = read_text(path, MAX_FILE_BYTES)
            except InputError:
                self._texts[path] = ""
        return self._texts[path]

    def has_kernel(self, path: Path) -> bool:
        return "__global__" in self.text(path)

    def reaches_kernel(self, path: Path) -> bool:
        """Returns whether the file, or one that it includes, has a kernel."""
        return self.has_kernel(path) or any(map(self.has_kernel, self.included_by([path])))

    def included_by(self, paths: Iterable[Path]) -> set[Path]:
        """Returns the resolved paths of all that these files include, directly or through others."""
        included: set[Path] = set()
        waiting = list(paths)
        while waiting:
            path = waiting.pop()
            for name in _INCLUDE.findall(self.text(path)):
                candidates = (folder / name for folder in (path.parent, *self._include_dirs))
                found = next((candidate.resolve() for candidate in candidates if os.path.isfile(candidate)), None)
                if found and found not in included:
                    included.add(found)
                    waiting.append(found)
        return included


def _mistyped_op(path: Path, text: str) -> str:
    """Returns a message if a comment such as '// operator: gemm' was evidently meant to start a header."""
    has_grid_line = _GRID_LINE.search(text) is not None
    for match in _KEY_AND_WORD.finditer(text):
        key, value = match[1].lower(), match[2].lower()
        is_like_op = key in ("op", "ops", "opp", "po", "operator", "operation")
        has_colon = ":" in match[0]
        if has_grid_line and (is_like_op or (has_colon and value in OPERATORS)):
            line = text.count("\n", 0, match.start()) + 1
            return f"{path}:{line}: '{match[0].strip()[:80]}' does not start a header. Write '// op: {value}'"
    return ""


def _bad_file(path: Path, message: str) -> NotRun:
    return NotRun.failed(Kind.KERNEL, str(path), message, Exit.BAD_INPUT, kernel=str(path))


def _skipped_file(path: Path, reason: str) -> NotRun:
    return NotRun.skipped(Kind.KERNEL, str(path), reason, kernel=str(path))
