"""How a kernel says which scales, bias and activation it has; and the built-in kernels that take them all."""

import json
import shlex

import pytest
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.target import cpu_target
from hipdriver.engine.search.battery import Battery
from hipdriver.engine.search.lineup import smallest_problem
from hipdriver.ops.gemm import Gemm
from hipdriver.ops.gemm.fusion import ACTIVATIONS, SCALE_KINDS
from hipdriver.refs.dtypes import BF16, E4M3, E5M2, F16, F32
from hipdriver.subjects.finding import open_subject, solution_file
from support import CORPUS, edited

KERNELS = CORPUS / "gemm"
ROWWISE = KERNELS / "gemm_fp8_rowwise.hip"
RUN = "gemm -m 5 -n 6 -k 7 -t 0 --device cpu --format jsonl"
SWITCHED = """// op: gemm
// types: f16
// grid: m, n
// block: 1
__global__ void k(const __half* a, const __half* b, __half* c, const float* bias, bool has_bias, int n, int k) {
    float sum = has_bias ? bias[blockIdx.y] : 0;
    for (int i = 0; i < k; ++i) sum += float(a[blockIdx.x * k + i]) * float(b[i * n + blockIdx.y]);
    c[blockIdx.x * n + blockIdx.y] = sum;
}"""


def forms_of(path):
    return open_subject(KernelFile(path), Gemm, cpu_target()).forms()


def test_pointers_and_header_lines_settle_the_problem():
    (form,) = forms_of(KERNELS / "gemm_fp8_result.hip")
    assert Gemm(**form).form_text() == "gemm e4m3*e5m2->e4m3 scale_a=tensor scale_b=tensor bias=f32 gelu_tanh scale_d"
    assert [Gemm(**form).bias_type for form in forms_of(KERNELS / "gemm_bias_gelu.hip")] == [F16, F32]


def test_a_kernel_with_a_switch_is_tried_both_ways_and_repeats_both(cli, write):
    path = write("k.hip", SWITCHED)
    assert [Gemm(**form).bias for form in forms_of(path)] == [None, True]
    records = cli(RUN, "--kernel k.hip --bias 0,1 --bias-dtype f32").records
    assert [(each["verdict"], each["problem"].get("bias")) for each in records] == [("pass", None), ("pass", True)]
    for record in records:
        assert cli(shlex.split(record["repro"])[1:], "--dry-run --format jsonl").record["id"] == record["id"]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--scale-a tensor", "scale_a is tensor, and it takes only vector"),
        ("--bias 0", "bias is none, and it takes only one"),
        ("--bias-dtype f32", "bias_dtype is f32, and it takes only bf16"),
        ("--activation relu", "activation is relu, and it takes only none"),
        ("--dtype e4m3 --b-dtype e5m2", "b_dtype is e5m2, and it takes only e4m3"),
    ],
)
def test_a_kernel_never_runs_another_problem_than_its_own(cli, flags, reason):
    record = cli(RUN, "--dry-run --kernel", ROWWISE, flags).record
    assert (record["verdict"], record["reason"]) == ("unsupported", reason)


def test_a_logged_line_without_a_bias_gets_none(cli, write):
    write("run.log", "hipblaslt-bench -m 3 -n 4 -k 5 --c_equal_d\nMIOpenDriver gemmfp16 -m 3 -n 4 -k 6\n")
    outcome = cli("sweep run.log --dry-run --device cpu --format jsonl --kernel", KERNELS / "gemm_bias_gelu.hip")
    assert outcome.verdicts == ["unsupported"] * 2


def test_hipblaslt_lines_run_and_say_what_f8_was_taken_for(cli, write, tmp_path):
    types = "--a_type f8_r --b_type bf8_r --c_type bf16_r --d_type bf16_r"
    write(
        "run.log", f"hipblaslt-bench -m 9 -n 4 -k 5 {types} --scaleA 2 --scaleB 1 --bias_vector --activation_type gelu"
    )
    outcome = cli("sweep run.log -t 0 --device cpu --output r.jsonl --output r.csv")
    assert outcome.code == 0, outcome
    assert "f8_r is taken for e4m3" in " ".join((outcome.out + outcome.err).split())
    record = json.loads((tmp_path / "r.jsonl").read_text())
    assert record["verdict"] == "pass"
    assert cli("sweep r.csv --dry-run --device cpu --format jsonl").record["id"] == record["id"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dtype f32 --b-dtype e4m3", "does not go with"),
        ("--dtype i8 --bias", "need real floating-point types"),
        ("--dtype e4m3 --out-dtype e4m3fnuz", "must be bf16, f16, f32, e4m3 or e5m2"),
        ("--bias --bias-dtype f64", "cannot be f64"),
        ("--scale-a row", "is not one of"),
    ],
)
def test_problems_that_make_no_sense(cli, flags, message):
    cli("gemm --dry-run", flags).says(2, message)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scales: vector block tile", "one word for A and then one for B"),
        ("scales: none vector", "says that there is none"),
        ("activation: gleu", "Did you mean 'gelu'?"),
    ],
)
def test_headers_that_make_no_sense(cli, line, message):
    cli("gemm --dry-run --device cpu --kernel", ROWWISE, ["--header", line]).says(2, message)


def test_a_forgotten_activation_line_is_the_first_advice_to_try(write):
    path = write("k.hip", edited(KERNELS / "gemm_bias_gelu.hip", "// activation: gelu\n", ""))
    subject = open_subject(KernelFile(path), Gemm, cpu_target())
    lines = [each.line for each in subject.possible_declarations(Gemm(**subject.forms()[0]))]
    assert lines[:4] == [f"activation: {word}" for word in ACTIVATIONS[1:]]
    assert subject.with_declaration(lines[1]).forms()[0]["activation"] == "gelu"


def test_a_plain_problem_keeps_its_record_and_its_solutions(cli):
    record = cli(RUN, "--dry-run --scale-a none --bias 0 --activation none --b-dtype f32").record
    assert record == cli(RUN, "--dry-run").record
    assert not {"activation", "fused", "has_bias", "scaling_a", "bias"} & record["problem"].keys()


def test_the_battery_varies_every_switch():
    subject = open_subject(solution_file(Gemm, "gemm_fused_plain"), Gemm, cpu_target())
    battery = Battery(subject, smallest_problem(subject, {"dtype": E4M3}), seed=0)
    probes = list(battery.base.aimed_probes(battery.tiles, strict=False))[::4]
    problems = [problem for probe in probes if (problem := battery.problem(probe))]
    for name in ("scale_a", "scale_b"):
        assert {getattr(each, name) or "none" for each in problems} == set(SCALE_KINDS)
        assert any(getattr(each, name) == "block" and each.k > 256 for each in problems)
    assert {each.activation or "none" for each in problems} == set(ACTIVATIONS)
    assert {each.type_of("b") for each in problems} == {E4M3, E5M2}
    assert {each.bias_type for each in problems} == {BF16, F32}


def test_short_sums_are_allowed_only_to_kernels_that_use_the_units(cli, device):
    target = "--device cpu --arch sm_90" if device == "cpu" else "--device gpu"
    problem = "gemm --dtype e4m3 -m 70 -n 24 -k 144 --trans-b T --scale-a block --bias -t 0 --format jsonl"
    records = cli(problem, target, "--solution gemm_fp8_wgmma --solution gemm_fused_plain").records
    if device == "gpu" and records[0]["verdict"] == "unsupported":
        pytest.skip("it is for Hopper")
    assert [(each["verdict"], each["compute"]) for each in records] == [("pass", "fp8-promoted"), ("pass", "f32")]


@pytest.mark.parametrize(
    "problem",
    [
        "--dtype e4m3 --b-dtype e5m2 --scale-a vector,tile --scale-b block --layout row,col --trans-b T",
        "--dtype bf16 --b-dtype e4m3fnuz --out-dtype e4m3fnuz --scale-b tile --scale-d --bias --activation silu -B 2",
    ],
)
def test_built_in_kernels(cli, problem, device):
    outcome = cli("gemm -m 130 -n 9 -k 144 --batch 2", problem, "--solution all -t 0 --format jsonl --device", device)
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"})


def test_the_mfma_kernel_under_the_sanitizer(cli):
    problem = "gemm --dtype e4m3fnuz --b-dtype e5m2fnuz -m 131 -n 21 -k 145 --trans-a N,T --scale-a block --bias -B 2"
    outcome = cli(problem, "--scale-b tile --device cpu --arch gfx942 --sanitize --format jsonl")
    assert {(each["kernel"], each["verdict"]) for each in outcome.records} == {("gemm_fp8_mfma", "pass")}
