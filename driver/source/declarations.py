"""Splitting a file's tokens into its declarations, and finding what each one names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from .tokens import Token, closing, outermost, split_commas

_DECORATIONS = frozenset(
    {"__attribute__", "__declspec", "__align__", "alignas", "decltype", "noexcept"}
    | {"__launch_bounds__", "__cluster_dims__", "__maxnreg__"}
)
"""Words whose brackets are not a function's."""
_KEYWORDS = frozenset(
    {"auto", "bool", "char", "double", "float", "int", "long", "short", "size_t", "uint", "unsigned"}
    | {"const", "constexpr", "static"}
)
_RECORDS = ("struct", "class", "union", "enum")


@dataclass(frozen=True, eq=False)
class Declaration:
    tokens: Sequence[Token]
    scope: tuple[str, ...]
    """The namespaces around it."""

    @cached_property
    def template(self) -> Sequence[Token] | None:
        """What stands between the brackets of `template <...>`."""
        if len(self.tokens) > 1 and (self.tokens[0].text, self.tokens[1].text) == ("template", "<"):
            return self.tokens[2 : closing(self.tokens, 1)]
        return None

    @cached_property
    def _outline(self) -> list[int]:
        """The positions outside all brackets, without the template's head and without attributes."""
        start = 0 if self.template is None else len(self.template) + 3
        positions = [start + at for at in outermost(self.tokens[start:])]
        return [
            at
            for at in positions
            if self.tokens[at].text not in _DECORATIONS
            and not (self.tokens[at].text == "(" and at and self.tokens[at - 1].text in _DECORATIONS)
        ]

    @cached_property
    def words(self) -> list[str]:
        return [self.tokens[at].text for at in self._outline]

    @cached_property
    def parameter_list(self) -> int | None:
        """For a function, the position of the bracket that opens its parameters."""
        for order, word in enumerate(self.words):
            if word in ("{", "typedef", "using", "static_assert") or (word == "=" and "operator" not in self.words):
                return None
            if word == "(" and order:
                return self._outline[order]
        return None

    @property
    def is_kernel(self) -> bool:
        return self.parameter_list is not None and "__global__" in self.words and "{" in self.words

    @property
    def is_specialisation(self) -> bool:
        """Explicit, or of a class partial."""
        is_partial = self.words[:1] in (["struct"], ["class"]) and self.words[2:3] == ["<"]
        return self.template is not None and (is_partial or not self.template)

    @property
    def is_type(self) -> bool:
        return self.parameter_list is None and any(word in self.words for word in (*_RECORDS, "typedef", "using"))

    @property
    def is_class(self) -> bool:
        return self.is_type and "{" in self.words and "typedef" not in self.words and "enum" not in self.words

    @property
    def parameter_words(self) -> set[str]:
        """Of the parameters that a call must give."""
        start = self.parameter_list
        inside = () if start is None else self.tokens[start : closing(self.tokens, start)]
        parts = [{token.text for token in part} for part in split_commas(inside[1:])]
        return {word for part in parts if "=" not in part for word in part}

    @cached_property
    def names(self) -> list[str]:
        """What it declares. A member defined outside its class also counts as the class."""
        words = self.words
        if self.parameter_list is not None:
            head = [word for word in words[: self._outline.index(self.parameter_list)] if word != "<"]
            if "operator" in head:
                head = [*head[: head.index("operator")], "operator"]
            return [head[-1], head[-3]] if len(head) > 2 and head[-2] == "::" else head[-1:]
        if words[:1] == ["static_assert"] or words[:2] == ["using", "namespace"]:
            return []
        names = list(self._declarators())
        record = next((order for order, word in enumerate(words) if word in _RECORDS), None)
        if record is not None:
            names += [word for word in words[record : record + 3] if word.isidentifier() and word not in _RECORDS][:1]
        if "enum" in words and "{" in words:
            start = self._outline[words.index("{")]
            names += [
                part[0].text for part in split_commas(self.tokens[start + 1 : closing(self.tokens, start)], "(") if part
            ]
        return names

    def _declarators(self) -> Iterator[str]:
        name, initialising = "", False
        for order, word in enumerate(self.words):
            at = self._outline[order]
            if word in (",", ";"):
                yield from [name] * bool(name)
                name, initialising = "", False
            elif word == "=":
                initialising = True
            elif word == "(" and not initialising and [token.text for token in self.tokens[at + 1 : at + 2]] == ["*"]:
                name = self.tokens[closing(self.tokens, at) - 1].text  # A pointer to a function.
            elif word == "{" and any(record in self.words for record in _RECORDS) and not initialising:
                name = ""
            elif word.isidentifier() and not initialising:
                name = "" if word in _KEYWORDS else word

    def references(self) -> set[str]:
        pairs = zip([Token(""), *self.tokens], self.tokens, strict=False)
        return {token.text for before, token in pairs if token.text.isidentifier() and before.text not in (".", "->")}


def split(tokens: Sequence[Token]) -> list[Declaration]:
    """Namespaces and `extern "C"` blocks are looked into; their own tokens belong to no declaration."""
    texts = [token.text for token in tokens]
    declarations, at = [], 0
    scopes: list[tuple[str, ...]] = []
    while at < len(texts):
        brace = _scope_opening(texts, at)
        if brace is not None:
            words = [] if texts[at] == "extern" else texts[at:brace]
            scopes.append(tuple(word for word in words if word not in ("inline", "namespace", "::")))
            at = brace + 1
        elif texts[at] in ("}", ";"):
            scopes = scopes[:-1] if texts[at] == "}" else scopes
            at += 1
        else:
            end = _end(tokens, at)
            declarations.append(Declaration(tokens[at : end + 1], tuple(name for scope in scopes for name in scope)))
            at = end + 1
    return declarations


def _scope_opening(texts: Sequence[str], at: int) -> int | None:
    if texts[at] == "extern" and texts[at + 1 : at + 3] in (['"C"', "{"], ['"C++"', "{"]):
        return at + 2
    if texts[at] == "namespace" or texts[at : at + 2] == ["inline", "namespace"]:
        for end in range(at, min(at + 40, len(texts))):
            if texts[end] in ("{", "=", ";"):
                return end if texts[end] == "{" else None
    return None


def _end(tokens: Sequence[Token], start: int) -> int:
    at = start
    while at < len(tokens):
        text = tokens[at].text
        if text == ";":
            return at
        if text == "}":
            return at - 1
        if text in ("(", "[", "{"):
            opening, at = at, closing(tokens, at)
            after = tokens[at + 1].text if at + 1 < len(tokens) else ""
            if text == "{" and after not in (",", "{") and Declaration(tokens[start:opening], ()).parameter_list:
                return at
            # A call of a macro from a missing include needs no semicolon.
            unknown_macro = text == "(" and opening == start + 1 and tokens[start].text not in _DECORATIONS
            if unknown_macro and after.isidentifier():
                return at
        at += 1
    return len(tokens) - 1
