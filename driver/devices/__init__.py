"""Compile, allocate, copy, launch, wait. Knows no operator, and imports a back end only when it is wanted."""

import functools
from dataclasses import replace

from ..core.plan import Program
from ..core.target import Target, cpu_target
from .base import Device
from .gpu.device import Gpu
from .gpu.runtime import Resources, Runtime, build

BACKENDS = ("hip", "cuda", "cpu")
"""In the order that `--device auto` tries them."""


def discover(backend: str) -> list[Target]:
    """Returns the back end's devices. Raises UnavailableError with the reason if it has none."""
    if backend == "cpu":
        from .cpu.host_compiler import emulator_under_way, host_compiler, processor_name

        emulator_under_way()
        return [cpu_target(model=processor_name(), compiler=host_compiler().version)]
    return _runtime(backend).targets()


@functools.cache
def open_device(target: Target) -> Device:
    """Returns the device. A process opens each target once."""
    if target.is_gpu:
        return Gpu(_runtime(target.backend), target)
    from .cpu.device import Cpu

    return Cpu(target)


def with_installed_compiler(target: Target) -> Target:
    """Returns the GPU target with its compiler's name and version. Raises UnavailableError if there is no compiler."""
    runtime = _runtime(target.backend)
    return replace(target, compiler=runtime.compiler(), toolkit=runtime.toolkit())


def inspect_program(request: tuple[Program, Target, bool]) -> list[Resources]:
    """Compiles a program for a GPU that need not be here, and returns what each of its entries needs.

    The request's flag asks for each entry's assembly too.
    """
    program, target, assembly = request
    runtime = _runtime(target.backend)
    compiled = build(runtime, program, target)
    return [runtime.resources(compiled, symbol, target, assembly=assembly) for symbol in compiled.symbols]


def _runtime(backend: str) -> Runtime:
    if backend == "hip":
        from .gpu.hip import HipRuntime

        return HipRuntime()
    from .gpu.cuda import CudaRuntime

    return CudaRuntime()
