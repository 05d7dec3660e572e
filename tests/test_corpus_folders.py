"""The corpus's folders, one for each operator. corpus/README.md describes their manifests."""

import csv
import shlex

import pytest
from support import CORPUS

FOLDERS = sorted(manifest.parent for manifest in CORPUS.glob("*/manifest.csv"))


def manifest(folder):
    with (folder / "manifest.csv").open() as file:
        return [row | {"op": folder.name, "path": folder / row["file"]} for row in csv.DictReader(file)]


ROWS = [row for folder in FOLDERS for row in manifest(folder)]
each_kernel = pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['op']}/{row['file']}")


def assert_verdict(outcome, verdicts):
    if verdicts == ["pass"]:
        assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"}), outcome
    else:
        assert outcome.code == 1, outcome
        assert first_failure(outcome)["verdict"] in verdicts, outcome


def first_failure(outcome):
    return next(record for record in outcome.records if record["verdict"] != "pass")


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_manifest_lists_every_kernel_with_a_right_one_and_three_slips(folder):
    rows = manifest(folder)
    assert sorted(row["path"] for row in rows) == sorted([*folder.glob("*.hip"), *folder.glob("*.cu")])
    slips = [row for row in rows if row["verdict"] != "pass"]
    assert 3 <= len(slips) < len(rows)


@each_kernel
@pytest.mark.usefixtures("no_diagnosis")
@pytest.mark.long
def test_a_quick_run_gives_the_verdict(cli, row):
    command = [row["op"], "-t 0", row["quick"], "--kernel"] if row["quick"] else ["check"]
    outcome = cli(*command, row["path"], row["flags"], "--device cpu --format jsonl --dtype", row["quick_dtype"])
    assert_verdict(outcome, [row["verdict"]])


@pytest.mark.slow
@each_kernel
def test_check_gives_the_verdict_and_a_repro_line_gives_it_again(cli, row, device):
    expected = [row["verdict"]]
    if device == "gpu":
        if row["needs"] == "cpu":
            pytest.skip("it never ends")
        if row["gpu_verdict"]:
            expected = row["gpu_verdict"].split(" or ")

    outcome = cli("check --format jsonl --device", device, row["path"], row["flags"])
    assert_verdict(outcome, expected)
    if expected != ["pass"]:
        failure = first_failure(outcome)
        again = cli(shlex.split(failure["repro"])[1:], "--format jsonl")
        assert (again.code, again.record["id"], again.record["verdict"]) == (1, failure["id"], failure["verdict"])
