"""Kernels that try AMD's built-in functions, and assert what each lane must get."""

from hipdriver.ops.transpose import Transpose

COPY = Transpose(rows=1, cols=1)


def program(body, *, wave=64, before="", threads=None):
    """Returns a kernel that runs the body in one wave, and passes as a transpose of one element."""
    return f"""// op: transpose
// requires: rows == 1 and cols == 1
// grid: 1
// block: {threads or wave}
{before}
__global__ void k(const float* x, float* y) {{
    const int lane = threadIdx.x;
    {body}
    if (lane == 0) *y = *x;
}}"""


def literal(values):
    return "{" + ", ".join(str(int(value)) for value in values) + "}"
