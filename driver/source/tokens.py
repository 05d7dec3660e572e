"""C++ as a list of tokens."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

LEXEME = re.compile(
    r"""(?P<newline>\n)
      | (?P<space>(?:[^\S\n]|\\[ \t]*\n)+ | //(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z))
      | (?P<token>
            (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)
          | "(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n]){1,8}'
          | \.?[0-9](?:[eEpP][+-]|'(?=\w)|[\w.])*
          | [^\W0-9]\w*
          | \.\.\. | :: | -> | \#\# | && | \|\| | \+\+ | -- | << | [-+*/%&|^<>=!]= | .
        )""",
    re.VERBOSE | re.DOTALL,
)

_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    """`>>` is two tokens, so that template brackets pair up."""

    text: str
    first: int = -1
    last: int = -1
    """The pieces of the source that it came from: one, or a macro's whole invocation."""
    spaced: bool = True
    """There is white space before it."""
    hidden: frozenset[str] = frozenset()
    """The macros that made it, which may not expand it again."""


def tokenize(text: str) -> list[Token]:
    tokens, spaced = [], True
    for match in LEXEME.finditer(text):
        if match["token"]:
            tokens.append(Token(match[0], spaced=spaced))
        spaced = not match["token"]
    return tokens


def spell(tokens: Sequence[Token]) -> str:
    return "".join(" " * token.spaced + token.text for token in tokens).strip()


def closing(tokens: Sequence[Token], start: int) -> int:
    """The position of the bracket that closes the one at `start`, or the last position if none does."""
    opener = tokens[start].text
    closer, depth, position = _CLOSERS.get(opener, ">"), 0, start
    while position < len(tokens):
        text = tokens[position].text
        if opener == "<" and text in ("(", "["):
            position = closing(tokens, position)
        elif opener == "<" and text in ("{", ";"):
            return position - 1
        depth += (text == opener) - (text == closer)
        if depth == 0:
            return position
        position += 1
    return len(tokens) - 1


def outermost(tokens: Sequence[Token], openers: str = "([{<") -> Iterator[int]:
    """The positions outside all brackets. An opening bracket counts; what it encloses and its partner do not."""
    position = 0
    while position < len(tokens):
        yield position
        text = tokens[position].text
        is_template = (
            position > 0 and tokens[position - 1].text.isidentifier() and tokens[position - 1].text != "operator"
        )
        if len(text) == 1 and text in openers and (text != "<" or is_template):
            position = max(closing(tokens, position), position)
        position += 1


def split_commas(tokens: Sequence[Token], openers: str = "([{<") -> list[Sequence[Token]]:
    commas = [-1, *(position for position in outermost(tokens, openers) if tokens[position].text == ","), len(tokens)]
    return [tokens[start + 1 : end] for start, end in itertools.pairwise(commas)]
