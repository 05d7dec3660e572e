"""Many cases: shards, several jobs, a cluster, and runs that are cut short."""

import os
import resource
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import CORPUS, EXAMPLES, PROGRAM, edited, essence, lines_in, load, spawn, wait_for, words

GRID = "transpose --rows 1:10 --cols 1:20 --solution transpose_plain -t 0 --device cpu"


def start(*parts, **settings):
    settings = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | settings
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores them.
    return subprocess.Popen([*PROGRAM, *words(parts)], preexec_fn=heed_interrupts, **settings)


def descendants(pid):
    children = [
        int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
    ]
    return [each for child in children for each in (child, *descendants(child))]


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


@pytest.fixture(scope="module")
def whole(own_cache):
    return essence(spawn(GRID, "--format jsonl").records)


def test_shards_add_up_to_the_whole(cli, whole):
    shards = [cli(GRID, f"--format jsonl --shard {number}/3").records for number in (1, 2, 3)]
    assert [essence(shard) for shard in shards] == [whole[first::3] for first in range(3)]


def test_several_jobs_give_the_same_records(cli, whole):
    assert essence(cli(GRID, "--format jsonl --jobs 3").records) == whole


def test_a_timing_is_alone(cli, write):
    """The kernel itself says when it runs. Eight launches of one size in a row are its timing."""
    noisy = 'if (blockIdx.x + threadIdx.x == 0) printf("[%d]", cols); int plane'
    kernel = write("k.hip", edited(CORPUS / "transpose_flat.hip", "int plane", noisy))
    outcome = cli("transpose --rows 200 --cols 201:206 -i 7 --jobs 3 --device cpu --kernel", kernel)
    assert outcome.code == 0
    assert all(f"[{cols}]" * 8 in outcome.err for cols in range(201, 207))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_sweep_that_is_cut_short_leaves_nothing_running_and_can_be_resumed(cli, tmp_path, whole, how):
    results, junit = tmp_path / "r.jsonl", tmp_path / "r.xml"
    process = start(GRID, "--output", results, "--output", junit, env=os.environ | {"TMPDIR": str(tmp_path)})
    wait_for(lambda: lines_in(results) > 10)
    process.send_signal(signal.SIGSTOP)
    family = descendants(process.pid)
    process.send_signal(how)
    process.send_signal(signal.SIGCONT)
    _, errors = process.communicate()
    assert (process.returncode, "Traceback" in errors) == (130 if how == signal.SIGINT else -9, False)
    assert len(family) >= 2
    wait_for(lambda: all(map(is_gone, family)) and not list(tmp_path.glob("hipdriver-*")))
    assert lines_in(results) < len(whole)
    assert ElementTree.parse(junit).find("testsuite").get("errors") == "1"

    results.write_bytes(results.read_bytes()[:-40])
    assert cli(GRID, "--resume --output r.jsonl --output r.xml").code == 0
    assert essence(load(results)) == whole
    assert len(ElementTree.parse(junit).find("testsuite")) == len(whole)


def test_resuming_keeps_earlier_failures_and_refuses_an_edited_kernel(cli, write, tmp_path):
    write("k.hip", (CORPUS / "gemm_drops_k_tail.hip").read_text())
    command = "gemm -m 2 -n 2 -k 19,16,32 -t 0 --device cpu --kernel k.hip --output r.jsonl"
    assert cli(command, "--fail-fast").code == 1
    assert lines_in(tmp_path / "r.jsonl") == 1
    outcome = cli(command, "--resume")
    assert (outcome.code, lines_in(tmp_path / "r.jsonl")) == (1, 3)
    assert outcome.out.splitlines()[-2].startswith("wrong: gemm f32 m=2 n=2 k=19")
    assert outcome.out.endswith("3 cases: 1 wrong, 2 pass\n")
    write("k.hip", (CORPUS / "gemm_tiled.hip").read_text())
    cli(command, "--resume").says(2, "another kernel hash")
    assert lines_in(tmp_path / "r.jsonl") == 3


@pytest.mark.parametrize("harder", ["--data all", "--sanitize", "--strict", "--page-align front", "-t 1"])
def test_a_pass_does_not_stand_for_a_harder_run(cli, harder):
    command = "transpose --rows 2 --cols 2 -t 0 --device cpu --output r.jsonl"
    assert cli(command).code == 0
    cli(command, "--resume", harder).says(2, "cannot be continued")


def test_an_impossible_point_does_not_stop_the_grid(cli):
    outcome = cli("gemm -k 2,9,3 --lda 4 --dry-run --format jsonl --device cpu")
    outcome.says(2, "lda is 4")
    assert [record["problem"].get("k") for record in outcome.records] == [2, 3, None]
    assert (outcome.records[-1]["verdict"], outcome.records[-1]["description"]) == ("error", "gemm k=9 lda=4")


def test_standard_input_and_a_kernel_for_one_operator_of_several():
    table = "op,m,rows\ngemm,3,\ntranspose,,3\n"
    outcome = spawn("sweep - --dry-run --format jsonl --device cpu --kernel", CORPUS / "gemm_tiled.hip", input=table)
    assert (outcome.code, outcome.verdicts) == (0, ["unverified", "unsupported"])


def test_nothing_to_do_and_no_output_over_an_input(cli, write):
    write("t.csv", "op,m\n")
    cli("sweep t.csv").says(3, "nothing to do")
    cli("sweep t.csv --output t.csv").says(2, "over an input")


def test_a_killed_worker_is_no_verdict_and_its_case_is_resumed(cli, tmp_path, whole):
    results = tmp_path / "r.jsonl"
    process = start(GRID, "--output", results)
    wait_for(lambda: lines_in(results) > 10)
    os.kill(descendants(process.pid)[0], signal.SIGKILL)
    process.communicate()
    verdicts = [record["verdict"] for record in load(results)]
    assert (process.returncode, verdicts.count("error"), verdicts.count("pass")) == (3, 1, len(whole) - 1)
    assert cli(GRID, "--resume --output r.jsonl").code == 0
    assert sorted(essence(load(results)), key=str) == sorted(whole, key=str)


def test_a_closed_pipe():
    process = start(GRID, stdout=subprocess.PIPE)
    process.stdout.readline()
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (3, "")


def test_a_full_disk(cli, tmp_path):
    (tmp_path / "full.jsonl").symlink_to("/dev/full")
    cli(GRID, "--output full.jsonl").says(3, "cannot write full.jsonl: No space left")
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
    spawn(GRID, "--dry-run --output", tmp_path / "r.jsonl", preexec_fn=limit).says(3, "File too large")
    assert "cut short" in cli("compare r.jsonl r.jsonl").err


@pytest.mark.long
def test_a_corrupt_an_unusable_and_a_shared_cache(tmp_path):
    command, cache = "transpose --rows 3 --cols 4 -t 0 --device cpu --solution transpose_plain", tmp_path / "cache"
    pair = [start(command, env=os.environ | {"XDG_CACHE_HOME": str(cache)}) for _ in range(2)]
    assert [process.wait() for process in pair] == [0, 0]
    for path in (cache / "hipdriver").iterdir():
        path.write_bytes(path.read_bytes()[:1000])
    assert spawn(command, env={"XDG_CACHE_HOME": cache}).code == 0
    assert spawn(command, env={"XDG_CACHE_HOME": "/dev/null/no"}).code == 0


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two worker processes, which share no folder with the test."""
    pytest.importorskip("distributed")
    dask, known, elsewhere = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json", tmp_path / "elsewhere"
    elsewhere.mkdir()
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", known]
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [
        subprocess.Popen([*dask, *each, *common], cwd=elsewhere, stderr=subprocess.DEVNULL) for each in commands
    ]
    try:
        import distributed

        with distributed.Client(scheduler_file=str(known)) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.long
def test_a_cluster_gives_the_same_records_though_a_worker_is_killed(cluster, tmp_path, whole):
    address, workers = cluster
    results = tmp_path / "r.jsonl"
    process = start(GRID, "--cluster", address, "--output", results)
    wait_for(lambda: lines_in(results) > 20 and all(descendants(worker.pid) for worker in workers))
    workers[0].kill()
    assert lines_in(results) < len(whole)
    assert process.wait() == 0, process.stderr.read()
    assert essence(load(results)) == whole

    command = "--plugin rmsnorm.py rmsnorm --rows 2 --cols 1:3 -t 0 --device cpu --format jsonl --cluster"
    assert spawn(command, address, cwd=EXAMPLES).verdicts == ["pass"] * 3


def test_dask_is_not_imported_without_a_cluster():
    outcome = spawn("transpose --dry-run --device cpu", env={"PYTHONPROFILEIMPORTTIME": 1})
    assert (outcome.code, "numpy" in outcome.err, "distributed" in outcome.err) == (0, True, False)


@pytest.mark.slow
def test_a_local_cluster():
    pytest.importorskip("distributed")
    command = "transpose --rows 1:4 --cols 3 --solution transpose_plain -i 1 --device cpu --format jsonl"
    assert spawn(command, "--cluster local").verdicts == ["pass"] * 4
