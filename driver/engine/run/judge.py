"""Comparing every element of an output with its reference, block by block and on threads."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from ...core.buffer import Buffer
from ...core.errors import DriverError, UnavailableError
from ...core.trial import Reference
from ...refs.accuracy import Comparison, compare, surely_wrong
from ...refs.blocks import Block
from ...refs.dtypes import Array

_ALL_RIGHT = np.ones((), bool)
"""Stands in for a block's flags when all are true, so that they need not be kept."""


@dataclass(frozen=True)
class Judgement:
    wrong: Array | None
    """A flag for each element, or None if all are right."""
    error_over_bound: float
    bound_used: float
    max_error: float
    rms: float
    informative: bool
    """False if a kernel that computes nothing would have passed, although there was something to compute."""
    unjudged: int


def judge(
    buffer: Buffer,
    output: Array,
    idle: Array | None,
    reference: Reference,
    threads: int,
    progress: Callable[[float], None],
) -> Judgement:
    """Returns how an output compares with its reference.

    `idle` is what a kernel that computes nothing would leave in the output. None stands for zeros.
    """
    idle_would_fail = False
    idle_is_inexact = False
    unjudged: list[int] = []

    def judge_block(block: Block) -> Comparison:
        nonlocal idle_would_fail, idle_is_inexact
        expected = reference.expect(block)
        unjudged.append(expected.unjudged)
        if not idle_would_fail and expected.bound is not None:
            unchanged = np.zeros_like(output[block]) if idle is None else idle[block]
            if (
                surely_wrong(unchanged, expected, buffer.dtype)
                or not compare(unchanged, expected, buffer.dtype).right.all()
            ):
                idle_would_fail = True
            elif np.any((expected.value != unchanged) & ~np.isnan(expected.value)):
                idle_is_inexact = True
        comparison = compare(output[block], expected, buffer.dtype)
        return replace(comparison, right=_ALL_RIGHT) if comparison.right.all() else comparison

    blocks = reference.judged_blocks() if buffer.count else []
    covered = sum(output[block].size for block in reference.blocks) if buffer.count else 0
    if covered != buffer.count:
        raise DriverError(f"the reference covers {covered} of the {buffer.count} elements of {buffer.name}")
    comparisons = _map_blocks(judge_block, blocks, threads, progress)

    scale = max((comparison.scale for comparison in comparisons), default=0)
    squared_error = sum(comparison.squared_error for comparison in comparisons)
    judged = sum(output[block].size for block in blocks)
    return Judgement(
        wrong=_wrong_elements(buffer, blocks, comparisons),
        error_over_bound=max((comparison.error_over_bound for comparison in comparisons), default=0),
        bound_used=max((comparison.bound_used for comparison in comparisons), default=0),
        max_error=max((comparison.max_error for comparison in comparisons), default=0),
        rms=math.sqrt(squared_error / judged) / scale if scale else 0.0,
        informative=idle_would_fail or not (idle_is_inexact or any(unjudged)),
        unjudged=sum(unjudged),
    )


def _map_blocks(
    function: Callable[[Block], Comparison], blocks: Sequence[Block], threads: int, progress: Callable[[float], None]
) -> list[Comparison]:
    """Returns the function's value for each block, in order. Several blocks are shared out among threads."""
    if len(blocks) <= 1:
        return [function(block) for block in blocks]
    comparisons = []
    with ThreadPoolExecutor(threads) as pool:
        try:
            pending = pool.map(function, blocks)
        except RuntimeError as error:  # A limit on threads or on memory.
            raise UnavailableError(f"cannot compute the reference: {error}") from None
        for comparison in pending:
            comparisons.append(comparison)
            progress(len(comparisons) / len(blocks))
    return comparisons


def _wrong_elements(buffer: Buffer, blocks: Sequence[Block], comparisons: Sequence[Comparison]) -> Array | None:
    """Returns a flag for each element of the buffer, or None if all are right."""
    if all(comparison.right is _ALL_RIGHT for comparison in comparisons):
        return None
    wrong = np.zeros(buffer.shape, bool)
    for block, comparison in zip(blocks, comparisons, strict=True):
        wrong[block] = ~comparison.right
    return wrong
