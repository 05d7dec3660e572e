"""Telling the user's own identifiers from those that come from elsewhere, as far as tokens can."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .declarations import CLASS_KEYWORDS, Declaration
from .tokens import Token, text_at

_BEFORE_A_USE = frozenset({"return", "else", "do", "case", "new", "sizeof", "using", "namespace", "and", "or", "not"})
"""The words after which a name is used. After any other word, such as a type, the name is being declared."""
_BEFORE_A_DECLARED_NAME = frozenset({"*", "&", "&&", ">", ",", "}", ")", "[", ":", "..."})
_BEFORE_A_TYPE = frozenset({"const", "__shared__", "(", ",", ";", "{", "}"})
_KEYWORDS = re.compile(
    r"alignas|alignof|and|asm|auto|bitand|bitor|bool|break|case|catch|char\d*(_t)?|class|compl|const|constexpr|continue"
    r"|decltype|default|delete|do|double|else|enum|explicit|extern|false|final|float|for|friend|goto|if|inline|int|long"
    r"|mutable|namespace|new|noexcept|not|nullptr|operator|or|override|private|protected|public|register|return|short"
    r"|signed|sizeof|static|static_assert|struct|switch|template|this|thread_local|throw|true|try|typedef|typeid"
    r"|typename|typeof|union|unsigned|using|virtual|void|volatile|wchar_t|while|xor|\w+_cast|\w+_eq"
)


class Occurrence(NamedTuple):
    """One token of a declaration, with its neighbours."""

    tokens: Sequence[Token]
    position: int

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    @property
    def text(self) -> str:
        return self.token.text

    def neighbour(self, distance: int) -> str:
        return text_at(self.tokens, self.position + distance)

    @property
    def is_member(self) -> bool:
        return self.neighbour(-1) in (".", "->")

    @property
    def declares(self) -> bool:
        """Whether the name certainly is being declared here, as in `float name`."""
        before = self.neighbour(-1)
        return before.isidentifier() and before not in _BEFORE_A_USE and self.neighbour(1) != "::"

    @property
    def may_declare(self) -> bool:
        """Whether the name could be being declared here, as in `T* name` or `int other, name`."""
        before = self.neighbour(-1)
        after = self.neighbour(1)
        if self.declares_type:
            return True
        if after in ("*", "&") or (after.isidentifier() and before in _BEFORE_A_TYPE):
            return False
        is_first_enumerator = before == "{" and after in (",", "=", "}")
        return self.declares or is_first_enumerator or before in _BEFORE_A_DECLARED_NAME

    @property
    def is_type_or_function(self) -> bool:
        """Whether the name is called, or stands where a type would, as in `name* pointer`."""
        after = self.neighbour(1)
        is_qualified = self.is_member or self.neighbour(-1) == "::"
        if is_qualified or _KEYWORDS.fullmatch(self.text):
            return False
        return after in ("(", "*", "&") or after.isidentifier()

    @property
    def declares_type(self) -> bool:
        before = self.neighbour(-1)
        is_alias = before == "using" and self.neighbour(1) == "="
        is_introduced = before in (*CLASS_KEYWORDS, "typename") and self.neighbour(1) != "::"
        return is_alias or is_introduced or (self.neighbour(1) == ";" and self.statement_start() == "typedef")

    def statement_start(self) -> str:
        """Returns the first word of the statement that holds the token."""
        start = self.position
        while start > 0 and self.tokens[start - 1].text not in (";", "{", "}"):
            start -= 1
        return self.tokens[start].text


def occurrences(declarations: Sequence[Declaration], wanted: set[str] | None = None) -> Iterator[Occurrence]:
    """Yields each identifier in the declarations, or only those that are `wanted`."""
    for declaration in declarations:
        for position, token in enumerate(declaration.tokens):
            if token.text.isidentifier() and (wanted is None or token.text in wanted):
                yield Occurrence(declaration.tokens, position)


def top_level_names(declarations: Sequence[Declaration]) -> set[str]:
    """Returns the names that the files declare outside functions and classes, and those of their namespaces."""
    names: set[str] = set()
    for declaration in declarations:
        names.update(declaration.scope)
        only_imports = declaration.starts_with("using") and "=" not in declaration.words
        if not only_imports:
            names.update(declaration.names)
    return names
