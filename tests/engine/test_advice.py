"""Advice and Reproduce lines are claims, and these tests try them."""

import shlex

import pytest
from support import EXAMPLES, TESTS

BATTERY = TESTS / "faults" / "battery"
CHECK = "check --device cpu --wave 64 --format jsonl"

GELU = """import hipdriver

class Gelu(hipdriver.Operator, name="gelu"):
    n = hipdriver.size(100)
    types = ("f16",)

    def reference(self, x):
        return x / 2 * (1 + hipdriver.erf(x / 2**0.5))
"""
TANH_GELU = """// op: gelu
// grid: n
// block: 1
__global__ void k(const __half* x, __half* y) {
    float v = x[blockIdx.x];
    y[blockIdx.x] = v / 2 * (1 + tanhf(0.79788456f * (v + 0.044715f * v * v * v)));
}
"""
RMSNORM = """// op: rmsnorm
// grid: rows
// block: 1
__global__ void k(const __half* x, const __half* weight, __half* y, int cols, float eps) {{
    x += (long)blockIdx.x * cols, y += (long)blockIdx.x * cols;
    float sum = 0;
    for (int i = 0; i < cols; i++) sum += float(x[i]) * float(x[i]);
    for (int i = 0; i < cols; i++) y[i] = float(x[i]) * float(weight[i]) / ({divisor});
}}
"""
GEMM = """// op: gemm
// grid: n, m
// block: 1
__global__ void k(const {element}* a, const {element}* b, {element}* c, int n, int k) {{
    {element} sum = 0;
    for (int i = 0; i < k; i++) sum += {operand}(a[(long)blockIdx.y * k + i]) * {operand}(b[(long)i * n + blockIdx.x]);
    c[(long)blockIdx.y * n + blockIdx.x] = sum;
}}
"""
TF32 = "__device__ float cut(float x) { return __uint_as_float(__float_as_uint(x) & 0xffffe000); }\n__global__"


def advice(record):
    return "".join(record["reason"].partition("With '")[1:])


def run_again(cli, record):
    return cli(shlex.split(record["repro"])[1:], "--format jsonl").record


@pytest.mark.long
def test_a_restriction_that_the_failing_case_meets_is_not_advised(cli):
    record = cli(CHECK, BATTERY / "gemm_long_k_vector_wrong.hip").record
    assert record["verdict"] == "fault"
    assert "'requires: lda % 4 == 0'" in advice(record)
    assert "gives up every problem whose lda is not a multiple of 4" in advice(record)


@pytest.mark.long
def test_an_unset_local_is_named_and_gets_no_advice(cli):
    record = cli(CHECK, BATTERY / "gemm_unset_accumulator_wrong.hip").record
    assert record["verdict"] == "wrong"
    assert "never set" in record["reason"]
    assert "'sums'" in record["details"][0]
    assert not advice(record)


def test_a_misplaced_epsilon_is_not_excused_as_rounding(cli, write):
    kernel = write("k.hip", RMSNORM.format(divisor="sqrtf(sum / cols) + eps"))
    record = cli("--plugin", EXAMPLES / "rmsnorm.py", CHECK, kernel).record
    assert (record["verdict"], advice(record)) == ("wrong", "")


def test_an_approximate_formula_is_not_excused_as_rounding(cli, write):
    record = cli("--plugin", write("p.py", GELU), CHECK, write("k.hip", TANH_GELU)).record
    assert (record["verdict"], advice(record)) == ("wrong", "")
    assert cli(shlex.split(record["repro"])[1:], "--header 'compute: f16'").code == 0  # That line would hide it.


@pytest.mark.parametrize(
    ("kernel", "line"),
    [
        (GEMM.format(element="__half", operand=""), "compute: f16"),
        (GEMM.format(element="float", operand="cut").replace("__global__", TF32), "compute: tf32"),
    ],
    ids=["f16 sums", "tf32 operands"],
)
def test_real_rounding_gets_its_line_and_what_that_gives_up(cli, write, kernel, line):
    record = cli(CHECK, write("k.hip", kernel)).record
    assert f"'{line}'" in advice(record)
    assert "gives up the accuracy of f32" in advice(record)
    assert cli(shlex.split(record["repro"])[1:], ["--header", line]).code == 0


@pytest.mark.parametrize(("largest", "line"), [("0", "algorithm: fast"), ("fmaxf(most, 0)", "")])
def test_only_a_softmax_with_no_maximum_is_advised_to_be_fast(cli, write, largest, line):
    kernel = f"""// op: softmax
        // grid: outer
        // block: 1
        __global__ void k(const float* x, float* y, int length) {{
            x += (long)blockIdx.x * length, y += (long)blockIdx.x * length;
            float most = -INFINITY, sum = 0;
            for (int i = 0; i < length; i++) most = fmaxf(most, x[i]);
            most = {largest};
            for (int i = 0; i < length; i++) sum += expf(x[i] - most);
            for (int i = 0; i < length; i++) y[i] = expf(x[i] - most) / sum;
        }}"""
    record = cli(CHECK, write("k.hip", kernel)).record
    assert record["verdict"] == "wrong"
    assert line in advice(record) if line else not advice(record)


def test_a_failure_that_needs_an_earlier_launch_is_reproduced_with_one(cli):
    record = cli(CHECK, BATTERY / "gemm_stale_ticket_wrong.hip").record
    assert "earlier launch" in " ".join(record["details"])
    assert run_again(cli, record)["verdict"] == record["verdict"] == "wrong"


@pytest.mark.long
def test_two_assumptions_are_advised_together(cli):
    record = cli(CHECK, BATTERY / "two_assumptions.hip").record
    line = advice(record).split("'")[1]
    assert line == "assume: zero-output nonnegative-index"
    assert cli(CHECK, BATTERY / "two_assumptions.hip", ["--header", line]).code == 0
