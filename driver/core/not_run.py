"""Whatever was asked for and did not run, where there is no case to attach a result to."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from .errors import DriverError, Exit
from .observation import Verdict


class Kind(StrEnum):
    """What sort of thing did not run. These are the values of a record's `not_run` key."""

    PROBLEM = "problem"
    """A problem that another tool can run and hipdriver cannot."""
    KERNEL = "kernel"
    """A kernel file, a folder of them, or one of `tune`'s candidates."""
    INPUT = "input"
    """A sweep file or some of its lines, a point of a grid, or a step of a chain."""
    RUN = "run"
    """The rest of the run, which an error ended."""


@dataclass(frozen=True)
class NotRun:
    """A skip or an error. Every output format shows it among the results."""

    kind: Kind
    description: str
    """What did not run."""
    reason: str
    verdict: Verdict
    exit: Exit
    kernel: str = "none"
    op: str = ""
    problem: tuple[tuple[str, Any], ...] = ()
    """The names and values of the nearest fields of `op`."""
    calls: int = 1
    """How often a log named the problem, or how many lines are counted here."""
    repro: str = ""
    is_resumed: bool = False
    """It is already in the file that this run continues."""

    @classmethod
    def skipped(cls, kind: Kind, description: str, reason: str, *, kernel: str = "none", calls: int = 1) -> "NotRun":
        """Returns a skip, which changes the exit code only under --require-all."""
        return cls(kind, description, reason, Verdict.UNVERIFIED, Exit.OK, kernel=kernel, calls=calls)

    @classmethod
    def failed(cls, kind: Kind, description: str, message: str, code: Exit, *, kernel: str = "none") -> "NotRun":
        """Returns an error. The message must be complete, since standard error shows nothing else."""
        return cls(kind, description, message, Verdict.ERROR, code, kernel=kernel)

    @classmethod
    def kernel_error(cls, file: object, error: DriverError) -> "NotRun":
        """Returns the error of a kernel file or a folder, which keeps it from running while others go on."""
        return cls.failed(Kind.KERNEL, str(file), str(error), error.exit, kernel=str(file))

    @classmethod
    def unsupported(cls, op: str, description: str, fields: Mapping[str, Any], needs: str) -> "NotRun":
        """Returns a problem of another tool. It is reported, and never run as some other problem."""
        problem = (*fields.items(), ("needs", needs))
        return cls(Kind.PROBLEM, description, needs, Verdict.UNSUPPORTED, Exit.COULD_NOT_RUN, op=op, problem=problem)

    @property
    def label(self) -> str:
        """The word that people are shown: skipped, unsupported or error."""
        if self.kind is Kind.PROBLEM or self.verdict is Verdict.ERROR:
            return self.verdict.value
        return "skipped"

    @property
    def id(self) -> str:
        """A name that is the same in every run. For a problem it has the form of a case's id."""
        if self.kind is Kind.PROBLEM:
            prefix = self.op
            identity = [self.op, sorted(f"{name}={value}" for name, value in self.problem), []]
        else:
            prefix = ID_PREFIX
            identity = [self.kind, self.description]
        return f"{prefix}-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]}"


ID_PREFIX = "not-run"
"""How the id starts in a record that holds no problem. No operator can have this name."""
