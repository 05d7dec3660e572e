"""A run on Dask that is interrupted, or whose cluster breaks down."""

import json
import os
import signal
import subprocess
import sys
from functools import partial

import pytest
from support import PROGRAM, Outcome, lines_in, load, wait_for

pytest.importorskip("distributed")

SWEEP = "transpose --rows 1:3000 --cols 3 --solution transpose_plain -t 0 --device cpu"


def start_sweep(cluster, results):
    """Returns a driver that has some results and more to come. Like a shell's job, it has its own process group."""
    driver = subprocess.Popen(
        [*PROGRAM, *SWEEP.split(), "--cluster", cluster, "--output", results],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: lines_in(results) > 2, seconds=120)
    return driver


def outcome(driver):
    """Standard error closes only when every process that the driver started has ended too."""
    _, err = driver.communicate()
    return Outcome(driver.returncode, "", err)


def test_ctrl_c_on_a_local_cluster(tmp_path):
    driver = start_sweep("local", tmp_path / "r.jsonl")
    os.killpg(driver.pid, signal.SIGINT)
    outcome(driver).says(130, "interrupted")


def test_a_killed_scheduler(tmp_path):
    known, results = tmp_path / "scheduler.json", tmp_path / "r.jsonl"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", known]
    scheduler, worker = (
        subprocess.Popen([sys.executable, "-m", "dask", *command, *common], stderr=subprocess.DEVNULL)
        for command in (["scheduler", "--port", "0"], ["worker", "--nthreads", "1", "--no-nanny"])
    )
    try:
        wait_for(lambda: known.exists() and known.read_text().endswith("}"))
        driver = start_sweep(json.loads(known.read_text())["address"], results)
        scheduler.kill()
        outcome(driver).says(3, "the cluster failed")
        *finished, last = load(results)
        assert {record["verdict"] for record in finished} == {"pass"}
        assert (last["not_run"], last["verdict"]) == ("run", "error")
    finally:
        for process in (scheduler, worker):
            process.kill()
            process.wait()
