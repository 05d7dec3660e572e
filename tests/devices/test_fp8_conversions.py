"""Both vendors' fp8 conversions against ml_dtypes, for the same values on the emulator and on a GPU."""

import re

import numpy as np
import pytest
from code_objects import check_compiled
from device_calls import run_on_arrays
from devices.test_amd_compiles import rocm_7_header
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.plan import Program
from hipdriver.core.target import gpu_target
from hipdriver.devices.arguments import translation_unit
from hipdriver.engine.plan.targets import DeviceChoice
from hipdriver.engine.pool.compilers import compilable_target
from hipdriver.engine.pool.runner import Runner
from hipdriver.refs.dtypes import BF16, E4M3, E5M2, FP8, widen
from hipdriver.source.code import Reading
from support import ROOT, TESTS, rocm, spawn

KERNELS = TESTS / "faults" / "fp8"
COUNT = 2**16
THREADS = 256
VENDORS_FORMATS = [("nvidia", E4M3), ("nvidia", E5M2), *(("amd", dtype) for dtype in FP8)]
SOURCE_TYPES = ("f32", "f64", "f16", "bf16")


@pytest.fixture
def runner(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS))
    with Runner() as runner:
        yield runner


def program_of(name, target):
    code = Reading(KernelFile(KERNELS / f"{name}.hip"), [name], target, {}).code([])
    return Program(name, code.source, (name,))


def values_around_ties(numpy_type):
    """Returns every fp8 number and every tie between two, each with its neighbours, and random bits for the rest."""
    points = [0.0, np.inf, np.finfo(numpy_type).max]
    for dtype in FP8:
        steps = widen(np.arange(128, dtype=np.uint8).view(dtype.numpy))
        steps = steps[np.isfinite(steps)]
        points += [*steps, *(steps + dtype.ulp(steps) / 2), steps[-1] + dtype.ulp(steps)[-1]]
    points = np.array(points, numpy_type)
    with np.errstate(over="ignore"):
        chosen = np.concatenate(
            [points, np.nextafter(points, 0), np.nextafter(points, np.inf), [np.nan]], dtype=numpy_type
        )
    chosen = np.concatenate([chosen, -chosen])
    random_bytes = np.random.default_rng(0).bytes((COUNT - len(chosen)) * chosen.itemsize)
    return np.concatenate([chosen, np.frombuffer(random_bytes, numpy_type)])


def right_result(values, dtype, *, saturates=None):
    """Returns what ml_dtypes makes of the values. `saturates` names the vendor whose saturation comes first."""
    wide = widen(values)
    if saturates:
        is_left_alone = np.isinf(wide) & (saturates == "amd")
        wide = np.where(is_left_alone, wide, np.clip(wide, -dtype.largest, dtype.largest))
    with np.errstate(all="ignore"):
        if values.dtype == np.float64:  # ml_dtypes would round twice.
            return dtype.round(wide)
        return widen(wide.astype(dtype.numpy))


def assert_same(actual, expected, inputs, route):
    """The sign of a zero counts. All NaNs are alike, since the vendors promise no particular one."""
    is_same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    wrong = np.flatnonzero(~is_same & ~(np.isnan(actual) & np.isnan(expected)))[:5]
    assert len(wrong) == 0, f"{route}: {inputs[wrong]} gave {actual[wrong]}, not {expected[wrong]}"


def test_every_conversion_gives_what_ml_dtypes_does(runner, device):
    target = DeviceChoice(device).find_one(runner)[0]
    bits = np.arange(COUNT, dtype=np.uint16)
    sources = {
        "f32": values_around_ties(np.float32),
        "f64": values_around_ties(np.float64),
        "f16": bits.view(np.float16),
        "bf16": bits.view(BF16.numpy),
    }
    outputs = [np.zeros((COUNT, 172), np.uint8), np.zeros((COUNT, 58), np.float32), np.zeros((COUNT, 24), np.int32)]
    arrays = [sources["f32"], sources["f64"], bits, *outputs]
    request = (program_of("conversions", target), target, COUNT // THREADS, THREADS, arrays)
    codes, values, integers = (iter(result.T) for result in runner.call(run_on_arrays, request)[3:])

    def check_encoding(dtype, source, expected, route):
        assert_same(widen(next(codes).view(dtype.numpy)), expected, sources[source], f"{route} {source} to {dtype}")

    every_code = bits.astype(np.uint8)
    for vendor, dtype in VENDORS_FORMATS:
        plain = {source: right_result(sources[source], dtype) for source in SOURCE_TYPES}
        saturated = {source: right_result(sources[source], dtype, saturates=vendor) for source in SOURCE_TYPES}
        routes = {"NOSAT": plain, "NOSAT pair": plain, "SATFINITE": saturated, "SATFINITE pair": saturated}
        routes |= {"type": saturated, "x2 type": saturated, "x4 type": saturated}
        for route, expected in routes.items():
            for source in SOURCE_TYPES:
                check_encoding(dtype, source, expected[source], f"{vendor} {route}")

        decoded = widen(every_code.view(dtype.numpy))
        for route in ("halfraw", "halfraw2", "float", "double", "half", "bfloat16", "float2", "half2", "float4"):
            assert_same(next(values), decoded, every_code, f"{vendor} {dtype} to {route}")
        for integer in (np.int32, np.int8, np.uint8):
            whole = np.trunc(np.nan_to_num(decoded)).clip(np.iinfo(integer).min, np.iinfo(integer).max)
            assert_same(next(integers), whole.astype(int), every_code, f"{vendor} {dtype} to {integer.__name__}")
        assert_same(next(integers), (decoded != 0).astype(int), every_code, f"{vendor} {dtype} to bool")

    for dtype in FP8:
        check_encoding(dtype, "f32", right_result(sources["f32"], dtype), "PyTorch")
        assert_same(next(values), widen(every_code.view(dtype.numpy)), every_code, f"PyTorch {dtype} to float")
    assert [*codes, *values, *integers] == []


@pytest.mark.parametrize(("arch", "formats"), [("gfx942", FP8[2:]), ("gfx950", FP8[:2])])
def test_amds_instructions_follow_the_format_of_the_architecture(runner, arch, formats):
    target = DeviceChoice("cpu").find_one(runner)[0].emulating(arch)
    x = values_around_ties(np.float32)
    arrays = [x, np.zeros((COUNT, 2, 2), np.uint32), np.zeros((COUNT, 2, 2), np.float32)]
    _, words, values = runner.call(
        run_on_arrays, (program_of("builtins", target), target, COUNT // THREADS, THREADS, arrays)
    )
    for position, dtype in enumerate(formats):
        in_low_half, in_high_half = (words[:, position, half].copy().view(np.uint8).reshape(-1, 4) for half in (0, 1))
        one = dtype.narrow(np.ones(1)).view(np.uint8)
        assert (in_low_half[:, 1:] == [*one, 0x22, 0x11]).all()
        assert (in_high_half[:, :3] == [0x44, 0x33, *one]).all()
        expected = right_result(x, dtype)
        for actual in (
            in_low_half[:, 0].view(dtype.numpy),
            in_high_half[:, 3].view(dtype.numpy),
            *values[:, position].T,
        ):
            assert_same(widen(actual), expected, x, dtype)


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
@pytest.mark.long
def test_nvrtc_compiles_every_conversion(cli, write, arch):
    text = (KERNELS / "conversions.hip").read_text()
    header = "// op: transpose\n// grid: 1\n// block: 1\n// requires: rows == 1, cols == 1\n"
    binds = "// bind: f = x, values = y, d = null, bits = null, codes = null, integers = null\n"
    outcome = cli("inspect --format jsonl --arch", arch, write("k.hip", header + binds + text))
    assert outcome.code == 0, outcome.err
    assert outcome.record["registers"] > 0


@pytest.mark.parametrize(("arch", "has_rocm_7_header"), [("gfx942", False), ("gfx1201", False), ("gfx90a", True)])
@pytest.mark.long
def test_hiprtc_compiles_every_conversion(runner, monkeypatch, arch, has_rocm_7_header):
    monkeypatch.setenv("ROCM_PATH", str(rocm()))
    target = compilable_target(runner, gpu_target(arch))
    runner.call(
        check_compiled, (program_of("conversions", target), target, [6], rocm_7_header() if has_rocm_7_header else "")
    )
    if arch != "gfx90a":
        runner.call(check_compiled, (program_of("builtins", target), target, [3], ""))


def test_our_fp8_names_yield_to_those_that_hiprtc_may_gain(runner, monkeypatch, write):
    monkeypatch.setenv("ROCM_PATH", str(rocm()))
    gained = """
        enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2 };
        struct __hip_fp8_e5m2 {
            static constexpr __hip_fp8_interpretation_t __default_interpret = __HIP_E5M2;
            unsigned char only_in_theirs;
        };
    """
    path = write("k.hip", "__global__ void k(__hip_fp8_e5m2 x, int* y) { *y = x.only_in_theirs + __HIP_E4M3; }")
    target = gpu_target("gfx942")
    program = Program("k", Reading(KernelFile(path), ["k"], target, {}).code([]).source, ("k",))
    runner.call(check_compiled, (program, target, [2], rocm_7_header() + gained))


def usage_kernel(write):
    """Returns a file with the usual ways to write conversions, and with every fp8 name that the manual lists."""
    section = (ROOT / "docs" / "portability.md").read_text().partition("\n## fp8\n")[2].partition("\n## ")[0]
    names = set(re.findall(r"`(__\w+|c10::\w+)`", section))
    assert len(names) > 50
    declarations = "".join(f"using ::{name};" for name in sorted(names))
    return write("k.hip", (KERNELS / "usage.hip").read_text().replace("EVERY_NAME", declarations))


def test_the_usual_ways_to_write_a_conversion_give_worked_values(cli, write, device):
    outcome = cli("transpose --rows 1 --cols 1 -t 0 --device", device, "--kernel", usage_kernel(write))
    assert outcome.code == 0, outcome


@pytest.mark.parametrize("arch", ["sm_90", "gfx942"])
def test_the_usual_ways_to_write_a_conversion_compile_for_a_gpu(write, arch):
    outcome = spawn(
        "inspect --arch", arch, usage_kernel(write), env={"ROCM_PATH": rocm() if arch == "gfx942" else None}
    )
    assert outcome.code == 0, outcome.err


def test_a_kernel_without_fp8_does_not_get_the_header(write):
    path = write("k.hip", "#include <hip/hip_fp8.h>\n__hip_fp8_e4m3 on_the_host();\n__global__ void k(float* x) {}")
    target = gpu_target("gfx942")
    program = Program("k", Reading(KernelFile(path), ["k"], target, {}).code([]).source, ("k",))
    assert "hipdriver/fp8" not in translation_unit(program, target)
