"""y[b, c, r] = x[b, r, c], bit for bit: channels first to channels last, or back."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from ..core.buffer import Buffer, Role
from ..core.errors import InputError
from ..core.fields import element_type, secondary_size, spelled_choice
from ..core.interface import Arguments, Declaration, Interface, Number
from ..core.operator import Cost
from ..core.probe import Probe
from ..core.trial import Contract, Reference, Trial
from ..data.generators import Rng
from ..refs import transpose
from ..refs.accuracy import Expected
from ..refs.blocks import row_blocks
from ..refs.dtypes import F32, TENSOR_TYPES, U8, Array, DType
from .folding import FoldedOperator
from .tiles import aligned, ragged

_COUNTERPARTS = {"NCHW": "NHWC", "NHWC": "NCHW", "NCDHW": "NDHWC", "NDHWC": "NCDHW"}
_LAYOUTS = {name: name for name in _COUNTERPARTS}


class Transpose(FoldedOperator, name="transpose"):
    """Change a tensor's layout, or transpose a batch of matrices, bit for bit."""

    dtype: DType = element_type(F32, "Element type.", TENSOR_TYPES)
    n: int | None = secondary_size("Images. [default: 4]", flags="-n --batchsize")
    c: int | None = secondary_size("Channels. [default: 32]", flags="-c --in_channels")
    d: int | None = secondary_size("Depth, for five axes.", flags="-D --in_d")
    h: int | None = secondary_size("Height. [default: 28]", flags="-H --in_h")
    w: int | None = secondary_size("Width. [default: 28]", flags="-W --in_w")
    source: str | None = spelled_choice(None, "Layout of x. [default: channels first]", _LAYOUTS, flags="--from")
    target: str | None = spelled_choice(None, "Layout of y. [default: the other one]", _LAYOUTS, flags="--to")
    batch: int | None = secondary_size("Instead of a tensor: the number of matrices,")
    rows: int | None = secondary_size("the rows of each in x,")
    cols: int | None = secondary_size("and their columns.")

    examples = (
        "transpose -n 64 -c 256 -H 56 -W 56 --from NCHW --to NHWC",
        "transpose --dtype u8 -n 2 -c 3 -D 9 -H 14 -W 29 --from NDHWC --to NCDHW",
        "transpose --rows 30:34 --cols rows --kernel mine.hip",
    )
    self_test_fields = ({"n": 2, "c": 70, "h": 9, "w": 14},)
    kernel = (
        "transpose_whole.hip",
        "transpose_small.hip",
        "transpose_narrow.hip",
        "transpose_ragged.hip",
        "transpose_tiled.hip",
        "transpose_plain.hip",
    )
    size_names = ("batch", "rows", "cols")
    optional_size = "batch"
    essential_sizes = ("rows", "cols")
    tensor_defaults: ClassVar = {"n": 4, "c": 32, "d": None, "h": 28, "w": 28, "source": None, "target": None}
    folded_defaults: ClassVar = {"batch": 1, "rows": 256, "cols": 256}
    buffer_types: ClassVar = {"x": "dtype", "y": "dtype"}
    synonyms: ClassVar = {
        "x": "in inp input src source idata a",
        "y": "out output dst dest odata b",
        "rows": "height m row ny h",
        "cols": "width n col columns nx w",
    }
    data_sets = ("positions", "bits", "special")

    def __post_init__(self) -> None:
        has_axes = any(getattr(self, name) is not None for name in self.tensor_defaults)
        has_sizes = any(getattr(self, name) is not None for name in self.size_names)
        if has_axes or not has_sizes:
            self._settle_layouts()
        super().__post_init__()

    def _settle_layouts(self) -> None:
        default_target = "NHWC" if self.d is None else "NDHWC"
        source = self.source or _COUNTERPARTS[self.target or default_target]
        target = _COUNTERPARTS[source]
        if self.target not in (None, target):
            raise InputError(f"{source} can be turned into {target}, not into {self.target}")
        if "D" in source:
            depth = 1 if self.d is None else self.d
        elif self.d in (None, 1):
            depth = None
        else:
            raise InputError(f"{source} has no depth, but -D is {self.d}")
        self._normalise(source=source, target=target, d=depth)

    def _axes(self) -> tuple[str, str, dict[str, int]]:
        """Returns the letters of x's axes, those of y's, and each letter's size."""
        if self.source and self.target:
            return self.source, self.target, {axis: getattr(self, axis.lower()) for axis in self.source}
        return "BRK", "BKR", dict(zip("BRK", self.sizes().values(), strict=True))

    def fold(self) -> tuple[int, int, int]:
        source, _, sizes = self._axes()
        pixels = math.prod(sizes[axis] for axis in source if axis in "DHW")
        is_channels_first = source[1] == "C"
        return (sizes["N"], sizes["C"], pixels) if is_channels_first else (sizes["N"], pixels, sizes["C"])

    def scalars(self) -> dict[str, Number]:
        return {**self.sizes()}

    def buffers(self) -> tuple[Buffer, ...]:
        source, target, sizes = self._axes()

        def buffer(name: str, role: Role, layout: str) -> Buffer:
            axes = ("batch", "row", "column") if self.is_folded else tuple(layout.lower())
            return Buffer.packed(name, self.dtype, role, tuple(sizes[axis] for axis in layout), axes)

        return buffer("x", Role.INPUT, source), buffer("y", Role.OUTPUT, target)

    def cost(self) -> Cost:
        return Cost(0, 2 * math.prod(self.sizes().values()) * self.dtype.size)

    def make_inputs(self, data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
        x_buffer, _ = self.buffers()
        x = _values(data, rng, x_buffer.count, self.dtype).reshape(x_buffer.shape)
        if data == "positions" and self.dtype.kind != "int" and not self.dtype.is_fp8:
            return {"x": x}
        # These values could equal the poison, so y starts as the complement of the right bits.
        right_bits = np.ascontiguousarray(self._transposed(x)).view(self.dtype.bits)
        return {"x": x, "y": (~right_bits).view(self.dtype.numpy)}

    def make_trial(self, inputs: Mapping[str, Array], contract: Contract, data: str = "") -> Trial:
        y = self._transposed(inputs["x"])
        return Trial(inputs, {"y": Reference(lambda block: Expected(y[block]), row_blocks(y.shape))})

    def _transposed(self, x: Array) -> Array:
        source, target, _ = self._axes()
        return transpose.reference(x, source, target)

    @classmethod
    def required_names(cls, interface: Interface) -> tuple[str, ...]:
        return ("x", "y", "rows", "cols")

    def arguments_for(self, interface: Interface) -> Arguments:
        batch = self.sizes()["batch"]
        needs = {} if batch == 1 else {"batch": f"batch is {batch}"}
        return Arguments(self.scalars(), {"x": "x", "y": "y"}, needs)

    def declarations_for(self, interface: Interface, contract: Contract) -> list[Declaration]:
        return [Declaration("requires: rows == cols", "every matrix that is not square")]

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        row_tile, col_tile = tiles["rows"], tiles["cols"]
        row_counts = (1, 3, ragged(row_tile, 3), ragged(row_tile, 4), aligned(row_tile))
        for batch, rows in itertools.product((1, 3), row_counts):
            for cols in (1, 3, ragged(col_tile, 5), ragged(col_tile, 8), aligned(col_tile, 3), rows):
                yield Probe({"batch": batch, "rows": rows, "cols": cols})

    def shape_text(self) -> str:
        if self.is_folded:
            return self.folded_text()
        source, target, sizes = self._axes()
        words = [f"{axis.lower()}={sizes[axis]}" for axis in "NCDHW" if axis in sizes]
        return " ".join([*words, f"{source}->{target}"])


def _values(data: str, rng: Rng, count: int, dtype: DType) -> Array:
    """Returns the flat contents of x for one data set."""
    if data == "positions" and dtype.is_fp8:  # Too few whole numbers are exact in fp8, so the codes count instead.
        return _values(data, rng, count, U8).view(dtype.numpy)
    if data == "positions":
        # Each element says where it came from. The values repeat after an odd count, which lines up with no tile.
        largest_exact = 2 ** min(dtype.precision, F32.precision)
        period = np.arange(1, min(largest_exact - 2, count + 1)).astype(dtype.numpy)
        return np.resize(period, count)
    bits = np.frombuffer(rng.bytes(count * dtype.size), dtype.bits).copy()
    if data == "special":
        patterns = _special_bits(dtype)
        bits = patterns[rng.integers(len(patterns), size=len(bits))]
    return bits.view(dtype.numpy)


def _special_bits(dtype: DType) -> Array:
    """Returns the bits of zeros, subnormals, infinities, NaNs and the largest numbers, with both signs."""
    width = 8 * dtype.bits.itemsize
    sign = 1 << (width - 1)
    fraction = (1 << (min(dtype.precision, width - 1) - 1)) - 1
    exponent = sign - 1 - fraction
    positive = [0, 1, fraction, exponent, exponent | 1, exponent | fraction, exponent - 1]
    return np.array(positive + [pattern | sign for pattern in positive], dtype.bits)
