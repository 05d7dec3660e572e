import hipdriver
import numpy as np

MATRIX = ("rows", "cols")


class Normalize(hipdriver.Operator, name="normalize"):
    """Divides each row by its norm."""

    direction = hipdriver.form_choice(("forward", "backward"))
    layout = hipdriver.layouts({"rows": {}, "columns": {"x y dx dy": (1, 0)}})
    inplace = hipdriver.overwrite("x", "y")
    rows = hipdriver.size(64, neutral=1)
    cols = hipdriver.size(1000)

    fixed_types = {"norm": "f32"}

    def norms(self, x):
        return np.sqrt((x * x).sum(axis=1) + 1e-12)


class Forward(Normalize, direction="forward"):
    inputs = {"x": MATRIX}
    outputs = {"y": MATRIX, "norm": ("rows",)}
    optional = ("norm",)

    def reference(self, x):
        return {"y": x / self.norms(x)[:, None], "norm": self.norms(x)}


class Backward(Normalize, direction="backward"):
    inputs = {"dy": MATRIX, "x": MATRIX, "norm": ("rows",)}
    outputs = {"dx": MATRIX}

    @hipdriver.saved
    def norm(self, x):
        return self.norms(x)

    def reference(self, dy, x, norm):
        y = x / norm[:, None]
        return (dy - y * (dy * y).sum(axis=1, keepdims=True)) / norm[:, None]
