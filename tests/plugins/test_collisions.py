"""A released plugin keeps working whatever names a later release takes for itself."""

import hipdriver
import pytest
from hipdriver.commands import main
from hipdriver.ops import catalog

RELEASED_MEMBERS = {
    *("inputs", "output", "output_name", "types", "fixed_types", "reference", "accuracy", "prepare"),
    *("kernel", "in_place", "host", "view", "dtype"),
}
OUR_MEMBERS = sorted({name for name in dir(hipdriver.Operator) if not name.startswith("_")} - RELEASED_MEMBERS)
RUN = "--device cpu -t 0 --format jsonl"


def plugin(name="mine", numbers=()):
    """Returns an operator that adds up its numbers, each 2 by default."""
    total = " + ".join(f"self.{each}" for each in numbers) or "1"
    lines = [
        "import hipdriver",
        f"class Mine(hipdriver.Operator, name={name!r}):",
        "    n = hipdriver.size(4)",
        *(f"    {each} = hipdriver.number(2)" for each in numbers),
        "    accuracy = hipdriver.EXACT",
        "    def output(self, x): return x.shape",
        f"    def reference(self, x): return 0 * x + {total}",
        "    def host(self, x): return 0 * x + HOST",
    ]
    return "\n".join(lines)


def verdict(cli, write, text, host_gives, command):
    write("p.py", text.replace("HOST", str(host_gives)))
    outcome = cli("--plugin p.py", command, RUN)
    assert outcome.records, outcome.err
    return outcome.record["verdict"]


def test_a_field_may_have_the_name_of_any_member_of_ours(cli, write):
    text = plugin(numbers=OUR_MEMBERS)
    assert verdict(cli, write, text, 2 * len(OUR_MEMBERS) + 5, "mine --sizes 7") == "pass"


def test_a_field_wins_over_a_later_flag(cli, write):
    assert verdict(cli, write, plugin(numbers=["require_all"]), 7, "mine --require-all 7") == "pass"


def test_an_operator_wins_over_a_later_command(cli, write, monkeypatch):
    monkeypatch.setitem(main._COMMANDS, "later", "A command of a later release.")
    assert verdict(cli, write, plugin("later"), 1, "later") == "pass"


def test_an_operator_wins_over_a_later_operator(cli, write, monkeypatch):
    monkeypatch.setitem(catalog.BUILT_IN, "later", catalog.BUILT_IN["transpose"])
    assert verdict(cli, write, plugin("later"), 1, "later") == "pass"


@pytest.mark.parametrize("name", ["gemm", "check"])
def test_the_first_releases_names_are_still_refused(cli, write, name):
    write("p.py", plugin(name))
    cli("--plugin p.py gemm --dry-run").says(2, name)
