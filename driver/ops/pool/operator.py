"""The maximum or the average of each window of an image or a volume, forward and backward."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ...core.errors import InputError
from ...core.fields import derived, element_type, integer, size
from ...core.form_fields import form_choice, layouts, presence
from ...core.interface import Declaration, Interface
from ...core.marks import also_right
from ...core.operator import Operator
from ...core.planting import NONFINITE
from ...core.probe import Change, Probe, setting
from ...core.trial import Contract
from ...data import extremes
from ...data.generators import Rng, Shape, converted, integers, uniform
from ...refs import pool
from ...refs.blocks import row_blocks
from ...refs.declared import EXACT, Rounding
from ...refs.dtypes import I32, I64, Array, DType, widen
from .. import scaling
from . import probes

_IMAGE = ("n", "c", "in_d", "in_h", "in_w")
_RESULT = ("n", "c", "out_d", "out_h", "out_w")
_AVERAGE_DATA = ("integers", "sparse", "large", "random")
_LARGEST_INTEGER = 7
_SPARSE_TERMS = 4
"""In a window, on average."""
_LARGE = 2**14
"""Four such values overflow a sum that is kept in f16."""


class Pool(Operator, name="pool"):
    """Max or average pooling in two or three dimensions, forward and backward."""

    direction: str = form_choice(("forward", "backward"), "Instead of -F. Without either, both run.")
    algorithm: str = form_choice(
        ("max", "avg", "avg_in"), "avg divides by the cells inside the image, and avg_in by the whole window."
    )
    source: str | None = form_choice(("index", "x"), "What the backward pass of max reads beside dy.")
    layout: str = layouts(
        {"nchw": {}, "nhwc": {"x y index dx dy": (0, 2, 3, 4, 1)}},
        "Of every tensor.",
        aliases={"ncdhw": "nchw", "ndhwc": "nhwc"},
    )
    index_dtype: DType = element_type(I32, "The index's type.", (I32, I64))
    with_index: bool = presence("index", help="The forward pass of max also gives each winner's offset in its plane.")
    n: int = size(4, "Images.")
    c: int = size(8, "Channels.")
    in_d: int = size(1, "The image's depth,", neutral=1)
    in_h: int = size(32, "height")
    in_w: int = size(32, "and width.")
    win_d: int = integer(1, "The window's depth,", neutral=1)
    win_h: int = integer(3, "height")
    win_w: int = integer(3, "and width.")
    pad_d: int = integer(0, "Padding on both sides, in depth,", neutral=0, least=0)
    pad_h: int = integer(0, "height", neutral=0, least=0)
    pad_w: int = integer(0, "and width.", neutral=0, least=0)
    stride_d: int = integer(1, "From one window to the next, in depth,", neutral=1)
    stride_h: int = integer(1, "height", neutral=1)
    stride_w: int = integer(1, "and width.", neutral=1)
    out_d: int = derived("(in_d + 2 * pad_d - win_d) / stride_d + 1")
    out_h: int = derived("(in_h + 2 * pad_h - win_h) / stride_h + 1")
    out_w: int = derived("(in_w + 2 * pad_w - win_w) / stride_w + 1")

    constraints = tuple(
        f"in_{axis} > 0 and pad_{axis} < win_{axis} and win_{axis} <= in_{axis} + 2 * pad_{axis}" for axis in "dhw"
    )
    fixed_types: ClassVar = {"index": "index_dtype"}
    independent = ("n", "c")
    operation_count = "n * c * out_d * out_h * out_w * win_d * win_h * win_w"
    optional_size = "in_d"
    batch_size = "n"
    kept_small: ClassVar = {"n": 3, "c": 40}
    essential_sizes = ("in_w",)

    examples = (
        "pool -n 8 -c 64 --in-h 56 --in-w 56 --stride-h 2 --stride-w 2 --layout nhwc --dtype f16",
        "poolfp16 --input 32x2048x7x7 -y 7 -x 7 -m avg -F 1",
        "pool --in-w 3:40 --kernel mine.hip",
    )
    self_test_fields = ({"pad_h": 1, "pad_w": 1, "stride_h": 2, "stride_w": 2, "layout": "nhwc"},)
    kernel = (
        "pool_whole_planes.hip",
        "pool_whole_channels.hip",
        "pool_packed_rows.hip",
        "pool_unrolled.hip",
        "pool_plain.hip",
        "pool_backward_unrolled.hip",
        "pool_backward_plain.hip",
        "pool_backward_from_x.hip",
    )
    data_sets = tuple(dict.fromkeys((*_AVERAGE_DATA, *extremes.NAMES, *extremes.STRICT_NAMES)))
    assumptions = ("zero-output",)
    synonyms: ClassVar = {
        "x": "in inp input src bottom",
        "y": "out output dst top",
        "index": "indices idx mask argmax",
        "dy": "dout gradoutput gradout topdiff",
        "dx": "dinp gradinput gradin bottomdiff",
        "n": "batch num b",
        "c": "channels",
        "in_h": "h height ih inputheight",
        "in_w": "w width iw inputwidth",
        "out_h": "oh pooledheight outputheight",
        "out_w": "ow pooledwidth outputwidth",
        "win_h": "kh kernelh",
        "win_w": "kw kernelw",
        "in_d": "d depth id inputdepth",
        "win": "k kernel kernelsize ksize poolsize window windowsize",
        "pad": "padding paddings pads",
        "stride": "strides",
    }

    def __post_init__(self) -> None:
        if "index" not in self.buffer_types:
            self._normalise(index_dtype=I32)
        elif self.in_d * self.in_h * self.in_w - 1 > self.index_dtype.largest:
            raise InputError(f"an index of {self.index_dtype} cannot hold every offset in such a plane")
        super().__post_init__()

    @property
    def axes(self) -> list[pool.Axis]:
        scalars = self.fields()
        return [pool.Axis(*(scalars[f"{name}_{axis}"] for name in ("in", "win", "pad", "stride"))) for axis in "dhw"]

    @property
    def window_cells(self) -> int:
        return self.win_d * self.win_h * self.win_w

    def shape_of(self, axes: Sequence[str]) -> Shape:
        return tuple(getattr(self, name) for name in axes)

    def values(self, data: str, rng: Rng) -> dict[str, Array]:
        """Returns one data set's inputs, not yet rounded to their types."""
        raise NotImplementedError

    def make_inputs(self, data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
        made = self.values(data, rng)
        taken = [each for each in self.input_buffers() if each.name not in contract.left_out]
        inputs = {each.name: converted(made[each.name], each.dtype.numpy) for each in taken}
        if "zero-output" in contract.assume:
            inputs |= {each.name: np.zeros(each.shape, each.dtype.numpy) for each in self.output_buffers(contract)}
        return inputs

    def declarations_for(self, interface: Interface, contract: Contract) -> list[Declaration]:
        zeros = Declaration("assume: zero-output", scaling.OUTPUT_ASSUMPTIONS["zero-output"])
        # The two averages differ only where there is padding, which an ordinary problem may not have.
        usual = super().declarations_for(interface, contract)
        return [zeros, *(replace(each, must_fail=()) if "avg" in each.line else each for each in usual)]

    @classmethod
    def small_sizes(cls) -> dict[str, int]:
        return {"n": 2, "c": 3, "in_d": 1, "in_h": 7, "in_w": 6}

    def special_values(self, contract: Contract) -> Sequence[float]:
        return NONFINITE

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        for position, probe in enumerate(probes.aimed(cls.data_sets, strict)):
            yield replace(probe, changes=(*probe.changes, setting(with_index=position % 3 != 0)))

    @classmethod
    def random_changes(cls, rng: Rng, sizes: Mapping[str, int]) -> tuple[Change, ...]:
        return probes.random_changes(rng, sizes)

    def simplifications(self) -> list[dict[str, Any]]:
        both = [{"pad_h": 0, "pad_w": 0}, {"stride_h": 1, "stride_w": 1}, {"win_h": 2, "win_w": 2}]
        return [{"in_d": 1, "win_d": 1, "pad_d": 0, "stride_d": 1}, *both, *super().simplifications()]

    @classmethod
    def step_inputs(cls) -> tuple[str, ...]:
        return ()

    def shape_text(self) -> str:
        def joined(name: str) -> str:
            is_flat = self.in_d == self.win_d == 1
            return "x".join(str(self.fields()[f"{name}_{axis}"]) for axis in ("hw" if is_flat else "dhw"))

        words = [f"n={self.n} c={self.c}", *(f"{name}={joined(name)}" for name in ("in", "win", "pad", "stride"))]
        return " ".join([*words, "with index"] if self.with_index else words)


class MaxForward(Pool, direction="forward", algorithm="max"):
    inputs: ClassVar = {"x": _IMAGE}
    outputs: ClassVar = {"y": _RESULT, "index": _RESULT}
    optional = ("index",)
    accuracy = EXACT

    def default_data(self) -> tuple[str, ...]:
        return ("negative", "random")

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        return (*extremes.NAMES, *(extremes.STRICT_NAMES if contract.strict else ()))

    def values(self, data: str, rng: Rng) -> dict[str, Array]:
        return {"x": extremes.make(data, rng, self.shape_of(_IMAGE), self.dtype, self.window_cells)}

    def reference(self, x: Array) -> tuple[Array, Array]:
        return pool.maximum(x, self.axes)

    def has_only_nans(self, x: Array) -> Array:
        """Flags the windows in which a kernel that passes over NaN finds nothing, and so may give anything."""
        return pool.window_sums(~np.isnan(x), self.axes) == 0

    @also_right("y")
    def nan_may_win(self, written: Array, x: Array) -> Array:
        if not np.isnan(x).any():
            return np.zeros((), bool)
        return (np.isnan(written) & (pool.window_sums(np.isnan(x), self.axes) > 0)) | self.has_only_nans(x)

    @also_right("index")
    def any_winner(self, written: Array, x: Array) -> Array:
        return pool.is_a_winner(x, self.axes, written) | self.has_only_nans(x)


class _Average(Pool):
    def default_data(self) -> tuple[str, ...]:
        return ("sparse", "integers", "random")

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        """A kernel that declares sums in f16 has said that they may overflow."""
        is_narrow = self.compute_type(contract).largest < _LARGE * self.window_cells
        return tuple(name for name in _AVERAGE_DATA if name != "large" or not is_narrow)

    def values(self, data: str, rng: Rng) -> dict[str, Array]:
        (first,) = self.input_buffers()
        if data == "integers":
            return {first.name: integers(rng, first.shape, self.dtype, _LARGEST_INTEGER)}
        values = uniform(rng, first.shape, self.dtype)
        if data == "sparse":  # A few terms give a sharp bound in a window of any size. The corners are among them.
            is_kept = rng.random(first.shape, np.float32) * self.window_cells < _SPARSE_TERMS
            is_kept[:, :, [0, -1], [0, -1], [0, -1]] = True
            values *= is_kept | (self.direction == "backward")
        return {first.name: (1 + np.abs(values)) * _LARGE if data == "large" else values}


class AverageForward(_Average, direction="forward", algorithm=("avg", "avg_in")):
    inputs: ClassVar = {"x": _IMAGE}
    outputs: ClassVar = {"y": _RESULT}

    def reference(self, x: Array) -> Array:
        return pool.average(x, self.axes, counts_padding=self.algorithm == "avg_in")


class AverageBackward(_Average, direction="backward", algorithm=("avg", "avg_in")):
    inputs: ClassVar = {"dy": _RESULT}
    outputs: ClassVar = {"dx": _IMAGE}

    def reference(self, dy: Array) -> Array:
        return pool.average_gradient(dy, self.axes, counts_padding=self.algorithm == "avg_in")


class _MaxBackward(Pool):
    outputs: ClassVar = {"dx": _IMAGE}

    def default_data(self) -> tuple[str, ...]:
        return ("ties", "random")

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        return extremes.NAMES

    def values(self, data: str, rng: Rng) -> dict[str, Array]:
        """With ties, dy is positive, so that a gradient which goes to two cells or to none cannot cancel another."""
        x = extremes.make(data, rng, self.shape_of(_IMAGE), self.dtype, self.window_cells)
        if data == "ties":
            return {"x": x, "dy": integers(rng, self.shape_of(_RESULT), self.dtype, _LARGEST_INTEGER, signed=False)}
        return {"x": x, "dy": uniform(rng, self.shape_of(_RESULT), self.dtype)}

    def error_of_sums(self, rounding: Rounding, dy: Array, index: Array) -> Array:
        """Returns each cell's bound. A term is rounded at most once in each addition, by 2u where that truncates."""
        additions = np.maximum(pool.scatter(np.ones(dy.shape), index, self.axes) - 1, 0)
        return additions * (2 * rounding.u * pool.scatter(np.abs(dy), index, self.axes) + rounding.tiny)


class MaxFromIndex(_MaxBackward, direction="backward", algorithm="max", source="index"):
    inputs: ClassVar = {"dy": _RESULT, "index": _RESULT}

    def values(self, data: str, rng: Rng) -> dict[str, Array]:
        """The index is that of a forward pass, which is made a few images at a time to spare memory."""
        made = super().values(data, rng)
        index = np.empty(made["dy"].shape, self.index_dtype.numpy)
        for image in row_blocks(made["x"].shape):
            _, index[image] = pool.maximum(made["x"][image], self.axes, last_wins=data == "positive")
        return made | {"index": index}

    def reference(self, dy: Array, index: Array) -> Array:
        return pool.scatter(dy, index, self.axes)

    def accuracy(self, rounding: Rounding, dx: Array, dy: Array, index: Array) -> Array:
        return self.error_of_sums(rounding, dy, index)


class MaxFromX(_MaxBackward, direction="backward", algorithm="max", source="x"):
    inputs: ClassVar = {"dy": _RESULT, "x": _IMAGE, "y": _RESULT}
    optional = ("y",)

    def values(self, data: str, rng: Rng) -> dict[str, Array]:
        made = super().values(data, rng)
        x = converted(made["x"], self.dtype.numpy)
        y = np.empty(made["dy"].shape, x.dtype)
        for image in row_blocks(x.shape):
            y[image], _ = pool.maximum(widen(x[image]), self.axes)
        return made | {"x": x, "y": y}

    def reference(self, dy: Array, x: Array, y: Array | None) -> Array:
        return pool.scatter(dy, pool.maximum(x, self.axes)[1], self.axes)

    def accuracy(self, rounding: Rounding, dx: Array, dy: Array, x: Array, y: Array | None) -> Array:
        return self.error_of_sums(rounding, dy, pool.maximum(x, self.axes)[1])

    @also_right("dx")
    def any_tied_cell(self, written: Array, dy: Array, x: Array) -> Array:
        """A window's dy may go to any of its largest cells, or be shared among them. It may not be lost or doubled."""
        ties = pool.gradient_at_ties(dy, x, self.axes)
        covering = math.prod(min(math.ceil(axis.window / axis.stride), axis.outputs) for axis in self.axes)
        relative = 2 * (covering + 1) * self.dtype.roundoff  # Each share is rounded, and so may each sum be.
        slack = relative * (np.abs(written) + ties.high - ties.low) + self.dtype.tiny
        is_possible = (ties.low - slack <= written) & (written <= ties.high + slack)

        def over_plane(values: Array) -> Array:
            return np.where(ties.is_tied, values, 0).sum(axis=(2, 3, 4), keepdims=True)

        is_conserved = np.abs(over_plane(written - self.reference(dy, x, None))) <= over_plane(slack)
        return ties.is_tied & is_possible & is_conserved
