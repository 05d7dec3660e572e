"""Where a task's inputs come from: the operator's data sets, or the step before it in a chain."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from ...core.buffer import Role
from ...core.errors import UnsupportedError
from ...core.planting import planted_trial
from ...core.task import Attempt, Step
from ...core.trial import Trial
from .bench import LIBRARY_ALIGNMENT, SCRATCH_POISONS, Bench
from .placement import Placed
from .status import Status, announce

_SIDES = ("end", "front")


@dataclass
class Leftovers:
    """What a worker keeps from one task for the next."""

    trials_key: object = None
    trials: dict[str, Trial] = field(default_factory=dict)
    """The data sets of one problem with their references, for the next subject that runs it."""
    step_result: Placed | None = None


class Feed(ABC):
    def __init__(self, bench: Bench, leftovers: Leftovers) -> None:
        self.bench = bench
        self.options = bench.task.options
        self.leftovers = leftovers

    @abstractmethod
    def data_sets(self) -> list[str]:
        """Returns the names of the sets of inputs to verify on."""

    @abstractmethod
    def trial(self, data: str) -> Trial: ...

    @abstractmethod
    def place(self, attempt: Attempt, scratch_poison: int) -> dict[str, Placed]:
        """Returns the buffers on the device, as they must be before a launch."""

    @abstractmethod
    def file_name(self, data: str) -> str:
        """Returns the name under which --save writes a data set."""

    def scratch_poisons(self, data: str) -> tuple[int, ...]:
        """Returns the two poisons, with the one to start with first."""
        return SCRATCH_POISONS

    @abstractmethod
    def finish(self) -> None:
        """Gives back what no later task needs."""

    def page_align(self, turn: int) -> str:
        """Returns the end at which buffers meet a guard page. With `both`, the two ends take turns."""
        plan = self.bench.task.plan
        if plan.program is None and not plan.calls_python:
            return "none"
        return _SIDES[turn % 2] if self.options.page_align == "both" else self.options.page_align


class DataSetFeed(Feed):
    def __init__(self, bench: Bench, leftovers: Leftovers) -> None:
        super().__init__(bench, leftovers)
        self._latest: dict[str, Trial] = {}
        key = (bench.problem, bench.contract, self.options.seed, self.options.planted)
        if key != leftovers.trials_key:
            leftovers.trials_key, leftovers.trials = key, {}

    def data_sets(self) -> list[str]:
        usable = self.bench.problem.usable_data(self.bench.contract)
        wanted = self.options.data or self.bench.problem.default_data()
        names = list(usable) if "all" in wanted else [name for name in wanted if name in usable]
        if not names:
            raise UnsupportedError(
                f"{', '.join(wanted)} data does not apply to this problem and kernel; these do: {', '.join(usable)}"
            )
        return names

    def trial(self, data: str) -> Trial:
        if known := self._latest.get(data) or self.leftovers.trials.get(data):
            return known
        self._latest.clear()  # Two large trials need not be in memory at once.
        announce(Status(f"making {data} data"), optional=True)
        with self.bench.timing_the_reference():
            trial = self._make(data)
        if self.options.share_reference:
            trial = Trial(trial.inputs, {name: reference.cached() for name, reference in trial.outputs.items()})
            self.leftovers.trials[data] = trial
        self._latest[data] = trial
        return trial

    def _make(self, data: str) -> Trial:
        problem, contract = self.bench.problem, self.bench.contract
        # Released `repro` lines stand for the data that this seeding gives.
        counts = [buffer.count for buffer in problem.buffers()]
        rng = np.random.default_rng([self.options.seed, zlib.crc32(data.encode()), *counts])
        inputs = problem.make_inputs(data, rng, contract)
        if self.options.planted:
            trial = planted_trial(problem, inputs, contract, self.options.planted, rng)
        else:
            trial = problem.make_trial(inputs, contract, data)
        if contract.strict:
            return trial
        share, turn = min(problem.judged_share(), self.options.judged_share), problem.data_sets.index(data)
        outputs = {name: replace(each, share=share, turn=turn) for name, each in trial.outputs.items()}
        return replace(trial, outputs=outputs)

    def place(self, attempt: Attempt, scratch_poison: int) -> dict[str, Placed]:
        trial = self.trial(attempt.data)
        self.bench.device.release()
        return self.bench.place(trial, attempt, scratch_poison)

    def file_name(self, data: str) -> str:
        return f"{self.bench.task.id}-{data}.npz"

    def scratch_poisons(self, data: str) -> tuple[int, ...]:
        is_odd = self.bench.problem.data_sets.index(data) % 2
        return SCRATCH_POISONS[::-1] if is_odd else SCRATCH_POISONS

    def finish(self) -> None:
        if not self.options.share_reference:
            self.leftovers.trials_key, self.leftovers.trials = None, {}
        self.bench.device.release()


class ChainFeed(Feed):
    """A step is judged on the input that it really got, so an earlier step's rounding is not held against it."""

    NAME: ClassVar = "chain"

    def __init__(self, bench: Bench, leftovers: Leftovers, step: Step) -> None:
        super().__init__(bench, leftovers)
        self._step = step
        self._placed: Mapping[str, Placed] = {}
        self._resident: dict[str, Placed] = {}
        buffers = {buffer.name: buffer for buffer in bench.buffers}
        inputs = {
            name: source.load([self.options.seed, step.position, order]).reshape(buffers[name].shape)
            for order, (name, source) in enumerate(step.sources.items())
        }
        if step.position == 1:
            bench.device.release()
        else:
            name = bench.problem.step_inputs()[0]
            self._resident[name] = self._earlier_result().seen_as(buffers[name])
            inputs[name] = self._resident[name].elements(self._resident[name].image)
        self._trial = bench.problem.make_trial(inputs, bench.contract)

    def _earlier_result(self) -> Placed:
        result = self.leftovers.step_result
        assert result is not None
        align = self.bench.task.plan.align
        if result.address % align:
            raise UnsupportedError(
                f"its input is a view that is not aligned to {align} bytes; put 'contiguous' before it"
            )
        return result.refreshed()

    def data_sets(self) -> list[str]:
        return [self.NAME]

    def trial(self, data: str) -> Trial:
        return self._trial

    def page_align(self, turn: int) -> str:
        return super().page_align(self._step.position - 1)

    def place(self, attempt: Attempt, scratch_poison: int) -> dict[str, Placed]:
        if self._placed:  # The step is launched again, and may have overwritten its input.
            for resident in self._resident.values():
                resident.restore()
        placed = self.bench.place(self._trial, attempt, scratch_poison, LIBRARY_ALIGNMENT, self._resident)
        self._placed = placed
        return placed

    def file_name(self, data: str) -> str:
        return f"{self.bench.task.id}.npz"

    def finish(self) -> None:
        outputs = [each for each in self._placed.values() if each.buffer.role is Role.OUTPUT]
        self.leftovers.step_result = outputs[0] if outputs else None
