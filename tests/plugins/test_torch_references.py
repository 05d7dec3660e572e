"""An operator whose reference is written in PyTorch, from the plugin's file to a verdict."""

import pytest
from support import EXAMPLES, edited, need_modules

PLUGIN = EXAMPLES / "rmsnorm_torch.py"
PROBLEM = "rmsnorm --rows 3 --cols 70 --device cpu --time 0 --format jsonl"


@pytest.fixture(autouse=True)
def pytorch(no_diagnosis):
    need_modules("torch")


@pytest.mark.parametrize("annotation", [": torch.Tensor", ""])
def test_it_tells_a_right_kernel_from_a_wrong_one(cli, write, annotation):
    plugin = write("plugin.py", edited(PLUGIN, ": torch.Tensor", annotation))
    wrong = write("wrong.hip", edited(EXAMPLES / "rmsnorm.hip", "/ cols", "/ (cols - 1)"))
    outcome = cli("--plugin", plugin, PROBLEM, "--kernel", EXAMPLES / "rmsnorm.hip", "--kernel", wrong)
    assert sorted(outcome.verdicts) == ["pass", "wrong"], outcome


def test_a_function_with_no_rule_is_named_with_its_line(cli, write):
    plugin = write("plugin.py", edited(PLUGIN, "torch.rsqrt", "torch.lgamma"))
    outcome = cli("--plugin", plugin, PROBLEM, "--kernel", EXAMPLES / "rmsnorm.hip")
    assert outcome.code == 2
    assert "plugin.py:16" in outcome.record["reason"]
    assert "torch.lgamma" in outcome.record["reason"]
