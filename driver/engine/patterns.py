"""Saying what is wrong with an output, and where."""

import numpy as np

from ..core.buffer import Buffer, Role
from ..core.result import Finding, Verdict
from ..core.text import count
from ..core.trial import Reference
from ..devices.base import Extent
from ..devices.diagnostics import describe_address
from ..refs.accuracy import Expected, same_bits
from ..refs.dtypes import Array, DType, widen

MAP_ROWS, MAP_COLUMNS = 10, 48


def stray_writes(extent: Extent, offsets: Array) -> Finding:
    """`offsets` are those of the elements that changed, and should not have."""
    buffer, first = extent.buffer, int(offsets[0])
    place = describe_address(extent.address + first * buffer.dtype.size, [extent])
    if 0 <= first < buffer.span:
        place = f"{place}, which is an input" if buffer.role is Role.INPUT else f"between the rows, {place}"
    return Finding(
        Verdict.FAULT, f"a write {place}", (f"In all, {count(len(offsets), 'element')} changed where none may.",)
    )


def wrong_values(buffer: Buffer, output: Array, before: Array | None, wrong: Array, reference: Reference) -> Finding:
    first = tuple(int(at) for at in np.unravel_index(int(wrong.argmax()), wrong.shape))
    block = next(
        block
        for block in reference.blocks
        if all(at in range(size)[part] for at, size, part in zip(first, wrong.shape, block, strict=False))
    )
    expected = reference.expect(block)
    inside = tuple(at - (part.start or 0) for at, part in zip(first, block, strict=False)) + first[len(block) :]
    total = int(np.count_nonzero(wrong))
    reason = f"{total:,} of {count(wrong.size, 'element')} of {buffer.name} {'is' if total == 1 else 'are'} wrong"
    untouched = before is not None and same_bits(output[wrong], before[wrong], buffer.dtype).all()
    symptom = (
        "never written" if untouched else _symptom(output[block][wrong[block]], expected, wrong[block], buffer.dtype)
    )
    traits = [text for text in (symptom, _region(buffer, wrong)) if text]
    holds = (
        "still holds what it held before the launch"
        if untouched
        else f"is {_show(output[first], buffer.dtype, expected)}"
    )
    right = _show(expected.value[inside], buffer.dtype, expected)
    if expected.bound is not None:
        bound = float(np.broadcast_to(expected.bound, expected.value.shape)[inside])
        right += f" within {bound:.2g} before rounding" if bound else " exactly"
    coordinates = ", ".join(
        f"{axis}={at}" if len(axis) == 1 else str(at) for axis, at in zip(buffer.axes, first, strict=True)
    )
    details = (f"First: {buffer.name}[{coordinates}] should be {right}, but {holds}.",)
    return Finding(
        Verdict.WRONG, ": ".join([reason, ", ".join(traits)]) if traits else reason, details, _map(buffer, wrong, first)
    )


def _show(value: Array, dtype: DType, expected: Expected) -> str:
    one = np.asarray(value).reshape(1)
    if one.dtype.kind in "iu":
        return str(one[0])
    wide = widen(one)
    if expected.bound is not None and dtype.kind == "float" and not np.any(expected.bound):
        wide = dtype.round(wide)
    text = f"{wide[0]:.{17 if dtype.precision > 24 else 9 if dtype.precision > 11 else 6}g}"
    return f"{text} (bits {one.tobytes()[::-1].hex()})" if expected.bound is None and dtype.kind != "int" else text


def _symptom(got: Array, expected: Expected, wrong: Array, dtype: DType) -> str:
    got, value = widen(got), widen(expected.value[wrong])
    with np.errstate(all="ignore"):
        if expected.bound is None:
            is_near = (np.abs(got - value) <= np.abs(value) / 100) | ~np.isfinite(value) | np.isinf(got) | (got == 0)
            if dtype.kind != "int" and is_near.all() and np.any(got != 0):
                return "the values are altered on the way, not misplaced"
            return "all NaN" if got.size > 1 and np.isnan(got).all() else ""
        for name, test in (("NaN", np.isnan(got)), ("infinite", np.isinf(got)), ("zero", got == 0)):
            if test.all():
                return f"all {name}" if got.size > 1 else name
        ratio = got / value
        if dtype.kind == "float" and np.all(np.abs(got - value) <= dtype.ulp(value)):
            is_truncated = got.size > 2 and np.all(np.abs(got) < np.abs(value))
            return "rounded the wrong way (towards zero)" if is_truncated else "rounded the wrong way"
        if got.size > 3 and np.all(np.abs(ratio / ratio[0] - 1) < 0.01) and abs(ratio[0] - 1) > 0.05:
            return f"all about {ratio[0]:.3g} times the right value"
        error = np.abs(got - value).max() / np.abs(value).max()
        return f"off by up to {error:.1g} of their size" if error < 0.01 else ""


def _region(buffer: Buffer, wrong: Array) -> str:
    parts = []
    for axis, (name, size) in enumerate(zip(buffer.axes, wrong.shape, strict=True)):
        hit = np.flatnonzero(wrong.any(axis=tuple(other for other in range(wrong.ndim) if other != axis)))
        low, high = int(hit[0]), int(hit[-1])
        if len(hit) == size:
            continue
        if high - low + 1 == len(hit):
            span = f"{name} {low}" if low == high else f"{name} {low} to {high}"
            parts.append(f"{span} (the last{f' {len(hit)}' * (low != high)})" if high == size - 1 else span)
        elif len(hit) > 3 and (step := int(np.gcd.reduce(np.diff(hit)))) > 1:
            parts.append(f"every {name} that is {low % step} modulo {step}")
    flat = wrong.reshape(-1)
    first = int(flat.argmax())
    if not parts and first and flat[first:].all():
        return f"from element {first:,} on"
    return f"only in {' and '.join(parts)}" if parts and np.count_nonzero(flat) > 1 else ""


def _map(buffer: Buffer, wrong: Array, first: tuple[int, ...]) -> tuple[str, ...]:
    """The plane through the first wrong element, along the last two axes that are longer than 1."""
    axes = [axis for axis, size in enumerate(wrong.shape) if size > 1][-2:]
    plane = np.atleast_2d(wrong[tuple(slice(None) if axis in axes else at for axis, at in enumerate(first))])
    if plane.all():
        return ()
    steps = [-(-size // most) for size, most in zip(plane.shape, (MAP_ROWS, MAP_COLUMNS), strict=True)]
    cells = [
        [plane[row : row + steps[0], column : column + steps[1]] for column in range(0, plane.shape[1], steps[1])]
        for row in range(0, plane.shape[0], steps[0])
    ]
    where = ", ".join(":" if axis in axes else str(at) for axis, at in enumerate(first))
    scale = f", {steps[0]} x {steps[1]} elements a mark" if steps != [1, 1] else ""
    title = f"{buffer.name}[{where}]{scale} (# wrong, + partly, . right):"
    return (
        title,
        *("  " + "".join("#" if cell.all() else "+" if cell.any() else "." for cell in row) for row in cells),
    )
