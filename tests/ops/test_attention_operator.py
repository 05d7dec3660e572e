"""The operator attention: its problems, its battery and its built-in kernels."""

import pytest
from hipdriver.ops.attention import Attention
from hipdriver.refs.attention import keys_seen
from support import CORPUS, ROOT, TESTS

SOLUTIONS = [path.stem for path in sorted(ROOT.glob("kernels/attention/*.hip"))]
FOR_NVIDIA = {"attention_mma", "attention_mma_split", "attention_wgmma"}
CORNERS = [
    "--batch 2 --heads 6 --kv-heads 2 --seq-q 45 --seq-k 20,133 --head-dim 40 --causal",
    "--batch 1 --heads 2 --kv-heads 1 --seq-q 1,34 --seq-k 600 --head-dim 8 --layout bhsd",
    "--batch 1 --heads 2 --seq-q 0,3 --seq-k 0,9 --head-dim 13 --scale -0.5",
]
CAUSAL = "--header 'requires: causal == 1'"


def test_a_kernel_for_the_operator_is_one_of_its_solutions():
    assert sorted(path.stem for path in Attention.kernel_paths) == SOLUTIONS


@pytest.mark.parametrize("problem", CORNERS)
def test_corners_on_every_solution(cli, problem, device):
    target = "--arch gfx942" if device == "cpu" else "--device gpu"
    outcome = cli("attention --solution all -t 0 --format jsonl", problem, target)
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"}), outcome
    ran = {record["kernel"] for record in outcome.records}
    assert device == "gpu" or ran == set(SOLUTIONS) - FOR_NVIDIA


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("attention_wgmma", "--heads 3 --seq-q 260 --seq-k 270"),  # Each of four blocks takes several strips.
        ("attention_mma_split", "--heads 6 --seq-q 3 --seq-k 520"),
    ],
)
@pytest.mark.long
def test_nvidias_kernels_under_the_sanitizer(cli, name, problem):
    flags = "--batch 1 --kv-heads 1 --causal --data sparse --device cpu --arch sm_90 --sanitize --format jsonl"
    assert cli("attention --solution", name, problem, flags).verdicts == ["pass"]


@pytest.mark.gpu
@pytest.mark.parametrize("causal", [0, 1])
def test_more_strips_than_processors(cli, causal):
    problem = "attention --batch 5 --heads 20 --kv-heads 4 --seq-q 600 --seq-k 300,700 --head-dim 64,128,256"
    outcome = cli(problem, "--dtype bf16 --device gpu -t 0 --format jsonl --causal", str(causal))
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"}), outcome


@pytest.mark.slow
@pytest.mark.parametrize("name", SOLUTIONS)
def test_every_solution_passes_the_strict_check(cli, name, device):
    target = f"--device {device}"
    if name == "attention_mfma" or (name in FOR_NVIDIA and device == "cpu"):
        target = f"--device cpu --arch {'sm_90' if name in FOR_NVIDIA else 'gfx942'}"
    outcome = cli("check --strict --format jsonl --solution", name, target)
    if name in FOR_NVIDIA and set(outcome.verdicts) == {"unsupported"}:
        pytest.skip("it is for another architecture")
    assert outcome.code == 0, outcome.records[-1]


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("flash_attn", "pass"),
        pytest.param("flash_attn_bug_gqa_modulo", "wrong", marks=pytest.mark.slow),  # The corpus has the same slips.
        pytest.param("flash_attn_bug_missing_barrier", "race", marks=pytest.mark.slow),
    ],
)
@pytest.mark.long
def test_an_inference_kernel_needs_no_plugin(cli, name, verdict, device):
    target = "--device cpu --wave 64" if device == "cpu" else "--device gpu"
    outcome = cli("check --dtype bf16 --format jsonl", TESTS / "inference" / f"{name}.hip", CAUSAL, target)
    assert outcome.verdicts == [verdict], outcome


@pytest.mark.long
def test_the_sanitizer_reaches_a_third_long_tile_at_a_head_dim_of_128(cli, write):
    source = (CORPUS / "attention" / "attention_flash.hip").read_text()
    source = source.replace("KEYS = 32", "KEYS = 128").replace("__shared__ float", "__shared__ T")
    source = source.replace("__syncthreads();  //", "if (first != KEYS) __syncthreads();  //")
    flags = "--header 'requires: head_dim == 128' --dtype f16 --device cpu --wave 64 --format jsonl"
    record = cli("check", write("late_race.hip", source), flags).record
    assert (record["verdict"], record["problem"]["seq_k"]) == ("race", 257)


@pytest.mark.parametrize(
    ("path", "line"),
    [(TESTS / "inference" / "flash_attn.hip", "requires: causal == 1"), ("unfused.hip", "layout: bhsd")],
)
def test_a_forgotten_header_line_is_suggested(cli, write, path, line):
    write("unfused.hip", (CORPUS / "attention" / "attention_unfused.hip").read_text().replace("// layout: bhsd\n", ""))
    flags = "--heads 2 --seq-q 3 --seq-k 5 --dtype bf16 --device cpu --wave 64 -t 0 --format jsonl"
    outcome = cli("attention --kernel", path, flags)
    assert outcome.code == 1
    assert f"With '{line}' in its header" in outcome.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--heads 6 --kv-heads 4", "needs heads % kv_heads == 0, but heads = 6, kv_heads = 4"),
        ("--kv-heads 0", "needs kv_heads > 0"),
        ("--head-dim 0", "needs head_dim > 0"),
        ("--scale 1j", "scale must be real and finite"),
        ("--layout nchw", "not one of bshd, bhsd"),
    ],
)
def test_a_problem_that_does_not_exist(cli, flags, message):
    cli("attention --device cpu --dry-run", flags).says(2, message)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("seq_q", "seq_k"), [(1, 9), (9, 1), (7, 7), (5, 12), (12, 5), (0, 3)])
def test_only_the_keys_that_are_seen_count_as_work(seq_q, seq_k, causal):
    problem = Attention(batch=2, heads=3, seq_q=seq_q, seq_k=seq_k, head_dim=5, causal=causal)
    assert problem.cost().flops == 4 * 2 * 3 * 5 * keys_seen(seq_q, seq_k, causal=causal).sum()


def test_only_a_very_large_problem_is_sampled():
    shares = [Attention(batch=4, heads=32, seq_q=n, seq_k=n, head_dim=128).judged_share() for n in (512, 1024, 2048)]
    assert shares == [1, 1, 1 / 4]


def test_a_sum_that_its_type_cannot_hold_is_reported_as_not_judged(cli):
    kernel = CORPUS / "attention" / "attention_narrow_sums.hip"
    problem = "attention --batch 1 --heads 1 --seq-q 2 --seq-k 500 --head-dim 32 --device cpu -t 0 --format jsonl"
    record = cli(problem, "--header 'compute: f16' --kernel", kernel).record
    assert record["verdict"] == "pass"
    assert {row["data"]: row["unjudged"] for row in record["data"]} == {
        "sparse": 66,
        "masked": 0,
        "sink": 66,
        "random": 66,
    }
