"""Each format keeps a user's text as text. The formats themselves are held by the tests in released/."""

import csv
import os
import pty
import subprocess
from xml.etree import ElementTree

import pytest
from support import CORPUS, PROGRAM, load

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
