import torch
import triton
import triton.language as tl


@triton.autotune(
    configs=[triton.Config({"TILE": 32, "DEPTH": 32}, num_warps=2), triton.Config({"TILE": 64, "DEPTH": 16})],
    key=["m", "n", "k"],
)
@triton.jit
def product(
    a, b, c, m, n, k, a_row, a_step, b_step, b_column, c_row, c_column, TILE: tl.constexpr, DEPTH: tl.constexpr
):
    tiles = tl.cdiv(n, TILE)
    rows = (tl.program_id(0) // tiles * TILE + tl.arange(0, TILE)).to(tl.int64)[:, None]
    columns = (tl.program_id(0) % tiles * TILE + tl.arange(0, TILE)).to(tl.int64)[None, :]
    total = tl.zeros([TILE, TILE], tl.float32)
    for start in range(0, k, DEPTH):
        steps = (start + tl.arange(0, DEPTH)).to(tl.int64)
        left = tl.load(a + rows * a_row + steps[None, :] * a_step, mask=(rows < m) & (steps[None, :] < k), other=0)
        right = tl.load(
            b + steps[:, None] * b_step + columns * b_column, mask=(steps[:, None] < k) & (columns < n), other=0
        )
        total = tl.dot(left, right, total)
    tl.store(c + rows * c_row + columns * c_column, total, mask=(rows < m) & (columns < n))


# op: gemm
# types: f16 bf16
def gemm(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = torch.empty(m, n, dtype=a.dtype, device=a.device)

    def grid(config):
        return (triton.cdiv(m, config["TILE"]) * triton.cdiv(n, config["TILE"]),)

    product[grid](a, b, c, m, n, k, *a.stride(), *b.stride(), *c.stride())
    return c
