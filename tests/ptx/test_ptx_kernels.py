"""CUDA kernels that take the route through NVRTC and PTX."""

import re
import shutil

import pytest
from hipdriver.core.case import Case
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.options import Options
from hipdriver.core.target import cpu_target, gpu_target
from hipdriver.engine.plan.routes import Routes
from hipdriver.ops.gemm import Gemm
from hipdriver.ops.softmax import Softmax
from hipdriver.ops.transpose import Transpose
from hipdriver.refs import dtypes
from hipdriver.subjects.finding import open_subject
from support import ROOT, TESTS, edited, need, spawn

KERNELS = TESTS / "faults" / "nvidia"
GEMMS = ROOT / "kernels" / "gemm"
MMA_TILE = KERNELS / "mma_tile.cu"
SMALL = Gemm(m=64, n=16, k=64, trans_b=1, dtype=dtypes.F16, out_dtype=dtypes.F32)


@pytest.fixture(autouse=True)
def nvrtc():
    try:
        from cuda.bindings import nvrtc
    except ImportError:
        nvrtc = None
    need(nvrtc, "the cuda extra")


def text_of(result):
    return " ".join([result.reason, *result.details])


def lines_named(text, source):
    """Returns the lines of the source that a report names."""
    return [source.splitlines()[int(number) - 1] for number in re.findall(r"\.(?:hip|h|cu):(\d+)", text)]


@pytest.mark.parametrize(
    ("file", "problem"),
    [
        ("cp_async.cu", "transpose --rows 3 --cols 5"),
        pytest.param("libcudacxx_async_copy.cu", "transpose --rows 3 --cols 5", marks=pytest.mark.slow),
        pytest.param("libcudacxx_pipeline.cu", "transpose --rows 3 --cols 32", marks=pytest.mark.slow),
        pytest.param("cub_block_reduce.cu", "softmax --outer 3 --length 200", marks=pytest.mark.slow),
        ("wmma_tile.cu", "gemm -m 32 -n 48 -k 64"),
    ],
)
def test_nvidia_code_takes_the_route_by_itself(cli, file, problem):
    record = cli(problem, "--kernel", KERNELS / file, "--device cpu --sanitize --jobs 1 --format jsonl").record
    assert (record["verdict"], record["arch"]) == ("pass", "sm_90")


@pytest.mark.slow
def test_the_portable_subset_gives_its_worked_values(cli):
    outcome = cli("transpose --rows 3 --cols 50 -t 0 --arch sm_89 --jobs 1 --kernel", TESTS / "subset.hip")
    assert outcome.code == 0, outcome


def test_a_tile_of_mma_passes(bench):
    assert bench(MMA_TILE.read_text(), SMALL, arch="sm_80", sanitize=True).verdict == "pass"


@pytest.mark.long
def test_sorts_scans_groups_and_pipelines_pass(bench):
    result = bench((KERNELS / "libraries.cu").read_text(), Softmax(outer=2, length=128), arch="sm_89", sanitize=True)
    assert result.verdict == "pass", text_of(result)


@pytest.mark.parametrize(
    ("old", "new", "verdict", "phrase", "lines"),
    [
        ("wait_group 1", "wait_group 2", "race", "no cp.async.wait_group", ["cp.async.cg", "&left["]),
        ("__syncthreads();  // The slice", "//", "race", "cp.async.wait_group", ["cp.async.cg", "&right["]),
        ("__syncthreads();  // The stage", "//", "race", "a barrier is missing", ["cp.async.cg", "&right["]),
        ("[lane / 8 % 2 * 8]", "[lane / 8 % 2 * 4]", "fault", "multiple of 16 bytes", ["&right["]),
        ("[lane % 8]", "[lane % 8 + 16]", "fault", "past the end of the shared array 'right'", ["&right["]),
        ('"r"(p[1]), "r"(p[2])', '"r"(p[2]), "r"(p[1])', "wrong", "", []),
    ],
)
@pytest.mark.long
def test_a_slip_in_it_is_reported_with_the_users_lines(bench, old, new, verdict, phrase, lines):
    source = edited(MMA_TILE, old, new)
    result = bench(source, SMALL, arch="sm_80", sanitize=True)
    text = text_of(result)
    assert result.verdict == verdict, text
    assert phrase in text
    assert all(part in line for part, line in zip(lines, lines_named(text, source), strict=False)), text
    assert len(lines_named(text, source)) >= len(lines)


@pytest.mark.slow
def test_a_race_within_a_library_names_the_line_that_called_it(bench):
    source = edited(KERNELS / "cub_block_reduce.cu", "Fold(room).Sum(v);", "Fold(room).Sum(Fold(room).Sum(v));")
    result = bench(source, Softmax(outer=1, length=64), arch="sm_80", sanitize=True)
    assert result.verdict == "race"
    assert all("Fold(room)" in line for line in lines_named(text_of(result), source)[:2]), text_of(result)


@pytest.mark.slow
def test_hipcub_goes_through_cub_and_the_report_says_so(bench):
    source = edited(KERNELS / "cub_block_reduce.cu", "cub/cub.cuh", "hipcub/hipcub.hpp").replace("cub::", "hipcub::")
    result = bench(source.replace("Larger());", "hipcub::Max());"), Softmax(outer=2, length=70), arch="sm_80")
    assert result.verdict == "pass"
    assert "CUB stood in" in result.not_checked[0]


@pytest.mark.slow
def test_assertions_and_printf_work(cli, write):
    lines = 'printf("%s %5.2f %lld%%\\n", "seen", 1.5f, 1ll << 40); assert(rows > 3); y[blockIdx.x * rows'
    file = write("k.cu", edited(KERNELS / "cp_async.cu", "y[blockIdx.x * rows", lines))
    outcome = cli("transpose --rows 4 --cols 1 --arch sm_80 --jobs 1 --kernel", file)
    assert "seen  1.50 1099511627776%" in outcome.out + outcome.err
    record = cli("transpose --rows 3 --cols 1 --arch sm_80 --jobs 1 --format jsonl --kernel", file).record
    assert (record["verdict"], record["reason"]) == ("fault", "assert(rows > 3) failed")


# Hopper


@pytest.mark.parametrize(
    "problem",
    [
        "-m 70 -n 136 -k 200 --dtype f16",
        pytest.param(
            "-m 264 -n 520 -k 72 --dtype bf16 --out-dtype f32 --trans-a 1 --trans-b 1 --beta 2", marks=pytest.mark.slow
        ),
    ],
)
def test_gemm_wgmma_passes_the_sanitizer(cli, problem):
    record = cli("gemm", problem, "--solution gemm_wgmma --arch sm_90 --sanitize --jobs 1 --format jsonl").record
    assert record["verdict"] == "pass", record


@pytest.mark.parametrize(
    ("old", "new", "phrase", "line"),
    [
        ("stages.await_full();", "", "mbarrier", "hopper::multiply"),
        pytest.param(
            "hopper::await_products<1>();", "", "no wgmma.wait_group", "hopper::multiply", marks=pytest.mark.slow
        ),
        ("hopper::await_products<0>();", "", "a wgmma.wait_group is missing", "sums["),
    ],
)
@pytest.mark.long
def test_a_wait_that_is_taken_out_of_it_is_missed(cli, tmp_path, old, new, phrase, line):
    shutil.copytree(GEMMS, tmp_path / "gemm")
    tile = tmp_path / "gemm" / "warpgroup_tile.h"
    tile.write_text(edited(tile, old, new))
    problem = "gemm -m 64 -n 64 -k 1024 --dtype f16 --arch sm_90 --sanitize --jobs 1 --format jsonl"
    record = cli(problem, "--kernel gemm/gemm_wgmma.hip").record
    text = " ".join([record["reason"], *record["details"]])
    assert record["verdict"] == "race", text
    assert phrase in text
    assert any(line in each for each in lines_named(text, tile.read_text())), text


# Choosing the route


def test_a_header_that_asks_for_an_architecture_is_told_the_flag(cli):
    flags = ["--header", "requires: arch == sm_86"]
    record = cli(
        "transpose --rows 2 --cols 2 --device cpu --format jsonl --kernel", KERNELS / "cp_async.cu", flags
    ).record
    assert record["verdict"] == "unsupported"
    assert "--arch sm_86 emulates that" in record["reason"]


def test_for_a_gpu_such_a_kernel_is_sanitized_as_that_gpu_would_run_it(warm_runner):
    file = KernelFile(KERNELS / "cp_async.cu", header=("requires: arch >= sm_80",))
    problem = Transpose(rows=2, cols=2)
    refused = Case.of(problem, open_subject(file, Transpose, cpu_target(32)), Options(time=False, sanitize=True))
    case = Routes(warm_runner, gpu_target("sm_86")).through_ptx(refused, lambda subject: problem)
    assert (case.target.arch, warm_runner.run(case).verdict) == ("sm_86", "pass")


def test_a_body_under_cuda_arch_is_run(cli, write):
    body = (
        "#if __CUDA_ARCH__ >= 700\n    y[blockIdx.x * gridDim.y + blockIdx.y] = x[blockIdx.y * gridDim.x + blockIdx.x];"
    )
    head = "// op: transpose\n// grid: cols, rows\n// block: 1\n__global__ void flip(const float* x, float* y) {"
    file = write("k.cu", f"{head}\n{body}\n#endif\n}}\n")
    record = cli("transpose --rows 2 --cols 3 --device cpu --jobs 1 --format jsonl --kernel", file).record
    assert (record["verdict"], record["arch"]) == ("pass", "sm_90")


@pytest.mark.slow
def test_a_mistake_beside_nvidia_code_gets_nvrtcs_message(cli, write):
    file = write("k.cu", edited(KERNELS / "wmma_tile.cu", "sums, 0.f", "sum, 0.f"))
    outcome = cli("check", file, "--device cpu")
    assert outcome.code == 2
    assert '"sum" is undefined' in " ".join((outcome.out + outcome.err).split())


def test_an_instruction_that_the_architecture_lacks_does_not_compile(bench):
    result = bench(MMA_TILE.read_text(), SMALL, arch="sm_75")
    assert result.verdict == "error"
    assert "sm_80" in result.reason


def test_without_the_cuda_extra_the_code_is_not_checked(write):
    hidden = write("hidden/cuda/__init__.py", "raise ImportError('hidden')")
    problem = "transpose --rows 2 --cols 2 --device cpu --jobs 1 --format jsonl --kernel"
    outcome = spawn(problem, KERNELS / "cp_async.cu", env={"PYTHONPATH": hidden.parents[1]})
    assert (outcome.code, outcome.record["verdict"]) == (3, "unsupported")
    assert "not checked" in outcome.record["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted(path.name for path in KERNELS.iterdir()))
def test_each_kernel_passes_its_whole_check(cli, device, file):
    assert cli("check", KERNELS / file, "--device", device).code == 0


@pytest.mark.slow
@pytest.mark.parametrize("solution", ["gemm_mma", "gemm_wgmma", "gemm_dmma"])
def test_the_tensor_core_gemms_pass_their_whole_check(cli, solution):
    assert cli("check --arch sm_90 --solution", solution).code == 0
