"""conv through PyTorch, and so through cuDNN or MIOpen, which may choose Winograd's method or an FFT."""

import torch
from torch import Tensor

Sizes = tuple[int, ...]

NHWC = 1


class Convolution:
    """A problem in PyTorch's terms: channels second, and no depth unless that matters."""

    def __init__(
        self, layout: int, depths: Sizes, stride: Sizes, pad: Sizes, dilation: Sizes, transposed: int, out_pad: Sizes
    ) -> None:
        """`depths` are those of the image and of the filter."""
        torch.backends.cudnn.allow_tf32 = False
        self._layout = layout
        self._is_flat = (*depths, pad[0], out_pad[0]) == (1, 1, 0, 0)
        stride, pad, dilation, out_pad = (sizes[self._is_flat :] for sizes in (stride, pad, dilation, out_pad))
        self.window = (stride, pad, dilation, bool(transposed), out_pad)

    def taken(self, tensor: Tensor) -> Tensor:
        tensor = tensor.movedim(-1, 1) if self._layout == NHWC else tensor
        return tensor.squeeze(2) if self._is_flat else tensor

    def given_back(self, tensor: Tensor) -> Tensor:
        return tensor.movedim(1, -1) if self._layout == NHWC else tensor

    def unread(self, like: Tensor, first: int, channels: int, *sizes: int) -> Tensor:
        """Returns a tensor that only says what shape a gradient has."""
        shape = (first, *sizes, channels) if self._layout == NHWC else (first, channels, *sizes)
        return self.taken(like.new_empty(shape))


# op: conv
# types: f32 f64 f16 bf16
# layout: nchw nhwc
# algorithm: winograd
# bind: depths = (in_d, fil_d)
def forward(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    with_bias: bool,
    layout: int,
    depths: Sizes,
    stride: Sizes,
    pad: Sizes,
    dilation: Sizes,
    transposed: int,
    out_pad: Sizes,
    groups: int,
) -> Tensor:
    conv = Convolution(layout, depths, stride, pad, dilation, transposed, out_pad)
    return conv.given_back(torch.convolution(conv.taken(x), conv.taken(weight), bias, *conv.window, groups))


# op: conv
# types: f32 f64 f16 bf16
# layout: nchw nhwc
# algorithm: winograd
# bind: depths = (in_d, fil_d), image = (n, c, in_d, in_h, in_w)
def backward_data(
    dy: Tensor,
    weight: Tensor,
    image: Sizes,
    layout: int,
    depths: Sizes,
    stride: Sizes,
    pad: Sizes,
    dilation: Sizes,
    transposed: int,
    out_pad: Sizes,
    groups: int,
) -> Tensor:
    conv = Convolution(layout, depths, stride, pad, dilation, transposed, out_pad)
    tensors = (conv.taken(dy), conv.unread(dy, *image), conv.taken(weight))
    dx, _, _ = torch.ops.aten.convolution_backward(*tensors, None, *conv.window, groups, [True, False, False])
    return conv.given_back(dx)


# op: conv
# types: f32 f64 f16 bf16
# layout: nchw nhwc
# algorithm: winograd
# bind: depths = (in_d, fil_d)
def backward_weights(
    x: Tensor,
    dy: Tensor,
    c: int,
    k: int,
    fil: Sizes,
    layout: int,
    depths: Sizes,
    stride: Sizes,
    pad: Sizes,
    dilation: Sizes,
    transposed: int,
    out_pad: Sizes,
    groups: int,
) -> Tensor:
    conv = Convolution(layout, depths, stride, pad, dilation, transposed, out_pad)
    channels = (c, k // groups) if transposed else (k, c // groups)
    tensors = (conv.taken(dy), conv.taken(x), conv.unread(dy, *channels, *fil))
    _, dweight, _ = torch.ops.aten.convolution_backward(*tensors, None, *conv.window, groups, [False, True, False])
    return conv.given_back(dweight)
