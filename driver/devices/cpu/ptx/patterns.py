"""The notation of rules.py, and turning a rule into C++ for one form of an instruction.

A rule has a pattern, operands and a C++ expression:

    Rule("mad.wide.T:NARROW", "Wide<T> <- T T Wide<T>", "Wide<T>(a) * b + c")

After its first word, the pattern takes one of the instruction's modifiers for each of its parts, in any order but that
types and state spaces keep theirs. Every modifier must be taken.

    wide               this modifier
    ftz?               the same, but optional. In C++, `ftz` is true or false
    T:s32|u32, T:INT   one of these, or of a class. `T` is that type, or that `Modifier` in capitals
    space?             short for space:SPACE?. If there is none, it is NONE

The result comes before `<-`, and the expression knows the other operands as a, b, c and so on.

    T, u32=1           a register or a constant of this type; one that may be left out
    {T}                a vector of any length, or `p|q`. The result's length is COUNT
    []                 an address
    +                  registers that are both read and written
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

CLASSES = {
    "SIGNED": "s16|s32|s64",
    "INT": "s16|s32|s64|u16|u32|u64",
    "NARROW": "s16|s32|u16|u32",
    "WORD": "s32|u32",
    "LONG": "s32|u32|s64|u64",
    "ANY_INT": "s8|s16|s32|s64|u8|u16|u32|u64",
    "BITS": "b16|b32|b64",
    "REAL": "f32|f64",
    "HALF": "f16|bf16|f16x2|bf16x2",
    "SINGLE_FLOAT": "f16|bf16|f32|f64",
    "FLOAT": "f16|bf16|f32|f64|f16x2|bf16x2",
    "PLAIN": "b16|b32|b64|s16|s32|s64|u16|u32|u64|f32|f64",
    "STORED": "b8|b16|b32|b64|s8|s16|s32|s64|u8|u16|u32|u64|f32|f64",
    "FACTOR": "f16|bf16|tf32|f64|e4m3|e5m2|s8|u8|s4|u4",
    "SUM": "f16|f32|f64|s32",
    "ROUNDING": "rn|rz|rm|rp",
    "WHOLE": "rni|rzi|rmi|rpi",
    "TEST": "eq|ne|lt|le|gt|ge|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan",
    "LOGIC": "and|or|xor",
    "OPERATION": "add|min|max|and|or|xor|inc|dec|exch",
    "SPACE": "global|shared|local|param|const",
    "ORDER": "volatile|relaxed|acquire|release|acq_rel|sc",
    "SCOPE": "cta|cluster|gpu|sys",
    "VECTOR": "v2|v4|v8",
    "RANK": "1d|2d|3d|4d|5d",
    "SHAPE": r"m\d+n\d+k\d+",
}
_TYPE = re.compile(r"pred|([subf]|bf|tf)\d+(x2)?|e\dm\d(x2)?")
_SPACE = re.compile(CLASSES["SPACE"])
_SHAPE = re.compile(r"m(\d+)n(\d+)k(\d+)")
_CACHE_HINT = re.compile(r"ca|cg|cs|lu|cv|wb|wt|nc|weak|L[12](::\w+)?")
_TAKES_HINTS = ("ld", "ldu", "st", "atom", "red", "cp", "prefetch", "prefetchu", "createpolicy")
_SYNONYMS = {"shared::cta": "shared", "shared::cluster": "shared", "param::entry": "param", "param::func": "param"}
"""A cluster has only one block here."""
_NAMES = "abcdefghij"


class Kind(Enum):
    VALUE = auto()
    PREDICATE = auto()
    NEGATED = auto()
    CLOCK = auto()
    ADDRESS = auto()
    VECTOR = auto()


class Shape(NamedTuple):
    """What the C++ for an instruction depends on, of one operand."""

    kind: Kind
    words: int = 1


class _Part(NamedTuple):
    name: str
    choices: re.Pattern[str]
    is_optional: bool
    is_flag: bool


@dataclass(frozen=True)
class Rule:
    pattern: str
    operands: str = ""
    code: str = ""
    awaited_by: str = ""
    """For an asynchronous instruction, the wait that finishes it."""

    @cached_property
    def specs(self) -> list[str]:
        return self.operands.replace("<-", "").split()

    @cached_property
    def has_result(self) -> bool:
        return "<-" in self.operands

    @cached_property
    def _parts(self) -> list[_Part]:
        parts = []
        for text in self.pattern.split(".")[1:]:
            word = text.removesuffix("?")
            name, choices = re.split(r"(?<!:):(?!:)", word) if re.search(r"(?<!:):(?!:)", word) else (word, word)
            is_flag = choices == word and word.upper() not in CLASSES
            choices = "|".join(CLASSES.get(each.upper() if each == word else each, each) for each in choices.split("|"))
            parts.append(_Part(name, re.compile(choices), word != text, is_flag))
        return parts

    def bind(self, modifiers: Sequence[str], shapes: Sequence[Shape]) -> dict[str, str] | None:
        """Returns the modifier that each part of the pattern takes, or None if the rule is for another instruction."""
        left = list(modifiers)
        bound = {}
        for part in self._parts:
            found = next((each for each in left if part.choices.fullmatch(each)), "")
            if found and _is_next_of_its_sort(found, left):
                left.remove(found)
                bound[part.name] = found
            elif not part.is_optional:
                return None
        return bound if not left and self._takes(shapes, bound) else None

    def _takes(self, shapes: Sequence[Shape], bound: Mapping[str, str]) -> bool:
        if not sum("=" not in spec for spec in self.specs) <= len(shapes) <= len(self.specs):
            return False
        return all(_suits(spec, shape, bound) for spec, shape in zip(self.specs, shapes, strict=False))

    def as_cpp(self, bound: Mapping[str, str], shapes: Sequence[Shape], first_word: int) -> list[str]:
        """Returns the statements that carry out the instruction, whose operands start at `first_word`."""
        lines = [_constant(part, bound.get(part.name, "")) for part in self._parts if self._uses(part)]
        names = iter(_NAMES)
        last = f"{self.code};"
        word = first_word
        for position, spec in enumerate(self.specs):
            shape = shapes[position] if position < len(shapes) else None
            if position or not self.has_result:
                lines.append(f"const auto {next(names)} = {_input(spec, shape, word)};")
            elif shape and spec.startswith("{"):
                lines.append(f"constexpr int COUNT = {shape.words};")
                last = f"scatter<{spec[1:-1]}, COUNT>(slots, words + {word}, {self.code});"
            else:
                last = f"slots[words[{word}]] = slot_for<{spec}>({self.code});"
            word += shape.words if shape else 0
        return [*lines, last]

    def _uses(self, part: _Part) -> bool:
        is_fixed = part.is_flag and not part.is_optional
        return (
            not is_fixed
            and not _TYPE.fullmatch(part.name)
            and part.name in re.findall(r"\w+", self.operands + " " + self.code)
        )


def each(pattern: str, operands: str, expression: str) -> Rule:
    """Returns a rule for arithmetic that rounds, flushes and clamps as its modifiers say, on each half of a pair."""
    names = _NAMES[: len(operands.partition("<-")[2].split())]
    function = f"[]({', '.join(f'auto {name}' for name in names)}) {{ return {expression}; }}"
    return Rule(pattern, operands, f"elementwise<rounding, ftz, sat, relu>({function}, {', '.join(names)})")


def split_opcode(opcode: str) -> tuple[str, list[str]]:
    """Returns an instruction's first word, and the modifiers that can change what it does."""
    first, *modifiers = opcode.split(".")
    if first in _TAKES_HINTS:
        modifiers = [each for each in modifiers if not _CACHE_HINT.fullmatch(each)]
    return first, [_SYNONYMS.get(each, each) for each in modifiers]


def type_of(spec: str, bound: Mapping[str, str]) -> str:
    """Returns the PTX type of an operand, or of its elements."""
    name = spec.partition("=")[0].strip("{}")
    return bound.get(name, name)


def _suits(spec: str, shape: Shape, bound: Mapping[str, str]) -> bool:
    if spec == "[]" or shape.kind is Kind.ADDRESS:
        return spec == "[]" and shape.kind is Kind.ADDRESS
    if spec.startswith(("{", "+")):
        return shape.kind not in (Kind.NEGATED, Kind.CLOCK)
    if shape.kind in (Kind.PREDICATE, Kind.NEGATED):
        return type_of(spec, bound) == "pred"
    return shape.kind is not Kind.VECTOR


def _is_next_of_its_sort(modifier: str, left: Sequence[str]) -> bool:
    earlier = left[: left.index(modifier)]
    return not any(sort.fullmatch(modifier) and any(map(sort.fullmatch, earlier)) for sort in (_TYPE, _SPACE))


def _constant(part: _Part, modifier: str) -> str:
    if part.is_flag:
        return f"constexpr bool {part.name} = {str(bool(modifier)).lower()};"
    if _TYPE.fullmatch(modifier):
        return f"using {part.name} = {modifier};"
    if shape := _SHAPE.fullmatch(modifier):
        return f"using {part.name} = Dimensions<{', '.join(shape.groups())}>;"
    return f"constexpr Modifier {part.name} = {modifier.upper() or 'NONE'};"


def _input(spec: str, shape: Shape | None, word: int) -> str:
    kind, _, default = spec.partition("=")
    if shape is None:
        return f"{kind}({default})"
    if spec == "[]":
        return f"slots[words[{word}]] + s32(words[{word + 1}])"
    if spec == "+":
        return f"Registers<{shape.words}>{{slots, words + {word}}}"
    if spec.startswith("{"):
        return f"gather<{spec[1:-1]}, {shape.words}>(thread, slots, words + {word})"
    if shape.kind is Kind.CLOCK:
        return f"{kind}(thread.clock += CLOCK_STEP)"
    return f"{'!' * (shape.kind is Kind.NEGATED)}get<{kind}>(thread, slots[words[{word}]])"
