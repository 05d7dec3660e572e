"""Cutting a file down to the code that a kernel reaches, with every line number kept."""

import bisect
from collections import defaultdict
from collections.abc import Collection, Sequence

from .declarations import Declaration
from .preprocess import Unit
from .tokens import Token, spell

_DEVICE_WORDS = frozenset({"__device__", "__global__", "__constant__", "__shared__", "constexpr"})
_KNOWN_NAMESPACES = {"std": "", "cooperative_groups": "", "hipdriver": "", "nvcuda": "wmma", "rocwmma": "fragment"}
"""Each with the name that must be in use for a `using namespace` of it to be kept."""


def reached(
    unit: Unit, declarations: Sequence[Declaration], kernels: Sequence[str], also: Collection[str]
) -> list[Declaration]:
    """The declarations that these kernels need, in order. `also` are names that the header uses."""
    by_name: dict[str, list[Declaration]] = defaultdict(list)
    for declaration in declarations:
        if _may_be_device_code(declaration):
            for name in declaration.names:
                if not declaration.is_kernel or name in kernels:
                    by_name[name].append(declaration)
    operators = by_name.pop("operator", [])
    types = {name for name, group in by_name.items() if any(declaration.is_type for declaration in group)}

    kept: set[Declaration] = set()
    used: set[str] = set()
    waiting = {*kernels, *also}
    while waiting:
        used |= waiting
        found = {declaration for name in waiting for declaration in _preferred(by_name.get(name, []))}
        found |= {operator for operator in operators if _operand_types(operator) & types <= used}
        found -= kept
        kept |= found
        waiting = {name for declaration in found for name in _references(unit, declaration)} - used

    namespaces = {name for declaration in declarations for name in declaration.scope}
    namespaces |= {name for name, needed in _KNOWN_NAMESPACES.items() if not needed or needed in used}
    for declaration in declarations:
        if (
            declaration.words[:2] == ["using", "namespace"]
            and set(declaration.words[2:]) <= {*namespaces, "::", ";", "wmma"}
        ) or (declaration.words[:1] == ["static_assert"] and declaration.references() <= {*used, "static_assert"}):
            kept.add(declaration)
    return [declaration for declaration in declarations if declaration in kept]


def cut(unit: Unit, declarations: Sequence[Declaration], kept: Collection[Declaration]) -> str:
    pieces, kept = list(unit.pieces), set(kept)
    dropped_tokens: set[int] = set()
    for declaration in declarations:
        if declaration not in kept:
            dropped_tokens.update(map(id, declaration.tokens))
            for at in range(declaration.tokens[0].first, declaration.tokens[-1].last + 1):
                if at not in unit.directives:
                    pieces[at] = "\n" * pieces[at].count("\n")
    # One macro call can make code to keep and code to drop. The part to keep is then written out.
    survivors: dict[int, list[Token]] = defaultdict(list)
    for token in unit.tokens:
        if token.hidden and id(token) not in dropped_tokens and pieces[token.first] != unit.pieces[token.first]:
            survivors[token.first].append(token)
    for first, tokens in survivors.items():
        pieces[first] = spell(tokens)
    return "".join(pieces)


def _may_be_device_code(declaration: Declaration) -> bool:
    words = declaration.words
    if words[:1] == ["template"] or words[:2] == ["extern", "template"]:
        return False  # An explicit instantiation: we choose our own.
    if declaration.is_type or words[:1] == ["namespace"] or _DEVICE_WORDS.intersection(words):
        return True
    if declaration.parameter_list is None:
        return "const" in words
    # Its __device__ may hide in a macro that is empty on this target.
    return "inline" in words and "operator" not in words


def _preferred(group: Sequence[Declaration]) -> Sequence[Declaration]:
    """A device function outranks a host function of the same name."""
    certain = [entry for entry in group if entry.parameter_list is None or _DEVICE_WORDS.intersection(entry.words)]
    return certain or group


def _operand_types(operator: Declaration) -> set[str]:
    body = next((at for at, token in enumerate(operator.tokens) if token.text == "{"), len(operator.tokens))
    return {token.text for token in operator.tokens[:body]}


def _references(unit: Unit, declaration: Declaration) -> set[str]:
    """Branches not taken count too, in case the compiler takes them."""
    start = bisect.bisect(unit.skipped, declaration.tokens[0].first, key=lambda token: token.first)
    end = bisect.bisect(unit.skipped, declaration.tokens[-1].last, key=lambda token: token.first)
    return declaration.references() | {token.text for token in unit.skipped[start:end]}
