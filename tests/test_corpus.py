"""No wrong kernel passes, and no right kernel fails."""

import csv
import shlex

import pytest
from slips import SLIPS
from support import CORPUS, TESTS, edited

with (CORPUS / "manifest.csv").open() as file:
    MANIFEST = list(csv.DictReader(file))
RIGHT = [row for row in MANIFEST if row["verdict"] == "right"]


@pytest.mark.parametrize("row", MANIFEST, ids=lambda row: row["file"])
def test_corpus(cli, row, device):
    if row["needs"] == "cpu" and device != "cpu":
        pytest.skip("it never ends")
    outcome = cli("check --format jsonl --device", device, CORPUS / row["file"], row["flags"])
    assert outcome.code == (row["verdict"] == "wrong"), outcome
    assert set(outcome.verdicts) == {"pass"} if row["verdict"] == "right" else outcome.records[-1]["reason"]


@pytest.mark.parametrize(
    ("kernel", "advice"),
    [("gemm_reads_c_at_beta_0", "assume: finite-output"), ("gemm_assumes_wave32", "requires: wave == 32")],
)
def test_a_failure_names_the_declaration_and_its_repro_repeats_it(cli, kernel, advice):
    record = cli("check --format jsonl --device cpu", CORPUS / f"{kernel}.hip").records[-1]
    assert advice in record["reason"]
    again = cli(shlex.split(record["repro"])[1:], "--format jsonl")
    assert (again.code, again.record["id"], again.record["verdict"]) == (1, record["id"], record["verdict"])


def test_no_multiple_is_advised_for_a_fault_that_has_nothing_to_do_with_one(cli, write):
    kernel = write("k.hip", edited(CORPUS / "transpose_flat.hip", "int plane", "if (cols == 1) return; int plane"))
    record = cli("transpose --rows 3 --cols 1 --format jsonl --device cpu --kernel", kernel).record
    assert (record["verdict"], "requires" in record["reason"]) == ("wrong", False)


def test_a_kernel_for_one_huge_shape_is_refused_and_not_waited_for(cli):
    outcome = cli("check --device cpu --header 'requires: m == 8192 and n == m and k == m'", CORPUS / "gemm_tiled.hip")
    assert (outcome.code, "--thorough" in outcome.out) == (3, True)


def test_the_battery_depends_only_on_the_seed_and_follows_requires(cli):
    def battery(seed):
        records = cli(f"check --dry-run --format jsonl --device cpu --seed {seed}", CORPUS / "gemm_float4.hip").records
        return [record["problem"] for record in records]

    problems = battery(1)
    assert problems == battery(1) != battery(2)
    assert all(problem["k"] % 4 == 0 for problem in problems)
    assert {problem["m"] for problem in problems} >= set(range(1, 65))
    assert max(problem["m"] for problem in problems) > 2**15
    assert max(problem["k"] for problem in problems) > 8192


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((TESTS / "methods").glob("*.hip")), ids=lambda path: path.stem)
def test_other_right_methods(cli, path):
    assert cli("check --device cpu", path).code == 0


@pytest.mark.slow
@pytest.mark.parametrize("slip", SLIPS, ids=lambda slip: slip.name)
def test_other_slips(cli, write, slip):
    assert (
        cli("check --device cpu", write("slip.hip", edited(TESTS / slip.kernel, slip.old, slip.new)), slip.flags).code
        == 1
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 21))
@pytest.mark.parametrize("row", RIGHT, ids=lambda row: row["file"])
def test_right_kernels_under_other_seeds(cli, row, seed):
    outcome = cli(f"check --device cpu --seed {seed}", CORPUS / row["file"], row["flags"])
    assert outcome.code == 0, outcome.out
