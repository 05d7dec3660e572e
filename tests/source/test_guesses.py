"""The `bind` that is suggested for parameters with other names than the operator's."""

import pytest

POOL = "const float* x, float* y, int n, int c, int in_h, int in_w"
CONV = "const float* x, const float* weight, float* y, int n, int c, int k, int in_h, int in_w, int fil_h, int fil_w"


@pytest.mark.parametrize(
    ("op", "parameters", "expected"),
    [
        ("conv", f"{CONV}, int padding", "bind: padding = pad_h; requires: pad_w == pad_h"),
        ("conv", f"{CONV}, int padding_h, int padding_w", "bind: padding_h = pad_h, padding_w = pad_w"),
        (
            "pool",
            f"{POOL}, int ksize, int stride",
            "bind: ksize = win_h, stride = stride_h; requires: win_w == win_h and stride_w == stride_h",
        ),
        ("softmax", "const float* src, float* dst, int outer, int length", "bind: src = x, dst = y"),
        (
            "softmax",
            "const float* grad, const float* output, float* dst, int outer, int length",
            "bind: grad = dy, output = y, dst = dx",
        ),
        (
            "layernorm",
            "float* dinp, const float* dout, const float* inp, int rows, int cols",
            "bind: dinp = dx, dout = dy, inp = x",
        ),
        (
            "activ",
            "const float* grad_output, const float* input, float* grad_input, int count",
            "bind: grad_output = dy, input = x, grad_input = dx",
        ),
        ("transpose", "const float* x, float* y, int rows, int cols, float* extra", "bind: extra = ..."),
    ],
)
def test_the_likely_bind(cli, write, op, parameters, expected):
    write("k.hip", f"// op: {op}\n// grid: 1\n// block: 1\n__global__ void kernel({parameters}) {{}}\n")
    cli("check k.hip --device cpu --wave 32").says(2, f"'{expected}'")
