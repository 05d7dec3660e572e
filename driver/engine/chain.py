"""Operators in a row. Each step's result stays on the device, and each is judged on the input that it really got."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.buffer import Role
from ..core.case import Case, Options
from ..core.errors import InputError, did_you_mean
from ..core.operator import Operator
from ..core.result import Accuracy, Result, Values, Verdict
from ..core.target import Target
from ..core.tensor import Tensor
from ..core.text import count
from ..data.generators import integers, uniform
from ..devices.base import KernelFailure
from ..ops import OPERATORS
from ..refs.dtypes import ELEMENTS, Array, DType, widen
from .plan.selection import Selection
from .pool.runner import Runner
from .run.bench import SCRATCH_POISONS, Launcher, device_for
from .run.examination import Aftermath, examine
from .run.placement import Placed
from .run.saving import save

FILLS = ("random", "iota", "integers", "ones")
MAX_PRINTED = 2**20


@dataclass(frozen=True)
class Source:
    """A tensor that comes from outside the chain: a file's, or one of the fills."""

    shape: tuple[int, ...]
    dtype: DType
    fill: str = ""
    path: Path | None = None

    @classmethod
    def from_file(cls, path: Path, dtype: DType | None) -> "Source":
        """`dtype` is the type to convert to, if the user named one."""
        stored = _open(path)
        own = next((each for each in ELEMENTS if each.storage == stored.dtype.name), None)
        if (chosen := dtype or own) is None:
            raise InputError(f"{path} holds {stored.dtype.name}, which no step takes; convert it with --dtype f32")
        if stored.dtype.kind == "c" and chosen.kind != "complex":
            raise InputError(f"{path} holds complex numbers, and {chosen} would lose half of each")
        return cls(stored.shape or (1,), chosen, path=path.absolute())

    def load(self, seed: Sequence[int]) -> Array:
        rng = np.random.default_rng(seed)
        if self.path:
            values = _open(self.path)
        elif self.fill in ("iota", "ones"):
            values = np.arange(Tensor(self.shape).count) if self.fill == "iota" else np.ones(self.shape)
        elif self.fill == "integers" or self.dtype.kind == "int":
            values = integers(rng, self.shape, self.dtype, 7, signed=not self.dtype.storage.startswith("u"))
        else:
            values = uniform(rng, self.shape, self.dtype)
        with np.errstate(all="ignore"):
            return np.array(values, order="C").astype(self.dtype.numpy).reshape(self.shape)


def _open(path: Path) -> Array:
    try:
        stored = np.lib.format.open_memmap(path, "r")  # type: ignore[no-untyped-call, unused-ignore]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # NumPy's reader raises several kinds.
        raise InputError(f"{path} is not a .npy file of numbers: {str(error)[:100]}") from None
    if stored.dtype.kind not in "biufc":
        raise InputError(f"{path} holds {stored.dtype.name}, not numbers")
    return stored


@dataclass(frozen=True)
class Step:
    case: Case
    sources: Mapping[str, Source]
    """The inputs that do not come from the step before."""
    result: Tensor
    shows_values: bool = False


def plan_chain(
    texts: Sequence[str], sources: Sequence[Source], targets: Sequence[Target], options: Options
) -> list[Step]:
    """The first source starts the chain, and a step with several inputs takes the next ones. Nothing runs yet."""
    waiting, steps = list(sources), list[Step]()
    tensor, dtype = Tensor(sources[0].shape), sources[0].dtype
    for position, text in enumerate(texts, 1):
        try:
            operator, settings = _read_step(text, dtype)
            names = operator.step_inputs()[bool(steps) :]
            if len(names) > len(waiting):
                given = len(waiting) + bool(steps)
                raise InputError(f"{operator.op} takes {count(len(operator.step_inputs()), 'input')}, and gets {given}")
            taken = {name: waiting.pop(0) for name in names}
            problem, tensor = operator.as_step(
                [tensor] * bool(steps) + [Tensor(source.shape) for source in taken.values()], settings
            )
            for buffer in problem.buffers():
                given_type = taken[buffer.name].dtype if buffer.name in taken else dtype
                if buffer.name in operator.step_inputs() and buffer.dtype != given_type:
                    raise InputError(f"its input '{buffer.name}' must be {buffer.dtype}, and it is {given_type}")
        except InputError as error:
            raise InputError(f"step {position}, {text}: {error}") from None
        (case,), _ = Selection(operator, targets[:1], builtin="best").cases(problem.fields(), options)
        steps.append(Step(replace(case, step=position), taken, tensor))
        dtype = next(buffer.dtype for buffer in problem.buffers() if buffer.role is Role.OUTPUT)
    if waiting:
        raise InputError(f"the steps take {count(len(sources) - len(waiting), 'input')}, but {len(sources)} are given")
    return steps


def _read_step(text: str, dtype: DType) -> tuple[type[Operator], dict[str, Any]]:
    """NAME, NAME:VALUE or NAME:SETTING=VALUE, with more after further colons."""
    name, *parts = text.split(":")
    if (operator := OPERATORS.get(name)) is None or not operator.step_inputs():
        known = [name for name, operator in OPERATORS.items() if operator.step_inputs()]
        raise InputError(f"there is no such step.{did_you_mean(name, known)} The steps are {', '.join(known)}")
    declared, settings = operator.declared_fields, {"dtype": dtype.name}
    for position, part in enumerate(parts):
        key, _, value = part.rpartition("=")
        key = key or "".join(operator.settings[position : position + 1])
        if key not in operator.settings:
            raise InputError(f"'{part}' sets nothing; {name} has {', '.join(operator.settings) or 'no settings'}")
        settings[key] = value
    return operator, {key: declared[key].parse(value) for key, value in settings.items()}


def run_chain(runner: Runner, steps: Sequence[Step], *, show: bool) -> Iterator[Result]:
    """Up to the first step that does not pass. One worker runs them all, and keeps each result for the next."""
    if show and steps[-1].result.count > MAX_PRINTED:
        raise InputError(f"--print shows at most {MAX_PRINTED:,} values; --save DIR writes any number")
    if refused := next((step.case for step in steps if step.case.plan is None), None):
        yield runner.run(refused)
        return
    for step in steps:
        result = runner.run(step.case, _execute_step, replace(step, shows_values=show and step is steps[-1]))
        yield result if result.values else replace(result, values=Values(step.result.shape))
        if result.exit:
            return


_carried: list[Placed] = []
"""In the worker: the last step's result."""


def _execute_step(step: Step) -> Result:
    case, options = step.case, step.case.options
    side = options.page_align if options.page_align != "both" else ("front", "end")[case.step % 2]
    if case.step == 1:
        _carried.clear()
        device_for(case.target).release()
    launcher = Launcher(case)
    buffers = {buffer.name: buffer for buffer in launcher.buffers}
    inputs = {
        name: source.load([options.seed, case.step, position]).reshape(buffers[name].shape)
        for position, (name, source) in enumerate(step.sources.items())
    }
    resident = {}
    if _carried:
        name = case.problem.step_inputs()[0]
        resident[name] = _carried.pop().refreshed().seen_as(buffers[name])
        inputs[name] = resident[name].elements(resident[name].image)
        if case.kernel and resident[name].address % launcher.plan.align:
            reason = (
                f"its input is a view that is not aligned to {launcher.plan.align} bytes; put 'contiguous' before it"
            )
            return Result(case, Verdict.UNSUPPORTED, reason)
    trial = launcher.problem.make_trial(inputs, launcher.contract)
    placed = launcher.place(trial, side, SCRATCH_POISONS[0], align=256, resident=resident)
    try:
        launcher.launch(placed, SCRATCH_POISONS[0])
        seen = examine(placed, trial, "chain", side, launcher.threads)
    except KernelFailure as failure:
        seen = Aftermath(Accuracy("chain", side, passed=False), failure.finding, {})
    saved = (save(options.save / f"{case.id}.npz", launcher.buffers, trial, seen.outputs),) if options.save else ()
    if finding := seen.finding:
        return Result(case, finding.verdict, finding.reason, finding.details + saved, finding.picture, (seen.row,))
    _carried.append(next(each for each in placed if each.buffer.role is Role.OUTPUT))
    output = seen.outputs[_carried[0].buffer.name]
    flat = (output if output.dtype.kind in "iu" else widen(output)).ravel().tolist() if step.shows_values else None
    values = Values(step.result.shape, flat)
    return Result(case, Verdict.PASS, details=saved, accuracy=(seen.row,), values=values)
