"""When to stop taking samples, and what they say. Nothing here touches a device."""

import math
import statistics
import time
from collections.abc import Callable, Sequence

from ..core.problem import Cost
from ..core.result import Timing

FEWEST, MOST = 10, 500
SECONDS = 0.5
PRECISION = 0.005
"""The standard error of the median, over the median, at which samples count as settled."""
RESOLUTION_US = 0.05


def spread(samples: Sequence[float]) -> float:
    """Half the interquartile range."""
    if len(samples) < 2:
        return 0.0
    low, _, high = statistics.quantiles(samples, n=4, method="inclusive")
    return (high - low) / 2


def is_settled(samples: Sequence[float]) -> bool:
    if len(samples) < FEWEST:
        return False
    # For normal noise, the deviation is 1.48 half-ranges, and the median's error 1.25 times the mean's.
    error = 1.85 * spread(samples) / math.sqrt(len(samples))
    return error <= max(PRECISION * statistics.median(samples), RESOLUTION_US)


def measure(
    sample: Callable[[], float], iterations: int | None, cache: str, clock: Callable[[], float] = time.perf_counter
) -> Timing:
    """Takes `iterations` samples, or enough to settle. The first launch only warms up, unless it is slow."""
    start = clock()
    first = sample()
    samples = [first] if first > SECONDS * 1e6 and iterations is None else []
    start = start if samples else clock()
    while len(samples) < (iterations or MOST):
        if iterations is None and samples and (is_settled(samples) or clock() - start > SECONDS):
            break
        samples.append(sample())
    median = max(statistics.median(samples), 1e-3)
    wall_us = (clock() - start) / len(samples) * 1e6
    return Timing(median, spread(samples) / median, len(samples), is_settled(samples), cache, wall_us)


def doubts(timing: Timing, cost: Cost, throttled_by: str) -> tuple[str, ...]:
    """The margins allow for ceilings that are only measured, and for a small output that stays in the cache."""
    found = []
    if not timing.settled and timing.cache != "emulated":
        why = f"their spread is {timing.spread:.1%} after {timing.samples}"
        if timing.samples < FEWEST:
            why = f"that takes at least {FEWEST}, not {timing.samples}"
        found.append(f"the samples did not settle: {why}")
    if throttled_by:
        found.append(f"the clocks were held down by {throttled_by}")
    gb_per_s, tflops = cost.bytes / timing.median_us / 1e3, cost.flops / timing.median_us / 1e6
    if timing.peak_gb_per_s and gb_per_s > 1.5 * timing.peak_gb_per_s:
        why = "the data stayed in the cache" if timing.cache == "warm" else "the kernel cannot be moving all its data"
        found.append(f"{gb_per_s:,.0f} GB/s is above what the memory can do ({timing.peak_gb_per_s:,.0f}): {why}")
    if timing.peak_tflops and tflops > 1.15 * timing.peak_tflops:
        found.append(
            f"{tflops:,.0f} TFLOP/s is above what the hardware can do in this type ({timing.peak_tflops:,.0f})"
        )
    return tuple(found)
