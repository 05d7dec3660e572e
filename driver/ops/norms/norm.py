"""What the four norms have in common: eps, the types of their tensors, and how their inputs are made."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ...core.errors import InputError
from ...core.fields import element_type, number
from ...core.independence import Part
from ...core.interface import Declaration, Interface
from ...core.operator import Operator
from ...core.planting import NONFINITE, Spread
from ...core.probe import Probe
from ...core.tensor import Tensor
from ...core.trial import Contract
from ...data.generators import Rng
from ...refs.blocks import row_blocks
from ...refs.dtypes import F32, FLOATS, Array
from ..scaling import OUTPUT_ASSUMPTIONS
from . import data as norm_data
from . import probes

_WEIGHTS = ("weight", "scale")
_ADDENDS = ("residual", "x2")


EPS = number(1e-5, "Added to the variance.")
WEIGHT_TYPE = element_type(None, "Of the weight and any bias. [default: as --dtype]", FLOATS)
GRADIENT_TYPE = element_type(None, "Of their gradients. [default: as --dtype]", FLOATS)


class Norm(Operator):
    """A norm sees x as rows, each of which has its own statistics."""

    eps: float

    data_sets = norm_data.NAMES
    assumptions = ("zero-output",)
    synonyms: ClassVar = {
        "x": "in inp input src",
        "y": "out output dst result",
        "dy": "dout gradoutput gradout grad",
        "dx": "dinp dinput gradinput gradin",
        "weight": "w g scale",
        "bias": "b shift",
        "dweight": "dw gradweight",
        "dbias": "db gradbias",
        "mean": "mu savemean savedmean",
        "rstd": "invvar invstd invrms rsigma saveinvstd",
        "x2": "residual skip",
        "rows": "m tokens batch nrows",
        "cols": "n c d dim hidden hiddensize ncols",
        "n": "batch batchsize",
        "c": "channels",
        "spatial": "hw hxw pixels",
        "groups": "g group",
        "eps": "epsilon",
    }
    centred: ClassVar[bool] = True
    """The mean is subtracted."""

    def __post_init__(self) -> None:
        if self.eps.imag or not 0 <= self.eps.real < math.inf:
            raise InputError(f"eps is added to a variance, so it cannot be {self.eps}")
        super().__post_init__()

    @abstractmethod
    def rows_shape(self) -> tuple[int, int]:
        """Returns the number of rows, and their length."""

    def from_rows(self, rows: Array) -> Array:
        """Returns the rows with the axes of x."""
        return rows.reshape(self.tensors()["x"].shape)

    def default_data(self) -> tuple[str, ...]:
        return ("sparse", "far", "mixed", "random")

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        may_be_rounded = "x2" in self.input_axes and "x2" not in contract.left_out  # That would undo `far`'s spread.
        if self._forbids_one_pass(contract) and not may_be_rounded:
            return self.data_sets
        return tuple(name for name in self.data_sets if name != "far")

    def _forbids_one_pass(self, contract: Contract) -> bool:
        is_given_rstd = "rstd" in self.input_axes and "rstd" not in contract.left_out
        return contract.strict and self.centred and not is_given_rstd

    def special_values(self, contract: Contract) -> Sequence[float]:
        return NONFINITE

    def nan_spreads(self, contract: Contract) -> Sequence[Spread]:
        within = self.independent_sizes or ("rows", "n")
        return [Spread("dy", within) if "dy" in self.input_axes else Spread("x", within, is_kept=True)]

    def make_inputs(self, data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
        compute, one_pass = self.compute_type(contract), not self._forbids_one_pass(contract)
        data_set = norm_data.DataSet(
            data, rng, self.rows_shape(), self.dtype, compute, self.eps, self.centred, one_pass
        )
        made = self._inputs_from(data_set, [name for name in self.input_axes if name not in contract.left_out])
        inputs = {}
        for buffer in self.buffers():
            if buffer.name in contract.left_out:
                continue
            if buffer.name in self.input_axes:
                inputs[buffer.name] = made[buffer.name].astype(buffer.dtype.numpy, copy=False).reshape(buffer.shape)
            elif "zero-output" in contract.assume:
                inputs[buffer.name] = np.zeros(buffer.shape, buffer.dtype.numpy)
        return inputs

    def _inputs_from(self, data_set: norm_data.DataSet, names: Sequence[str]) -> Mapping[str, Array]:
        """Returns at least the inputs of these names."""
        x = data_set.values()
        made = {"x": self.from_rows(x)}
        for name in names:
            if name in _WEIGHTS:
                made[name] = data_set.weights(self.tensors()[name].count)
            elif name == "bias":
                made[name] = data_set.biases(self.tensors()[name].count)
            elif name in _ADDENDS:
                made[name] = self.from_rows(data_set.addend(x))
        if "dy" in names:
            mean, variance = data_set.statistics(x)
            dy = data_set.gradient(x, mean, variance, few_rows="dweight" in self.output_axes)
            with np.errstate(divide="ignore"):
                made |= {"dy": self.from_rows(dy), "mean": mean, "rstd": 1 / np.sqrt(variance + self.eps)}
        elif "running_mean" in names or "running_var" in names:
            made["running_mean"], made["running_var"] = data_set.estimates(*data_set.statistics(x))
        return made

    def declarations_for(self, interface: Interface, contract: Contract) -> list[Declaration]:
        declarations = super().declarations_for(interface, contract)
        if "dy" in interface.buffers:  # Many kernels add to their gradients.
            declarations.insert(0, Declaration("assume: zero-output", OUTPUT_ASSUMPTIONS["zero-output"]))
        return declarations

    @classmethod
    def step_inputs(cls) -> tuple[str, ...]:
        return tuple(name for name in cls.input_axes if name in ("x", *_WEIGHTS, "bias"))

    @classmethod
    def as_step(cls, tensors: Sequence[Tensor], settings: Mapping[str, Any]) -> tuple[Self, Tensor]:
        """A step has its weights, in the chain's type, and no other optional input."""
        fixed = {name: False for name in ("with_residual", "with_x2", "running") if name in cls.declared_fields}
        if "affine" in cls.declared_fields:
            fixed["affine"] = True
        for name, value in fixed.items():
            if settings.get(name, value) != value:
                raise InputError(f"as a step, {cls.op} has {name}={value:d}")
        return super().as_step(tensors, {"weight_dtype": settings.get("dtype", F32), **settings, **fixed})


class RowNorm(Norm):
    """rmsnorm and layernorm, whose x is [rows, cols]."""

    flattened_size = "rows"
    constraints = ("cols > 0",)

    def rows_shape(self) -> tuple[int, int]:
        rows, cols = self.tensors()["x"].shape
        return rows, cols

    def reference_parts(self, contract: Contract) -> Sequence[Part]:
        return [{"rows": rows} for (rows,) in row_blocks(self.rows_shape())] or [{}]

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        yield from super().aimed_probes(tiles, strict)
        yield from probes.of_rows(tiles, is_backward="dy" in cls.input_axes)


def per_row(statistic: Array | None) -> Array | None:
    """Returns an optional tensor with a last axis of length 1, so that it spreads along the last axis of x."""
    return None if statistic is None else statistic[:, None]
