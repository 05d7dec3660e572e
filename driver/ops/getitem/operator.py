"""The gradient of indexing: dx[slices][..., index_0[r], ..., index_1[r], ...] += dy[..., r, ...]."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ...core.buffer import Buffer, Role, default_axis_names, packed_strides
from ...core.errors import InputError
from ...core.fields import element_type, field, secondary_size
from ...core.interface import Arguments, Declaration, Interface, Number
from ...core.operator import Cost, Operator
from ...core.parsing import parse_integer, parse_size, show_shape, show_sizes
from ...core.planting import NONFINITE, Spread
from ...core.probe import Change, Probe
from ...core.trial import Contract, Reference, Trial
from ...data.generators import Rng, Shape
from ...refs import getitem
from ...refs.accuracy import Expected
from ...refs.blocks import Block
from ...refs.dtypes import F32, FLOATS, I32, I64, Array, DType
from . import data as getitem_data
from . import probes
from .parsing import Slice, parse_lengths, parse_slices, parse_tensor_shape, show_slices

MAX_AXES = 5
_DEFAULT_SIZE = 128
_VALID_INDEX = "valid-index"
"""What is assumed of a kernel that takes no `error`."""
_ASSUMPTIONS = {
    "zero-output": "a dx that holds anything but zeros before the launch",
    "nonnegative-index": "negative indices, which count from the end",
}
"""Each value of `assume`, with what it gives up."""
_COUNTS = (("index_count", "indices", "-D"), ("dim_count", "dims", "--dims"), ("slice_count", "slices", "--slices"))
"""MIOpenDriver's counts, each with the field whose length it is, and that field's flag."""


class Getitem(Operator, name="getitem"):
    """The gradient of indexing: dx[index[r], :] += dy[r, :]."""

    dtype: DType = element_type(F32, "Type of dy and dx.", FLOATS)
    index_dtype: DType = element_type(I32, "Type of the indices.", (I32, I64))
    dy: Shape = field(
        (), "Shape of dy. [default: 128x128]", "-O --doutput --dy", "AxB", parse_tensor_shape, show=show_shape
    )
    indices: Shape = field(
        (),
        "Length of each index tensor. [default: 128]",
        "-D --indexs --indices",
        "N,N",
        parse_lengths,
        show=show_sizes,
    )
    dx: Shape = field(
        (), "Shape of dx. [default: 128x128]", "-N --dinput --dx", "AxB", parse_tensor_shape, show=show_shape
    )
    dims: Shape = field(
        (0,), "The axis of dx that each index tensor addresses.", "--dims -3", "N,N", parse_lengths, show=show_sizes
    )
    slices: tuple[Slice, ...] = field(
        (),
        "Take dx[start:end:step] on these axes first.",
        "--slices -5",
        "DIMxSTARTxENDxSTEP,...",
        parse_slices,
        show=show_slices,
    )
    # These only describe the fields above, and are None once the problem is made.
    rows: int | None = secondary_size("Instead of shapes: the rows of dy,")
    width: int | None = secondary_size("their width,")
    dx_rows: int | None = secondary_size("the rows of dx,")
    dx_stride: int | None = secondary_size("and the elements from one of those to the next.")
    index_count: int | None = field(None, "If given, it must be the length of -D.", "--indexcount -1", "N", parse_size)
    dim_count: int | None = field(None, "If given, it must be the length of --dims.", "--dimcount -2", "N", parse_size)
    slice_count: int | None = field(
        None, "If given, it must be the length of --slices.", "--slicecount -4", "N", parse_size
    )
    offset: int | None = field(None, "Only 0.", "--offset -6", "0", parse_integer)

    examples = (
        "getitem -O 16384x4096 -D 16384 -N 32000x4096",
        "getitembfp16 -O 5x12x3 -D 12,12 -N 5x7x9x3 --dims 1,2",
        "getitem -O 8x5 -D 8 -N 20x12 --slices 1x2x12x2",
        "getitem --rows 1:64 --width 33 --dx-rows 10 --kernel mine.hip",
    )
    self_test_fields = ({"rows": 300, "width": 40, "dx_rows": 50},)
    kernel = (
        "getitem_private.hip",
        "getitem_vector_atomic.hip",
        "getitem_atomic.hip",
        "getitem_plain.hip",
        "getitem_sorted.hip",
    )
    directions = ("backward",)
    size_names = ("rows", "width", "dx_rows")
    essential_sizes = ("rows", "dx_rows")
    buffer_types: ClassVar = {"dy": "dtype", "index": "index_dtype", "dx": "dtype", "error": "i32", "geometry": "i64"}
    synonyms: ClassVar = {
        "dy": "dout grad gradoutput gradout src source updates",
        "index": "indices idx ids inp tokens",
        "dx": "dwte gradweight gradinput out output dst",
        "error": "err flag status",
        "rows": "n count indices tokens",
        "width": "c d dim cols embeddingdim hidden",
        "dx_rows": "v vocab vocabsize embeddings size",
    }
    data_sets = getitem_data.NAMES
    assumptions = tuple(_ASSUMPTIONS)

    # Checking and normalising the fields

    def __post_init__(self) -> None:
        names = (*self.size_names, "dx_stride")
        scalars = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if self.dy or self.dx or not scalars:
            square = (_DEFAULT_SIZE, _DEFAULT_SIZE)
            self._normalise(dy=self.dy or square, dx=self.dx or square)
        else:
            rows, width, dx_rows = (scalars.get(name, _DEFAULT_SIZE) for name in self.size_names)
            self._normalise(dy=(rows, width), dx=(dx_rows, scalars.get("dx_stride", width)))
        self._check_axes()
        if not self.indices:
            self._normalise(indices=tuple(self.dy[self.axis] for _ in self.dims))
        self._check_sizes()
        self._check_descriptions(scalars)
        self._normalise(**dict.fromkeys((*names, "index_count", "dim_count", "slice_count", "offset")))

    def _check_axes(self) -> None:
        if len(self.dx) > MAX_AXES:
            raise InputError(f"dx has {len(self.dx)} axes, and the limit is {MAX_AXES}")
        for flag, axes in (("--dims", self.dims), ("--slices", [dim for dim, *_ in self.slices])):
            if len(set(axes)) != len(axes) or any(axis not in range(len(self.dx)) for axis in axes):
                raise InputError(f"{flag} must name different axes of dx, from 0 to {len(self.dx) - 1}")
        if any(step == 0 for *_, step in self.slices):
            raise InputError("a slice's step cannot be 0")
        if self.indices and len(self.indices) != len(self.dims):
            raise InputError(f"-D gives {len(self.indices)} index tensors, but --dims gives {len(self.dims)} axes")
        rank = len(self.dx) - len(self.dims) + 1
        if len(self.dy) != rank:
            raise InputError(
                f"indexing {len(self.dims)} of dx's {len(self.dx)} axes gives {rank}, but dy has {len(self.dy)}"
            )

    def _check_sizes(self) -> None:
        rows = self.dy[self.axis]
        if min(self.indices) < rows:
            raise InputError(
                f"dy has {rows} along axis {self.axis}, but an index tensor has only {min(self.indices)} values"
            )
        if rows and not all(self.indexed_sizes):
            raise InputError("an indexed axis of dx is empty, so no index could be right")
        for axis, dim in self._other_axes.items():
            if self.dy[axis] > len(self._view[dim]):
                raise InputError(
                    f"dy has {self.dy[axis]} along axis {axis}, but dx has only {len(self._view[dim])} along axis {dim}"
                )

    def _check_descriptions(self, given_scalars: Mapping[str, int]) -> None:
        """Checks the fields that only repeat what the shapes say."""
        scalars = self.scalars()
        for name, value in given_scalars.items():
            if scalars[name] != value:
                raise InputError(f"{name} is {value}, but the shapes make it {scalars[name]}; give one or the other")
        for name, counted, flag in _COUNTS:
            given, length = getattr(self, name), len(getattr(self, counted))
            if given not in (None, length):
                raise InputError(f"--{name.replace('_', '')} is {given}, but {flag} has {length}")
        if self.offset:
            raise InputError(
                "--offset must be 0: MIOpen's kernel adds it to the row of both dy and dx, reading past dy's end, "
                "while its reference ignores it, so no result can be called right. Use --slices to start further on"
            )

    # Tensors and scalars

    @property
    def axis(self) -> int:
        """The axis of dy that runs along the indices."""
        return getitem.index_axis(self.dims)

    @cached_property
    def view_slices(self) -> tuple[slice, ...]:
        """The slice that is taken of each axis of dx."""
        given = {dim: slice(start, end, step) for dim, start, end, step in self.slices}
        return tuple(given.get(dim, slice(None)) for dim in range(len(self.dx)))

    @cached_property
    def _view(self) -> list[range]:
        """The positions that the slices leave of each axis of dx."""
        return [range(size)[part] for size, part in zip(self.dx, self.view_slices, strict=True)]

    @cached_property
    def _other_axes(self) -> dict[int, int]:
        """From each axis of dy but the one along the indices, to the axis of dx that it goes to."""
        axes = [axis for axis in range(len(self.dy)) if axis != self.axis]
        dims = [dim for dim in range(len(self.dx)) if dim not in self.dims]
        return dict(zip(axes, dims, strict=True))

    @property
    def indexed_sizes(self) -> Shape:
        return tuple(len(self._view[dim]) for dim in self.dims)

    @property
    def is_plain(self) -> bool:
        """Whether rows, width, dx_rows and dx_stride describe the whole problem."""
        return self.dims == (0,) and not self.slices and self.dy[2:] == self.dx[2:]

    def geometry(self) -> list[int]:
        """Returns the contents of the `geometry` buffer. docs/kernel-files.md has its layout."""
        axes = list(zip(self._view, packed_strides(self.dx), strict=True))
        steps = [view.step * stride for view, stride in axes]
        start = sum(view.start * stride for view, stride in axes if view)
        dy_steps = [0 if axis == self.axis else steps[self._other_axes[axis]] for axis in range(len(self.dy))]
        absent_axes = MAX_AXES - len(self.dy)
        absent_tensors = [0] * (MAX_AXES - len(self.dims))
        return [
            *(len(self.dims), max(self.indices), absent_axes + self.axis, start),
            *([1] * absent_axes + list(self.dy)),
            *([0] * absent_axes + dy_steps),
            *(list(self.indexed_sizes) + absent_tensors),
            *([steps[dim] for dim in self.dims] + absent_tensors),
        ]

    def scalars(self) -> dict[str, Number]:
        return {
            "rows": self.dy[self.axis],
            "width": math.prod(self.dy[axis] for axis in self._other_axes),
            "dx_rows": math.prod(self.indexed_sizes),
            "dx_stride": math.prod(self.dx[1:]) if self.is_plain else 0,
        }

    @property
    def _judged_dx_shape(self) -> Shape:
        """Where dx is wider than dy, the rest of it is a gap that no kernel may touch."""
        shape = list(self.dx)
        for axis, dim in self._other_axes.items():
            if self.view_slices[dim] == slice(None):
                shape[dim] = self.dy[axis]
        return tuple(shape)

    def buffers(self) -> tuple[Buffer, ...]:
        index_shape, dx_shape = (len(self.dims), max(self.indices)), self._judged_dx_shape
        return (
            Buffer.packed("dy", self.dtype, Role.INPUT, self.dy, default_axis_names(self.dy)),
            Buffer.packed("index", self.index_dtype, Role.INPUT, index_shape, ("tensor", "position")),
            Buffer("dx", self.dtype, Role.OUTPUT, dx_shape, default_axis_names(dx_shape), packed_strides(self.dx)),
            Buffer.packed("error", I32, Role.OUTPUT, (len(self.dims),), ("tensor",)),
            Buffer.packed("geometry", I64, Role.INPUT, (4 + 4 * MAX_AXES,), ("position",)),
        )

    def with_scalars(self, **values: Any) -> Self:
        """A change of sizes gives a plain problem, with dx as much wider than dy as it was."""
        if values.keys().isdisjoint((*self.size_names, "dx_stride")):
            return self.with_fields(**values)
        old = self.scalars()
        gap = old["dx_stride"] - old["width"] if self.is_plain else 0
        scalars = {**old, "dx_stride": values.get("width", old["width"]) + gap, **values}
        return type(self)(dtype=self.dtype, index_dtype=self.index_dtype, **scalars)

    @classmethod
    def fields_that_fix(cls, scalar: str) -> frozenset[str]:
        return frozenset({scalar, "dy", "dx", "dims", "slices"})

    def compute_type(self, contract: Contract) -> DType:
        """Sums are kept in the element type, as atomics keep them."""
        return contract.compute or self.dtype

    def cost(self) -> Cost:
        """Only the rows of dx that random indices are expected to hit are read and written."""
        rows, width, dx_rows = self.sizes().values()
        hit = round(-dx_rows * math.expm1(rows * math.log1p(-1 / dx_rows))) if dx_rows > 1 else min(rows, 1)
        index_bytes = rows * len(self.dims) * self.index_dtype.size
        return Cost(rows * width, (rows + 2 * hit) * width * self.dtype.size + index_bytes)

    # Data and the reference

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        left_out: set[str] = set()
        if _VALID_INDEX in contract.assume:
            left_out.update(getitem_data.OUT_OF_RANGE)
        if "nonnegative-index" in contract.assume:
            left_out.add("below")
        return tuple(name for name in self.data_sets if name not in left_out)

    def special_values(self, contract: Contract) -> Sequence[float]:
        return NONFINITE

    def nan_spreads(self, contract: Contract) -> Sequence[Spread]:
        return [Spread("dy")]

    def make_inputs(self, data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
        shapes = (self.dy, self._judged_dx_shape, self.axis, self.indexed_sizes, max(self.indices))
        types = (self.dtype, self.index_dtype, self.compute_type(contract))
        may_be_negative = "nonnegative-index" not in contract.assume
        inputs = getitem_data.DataSets(*shapes, *types, may_be_negative, rng).make(data)
        if "zero-output" in contract.assume:
            inputs["dx"] *= self.dtype.numpy.type(0)
        return inputs | {"error": np.zeros(len(self.dims), np.int32), "geometry": np.array(self.geometry(), np.int64)}

    def make_trial(self, inputs: Mapping[str, Array], contract: Contract, data: str = "") -> Trial:
        dy, dx = inputs["dy"], inputs["dx"]
        index = inputs["index"][:, : self.dy[self.axis]]
        compute, is_whole = self.compute_type(contract), data in getitem_data.WHOLE_NUMBERS

        def expect_all(block: Block) -> Expected:
            return getitem.reference(dy, index, dx, self.dims, self.view_slices, compute, integers=is_whole)

        if self.is_plain:
            targets = getitem.target_rows(index[0], len(dx))

            def expect_rows(block: Block) -> Expected:
                return getitem.reference_of_rows(dy, targets, dx, block[0], compute, integers=is_whole)

            reference = Reference(expect_rows, getitem.blocks(dx.shape, len(dy)))
        else:
            reference = Reference(expect_all)
        errors = Reference.of(Expected(getitem.errors(index, self.indexed_sizes)))
        return Trial(inputs, {"dx": reference, "error": errors})

    # Meeting a subject

    @classmethod
    def required_names(cls, interface: Interface) -> tuple[str, ...]:
        if "geometry" in interface.buffers:
            return ("dy", "index", "dx")
        trusts_indices = "nonnegative-index" in interface.assume and "error" not in interface.buffers
        if trusts_indices:
            return ("dy", "index", "dx", "rows", "width")
        return ("dy", "index", "dx", "rows", "width", "dx_rows")

    @classmethod
    def forms_for(cls, interface: Interface) -> list[dict[str, Any]]:
        return [{"dtype": interface.dtype, "index_dtype": interface.index_dtype}]

    def arguments_for(self, interface: Interface) -> Arguments:
        if self.index_dtype != interface.index_dtype:
            return Arguments(refusal=f"the indices are {self.index_dtype}, and it takes {interface.index_dtype}")
        scalars = self.scalars()
        needs = {}
        if not self.is_plain:
            needs["geometry"] = "the problem has several index tensors, another axis, a slice or a narrower inner axis"
        elif scalars["dx_stride"] != scalars["width"] and "geometry" not in interface.buffers:
            needs["dx_stride"] = f"dx is {scalars['dx_stride']} wide and dy only {scalars['width']}"
        assume = frozenset() if "error" in interface.buffers else frozenset({_VALID_INDEX})
        return Arguments(scalars, {name: name for name in self.buffer_types}, needs, assume=assume)

    def declarations_for(self, interface: Interface, contract: Contract) -> list[Declaration]:
        singly = [Declaration(f"assume: {name}", gives_up) for name, gives_up in _ASSUMPTIONS.items()]
        together = Declaration(f"assume: {' '.join(_ASSUMPTIONS)}", ", and ".join(_ASSUMPTIONS.values()))
        return [*singly, together, *super().declarations_for(interface, contract)]

    # The battery

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        return probes.aimed(tiles, strict)

    @classmethod
    def random_changes(cls, rng: Rng, sizes: Mapping[str, int]) -> tuple[Change, ...]:
        return probes.random_changes(rng, sizes)

    def changed(self, change: Change) -> Self:
        match change.kind:
            case probes.WIDEN_DX:
                return self.with_scalars(dx_stride=self.dy[1] + change.arguments["gap"])
            case probes.LENGTHEN_INDICES:
                return self.with_fields(indices=tuple(length + change.arguments["extra"] for length in self.indices))
            case probes.RESHAPE:
                return self.with_fields(**{"indices": (), "dims": (0,), **change.arguments})
        return super().changed(change)

    def simplifications(self) -> list[dict[str, Any]]:
        return [{"slices": ()}, {"indices": ()}, {"dx_stride": self.scalars()["width"]}]

    # In words

    def form_text(self) -> str:
        text = super().form_text()
        return f"{text} with i64 indices" if self.index_dtype == I64 else text

    def shape_text(self) -> str:
        words = [f"dy={show_shape(self.dy)} index={show_sizes(self.indices)} dx={show_shape(self.dx)}"]
        if self.dims != (0,):
            words.append(f"dims={show_sizes(self.dims)}")
        words += [f"slice={show_shape(part)}" for part in self.slices]
        return " ".join(words)
