"""Kernels beyond the corpus: slips, which must fail, and other right methods, which must pass.

Each has a quick test, and a slow one with the whole battery.
"""

import re
import shlex
from types import SimpleNamespace

import pytest
from slips import SLIPS
from support import TESTS, edited

FOUND_EARLY = [slip for slip in SLIPS if not slip.exposed_by]
FOUND_LATE = [slip for slip in SLIPS if slip.exposed_by]

MOST_TRIES = 3
"""A slip in rounding can go unseen on one case by chance, so the next that should show it is tried too."""

GEMM = "gemm -m 9 -n 7 -k 3,70,4103"
SOFTMAX = "softmax --outer 7 --length 1,70,4103"
GETITEM = "getitem --rows 5,600 --width 6 --dx-rows 3,40"
METHODS = {
    "gemm_complex": f"{GEMM} --trans-a N,C --alpha 1-2j --beta 0.5j",
    "gemm_exact_tiles": "gemm -m 64 -n 32 -k 8,264 --alpha -1.3",
    "gemm_int8": f"{GEMM} --alpha -3 --beta 2",
    "gemm_last_block_sums": GEMM,
    "gemm_split_atomics": f"{GEMM} --alpha -1.3 --beta 0.7",
    "gemm_unset_discarded": "gemm -m 9 -n 7 -k 3,70,1031",
    "gemm_volatile_tail": GEMM,
    "getitem_gather": GETITEM,
    "getitem_half_swap": f"{GETITEM} --dx-stride 7",
    "softmax_fast": f"{SOFTMAX} --dtype f32,f16",
    "softmax_log_backward": f"{SOFTMAX} --dtype f32,f16",
    "softmax_logsumexp": f"{SOFTMAX} --dtype f32,bf16",
    "softmax_serial": f"{SOFTMAX} --dtype f32,f64",
    "transpose_clamped": "transpose --rows 1,19 --cols 13 --dtype f64,u8",
    "transpose_vectors": "transpose --batch 2 --rows 4,36 --cols 40",
}
"""For each kernel in methods/: short, ragged and long problems that it takes."""


@pytest.fixture(scope="module")
def batteries():
    """The listings of `check --dry-run`, by kernel and flags. Most slips share theirs with others."""
    return {}


def assert_caught(outcome, slip):
    assert outcome.code == 1, outcome
    assert outcome.verdicts[-1] in slip.verdicts, outcome.records[-1]


def problem_and_data(record):
    data = re.search(r"--data (\S+)", record["options"])[1]
    return SimpleNamespace(**record["problem"], data=data.split(","))


@pytest.mark.parametrize(
    "slip",
    [*FOUND_EARLY, *(pytest.param(slip, marks=pytest.mark.slow) for slip in FOUND_LATE)],
    ids=lambda slip: slip.name,
)
@pytest.mark.long
def test_check_catches_a_slip(cli, write, request, slip):
    if "race" not in slip.verdicts:  # A race may first show as a wrong value, and be named only by the diagnosis.
        request.getfixturevalue("no_diagnosis")
    write("slip.hip", edited(TESTS / slip.kernel, slip.old, slip.new))
    assert_caught(cli("check slip.hip --device cpu --format jsonl", slip.flags), slip)


@pytest.mark.parametrize("slip", FOUND_LATE, ids=lambda slip: slip.name)
@pytest.mark.long
def test_the_battery_has_a_case_that_catches_a_slip(cli, write, no_diagnosis, batteries, slip):
    write("slip.hip", edited(TESTS / slip.kernel, slip.old, slip.new))
    key = (slip.kernel, slip.flags)
    if key not in batteries:
        batteries[key] = cli("check slip.hip --dry-run --device cpu --format jsonl", slip.flags).records
    exposing = [record for record in batteries[key] if slip.exposed_by(problem_and_data(record))]
    assert exposing, "the battery has no case of the kind that shows this slip"

    for record in exposing[:MOST_TRIES]:
        outcome = cli(shlex.split(record["repro"])[1:], "--format jsonl", "--sanitize" if slip.sanitize else "")
        if outcome.code != 0:
            break
    assert_caught(outcome, slip)


@pytest.mark.parametrize("path", sorted(TESTS.glob("methods/*.hip")), ids=lambda path: path.stem)
def test_a_right_method_passes_every_data_set_under_the_sanitizer(cli, path):
    outcome = cli(METHODS[path.stem], "--data all --sanitize --format jsonl --kernel", path)
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"}), outcome
    assert all(len(record["data"]) >= 3 for record in outcome.records)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(TESTS.glob("methods/*.hip")), ids=lambda path: path.stem)
def test_check_passes_a_right_method(cli, path):
    outcome = cli("check --device cpu --format jsonl", path)
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"}), outcome
