"""The emulator as a process: its state, its limits, and what it takes for a hang."""

import struct

import numpy as np
import pytest
from hipdriver.core.buffer import Buffer, Role
from hipdriver.core.plan import Launch, Program
from hipdriver.core.target import cpu_target
from hipdriver.devices import open_device
from hipdriver.devices.base import Extent, Job
from hipdriver.refs.dtypes import I32

COUNTERS = """
__device__ int from_zero, from_ten = 10;
__global__ void count(int* y) { y[0] = ++from_zero; y[1] = ++from_ten; }
"""


@pytest.mark.parametrize("sanitize", [False, True])
def test_reload_puts_global_variables_back(sanitize):
    device = open_device(cpu_target())
    module = device.load(Program("count", COUNTERS, ("count",)), sanitize=sanitize)
    address = device.allocate(8)
    extent = Extent(Buffer.packed("y", I32, Role.OUTPUT, (2,), ("i",)), address)

    def counts(module):
        launch = Launch(0, (1, 1, 1), (1, 1, 1), 0, ())
        device.run(Job(module, [(launch, [struct.pack("Q", address)])], [extent], timeout=10))
        values = np.empty(2, np.int32)
        device.read(address, values)
        return values.tolist()

    assert [counts(module), counts(module)] == [[1, 11], [2, 12]]
    module = device.reload(module)
    assert [counts(module), counts(module)] == [[1, 11], [2, 12]]
