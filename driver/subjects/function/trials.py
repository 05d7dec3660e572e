"""From a problem to a function's arguments, and what a rehearsal with those tells."""

import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.buffer import Role, packed_strides
from ...core.interface import Interface, Number
from ...core.operator import Operator
from ...core.plan import Argument, Launch
from ...core.python_function import PythonParameter
from ...core.subject import Obstacle, Refusal
from ...core.target import Target
from ...core.tensor_axes import TensorAxes, strides_shown_by
from ...devices.pytorch.call import Call, Numbers, Value, View, posed_as
from ...devices.pytorch.rehearsals import REHEARSALS, Rehearsal
from ...source.function import FunctionSource
from ...source.kernel import Kernel
from ..called.trials import Accepted, Shown, Trial, Trials
from ..kernel import binding
from .plan import FunctionPlan, Result

_UNWATCHED = (
    "the accesses of PyTorch's own operations: with no GPU they run on CPU tensors, and only results are judged"
)


@dataclass(frozen=True)
class FunctionTrial(Trial):
    keys: Sequence[object] = ()
    """The place of each result: a position, or a dictionary's key."""


class FunctionTrials(Trials):
    source: FunctionSource

    def __init__(self, source: FunctionSource, target: Target, *, is_solution: bool) -> None:
        """Our own solutions say all in their headers, and are not rehearsed."""
        super().__init__(source)
        self._target = target
        self._is_solution = is_solution
        self._has_returned = False

    def with_line(self, line: str) -> Trials:
        return FunctionTrials(self.source.with_line(line), self._target, is_solution=self._is_solution)

    def with_types_taken(self, described: Kernel, accepted: Accepted) -> Kernel:
        """Each type gets a battery with the first of its variants that is taken. Listed types keep one anyway."""
        chosen: dict[object, Interface] = {}
        for each in (*accepted, *(() if self.source.has_open_types else described.variants)):
            chosen.setdefault((each.dtype, each.out_dtype, each.layout), each)
        variants = [each for each in described.variants if each in chosen.values()] or described.variants
        spare = [each for each in (*described.variants, *described.spare_variants) if each not in variants]
        return replace(described, variants=tuple(variants), spare_variants=tuple(spare))

    def results(self, described: Kernel, problem: Operator, trial: Trial) -> Sequence[str | None]:
        """A dictionary names its results."""
        assert isinstance(trial, FunctionTrial)
        if all(isinstance(key, int) for key in trial.keys):
            return super().results(described, problem, trial)
        required, optional = self.source.unnamed_outputs()
        return [*required, *(name for name in optional if name in trial.keys)]

    def _try(self, described: Kernel, problem: Operator) -> Trial:
        bound = binding.plan(described, problem)
        if isinstance(bound, Refusal):
            return FunctionTrial(bound)
        shown = self.shown(described, problem)
        received: dict[str, Number] = {}
        waiting = iter(bound.launches[0].arguments)
        values = dict(self._values(waiting, shown, problem, received))
        call = Call(
            tuple(value for parameter, value in values.items() if parameter.is_positional_only),
            tuple((parameter.name, value) for parameter, value in values.items() if not parameter.is_positional_only),
            turn=zlib.crc32(str(problem).encode()),
        )
        results = [
            Result(at, _view(shown[each.buffer]), shown[each.buffer]) for at, each in enumerate(waiting) if each.buffer
        ]
        plan = FunctionPlan(
            contract=bound.contract,
            align=bound.align,
            function=self.source.function,
            call=call,
            results=tuple(results),
            received=tuple(received.items()),
            is_solution=self._is_solution,
            hints=tuple(self._hints(call, described, problem)),
        )
        if self._is_solution:
            return FunctionTrial(replace(plan, is_known_to_run=True))

        rehearsal = REHEARSALS.rehearse(plan.function, posed_as(self._target), call)
        if rehearsal.refusal:
            return FunctionTrial(Refusal(f"it refuses this problem: {rehearsal.refusal}", Obstacle.REFUSED))
        self._has_returned |= rehearsal.is_finished
        plan = self._rehearsed(plan, rehearsal)
        most_blocks = max((launch.blocks for launch in plan.launches), default=0)
        return FunctionTrial(plan, list(rehearsal.results.values()), most_blocks, keys=list(rehearsal.results))

    def _rehearsed(self, plan: FunctionPlan, rehearsal: Rehearsal) -> FunctionPlan:
        entries = list(dict.fromkeys(launch.kernel for launch in rehearsal.launches))
        defines_kernels = REHEARSALS.defines_kernels(plan.function, posed_as(self._target))
        not_checked = []
        if not self._target.is_gpu and (rehearsal.has_computed or not rehearsal.is_finished):
            not_checked.append(_UNWATCHED)
        if (configurations := rehearsal.configurations) > 1:
            not_checked.append(f"all {configurations} autotuned configurations on each problem: they take turns")
        return replace(
            plan,
            launches=tuple(
                Launch(entries.index(each.kernel), each.grid, (each.threads, 1, 1), 0, ())
                for each in rehearsal.launches
            ),
            entries=tuple(entries),
            builds=tuple({each.build: each.compile_seconds for each in rehearsal.launches}.items()),
            may_use_triton=bool(entries or defines_kernels),
            is_known_to_run=self._has_returned,
            not_checked=tuple(not_checked),
        )

    def _axes_of(self, described: Kernel, problem: Operator) -> Mapping[str, TensorAxes]:
        """Where only strides say how a tensor lies in memory, its axes keep their usual order."""
        if problem.takes_any_shape():
            return {buffer.name: TensorAxes(tuple(range(len(buffer.shape)))) for buffer in problem.buffers()}
        usual = self.source.closest_problem.scalars()
        turned = {name: usual[name] for name in self.source.unseen_turns if problem.scalars()[name] != usual[name]}
        return super()._axes_of(described, problem.with_scalars(**turned) if turned else problem)

    def _values(
        self, arguments: Iterator[Argument], shown: Mapping[str, Shown], problem: Operator, received: dict[str, Number]
    ) -> Iterator[tuple[PythonParameter, Value]]:
        """Yields each parameter with its argument, and notes in `received` the numbers that are rounded."""
        list_lengths = iter(self.source.list_lengths)
        for written, parameter in self.source.passed:
            if parameter.is_list:
                numbers = itertools.islice(arguments, next(list_lengths))
                yield written, Numbers(tuple(each.value or 0 for each in numbers))
                continue
            argument = next(arguments)
            if argument.value is None:
                yield written, _view(shown[argument.buffer]) if argument.buffer else None
                continue
            number = _as_passed(argument, written, problem)
            if argument.scalar and isinstance(number, float):
                received[argument.scalar] = number
            yield written, number

    def _hints(self, call: Call, described: Kernel, problem: Operator) -> Iterator[str]:
        strided = [view for view in call.views if not _is_contiguous(view)]
        if strided:
            view, names = strided[0], [*itertools.chain(*strides_shown_by(self.source.closest_problem))]
            declare = f", or fix {', '.join(names)} with 'requires'" if names else ""
            yield (
                f"{view.buffer} has the shape {view.shape} and the strides {view.strides}. "
                f"A function for contiguous tensors should assert is_contiguous(){declare}."
            )
        if self.source.has_open_types and problem.dtype != described.variants[0].dtype:
            yield f"With no 'types' line it gets each usual type that it does not refuse, such as {problem.dtype}."


def _view(shown: Shown) -> View:
    buffer, axes = shown
    return View(buffer.name, buffer.dtype, axes.shape_in(buffer), axes.strides_in(buffer), buffer.role is Role.OUTPUT)


def _is_contiguous(view: View) -> bool:
    axes = zip(view.shape, view.strides, packed_strides(view.shape), strict=True)
    return 0 in view.shape or all(size == 1 or stride == packed for size, stride, packed in axes)


def _as_passed(argument: Argument, parameter: PythonParameter, problem: Operator) -> Number:
    """Returns a switch as a bool. Triton passes every real number as f32, and so do PyTorch's narrower operations."""
    value = argument.value
    assert value is not None
    is_switch = isinstance(problem.fields().get(argument.scalar or ""), bool)
    if is_switch or parameter.annotation == "bool" or parameter.default in ("True", "False"):
        return bool(value)
    if not isinstance(value, float) or problem.dtype.part.size == 8:
        return value
    with np.errstate(over="ignore"):
        narrow = float(np.float32(value))
    return narrow if narrow and np.isfinite(narrow) else value
