"""Trials with chosen values among the elements of an input: for --plant, and for the battery's special values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..data.generators import Rng, converted, pick
from ..refs.accuracy import Expected
from ..refs.blocks import Block
from ..refs.dtypes import F16, Array, widen
from . import independence, marks
from .buffer import Buffer, Role
from .errors import UnsupportedError
from .trial import Contract, Reference, Trial

if TYPE_CHECKING:
    from .operator import Operator

FINITE_INPUT = "finite-input"
"""The value of `assume` for a kernel that is never given a NaN or an infinity. Every operator has it."""
NONFINITE = (math.nan, math.inf, -math.inf)

_SHARE = 0.4
"""Of the elements, for a finite value."""
_FURTHER_FACTORS = (0.99, 1.01)
_OVERFLOWING = 0.75 * F16.largest


class Spread(NamedTuple):
    """Where a NaN or an infinity in one input may go."""

    input: str
    within: Sequence[str] | None = None
    """The axes along which it stays at its own place. With None it reaches exactly what it does in the reference."""
    is_kept: bool = False
    """No right kernel drops a NaN on its way to the first output. That goes without saying if `within` is None."""


def spreads_along_independent_sizes(problem: "Operator", contract: Contract) -> list[Spread]:
    """Returns the spread of the first input, which may fill its own stretch of every independent size."""
    return [Spread(next(iter(problem.input_axes)), list(independence.independent_sizes(problem, contract)))]


def overflowing_values(problem: "Operator", contract: Contract) -> list[float]:
    """Returns a value that takes results past f16's range, if the output is f16 and the arithmetic is wider."""
    is_narrower = problem.output_type == F16 and problem.compute_type(contract).largest > F16.largest
    return [_OVERFLOWING] if is_narrower and may_plant(problem) and not problem.dtype.is_fp8 else []


def has_own_data(problem: "Operator") -> bool:
    """Returns whether a user's operator shapes its inputs, and so may have no meaning for other values."""
    owners = (each for each in type(problem).__mro__ if getattr(each, "is_user_defined", False))
    return any(name in vars(each) for each in owners for name in ("prepare", "make_inputs"))


def may_plant(problem: "Operator") -> bool:
    """Returns False where finite inputs may have to agree with each other, as a backward pass's do."""
    is_forward = problem.fields().get("direction", "forward") == "forward"
    return is_forward and not marks.marked(type(problem), marks.SAVED) and not has_own_data(problem)


def planted_input(problem: "Operator", inputs: Mapping[str, Array]) -> Buffer | None:
    """Returns the first input, if it holds real numbers."""
    first = next((buffer for buffer in problem.buffers() if buffer.name in inputs), None)
    is_free = first is not None and first.dtype.kind == "float" and 0 < first.count <= first.span
    return first if is_free else None


def planted_trial(
    problem: "Operator", inputs: Mapping[str, Array], contract: Contract, values: Sequence[float], rng: Rng
) -> Trial:
    """Returns the trial of a data set's inputs with these values among them. Raises UnsupportedError."""
    if finite := [value for value in values if math.isfinite(value)]:
        inputs = _strewn(problem, inputs, finite, rng)
    if nonfinite := [value for value in values if not math.isfinite(value)]:
        return _with_nonfinite(problem, inputs, contract, nonfinite, rng)
    return problem.make_trial(inputs, contract)


def _strewn(problem: "Operator", inputs: Mapping[str, Array], values: Sequence[float], rng: Rng) -> dict[str, Array]:
    """Returns the inputs, with the values and their neighbours strewn over the first."""
    buffer = planted_input(problem, inputs) if may_plant(problem) else None
    if buffer is None:
        raise UnsupportedError("--plant needs a forward pass whose first input may hold any real numbers")
    step = 2.0 ** (1 - buffer.dtype.precision)
    choices = np.outer(values, (1, 1, 1 - step, 1 + step, *_FURTHER_FACTORS)).ravel()
    strewn = converted(rng.choice(buffer.dtype.saturate(choices), buffer.shape), buffer.dtype.numpy)
    is_planted = rng.random(buffer.shape) < _SHARE
    return {**inputs, buffer.name: buffer.as_stored(np.where(is_planted, strewn, inputs[buffer.name]))}


def _with_nonfinite(
    problem: "Operator", inputs: Mapping[str, Array], contract: Contract, values: Sequence[float], rng: Rng
) -> Trial:
    buffers = {buffer.name: buffer for buffer in problem.buffers()}
    spreads = [
        each for each in problem.nan_spreads(contract) if each.input in inputs and holds_nan(buffers[each.input])
    ]
    if not spreads:
        raise UnsupportedError(f"{problem.form_text()} has no input for a NaN or an infinity")
    spread = pick(rng, spreads)
    buffer = buffers[spread.input]
    planted = np.array(inputs[buffer.name])
    for place in _telling_places(buffer, rng):
        planted[place] = pick(rng, values)
    changed = {**inputs, buffer.name: buffer.as_stored(planted)}

    if spread.within is None:
        exact = problem.make_trial(changed, contract)
        return replace(exact, outputs={name: _with_any_nonfinite(each) for name, each in exact.outputs.items()})
    usual = problem.make_trial(inputs, contract)
    is_planted = ~np.isfinite(widen(changed[buffer.name])) & np.isfinite(widen(inputs[buffer.name]))
    outputs: dict[str, Reference] = {}
    for output in (each for each in buffers.values() if each.role is Role.OUTPUT and each.name in usual.outputs):
        is_kept = spread.is_kept and not outputs and all(map(math.isnan, values))
        with_nan = problem.make_trial(changed, contract).outputs[output.name] if is_kept else None
        reach = _reach(is_planted, buffer, output, spread.within)
        expect = partial(_outside, usual.outputs[output.name], reach, with_nan)
        outputs[output.name] = replace(usual.outputs[output.name], expect=expect)
    return replace(usual, inputs={**usual.inputs, buffer.name: changed[buffer.name]}, outputs=outputs)


def holds_nan(buffer: Buffer) -> bool:
    return buffer.dtype.kind == "float" and not buffer.dtype.is_fp8 and buffer.count > 0


def _telling_places(buffer: Buffer, rng: Rng) -> list[tuple[int, ...]]:
    """Returns the start of one line in memory and the end of another, where a neighbouring line may read too far."""
    long_axes = [axis for axis, size in enumerate(buffer.shape) if size > 1]
    fastest = min(long_axes, key=lambda axis: buffer.strides[axis], default=None)
    places = []
    for end in (0, -1):
        place = [
            int(rng.integers(min(size - 1, 1), size)) if end == 0 else int(rng.integers(size)) for size in buffer.shape
        ]
        if fastest is not None:
            place[fastest] = end
        places.append(tuple(place))
    return places


def _reach(is_planted: Array, source: Buffer, output: Buffer, within: Sequence[str]) -> Array:
    """Returns a flag for each element of the output that shares its place along those axes with a planted value."""
    shared = [name for name in output.axes if name in within and name in source.axes]
    flags = np.einsum(is_planted, range(is_planted.ndim), [source.axes.index(name) for name in shared])
    shape = [size if name in shared else 1 for name, size in zip(output.axes, output.shape, strict=True)]
    return np.broadcast_to(np.reshape(flags, shape), output.shape)


def _with_any_nonfinite(reference: Reference) -> Reference:
    """Returns the reference, but content with either a NaN or an infinity where it has one of them.

    Padding a sum with a product of 0 and an infinity turns the one into the other.
    """

    def expect(block: Block) -> Expected:
        with np.errstate(all="ignore"):
            expected = reference.expect(block)
        if expected.bound is None:
            return expected
        is_reached = ~np.isfinite(expected.value)
        bound = np.where(is_reached, 0, expected.bound)
        return Expected(
            expected.value, bound, judges_nan=True, also_right=lambda written: is_reached & ~np.isfinite(widen(written))
        )

    return replace(reference, expect=expect)


def _outside(usual: Reference, reach: Array, with_nan: Reference | None, block: Block) -> Expected:
    """Returns what is usually expected of the elements out of reach. Those within are free, or must be NaN."""
    expected, is_within = usual.expect(block), reach[block]
    is_unjudged = np.isnan(expected.value) & (not expected.judges_nan)
    is_required = np.zeros_like(is_within)
    if with_nan:
        with np.errstate(all="ignore"):
            is_required = is_within & np.isnan(with_nan.expect(block).value) & ~is_unjudged
    is_free = (is_within | is_unjudged) & ~is_required

    def also_right(written: Array) -> Array:
        return is_free | (expected.also_right(written) & ~is_required if expected.also_right else False)

    if expected.bound is None:
        return replace(expected, also_right=also_right)
    value = np.where(is_free, 0, expected.value)
    value = np.where(is_required, np.nan, value) if is_required.any() else value
    return Expected(value, np.where(is_free, 0, expected.bound), judges_nan=True, also_right=also_right)
