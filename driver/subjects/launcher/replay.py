"""Doing on a device the work that a launcher has asked for, with real addresses in the place of the made-up ones."""

import struct
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ...core.buffer import Buffer, Extent, Role
from ...core.errors import UnsupportedError
from ...core.plan import Conditions, DeviceTensor, Launch
from ...devices.base import Device, Module
from ...devices.host.addresses import Data, Pointer, Region
from ...devices.host.recorder import KernelInstance
from ...devices.host.steps import Conversion, KernelLaunch, Step, TensorView, Transfer
from ...refs.dtypes import U8, Array, widen
from ..programs import PackedLaunch
from .device_code import BYTE_TRANSFER, SYMBOL_ADDRESSES, WIDE_TRANSFER, DeviceCode

_NOWHERE = 2**40
"""An address that nothing lies behind, for a pointer that is no longer valid."""
_WORD_BYTES = 8
_TRANSFER_THREADS = 256
_TRANSFER_BLOCKS_PER_PROCESSOR = 8


class Replay:
    """The device's side of one call."""

    def __init__(
        self,
        device: Device,
        module: Module,
        code: DeviceCode,
        instances: Sequence[KernelInstance],
        tensors: Mapping[str, DeviceTensor],
        conditions: Conditions,
        run: Callable[[Sequence[PackedLaunch], Sequence[Extent]], None],
    ) -> None:
        """`run` runs launches on buffers, and waits for them."""
        self._device = device
        self._module = module
        self._code = code
        self._instances = instances
        self._tensors = tensors
        self._conditions = conditions
        self._run = run
        self._allocations: dict[Region, DeviceTensor] = {}
        self._temporaries: list[DeviceTensor] = []
        self._times_named: Counter[str] = Counter()
        self._symbols: list[int] = []

    def limits(self, kernel: int) -> tuple[int, int]:
        return self._device.limits(self._module, self._entry(kernel))

    def occupancy(self, kernel: int, threads: int, shared: int) -> int:
        return self._device.occupancy(self._module, self._entry(kernel), threads, shared)

    def perform(self, steps: Sequence[Step]) -> None:
        launches: list[PackedLaunch] = []
        for step in steps:
            if isinstance(step, Conversion):
                self._launch(launches)
                launches = []
                self._convert(step)
            else:
                launches.append(self._kernel_launch(step) if isinstance(step, KernelLaunch) else self._transfer(step))
        self._launch(launches)

    def read(self, pointer: Pointer, size: int) -> bytes:
        address = self._address(pointer)
        if pointer.region.symbol is not None:  # On the cpu device, only a kernel can reach it.
            staged = self._temporary("a copy for the host", size).extent.address
            self._launch([self._transfer_launch(staged, size, address, size, size, 1)])
            address = staged
        data = np.empty(size, np.uint8)
        self._device.read(address, data)
        return data.tobytes()

    def values(self, tensor: TensorView) -> Array:
        """Returns the elements of a tensor, as a view of a copy of the memory that it spans."""
        memory = bytearray(self.read(tensor.first, tensor.nbytes) if tensor.first else b"")
        strides = [stride * tensor.dtype.size for stride in tensor.strides] if memory else None
        return np.ndarray(tensor.shape, tensor.dtype.numpy, memory, strides=strides)

    def save_kept_allocations(self) -> None:
        """The device's memory is given back between calls, so what the launcher keeps is put in place for each."""
        for region, tensor in self._allocations.items():
            if region.is_kept:
                region.contents = tensor.read()

    def _launch(self, launches: Sequence[PackedLaunch]) -> None:
        if launches:
            self._run(launches, [tensor.extent for tensor in (*self._tensors.values(), *self._temporaries)])

    def _entry(self, kernel: int) -> int:
        instance = self._instances[kernel]
        entry = self._code.entry_of(instance)
        if entry is None:
            raise UnsupportedError(f"not checked: {instance.function} cannot be compiled apart from its launcher")
        return entry

    def _kernel_launch(self, step: KernelLaunch) -> PackedLaunch:
        launch = Launch(self._entry(step.kernel), step.grid, step.block, step.shared, ())
        return launch, [self._relocated(argument) for argument in step.arguments]

    def _transfer(self, step: Transfer) -> PackedLaunch:
        source = pattern = 0
        if isinstance(step.source, Pointer):
            source = self._address(step.source)
        elif isinstance(step.source, Data):
            staged = self._temporary(f"the bytes from the host at {step.place}", step.width)
            staged.write(np.frombuffer(self._relocated(step.source), np.uint8))
            source = staged.extent.address
        else:
            pattern = step.source
        to = self._address(step.to)
        return self._transfer_launch(to, step.to_pitch, source, step.source_pitch, step.width, step.height, pattern)

    def _transfer_launch(
        self, to: int, to_pitch: int, source: int, source_pitch: int, width: int, height: int, pattern: int = 0
    ) -> PackedLaunch:
        is_wide = all(number % _WORD_BYTES == 0 for number in (to, to_pitch, source, source_pitch, width))
        entry = self._code.program.entries.index(WIDE_TRANSFER if is_wide else BYTE_TRANSFER)
        words = width // _WORD_BYTES if is_wide else width
        threads = min(words, _TRANSFER_THREADS)
        most_blocks = self._device.target.processors * _TRANSFER_BLOCKS_PER_PROCESSOR
        across = min(-(-words // threads), most_blocks)
        launch = Launch(entry, (across, min(height, most_blocks // across), 1), (threads, 1, 1), 0, ())
        return launch, [struct.pack("q", each) for each in (to, to_pitch, source, source_pitch, width, height, pattern)]

    def _convert(self, step: Conversion) -> None:
        values, elements = self.values(step.source), self.values(step.to)
        with np.errstate(all="ignore"):
            if step.source.dtype != step.to.dtype and step.to.dtype.kind != "int":
                values = step.to.dtype.narrow(widen(values))
            elements[...] = values.astype(elements.dtype, casting="unsafe")
        assert step.to.first and isinstance(elements.base, bytearray)
        self._device.write(self._address(step.to.first), np.frombuffer(elements.base, np.uint8))

    def _relocated(self, data: Data) -> bytes:
        content = bytearray(data.content)
        for position, pointer in data.pointers.items():
            struct.pack_into("q", content, position, self._address(pointer))
        return bytes(content)

    def _address(self, pointer: Pointer) -> int:
        region = pointer.region
        if pointer.lost:
            return _NOWHERE
        if region.is_callers:
            return self._tensors[region.name].extent.address + pointer.offset
        if region.symbol is not None:
            return self._symbol_addresses()[region.symbol] + pointer.offset
        if region not in self._allocations:
            self._allocations[region] = self._temporary(region.name, region.size)
            if region.contents is not None:
                self._allocations[region].write(region.contents)
        return self._allocations[region].extent.address + pointer.offset

    def _temporary(self, name: str, size: int) -> DeviceTensor:
        self._times_named[name] += 1
        if self._times_named[name] > 1:
            name = f"{name}, number {self._times_named[name]}"
        self._temporaries.append(self._conditions.allocate(Buffer.packed(name, U8, Role.SCRATCH, (size,), ("byte",))))
        return self._temporaries[-1]

    def _symbol_addresses(self) -> list[int]:
        if not self._symbols:
            table = self._temporary("the addresses of variables", self._code.symbol_count * _WORD_BYTES)
            launch = Launch(self._code.program.entries.index(SYMBOL_ADDRESSES), (1, 1, 1), (1, 1, 1), 0, ())
            self._launch([(launch, [struct.pack("q", table.extent.address)])])
            self._symbols = table.read().view(np.int64).tolist()
        return self._symbols
