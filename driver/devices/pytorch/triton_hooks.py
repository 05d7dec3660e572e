"""Hooks into Triton: its driver, its compiler, its launches and its autotuner."""

import contextlib
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import CompiledKernel
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime import Autotuner, JITFunction, OutOfResources

from ...core.errors import UnavailableError
from ...core.target import Target
from .posing import GPU

_OLDEST_VERSION = (3, 5)
_REGISTERS = 2**16
_THREAD_REGISTERS = 32
"""Claimed of every kernel, for functions that size a grid by occupancy."""

if tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST_VERSION:
    raise UnavailableError(f"Triton {triton.__version__} is too old: pip install 'hipdriver[triton]'")


class _PosedDriver:
    """Lets Triton compile for a GPU that is not there. `watching` takes over the launches."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self.utils = self

    def get_current_target(self) -> GPUTarget:
        target = self._target
        return (
            GPUTarget("cuda", target.sm, target.wave) if target.sm else GPUTarget("hip", target.base_arch, target.wave)
        )

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        pass

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        return GPU

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {
            "max_shared_mem": self._target.shared_limit,
            "max_num_regs": _REGISTERS,
            "multiprocessor_count": self._target.processors,
            "warpSize": self._target.wave,
        }

    def load_binary(self, name: str, *details: Any) -> tuple[Any, ...]:
        """Returns the module, the function, its registers, its spills, and the most threads in a block."""
        return name, name, _THREAD_REGISTERS, 0, self._target.facts.launch.block_threads

    def unload_module(self, module: Any) -> None:
        pass

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        return _cannot_launch


def _cannot_launch(*arguments: Any) -> None:
    raise RuntimeError("there is no GPU, and a Triton kernel can be launched only while the function is called")


def pose_as(target: Target) -> None:
    """From now on, Triton in this process compiles for that GPU."""
    triton.runtime.driver.set_active(_PosedDriver(target))


@contextlib.contextmanager
def watching(
    launch: Callable[..., None], compiling: Callable[[], contextlib.AbstractContextManager[None]]
) -> Iterator[None]:
    """Has each compilation happen within `compiling`, and `launch` called in the place of each launch.

    `launch` gets the compiled kernel, Triton's own launcher, and that launcher's arguments.
    """
    own_launcher, compile_kernel = CompiledKernel.run.fget, JITFunction._do_compile

    def launcher(kernel: CompiledKernel) -> Callable[..., None]:
        return partial(launch, kernel, own_launcher(kernel))

    def watched_compile(*arguments: Any, **options: Any) -> Any:
        with compiling():
            return compile_kernel(*arguments, **options)

    with (
        mock.patch.object(CompiledKernel, "run", property(launcher)),
        mock.patch.object(JITFunction, "_do_compile", watched_compile),
    ):
        yield


@contextlib.contextmanager
def counting_kernels() -> Iterator[list[JITFunction]]:
    """Yields a list that gets each Triton function that is defined."""
    defined: list[JITFunction] = []
    initialise = JITFunction.__init__

    def counted(function: JITFunction, *arguments: Any, **options: Any) -> None:
        defined.append(function)
        initialise(function, *arguments, **options)

    with mock.patch.object(JITFunction, "__init__", counted):
        yield defined


class Tuning:
    """Chooses an autotuned kernel's configuration by a turn, and not by its speed.

    Any configuration may be the fastest on some GPU, so a battery should meet them all, and a failure should come
    again. The chosen one still has a trial run, as in real tuning, which shows a missing `restore_value`.
    """

    def __init__(self, turn: int | None) -> None:
        """With no turn, the autotuner does its real work."""
        self._turn = turn
        self.chosen: dict[str, str] = {}
        """For each autotuned kernel that has been launched, its configuration in words."""
        self.most_configurations = 1

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        run, prune, bench = Autotuner.run, Autotuner.prune_configs, Autotuner._bench
        settled: set[Autotuner] = set()

        def run_in_turn(tuner: Autotuner, *arguments: Any, **options: Any) -> Any:
            if getattr(tuner, "hipdriver_turn", None) != self._turn:
                tuner.hipdriver_turn = self._turn
                tuner.cache.clear()
            settled.discard(tuner)
            self.most_configurations = max(self.most_configurations, len(tuner.configs))
            try:
                return run(tuner, *arguments, **options)
            finally:
                if len(tuner.configs) > 1 and (config := getattr(tuner, "best_config", None)):
                    self.chosen[tuner.base_fn.__name__] = _in_words(config)

        def rotated(tuner: Autotuner, options: Any) -> list[Any]:
            configs = list(prune(tuner, options))
            first = (self._turn or 0) % max(len(configs), 1)
            return configs[first:] + configs[:first]

        def first_that_fits(tuner: Autotuner, *arguments: Any, config: Any, **options: Any) -> list[float]:
            if tuner in settled:
                return [math.inf] * 3
            tuner.best_config = config
            times = bench(tuner, *arguments, config=config, **options)
            if math.isfinite(times[0]):
                settled.add(tuner)
            return times

        changes: dict[str, Any] = {"run": run_in_turn}
        if self._turn is not None:
            changes |= {"prune_configs": rotated, "_bench": first_that_fits}
            changes |= {"do_bench": property(lambda tuner: _run_once), "check_disk_cache": _without_disk_cache}
        with mock.patch.multiple(Autotuner, **changes):
            yield


def _run_once(launch: Callable[[], None], **options: Any) -> list[float]:
    launch()
    return [0.0] * 3


def _without_disk_cache(tuner: Autotuner, key: Any, configs: Any, tune: Callable[[], None]) -> bool:
    tune()
    return False


def _in_words(config: Any) -> str:
    values = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    return ", ".join(f"{name}={value}" for name, value in values.items())


def root_cause(error: BaseException) -> BaseException:
    """Returns the exception that Triton's compiler has wrapped, or else the error itself."""
    while type(error) is CompilationError and (inner := error.__cause__ or error.__context__):
        error = inner
    return error


def is_limit(error: BaseException) -> bool:
    """Returns whether Triton will not compile or launch a kernel with these constants, as with too large a block."""
    cause = root_cause(error)
    is_refused = isinstance(error, CompilationError) and isinstance(cause, AssertionError | ValueError)
    return is_refused or isinstance(cause, OutOfResources | CompileTimeAssertionFailure)
