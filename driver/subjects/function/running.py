"""Calling a function in the worker. This module imports PyTorch."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import torch

from ...core.errors import DriverError, NoMemoryError, PluginError, UnsupportedError
from ...core.interface import Number
from ...core.observation import Finding, KernelFailure, Observation, Verdict
from ...core.operator import Operator
from ...core.plan import Conditions, DeviceTensor, Runnable
from ...core.python_function import PythonFunction
from ...core.returned import Returned, expected
from ...core.target import Target
from ...devices.pytorch import tensors as torch_tensors
from ...devices.pytorch.call import has_triton
from ...devices.pytorch.emulated import Emulated, Unposed
from ...devices.pytorch.endings import ending
from ...devices.pytorch.on_gpu import OnGpu
from ...devices.pytorch.surroundings import Occasion, Surroundings
from ...plugins.functions import load_function
from ..programs import GRACE_SECONDS, default_timeout
from .plan import FunctionPlan, Result

_PYTHON_SECONDS = 120
"""Without --timeout, for the function's own code. Its first call may import or build a great deal."""
_IMPORT_SECONDS = 5
"""Beyond --timeout. PyTorch imports parts of itself when they are first used."""
_HOW_TO_REFUSE = "If it is meant to refuse this problem, add a 'requires' line to its header, or raise ValueError."


@dataclass(eq=False)
class _Loaded:
    """A function whose file has been run. Its global variables outlive a case, as in the user's own process."""

    function: Callable[..., Any]
    has_run: bool = False
    has_returned: bool = False


@cache
def _on_gpu(target: Target) -> OnGpu:
    return OnGpu(target)


def _surroundings(plan: FunctionPlan, target: Target, sanitize: bool) -> Surroundings:
    if target.is_gpu:
        return _on_gpu(target)
    return (Unposed if plan.is_solution else Emulated)(target, sanitize=sanitize)


def _load(function: PythonFunction, surroundings: Surroundings) -> Callable[..., Any]:
    with surroundings.loading(with_triton=has_triton()):
        return load_function(function)


@lru_cache(32)
def _slot(function: PythonFunction, target: Target) -> list[_Loaded]:
    """Holds the function, once it is loaded."""
    return []


class FunctionCalls(Runnable):
    def __init__(self, plan: FunctionPlan, problem: Operator, target: Target, *, sanitize: bool) -> None:
        self._plan = plan
        self._target = target
        self._surroundings = _surroundings(plan, target, sanitize)
        self._default_timeout = default_timeout(plan, problem, target, sanitize)
        self._is_tuned = False
        slot = _slot(plan.function, target)
        if not slot:
            slot.append(_Loaded(_load(plan.function, self._surroundings)))
        self._loaded = slot[0]

    def run(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions) -> Observation:
        occasion = self._occasion(tensors, conditions, self._plan.call.turn)
        work, memory = self._prepare(tensors)
        with self._judging_exceptions(occasion):
            returned, observation = self._surroundings.run(work, occasion)
            self._deliver(returned, memory, occasion)
        return replace(observation, remarks=self._remarks(occasion))

    def time(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions, *, cold: bool) -> float:
        """On a GPU the autotuner really tunes, in a call before the first that is timed."""
        occasion = self._occasion(tensors, conditions, None if self._target.is_gpu else self._plan.call.turn)
        with self._judging_exceptions(occasion):
            if self._target.is_gpu and not self._is_tuned:
                self._is_tuned = True
                self._surroundings.run(self._prepare(tensors)[0], replace(occasion, is_judged=False))
            work, memory = self._prepare(tensors)
            returned, microseconds = self._surroundings.time(work, occasion, cold=cold)
            self._deliver(returned, memory, occasion)
        return microseconds

    def received_scalars(self) -> Mapping[str, Number]:
        return dict(self._plan.received)

    @property
    def is_fresh(self) -> bool:
        return not self._loaded.has_run

    def reset(self) -> None:
        if self._loaded.has_run:
            with contextlib.suppress(PluginError):  # A file that registers an operator with PyTorch runs only once.
                self._loaded.function = _load(self._plan.function, self._surroundings)
            self._loaded.has_run = False

    def _occasion(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions, turn: int | None) -> Occasion:
        kernel_seconds = conditions.timeout or self._default_timeout
        python_seconds = kernel_seconds + (_IMPORT_SECONDS if conditions.timeout else _PYTHON_SECONDS)
        if self._target.is_gpu:
            python_seconds += GRACE_SECONDS
        return Occasion(conditions, [each.extent for each in tensors.values()], kernel_seconds, python_seconds, turn)

    def _prepare(self, tensors: Mapping[str, DeviceTensor]) -> tuple[Callable[[], Any], dict[str, torch.Tensor]]:
        """Returns the call, ready to be made, and the bytes of each buffer."""
        call = self._plan.call
        memory = {name: self._surroundings.memory(tensors[name].extent) for name in set(self._plan.bound_buffers())}
        given = {view: torch_tensors.viewed(memory[view.buffer], view) for view in call.views}
        self._loaded.has_run = True
        return lambda: call.make(self._loaded.function, given), memory

    @contextlib.contextmanager
    def _judging_exceptions(self, occasion: Occasion) -> Iterator[None]:
        try:
            yield
        except KernelFailure as failure:
            raise KernelFailure(failure.finding.with_details(*self._remarks(occasion)), failure.coverage) from None
        except DriverError:
            raise
        except (MemoryError, torch.OutOfMemoryError):
            raise NoMemoryError(f"{self._plan.function.name} ran out of memory") from None
        except (Exception, SystemExit) as error:
            text, is_refusal = ending(error, has_launched=occasion.has_launched)
            if self._plan.is_solution and isinstance(error, RuntimeError | ValueError):
                raise UnsupportedError(f"PyTorch refuses this problem: {_first_line(error)}") from None
            if is_refusal:
                raise UnsupportedError(f"it refuses this problem: {text}") from None
            if not (self._plan.is_known_to_run or self._loaded.has_returned):
                raise PluginError(f"{self._plan.function.name} has not run on any problem: {text}") from None
            if type(error) is RuntimeError and not occasion.has_launched:
                occasion.remarks.append(_HOW_TO_REFUSE)
            raise KernelFailure(Finding(Verdict.FAULT, f"it raises {text}", self._remarks(occasion))) from None

    def _deliver(self, returned: Any, memory: Mapping[str, torch.Tensor], occasion: Occasion) -> None:
        """Puts each tensor that was returned in the place of its output."""
        self._loaded.has_returned = True
        values = torch_tensors.results_of(returned)
        for result in self._plan.results:
            value = values.get(result.position, values.get(result.view.buffer))
            _require_fit(value, result)
            torch_tensors.copy_bits(torch_tensors.viewed(memory[result.view.buffer], result.view), value)
        self._surroundings.wait()

        outputs = [view.buffer for view in self._plan.call.views if view.is_output]
        is_unjudged = not self._plan.results and torch_tensors.is_plain_tensor(returned)
        if is_unjudged and outputs and not any(torch._C._is_alias_of(returned, memory[name]) for name in outputs):
            occasion.remarks.append(
                f"It takes {outputs[0]}, so it must fill that in. The tensor that it returns is not judged, "
                f"unless the header says 'bind: return = {outputs[0]}'."
            )

    def _remarks(self, occasion: Occasion) -> tuple[str, ...]:
        return (*dict.fromkeys(occasion.remarks), *self._plan.hints)


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def _require_fit(value: Any, result: Result) -> None:
    """Raises KernelFailure unless the value is a tensor of the output's shape and type."""
    buffer, axes = result.shown
    if torch_tensors.is_plain_tensor(value):
        returned = Returned(tuple(value.shape), torch_tensors.our_type(value.dtype))
        if returned.fits(buffer, axes):
            return
        given = str(returned)
    else:
        given = "no tensor" if value is None else f"a {type(value).__name__}"
    reason = f"it returns {given} for {buffer.name}, which is {expected(buffer, axes)}"
    raise KernelFailure(Finding(Verdict.WRONG, reason))
