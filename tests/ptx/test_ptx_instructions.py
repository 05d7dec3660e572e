"""Each instruction gives on the emulator what it gave on an H200."""

import re

import pytest
from hipdriver.core.plan import Program
from hipdriver.core.target import cpu_target
from hipdriver.devices import discover, open_device
from instructions import FAMILIES
from oracle import Trial, answers, difference, gpu_answers, module, recorded_answers
from support import TESTS

RECORDED = TESTS / "ptx" / "hopper.npz"
RARE = re.compile(r"wmma.*\.(m32n8|m8n32|col\.m)|\.r[mp]i?\.")
"""Forms that kernels seldom use, and that would add much to CI's time in the compiler."""


def emulated_answers(trials):
    cpu = open_device(cpu_target().emulating("sm_90"))
    entries = tuple(f"trial_{trial.key}" for trial in trials)
    loaded = cpu.load(Program("trials.ptx", module(trials), entries, is_ptx=True), sanitize=True)
    return [answers(cpu, loaded, entry, trial) for entry, trial in enumerate(trials)]


def differences(family, trials, found):
    recorded = recorded_answers(RECORDED, family)
    pairs = zip(trials, found, strict=True)
    return {trial.text: text for trial, each in pairs if (text := difference(trial, each, recorded[trial.key]))}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.long
def test_the_emulator_answers_as_the_gpu_did(family):
    trials = [trial for trial in FAMILIES[family] if not RARE.search(trial.text)]
    assert differences(family, trials, emulated_answers(trials)) == {}


@pytest.mark.slow
@pytest.mark.parametrize("family", ["floats", "conversions", "wmma"])
def test_it_does_in_the_rare_forms_too(family):
    trials = [trial for trial in FAMILIES[family] if RARE.search(trial.text)]
    assert differences(family, trials, emulated_answers(trials)) == {}


@pytest.mark.gpu
@pytest.mark.parametrize("family", FAMILIES)
def test_the_gpu_still_answers_so(family):
    if discover("cuda")[0].arch != "sm_90":
        pytest.skip("the trials are for Hopper")
    assert differences(family, FAMILIES[family], list(gpu_answers(FAMILIES[family]))) == {}


def test_another_rounding_would_be_noticed():
    nearest, toward_zero = (Trial(f"add.{rounding}.f32 =f32, <f32, <f32") for rounding in ("rn", "rz"))
    recorded = recorded_answers(RECORDED, "floats")
    assert "differs" in difference(nearest, recorded[toward_zero.key][None], recorded[nearest.key])
