"""The base of users' own operators: a Problem with defaults for all but its sizes, shape rule and reference."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ..core.buffer import Buffer, Role
from ..core.errors import InputError, PluginError
from ..core.fields import fields_of
from ..core.problem import Call, Cost, Number, Problem, Traits, Wish
from ..core.tensor import Tensor
from ..core.trial import Contract, Reference, Trial
from ..refs.accuracy import Expected
from ..refs.declared import EXACT, Rounding, Ulps
from ..refs.dtypes import BY_NAME, I64, Array, widen
from . import custom_data, user_code
from .custom_definition import define
from .data import Rng, setting

MAX_AXES = 8


@dataclass(frozen=True)
class Operator(Problem):
    """Subclass it with a name, as in `class Mine(Operator, name="mine")`. docs/custom-operators.md has the whole.

    An operator that declares no sizes takes a tensor of any shape and strides.
    """

    output: ClassVar[Callable[..., Any]]
    """The shape rule: from a Tensor for each input to the output's shape, or its Tensor. It may raise Refused."""
    reference: ClassVar[Callable[..., Any]]
    """From a float64 array for each input to the right output."""
    accuracy: ClassVar[Any] = None
    """EXACT, ulps(N), or a method from a Rounding, the right output and the inputs to a bound for each element."""

    inputs: ClassVar[Sequence[str] | Mapping[str, Any]] = ("x",)
    """Their names, in order; or each name with its axes, which are sizes' names."""
    output_name: ClassVar[str] = "y"
    types: ClassVar[Sequence[str]] = ("f32", "f64", "f16", "bf16")
    fixed_types: ClassVar[Mapping[str, str]] = {}
    """The buffers whose type does not follow --dtype."""

    kernel: ClassVar[str | Path | Sequence[str | Path]] = ()
    """One kernel file or several, the best first, relative to the file that defines the operator."""
    in_place: ClassVar[bool] = False
    """The kernel overwrites the first input with the output."""
    host: ClassVar[Callable[..., Any] | None] = None
    """Instead of a kernel: from an array for each input, in its own type, to the output."""
    view: ClassVar[bool] = False
    """Instead of a kernel: the shape rule's Tensor lies within the first input."""

    data_sets: ClassVar[tuple[str, ...]] = custom_data.NAMES

    # What `define` works out.
    axes: ClassVar[Mapping[str, tuple[str | int, ...]]] = {}
    kernel_paths: ClassVar[tuple[Path, ...]] = ()
    defined_at: ClassVar[str] = ""

    def prepare(self, data: str, rng: np.random.Generator, /, *inputs: Array) -> Sequence[Array]:
        """Override it to bend the generated inputs into the operator's domain."""
        return inputs

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        define(cls, name, Operator)

    def __post_init__(self) -> None:
        if self._takes_any_shape():
            shape, strides = (tuple(getattr(self, name)) for name in ("shape", "strides"))
            if len(shape) > MAX_AXES or len(strides) not in (0, len(shape)):
                raise InputError(f"a shape has at most {MAX_AXES} axes, and a stride for each or for none")
            self._set(shape=shape, strides=() if Tensor(shape, strides or None).is_contiguous else strides)
        self._buffers  # noqa: B018  # A refusal comes now, before anything runs.

    def __reduce__(self) -> tuple[Any, ...]:
        return user_code.rebuild, (user_code.pack(type(self)), self.fields())

    @classmethod
    def definition_hash(cls) -> str:
        return user_code.source_hash(cls)

    # Shapes

    @classmethod
    def _takes_any_shape(cls) -> bool:
        return "geometry" in cls.buffer_types

    def _input_tensors(self) -> dict[str, Tensor]:
        values = self.fields()
        if self._takes_any_shape():
            return dict.fromkeys(self.axes, Tensor(values["shape"], values["strides"] or None))
        return {name: Tensor(values.get(str(axis), axis) for axis in axes) for name, axes in self.axes.items()}

    @cached_property
    def _result(self) -> Tensor:
        try:
            result = self._user("output", *self._input_tensors().values())
        except InputError as error:
            raise InputError(f"{self.op} refuses {self._inputs_text()}: {error}") from None
        try:
            return result if isinstance(result, Tensor) else Tensor(result)
        except (TypeError, ValueError):
            raise self._mistake("output", f"returned {result!r}, which is neither a shape nor a Tensor") from None

    def _buffer(self, name: str, role: Role, tensor: Tensor) -> Buffer:
        axes = ("row", "column") if len(tensor.shape) == 2 else ("element",) * (len(tensor.shape) == 1)
        axes = axes or tuple(f"axis {axis} place" for axis in range(len(tensor.shape)))
        dtype = BY_NAME.get(self.buffer_types[name], self.dtype)
        return Buffer(name, dtype, role, tensor.shape or (1,), axes or ("element",), tensor.strides or (1,))

    @cached_property
    def _buffers(self) -> tuple[Buffer, ...]:
        first, *others = (self._buffer(name, Role.INPUT, tensor) for name, tensor in self._input_tensors().items())
        output = self._buffer(self.output_name, Role.OUTPUT, self._result)
        if self.view:
            if output.count and self._result.offset + output.span > first.span:
                raise self._mistake("output", f"gave a view that reaches past the end of {self._inputs_text()}")
            output = replace(output, source=first.name, offset=self._result.offset)
        elif output.may_overlap or self._result.offset:
            raise self._mistake("output", "gave an offset or overlapping strides, which only a view can have")
        if self.in_place:
            if (output.shape, output.dtype) != (first.shape, first.dtype) or first.may_overlap:
                raise InputError(
                    f"{self.op} works in place, so it cannot turn {self._inputs_text()} into {self._result}"
                )
            buffers = [replace(first, role=Role.OUTPUT), *others]
        else:
            buffers = [first, *others, output]
        geometry = Buffer.packed("geometry", I64, Role.INPUT, (1 + 2 * MAX_AXES,), ("position",))
        return (*buffers, *[geometry] * self._takes_any_shape())

    def buffers(self) -> tuple[Buffer, ...]:
        return self._buffers

    def scalars(self) -> dict[str, Number]:
        numbers = {name: value for name, value in self.fields().items() if isinstance(value, Number)}
        return ({"count": self._buffers[0].count} if self._takes_any_shape() else {}) | numbers

    def cost(self) -> Cost:
        moved = [buffer.count * buffer.dtype.size for buffer in self._buffers if buffer.name != "geometry"]
        return Cost(0, sum(moved) + moved[0] * self.in_place)

    def _inputs_text(self) -> str:
        return " and ".join(map(str, self._input_tensors().values()))

    def shape_text(self) -> str:
        declared, defaults = fields_of(type(self)), type(self)
        words = [str(next(iter(self._input_tensors().values())))] * self._takes_any_shape()
        return " ".join(
            words
            + [
                f"{name}={declared[name].show(value)}"
                for name, value in self.fields().items()
                if declared[name].is_size or (name in self.step_settings and value != getattr(defaults, name))
            ]
        )

    # Data, and the user's functions

    def trial(self, data: str, rng: Rng, contract: Contract) -> Trial:
        buffers = self._buffers[: len(self.axes)]
        made = [custom_data.make(data, rng, buffer.shape, buffer.dtype) for buffer in buffers]
        prepared = self._user("prepare", data, rng, *made)
        prepared = [prepared] if isinstance(prepared, np.ndarray) else prepared
        if not isinstance(prepared, Sequence) or len(prepared) != len(buffers):
            raise self._mistake("prepare", f"must return {len(buffers)} arrays, one for each input")
        inputs = {
            buffer.name: buffer.settle(self._array("prepare", values, buffer.shape).astype(buffer.dtype.numpy))
            for buffer, values in zip(buffers, prepared, strict=True)
        }
        return self.trial_on(inputs, contract)

    def trial_on(self, inputs: Mapping[str, Array], contract: Contract) -> Trial:
        output = next(buffer for buffer in self._buffers if buffer.role is Role.OUTPUT)

        def wide() -> list[Array]:  # New copies each time, since the user's code may write to them.
            arrays = [inputs[name] for name in self.axes]
            return [np.array(each if each.dtype.kind in "iu" else widen(each)) for each in arrays]

        value = self._array("reference", self._user("reference", *wide()), output.shape)
        if not (output.dtype == I64 and value.dtype.kind in "iu"):  # float64 would lose the low bits.
            value = widen(value)
        if value.dtype.kind == "c" and output.dtype.kind != "complex":
            raise self._mistake("reference", f"returned complex numbers, but the output is {output.dtype}")
        if self.view or isinstance(self.accuracy, Ulps):
            bound = (self.accuracy if isinstance(self.accuracy, Ulps) else EXACT).bound(value, output.dtype)
        else:
            compute = self.compute_type(contract)
            rounding = Rounding(compute.roundoff, compute.tiny)
            bound = widen(self._array("accuracy", self._user("accuracy", rounding, value.copy(), *wide()), None))
            if bound.dtype.kind == "c" or not np.all((bound >= 0) | ~np.isfinite(value)):
                raise self._mistake("accuracy", "returned a bound that is negative, complex or NaN")
        expected = Expected(value, bound, judges_nan=True)
        return Trial({**inputs, **self._geometry()}, {output.name: Reference(lambda block: expected)})

    def _geometry(self) -> dict[str, Array]:
        """The first input's rank, sizes and strides."""
        shape, strides = self._buffers[0].shape, self._buffers[0].strides
        rest = [0] * (MAX_AXES - len(shape))
        return {"geometry": np.array([len(shape), *shape, *rest, *strides, *rest])} if self._takes_any_shape() else {}

    def on_host(self, inputs: Mapping[str, Array]) -> Array:
        result = self._user("host", *(np.array(inputs[name]) for name in self.axes))
        return self._array("host", result, self._result.shape or (1,))

    def _user(self, method: str, *arguments: Any) -> Any:
        function = getattr(self, method)
        with user_code.guarded(f"{self.op}.{method}"), np.errstate(all="ignore"):
            try:
                return function(*arguments)
            except TypeError as error:
                if error.__traceback__ and error.__traceback__.tb_next:
                    raise
                raise self._mistake(method, f"does not take the {len(arguments)} arguments that it is given") from None

    def _array(self, method: str, result: Any, shape: tuple[int, ...] | None) -> Array:
        """With no shape, anything that broadcasts to the output's."""
        values, wanted = np.asarray(result), shape or self._result.shape or (1,)
        if values.dtype.kind not in "biufc" and values.dtype.name != "bfloat16":
            raise self._mistake(method, f"returned {type(result).__name__}, not an array of numbers")
        try:
            if shape is None or values.shape == shape or values.size == 1 == math.prod(shape):
                return np.array(np.broadcast_to(values.squeeze() if values.size == 1 else values, wanted))
        except ValueError:
            pass
        raise self._mistake(method, f"returned the shape {values.shape}, where {wanted} is needed")

    def _mistake(self, method: str, what: str) -> PluginError:
        code = getattr(getattr(self, method), "__code__", None)
        where = f"{code.co_filename}:{code.co_firstlineno}" if code else self.defined_at
        return PluginError(f"{where}: {self.op}.{method} {what}")

    # Meeting a kernel

    @classmethod
    def solution_paths(cls) -> Sequence[Path]:
        return cls.kernel_paths

    @classmethod
    def required_names(cls, traits: Traits) -> tuple[str, ...]:
        names = [*cls.axes, cls.output_name]
        if cls.in_place:  # The one buffer goes by either name.
            names.remove(names[0] if cls.output_name in traits.buffers else cls.output_name)
        return (*names, *(() if "geometry" in traits.buffers else cls.size_names))

    def call(self, traits: Traits) -> Call:
        first = self._buffers[0].name
        buffers = {name: name for name in self.buffer_types} | ({self.output_name: first} if self.in_place else {})
        needs = {name: f"{name} is {getattr(self, name)}" for name in self._changed_settings()}
        needs |= {"geometry": f"{first} is not contiguous"} if getattr(self, "strides", ()) else {}
        return Call(self.scalars(), buffers, needs, f"{self.op} is a view, which no kernel computes" * self.view)

    def _changed_settings(self) -> list[str]:
        """A kernel that leaves a number out is taken to have its default built in."""
        return [name for name in self.step_settings if getattr(self, name) != getattr(type(self), name)]

    def with_scalars(self, **values: Any) -> Self:
        if self._takes_any_shape() and "count" in values:
            values |= {"shape": (values.pop("count"),), "strides": ()}
        return replace(self, **values)

    @classmethod
    def spelling(cls, name: str) -> frozenset[str]:
        return frozenset({name, "shape"})

    def simplifications(self) -> list[dict[str, Any]]:
        return [{"strides": ()}] * self._takes_any_shape()

    @classmethod
    def small_sizes(cls) -> dict[str, int]:
        """The smallest that the shape rule takes, of a few likely ones."""
        default, small = cls.from_fields({}), super().small_sizes()
        for sizes in ({name: size * factor for name, size in small.items()} for factor in (1, 2, 8, 32)):
            try:
                default.with_scalars(**sizes)
            except InputError:
                continue
            return sizes
        return {name: int(default.scalars()[name].real) for name in cls.size_names}

    @classmethod
    def wishes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Wish]:
        """A kernel that takes a number must use it. Half the default is the likeliest to stay in the domain."""
        for name, factor in itertools.product(cls.step_settings, (1, 4)):
            if isinstance(default := getattr(cls, name), float):
                sizes = {size: value * factor for size, value in cls.small_sizes().items()}
                yield Wish(sizes, (setting(**{name: default / 2 or 0.5}),), data=custom_data.NAMES)

    @classmethod
    def draw(cls, rng: Rng, sizes: Mapping[str, int]) -> Wish:
        if not cls._takes_any_shape():
            return Wish(sizes)
        divisors = [size for size in range(1, 9) if sizes["count"] % size == 0]
        shape = (rows := int(rng.choice(divisors)), sizes["count"] // rows)
        strides = ((), (1, rows), (2 * shape[1] + 3, 2))[int(rng.integers(3))]
        return Wish(sizes, (setting(shape=shape), setting(strides=strides)))

    # In a chain

    @classmethod
    def step_inputs(cls) -> tuple[str, ...]:
        return tuple(cls.axes)

    @classmethod
    def as_step(cls, tensors: Sequence[Tensor], settings: Mapping[str, Any]) -> tuple[Self, Tensor]:
        """Where the first input has more axes than the operator names, the leading ones are taken as one."""
        first, leading = tensors[0], tensors[0].shape[:1]
        if cls._takes_any_shape():
            values: dict[str, Any] = {"shape": first.shape, "strides": first.strides}
        else:
            if not all(tensor.is_contiguous for tensor in tensors):
                raise InputError(f"{cls.op} needs contiguous input; put the step 'contiguous' before it")
            kept = max(len(next(iter(cls.axes.values()))) - 1, 0)
            leading = first.shape[: max(len(first.shape) - kept, 0)]
            tensors = [Tensor((math.prod(leading), *first.shape[len(leading) :])), *tensors[1:]]
            pairs = (zip(axes, each.shape, strict=False) for axes, each in zip(cls.axes.values(), tensors, strict=True))
            values = {axis: size for axis, size in reversed([*itertools.chain(*pairs)]) if isinstance(axis, str)}
        problem = cls(**settings, **values)
        for (name, wanted), given in zip(problem._input_tensors().items(), tensors, strict=True):
            if str(wanted) != str(given):
                raise InputError(f"{cls.op} needs its input '{name}' to be {wanted}, and it is {given}")
        result = problem._result
        if len(leading) != 1 and result.is_contiguous and result.shape[:1] == tensors[0].shape[:1]:
            result = Tensor((*leading, *result.shape[1:]))
        return problem, result
