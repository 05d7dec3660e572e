"""What goes into a run: a problem, a subject on its target, and how to go about it."""

import hashlib
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .operator import Cost, Operator
from .options import Options
from .plan import Plan
from .subject import Refusal, Subject
from .target import Target

_ID_DIGITS = 16


@dataclass(frozen=True)
class Case:
    """A case is never changed once it is made. Whatever a run finds out goes into its Result."""

    problem: Operator
    subject: Subject
    options: Options
    binding: Plan | Refusal
    """The subject's answer to the problem."""
    step: int = 0
    """The case's place in a chain, from 1."""
    calls: int = 1
    """How often a log named the problem."""

    @classmethod
    def of(cls, problem: Operator, subject: Subject, options: Options, *, step: int = 0, calls: int = 1) -> "Case":
        return cls(problem, subject, options, subject.plan(problem), step, calls)

    def usable_data(self) -> tuple[str, ...]:
        """Returns the data sets that suit the problem and the subject, whichever ones the options name."""
        assert self.plan
        return tuple(self.problem.usable_data(replace(self.plan.contract, strict=self.options.strict)))

    def with_options(self, **changes: Any) -> "Case":
        """Returns another case, of the same problem and subject."""
        return replace(self, options=replace(self.options, **changes))

    @property
    def plan(self) -> Plan | None:
        return None if isinstance(self.binding, Refusal) else self.binding

    @property
    def refusal(self) -> Refusal | None:
        return self.binding if isinstance(self.binding, Refusal) else None

    @property
    def target(self) -> Target:
        return self.subject.target

    @property
    def cost(self) -> Cost:
        """The problem's cost, without the tensors that the subject leaves out."""
        cost = self.problem.cost()
        left_out = self.plan.contract.left_out if self.plan else ()
        if not left_out:
            return cost
        unmoved = sum(each.count * each.dtype.size for each in self.problem.buffers() if each.name in left_out)
        return replace(cost, bytes=cost.bytes - unmoved)

    @property
    def id(self) -> str:
        """A name that is the same for the same problem and subject, on any device and after any edit of the code."""
        identity: list[object] = [self.problem.op, self.problem.flags(), self.subject.flags()]
        if self.step:
            identity.append(self.step)
        return f"{self.problem.op}-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:_ID_DIGITS]}"

    def problem_flags(self) -> list[str]:
        """Returns the flags that give this subject this very problem. A user's kernel would settle what is left out."""
        if self.plan and not self.subject.is_solution:
            return self.problem.flags_for(self.plan.bound_buffers())
        return self.problem.flags()

    def repro(self, problem_flags: Sequence[str] | None = None) -> str:
        """Returns the command that runs this case, or the same subject and options on other problems."""
        flags = self.problem_flags() if problem_flags is None else problem_flags
        words = [*flags, *self.subject.flags(), *self.target.flags(), *self.options.flags()]
        return self.command([self.problem.op, *words])

    def command(self, words: Sequence[str]) -> str:
        """Returns a hipdriver command line with these words, which loads the operator's plugin if it has one."""
        plugin = ["--plugin", self.problem.plugin] if self.problem.plugin else []
        return shlex.join(["hipdriver", *plugin, *words])
