"""A first look at a device: each thing that the driver relies on, tried once."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..core.case import Case
from ..core.definition import define_variant
from ..core.errors import DriverError, Exit
from ..core.fields import size
from ..core.kernel_file import KernelFile
from ..core.observation import Verdict
from ..core.operator import Operator
from ..core.options import Options
from ..core.paths import KERNELS
from ..core.result import Result
from ..core.target import Target
from ..core.tensor import Tensor
from ..devices import open_device
from ..ops import OPERATORS
from ..ops.catalog import BUILT_IN
from ..refs.declared import EXACT
from ..refs.dtypes import Array
from ..subjects.finding import open_subject
from .plan.selection import Selection
from .pool.runner import Runner
from .pool.worker import WorkerLost

Answer: TypeAlias = tuple[bool | None, str]
"""Whether a test passed, and a note."""

_SMALL_COUNT = 96
"""Elements. Their bytes are a multiple of every alignment, so the buffer touches its guard page."""
_TIMED_COUNT = 2**18
_SHORTEST_MICROSECONDS = 0.1
_COPIED_BYTES = 2**20 + 3


class _Copy(Operator):
    """The operator of kernels/self_test.hip. It is not registered, so no user can name it."""

    op = "self_test"
    count = size(_SMALL_COUNT)
    accuracy = EXACT

    def output(self, x: Tensor) -> tuple[int, ...]:
        return x.shape

    def reference(self, x: Array) -> Array:
        return x


define_variant(_Copy, Operator)


@dataclass(frozen=True)
class Outcome:
    test: str
    passed: bool | None
    """None if the device cannot do it, and the driver does without."""
    note: str
    seconds: float


def launch_once(runner: Runner, target: Target) -> Result:
    """Returns the result of a small kernel that is right."""
    return _run_copy(runner, target)


def self_test(runner: Runner, target: Target) -> Iterator[Outcome]:
    tests: dict[str, Callable[[], Answer]] = {
        "copies": partial(_copies, runner, target),
        "launch": partial(_launches, runner, target),
        "guard page at the end": partial(_guards, runner, target, "end", _SMALL_COUNT),
        "guard page at the front": partial(_guards, runner, target, "front", -1),
        "recovery from a fault": partial(_launches, runner, target),
        "timing": partial(_times, runner, target),
    }
    for operator in (OPERATORS[name] for name in BUILT_IN):
        for fields in operator.self_test_fields:
            problem = operator.from_fields(fields)
            tests[problem.form_text()] = partial(_verifies, runner, target, problem)
    for name, test in tests.items():
        start = time.monotonic()
        try:
            passed, note = test()
        except WorkerLost as lost:
            passed, note = False, lost.last_words or "the worker died"
        except DriverError as error:
            if error.exit is Exit.BUG:
                raise
            passed, note = False, str(error)
        yield Outcome(name, passed, note, time.monotonic() - start)


def _copies(runner: Runner, target: Target) -> Answer:
    return runner.call(_copy_around, target, target.name), "to the device, within it and back"


def _launches(runner: Runner, target: Target) -> Answer:
    result = launch_once(runner, target)
    return result.verdict is Verdict.PASS, result.reason


def _guards(runner: Runner, target: Target, page_align: str, stray: int) -> Answer:
    if not runner.call(_has_virtual_memory, target, target.name):
        return None, "no virtual memory here, so only stray writes are seen"
    result = _run_copy(runner, target, stray=stray, page_align=page_align)
    return result.verdict is Verdict.FAULT, result.reason or "a read outside a buffer went unseen"


def _times(runner: Runner, target: Target) -> Answer:
    result = _run_copy(runner, target, count=_TIMED_COUNT, time=True, iterations=10)
    if result.timing is None:
        return False, result.reason
    note = f"{result.timing.median_us:,.1f} µs to copy 1 MiB"
    if result.timing.peak_gb_per_s:
        note += f"; a large copy moves {result.timing.peak_gb_per_s:,.0f} GB/s"
    return result.timing.median_us > _SHORTEST_MICROSECONDS, note


def _verifies(runner: Runner, target: Target, problem: Operator) -> Answer:
    (case,) = Selection.best(type(problem), target).choose(problem.fields(), Options(time=False)).cases
    result = runner.run(case)
    return (
        result.verdict is Verdict.PASS,
        f"{case.subject.name}: {result.reason}" if result.reason else case.subject.name,
    )


def _run_copy(
    runner: Runner, target: Target, *, count: int = _SMALL_COUNT, stray: int = 0, time: bool = False, **options: Any
) -> Result:
    """Returns the result of a copy that also reads x[stray]."""
    file = KernelFile(KERNELS / "self_test.hip", header=(f"bind: stray = {stray}",))
    subject = open_subject(file, _Copy, target)
    return runner.run(Case.of(_Copy(count=count), subject, Options(time=time, **options)))


# What follows runs in a worker.


def _copy_around(target: Target) -> bool:
    """Returns whether bytes come back unchanged."""
    device = open_device(target)
    sent = np.random.default_rng(0).integers(256, size=_COPIED_BYTES, dtype=np.uint8)
    received = np.zeros_like(sent)
    first, second = device.allocate(sent.nbytes), device.allocate(sent.nbytes)
    device.write(first, sent)
    device.copy(second, first, sent.nbytes)
    device.read(second, received)
    device.release()
    return bool(np.array_equal(sent, received))


def _has_virtual_memory(target: Target) -> bool:
    return open_device(target).granule > 0
