"""A function on a GPU."""

import contextlib
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch

from ...core.buffer import Extent
from ...core.errors import NoMemoryError, UnavailableError
from ...core.observation import KernelFailure, Observation
from ...core.target import Target
from .. import open_device
from ..gpu.device import Gpu
from .allocator import Allocator
from .surroundings import UNJOINED, Occasion, Surroundings, watched

_DELAY_CYCLES = 2 * 10**7
"""About ten milliseconds, by which another stream starts late."""


class OnGpu(Surroundings):
    """A process has only one, since it replaces PyTorch's allocator."""

    def __init__(self, target: Target) -> None:
        gpu = open_device(target)
        assert isinstance(gpu, Gpu)
        self._gpu = gpu
        is_for_vendor = torch.version.hip if target.backend == "hip" else torch.version.cuda
        if not (is_for_vendor and torch.cuda.is_available()):
            raise UnavailableError(
                f"PyTorch {torch.__version__} cannot use {target.name}. Install a build that can, or use --device cpu"
            )
        self._allocator = Allocator(gpu)
        self._device = torch.device("cuda", target.index)
        torch.cuda.set_device(self._device)
        self._caller = torch.cuda.default_stream()

    def loading(self, *, with_triton: bool) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def memory(self, extent: Extent) -> torch.Tensor:
        if not extent.buffer.nbytes:
            return torch.empty(0, dtype=torch.uint8, device=self._device)
        interface = {"shape": (extent.buffer.nbytes,), "typestr": "|u1", "data": (extent.address, False), "version": 2}
        return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=self._device)

    def run(self, work: Callable[[], Any], occasion: Occasion) -> tuple[Any, Observation]:
        """Other streams start late, so any that the caller's has not waited for is still busy when that is done."""
        with (
            self._calling(occasion, occasion.conditions.scratch_poison if occasion.is_judged else None),
            self._other_streams(lambda: torch.cuda._sleep(_DELAY_CYCLES)) as others,
        ):
            returned = work()
            self._gpu.wait(occasion.kernel_seconds)
            is_joined = all(stream.query() for stream in others)
        if not is_joined:
            raise KernelFailure(UNJOINED)
        return returned, Observation()

    def time(self, work: Callable[[], Any], occasion: Occasion, *, cold: bool) -> tuple[Any, float]:
        """Other streams start after the first event, and the second waits for them."""
        returned = []

        def enqueue() -> None:
            with self._other_streams(lambda: torch.cuda.current_stream().wait_stream(self._caller)) as others:
                returned.append(work())
            for stream in others:
                self._caller.wait_stream(stream)

        instruments = self._gpu.instruments
        with self._calling(occasion, None):
            microseconds = instruments.time(enqueue, cold=cold, timeout=occasion.kernel_seconds)
        return returned[0], microseconds

    def wait(self) -> None:
        torch.cuda.synchronize()

    @contextlib.contextmanager
    def _calling(self, occasion: Occasion, poison: int | None) -> Iterator[None]:
        """Leaves the device idle. A fault outranks an exception, which may only be PyTorch's way of telling of it."""

        def launch(kernel: Any, own_launcher: Callable[..., None], *arguments: Any) -> None:
            occasion.has_launched = True
            own_launcher(*arguments)

        # Trying cuDNN's algorithms asks the allocator a question that PyTorch answers only for its own.
        torch.backends.cudnn.benchmark = False
        torch.cuda.synchronize()
        self._allocator.begin(poison, occasion.conditions.page_align)
        try:
            with watched(occasion, launch):
                yield
        except KernelFailure:
            if isinstance(self._allocator.trouble, NoMemoryError):  # Then it was given a null pointer.
                raise self._allocator.trouble from None
            raise
        except (Exception, SystemExit):
            self._finish(occasion)
            raise
        self._finish(occasion)

    def _finish(self, occasion: Occasion) -> None:
        if isinstance(self._allocator.trouble, NoMemoryError):
            raise self._allocator.trouble
        self._gpu.wait(occasion.kernel_seconds)
        with contextlib.suppress(RuntimeError):  # The next wait says what went wrong.
            torch.cuda.synchronize()
        self._gpu.wait(occasion.kernel_seconds)
        self._allocator.finish()

    @contextlib.contextmanager
    def _other_streams(self, on_first_use: Callable[[], None]) -> Iterator[list[Any]]:
        """Yields a list that gets each stream, other than the caller's, that is made the current one."""
        others: list[Any] = []
        set_stream = torch.cuda.set_stream

        def watched_set_stream(stream: Any) -> None:
            set_stream(stream)
            if stream is not None and stream.cuda_stream not in (each.cuda_stream for each in (self._caller, *others)):
                others.append(stream)
                if not torch.cuda.is_current_stream_capturing():
                    on_first_use()

        try:
            with mock.patch.object(torch.cuda, "set_stream", watched_set_stream):
                yield others
        finally:
            set_stream(self._caller)
