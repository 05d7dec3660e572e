"""Running one launch of a compiled Triton kernel on the emulator."""

import os
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from ...core.buffer import Buffer, Extent, Role
from ...core.errors import NotEmulatedError, UnsupportedError
from ...core.observation import Observation
from ...core.plan import Launch, Program
from ...core.target import Target
from ...refs.dtypes import BF16, F16, F32, F64, I32, I64, U8, U16, Array
from ..base import Job, Module
from ..cpu.device import Cpu
from ..cpu.ptx import tensor_maps
from ..tensor_maps import TiledTensor
from .surroundings import Occasion

_LAUNCHERS_OWN_ARGUMENTS = 9
"""The grid's three sizes, the stream, the function, two kinds of metadata and two hooks precede the kernel's."""
_FLOATS = {"fp16": F16, "bf16": BF16, "fp32": F32, "f32": F32, "fp64": F64}
_BITS = {1: U8, 2: U16, 4: I32}
_SWIZZLE_BYTES = (0, 32, 64, 128)
_FIRST_FILE = re.compile(r'^(\s*\.file\s+1\s+)".*"', re.MULTILINE)


class Emulation:
    """A tensor that is not one of the problem's buffers is copied to guarded memory for the launch, and then back."""

    def __init__(self, device: Cpu, gpu: Target, occasion: Occasion, shared: Mapping[int, int], *, sanitize: bool):
        """`shared` has the emulator's address for that of each buffer in this process."""
        self._device = device
        self._gpu = gpu
        self._occasion = occasion
        self._sanitize = sanitize
        self._addresses = dict(shared)
        self._extents = list(occasion.extents)
        self._copies: list[tuple[int, Array]] = []

    def run(self, kernel: Any, arguments: Sequence[Any]) -> Observation:
        """`arguments` are those of Triton's own launcher."""
        metadata, (x, y, z) = kernel.metadata, map(int, arguments[:3])
        if not (x and y and z):
            return Observation()
        if not self._gpu.sm:
            raise NotEmulatedError.of("Triton's code for AMD")
        if metadata.num_ctas > 1 or metadata.launch_cooperative_grid:
            raise NotEmulatedError.of("clusters of blocks, or a cooperative launch")
        launch = Launch(0, (x, y, z), (metadata.num_warps * self._gpu.wave, 1, 1), metadata.shared, ())
        if refusal := self._gpu.refuses(launch.grid, launch.block, launch.shared):
            raise UnsupportedError(refusal)

        descriptors = iter(metadata.tensordesc_meta or ())
        parameters = zip(kernel.src.signature.items(), arguments[_LAUNCHERS_OWN_ARGUMENTS:], strict=True)
        packed = [part for (name, kind), value in parameters for part in self._pack(name, kind, value, descriptors)]
        for size in (metadata.global_scratch_size, metadata.profile_scratch_size):
            scratch = self._allocate("Triton's scratch memory", size * launch.blocks, 1) if size else 0
            packed.append(_integer(scratch))

        conditions = self._occasion.conditions
        job = Job(
            _loaded(self._device, kernel, self._sanitize),
            [(launch, packed)],
            self._extents,
            self._occasion.kernel_seconds,
            threads=conditions.threads,
            shared_poison=conditions.scratch_poison,
            progress=conditions.progress,
            timeout_is_explicit=conditions.timeout is not None,
            block_order=conditions.block_order,
        )
        observation = self._device.run(job)
        for address, memory in self._copies:
            self._device.read(address, memory)
        return observation

    def _pack(self, name: str, kind: Any, value: Any, descriptors: Iterator[Any]) -> list[bytes]:
        """Returns the bytes of each parameter that an argument becomes. `kind` is its type in Triton's signature."""
        if isinstance(kind, tuple):
            return [part for each in zip(kind, value, strict=True) for part in self._pack(name, *each, descriptors)]
        if kind == "constexpr":
            return []
        if kind.startswith("tensordesc"):
            return self._pack_descriptor(name, value, next(descriptors, None))
        if kind.startswith("*"):
            return [_integer(self._address(name, value))]
        if kind in _FLOATS:
            with np.errstate(over="ignore"):
                return [np.array(value, _FLOATS[kind].numpy).tobytes()]
        return [_integer(value)]

    def _pack_descriptor(self, name: str, descriptor: Any, layout: Mapping[str, Any] | None) -> list[bytes]:
        """With a layout it becomes a tensor map. Without one, as before Hopper, it is passed as plain numbers."""
        address = self._address(name, descriptor.base)
        sizes = [_integer(number) for number in (*descriptor.shape, *descriptor.strides)]
        pads_with_nan = descriptor.padding == "nan"
        if layout is None:
            flags = [
                pads_with_nan,
                *([descriptor.round_f32_to_tf32] if hasattr(descriptor, "round_f32_to_tf32") else []),
            ]
            return [_integer(address), *sizes, *map(_integer, flags), *sizes]
        if pads_with_nan or layout["fp4_padded"] or getattr(descriptor, "round_f32_to_tf32", False):
            raise NotEmulatedError.of("a tensor map that changes or fills in values")
        itemsize = layout["elem_size"]
        strides = [stride * itemsize for stride in reversed(descriptor.strides[:-1])]
        tensor = TiledTensor(address, itemsize, descriptor.shape[::-1], strides, layout["block_size"][::-1])
        return [tensor_maps.encode(tensor, _SWIZZLE_BYTES[layout["swizzle"]]), *sizes]

    def _address(self, name: str, pointer: Any) -> int:
        """Returns where the emulator finds what a pointer argument points to."""
        if pointer is None:
            return 0
        tensor = getattr(pointer, "base", pointer)  # triton.reinterpret wraps a tensor.
        if not isinstance(tensor, torch.Tensor):
            raise NotEmulatedError.of(f"a kernel that is given a bare address as {name}")
        storage = tensor.untyped_storage()
        if not storage.nbytes():
            return 0
        start = storage.data_ptr()
        if start not in self._addresses:
            memory = torch.empty(0, dtype=torch.uint8).set_(storage).numpy()
            address = self._allocate(f"the tensor passed as {name}", len(memory), tensor.element_size())
            self._device.write(address, memory)
            self._copies.append((address, memory))
            self._addresses[start] = address
        return self._addresses[start] + tensor.data_ptr() - start

    def _allocate(self, name: str, size: int, itemsize: int) -> int:
        dtype = _BITS.get(itemsize, I64) if size % itemsize == 0 else U8
        while any(each.buffer.name == name for each in self._extents):  # A tuple has several tensors.
            name += "'"
        buffer = Buffer.packed(name, dtype, Role.SCRATCH, (size // dtype.size,), ("element",))
        extent: Extent = self._occasion.conditions.allocate(buffer).extent
        self._extents.append(extent)
        return extent.address


def _integer(value: int) -> bytes:
    """The emulator reads as many of these bytes as the parameter has."""
    return struct.pack("Q", int(value) % 2**64)


@lru_cache(256)
def _loaded(device: Cpu, kernel: Any, sanitize: bool) -> Module:
    """Triton's cache does not tell two files with one kernel apart, so its PTX may name the other."""
    file = os.path.abspath(kernel.src.fn.fn.__code__.co_filename)
    file = file.removeprefix(os.getcwd() + os.sep).replace('"', "")
    ptx = _FIRST_FILE.sub(lambda match: f'{match[1]}"{file}"', kernel.asm["ptx"])
    return device.load(Program(kernel.name, ptx, (kernel.name,), is_ptx=True, is_generated=True), sanitize=sanitize)
