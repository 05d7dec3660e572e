"""Runs in a worker, and calls a GPU device directly."""

import struct

import numpy as np
from hipdriver.core.plan import Launch, Program
from hipdriver.devices import discover, open_device
from hipdriver.devices.base import Job

COUNTER = "__device__ int launches = 10; __global__ void count(int* result) { *result = ++launches; }"


def count_around_a_reload(backend):
    """Returns a global counter's value after each of two launches, and after one more that follows a reload."""
    device = open_device(discover(backend)[0])
    module = device.load(Program("counter", COUNTER, ("count",)))
    address = device.allocate(4)

    def count():
        launch = Launch(0, (1, 1, 1), (1, 1, 1), 0, ())
        device.run(Job(module, [(launch, [struct.pack("Q", address)])], (), 60))
        result = np.zeros(1, np.int32)
        device.read(address, result)
        return int(result[0])

    counts = [count(), count()]
    device.reload(module)
    return [*counts, count()]
