import hipdriver
import numpy as np


class AddRmsNorm(hipdriver.Operator, name="add_rmsnorm"):
    """Adds x to the residual in place, and normalises each row of the sum."""

    rows = hipdriver.size(64)
    cols = hipdriver.size(1000)
    eps = hipdriver.number(1e-5)

    inputs = {"x": ("rows", "cols"), "residual": ("rows", "cols"), "weight": ("cols",)}
    outputs = {"y": ("rows", "cols"), "residual": ("rows", "cols"), "rstd": ("rows",)}
    fixed_types = {"rstd": "f32"}
    optional = ("rstd",)

    def reference(self, x, residual, weight):
        total = hipdriver.may_round(x + residual)
        rstd = 1 / np.sqrt((total * total).mean(axis=1, keepdims=True) + self.eps)
        return {"y": hipdriver.may_round(total * rstd) * weight, "residual": x + residual, "rstd": rstd[:, 0]}
