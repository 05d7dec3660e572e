"""Operators of the user's own with fp8 or i64 tensors, from the plugin to the verdict."""

import hipdriver
import numpy as np
import pytest
from hipdriver.refs.dtypes import E4M3, FP8

HIP_TYPES = {
    "e4m3": "__hip_fp8_e4m3",
    "e5m2": "__hip_fp8_e5m2",
    "e4m3fnuz": "__hip_fp8_e4m3_fnuz",
    "e5m2fnuz": "__hip_fp8_e5m2_fnuz",
}
every_format = pytest.mark.parametrize("dtype", FP8, ids=str)

QUANTISE = """import hipdriver
import numpy as np

class Mine(hipdriver.Operator, name="mine"):
    n = hipdriver.size(300)
    scale = hipdriver.number({scale})
    types = ("f32", "bf16")
    output_name = "q"
    fixed_types = {{"q": "{dtype}"}}

    def output(self, x):
        return x.shape

    def reference(self, x):
        return np.clip(x * self.scale, -{largest}, {largest})

    def accuracy(self, rounding, q, x):
        return rounding.u * np.abs(q)
"""
QUANTISING_KERNEL = """// op: mine
// types: {types}
// grid: cdiv(n, 64)
// block: 64
#include <hip/hip_fp8.h>
template <typename T, typename Q> __global__ void k(const T* x, Q* q, int n, float scale) {{
    const int i = blockIdx.x * 64 + threadIdx.x;
    if (i >= n) return;
    const float value = float(x[i]) * scale;
    {store};
}}
"""
RIGHT_STORE = "q[i] = value"

# Rows of 5 elements, 8 apart, in the input and in the output.
PADDED = """import hipdriver

class Mine(hipdriver.Operator, name="mine"):
    types = ("{dtype}",)
    accuracy = hipdriver.EXACT

    def output(self, x):
        return x

    def reference(self, x):
        return x / 2
"""
PADDED_KERNEL = """// op: mine
// grid: 1
// block: 1
// requires: count == 15
// align: 1
__global__ void k(const {fp8}* x, {fp8}* y, const long long* geometry) {{
    for (int row = 0; row < 3; ++row)
        for (int column = 0; column < {columns}; ++column) {{
            const int at = row * 8 + column;
            if (at < 21) y[at] = (float(x[at]){more}) / 2;
        }}
}}
"""
RUN = "--plugin p.py mine --kernel k.hip -t 0 --format jsonl --device"


def quantise(cli, write, dtype, store, *flags, types="f32", device="cpu", before=""):
    write("p.py", QUANTISE.format(dtype=dtype, scale=dtype.largest * 1.3, largest=dtype.largest))
    write("k.hip", QUANTISING_KERNEL.format(types=types, store=store).replace("template", f"{before}\ntemplate"))
    return cli(RUN, device, *flags)


@every_format
def test_a_right_quantiser_passes(cli, write, dtype, device):
    outcome = quantise(cli, write, dtype, RIGHT_STORE, "--dtype bf16 --data all", types=f"bf16->{dtype}", device=device)
    assert outcome.verdicts == ["pass"], outcome


@every_format
def test_a_quantiser_that_does_not_saturate_is_wrong(cli, write, dtype):
    store = "q[i].__x = __hip_cvt_float_to_fp8(value, __HIP_NOSAT, Q::__default_interpret)"
    record = quantise(cli, write, dtype, store).record
    assert record["verdict"] == "wrong"
    assert f"{dtype.largest:g} within" in record["details"][0]


@every_format
def test_a_quantiser_that_truncates_is_wrong(cli, write, dtype):
    store = f"q[i] = __uint_as_float(__float_as_uint(value) & ~0u << {24 - dtype.precision})"
    record = quantise(cli, write, dtype, store).record
    assert record["verdict"] == "wrong"
    assert "rounded the wrong way (towards zero)" in record["reason"]


@pytest.mark.parametrize(
    ("before", "store", "verdict"),
    [
        ("", "q[i] = __float2half(value)", "pass"),  # It rounds twice.
        ("", "static_assert(std::is_same_v<Q, __nv_fp8_e4m3>); q[i] = Q(value)", "pass"),
        ("", "q[i].__x = __hip_fp8_e4m3_fnuz(value).__x", "wrong"),  # MI300's format has another bias.
        ("typedef __hip_fp8_e4m3 __nv_fp8_e4m3;", "q[i] = __nv_fp8_e4m3(value)", "pass"),
        ("struct __nv_fp8_e4m3 { uint8_t bits = 0; };", "q[i].__x = __nv_fp8_e4m3().bits", "wrong"),
        (
            "#include <torch/all.h>",
            "constexpr Q top = std::numeric_limits<c10::Float8_e4m3fn>::max(); q[i] = fminf(fmaxf(value, -top), top)",
            "pass",
        ),
    ],
)
def test_a_template_gets_the_type_that_its_code_is_written_for(cli, write, before, store, verdict):
    outcome = quantise(cli, write, E4M3, store, before=before)
    assert outcome.verdicts == [verdict], outcome


@pytest.mark.parametrize(("chosen", "verdict"), [("__nv_fp8_e4m3", "pass"), ("e4m3", "wrong")])
def test_a_define_chooses_the_type(cli, write, chosen, verdict):
    """Only NVIDIA's type saturates an infinity."""
    store = "q[i] = Q(fabsf(value) > 448 ? value * INFINITY : value)"
    outcome = quantise(cli, write, E4M3, store, types=f"f32\n// define: Q = {chosen}")
    assert outcome.verdicts == [verdict], outcome


@pytest.mark.parametrize(("arch", "verdict"), [("gfx942", "wrong"), ("gfx950", "pass")])
def test_hips_macros_follow_the_architecture(cli, write, arch, verdict):
    before = "#if HIP_FP8_TYPE_OCP\nusing Native = __hip_fp8_e4m3;\n#else\nusing Native = __hip_fp8_e4m3_fnuz;\n#endif"
    outcome = quantise(cli, write, E4M3, "q[i].__x = Native(value).__x", "--arch", arch, before=before)
    assert outcome.verdicts == [verdict], outcome


def test_amds_instructions_are_not_run_without_an_architecture(cli, write):
    record = quantise(cli, write, E4M3, "q[i].__x = __builtin_amdgcn_cvt_pk_fp8_f32(value, 0, 0, false)").record
    assert record["verdict"] == "unsupported"


def test_a_pointer_may_be_to_bytes_but_not_to_another_format(cli, write):
    write("p.py", QUANTISE.format(dtype="float8_e4m3fn", scale=100.0, largest=448))
    store = "*(uint8_t*)&q[i] = __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E4M3)"
    kernel = QUANTISING_KERNEL.format(types="f32", store=store).replace(", typename Q", "")
    write("k.hip", kernel.replace("Q*", "__nv_fp8_storage_t*"))
    assert cli(RUN, "cpu").verdicts == ["pass"]
    write("k.hip", kernel.replace("Q*", "__nv_fp8_e5m2*"))
    cli(RUN, "cpu").says(2, "'q' points to e5m2", "e4m3")


def test_an_output_type_that_the_operator_does_not_have_is_refused(cli, write):
    quantise(cli, write, E4M3, RIGHT_STORE, types="f32->e5m2").says(2, "cannot turn f32 into e5m2")


def test_a_scalar_may_be_fp8(cli, write):
    write("p.py", QUANTISE.format(dtype="e4m3", scale=3.3, largest=448))
    kernel = QUANTISING_KERNEL.format(types="f32", store=RIGHT_STORE).replace("* scale", "* float(scale)")
    write("k.hip", kernel.replace("float scale", "__nv_fp8_e5m2 scale"))
    assert cli(RUN, "cpu").verdicts == ["pass"]
    assert cli(RUN, "cpu --scale 1e6").verdicts == ["unsupported"]


@every_format
@pytest.mark.parametrize(
    ("columns", "more", "verdict", "reason"),
    [
        (5, "", "pass", ""),
        (4, "", "wrong", "never written"),
        (5, " + 0 * float(x[5])", "wrong", "15 of 15"),  # It reads the padding.
        (6, "", "fault", "a write between the rows"),  # What it writes there is the NaN that it read.
    ],
    ids=["right", "unwritten", "read", "written"],
)
@pytest.mark.long
def test_poison_shows_in_every_format(cli, write, dtype, columns, more, verdict, reason):
    write("p.py", PADDED.format(dtype=dtype))
    write("k.hip", PADDED_KERNEL.format(fp8=HIP_TYPES[dtype.name], columns=columns, more=more))
    record = cli(RUN, "cpu --shape 3x5 --strides 8,1").record
    assert record["verdict"] == verdict
    assert reason in (record["reason"] or "")


@every_format
def test_no_data_set_overflows_an_fp8_input(cli, write, tmp_path, dtype):
    write("p.py", PADDED.format(dtype=dtype) + "\n    def host(self, x):\n        return x.astype(float) / 2\n")
    assert cli("--plugin p.py mine --shape 9x200 --data all -t 0 --device cpu --save saved").code == 0
    paths = list((tmp_path / "saved").iterdir())
    assert len(paths) >= 5
    for path in paths:
        with np.load(path) as saved:
            assert np.isfinite(saved["x"]).all(), path.name


def test_a_chain_saturates_its_fp8_input(cli):
    outcome = cli("chain --shape 2x300 --dtype e4m3 --fill iota --device cpu --print --format jsonl permute contiguous")
    assert outcome.verdicts == ["pass", "pass"]
    assert outcome.records[-1]["values"][-2:] == [288, 448]


def test_saved_fp8_can_be_read_without_ml_dtypes(cli, write, tmp_path):
    assert quantise(cli, write, FP8[1], RIGHT_STORE, "--data random --save saved").code == 0
    (path,) = (tmp_path / "saved").iterdir()
    with np.load(path) as saved:
        assert saved["q_output"].dtype == np.float32
        assert np.array_equal(saved["q_output"], FP8[1].round(saved["q_reference"]))


@pytest.mark.parametrize(("added", "verdict"), [(1, "pass"), (0, "wrong")])
def test_i64_may_be_the_element_type(cli, write, added, verdict):
    write("p.py", PADDED.format(dtype="i64").replace("x / 2", "(x << 55) + 1"))
    header = "// op: mine\n// types: i64\n// grid: count\n// block: 1\n"
    body = f"y[blockIdx.x] = (x[blockIdx.x] << 55) + {added};"
    write("k.hip", f"{header}template <typename T> __global__ void k(const T* x, T* y) {{ {body} }}")
    assert cli(RUN, "cpu --shape 50").verdicts == [verdict]


@pytest.mark.parametrize("dtype", ["e4m3", "e5m2fnuz", "i64"])
def test_transpose_takes_the_type(cli, dtype, device):
    outcome = cli("transpose --rows 37 --cols 20 --data all -t 0 --format jsonl --dtype", dtype, "--device", device)
    assert outcome.verdicts == ["pass"], outcome


def test_the_python_interface_takes_an_fp8_type():
    class Halve(hipdriver.Operator, name="halve"):
        types = ("e5m2", "e4m3")
        accuracy = hipdriver.EXACT

        def output(self, x):
            return x.shape

        def reference(self, x):
            return x / 2

        def host(self, x):
            return (x.astype(np.float32) / 2).astype(x.dtype)

    for dtype in ("float8_e5m2", E4M3.numpy, E4M3.numpy.type):
        assert hipdriver.verify(Halve, dtype=dtype, device="cpu").verdict == "pass"
