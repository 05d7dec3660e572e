"""Telling a narrow type's rounding errors from a mistake in the formula that is just as small.

A rounding error depends on the last bits of the inputs, so it goes up or down at random when the inputs move a little.
A wrong formula, such as a misplaced epsilon or an approximate GELU, errs in the same direction as before.

Cutting the inputs short, as TF32 units do, errs in one direction too. It shows in another way: on inputs that are short
already, the errors vanish.
"""

from collections.abc import Callable, Mapping

import numpy as np

from ...core.buffer import Role
from ...core.task import Attempt, Outcome, Task
from ...core.trial import Trial
from ...refs.accuracy import compare
from ...refs.dtypes import BF16, Array, widen
from .bench import SCRATCH_POISONS, Bench

_NUDGE = 1 / 16
"""The most by which an input moves, relative to itself. That is at least 8 ulp, even in bf16."""
_FEWEST_ERRORS = 16
"""A kernel that really computes in a narrow type gets far more elements than this wrong on ordinary data."""
_MOST_AGREEMENT = 0.9
"""Of the elements that are wrong both times, the share that may be wrong in the same direction. Chance gives 0.5."""


def examine_rounding(task: Task) -> Outcome:
    """Returns an outcome that says whether the subject's errors on ordinary data behave like rounding errors."""
    bench = Bench(task)
    rng = np.random.default_rng(task.options.seed)
    data = bench.problem.default_data()[-1]
    inputs = bench.problem.make_inputs(data, rng, bench.contract)
    before = _error_directions(bench, inputs, data)
    if np.count_nonzero(before) < _FEWEST_ERRORS:
        return Outcome(is_rounding=False)

    nudged = _changed(bench, inputs, lambda values: values * (1 + rng.uniform(-_NUDGE, _NUDGE, values.shape)))
    after = _error_directions(bench, nudged, data)
    products = (before * after)[(before != 0) & (after != 0)]
    if len(products) >= _FEWEST_ERRORS and np.mean(products > 0) <= _MOST_AGREEMENT:
        return Outcome(is_rounding=True)
    return Outcome(is_rounding=not _error_directions(bench, _changed(bench, inputs, _shortened), data).any())


def _shortened(values: Array) -> Array:
    """Returns the values with no more bits than bf16 has."""
    if values.dtype.kind == "c":
        return _shortened(values.real.copy()) + 1j * _shortened(values.imag.copy())
    return BF16.round(values)


def _changed(bench: Bench, inputs: Mapping[str, Array], change: Callable[[Array], Array]) -> dict[str, Array]:
    """Returns the inputs, with a function applied to each that is not of integers."""
    changed = dict(inputs)
    for buffer in bench.buffers:
        if buffer.name in inputs and buffer.dtype.kind != "int":
            changed[buffer.name] = buffer.as_stored(buffer.dtype.narrow(change(widen(inputs[buffer.name]))))
    return changed


def _error_directions(bench: Bench, inputs: Mapping[str, Array], data: str) -> Array:
    """Returns, for every element of every output, 1 if it is too large, -1 if it is too small, and otherwise 0."""
    trial: Trial = bench.problem.make_trial(inputs, bench.contract, data)
    attempt = Attempt(data, "none", is_first=False)
    bench.device.release()
    placed = bench.place(trial, attempt, SCRATCH_POISONS[0])
    outputs = bench.launch_and_examine(bench.runnable, placed, trial, attempt, SCRATCH_POISONS[0]).outputs
    directions = []
    for buffer in (buffer for buffer in bench.buffers if buffer.role is Role.OUTPUT):
        signs = np.zeros(buffer.shape)
        reference = trial.outputs[buffer.name]
        for block in reference.blocks if buffer.name in outputs else ():  # A launch that faults has no outputs.
            output, expected = outputs[buffer.name][block], reference.expect(block)
            with np.errstate(invalid="ignore"):
                error = np.nan_to_num((widen(output) - expected.value).real)
            signs[block] = np.where(compare(output, expected, buffer.dtype).right, 0, np.sign(error))
        directions.append(signs.ravel())
    return np.concatenate(directions)
