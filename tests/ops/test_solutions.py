"""The built-in kernels: how they are chosen, and that all of them are right."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import CORPUS, ROOT

OPERATORS = ("gemm", "transpose", "softmax", "getitem")
SOLUTIONS = [path.stem for folder in (*OPERATORS, "steps") for path in sorted(ROOT.glob(f"kernels/{folder}/*.hip"))]

GPU_ONLY = (
    "gemm_wgmma",
    "gemm_mma",
    "gemm_dmma",
    "gemm_mfma",
    "gemm_fp8",
    "gemm_fused_wgmma",
    "getitem_vector_atomic",
    "softmax_cluster",
    "softmax_columns_cluster",
)
"""How the names begin of the solutions that need a particular architecture."""

EMULATED = {"gemm_mfma": "gfx942", "gemm_fp8_mfma": "gfx942", "gemm_fp8_mfma_ocp": "gfx950"}

CORNERS = [
    "gemm -m 0,3 -n 0,2 -k 0,130 --beta 2",
    "gemm -m 9 -n 5 -k 130 --alpha 0 --beta 2 --null-inputs --ldd 8",
    "gemm -m 9 -n 5 -k 130 --batch 3 --stride-a 0 --ldb 15 --stride-b 5",
    "gemm -m 9 -n 5 -k 130 --dtype c64 --trans-a C --trans-b N,C --alpha 1-2j --beta 0.5j",
    "gemm -m 70 -n 67 -k 130 --dtype bf16 --out-dtype f32 --layout col --trans-a T --alpha -1.3 --beta 0.7 --data all",
    "gemm -m 70 -n 67 -k 130 --dtype i8 --alpha -3 --beta 2 --data all",
    "gemm -m 70 -n 9 -k 30 --dtype f16 --layout col --scale-a vector --bias --activation gelu --beta 2 --data all",
    "transpose --dtype u8 --batch 2 --rows 300,336 --cols 333 --page-align both",
    "transpose --dtype u8 --batch 2 --rows 333 --cols 300,336 --page-align both",
    "transpose --dtype f16 -n 2 -c 3,19 -H 9 -W 14 --from NCHW,NHWC --data all",
    "transpose --dtype u8 --batch 135 --rows 21,24 --cols 49 --page-align both",
    "softmax --outer 2 --length 1100 --inner 17 --dtype f16",
    "softmax -n 4 -c 70001 -H 1 -W 1 --dtype f16 --beta 0.5",
    "softmax -n 2 -c 5 -H 3 -W 4 --layout NCHW,NHWC --data all",
    "getitem -O 8x4 -D 11 -N 20x12 --slices 1x10x0x-3,0x2x18x2 --data all",
    "getitem --dtype bf16 --index-dtype i64 --rows 1100 --width 36 --dx-rows 5 --data all",
]
"""Problems at the edges of what the solutions take. Between them they reach every solution that the CPU runs."""


def test_all_are_ranked_on_one_problem_beside_the_users(cli, tmp_path):
    (tmp_path / "mine").mkdir()
    for name in ("gemm_tiled", "gemm_drops_k_tail", "softmax_log"):
        shutil.copy(CORPUS / f"{name}.hip", tmp_path / "mine")
    outcome = cli("gemm -m 9 -n 7 -k 130 --kernel mine --solution all -i 2 --device cpu --format jsonl")
    *right, wrong = outcome.records
    assert (outcome.code, wrong["kernel"], wrong["verdict"]) == (1, "mine/gemm_drops_k_tail.hip", "wrong")
    assert {each["kernel"] for each in right} == {"mine/gemm_tiled.hip", "gemm_split_k", "gemm_tiled", "gemm_plain"}
    assert [each["time_us"] for each in right] == sorted(each["time_us"] for each in right)
    assert [each["kernel"] for each in right if each["workspace_bytes"]] == ["gemm_split_k"]
    assert all(each["problem"] == wrong["problem"] for each in right)


@pytest.mark.parametrize(
    ("names", "run"),
    [
        ("gemm_plain gemm_tiled", ["gemm_plain", "gemm_tiled"]),
        ("gemm_plain best", ["gemm_plain", "gemm_tiled"]),
        ("gemm_tiled best", ["gemm_tiled"]),
        ("all gemm_plain", ["gemm_plain", "gemm_tiled"]),
    ],
)
def test_every_solution_that_is_named_runs_once(cli, names, run):
    outcome = cli(
        "gemm -m 3 -n 3 -k 3 --dry-run --device cpu --format jsonl", *(f"--solution {name}" for name in names.split())
    )
    assert [record["kernel"] for record in outcome.records] == run


def test_a_forward_and_a_backward_kernel_each_get_their_own_direction(cli):
    command = "softmax --length 5 --solution softmax_plain --solution softmax_backward_plain --dry-run --device cpu"
    outcome = cli(command, "--format jsonl")
    assert outcome.code == 0
    assert [record["problem"]["direction"] for record in outcome.records] == ["forward", "backward"]
    assert cli(command, "-F 1 --format jsonl").verdicts == ["unverified", "unsupported"]


def test_explain_and_verbose(cli):
    outcome = cli("gemmfp16 -m 70 -n 7 -k 5 --explain --verbose --dry-run --device cpu")
    assert (
        "gemm_wgmma does not apply to gemm f16 m=70 n=7 k=5: it requires arch == sm_90, but arch = cpu" in outcome.out
    )
    assert "it requires k >= 128, but k = 5" in outcome.out
    assert "grid (2, 1, 1), block (256, 1, 1)" in outcome.err
    assert "const T* a = <a: 1 x 70 x 5 f16>" in outcome.err
    assert "Size lda = 5" in outcome.err


@pytest.mark.parametrize("problem", CORNERS)
@pytest.mark.long
def test_corners_on_every_solution(cli, problem, device):
    outcome = cli(problem, "--solution all -t 0 --format jsonl --device", device)
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"})
    assert len({record["kernel"] for record in outcome.records}) >= 2


@pytest.mark.long
def test_the_corners_reach_every_solution(cli):
    reached = set()
    for problem in CORNERS:
        listed = cli(problem, "--solution all --dry-run --format jsonl --device cpu").records
        reached.update(record["kernel"] for record in listed)
    assert reached == {name for name in SOLUTIONS if name.startswith(OPERATORS) and not name.startswith(GPU_ONLY)}


def test_the_sorted_getitem_gives_the_same_bits(cli, tmp_path, device):
    for folder in "ab":
        command = f"getitem --rows 900 --width 8 --dx-rows 3 --solution getitem_sorted --data random --save {folder}"
        assert cli(command, "-t 0 --device", device).code == 0
    first, second = (np.load(next((tmp_path / folder).iterdir()))["dx_output"] for folder in "ab")
    assert first.tobytes() == second.tobytes()


def sample_sweeps(flags):
    """Returns the records of scripts/conformance, which must end with exit 0."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [ROOT / "scripts/conformance", "--format", "jsonl", *flags.split()]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.long
def test_the_sample_sweeps_list_cases_of_every_operator():
    records = sample_sweeps("--device cpu --shard 1/97 --dry-run")
    assert {record["op"] for record in records} == set(OPERATORS)
    assert {record["verdict"] for record in records} == {"unverified"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", ["--device cpu --shard 1/37", pytest.param("--device gpu --jobs 4", marks=pytest.mark.gpu)]
)
def test_the_sample_sweeps_pass(flags):
    records = sample_sweeps(flags)
    assert {record["verdict"] for record in records} == {"pass"}
    assert len(records) > 400


@pytest.mark.slow
@pytest.mark.parametrize("name", SOLUTIONS)
def test_every_solution_passes_the_strict_check(cli, name, device):
    target = f"--arch {EMULATED[name]}" if name in EMULATED else f"--device {device}"
    outcome = cli("check --strict --format jsonl --solution", name, target)
    if name.startswith(GPU_ONLY) and set(outcome.verdicts) == {"unsupported"}:
        pytest.skip("it is for another architecture")
    assert outcome.code == 0, outcome.records[-1]
