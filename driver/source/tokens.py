"""C++ text as a list of tokens, and finding the way among its brackets."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

LEXEME = re.compile(
    r"""(?P<newline>\n)
      | (?P<space>(?:[^\S\n]|\\[ \t]*\n)+ | //(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z))   # white space or a comment
      | (?P<token>
            (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)      # a raw string
          | "(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n]){1,8}'                          # a string or a character
          | \.?[0-9](?:[eEpP][+-]|'(?=\w)|[\w.])*                                   # a number
          | [^\W0-9]\w*                                                             # a name
          | \.\.\. | :: | -> | \#\# | && | \|\| | \+\+ | -- | << | [-+*/%&|^<>=!]= | .
        )""",
    re.VERBOSE | re.DOTALL,
)

_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}", "<": ">"}


class Token(NamedTuple):
    """One C++ token. `>>` is two tokens, so that template brackets pair up."""

    text: str
    first: int = -1
    last: int = -1
    """The range of `Unit.pieces` that the token came from: one piece, or the whole call of the macro that made it."""
    spaced: bool = True
    """Whether there is white space before the token."""
    made_by: frozenset[str] = frozenset()
    """The macros whose expansion made the token. They may not expand it again."""


def tokenize(text: str) -> list[Token]:
    tokens = []
    spaced = True
    for match in LEXEME.finditer(text):
        if match["token"]:
            tokens.append(Token(match[0], spaced=spaced))
        spaced = not match["token"]
    return tokens


def spell(tokens: Sequence[Token]) -> str:
    """Returns the tokens as text, with one space wherever they had white space."""
    return "".join(f" {token.text}" if token.spaced else token.text for token in tokens).strip()


def text_at(tokens: Sequence[Token], position: int) -> str:
    """Returns the text of the token at a position, or an empty string if the position is before or after them all."""
    return tokens[position].text if 0 <= position < len(tokens) else ""


def closing(tokens: Sequence[Token], start: int) -> int:
    """Returns the position of the bracket that closes the one at `start`, or the last position if none does.

    A `<` may be a comparison, so the search for its partner stops before the next `{` or `;`.
    """
    opener = tokens[start].text
    closer = _CLOSING_BRACKETS.get(opener, ">")
    depth = 0
    position = start
    while position < len(tokens):
        text = tokens[position].text
        if text == opener:
            depth += 1
        elif text == closer:
            depth -= 1
        elif opener == "<" and text in ("(", "["):
            position = closing(tokens, position)
        elif opener == "<" and text in ("{", ";"):
            return position - 1
        if depth == 0:
            return position
        position += 1
    return len(tokens) - 1


def outermost(tokens: Sequence[Token], openers: str = "([{<") -> Iterator[int]:
    """Yields the positions outside all brackets. An opening bracket counts as outside; its partner does not."""
    position = 0
    while position < len(tokens):
        yield position
        text = tokens[position].text
        if len(text) == 1 and text in openers and (text != "<" or _opens_template(tokens, position)):
            position = max(closing(tokens, position), position)
        position += 1


def _opens_template(tokens: Sequence[Token], position: int) -> bool:
    before = text_at(tokens, position - 1)
    return before.isidentifier() and before != "operator"


def split_commas(tokens: Sequence[Token], openers: str = "([{<") -> list[Sequence[Token]]:
    """Returns the runs of tokens between the commas that are outside all brackets."""
    commas = [position for position in outermost(tokens, openers) if tokens[position].text == ","]
    return [tokens[start + 1 : end] for start, end in itertools.pairwise([-1, *commas, len(tokens)])]
