"""Saying what is wrong with an output, and where."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...core.any_shape import GEOMETRY
from ...core.buffer import Buffer, Extent, Role
from ...core.observation import Finding, Verdict
from ...core.text import count
from ...core.trial import Reference
from ...devices.diagnostics import describe_address
from ...refs.accuracy import Expected, same_bits
from ...refs.blocks import Block
from ...refs.dtypes import F16, F32, Array, DType, widen

MAP_ROWS = 10
MAP_COLUMNS = 48
"""The largest picture of where an output is wrong."""

_CLOSE = 0.01
"""Two values that differ by less than this fraction are described as close."""
_NOT_ONE = 0.05
"""A common factor is worth naming if it is further than this from 1."""
_FEWEST_FOR_A_PATTERN = 4
"""Fewer wrong elements than this could share a factor or a stride by chance."""
_MOST_SHOWN_INPUTS = 24


def stray_writes(extent: Extent, offsets: Array) -> Finding:
    """Returns the finding for elements that changed and should not have. `offsets` count from the buffer's first."""
    buffer = extent.buffer
    first = int(offsets[0])
    place = describe_address(extent.address + first * buffer.dtype.size, [extent])
    if 0 <= first < buffer.span:
        place = f"{place}, which is an input" if buffer.role is Role.INPUT else f"between the rows, {place}"
    total = f"In all, {count(len(offsets), 'element')} changed where none may."
    return Finding(Verdict.FAULT, f"a write {place}", (total,))


def wrong_values(buffer: Buffer, output: Array, before: Array | None, wrong: Array, reference: Reference) -> Finding:
    """Returns the finding for an output whose `wrong` elements are flagged. `before` is what it held at the launch."""
    first = tuple(int(at) for at in np.unravel_index(int(wrong.argmax()), wrong.shape))
    block = next(block for block in reference.blocks if _contains(block, first, wrong.shape))
    expected = reference.expect(block)

    if before is not None and same_bits(output[wrong], before[wrong], buffer.dtype).all():
        # An unwritten output holds NaN, and some fp8 formats have only one.
        symptom = "never written, or NaN" if buffer.dtype.is_fp8 else "never written"
        actual = "still holds what it held before the launch"
    else:
        symptom = _symptom(output[block][wrong[block]], expected, wrong[block], buffer.dtype)
        actual = f"is {_show(output[first], buffer.dtype, expected)}"

    total = int(np.count_nonzero(wrong))
    reason = f"{total:,} of {count(wrong.size, 'element')} of {buffer.name} {'is' if total == 1 else 'are'} wrong"
    patterns = [text for text in (symptom, _region(buffer, wrong)) if text]
    if patterns:
        reason += f": {', '.join(patterns)}"
    right = _show_expected(expected, _index_within(block, first), buffer.dtype)
    detail = f"First: {_element_name(buffer, first)} should be {right}, but {actual}."
    return Finding(Verdict.WRONG, reason, (detail,), _picture(buffer, wrong, first))


def with_context(findings: Sequence[Finding], inputs: Mapping[str, Array]) -> Finding:
    """Returns the first wrong output's finding, with a line for each other one, and with the inputs if they are few."""
    first, *others = findings
    details = [*first.details, *(f"Also, {other.reason}." for other in others)]
    shown = {name: values for name, values in inputs.items() if name != GEOMETRY.name}
    if 0 < sum(values.size for values in shown.values()) <= _MOST_SHOWN_INPUTS:
        details.append(f"Inputs: {'; '.join(f'{name} = {_listed(values)}' for name, values in shown.items())}.")
    return replace(first, details=tuple(details))


def _listed(values: Array) -> str:
    """Returns text such as "[[1, 2], [3, 4]]"."""
    if values.ndim == 0:
        return str(values) if values.dtype.kind in "iu" else f"{widen(values):.6g}"
    return f"[{', '.join(_listed(values[at, ...]) for at in range(len(values)))}]"


def _contains(block: Block, index: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Returns whether a block holds an element. A block has slices for the leading axes, and takes the rest whole."""
    return all(at in range(size)[part] for at, size, part in zip(index, shape, block, strict=False))


def _index_within(block: Block, index: tuple[int, ...]) -> tuple[int, ...]:
    leading = tuple(at - (part.start or 0) for at, part in zip(index, block, strict=False))
    return leading + index[len(block) :]


def _element_name(buffer: Buffer, index: tuple[int, ...]) -> str:
    """Returns text such as "y[0, h=3]". Only axes with one-letter names, or with the user's own, are named."""
    parts = []
    for axis, at in zip(buffer.axes, index, strict=True):
        parts.append(f"{axis}={at}" if len(axis) == 1 or buffer.has_declared_axes else str(at))
    return f"{buffer.name}[{', '.join(parts)}]"


def _show_expected(expected: Expected, index: tuple[int, ...], dtype: DType) -> str:
    """Returns an element's right value, with the error that it is allowed."""
    value = _show(expected.value[index], dtype, expected)
    if expected.bound is None:
        return value
    bound = float(np.broadcast_to(expected.bound, expected.value.shape)[index])
    return f"{value} within {bound:.2g} before rounding" if bound else f"{value} exactly"


def _show(value: Array, dtype: DType, expected: Expected) -> str:
    """Returns one value as text, with its bits if those are what is compared."""
    one = np.asarray(value).reshape(1)
    if one.dtype.kind in "iu":
        return str(one[0])
    wide = widen(one)
    if expected.bound is not None and dtype.kind == "float" and not np.any(expected.bound):
        wide = dtype.round(wide)
    text = f"{wide[0]:.{_digits(dtype)}g}"
    if expected.bound is None and dtype.kind != "int":
        text += f" (bits {one.tobytes()[::-1].hex()})"
    return text


def _digits(dtype: DType) -> int:
    """Returns enough decimal digits to tell any two values of the type apart."""
    if dtype.precision > F32.precision:
        return 17
    if dtype.precision > F16.precision:
        return 9
    return 6


def _symptom(actual: Array, expected: Expected, wrong: Array, dtype: DType) -> str:
    """Returns what the wrong values have in common, or "". `wrong` picks their right values out of `expected`."""
    actual = widen(actual)
    right = widen(expected.value[wrong])
    with np.errstate(all="ignore"):
        if expected.bound is None:
            return _symptom_of_copy(actual, right, dtype)
        return _symptom_of_arithmetic(actual, right, dtype)


def _symptom_of_copy(actual: Array, right: Array, dtype: DType) -> str:
    # A trip through a narrower type leaves a value close, or takes it to zero or infinity.
    is_close = np.abs(actual - right) <= np.abs(right) * _CLOSE
    may_be_converted = is_close | ~np.isfinite(right) | np.isinf(actual) | (actual == 0)
    if dtype.kind != "int" and may_be_converted.all() and np.any(actual != 0):
        return "the values are altered on the way, not misplaced"
    if actual.size > 1 and np.isnan(actual).all():
        return "all NaN"
    return ""


def _symptom_of_arithmetic(actual: Array, right: Array, dtype: DType) -> str:
    for name, flags in (("NaN", np.isnan(actual)), ("infinite", np.isinf(actual)), ("zero", actual == 0)):
        if flags.all():
            return f"all {name}" if actual.size > 1 else name
    if dtype.kind == "float" and np.all(np.abs(actual - right) <= dtype.ulp(right)):
        is_truncated = actual.size > 2 and np.all(np.abs(actual) < np.abs(right))
        return "rounded the wrong way (towards zero)" if is_truncated else "rounded the wrong way"
    ratios = actual / right
    has_common_factor = actual.size >= _FEWEST_FOR_A_PATTERN and np.all(np.abs(ratios / ratios[0] - 1) < _CLOSE)
    if has_common_factor and abs(ratios[0] - 1) > _NOT_ONE:
        return f"all about {ratios[0]:.3g} times the right value"
    error = np.abs(actual - right).max() / np.abs(right).max()
    return f"off by up to {error:.1g} of their size" if error < _CLOSE else ""


def _region(buffer: Buffer, wrong: Array) -> str:
    """Returns text such as "only in column 32 (the last)", or "" if the wrong elements lie in no simple region."""
    parts = []
    for axis, (name, size) in enumerate(zip(buffer.axes, wrong.shape, strict=True)):
        other_axes = tuple(other for other in range(wrong.ndim) if other != axis)
        if part := _part_of_axis(name, size, np.flatnonzero(wrong.any(axis=other_axes))):
            parts.append(part)
    flat = wrong.reshape(-1)
    if parts:
        return f"only in {' and '.join(parts)}" if np.count_nonzero(flat) > 1 else ""
    first = int(flat.argmax())
    if first > 0 and flat[first:].all():
        return f"from element {first:,} on"
    return ""


def _part_of_axis(name: str, size: int, positions: Array) -> str:
    """Returns words for some positions along an axis, or "" if they are all of it or follow no pattern."""
    if len(positions) == size:
        return ""
    low = int(positions[0])
    high = int(positions[-1])
    is_at_end = high == size - 1
    if low == high:
        return f"{name} {low} (the last)" if is_at_end else f"{name} {low}"
    if high - low + 1 == len(positions):
        span = f"{name} {low} to {high}"
        return f"{span} (the last {len(positions)})" if is_at_end else span
    step = int(np.gcd.reduce(np.diff(positions)))
    if len(positions) >= _FEWEST_FOR_A_PATTERN and step > 1:
        return f"every {name} that is {low % step} modulo {step}"
    return ""


def _picture(buffer: Buffer, wrong: Array, first: tuple[int, ...]) -> tuple[str, ...]:
    """Returns the lines of a map of one plane of the output, or none if all of that plane is wrong.

    The plane passes through the first wrong element, along the last two axes that are longer than 1.
    """
    axes = [axis for axis, size in enumerate(wrong.shape) if size > 1][-2:]
    plane = np.atleast_2d(wrong[tuple(slice(None) if axis in axes else at for axis, at in enumerate(first))])
    if plane.all():
        return ()
    rows, columns = plane.shape
    height = math.ceil(rows / MAP_ROWS)
    width = math.ceil(columns / MAP_COLUMNS)
    where = ", ".join(":" if axis in axes else str(at) for axis, at in enumerate(first))
    scale = f", {height} x {width} elements a mark" if height * width > 1 else ""
    lines = [f"{buffer.name}[{where}]{scale} (# wrong, + partly, . right):"]
    for top in range(0, rows, height):
        marks = [_mark(plane[top : top + height, left : left + width]) for left in range(0, columns, width)]
        lines.append("  " + "".join(marks))
    return tuple(lines)


def _mark(wrong: Array) -> str:
    if wrong.all():
        return "#"
    return "+" if wrong.any() else "."
