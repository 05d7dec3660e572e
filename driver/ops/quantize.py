"""Dynamic quantisation to i8 or fp8, by row or by group."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..core.errors import InputError
from ..core.fields import element_type, size
from ..core.marks import also_right
from ..core.operator import Operator
from ..core.probe import Probe
from ..core.trial import Contract
from ..data import row_kinds
from ..data.generators import Rng, converted
from ..refs.dtypes import FP8, I8, Array, DType
from ..refs.quantize import quantize, zero_groups

_QUANTIZED_TYPES = (I8, *FP8)
_USUAL_GROUPS = (16, 32, 64, 128, 256)
_WIDE_EXPONENTS = (-8, 15)
"""Times a random number, these are normal numbers in f16. Their quotients reach the subnormals of e4m3."""


class Quantize(Operator, name="quantize"):
    """q = x / scale, rounded and saturated, where each group's scale maps its largest magnitude to q's largest."""

    out_dtype: DType = element_type(I8, "The type of q.", _QUANTIZED_TYPES)
    rows: int = size(64, "Rows of x.")
    cols: int = size(1024, "The length of each row.")
    group: int = size("cols", "So many neighbours share a scale.")

    types = ("f32", "f16", "bf16")
    inputs = {"x": ("rows", "cols")}
    outputs = {"q": ("rows", "cols"), "scale": ("rows", "cols / group")}
    fixed_types = {"q": "out_dtype", "scale": "f32"}
    constraints = ("group > 0", "cols % group == 0")
    independent = ("rows",)
    flattened_size = "rows"
    essential_sizes = ("cols",)
    scaled_sizes = ("rows", "cols")
    operation_count = "2 * rows * cols"
    data_sets = (*row_kinds.NAMES, "peak", "wide")
    kernel = ("quantize_groups.hip", "quantize_plain.hip")
    examples = (
        "quantize --dtype f16 --rows 8192 --cols 4096",
        "quantize --dtype bf16 --out-dtype e4m3,e4m3fnuz --cols 7168 --group 128",
    )
    other_names = {"scales": "scale"}
    synonyms = {
        "x": "in inp input src",
        "q": "out output y dst xq",
        "scale": "s outscale",
        "rows": "tokens numtokens m",
        "cols": "hidden hiddensize n k d",
        "group": "groupsize blocksize",
    }

    def __post_init__(self) -> None:
        if self.out_dtype not in _QUANTIZED_TYPES:
            raise InputError(
                f"q cannot be {self.out_dtype}: it is one of {', '.join(map(str, _QUANTIZED_TYPES))}. "
                f"A header says which as in 'types: {self.dtype}->e4m3'"
            )
        super().__post_init__()

    def reference(self, x: Array) -> tuple[Array, Array]:
        return quantize(x, self.group, self.out_dtype.largest)

    @also_right("scale")
    def any_scale_for_zeros(self, written: Array, x: Array) -> Array:
        return zero_groups(x, self.group) & np.isfinite(written) & (written >= 0)

    def default_data(self) -> tuple[str, ...]:
        return ("peak", "zero", "wide", "random")

    def make_inputs(self, data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
        """Each group is a row of its own kind, so that zeros and outliers follow the groups' edges."""
        shape = (self.rows * self.cols // self.group, self.group)
        kind = data if data in row_kinds.NAMES else "random"
        groups = row_kinds.make(kind, rng, {"x": row_kinds.Input(shape, self.dtype, (), (), is_data=True)})["x"]
        if data == "peak":
            _plant_peaks(groups, rng)
        elif data == "wide":
            groups *= np.exp2(rng.integers(*_WIDE_EXPONENTS, shape, np.int8), dtype=np.float32)
        return {"x": converted(groups.reshape(self.rows, self.cols), self.dtype.numpy)}

    @classmethod
    def small_sizes(cls) -> dict[str, int]:
        return {"rows": 5, "cols": 14}

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        for group in _USUAL_GROUPS:
            for groups in (1, 3, 33):
                yield Probe({"rows": 3, "cols": groups * group, "group": group}, data=("peak", "zero", "wide", "small"))


def _plant_peaks(groups: Array, rng: Rng) -> None:
    """Gives each group one largest magnitude, of either sign. It is last in a group, then first, then anywhere."""
    count, length = groups.shape
    places = np.array(rng.integers(length, size=count))
    places[0::3] = length - 1
    places[1::3] = 0
    groups[np.arange(count), places] = rng.uniform(2, 4, count) * (-1) ** np.arange(1, count + 1)
