"""transpose through PyTorch."""

from torch import Tensor


# op: transpose
# types: f32 f64 f16 bf16 u8 i8 i32 i64
def transpose(x: Tensor, y: Tensor, batch: int) -> None:
    y.copy_(x.mT)
