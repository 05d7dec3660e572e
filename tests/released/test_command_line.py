"""Commands, flags, exit codes and the environment."""

import importlib.metadata
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import click
import hipdriver
import pytest
from hipdriver.commands.main import cli as program
from support import PROGRAM, lines_in, rocm, spawn, wait_for

from .observe import EXPECTED, assert_kept, describe_flag, parameters_of, read_lines

FLAGS = read_lines(EXPECTED / "flags.jsonl")
LISTINGS = json.loads((EXPECTED / "listings.json").read_text())

COMMANDS = sorted({name for flag in FLAGS for name in flag["commands"]})
SUFFIXED = [
    operator + suffix
    for operator in ("gemm", "transpose", "softmax", "getitem")
    for suffix in ("fp16", "bfp16", "fp32", "fp64")
]


@pytest.mark.parametrize("command", COMMANDS + SUFFIXED, ids=lambda name: name or "hipdriver")
def test_every_flag_keeps_its_spellings_kind_choices_and_default(command):
    options = [each for each in parameters_of(command) if isinstance(each, click.Option)]
    by_spelling = {spelling: option for option in options for spelling in option.opts}
    without_suffix = re.sub(r"b?fp\d+$", "", command)
    released = [flag for flag in FLAGS if without_suffix in flag["commands"]]
    assert released

    for old in released:
        spellings = old["flag"].split()
        assert set(spellings) <= set(by_spelling)
        assert len({by_spelling[spelling].name for spelling in spellings}) == 1, f"{spellings} have parted"
        new = describe_flag(by_spelling[spellings[0]])
        assert new["kind"] == old["kind"] or (old["kind"], new["kind"]) == ("value", "repeatable"), old
        # A command may apply a default or check a choice itself. The recorded results hold those.
        if "choices" in old and "choices" in new:
            assert set(old["choices"]) <= set(new["choices"]), old
        if "default" in old and "default" in new:
            assert new["default"] == old["default"], old


@pytest.mark.parametrize("flag", ["-h", "-?", "--help"])
def test_help(cli, flag):
    assert cli(flag).out.startswith("Usage: hipdriver ")
    assert cli("gemm", flag).out.startswith("Usage: hipdriver gemm ")


def test_the_version_through_python_dash_m():
    outcome = spawn("--version")
    assert (outcome.code, outcome.out) == (0, f"hipdriver {hipdriver.__version__}\n")


def test_shell_completion():
    words = {"_HIPDRIVER_COMPLETE": "bash_complete", "COMP_WORDS": "hipdriver swe", "COMP_CWORD": "1"}
    assert spawn(env=words).out.split() == ["plain,sweep"]


def test_the_program_and_its_extras_are_installed_under_their_names():
    distribution = importlib.metadata.distribution("hipdriver")
    assert "hipdriver" in distribution.entry_points.select(group="console_scripts").names
    assert {"cuda", "report", "cluster"} <= set(distribution.metadata.get_all("Provides-Extra"))


def test_every_solution_can_still_be_named(cli, write):
    table = write("operators.csv", "op,dtype\ngemm,f32\ntranspose,f32\nsoftmax,f32\ngetitem,f32\n")
    named = [f"--solution {name}" for name in LISTINGS["solutions"]]
    outcome = cli("sweep --dry-run --device cpu --format jsonl", table, *named)
    assert {record["kernel"] for record in outcome.records} == set(LISTINGS["solutions"])


def test_the_json_of_devices(cli):
    (cpu,) = [row for row in cli("devices --format jsonl").records if row["device"] == "cpu"]
    assert_kept(LISTINGS["cpu"], cpu)


def test_the_json_of_inspect(cli):
    assert_kept(LISTINGS["inspect"], cli("inspect gemm.hip --arch sm_90 --format jsonl").record)


@pytest.mark.parametrize("variable", ["ROCM_PATH", "ROCM_HOME"])
def test_rocm_is_found_through_either_variable(variable):
    environment = {"ROCM_PATH": None, "ROCM_HOME": None, variable: rocm()}
    outcome = spawn("inspect gemm.hip --arch gfx942 --format jsonl", env=environment)
    assert (outcome.record["arch"], outcome.record["shared_bytes"]) == ("gfx942", 2048)


@pytest.mark.parametrize("variable", ["CUDA_HOME", "CUDA_PATH"])
def test_the_disassembler_is_found_through_either_variable(write, tmp_path, variable):
    if shutil.which("nvdisasm"):
        pytest.skip("the one on PATH comes first")
    write("toolkit/bin/nvdisasm", f"#!/bin/sh\ntouch '{tmp_path}/was-run'\n").chmod(0o700)
    environment = {"CUDA_HOME": None, "CUDA_PATH": None, variable: tmp_path / "toolkit"}
    spawn("inspect gemm.hip --arch sm_90 --asm", env=environment)
    assert (tmp_path / "was-run").exists()


def test_cxx_names_the_host_compiler():
    outcome = spawn("gemm --dry-run --device cpu", env={"CXX": "/no/such/compiler"})
    assert outcome.code == 3
    assert "/no/such/compiler" in outcome.err


def test_compiled_kernels_are_kept_under_xdg_cache_home(cli):
    cache = Path(os.environ["XDG_CACHE_HOME"], "hipdriver")
    before = set(cache.rglob("*"))
    kernel = Path("gemm.hip")
    kernel.write_text(kernel.read_text().replace("{", f"{{ int never_compiled_before = {os.getpid()};", 1))
    assert cli("gemm -m 1 -n 1 -k 1 -t 0 --device cpu --kernel gemm.hip").code == 0
    assert set(cache.rglob("*")) - before


ONE_GEMM = "gemm -m 2 -n 3 -k 4 -t 0 --device cpu"


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (f"{ONE_GEMM} --no-such-flag", 2),
        (f"{ONE_GEMM} -m 1e3", 2),
        (f"{ONE_GEMM} --kernel missing.hip", 2),
        (f"{ONE_GEMM} -F 2", 3),
        (f"{ONE_GEMM} --kernel gemm.hip --alpha 2", 3),
        (f"{ONE_GEMM} --kernel gemm.hip --alpha 2 --allow-unsupported", 0),
        (f"{ONE_GEMM} --kernel gemm_drops_k_tail.hip --dtype f16 -k 19 --trans-a T,N --lda 1,19", 1),
        (f"{ONE_GEMM} --kernel gemm.hip --alpha 2 --lda 4,1", 2),
    ],
    ids=["flag", "value", "file", "nothing to do", "unsupported", "allowed", "1 before 2 and 3", "2 before 3"],
)
def test_exit_codes(cli, command, code):
    assert cli(command).code == code


def test_a_kernel_that_does_not_compile_is_an_error_with_exit_2(cli, write):
    write(
        "broken.hip", "// op: transpose\n// grid: rows, cols\n// block: 1\n__global__ void k(float* x, float* y) { z; }"
    )
    outcome = cli("transpose --kernel broken.hip --rows 2 --cols 2 --device cpu --format jsonl")
    assert (outcome.code, outcome.record["verdict"], outcome.record["exit"]) == (2, "error", 2)


def test_a_bug_in_hipdriver_is_exit_70(cli, monkeypatch):
    monkeypatch.setattr(program, "invoke", lambda context: 1 / 0)
    assert cli("devices").code == 70


def test_an_interrupt_is_exit_130(tmp_path):
    arguments = ["gemm", "-m", "1:100000", "--dry-run", "--device", "cpu", "--format", "jsonl"]
    listing = tmp_path / "listing"
    with listing.open("w") as output:
        process = subprocess.Popen(
            [*PROGRAM, *arguments],
            stdout=output,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits "ignore".
        )
    try:
        wait_for(lambda: lines_in(listing))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    finally:
        process.kill()
