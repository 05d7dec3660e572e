"""Kernels that are compiled already. The objects are made here, by NVRTC and by hiprtc."""

import random
import struct

import pytest
from device_calls import compile_for_amd
from hipdriver.core.errors import InputError
from hipdriver.core.target import gpu_target
from hipdriver.devices.gpu.precompiled import Slot, read_code_objects
from hipdriver.engine.pool.runner import Runner
from support import TESTS, rocm

SOURCE = """
namespace mine {
__global__ void turn(const float* x, float* y, int rows, long long cols, float gain) {
    for (int col = threadIdx.x; col < cols; col += blockDim.x) y[col * rows + blockIdx.x] = x[blockIdx.x * cols + col];
}
}
extern "C" __global__ void overruns(const float* x, float* y, int rows, long long cols, float gain) {
    for (int col = threadIdx.x; col <= cols; col += blockDim.x) y[col * rows + blockIdx.x] = x[blockIdx.x * cols + col];
}
"""
SIGNATURE = "const float* x, float* y, int rows, int64_t cols, float gain"
SMALL = "transpose --rows 5 --cols 70 --format jsonl"


def header(signature=SIGNATURE):
    return ["--header", f"grid: rows; block: 32; bind: gain = 1; signature: {signature}"]


def nvrtc_output(what, arch):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    _, unit = nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"k.cu", 0, [], [])
    assert nvrtc.nvrtcCompileProgram(unit, 1, [f"-arch={arch}".encode()])[0].value == 0
    data = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(unit)[1])
    getattr(nvrtc, f"nvrtcGet{what}")(unit, data)
    return bytes(data)


@pytest.fixture(scope="module")
def nvidia():
    return {"k.cubin": nvrtc_output("CUBIN", "sm_90"), "k.ptx": nvrtc_output("PTX", "compute_80").rstrip(b"\0")}


@pytest.fixture(scope="module")
def hsaco():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROCM_PATH", str(rocm()))
        patch.setenv("PYTHONPATH", str(TESTS))
        with Runner(jobs=1) as runner:
            return runner.call(compile_for_amd, (SOURCE, "gfx942"))


@pytest.fixture(params=["k.cubin", "k.ptx", "k.hsaco", "k.co"])
def code_object(request, write):
    if request.param in ("k.cubin", "k.ptx"):
        return write(request.param, request.getfixturevalue("nvidia")[request.param])
    binary = request.getfixturevalue("hsaco")
    return write(request.param, bundled(binary) if request.param == "k.co" else binary)


def bundled(binary):
    """Returns the object as hipcc --genco writes it."""
    names = [b"host-x86_64-unknown-linux--", b"hipv4-amdgcn-amd-amdhsa--gfx942"]
    table = b"".join(
        struct.pack("<3Q", 4096, size, len(name)) + name for name, size in zip(names, (0, len(binary)), strict=True)
    )
    return (b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", 2) + table).ljust(4096, b"\0") + binary


def test_an_object_tells_its_architecture_and_its_parameters(code_object):
    (found,) = read_code_objects(code_object)
    assert [slot.size for slot in found.kernels["overruns"]] == [8, 8, 4, 8, 4]
    runs_on = {
        arch for arch in ("sm_75", "sm_80", "sm_90", "sm_100", "gfx90a", "gfx942") if found.runs_on(gpu_target(arch))
    }
    assert runs_on == {".cubin": {"sm_90"}, ".ptx": {"sm_80", "sm_90", "sm_100"}}.get(code_object.suffix, {"gfx942"})


@pytest.mark.parametrize(
    ("signature", "words"),
    [
        (SIGNATURE + ", int batch", "it has 6 parameters, and the kernel has 5, of 8, 8, 4, 8, 4 bytes"),
        (SIGNATURE.replace("int64_t", "int"), "'int cols' has 4 bytes, and that parameter of the kernel has 8"),
        (SIGNATURE.replace("float gain", "Options gain"), "A struct cannot be passed"),
        (SIGNATURE.replace(" rows", ""), "has no name"),
    ],
)
def test_a_signature_is_held_against_the_object(cli, code_object, signature, words):
    cli(SMALL, "--device cpu --kernel", [f"{code_object}:turn"], header(signature)).says(2, words)


def test_kinds_are_compared_where_the_object_has_them(cli, write, nvidia, hsaco):
    swapped = header("const float* x, float* y, float gain, int64_t cols, int rows")
    cli(SMALL, "--device cpu --kernel", [f"{write('k.ptx', nvidia['k.ptx'])}:turn"], swapped).says(2, "an integer")
    swapped = header("const float* x, int64_t cols, int rows, float* y, float gain")
    cli(SMALL, "--device cpu --kernel", [f"{write('k.hsaco', hsaco)}:turn"], swapped).says(2, "is a pointer")


def test_mistakes_in_naming_get_one_message(cli, code_object):
    cli(SMALL, "--device cpu --kernel", code_object, header()).says(2, "has 2 such kernels", "mine::turn")
    cli(SMALL, "--device cpu --kernel", [f"{code_object}:overrun"], header()).says(2, "Did you mean 'overruns'?")
    cli(SMALL, "--device cpu --kernel", [f"{code_object}:turn"]).says(2, "signature: ", "8, 8, 4, 8, 4 bytes")


def test_a_truncated_or_damaged_object_is_bad_input(code_object):
    whole = code_object.read_bytes()
    for length in (0, 3, 40, len(whole) // 2, len(whole) - 9):
        code_object.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"truncated|is not"):
            read_code_objects(code_object)
    rng = random.Random(1)
    for _ in range(300):
        damaged = bytearray(whole)
        for _ in range(8):
            damaged[rng.randrange(len(whole))] = rng.randrange(256)
        code_object.write_bytes(damaged)
        try:
            objects = read_code_objects(code_object)
        except InputError:
            continue
        assert all(isinstance(slot, Slot) for each in objects for slots in each.kernels.values() for slot in slots)


def test_machine_code_is_not_checked_without_a_gpu(cli, write, nvidia):
    outcome = cli(
        "check --op transpose --device cpu --format jsonl", [f"{write('k.cubin', nvidia['k.cubin'])}:turn"], header()
    )
    assert (outcome.code, outcome.verdicts) == (3, ["unsupported"])
    assert "runs only on a GPU" in outcome.record["reason"]


def test_ptx_is_sanitized_without_a_gpu(cli, write, nvidia):
    write("k.ptx", nvidia["k.ptx"])
    right, wrong = (cli(SMALL, f"--sanitize --kernel k.ptx:{name}", header()) for name in ("turn", "overruns"))
    assert (right.verdicts, wrong.verdicts) == (["pass"], ["fault"])
    assert "k.ptx:" in " ".join([wrong.record["reason"], *wrong.record["details"]])


def test_inspect_reads_an_amd_object(cli, write, hsaco, monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(rocm()))
    naming = ["--op", "transpose", f"{write('k.hsaco', hsaco)}:turn", *header()]
    assert cli("inspect --arch gfx942 --format jsonl", naming).record["registers"] > 0
    cli("inspect --arch gfx90a", naming).says(3, "compiled for gfx942, and this GPU is gfx90a")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["k.cubin", "k.ptx"])
def test_an_object_gets_its_true_verdict_on_a_gpu(cli, write, nvidia, name):
    write(name, nvidia[name])
    right, wrong = (
        cli(f"check --op transpose --device cuda --format jsonl {name}:{each}", header())
        for each in ("turn", "overruns")
    )
    assert right.verdicts == ["pass"], right
    assert wrong.verdicts[0] in ("wrong", "fault", "race")
    if name == "k.cubin":
        assert right.record["check"]["sanitized"] == 0
        assert any("the sanitizer" in note for note in right.record["check"]["skipped"])
    assert cli(SMALL, f"--device cuda --kernel {name}:turn", header()).record["time_us"] > 0


@pytest.mark.gpu
def test_an_object_for_another_gpu_is_unsupported(cli, write):
    write("old.cubin", nvrtc_output("CUBIN", "sm_75"))
    outcome = cli(SMALL, "--device cuda --kernel old.cubin:turn", header())
    assert (outcome.code, outcome.verdicts) == (3, ["unsupported"])
    assert "it is compiled for sm_75" in outcome.record["reason"]
