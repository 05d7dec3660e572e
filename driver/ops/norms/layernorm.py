"""layernorm: each row less its mean, over its standard deviation."""

from typing import ClassVar

from ...core.fields import size
from ...core.form_fields import form_choice, overwrite, presence
from ...refs import norms
from ...refs.derived import may_round
from ...refs.dtypes import Array, DType
from .norm import EPS, GRADIENT_TYPE, WEIGHT_TYPE, RowNorm, per_row

_MATRIX = ("rows", "cols")


class LayerNorm(RowNorm, name="layernorm"):
    """y = (x - mean) / sqrt(variance + eps) * weight + bias along each row, forward and backward."""

    direction: str = form_choice(("forward", "backward"), "Instead of -F. Without either, both run.")
    rows: int = size(64, "Rows of x.")
    cols: int = size(1000, "The length of each row.")
    eps: float = EPS
    affine: bool = presence("weight", "bias", "dweight", "dbias", default=True, help="With a weight and a bias.")
    with_x2: bool = presence("x2", help="Normalise x + x2, as addlayernorm does.")
    inplace: bool = overwrite("x", "y")
    weight_dtype: DType | None = WEIGHT_TYPE
    gradient_dtype: DType | None = GRADIENT_TYPE

    optional = ("weight", "bias", "x2", "mean", "rstd", "dweight", "dbias")
    fixed_types: ClassVar = {
        **dict.fromkeys(("weight", "bias"), "weight_dtype"),
        **dict.fromkeys(("dweight", "dbias"), "gradient_dtype"),
        **dict.fromkeys(("mean", "rstd"), "f32"),
    }
    other_names: ClassVar = {"gamma": "weight", "beta": "bias", "dgamma": "dweight", "dbeta": "dbias"}
    kernel = (
        "layernorm_rows.hip",
        "layernorm_plain.hip",
        "layernorm_backward_rows.hip",
        "layernorm_backward_plain.hip",
    )
    examples = (
        "layernorm --rows 8192 --cols 4096 --dtype f16",
        "layernormfp16 --input 8x512x768 -o 2 -m 1 -F 1",
        "layernorm --rows 8 --cols 30:34 --kernel mine.hip",
    )


class Forward(LayerNorm, direction="forward"):
    inputs: ClassVar = {"x": _MATRIX, "weight": ("cols",), "bias": ("cols",), "x2": _MATRIX}
    outputs: ClassVar = {"y": _MATRIX, "mean": ("rows",), "rstd": ("rows",)}
    operation_count = "7 * rows * cols"

    def reference(self, x: Array, weight: Array | None, bias: Array | None, x2: Array | None) -> dict[str, Array]:
        values, mean, _, rstd = norms.normalise(x if x2 is None else may_round(x + x2), 1, self.eps)
        return {"y": norms.narrow_affine(values, weight, bias), "mean": mean[:, 0], "rstd": rstd[:, 0]}


class Backward(LayerNorm, direction="backward"):
    inputs: ClassVar = {"x": _MATRIX, "dy": _MATRIX, "weight": ("cols",), "mean": ("rows",), "rstd": ("rows",)}
    outputs: ClassVar = {"dx": _MATRIX, "dweight": ("cols",), "dbias": ("cols",)}
    operation_count = "12 * rows * cols"

    def reference(
        self, x: Array, dy: Array, weight: Array | None, mean: Array | None, rstd: Array | None
    ) -> dict[str, Array]:
        values, rstd = norms.normalise_again(x, 1, self.eps, per_row(mean), per_row(rstd))
        dx = norms.input_gradient(dy if weight is None else dy * weight, values, rstd, centred=True)
        return {"dx": dx, "dweight": (dy * values).sum(axis=0), "dbias": dy.sum(axis=0)}
