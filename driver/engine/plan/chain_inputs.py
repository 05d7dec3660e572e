"""The tensors that come into a chain from outside: from a .npy file, or filled with a pattern."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...data.generators import integers, uniform
from ...refs.dtypes import TENSOR_TYPES, Array, DType, widen

FILLS = ("random", "iota", "integers", "ones")
_LARGEST_INTEGER = 7


@dataclass(frozen=True)
class ChainInput:
    shape: tuple[int, ...]
    dtype: DType
    fill: str = ""
    path: Path | None = None

    @classmethod
    def from_file(cls, path: Path, dtype: DType | None) -> "ChainInput":
        """`dtype` is the type to convert to, if the user named one."""
        stored = _open(path)
        chosen = dtype or next((each for each in TENSOR_TYPES if each.storage == stored.dtype.name), None)
        if chosen is None:
            raise InputError(f"{path} holds {stored.dtype.name}, which no step takes; convert it with --dtype f32")
        if stored.dtype.kind == "c" and chosen.kind != "complex":
            raise InputError(f"{path} holds complex numbers, and {chosen} would lose half of each")
        return cls(stored.shape or (1,), chosen, path=path.absolute())

    def load(self, seed: Sequence[int]) -> Array:
        """Returns the values, packed and in the tensor's type."""
        rng = np.random.default_rng(seed)
        if self.path:
            values = _open(self.path)
        elif self.fill == "iota":
            values = np.arange(math.prod(self.shape))
        elif self.fill == "ones":
            values = np.ones(self.shape)
        elif self.fill == "integers" or self.dtype.kind == "int":
            values = integers(rng, self.shape, self.dtype, _LARGEST_INTEGER, signed=self.dtype.numpy.kind != "u")
        else:
            values = uniform(rng, self.shape, self.dtype)
        if self.dtype.is_fp8:  # A plain cast would turn most of an iota into NaN.
            values = self.dtype.narrow(self.dtype.saturate(widen(np.asarray(values))))
        with np.errstate(all="ignore"):
            return np.array(values, order="C").astype(self.dtype.numpy).reshape(self.shape)


def _open(path: Path) -> Array:
    """Returns the file's array without reading its values."""
    try:
        stored = np.lib.format.open_memmap(path, "r")  # type: ignore[no-untyped-call, unused-ignore]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # NumPy's reader raises several kinds.
        raise InputError(f"{path} is not a .npy file of numbers: {str(error)[:100]}") from None
    if stored.dtype.kind not in "biufc":
        raise InputError(f"{path} holds {stored.dtype.name}, not numbers")
    return stored
