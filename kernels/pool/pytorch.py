"""pool through PyTorch, which pads by at most half a window."""

from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten
Sizes = tuple[int, ...]

NHWC = 1
AVG_IN = 2


class Pooling:
    """A problem in PyTorch's terms: channels second, and no depth unless that matters."""

    def __init__(self, layout: int, in_d: int, win: Sizes, stride: Sizes, pad: Sizes) -> None:
        self._layout = layout
        self._is_flat = (in_d, win[0], pad[0]) == (1, 1, 0)
        self.window = [sizes[self._is_flat :] for sizes in (win, stride, pad)]

    def operation(self, name: str) -> Any:
        return getattr(aten, name.format("2d" if self._is_flat else "3d"))

    def taken(self, tensor: Tensor) -> Tensor:
        tensor = tensor.movedim(-1, 1) if self._layout == NHWC else tensor
        return tensor.squeeze(2) if self._is_flat else tensor

    def given_back(self, tensor: Tensor) -> Tensor:
        return tensor.movedim(1, -1) if self._layout == NHWC else tensor

    def image_like(self, dy: Tensor, *sizes: int) -> Tensor:
        """Returns a tensor of x's shape, whose values nothing reads."""
        shape = (len(dy), *sizes, dy.shape[-1]) if self._layout == NHWC else (*dy.shape[:2], *sizes)
        return self.taken(dy.new_empty(shape))


# op: pool
# types: f32 f64 f16 bf16
# layout: nchw nhwc
# requires: 2 * pad_d <= win_d and 2 * pad_h <= win_h and 2 * pad_w <= win_w
def max_forward(
    x: Tensor, index: Tensor | None, with_index: bool, layout: int, in_d: int, win: Sizes, stride: Sizes, pad: Sizes
) -> Tensor:
    pool = Pooling(layout, in_d, win, stride, pad)
    if index is None:
        return pool.given_back(pool.operation("max_pool{}")(pool.taken(x), *pool.window))
    y, places = pool.operation("max_pool{}_with_indices")(pool.taken(x), *pool.window)
    pool.taken(index).copy_(places)
    return pool.given_back(y)


# op: pool
# types: f32 f64 f16 bf16
# layout: nchw nhwc
# requires: 2 * pad_d <= win_d and 2 * pad_h <= win_h and 2 * pad_w <= win_w
def max_backward(
    dy: Tensor, index: Tensor, layout: int, in_d: int, in_h: int, in_w: int, win: Sizes, stride: Sizes, pad: Sizes
) -> Tensor:
    pool = Pooling(layout, in_d, win, stride, pad)
    x, places = pool.image_like(dy, in_d, in_h, in_w), pool.taken(index).long()
    gradient = pool.operation("max_pool{}_with_indices_backward")
    return pool.given_back(gradient(pool.taken(dy), x, *pool.window, [1], False, places))


# op: pool
# types: f32 f64 f16 bf16
# layout: nchw nhwc
# algorithm: avg avg_in
# requires: 2 * pad_d <= win_d and 2 * pad_h <= win_h and 2 * pad_w <= win_w
def average_forward(x: Tensor, algorithm: int, layout: int, in_d: int, win: Sizes, stride: Sizes, pad: Sizes) -> Tensor:
    pool = Pooling(layout, in_d, win, stride, pad)
    return pool.given_back(pool.operation("avg_pool{}")(pool.taken(x), *pool.window, False, algorithm == AVG_IN))


# op: pool
# types: f32 f64 f16 bf16
# layout: nchw nhwc
# algorithm: avg avg_in
# requires: 2 * pad_d <= win_d and 2 * pad_h <= win_h and 2 * pad_w <= win_w
def average_backward(
    dy: Tensor, algorithm: int, layout: int, in_d: int, in_h: int, in_w: int, win: Sizes, stride: Sizes, pad: Sizes
) -> Tensor:
    pool = Pooling(layout, in_d, win, stride, pad)
    x, gradient = pool.image_like(dy, in_d, in_h, in_w), pool.operation("avg_pool{}_backward")
    return pool.given_back(gradient(pool.taken(dy), x, *pool.window, False, algorithm == AVG_IN, None))
