"""The YAML entries of rocblas-bench and hipblaslt-bench: one on a line as logs have them, or in a whole document."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..core.errors import InputError
from . import hipblaslt, rocblas
from .found import Command

Node: TypeAlias = Any
"""One of the YAML library's nodes. The library is imported only when a file has YAML in it."""

MAX_DOCUMENT = 2**22
"""Characters. A document is held whole, unlike a log with one entry on each line."""
_MOST_LEVELS = 20
"""The YAML library recurses into nested values, and would crash on too many."""

NOT_ONE_LINE = "a YAML entry must be one flat mapping on one line, unless the whole file is valid YAML of at most 4 MiB"

_FUNCTION_KEYS = ("rocblas_function", "function")
_FUNCTION_KEY = re.compile(r"\b(?:rocblas_)?function['\"]?\s*:")
_ONE_LINE_ENTRY = re.compile(r"\{[^{}]*\}")


@dataclass(frozen=True)
class Entry:
    line: int
    text: str
    """The entry written on one line."""


def from_line(text: str) -> Sequence[Command]:
    """Returns what the entry at the start of this text asks for."""
    import yaml

    if text.count("{") + text.count("[") > _MOST_LEVELS or "}" not in text:
        raise InputError(NOT_ONE_LINE)
    try:
        values = yaml.load(text[: text.rindex("}") + 1], _loader())
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"the YAML cannot be read: {getattr(error, 'problem', None) or error}") from None
    if not isinstance(values, dict):
        raise InputError(NOT_ONE_LINE)
    function = str(values.get("rocblas_function") or values.get("function") or "")
    if not function:
        raise InputError("the entry names no function")
    is_rocblas = "rocblas_function" in values or "gemm" in function
    if not is_rocblas and function != "matmul":
        return []
    for key, value in values.items():
        if not isinstance(value, str):
            raise InputError(f"{key} has several values; write one entry for each")
    return rocblas.from_mapping(values) if is_rocblas else hipblaslt.from_mapping(values)


def entries_in_document(lines: Sequence[str]) -> list[Entry]:
    """Returns the entries if the lines are a YAML document that cannot be read a line at a time, and else none."""
    if not any(map(_needs_whole_document, lines)):
        return []
    import yaml

    text = "\n".join(line.rstrip("\n") for line in lines)
    try:
        if _is_too_deep(text):
            return []
        seen: set[int] = set()
        documents = list(yaml.compose_all(text, _loader()))
        nodes = [node for document in documents for node in _mappings(document, seen)]
        merged_into_others = {id(base) for node in nodes for base in _merged_nodes(node)}
        entries = []
        known_values: dict[int, dict[str, Any]] = {}
        for node in nodes:
            values = _values(node, known_values)
            has_sizes = {"m", "n", "k"} <= {key.lower() for key in values}
            has_function = any(key in values for key in _FUNCTION_KEYS)
            is_only_defaults = id(node) in merged_into_others and not (has_function and has_sizes)
            if (has_function or has_sizes) and not is_only_defaults:
                entries.append(Entry(node.start_mark.line + 1, json.dumps(values)))
    except (yaml.YAMLError, ValueError, RecursionError):
        return []  # It is a log, whose reader names each line of an entry that it cannot use.
    return entries


def _loader() -> Any:
    """Returns a loader that keeps every value as text, and builds no objects."""
    import yaml

    return yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


def _needs_whole_document(line: str) -> bool:
    keys = len(_FUNCTION_KEY.findall(line))
    return keys > 1 or (keys == 1 and (not _ONE_LINE_ENTRY.search(line) or "<<" in line or "&" in line))


def _is_too_deep(text: str) -> bool:
    import yaml

    depth = 0
    for event in yaml.parse(text, _loader()):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > _MOST_LEVELS:
            return True
    return False


def _mappings(node: Node, seen: set[int]) -> Iterator[Node]:
    """Yields every mapping in the tree once, however many aliases refer to it, but none inside an entry."""
    if id(node) in seen or node.id == "scalar":
        return
    seen.add(id(node))
    children = node.value
    if _is_mapping(node):
        yield node
        is_entry = any(key.value in _FUNCTION_KEYS for key, _ in node.value)
        children = [] if is_entry else [value for _, value in node.value]
    for child in children:
        yield from _mappings(child, seen)


def _is_mapping(node: Node) -> bool:
    return node.id == "mapping"


def _merged_nodes(node: Node) -> list[Node]:
    """Returns the mappings that this one takes in with `<<`. The first of them wins."""
    bases: list[Node] = []
    for key, value in node.value:
        if key.value == "<<":
            bases += value.value if value.id == "sequence" else [value]
    return [base for base in bases if _is_mapping(base)]


def _values(node: Node, known: dict[int, dict[str, Any]]) -> dict[str, Any]:
    """Returns the mapping's values, with an empty list in the place of any that is not plain text."""
    if id(node) not in known:
        values: dict[str, Any] = {}
        for base in reversed(_merged_nodes(node)):
            values.update(_values(base, known))
        for key, value in node.value:
            if key.id == "scalar" and key.value != "<<":
                values[key.value] = value.value if value.id == "scalar" else []
        known[id(node)] = values
    return known[id(node)]
