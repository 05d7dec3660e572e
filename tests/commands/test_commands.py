"""The operator commands, from flags to verdicts and exit codes."""

import re
import shutil

import numpy as np
import pytest
from hipdriver.core.registry import RESERVED_NAMES
from hipdriver.ops.catalog import BUILT_IN
from support import CORPUS, edited, need, spawn

SMALL = "gemm -m 5 -n 7 -k 3"


@pytest.mark.parametrize("op", ["gemm", "transpose", "softmax", "getitem"])
def test_defaults_pass_and_are_timed(cli, op, device):
    outcome = cli(op, "-i 2 --format jsonl --device", device)
    assert (outcome.code, outcome.verdicts) == (0, ["pass"] * (1 + (op == "softmax")))
    for record in outcome.records:
        assert (record["schema"], record["op"], record["workspace_bytes"]) == (1, op, 0)
        assert record["time_us"] > 0
        assert 0 <= record["error_over_bound"] <= 1
        assert all(isinstance(record[key], str) for key in ("id", "kernel", "device", "reason", "repro"))


@pytest.mark.parametrize(
    ("kernel", "flags", "verdict"),
    [
        ("gemm_tiled", "-m 33 -n 20 -k 19", "pass"),
        ("gemm_drops_k_tail", "-m 33 -n 20 -k 19", "wrong"),
        ("gemm_reads_past_a", "-m 17 -n 20 -k 32 --page-align end", "fault"),
    ],
)
def test_verdicts(cli, kernel, flags, verdict, device):
    outcome = cli("gemm -i 1 --format jsonl --device", device, flags, "--kernel", CORPUS / f"{kernel}.hip")
    assert (outcome.code, outcome.record["verdict"]) == (verdict != "pass", verdict)
    assert (outcome.record["time_us"] is None) == (verdict != "pass")
    assert verdict != "fault" or device == "gpu" or "past the end of a" in outcome.record["reason"]


def test_a_hang_is_survived(cli):
    outcome = cli(
        "gemm -m 2 -n 2 -k 3,4 -t 0 --timeout 0.3 --device cpu --format jsonl --kernel", CORPUS / "gemm_never_ends.hip"
    )
    assert (outcome.code, outcome.verdicts) == (1, ["hang", "pass"])


@pytest.mark.gpu
def test_a_gpu_time_out(cli, write):
    wait = "for (long long start = clock64(); k == 3 && clock64() - start < 3000000000ll;) {} float sum = 0;"
    kernel = write("slow.hip", edited(CORPUS / "gemm_tiled.hip", "float sum = 0;", wait))
    outcome = cli("gemm -m 2 -n 2 -k 3,4 -t 0 --timeout 0.3 --device gpu --format jsonl --kernel", kernel)
    assert outcome.verdicts == ["hang", "pass"]


def test_a_failure_says_where_and_saves_its_arrays(cli, write, tmp_path):
    kernel = write("t.hip", edited(CORPUS / "transpose_tiled.hip", "row < rows &&", "row < rows / 32 * 32 &&"))
    outcome = cli("transpose --rows 33 --cols 4 --device cpu --save saved --kernel", kernel)
    text = " ".join(outcome.out.split())
    assert outcome.code == 1
    assert "4 of 132 elements of y are wrong: never written, only in column 32 (the last)" in text
    assert "First: y[0, 0, 32] should be 129" in text
    assert "." * 32 + "#" in text
    assert "Smallest that still fails: rows=1 cols=1" in text
    assert "requires: rows % 32 == 0" in text
    (path,) = (tmp_path / "saved").iterdir()
    arrays = np.load(path)
    assert np.array_equal(arrays["y_reference"][0], arrays["x"][0].T)
    assert np.isnan(arrays["y_output"][0, :, 32]).all()


@pytest.mark.parametrize(
    ("command", "problems"),
    [
        (
            "gemmfp16 --a_h 3 --b_w 4 --a_w 5 -u 1 -v 1 -C 1 -b 2 -A -2",
            [{"dtype": "f16", "m": 3, "n": 4, "k": 5, "layout": "col", "trans_b": 1, "lda": 5, "alpha": -2}],
        ),
        ("gemm -m 1:7:3 -n m -k 2", [{"m": size, "n": size} for size in (1, 4, 7)]),
        ("gemm -k 64:300:x2,5 --dtype float64", [{"k": k, "dtype": "f64"} for k in (64, 128, 256, 5)]),
        (
            "softmaxbfp16 -a 2 -m 0 -F 2",
            [{"dtype": "bf16", "algorithm": "log", "direction": "backward", "length": 3072}],
        ),
        ("getitembfp16 -O 5x12x3 -D 12,12 -N 5x7x9x3 -1 2 -2 2 -3 1,2", [{"rows": 12, "dims": "1,2"}]),
        ("transpose -n 2 -c 3 -D 4 -H 5 -W 6 --from NDHWC", [{"batch": 2, "rows": 120, "cols": 3}]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_flags(cli, command, problems):
    outcome = cli(command, "--dry-run --format jsonl --device cpu")
    assert (outcome.code, set(outcome.verdicts)) == (0, {"unverified"})
    for record, problem in zip(outcome.records, problems, strict=True):
        assert problem.items() <= record["problem"].items()


@pytest.mark.parametrize(
    ("command", "code", "phrase"),
    [
        ("gem", 2, "Did you mean 'gemm'"),
        ("gemm --ldaa 3", 2, "--lda"),
        ("gemm -m 1e3", 2, "not a whole number"),
        ("gemm -m -4", 2, "negative"),
        ("gemm -m 1:4000000000", 2, "the limit is"),
        ("gemm -m n -n m", 2, "circle"),
        ("gemm --lda 3", 2, "lda is 3"),
        ("gemm --alpha nan", 2, "not finite"),
        ("gemm --dtype f32 --out-dtype f16", 2, "C and D must be f32"),
        ("check --solution softmax_plain --dtype f16 --out-dtype f32", 2, "leave out --out-dtype"),
        ("gemm --kernel nowhere.hip", 2, "cannot read nowhere.hip"),
        ("gemm --solution gemm_tild", 2, "Did you mean 'gemm_tiled'"),
        ("gemm --data nonsense", 2, "not one of"),
        ("gemm --device tpu", 2, "--device must be"),
        ("gemm --output nowhere/r.jsonl", 2, "cannot write"),
        ("getitem --offset 1", 2, "MIOpen's kernel"),
        ("gemm -F 2", 3, "nothing to do"),
        ("gemm --device hip:77", 3, "hip"),
        ("gemm -m 1000000 -n m -k m --device cpu", 3, "memory"),
    ],
)
def test_bad_input(cli, command, code, phrase):
    cli(command).says(code, phrase)


def test_a_compile_error_has_the_users_line(cli, write, device):
    kernel = write("bad.hip", edited(CORPUS / "gemm_tiled.hip", "float sum = 0;", "float sum = nought;"))
    outcome = cli("gemm -m 1:3 --device", device, "--kernel", kernel)
    outcome.says(2, "does not compile", "nought")
    assert re.search(r"bad\.hip[:(]17\b", outcome.err)


def test_no_compiler_and_a_crashing_one(cli, write, monkeypatch):
    crashing = write("cxx", '#!/bin/sh\ncase "$*" in *" -c "*) kill -SEGV $$;; esac\nexec g++ "$@"\n')
    crashing.chmod(0o755)
    write("k.hip", (CORPUS / "gemm_tiled.hip").read_text())
    monkeypatch.setenv("CXX", str(crashing))
    cli(SMALL, "--device cpu --kernel k.hip").says(3, "crashed")
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("PATH", "")
    cli(SMALL, "--device cpu").says(3, "no C++ compiler")


@pytest.mark.long
def test_clang_gives_the_same_verdicts(cli, monkeypatch):
    monkeypatch.setenv("CXX", need(shutil.which("clang++"), "clang++"))
    for op in ("gemmfp16 -m 9 -n 9 -k 9", "transpose --rows 9", "softmax --outer 3 -F 1", "getitem --rows 9"):
        assert cli(op, "-t 0 --device cpu").code == 0
    outcome = cli("gemm -m 9 -n 9 -k 40 --sanitize --format jsonl --kernel", CORPUS / "gemm_missing_barrier.hip")
    assert (outcome.record["verdict"], outcome.record["compiler"][:5]) == ("race", "clang")


def test_no_verdict_is_asked_for(cli):
    outcome = cli(SMALL, "-V 0 -t 0 --format jsonl --device cpu --kernel", CORPUS / "gemm_drops_k_tail.hip")
    assert (outcome.code, outcome.verdicts) == (0, ["unverified"])


def test_unsupported_is_not_a_pass(cli):
    command = (SMALL, "--device cpu --kernel", CORPUS / "gemm_float4.hip")
    assert (cli(*command).code, cli(*command, "--allow-unsupported").code) == (3, 0)


@pytest.mark.long
def test_devices(cli, device):
    rows = cli("devices --format jsonl").records
    assert {row["device"].split(":")[0] for row in rows} == {"hip", "cuda", "cpu"}
    assert all(row["available"] or row["reason"] for row in rows)
    outcome = cli("devices --self-test --format jsonl --device", device)
    assert (outcome.code, {record["passed"] for record in outcome.records}) == (0, {True})
    assert len(outcome.records) >= 12


STEPS = {"neg", "abs", "relu", "contiguous", "permute"}


@pytest.mark.parametrize("command", ["", *sorted(RESERVED_NAMES - STEPS)])
def test_help_has_examples(cli, command):
    outcome = cli(command, "--help")
    assert outcome.code == 0
    assert re.search(r"Examples?:\n +hipdriver", outcome.out)


@pytest.mark.parametrize("command", [name for name, each in BUILT_IN.items() if each.summary])
def test_an_operators_help_is_short_and_still_names_every_flag(cli, command):
    short, full = cli(command, "--help").out, cli(command, "--help-all").out
    assert len(short.splitlines()) <= 100
    assert "--page-align" in short
    assert ("unmapped" in short, "unmapped" in full) == (False, True)


def test_help_and_version_import_no_numpy():
    outcome = spawn("--help", env={"PYTHONPROFILEIMPORTTIME": 1})
    assert ("click" in outcome.err, "numpy" in outcome.err) == (True, False)
    assert re.fullmatch(r"hipdriver \d+\.\d+\.\d+\n", spawn("--version").out)


def test_shell_completion():
    words = {"_HIPDRIVER_COMPLETE": "bash_complete", "COMP_WORDS": "hipdriver gemm --trans-", "COMP_CWORD": 2}
    assert spawn(env=words).out.split() == ["plain,--trans-a", "plain,--trans-b"]


@pytest.mark.gpu
def test_a_failed_assertion_on_nvidia_is_quoted_with_its_line(cli, write):
    source = "// op: transpose\n// grid: 1\n// block: 1\n"
    source += "__global__ void k(const float* x, float* y, int rows, int cols) {\n    assert(rows < 0);\n}\n"
    record = cli("transpose --rows 1 --cols 1 --device gpu --format jsonl --kernel", write("k.hip", source)).record
    assert record["verdict"] == "fault"
    assert record["device"].startswith("hip") or any(
        "k.hip:5" in line and "rows < 0" in line for line in record["details"]
    )
