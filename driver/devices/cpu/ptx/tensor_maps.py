"""The emulator's own form of NVIDIA's tensor maps, which `TensorMap` in ptx/asynchronous.h reads."""

import struct

from ...tensor_maps import TENSOR_MAP_BYTES, TiledTensor

_MARK = 0x70616D74
_MOST_AXES = 5
_MOST_BOX = 256
_USUAL_SWIZZLE_BYTES = 128
_ALIGNMENT = 16


def encode(tensor: TiledTensor, swizzle: int = _USUAL_SWIZZLE_BYTES) -> bytes:
    """Returns the map. Raises UnsupportedError where cuTensorMapEncodeTiled would refuse."""
    address, itemsize, sizes, strides, box = tensor
    row_bytes = box[0] * itemsize
    is_possible = (
        len(sizes) <= _MOST_AXES
        and itemsize <= 8
        and all(each % _ALIGNMENT == 0 for each in (address, row_bytes, *strides))
        and all(0 < size < 2**32 for size in sizes)
        and all(0 <= stride < 2**40 for stride in strides)
        and all(0 < size <= _MOST_BOX for size in box)
        and (row_bytes <= swizzle or not swizzle)
    )
    if not is_possible:
        raise tensor.refusal()
    unused = [0] * (_MOST_AXES - len(sizes))
    words = [address, itemsize, *strides, *unused]
    numbers = [*sizes, *unused, *box, *unused, _MARK, len(sizes), itemsize, swizzle]
    return struct.pack("6Q14I", *words, *numbers).ljust(TENSOR_MAP_BYTES, b"\0")
