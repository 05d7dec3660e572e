"""What NVIDIA's tensor maps say of a buffer, for the bulk copy engine."""

from collections.abc import Sequence
from typing import NamedTuple

from ..core.buffer import Extent
from ..core.errors import UnsupportedError

TENSOR_MAP_BYTES = 128
FIRST_SM_WITH_TENSOR_MAPS = 90


class TiledTensor(NamedTuple):
    """The innermost axis comes first."""

    address: int
    itemsize: int
    sizes: Sequence[int]
    strides: Sequence[int]
    """In bytes, of every axis but the first."""
    box: Sequence[int]

    @classmethod
    def of(cls, extent: Extent, box: tuple[int, int]) -> "TiledTensor":
        buffer = extent.buffer
        axes = [*zip(reversed(buffer.shape), reversed(buffer.strides), strict=True)]
        if len(axes) > 1 and axes[0][1] != 1:  # A transposed matrix.
            axes[0], axes[1] = axes[1], axes[0]
        sizes = [size for size, _ in axes]
        strides = [stride * buffer.dtype.size for _, stride in axes[1:]]
        box_sizes = [box[axis] if axis < len(box) else 1 for axis in range(len(axes))]
        return cls(extent.address, buffer.dtype.size, sizes, strides, box_sizes)

    def refusal(self) -> UnsupportedError:
        return UnsupportedError(
            f"no tensor map describes sizes {self.sizes} with byte strides {self.strides} in boxes of {self.box}"
        )
