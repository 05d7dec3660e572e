"""Splitting a file's tokens into its top-level declarations, and finding the names that each one declares."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from .tokens import Token, closing, outermost, split_commas, text_at

_ATTRIBUTES = frozenset(
    {"__attribute__", "__declspec", "__align__", "alignas", "decltype", "noexcept"}
    | {"__launch_bounds__", "__cluster_dims__", "__maxnreg__"}
)
"""Words that are followed by brackets, but are not the name of a function."""
_TYPE_KEYWORDS = frozenset(
    {"auto", "bool", "char", "double", "float", "int", "long", "short", "size_t", "uint", "unsigned"}
    | {"const", "constexpr", "static"}
)
CLASS_KEYWORDS = ("struct", "class", "union", "enum")
_LONGEST_NAMESPACE_HEAD = 40
"""Tokens from `namespace` to its brace. No real one is near this, and a limit keeps damaged files quick to read."""


@dataclass(frozen=True, eq=False)
class Declaration:
    tokens: Sequence[Token]
    scope: tuple[str, ...]
    """The namespaces around the declaration, the outermost first."""

    @cached_property
    def template(self) -> Sequence[Token] | None:
        """The tokens between the brackets of `template <...>`, or None if the declaration is no template."""
        if text_at(self.tokens, 0) == "template" and text_at(self.tokens, 1) == "<":
            return self.tokens[2 : closing(self.tokens, 1)]
        return None

    @cached_property
    def _outer_positions(self) -> list[int]:
        """The positions of the tokens outside all brackets, without `template <...>` and without attributes."""
        start = 0 if self.template is None else closing(self.tokens, 1) + 1
        positions = [start + offset for offset in outermost(self.tokens[start:])]
        return [position for position in positions if not self._is_attribute(position)]

    def _is_attribute(self, position: int) -> bool:
        text = self.tokens[position].text
        return text in _ATTRIBUTES or (text == "(" and text_at(self.tokens, position - 1) in _ATTRIBUTES)

    @cached_property
    def words(self) -> list[str]:
        """The declaration in outline, such as `__device__ float f ( {`. An opening bracket stands for all it holds."""
        return [self.tokens[position].text for position in self._outer_positions]

    def starts_with(self, *words: str) -> bool:
        return tuple(self.words[: len(words)]) == words

    @cached_property
    def parameter_list(self) -> int | None:
        """The position of the bracket that opens a function's parameters, or None if this is no function."""
        for index, word in enumerate(self.words):
            if word in ("{", "typedef", "using", "static_assert") or (word == "=" and "operator" not in self.words):
                return None
            if word == "(" and index > 0:
                return self._outer_positions[index]
        return None

    @property
    def parameters(self) -> Sequence[Token]:
        """The tokens between the brackets of a function's parameters."""
        return () if self.parameter_list is None else self._inside_brackets(self.parameter_list)

    @property
    def is_function(self) -> bool:
        return self.parameter_list is not None

    @property
    def is_definition(self) -> bool:
        """Whether this is a function with its body."""
        return self.is_function and "{" in self.words

    @property
    def is_kernel(self) -> bool:
        return self.is_definition and "__global__" in self.words

    @property
    def is_host_function(self) -> bool:
        is_for_device = "__global__" in self.words or "__device__" in self.words
        return self.is_definition and not is_for_device and len(self.names) == 1

    def is_called(self, name: str) -> bool:
        """Returns whether the name, with any of its namespaces, is this declaration's."""
        return bool(self.names) and f"::{self.qualified_name}".endswith(f"::{name}")

    @property
    def is_specialisation(self) -> bool:
        """Whether this is an explicit specialisation of a template, or a partial specialisation of a class."""
        if self.template is None:
            return False
        is_partial = (self.starts_with("struct") or self.starts_with("class")) and self.words[2:3] == ["<"]
        return is_partial or len(self.template) == 0

    @property
    def is_type(self) -> bool:
        return not self.is_function and any(word in self.words for word in (*CLASS_KEYWORDS, "typedef", "using"))

    @property
    def is_class(self) -> bool:
        return self.is_type and "{" in self.words and "typedef" not in self.words and "enum" not in self.words

    def words_in_required_parameters(self) -> set[str]:
        """Returns the words of a function's parameters, leaving out those that have a default."""
        words = set()
        for parameter in split_commas(self.parameters):
            texts = {token.text for token in parameter}
            if "=" not in texts:
                words |= texts
        return words

    def words_before_body(self) -> set[str]:
        return {token.text for token in itertools.takewhile(lambda token: token.text != "{", self.tokens)}

    def _inside_brackets(self, opening: int) -> Sequence[Token]:
        return self.tokens[opening + 1 : closing(self.tokens, opening)]

    @cached_property
    def names(self) -> list[str]:
        """The names that are declared. All operators have the one name `operator`."""
        if self.parameter_list is not None:
            return self._function_names(self.parameter_list)
        if self.starts_with("static_assert") or self.starts_with("using", "namespace"):
            return []
        return [*self._declarators(), *self._class_name(), *self._enumerators()]

    @property
    def qualified_name(self) -> str:
        return "::".join([*self.scope, self.names[0]])

    def _function_names(self, parameter_list: int) -> list[str]:
        """A member that is defined outside its class also goes by the name of the class, so that it is kept with it."""
        head = [word for word in self.words[: self._outer_positions.index(parameter_list)] if word != "<"]
        if "operator" in head:
            head = head[: head.index("operator") + 1]
        if len(head) > 2 and head[-2] == "::":
            return [head[-1], head[-3]]
        return head[-1:]

    def _declarators(self) -> Iterator[str]:
        """Yields the name before each top-level comma or semicolon, such as `a` and `b` in `int a = 1, b;`."""
        defines_class = any(keyword in self.words for keyword in CLASS_KEYWORDS)
        name = ""
        in_initialiser = False
        for position, word in zip(self._outer_positions, self.words, strict=True):
            if word in (",", ";"):
                if name:
                    yield name
                name = ""
                in_initialiser = False
            elif word == "=" or in_initialiser:
                in_initialiser = True
            elif word == "(" and text_at(self.tokens, position + 1) == "*":  # A pointer to a function.
                name = self.tokens[closing(self.tokens, position) - 1].text
            elif (word == "{" and defines_class) or word in _TYPE_KEYWORDS:
                name = ""
            elif word.isidentifier():
                name = word

    def _class_name(self) -> list[str]:
        for index, word in enumerate(self.words):
            if word in CLASS_KEYWORDS:
                following = self.words[index + 1 : index + 3]  # Two, for `enum class Name`.
                return [name for name in following if name.isidentifier() and name not in CLASS_KEYWORDS][:1]
        return []

    def _enumerators(self) -> list[str]:
        if "enum" not in self.words or "{" not in self.words:
            return []
        body = self._inside_brackets(self._outer_positions[self.words.index("{")])
        return [part[0].text for part in split_commas(body, "(") if part]

    @cached_property
    def references(self) -> frozenset[str]:
        """Every name in the declaration, apart from those of members after `.` or `->`."""
        names = set()
        before = ""
        for token in self.tokens:
            if token.text.isidentifier() and before not in (".", "->"):
                names.add(token.text)
            before = token.text
        return frozenset(names)

    def covers(self, piece: int) -> bool:
        return self.tokens[0].first <= piece <= self.tokens[-1].last


def launching_functions(declarations: Sequence[Declaration]) -> list[Declaration]:
    """Returns the host functions that lead to a kernel, in the order of the file."""
    # A macro from a missing include, such as PYBIND11_MODULE, looks like a function with no type.
    functions = [each for each in declarations if each.is_host_function and each.words[1] != "("]
    names = {each.names[0] for each in declarations if each.is_kernel}
    while True:
        launching = [each for each in functions if not names.isdisjoint(each.references)]
        more = {each.names[0] for each in launching} - names
        if not more:
            return launching
        names |= more


def split(tokens: Sequence[Token]) -> list[Declaration]:
    """Returns the declarations, with those inside namespaces and `extern "C"` blocks.

    The tokens that open and close such a block belong to no declaration.
    """
    texts = [token.text for token in tokens]
    declarations = []
    blocks: list[list[str]] = []  # For each open block, the namespaces that it opened.
    position = 0
    while position < len(texts):
        brace = _block_opening(texts, position)
        if brace is not None:
            head = [] if texts[position] == "extern" else texts[position:brace]
            blocks.append([word for word in head if word not in ("inline", "namespace", "::")])
            position = brace + 1
        elif texts[position] in ("}", ";"):
            if texts[position] == "}" and blocks:
                blocks.pop()
            position += 1
        else:
            end = _last_position(tokens, position)
            scope = tuple(name for block in blocks for name in block)
            declarations.append(Declaration(tokens[position : end + 1], scope))
            position = end + 1
    return declarations


def _block_opening(texts: Sequence[str], start: int) -> int | None:
    """Returns the position of the brace, if a namespace or an `extern "C"` block begins at `start`."""
    if texts[start] == "extern" and texts[start + 1 : start + 3] in (['"C"', "{"], ['"C++"', "{"]):
        return start + 2
    if texts[start] == "namespace" or texts[start : start + 2] == ["inline", "namespace"]:
        for position in range(start, min(start + _LONGEST_NAMESPACE_HEAD, len(texts))):
            if texts[position] == "{":
                return position
            if texts[position] in ("=", ";"):
                break
    return None


def _last_position(tokens: Sequence[Token], start: int) -> int:
    """Returns the position of the last token of the declaration that begins at `start`."""
    position = start
    while position < len(tokens):
        text = tokens[position].text
        if text == ";":
            return position
        if text == "}":
            return position - 1
        if text in ("(", "[", "{"):
            opening = position
            position = closing(tokens, opening)
            after = text_at(tokens, position + 1)
            # Braces before a comma or before more braces initialise a constructor's member, and are not yet its body.
            if text == "{" and after not in (",", "{") and Declaration(tokens[start:opening], ()).is_function:
                return position
            # A call of a macro from a missing include needs no semicolon.
            is_unknown_macro = text == "(" and opening == start + 1 and tokens[start].text not in _ATTRIBUTES
            if is_unknown_macro and after.isidentifier():
                return position
        position += 1
    return len(tokens) - 1
