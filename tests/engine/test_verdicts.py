"""A verdict claims only what was run, and rests only on evidence about the kernel."""

import signal
from functools import partial

import hipdriver
import pytest
from support import CORPUS, EXAMPLES, TESTS, edited, rocm, spawn

FAULTS = TESTS / "faults"
JSON = "--device cpu --format jsonl"
HOST = """import time
import hipdriver

class Twice(hipdriver.Operator, name="twice"):
    accuracy = hipdriver.EXACT

    def output(self, x):
        return x.shape

    def reference(self, x):
        return 2 * x

    def host(self, x):
        time.sleep({seconds})
        return x + x
"""
CRASHES_AT_WAVE_32 = """#!/bin/sh
for word in "$@"; do
    if [ -f "$word" ] && grep -qs "define HIPDRIVER_WAVE 32" "$word"; then
        echo "internal compiler error" >&2
        exit 4
    fi
done
exec g++ "$@"
"""


@pytest.fixture
def twice():
    """Returns an operator that is registered for one test only."""

    class Twice(hipdriver.Operator, name="twice_for_verdicts"):
        n = hipdriver.size(8)
        accuracy = hipdriver.EXACT

        def output(self, x):
            return x.shape

        def reference(self, x):
            return 2 * x

    return Twice


def twice_kernel(write, name, factor):
    body = f"__global__ void k(const float* x, float* y) {{ y[blockIdx.x] = {factor} * x[blockIdx.x]; }}"
    return write(name, f"// op: twice_for_verdicts\n// grid: n\n// block: 1\n{body}")


def test_a_compiler_crash_at_one_wave_size_is_no_pass(write):
    compiler = write("c++", CRASHES_AT_WAVE_32)
    compiler.chmod(0o755)
    kernel = FAULTS / "plugins" / "rmsnorm_needs_wave64.hip"
    outcome = spawn("--plugin", EXAMPLES / "rmsnorm.py", "check --dtype f32", JSON, kernel, env={"CXX": compiler})
    assert (outcome.code, outcome.verdicts) == (3, ["error"])


@pytest.mark.long
def test_a_kernel_that_compiles_at_only_one_wave_size_runs_at_that(cli):
    kernel = FAULTS / "battery" / "only_wave32.hip"
    assert cli("transpose --rows 5 --cols 7 -t 0 --kernel", kernel, JSON).record["wave"] == 32
    outcome = cli("check --require-all", kernel, JSON)
    assert (outcome.code, outcome.verdicts, outcome.record["check"]["waves"]) == (3, ["pass"], [32])
    assert "wave 64" in outcome.out


def test_a_subclass_with_no_name_of_its_own_is_what_is_tested(write, twice):
    class Right(twice):
        kernel = twice_kernel(write, "right.hip", 2)

    class Broken(Right):
        kernel = twice_kernel(write, "broken.hip", 3)

    class Thrice(Broken):
        def reference(self, x):
            return 3 * x

    assert [bool(hipdriver.verify(each, device="cpu")) for each in (Right, Broken, Thrice)] == [True, False, True]


def test_the_python_interface_does_not_time_the_sanitizer(write, twice):
    kernel = twice_kernel(write, "right.hip", 2)
    assert hipdriver.verify(twice, kernel=kernel, device="cpu", time=True).time_us
    assert hipdriver.verify(twice, kernel=kernel, device="cpu", time=True, sanitize=True).time_us is None


def test_a_host_function_claims_no_guard_page_and_no_sanitizer(cli, write):
    plugin = write("p.py", HOST.format(seconds=0))
    outcome = cli("--plugin", plugin, "twice --sanitize --require-all", JSON)
    assert (outcome.code, outcome.verdicts) == (3, ["pass"])
    assert {row["page_align"] for row in outcome.record["data"]} == {"none"}
    assert "it watches only kernels" in outcome.out


def test_a_host_function_times_out(cli, write):
    outcome = cli("--plugin", write("p.py", HOST.format(seconds=60)), "twice --timeout 0.5", JSON)
    assert (outcome.code, outcome.verdicts) == (1, ["hang"])


def test_strict_demands_more_than_65535_tiles(cli):
    kernel = FAULTS / "battery" / "transpose_grid_y_wrong.hip"
    record = cli("check --strict --wave 64", kernel, JSON).record
    assert record["verdict"] == "wrong"
    assert cli(record["repro"].removeprefix("hipdriver")).code == 1
    assert cli(record["repro"].removeprefix("hipdriver").replace("--strict", "")).code == 3


def test_an_unwritable_folder_for_save_does_not_hide_a_wrong_kernel(cli, write):
    write("file", "")
    flags = "gemm -m 3 -n 5 -k 17 -t 0 --save file/saved --kernel"
    assert cli(flags, CORPUS / "gemm_drops_k_tail.hip", JSON).code == 1
    assert cli(flags, CORPUS / "gemm_naive.hip", JSON).code == 3


def test_check_asks_the_real_compiler_of_the_architecture(write):
    """The emulator takes an array whose length is a variable, and the GPU's compiler does not."""
    text = (CORPUS / "transpose_flat.hip").read_text()
    kernel = write("k.hip", text.replace("{", "{ volatile int spare[blockDim.x]; spare[0] = 1;", 1))
    outcome = spawn("check --arch gfx942 --dtype f32", kernel, JSON, env={"ROCM_PATH": rocm()})
    assert (outcome.code, outcome.verdicts) == (2, ["error"])
    assert "hiprtc" in outcome.record["reason"]


@pytest.mark.long
def test_check_says_when_the_real_compiler_is_missing(write):
    kernel = write("k.hip", edited(CORPUS / "transpose_flat.hip", "// grid", "// requires: rows * cols <= 4\n// grid"))
    outcome = spawn("check --arch gfx942 --dtype f32 --require-all", kernel, JSON, env={"ROCM_PATH": "/none"})
    assert (outcome.code, outcome.verdicts) == (3, ["pass"])
    assert "compiling for gfx942" in outcome.out


def test_an_interrupt_that_lands_in_a_finalizer_still_ends_the_run(write):
    """Python drops an exception that is raised in __del__, which is where Ctrl-C can catch a library such as Dask."""
    finalizer = "class Interrupted:\n    def __del__(self):\n        raise KeyboardInterrupt\nInterrupted()\n"
    plugin = write("p.py", HOST.format(seconds=20) + finalizer)
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores them.
    spawn("--plugin", plugin, "twice", JSON, preexec_fn=heed_interrupts).says(130, "interrupted")
