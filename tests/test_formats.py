"""Every format, with names that try to be more than text."""

import csv
import os
import pty
import shlex
import subprocess
from xml.etree import ElementTree

import pytest
from support import CORPUS, PROGRAM, TESTS, load

NASTY = '=a "b" <script>$(touch pwned) [bold]|\x1b[31m\'.hip'


def test_files_of_several_formats_keep_text_as_text(cli, write, tmp_path):
    write(NASTY, (CORPUS / "gemm_drops_k_tail.hip").read_text())
    outputs = "--output r.jsonl --output r.csv --output r.xml --output r.md"
    outcome = cli("gemm -m 2 -n 2 -k 16,19 -t 0 --device cpu", outputs, ["--kernel", NASTY])
    assert outcome.code == 1
    assert "[bold]" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err

    records = load(tmp_path / "r.jsonl")
    assert [(each["kernel"], each["verdict"]) for each in records] == [(NASTY, "pass"), (NASTY, "wrong")]
    echoed = subprocess.run(["bash", "-c", f"printf '%s\\0' {records[1]['repro']}"], capture_output=True, text=True)
    assert NASTY in echoed.stdout.split("\0")
    assert not (tmp_path / "pwned").exists()

    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert [(row["k"], row["kernel"][:3]) for row in rows] == [("16", "'=a"), ("19", "'=a")]

    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite)) == ("2", "1", 2)
    assert "<script>" in suite[1].get("classname")
    assert suite[1].find("failure").text.splitlines()[-1].startswith("hipdriver gemm")

    table = (tmp_path / "r.md").read_text()
    assert "<script>" not in table
    assert {line.replace("\\|", "").count("|") for line in table.splitlines()} == {8}

    again = cli("sweep r.csv --dry-run --format jsonl --device cpu")
    assert [each["problem"] for each in again.records] == [each["problem"] for each in records]


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        ("gemm -m 4 -n 4 -k 4", ["GPU Kernel Time Gemm Elapsed: ", "Forward GEMM Verifies on CPU and GPU (err="]),
        (
            "softmax --outer 2 -F 2 -w 1",
            ["Wall-clock Time Backward Softmax", "Backward Softmax Verifies on CPU and GPU"],
        ),
        (
            "getitem --rows 4",
            ["Backward Getitem Verifies OK on CPU reference (", "Backward Getitem Verifies OK on CPU and GPU"],
        ),
        (
            f"gemm -m 2 -n 2 -k 19 --kernel {shlex.quote(str(CORPUS / 'gemm_drops_k_tail.hip'))}",
            ["Forward GEMM FAILED: "],
        ),
    ],
    ids=["gemm", "softmax", "getitem", "wrong"],
)
def test_the_lines_that_miopen_scripts_look_for(cli, command, lines):
    printed = cli(command, "-i 1 --device cpu --format miopen").out.splitlines()
    assert printed[0].startswith("MIOpenDriver ")
    assert all(any(each.startswith(line) for each in printed) for line in lines)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_narrow_terminal(no_colour):
    ours, theirs = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_colour, "COLUMNS": "80"}
    command = [*PROGRAM, "gemm", "-m", "4", "-n", "4", "-k", "4", "-i", "2", "--device", "cpu"]
    subprocess.run(command, stdout=theirs, stderr=subprocess.DEVNULL, env=environment, check=True)
    text = os.read(ours, 10_000).decode()
    assert ("\x1b[" in text) == (not no_colour)
    assert "PASS" in text
    assert max(map(len, text.splitlines())) <= 80


def test_files_of_the_first_release_still_open(cli):
    results = TESTS / "results"
    assert "still wrong" in cli("compare", results / "schema-1.jsonl", results / "schema-1.jsonl").out
    assert cli("report", results / "schema-1.jsonl").code == 0
    again = cli("sweep --dry-run --format jsonl --device cpu", results / "schema-1.csv").records
    assert [each["problem"] for each in again] == [each["problem"] for each in load(results / "schema-1.jsonl")[-4:]]


def test_ids_and_keys_are_those_of_the_first_release(cli):
    for old in {each["op"]: each for each in load(TESTS / "results" / "schema-1.jsonl")[:-4]}.values():
        new = cli(shlex.split(old["repro"])[1:], "--device cpu --dry-run --format jsonl").record
        assert new["id"] == old["id"]
        assert new.keys() >= old.keys()
