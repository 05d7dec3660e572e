"""Macro expansion that remembers where each token came from.

The compiler expands macros for itself. This expansion only finds declarations however they are spelled, and tells which
stretch of the user's text each one covers, which a compiler's preprocessor does not report.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..core.errors import InputError
from .files import Directive
from .tokens import Token, closing, spell, split_commas, text_at, tokenize

MAX_EXPANDED_TOKENS = 500_000
MAX_NESTING = 100


@dataclass(frozen=True)
class Macro:
    body: Sequence[Token]
    parameters: tuple[str, ...] | None = None
    """None for an object-like macro."""
    is_variadic: bool = False

    @cached_property
    def is_plain(self) -> bool:
        """Whether the macro expands to its body exactly as that is written."""
        return self.parameters is None and all(token.text != "##" for token in self.body)


class Macros:
    """The macros that are defined at one point of a file."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.table = {name: Macro(tokenize(text)) for name, text in values.items()}
        self._pushed: dict[str, list[Macro | None]] = {}
        self._tokens_left = MAX_EXPANDED_TOKENS

    @staticmethod
    def name_changed_by(directive: Directive) -> str:
        """Returns the macro that a `#define`, an `#undef` or a `#pragma push_macro("NAME")` is about."""
        if directive.word == "pragma":
            return text_at(directive.operands, 2).strip('"')
        return directive.name

    def apply(self, directive: Directive) -> None:
        """Carries out a directive, if it is one that changes macros."""
        name = self.name_changed_by(directive)
        if not name:
            return
        if directive.word == "define":
            self.table[name] = _definition(directive.operands)
        elif directive.word == "undef":
            self.table.pop(name, None)
        elif directive.word == "pragma" and directive.name == "push_macro":
            self._pushed.setdefault(name, []).append(self.table.get(name))
        elif directive.word == "pragma" and directive.name == "pop_macro" and self._pushed.get(name):
            earlier = self._pushed[name].pop()
            if earlier is None:
                self.table.pop(name, None)
            else:
                self.table[name] = earlier

    def expand(self, tokens: Sequence[Token], nesting: int = 0) -> list[Token]:
        """Returns the tokens with every macro expanded. `nesting` counts the calls whose argument they are."""
        if nesting > MAX_NESTING:
            raise InputError(f"macro calls nest more than {MAX_NESTING} deep")
        expanded: list[Token] = []
        stack = list(reversed(tokens))
        while stack:
            token = stack.pop()
            macro = self.table.get(token.text)
            if macro is None or token.text in token.made_by:
                expanded.append(token)
                continue
            call: list[Token] = []
            if macro.parameters is not None:
                call = self._pop_call(stack)
                if not call:
                    expanded.append(token)
                    continue
            body = self._substitute(macro, call[1:-1], nesting)
            self._spend(len(body) + 1)
            last = max(token.last, call[-1].last) if call else token.last
            made_by = token.made_by | {token.text}
            for position in reversed(range(len(body))):
                part = body[position]
                makers = made_by | part.made_by if part.made_by else made_by
                stack.append(Token(part.text, token.first, last, part.spaced or position == 0, makers))
        return expanded

    def _spend(self, count: int) -> None:
        self._tokens_left -= count
        if self._tokens_left < 0:
            raise InputError(f"macros expand to more than {MAX_EXPANDED_TOKENS:,} tokens")

    def _pop_call(self, stack: list[Token]) -> list[Token]:
        """Removes and returns the bracketed arguments that come next, with their brackets. Empty if none do."""
        if not stack or stack[-1].text != "(":
            return []
        depth = 0
        for count, token in enumerate(reversed(stack), 1):
            self._spend(1)
            if token.text == "(":
                depth += 1
            elif token.text == ")":
                depth -= 1
            if depth == 0:
                return [stack.pop() for _ in range(count)]
        return []

    def _substitute(self, macro: Macro, inside_brackets: Sequence[Token], nesting: int) -> Sequence[Token]:
        """Returns the macro's body with its arguments put in, and with `#` and `##` carried out."""
        if macro.is_plain:
            self._spend(len(macro.body))
            return macro.body
        arguments = _arguments(macro, inside_brackets)
        body = macro.body
        if macro.parameters and macro.is_variadic:
            body = _without_va_opt(body, has_arguments=bool(arguments[macro.parameters[-1]]))
        result: list[Token] = []
        has_left_operand = False  # An empty argument before `##` leaves nothing to paste to.
        for position, token in enumerate(body):
            before = text_at(body, position - 1)
            after = text_at(body, position + 1)
            if token.text == "##" or (token.text == "#" and after in arguments):
                continue

            if token.text not in arguments:
                inserted = [token]
            elif before == "#":
                inserted = [_string_literal(arguments[token.text])]
            elif "##" in (before, after):
                inserted = list(arguments[token.text])
            else:
                inserted = self.expand(arguments[token.text], nesting + 1)

            is_pasted = before == "##" and has_left_operand
            has_left_operand = is_pasted or bool(inserted)
            if is_pasted and macro.is_variadic and result[-1].text == ",":
                # GNU's `, ## __VA_ARGS__` pastes nothing, and drops the comma if there are no arguments.
                if not inserted:
                    result.pop()
                    has_left_operand = False
            elif is_pasted and inserted:
                pasted = result[-1].text + inserted.pop(0).text
                self._spend(len(pasted))
                result[-1] = Token(pasted)
            if inserted and token.spaced:
                inserted[0] = inserted[0]._replace(spaced=True)
            self._spend(len(inserted))
            result += inserted
        return result


def _definition(operands: Sequence[Token]) -> Macro:
    """Returns the macro that the tokens after `#define` describe."""
    has_parameters = text_at(operands, 1) == "(" and not operands[1].spaced
    if not has_parameters:
        return Macro(operands[1:])
    end = closing(operands, 1)
    parameters = [part for part in split_commas(operands[2:end], "(") if part]
    names = tuple("__VA_ARGS__" if part[0].text == "..." else part[0].text for part in parameters)
    is_variadic = bool(parameters) and parameters[-1][-1].text == "..."
    return Macro(operands[end + 1 :], names, is_variadic)


def _arguments(macro: Macro, inside_brackets: Sequence[Token]) -> dict[str, Sequence[Token]]:
    """Returns the tokens of each parameter in one call. A parameter that the call leaves out is empty."""
    names = macro.parameters or ()
    parts = split_commas(inside_brackets, "(")
    arguments: dict[str, Sequence[Token]] = dict.fromkeys(names, ())
    arguments.update(zip(names, parts, strict=False))
    if macro.is_variadic:
        named_length = sum(len(part) + 1 for part in parts[: len(names) - 1])  # Each with its comma.
        arguments[names[-1]] = inside_brackets[named_length:]
    return arguments


def _without_va_opt(body: Sequence[Token], *, has_arguments: bool) -> Sequence[Token]:
    """Returns the body with each `__VA_OPT__(tokens)` replaced: by the tokens, or by nothing without arguments."""
    result: list[Token] = []
    position = 0
    while position < len(body):
        if body[position].text == "__VA_OPT__" and text_at(body, position + 1) == "(":
            end = closing(body, position + 1)
            if has_arguments:
                result += body[position + 2 : end]
            position = end
        else:
            result.append(body[position])
        position += 1
    return result


def _string_literal(tokens: Sequence[Token]) -> Token:
    escaped = spell(tokens).replace("\\", "\\\\").replace('"', '\\"')
    return Token(f'"{escaped}"')
