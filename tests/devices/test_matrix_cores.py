"""The emulated MFMA instructions, against the layouts of AMD's Matrix Instruction Calculator.

The calculator says for each element which lane and register hold it. The emulator works the other way round, and the
kernels here know no layout at all: they look it up in tables that are made from the calculator's rules.
"""

import numpy as np
import pytest
from hipdriver.ops.gemm import Gemm
from hipdriver.refs.dtypes import BF16, F16, F32


def input_place(size, depth, line, k):
    """Returns the lane and the element within it, of A[line][k] or B[k][line]."""
    in_lane = depth * size // 64
    return k // in_lane * size + line, k % in_lane


def output_place(size, i, j):
    """Returns the lane and the element within it, of D[i][j]."""
    side_by_side = 64 // size
    return i // 4 % side_by_side * size + j, i // (4 * side_by_side) * 4 + i % 4


def table(name, places):
    """Returns a C array that holds, for each lane and element, the offset in a row-major matrix."""
    offsets = [offset for _, offset in sorted(zip(places, range(len(places)), strict=True))]
    return f"__device__ const short {name}[] = {{{', '.join(map(str, offsets))}}};"


def kernel(name, size, depth, element):
    """Returns a kernel that computes one tile with one instruction."""
    count = depth * size // 64
    sums = size * size // 64
    operand = "float" if count == 1 else "Shorts"
    return f"""// op: gemm
        // requires: m == {size} and n == {size} and k == {depth}
        // grid: 1
        // block: 64
        {table("A", [input_place(size, depth, i, k) for i, k in np.ndindex(size, depth)])}
        {table("B", [input_place(size, depth, j, k) for k, j in np.ndindex(depth, size)])}
        {table("D", [output_place(size, i, j) for i, j in np.ndindex(size, size)])}
        typedef short Shorts __attribute__((ext_vector_type(4)));
        using Sums = __attribute__((ext_vector_type({sums}))) float;
        __global__ void one(const {element}* a, const {element}* b, float* c, float beta) {{
            {operand} p, q;
            Sums d;
            for (int i = 0; i < {count}; ++i) (({element}*)&p)[i] = a[A[threadIdx.x * {count} + i]];
            for (int i = 0; i < {count}; ++i) (({element}*)&q)[i] = b[B[threadIdx.x * {count} + i]];
            for (int i = 0; i < {sums}; ++i) d[i] = beta * c[D[threadIdx.x * {sums} + i]];
            d = __builtin_amdgcn_mfma_f32_{name}(p, q, d, 0, 0, 0);
            for (int i = 0; i < {sums}; ++i) c[D[threadIdx.x * {sums} + i]] = d[i];
        }}"""


def test_the_rules_give_the_example_in_amds_lab_notes():
    """For 16x16x4, thread (x, y) of 16 x 4 loads A[x][y] and B[y][x], and stores rows 4y to 4y + 3 of column x."""
    for x, y, i in np.ndindex(16, 4, 4):
        assert input_place(16, 4, x, y) == (16 * y + x, 0)
        assert output_place(16, 4 * y + i, x) == (16 * y + x, i)


@pytest.mark.parametrize(
    ("name", "size", "depth", "dtype", "element"),
    [
        ("16x16x16f16", 16, 16, F16, "__half"),
        ("32x32x8f16", 32, 8, F16, "__half"),
        ("16x16x16bf16_1k", 16, 16, BF16, "__hip_bfloat16"),
        ("32x32x8bf16_1k", 32, 8, BF16, "__hip_bfloat16"),
        ("16x16x4f32", 16, 4, F32, "float"),
        ("32x32x2f32", 32, 2, F32, "float"),
    ],
)
def test_layouts(bench, name, size, depth, dtype, element):
    text = kernel(name, size, depth, element)
    problem = Gemm(dtype=dtype, out_dtype=F32, m=size, n=size, k=depth, beta=1)
    result = bench(text, problem, arch="gfx942")
    assert result.verdict == "pass", result.reason
    assert bench(text, problem, arch="gfx1100").verdict == "unsupported"


def test_a_wrong_layout_is_caught(bench):
    text = kernel("16x16x4f32", 16, 4, "float").replace("c[D[threadIdx.x * 4 + i]]", "c[threadIdx.x + 64 * i]")
    assert bench(text, Gemm(m=16, n=16, k=4, beta=1), arch="gfx90a").verdict == "wrong"


def test_our_own_kernel(cli):
    problem = "gemm --dtype f16,bf16 -m 131 -n 70 -k 45 --trans-a N,T --trans-b N,T --beta 2 --sanitize --format jsonl"
    outcome = cli(problem, "--device cpu --arch gfx942")
    assert {(each["kernel"], each["verdict"]) for each in outcome.records} == {("gemm_mfma", "pass")}
    assert "--arch gfx942" in outcome.records[0]["repro"]


def test_our_own_kernel_is_chosen_on_gfx950(cli):
    record = cli("gemm --dtype f16 -m 5 -n 6 -k 7 -t 0 --arch gfx950 --format jsonl").record
    assert (record["kernel"], record["verdict"]) == ("gemm_mfma", "pass")


@pytest.mark.parametrize(
    ("arch", "name", "depth", "dtype", "element"),
    [("gfx906", "16x16x4f32", 4, F32, "float"), ("gfx908", "16x16x16bf16_1k", 16, BF16, "__hip_bfloat16")],
)
def test_an_instruction_that_the_architecture_lacks_is_refused(bench, arch, name, depth, dtype, element):
    result = bench(
        kernel(name, 16, depth, element), Gemm(dtype=dtype, out_dtype=F32, m=16, n=16, k=depth, beta=1), arch=arch
    )
    assert result.verdict == "error"
    assert f"this architecture has no mfma_f32_{name}" in result.reason
