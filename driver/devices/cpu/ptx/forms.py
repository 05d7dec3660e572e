"""Matching an instruction to its rule. Instructions that differ only in their registers share a form."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from .patterns import Kind, Rule, Shape, split_opcode, type_of
from .rules import RULES, UNKNOWN

_BY_FIRST_WORD: dict[str, list[Rule]] = defaultdict(list)
for _rule in RULES:
    _BY_FIRST_WORD[_rule.pattern.partition(".")[0]].append(_rule)


@dataclass(frozen=True, eq=False)
class Form:
    opcode: str
    rule: Rule
    bound: Mapping[str, str]
    shapes: Sequence[Shape]
    """Of the operands that the rule takes. A cache policy is not among them."""
    guard: Kind | None

    @property
    def words(self) -> int:
        """The instruction's length: the form's number, the guard and the operands."""
        return 1 + bool(self.guard) + sum(shape.words for shape in self.shapes)

    def is_f32(self, operand: int) -> bool:
        """Returns whether a real number that is written for this operand is meant as an f32."""
        spec = self.rule.specs[operand]
        return type_of("T" if self.opcode.startswith("mov") else spec, self.bound) in ("f32", "b32")

    def as_case(self, number: int) -> str:
        """Returns the form as a case of the switch in `run`."""
        lines = ["cover(is_covered, words);", *self.rule.as_cpp(self.bound, self.shapes, 1 + bool(self.guard))]
        condition = f"if ({'!' * (self.guard is Kind.NEGATED)}slots[words[1]]) " if self.guard else ""
        body = "".join(f"        {line}\n" for line in lines)
        return (
            f"case {number}:  // {self.opcode}\n    {condition}{{\n{body}    }}\n    words += {self.words};\n    break;"
        )


@cache
def find_form(opcode: str, shapes: tuple[Shape, ...], guard: Kind | None) -> Form:
    """Returns the form of an instruction. Its rule is UNKNOWN if none fits."""
    first, modifiers = split_opcode(opcode)
    if first == "bar" and "warp" not in modifiers:
        first, modifiers = "barrier", [*modifiers, "aligned"]
    if "L2::cache_hint" in opcode:
        shapes = shapes[:-1]
    for rule in _BY_FIRST_WORD.get(first, ()):
        if (bound := rule.bind(modifiers, shapes)) is not None:
            return Form(opcode, rule, bound, shapes, guard)
    return unknown_form(guard)


@cache
def unknown_form(guard: Kind | None) -> Form:
    return Form("unknown", UNKNOWN, {}, (), guard)
