"""Compiling the Triton kernels of one call for a GPU that need not be here. This module imports PyTorch and Triton."""

import contextlib
import io
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import triton

from ...core.plan import Build, Program
from ...core.target import Target
from . import streams, tensors, triton_hooks
from .call import Call
from .posing import Pose, posing


def builds_of(load: Callable[[], Callable[..., Any]], call: Call, gpu: Target) -> list[Build]:
    """Returns each kernel that the call launches, in each autotuned configuration. Its tensors have no memory."""
    builds: dict[str, Build] = {}
    reports: list[str] = []

    @contextlib.contextmanager
    def compiling() -> Iterator[None]:
        with contextlib.redirect_stdout(io.StringIO()) as printed, torch._C.DisableTorchFunction():
            yield
        reports.append(printed.getvalue())

    def launch(kernel: Any, own_launcher: Any, *arguments: Any) -> None:
        if kernel.hash not in builds:
            report = next((each for each in reversed(reports) if f"for {kernel.name}\n" in each), "")
            program = Program(kernel.name, "", (kernel.name,), binary=kernel.kernel, report=report)
            builds[kernel.hash] = Build(program, kernel.metadata.shared)

    triton_hooks.pose_as(gpu)
    given = {view: tensors.without_memory(view) for view in call.views}
    with (
        triton.knobs.compilation.scope(),
        triton.knobs.nvidia.scope(),
        posing(Pose("meta"), gpu),
        triton_hooks.watching(launch, compiling),
    ):
        triton.knobs.compilation.always_compile = True  # From the cache would come no report of registers.
        triton.knobs.nvidia.dump_ptxas_log = True
        function = load()
        for turn in itertools.count():
            tuning = triton_hooks.Tuning(turn)
            with tuning.applied():
                call.make(function, given)
            streams.finish()
            if turn + 1 >= tuning.most_configurations:
                break
    return list(builds.values())
