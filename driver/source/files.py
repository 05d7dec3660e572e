"""One source file, split into its preprocessor directives and the passages of code between them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from ..core.text import read_text
from .tokens import LEXEME, Token, tokenize

MAX_FILE_BYTES = 2 * 2**20
MAX_PIECES = 1_000_000
"""The most tokens and spaces that a kernel file and all its includes may have together."""

OPENING_WORDS = ("if", "ifdef", "ifndef")
BRANCH_WORDS = (*OPENING_WORDS, "elif", "elifdef", "elifndef", "else")


class Piece(NamedTuple):
    text: str
    kind: str | None
    """The group of `LEXEME` that matched: token, space or newline. A comment counts as a space."""


@dataclass(frozen=True, eq=False)
class Passage:
    """Consecutive lines that hold no directive."""

    pieces: Sequence[Piece]

    def tokens(self, start: int) -> list[Token]:
        """Returns the passage's tokens, numbered as if its first piece had the position `start`."""
        tokens = []
        spaced = True
        for position, (text, kind) in enumerate(self.pieces, start):
            if kind == "token":
                tokens.append(Token(text, position, position, spaced))
            spaced = kind != "token"
        return tokens


@dataclass(frozen=True, eq=False)
class Directive:
    """A line that starts with `#`, with the lines that backslashes or comments join to it."""

    line: int
    text: str
    """As it is written, with its comments and its final newline."""
    word: str
    """Such as `define`. Empty for a `#` on its own."""
    operands: Sequence[Token]

    @property
    def name(self) -> str:
        """The first operand, such as the macro of a `#define`. Empty if there are no operands."""
        return self.operands[0].text if self.operands else ""

    @property
    def next_line(self) -> int:
        return self.line + self.text.count("\n")


@dataclass(frozen=True, eq=False)
class SourceFile:
    parts: Sequence[Passage | Directive]
    size: int
    """The number of its tokens and spaces."""

    @cached_property
    def include_guard(self) -> Directive | None:
        """The `#ifndef NAME` or `#if !defined(NAME)` that encloses the whole file, if `#define NAME` follows it."""
        parts = [part for part in self.parts if not _is_blank(part)]
        if len(parts) < 3:
            return None
        test, definition, *rest = parts
        if not isinstance(test, Directive) or not isinstance(definition, Directive) or definition.word != "define":
            return None
        words = [test.word, *(token.text for token in test.operands if token.text not in ("(", ")"))]
        if words not in (["ifndef", definition.name], ["if", "!", "defined", definition.name]):
            return None
        return test if _end_of_branch(rest) is rest[-1] else None


def _is_blank(part: Passage | Directive) -> bool:
    """Returns whether a part has no effect on a file's include guard."""
    if isinstance(part, Directive):
        return part.word == "pragma" and part.name == "once"
    return all(piece.kind != "token" for piece in part.pieces)


def _end_of_branch(parts: Sequence[Passage | Directive]) -> Directive | None:
    """Returns the directive that ends the branch in which the parts begin."""
    depth = 0
    for part in parts:
        if not isinstance(part, Directive):
            continue
        if part.word in OPENING_WORDS:
            depth += 1
        elif depth == 0 and part.word in (*BRANCH_WORDS, "endif"):
            return part
        elif part.word == "endif":
            depth -= 1
    return None


def read_source(path: Path) -> SourceFile:
    """Reads a file. Its text is read anew each time, so an edit is seen, but the same text is split only once."""
    source = _split(read_text(path, MAX_FILE_BYTES))
    if source is None:
        raise too_many_tokens(path)
    return source


def too_many_tokens(path: Path) -> InputError:
    return InputError(f"{path}: with its includes, it is past the limit of {MAX_PIECES:,} tokens and spaces")


@lru_cache(256)
def _split(text: str) -> SourceFile | None:
    """Returns None if the text is past the limit. Counting is far quicker than splitting, so it comes first."""
    could_be_too_long = len(text) >= MAX_PIECES
    if could_be_too_long and next(itertools.islice(LEXEME.finditer(text), MAX_PIECES, None), None):
        return None

    pieces = [Piece(match[0], match.lastgroup) for match in LEXEME.finditer(text + "\n")]
    parts: list[Passage | Directive] = []
    passage_start = 0
    line = 1
    for start, end in _directive_ranges(pieces):
        passage = pieces[passage_start:start]
        line += sum(piece.text.count("\n") for piece in passage)
        directive = _directive(line, "".join(piece.text for piece in pieces[start:end]))
        parts += [Passage(passage), directive]
        passage_start = end
        line = directive.next_line
    parts.append(Passage(pieces[passage_start:]))
    return SourceFile(parts, len(pieces))


def _directive_ranges(pieces: Sequence[Piece]) -> list[tuple[int, int]]:
    """Returns the start and the end of each line whose first token is `#`."""
    ranges = []
    line_start = 0
    first_token = ""
    for position, (text, kind) in enumerate(pieces):
        if kind == "token" and not first_token:
            first_token = text
        if kind == "newline" or position == len(pieces) - 1:
            if first_token == "#":
                ranges.append((line_start, position + 1))
            line_start = position + 1
            first_token = ""
    return ranges


def _directive(line: int, text: str) -> Directive:
    _, *tokens = tokenize(text)
    return Directive(line, text, word=tokens[0].text if tokens else "", operands=tokens[1:])
