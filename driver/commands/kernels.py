"""The kernel files that a command line names, with an account of each one that does not run."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ..core.case import KernelFile
from ..core.errors import DriverError, InputError, UnavailableError, did_you_mean
from ..core.not_run import Kind, NotRun
from ..core.result import Verdict
from ..core.target import Target
from ..engine.plan import selection
from ..engine.plan.folders import reading_error, search_folder
from ..ops import OPERATORS
from .failures import warn


def kernel_error(file: KernelFile | Path, error: DriverError) -> NotRun:
    return NotRun.failed(Kind.KERNEL, str(file), str(error), error.exit, kernel=str(file))


def _raise_or_warn(item: NotRun) -> None:
    """Reports a file that is left out, for a command that writes no records of results."""
    if item.verdict is Verdict.ERROR:
        raise InputError(item.reason) if item.exit is InputError.exit else UnavailableError(item.reason)
    warn(f"skipped {item.description}: {item.reason}")


def named_kernels(flags: Mapping[str, Any], report: Callable[[NotRun], None] = _raise_or_warn) -> list[KernelFile]:
    """Returns the kernels of the FILE arguments, which may be folders, and of --solution."""
    if not flags["files"] and not flags["solution"]:
        raise click.UsageError("Name a kernel file.", click.get_current_context())
    files: list[KernelFile] = []
    for text in flags["files"]:
        if not os.path.isdir(text):
            files.append(selection.kernel_file(text, flags["header"], flags["include_dirs"]))
            continue
        contents = search_folder(Path(text), flags["header"], flags["include_dirs"])
        files += contents.kernels
        for item in contents.not_run:
            report(item)
        if not contents.kernels and not any(item.exit for item in contents.not_run):
            report(kernel_error(contents.folder, contents.nothing_to_do()))

    builtin = selection.all_solutions()
    names = list(builtin) if "all" in flags["solution"] else flags["solution"]
    header = () if flags["files"] else flags["header"]
    for name in names:
        if name not in builtin:
            raise InputError(f"there is no solution '{name}'.{did_you_mean(name, builtin)}")
        files.append(selection.solution(builtin[name], name, header))
    return list(dict.fromkeys(files))


def expected_kernels(
    flags: Mapping[str, Any], op: str | None, targets: Sequence[Target], report: Callable[[NotRun], None]
) -> list[str]:
    """Returns the names of the kernels that --kernel and --solution ask to run, and reports the files that cannot.

    `op` is the command's operator, or None if its problems may be of any.
    """
    names = [name for name in flags["solution"] if name not in ("all", "best")]
    for text in flags["kernel"]:
        if os.path.isdir(text):
            names += map(str, _expected_in_folder(Path(text), flags, op, targets, report))
        else:
            names.append(str(selection.kernel_file(text, (), ())))
    return list(dict.fromkeys(names))


def _expected_in_folder(
    folder: Path, flags: Mapping[str, Any], op: str | None, targets: Sequence[Target], report: Callable[[NotRun], None]
) -> Iterator[KernelFile]:
    contents = search_folder(folder, flags["header"], flags["include_dirs"])
    for item in contents.not_run:
        report(item)
    for file, its_op in contents.kernels.items():
        if its_op not in OPERATORS and not did_you_mean(its_op, OPERATORS):
            # It is like no known name, so it is more likely a plugin's operator than a typing mistake.
            reason = f"'{its_op}' is not an operator here; its plugin may need --plugin"
            report(NotRun.skipped(Kind.KERNEL, str(file), reason, kernel=str(file)))
        elif op in (None, its_op) or its_op not in OPERATORS:
            if error := reading_error(file, targets):
                report(kernel_error(file, error))
            else:
                yield file
