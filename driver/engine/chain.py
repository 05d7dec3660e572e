"""Operators in a row. Each step's result stays on the device, and each is judged on the input that it really got."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..core import forms
from ..core.buffer import Role
from ..core.case import Case
from ..core.errors import InputError, did_you_mean
from ..core.operator import Operator
from ..core.options import Options
from ..core.result import Result, StepOutput
from ..core.target import Target
from ..core.task import Step
from ..core.tensor import Tensor
from ..core.text import count
from ..ops import OPERATORS
from ..refs.dtypes import DType
from .plan.chain_inputs import ChainInput
from .plan.selection import Selection
from .pool import verdict
from .pool.runner import Runner
from .run.execute import execute

MAX_PRINTED = 2**20


@dataclass(frozen=True)
class PlannedStep:
    case: Case
    step: Step
    result: Tensor


def plan_chain(
    texts: Sequence[str], inputs: Sequence[ChainInput], target: Target, options: Options
) -> list[PlannedStep]:
    """Returns the steps, without running any. The first input starts the chain, and the others go to its steps."""
    waiting = list(inputs)
    steps: list[PlannedStep] = []
    dtype = inputs[0].dtype
    for position, text in enumerate(texts, 1):
        try:
            operator, settings = _read_step(text, dtype)
            carried = [steps[-1].result] if steps else []
            taken = _take_inputs(operator, len(carried), waiting)
            problem, result = operator.as_step([*carried, *(Tensor(each.shape) for each in taken.values())], settings)
            _check_types(problem, taken, dtype)
        except InputError as error:
            raise InputError(f"step {position}, {text}: {error}") from None
        (case,) = Selection.best(operator, target).choose(problem.fields(), replace(options, time=False)).cases
        steps.append(PlannedStep(replace(case, step=position), Step(position, taken), result))
        dtype = next(buffer.dtype for buffer in problem.buffers() if buffer.role is Role.OUTPUT)
    if waiting:
        raise InputError(f"the steps take {count(len(inputs) - len(waiting), 'input')}, but {len(inputs)} are given")
    return steps


def run_chain(runner: Runner, steps: Sequence[PlannedStep], *, show: bool) -> Iterator[Result]:
    """Yields each step's result, up to the first that does not pass. The runner must have one worker for the device."""
    if show and steps[-1].result.count > MAX_PRINTED:
        raise InputError(f"--print shows at most {MAX_PRINTED:,} values; --save DIR writes any number")
    if refused := next((each.case for each in steps if each.case.refusal), None):
        yield verdict.refused(refused)
        return
    for planned in steps:
        step = replace(planned.step, shows_values=show and planned is steps[-1])
        outcome = runner.outcome_of(execute, planned.case, step)
        result = verdict.decide(planned.case, outcome)
        yield replace(result, step_output=StepOutput(planned.result.shape, outcome.values))
        if result.exit:
            return


def _read_step(text: str, dtype: DType) -> tuple[type[Operator], dict[str, Any]]:
    """Returns the operator and the fields of NAME, NAME:VALUE or NAME:SETTING=VALUE, with more after further colons."""
    name, *parts = text.split(":")
    operator = OPERATORS.get(name)
    if operator is None or not operator.step_inputs():
        known = [name for name, operator in OPERATORS.items() if operator.step_inputs()]
        raise InputError(f"there is no such step.{did_you_mean(name, known)} The steps are {', '.join(known)}")
    texts = {"dtype": dtype.name}
    in_order = list(operator.settings)
    if "algorithm" in forms.choices(operator):
        in_order.insert(0, "algorithm")
    settable = list(in_order)
    if operator.input_axes:  # A size that is no input's axis, such as a group's, does not follow from the shapes.
        axes = [axis for axes in operator.input_axes.values() for axis in axes]
        settable += [size for size in operator.size_names if size in operator.declared_fields and size not in axes]
    for position, part in enumerate(parts):
        key, _, value = part.rpartition("=")
        if not key and position < len(in_order):
            key = in_order[position]
        if key not in settable:
            raise InputError(f"'{part}' sets nothing; {name} has {', '.join(settable) or 'no settings'}")
        texts[key] = value
    return operator, {key: operator.declared_fields[key].parse(value) for key, value in texts.items()}


def _take_inputs(operator: type[Operator], carried: int, waiting: list[ChainInput]) -> dict[str, ChainInput]:
    """Removes from `waiting`, and returns by name, the inputs that a step needs beside those that are carried."""
    names = operator.step_inputs()
    if len(names) > carried + len(waiting):
        raise InputError(f"{operator.op} takes {count(len(names), 'input')}, and gets {carried + len(waiting)}")
    return {name: waiting.pop(0) for name in names[carried:]}


def _check_types(problem: Operator, taken: dict[str, ChainInput], carried_type: DType) -> None:
    for buffer in problem.buffers():
        given = taken[buffer.name].dtype if buffer.name in taken else carried_type
        if buffer.name in problem.step_inputs() and buffer.dtype != given:
            raise InputError(f"its input '{buffer.name}' must be {buffer.dtype}, and it is {given}")
