"""The gradient of indexing, as PyTorch's autograd works it out."""

from torch import Tensor


# op: getitem
# types: f32 f64 f16 bf16
def backward(dy: Tensor, index: Tensor, dx: Tensor, rows: int) -> None:
    dx.index_put_((index.flatten()[:rows],), dy, accumulate=True)
