"""The AMD back end without an AMD GPU: the real compiler, and the real bindings over a stand-in runtime."""

import os
import resource
import subprocess

import pytest
from device_calls import count_around_a_reload
from hipdriver.engine.pool.runner import Runner
from support import CORPUS, TESTS, rocm, spawn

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


@without_amd_gpu
def test_no_gpu_and_no_rocm(cli, real, monkeypatch):
    cli("gemm --device hip").says(3, "ROCm is installed, but finds no GPU")
    monkeypatch.setenv("ROCM_PATH", "/nowhere")
    cli("gemm --device hip").says(3, "libamdhip64.so was not found")


@pytest.mark.long
def test_the_self_test_and_with_it_every_operator(cli, standin):
    standin("slow-map")
    outcome = cli("devices --self-test --format jsonl")
    assert {(each["device"], each["passed"]) for each in outcome.records} == {("hip:0", True)}, outcome.out
    assert len(outcome.records) >= 12
    assert "gemm_mfma" in outcome.out


@pytest.mark.long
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


@pytest.mark.parametrize(("mode", "phrase"), [("", "an access"), ("error-code", "hipErrorIllegalAddress")])
def test_both_kinds_of_fault_are_survived(cli, standin, mode, phrase):
    standin(mode)
    outcome = cli(
        "gemm -m 1,16 -n 1 -k 1,16 --shard 1/3 -t 0 --device hip --format jsonl --kernel",
        CORPUS / "gemm_reads_past_a.hip",
    )
    assert (outcome.code, outcome.verdicts) == (1, ["fault", "pass"])
    assert phrase in outcome.records[0]["reason"]
    assert "12 to 4,107 bytes past the end of a" in outcome.records[0]["reason"]


TRANSPOSE = """// op: transpose
// grid: 1
// block: 1
// repeat: 2
__global__ void k(const float* x, float* y, int rows, int cols) { STATEMENT; }
"""


def test_a_fault_is_placed_no_more_exactly_than_its_page(cli, standin, write):
    standin("")
    kernel = write("k.hip", TRANSPOSE.replace("STATEMENT", "y[0] = x[-1]"))
    record = cli("transpose --rows 1 --cols 1 --page-align front --device hip --format jsonl --kernel", kernel).record
    assert record["reason"].startswith("an access at most 4,096 bytes before the start of x")


def test_a_trap_that_the_next_launch_reports_is_a_fault_and_leaves_no_core_file(standin, write, tmp_path):
    def allow_core_files():
        _, hard_limit = resource.getrlimit(resource.RLIMIT_CORE)
        resource.setrlimit(resource.RLIMIT_CORE, (hard_limit, hard_limit))

    standin("error-code")
    kernel = write("k.hip", TRANSPOSE.replace("STATEMENT", "assert(rows < 0)"))
    command = "transpose --rows 1 --cols 1 --device hip --format jsonl --kernel"
    outcome = spawn(command, kernel, cwd=tmp_path, preexec_fn=allow_core_files)
    assert (outcome.code, outcome.record["reason"]) == (1, "the kernel trapped (hipErrorLaunchFailure)")
    assert not list(tmp_path.glob("*core*"))


def test_a_refused_launch_is_not_a_fault(cli, standin):
    standin("error-code no-launch")
    outcome = cli("transpose --rows 1 --cols 1 --solution transpose_plain -t 0 --device hip --format jsonl")
    assert (outcome.code, outcome.verdicts) == (3, ["unsupported"])


def test_far_strides_are_mapped_in_a_way_that_rocm_7_accepts(cli, standin):
    """The second row of a lies across two granules, and the first in one."""
    standin("error-code")
    outcome = cli("gemm -m 3 -n 1 -k 64 --lda 67633144 --solution gemm_plain -t 0 --device hip --format jsonl")
    assert (outcome.code, outcome.verdicts) == (0, ["pass"]), outcome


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


def test_reloading_resets_global_variables(standin, monkeypatch):
    standin("")
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
    with Runner() as runner:
        assert runner.call(count_around_a_reload, "hip") == [11, 12, 11]


def test_a_launcher_is_replayed_and_told_the_runtimes_occupancy(cli, standin, write):
    launcher = """
        __global__ void move(const float* x, float* y, int rows, int cols) {
            for (int at = blockIdx.x; at < rows * cols; at += 3) y[at % cols * rows + at / cols] = x[at];
        }
        void transpose(const float* x, float* y, int rows, int cols, hipStream_t stream) {
            int blocks;
            hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, move, 1, 0);
            hipMemsetAsync(y, 0, sizeof(float) * rows * cols, stream);
            hipLaunchKernelGGL(move, blocks == 3 ? 3 : 1, 1, 0, stream, x, y, rows, cols);
        }"""
    standin("")
    assert cli("transpose --rows 3 --cols 5 -t 0 --device hip --kernel", write("k.hip", launcher)).code == 0
