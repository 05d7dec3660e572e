"""Calls with no device, which tell what a launcher or a function would do with a problem."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from ...core.buffer import Buffer
from ...core.coverage import Comparison
from ...core.interface import Interface
from ...core.operator import Operator
from ...core.plan import Plan
from ...core.returned import Returned, outputs_for
from ...core.subject import Obstacle, Refusal
from ...core.tensor_axes import TensorAxes, shown_tensors
from ...source.callee import Callee
from ...source.kernel import Kernel
from ..kernel import binding


@dataclass(frozen=True)
class Trial:
    answer: Plan | Refusal
    returned: Sequence[Returned | None] = ()
    """Empty if the call was not seen to its end."""
    most_blocks: int = 0
    comparisons: Callable[[], Mapping[str, Comparison]] = dict
    """Returns what its own code compared. Only `check` asks, and it may take reading a library's tables."""


Accepted: TypeAlias = dict[Interface, tuple[Operator, Trial]]
"""For each interface that is not refused, a small problem with its trial."""


class Shown(NamedTuple):
    """A buffer as a tensor."""

    buffer: Buffer
    """It has the problem's own memory, and may have fewer axes."""
    axes: TensorAxes


class Trials(ABC):
    def __init__(self, source: Callee) -> None:
        self.source = source
        self._axes: dict[object, Mapping[str, TensorAxes]] = {}
        self.of: Callable[[Kernel, Operator], Trial] = lru_cache(4096)(self._try)
        """Returns the trial of a problem."""

    @abstractmethod
    def with_line(self, line: str) -> "Trials":
        """Returns the trials of the same code with one more header line."""

    @abstractmethod
    def with_types_taken(self, described: Kernel, accepted: Accepted) -> Kernel:
        """Returns the kernel with only those of its variants that are worth a battery."""

    @abstractmethod
    def _try(self, described: Kernel, problem: Operator) -> Trial: ...

    def objections(self, described: Kernel, problem: Operator) -> Sequence[Refusal]:
        if declared := binding.objections(described, problem):
            return declared
        answer = self.of(described, problem).answer
        return [answer] if isinstance(answer, Refusal) and answer.obstacle is Obstacle.REFUSED else []

    def results(self, described: Kernel, problem: Operator, trial: Trial) -> Sequence[str | None]:
        """Returns the output that each returned tensor is."""
        axes = {name: each.axes for name, each in self.shown(described, problem).items()}
        return outputs_for(trial.returned, _folded(problem), axes, *self.source.unnamed_outputs())

    def shown(self, described: Kernel, problem: Operator) -> Mapping[str, Shown]:
        """Returns each buffer as a tensor."""
        problem = _folded(problem)
        axes = self._axes_of(described, problem)
        return {buffer.name: Shown(buffer, axes[buffer.name]) for buffer in problem.buffers()}

    def _axes_of(self, described: Kernel, problem: Operator) -> Mapping[str, TensorAxes]:
        words = tuple(value for value in problem.fields().values() if isinstance(value, str | bool))
        turns = tuple(problem.scalars()[name] for name in self.source.turning_scalars)
        ranks = tuple(len(buffer.shape) for buffer in problem.buffers())
        key = (described.named, type(problem), words, turns, ranks)
        if key not in self._axes:
            self._axes[key] = shown_tensors(problem, described.named, self.source.tensor_dims)
        return self._axes[key]


def _folded(problem: Operator) -> Operator:
    """Returns the problem in its sizes alone, as a transpose of images is one of matrices."""
    if all(problem.fields().get(name) is not None for name in problem.size_names) or problem.takes_any_shape():
        return problem
    folded = problem.nearest(problem.sizes(), free=())
    spans = [[buffer.span for buffer in each.buffers()] for each in (problem, folded) if each]
    return folded if folded and spans[0] == spans[1] else problem
