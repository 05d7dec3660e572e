"""Each instruction gives on the emulator what it gave on an H100."""

import pytest
from hipdriver.core.plan import Program
from hipdriver.core.target import cpu_target
from hipdriver.devices import discover, open_device
from instructions import FAMILIES
from oracle import Trial, answers, difference, gpu_answers, module, recorded_answers
from support import TESTS

RECORDED = TESTS / "ptx" / "h100.npz"


def emulated_answers(trials):
    cpu = open_device(cpu_target().emulating("sm_90"))
    entries = tuple(f"trial_{trial.key}" for trial in trials)
    loaded = cpu.load(Program("trials.ptx", module(trials), entries, is_ptx=True), sanitize=True)
    return [answers(cpu, loaded, entry, trial) for entry, trial in enumerate(trials)]


def differences(family, found):
    recorded = recorded_answers(RECORDED, family)
    pairs = zip(FAMILIES[family], found, strict=True)
    return {trial.text: text for trial, each in pairs if (text := difference(trial, each, recorded[trial.key]))}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_emulator_answers_as_the_gpu_did(family):
    assert differences(family, emulated_answers(FAMILIES[family])) == {}


@pytest.mark.gpu
@pytest.mark.parametrize("family", FAMILIES)
def test_the_gpu_still_answers_so(family):
    if discover("cuda")[0].arch != "sm_90":
        pytest.skip("the trials are for Hopper")
    assert differences(family, list(gpu_answers(FAMILIES[family]))) == {}


def test_another_rounding_would_be_noticed():
    nearest, toward_zero = (Trial(f"add.{rounding}.f32 =f32, <f32, <f32") for rounding in ("rn", "rz"))
    recorded = recorded_answers(RECORDED, "floats")
    assert "differs" in difference(nearest, recorded[toward_zero.key][None], recorded[nearest.key])
