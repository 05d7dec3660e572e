"""Between our buffers and PyTorch's tensors."""

from collections.abc import Mapping
from typing import Any

import torch

from ...core.errors import UnsupportedError
from ...refs.dtypes import TENSOR_TYPES, DType
from .call import View

_BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def torch_type(dtype: DType) -> torch.dtype:
    """Raises UnsupportedError for a type that this PyTorch lacks. It names its types as NumPy and ml_dtypes do."""
    if not hasattr(torch, dtype.storage):
        raise UnsupportedError(f"PyTorch {torch.__version__} has no {dtype}")
    return getattr(torch, dtype.storage)


def our_type(dtype: torch.dtype) -> DType:
    """Returns our type. One that no operator has is made up, for messages."""
    name = str(dtype).removeprefix("torch.")
    return next((each for each in TENSOR_TYPES if each.storage == name), DType(name, "int", name))


def viewed(memory: torch.Tensor, view: View) -> torch.Tensor:
    """Returns the tensor, given its buffer's bytes."""
    dtype = torch_type(view.dtype)
    if 0 in view.shape:
        return torch.empty(view.shape, dtype=dtype, device=memory.device)
    return memory.view(dtype).as_strided(view.shape, view.strides)


def without_memory(view: View) -> torch.Tensor:
    return torch.empty_strided(view.shape, view.strides, dtype=torch_type(view.dtype), device="meta")


def copy_bits(destination: torch.Tensor, source: torch.Tensor) -> None:
    """Copies the elements of one type, and changes no NaN on the way."""
    source = source.detach().resolve_conj().resolve_neg().reshape(destination.shape)
    bits = _BITS.get(source.element_size(), source.dtype)
    destination.view(bits).copy_(source.view(bits))


def is_plain_tensor(value: Any) -> bool:
    """Returns False for anything but a tensor that holds its values. A subclass could work them out later."""
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided


def results_of(returned: Any) -> dict[Any, Any]:
    """Returns what a function returned, by position or, for a dictionary, by key."""
    if isinstance(returned, Mapping):
        return dict(returned)
    if isinstance(returned, tuple | list):
        return dict(enumerate(returned))
    return {} if returned is None else {0: returned}
