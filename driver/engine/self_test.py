"""A first look at a device: each thing that the driver relies on, tried once."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..core.case import KernelFile, Options
from ..core.errors import DriverError, Exit
from ..core.operator import Operator
from ..core.paths import KERNELS
from ..core.result import Result, Verdict
from ..core.target import Target
from ..ops.gemm import Gemm
from ..ops.getitem import Getitem
from ..ops.softmax import Softmax
from ..ops.transpose import Transpose
from ..refs.dtypes import F16
from .plan.selection import Selection, solution
from .pool.runner import Runner
from .pool.worker import WorkerLost
from .run.bench import device_for

_SMALL = Transpose(rows=8, cols=12)
_PROBLEMS = (
    Gemm(m=70, n=90, k=50),
    Gemm(dtype=F16, m=136, n=200, k=72),
    Transpose(n=2, c=70, h=9, w=14),
    Softmax(outer=30, length=1000),
    Softmax(direction="backward", n=2, c=19, h=5, w=8),
    Getitem(rows=300, width=40, dx_rows=50),
)


@dataclass(frozen=True)
class Outcome:
    test: str
    passed: bool | None
    """None if the device cannot do it, and the driver does without."""
    note: str
    seconds: float = 0.0


def launch_once(runner: Runner, target: Target) -> Result:
    return _run(runner, target, _SMALL, Options(time=False), solution(Transpose, "transpose_plain"))


def self_test(runner: Runner, target: Target) -> Iterator[Outcome]:
    granule = 0

    def copies() -> tuple[bool, str]:
        nonlocal granule
        is_same, granule = runner.call(_copy_around, target, target.name)
        return is_same, "to the device, within it and back"

    def guard(side: str, stray: int) -> tuple[bool | None, str]:
        if not granule:
            return None, "no virtual memory here, so only stray writes are seen"
        file = KernelFile(KERNELS / "self_test.hip", header=(f"bind: stray = {stray}",))
        result = _run(runner, target, _SMALL, Options(("positions",), page_align=side, time=False), file)
        return result.verdict is Verdict.FAULT, result.reason or "a read outside a buffer went unseen"

    def timing() -> tuple[bool, str]:
        result = _run(runner, target, Transpose(rows=512, cols=512), Options(iterations=10))
        if result.timing is None:
            return _passes(result)
        ceiling = f"; a copy moves {result.timing.peak_gb_per_s:,.0f} GB/s" if result.timing.peak_gb_per_s else ""
        return result.timing.median_us > 0.1, f"{result.timing.median_us:,.1f} µs to transpose 1 MiB{ceiling}"

    tests: dict[str, Callable[[], tuple[bool | None, str]]] = {
        "copies": copies,
        "launch": lambda: _passes(launch_once(runner, target)),
        "guard page at the end": partial(guard, "end", 8 * 12),
        "guard page at the front": partial(guard, "front", -1),
        "recovery from a fault": lambda: _passes(launch_once(runner, target)),
        "timing": timing,
    }
    tests |= {each.form_text(): partial(_verifies, runner, target, each) for each in _PROBLEMS}
    for name, test in tests.items():
        start = time.monotonic()
        try:
            outcome = Outcome(name, *test())
        except (DriverError, WorkerLost) as error:
            if getattr(error, "exit", None) is Exit.BUG:
                raise
            outcome = Outcome(name, False, str(error) or "the worker died")
        yield replace(outcome, seconds=time.monotonic() - start)


def _verifies(runner: Runner, target: Target, problem: Operator) -> tuple[bool, str]:
    return _passes(_run(runner, target, problem, Options(time=False)))


def _passes(result: Result) -> tuple[bool, str]:
    return result.verdict is Verdict.PASS, ": ".join(filter(None, [result.case.kernel_name, result.reason]))


def _run(runner: Runner, target: Target, problem: Operator, options: Options, file: KernelFile | None = None) -> Result:
    selection = Selection(type(problem), [target], [file] if file else [], builtin="" if file else "best")
    (case,), _ = selection.cases(problem.fields(), options)
    return runner.run(case)


def _copy_around(target: Target) -> tuple[bool, int]:
    """In the worker. Also returns the size of the device's pages."""
    device = device_for(target)
    sent = np.random.default_rng(0).integers(256, size=2**20 + 3, dtype=np.uint8)
    received = np.zeros_like(sent)
    first, second = device.allocate(sent.nbytes), device.allocate(sent.nbytes)
    device.write(first, sent)
    device.copy(second, first, sent.nbytes)
    device.read(second, received)
    device.release()
    return bool(np.array_equal(sent, received)), device.granule
