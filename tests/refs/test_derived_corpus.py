"""The corpus's gemm and softmax kernels, judged by derived bounds in place of the built-in operators' own.

Each kernel runs one problem on every data set. All but four are marked slow.
"""

import re

import pytest
from support import CORPUS, TESTS

PLUGIN = ["--plugin", TESTS / "refs" / "derived_operators.py"]
GEMM = "--m 17 --n 18 --k 300"
SOFTMAX = "--outer 9 --length 3,5000"

# The kernel, its operator, a problem, and its verdict.
KERNELS = [
    ("gemm_tiled", "gemm", GEMM, "pass"),
    ("gemm_column_major", "gemm_col", GEMM, "pass"),
    ("gemm_float4", "gemm", "--m 16 --n 16 --k 300", "pass"),
    ("gemm_wave_dot", "gemm", f"{GEMM} --dtype bf16", "pass"),
    ("gemm_drops_k_tail", "gemm", GEMM, "wrong"),
    ("gemm_sums_in_f16", "gemm", f"{GEMM} --dtype f16", "wrong"),
    ("gemm_tf32_inputs", "gemm_col", GEMM, "wrong"),
    ("gemm_truncates_bf16", "gemm", f"{GEMM} --dtype bf16", "wrong"),
    ("gemm_assumes_wave32", "gemm", f"{GEMM} --wave 64", "wrong"),
    ("gemm_reads_d_for_c", "gemm_col", f"{GEMM} --beta 1", "wrong"),
    ("softmax_block", "softmax", SOFTMAX, "pass"),
    ("softmax_online", "softmax_rows", SOFTMAX, "pass"),
    ("softmax_log", "log_softmax", SOFTMAX, "pass"),
    ("softmax_backward", "softmax_backward", SOFTMAX, "pass"),
    ("softmax_no_max", "softmax", SOFTMAX, "wrong"),
    ("softmax_max_from_zero", "softmax", "--outer 40 --length 1,3", "wrong"),
    ("softmax_sum_misses_last", "softmax", SOFTMAX, "wrong"),
    ("softmax_log_underflows", "log_softmax", SOFTMAX, "wrong"),
    ("softmax_backward_drops_dot", "softmax_backward", f"{SOFTMAX} --dtype f16", "wrong"),
]
QUICK = ("gemm_column_major", "gemm_tf32_inputs", "softmax_online", "softmax_max_from_zero")
CASES = [pytest.param(*row, id=row[0], marks=() if row[0] in QUICK else pytest.mark.slow) for row in KERNELS]


def for_operator(write, name, op):
    """Returns a copy of a corpus kernel whose header names a derived operator, and none of the built-in one's keys."""
    text = (CORPUS / f"{name}.hip").read_text()
    text = re.sub(r"// op: \w+", f"// op: derived_{op}", text)
    return write(f"{name}.hip", re.sub(r"// (layout|algorithm): \w+\n", "", text))


@pytest.mark.parametrize(("name", "op", "problem", "verdict"), CASES)
@pytest.mark.long
def test_one_problem_gives_the_verdict(cli, write, name, op, problem, verdict):
    kernel = for_operator(write, name, op)
    outcome = cli(PLUGIN, f"derived_{op} {problem} --data all -t 0 --device cpu --format jsonl --kernel", kernel)
    assert outcome.code == (0 if verdict == "pass" else 1), outcome
    assert verdict in outcome.verdicts
