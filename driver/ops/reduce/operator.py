"""A reduction along `length` of [outer, length, inner]: y = alpha f(x) + beta y."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from ...core.buffer import Buffer
from ...core.errors import InputError
from ...core.fields import element_type, field, number, size
from ...core.form_fields import form_choice, presence
from ...core.interface import Arguments, Declaration, Interface
from ...core.marks import also_right
from ...core.operator import Cost, Operator
from ...core.parsing import parse_shape, parse_sizes, show_shape, show_sizes
from ...core.planting import NONFINITE, Spread
from ...core.probe import Change, Probe, setting
from ...core.tensor import Tensor
from ...core.trial import Contract, Trial
from ...data import extremes
from ...data.generators import Rng, converted, integers, pick
from ...refs import reduce
from ...refs.declared import Rounding
from ...refs.dtypes import F32, FLOATS, I32, I64, Array, DType
from .. import scaling
from . import data as reduce_data
from . import geometry
from .geometry import Geometry

_RESULT = ("outer", "inner")
_SHARE_NOT_ADJACENT = 0.1
_SHAPES = ((3, 5, 1), (67, 37, 1), (40, 264, 1), (5, 4104, 1), (1, 70_001, 1), (2, 37, 24), (2, 1100, 19), (1, 70, 520))
"""Many short rows, a few long ones, and columns: each is a path of its own in a fast kernel."""
_NOT_ADJACENT = (
    ((3, 4, 5), (0, 2)),
    ((2, 3, 5, 8), (1, 3)),
    ((9, 5, 301), (0, 2)),
    ((37, 3, 29, 19), (0, 2)),
    ((2, 3, 2, 3, 2, 3, 2, 5), (0, 2, 4, 6)),
)


class Reduce(Operator, name="reduce"):
    """A sum, a product, a norm or an extreme over some axes of a tensor."""

    out_dtype: DType | None = element_type(None, "y's type: f32, or by default that of x.", FLOATS)
    index_dtype: DType = element_type(I32, "The index's type.", (I32, I64))
    algorithm: str = form_choice(reduce.NAMES, "amax is the largest magnitude.", aliases={"avg": "mean", "mul": "prod"})
    with_index: bool = presence("index", help="min, max and amax also give the winner's position.")
    outer: int = size(100, "The size of the axes before the one that is reduced,", neutral=1)
    length: int = size(1000, "the size of that one,")
    inner: int = size(1, "and that of the axes after it.", neutral=1)
    dims: tuple[int, ...] = field((), "Instead of those three: a shape,", "", "AxB", parse_shape, show=show_shape)
    axes: tuple[int, ...] = field((), "and its axes that are reduced.", "", "N,N", parse_sizes, show=show_sizes)
    alpha: float = number(1.0, "Scale of the result.")
    beta: float = number(0.0, "Scale of what y held.")

    inputs: ClassVar = {"x": ("outer", "length", "inner"), "y": _RESULT}
    outputs: ClassVar = {"y": _RESULT}
    fixed_types: ClassVar = {"y": "out_dtype", "index": "index_dtype"}
    __further_buffers__: ClassVar = {"geometry": "i64"}
    constraints = ("length > 0",)
    operation_count = "outer * length * inner"
    optional_size = "inner"
    flattened_size = "outer"
    essential_sizes = ("length",)

    examples = (
        "reduce --outer 8192 --length 4096 --dtype f16 --out-dtype f32",
        "reduce --dims 8x60x16x24 --axes 0,2 --algorithm max --with-index",
        "reducefp16 -D 64,3,280,81 -R 0,1 -O 7",
    )
    self_test_fields = ({"outer": 30}, {"algorithm": "max", "with_index": True, "outer": 2, "length": 300, "inner": 24})
    kernel = ("reduce_rows.hip", "reduce_columns.hip", "reduce_any_axes.hip", "reduce_plain.hip")
    data_sets = reduce_data.NAMES
    assumptions = tuple(scaling.OUTPUT_ASSUMPTIONS)
    synonyms: ClassVar = {
        "x": "in inp input src data",
        "y": "out output dst result sum total",
        "index": "indices idx argmax argmin position",
        "outer": "rows nrows m batch b",
        "length": "cols ncols n d dim len size count k",
    }

    def __init__(self, /, **values: Any) -> None:
        if values.get("dims") or values.get("axes"):
            values |= _folded(values)
        super().__init__(**values)

    def __post_init__(self) -> None:
        if self.alpha.imag or self.beta.imag:
            raise InputError("reduce's alpha and beta are real")
        if self.out_dtype == self.dtype:
            self._normalise(out_dtype=None)
        if self.out_dtype and (self.out_dtype != F32 or self.dtype.size > F32.size):
            raise InputError(f"reduce cannot turn {self.dtype} into {self.out_dtype}")
        if self.with_index and self.length - 1 > self.index_dtype.largest:
            raise InputError(f"an index of {self.index_dtype} cannot hold every position along {self.length} elements")
        super().__post_init__()

    # Tensors and scalars

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.dims, self.axes) if self.dims else Geometry((self.outer, self.length, self.inner), (1,))

    def buffers(self) -> tuple[Buffer, ...]:
        x, *others = super().buffers()
        return (self.geometry.input_buffer(self.dtype) if self.dims else x, *others, geometry.BUFFER)

    def with_scalars(self, **values: Any) -> Self:
        """A new size makes the reduced axes adjacent, and new `dims` make new sizes."""
        if "dims" in values:
            others = {name: value for name, value in self.fields().items() if name not in self.size_names}
            return self.from_fields(others | values)
        if any(values.get(name, size) != size for name, size in self.sizes().items()):
            values |= {"dims": (), "axes": ()}
        return super().with_scalars(**values)

    def nearest(self, values: Mapping[str, Any], free: Collection[str] | None = None, keep: str = "") -> Self | None:
        """Where one size shrinks, reduced axes that are not adjacent stay so for as long as they can."""
        if self.dims and len(values) == 1:
            ((name, wanted),) = values.items()
            if (
                0 < wanted < self.sizes().get(name, 0)
                and (smaller := self.geometry.shrunk(name, wanted)) != self.geometry
            ):
                return self.with_scalars(dims=smaller.dims)
        return super().nearest(values, free, keep)

    @classmethod
    def fields_that_fix(cls, scalar: str) -> frozenset[str]:
        return frozenset({scalar, "dims"} if scalar in cls.size_names else {scalar})

    def cost(self) -> Cost:
        """y is read only if beta is not 0."""
        cost = super().cost()
        return cost if self.beta else replace(cost, bytes=cost.bytes - self.outer * self.inner * self.output_type.size)

    # Data and the reference

    def rows(self, data: str, rng: Rng, shape: tuple[int, int], contract: Contract) -> Array:
        """Returns one data set's x, with a row for each result."""
        raise NotImplementedError

    def special_values(self, contract: Contract) -> Sequence[float]:
        """`large` has the sums that overflow."""
        return () if self.dims else NONFINITE

    def nan_spreads(self, contract: Contract) -> Sequence[Spread]:
        is_kept = self.algorithm in ("sum", "mean") and self.alpha != 0
        return [] if self.dims else [Spread("x", ("outer", "inner"), is_kept)]

    def make_inputs(self, data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
        shape = (self.outer * self.inner, self.length)
        rows = self.rows(data, rng, shape, contract) if shape[0] else np.zeros(shape)
        x = converted(rows, self.dtype.numpy).reshape(self.outer, self.inner, self.length).transpose(0, 2, 1)
        result = (self.outer, self.inner)
        old = scaling.old_output(
            result, self.output_type, self.beta, contract, lambda: integers(rng, result, self.output_type, 7)
        )
        return {"x": x} if old is None else {"x": x, "y": old}

    def make_trial(self, inputs: Mapping[str, Array], contract: Contract, data: str = "") -> Trial:
        x = inputs["x"].reshape(self.outer, self.length, self.inner)
        trial = super().make_trial({**inputs, "x": x}, contract, data)
        stored = {"x": x.reshape(self.buffers()[0].shape), "geometry": self.geometry.contents()}
        return replace(trial, inputs={**inputs, **stored})

    @classmethod
    def derives_bounds(cls) -> bool:
        return cls.accuracy is None

    def blended(self, result: Array, y: Array) -> Array:
        """Returns alpha result + beta y. A factor of 1 and a term of 0 cost no rounding."""
        scaled = result if self.alpha == 1 else self.alpha * result
        return scaled + self.beta * y if self.beta else scaled

    # Meeting a subject

    def arguments_for(self, interface: Interface) -> Arguments:
        arguments = super().arguments_for(interface)
        needs = {name: reason for name, reason in arguments.needs.items() if name not in ("dims", "axes")}
        if "geometry" in interface.buffers:
            needs = {name: reason for name, reason in needs.items() if name not in self.size_names}
        elif self.dims:
            needs = {"geometry": "the reduced axes are not adjacent"} | needs
        return replace(arguments, needs=needs)

    def declarations_for(self, interface: Interface, contract: Contract) -> list[Declaration]:
        return [*scaling.output_declarations(self.beta), *super().declarations_for(interface, contract)]

    # The battery

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        for shape in _SHAPES:
            sizes = dict(zip(cls.size_names, shape, strict=True))
            for with_index in (False, True):
                yield Probe(sizes, (setting(with_index=with_index),), data=cls.data_sets)
            yield Probe(sizes, scaling.set_scales(-0.5, 2))
        for scales in scaling.SCALES:
            yield Probe(cls.small_sizes(), scaling.set_scales(*scales))
        for dims, axes in _NOT_ADJACENT:
            yield Probe(cls.small_sizes(), (setting(dims=dims, axes=axes),), data=cls.data_sets)

    @classmethod
    def random_changes(cls, rng: Rng, sizes: Mapping[str, int]) -> tuple[Change, ...]:
        scales = pick(rng, (scaling.NO_SCALING, scaling.NO_SCALING, *scaling.SCALES[:5]))
        changes = (*scaling.set_scales(*scales), setting(with_index=bool(rng.integers(2))))
        if rng.random() < _SHARE_NOT_ADJACENT:
            other = Geometry.random(rng)
            return (*changes, setting(dims=other.dims, axes=other.axes))
        return changes

    def simplifications(self) -> list[dict[str, Any]]:
        return list(scaling.simplifications(self.beta))

    # As a step of a chain, along the last axis

    @classmethod
    def step_inputs(cls) -> tuple[str, ...]:
        return ("x",)

    @classmethod
    def as_step(cls, tensors: Sequence[Tensor], settings: Mapping[str, Any]) -> tuple[Self, Tensor]:
        (x,) = tensors
        if not x.is_contiguous:
            raise InputError(f"reduce needs contiguous input, and this is {x}; put the step 'contiguous' before it")
        if settings.keys() & {"beta", "dims", "axes"}:
            raise InputError("as a step, reduce runs along the last axis, and has no beta")
        return cls(outer=math.prod(x.shape[:-1]), length=math.prod(x.shape[-1:]), **settings), Tensor(x.shape[:-1])


def _folded(given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the sizes that `dims` and `axes` stand for. Those two are kept only if the axes are not adjacent."""
    if not (given.get("dims") and given.get("axes")):
        raise InputError("--dims and --axes go together")
    merged = Geometry.merged(given["dims"], given["axes"])
    for name, value in merged.sizes().items():
        if given.get(name, value) != value:
            raise InputError(f"--dims and --axes make {name} {value}, but it is given as {given[name]}")
    is_adjacent = len(merged.axes) <= 1
    return {**merged.sizes(), "dims": () if is_adjacent else merged.dims, "axes": () if is_adjacent else merged.axes}


class Total(Reduce, algorithm=reduce.TOTALS):
    def default_data(self) -> tuple[str, ...]:
        return ("integers", "sparse", "random")

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        """A kernel that declares sums in f16 has said that they may overflow."""
        is_narrow = self.compute_type(contract).largest < F32.largest / 2
        return tuple(name for name in reduce_data.TOTAL_NAMES if name != "large" or not is_narrow)

    def rows(self, data: str, rng: Rng, shape: tuple[int, int], contract: Contract) -> Array:
        return reduce_data.for_total(data, self.algorithm, rng, shape, self.dtype, self.compute_type(contract))

    def reference(self, x: Array, y: Array) -> Array:
        return self.blended(reduce.total(self.algorithm, x), y)


class Extreme(Reduce, algorithm=reduce.EXTREMES):
    outputs: ClassVar = {"y": _RESULT, "index": _RESULT}
    optional = ("index",)
    independent = ("outer", "inner")

    def default_data(self) -> tuple[str, ...]:
        return ("peak", "negative", "random")

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        """Scaling an infinity has no one right result, and the lowest numbers would overflow."""
        has_special_values = contract.strict and (self.alpha, self.beta) == scaling.NO_SCALING
        return (*reduce_data.EXTREME_NAMES, *(extremes.STRICT_NAMES if has_special_values else ()))

    def rows(self, data: str, rng: Rng, shape: tuple[int, int], contract: Contract) -> Array:
        return reduce_data.for_extreme(data, self.algorithm, rng, shape, self.dtype)

    def reference(self, x: Array, y: Array) -> dict[str, Array]:
        best, index = reduce.extreme(self.algorithm, x)
        return {"y": self.blended(best, y), "index": index}

    def accuracy(self, rounding: Rounding, right: Mapping[str, Array], x: Array, y: Array) -> dict[str, Any]:
        """Choosing is exact. Each scale is rounded, and so is its product and the sum, by 2u where that truncates."""
        if (self.alpha, self.beta) == scaling.NO_SCALING:
            return {"y": 0.0, "index": 0.0}
        kept = np.abs(self.beta * y) if self.beta else 0
        return {"y": 6 * rounding.u * (np.abs(right["y"]) + 2 * kept) + 3 * rounding.tiny, "index": 0.0}

    @also_right("y")
    def nan_may_win(self, written: Array, x: Array) -> Array:
        """A kernel that passes over NaN may give anything where there is nothing else."""
        is_nan = np.isnan(x)
        return (np.isnan(written) & is_nan.any(axis=1)) | is_nan.all(axis=1)

    @also_right("index")
    def any_winner(self, written: Array, x: Array) -> Array:
        return reduce.is_a_winner(self.algorithm, x, written) | np.isnan(x).all(axis=1)
