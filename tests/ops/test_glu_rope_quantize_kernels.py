"""The built-in kernels of glu, rope and quantize, and kernels that were written for other headers."""

import pytest
from support import ROOT, TESTS

SOLUTIONS = [path.stem for op in ("glu", "rope", "quantize") for path in sorted(ROOT.glob(f"kernels/{op}/*.hip"))]
CORNERS = [
    "glu --dtype bf16 --algorithm gelu_tanh --source x,gate --rows 0,3 --cols 1030",
    "rope --dtype f16 --index-dtype i64 --with-positions --tokens 3 --heads 5 --head-dim 48",
    "quantize --dtype f16 --out-dtype e4m3fnuz --rows 3 --cols 99 --group 33",
]
AS_GLU = "op: glu; grid: rows; bind: d = cols"
INFERENCE = {
    "silu_and_mul.hip": (AS_GLU, "pass"),
    "silu_and_mul_bug_exp_overflow.hip": (AS_GLU, "wrong"),
    "quant_int8.hip": ("op: quantize", "pass"),
    "quant_int8_bug_truncates.hip": ("op: quantize", "wrong"),
    "quant_int8_bug_zero_row.hip": ("op: quantize", "wrong"),
}


@pytest.mark.parametrize("problem", CORNERS)
def test_every_solution_is_right_at_a_corner(cli, problem, device):
    outcome = cli(problem, "--solution all --data all -t 0 --format jsonl --device", device)
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"}), outcome
    assert len({record["kernel"] for record in outcome.records}) >= 2


@pytest.mark.slow
@pytest.mark.parametrize("solution", SOLUTIONS)
def test_a_solution_passes_the_strict_battery(cli, solution, device):
    outcome = cli("check --strict --format jsonl --device", device, "--solution", solution)
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"}), outcome


@pytest.mark.slow
@pytest.mark.parametrize("file", INFERENCE)
def test_a_kernel_of_a_language_model_needs_only_another_header(cli, file):
    header, verdict = INFERENCE[file]
    outcome = cli("check --device cpu --format jsonl", TESTS / "inference" / file, ["--header", header])
    assert set(outcome.verdicts) == {verdict}, outcome


def test_the_type_of_q_comes_from_its_pointer(cli, write):
    header = "// op: quantize\n// types: f16\n// grid: rows\n// block: 1\n"
    kernel = header + "template <typename T> __global__ void k(const T* x, {}* q, float* scale, int cols) {{}}"

    def listed(pointer):
        return cli("quantize --dry-run --device cpu --format jsonl --kernel", write("k.hip", kernel.format(pointer)))

    assert [listed(each).record["problem"]["out_dtype"] for each in ("int8_t", "__nv_fp8_e5m2")] == ["i8", "e5m2"]
    listed("uint8_t").says(2, "q cannot be u8", "types: f16->e4m3")
