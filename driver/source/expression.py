"""The small expression language of kernel headers. It is a superset of the preprocessor's, so `#if` uses it too."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..core.errors import InputError

MAX_TOKENS = 400
MAX_DEPTH = 40
MAX_BITS = 256

_TOKEN = re.compile(
    r"""\s*(0[xX][0-9a-fA-F]+[uUlL]*|[0-9]+(?:\.[0-9]*)?[eE]-[0-9]+f?|[0-9]+\.[0-9]*f?|[0-9]+[uUlL]*(?!\w)"""
    r"""|[A-Za-z_]\w*|"\w*"|'\w*'|<<|>>|<=|>=|==|!=|&&|\|\||[-+*/%<>!~&|^?:(),])""",
    re.ASCII,
)
_SPELLINGS = {"&&": "and", "||": "or"}
_LEVELS = ("or", "and", "not", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS, 1) for symbol in symbols.split()}
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Expression:
    kind: str
    """An operator, a function's name, "name" or "constant"."""
    operands: tuple["Expression", ...] = ()
    value: Any = None
    text: str = ""

    def __str__(self) -> str:
        return self.text

    def walk(self) -> Iterator["Expression"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def names(self) -> list[str]:
        return list(dict.fromkeys(node.value for node in self.walk() if node.kind == "name"))

    def clauses(self) -> list["Expression"]:
        """The parts that `and` joins."""
        return [clause for part in self.operands for clause in part.clauses()] if self.kind == "and" else [self]

    def substitute(self, meaning: Callable[[str], "Expression"]) -> "Expression":
        """Put an expression in the place of each name. The text stays as the user wrote it."""
        if self.kind == "name":
            return replace(meaning(self.value), text=self.text)
        return replace(self, operands=tuple(operand.substitute(meaning) for operand in self.operands))

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """Raises ArithmeticError where the values are at fault, and InputError where the expression is."""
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
    def checked(*values: Any) -> Any:
        if not all(isinstance(value, int) for value in values):
            raise TypeError
        return operation(*values)

    return checked


def _numbers(operation: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*values: Any) -> Any:
        if any(isinstance(value, str) for value in values):
            raise TypeError
        return operation(*values)

    return checked


def _divide(top: int, bottom: int) -> int:
    """Towards zero, as in C."""
    quotient = abs(top) // abs(bottom)
    return quotient if (top < 0) == (bottom < 0) else -quotient


def _shift(value: int, count: int, *, left: bool) -> int:
    if not 0 <= count <= MAX_BITS:
        raise OverflowError(f"a shift by {count}")
    return value << count if left else value >> count


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    """Architectures are ordered within one vendor's family, so that `arch >= sm_80` is false on AMD."""

    def ordered(left: Any, right: Any) -> bool:
        if isinstance(left, str) and isinstance(right, str):
            (family, rank), (other_family, other_rank) = _generation(left), _generation(right)
            return family == other_family and compare(rank, other_rank)
        return compare(left, right)

    return ordered


def _generation(arch: str) -> tuple[str, int]:
    if match := re.fullmatch(r"(sm_)([0-9]+)[af]?|(gfx)([0-9a-f]+)", arch):
        return match[1] or match[3], int(match[2] or match[4], 16)
    return arch, 0


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, str) != isinstance(right, str):
        raise TypeError
    return _generation(left) == _generation(right) if isinstance(left, str) else left == right


_FUNCTIONS: dict[str, tuple[int, int, Callable[..., Any]]] = {
    "cdiv": (2, 2, _integers(lambda top, bottom: -(-top // bottom))),
    "clog2": (1, 1, _integers(lambda value: max(value - 1, 0).bit_length())),
    "min": (2, 16, _numbers(min)),
    "max": (2, 16, _numbers(max)),
}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": _numbers(operator.add),
    "-": _numbers(operator.sub),
    "*": _numbers(operator.mul),
    "/": _integers(_divide),
    "%": _integers(lambda top, bottom: top - bottom * _divide(top, bottom)),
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
    **{name: function for name, (_, _, function) in _FUNCTIONS.items()},
}


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[re.Match[str]] = []
        self.position = end = 0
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
        return _SPELLINGS.get(word, word)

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
        start, test = self.position, self.binary(1, depth)
        if self.peek() != "?":
            return test
        self.take()
        chosen = self.conditional(depth + 1)
        self.take(":")
        return self.node(start, "?", test, chosen, self.conditional(depth + 1))

    def binary(self, lowest: int, depth: int) -> Expression:
        start, left = self.position, self.unary(depth)
        previous = ""
        while (symbol := self.peek()) != "not" and _PRECEDENCE.get(symbol, 0) >= lowest:
            if previous and _PRECEDENCE[previous] == _PRECEDENCE[symbol] and symbol in (*_ORDERINGS, "==", "!="):
                raise self.error("comparisons do not chain; join them with 'and'")
            previous = self.take()
            left = self.node(start, symbol, left, self.binary(_PRECEDENCE[symbol] + 1, depth + 1))
        return left

    def unary(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise self.error(f"more than {MAX_DEPTH} levels")
        start, word = self.position, self.take()
        if word == "not":
            return self.node(start, "not", self.binary(_PRECEDENCE["not"], depth + 1))
        if word in ("!", "-", "~"):
            return self.node(start, {"!": "not", "-": "negate", "~": "~"}[word], self.unary(depth + 1))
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
        return self.call(start, word, depth) if self.peek() == "(" else self.node(start, "name", value=word)

    def number(self, word: str) -> int | float:
        if len(word) > 40:
            raise self.error("a number of more than 40 digits")
        if "." in word or "-" in word:
            return float(word.removesuffix("f"))
        return int(word.rstrip("uUlL"), 16 if word[:2].lower() == "0x" else 10)

    def call(self, start: int, name: str, depth: int) -> Expression:
        if name not in _FUNCTIONS:
            raise self.error(f"'{name}' is not a function ({', '.join(_FUNCTIONS)})")
        operands: list[Expression] = []
        while self.peek() in ("(", ",") and (self.peek() == ",") == bool(operands):
            self.take()
            operands.append(self.conditional(depth + 1))
        self.take(")")
        fewest, most, _ = _FUNCTIONS[name]
        if not fewest <= len(operands) <= most:
            raise self.error(f"{name} cannot take {len(operands)} arguments")
        return self.node(start, name, *operands)
