"""Other tools' command lines, each read with that tool's defaults and repairs."""

import pytest
from hipdriver.core.errors import InputError
from hipdriver.sweeps.found import Ignored
from hipdriver.sweeps.logs import read_log

ROCBLAS, LT = "./rocblas-bench -f", "hipblaslt-bench"
PROBLEMS = {
    "gemmfp16 --a_w 3 --a_h 4 --b_w 5 -u 7": {"dtype": "f16", "layout": "row", "m": 4, "n": 5, "k": 3, "trans_a": 1},
    "$ X=1 ${BIN}MIOpenDriver gemm -verify 1 -m 1e3 -C 2 -m 9k ${MORE} &": {"m": 9, "n": 256, "trans_b": 1, "layout": "col"},
    "77 MIOpen(HIP): Command [LogCmdSoftmax] ./bin/MIOpenDriver softmaxfp16 -n 2 -c 5 -F 2 -a 2 -m 0 -A 0.500000": {
        "direction": "backward", "algorithm": "log", "outer": 2, "length": 5120, "alpha": 0.5, "calls": 1},
    "MIOpenDriver getitembfp16 -O 5x12x3 -N 5x7x9x3,NCHW -D 12,12 -1 2 -2 2 -3 1,2": {"dtype": "bf16", "dims": "1,2"},
    f"{ROCBLAS} gemm -m 300 -n 7 -k 9 --batch_count 4 --ldd 999": {
        "dtype": "f32", "layout": "col", "lda": 300, "ldb": 128, "ldc": 300, "batch": 1, "in_place": True},
    f"     12 {ROCBLAS} gemm -r Z --transposeA conj --alpha 2 --alphai -1 2>&1 | tee log": {
        "dtype": "c128", "trans_a": 2, "alpha": "2-1j", "m": 128, "calls": 12},
    f"{ROCBLAS} gemm_strided_batched -m 200 -n 100 --stride_b 0 --batch 3": {
        "stride_a": 16384, "stride_b": 0, "stride_c": 20000, "batch": 3},
    f"{ROCBLAS} gemm_ex -r h --c_type s --d_type h --compute_type s --ldd 500": {"out_dtype": "f32", "ldd": 128},
    f"{ROCBLAS} gemm_ex -r s --outofplace \\\n  --ldd 500": {"in_place": False, "ldd": 500},
    f"`{ROCBLAS} gemm_ex --a_type i8_r --b_type i8_r --c_type i32_r --compute_type i32_r --alpha 2.9`": {"dtype": "i8", "alpha": 2},
    "- { rocblas_function: 'rocblas_dgemm_strided_batched', transA: 'T', M: 5, N: 6, K: 7, batch_count: 2, call_count: 9 }": {
        "dtype": "f64", "lda": 7, "ldb": 7, "stride_a": 35, "calls": 9},
    f"{LT} -m 8 -m 9 -n 4 -k 6 --transB T  --stride_a 0 --batch_count 2 -v": {
        "dtype": "f16", "m": 8, "ldb": 4, "stride_a": 48, "in_place": False},
    f"{LT} -m 8 -n 4 -k 6 --stride_a 0 --batch_count 2 --any_stride --c_equal_d -v 1 --scaleC 0 --bias_type f32_r": {
        "stride_a": 0, "in_place": True},
    "- {function: matmul, M: 8, N: 4, K: 6, transA: T, transB: N, a_type: bf16_r, b_type: bf16_r, c_type: f32_r, "
    "d_type: f32_r, compute_type: c_f32_r, bias_vector: false, activation_type: none}": {"out_dtype": "f32", "lda": 6},
    f"{LT} -m 8 --uniform_summation_order on --streamk_tile_scheduling auto --int4_encoding 0 -n 3": {"m": 8, "n": 3},
    f"{LT} --a_type f8_r --b_type bf8_r --scaleA 2 --scaleB s --bias_vector --activation_type gelu": {
        "dtype": "e4m3", "b_dtype": "e5m2", "out_dtype": "f16", "scale_a": "vector", "scale_b": "tensor", "bias": True,
        "activation": "gelu_tanh", "layout": "col"},
    f"{LT} -r f8_fnuz_r --c_type bf16_r --scaleC --scaleD 1 --bias_vector --bias_type f32_r --activation_type swish": {
        "dtype": "e4m3fnuz", "out_dtype": "e4m3fnuz", "scale_d": True, "bias_dtype": "f32", "activation": "silu"},
    f"{LT} --a_type f8_r --b_type f8_r --c_type f32_r --d_type f32_r --bias_vector": {"bias_dtype": "bf16"},
    f"{LT} --a_type f8_r --compute_type f32_f16_r": {"dtype": "e4m3", "b_dtype": "f16", "out_dtype": "f16"},
    f"{LT} --cotenant-cus 64 --cotenant-max-occupancy 4 --hybrid_assignment_policy Auto -k 5": {"k": 5},
    "MIOpenDriver gemm -p 1 --parallel 0 -m 3": {"m": 3},
    "- rocblas_function: rocblas_dgemm\n  M: 4\n  N: 5 # columns\n  K: 6\n  transA: 'T'": {"dtype": "f64", "n": 5, "trans_a": 1},
    "---\nTests:\n- M: 4\n  N: 5\n  K: 6\n  function: matmul\n...": {"dtype": "f16", "k": 6},
    "- { rocblas_function: rocblas_sgemm,\n    M: 4, N: 5, K: 6 }": {"m": 4},
    "usual: &usual {rocblas_function: rocblas_dgemm, K: 9}\ncases:\n- {<<: *usual, M: 4, N: 5}": {"dtype": "f64", "k": 9},
    '[\n {\n  "rocblas_function": "rocblas_sgemm",\n  "M": 4, "N": 5, "K": 6\n }\n]': {"n": 5},
}  # fmt: skip
UNSUPPORTED = {
    f"{LT} --a_type f6_r --b_type f6_r": "f6_r",
    f"{LT} --bias_vector --bias_source a --activation_type clamp": "gradient of A or B, and the activation clamp",
    f"{LT} --scaleC --beta 1 --iters 3": "a scale for C",
    f"{LT} --a_type f8_r --b_type f8_r --scaleA 3": "8-bit scales for blocks of A",
    f"{LT} --a_type f8_r --b_type f8_r --c_type f16_r --d_type f8_r --beta 1": "unequal types of C and D",
    f"{LT} -r f32_r --compute_type xf32_r": "xf32",
    f"{LT} --grouped_gemm -m 4 -m 5": "grouped",
    f"{ROCBLAS} gemm_ex -r h --b_type bf16_r": "unequal types of A and B",
    f"{ROCBLAS} gemm --alpha nan": "null pointer",
    f"{ROCBLAS} gemm_strided_batched --stride_c 1 --batch_count 2 --any_stride": "overlap",
    "MIOpenDriver getitem -6 3": "offset",
}
MALFORMED = {
    f"{ROCBLAS} gemm -m 8-k 4": "no option '4'",
    f"{ROCBLAS} gemm -m $M -n 4": "not a number",
    f"{ROCBLAS} gemm --transA T": "no option '--transA'",
    f"{ROCBLAS} gemm -m -3": "negative",
    f"{LT} --compute_type c_f32_r": "not a type",
    f"{LT} --scaleA 99": "not a mode of scaling",
    f"{LT} --activation_type relo": "not an activation",
    "MIOpenDriver gemm --lda 4": "no flag '--lda'",
    "MIOpenDriver getitemfp32 -doutput 128128, -index1 128, -dx 128128": "cannot be read back",
    "- { rocblas_function: gemm, M: [1, 2], N: 1, K: 1 }": "several values",
    "- { rocblas_function: gemm, M: 1": "one line",
    "- rocblas_function: gemm\n  M: [1, 2]\n  N: 1\n  K: 1": "several values",
    "- rocblas_function: gemm\n  M: 1\n N: 1": "valid YAML",
}
IGNORED = [
    f"{ROCBLAS} axpy -n 4 --unknown",
    "MIOpenDriver lrnfp16 -n 1",
    "MIOpenDriver gemm -F 2",
    f"{LT}-extop-softmax -m 4",
    "rocblas_sgemm,N,N,128,128,128,1,0x7f3c,128,0x7f3d,128,0,0x7f3e,128,atomics_allowed",
]
TEXT = [
    "rocblas-bench INFO: lda < min_lda, set lda = 9",
    "Run MIOpenDriver to see",
    "gemm is slow",
    "{function: f}",
    "",
]
LINES = [*PROBLEMS, *UNSUPPORTED, *MALFORMED, *IGNORED]


def read(text):
    return [each.item for each in read_log(text.split("\n"))]


@pytest.mark.parametrize("line", PROBLEMS)
def test_problems(line):
    (found,) = read(line)
    assert PROBLEMS[line].items() <= (found.problem.record() | {"calls": found.request.calls}).items()


@pytest.mark.parametrize("line", UNSUPPORTED)
def test_unsupported(line):
    (not_run,) = read(line)
    assert UNSUPPORTED[line] in not_run.reason


@pytest.mark.parametrize("line", MALFORMED)
def test_malformed(line):
    (error,) = read(line)
    assert isinstance(error, InputError)
    assert MALFORMED[line] in str(error)


def test_other_operators_and_other_text():
    assert [type(item) for item in read("\n".join(IGNORED + TEXT))] == [Ignored] * len(IGNORED)


def test_softmax_runs_both_ways_by_default():
    assert [found.problem.direction for found in read("MIOpenDriver softmax")] == ["forward", "backward"]


def test_a_whole_log(cli, write, tmp_path):
    small = "-m 3 -n 4 -k 5"
    lines = [f"gemm {small}", "loss 0.3", f"{ROCBLAS} gemm -m x", f"{LT} --use_e; touch pwned", IGNORED[0]]
    write("run.log", "\r\n".join([*lines, f"  4 MIOpenDriver gemm {small} -i 9 $(touch pwned)"]).encode("utf-16"))
    outcome = cli("sweep run.log -t 0 --device cpu --format jsonl --output r.csv")
    expected = [("pass", 5), ("unsupported", 1), ("error", 1), ("unverified", 1)]
    assert [(each["verdict"], each["calls"]) for each in outcome.records] == expected
    outcome.says(2, "run.log:3: m is 'x'", "1 line ignored (axpy 1)")
    assert not (tmp_path / "pwned").exists()
    assert cli("sweep r.csv --dry-run --device cpu --format jsonl").verdicts == ["unverified", "unsupported"]


def test_a_narrower_compute_type_gets_a_note(cli, write):
    write("run.log", f"{ROCBLAS} gemm_ex -r h --compute_type f16_r\n{ROCBLAS} gemm_ex -r h --compute_type f32_r -m 3\n")
    assert "in 1 line, the compute type f16_r is replaced by f32" in cli("sweep run.log --dry-run --device cpu").out


def test_a_yaml_entry_with_a_mistyped_function_key_is_named():
    good, bad = read(
        "- rocblas_function: gemm\n  M: 1\n  N: 1\n  K: 1\n- rocblas_fuction: gemm\n  M: 2\n  N: 1\n  K: 1"
    )
    assert (good.problem.m, str(bad)) == (1, "the entry names no function")
