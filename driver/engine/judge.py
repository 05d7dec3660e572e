"""Comparing every element of an output with its reference, block by block and on threads."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from ..core.buffer import Buffer
from ..core.errors import DriverError
from ..core.trial import Block, Reference
from ..refs.accuracy import Comparison, compare, surely_wrong
from ..refs.dtypes import Array

_ALL_RIGHT = np.ones((), bool)


@dataclass(frozen=True)
class Judgement:
    wrong: Array | None
    """A flag for each element, or None if all are right."""
    error_over_bound: float
    max_error: float
    rms: float
    informative: bool


def judge(
    buffer: Buffer,
    output: Array,
    idle: Array | None,
    reference: Reference,
    threads: int,
    progress: Callable[[float], None],
) -> Judgement:
    """`idle` is what the output held before, if that was numbers. Otherwise the idle kernel writes zeros."""
    is_trivial, rejects_idle = True, False

    def one(block: Block) -> Comparison:
        nonlocal is_trivial, rejects_idle
        expected = reference.expect(block)
        if not rejects_idle and expected.bound is not None:
            nothing = np.zeros_like(output[block]) if idle is None else idle[block]
            if (
                surely_wrong(nothing, expected, buffer.dtype)
                or not compare(nothing, expected, buffer.dtype).right.all()
            ):
                rejects_idle = True
            elif np.any((expected.value != nothing) & ~np.isnan(expected.value)):
                is_trivial = False
        comparison = compare(output[block], expected, buffer.dtype)
        return replace(comparison, right=_ALL_RIGHT) if comparison.right.all() else comparison

    blocks = reference.blocks if buffer.count else []
    if (covered := sum(output[block].size for block in blocks)) != buffer.count:
        raise DriverError(f"the reference covers {covered} of the {buffer.count} elements of {buffer.name}")
    if len(blocks) > 1:
        with ThreadPoolExecutor(threads) as pool:
            comparisons = []
            for comparison in pool.map(one, blocks):
                comparisons.append(comparison)
                progress(len(comparisons) / len(blocks))
    else:
        comparisons = list(map(one, blocks))

    wrong = None
    for block, comparison in zip(blocks, comparisons, strict=True):
        if comparison.right is not _ALL_RIGHT:
            wrong = np.zeros(buffer.shape, bool) if wrong is None else wrong
            wrong[block] = ~comparison.right
    scale = max((comparison.scale for comparison in comparisons), default=0)
    squared = sum(comparison.squared_error for comparison in comparisons)
    return Judgement(
        wrong,
        max((comparison.error_over_bound for comparison in comparisons), default=0),
        max((comparison.max_error for comparison in comparisons), default=0),
        math.sqrt(squared / buffer.count) / scale if scale else 0.0,
        rejects_idle or is_trivial,
    )
