"""The kernels of ../inference get their true verdicts through their launchers, with no grid or block in a header."""

import re
import shutil

import pytest
from support import TESTS

FOLDER = TESTS / "inference"
NORM = "bind: num_tokens = rows"
FUSED = "op: rmsnorm"
GLU = "op: glu; bind: tokens = rows, d = cols"
QUANTIZE = "op: quantize; bind: scales = scale"
CAUSAL = "requires: causal == 1"
LAUNCHERS = {
    "rmsnorm.hip": (NORM, "pass"),
    "rmsnorm_hf_rounding.hip": (NORM, "pass"),
    "rmsnorm_bug_eps_outside.hip": (NORM, "wrong"),
    "rmsnorm_bug_square_in_half.hip": (NORM, "wrong"),
    "layernorm.hip": ("", "pass"),
    "layernorm_bug_saves_variance.hip": ("", "wrong"),
    "fused_add_rmsnorm.hip": (FUSED, "pass"),
    "fused_add_rmsnorm_bug_residual_not_stored.hip": (FUSED, "wrong"),
    "silu_and_mul.hip": (GLU, "pass"),
    "silu_and_mul_bug_exp_overflow.hip": (GLU, "wrong"),
    "quant_int8.hip": (QUANTIZE, "pass"),
    "quant_int8_bug_truncates.hip": (QUANTIZE, "wrong"),
    "quant_int8_bug_zero_row.hip": (QUANTIZE, "wrong"),
    "flash_attn.hip": (CAUSAL, "pass"),
    "flash_attn_bug_gqa_modulo.hip": (CAUSAL, "wrong"),
    "flash_attn_bug_missing_barrier.hip": (CAUSAL, "race"),
}


@pytest.fixture
def without_grid(write, tmp_path):
    shutil.copy(FOLDER / "common.cuh", tmp_path)
    return lambda name: write(name, re.sub(r"// (grid|block):.*\n", "", (FOLDER / name).read_text()))


@pytest.mark.slow
@pytest.mark.parametrize("name", LAUNCHERS)
def test_a_launcher_gets_its_true_verdict(cli, without_grid, name, device):
    header, verdict = LAUNCHERS[name]
    outcome = cli("check --format jsonl --device", device, without_grid(name), ["--header", header])
    assert set(outcome.verdicts) == {verdict}, outcome


@pytest.mark.slow
@pytest.mark.gpu
def test_an_offset_past_32_bits_is_found_through_the_launcher(cli, without_grid):
    path = without_grid("rmsnorm_bug_int32_offset.hip")
    outcome = cli("check --format jsonl --device gpu --strict --thorough 20", path, ["--header", NORM])
    assert outcome.verdicts == ["fault"], outcome


def test_a_launchers_partial_wave_is_caught_although_its_kernels_header_is_right(cli, write, tmp_path):
    shutil.copy(FOLDER / "common.cuh", tmp_path)
    write("k.hip", (FOLDER / "rmsnorm.hip").read_text().replace("dim3(128)", "dim3(min(hidden_size, 128))"))
    flags = "rmsnorm --dtype f16 --rows 3 --cols 40 --device cpu --wave 32 -t 0 --kernel"
    assert cli(flags, "k.hip").code == 0
    assert cli(flags, "k.hip:rms_norm", ["--header", NORM]).code == 1


def test_an_inherited_define_of_a_template_parameter_is_no_macro(cli, without_grid):
    flags = "attention --batch 1 --heads 2 --seq-q 3 --seq-k 5 --device cpu --wave 32 -t 0 --data random --kernel"
    assert cli(flags, without_grid("flash_attn.hip"), ["--header", CAUSAL]).code == 0
