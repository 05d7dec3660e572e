"""The solution `torch`: an operator as PyTorch, and so the vendor's library, computes it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...core.kernel_file import KernelFile
from ...core.operator import Operator
from ...core.plan import Plan
from ...core.subject import Refusal, Subject
from ...source.python import functions_with_headers
from .subject import FunctionSubject

_HASH_DIGITS = 16


@dataclass(frozen=True)
class TorchSolution(Subject):
    """Its file has a function for each form of the operator. The first that takes a problem runs it."""

    file: KernelFile

    @cached_property
    def _parts(self) -> list[FunctionSubject]:
        names = [name for name, op in functions_with_headers(self.file.path).items() if op == self.operator.op]
        return [FunctionSubject(self.operator, self.target, replace(self.file, entry=name)) for name in names]

    @property
    def name(self) -> str:
        return str(self.file)

    @property
    def code_hash(self) -> str:
        return hashlib.sha256(repr([part.code_hash for part in self._parts]).encode()).hexdigest()[:_HASH_DIGITS]

    def flags(self) -> list[str]:
        return self.file.flags()

    def check_words(self) -> list[str]:
        return [*self.flags(), "--op", self.operator.op]

    def forms(self) -> list[dict[str, Any]]:
        """Of those that differ only in the type of a further tensor, it has the ones that PyTorch takes."""
        forms = {}
        for part in self._parts:
            for form in part.forms():
                if not any(map(_is_about_types, part.objections(self.operator.from_fields(form)))):
                    forms[tuple(form.items())] = form
        return list(forms.values())

    def objections(self, problem: Operator) -> Sequence[Refusal]:
        return self._nearest(problem).objections(problem)

    def plan(self, problem: Operator) -> Plan | Refusal:
        return self._nearest(problem).plan(problem)

    def knows(self, scalar: str) -> bool:
        return any(part.knows(scalar) for part in self._parts)

    def _nearest(self, problem: Operator) -> FunctionSubject:
        """Returns the function that takes the problem or, if none does, the one that lacks least for that."""

        def distance(part: FunctionSubject) -> tuple[bool, bool, int]:
            objections = part.objections(problem)
            is_for_another_form = any(not (each.clause or each.missing) for each in objections)
            return is_for_another_form, any(each.missing for each in objections), len(objections)

        return min(self._parts, key=distance)


def _is_about_types(refusal: Refusal) -> bool:
    return refusal.clause is not None and all(name.endswith(("dtype", "arch")) for name in refusal.clause.names())
