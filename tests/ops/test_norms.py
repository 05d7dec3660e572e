"""The norms as operators: their built-in kernels, and how they meet a user's."""

import pytest
from hipdriver.ops.norms import BatchNorm, RmsNorm
from support import CORPUS, EXAMPLES, ROOT, TESTS, edited

SOLUTIONS = sorted(path.stem for path in ROOT.glob("kernels/norms/*.hip"))
INFERENCE = TESTS / "inference"

CORNERS = {
    "rmsnorm -F 1 --dtype bf16 --rows 0,3 --cols 37,4099 --with-residual --inplace": "rmsnorm_rows rmsnorm_plain",
    "rmsnorm -F 2 --dtype f16 --rows 300 --cols 72 --affine 0,1": "rmsnorm_backward_rows rmsnorm_backward_plain",
    "layernorm -F 1 --rows 5 --cols 8,1100 --with-x2 0,1 --affine 0,1 --strict": "layernorm_rows layernorm_plain",
    "layernorm -F 2 --dtype bf16 --gradient-dtype f32 --rows 0,70 --cols 1029": (
        "layernorm_backward_rows layernorm_backward_plain"
    ),
    "groupnorm --dtype f16 -n 2 -c 12 --groups 1,4 --spatial 40 --strict": (
        "groupnorm_rows groupnorm_sliced groupnorm_plain"
    ),
    "bnorm --direction forward --algorithm training,inference --dtype f16 -n 90 -c 3 --spatial 49 --running 0,1": (
        "bnorm_rows bnorm_sliced bnorm_inference bnorm_plain"
    ),
    "bnorm --direction backward --layout nchw,nhwc -n 3 -c 132 --spatial 50 --saved 0,1 --strict": (
        "bnorm_backward_rows bnorm_backward_sliced bnorm_backward_plain"
    ),
}
"""Problems at the edges of what the solutions take, with the solutions that they reach."""


@pytest.mark.parametrize("problem", CORNERS)
def test_corners_on_every_solution(cli, problem, device):
    outcome = cli(problem, "--solution all -t 0 --format jsonl --device", device)
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"}), outcome
    assert {record["kernel"] for record in outcome.records} == set(CORNERS[problem].split())


def test_the_corners_reach_every_solution():
    assert sorted(" ".join(CORNERS.values()).split()) == SOLUTIONS


@pytest.mark.slow
@pytest.mark.parametrize("name", SOLUTIONS)
def test_every_solution_passes_the_strict_check(cli, name, device):
    outcome = cli("check --strict --format jsonl --solution", name, "--device", device)
    assert outcome.code == 0, outcome.records[-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "flags", "verdict"),
    [
        ("rmsnorm.hip", "", "pass"),
        ("rmsnorm_hf_rounding.hip", "", "pass"),
        ("rmsnorm_bug_eps_outside.hip", "", "wrong"),
        ("rmsnorm_bug_square_in_half.hip", "", "wrong"),
        ("fused_add_rmsnorm.hip", "--header 'op: rmsnorm'", "pass"),
        ("fused_add_rmsnorm_bug_residual_not_stored.hip", "--header 'op: rmsnorm'", "wrong"),
        ("layernorm.hip", "--strict", "pass"),
        ("layernorm_bug_saves_variance.hip", "", "wrong"),
        ("layernorm_bug_one_pass_variance.hip", "", "pass"),
        ("layernorm_bug_one_pass_variance.hip", "--strict", "wrong"),
    ],
)
def test_kernels_of_language_models_need_no_plugin(cli, file, flags, verdict):
    assert set(cli("check --device cpu --dtype f16 --format jsonl", INFERENCE / file, flags).verdicts) == {verdict}


def test_a_plugin_of_the_same_name_wins(cli):
    flags = "rmsnorm --dry-run --device cpu --format jsonl"
    assert [record["kernel"] for record in cli(flags).records] == ["rmsnorm_rows", "rmsnorm_backward_rows"]
    assert "direction" not in cli("--plugin", EXAMPLES / "rmsnorm.py", flags).record["problem"]


@pytest.mark.parametrize(
    ("parameters", "types"),
    [
        ("const T* gamma, const T* x", ["f16"]),
        ("const float* weight, const T* x", ["f32"]),
        ("const W* weight, const T* x", ["f16", "f32"]),
    ],
)
def test_a_weight_has_the_type_of_its_pointer(cli, write, parameters, types):
    template = "typename T, typename W" if "W*" in parameters else "typename T"
    header = "// op: rmsnorm\n// types: f16\n// grid: rows\n// block: 1\n"
    kernel = write("k.hip", f"{header}template <{template}> __global__ void k({parameters}, T* y, int cols) {{}}")
    records = cli("rmsnorm --weight-dtype f16,f32 --dry-run --device cpu --format jsonl --kernel", kernel).records
    taken = [record["problem"].get("weight_dtype", "f16") for record in records if record["verdict"] != "unsupported"]
    assert taken == types


def test_a_kernel_gets_one_buffer_for_x_and_y_only_if_it_takes_the_switch(cli):
    kernel = CORPUS / "rmsnorm" / "rmsnorm_block.hip"
    assert cli("rmsnorm --inplace --dry-run --device cpu --format jsonl --kernel", kernel).verdicts == ["unsupported"]


@pytest.mark.slow
def test_atomics_into_a_gradient_are_told_to_assume_zeros(cli, write):
    text = edited(CORPUS / "rmsnorm" / "rmsnorm_backward_atomic.hip", "// assume: zero-output\n", "")
    outcome = cli("check --device cpu --dtype f32", write("k.hip", text))
    assert outcome.code == 1
    assert "'assume: zero-output'" in " ".join(outcome.out.split())


def test_a_step_of_a_chain_takes_its_weights_and_no_other_optional_input(cli):
    shapes = "--shape 2x4x6 --shape 6 --shape 4 --shape 4"
    outcome = cli("chain", shapes, "--dtype f16 --device cpu --format jsonl rmsnorm bnorm")
    assert outcome.verdicts == ["pass", "pass"]
    cli("chain --shape 4x6 --shape 6 rmsnorm:with_residual=1").says(2, "as a step, rmsnorm has with_residual=0")


def test_only_the_tensors_that_a_problem_has_count_in_its_bytes():
    plain, fused = (RmsNorm(rows=10, cols=100, with_residual=each).cost().bytes for each in (False, True))
    assert (plain, fused - plain) == (4 * (2 * 1000 + 100 + 10), 4 * 2 * 1000)


def test_a_switch_that_a_form_has_no_use_for_is_not_shown():
    assert str(BatchNorm(direction="backward")) == "bnorm f32 backward training nchw n=8 c=16 spatial=196"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rmsnorm --eps -1", "eps is added to a variance"),
        ("layernorm --cols 0", "cols > 0"),
        ("groupnorm -c 7 --groups 2", "c % groups == 0"),
        ("bnorm --momentum 2", "momentum is a share"),
    ],
)
def test_bad_input_is_named(cli, command, message):
    cli(command, "--device cpu").says(2, message)
