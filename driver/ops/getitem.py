"""The gradient of indexing: dx[slices][..., index_0[r], ..., index_1[r], ...] += dy[..., r, ...]."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias

from ..core.buffer import Buffer, Role, packed_strides
from ..core.errors import InputError
from ..core.fields import (
    Field,
    declare,
    element_type,
    parse_integer,
    parse_shape,
    parse_size,
    parse_sizes,
    show_shape,
    show_sizes,
    size,
)
from ..core.problem import Call, Cost, Number, Problem, Traits, Wish
from ..core.trial import Contract, Trial
from ..refs.dtypes import F32, FLOATS, I32, I64, DType
from ..refs.getitem import index_axis
from . import getitem_battery, getitem_data
from .data import Rng, Shape

MAX_AXES = 5

Slice: TypeAlias = tuple[int, ...]
"""dim, start, end, step."""


def _parse_shape(text: str) -> Shape:
    """MIOpenDriver allows a layout or strides after a comma, and ignores them. A bare number there is no such thing."""
    return parse_shape(re.sub(r",\s*([A-Za-z]+|\d+(x\d+)+)\s*$", "", text))


def _parse_lengths(text: str) -> Shape:
    if "x" in text.lower():
        raise InputError(f"{text!r} has an index tensor with several axes; give each as one length, as in 12,12")
    return parse_sizes(text)


def _parse_slices(text: str) -> tuple[Slice, ...]:
    slices = tuple(tuple(map(parse_integer, part.lower().split("x"))) for part in text.split(",") if text.strip())
    if any(len(part) != 4 for part in slices):
        raise InputError(f"{text!r} is not a list of DIMxSTARTxENDxSTEP")
    return slices


def _count(flags: str, of: str) -> Any:
    return declare(None, Field(tuple(flags.split()), f"If given, it must be the length of {of}.", "N", parse_size))


@dataclass(frozen=True)
class Getitem(Problem):
    op = "getitem"
    summary = "The gradient of indexing: dx[index[r], :] += dy[r, :]."
    examples = (
        "getitem -O 16384x4096 -D 16384 -N 32000x4096",
        "getitembfp16 -O 5x12x3 -D 12,12 -N 5x7x9x3 --dims 1,2",
        "getitem -O 8x5 -D 8 -N 20x12 --slices 1x2x12x2",
        "getitem --rows 1:64 --width 33 --dx-rows 10 --kernel mine.hip",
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
    assumptions = ("zero-output", "nonnegative-index")

    dtype: DType = element_type(F32, "--dtype", "Type of dy and dx.", FLOATS)
    index_dtype: DType = element_type(I32, "--index-dtype", "Type of the indices.", (I32, I64))
    dy: Shape = declare(
        (), Field(("-O", "--doutput", "--dy"), "Shape of dy. [default: 128x128]", "AxB", _parse_shape, show_shape)
    )
    indices: Shape = declare(
        (),
        Field(
            ("-D", "--indexs", "--indices"),
            "Length of each index tensor. [default: 128]",
            "N,N",
            _parse_lengths,
            show_sizes,
        ),
    )
    dx: Shape = declare(
        (), Field(("-N", "--dinput", "--dx"), "Shape of dx. [default: 128x128]", "AxB", _parse_shape, show_shape)
    )
    dims: Shape = declare(
        (0,),
        Field(("--dims", "-3"), "The axis of dx that each index tensor addresses.", "N,N", _parse_lengths, show_sizes),
    )
    slices: tuple[Slice, ...] = declare(
        (),
        Field(
            ("--slices", "-5"),
            "Take dx[start:end:step] on these axes first.",
            "DIMxSTARTxENDxSTEP,...",
            _parse_slices,
            lambda parts: ",".join(map(show_shape, parts)),
        ),
    )
    # These only describe the fields above, and are None once the problem is made.
    rows: int | None = size(None, "--rows", "Instead of shapes: the rows of dy,")
    width: int | None = size(None, "--width", "their width,")
    dx_rows: int | None = size(None, "--dx-rows", "the rows of dx,")
    dx_stride: int | None = size(None, "--dx-stride", "and the elements from one of those to the next.")
    index_count: int | None = _count("--indexcount -1", "-D")
    dim_count: int | None = _count("--dimcount -2", "--dims")
    slice_count: int | None = _count("--slicecount -4", "--slices")
    offset: int | None = declare(None, Field(("--offset", "-6"), "Only 0.", "0", parse_integer))

    def __post_init__(self) -> None:
        plain = {
            name: getattr(self, name) for name in (*self.size_names, "dx_stride") if getattr(self, name) is not None
        }
        if self.dy or self.dx or not plain:
            self._set(dy=self.dy or (128, 128), dx=self.dx or (128, 128))
        else:
            rows, width = plain.get("rows", 128), plain.get("width", 128)
            self._set(dy=(rows, width), dx=(plain.get("dx_rows", 128), plain.get("dx_stride", width)))
        self._check_axes()
        self._set(indices=self.indices or (self.dy[self.axis],) * len(self.dims))
        self._check_sizes()
        for name, value in plain.items():
            if self.scalars()[name] != value:
                raise InputError(
                    f"{name} is {value}, but the shapes make it {self.scalars()[name]}; give one or the other"
                )
        for name, field, flag in (
            ("index_count", "indices", "-D"),
            ("dim_count", "dims", "--dims"),
            ("slice_count", "slices", "--slices"),
        ):
            if getattr(self, name) not in (None, len(getattr(self, field))):
                raise InputError(
                    f"--{name.replace('_', '')} is {getattr(self, name)}, but {flag} has {len(getattr(self, field))}"
                )
        if self.offset:
            raise InputError(
                "--offset must be 0: MIOpen's kernel adds it to the row of both dy and dx, reading past dy's end, "
                "while its reference ignores it, so no result can be called right. Use --slices to start further on"
            )
        self._set(**dict.fromkeys((*plain, "index_count", "dim_count", "slice_count", "offset")))

    def _check_axes(self) -> None:
        if len(self.dx) > MAX_AXES:
            raise InputError(f"dx has {len(self.dx)} axes, and the limit is {MAX_AXES}")
        for what, axes in (("--dims", self.dims), ("--slices", [part[0] for part in self.slices])):
            if len(set(axes)) != len(axes) or any(axis not in range(len(self.dx)) for axis in axes):
                raise InputError(f"{what} must name different axes of dx, from 0 to {len(self.dx) - 1}")
        if any(part[3] == 0 for part in self.slices):
            raise InputError("a slice's step cannot be 0")
        if self.indices and len(self.indices) != len(self.dims):
            raise InputError(f"-D gives {len(self.indices)} index tensors, but --dims gives {len(self.dims)} axes")
        if len(self.dy) != len(self.dx) - len(self.dims) + 1:
            raise InputError(
                f"indexing {len(self.dims)} of dx's {len(self.dx)} axes gives {len(self.dx) - len(self.dims) + 1}, "
                f"but dy has {len(self.dy)}"
            )

    def _check_sizes(self) -> None:
        rows = self.dy[self.axis]
        if min(self.indices) < rows:
            raise InputError(
                f"dy has {rows} along axis {self.axis}, but an index tensor has only {min(self.indices)} values"
            )
        if rows and not all(self.indexed_sizes):
            raise InputError("an indexed axis of dx is empty, so no index could be right")
        for axis, dim in self._carried:
            if self.dy[axis] > len(self._view[dim]):
                raise InputError(
                    f"dy has {self.dy[axis]} along axis {axis}, but dx has only {len(self._view[dim])} along axis {dim}"
                )

    # Geometry

    @property
    def axis(self) -> int:
        """The axis of dy that runs along the indices."""
        return index_axis(self.dims)

    @cached_property
    def views(self) -> tuple[slice, ...]:
        given = {dim: slice(start, end, step) for dim, start, end, step in self.slices}
        return tuple(given.get(dim, slice(None)) for dim in range(len(self.dx)))

    @cached_property
    def _view(self) -> list[range]:
        return [range(size)[view] for size, view in zip(self.dx, self.views, strict=True)]

    @property
    def _carried(self) -> list[tuple[int, int]]:
        """Each other axis of dy, with the axis of dx that it goes to."""
        axes = [axis for axis in range(len(self.dy)) if axis != self.axis]
        return list(zip(axes, [dim for dim in range(len(self.dx)) if dim not in self.dims], strict=True))

    @property
    def indexed_sizes(self) -> Shape:
        return tuple(len(self._view[dim]) for dim in self.dims)

    @property
    def is_plain(self) -> bool:
        """Whether rows, width, dx_rows and dx_stride say it all."""
        return self.dims == (0,) and not self.slices and self.dy[2:] == self.dx[2:]

    def geometry(self) -> list[int]:
        """The `geometry` buffer; docs/kernel-files.md has its layout."""
        packed = packed_strides(self.dx)
        steps = [view.step * stride for view, stride in zip(self._view, packed, strict=True)]
        start = sum(view.start * stride for view, stride in zip(self._view, packed, strict=True) if view)
        before, after, carried = MAX_AXES - len(self.dy), [0] * (MAX_AXES - len(self.dims)), dict(self._carried)
        return [
            *(len(self.dims), max(self.indices), before + self.axis, start),
            *([1] * before + list(self.dy)),
            *([0] * before + [steps[carried[axis]] if axis in carried else 0 for axis in range(len(self.dy))]),
            *(list(self.indexed_sizes) + after),
            *([steps[dim] for dim in self.dims] + after),
        ]

    def scalars(self) -> dict[str, Number]:
        return {
            "rows": self.dy[self.axis],
            "width": math.prod(self.dy[axis] for axis, _ in self._carried),
            "dx_rows": math.prod(self.indexed_sizes),
            "dx_stride": math.prod(self.dx[1:]) if self.is_plain else 0,
        }

    def buffers(self) -> tuple[Buffer, ...]:
        # Where dx is wider than dy, the rest of it is a gap that no kernel may touch.
        narrowed = {dim: self.dy[axis] for axis, dim in self._carried if self.views[dim] == slice(None)}
        dx = tuple(narrowed.get(dim, size) for dim, size in enumerate(self.dx))
        return (
            Buffer.packed("dy", self.dtype, Role.INPUT, self.dy, _axis_names(self.dy)),
            Buffer.packed(
                "index", self.index_dtype, Role.INPUT, (len(self.dims), max(self.indices)), ("tensor", "position")
            ),
            Buffer("dx", self.dtype, Role.OUTPUT, dx, _axis_names(dx), packed_strides(self.dx)),
            Buffer.packed("error", I32, Role.OUTPUT, (len(self.dims),), ("tensor",)),
            Buffer.packed("geometry", I64, Role.INPUT, (4 + 4 * MAX_AXES,), ("position",)),
        )

    def compute_type(self, contract: Contract) -> DType:
        return contract.compute or self.dtype

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        return getitem_data.usable(contract)

    def trial(self, data: str, rng: Rng, contract: Contract) -> Trial:
        return getitem_data.trial(self, data, rng, contract)

    def cost(self) -> Cost:
        """Only the rows of dx that random indices are expected to hit are read and written."""
        rows, width, dx_rows, _ = (int(value.real) for value in self.scalars().values())
        hit = round(-dx_rows * math.expm1(rows * math.log1p(-1 / dx_rows))) if dx_rows > 1 else min(rows, 1)
        return Cost(
            rows * width, (rows + 2 * hit) * width * self.dtype.size + rows * len(self.dims) * self.index_dtype.size
        )

    def shape_text(self) -> str:
        words = [f"dy={show_shape(self.dy)} index={show_sizes(self.indices)} dx={show_shape(self.dx)}"]
        words += [f"dims={show_sizes(self.dims)}"] * (self.dims != (0,))
        return " ".join(words + [f"slice={show_shape(part)}" for part in self.slices])

    def form_text(self) -> str:
        return super().form_text() + " with i64 indices" * (self.index_dtype == I64)

    # Meeting a kernel

    @classmethod
    def required_names(cls, traits: Traits) -> tuple[str, ...]:
        if "geometry" in traits.buffers:
            return ("dy", "index", "dx")
        trusts_indices = "nonnegative-index" in traits.assume and "error" not in traits.buffers
        return ("dy", "index", "dx", "rows", "width", *["dx_rows"] * (not trusts_indices))

    @classmethod
    def unsaid(cls, traits: Traits) -> list[dict[str, Any]]:
        return [{"dtype": traits.dtype, "index_dtype": traits.index_dtype}]

    @classmethod
    def spelling(cls, name: str) -> frozenset[str]:
        return frozenset({name, "dy", "dx", "dims", "slices"})

    def call(self, traits: Traits) -> Call:
        scalars, needs = self.scalars(), {}
        if not self.is_plain:
            needs["geometry"] = "the problem has several index tensors, another axis, a slice or a narrower inner axis"
        elif scalars["dx_stride"] != scalars["width"] and "geometry" not in traits.buffers:
            needs["dx_stride"] = f"dx is {scalars['dx_stride']} wide and dy only {scalars['width']}"
        is_other_type = self.index_dtype != traits.index_dtype
        refusal = f"the indices are {self.index_dtype}, and it takes {traits.index_dtype}" if is_other_type else ""
        assume = frozenset() if "error" in traits.buffers else frozenset({getitem_data.VALID_INDEX})
        return Call(scalars, {name: name for name in self.buffer_types}, needs, refusal, assume)

    def with_scalars(self, **values: Any) -> Self:
        """A change of sizes gives a plain problem, with dx as much wider than dy as it was."""
        if values.keys().isdisjoint((*self.size_names, "dx_stride")):
            return replace(self, **values)
        old = self.scalars()
        gap = old.pop("dx_stride") - old["width"] if self.is_plain else 0
        new: dict[str, Any] = {**old, "dx_stride": values.get("width", old["width"]) + gap, **values}
        return type(self)(self.dtype, self.index_dtype, **new)

    def simplifications(self) -> list[dict[str, Any]]:
        return [{"slices": ()}, {"indices": ()}, {"dx_stride": self.scalars()["width"]}]

    @classmethod
    def draw(cls, rng: Rng, sizes: Mapping[str, int]) -> Wish:
        return getitem_battery.draw(rng, sizes)

    @classmethod
    def wishes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Wish]:
        return getitem_battery.wishes(tiles, strict)


def _axis_names(shape: Shape) -> tuple[str, ...]:
    return (
        ("row", "column")[: len(shape)]
        if len(shape) <= 2
        else tuple(f"axis {axis} place" for axis in range(len(shape)))
    )
