"""The translator by itself, without a compiler."""

import random
import re

import pytest
from hipdriver.core.errors import DriverError
from hipdriver.devices.cpu.ptx import linker
from hipdriver.devices.cpu.ptx.forms import find_form
from hipdriver.devices.cpu.ptx.patterns import Kind, Shape
from hipdriver.devices.cpu.ptx.rules import UNKNOWN
from hipdriver.devices.cpu.ptx.syntax import Function, PtxError, parse
from test_ptx_programs import HEAD, RIGHT, START

VALUE = Shape(Kind.VALUE)


def translate(text):
    module = parse(text)
    entries = [each for each in module.scope.names.values() if isinstance(each, Function) and each.is_entry]
    return linker.translate(module, entries, lambda instruction: str(instruction.line))


def test_modifiers_may_come_in_any_order_but_types_may_not():
    first, second = (find_form(f"cvt.{each}.f16.f32", (VALUE, VALUE), None) for each in ("rn.relu", "relu.rn"))
    assert first.bound == second.bound == {"rounding": "rn", "relu": "relu", "To": "f16", "From": "f32"}
    assert find_form("cvt.rn.s32.f32", (VALUE, VALUE), None).rule is UNKNOWN


@pytest.mark.parametrize(
    ("opcode", "operands"),
    [("add.s32.sat.sat", 3), ("add.s32", 2), ("add.s32", 4), ("add", 3), ("add.b128", 3), ("ld.global.f32", 2)],
)
def test_a_form_that_no_rule_has_is_unknown(opcode, operands):
    assert find_form(opcode, (VALUE,) * operands, None).rule is UNKNOWN


def test_damaged_text_is_translated_or_refused():
    rng = random.Random(0)
    outcomes = set()
    for _ in range(400):
        _, *lines = rng.choice(list(RIGHT.values()))
        words = re.findall(r"\w+|\s+|.", "\n".join([HEAD, ".entry k(.param .u64 data) {", START, *lines, "}"]))
        for _ in range(rng.randint(1, 3)):
            words[rng.randrange(len(words))] = rng.choice(["", "0", "99999999999999999999", rng.choice(words)])
        try:
            translate("".join(words))
            outcomes.add("translated")
        except (PtxError, DriverError):
            outcomes.add("refused")
    assert outcomes == {"translated", "refused"}
