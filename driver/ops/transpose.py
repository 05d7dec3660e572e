"""y[b, c, r] = x[b, r, c], bit for bit: channels first to channels last, or back."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.buffer import Buffer, Role
from ..core.errors import InputError
from ..core.fields import choice, element_type, size
from ..core.problem import Call, Cost, Number, Traits, Wish
from ..core.trial import Contract, Reference, Trial
from ..refs import transpose
from ..refs.accuracy import Expected
from ..refs.dtypes import ELEMENTS, F32, Array, DType
from .data import Rng, aligned, ragged, row_blocks
from .folding import FoldedProblem

_COUNTERPARTS = {"NCHW": "NHWC", "NHWC": "NCHW", "NCDHW": "NDHWC", "NDHWC": "NCDHW"}
_LAYOUTS = {name: name for name in _COUNTERPARTS}
_AXIS_NAMES = {"B": "batch", "R": "row", "K": "column"}


@dataclass(frozen=True)
class Transpose(FoldedProblem):
    op = "transpose"
    summary = "Change a tensor's layout, or transpose a batch of matrices, bit for bit."
    examples = (
        "transpose -n 64 -c 256 -H 56 -W 56 --from NCHW --to NHWC",
        "transpose --dtype u8 -n 2 -c 3 -D 9 -H 14 -W 29 --from NDHWC --to NCDHW",
        "transpose --rows 30:34 --cols rows --kernel mine.hip",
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

    dtype: DType = element_type(F32, "--dtype", "Element type.", ELEMENTS)
    n: int | None = size(None, "-n --batchsize", "Images. [default: 4]")
    c: int | None = size(None, "-c --in_channels", "Channels. [default: 32]")
    d: int | None = size(None, "-D --in_d", "Depth, for five axes.")
    h: int | None = size(None, "-H --in_h", "Height. [default: 28]")
    w: int | None = size(None, "-W --in_w", "Width. [default: 28]")
    source: str | None = choice(None, "--from", "Layout of x. [default: channels first]", _LAYOUTS)
    target: str | None = choice(None, "--to", "Layout of y. [default: the other one]", _LAYOUTS)
    batch: int | None = size(None, "--batch", "Instead of a tensor: the number of matrices,")
    rows: int | None = size(None, "--rows", "the rows of each in x,")
    cols: int | None = size(None, "--cols", "and their columns.")

    def __post_init__(self) -> None:
        has_axes = any(getattr(self, name) is not None for name in self.tensor_defaults)
        if has_axes or all(getattr(self, name) is None for name in self.size_names):
            source = self.source or _COUNTERPARTS[self.target or ("NHWC" if self.d is None else "NDHWC")]
            if self.target not in (None, _COUNTERPARTS[source]):
                raise InputError(f"{source} can be turned into {_COUNTERPARTS[source]}, not into {self.target}")
            if "D" not in source and self.d not in (None, 1):
                raise InputError(f"{source} has no depth, but -D is {self.d}")
            self._set(
                source=source,
                target=_COUNTERPARTS[source],
                d=(1 if self.d is None else self.d) if "D" in source else None,
            )
        super().__post_init__()

    def _axes(self) -> tuple[str, str, dict[str, int]]:
        """The letters of x's axes, those of y's, and each letter's size."""
        if self.source and self.target:
            return self.source, self.target, {axis: getattr(self, axis.lower()) for axis in self.source}
        return "BRK", "BKR", dict(zip("BRK", self.sizes().values(), strict=True))

    def fold(self) -> tuple[int, int, int]:
        source, _, sizes = self._axes()
        pixels = math.prod(sizes[axis] for axis in source if axis in "DHW")
        return (sizes["N"], sizes["C"], pixels) if source[1] == "C" else (sizes["N"], pixels, sizes["C"])

    def scalars(self) -> dict[str, Number]:
        return {**self.sizes()}

    def buffers(self) -> tuple[Buffer, ...]:
        source, target, sizes = self._axes()

        def buffer(name: str, role: Role, layout: str) -> Buffer:
            axes = tuple(_AXIS_NAMES[axis] for axis in "BRK") if self.is_folded else tuple(layout.lower())
            return Buffer.packed(name, self.dtype, role, tuple(sizes[axis] for axis in layout), axes)

        return buffer("x", Role.INPUT, source), buffer("y", Role.OUTPUT, target)

    def trial(self, data: str, rng: Rng, contract: Contract) -> Trial:
        x_buffer = self.buffers()[0]
        x = self._values(data, rng, x_buffer.count).reshape(x_buffer.shape)
        y = transpose.reference(x, *self._axes()[:2])
        inputs = {"x": x}
        if self.dtype.kind == "int" or data != "positions":  # Poison could be the right value; its complement cannot.
            inputs["y"] = (~np.ascontiguousarray(y).view(self.dtype.bits)).view(self.dtype.numpy)
        return Trial(inputs, {"y": Reference(lambda block: Expected(y[block]), row_blocks(y.shape))})

    def _values(self, data: str, rng: Rng, count: int) -> Array:
        dtype = self.dtype
        if data == "positions":  # Each element says where it came from. An odd period lines up with no tile.
            period = np.arange(1, min(2 ** min(dtype.precision, 24) - 2, count + 1)).astype(dtype.numpy)
            return np.resize(period, count)
        words = count * dtype.size // dtype.bits.itemsize
        bits = np.frombuffer(rng.bytes(count * dtype.size), dtype.bits).copy()
        if data == "special":  # Zeros of both signs, subnormals, infinities, and quiet and signalling NaNs.
            width = 8 * dtype.bits.itemsize
            sign, fraction = 1 << (width - 1), (1 << (min(dtype.precision, width - 1) - 1)) - 1
            exponent = sign - 1 - fraction
            patterns = [0, 1, fraction, exponent, exponent | 1, exponent | fraction, exponent - 1]
            patterns += [pattern | sign for pattern in patterns]
            bits = np.array(patterns, dtype.bits)[rng.integers(len(patterns), size=words)]
        return bits.view(dtype.numpy)

    def cost(self) -> Cost:
        return Cost(0, 2 * math.prod(self.sizes().values()) * self.dtype.size)

    def shape_text(self) -> str:
        if self.is_folded:
            return " ".join(f"{name}={size}" for name, size in self.sizes().items() if (name, size) != ("batch", 1))
        source, target, sizes = self._axes()
        return " ".join(f"{axis.lower()}={sizes[axis]}" for axis in "NCDHW" if axis in sizes) + f" {source}->{target}"

    @classmethod
    def required_names(cls, traits: Traits) -> tuple[str, ...]:
        return ("x", "y", "rows", "cols")

    def call(self, traits: Traits) -> Call:
        batch = self.sizes()["batch"]
        return Call(self.scalars(), {"x": "x", "y": "y"}, {"batch": f"batch is {batch}"} if batch != 1 else {})

    @classmethod
    def wishes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Wish]:
        for batch in (1, 3):
            for rows in (1, 3, ragged(tiles["rows"], 3), ragged(tiles["rows"], 4), aligned(tiles["rows"])):
                for cols in (1, 3, ragged(tiles["cols"], 5), ragged(tiles["cols"], 8), aligned(tiles["cols"], 3), rows):
                    yield Wish({"batch": batch, "rows": rows, "cols": cols})
