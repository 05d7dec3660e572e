"""Plugins, chains and the Python interface."""

import shlex
import subprocess
import sys

import hipdriver
import numpy as np
import pytest
from support import CORPUS, EXAMPLES, edited, spawn

OPS, RMSNORM = ["--plugin", EXAMPLES / "custom_ops.py"], ["--plugin", EXAMPLES / "rmsnorm.py"]
HALVED = [0, 0, 0, 0, 0, 0, 6, 7, 8, 9, 10, 11]

PLUGIN = """import hipdriver

class Double(hipdriver.Operator, name="double"):
    accuracy = hipdriver.EXACT

    def output(self, x):
        return x.shape

    def reference(self, x):
        return 2 * x

    def host(self, x):
        return x + x
"""


@pytest.mark.parametrize(
    ("start", "steps", "shape", "values"),
    [
        ("4x3", "half_copy_host", [4, 3], HALVED),
        ("4x3", "half_copy_device", [4, 3], HALVED),
        ("4x3", "half_copy_device_same_buffer", [4, 3], HALVED),
        ("4x4x4", "stride_two", [2, 2, 2], [0, 2, 8, 10, 32, 34, 40, 42]),
        ("4x6", "neg permute:1,0 contiguous half_copy_host abs stride_two relu", [3, 2], [0, 0, 0, 0, 4, 16]),
    ],
)
def test_chains(cli, start, steps, shape, values, device):
    outcome = cli(OPS, f"chain --shape {start} --fill iota --print --format jsonl --device {device} {steps}")
    assert (outcome.code, outcome.verdicts) == (0, ["pass"] * len(steps.split()))
    assert (outcome.records[-1]["shape"], outcome.records[-1]["values"]) == (shape, values)


def test_a_chain_on_the_users_data(cli, tmp_path):
    x, weight = np.asfortranarray(np.arange(24.0).reshape(2, 3, 4)), np.array([1, -2, 3, 0.5])
    np.save(tmp_path / "x.npy", x), np.save(tmp_path / "w.npy", weight)
    outcome = cli(
        RMSNORM,
        "chain --input x.npy --input w.npy --dtype f32 --print --format jsonl --device cpu rmsnorm:eps=2 softmax",
    )
    y = np.exp(x * weight / np.sqrt((x * x).mean(axis=2, keepdims=True) + 2))
    assert outcome.records[-1]["shape"] == [2, 3, 4]
    assert np.allclose(outcome.records[-1]["values"], (y / y.sum(axis=2, keepdims=True)).ravel())


def test_a_chain_names_the_first_step_that_fails(cli, write):
    write("p.py", PLUGIN.replace("x + x", "x * x"))
    outcome = cli("--plugin p.py chain --shape 2x3 --fill iota --device cpu permute double permute")
    assert outcome.code == 1
    assert "WRONG  step 2: double" in outcome.out
    assert "step 3" not in outcome.out


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("chain --shape 4x6 neg permute:1,0 stride_two", "step 3, stride_two: stride_two refuses 6x4 with strides 1,6"),
        ("chain --shape 4x6 rmsnorm", "rmsnorm takes 2 inputs, and gets 1"),
        ("chain --shape 4x6 --shape 5 rmsnorm", "'weight' to be 6"),
        ("chain --shape 4x6 --shape 4x6 neg", "2 are given"),
        ("chain --shape 4x6 permute:0,0", "not an order"),
        ("chain --shape 4x6 gemm", "no such step"),
        ("chain --input nothing.npy neg", "cannot read"),
        ("stride_two --shape 4x6 --strides 1,4", "must be contiguous"),
    ],
)
def test_refusals_come_before_anything_runs(cli, command, phrase):
    outcome = cli(OPS, RMSNORM, command, "--device cpu")
    outcome.says(2, phrase)
    assert outcome.out == ""


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("import hipdriver", "import hipdriver; 1 / 0", "p.py:1: loading the plugin: ZeroDivisionError"),
        ("def output(self, x):", "def output(self, x)", "p.py:6: loading the plugin: SyntaxError"),
        ("return x.shape", "return x.shaep", "p.py:7: double.output: AttributeError"),
        ("2 * x", "x.reshape(7, 11)", "p.py:10: double.reference: ValueError"),
        ("2 * x", "x[:1]", "p.py:9: double.reference returned the shape (1, 3)"),
        ("return x + x", "raise SystemExit(1)", "p.py:13: double.host: SystemExit"),
        ("    accuracy = hipdriver.EXACT", "    accuracy = 1e-3", "p.py:3: Double: its accuracy must be"),
        ('"double"', '"gemm"', "p.py:3: the name 'gemm' is taken"),
        ('"double"', '"rmsnorm"', "rmsnorm.py:5"),
        (', name="double"', "", "defines no operator"),
    ],
)
def test_a_mistake_in_a_plugin_is_never_a_wrong_kernel(cli, write, old, new, phrase):
    write("p.py", PLUGIN.replace(old, new))
    cli(RMSNORM, "--plugin p.py double --shape 2x3 --device cpu").says(2, phrase)


def test_an_installed_plugin_with_a_helper(write, tmp_path):
    write("site/mine.py", PLUGIN.replace("2 * x", "twice(x)") + "from helper import twice\n")
    write("site/helper.py", "def twice(x): return 2 * x")
    write("site/mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    write("site/mine-1.dist-info/entry_points.txt", "[hipdriver.operators]\nmine = mine\n")
    outcome = spawn("double --dtype f16,f64 --device cpu --format jsonl", env={"PYTHONPATH": tmp_path / "site"})
    assert outcome.verdicts == ["pass"] * 2
    assert outcome.records[0]["repro"].startswith("hipdriver double")


@pytest.mark.long
def test_rmsnorm_passes_check(cli, device):
    assert len((EXAMPLES / "rmsnorm.py").read_text().splitlines()) < 40
    assert cli(RMSNORM, "check --dtype f16 --device", device, EXAMPLES / "rmsnorm.hip").code == 0


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("i < cols; i += warpSize) sum", "i < cols / 4 * 4; i += warpSize) sum", "wrong"),
        ("__syncthreads();", "", "race"),
        ("sum += float(x[i]) * float(x[i])", "sum = T(sum + float(x[i]) * float(x[i]))", "wrong"),
    ],
    ids=["a dropped tail", "a race", "sums in f16"],
)
@pytest.mark.long
def test_rmsnorm_slips_are_caught(cli, write, old, new, verdict):
    kernel = write("k.hip", edited(EXAMPLES / "rmsnorm.hip", old, new))
    record = cli(RMSNORM, "check --dtype f16 --device cpu --format jsonl", kernel).record
    assert record["verdict"] == verdict
    assert spawn(shlex.split(record["repro"])[1:]).code == 1


def test_a_number_that_the_kernel_takes_must_be_used(cli, write):
    kernel = write("k.hip", edited(EXAMPLES / "rmsnorm.hip", "+ eps", "+ 1e-5f"))
    record = cli(RMSNORM, "check --dtype f32 --device cpu --format jsonl", kernel).record
    assert (record["verdict"], record["problem"]["eps"]) == ("wrong", 5e-6)


def test_verify_and_the_assertion(write):
    kernel = write("k.hip", (CORPUS / "gemm_drops_k_tail.hip").read_text())
    problem = {"m": 3, "n": 4, "k": 19, "dtype": np.float16, "device": "cpu"}
    report = hipdriver.verify("gemm", kernel=kernel, **problem)
    assert (bool(report), report.verdict, report.time_us) == (False, "wrong", None)
    with pytest.raises(AssertionError, match=r"(?s)First: c\[0, 0, 0\] should be.*Reproduce:\n +hipdriver gemm"):
        hipdriver.assert_passes(report)
    kernel.write_text((CORPUS / "gemm_tiled.hip").read_text())
    hipdriver.assert_passes(hipdriver.verify("gemm", kernel=kernel, **problem))
    assert not hipdriver.verify("gemm", kernel=kernel, trans_a="T", **problem)


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({"alhpa": 2}, "no field 'alhpa'"),
        ({"wave": 16}, "32 or 64"),
        ({"timeout": "x"}, "timeout"),
        ({"kernel": [1]}, "path"),
    ],
)
def test_bad_arguments_raise_our_own_error(arguments, phrase):
    with pytest.raises(hipdriver.Error, match=phrase):
        hipdriver.verify("gemm", **arguments)


@pytest.mark.parametrize("is_interactive", [False, True])
def test_a_script_with_no_guard_and_a_notebook(write, is_interactive):
    use = "print(hipdriver.verify(Double, shape=(2, 3), device='cpu').verdict)\n"
    text = PLUGIN + use + (PLUGIN.replace("x + x", "x") + use) * is_interactive
    done = subprocess.run(
        [sys.executable, *(["-c", text] if is_interactive else [write("s.py", text)])], capture_output=True, text=True
    )
    assert done.stdout.split() == ["pass", *["wrong"] * is_interactive], done.stderr


def test_the_public_names():
    names = "EXACT Error Operator Refused Report Rounding Tensor assert_passes check"
    names += " choice erf may_round number size stride switch ulps verify"
    names += " also_right derived form_choice integer layouts overwrite presence saved"
    assert hipdriver.__all__ == sorted(names.split())
    assert all(getattr(hipdriver, name).__doc__ for name in hipdriver.__all__)
