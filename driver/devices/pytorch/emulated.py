"""A function with no GPU: PyTorch's own operations run on CPU tensors, and Triton's kernels on the emulator."""

import contextlib
import mmap
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ...core.buffer import Extent
from ...core.errors import DriverError
from ...core.observation import KernelFailure, Observation
from ...core.target import Target
from .. import open_device
from ..cpu.device import Cpu
from . import streams
from .call import posed_as
from .posing import Pose, posing
from .surroundings import UNJOINED, Occasion, Surroundings, watched


class Emulated(Surroundings):
    def __init__(self, target: Target, *, sanitize: bool) -> None:
        device = open_device(target)
        assert isinstance(device, Cpu)
        self._device = device
        self._gpu = posed_as(target)
        self._sanitize = sanitize
        self._shared: dict[int, int] = {}
        """For each buffer, from its address in this process to that in the emulator."""

    @contextlib.contextmanager
    def loading(self, *, with_triton: bool) -> Iterator[None]:
        if with_triton:
            from . import triton_hooks

            triton_hooks.pose_as(self._gpu)
        with posing(Pose("cpu"), self._gpu):
            yield
        streams.finish()

    def memory(self, extent: Extent) -> torch.Tensor:
        size = extent.buffer.nbytes
        if not size:
            return torch.empty(0, dtype=torch.uint8)
        lead = extent.address % mmap.PAGESIZE
        pages = self._device.share(extent.address - lead, lead + size)
        memory = torch.frombuffer(pages, dtype=torch.uint8, offset=lead)
        self._shared[memory.data_ptr()] = extent.address
        return memory

    def run(self, work: Callable[[], Any], occasion: Occasion) -> tuple[Any, Observation]:
        observations: list[Observation] = []
        troubles: list[Exception] = []

        def launch(kernel: Any, own_launcher: Any, *arguments: Any) -> None:
            from .triton_launches import Emulation

            occasion.has_launched = True
            occasion.conditions.progress(0)  # The emulator keeps its own time.
            streams.Stream.current.add_work()
            try:
                with torch._C.DisableTorchFunction():
                    emulation = Emulation(self._device, self._gpu, occasion, self._shared, sanitize=self._sanitize)
                    observations.append(emulation.run(kernel, arguments))
            except (KernelFailure, DriverError) as trouble:
                troubles.append(trouble)
                raise
            finally:
                occasion.conditions.expect_silence(occasion.python_seconds)

        try:
            with posing(Pose("cpu", occasion.conditions.scratch_poison), self._gpu), watched(occasion, launch):
                returned = work()
        finally:
            self._shared.clear()
            is_joined = streams.finish()
            if troubles:  # The function may have caught it, and gone another way.
                raise troubles[0] from None
        if not is_joined:
            raise KernelFailure(UNJOINED)
        return returned, Observation.of_all(observations)

    def time(self, work: Callable[[], Any], occasion: Occasion, *, cold: bool) -> tuple[Any, float]:
        start = time.perf_counter()
        returned, _ = self.run(work, occasion)
        return returned, (time.perf_counter() - start) * 1e6

    def wait(self) -> None:
        pass


class Unposed(Emulated):
    """For code that is meant to know that its tensors are on the CPU."""

    @contextlib.contextmanager
    def loading(self, *, with_triton: bool) -> Iterator[None]:
        yield

    def run(self, work: Callable[[], Any], occasion: Occasion) -> tuple[Any, Observation]:
        self._shared.clear()
        occasion.conditions.expect_silence(occasion.python_seconds)
        return work(), Observation()
