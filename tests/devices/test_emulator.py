"""The emulator as a process: its state, its limits, and what it takes for a hang."""

import operator
import os
import pickle
import resource
import shutil
import signal
import struct
import subprocess
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hipdriver.core import cache
from hipdriver.core.buffer import Buffer, Extent, Role
from hipdriver.core.errors import UnavailableError
from hipdriver.core.observation import KernelFailure
from hipdriver.core.plan import Launch, Program
from hipdriver.core.target import cpu_target
from hipdriver.devices import open_device
from hipdriver.devices.base import Job
from hipdriver.devices.cpu import host_compiler
from hipdriver.engine.pool.worker import Worker
from hipdriver.refs.dtypes import I32
from support import CORPUS, PROGRAM, need, spawn, wait_for

SMALL = "transpose --rows 3 --cols 4 -t 0 --device cpu --solution transpose_plain --format jsonl"


class Kernel:
    """A kernel's body, loaded on a cpu device of its own. It is given `y`, which starts as 64 zeros."""

    def __init__(self, body, before="", sanitize=False):
        source = f"{before}\n__global__ void k(int* y) {{ int t = threadIdx.x; {body} }}"
        self.device = open_device(cpu_target())
        self.module = self.device.load(
            Program("k", source, ("k",), uses_volatile="volatile" in body), sanitize=sanitize
        )
        self.address = self.device.allocate(256)

    def run(self, blocks=1, threads=1, host_threads=1, timeout=0.02):
        """Returns y. The default time-out is so short that the search for a hang begins at once."""
        extent = Extent(Buffer.packed("y", I32, Role.OUTPUT, (64,), ("i",)), self.address)
        launch = Launch(0, (blocks, 1, 1), (threads, 1, 1), 0, ())
        self.device.run(Job(self.module, [(launch, [struct.pack("Q", self.address)])], [extent], timeout, host_threads))
        values = np.empty(64, np.int32)
        self.device.read(self.address, values)
        return values.tolist()

    def verdict(self, **launch):
        with pytest.raises(KernelFailure) as raised:
            self.run(**launch)
        return raised.value.finding.verdict


@pytest.fixture
def clang(monkeypatch):
    monkeypatch.setenv("CXX", need(shutil.which("clang++"), "clang++"))
    host_compiler.host_compiler.cache_clear()
    yield
    host_compiler.host_compiler.cache_clear()


@pytest.mark.parametrize("sanitize", [False, True])
def test_reload_puts_global_variables_back(sanitize):
    kernel = Kernel("y[0] = ++from_zero; y[1] = ++from_ten;", "__device__ int from_zero, from_ten = 10;", sanitize)
    assert [kernel.run(timeout=10)[:2] for _ in range(2)] == [[1, 11], [2, 12]]
    kernel.module = kernel.device.reload(kernel.module)
    assert [kernel.run(timeout=10)[:2] for _ in range(2)] == [[1, 11], [2, 12]]


@pytest.mark.parametrize(
    ("body", "launch"),
    [
        (
            "double sum = 0; for (int i = 0; i < 9; i += y[0]) { sum += t; __syncthreads(); } y[t] = sum;",
            {"threads": 64},
        ),
        ("long spins = 0; while (!atomicAdd(y, 0)) ++spins; y[1] = spins;", {"blocks": 2, "host_threads": 2}),
        ("if (blockIdx.x == 0) while (!*(volatile int*)y) {} else y[0] = 1;", {"blocks": 2}),
        ("while (atomicCAS(y, 0, 1)) {}", {"threads": 2}),
    ],
    ids=["a loop that only sums", "a counted spin", "waiting for a later block", "a lock that is never given back"],
)
def test_a_kernel_that_only_repeats_itself_hangs(body, launch):
    assert Kernel(body).verdict(**launch) == "hang"


def test_a_hang_that_needs_an_earlier_launch():
    kernel = Kernel("while (atomicCAS(&lock, 0, 1)) {}", "__device__ int lock;", sanitize=True)
    kernel.run(timeout=10)
    assert kernel.verdict() == "hang"


COUNTING = "double sum = 0; for (double i = 0; i < 1e12; ++i) sum += i; y[1] = sum;"
FIBONACCI = "__device__ double f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }"


@pytest.mark.parametrize(
    ("body", "launch"),
    [
        (COUNTING, {}),
        ("y[0] = f(70 + t);", {}),
        (
            f"if (blockIdx.x) while (!atomicAdd(y, 0)) {{}} else {{ {COUNTING} atomicExch(y, 1); }}",
            {"blocks": 2, "host_threads": 2},
        ),
    ],
    ids=["counting", "recursion", "waiting for a slow block"],
)
@pytest.mark.long
def test_a_kernel_that_is_only_slow_gets_no_verdict(body, launch):
    with pytest.raises(UnavailableError, match="endless or only slow"):
        Kernel(body, FIBONACCI).run(**launch)


def test_clang_tells_the_two_apart_as_well(clang):
    assert Kernel("while (!atomicAdd(y, 0)) {}").verdict() == "hang"
    with pytest.raises(UnavailableError, match="endless or only slow"):
        Kernel(COUNTING).run()


def test_a_thread_may_spin_on_two_flags():
    body = "if (t == 64) atomicExch(y, 1); while (!atomicAdd(y, 0) && !atomicAdd(y + 1, 0)) {}"
    assert Kernel(body).run(threads=65, timeout=10)[0] == 1


def test_a_kernel_may_outlast_the_default_time_out():
    body = "double sum = 0; for (int i = 0; i < 500000000; ++i) sum += i % 2; y[0] = sum;"
    assert Kernel(body).run(timeout=0.3)[0] == 250_000_000


@pytest.mark.slow
def test_a_slow_block_passes(cli):
    outcome = cli("gemm -m 1 -n 1 -k 300000 --solution gemm_tiled --sanitize --data integers --format jsonl")
    assert (outcome.code, outcome.verdicts) == (0, ["pass"])


def emulators(pid):
    """Returns the ids of a driver's emulators that are in the middle of a launch."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            parent = (entry / "stat").read_text().rpartition(")")[2].split()[1]
            grandparent = Path(f"/proc/{parent}/stat").read_text().rpartition(")")[2].split()[1]
            if int(grandparent) == pid and "memfd:hipdriver" in (entry / "maps").read_text():
                found.append(int(entry.name))
        except OSError:
            continue
    return found


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1, signal.SIGSEGV, signal.SIGRTMIN + 1])
def test_a_signal_to_the_emulator_is_no_verdict(number):
    command = "gemm -m 2 -n 2 -k 3 -t 0 --timeout 100 --device cpu --format jsonl --kernel"
    arguments = [*PROGRAM, *command.split(), CORPUS / "gemm_never_ends.hip"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as driver:
        os.kill(wait_for(lambda: emulators(driver.pid))[0], number)
        out, _ = driver.communicate()
    assert (driver.returncode, '"verdict": "error"' in out) == (3, True)


def test_a_stopped_worker_is_not_given_up():
    """On a GPU, a worker that is given up while it runs a kernel is a hang."""
    worker = Worker()
    try:
        pid = worker.call(pickle.dumps((operator.call, os.getpid)), print)
        os.kill(pid, signal.SIGSTOP)
        threading.Timer(3.5, os.kill, (pid, signal.SIGCONT)).start()
        assert worker.call(pickle.dumps((abs, -1)), print, limit=3) == 1
    finally:
        worker.close()


def test_a_limit_on_processor_time_is_no_verdict():
    command = ("gemm -m 2 -n 2 -t 0 --timeout 100 --device cpu --kernel", CORPUS / "gemm_never_ends.hip")
    assert spawn(*command, "-k 4").code == 0  # The compilers then have nothing left to do under the limit.

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (2, resource.RLIM_INFINITY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    spawn(*command, "-k 3", preexec_fn=limit).says(3, "SIGXCPU")


def test_a_limit_on_file_size_is_named():
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2**30, resource.RLIM_INFINITY))
    outcome = spawn(SMALL, preexec_fn=limit)
    assert (outcome.code, "ulimit -f" in outcome.record["reason"]) == (3, True)


@pytest.mark.parametrize(
    "failure",
    [
        "echo 'collect2: fatal error: ld terminated with signal 9 [Killed]' >&2; exit 1",
        "echo 'k.cpp:2:10: fatal error: hipdriver/prelude.h: Too many open files' >&2; exit 1",
        "exit 137",
    ],
    ids=["a killed linker", "too many files", "a wrapper whose compiler was killed"],
)
def test_a_compiler_in_trouble_does_not_blame_the_kernel(write, failure):
    """The script skips building the emulator, which would only take time."""
    script = write("cxx", f'#!/bin/sh\ncase "$*" in *" -c "*) {failure};; *main.cpp*) exit 0;; esac\nexec g++ "$@"\n')
    script.chmod(0o755)
    outcome = spawn(SMALL, env={"CXX": script})
    assert (outcome.code, outcome.record["verdict"]) == (3, "error")
    assert "does not compile" not in outcome.record["reason"]


def test_a_kernels_own_words_are_not_the_compilers(cli, write):
    source = "// op: transpose\n// grid: 1\n// block: 1\n"
    source += '__global__ void k(const float* x, float* y, int rows, int cols) { oops("out of memory"); }\n'
    cli("transpose --device cpu --kernel", write("k.hip", source)).says(2, "does not compile")


@pytest.mark.long
def test_workers_take_turns_without_a_cache(tmp_path):
    outcome = spawn(SMALL, "--jobs 2", env={"XDG_CACHE_HOME": "/proc/nope", "TMPDIR": tmp_path})
    assert (outcome.code, outcome.verdicts) == (0, ["pass"])


def test_a_remembered_value_is_worked_out_again_once_our_files_change(tmp_path, monkeypatch):
    ours = tmp_path / "kernels"
    ours.mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "KERNELS", ours)
    monkeypatch.setattr(cache, "_installation_digest", cache._installation_digest.__wrapped__)
    values = iter(range(9))
    assert [cache.remembered(key, values.__next__) for key in "aba"] == [0, 1, 0]
    (ours / "tile.h").write_text("edited")
    assert cache.remembered("a", values.__next__) == 2


@pytest.mark.long
def test_cache_entries_that_cannot_be_run(tmp_path):
    assert spawn(SMALL, env={"XDG_CACHE_HOME": tmp_path}).verdicts == ["pass"]
    for entry in (tmp_path / "hipdriver").iterdir():
        entry.chmod(0o644)
    assert spawn(SMALL, env={"XDG_CACHE_HOME": tmp_path}).verdicts == ["pass"]
