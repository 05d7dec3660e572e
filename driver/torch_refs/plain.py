"""Running a user's PyTorch method on ordinary tensors, in float64 even where it asks for a narrower type."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from ..refs.declared import Rounding
from ..refs.dtypes import BY_NAME, Array

_WIDER = {torch.float32: torch.float64, torch.complex64: torch.complex128}
_CASTS = {torch.Tensor.float: torch.float32, torch.Tensor.half: torch.half, torch.Tensor.bfloat16: torch.bfloat16}


def call_on_tensors(method: Callable[..., Any], *arguments: Any) -> Any:
    """Returns what a method returns, with an array for each tensor. It gets a tensor for each array."""
    given = [_as_tensors(each) for each in arguments]
    with _InFloat64():
        returned = method(*given)
    return _as_arrays(returned)


def _as_tensors(argument: Any) -> Any:
    if isinstance(argument, Rounding):
        return _RoundingOfTensors(argument.u, argument.tiny)
    return tree_map_only(np.ndarray, torch.from_numpy, argument)


def _as_arrays(returned: Any) -> Any:
    if isinstance(returned, Mapping):
        return {name: _as_arrays(each) for name, each in returned.items()}
    if isinstance(returned, tuple | list):
        return [_as_arrays(each) for each in returned]
    return _widened(returned).numpy(force=True) if isinstance(returned, torch.Tensor) else returned


class _RoundingOfTensors(Rounding):
    def sum(self, terms: Any, axis: int | tuple[int, ...] | None = -1, *, keepdims: bool = False) -> Any:
        return torch.as_tensor(super().sum(_as_arrays(terms), axis, keepdims=keepdims))

    def matmul(self, a: Any, b: Any) -> Any:
        return torch.as_tensor(super().matmul(_as_arrays(a), _as_arrays(b)))


def on_the_host(
    function: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """Returns the same call with the CPU for any device that it names, as code that was written for a GPU does."""
    options = {name: "cpu" if name == "device" else option for name, option in options.items()}
    if function is torch.Tensor.cuda:
        return torch.Tensor.cpu, arguments[:1], {}
    if function is torch.Tensor.to:
        arguments = tuple("cpu" if isinstance(each, str | torch.device) else each for each in arguments)
    return function, arguments, options


def _is_narrow(dtype: Any) -> bool:
    return isinstance(dtype, torch.dtype) and (dtype in _WIDER or (dtype.is_floating_point and dtype != torch.float64))


def _widened(argument: Any) -> Any:
    """Returns a narrow type, or a tensor of one, in 64 bits. Anything else is returned as it is."""
    if _is_narrow(argument):
        return _WIDER.get(argument, torch.float64)
    if isinstance(argument, torch.Tensor) and _is_narrow(argument.dtype):
        return argument.to(_widened(argument.dtype))
    return argument


def _is_integer_tensor(argument: Any) -> bool:
    return isinstance(argument, torch.Tensor) and not (argument.is_floating_point() or argument.is_complex())


class _InFloat64(TorchFunctionMode):  # type: ignore[misc]
    """Keeps float32 out of a reference: `x.float()` is meant to widen. PyTorch's default type is not for one thread."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        function, arguments, options = on_the_host(function, arguments, options or {})
        if function in _CASTS:
            function, arguments = torch.Tensor.to, (*arguments, _CASTS[function])
        given = tree_leaves((arguments, options))
        if function is torch.Tensor.view and any(isinstance(each, torch.dtype) for each in given):
            return _view_of_bits(arguments[0], next(each for each in given if isinstance(each, torch.dtype)))
        if getattr(function, "__name__", "") == "__get__":  # An attribute, such as `grad`.
            return function(*arguments, **options)

        arguments, options = tree_map(_widened, (arguments, options))
        result = function(*arguments, **options)
        if function in (torch.Tensor.to, torch.Tensor.type):
            narrow = next((each for each in given if _is_narrow(each) and each not in _WIDER), None)
            return result if narrow is None else _rounded(result, narrow)
        if not (isinstance(result, torch.Tensor) and result.dtype in _WIDER):
            return result
        # The call has taken the default type: it makes a new tensor, or real numbers of integers.
        if not any(isinstance(each, torch.Tensor) for each in given):
            return function(*arguments, **{**options, "dtype": _WIDER[result.dtype]})
        if function is torch.where and len(arguments) == 3:
            return function(arguments[0], *(torch.as_tensor(each, dtype=torch.float64) for each in arguments[1:]))
        arguments = tree_map(lambda each: each.double() if _is_integer_tensor(each) else each, arguments)
        return _widened(function(*arguments, **options))


def _rounded(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Returns float64 values after one rounding to a narrow type. A cast would round them to float32 first."""
    narrow = BY_NAME.get(str(dtype).removeprefix("torch."))
    if narrow is None or tensor.requires_grad:
        return tensor.to(dtype).double()
    values: Array = np.asarray(narrow.round(tensor.numpy()))
    return torch.from_numpy(values)


def _view_of_bits(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    if tensor.is_floating_point() and dtype.itemsize != tensor.dtype.itemsize:
        raise TypeError(f"the tensor is in float64 here, so its bits cannot be viewed as {dtype}")
    return _widened(tensor.view(dtype))
