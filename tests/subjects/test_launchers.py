"""Host functions as subjects. The launchers in launchers/ are right, and each slip below is in host code alone."""

import importlib.util
import shlex
import shutil
from pathlib import Path

import hipdriver
import pytest
from hipdriver.core.case import Case
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.options import Options
from hipdriver.engine.plan.targets import DeviceChoice
from hipdriver.ops import OPERATORS
from hipdriver.subjects.finding import open_subject
from support import TESTS, edited

FOLDER = TESTS / "subjects" / "launchers"
RIGHT = sorted(path.name for path in FOLDER.iterdir() if path.suffix != ".cuh")
SHAPES = [(3, 8), (3, 72), (6, 8), (6, 72)]

# fmt: off
SLIPS = {
    "a template that is too small for the size": ("by_size.hip", "cols <= 64", "cols <= 128", "wrong", "y"),
    "a grid that rounds down": ("by_size.hip", "(rows + threads - 1) / threads", "rows / threads", "wrong", "has no threads"),
    "a block of 2,000 threads": ("by_size.hip", "threads = 4", "threads = 2000", "wrong", "past the limit of 1024"),
    "arguments of hipLaunchKernelGGL that are swapped": ("by_size.hip", "stream, y, x, weight, rows, cols", "stream, y, x, weight, cols, rows", "wrong fault", ""),
    "a launch that is left out": ("two_launches.cu", "first < rows;", "first < rows / 2;", "wrong", "never written"),
    "members of a struct that are swapped": ("two_launches.cu", "{x, y, rows, cols, eps, weight}", "{weight, y, rows, cols, eps, x}", "wrong fault", ""),
    "a pointer without its offset": ("two_launches.cu", "sums + first", "sums", "wrong", "y"),
    "no memset": ("two_launches.cu", "CHECK(cudaMemsetAsync(sums, 0, rows * sizeof(float), stream));", "", "wrong", "y"),
    "a memset of elements, not bytes": ("two_launches.cu", "0, rows * sizeof(float), stream", "0, rows, stream", "wrong", "y"),
    "an allocation that is too small": ("two_launches.cu", "&sums, rows * sizeof(float)", "&sums, rows", "fault", "past the end of the allocation of"),
    "memory that is freed too soon": ("two_launches.cu", "CHECK(cudaGetLastError());", "cudaFree(sums);", "fault", "was freed at"),
    "an error after the first launch": ("two_launches.cu", "CHECK(cudaGetLastError());", "CHECK(cudaErrorUnknown);", "fault", "after it has launched"),
    "no wait for the other stream": ("streams.cu", "cudaStreamWaitEvent(stream, summed);", "", "race", "when the caller's stream goes on"),
    "no wait for the caller's stream": ("two_launches.cu", "rms::add_squares<<<rows, 32, 0, stream>>>(all, sums);", "cudaStream_t own; cudaStreamCreate(&own); rms::add_squares<<<rows, 32, 0, own>>>(all, sums); cudaDeviceSynchronize();", "race", "before the caller's stream has finished"),
    "a memset on another stream": ("streams.cu", "stream);  // For", "side);  // For", "wrong", "Nothing makes the memset at"),
    "memory that is cleared only once": ("streams.cu", "cudaMemsetAsync(sums, 0, rows * sizeof(float), stream);  // For the next call.", "", "wrong", "y"),
    "memory that is sized by the first call": ("streams.cu", "rows > capacity", "!capacity", "fault", "past the end"),
    "a block past the launch bounds": ("queries.cu", "rows, threads, arguments", "rows, properties.maxThreadsPerBlock, arguments", "wrong", "__launch_bounds__ allow 256"),
    "a grid that is capped by a property of the device": ("queries.cu", "staged, rows, threads", "staged, min(rows, properties.warpSize / 8), threads", "wrong", "never written"),
    "a copy that is not waited for": ("copies.cu", "cudaDeviceSynchronize();", "", "wrong", "only once the launcher waits"),
    "a copy that is too short": ("copies.cu", "y, result, bytes * cols", "y, result, rows * cols", "wrong", "never written"),
    "a variable that is never set": ("copies.cu", "cudaMemcpyToSymbol(epsilon, &eps, sizeof eps);", "", "wrong", "y"),
    "device memory that the host reads": ("copies.cu", "on_host[row] / cols", "sums[row] / cols", "fault", "crashed at"),
    "empty in the place of zeros": ("extension.cu", "torch::zeros({rows}", "torch::empty({rows}", "wrong", "y"),
    "a result that is too small": ("extension.cu", "torch::empty({rows, 1}", "torch::empty({rows - 1, 1}", "wrong", "it returns 2 x 1"),
    "a result of another shape": ("extension.cu", "return {y, rstd};", "return {y.view({cols, rows}), rstd};", "wrong", "it returns 8 x 3"),
}
# fmt: on


@pytest.fixture
def slipped(write, tmp_path):
    shutil.copy(FOLDER / "kernels.cuh", tmp_path)
    return lambda name, old, new: write(name, edited(FOLDER / name, old, new)).name


@pytest.fixture
def results(warm_runner, tmp_path, monkeypatch):
    """Runs a launcher on some shapes in turn, up to its first failure."""
    monkeypatch.chdir(tmp_path)

    def run(path, *shapes, device="cpu", wave=32, **options):
        target = DeviceChoice(device, wave if device == "cpu" else None).find_one(warm_runner)[0]
        subject = open_subject(KernelFile(Path(path), header=("op: rmsnorm",)), OPERATORS["rmsnorm"], target)
        done = []
        for rows, cols in shapes or SHAPES:
            problem = subject.operator.from_fields({**subject.forms()[0], "rows": rows, "cols": cols})
            done.append(warm_runner.run(Case.of(problem, subject, Options(time=False, **options))))
            if done[-1].verdict.blames_kernel:
                break
        return done

    return run


def verdicts(results):
    return [result.verdict for result in results]


@pytest.mark.parametrize("name", RIGHT)
@pytest.mark.long
def test_a_right_launcher_passes(results, name, device):
    assert verdicts(results(FOLDER / name, device=device, data=("all",))) == ["pass"] * len(SHAPES)


@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.slow) for name in RIGHT])
def test_a_right_launcher_passes_the_strict_battery(cli, name, device):
    outcome = cli("check --op rmsnorm --strict --format jsonl", FOLDER / name, "--device", device)
    assert set(outcome.verdicts) == {"pass"}, outcome


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.long
def test_a_slip_in_a_launcher_is_caught(results, slipped, slip, device):
    name, old, new, expected, words = SLIPS[slip]
    last = results(slipped(name, old, new), device=device, data=("all",))[-1]
    assert last.verdict in expected.split(), last.reason
    assert words in " ".join([last.reason, *last.details])


@pytest.mark.long
def test_an_extension_is_checked_in_the_types_and_sizes_that_it_takes(cli):
    outcome = cli("check --op rmsnorm --format jsonl --device cpu --wave 32 --dtype bf16", FOLDER / "extension.cu")
    assert outcome.verdicts == ["pass"], outcome
    assert outcome.record["check"]["cases"] > 50
    (note,) = [note for note in outcome.record["check"]["not_checked"] if "refuses" in note]
    assert "is no multiple of 4" in note
    listing = cli("check --op rmsnorm --format jsonl --device cpu --wave 32 --dry-run", FOLDER / "extension.cu")
    assert {record["problem"]["dtype"] for record in listing.records} == {"f16", "bf16"}


@pytest.mark.parametrize(
    ("name", "cols", "words"),
    [
        ("by_size.hip", 513, "rows of more than 512 do not fit"),
        ("queries.cu", 100_000, "queries.cu:10: assert(shared <= most_shared) failed"),
        ("extension.cu", 7, "extension.cu:40: a row of 7 is no multiple of 4"),
    ],
)
def test_a_refusal_is_unsupported(results, name, cols, words):
    (result,) = results(FOLDER / name, (2, cols))
    assert result.verdict == "unsupported"
    assert words in result.reason


def test_a_launcher_that_refuses_everything_is_exit_3(cli, slipped):
    path = slipped("two_launches.cu", "float* sums;", 'float* sums; puts("not today"); exit(2);')
    outcome = cli("check --op rmsnorm --format jsonl --device cpu --wave 32", path)
    assert (outcome.code, outcome.verdicts) == (3, ["unsupported"])
    assert "exit(2), saying 'not today'" in outcome.record["reason"]


def test_an_impossible_launch_that_is_checked_is_a_refusal(results, slipped):
    path = slipped("two_launches.cu", "add_squares<<<rows, 32", "add_squares<<<rows, cols")
    assert verdicts(results(path, (2, 64), (2, 2000))) == ["pass", "unsupported"]


def test_large_shared_memory_must_be_asked_for_only_on_nvidia(results, slipped):
    path = slipped("queries.cu", "cudaFuncSetAttribute(", "(")
    nvidia, amd = (results(path, (1, 13000), wave=wave)[0] for wave in (32, 64))
    assert verdicts([nvidia, amd]) == ["wrong", "pass"]
    assert "FuncSetAttribute" in nvidia.reason


def test_a_tall_grid_is_wrong_only_under_strict(results, slipped):
    path = slipped("by_size.hip", "<<<(rows + threads - 1) / threads,", "<<<dim3(1, rows),")
    assert [results(path, (70000, 1), strict=strict)[0].verdict for strict in (False, True)] == ["unsupported", "wrong"]


def test_the_default_stream_is_wrong_only_under_strict(results, slipped):
    path = slipped("extension.cu", "= at::cuda::getCurrentCUDAStream()", "= 0")
    assert [results(path, (3, 8), strict=strict)[0].verdict for strict in (False, True)] == ["pass", "race"]


def test_a_launcher_that_never_returns_is_a_hang(results, slipped):
    path = slipped("two_launches.cu", "first += (rows + 1) / 2) {", "first += 0) { if (cols) continue;")
    (result,) = results(path, (3, 8), timeout=0.3)
    assert result.verdict == "hang"
    assert "two_launches.cu:17" in result.reason


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ("cudaMallocManaged(&sums, 4);", "uses managed memory"),
        ("void elsewhere(int); elsewhere(1);", "calls elsewhere(int), which its files declare and do not define"),
    ],
)
def test_what_cannot_be_followed_is_not_checked(results, slipped, new, words):
    (result,) = results(slipped("two_launches.cu", "float* sums;", f"float* sums; {new}"), (3, 8))
    assert result.verdict == "unsupported"
    assert result.reason.startswith("not checked")
    assert words in result.reason


def test_host_code_that_does_not_compile_names_the_users_line(cli, slipped):
    path = slipped("two_launches.cu", "return cudaFree(sums);", "cublasCreate(sums);")
    cli("rmsnorm --device cpu --wave 32 --kernel", path).says(2, "two_launches.cu:21", "no library such as cuBLAS")


def test_a_launcher_is_timed_and_its_allocations_are_its_workspace(cli, device):
    flags = "rmsnorm --rows 6 --cols 50 -i 3 --format jsonl --device"
    device = "cpu --wave 32" if device == "cpu" else device
    outcome = cli(flags, device, "--kernel", FOLDER / "copies.cu", "--kernel", FOLDER / "streams.cu")
    assert outcome.verdicts == ["pass", "pass"]
    assert all(record["time_us"] > 0 for record in outcome.records)
    assert 6 * 4 in [record["workspace_bytes"] for record in outcome.records]


def test_verbose_shows_the_launches_that_were_observed(cli):
    outcome = cli(
        "rmsnorm --rows 6 --cols 8 --device cpu --wave 32 -t 0 --verbose --kernel", FOLDER / "two_launches.cu"
    )
    assert outcome.err.count("launch rms::scale of") == 2
    assert "grid (3, 1, 1), block (32, 1, 1)" in outcome.err
    assert "two_launches.cu:12> + 12 bytes" in outcome.err


def test_the_python_interface_takes_a_launcher():
    path = f"{FOLDER / 'two_launches.cu'}:rms_norm"
    hipdriver.assert_passes(hipdriver.verify("rmsnorm", kernel=path, rows=3, cols=9, device="cpu", wave=32))
    assert hipdriver.check(path, op="rmsnorm", device="cpu", wave=32, dtype="f16").verdict == "unsupported"


THEIRS = """
// op: rmsnorm
// types: f32 f16
// grid: rows
// block: 1
// bind: out = y, in = x, gain = weight, width = cols, unused = 0
template <typename T> __global__ void kernel(T* out, const T* in, const T* gain, int width, float eps, int unused) {
    float sum = 0;
    for (int i = 0; i < width; ++i) sum += float(in[blockIdx.x * width + i]) * float(in[blockIdx.x * width + i]);
    for (int i = 0; i < width; ++i)
        out[blockIdx.x * width + i] = T(float(in[blockIdx.x * width + i]) * rsqrtf(sum / width + eps) * float(gain[i]));
}

void launch(float* out, const float* in, const float* gain, int height, int width, float eps) {
    kernel<<<height, 1>>>(out, in, gain, width, eps, 0);
}

int main() { cublasCreate(); launch(0, 0, 0, 1, 1, 0); }
"""


def test_a_launcher_inherits_its_kernels_header_and_is_offered_the_missing_bind(cli, write):
    write("theirs.cu", THEIRS)
    outcome = cli("check theirs.cu:launch --device cpu --wave 32")
    outcome.says(2, "nothing binds 'height'")
    command = shlex.split(outcome.err.splitlines()[-1])
    assert command == ["hipdriver", "check", "theirs.cu:launch", "--header", "bind: height = rows"]
    listing = cli(command[1:], "--device cpu --wave 32 --dry-run --format jsonl")
    assert {record["problem"]["dtype"] for record in listing.records} == {"f32"}


def test_a_launcher_of_three_lines_serves_a_file_that_launches_from_main(cli, write):
    write("theirs.cu", THEIRS.replace("// op", "// was").replace("launch(", "main2("))
    launcher = "void mine(float* y, const float* x, const float* weight, int rows, int cols, float eps) {"
    write("mine.cu", f'#include "theirs.cu"\n{launcher}\n    kernel<<<rows, 1>>>(y, x, weight, cols, eps, 0);\n}}\n')
    assert cli("rmsnorm --rows 3 --cols 9 --device cpu --wave 32 -t 0 --kernel mine.cu").code == 0


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        (THEIRS, "theirs.cu:lanch", "Did you mean 'launch'?"),
        (THEIRS, "theirs.cu:launch --header 'grid: 4'", "launches its kernels itself"),
        (THEIRS, "theirs.cu:launch --header 'bind: heigth = rows'", "nothing binds 'height'"),
        (THEIRS.replace("// ", "// was "), "theirs.cu:launch", "Name its operator with --op"),
        (
            THEIRS.replace("// ", "// was ") + "void other(float* p) { kernel<<<1, 1>>>(p, p, p, 1, 0, 0); }",
            "theirs.cu --op rmsnorm",
            "several launchers: launch, other",
        ),
    ],
)
def test_a_mistake_in_naming_a_launcher_gets_one_message(cli, write, text, arguments, words):
    write("theirs.cu", text)
    cli("check --device cpu --wave 32", arguments).says(2, words)


def test_tune_tries_a_launchers_macros(cli, slipped):
    path = slipped("two_launches.cu", "add_squares<<<rows, 32", "add_squares<<<rows, THREADS")
    flags = "--op rmsnorm --rows 3 --cols 9 --device cpu --wave 32 -i 1 --header 'define: THREADS = 0 | 16'"
    assert "// define: THREADS = 16" in cli("tune", path, flags).out


def test_inspect_lists_a_launchers_kernels(cli):
    pytest.importorskip("cuda.bindings")
    outcome = cli("inspect --arch sm_90 --format jsonl", FOLDER / "by_size.hip")
    assert outcome.code == 0, outcome
    assert [record["entry"].partition(",")[0] for record in outcome.records] == [
        f"in_registers<{most}" for most in (8, 64, 512)
    ]


OVERLOADS = """
#include <hip/hip_fp16.h>
template <typename T> struct Keep { __device__ static T of(T value) { return value; } };
template <template <typename> class Step, typename... Sizes> __global__ void move(const float* x, float* y, Sizes... sizes) {
    const int size[] = {int(sizes)...};
    for (int at = 0; at < size[0] * size[1]; ++at) y[at % size[1] * size[0] + at / size[1]] = Step<float>::of(x[at]);
}
extern "C" __global__ void first(float* y) { *y = 0; }
struct Options { hipStream_t stream; cudaStream_t other; int unused; };
__global__ void second(float* y, Options) { *y = 1; }
__global__ void second(__half* y, int) { *y = 2; }

void transpose(const float* x, float* y, int64_t rows, int cols) {
    auto* chosen = first;
    if (rows && cols) chosen < < <1, 1>>>(y), ::second<<<1, 1, 0, hipStreamDefault>>>(y, Options{});
    hipMemsetD32(y, 7, rows * cols);
    rows ? move<Keep><<<1, 1>>>(x, y, rows, cols) : void();
}
"""


def test_overloads_packs_and_pointers_to_kernels(cli, write, device):
    write("k.hip", OVERLOADS)
    assert cli("transpose --rows 3 --cols 5 -t 0 --kernel k.hip --device", device).code == 0
    if device == "cpu" and importlib.util.find_spec("cuda"):
        assert len(cli("inspect --op transpose --arch sm_80 --format jsonl k.hip").records) == 4
