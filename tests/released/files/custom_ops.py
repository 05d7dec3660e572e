"""Four small operators, one for each way that an operator can run.

hipdriver --plugin docs/examples/custom_ops.py chain --shape 4x3 --fill iota --print half_copy_device
"""

import hipdriver
import numpy as np


class HalfCopy(hipdriver.Operator):
    """With no name of its own, this class only lends its parts to the next three."""

    accuracy = hipdriver.EXACT

    def output(self, x):
        if not x.is_contiguous:
            raise hipdriver.Refused("the input must be contiguous")
        return x.shape

    def reference(self, x):
        return np.where(np.arange(x.size).reshape(x.shape) < x.size // 2, 0, x)


class OnHost(HalfCopy, name="half_copy_host"):
    """Zero the first half of the elements and copy the rest, on the host."""

    def host(self, x):
        x.reshape(-1)[: x.size // 2] = 0  # x is this function's own copy.
        return x


class OnDevice(HalfCopy, name="half_copy_device"):
    """Zero the first half of the elements and copy the rest, with a kernel."""

    kernel = "half_copy.hip"


class InPlace(HalfCopy, name="half_copy_device_same_buffer"):
    """Zero the first half of the elements where they lie."""

    kernel = "half_copy_in_place.hip"
    in_place = True


class StrideTwo(hipdriver.Operator, name="stride_two"):
    """Every other element along every axis, as a view."""

    view = True

    def output(self, x):
        if not x.is_contiguous:
            raise hipdriver.Refused("the input must be contiguous")
        return hipdriver.Tensor([size // 2 for size in x.shape], [2 * stride for stride in x.strides])

    def reference(self, x):
        return x[tuple(slice(0, size // 2 * 2, 2) for size in x.shape)]
