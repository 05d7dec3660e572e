"""The pieces of work that a launcher asks of the device. Each has the "file:line" of the call that asked for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...core.plan import Dim3
from ...refs.dtypes import DType
from .addresses import Data, Pointer


@dataclass(frozen=True)
class KernelLaunch:
    place: str
    kernel: int
    """A position in the recorder's `kernels`."""
    grid: Dim3
    block: Dim3
    shared: int
    arguments: Sequence[Data]

    def __str__(self) -> str:
        return f"the launch at {self.place}"

    def pointers(self) -> list[Pointer]:
        return [pointer for argument in self.arguments for pointer in argument.pointers.values()]


@dataclass(frozen=True)
class Transfer:
    """A memset or a copy, of `height` rows of `width` bytes."""

    place: str
    to: Pointer
    to_pitch: int
    width: int
    height: int
    source: Pointer | Data | int
    """Device memory, bytes from the host, or eight bytes to repeat."""
    source_pitch: int = 0

    def __str__(self) -> str:
        return f"the {'memset' if isinstance(self.source, int) else 'copy'} at {self.place}"

    def pointers(self) -> list[Pointer]:
        return [self.to, self.source] if isinstance(self.source, Pointer) else [self.to]


@dataclass(frozen=True)
class TensorView:
    """A PyTorch tensor on the device."""

    first: Pointer | None
    """None if it has no elements."""
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        """From the first element to the end of the last."""
        if 0 in self.shape:
            return 0
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return (last + 1) * self.dtype.size


@dataclass(frozen=True)
class Conversion:
    """A copy between tensors of different types or strides, for which PyTorch would run a kernel of its own."""

    place: str
    to: TensorView
    source: TensorView

    def __str__(self) -> str:
        return f"the copy at {self.place}"

    def pointers(self) -> list[Pointer]:
        return [tensor.first for tensor in (self.to, self.source) if tensor.first]


Step: TypeAlias = KernelLaunch | Transfer | Conversion
