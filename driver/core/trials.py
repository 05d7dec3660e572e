"""The trials of an operator that only declares its tensors: generated inputs, and its reference in blocks."""

import contextlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data import default_sets, row_kinds
from ..data.generators import Rng, converted
from ..refs.accuracy import Expected
from ..refs.blocks import Block
from ..refs.dtypes import Array
from . import independence, marks
from .buffer import Buffer
from .errors import InputError, PluginError
from .independence import Part
from .references import RunningTotal, evaluate, plain_copy
from .trial import Contract, Reference, Trial
from .user_method import UserMethod

if TYPE_CHECKING:
    from .operator import Operator

_LARGEST_KEPT_OUTPUT = 2**22
"""Elements. The blocks of a small output are kept when they come with another's, to spare running them again."""
_LONGEST_SAMPLE_AXIS = 3


def make_inputs(problem: "Operator", data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
    """Returns one data set's inputs, after the operator's `prepare`, without those that the subject leaves out."""
    buffers = problem.input_buffers()
    if row_kinds.are_among(problem.data_sets):
        kind = data if data in row_kinds.NAMES else "random"  # An operator shapes its own data sets in `prepare`.
        generated = list(row_kinds.make(kind, rng, _described_inputs(problem, kind, contract)).values())
    else:
        generated = [default_sets.make(data, rng, buffer.shape, buffer.dtype) for buffer in buffers]

    prepare = problem.user_method("prepare")
    prepared = prepare(data, rng, *generated)
    if isinstance(prepared, np.ndarray):
        prepared = [prepared]
    if not isinstance(prepared, Sequence) or len(prepared) != len(buffers):
        raise prepare.mistake(f"must return {len(buffers)} arrays, one for each input")
    inputs = {
        buffer.name: _stored(prepare, values, buffer)
        for buffer, values in zip(buffers, prepared, strict=True)
        if buffer.name not in contract.left_out
    }
    saved = marks.marked(type(problem), marks.SAVED)
    for buffer in buffers:
        if buffer.name in saved and buffer.name in inputs:
            method = problem.user_method(saved[buffer.name].method)
            values = method(*(plain_copy(inputs.get(name)) for name in saved[buffer.name].inputs))
            inputs[buffer.name] = _stored(method, values, buffer)
    if "zero-output" in contract.assume:
        for output in problem.output_buffers(contract):
            inputs.setdefault(output.name, np.zeros(output.shape, output.dtype.numpy))
    return inputs


def _stored(method: UserMethod, values: Any, buffer: Buffer) -> Array:
    """Returns what a method gave for an input, as the input's buffer holds it."""
    return buffer.as_stored(converted(method.checked_array(values, buffer.shape, name=buffer.name), buffer.dtype.numpy))


def _described_inputs(problem: "Operator", data: str, contract: Contract) -> dict[str, row_kinds.Input]:
    summed: Mapping[str, frozenset[int]] = {}
    if data not in row_kinds.PLAIN_NAMES:
        # A reference may need sizes that nothing declares, such as whole groups. Its sums are then not known.
        with contextlib.suppress(InputError, PluginError):
            summed = _summed_axes(_sample_of(problem), contract)
    return {
        buffer.name: row_kinds.Input(
            buffer.shape,
            buffer.dtype,
            problem.input_axes[buffer.name],
            summed.get(buffer.name, ()),
            is_data=buffer.name not in problem.fixed_types,
        )
        for buffer in problem.input_buffers()
    }


def _sample_of(problem: "Operator") -> "Operator":
    """Returns a tiny problem with the same settings and the same number of axes."""
    if problem.takes_any_shape():
        shape = tuple(min(size, _LONGEST_SAMPLE_AXIS) for size in problem.fields()["shape"])
        return problem.with_fields(shape=shape, strides=())
    return problem.with_scalars(**problem.small_sizes())


@lru_cache(64)
def _summed_axes(sample: "Operator", contract: Contract) -> Mapping[str, frozenset[int]]:
    return evaluate(sample, sample.make_inputs("random", np.random.default_rng(0), contract), contract).summed_axes


def make_trial(problem: "Operator", inputs: Mapping[str, Array], contract: Contract) -> Trial:
    """Returns the trial. A large reference is worked out later, block by block, as each is judged."""
    parts = problem.reference_parts(contract) if independence.is_large(problem) else [{}]
    if len(parts) == 1:
        evaluation = evaluate(problem, inputs, contract)
        references = {name: Reference.of(expected) for name, expected in evaluation.expected.items()}
        return Trial(inputs, references, evaluation.operations)
    in_parts = _InParts(problem, inputs, contract, parts)
    return Trial(inputs, {output.name: in_parts.reference(output) for output in problem.output_buffers(contract)})


class _InParts:
    def __init__(
        self, problem: "Operator", inputs: Mapping[str, Array], contract: Contract, parts: Sequence[Part]
    ) -> None:
        self._problem = problem
        self._inputs = inputs
        self._contract = contract
        self._parts = parts
        outputs = problem.output_buffers(contract)
        self._totals = {
            output.name: RunningTotal(problem, output, contract)
            for output in outputs
            if parts[0].keys().isdisjoint(problem.axes_of(output.name))
        }
        self._small_outputs = [
            output.name
            for output in outputs
            if output.count <= _LARGEST_KEPT_OUTPUT and output.name not in self._totals
        ]
        self._kept: dict[tuple[str, int], Expected] = {}

    def reference(self, output: Buffer) -> Reference:
        if output.name in self._totals:
            return Reference(lambda block: self._sum_of_parts(self._totals[output.name]))
        blocks = [independence.block_of(self._problem.axes_of(output.name), part) for part in self._parts]
        # A slice cannot be hashed before Python 3.12.
        numbers = {repr(block): number for number, block in enumerate(blocks)}

        def expect(block: Block) -> Expected:
            return self._expected(output.name, numbers[repr(block)])

        return Reference(expect, blocks)

    def _expected(self, name: str, number: int) -> Expected:
        return self._kept.get((name, number)) or self._evaluate(number)[name]

    def _sum_of_parts(self, total: RunningTotal) -> Expected:
        for number in range(len(self._parts)):
            if number not in total.parts:
                self._evaluate(number)
        return total.expected()

    def _evaluate(self, number: int) -> Mapping[str, Expected]:
        problem, inputs = independence.cut(self._problem, self._inputs, self._parts[number])
        evaluation = evaluate(problem, inputs, self._contract)
        for small in self._small_outputs:
            self._kept[small, number] = evaluation.expected[small]
        for total in self._totals.values():
            total.add(number, evaluation)
        return evaluation.expected
