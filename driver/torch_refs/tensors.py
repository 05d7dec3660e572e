"""The tensor that a reference works on. PyTorch sees its shape, strides and type, and cannot reach its values.

Each has a twin, an ordinary tensor on which PyTorch carries out the same operations. The twin checks the arguments, and
says what shape, strides and type each result has and which results are views. Its floating-point values are never used.

A tensor of a narrow type holds its values unrounded, and `may_round` is applied when arithmetic reads them. So the last
rounding, to the output's type, is allowed once and not twice.
"""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import torch

from ..refs.derived import NoRuleError, may_round
from ..refs.derived.bounded import FLOAT, Bounded
from ..refs.derived.context import current
from ..refs.derived.movement import moved
from ..refs.derived.results import laid_out_like, lift, lift_data
from ..refs.dtypes import BY_NAME, F64, Array, DType

OVERFLOWED = "overflowed"
"""A note on an element that is unknown only because its narrow type may overflow: its radius if it does not."""

_KEEP_TO_PYTORCH = "the rounding errors would be lost; keep to PyTorch's functions"


def type_name(dtype: torch.dtype) -> str:
    """Returns the name that NumPy or ml_dtypes has for a type."""
    return str(dtype).removeprefix("torch.")


def float_type(dtype: torch.dtype) -> DType:
    if type_name(dtype) not in BY_NAME:
        raise NoRuleError(f"a conversion to {dtype}")
    return BY_NAME[type_name(dtype)]


def rounded(operand: Any, dtype: torch.dtype) -> Any:
    """Returns values that a kernel may round to `dtype`, or may not. Their bound is never tighter than it was."""
    if not dtype.is_floating_point or float_type(dtype) == F64:
        return operand
    array, narrow = lift(operand), float_type(dtype)
    if array.facts.exact:
        if np.array_equal(narrow.round(array.value), array.value, equal_nan=True):
            return operand
    elif narrow.precision >= current().rounds_as.precision:
        return operand  # The kernel's values are no wider.
    result = may_round(array, narrow.name)
    result.facts = replace(array.facts, exact=False, whole=result.facts.whole)
    result.notes = dict(array.notes)
    overflows = np.isnan(result.radius) & np.isfinite(array.radius)
    if overflows.any():
        radius = array.radius + narrow.roundoff * array.reach()
        result.notes[OVERFLOWED] = laid_out_like(result.value, np.where(overflows, radius, 0.0))
    return result


def converted(operand: Any, dtype: torch.dtype) -> Bounded:
    """Returns values as a tensor of `dtype` holds them, but for the rounding to a floating-point type."""
    if dtype.is_complex:
        raise NoRuleError("complex numbers", "give the operator an `accuracy`")
    array = lift(operand)
    seen_as = FLOAT if dtype.is_floating_point else np.dtype(type_name(dtype))
    return array if array.dtype == seen_as else array.astype(seen_as)


class Storage:
    """The memory that a tensor and its views share."""

    def __init__(self, twin: torch.Tensor) -> None:
        """`twin` is dense, and starts at the start of its memory."""
        self._order = _memory_order(twin)
        self._twin = twin.permute(self._order)
        self._layout = _layout(twin)
        self.array: Bounded | None = None
        """With its axes in memory's order. None while the twin has the values, as it does for certain integers."""
        self.has_other_types = False
        """Some view takes the bits of these integers for another type's."""

    def read(self, twin: torch.Tensor) -> Bounded:
        """Returns the elements that a view has."""
        if self.array is None:
            return lift(twin.numpy())
        if _layout(twin) == self._layout:
            return np.transpose(self.array, np.argsort(self._order).tolist())  # type: ignore[return-value]
        return moved(self.array, lambda values: _strided(values, twin))

    def write(self, twin: torch.Tensor, values: Any) -> None:
        """Stores a copy of the values in the elements that a view has."""
        array = converted(values, twin.dtype)
        if array.shape != twin.shape:
            raise NoRuleError(f"a result of shape {array.shape}, where PyTorch has {tuple(twin.shape)}")
        if self.has_other_types:
            if not array.is_certain():
                raise NoRuleError("a view of a tensor's bits", "give the operator an `accuracy`")
            twin.numpy()[...] = array.value
            return
        if _layout(twin) == self._layout:
            self.array = np.transpose(array, self._order).copy()  # type: ignore[assignment]
        else:
            if self.array is None:
                self.array = lift(self._twin.numpy()).copy()
            for name in array.notes.keys() - self.array.notes.keys():
                self.array.notes[name] = np.tile(0.0, self.array.shape)
            self.read(twin)[...] = array
        if not twin.dtype.is_floating_point:
            self._update_twin()

    def _update_twin(self) -> None:
        """Gives the twin integers that the elements may be, so that it takes them as indices."""
        assert self.array is not None
        self._twin.numpy()[...] = np.floor(np.nan_to_num(self.array.value))
        if self.array.is_certain():
            self.array = None


def _memory_order(tensor: torch.Tensor) -> list[int]:
    """Returns the axes, the outermost first."""
    if tensor.is_contiguous():
        return list(range(tensor.ndim))
    return sorted(range(tensor.ndim), key=lambda axis: -tensor.stride(axis))


def _layout(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.storage_offset()


def _strided(values: Array, twin: torch.Tensor) -> Array:
    """Returns the view of dense values that has a tensor's shape, strides and offset."""
    if twin.numel() == 0:
        return np.ndarray(twin.shape)
    strides = [stride * values.itemsize for stride in twin.stride()]
    return np.ndarray(twin.shape, values.dtype, values.data, int(twin.storage_offset()) * values.itemsize, strides)


class Traced(torch.Tensor):  # type: ignore[misc]
    """A tensor with no memory of its own, so that whatever does not go through `operations` finds no values."""

    twin: torch.Tensor
    shared: Storage

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, twin: torch.Tensor, shared: Storage) -> "Traced":
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, twin.shape, twin.stride(), twin.storage_offset(), dtype=twin.dtype, device=twin.device
        )
        tensor.twin, tensor.shared = twin, shared
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *arguments: Any, **options: Any) -> NoReturn:
        raise NoRuleError("another thread or a later call", "a reference must use its tensors only while it runs")

    def may_round(self, dtype: str | None) -> torch.Tensor:
        """Is what `hipdriver.may_round` calls."""
        named = current().element if dtype is None else BY_NAME[dtype]
        if self.is_floating_point() and float_type(self.dtype) == named and named != current().rounds_as:
            return self.clone()  # Its type already says so.
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            twin = self.twin.clone() if self.is_floating_point() else self.twin.float()
            return new_tensor(twin, may_round(values_of(self), dtype))

    def __repr__(self) -> str:
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            return f"tensor({unrounded(self)!r}, dtype={self.dtype})"

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __deepcopy__(self, memo: Any) -> torch.Tensor:
        return self.clone()

    # The ways out.

    def tolist(self) -> Any:
        return self._plain(".tolist()").tolist()

    def numpy(self, *, force: bool = False) -> Array:
        if self.is_floating_point():  # Even exact values: NumPy would go on in their narrow type, and hide its errors.
            raise NoRuleError(".numpy() or a NumPy function", _KEEP_TO_PYTORCH)
        values = self._plain(".numpy() or a NumPy function")
        values.flags.writeable = False  # The caller expects a view, but writing to this would change nothing.
        return values

    def _plain(self, through: str) -> Array:
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            return plain_values(self, through)

    def _refuse_memory(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NoRuleError("a tensor's memory", _KEEP_TO_PYTORCH)

    data_ptr = untyped_storage = storage = __dlpack__ = __reduce_ex__ = _refuse_memory


# The functions below call PyTorch on twins, so they are for use where no call is being followed.


def new_tensor(twin: torch.Tensor, values: Any = None) -> Traced:
    """Returns a tensor with a storage of its own. Without `values`, it has the twin's, which must be integers."""
    if twin.storage_offset() or not twin.permute(_memory_order(twin)).is_contiguous():
        twin = twin.clone()
    storage = Storage(twin)
    if values is not None:
        storage.write(twin, values)
    return Traced(twin, storage)


def twin_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.twin if isinstance(tensor, Traced) else tensor.detach().cpu()


def has_certain_integers(tensor: torch.Tensor) -> bool:
    """Returns whether the tensor's twin has its values."""
    if isinstance(tensor, Traced):
        return tensor.shared.array is None
    return not (tensor.is_floating_point() or tensor.is_complex())


def unrounded(tensor: torch.Tensor) -> Bounded:
    """Returns a tensor's values before they are rounded to its type. One from outside the reference is a constant."""
    if isinstance(tensor, Traced):
        return tensor.shared.read(tensor.twin)
    twin = twin_of(tensor)
    return lift_data((twin.double() if twin.is_floating_point() else twin).numpy())


def values_of(tensor: torch.Tensor) -> Bounded:
    """Returns a tensor's values as arithmetic sees them."""
    return rounded(unrounded(tensor), tensor.dtype)


def plain_values(tensor: torch.Tensor, through: str) -> Array:
    """Returns a copy of a tensor's values as an ordinary array. Raises NoRuleError unless they are certain."""
    if has_certain_integers(tensor):
        return twin_of(tensor).numpy().copy()
    if tensor.is_floating_point():
        return values_of(tensor).plain(through, _KEEP_TO_PYTORCH)
    return values_of(tensor).plain(through, "rounding could decide it either way; use torch.where")
