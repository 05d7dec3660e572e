"""From what the user typed, or from an operator's own declarations, to subjects."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError, did_you_mean
from ..core.kernel_file import TORCH_SOLUTION, KernelFile
from ..core.operator import Operator
from ..core.subject import Subject
from ..core.target import Target
from ..ops import OPERATORS
from ..source.header import NoHeaderError
from ..source.kernel import operator_named_by, read_file_header
from ..source.launchers import find_launcher
from .host import HostFunction
from .kernel import KernelSubject
from .view import View


def parse_kernel_name(text: str, header: Sequence[str] = (), include_dirs: Sequence[Path] = ()) -> KernelFile:
    """Returns the kernel that FILE or FILE:NAME stands for. A file with a colon in its own name is found too."""
    readings = [(text, "")]
    readings += [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == ":"]
    existing = [(path, entry) for path, entry in readings if os.path.isfile(path)]
    if existing:
        path, entry = existing[0]
    else:
        path, _, entry = text.partition(":")
    return KernelFile(Path(path), entry, tuple(header), tuple(include_dirs))


def operator_of(file: KernelFile) -> type[Operator]:
    """Returns the operator that the file says it implements."""
    if file.builtin and file.is_python:
        return OPERATORS[file.entry]
    return operator_named_by(read_file_header(file), OPERATORS)


def open_subject(file: KernelFile, operator: type[Operator], target: Target) -> Subject:
    """Returns the subject in a file. Its code is read, and its kind imported, only when that is needed."""
    if file.is_python:
        from .function import FunctionSubject, TorchSolution

        return (TorchSolution if file.builtin else FunctionSubject)(operator, target, file)
    if file.is_code_object:
        from .code_object import CodeObjectSubject

        return CodeObjectSubject(operator, target, file)
    if find_launcher(file):
        from .launcher import LauncherSubject

        return LauncherSubject(operator, target, file)
    return KernelSubject(operator, target, file)


def for_operator(file: KernelFile, operator: type[Operator]) -> KernelFile:
    """Returns the file, with this operator named if it has no header and needs no more of one."""
    try:
        read_file_header(file)
    except NoHeaderError:
        named = replace(file, header=(f"op: {operator.op}", *file.header))
        return named if file.is_code_object or file.is_python or find_launcher(named) else file
    return file


def solution_files(operator: type[Operator]) -> dict[str, KernelFile]:
    """Returns the operator's own kernels by name, in the order in which `best` tries them."""
    return {path.stem: KernelFile(path, builtin=True) for path in operator.kernel_paths}


def torch_solution(operator: type[Operator]) -> KernelFile | None:
    """Returns the solution that runs through PyTorch, which lies beside a built-in operator's kernels."""
    if operator.is_user_defined or not operator.kernel_paths:
        return None
    return KernelFile(operator.kernel_paths[0].with_name("pytorch.py"), operator.op, builtin=True)


def solution_file(operator: type[Operator], name: str, header: Sequence[str] = ()) -> KernelFile:
    known = solution_files(operator)
    if through_torch := torch_solution(operator):
        known[TORCH_SOLUTION] = through_torch
    if name not in known:
        names = ", ".join(known) or "none"
        raise InputError(f"{operator.op} has no solution '{name}'.{did_you_mean(name, known)} It has: {names}")
    return replace(known[name], header=tuple(header))


def all_solutions() -> dict[str, type[Operator]]:
    """Returns the name of every operator's every solution, with its operator."""
    return {name: operator for operator in OPERATORS.values() for name in solution_files(operator)}


def own_subjects(operator: type[Operator], target: Target) -> list[Subject]:
    """Returns all the ways to run that the operator comes with, the best first."""
    if operator.view:
        return [View(operator, target)]
    if operator.host:
        return [HostFunction(operator, target)]
    return [open_subject(file, operator, target) for file in solution_files(operator).values()]
