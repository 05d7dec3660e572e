"""The stand-in runtime's behaviour. It is stricter than AMD's: any misuse ends the process with a message.

Kernels are really run, as their CPU build. STANDIN in the environment holds any of these words:
    error-code   a fault makes every later call fail, as from ROCm 7 on, unless core files are allowed
    no-launch    every launch is refused, with the code that ROCm 7 also gives after a trap
    no-vmm       there is no virtual memory
    no-memory    every allocation of a buffer fails
    slow-map     a fresh mapping drops its first stores
    gfx1100      that architecture instead of gfx942
"""

import ctypes
import itertools
import math
import os
import re
import resource
import struct
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from hipdriver.core.observation import KernelFailure
from hipdriver.core.plan import Launch
from hipdriver.devices import discover
from hipdriver.devices.base import Job
from hipdriver.devices.cpu import emulator
from hipdriver.devices.cpu.device import Cpu
from hipdriver.devices.gpu import code_object
from hipdriver.devices.gpu import device as gpu

MODES = os.environ.get("STANDIN", "").split()
ARCH, WAVE = ("gfx1100", 32) if "gfx1100" in MODES else ("gfx942:sramecc+:xnack-", 64)
DEVICES = 2
GRANULE = 4096
SHARED = 65536
GAP = 2**30  # Between one allocation and the next.

# From hip_runtime_api.h.
SUCCESS = 0
INVALID_VALUE = 1
OUT_OF_MEMORY = 2
NOT_READY = 600
ILLEGAL_ADDRESS = 700
LAUNCH_FAILURE = 719
ATTRIBUTE_L2_SIZE = 19
ATTRIBUTE_VIRTUAL_MEMORY = 89

# The bytes of a parameter, by its letter in describe.h. The others have 8.
SIZES = {"?": 1, "b": 1, "B": 1, "h": 2, "H": 2, "e": 2, "E": 2, "i": 4, "I": 4, "f": 4, "D": 16}


def int32(word):
    return word & 0xFFFFFFFF


def whole_granules(size):
    return math.ceil(size / GRANULE) * GRANULE


def put(address, format, *values):
    assert address, "an output pointer is null"
    ctypes.memmove(address, struct.pack(format, *values), struct.calcsize(format))


def get(address, format):
    return struct.unpack(format, ctypes.string_at(address, struct.calcsize(format)))


@dataclass
class Function:
    module: int
    program: object
    entry: int
    facts: dict


class Runtime:
    def __init__(self):
        self.programs = {}  # Each code object's program and symbols.
        self.modules = {}  # Each program's CPU build.
        self.handles = {}  # Each handle's kind and value.
        self.serial = itertools.count(0x1000, 16)

        # These four are by address, and hold sizes. A mapping also has its memory's handle.
        self.allocations = {}
        self.reservations = {}
        self.mappings = {}
        self.usable = {}
        self.fresh = set()  # The mappings that will drop their next store.
        self.next = emulator.MEMORY_BASE + GAP

        self.device = None
        self.cpu = None
        self.error = SUCCESS  # Once a kernel has faulted, every call returns this.
        self.is_busy = False
        self.clock = 0.0  # In milliseconds.

        build = gpu.build

        def remembering(runtime, program, target):  # A code object alone does not tell what its source was.
            compiled = build(runtime, program, target)
            self.programs[compiled.binary] = program, compiled.symbols
            return compiled

        gpu.build = remembering

    def new(self, output, kind, value=None):
        put(output, "Q", handle := next(self.serial))
        self.handles[handle] = kind, value

    def known(self, handle, kind):
        assert self.handles.get(handle, [None])[0] == kind, f"{handle:#x} is no {kind}"
        return self.handles[handle][1]

    def addresses(self, size):
        assert self.device is not None, "no device was set"
        start = self.next
        self.next += whole_granules(size) + GAP
        return start

    def within(self, address, size):
        start = next(
            (start for start, length in self.usable.items() if start <= address <= start + length - size), None
        )
        assert start and size, f"{size} bytes at {address:#x} do not lie in one allocation or mapping"
        return start

    def located(self, address, offset):
        assert get(address + offset, "ii") == (1, self.device), "the location is not this device"

    # Devices

    def hipInit(self, flags):
        assert int32(flags) == 0

    def hipGetDeviceCount(self, output):
        put(output, "i", DEVICES)

    def hipRuntimeGetVersion(self, output):
        put(output, "i", 60342134)

    hipDriverGetVersion = hipRuntimeGetVersion

    def hipGetDevicePropertiesR0600(self, output, device):
        assert int32(device) < DEVICES
        put(output, "288sQQ4xi76xi768x312s", b"Stand-in", 2**33, SHARED, WAVE, 4, ARCH.encode())

    def hipSetDevice(self, device):
        assert int32(device) < DEVICES
        self.device = int32(device)
        self.cpu = Cpu(discover("cpu")[0].emulating(ARCH))
        os.ftruncate(self.cpu._memory.fd, emulator.MEMORY_SIZE)

    def hipDeviceGetAttribute(self, output, attribute, device):
        assert int32(device) == self.device
        put(output, "i", {ATTRIBUTE_L2_SIZE: 2**22, ATTRIBUTE_VIRTUAL_MEMORY: "no-vmm" not in MODES}[int32(attribute)])

    # Kernels

    def hipModuleLoadData(self, output, image):
        binary = next(
            each
            for each in self.programs
            if ctypes.string_at(image, 64) == each[:64] and ctypes.string_at(image, len(each)) == each
        )
        assert ARCH.split(":")[0].encode() in binary, "the code object is for another architecture"
        self.new(output, "module", binary)

    def hipModuleUnload(self, module):
        program, _ = self.programs[self.known(module, "module")]
        del self.handles[module]
        for handle, (kind, value) in list(self.handles.items()):
            if kind == "function" and value.module == module:
                del self.handles[handle]
        if program in self.modules:
            self.cpu.reload(self.modules[program])

    def hipModuleGetFunction(self, output, module, name):
        binary = self.known(module, "module")
        symbol = ctypes.string_at(name).decode()
        program, symbols = self.programs[binary]
        facts = code_object.kernel_metadata(binary, symbol)
        self.new(output, "function", Function(module, program, symbols.index(symbol), facts))

    def hipFuncGetAttribute(self, output, attribute, function):
        key = (".max_flat_workgroup_size", ".group_segment_fixed_size")[int32(attribute)]
        put(output, "i", self.known(function, "function").facts[key])

    def hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(self, output, function, threads, shared):
        assert 0 < int32(threads) <= self.known(function, "function").facts[".max_flat_workgroup_size"]
        put(output, "i", 3)

    def hipModuleLaunchKernel(self, handle, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra):
        if "no-launch" in MODES:
            return LAUNCH_FAILURE
        function = self.known(handle, "function")
        grid = (int32(gx), int32(gy), int32(gz))
        block = (int32(bx), int32(by), int32(bz))
        facts = function.facts
        assert (stream, extra) == (0, 0)
        assert min(*grid, *block) > 0
        assert (grid[0] * block[0] < 2**32, max(grid[1:]) <= 65536) == (True, True)
        assert np.prod(block) <= facts[".max_flat_workgroup_size"]
        assert int32(shared) + facts[".group_segment_fixed_size"] <= SHARED
        declared = [each for each in facts[".args"] if not each[".value_kind"].startswith("hidden_")]
        places = get(parameters, f"{len(declared)}Q")
        values = [ctypes.string_at(place, each[".size"]) for place, each in zip(places, declared, strict=True)]
        self.is_busy = True
        self.clock += 0.002
        if function.program.label != "instruments.hip":  # Those wait on the host's memory, or only burn time.
            self.execute(function, Launch(function.entry, grid, block, int32(shared), ()), declared, values)
        return SUCCESS

    def execute(self, function, launch, declared, values):
        if function.program not in self.modules:
            self.modules[function.program] = self.cpu.load(function.program)
        module = self.modules[function.program]
        kinds = [(kind[0] == "*", SIZES.get(kind, 8)) for kind in module.parameters[function.entry]]
        assert kinds == [(each[".value_kind"] == "global_buffer", each[".size"]) for each in declared]
        pointers = [
            int.from_bytes(value, "little") for value, (is_pointer, _) in zip(values, kinds, strict=True) if is_pointer
        ]
        # The emulator maps the memory anew for a launch, so it is given only what the pointers lead to.
        regions = [range(start, start + size + 1) for start, size in (self.allocations | self.reservations).items()]
        reached = [region for region in regions if any(pointer in region for pointer in pointers)]
        self.cpu._memory.mapped = [
            range(start, start + whole_granules(size))
            for start, size in self.usable.items()
            if any(start in region for region in reached)
        ]
        try:
            self.clock += self.cpu.run(Job(module, [(launch, values)], (), 10)).seconds * 1000
        except KernelFailure as failure:
            self.fault(failure.finding.reason)

    def fault(self, reason):
        """Does as AMD's runtime does when a kernel traps or touches an unmapped page. It tells only the page."""
        address = re.search("0x[0-9a-f]+", reason)
        page = int(address[0], 16) // GRANULE * GRANULE if address else None
        if page is None:
            message = "Callback: Queue 0x1 aborting with error : HSA_STATUS_ERROR_EXCEPTION"
        elif "error-code" in MODES:
            message = f"Memory Fault Error [host: stand-in, GPU index: 0, faulting addr: {page:#x}, kernel: k]"
        else:
            message = f"Memory access fault by GPU node-1 (Agent handle: 0x1) on address {page:#x}. Reason: Unknown."
        print(message, file=sys.stderr, flush=True)

        allows_core_files = resource.getrlimit(resource.RLIMIT_CORE)[0] != 0
        if allows_core_files:
            Path(f"gpucore.{os.getpid()}").touch()
        if allows_core_files or "error-code" not in MODES:
            os.abort()
        self.error = LAUNCH_FAILURE if page is None else ILLEGAL_ADDRESS

    def hipStreamQuery(self, stream):
        assert stream == 0
        status = NOT_READY if self.is_busy else SUCCESS
        self.is_busy = False
        return status

    # Memory

    def hipMalloc(self, output, size):
        assert size
        if "no-memory" in MODES:
            return OUT_OF_MEMORY
        put(output, "Q", start := self.addresses(size))
        self.allocations[start] = self.usable[start] = size
        return SUCCESS

    def hipFree(self, address):
        assert self.allocations.pop(address) == self.usable.pop(address)

    def hipHostMalloc(self, output, size, flags):
        assert int32(flags) == 0x40000002, "a kernel can watch only mapped, coherent memory"
        self.pinned = ctypes.create_string_buffer(size)
        put(output, "Q", ctypes.addressof(self.pinned))

    def hipMemcpyHtoD(self, address, host, size):
        if (start := self.within(address, size)) in self.fresh:
            self.fresh.remove(start)
            self.cpu.write(address, np.zeros(size, np.uint8))
        else:
            self.cpu.write(address, np.frombuffer(ctypes.string_at(host, size), np.uint8))

    def hipMemcpyDtoH(self, host, address, size):
        self.within(address, size)
        self.cpu.read(address, np.frombuffer((ctypes.c_char * size).from_address(host), np.uint8))

    def hipMemcpyDtoDAsync(self, to, source, size, stream):
        assert (stream, bool(self.within(to, size)), bool(self.within(source, size))) == (0, True, True)
        self.cpu.copy(to, source, size)

    def hipMemGetAllocationGranularity(self, output, properties, option):
        assert ("no-vmm" in MODES, int32(option)) == (False, 0)
        self.located(properties, 8)
        put(output, "Q", GRANULE)

    def hipMemAddressReserve(self, output, size, alignment, address, flags):
        assert (size % GRANULE, alignment % GRANULE, address, flags) == (0, 0, 0, 0)
        put(output, "Q", start := self.addresses(size))
        self.reservations[start] = size

    def hipMemCreate(self, output, size, properties, flags):
        assert (size % GRANULE, flags, get(properties, "ii")) == (0, 0, (1, 0))
        self.located(properties, 8)
        return OUT_OF_MEMORY if "no-memory" in MODES else self.new(output, "memory", size)

    def hipMemMap(self, address, size, offset, handle, flags):
        assert (address % GRANULE, size, offset, flags) == (0, self.known(handle, "memory"), 0, 0)
        assert any(start <= address <= start + length - size for start, length in self.reservations.items())
        assert not any(
            start < address + size and address < start + length for start, (length, _) in self.mappings.items()
        )
        self.mappings[address] = size, handle
        if "slow-map" in MODES:
            self.fresh.add(address)

    def hipMemSetAccess(self, address, size, access, count):
        assert (self.mappings[address][0], count, get(access + 8, "i")) == (size, 1, (3,))
        self.located(access, 0)
        # ROCm 7.2 adds up the reservation's mappings from its first, wherever `address` is, and must meet `size`.
        start = max(start for start in self.reservations if start <= address)
        end = start + self.reservations[start]
        sizes = [length for mapped, (length, _) in self.mappings.items() if start <= mapped < end]
        if size not in itertools.accumulate(sizes):
            return INVALID_VALUE
        self.usable[address] = size
        return SUCCESS

    def hipMemUnmap(self, address, size):
        assert self.mappings.pop(address)[0] == size, "one call may unmap only one mapping"
        self.usable.pop(address, None)

    def hipMemRelease(self, handle):
        self.known(handle, "memory")
        assert all(mapped != handle for _, mapped in self.mappings.values()), "it is still mapped"
        del self.handles[handle]

    def hipMemAddressFree(self, address, size):
        assert self.reservations.pop(address) == size
        assert not any(address <= start < address + size for start in self.mappings), "it is still mapped"

    # Events

    def hipEventCreateWithFlags(self, output, flags):
        assert int32(flags) == 0x20000000, "an event for timing should not flush the caches"
        self.new(output, "event", [])

    def hipEventRecord(self, event, stream):
        assert stream == 0
        self.known(event, "event")[:] = [self.clock]

    def hipEventSynchronize(self, event):
        assert self.known(event, "event")

    def hipEventElapsedTime(self, output, start, end):
        put(output, "f", self.known(end, "event")[0] - self.known(start, "event")[0])


runtime = Runtime()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64))
def dispatch(name, arguments):
    method = getattr(runtime, name.decode())
    try:
        return runtime.error or method(*arguments[: method.__code__.co_argcount - 1]) or SUCCESS
    except Exception:
        print(f"{traceback.format_exc()}The stand-in refuses this call of {name.decode()}", file=sys.stderr, flush=True)
        os._exit(99)


ctypes.c_void_p.in_dll(ctypes.CDLL("libamdhip64.so"), "standin_dispatch").value = ctypes.cast(
    dispatch, ctypes.c_void_p
).value
