"""When to stop taking samples, and what they say. Nothing here touches a device."""

import math
import statistics
import time
from collections.abc import Callable, Sequence

from ...core.operator import Cost
from ...core.result import Timing

FEWEST_SAMPLES = 10
MOST_SAMPLES = 500
SAMPLING_SECONDS = 0.5
"""Sampling stops after this long, whether or not the samples have settled."""
PRECISION = 0.005
"""The standard error of the median, over the median, at which samples count as settled."""
SETTLED_ERROR_US = 0.05
"""A standard error this small counts as settled, however short the kernel is."""

_MEDIAN_ERROR_PER_SPREAD = 1.85
"""For normal noise, the standard deviation is 1.48 spreads, and the median's error is 1.25 times the mean's."""
_SHORTEST_US = 1e-3
"""The least time that is reported, since rates divide by it."""
_BANDWIDTH_MARGIN = 1.5
"""How far past the measured ceiling an honest kernel may get, since a small output stays in the cache."""
_ARITHMETIC_MARGIN = 1.15
"""The same for arithmetic, whose ceiling is also only a measurement."""


def spread(samples: Sequence[float]) -> float:
    """Returns half the interquartile range."""
    if len(samples) < 2:
        return 0.0
    low, _, high = statistics.quantiles(samples, n=4, method="inclusive")
    return (high - low) / 2


def is_settled(samples: Sequence[float]) -> bool:
    """Returns whether the samples' median is known precisely enough."""
    if len(samples) < FEWEST_SAMPLES:
        return False
    error = _MEDIAN_ERROR_PER_SPREAD * spread(samples) / math.sqrt(len(samples))
    return error <= max(PRECISION * statistics.median(samples), SETTLED_ERROR_US)


def measure(
    sample: Callable[[], float], iterations: int | None, cache: str, clock: Callable[[], float] = time.perf_counter
) -> Timing:
    """Returns the timing from `iterations` samples or, if that is None, from enough samples to settle.

    The first launch only warms up, unless it alone takes all the time for sampling.
    """
    start = clock()
    first = sample()
    if iterations is None and first > SAMPLING_SECONDS * 1e6:
        samples = [first]
    else:
        samples = []
        start = clock()
    while len(samples) < (iterations or MOST_SAMPLES):
        if iterations is None and samples and (is_settled(samples) or clock() - start > SAMPLING_SECONDS):
            break
        samples.append(sample())
    median = max(statistics.median(samples), _SHORTEST_US)
    wall_us = (clock() - start) / len(samples) * 1e6
    return Timing(median, spread(samples) / median, len(samples), is_settled(samples), cache, wall_us)


def doubts(timing: Timing, cost: Cost, throttled_by: str) -> tuple[str, ...]:
    """Returns a sentence for each reason why the timing may mislead."""
    found = []
    if not timing.settled and timing.cache != "emulated":
        if timing.samples < FEWEST_SAMPLES:
            why = f"that takes at least {FEWEST_SAMPLES}, not {timing.samples}"
        else:
            why = f"their spread is {timing.spread:.1%} after {timing.samples}"
        found.append(f"the samples did not settle: {why}")
    if throttled_by:
        found.append(f"the clocks were held down by {throttled_by}")
    gb_per_s = cost.bytes / timing.median_us / 1e3
    if timing.peak_gb_per_s and gb_per_s > _BANDWIDTH_MARGIN * timing.peak_gb_per_s:
        why = "the data stayed in the cache" if timing.cache == "warm" else "the kernel cannot be moving all its data"
        found.append(f"{gb_per_s:,.0f} GB/s is above what the memory can do ({timing.peak_gb_per_s:,.0f}): {why}")
    tflops = cost.flops / timing.median_us / 1e6
    if timing.peak_tflops and tflops > _ARITHMETIC_MARGIN * timing.peak_tflops:
        found.append(
            f"{tflops:,.0f} TFLOP/s is above what the hardware can do in this type ({timing.peak_tflops:,.0f})"
        )
    return tuple(found)
