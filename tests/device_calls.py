"""Runs in a worker, and calls a GPU device directly."""

import struct

import numpy as np
from hipdriver.core.plan import Launch, Program
from hipdriver.core.target import gpu_target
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


def run_on_arrays(request):
    """Launches a program's first entry, whose parameters are all pointers, and returns the arrays as it left them."""
    program, target, blocks, threads, arrays = request
    device = open_device(target)
    device.release()
    module = device.load(program)
    addresses = [device.allocate(array.nbytes) for array in arrays]
    for address, array in zip(addresses, arrays, strict=True):
        device.write(address, array)
    launch = Launch(0, (blocks, 1, 1), (threads, 1, 1), 0, ())
    device.run(Job(module, [(launch, [struct.pack("Q", address) for address in addresses])], (), 60))
    results = [np.empty_like(array) for array in arrays]
    for address, result in zip(addresses, results, strict=True):
        device.read(address, result)
    return results


def compile_for_amd(request):
    """Returns a code object with every kernel of the source."""
    from hipdriver.devices.gpu.hip import HipRuntime

    source, arch = request
    return HipRuntime().compile(source, Program("object", source, ()), gpu_target(arch)).binary
