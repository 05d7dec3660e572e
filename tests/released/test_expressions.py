"""The names and operators of a header's expressions."""

import pytest

PROBLEMS = {
    "gemm": (
        "--dtype f16 --out-dtype f32 -m 3 -n 5 -k 7 --batch 2 --trans-a T --lda 11 --ldb 12 --ldc 13 --ldd 14 "
        "--stride-a 101 --stride-b 102 --stride-c 103 --stride-d 104 --alpha 2 --beta 3 --wave 32"
    ),
    "transpose": "--batch 2 --rows 3 --cols 5 --arch gfx942",
    "softmax": "--outer 2 --length 3 --inner 5 --algorithm log --alpha 2 --beta 3",
    "getitem": "--rows 2 --width 3 --dx-rows 5 --dx-stride 7",
    "neg": "--shape 3x5",
}

KERNELS = {
    "gemm": (
        "// types: f16->f32\n"
        "__global__ void kernel(half* a, half* b, float* c, float* d, int m, int n, int k, int batch, int trans_a,"
        " int lda, int ldb, int ldc, int ldd, int stride_a, int stride_b, int stride_c, int stride_d,"
        " float alpha, float beta) {}"
    ),
    "transpose": "__global__ void kernel(float* x, float* y, int batch, int rows, int cols) {}",
    "softmax": (
        "// algorithm: log\n"
        "__global__ void kernel(float* x, float* y, int outer, int length, int inner, float alpha, float beta) {}"
    ),
    "getitem": (
        "__global__ void kernel(float* dy, int* index, float* dx, int rows, int width, int dx_rows, int dx_stride) {}"
    ),
    "neg": "__global__ void kernel(float* x, float* y, int count) {}",
}

VALUES = {
    "gemm": {
        "m": 3, "n": 5, "k": 7, "batch": 2, "trans_a": 1, "trans_b": 0, "in_place": 0,
        "lda": 11, "ldb": 12, "ldc": 13, "ldd": 14,
        "stride_a": 101, "stride_b": 102, "stride_c": 103, "stride_d": 104, "StrideD": 104,
        "alpha == 2": 1, "beta == 3": 1,
        "dtype == f16": 1, "dtype == half": 1, "dtype == f32": 0, "out_dtype == f32": 1,
        "itemsize": 2, "out_itemsize": 4, "wave": 32, "processors": 4,
        "arch == cpu": 1, "arch >= sm_80": 0, "arch < gfx942": 0,
        "cdiv(k, m)": 3, "min(n, m)": 3, "max(m, n)": 5, "clog2(n)": 3, "clog2(8)": 3,
        "m + n * k - 1": 37, "(m + n) * k": 56, "k / 2": 3, "k % 4": 3, "9 + -k / 2": 6, "9 + -k % 4": 6,
        "1 << m": 8, "64 >> m": 8, "n & m": 1, "n | m": 7, "n ^ m": 6, "~m & 15": 12, "0x1f": 31,
        "m < n": 1, "m <= 3": 1, "m > n": 0, "m >= 4": 0, "m != n": 1, "m < n ? 20 : 30": 20,
        "m && 0": 0, "m || 0": 1, "!m": 0, "m and n": 1, "0 or 0": 0, "not 0": 1, "true + true + false": 2,
    },
    "transpose": {
        "batch": 2, "rows": 3, "cols": 5, "wave": 64,
        "arch == gfx942": 1, "arch >= gfx90a": 1, "arch >= sm_80": 0,
    },
    "softmax": {"outer": 2, "length": 3, "inner": 5, "algorithm": 2, "alpha == 2": 1, "beta == 3": 1},
    "getitem": {"rows": 2, "width": 3, "dx_rows": 5, "dx_stride": 7},
    "neg": {"count": 15},
}  # fmt: skip


@pytest.mark.parametrize("operator", VALUES)
def test_each_expression_has_its_value(cli, write, operator):
    """A record gives the size of the workspace, so a kernel for each expression asks for that many bytes."""
    expressions = {f"each/{number}.hip": expression for number, expression in enumerate(VALUES[operator])}
    for name, expression in expressions.items():
        write(name, f"// op: {operator}\n// grid: 1\n// block: 1\n// workspace: {expression}\n{KERNELS[operator]}\n")
    outcome = cli(operator, PROBLEMS[operator], "--kernel each --dry-run --device cpu --format jsonl")
    assert set(outcome.verdicts) == {"unverified"}, outcome
    assert {expressions[each["kernel"]]: each["workspace_bytes"] for each in outcome.records} == VALUES[operator]
