"""The kernel files that a command line names, with an account of each one that does not run."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ..core.errors import InputError, UnavailableError, did_you_mean
from ..core.kernel_file import TORCH_SOLUTION, KernelFile
from ..core.not_run import NotRun
from ..core.observation import Verdict
from ..engine.plan.folders import search_folder
from ..ops import OPERATORS
from ..source.header import Header, with_overrides
from ..source.kernel import operator_named_by
from ..subjects import finding
from .failures import warn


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
            files.append(finding.parse_kernel_name(text, flags["header"], flags["include_dirs"]))
            continue
        contents = search_folder(Path(text), flags["header"], flags["include_dirs"])
        files += contents.kernels
        for item in contents.not_run:
            report(item)
        if not contents.kernels and not any(item.exit for item in contents.not_run):
            report(NotRun.kernel_error(contents.folder, contents.nothing_to_do()))

    builtin = finding.all_solutions()
    names = flags["solution"]
    if "all" in names:
        names = [*builtin, *(name for name in names if name == TORCH_SOLUTION)]
    header = () if flags["files"] else flags["header"]
    for name in names:
        if name in builtin:
            files.append(finding.solution_file(builtin[name], name, header))
        elif name == TORCH_SOLUTION:
            files += _torch_solutions(flags["header"], header)
        else:
            raise InputError(f"there is no solution '{name}'.{did_you_mean(name, [*builtin, TORCH_SOLUTION])}")
    return list(dict.fromkeys(files))


def _torch_solutions(given: Sequence[str], own: Sequence[str]) -> list[KernelFile]:
    """Returns the solution `torch` of the operator that the `given` header lines name, or else of every operator."""
    header = with_overrides(Header(), given)
    if "op" in header.single:
        further = [line for line in own if not re.fullmatch(r"op: \w+", line)]
        return [finding.solution_file(operator_named_by(header, OPERATORS), TORCH_SOLUTION, further)]
    return [replace(file, header=tuple(own)) for each in OPERATORS.values() if (file := finding.torch_solution(each))]
