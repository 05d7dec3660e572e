"""Number types, and rounding to them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_F64_EXPONENT_BITS = np.uint64(0x7FF << 52)


@dataclass(frozen=True)
class DType:
    """An element type, or a type to compute in. A complex type has the precision and range of one part.

    The facts of each type come from NumPy or ml_dtypes when they are first asked for.
    """

    name: str
    kind: Literal["float", "complex", "int"]
    storage: str
    """The name, in NumPy or ml_dtypes, of the type that holds the values."""
    reduced_precision: int | None = None
    """The significant bits of a type that uses fewer than its storage has, as TF32 does."""

    def __str__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> str:
        return self.name.upper().replace("-", "_")  # Pickled as this module's constant of that name.

    # Storage

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self in NOT_IN_NUMPY:
            import ml_dtypes  # Imported late: most runs never need it, and some of its releases take seconds to load.

            return np.dtype(getattr(ml_dtypes, self.storage))
        return np.dtype(self.storage)

    @cached_property
    def size(self) -> int:
        """The bytes of one element."""
        return self.numpy.itemsize

    @cached_property
    def part(self) -> "DType":
        """The type of a complex number's two parts. Any other type is its own part."""
        return {C64: F32, C128: F64}.get(self, self)

    @cached_property
    def bits(self) -> np.dtype[Any]:
        """The unsigned integer type as wide as `part`."""
        return np.dtype(f"u{self.part.size}")

    @cached_property
    def is_fp8(self) -> bool:
        return self in FP8

    # Precision and range

    @cached_property
    def _float_facts(self) -> "np.finfo[Any]":
        if self in NOT_IN_NUMPY:
            import ml_dtypes

            return ml_dtypes.finfo(self.numpy)  # type: ignore[no-untyped-call]
        return np.finfo(self.numpy)

    @cached_property
    def precision(self) -> int:
        """The number of significant bits. Every integer up to 2 ** precision in magnitude is exact."""
        if self.kind == "int":
            return int(np.iinfo(self.numpy).max).bit_length()
        return self.reduced_precision or int(self._float_facts.nmant) + 1

    @cached_property
    def max_exponent(self) -> int:
        """The exponent of the largest power of two in a floating-point type, and 0 for an integer type."""
        if self.kind == "int":
            return 0
        return int(self._float_facts.maxexp) - 1

    @cached_property
    def roundoff(self) -> float:
        """The largest relative error of one rounding to nearest, usually written u."""
        if self.kind == "int":
            return 0.0
        return 2.0**-self.precision

    @cached_property
    def tiny(self) -> float:
        """The smallest positive normal number, and 0 for an integer type."""
        if self.kind == "int":
            return 0.0
        return float(self._float_facts.smallest_normal)

    @cached_property
    def smallest_subnormal(self) -> float:
        """The smallest positive number, which is also the gap between subnormal numbers. 0 for an integer type."""
        return self.tiny * 2 * self.roundoff

    @cached_property
    def largest(self) -> float:
        """The largest finite number."""
        if self.kind == "int":
            return float(np.iinfo(self.numpy).max)
        largest_stored = float(self._float_facts.max)
        top_gap = 2.0**self.max_exponent * (2 * self.roundoff)
        return math.floor(largest_stored / top_gap) * top_gap  # This changes only a type with reduced precision.

    @cached_property
    def has_infinity(self) -> bool:
        """False for integers, and for e4m3, e4m3fnuz and e5m2fnuz, where an overflow gives NaN."""
        return self.kind != "int" and math.isinf(self._stored(math.inf))

    @cached_property
    def has_negative_zero(self) -> bool:
        """False for integers, and for the two fnuz formats, which use those bits for their only NaN."""
        return self.kind != "int" and math.copysign(1, self._stored(-0.0)) < 0

    def _stored(self, value: float) -> float:
        """Returns what a real number becomes when it is stored in this floating-point type."""
        return float(np.array(value).astype(self.part.numpy))

    # Rounding. These methods take float64 arrays.

    def ulp(self, values: Array) -> Array:
        """Returns the gap between this floating-point type's numbers around each value."""
        power_of_two_below = (values.view(np.uint64) & _F64_EXPONENT_BITS).view(np.float64)
        within_range = np.minimum(np.maximum(power_of_two_below, self.tiny), 2.0**self.max_exponent)
        return within_range * (2 * self.roundoff)

    def round_to_precision(self, values: Array) -> Array:
        """Returns the values rounded once, to nearest with ties to even. A result may lie beyond `largest`."""
        gap = self.ulp(values)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.rint(values / gap) * gap

    def round(self, values: Array) -> Array:
        """Returns the values rounded once to this floating-point type, still as float64.

        An overflow gives infinity, or NaN in a type that has no infinity. Call `saturate` first to get `largest`.
        A cast would not do here, because ml_dtypes rounds float64 twice, first to float32.
        """
        rounded = self.round_to_precision(values)
        if not self.has_negative_zero:
            rounded = np.where(rounded == 0, 0.0, rounded)
        with np.errstate(invalid="ignore"):
            overflow = rounded * np.inf if self.has_infinity else np.nan
            return np.where(np.abs(rounded) > self.largest, overflow, rounded)

    def saturate(self, values: Array) -> Array:
        """Returns the values with each magnitude limited to this floating-point type's `largest`. NaN stays NaN."""
        return np.clip(values, -self.largest, self.largest)

    def narrow(self, values: Array) -> Array:
        """Returns values of any type as an array of this type, rounded once."""
        if self.kind == "float":
            values = self.round(widen(values))
        elif self.kind == "int" and values.dtype.kind not in "biu":
            values = np.rint(widen(values))
        return values.astype(self.numpy)


F16 = DType("f16", "float", "float16")
BF16 = DType("bf16", "float", "bfloat16")
TF32 = DType("tf32", "float", "float32", reduced_precision=11)  # The precision of f16 with the range of f32.
# Sums on NVIDIA's fp8 matrix units: moved to f32 after every 128 terms, or left there to the end.
FP8_PROMOTED = DType("fp8-promoted", "float", "float32", reduced_precision=14)
FP8_FAST = DType("fp8-fast", "float", "float32", reduced_precision=14)
F32 = DType("f32", "float", "float32")
F64 = DType("f64", "float", "float64")
E4M3 = DType("e4m3", "float", "float8_e4m3fn")
E5M2 = DType("e5m2", "float", "float8_e5m2")
E4M3FNUZ = DType("e4m3fnuz", "float", "float8_e4m3fnuz")
E5M2FNUZ = DType("e5m2fnuz", "float", "float8_e5m2fnuz")
C64 = DType("c64", "complex", "complex64")
C128 = DType("c128", "complex", "complex128")
I8 = DType("i8", "int", "int8")
I32 = DType("i32", "int", "int32")
I64 = DType("i64", "int", "int64")
U8 = DType("u8", "int", "uint8")
U16 = DType("u16", "int", "uint16")

FLOATS = (F32, F64, F16, BF16)
"""The floating-point types that kernels compute in."""
FP8 = (E4M3, E5M2, E4M3FNUZ, E5M2FNUZ)
"""The two 8-bit formats of the Open Compute Project (OCP), and the two of AMD's MI300."""
NOT_IN_NUMPY = (BF16, *FP8)
"""The types that ml_dtypes supplies. NumPy's file format cannot hold them, and float32 holds all their values."""
TENSOR_TYPES = (*FLOATS, C64, C128, I8, I32, I64, U8, U16, *FP8)
"""Every type that a tensor can have."""

_ALIASES = {
    F16: "fp16 half float16 f16_r",
    BF16: "bfp16 bfloat16 bf16_r",
    TF32: "xf32",
    FP8_PROMOTED: "",
    FP8_FAST: "",
    F32: "fp32 float float32 single f32_r",
    F64: "fp64 double float64 f64_r",
    E4M3: "e4m3fn float8_e4m3fn fp8_e4m3 f8e4m3 f8e4m3fn",
    E5M2: "float8_e5m2 fp8_e5m2 f8e5m2",
    E4M3FNUZ: "e4m3_fnuz float8_e4m3fnuz fp8_e4m3_fnuz fp8_e4m3fnuz f8e4m3fnuz",
    E5M2FNUZ: "e5m2_fnuz float8_e5m2fnuz fp8_e5m2_fnuz fp8_e5m2fnuz f8e5m2fnuz",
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
    """Returns the same numbers in float64 or complex128."""
    wide = np.complex128 if values.dtype.kind == "c" else np.float64
    with np.errstate(invalid="ignore"):  # Poison is a signalling NaN.
        return values.astype(wide, copy=False)


def is_from_ml_dtypes(values: Array) -> bool:
    """Returns whether an array holds bf16 or fp8. The `kind` of its NumPy type does not tell."""
    return any(values.dtype.name == dtype.storage for dtype in NOT_IN_NUMPY)


def natural_compute(dtype: DType) -> DType:
    """Returns the type that sums of `dtype` are kept in, unless a kernel declares another."""
    if dtype in (F16, BF16, *FP8):
        return F32
    if dtype == I8:
        return I32
    return dtype.part
