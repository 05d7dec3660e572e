"""Running a PyTorch reference inside a derivation, and seeing each call before PyTorch's dispatcher does."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils._pytree import tree_leaves

from ..refs.derived import NoRuleError
from ..refs.derived.bounded import Bounded
from ..refs.derived.numbers import Number
from ..refs.dtypes import DType
from .operations import NoOperationError, Operations
from .plain import on_the_host
from .tensors import Traced, float_type, has_certain_integers, new_tensor, twin_of, unrounded, values_of

_FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray)
_AUTOGRAD = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)


def call_with_bounds(
    reference: Callable[..., Mapping[str, Any]],
    inputs: Sequence[tuple[Any, DType]],
    output_types: Mapping[str, DType],
) -> dict[str, Any]:
    """Returns each output of a reference as the array that a NumPy reference would have returned.

    It is for use inside a derivation. Each input is the array that a NumPy reference would get, with its tensor's type.
    """
    operations = Operations()
    # With no autograd in the way, an operation such as `softmax` or `linear` arrives whole.
    with torch.inference_mode():
        tensors = [None if values is None else _input(values, dtype) for values, dtype in inputs]
        with operations, _Calls(operations):
            returned = reference(*tensors)
        return {name: _output(returned[name], dtype) for name, dtype in output_types.items()}


def _input(values: Any, dtype: DType) -> Traced:
    twin = torch.zeros(values.shape, dtype=getattr(torch, dtype.storage))
    if isinstance(values, Bounded):
        return new_tensor(twin, values)
    twin.numpy()[...] = values
    return new_tensor(twin)


def _output(tensor: Any, dtype: DType) -> Any:
    if not isinstance(tensor, torch.Tensor):
        return tensor
    if has_certain_integers(tensor):
        return twin_of(tensor).numpy()
    if tensor.is_floating_point() and float_type(tensor.dtype) == dtype:
        return unrounded(tensor)  # Judging allows for this rounding.
    return values_of(tensor)


class _Calls(TorchFunctionMode):  # type: ignore[misc]
    """Keeps what the dispatcher would drop or round: the problem's numbers, constants, and the name that was called."""

    def __init__(self, operations: Operations) -> None:
        super().__init__()
        self._operations = operations

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        function, arguments, options = on_the_host(function, arguments, options or {})
        given = tree_leaves((arguments, options))
        self._operations.numbers = {float(each): each for each in given if isinstance(each, Number)}
        try:
            target = options.pop("out", None)
            result = _call(function, arguments, options)
            return result if target is None else _stored(result, target)
        except NoOperationError as error:
            raise NoRuleError(f"{_name_of(function)} ({error.name})", error.advice) from None
        except NoRuleError as error:
            raise NoRuleError(error.name, error.advice.replace("np.where", "torch.where")) from None


def _name_of(function: Any) -> str:
    return resolve_name(function) or getattr(function, "__name__", str(function))


def _call(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if function in _AUTOGRAD:
        raise NoRuleError("autograd", "write the gradient's formula, or give the operator an `accuracy`")
    if function == torch.Tensor.data.__set__:
        raise NoRuleError("an assignment to .data", "use copy_")
    if function in _FROM_DATA and arguments and not isinstance(arguments[0], torch.Tensor):
        return _from_data(arguments[0], options.get("dtype"))
    if function is torch.Tensor.new_tensor and len(arguments) == 2:
        return _from_data(arguments[1], options.get("dtype") or arguments[0].dtype)
    if function is torch.Tensor.__setitem__ and isinstance(arguments[2], int | float):
        tensor, index, number = arguments
        return function(tensor, index, torch.full((), number, dtype=tensor.dtype))
    if function is torch.Tensor.__rtruediv__ and type(arguments[1]) in (int, float) and arguments[1] == 1:
        return arguments[0].reciprocal()  # PyTorch would also multiply that by 1.
    return function(*arguments, **options)


def _from_data(data: Any, dtype: torch.dtype | None) -> torch.Tensor:
    """Returns `torch.tensor(data, dtype=dtype)`, for which PyTorch would round the numbers before we saw them."""
    if isinstance(data, torch.Tensor):
        return data.to(dtype or data.dtype, copy=True)
    if isinstance(data, Bounded):  # A table that NumPy's functions have made.
        with torch._C._DisableTorchDispatch():
            table = new_tensor(torch.zeros(data.shape, dtype=getattr(torch, data.dtype.name)), data)
        return table.to(dtype or table.dtype)
    if isinstance(data, Number):
        return torch.full((), data, dtype=dtype)
    if isinstance(data, list | tuple) and any(isinstance(each, torch.Tensor | Number) for each in tree_leaves(data)):
        return torch.stack([_from_data(each, dtype) for each in data])
    if np.asarray(data).dtype != np.float64:
        return torch.tensor(data, dtype=dtype)
    natural = torch.float64 if isinstance(data, np.ndarray | np.generic) else torch.get_default_dtype()
    return torch.tensor(data, dtype=torch.float64).to(dtype or natural)


def _stored(result: Any, target: Any) -> Any:
    """Writes a result to what was given as `out=`, and returns that."""
    if not isinstance(target, torch.Tensor):
        return tuple(_stored(each, place) for each, place in zip(result, target, strict=True))
    if target.shape != result.shape:
        raise NoRuleError("`out=` with a tensor of another shape", f"the result has the shape {tuple(result.shape)}")
    return target.copy_(result)
