"""bnorm: statistics over all the pixels of each channel, in the whole batch."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from ...core.errors import InputError
from ...core.fields import element_type, number, size
from ...core.form_fields import form_choice, layouts, overwrite, presence
from ...core.probe import Probe
from ...refs import norms
from ...refs.dtypes import F32, FLOATS, Array, DType, natural_compute
from . import probes
from .norm import EPS, Norm, per_row

_IMAGES = ("n", "c", "spatial")
_CHANNELS = ("c",)
_SUMMED = (0, 2)


class BatchNorm(Norm, name="bnorm"):
    """Batch normalisation: y = (x - mean) / sqrt(variance + eps) * scale + bias for each channel, and its gradient."""

    direction: str = form_choice(("forward", "backward"), "Without it, both run.")
    algorithm: str = form_choice(("training", "inference"), "inference uses the running statistics.")
    layout: str = layouts({"nchw": {}, "nhwc": {"x y dy dx": (0, 2, 1)}}, "Of x, y and their gradients.")
    n: int = size(8, "Images.")
    c: int = size(16, "Channels.")
    spatial: int = size(196, "Pixels in each channel.", neutral=1)
    eps: float = EPS
    momentum: float = number(0.1, "The new value's share of each running statistic.")
    saved: bool = presence("mean", "rstd", default=True, help="Training stores the mean and rstd; backward reads them.")
    running: bool = presence(
        "running_mean", "running_var", default=True, help="Training updates running statistics; inference reads them."
    )
    inplace: bool = overwrite("x", "y")
    weight_dtype: DType = element_type(F32, "Of the scale and the bias.", FLOATS)
    gradient_dtype: DType = element_type(F32, "Of their gradients.", FLOATS)

    constraints = ("n > 0", "spatial > 0")
    optional = ("mean", "rstd", "running_mean", "running_var")
    fixed_types: ClassVar = {
        **dict.fromkeys(("scale", "bias"), "weight_dtype"),
        **dict.fromkeys(("dscale", "dbias"), "gradient_dtype"),
        **dict.fromkeys(("mean", "rstd", "running_mean", "running_var"), "f32"),
    }
    other_names: ClassVar = {
        **dict.fromkeys(("weight", "gamma"), "scale"),
        **dict.fromkeys(("dweight", "dgamma"), "dscale"),
        "beta": "bias",
        "dbeta": "dbias",
    }
    flattened_size = "spatial"
    essential_sizes = ("n",)
    batch_size = "n"
    independent = ("c",)
    kernel = (
        "bnorm_rows.hip",
        "bnorm_sliced.hip",
        "bnorm_inference.hip",
        "bnorm_plain.hip",
        "bnorm_backward_rows.hip",
        "bnorm_backward_sliced.hip",
        "bnorm_backward_plain.hip",
    )
    examples = (
        "bnorm -n 32 -c 64 --spatial 3136 --dtype f16 --layout nhwc",
        "bnormfp16 -n 32 -c 64 -H 56 -W 56 -m 1 --forw 0 -b 1 -s 1",
    )

    def __init__(self, **values: Any) -> None:
        """The parameters are in f32 beside narrower data, as the vendors' libraries have them."""
        usual = natural_compute(values.get("dtype", F32))
        super().__init__(**{"weight_dtype": usual, "gradient_dtype": usual, **values})

    def __post_init__(self) -> None:
        if self.momentum.imag or not 0 <= self.momentum.real <= 1:
            raise InputError(f"momentum is a share, from 0 to 1, so it cannot be {self.momentum}")
        super().__post_init__()

    def rows_shape(self) -> tuple[int, int]:
        return self.c, self.n * self.spatial

    def from_rows(self, rows: Array) -> Array:
        return rows.reshape(self.c, self.n, self.spatial).transpose(1, 0, 2)

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        yield from super().aimed_probes(tiles, strict)
        yield from probes.of_batches(tiles)


class Training(BatchNorm, direction="forward", algorithm="training"):
    inputs: ClassVar = {"x": _IMAGES, **dict.fromkeys(("scale", "bias", "running_mean", "running_var"), _CHANNELS)}
    outputs: ClassVar = {"y": _IMAGES, **dict.fromkeys(("mean", "rstd", "running_mean", "running_var"), _CHANNELS)}
    operation_count = "7 * n * c * spatial"

    def reference(
        self, x: Array, scale: Array, bias: Array, running_mean: Array | None, running_var: Array | None
    ) -> dict[str, Array]:
        values, mean, variance, rstd = norms.normalise(x, _SUMMED, self.eps)
        results = {"y": values * scale[:, None] + bias[:, None], "mean": mean.ravel(), "rstd": rstd.ravel()}
        if running_mean is not None:
            results["running_mean"] = norms.running_average(running_mean, mean.ravel(), self.momentum)
        if running_var is not None:
            unbiased = norms.unbiased(variance.ravel(), self.n * self.spatial)
            results["running_var"] = norms.running_average(running_var, unbiased, self.momentum)
        return results


class Inference(BatchNorm, direction="forward", algorithm="inference"):
    inputs: ClassVar = Training.inputs
    outputs: ClassVar = {"y": _IMAGES}
    operation_count = "3 * n * c * spatial"

    def reference(
        self, x: Array, scale: Array, bias: Array, running_mean: Array | None, running_var: Array | None
    ) -> Array:
        """Without running statistics it takes the batch's own, as MIOpen does."""
        if running_mean is None:
            running_mean = x.mean(_SUMMED)
        if running_var is None:
            running_var = x.var(_SUMMED)
        return (x - running_mean[:, None]) * (scale / np.sqrt(running_var + self.eps))[:, None] + bias[:, None]


class Backward(BatchNorm, direction="backward", algorithm="training"):
    inputs: ClassVar = {"x": _IMAGES, "dy": _IMAGES, **dict.fromkeys(("scale", "mean", "rstd"), _CHANNELS)}
    outputs: ClassVar = {"dx": _IMAGES, "dscale": _CHANNELS, "dbias": _CHANNELS}
    operation_count = "10 * n * c * spatial"

    def reference(self, x: Array, dy: Array, scale: Array, mean: Array | None, rstd: Array | None) -> dict[str, Array]:
        values, rstd = norms.normalise_again(x, _SUMMED, self.eps, per_row(mean), per_row(rstd))
        dscale, dbias = (dy * values).sum(_SUMMED), dy.sum(_SUMMED)
        count = self.n * self.spatial
        dx = (dy - (dbias / count)[:, None] - values * (dscale / count)[:, None]) * (rstd * scale[:, None])
        return {"dx": dx, "dscale": dscale, "dbias": dbias}
