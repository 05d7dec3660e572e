"""rmsnorm: each row over its root mean square, with an optional residual added first."""

from typing import ClassVar

from ...core.fields import size
from ...core.form_fields import form_choice, overwrite, presence
from ...refs import norms
from ...refs.derived import may_round
from ...refs.dtypes import Array, DType
from .norm import EPS, GRADIENT_TYPE, WEIGHT_TYPE, RowNorm

_MATRIX = ("rows", "cols")


class RmsNorm(RowNorm, name="rmsnorm"):
    """y = x / sqrt(mean(x^2) + eps) * weight along each row, forward and backward."""

    direction: str = form_choice(("forward", "backward"), "Instead of -F. Without either, both run.")
    rows: int = size(64, "Rows of x.")
    cols: int = size(1000, "The length of each row.")
    eps: float = EPS
    affine: bool = presence("weight", "dweight", default=True, help="With a weight.")
    with_residual: bool = presence("residual", help="Add x to the residual in place, and normalise that sum.")
    inplace: bool = overwrite("x", "y")
    weight_dtype: DType | None = WEIGHT_TYPE
    gradient_dtype: DType | None = GRADIENT_TYPE

    centred = False
    optional = ("weight", "residual", "rstd", "dweight")
    fixed_types: ClassVar = {"weight": "weight_dtype", "dweight": "gradient_dtype", "rstd": "f32"}
    other_names: ClassVar = {"gamma": "weight", "dgamma": "dweight"}
    kernel = ("rmsnorm_rows.hip", "rmsnorm_plain.hip", "rmsnorm_backward_rows.hip", "rmsnorm_backward_plain.hip")
    examples = (
        "rmsnorm --rows 8192 --cols 4096 --dtype bf16 --with-residual -F 1",
        "t5layernormfp16 --input 8x512x768",
        "rmsnorm --rows 8 --cols 30:34 --kernel mine.hip",
    )


class Forward(RmsNorm, direction="forward"):
    inputs: ClassVar = {"x": _MATRIX, "weight": ("cols",), "residual": _MATRIX}
    outputs: ClassVar = {"y": _MATRIX, "rstd": ("rows",), "residual": _MATRIX}
    operation_count = "4 * rows * cols"

    def reference(self, x: Array, weight: Array | None, residual: Array | None) -> dict[str, Array]:
        updated = {}
        if residual is not None:
            updated["residual"] = x + residual
            x = may_round(updated["residual"])
        rstd = norms.inverse_rms(x, self.eps)
        return {"y": norms.narrow_affine(x * rstd, weight, None), "rstd": rstd[:, 0], **updated}


class Backward(RmsNorm, direction="backward"):
    inputs: ClassVar = {"x": _MATRIX, "dy": _MATRIX, "weight": ("cols",), "rstd": ("rows",)}
    outputs: ClassVar = {"dx": _MATRIX, "dweight": ("cols",)}
    operation_count = "9 * rows * cols"

    def reference(self, x: Array, dy: Array, weight: Array | None, rstd: Array | None) -> dict[str, Array]:
        """LLaMA's form multiplies by the weight in the element type, and so does its gradient."""
        rstd = norms.inverse_rms(x, self.eps) if rstd is None else rstd[:, None]
        values = x * rstd
        dx = norms.input_gradient(norms.narrow_product(dy, weight), values, rstd, centred=False)
        return {"dx": dx, "dweight": may_round(dy * may_round(values)).sum(axis=0)}
