"""Running an operator's `reference`, and giving each element of what it returns a bound."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..refs.accuracy import Expected
from ..refs.declared import EXACT, Rounding, Ulps
from ..refs.dtypes import I64, Array, widen
from . import forms, marks
from .buffer import Buffer
from .errors import NoMemoryError
from .host_memory import available_bytes
from .text import bytes_text
from .torch_methods import require_torch
from .trial import Contract
from .user_method import UserMethod

if TYPE_CHECKING:
    from ..refs.derived import Derivation
    from .operator import Operator

_BYTES_PER_ELEMENT = 16 * 6
"""A value and a radius in float64, in each of the arrays that a reference and its rules hold at one time."""


class Evaluation(NamedTuple):
    """One run of a reference."""

    expected: Mapping[str, Expected]
    """For each output that the subject has."""
    operations: int = 0
    summed_axes: Mapping[str, frozenset[int]] = {}
    """For each input. Only a run that derives its bounds can count operations, or see sums."""
    terms: Mapping[str, Any] = {}
    """The outputs as the reference returned them, for a RunningTotal."""


class RunningTotal:
    """An output that is the sum of what the parts of a problem give. Its bound allows any order of all terms."""

    def __init__(self, problem: "Operator", output: Buffer, contract: Contract) -> None:
        from ..refs.derived import Derivation

        self._derivation = Derivation(problem.dtype, problem.compute_type(contract), contract.strict)
        self._reference = problem.user_method("reference")
        self._output = output
        self._total: Any = None
        self._lock = threading.Lock()
        self.parts: set[int] = set()
        """The numbers of those that have been added."""

    def add(self, part: int, evaluation: Evaluation) -> None:
        """Takes in one part, unless it is in already. Several threads may call this."""
        term = evaluation.terms[self._output.name]
        with self._lock, self._derivation:
            if part not in self.parts:
                self._total = self._total + term if self.parts else term
                self.parts.add(part)

    def expected(self) -> Expected:
        total = self._derivation.expected(self._total, self._output.dtype)
        return _checked_expected(self._reference, total, self._output)


def evaluate(problem: "Operator", inputs: Mapping[str, Array], contract: Contract) -> Evaluation:
    """Returns what the outputs must hold, given these inputs."""
    if problem.derives_bounds():
        evaluation = _with_derived_bounds(problem, inputs, contract)
    else:
        values = plain_values(problem, inputs, contract)
        bounds = _declared_bounds(problem, values, inputs, contract)
        evaluation = Evaluation({name: Expected(values[name], bounds[name], judges_nan=True) for name in values})

    expected = dict(evaluation.expected)
    for name, method in marks.marked(type(problem), marks.ALSO_RIGHT).items():
        name = forms.renamed_outputs(type(problem)).get(name, name)
        if name in expected:
            expected[name] = replace(expected[name], also_right=partial(_also_right, problem, method, inputs))
    return evaluation._replace(expected=expected)


def _also_right(problem: "Operator", marked: marks.Marked, inputs: Mapping[str, Array], written: Array) -> Array:
    method = problem.user_method(marked.method)
    flags = method(plain_copy(written), *(plain_copy(inputs.get(name)) for name in marked.inputs))
    flags = method.checked_array(flags, written.shape, may_broadcast=True)
    if flags.dtype != bool:
        raise method.mistake("must return True or False for each element")
    return flags


def plain_copy(values: Array | None) -> Array | None:
    """Returns a tensor in float64 or int64, or None for one that is left out."""
    if values is None:
        return None
    return values.astype(np.int64) if values.dtype.kind in "iu" else np.array(widen(values))


def plain_values(problem: "Operator", inputs: Mapping[str, Array], contract: Contract) -> dict[str, Array]:
    """Returns the right outputs, with no bounds."""
    reference = problem.user_method("reference")
    outputs = problem.output_buffers(contract)
    returned = reference.in_either_library(lambda method: method(*_wide_copies(problem, inputs)))
    returned = by_output(reference, returned, problem, outputs)
    return {output.name: _checked_value(reference, returned[output.name], output) for output in outputs}


def by_output(method: UserMethod, returned: Any, problem: "Operator", wanted: Sequence[Buffer]) -> Mapping[str, Any]:
    """Returns what a method gave for each output: a dictionary's values, a tuple's in order, or the only one."""
    names = list(problem.output_axes)
    if len(names) == 1 and not isinstance(returned, Mapping):
        return {wanted[0].name: returned}  # With `in_place`, that is the first input's name.
    if isinstance(returned, Mapping):
        renamed = forms.renamed_outputs(type(problem))
        found = {renamed.get(name, name): value for name, value in returned.items()}
    elif isinstance(returned, tuple | list) and len(returned) == len(names):
        found = dict(zip(names, returned, strict=True))
    else:
        raise method.mistake(f"must return a dictionary with the outputs {', '.join(names)}")
    for name in found:
        if name not in names:
            raise method.mistake(f"returned {name!r}, which is not one of the outputs {', '.join(names)}")
    for output in wanted:
        if found.get(output.name) is None:
            raise method.mistake(f"returned nothing for the output '{output.name}'")
    return found


def _checked_value(reference: UserMethod, returned: Any, output: Buffer) -> Array:
    value = reference.checked_array(returned, output.shape, name=output.name)
    if not (output.dtype == I64 and value.dtype.kind in "iu"):  # float64 would lose the low bits of an i64.
        value = widen(value)
    if value.dtype.kind == "c" and output.dtype.kind != "complex":
        raise reference.mistake(f"returned complex numbers, but the output is {output.dtype}")
    return value


def _wide_copies(problem: "Operator", inputs: Mapping[str, Array]) -> list[Array | None]:
    """Returns the inputs in float64, or as the integers that they are. The user's code may write to them."""
    copies: list[Array | None] = []
    for name in problem.input_axes:
        values = inputs.get(name)
        if values is None:
            copies.append(None)
        elif values.dtype.kind not in "iu":
            copies.append(np.array(widen(values)))
        elif problem.derives_bounds():  # A product of two i8 arrays must not wrap around.
            copies.append(values.astype(np.int64))
        else:
            copies.append(values.copy())
    return copies


def _declared_bounds(
    problem: "Operator", values: Mapping[str, Array], inputs: Mapping[str, Array], contract: Contract
) -> dict[str, Array | float]:
    outputs = problem.output_buffers(contract)
    if isinstance(problem.accuracy, Ulps) or problem.view:
        ulps = problem.accuracy if isinstance(problem.accuracy, Ulps) else EXACT
        return {output.name: ulps.bound(values[output.name], output.dtype) for output in outputs}

    compute = problem.compute_type(contract)
    accuracy = problem.user_method("accuracy")
    copies = {name: value.copy() for name, value in values.items()}
    right = copies if len(problem.output_axes) > 1 else copies[outputs[0].name]
    returned = accuracy(Rounding(compute.roundoff, compute.tiny), right, *_wide_copies(problem, inputs))
    returned = by_output(accuracy, returned, problem, outputs)
    bounds: dict[str, Array | float] = {}
    for output in outputs:
        bound = widen(accuracy.checked_array(returned[output.name], output.shape, may_broadcast=True, name=output.name))
        if bound.dtype.kind == "c" or not np.all((bound >= 0) | ~np.isfinite(values[output.name])):
            raise accuracy.mistake("returned a bound that is negative, complex or NaN")
        bounds[output.name] = bound
    return bounds


def _with_derived_bounds(problem: "Operator", inputs: Mapping[str, Array], contract: Contract) -> Evaluation:
    from ..refs.derived import Derivation

    derivation = Derivation(problem.dtype, problem.compute_type(contract), contract.strict, _most_elements())
    values = {**problem.scalars(), **{name: value for name, value in problem.fields().items() if value is not None}}
    numbers = {name: derivation.number(value) for name, value in values.items() if isinstance(value, float)}
    reference = problem.user_method("reference", numbers)
    outputs = problem.output_buffers(contract)
    # Integers are plain arrays. But where real numbers are made of nothing else, as in x / 255, they carry the radius.
    has_real_input = any(inputs[name].dtype.kind not in "iu" for name in problem.input_axes if name in inputs)
    tracks_integers = not has_real_input and any(output.dtype.kind != "int" for output in outputs)

    def run(reference: UserMethod) -> tuple[Mapping[str, Any], dict[str, Expected]]:
        arguments = [_tracked(derivation, name, inputs.get(name), tracks_integers) for name in problem.input_axes]
        with derivation:
            if reference.takes_tensors:
                returned = _through_torch(reference, arguments, problem, outputs)
            else:
                returned = by_output(reference, reference(*arguments), problem, outputs)
        return returned, {output.name: derivation.expected(returned[output.name], output.dtype) for output in outputs}

    try:
        if any(values.size > _most_elements() for values in inputs.values()):
            raise MemoryError
        returned, expected = reference.in_either_library(lambda method: method.on_its_behalf(partial(run, method)))
    except MemoryError:
        raise NoMemoryError(
            f"the reference needs more than the {bytes_text(available_bytes())} of host memory that is available. "
            "It runs in blocks only along a size that every output has, and whose parts are independent"
        ) from None
    checked = {output.name: _checked_expected(reference, expected[output.name], output) for output in outputs}
    return Evaluation(checked, derivation.effort, derivation.summed_axes, returned)


def _through_torch(
    reference: UserMethod, arguments: Sequence[Any], problem: "Operator", outputs: Sequence[Buffer]
) -> Mapping[str, Any]:
    """Returns what a PyTorch reference gives for each output, as a NumPy reference would have."""
    require_torch(reference.label)
    from ..torch_refs.calls import call_with_bounds

    return call_with_bounds(
        lambda *tensors: by_output(reference, reference.call_as_given(*tensors), problem, outputs),
        [(argument, buffer.dtype) for argument, buffer in zip(arguments, problem.input_buffers(), strict=True)],
        {output.name: output.dtype for output in outputs},
    )


def _tracked(derivation: "Derivation", name: str, values: Array | None, tracks_integers: bool) -> Any:
    if values is None:
        return None
    if values.dtype.kind in "iu" and not tracks_integers:
        return values.astype(np.int64)
    return derivation.input(name, values)


def _checked_expected(reference: UserMethod, expected: Expected, output: Buffer) -> Expected:
    value = _checked_value(reference, expected.value, output)
    if output.dtype.kind == "int" and output.dtype != I64:  # There is no right way to store what the type cannot hold.
        limits = np.iinfo(output.dtype.numpy)
        value = np.where((value < limits.min - 0.5) | (value > limits.max + 0.5), np.nan, value)
    bound = expected.bound.reshape(output.shape) if isinstance(expected.bound, np.ndarray) else expected.bound
    return replace(expected, value=value, bound=bound, unjudged=int(np.count_nonzero(np.isnan(value))))


@cache
def _most_elements() -> int:
    """Returns the size of the largest array that a reference may make."""
    return available_bytes() // _BYTES_PER_ELEMENT
