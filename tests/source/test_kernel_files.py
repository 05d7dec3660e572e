"""Reading a kernel file: its header, its signature, and files as people have them."""

import re

import pytest
from hipdriver.core.errors import InputError
from hipdriver.core.expression import parse
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.target import cpu_target
from hipdriver.engine.plan.completion import complete
from hipdriver.ops.gemm import Gemm
from hipdriver.ops.transpose import Transpose
from hipdriver.refs.dtypes import F16
from hipdriver.subjects.finding import open_subject, operator_of
from support import CORPUS, TESTS

HEADER = "// op: gemm\n// grid: n, m\n// block: 1\n"
KERNEL = "__global__ void k(const float* a, const float* b, float* c, int m, int n, int k) {}\n"
TRANSPOSE = (CORPUS / "transpose_flat.hip").read_text()


@pytest.fixture
def load(write):
    def load(text, *header, entry=""):
        file = KernelFile(write("k.hip", text), entry, header)
        subject = open_subject(file, operator_of(file), cpu_target())
        subject.forms()  # The file is read when it is first needed.
        return subject

    return load


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3 << 1", 14),
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("cdiv(m, 16) + clog2(m) + min(m, 3, 9)", 12),
        ("not m % 2 == 0 and (m > 40 or m < 34)", True),
        ("m > 9 ? 1 : 1 / 0", 1),
    ],
)
def test_expressions(text, value):
    assert parse(text).evaluate({"m": 33}) == value


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (KERNEL, "has no header"),
        (HEADER + "// gird: 1\n" + KERNEL, "k.hip:4: 'gird' is not a header key. Did you mean 'grid'"),
        (HEADER + "// requires: __import__('os')\n" + KERNEL, "is not a function"),
        (HEADER + "// requires: " + "(" * 100 + "1" + ")" * 100 + "\n" + KERNEL, "more than 40 levels"),
        (HEADER + "// requires: 1 < m < 9\n" + KERNEL, "do not chain"),
        (HEADER + KERNEL + KERNEL.replace("void k", "void other"), "several kernels: k, other"),
        (HEADER + KERNEL.replace("float* c", "float* out"), "bind: out = c"),
        (HEADER + KERNEL.replace(", int k", ""), "the size 'k' is named in neither"),
        (HEADER + KERNEL.replace("float* c", "float* c, double* d"), "needs them to have one type"),
        (HEADER + "template <int TILE> " + KERNEL, "define: TILE"),
        (HEADER + '#include "k.hip"\n' + KERNEL, "includes nest more than 50 deep"),
        (HEADER + "".join(f"#define M{i} M{i + 1} M{i + 1}\n" for i in range(40)) + "M0\n" + KERNEL, "macros expand"),
        (
            HEADER + "".join(f"#define M{i} M{i + 1}+M{i + 1}\n" for i in range(20)) + "#if M0\n#endif\n" + KERNEL,
            "macros expand",
        ),
        pytest.param(HEADER + KERNEL + "; " * 500_000, "1,000,000 tokens", id="too many tokens"),
        (HEADER + " " * 2**21 + KERNEL, "larger than the limit of 2 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_named(load, text, phrase):
    with pytest.raises(InputError, match=phrase):
        load(text)


@pytest.mark.parametrize(
    ("problem", "phrase"),
    [
        (Gemm(lda=300), "takes no 'lda'"),
        (Gemm(alpha=2), "takes no 'alpha'"),
        (Gemm(trans_b=1), "takes no 'trans_b'"),
        (Gemm(batch=2), "takes no 'batch'"),
        (Gemm(in_place=False), "takes no 'd'"),
        (Gemm(dtype=F16), "types: f32"),
        (Gemm(k=2**32), "does not fit its type"),
        (Gemm(k=19), "requires k % 4 == 0, but k = 19"),
        (Gemm(m=70_000), "past the limit"),
    ],
    ids=str,
)
def test_what_is_left_out_is_a_restriction(load, problem, phrase):
    assert phrase in load(HEADER + KERNEL, "requires: k % 4 == 0").plan(problem).text


def test_the_other_layout_exchanges_a_and_b(load):
    (launch,) = load(HEADER + KERNEL).plan(Gemm(layout="col", m=2, n=3, k=4)).launches
    assert [each.buffer or each.value for each in launch.arguments] == ["b", "a", "c", 3, 2, 4]


def test_what_the_user_leaves_unsaid_comes_from_the_kernel(load):
    problem = complete(load(HEADER + KERNEL.replace("float", "__half"), "requires: m == n and k == 24"), {"m": 40})
    assert (problem.dtype, problem.m, problem.n, problem.k) == (F16, 40, 40, 24)


@pytest.mark.parametrize(
    ("clause", "sizes"),
    [
        ("max(m, n, k) <= 4", (4, 4, 4)),
        ("m % 96 + n % 96 + k % 96 == 0", (288, 288, 288)),
        ("m == 8 and n == 40 or m == 9 and n == 7", (8, 40, 256)),
    ],
)
def test_a_clause_that_no_one_size_can_meet(load, clause, sizes):
    problem = complete(load(HEADER + KERNEL, f"requires: {clause}"), {})
    assert (problem.m, problem.n, problem.k) == sizes


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "latin-1"])
def test_any_encoding_and_line_ending(load, encoding):
    text = TRANSPOSE + "// Größe\n"
    plain = load(text).code_hash
    assert load(text.replace("\n", "\r\n").encode(encoding)).code_hash == plain


PROGRAM = """
#include <cublas_v2.h>
#include <iostream>
#include "tiles.h"
#define CHECK(call) do { if (call) throw std::runtime_error(#call); } while (0)
namespace mine {
template <int STEP> __global__ void flip(float* out, const float* in, int width, int height, float* debug) {
    int id = blockIdx.x * STEP + threadIdx.x;
    if (id < width * height && !debug) out[place(id % width, id / width, height)] = in[id];
}
__global__ void broken(float* out) { this does not compile }
}
void launch(std::vector<float>& v) { mine::flip<32><<<1, 32>>>(v.data(), v.data(), 1, 1, 0); }
int main() { std::cout << "}"; cublasHandle_t handle; CHECK(cublasCreate(&handle)); }
"""
PROGRAM_HEADER = (
    "op: transpose; define: STEP = 32; grid: cdiv(rows * cols, STEP); block: STEP; "
    "bind: in = x, out = y, width = cols, height = rows, debug = null"
)


def test_a_whole_program_with_host_code(cli, write, device):
    write("my program é.cu", PROGRAM)
    write(
        "inc/tiles.h",
        "#pragma once\n#include <vector>\n__device__ int place(int r, int c, int n) { return r * n + c; }",
    )
    flags = ["--kernel", "my program é.cu:flip", "--header", PROGRAM_HEADER, "--device", device, "-t", "0"]
    assert cli("transpose --rows 5 --cols 9 -I inc", flags).code == 0
    outcome = cli("transpose", flags)
    outcome.says(2, "place", "tiles.h", "-I")
    assert re.search(r"\.cu[:(]9\b", outcome.err)


LIBRARY = """
#if defined(__GNUC__)
#define COLD __attribute__((cold))
static const char* describe(Status status) { return name_of(status); }
#else
#define COLD
#endif
extern "C" { COLD void complain(const char*); }
namespace lib {
struct Text { std::string letters; };
struct Half { __half value; __device__ operator __half() const { return value; } };
template <typename T> __device__ T same(T value) { return value; }
template <> __device__ Text same<Text>(Text value) { return Text{}; }
__device__ float same(const Text& value, int);
std::ostream& operator<<(std::ostream&, const Half&);
__device__ float fabs(const Text& value);
inline constexpr int one() { return UINT32_C(1); }
template <typename T> struct Sign { static constexpr int value = -1; };
using real = float;
template <> struct Sign<real> { static constexpr int value = 1; };
}
using lib::operator<<;
using lib::one;
using lib::fabs;
// op: transpose
// grid: cols, rows
// block: 1
__global__ void k(const float* x, float* y, int rows, int cols) {
    if (lib::Sign<float>::value == fabs(one()) && float(__hneg(lib::Half{__half(1.0f)})) < 0)
        y[blockIdx.x * rows + blockIdx.y] = lib::same(x[blockIdx.y * cols + blockIdx.x]);
}
"""


def test_of_a_library_only_what_the_kernel_can_use_is_compiled(cli, write, device):
    outcome = cli("transpose --rows 3 --cols 4 -t 0 --device", device, "--kernel", write("k.hip", LIBRARY))
    assert outcome.code == 0, outcome


def test_the_shared_subset_gives_worked_values(cli, device):
    outcome = cli("transpose --rows 3 --cols 50 -t 0 --device", device, "--kernel", TESTS / "subset.hip")
    assert outcome.code == 0, outcome


def test_a_name_that_the_emulator_lacks_is_not_blamed_on_the_file_alone(bench):
    result = bench(TRANSPOSE.replace("    for (", "__fadd_rz(1, 2); for ("), Transpose(rows=3, cols=4))
    assert "If '__fadd_rz' is a vendor's own name" in result.reason


def test_an_adapter_passes_a_struct(bench, write):
    write("theirs.cu", "struct Args { const float* x; float* y; int r, c; };\n"
          "__global__ void __launch_bounds__(1) go(Args p) { p.y[blockIdx.x * p.r + blockIdx.y] = p.x[blockIdx.y * p.c + blockIdx.x]; }")  # fmt: skip  # noqa: E501
    adapter = """// op: transpose
        // grid: cols, rows
        // block: 1
        #define __global__ __device__
        #define __launch_bounds__(...)
        #include "theirs.cu"
        #undef __global__
        __global__ void adapter(const float* x, float* y, int rows, int cols) { go({x, y, rows, cols}); }"""
    assert bench(adapter, Transpose(rows=3, cols=4)).verdict == "pass"


@pytest.mark.parametrize(
    "code", ['asm volatile("mov.u32 %0, 1;" : "=r"(plane));', "\n#if __CUDA_ARCH__ < 700\nreturn;\n#endif\n"]
)
def test_code_that_the_cpu_does_not_run_is_never_called_wrong(bench, code):
    result = bench(TRANSPOSE.replace("    for (", f"{code} for ("), Transpose(rows=3, cols=4), wave=32)
    assert result.verdict == "unsupported"
    assert result.reason.startswith("not checked")
