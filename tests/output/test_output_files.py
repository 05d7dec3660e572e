"""No run destroys results or input, replays what no longer holds, or lets a closed stream change a verdict."""

import fcntl
import shlex
import subprocess

import pytest
from support import CORPUS, EXAMPLES, PROGRAM, edited, load, spawn

RIGHT = "transpose --rows 2 --cols 2,3 --solution transpose_plain -t 0 --device cpu"
WRONG = f"gemm -m 2,3 -n 2 -k 19 -t 0 --device cpu --kernel {shlex.quote(str(CORPUS / 'gemm_drops_k_tail.hip'))}"


def verdicts(path="r.jsonl"):
    return [record["verdict"] for record in load(path)]


def shell(command, redirection, folder):
    line = f"set -o pipefail; {shlex.join(PROGRAM)} {command} {redirection}"
    return subprocess.run(["bash", "-c", line], cwd=folder, capture_output=True, text=True)


def test_resume_runs_what_a_dry_run_only_listed(cli):
    assert cli(WRONG, "--dry-run --output r.jsonl").code == 0
    assert cli(WRONG, "--resume --output r.jsonl").code == 1
    assert verdicts() == ["wrong", "wrong"]


def test_resume_refuses_an_edited_reference(cli, write, tmp_path):
    write("rmsnorm.hip", (EXAMPLES / "rmsnorm.hip").read_text())
    write("rmsnorm.py", (EXAMPLES / "rmsnorm.py").read_text())
    command = "--plugin rmsnorm.py rmsnorm --rows 2 --cols 3 -t 0 --device cpu --output r.jsonl"
    assert spawn(command, cwd=tmp_path).code == 0
    write("rmsnorm.py", edited(EXAMPLES / "rmsnorm.py", "return ", "return 2 * "))
    spawn(command, "--resume", cwd=tmp_path).says(2, "another definition of the operator")
    assert verdicts() == ["pass"]


def test_resume_runs_a_hang_again_only_under_another_timeout(cli, tmp_path):
    command = ("gemm -m 2 -n 2 -k 3 -t 0 --device cpu --output r.jsonl --kernel", CORPUS / "gemm_never_ends.hip")
    assert cli(*command, "--timeout 0.2").code == 1
    first = (tmp_path / "r.jsonl").read_bytes()
    assert cli(*command, "--timeout 0.2 --resume").code == 1
    assert (tmp_path / "r.jsonl").read_bytes() == first
    assert cli(*command, "--timeout 0.3 --resume").code == 1
    (record,) = load("r.jsonl")
    assert "--timeout 0.3" in record["repro"]


def test_resume_keeps_a_record_until_its_case_has_run_again(cli):
    assert cli(WRONG, "--dry-run --output r.jsonl").code == 0
    assert cli(WRONG, "--resume --fail-fast --jobs 2 --output r.jsonl").code == 1
    assert verdicts() == ["unverified", "wrong"]


def test_resume_only_appends(cli, tmp_path):
    results = tmp_path / "r.jsonl"
    assert cli(RIGHT, "--shard 1/2 --output r.jsonl").code == 0
    results.write_bytes(results.read_bytes().replace(b'", "', b'",  "').rstrip())
    before, inode = results.read_bytes(), results.stat().st_ino
    assert cli(RIGHT, "--resume --output r.jsonl").code == 0
    assert (results.read_bytes().startswith(before), results.stat().st_ino) == (True, inode)
    assert verdicts() == ["pass", "pass"]


@pytest.mark.parametrize("name", ["r.jsonl", "r.csv", "r.xml", "r.md", "r.txt"])
def test_a_dry_run_replaces_only_a_dry_run(cli, tmp_path, name):
    for flags in ("--dry-run", "--dry-run", ""):
        assert cli(RIGHT, flags, "--output", name).code == 0
    results = (tmp_path / name).read_bytes()
    cli(RIGHT, "--dry-run --output", name).says(2, f"--dry-run would replace the results in {name}")
    assert (tmp_path / name).read_bytes() == results


def test_a_mistake_costs_no_earlier_results_and_leaves_no_passing_junit(cli, tmp_path):
    assert cli(RIGHT, "--output r.jsonl --output r.xml").code == 0
    cli(RIGHT, "--kernel nowhere.hip --output r.jsonl --output r.xml").says(2, "r.jsonl is left as it was")
    assert verdicts() == ["pass", "pass"]
    assert 'errors="1"' in (tmp_path / "r.xml").read_text()


@pytest.mark.parametrize("flags", ["--shard 2/2", "--resume"])
def test_a_file_that_another_run_is_writing_is_refused(cli, write, flags):
    path = write("r.jsonl", "\n")
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        cli(RIGHT, flags, "--output r.jsonl").says(2, "another run is writing r.jsonl")
    assert path.read_text() == "\n"


@pytest.mark.parametrize(
    "command",
    [
        "gemm --kernel k.txt --output k.txt",
        "gemm --kernel k.txt:gemm --output link.md",
        "check k.txt --output k.txt",
        "check includes.hip --output k.txt",
        "tune k.txt --output k.txt",
        "gemm --baseline k.txt --output k.txt",
        "report link.html --output link.html",
    ],
)
def test_an_input_is_never_an_output(cli, write, tmp_path, command):
    text = (CORPUS / "gemm_tiled.hip").read_text()
    path = write("k.txt", text)
    write("includes.hip", '#include "k.txt"\n')
    (tmp_path / "link.md").symlink_to(path)
    (tmp_path / "link.html").hardlink_to(path)
    cli(command).says(2, "would write over an input")
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("command", "redirection", "phrase"),
    [
        ("sweep - --output t.csv", "< t.csv", "would write over an input"),
        ("sweep - - --dry-run --device cpu", "< t.csv", "has been read already"),
        ("compare - -", "< /dev/null", "has been read already"),
        ("sweep -", "<&-", "standard input is closed"),
    ],
)
def test_standard_input(write, tmp_path, command, redirection, phrase):
    table = write("t.csv", "op,m\ngemm,3\n")
    done = shell(command, redirection, tmp_path)
    assert (done.returncode, phrase in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert table.read_text() == "op,m\ngemm,3\n"


@pytest.mark.parametrize(
    ("command", "redirection", "code"),
    [
        (RIGHT, ">/dev/full 2>&1", 3),
        (RIGHT, ">&- 2>&-", 0),
        (RIGHT, "--format jsonl 2>/dev/full", 0),
        (RIGHT, "2>&1 | true", 3),
        (WRONG, "2>&1 | true", 1),
        ("gemm --data nonsense", "2>/dev/full", 2),
    ],
    ids=["full", "closed", "full errors", "pipe", "wrong into a pipe", "bad input"],
)
def test_a_stream_that_cannot_be_written_is_no_verdict(tmp_path, command, redirection, code):
    assert shell(command, f"--output r.xml {redirection}", tmp_path).returncode == code
    assert ('failures="0" errors="0"' in (tmp_path / "r.xml").read_text()) == (code == 0)


def test_a_full_disk_hides_neither_a_wrong_kernel_nor_the_other_files(cli, tmp_path):
    (tmp_path / "full.jsonl").symlink_to("/dev/full")
    cli(WRONG, "--output full.jsonl --output r.jsonl").says(1, "cannot write full.jsonl")
    assert verdicts() == ["wrong", "error"]
