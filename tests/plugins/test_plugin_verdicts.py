"""An operator of the user's own is judged as it was written."""

import pytest

INTEGERS = """import hipdriver
import numpy as np

class Mine(hipdriver.Operator, name="mine"):
    n = hipdriver.size(40)
    types = ("{dtype}",)
    fixed_types = {{"y": "{out_dtype}"}}
    accuracy = hipdriver.{accuracy}

    def output(self, x):
        return x.shape

    def reference(self, x):
        return {reference}
"""
ELEMENTWISE = """// op: mine
// grid: n
// block: 1
__global__ void k(const {dtype}* x, {out_dtype}* y) {{ y[blockIdx.x] = {value}; }}
"""


@pytest.mark.parametrize(("added", "verdict"), [("+ 3", "pass"), ("", "wrong"), ("+ 2", "wrong")])
def test_every_bit_of_an_i64_counts(cli, write, added, verdict):
    reference = "(x.astype(np.int64) << 56) + 3"
    write("p.py", INTEGERS.format(dtype="i32", out_dtype="i64", accuracy="EXACT", reference=reference))
    value = f"((long long)x[blockIdx.x] << 56) {added}"
    write("k.hip", ELEMENTWISE.format(dtype="int", out_dtype="long long", value=value))
    record = cli("--plugin p.py mine --kernel k.hip --device cpu -t 0 --format jsonl").record
    assert record["verdict"] == verdict
    if verdict == "wrong":
        words = record["details"][0].replace(".", "").split()
        assert int(words[words.index("be") + 1]) % 2**56 == 3


@pytest.mark.parametrize(
    ("accuracy", "value", "verdict"),
    [
        ("EXACT", "rint(x[blockIdx.x] * 12.5)", "pass"),
        ("EXACT", "round(x[blockIdx.x] * 12.5)", "wrong"),  # Ties go away from zero.
        ("EXACT", "x[blockIdx.x] * 12.5", "wrong"),  # It truncates.
        ("ulps(1)", "x[blockIdx.x] * 12.5", "pass"),
        ("ulps(1)", "rint(x[blockIdx.x] * 12.5) + 1", "wrong"),
    ],
)
def test_a_real_reference_is_rounded_to_an_integer_output(cli, write, accuracy, value, verdict):
    write("p.py", INTEGERS.format(dtype="f32", out_dtype="i8", accuracy=accuracy, reference="x * 12.5"))
    write("k.hip", ELEMENTWISE.format(dtype="float", out_dtype="signed char", value=f"(signed char)({value})"))
    assert cli("--plugin p.py mine --kernel k.hip --device cpu -t 0 --format jsonl").verdicts == [verdict]


@pytest.mark.parametrize("name", ["step", "processors", "itemsize"])
def test_a_size_may_have_a_name_that_headers_know(cli, write, name):
    plugin = INTEGERS.format(dtype="f32", out_dtype="f32", accuracy="ulps(1)", reference=f"x * self.{name}")
    write(
        "p.py", plugin.replace("    types =", f"    {name} = hipdriver.size(3)\n    inputs = {{'x': 'n'}}\n    types =")
    )
    kernel = ELEMENTWISE.format(dtype="float", out_dtype="float", value=f"x[blockIdx.x] * {name}")
    write("k.hip", kernel.replace("* y)", f"* y, int {name})"))
    assert cli("--plugin p.py mine --kernel k.hip --device cpu -t 0 --format jsonl").verdicts == ["pass"]


def test_a_templated_number_keeps_its_fraction_beside_integer_tensors(cli, write):
    plugin = INTEGERS.format(dtype="i8", out_dtype="f32", accuracy="EXACT", reference="x * self.scale")
    write("p.py", plugin.replace("    types =", "    scale = hipdriver.number(0.25)\n    types ="))
    kernel = ELEMENTWISE.format(dtype="signed char", out_dtype="float", value="x[blockIdx.x] * scale")
    write("k.hip", kernel.replace("* y)", "* y, S scale)").replace("__global__", "template <typename S> __global__"))
    assert cli("--plugin p.py mine --kernel k.hip --device cpu -t 0 --format jsonl").verdicts == ["pass"]


def test_an_offset_past_the_end_of_a_buffer_is_the_headers_mistake(cli, write):
    write("p.py", INTEGERS.format(dtype="f32", out_dtype="f32", accuracy="EXACT", reference="x"))
    write("k.hip", ELEMENTWISE.format(dtype="float", out_dtype="float", value="0").replace("* y)", "* y, float* end)"))
    outcome = cli("--plugin p.py mine --kernel k.hip --device cpu --header 'bind: end = y + 4 * n + 4'")
    outcome.says(2, "'end' starts 164 bytes into y, which has only 160")
