"""Kernels of language models get their true verdicts from plugins that have no bound.

The kernels in ../inference are model-written and model-labelled.
"""

import csv
import shlex

import pytest
from support import TESTS

FOLDER = TESTS / "inference"
PLUGIN = ["--plugin", FOLDER / "operators.py"]
with (FOLDER / "manifest.csv").open() as file:
    MANIFEST = list(csv.DictReader(file))
SLOW = ("flash_attn.hip", "flash_attn_bug_missing_barrier.hip")


def test_the_manifest_lists_every_kernel():
    assert sorted(row["file"] for row in MANIFEST) == sorted(path.name for path in FOLDER.glob("*.hip"))


@pytest.mark.parametrize(
    "row",
    [pytest.param(row, marks=pytest.mark.slow) if row["file"] in SLOW else row for row in MANIFEST],
    ids=lambda row: row["file"],
)
@pytest.mark.long
def test_a_kernel_gets_its_true_verdict(cli, row, device):
    if row["needs"] not in ("", device):
        pytest.skip("its fault shows only on a GPU")
    is_every_type = device == "gpu" and row["verdict"] == "pass"
    types = "" if is_every_type else f"--dtype {row['quick_dtype']}"
    outcome = cli(PLUGIN, "check --format jsonl --device", device, FOLDER / row["file"], row["flags"], types)
    assert set(outcome.verdicts) == {row["verdict"]}, outcome
    if row["verdict"] == "pass":
        assert all(record["check"]["cases"] > 100 for record in outcome.records)
    else:
        assert cli(shlex.split(outcome.record["repro"])[1:], "--format jsonl").verdicts == [row["verdict"]]


def test_one_pass_variance_is_wrong_only_under_strict(cli):
    flags = "layernorm --dtype f32 --rows 9 --cols 7,300 --data all --device cpu -t 0 --kernel"
    kernel = FOLDER / "layernorm_bug_one_pass_variance.hip"
    assert [cli(PLUGIN, flags, kernel, strict).code for strict in ("", "--strict")] == [0, 1]


def test_a_single_runs_default_data_shows_an_overflow(cli):
    kernel = FOLDER / "silu_and_mul_bug_exp_overflow.hip"
    assert cli(PLUGIN, "silu_and_mul --device cpu -t 0 --kernel", kernel).code == 1
