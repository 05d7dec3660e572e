"""What a function is called in. There is one kind for GPUs and one for the emulator."""

import contextlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ...core.buffer import Extent
from ...core.observation import Finding, Observation, Verdict
from ...core.plan import Conditions

_COMPILE_SECONDS = 600
UNJOINED = Finding(
    Verdict.RACE,
    "it returns while it has work on another stream, which its caller's stream does not wait for",
    ("End with torch.cuda.current_stream().wait_stream(stream).",),
)


@dataclass
class Occasion:
    """One call: its conditions, and what is seen of it."""

    conditions: Conditions
    extents: Sequence[Extent]
    kernel_seconds: float
    python_seconds: float
    """How long its kernels, and how long its own code, may take."""
    turn: int | None
    """For autotuned kernels. With None they are really tuned."""
    is_judged: bool = True
    """False for the call that warms up a timing, whose allocations need no poison."""
    has_launched: bool = False
    """It has launched a Triton kernel."""
    remarks: list[str] = field(default_factory=list)


class Surroundings(ABC):
    @abstractmethod
    def loading(self, *, with_triton: bool) -> contextlib.AbstractContextManager[None]:
        """Returns the context in which a function's file is run."""

    @abstractmethod
    def memory(self, extent: Extent) -> torch.Tensor:
        """Returns a buffer's own bytes, not a copy."""

    @abstractmethod
    def run(self, work: Callable[[], Any], occasion: Occasion) -> tuple[Any, Observation]:
        """Returns what the work does, once the device has finished. Raises KernelFailure, or the work's exception."""

    @abstractmethod
    def time(self, work: Callable[[], Any], occasion: Occasion, *, cold: bool) -> tuple[Any, float]:
        """Does as `run`, and returns the microseconds too."""

    @abstractmethod
    def wait(self) -> None:
        """Waits for our own work with tensors."""


@contextlib.contextmanager
def watched(occasion: Occasion, launch: Callable[..., None]) -> Iterator[None]:
    """Limits the time of the function's own code, and has `launch` called for each of its Triton kernels."""

    @contextlib.contextmanager
    def compiling() -> Iterator[None]:
        occasion.conditions.expect_silence(_COMPILE_SECONDS)
        try:
            yield
        finally:
            occasion.conditions.expect_silence(occasion.python_seconds)

    occasion.conditions.expect_silence(occasion.python_seconds)
    if "triton" not in sys.modules:
        yield
        return
    from . import triton_hooks

    tuning = triton_hooks.Tuning(occasion.turn)
    try:
        with triton_hooks.watching(launch, compiling), tuning.applied():
            yield
    finally:
        occasion.remarks += [f"The autotuned {name} had {config}." for name, config in tuning.chosen.items()]
