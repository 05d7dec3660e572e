"""Rules for sums of products: `@`, einsum, and the functions that are written with them."""

import math
import string
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from ..dtypes import F16, TF32, Array
from . import axes
from .arithmetic import TF32_ERROR, multiply, tf32_holds
from .bounded import BOOLEAN, Bounded
from .context import NoRuleError, current
from .dispatch import rule
from .movement import moved
from .results import ONE_PASS, common_type, keep_integers, lift, mark_whole, mass_of
from .sums import error_per_term, finish_sum, total

SPARE_TERMS = 16
"""Added to each count of terms, as in gemm's bound: it covers the products, the scaling and the reference itself."""
_WORTH_PLANNING = 2**15
"""Below this many products, planning an einsum takes longer than doing it."""


def _contract(
    contract: Callable[..., Array], factors: Sequence[Bounded], terms: Array, origins: axes.Origins
) -> Bounded:
    """Returns the sums of products that `contract` makes of the factors. Each has at most `terms` that are not 0."""
    context = current()
    value = contract(*[factor.value for factor in factors])
    masses = [mass_of(factor) for factor in factors]
    mass = contract(*masses)
    radius = (terms + SPARE_TERMS) * error_per_term(*factors) * mass + np.minimum(mass, terms * context.tiny)
    if context.compute == TF32:
        radius = radius + TF32_ERROR * (len(factors) - 1) * mass

    for position, factor in enumerate(factors):
        error = _error_of_factor(factor)
        if error is not None:
            reaches = [error if each == position else other.reach() for each, other in enumerate(factors)]
            radius = radius + contract(*reaches)
    if all(ONE_PASS in factor.notes for factor in factors):
        radius = radius + contract(*[np.sqrt(factor.notes[ONE_PASS]) for factor in factors])

    result = finish_sum(value, radius, terms, mass, tuple(factors), origins)
    wholes = [factor.facts.whole for factor in factors if factor.facts.whole is not None]
    if len(wholes) == len(factors) and (context.compute != TF32 or tf32_holds(*factors)):
        sizes = [np.maximum(np.abs(factor.value), whole) for factor, whole in zip(factors, wholes, strict=True)]
        largest = mass if all(factor.facts.exact for factor in factors) else contract(*sizes)
        mark_whole(result, float(largest.max(initial=0)))
    result = keep_integers(result, factors)
    return result.astype(BOOLEAN) if common_type(factors) == BOOLEAN else result


def _error_of_factor(factor: Bounded) -> Array | None:
    """Returns how far a matrix unit's view of a factor may be from its value, or None if it is exact."""
    if current().element == F16:
        # gfx90a's matrix cores flush subnormal f16 operands.
        size = np.abs(factor.value)
        is_subnormal = (size < F16.tiny) & (size > factor.radius)
        if is_subnormal.any():
            return np.where(is_subnormal, size, factor.radius)
    return None if factor.facts.exact else factor.radius


def _is_live(factor: Bounded) -> Array:
    return factor.value != 0 if factor.facts.exact else factor.reach() != 0


@rule(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any) -> Bounded:
    a, b = lift(a), lift(b)
    if a.ndim == 0 or b.ndim == 0 or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"matmul: the shapes {a.shape} and {b.shape} do not fit")
    if b.ndim == 1:
        return matmul(a, b[:, None]).squeeze(-1)
    if a.ndim == 1:
        return matmul(a[None, :], b).squeeze(-2)

    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    elements = math.prod(batch) * a.shape[-2] * b.shape[-1]
    context = current()
    context.reserve(elements)
    context.operations += elements * (2 * a.shape[-1] - 1)  # Making the result counts the last one.
    context.product_operations += elements * (2 * a.shape[-1] - 1)
    axes.note_summed([a.origins[-1], b.origins[-2]])
    origins = (*axes.broadcast([a.origins[:-2], b.origins[:-2]], len(batch)), a.origins[-2], b.origins[-1])
    terms = np.minimum(_is_live(a).sum(-1, keepdims=True), _is_live(b).sum(-2, keepdims=True)).astype(np.float64)
    return _contract(np.matmul, (a, b), terms, origins)


@rule(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Bounded:
    a, b = lift(a), lift(b)
    if isinstance(axes, int):
        axes = (range(a.ndim - axes, a.ndim), range(axes))
    summed_a = normalize_axis_tuple(axes[0], a.ndim)
    summed_b = normalize_axis_tuple(axes[1], b.ndim)
    labels_a = string.ascii_lowercase[: a.ndim]
    labels_b = list(string.ascii_uppercase[: b.ndim])
    for axis_a, axis_b in zip(summed_a, summed_b, strict=True):
        if a.shape[axis_a] != b.shape[axis_b]:
            raise ValueError(f"the shapes {a.shape} and {b.shape} do not fit")
        labels_b[axis_b] = labels_a[axis_a]
    kept = [label for label in (*labels_a, *labels_b) if (label in labels_a) != (label in labels_b)]
    return einsum(f"{labels_a},{''.join(labels_b)}->{''.join(kept)}", a, b)


@rule(np.dot)
def dot(a: Any, b: Any) -> Bounded:
    a, b = lift(a), lift(b)
    if a.ndim == 0 or b.ndim == 0:
        return multiply(a, b)
    if b.ndim <= 2:
        return matmul(a, b)
    return tensordot(a, b, (-1, -2))


@rule(np.inner)
def inner(a: Any, b: Any) -> Bounded:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return multiply(a, b)
    return tensordot(a, b, (-1, -1))


@rule(np.vdot)
def vdot(a: Any, b: Any) -> Bounded:
    return matmul(lift(a).ravel(), lift(b).ravel())


@rule(np.vecdot, np.linalg.vecdot)
def vecdot(a: Any, b: Any, *, axis: int = -1) -> Bounded:
    return total(multiply(np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1)), -1)


@rule(np.outer, np.linalg.outer)
def outer(a: Any, b: Any) -> Bounded:
    return multiply(lift(a).reshape(-1, 1), lift(b).reshape(1, -1))


@rule(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Bounded:
    longer, shorter = sorted((lift(a), lift(v)), key=len, reverse=True)
    overhang = len(shorter) - 1
    padding = {"full": (overhang, overhang), "same": (overhang - overhang // 2, overhang // 2), "valid": (0, 0)}[mode]
    return matmul(sliding_window_view(np.pad(longer, padding), len(shorter)), shorter[::-1])


@rule(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Bounded:
    if len(v) > len(a):
        return correlate(v, a, mode)[::-1]
    return convolve(a, lift(v)[::-1], mode)


@rule(np.einsum)
def einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Bounded:
    if not isinstance(subscripts, str):
        raise NoRuleError("np.einsum with lists of axes", 'give the subscripts as a string, such as "ij,jk->ik"')
    factors = [lift(operand) for operand in operands]
    inputs, output = _labels(subscripts, factors)
    sizes: dict[str, int] = {}
    sources: dict[str, axes.Sources] = {}
    for labels, factor in zip(inputs, factors, strict=True):
        for label, size, origin in zip(labels, factor.shape, factor.origins, strict=True):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            sources[label] = sources.get(label, axes.NO_SOURCES) | origin
    summed = "".join(label for label in sizes if label not in output)
    origins = tuple(sources[label] for label in output)

    if len(factors) == 1:
        arranged = moved(factors[0], lambda values: np.einsum(f"{inputs[0]}->{output}{summed}", values))
        arranged.origins = origins + tuple(sources[label] for label in summed)
        return total(arranged, tuple(range(len(output), arranged.ndim))) if summed else arranged

    context = current()
    elements = math.prod(sizes[label] for label in output)
    products = math.prod(sizes.values())
    context.reserve(elements)
    context.operations += len(factors) * products - elements  # Making the result counts the rest.
    axes.note_summed(sources[label] for label in summed)

    def contract(*arrays: Array) -> Array:
        return np.asarray(np.einsum(f"{','.join(inputs)}->{output}", *arrays, optimize=products > _WORTH_PLANNING))

    terms = contract(*[_is_live(factor).astype(np.float64) for factor in factors])
    return _contract(contract, factors, terms, origins)


def _labels(subscripts: str, factors: Sequence[Bounded]) -> tuple[list[str], str]:
    """Returns the labels of each factor's axes and of the result's, with every `...` written out."""
    given, arrow, output = subscripts.replace(" ", "").partition("->")
    unused = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    if given.count(",") + 1 != len(factors):
        raise ValueError(f"einsum: {subscripts!r} does not describe {len(factors)} operands")
    inputs = []
    most_hidden = 0
    for labels, factor in zip(given.split(","), factors, strict=True):
        hidden = max(factor.ndim - len(labels.replace("...", "")), 0) if "..." in labels else 0
        most_hidden = max(most_hidden, hidden)
        inputs.append(labels.replace("...", unused[:hidden][::-1]))
        if len(inputs[-1]) != factor.ndim:
            raise ValueError(f"einsum: {labels!r} does not describe an array of shape {factor.shape}")
    if not arrow:
        counts = Counter(letter for letter in given if letter.isalpha())
        output = "..." + "".join(sorted(letter for letter, count in counts.items() if count == 1))
    output = output.replace("...", unused[:most_hidden][::-1])
    if not set(output) <= set("".join(inputs)):
        raise ValueError(f"einsum: the result of {subscripts!r} has an axis that no operand has")
    return inputs, output
