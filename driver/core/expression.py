"""The small expression language of kernel headers: C's integer operators, and a few functions."""

import contextlib
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .errors import InputError

MAX_TOKENS = 400
MAX_DEPTH = 40
MAX_BITS = 256
MAX_DIGITS = 40
_MOST_ARGUMENTS = 16
"""For `min` and `max`."""

_TOKEN = re.compile(
    r"""\s*(
          0[xX][0-9a-fA-F]+[uUlL]*                                 # a hexadecimal number
        | [0-9]+(?:\.[0-9]*)?[eE]-[0-9]+f? | [0-9]+\.[0-9]*f?      # a real number
        | [0-9]+[uUlL]*(?!\w)                                      # a decimal number
        | [A-Za-z_]\w* | "\w*" | '\w*'                             # a name, which may be quoted
        | << | >> | <= | >= | == | != | && | \|\| | [-+*/%<>!~&|^?:(),]
    )""",
    re.ASCII | re.VERBOSE,
)
_SYNONYMS = {"&&": "and", "||": "or"}
_LOOSEST_FIRST = ("or", "and", "not", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LOOSEST_FIRST, 1) for symbol in symbols.split()}
_PREFIX_KINDS = {"!": "not", "-": "negate", "~": "~"}
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISONS = (*_ORDERINGS, "==", "!=")
_KEEP_REAL_NUMBERS = ("+", "-", "*", "negate", "min", "max")
"""The operations whose result is a real number if an operand is."""


@dataclass(frozen=True)
class Expression:
    kind: str
    """An operator, a function's name, "name" or "constant"."""
    operands: tuple["Expression", ...] = ()
    value: Any = None
    """The name or the constant."""
    text: str = ""
    """The expression as the user wrote it."""

    def __str__(self) -> str:
        return self.text

    def walk(self) -> Iterator["Expression"]:
        """Yields the expression and all its parts."""
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def names(self) -> list[str]:
        return list(dict.fromkeys(node.value for node in self.walk() if node.kind == "name"))

    def clauses(self) -> list["Expression"]:
        """Returns the parts that `and` joins, or the whole expression if it is no conjunction."""
        if self.kind != "and":
            return [self]
        return [clause for operand in self.operands for clause in operand.clauses()]

    def may_be_real(self, real_names: Collection[str]) -> bool:
        """Returns whether the value can be a real or complex number, given the names that can. If not, it is whole."""
        if self.kind == "name":
            return self.value in real_names
        if self.kind == "constant":
            return isinstance(self.value, float)
        if self.kind == "?":
            return any(choice.may_be_real(real_names) for choice in self.operands[1:])
        return self.kind in _KEEP_REAL_NUMBERS and any(operand.may_be_real(real_names) for operand in self.operands)

    def substitute(self, meaning: Callable[[str], "Expression"]) -> "Expression":
        """Returns a copy with an expression in the place of each name. The text stays as the user wrote it."""
        if self.kind == "name":
            return replace(meaning(self.value), text=self.text)
        return replace(self, operands=tuple(operand.substitute(meaning) for operand in self.operands))

    def holds(self, values: Mapping[str, Any]) -> bool:
        """Returns whether a condition is true. One that has no value, as after a division by 0, is not."""
        try:
            return bool(self.evaluate(values))
        except ArithmeticError:
            return False

    def compared(self, values: Mapping[str, Any]) -> Iterator[tuple["Expression", float, float]]:
        """Yields each comparison, `min` and `max` of numbers that evaluating it comes to, with two operands."""
        operands = self.operands
        if self.kind in ("and", "or"):
            operands = operands[: 2 if operands[0].holds(values) == (self.kind == "and") else 1]
        elif self.kind == "?":
            operands = (operands[0], operands[1 if operands[0].holds(values) else 2])
        for operand in operands:
            yield from operand.compared(values)
        if self.kind in (*_COMPARISONS, "min", "max") and len(operands) > 1:
            with contextlib.suppress(ArithmeticError):
                left, right = operands[0].evaluate(values), operands[1].evaluate(values)
                if isinstance(left, int | float) and isinstance(right, int | float):
                    yield self, left, right

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """Returns the value. Raises ArithmeticError if the values are at fault, and InputError if the text is."""
        if self.kind == "constant":
            return self.value
        if self.kind == "name":
            return values[self.value]
        first = self.operands[0].evaluate(values)
        if self.kind == "and":
            return bool(first and self.operands[1].evaluate(values))
        if self.kind == "or":
            return bool(first or self.operands[1].evaluate(values))
        if self.kind == "?":
            return self.operands[1 if first else 2].evaluate(values)
        try:
            result = _OPERATIONS[self.kind](first, *[operand.evaluate(values) for operand in self.operands[1:]])
        except TypeError:
            raise InputError(f"'{self}' mixes values that do not go together") from None
        if isinstance(result, int) and result.bit_length() > MAX_BITS:
            raise OverflowError("the value is too large")
        return result


def constant(value: Any) -> Expression:
    return Expression("constant", value=value, text=str(value))


def variable(name: str) -> Expression:
    return Expression("name", value=name, text=name)


def parse(text: str) -> Expression:
    parser = _Parser(text.strip())
    expression = parser.conditional(0)
    if parser.peek():
        raise parser.error(f"unexpected '{parser.peek()}'")
    return expression


def _integers(operation: Callable[..., Any]) -> Callable[..., Any]:
    """Returns the operation, made to raise TypeError for anything but integers."""

    def checked(*values: Any) -> Any:
        if not all(isinstance(value, int) for value in values):
            raise TypeError
        return operation(*values)

    return checked


def _numbers(operation: Callable[..., Any]) -> Callable[..., Any]:
    """Returns the operation, made to raise TypeError for the name of a type or an architecture."""

    def checked(*values: Any) -> Any:
        if any(isinstance(value, str) for value in values):
            raise TypeError
        return operation(*values)

    return checked


def _divide(top: int, bottom: int) -> int:
    """Returns the quotient rounded towards zero, as in C."""
    quotient = abs(top) // abs(bottom)
    return quotient if (top < 0) == (bottom < 0) else -quotient


def _remainder(top: int, bottom: int) -> int:
    return top - bottom * _divide(top, bottom)


def _divide_rounding_up(top: int, bottom: int) -> int:
    return -(-top // bottom)


def _log2_rounding_up(value: int) -> int:
    return max(value - 1, 0).bit_length()


def _shift(value: int, count: int, *, left: bool) -> int:
    if not 0 <= count <= MAX_BITS:
        raise OverflowError(f"a shift by {count}")
    return value << count if left else value >> count


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    """Architectures are ordered within one vendor's family, so that `arch >= sm_80` is false on AMD."""

    def ordered(left: Any, right: Any) -> bool:
        if isinstance(left, str) and isinstance(right, str):
            left_family, left_rank = _family_and_rank(left)
            right_family, right_rank = _family_and_rank(right)
            return left_family == right_family and compare(left_rank, right_rank)
        return compare(left, right)

    return ordered


def _family_and_rank(name: str) -> tuple[str, int]:
    """Splits an architecture's name. The rank is read as hexadecimal, so that gfx90a lies between gfx908 and gfx942."""
    match = re.fullmatch(r"(sm_)([0-9]+)[af]?", name) or re.fullmatch(r"(gfx)([0-9a-f]+)", name)
    if match is None:
        return name, 0
    return match[1], int(match[2], 16)


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return _family_and_rank(left) == _family_and_rank(right)
    if isinstance(left, str) or isinstance(right, str):
        raise TypeError
    return left == right


class _Function(NamedTuple):
    fewest_arguments: int
    most_arguments: int
    compute: Callable[..., Any]


_FUNCTIONS = {
    "cdiv": _Function(2, 2, _integers(_divide_rounding_up)),
    "clog2": _Function(1, 1, _integers(_log2_rounding_up)),
    "min": _Function(2, _MOST_ARGUMENTS, _numbers(min)),
    "max": _Function(2, _MOST_ARGUMENTS, _numbers(max)),
}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": _numbers(operator.add),
    "-": _numbers(operator.sub),
    "*": _numbers(operator.mul),
    "/": _integers(_divide),
    "%": _integers(_remainder),
    "<<": _integers(lambda value, count: _shift(value, count, left=True)),
    ">>": _integers(lambda value, count: _shift(value, count, left=False)),
    "&": _integers(operator.and_),
    "|": _integers(operator.or_),
    "^": _integers(operator.xor),
    "~": _integers(operator.invert),
    "==": _equal,
    "!=": lambda left, right: not _equal(left, right),
    "not": operator.not_,
    "negate": _numbers(operator.neg),
    **{symbol: _ordering(compare) for symbol, compare in _ORDERINGS.items()},
    **{name: function.compute for name, function in _FUNCTIONS.items()},
}


class _Parser:
    """A recursive-descent parser. Each method reads one kind of expression; `depth` counts the levels around it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[re.Match[str]] = []
        self.position = 0
        end = 0
        while end < len(text):
            match = _TOKEN.match(text, end)
            if not match:
                raise self.error(f"unexpected '{text[end:].split()[0][:20]}'")
            if len(self.tokens) == MAX_TOKENS:
                raise self.error(f"more than {MAX_TOKENS} words")
            self.tokens.append(match)
            end = match.end()

    def error(self, what: str) -> InputError:
        return InputError(f"{what} in '{self.text[:100]}'" if self.text else "an expression is missing")

    def peek(self) -> str:
        word = self.tokens[self.position][1] if self.position < len(self.tokens) else ""
        return _SYNONYMS.get(word, word)

    def take(self, expected: str = "") -> str:
        word = self.peek()
        if not word or (expected and word != expected):
            raise self.error(f"'{expected}' is missing" if expected else "the end comes too soon")
        self.position += 1
        return word

    def node(self, start: int, kind: str, *operands: Expression, value: Any = None) -> Expression:
        text = self.text[self.tokens[start].start(1) : self.tokens[self.position - 1].end()]
        return Expression(kind, operands, value, text)

    def conditional(self, depth: int) -> Expression:
        start = self.position
        test = self.binary(1, depth)
        if self.peek() != "?":
            return test
        self.take()
        chosen = self.conditional(depth + 1)
        self.take(":")
        return self.node(start, "?", test, chosen, self.conditional(depth + 1))

    def binary(self, lowest: int, depth: int) -> Expression:
        """Reads operands joined by operators whose precedence is at least `lowest`."""
        start = self.position
        left = self.unary(depth)
        previous = ""
        while self.peek() != "not" and _PRECEDENCE.get(self.peek(), 0) >= lowest:
            symbol = self.take()
            if symbol in _COMPARISONS and _PRECEDENCE.get(previous) == _PRECEDENCE[symbol]:
                raise self.error("comparisons do not chain; join them with 'and'")
            right = self.binary(_PRECEDENCE[symbol] + 1, depth + 1)
            left = self.node(start, symbol, left, right)
            previous = symbol
        return left

    def unary(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise self.error(f"more than {MAX_DEPTH} levels")
        start = self.position
        word = self.take()
        if word == "not":
            return self.node(start, "not", self.binary(_PRECEDENCE["not"], depth + 1))
        if word in _PREFIX_KINDS:
            return self.node(start, _PREFIX_KINDS[word], self.unary(depth + 1))
        if word == "+":
            return self.unary(depth + 1)
        if word == "(":
            inner = self.conditional(depth + 1)
            self.take(")")
            return inner
        if word[0].isdigit():
            return self.node(start, "constant", value=self.number(word))
        if word[0] in "\"'":
            return self.node(start, "name", value=word[1:-1])
        if not word.isidentifier() or word in _PRECEDENCE:
            raise self.error(f"unexpected '{word}'")
        if self.peek() == "(":
            return self.call(start, word, depth)
        return self.node(start, "name", value=word)

    def number(self, word: str) -> int | float:
        if len(word) > MAX_DIGITS:
            raise self.error(f"a number of more than {MAX_DIGITS} digits")
        if "." in word or "-" in word:
            return float(word.removesuffix("f"))
        return int(word.rstrip("uUlL"), 16 if word[:2].lower() == "0x" else 10)

    def call(self, start: int, name: str, depth: int) -> Expression:
        if name not in _FUNCTIONS:
            raise self.error(f"'{name}' is not a function ({', '.join(_FUNCTIONS)})")
        self.take("(")
        operands = [self.conditional(depth + 1)]
        while self.peek() == ",":
            self.take()
            operands.append(self.conditional(depth + 1))
        self.take(")")
        function = _FUNCTIONS[name]
        if not function.fewest_arguments <= len(operands) <= function.most_arguments:
            raise self.error(f"{name} cannot take {len(operands)} arguments")
        return self.node(start, name, *operands)
