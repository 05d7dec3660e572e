"""How a battery varies the scales, the bias and the activation, for a kernel that has switches for them.

These changes do nothing to a problem that is not fused, and draw nothing from the battery's random numbers.
"""

import random
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...core.probe import Change, change
from ...refs.dtypes import BF16, E4M3, E4M3FNUZ, E5M2, E5M2FNUZ, F32
from .fusion import ACTIVATIONS, SCALE_BLOCK, SCALE_KINDS

if TYPE_CHECKING:
    from .operator import Gemm

KINDS = ("fuse", "other type", "cross blocks")
_VALUES: dict[str, Sequence[Any]] = {
    "scale_a": SCALE_KINDS,
    "scale_b": SCALE_KINDS,
    "scale_d": (False, True),
    "bias": (False, True, True),
    "activation": ("none", *ACTIVATIONS),
}
_OTHER_TYPE_SHARE = 0.15
"""Of the probes. Each further type costs a compilation."""
_OTHER_FORMAT = {E4M3: E5M2, E5M2: E4M3, E4M3FNUZ: E5M2FNUZ, E5M2FNUZ: E4M3FNUZ}


def aimed_changes(number: int) -> tuple[Change, ...]:
    """Returns the changes for one of the aimed probes, every third of which reaches several blocks of scales."""
    changes = _drawn(number)
    return (*changes, change("cross blocks")) if number % 3 == 0 else changes


def changes_beside(others: Sequence[Change]) -> tuple[Change, ...]:
    """Returns changes that are as random as these others."""
    return _drawn(zlib.crc32(repr([list(each.arguments.values()) for each in others]).encode()))


def _drawn(seed: int) -> tuple[Change, ...]:
    draw = random.Random(seed).random
    changes = [change("fuse", **{name: values[int(draw() * len(values))]}) for name, values in _VALUES.items()]
    if draw() < _OTHER_TYPE_SHARE:
        changes += [change("other type", of="b"), change("other type", of="bias")]
    return tuple(changes)


def fields_for(change: Change, problem: "Gemm") -> dict[str, Any]:
    """Returns the fields that carry a change out."""
    if change.kind == "fuse":
        return dict(change.arguments)
    if change.kind == "other type" and change.arguments["of"] == "b":
        return {"b_dtype": _OTHER_FORMAT.get(problem.dtype, E4M3)}
    if change.kind == "other type":
        return {"bias_dtype": BF16 if problem.bias_type == F32 else F32}
    sizes = {}
    for size, kind in (("m", problem.scale_a), ("n", problem.scale_b)):
        if kind in ("block", "tile"):
            sizes["k"] = problem.k + 2 * SCALE_BLOCK
        if kind == "tile":
            sizes[size] = getattr(problem, size) + SCALE_BLOCK
    return sizes
