"""The names in a kernel file and its header mean what their author meant."""

import re

import pytest
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.target import cpu_target
from hipdriver.ops import OPERATORS
from hipdriver.refs.dtypes import F32
from hipdriver.source.kernel import may_take
from support import ROOT, TESTS, rocm, spawn

FAULTS = TESTS / "faults" / "source"
HEADER = "// op: transpose\n// grid: cols, rows\n// block: 1\n"
SIGNATURE = "__global__ void k(const float* x, float* y, int rows, int cols)"
COPY = "y[blockIdx.x * rows + blockIdx.y] = x[blockIdx.y * cols + blockIdx.x];"
KERNEL = f"{SIGNATURE} {{ {COPY} }}\n"
RUN = "transpose --rows 3 --cols 4 -t 0 --kernel"


@pytest.mark.parametrize(
    "name",
    [
        "variable_named_cub.hip",
        "include_under_if.hip",
        "prose_in_header.hip",
        "initializer_list.hip",
        "host_literal_operator.hip",
        "torch_scalar_types.cu",
    ],
)
def test_right_kernels_as_people_write_them(cli, name, device):
    outcome = cli(RUN, FAULTS / name, "--device", device)
    assert outcome.code == 0, outcome


def test_a_constant_that_only_a_pragma_names_is_kept(write):
    body = f"#pragma unroll STEPS\nfor (int step = 0; step < 4; ++step) {COPY}"
    path = write("k.hip", f"{HEADER}constexpr int STEPS = 4;\n{SIGNATURE} {{\n{body}\n}}")
    assert spawn("inspect --arch gfx942", path, env={"ROCM_PATH": rocm()}).code == 0


# Vendors' names


def test_the_users_own_identifiers_are_not_taken_for_a_vendors(cli, write):
    own = """
    namespace wmma { __device__ int zero() { return 0; } }
    namespace short_name = wmma;
    struct hipcub { static constexpr int zero = 0; __device__ int this_cluster() const { return 0; } };
    __device__ int __pipeline_depth() { return 0; }
    __device__ int __builtin_amdgcn_mov_dpp(int value) { return value; }
    template <typename rocwmma> __device__ int through() { return rocwmma::zero; }
    """
    body = """
    int cub = wmma::zero() + short_name::zero() + hipcub{}.this_cluster() + hipcub::zero + through<hipcub>();
    auto __cvta_mine = [] { return 0; };
    int __nvvm_count = __pipeline_depth() + __builtin_amdgcn_mov_dpp(cub) + __cvta_mine();
    x += __nvvm_count;
    """
    write("k.hip", f"{HEADER}{own}{SIGNATURE} {{ {body} {COPY} }}")
    outcome = cli(RUN, "k.hip --device cpu")
    assert outcome.code == 0, outcome


@pytest.mark.parametrize(
    ("before", "body", "name"),
    [
        ("", "float cub = 0; cub::Sum()(cub, cub);", "cub"),
        ("", "using namespace cub;", "cub"),
        ("typedef cub::BlockReduce<float, 32> Reduce;", "__shared__ Reduce::TempStorage storage;", "cub"),
        ("namespace cub { struct Mine {}; }", "cub::Mine mine; cub::Sum sum;", "cub"),
        ("namespace matrix = nvcuda::wmma;", "matrix::fill_fragment(x, 0);", "nvcuda"),
        ("", "if (rows) __pipeline_commit(); else __pipeline_commit();", "__pipeline_commit"),
        ("", "auto cluster = cooperative_groups::this_cluster();", "this_cluster"),
    ],
)
def test_a_vendors_library_is_not_checked_from_its_source(cli, write, before, body, name):
    write("k.hip", f"{HEADER}{before}\n{SIGNATURE} {{ {body} {COPY} }}")
    record = cli(RUN, "k.hip --device cpu --wave 64 --format jsonl").record
    assert record["verdict"] == "unsupported"
    assert f"cannot run {name} at k.hip" in record["reason"]


# Stand-ins

STAND_INS = """// op: transpose
// types: bf16
// grid: cols, rows
// block: 1
#include <ATen/ATen.h>
C10_HOST_DEVICE int total() { int sum = 0; for (int part : {1, 2, 3}) sum += part; return sum; }
__global__ void k(const at::BFloat16* x, c10::BFloat16* y, int rows, int cols) {
    const at::Half big = 2048.0f, one = 1;
    CUDA_KERNEL_ASSERT(big + one == 2048.0f && big + 1 == 2048.0f && big + 1.0f == 2049.0f && -one < 0);
    CUDA_KERNEL_ASSERT(total() == 6 && C10_WARP_SIZE == warpSize);
#if C10_WARP_SIZE >= 32
    y[blockIdx.x * rows + blockIdx.y] = x[blockIdx.y * cols + blockIdx.x];
#endif
}
"""


def test_pytorchs_scalars_round_as_pytorchs_do(cli, write, device):
    outcome = cli(RUN, write("k.cu", STAND_INS), "--device", device)
    assert outcome.code == 0, outcome


@pytest.mark.parametrize("arch", ["gfx942", "sm_90"])
def test_the_stand_ins_compile_for_gpus(write, arch):
    path = write("k.cu", STAND_INS)
    outcome = spawn("inspect", path, "--arch", arch, env={"ROCM_PATH": rocm() if arch == "gfx942" else None})
    assert outcome.code == 0, outcome


def test_the_users_own_stand_ins_are_left_alone(cli, write):
    own = """#include <torch/extension.h>
    namespace at { using Half = float; }
    constexpr int C10_WARP_SIZE = 0;
    """
    write("k.cu", HEADER + own + f"{SIGNATURE} {{ at::Half zero = C10_WARP_SIZE; x += int(zero); {COPY} }}")
    outcome = cli(RUN, "k.cu")
    assert outcome.code == 0, outcome


# Prose and slips in the header


@pytest.mark.parametrize(
    "prose",
    [
        "shared memory is not used here",
        "shared memory unused.",
        "block size must stay at one thread",
        "requires no alignment of the rows",
        "assume the input is contiguous",
        "layout follows that of the caller",
        "launch with one block for each element",
        "types other than float are not tested",
    ],
)
def test_prose_may_begin_with_a_key(cli, write, prose):
    write("k.hip", f"{HEADER}// {prose}\n{KERNEL}")
    assert cli(RUN, "k.hip --dry-run").code == 0


@pytest.mark.parametrize(
    "slip",
    [
        "shared 4 * cols",
        "shared = 1024",
        "shared cols",
        "shared 1024 bytes for each block",
        "shared; 1024",
        "shared:: 1024",
        "shared\N{FULLWIDTH COLON}1024",
        "shared size: 1024",
        "requires cols % 4 == 0",
        "requires not rows or not cols",
        "requires that the cols % 4 == 0.",
        "types half float double",
        "layout is col",
        "assume finite-output zero-output",
        "define TILE = 16",
        "launch k",
        "repeat",
    ],
)
def test_a_mistyped_line_is_never_taken_for_prose(cli, write, slip):
    write("k.hip", f"{HEADER}// {slip}\n{KERNEL}")
    cli(RUN, "k.hip --dry-run").says(2, "k.hip:4:", "'key: value'")


# Remedies


def test_a_size_that_the_kernel_does_not_need_can_be_declared(cli):
    run = "getitem --rows 5 --width 3 --dx-rows 7 -t 0 --kernel"
    kernel = FAULTS / "embedding_without_table_size.hip"
    refused = cli(run, kernel)
    refused.says(2, "dx_rows", "assume: nonnegative-index")
    remedy = re.search(r"add '(.+?)'", refused.err)[1]
    assert cli(run, kernel, "--header", [remedy]).code == 0


def test_a_missing_include_is_not_hidden_by_an_architecture_test(cli, write):
    kernel = FAULTS / "missing_include_under_arch_if.hip"
    cli("check --device cpu", kernel).says(2, "'real_t' is not declared", "not_on_the_path.h", "-I")
    write("include/not_on_the_path.h", "typedef float real_t;")
    assert cli(RUN, kernel, "-I include --device cpu --arch gfx90a").code == 0

    body = f"x += offset(0);\n#if __gfx90a__\n{COPY}\n#endif\n"
    write("k.hip", f'{HEADER}#include "offset.h"\n{SIGNATURE} {{ {body} }}')
    cli(RUN, "k.hip --device cpu").says(2, "k.hip:5: 'offset' is not declared", "offset.h")


def test_an_unneeded_missing_include_is_not_blamed(cli, write):
    helpers = """#include <iostream>
    struct Pair { int first, second; __device__ Pair() : first(0), second(0) {} __device__ int* get() { return 0; } };
    template <typename T, class U> __device__ T zero(const U& value) { T a(0), b(0); return T(a + b); }
    #if __gfx90a__
    __device__ int only_there() { return 0; }
    #endif
    """
    body = "Pair pair; const float4* wide = 0; x += zero<int>(pair.get()) + min(only_there(), int(sqrtf(0)));"
    write("k.hip", f"{HEADER}{helpers}{SIGNATURE} {{ {body} {COPY} }}")
    assert cli(RUN, "k.hip --device cpu --format jsonl").record["verdict"] == "unsupported"


# Offsets


def test_two_pointers_can_share_the_workspace(cli, device):
    run = "softmax --outer 5 --length 9 -t 0 --format jsonl --device", device, "--kernel"
    kernel = FAULTS / "workspace_offset.hip"
    assert cli(*run, kernel).record["verdict"] == "pass"
    assert cli(*run, kernel, "--header 'bind: total = workspace + 0'").record["verdict"] == "wrong"


def test_a_size_in_an_offset_counts_as_passed(cli, write):
    header = "// op: transpose\n// grid: 1\n// block: 1\n// bind: end = x + 4 * rows * cols\n"
    write("k.hip", header + "__global__ void k(const float* x, const float* end, float* y) {}")
    assert cli(RUN, "k.hip --dry-run").code == 0


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("x = x - 4", "bind: PARAMETER = x + BYTES"),
        ("x = 4 + x", "bind: PARAMETER = x + BYTES"),
        ("x = x + y", "'y' is a buffer"),
        ("x = x + -4", "is negative"),
        ("x = x + 1", "counts bytes, and must be a multiple of 4"),
        ("x = x + 0.5 * rows", "not a whole number of bytes"),
        ("x = x + 4 / 0", "has no value"),
        ("x = x +", "an expression is missing"),
        ("x = null + 4", "null pointer"),
        ("x = rows + 4", "'x' is a pointer"),
        ("rows = x + 4", "'rows' is no pointer"),
        ("x = workspace + 4", "Add 'workspace: BYTES'"),
    ],
)
def test_a_misused_offset_is_refused(cli, write, line, phrase):
    write("k.hip", f"{HEADER}// bind: {line}\n{KERNEL}")
    cli(RUN, "k.hip --dry-run").says(2, "k.hip:4: bind:", phrase)


# An operator's own names

PLUGIN = """
import hipdriver

class Shift(hipdriver.Operator, name="shift"):
    n = hipdriver.size(20)
    {name} = hipdriver.{kind}({default})
    inputs = {{"x": ("n",)}}
    kernel = "shift.hip"
    accuracy = hipdriver.ulps(1)

    def output(self, x):
        return x.shape

    def reference(self, x):
        return x * self.{name}
"""
SHIFT = "// op: shift\n// grid: n\n// block: 1\n"


@pytest.mark.parametrize("value", ["factor", "-factor * -1", "n > 0 ? factor : 0"])
def test_a_templated_scalar_takes_the_kind_of_its_value(cli, write, value):
    write("ops.py", PLUGIN.format(name="factor", kind="number", default=0.5))
    write(
        "shift.hip",
        f"{SHIFT}// bind: scale = {value}, is_scaled = factor != 0\n"
        "template <typename T, typename Scale, typename Size, typename Flag>\n"
        "__global__ void k(const T* x, T* y, Size n, Scale scale, Flag is_scaled) {\n"
        "    y[blockIdx.x % n] = x[blockIdx.x] * scale * (is_scaled & 1);\n}",
    )
    outcome = cli("--plugin ops.py shift -t 0")
    assert outcome.code == 0, outcome


@pytest.mark.parametrize("name", ["step", "processors", "itemsize", "item_size", "Wave", "workspace"])
def test_an_operators_own_size_wins_over_our_variable(cli, write, tmp_path, name):
    write("ops.py", PLUGIN.format(name=name, kind="size", default=3))
    write("three.h", "#define THREE 3\n")
    write(
        "shift.hip",
        f"{SHIFT}// requires: {name} == 3\n// define: FACTOR = {name}\n// bind: again = {name}\n"
        '#if FACTOR == 3\n#include "three.h"\n#endif\n'
        f"__global__ void k(const float* x, float* y, int {name}, int again) {{\n"
        f"    if ({name} == THREE && again == THREE) y[blockIdx.x] = x[blockIdx.x] * FACTOR;\n}}",
    )
    outcome = cli("--plugin ops.py shift -t 0")
    assert outcome.code == 0, outcome
    assert may_take(KernelFile(tmp_path / "shift.hip"), cpu_target(), OPERATORS["shift"], F32)


def test_reading_kernel_files_knows_no_operator():
    operators = [OPERATORS[name] for name in ("gemm", "transpose", "softmax", "getitem")]
    names = {operator.op for operator in operators}
    names |= {name for operator in operators for name in operator.from_fields({}).scalars()}
    # These are English words, or keys of the header, as well.
    names -= {"width", "length", "outer", "inner", "algorithm", "activation", "n"}
    for path in (ROOT / "driver" / "source").glob("*.py"):
        assert names.isdisjoint(re.findall(r"\w+", path.read_text())), path
