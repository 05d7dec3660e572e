import hipdriver
import numpy as np


class RmsNorm(hipdriver.Operator, name="rmsnorm"):
    """y = x * weight / sqrt(mean(x^2) + eps), along each row."""

    rows = hipdriver.size(64, "Rows of x.")
    cols = hipdriver.size(1000, "The length of each row.")
    eps = hipdriver.number(1e-5)

    inputs = {"x": ("rows", "cols"), "weight": ("cols",)}
    kernel = "rmsnorm.hip"

    def reference(self, x, weight):
        return x * weight / np.sqrt((x * x).mean(axis=1, keepdims=True) + self.eps)
