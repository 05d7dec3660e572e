"""A subject whose header and parameters mean what a kernel's do. All else is learnt by calling it."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...core.acceptance import nearest_accepted
from ...core.coverage import Comparison
from ...core.interface import Declaration
from ...core.operator import Operator
from ...core.plan import Plan
from ...core.returned import other_orders
from ...core.subject import Refusal
from ...core.tensor_axes import further_axes, other_dims
from ...source.kernel import Kernel
from ..kernel import KernelSubject
from .discovery import Discovered
from .trials import Trials

_DIMS_TO_TRY = 2
"""Each takes a share of the time that there is for advice."""


@dataclass(frozen=True)
class CalledSubject(KernelSubject):
    @abstractmethod
    def _discover(self) -> Discovered: ...

    @cached_property
    def _discovered(self) -> Discovered:
        return self._discover()

    @cached_property
    def _trials(self) -> Trials:
        return self._discovered.trials

    def _read_kernel(self) -> Kernel:
        return self._discovered.described

    def plan(self, problem: Operator) -> Plan | Refusal:
        return self._null_tensor(problem) or self._trials.of(self._kernel, problem).answer

    def objections(self, problem: Operator) -> Sequence[Refusal]:
        if refusal := self._null_tensor(problem):
            return [refusal]
        return self._trials.objections(self._kernel, problem)

    def _null_tensor(self, problem: Operator) -> Refusal | None:
        """A library's pointers may be null where they are not read, and a tensor may not."""
        name = self._trials.source.first_tensor
        if name is None or name in (each.name for each in problem.buffers()):
            return None
        is_null = problem.arguments_for(self._kernel.variants[0]).buffers.get(name, name) is None
        return Refusal(f"{name} is null, which a tensor cannot be") if is_null else None

    def comparisons(self, problem: Operator) -> Mapping[str, Comparison]:
        return {**super().comparisons(problem), **self._trials.of(self._kernel, problem).comparisons()}

    def possible_declarations(self, problem: Operator) -> Sequence[Declaration]:
        source, known = self._trials.source, self._kernel.named
        required, optional = source.unnamed_outputs()
        declarations = [*super().possible_declarations(problem)]
        declarations += other_orders(self._discovered.results, [*required, *optional], problem)
        if source.takes_tensors:
            declarations += other_dims(problem, known)[:_DIMS_TO_TRY]
            declarations += filter(None, [further_axes(problem, known, self._kernel.requires)])
        return declarations

    def count_blocks(self, problem: Operator) -> int:
        """For a problem that it refuses, this counts the nearest that it takes."""
        if self.objections(problem):
            nearest = nearest_accepted(problem, lambda other: not self.objections(other), problem.size_names)
            if nearest is None:
                return 0
            problem = nearest
        return self._trials.of(self._kernel, problem).most_blocks
