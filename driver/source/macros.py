"""Macro expansion, so that declarations can be found however they are spelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..core.errors import InputError
from .tokens import Token, closing, spell, split_commas, tokenize

MAX_EXPANDED_TOKENS = 500_000
MAX_NESTING = 100


@dataclass(frozen=True)
class Macro:
    parameters: tuple[str, ...] | None
    """None for a macro without brackets."""
    variadic: bool
    body: Sequence[Token]

    @cached_property
    def is_plain(self) -> bool:
        """It stands for its body as that is written."""
        return self.parameters is None and all(token.text != "##" for token in self.body)


class Macros:
    def __init__(self, values: dict[str, str]) -> None:
        self.table = {name: Macro(None, False, tokenize(text)) for name, text in values.items()}
        self._budget = MAX_EXPANDED_TOKENS

    def define(self, tokens: Sequence[Token]) -> None:
        """`tokens` are those after #define."""
        if len(tokens) < 2 or tokens[1].text != "(" or tokens[1].spaced:
            self.table[tokens[0].text] = Macro(None, False, tokens[1:])
            return
        end = closing(tokens, 1)
        parts = [part for part in split_commas(tokens[2:end], "(") if part]
        names = tuple("__VA_ARGS__" if part[0].text == "..." else part[0].text for part in parts)
        self.table[tokens[0].text] = Macro(names, bool(parts) and parts[-1][-1].text == "...", tokens[end + 1 :])

    def expand(self, tokens: Sequence[Token], nesting: int = 0) -> list[Token]:
        if nesting > MAX_NESTING:
            raise InputError(f"macro calls nest more than {MAX_NESTING} deep")
        done: list[Token] = []
        waiting = list(reversed(tokens))
        while waiting:
            token = waiting.pop()
            macro = None if token.text in token.hidden else self.table.get(token.text)
            call = self._take_call(waiting) if macro and macro.parameters is not None else []
            if macro is None or (macro.parameters is not None and not call):
                done.append(token)
                continue
            body = self._substitute(macro, call[1:-1], nesting)
            self._spend(len(body) + 1)
            hidden, last = token.hidden | {token.text}, max(token.last, call[-1].last if call else -1)
            for position, part in reversed(list(enumerate(body))):
                spaced = part.spaced or position == 0
                waiting.append(
                    Token(part.text, token.first, last, spaced, hidden | part.hidden if part.hidden else hidden)
                )
        return done

    def _spend(self, count: int) -> None:
        self._budget -= count
        if self._budget < 0:
            raise InputError(f"macros expand to more than {MAX_EXPANDED_TOKENS:,} tokens")

    def _take_call(self, waiting: list[Token]) -> list[Token]:
        """Remove and return the bracketed arguments that come next, if any do."""
        depth = 0
        for count, token in enumerate(reversed(waiting), 1):
            self._spend(1)
            depth += (token.text == "(") - (token.text == ")")
            if depth <= 0:
                return [waiting.pop() for _ in range(count)] if count > 1 else []
        return []

    def _substitute(self, macro: Macro, inside: Sequence[Token], nesting: int) -> Sequence[Token]:
        if macro.is_plain:
            self._spend(len(macro.body))
            return macro.body
        names, parts = macro.parameters or (), split_commas(inside, "(")
        arguments = {name: parts[position] if position < len(parts) else () for position, name in enumerate(names)}
        if macro.variadic:
            arguments[names[-1]] = inside[sum(len(part) + 1 for part in parts[: len(names) - 1]) :]
        result: list[Token] = []
        joinable = False
        for position, token in enumerate(macro.body):
            before = macro.body[position - 1].text if position else ""
            after = macro.body[position + 1].text if position + 1 < len(macro.body) else ""
            if token.text == "##" or (token.text == "#" and after in arguments):
                continue
            piece = list(arguments.get(token.text, [token]))
            if token.text in arguments and before == "#":
                piece = [Token('"' + spell(piece).replace("\\", "\\\\").replace('"', '\\"') + '"')]
            elif token.text in arguments and "##" not in (before, after):
                piece = self.expand(piece, nesting + 1)
            if before == "##" and joinable and piece and result[-1].text != ",":
                self._spend(len(piece[0].text) + len(result[-1].text))
                result[-1] = Token(result[-1].text + piece.pop(0).text)
            else:
                joinable = bool(piece) or (before == "##" and joinable)
            if piece and token.spaced:
                piece[0] = piece[0]._replace(spaced=True)
            self._spend(len(piece))
            result += piece
        return result
