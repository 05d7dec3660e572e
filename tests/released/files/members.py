"""Operators that use the members of `Operator` that rmsnorm.py and custom_ops.py leave out."""

import hipdriver
import numpy as np


class Gather(hipdriver.Operator, name="gather_rows"):
    """picked[i] = table[index[i]] * scale."""

    entries = hipdriver.size(5)
    picks = hipdriver.size(7)
    scale = hipdriver.number(2.0)

    inputs = {"table": ("entries", 3), "index": ("picks",)}
    output_name = "picked"
    types = ("f16", "f64")
    fixed_types = {"index": "i32", "picked": "f64"}
    accuracy = hipdriver.ulps(2)

    def output(self, table, index):
        assert (table.shape, table.strides, table.offset) == ((self.entries, 3), (3, 1), 0)
        assert (index.count, index.is_contiguous) == (self.picks, True)
        return hipdriver.Tensor((self.picks, 3))

    def prepare(self, data, rng, table, index):
        return table, rng.integers(self.entries, size=index.shape)

    def reference(self, first, second):
        assert (type(first), first.dtype, second.dtype) == (np.ndarray, np.float64, np.int32)
        return first[second] * self.scale

    def host(self, table, index):
        assert table.dtype in (np.float16, np.float64)
        return table[index].astype(np.float64) * self.scale


class Product(hipdriver.Operator, name="product"):
    """y = a @ b."""

    rows = hipdriver.size(3)
    depth = hipdriver.size(9)

    inputs = {"a": ("rows", "depth"), "b": ("depth", 2)}
    types = ("f16",)

    def output(self, a, b):
        return a.shape[0], 2

    def reference(self, a, b):
        return a @ b

    def accuracy(self, rounding, y, a, b):
        assert (rounding.u, rounding.tiny) == (2**-24, 2**-126)
        return rounding.matmul(a, b)

    def host(self, a, b):
        return (a.astype(np.float64) @ b.astype(np.float64)).astype(a.dtype)


class Twice(hipdriver.Operator, name="twice"):
    """y = 2 x, with a kernel for packed input and another for any strides."""

    types = ("f32",)
    kernel = ("twice_packed.hip", "twice_strided.hip")
    accuracy = hipdriver.EXACT

    def output(self, x):
        return x.shape

    def reference(self, x):
        return 2 * x
