"""No wrong kernel passes, and no right kernel fails. corpus/README.md describes the manifest."""

import csv
import shlex

import pytest
from support import CORPUS, edited

with (CORPUS / "manifest.csv").open() as file:
    MANIFEST = list(csv.DictReader(file))
RIGHT = [row for row in MANIFEST if row["verdict"] == "pass"]
FAILING = [row for row in MANIFEST if row["verdict"] != "pass"]

ADVICE = {
    "gemm_reads_c_at_beta_0.hip": "assume: finite-output",
    "gemm_assumes_wave32.hip": "requires: wave == 32",
}
"""The declarations that the reports of these kernels must suggest."""


def each_of(rows):
    """A plain scripts/test takes one row in five."""
    marked = [pytest.param(row, marks=pytest.mark.long) if at % 5 else row for at, row in enumerate(rows)]
    return pytest.mark.parametrize("row", marked, ids=lambda row: row["file"])


def assert_passes(outcome):
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"}), outcome


def test_the_manifest_lists_every_kernel():
    assert sorted(row["file"] for row in MANIFEST) == sorted(path.name for path in CORPUS.glob("*.hip"))


@each_of(RIGHT)
def test_a_right_kernel_passes(cli, row, device):
    types = f"--dtype {row['quick_dtype']}" if device == "cpu" else ""
    outcome = cli("check --format jsonl --device", device, CORPUS / row["file"], row["flags"], types)
    assert_passes(outcome)
    for record in outcome.records:
        assert record["check"]["cases"] > 100
        assert record["check"]["sanitized"] > 10


@each_of(FAILING)
def test_a_wrong_kernel_gets_its_verdict_and_its_repro_line_gets_it_again(cli, row, device, request):
    """Shrinking and advice take most of the time, so only every third kernel gets them."""
    if FAILING.index(row) % 3 and row["file"] not in ADVICE:
        request.getfixturevalue("no_diagnosis")
    expected = [row["verdict"]]
    if device != "cpu":
        if row["needs"] == "cpu":
            pytest.skip("it never ends")
        if row["gpu_verdict"]:
            expected = row["gpu_verdict"].split(" or ")

    outcome = cli("check --format jsonl --device", device, CORPUS / row["file"], row["flags"])
    failure = outcome.records[-1]
    assert outcome.code == 1, outcome
    assert failure["verdict"] in expected, failure
    if device == "cpu" and row["file"] in ADVICE:
        assert ADVICE[row["file"]] in failure["reason"]

    again = cli(shlex.split(failure["repro"])[1:], "--format jsonl")
    assert (again.code, again.record["id"], again.record["verdict"]) == (1, failure["id"], failure["verdict"])


def test_no_multiple_is_advised_for_a_fault_that_has_nothing_to_do_with_one(cli, write):
    kernel = write("k.hip", edited(CORPUS / "transpose_flat.hip", "int plane", "if (cols == 1) return; int plane"))
    record = cli("transpose --rows 3 --cols 1 --format jsonl --device cpu --kernel", kernel).record
    assert record["verdict"] == "wrong"
    assert "requires" not in record["reason"]


def test_a_kernel_for_one_huge_shape_is_refused_and_not_waited_for(cli):
    outcome = cli("check --device cpu --header 'requires: m == 8192 and n == m and k == m'", CORPUS / "gemm_tiled.hip")
    assert outcome.code == 3
    assert "--thorough" in outcome.out


def test_the_battery_depends_only_on_the_seed_and_follows_requires(cli):
    def battery(seed):
        records = cli(f"check --dry-run --format jsonl --device cpu --seed {seed}", CORPUS / "gemm_float4.hip").records
        return [record["problem"] for record in records]

    problems = battery(1)
    assert problems == battery(1)
    assert problems != battery(2)
    assert all(problem["k"] % 4 == 0 for problem in problems)
    assert {problem["m"] for problem in problems} >= set(range(1, 65))
    assert max(problem["m"] for problem in problems) > 2**15
    assert max(problem["k"] for problem in problems) > 8192


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(21))
@each_of(RIGHT)
def test_a_right_kernel_passes_in_every_type_under_many_seeds(cli, row, seed):
    assert_passes(cli(f"check --format jsonl --device cpu --seed {seed}", CORPUS / row["file"], row["flags"]))
