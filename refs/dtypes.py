"""Number types, and rounding to them."""

import string
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_F64_EXPONENT = np.uint64(0x7FF << 52)


@dataclass(frozen=True)
class DType:
    """An element type, or a type to compute in. A complex type has the precision and range of one part."""

    name: str
    kind: Literal["float", "complex", "int"]
    storage: str
    precision: int
    """Significant bits, so that every integer up to 2 ** precision in magnitude is exact."""
    max_exponent: int = 0

    def __str__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> str:
        return self.name.upper()  # Pickled as this module's constant of that name.

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.storage == "bfloat16":
            import ml_dtypes  # Only now, since some of its releases take seconds.

            return np.dtype(ml_dtypes.bfloat16)
        return np.dtype(self.storage)

    @cached_property
    def size(self) -> int:
        return int(self.storage.lstrip(string.ascii_letters)) // 8

    @property
    def part(self) -> "DType":
        """The type of a complex number's two parts. Any other type is its own."""
        return {"c64": F32, "c128": F64}.get(self.name, self)

    @cached_property
    def bits(self) -> np.dtype[Any]:
        """The unsigned integer type as wide as `part`."""
        return np.dtype(f"u{self.part.size}")

    @property
    def roundoff(self) -> float:
        """u: the largest relative error of one rounding to nearest."""
        return 0.0 if self.kind == "int" else 2.0**-self.precision

    @property
    def tiny(self) -> float:
        """The smallest normal number."""
        return 0.0 if self.kind == "int" else 2.0 ** (1 - self.max_exponent)

    @property
    def largest(self) -> float:
        if self.kind == "int":
            return 2.0**self.precision - 1
        return (2 - 2.0 ** (1 - self.precision)) * 2.0**self.max_exponent

    def ulp(self, values: Array) -> Array:
        """The gap between this float type's numbers around each float64 value."""
        binade = (values.view(np.uint64) & _F64_EXPONENT).view(np.float64)
        return np.minimum(np.maximum(binade, self.tiny), 2.0**self.max_exponent) * 2.0 ** (1 - self.precision)

    def round(self, values: Array) -> Array:
        """Round float64 values once, to nearest with ties to even. A cast to bf16 would round twice, through f32."""
        gap = self.ulp(values)
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = np.rint(values / gap) * gap
            return np.where(np.abs(rounded) > self.largest, rounded * np.inf, rounded)

    def narrow(self, values: Array) -> Array:
        """The values in this type, rounded once."""
        if self.kind == "float":
            values = self.round(widen(values))
        elif self.kind == "int" and values.dtype.kind not in "biu":
            values = np.rint(widen(values))
        return values.astype(self.numpy)


F16 = DType("f16", "float", "float16", 11, 15)
BF16 = DType("bf16", "float", "bfloat16", 8, 127)
TF32 = DType("tf32", "float", "float32", 11, 127)
F32 = DType("f32", "float", "float32", 24, 127)
F64 = DType("f64", "float", "float64", 53, 1023)
C64 = DType("c64", "complex", "complex64", 24, 127)
C128 = DType("c128", "complex", "complex128", 53, 1023)
I8 = DType("i8", "int", "int8", 7)
I32 = DType("i32", "int", "int32", 31)
I64 = DType("i64", "int", "int64", 63)
U8 = DType("u8", "int", "uint8", 8)
U16 = DType("u16", "int", "uint16", 16)

FLOATS = (F32, F64, F16, BF16)
ELEMENTS = (*FLOATS, C64, C128, I8, I32, U8, U16)

_ALIASES = {
    F16: "fp16 half float16 f16_r",
    BF16: "bfp16 bfloat16 bf16_r",
    TF32: "xf32",
    F32: "fp32 float float32 single f32_r",
    F64: "fp64 double float64 f64_r",
    C64: "complex64 f32_c",
    C128: "complex128 f64_c",
    I8: "int8 i8_r",
    I32: "int32 int i32_r",
    I64: "int64 long",
    U8: "uint8 u8_r",
    U16: "uint16",
}
BY_NAME = {name: dtype for dtype, aliases in _ALIASES.items() for name in (dtype.name, *aliases.split())}


def widen(values: Array) -> Array:
    """The same numbers in float64 or complex128."""
    with np.errstate(invalid="ignore"):  # Poison is a signalling NaN.
        return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


def natural_compute(dtype: DType) -> DType:
    """The type that sums of `dtype` are kept in, unless a kernel declares another."""
    return {F16: F32, BF16: F32, I8: I32}.get(dtype, dtype.part)
