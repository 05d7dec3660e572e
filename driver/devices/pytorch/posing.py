"""Making PyTorch seem to have a GPU where it has none.

A function that asks `x.is_cuda` must take the path that it takes on a GPU, or its kernels would go unchecked.
"""

import contextlib
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

from ...core.target import PROCESSOR_THREADS, Target
from . import streams
from .streams import Stream

GPU = torch.device("cuda", 0)

_ANSWERS: dict[Any, Any] = {
    torch.Tensor.is_cuda.__get__: True,
    torch.Tensor.is_cpu.__get__: False,
    torch.Tensor.is_meta.__get__: False,
    torch.Tensor.device.__get__: GPU,
    torch.Tensor.get_device: 0,
}
_ALLOCATIONS = frozenset({"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"})
_READS = frozenset({"item", "tolist", "cpu", "numpy", "__bool__", "__int__", "__float__"})
"""These wait for the current stream."""
_MEMORY_BYTES = 80 * 2**30
_L2_BYTES = 50 * 2**20
_REGISTERS = 2**16


class Pose(TorchFunctionMode):  # type: ignore[misc]
    """Within `posing`, tensors on the `backing` device say that they are on the GPU, and that is where its own go."""

    def __init__(self, backing: str, poison: int | None = None) -> None:
        """`poison` is the byte that fills what `torch.empty` returns."""
        super().__init__()
        self._backing = torch.device(backing)
        self._poison = poison
        self.has_computed = False
        """One of PyTorch's own operations has written to a tensor."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in _ANSWERS and args[0].device == self._backing:
            return _ANSWERS[func]
        name = getattr(func, "__name__", "")
        if name == "cuda":
            return args[0].to(self._backing)
        if name in ("pin_memory", "record_stream"):
            return args[0]
        if name == "to":
            args = (args[0], *map(self._real_device, args[1:]))
        if "device" in kwargs:
            kwargs["device"] = self._real_device(kwargs["device"])
        kwargs.pop("pin_memory", None)

        result = self.operate(func, args, kwargs)
        if name in _READS:
            Stream.current.synchronize()
            return result.clone() if name == "cpu" else result
        if name in _ALLOCATIONS:
            if self._poison is not None:
                result.untyped_storage().fill_(self._poison)
        elif _writes(name, args, kwargs, result):
            self.has_computed = True
            Stream.current.add_work()
        return result

    def operate(self, func: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        return func(*args, **kwargs)

    def _real_device(self, value: Any) -> Any:
        is_named = isinstance(value, str | torch.device) and torch.device(value).type == "cuda"
        return self._backing if is_named or type(value) is int else value


def _writes(name: str, args: Any, kwargs: Any, result: Any) -> bool:
    """Returns whether an operation would have launched a kernel, and does not just make a view or give an answer."""
    if name == "__setitem__" or "out" in kwargs:
        return True
    first = result[0] if isinstance(result, tuple | list) and result else result
    if not isinstance(first, torch.Tensor) or name in ("__get__", "detach", "requires_grad_"):
        return False
    is_in_place = name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
    return is_in_place or not (first._is_view() or any(first is each for each in args))


@contextlib.contextmanager
def posing(pose: Pose, target: Target) -> Iterator[None]:
    """Answers for `torch.cuda` as that GPU would. torch.compile leaves its function as it is."""
    properties = _properties(target)
    run_backward = torch.autograd._engine_run_backward

    def posed_backward(*arguments: Any, **options: Any) -> Any:
        with pose:  # PyTorch suspends a mode inside each call, and so inside `backward`.
            return run_backward(*arguments, **options)

    def uncompiled(function: Any = None, **options: Any) -> Any:
        return function or uncompiled

    cuda: dict[str, Any] = {
        "is_available": _always(True),
        "is_bf16_supported": _always(True),
        "is_current_stream_capturing": _always(False),
        "device_count": _always(1),
        "current_device": _always(0),
        "set_device": _always(None),
        "device": _always(contextlib.nullcontext()),
        "device_of": _always(contextlib.nullcontext()),
        "get_device_properties": _always(properties),
        "get_device_capability": _always((properties.major, properties.minor)),
        "get_device_name": _always(properties.name),
        "current_stream": lambda device=None: Stream.current,
        "default_stream": _always(Stream.caller),
        "set_stream": streams.set_stream,
        "stream": streams.on_stream,
        "synchronize": streams.synchronize,
        "Stream": Stream,
        "Event": streams.Event,
    }
    with (
        mock.patch.multiple(torch.cuda, **cuda),
        mock.patch.object(torch, "compile", uncompiled),
        mock.patch.object(torch.autograd, "_engine_run_backward", posed_backward),
        pose,
    ):
        yield


def _always(answer: Any) -> Callable[..., Any]:
    return lambda *arguments, **options: answer


def _properties(target: Target) -> SimpleNamespace:
    return SimpleNamespace(
        name=target.model if target.is_gpu else f"emulated {target.arch}",
        gcnArchName=target.arch,
        major=target.sm // 10,
        minor=target.sm % 10,
        multi_processor_count=target.processors,
        max_threads_per_multi_processor=PROCESSOR_THREADS,
        regs_per_multiprocessor=_REGISTERS,
        shared_memory_per_block_optin=target.shared_limit,
        shared_memory_per_multiprocessor=target.shared_limit,
        total_memory=target.memory or _MEMORY_BYTES,
        L2_cache_size=_L2_BYTES,
        warp_size=target.wave,
    )
