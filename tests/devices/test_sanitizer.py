"""What the CPU back end sees, and the right code that it must not accuse."""

import re

import pytest
from hipdriver.ops.gemm import Gemm
from hipdriver.ops.getitem import Getitem
from hipdriver.ops.transpose import Transpose
from hipdriver.refs.dtypes import BF16, F16, F32, F64, I64
from support import TESTS, edited

COPY = """// op: transpose
// requires: rows == 1
// grid: 2
// block: 128
// shared: 64
__global__ void copy(const float* x, float* y, int cols) {
    __shared__ float s[128];
    extern __shared__ char dynamic[];
    int t = threadIdx.x, id = blockIdx.x * 128 + t;
    float v = x[id];
    BODY
    y[id] = v;
}"""
ROW = Transpose(rows=1, cols=256)


@pytest.mark.parametrize(
    ("body", "verdict", "phrase"),
    [
        ("s[t] = v; v = s[t ^ 64];", "race", "shared array 's'"),
        ("y[t] = v;", "race", "nothing orders two blocks"),
        ("s[t + 1] = v;", "fault", "past the end of the shared array 's'"),
        ("dynamic[64] = 1;", "fault", "past the end of dynamic shared memory"),
        ("char c = ((const char*)x)[4 * cols];", "fault", "a read of 1 byte just past the end of x"),
        ("char c = ((const char*)x)[-1];", "fault", "1 byte before the start of x"),
        ("float4 w = *(const float4*)(x + 1);", "fault", "misaligned"),
        ("((float*)x)[id] = v;", "fault", "which is an input"),
        ("v += 0 * s[t];", "wrong", "shared memory that was never written"),
        ("assert(t != 77);", "fault", "assert"),
        ("if (t % 2) __syncthreads(); else __syncthreads();", "fault", "different barriers"),
        ("__shfl_xor_sync(0xffff, v, 1);", "fault", "a mask that leaves it out"),
        ("if (t % 32) v += __shfl_sync(~1u, 0.0f, 0);", "wrong", "a lane that takes no part"),
    ],
)
def test_findings_name_the_line(bench, body, verdict, phrase):
    result = bench(COPY.replace("BODY", body), ROW, wave=32, sanitize=True, data=("positions",))
    assert (result.verdict, phrase in result.reason) == (verdict, True), result.reason
    assert re.search(r"k0\.hip:1[12]\b", " ".join(result.details))
    assert verdict == "wrong" or "thread" in result.details[0]


@pytest.mark.parametrize(
    "body",
    ["if (t < 64) __syncthreads(); else __syncthreads();", "if (t % 32) __shfl_sync(~1u, v, 0);"],
    ids=["whole waves at different barriers", "a value from an absent lane that is discarded"],
)
def test_what_does_no_harm_passes(bench, body):
    assert bench(COPY.replace("BODY", body), ROW, wave=32, sanitize=True).verdict == "pass"


ONE_BLOCK_A_ROW = """// op: getitem
// assume: nonnegative-index
// grid: rows
// block: width
__global__ void scatter(const float* dy, const long long* index, float* dx, int width, int dx_rows) {
    float v = dy[blockIdx.x * width + threadIdx.x], *sum = dx + index[blockIdx.x] * width + threadIdx.x;
    auto swap = [sum](int old, float next) { return atomicCAS((int*)sum, old, __float_as_int(next)); };
    BODY
}"""
RETRY = "int old = *(int*)sum, tried; float next = __int_as_float(old) + v; do tried = old; "


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (RETRY + "while ((old = swap(tried, __int_as_float(tried) + v)) != tried);", "pass"),
        (RETRY + "while ((old = swap(tried, next)) != tried);", "wrong"),
        (RETRY + "while (swap(tried, next), false);", "wrong"),
        ("atomicAdd_system(sum, v);", "pass"),
        ("atomicAdd_block(sum, v);", "race"),
        ("__hip_atomic_fetch_add(sum, v, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);", "race"),
    ],
    ids=["retried", "sum not renewed", "not retried", "system scope", "block scope", "workgroup scope"],
)
def test_blocks_contend_although_they_run_in_turn(bench, body, verdict):
    problem = Getitem(dtype=F32, index_dtype=I64, rows=6, width=3, dx_rows=2)
    assert bench(ONE_BLOCK_A_ROW.replace("BODY", body), problem, sanitize=True).verdict == verdict


def test_launch_bounds_hold_as_on_a_gpu(bench):
    bounded = COPY.replace("BODY", "").replace(
        "__global__", "constexpr int N = MOST; __global__ __launch_bounds__(N * 2, 1)"
    )
    assert bench(bounded.replace("MOST", "64"), ROW).verdict == "pass"
    assert bench(bounded.replace("MOST", "32"), ROW).reason.endswith("__launch_bounds__ allow 64")


@pytest.mark.parametrize("wave", [32, 64])
def test_the_wave_size_is_the_one_asked_for(bench, wave):
    text = COPY.replace("BODY", "if (__popcll(__ballot(1)) != 32) v = 0;")
    assert bench(text, ROW, wave=wave).verdict == ("pass" if wave == 32 else "wrong")


GEMM, SCATTER = Gemm(m=9, n=5, k=70), Getitem(dtype=F16, index_dtype=I64, rows=40, width=3, dx_rows=5)
STORE = "halves[blockIdx.y * 32 + threadIdx.x] = sum;"


@pytest.mark.parametrize(
    ("name", "problem", "slip"),
    [
        ("gemm_volatile_tail", GEMM, ("volatile float*", "float*")),
        ("gemm_last_block_sums", GEMM, ("__threadfence();", "")),
        ("gemm_last_block_sums", GEMM, ("__threadfence();", "__threadfence_block();")),
        ("gemm_last_block_sums", GEMM, (f"{STORE}\n    __threadfence();", f"__threadfence(); {STORE}")),
        ("gemm_unset_discarded", Gemm(dtype=F16, m=9, n=5, k=11), ("min(8, k - step)", "8")),
        ("getitem_half_swap", SCATTER, ("seen != expected", "false")),
        (
            "transpose_clamped",
            Transpose(dtype=F64, rows=5, cols=9),
            ("y[col * rows + row] =", "y[col * rows + row] = 1; y[col * rows + row] ="),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_right_patterns_raise_no_alarm_and_their_slips_do(bench, name, problem, slip):
    path = TESTS / "methods" / f"{name}.hip"
    result = bench(path.read_text(), problem, sanitize=True, data=("all",))
    assert result.verdict == "pass", result.reason
    assert bench(edited(path, *slip), problem, sanitize=True).verdict.blames_kernel


def test_a_thread_may_spin_on_another_wave(bench):
    body = "int* f = (int*)s; if (t == 0) *f = 0; __syncthreads();"
    body += "if (t == 127) atomicExch(f, 1); while (!atomicAdd(f, 0));"
    assert bench(COPY.replace("BODY", body), ROW, sanitize=True).verdict == "pass"


def test_a_kernel_that_scribbles_cannot_spoil_a_later_case(bench):
    scribble = "for (long i = -100000; i < 100000; ++i) ((volatile long*)&v)[i] = 0x4141414141414141;"
    assert bench(COPY.replace("BODY", scribble), ROW).verdict == "fault"
    assert bench(COPY.replace("BODY", ""), ROW).verdict == "pass"


def test_data_that_proves_nothing_is_no_pass(bench):
    text = (TESTS / "corpus" / "getitem_bf16_does_nothing.hip").read_text()
    result = bench(text, Getitem(dtype=BF16, rows=2000, width=4, dx_rows=1), data=("random",))
    assert (result.verdict, result.exit) == ("unverified", 3)


def test_an_unset_local_variable_is_named(bench):
    result = bench(COPY.replace("BODY", "float extra[2]; v += extra[t % 2];"), ROW, sanitize=True)
    assert (result.verdict, "a local variable that was never set" in result.reason) == ("wrong", True)
    assert re.search(r"'extra' at .*k0\.hip:11", result.details[0])


@pytest.mark.parametrize(
    "body",
    ["float unused; v += 1;", "static int launches; if (id == 0 && launches++) v += 1;"],
    ids=["one that is never read", "a global variable instead"],
)
def test_no_unset_local_variable_is_blamed_without_evidence(bench, body):
    result = bench(COPY.replace("BODY", body), ROW, sanitize=True, data=("all",))
    assert (result.verdict, "never set" in result.reason) == ("wrong", False)


@pytest.mark.parametrize(
    ("loop", "phrase"),
    [
        ("s[t] = v + i; __syncthreads(); float w = s[t ^ 64];", "between one iteration of a loop and the next"),
        ("s[t] = v + i; __syncthreads(); float w = s[i > 1 ? t ^ 64 : t];", "between one iteration of a loop and the"),
        ("s[t] = v + i; float w = s[t ^ 64]; __syncthreads();", "no barrier between them"),
        ("s[t] = v + i; float w = s[i ? t ^ 64 : t]; __syncthreads();", "no barrier between them"),
    ],
    ids=["across iterations", "across later iterations", "within one", "within a later one"],
)
def test_a_race_says_whether_it_is_across_iterations(bench, loop, phrase):
    result = bench(COPY.replace("BODY", f"for (int i = 0; i < 4; ++i) {{ {loop} }}"), ROW, sanitize=True)
    assert (result.verdict, phrase in result.reason) == ("race", True), result.reason


@pytest.mark.parametrize(
    ("arch", "wait", "verdict"),
    [
        ("gfx942", "", "race"),
        ("gfx942", "__builtin_amdgcn_s_waitcnt(0x0f70);", "race"),  # It waits for global memory alone.
        ("gfx942", '__builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");', "race"),
        ("gfx942", "__builtin_amdgcn_s_waitcnt(0xc07f);", "pass"),
        ("gfx942", '__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");', "pass"),
        ("gfx942", "__syncthreads();", "pass"),
        ("gfx908", "", "pass"),
    ],
)
def test_a_bare_barrier_does_not_wait_for_shared_memory(bench, arch, wait, verdict):
    body = (
        f"s[t] = v; {wait} __builtin_amdgcn_s_barrier(); float w = s[t ^ 64]; __builtin_amdgcn_s_barrier(); s[t] = w;"
    )
    assert bench(COPY.replace("BODY", body), ROW, arch=arch, sanitize=True).verdict == verdict


def uses_shared(name, floats):
    return f"__shared__ float {name}[{floats}]; {name}[t] = v; __syncthreads(); v = {name}[id % 128];"


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (uses_shared("big", 20000), 2),
        (uses_shared("big", 16384), 3),  # The header's 64 dynamic bytes are too many.
        (uses_shared("big", 16368), 0),
        (uses_shared("one", 10000) + f"if (sizeof v == 8) {{ {uses_shared('other', 10000)} }}", 0),
    ],
    ids=["static", "static and dynamic", "exactly the limit", "an array in dead code"],
)
def test_shared_memory_is_limited_as_on_the_gpu(bench, body, code):
    result = bench(COPY.replace("BODY", body), ROW, arch="gfx942", sanitize=True)
    assert (result.exit, "shared memory" in result.reason) == (code, code != 0), result.reason


def test_filling_local_variables_spares_a_struct_with_padding_after_an_array(bench):
    kernel = """// op: transpose
        // grid: cols, rows
        // block: 1
        struct Axis { int size, step, unused[4]; };
        struct View { const float* data; Axis axes[3]; int offset; };
        __global__ void k(const float* x, float* y, int rows, int cols) {
            const View view{x, {{rows, cols, {1, 2, 3, 4}}, {cols, 1, {1, 2, 3, 4}}, {1, 1, {1, 2, 3, 4}}}, 0};
            y[blockIdx.x * rows + blockIdx.y] = view.data[blockIdx.y * view.axes[0].step + blockIdx.x];
        }"""
    result = bench(kernel, Transpose(rows=3, cols=4), sanitize=True)
    assert result.verdict == "pass", result.reason
