"""gemm and softmax as a user would write them, with no bound, for the corpus's kernels to be checked against."""

import hipdriver
import numpy as np


class Product(hipdriver.Operator):
    m = hipdriver.size(64)
    n = hipdriver.size(64)
    k = hipdriver.size(64)
    alpha = hipdriver.number(1)
    beta = hipdriver.number(0)
    lda = hipdriver.stride("a")
    ldb = hipdriver.stride("b")
    ldc = hipdriver.stride("c")


class RowMajor(Product, name="derived_gemm"):
    inputs = {"a": "m k", "b": "k n", "c": "m n"}
    outputs = {"c": "m n"}

    def reference(self, a, b, c):
        return self.alpha * (a @ b) + self.beta * c


class ColumnMajor(Product, name="derived_gemm_col"):
    ldd = hipdriver.stride("d")
    inputs = {"a": "k m", "b": "n k", "c": "n m"}
    outputs = {"d": "n m"}

    def reference(self, a, b, c):
        return self.alpha * (b @ a) + self.beta * c


class Rows(hipdriver.Operator):
    outer = hipdriver.size(8)
    length = hipdriver.size(100)
    inner = hipdriver.size(1)
    alpha = hipdriver.number(1)
    beta = hipdriver.number(0)


class Softmax(Rows, name="derived_softmax"):
    inputs = {"x": "outer length inner", "y": "outer length inner"}
    outputs = {"y": "outer length inner"}

    def reference(self, x, y):
        weights = np.exp(x - x.max(1, keepdims=True))
        return self.alpha * weights / weights.sum(1, keepdims=True) + self.beta * y


class Backward(Rows, name="derived_softmax_backward"):
    inputs = {"y": "outer length inner", "dy": "outer length inner", "dx": "outer length inner"}
    outputs = {"dx": "outer length inner"}

    def reference(self, y, dy, dx):
        return self.alpha * y * (dy - (y * dy).sum(1, keepdims=True)) + self.beta * dx


class Matrix(hipdriver.Operator):
    outer = hipdriver.size(8)
    length = hipdriver.size(100)


class LastAxis(Matrix, name="derived_softmax_rows"):
    def reference(self, x):
        weights = np.exp(x - x.max(1, keepdims=True))
        return weights / weights.sum(1, keepdims=True)


class Log(Matrix, name="derived_log_softmax"):
    def reference(self, x):
        shifted = x - x.max(1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
