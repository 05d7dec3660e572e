"""NVRTC, which needs no GPU, and NVIDIA's own libraries beside our headers."""

import os
import shutil
from pathlib import Path

import pytest
from device_calls import count_around_a_reload
from hipdriver.engine.pool.runner import Runner
from hipdriver.subjects.finding import all_solutions
from source.test_kernel_files import LIBRARY
from support import CORPUS, TESTS, edited, spawn

KERNELS = TESTS / "faults" / "nvidia"
PROBLEMS = {
    "cub_block_reduce.cu": "softmax --outer 3 --length 200",
    "libcudacxx_async_copy.cu": "transpose --rows 3 --cols 5",
    "libcudacxx_pipeline.cu": "transpose --rows 3 --cols 32",
    "wmma_tile.cu": "gemm --dtype f16 --out-dtype f32 -m 32 -n 48 -k 64",
}


def test_inspect(cli):
    record = cli("inspect --arch sm_80 --dtype f32 --format jsonl", CORPUS / "gemm_tiled.hip").record
    assert (record["wave"], record["shared_bytes"], record["spills"]) == (32, 2048, 0)
    assert 4 < record["registers"] < 256
    cli("inspect --arch sm_11", CORPUS / "gemm_tiled.hip").says(2, "does not know the architecture sm_11")


def test_inspect_names_a_file_that_it_leaves_out(cli, write):
    only_amd = write("amd.hip", edited(CORPUS / "gemm_tiled.hip", "// grid:", "// requires: arch == gfx942\n// grid:"))
    outcome = cli("inspect --arch sm_80 --dtype f32", only_amd, CORPUS / "gemm_tiled.hip")
    assert outcome.code == 0
    assert "not inspected" in outcome.err
    assert "amd.hip" in outcome.err


def test_nvrtc_takes_what_the_emulator_does(cli, write):
    outcome = cli("inspect --arch sm_90", write("k.hip", LIBRARY))
    assert outcome.code == 0, outcome.err


@pytest.mark.long
def test_hoppers_own_kernels_compile(cli):
    names = [name for name in all_solutions() if "wgmma" in name] + ["gemm_mma", "getitem_vector_atomic"]
    names.remove("gemm_fp8_wgmma")
    others = {"f64": ["gemm_dmma", "gemm_dmma_split_k"], "e5m2": ["gemm_fp8_wgmma", "gemm_fp8_mma"]}
    for dtype, chosen in {"bf16": names, **others}.items():
        outcome = cli(
            f"inspect --arch sm_90 --dtype {dtype} --format jsonl", *(f"--solution {name}" for name in chosen)
        )
        assert {record["kernel"] for record in outcome.records} == set(chosen), outcome.err


@pytest.mark.long
def test_kernels_that_use_nvidias_libraries_compile(cli):
    outcome = cli("inspect --arch sm_90 --format jsonl", *(KERNELS / name for name in PROBLEMS))
    assert {Path(record["kernel"]).name for record in outcome.records} == set(PROBLEMS), outcome.err


def test_the_toolkit_supplies_headers_that_the_installed_packages_lack(tmp_path):
    """PyTorch installs the package that has mma.h, but not the one that has the crt/mma.h behind it."""
    from cuda import pathfinder

    headers = Path(pathfinder.find_nvidia_header_directory("cudart"))
    if not (headers / "crt").is_dir():
        pytest.skip("the installed packages lack crt/ already, so the test above covers this")
    packages = tmp_path / "packages"
    shutil.copytree(headers, packages, ignore=shutil.ignore_patterns("crt", "cccl"))
    shutil.copytree(headers / "crt", tmp_path / "toolkit" / "include" / "crt")
    (tmp_path / "sitecustomize.py").write_text(
        f"from cuda import pathfinder\npathfinder.find_nvidia_header_directory = lambda name: {str(packages)!r}\n"
    )
    environment = {"PYTHONPATH": tmp_path, "CUDA_HOME": tmp_path / "toolkit", "XDG_CACHE_HOME": tmp_path / "cache"}
    outcome = spawn("inspect --arch sm_90", KERNELS / "wmma_tile.cu", env=environment)
    assert outcome.code == 0, outcome.err


@pytest.mark.gpu
@pytest.mark.parametrize("name", PROBLEMS)
def test_kernels_that_use_nvidias_libraries_run(cli, name):
    outcome = cli(PROBLEMS[name], "-t 0 --device cuda --format jsonl --kernel", KERNELS / name)
    assert (outcome.code, outcome.verdicts) == (0, ["pass"]), outcome


@pytest.mark.gpu
def test_nvml_is_asked_about_the_clocks(monkeypatch):
    from cuda.bindings import nvml
    from hipdriver.devices.gpu.cuda import CudaRuntime

    ask = nvml.device_get_current_clocks_event_reasons
    power_limit = 0x4
    monkeypatch.setattr(nvml, "device_get_current_clocks_event_reasons", lambda handle: ask(handle) | power_limit)
    runtime = CudaRuntime()
    runtime.select(0)
    assert "the power limit" in runtime.throttled_by()


@pytest.mark.gpu
def test_reloading_resets_global_variables(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
    with Runner() as runner:
        assert runner.call(count_around_a_reload, "cuda") == [11, 12, 11]
