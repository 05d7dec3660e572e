"""The AMD back end without an AMD GPU: the real compiler, and the real bindings over a stand-in runtime."""

import os
import subprocess
from collections import defaultdict
from dataclasses import replace

import pytest
from code_objects import check_compiled
from hipdriver.core.target import gpu_target
from hipdriver.devices import instruments
from hipdriver.engine.inspection import cases_of
from hipdriver.engine.runner import Runner
from hipdriver.engine.selection import all_solutions, kernel_file, solution
from support import CORPUS, TESTS, rocm
from test_corpus import RIGHT
from test_kernel_files import LIBRARY

without_amd_gpu = pytest.mark.skipif(os.path.exists("/dev/kfd"), reason="there is an AMD GPU")


@pytest.fixture
def real(monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(rocm()))


@pytest.fixture(scope="module")
def standin_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("standin")
    subprocess.run(
        ["gcc", "-shared", "-fPIC", TESTS / "standin/libamdhip64.c", "-o", folder / "libamdhip64.so"], check=True
    )
    return folder


@pytest.fixture
def standin(standin_folder, monkeypatch):
    """Call it with the stand-in's modes."""
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{standin_folder}:{rocm()}/lib")
    monkeypatch.setenv("PYTHONPATH", str(TESTS / "standin"))
    for name in ("ROCM_PATH", "ROCM_HOME"):
        monkeypatch.delenv(name, raising=False)
    return lambda modes: monkeypatch.setenv("STANDIN", modes)


@pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx1100"])
def test_every_kernel_compiles_and_takes_the_arguments_that_we_pass(real, monkeypatch, arch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS))
    target, entries = gpu_target(arch), defaultdict(dict)
    files = [solution(operator, name) for name, operator in all_solutions().items()]
    files += [kernel_file(str(CORPUS / row["file"]), (), ()) for row in RIGHT]
    files += [kernel_file(str(TESTS / "subset.hip"), (), ())]
    for plan in (case.plan for file in files for case in cases_of(file, target, {}) if case.plan):
        counts = {plan.program.entries[launch.entry]: len(launch.arguments) for launch in plan.launches}
        entries[replace(plan.program, entries=())] |= dict.fromkeys(plan.program.entries) | counts
    entries[replace(instruments.program(), entries=())] = dict.fromkeys(instruments.program().entries)
    labels = {program.label for program in entries}
    assert ("gemm_mfma" in labels, len(labels) > 30) == (arch != "gfx1100", True)
    with Runner() as runner:
        for program, counts in entries.items():
            runner.call(check_compiled, (replace(program, entries=tuple(counts)), target, list(counts.values())))


@without_amd_gpu
def test_no_gpu_and_no_rocm(cli, real, monkeypatch):
    cli("gemm --device hip").says(3, "ROCm is installed, but finds no GPU")
    monkeypatch.setenv("ROCM_PATH", "/nowhere")
    cli("gemm --device hip").says(3, "libamdhip64.so was not found")


def test_the_self_test_and_with_it_every_operator(cli, standin):
    standin("slow-map")
    outcome = cli("devices --self-test --format jsonl")
    assert [(each["device"], each["passed"]) for each in outcome.records] == [("hip:0", True)] * 12, outcome.out
    assert "gemm_mfma" in outcome.out


def test_wrong_kernels_of_every_operator_on_two_devices(cli, standin, write):
    standin("gfx1100")
    names = ("gemm_drops_k_tail", "transpose_through_f16", "softmax_backward_drops_dot", "getitem_no_negatives")
    kernels = [word for name in names for word in ("--kernel", CORPUS / f"{name}.hip")]
    write(
        "t.csv", "op,m,n,k,rows,cols,outer,length\ngemm,1,1,19\ntranspose,,,,1,9\nsoftmax,,,,,,2,5000\ngetitem,,,,9\n"
    )
    outcome = cli("sweep t.csv --device hip:0,1 --format jsonl", kernels)
    assert [(each["device"], each["verdict"]) for each in outcome.records] == [
        ("hip:0", "wrong"),
        ("hip:1", "wrong"),
    ] * 2


@pytest.mark.parametrize(("mode", "phrase"), [("", "past the end of a"), ("error-code", "hipErrorIllegalAddress")])
def test_both_kinds_of_fault_are_survived(cli, standin, mode, phrase):
    standin(mode)
    outcome = cli(
        "gemm -m 1,16 -n 1 -k 1,16 --shard 1/3 -t 0 --device hip --format jsonl --kernel",
        CORPUS / "gemm_reads_past_a.hip",
    )
    assert (outcome.code, outcome.verdicts) == (1, ["fault", "pass"])
    assert phrase in outcome.records[0]["reason"]


def test_without_virtual_memory_canaries_see_a_stray_write(cli, standin):
    standin("no-vmm")
    outcome = cli(
        "transpose --rows 1 --cols 1 --device hip --format jsonl --kernel", CORPUS / "transpose_writes_one_more.hip"
    )
    assert (outcome.record["verdict"], "past the end of y" in outcome.record["reason"]) == ("fault", True)


def test_no_memory(cli, standin):
    standin("no-memory")
    cli("transpose --device hip").says(3, "too little free memory")


def test_inspect_for_amd(cli, real):
    record = cli("inspect --arch gfx1100 --dtype f32 --format jsonl", CORPUS / "gemm_tiled.hip").record
    assert (record["wave"], record["shared_bytes"], record["spills"], record["scratch_bytes"]) == (32, 2048, 0, 0)
    assert 4 < record["registers"] < 256
    assert "v_mfma_f32_32x32x8" in cli("inspect --arch gfx942 --solution gemm_mfma --dtype bf16 --assembly").out
    cli("inspect --arch gfx9999").says(2, "does not know the architecture gfx9999")
    cli("inspect --arch mi300").says(2, "not an architecture")


def test_inspect_for_nvidia(cli):
    record = cli("inspect --arch sm_80 --dtype f32 --format jsonl", CORPUS / "gemm_tiled.hip").record
    assert (record["wave"], record["shared_bytes"], record["spills"]) == (32, 2048, 0)
    assert 4 < record["registers"] < 256
    cli("inspect --arch sm_11", CORPUS / "gemm_tiled.hip").says(2, "does not know the architecture sm_11")


@pytest.mark.parametrize("text", [LIBRARY, (TESTS / "subset.hip").read_text()], ids=["a library", "the subset"])
def test_nvrtc_takes_what_the_emulator_does(cli, write, text):
    assert cli("inspect --arch sm_90", write("k.hip", text)).code == 0


def test_hoppers_own_kernels_compile(cli):
    names = [name for name in all_solutions() if "wgmma" in name] + ["gemm_mma", "getitem_vector_atomic"]
    for dtype, chosen in (("bf16", names), ("f64", ["gemm_dmma", "gemm_dmma_split_k"])):
        outcome = cli(
            f"inspect --arch sm_90 --dtype {dtype} --format jsonl", *(f"--solution {name}" for name in chosen)
        )
        assert {record["kernel"] for record in outcome.records} == set(chosen), outcome.err
