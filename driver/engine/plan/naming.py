"""The subjects that a command names with --kernel and --solution, with an account of each that cannot run."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...core.errors import InputError, did_you_mean
from ...core.kernel_file import KernelFile
from ...core.not_run import Kind, NotRun
from ...core.operator import Operator
from ...core.subject import Subject
from ...core.target import Target
from ...ops import OPERATORS
from ...subjects import finding
from .folders import FolderContents, search_folder
from .selection import Candidate, Selection, own_candidates

_KEYWORDS = ("all", "best")
"""The values of --solution that are no solution's name."""


@dataclass
class NamedSubjects:
    kernels: Sequence[str | KernelFile] = ()
    """Files, FILE:NAME, or folders. A function that the Python interface was handed comes ready-made."""
    solutions: Sequence[str] = ()
    header: Sequence[str] = ()
    include_dirs: Sequence[Path] = ()
    _folders: dict[str, FolderContents] = field(default_factory=dict)
    _subjects: dict[Subject, Subject] = field(default_factory=dict)
    """Equal subjects are one object, so that each file is read once for each target."""

    def selection(self, operator: type[Operator], targets: Sequence[Target], *, is_mixed: bool = False) -> Selection:
        """Returns those that are for this operator. Unless the run `is_mixed`, one for another operator is an error."""
        named: list[Candidate] = []
        optional: list[Candidate] = []
        for text in self.kernels:
            if isinstance(text, str) and os.path.isdir(text):
                optional += self._in_folder(text, operator, targets, is_mixed)
            else:
                named += self._in_file(text, operator, targets, is_mixed)

        if self.header and not self.kernels and not self._solution_names:
            raise InputError("--header describes a kernel, so it needs --kernel, or --solution with a name")
        for name in self._solution_names:
            is_another_operators = is_mixed and name not in finding.solution_files(operator)
            if not (is_another_operators and name in finding.all_solutions()):
                file = finding.solution_file(operator, name, () if self.kernels else self.header)
                named.append(self._candidate(file, operator, targets))

        wants_solutions = any(word in self.solutions for word in _KEYWORDS) or not (self.solutions or self.kernels)
        return Selection(
            operator,
            targets,
            named=list(dict.fromkeys(named)),
            optional=list(dict.fromkeys(optional)),
            solutions=own_candidates(operator, targets) if wants_solutions else (),
            runs_all_solutions="all" in self.solutions,
        )

    def expected(self, op: str | None, targets: Sequence[Target]) -> Iterator[str | NotRun]:
        """Yields the name of each subject that is asked to run, and a record for each file that cannot.

        `op` is the command's operator, or None if its problems may be of any.
        """
        yield from self._solution_names
        for text in self.kernels:
            if isinstance(text, KernelFile) or not os.path.isdir(text):
                yield str(self._file(text))
                continue
            contents = self._folder(text)
            yield from contents.not_run
            for file, its_op in contents.kernels.items():
                if its_op not in OPERATORS and not did_you_mean(its_op, OPERATORS):
                    # It is like no known name, so it is more likely a plugin's operator than a typing mistake.
                    reason = f"'{its_op}' is not an operator here; its plugin may need --plugin"
                    yield NotRun.skipped(Kind.KERNEL, str(file), reason, kernel=str(file))
                elif op in (None, its_op) or its_op not in OPERATORS:
                    error = self._reading_error(file, targets)
                    yield NotRun.kernel_error(file, error) if error else str(file)

    @property
    def _solution_names(self) -> list[str]:
        return [name for name in self.solutions if name not in _KEYWORDS]

    def _file(self, text: str | KernelFile) -> KernelFile:
        return text if isinstance(text, KernelFile) else finding.parse_kernel_name(text, self.header, self.include_dirs)

    def _in_file(
        self, text: str | KernelFile, operator: type[Operator], targets: Sequence[Target], is_mixed: bool
    ) -> list[Candidate]:
        file = self._file(text)
        if not is_mixed:
            file = finding.for_operator(file, operator)
        its_operator = finding.operator_of(file)
        is_another_operators = its_operator.op != operator.op
        if is_another_operators and not is_mixed:
            raise InputError(f"{file} is a {its_operator.op} kernel, not a {operator.op} kernel")
        candidate = self._candidate(file, its_operator if is_another_operators else operator, targets)
        candidate[0].forms()  # A mistake in a file that is named ends the run, and does so before anything runs.
        return [] if is_another_operators else [candidate]

    def _in_folder(
        self, text: str, operator: type[Operator], targets: Sequence[Target], is_mixed: bool
    ) -> list[Candidate]:
        contents = self._folder(text)
        files = [file for file, its_op in contents.kernels.items() if its_op == operator.op]
        usable = [self._candidate(file, operator, targets) for file in files if not self._reading_error(file, targets)]
        if not usable and not (is_mixed and contents.kernels):
            raise contents.nothing_to_do(f"{operator.op} kernel")
        return usable

    def _folder(self, text: str) -> FolderContents:
        if text not in self._folders:
            self._folders[text] = search_folder(Path(text), self.header, self.include_dirs)
        return self._folders[text]

    def _reading_error(self, file: KernelFile, targets: Sequence[Target]) -> InputError | None:
        """Returns what is wrong with the file's header or signature, if anything is."""
        try:
            self._candidate(file, finding.operator_of(file), targets)[0].forms()
        except InputError as error:
            return error
        return None

    def _candidate(self, file: KernelFile, operator: type[Operator], targets: Sequence[Target]) -> Candidate:
        subjects = (finding.open_subject(file, operator, target) for target in targets)
        return tuple(self._subjects.setdefault(subject, subject) for subject in subjects)
