import hipdriver
import numpy as np


class RmsNorm(hipdriver.Operator, name="rmsnorm"):
    """y = x * weight / sqrt(mean(x^2) + eps), along each row."""

    rows = hipdriver.size(64, "Rows of x.")
    cols = hipdriver.size(1000, "The length of each row.")
    eps = hipdriver.number(1e-5)

    inputs = {"x": ("rows", "cols"), "weight": ("cols",)}
    kernel = "rmsnorm.hip"

    def output(self, x, weight):
        return x.shape

    def reference(self, x, weight):
        return x * weight / np.sqrt((x * x).mean(axis=1, keepdims=True) + self.eps)

    def accuracy(self, rounding, y, x, weight):
        # The square root halves the sum's relative error. The few other operations add a rounding or two each.
        total = (x * x).sum(axis=1, keepdims=True) + self.cols * self.eps
        return abs(y) * (rounding.sum(x * x, axis=1, keepdims=True) / total / 2 + 10 * rounding.u)
