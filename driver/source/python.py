"""Reading a Python function without running it: its parameters, and the header in the comments above it."""

import ast
import hashlib
import inspect
import linecache
import os
import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ..core.errors import InputError, did_you_mean
from ..core.kernel_file import KernelFile
from ..core.python_function import PythonFunction, PythonParameter
from ..core.text import read_text
from ..core.user_code import guarded
from ..plugins.files import is_users_source
from ..plugins.shipping import by_value
from .files import MAX_FILE_BYTES
from .header import KEYS, LAUNCH_KEYS, Header, NoHeaderError, header_at, with_overrides

_Definition: TypeAlias = ast.FunctionDef

_HEADER_LINE = re.compile(rf"#+\s*({'|'.join(KEYS)})\s*:", re.IGNORECASE)
_OP_LINE = re.compile(r"#+\s*op\s*:\s*(\w*)", re.IGNORECASE)
_FOR_OTHER_TOOLS = re.compile(r"#\s*(type|noqa|fmt|pylint|pyright|ruff|mypy|pragma|todo|fixme|note)\b", re.IGNORECASE)
_KEYS_OF_KERNELS = (*LAUNCH_KEYS, "workspace", "tensor-map")
_KERNEL_DECORATORS = re.compile(r"(\w+\.)*(jit|autotune|heuristics)\b")
_MOST_LISTED = 10


def function_in(file: KernelFile) -> PythonFunction:
    """Returns the function that FILE:NAME stands for. With no NAME it is the only one that has a header."""
    if file.function:
        return file.function
    text = read_text(file.path, MAX_FILE_BYTES)
    tree = _parse(text, file.path)
    lines = text.split("\n")
    definitions = dict(_definitions(tree.body))
    name = file.entry or _only_function(file, definitions, lines)
    if name not in definitions:
        raise InputError(_not_defined(file, name, tree, definitions))
    definition = definitions[name]
    if _is_triton_kernel(definition):
        raise InputError(
            f"{file.path}: {name} is a Triton kernel. Name the function that launches it, and put any header above that"
        )
    root = _import_root(file.path)
    return PythonFunction(
        str(file.path),
        name,
        tuple(_parameters(definition)),
        _comments(definition, lines),
        _returns_value(definition),
        text=text,
        search_path=() if file.builtin else (str(root),),
        helpers=() if file.builtin else _helpers(tree, file.path.absolute().parent, root),
    )


def functions_with_headers(path: Path) -> dict[str, str]:
    """Returns the file's functions that have an `op` line above them, each with the operator that it names."""
    text = read_text(path, MAX_FILE_BYTES)
    if not any(_OP_LINE.match(line.lstrip()) for line in text.split("\n")):
        return {}
    return _with_headers(dict(_definitions(_parse(text, path).body)), text.split("\n"))


def given_function(function: Callable[..., Any]) -> PythonFunction:
    """Returns a function that the Python interface was handed, packed for the workers."""
    name = getattr(function, "__qualname__", type(function).__name__)
    if hasattr(function, "warmup"):
        raise InputError(f"{name} is a Triton kernel. Give the function that launches it")
    try:
        signature = inspect.signature(function)
    except ValueError:
        raise InputError(f"{name} does not name its parameters. Give a function of your own that calls it") from None
    parameters = [
        PythonParameter(
            each.name,
            "" if each.annotation is each.empty else inspect.formatannotation(each.annotation).strip("'"),
            "" if each.default is each.empty else repr(each.default),
            each.kind is each.POSITIONAL_ONLY,
        )
        for each in signature.parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    code = getattr(inspect.unwrap(function), "__code__", None)
    path = code.co_filename if code else "<function>"
    lines = [line.rstrip("\n") for line in linecache.getlines(path)]
    definition = _definition_at(lines, code.co_firstlineno) if code and code.co_name != "<lambda>" else None
    home = sys.modules.get(getattr(function, "__module__", ""))
    with guarded(f"sending {name} to a worker"):
        pickled = by_value(function, home if home and is_users_source(home) else None)
    return PythonFunction(
        path,
        name,
        tuple(parameters),
        _comments(definition, lines) if definition else (),
        _returns_value(definition) if definition else True,
        pickled=pickled,
        search_path=tuple(os.path.abspath(folder) for folder in sys.path),
    )


def header_of(function: PythonFunction, overrides: Sequence[str]) -> Header:
    """Returns the header, with the `--header` lines applied. It starts at the first comment that has a key."""
    first = next((number for number, comment in function.comments if _HEADER_LINE.match(comment)), None)
    own = Header()
    if first:
        lines = dict.fromkeys(range(1, first), "") | dict.fromkeys(range(first, function.comments[-1][0]), "//")
        lines |= {number: _as_cpp(comment) for number, comment in function.comments if number >= first}
        own = header_at("\n".join(lines.values()), function.path, first)
    header = with_overrides(own, overrides)
    for line in (*header.single.values(), *header.repeatable, *(each["launch"] for each in header.launches)):
        if line.key in _KEYS_OF_KERNELS or line.key == "launch":
            raise line.error("a Python function launches and allocates for itself, so this line has no use")
    if "op" not in header.single:
        raise NoHeaderError(
            f"{function.path}: {function.name} has no header. Put the line '# op: OPERATOR' above it, "
            "or name its operator with --op"
        )
    return header


def _as_cpp(comment: str) -> str:
    """In Python `#` starts a remark, and `//` is the division that a header writes as `/`."""
    if _FOR_OTHER_TOOLS.match(comment):
        return "//"
    return "// " + comment.lstrip("#").partition("#")[0].replace("://", ": /").replace("//", "/")


def _parse(text: str, path: Path) -> ast.Module:
    try:
        return ast.parse(text, str(path))
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno}: SyntaxError: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise InputError(f"{path} is nested too deeply to be read") from None


def _definitions(statements: Sequence[ast.AST], prefix: str = "") -> Iterator[tuple[str, _Definition]]:
    """Yields each function that the module or one of its classes has, also under an `if` or a `try`."""
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            yield prefix + statement.name, statement
        elif isinstance(statement, ast.ClassDef):
            yield from _definitions(statement.body, f"{prefix}{statement.name}.")
        elif isinstance(statement, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _definitions(list(ast.iter_child_nodes(statement)), prefix)


def _definition_at(lines: Sequence[str], first: int) -> _Definition | None:
    """Returns the function whose first decorator or `def` is at this line. A notebook's cell need not parse whole."""
    block = inspect.getblock([f"{line}\n" for line in lines[first - 1 :]])
    try:
        statements = ast.parse("\n" * (first - 1) + textwrap.dedent("".join(block))).body
    except SyntaxError:
        statements = ast.parse("\n" * (first - 2) + "if 1:\n" + "".join(block)).body if first > 1 else []
    return next((definition for _, definition in _definitions(statements)), None)


def _with_headers(definitions: dict[str, _Definition], lines: Sequence[str]) -> dict[str, str]:
    return {
        name: match[1].lower()
        for name, definition in definitions.items()
        for _, comment in _comments(definition, lines)
        if (match := _OP_LINE.match(comment))
    }


def _only_function(file: KernelFile, definitions: dict[str, _Definition], lines: Sequence[str]) -> str:
    names = list(_with_headers(definitions, lines))
    if not names:
        callable_names = [name for name, each in definitions.items() if _can_be_called(each)]
        names = [name for name in callable_names if not name.startswith("_")] or callable_names
    if len(names) == 1:
        return names[0]
    if not names:
        raise InputError(f"{file.path} has no function to call. Write one that takes the operator's tensors")
    raise InputError(
        f"{file.path} has the functions {', '.join(names[:_MOST_LISTED])}. Choose one, as in {file.path}:{names[0]}"
    )


def _can_be_called(definition: _Definition) -> bool:
    """Returns False for a Triton kernel, and for a method that needs an object or autograd's context."""
    needs_object = any(argument.arg in ("self", "ctx") for argument in definition.args.args[:1])
    return not (needs_object or _is_triton_kernel(definition))


def _not_defined(file: KernelFile, name: str, tree: ast.Module, definitions: dict[str, _Definition]) -> str:
    assigned = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    imported = {node.asname or node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    classes = {node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}
    if name.partition(".")[0] in assigned | imported | classes:
        return f"{file.path} has no 'def' for {name}. Write a function that calls it, so that its parameters have names"
    listed = ", ".join(list(definitions)[:_MOST_LISTED]) or "none"
    return f"{file.path} has no function '{name}'.{did_you_mean(name, definitions)} It has: {listed}"


def _is_triton_kernel(definition: _Definition) -> bool:
    decorators = [ast.unparse(each) for each in definition.decorator_list]
    return any(_KERNEL_DECORATORS.match(each) and not each.startswith(("torch.", "numba.")) for each in decorators)


def _parameters(definition: _Definition) -> Iterator[PythonParameter]:
    arguments = definition.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults, *arguments.kw_defaults]
    for argument, default in zip([*positional, *arguments.kwonlyargs], defaults, strict=True):
        annotation, written = (ast.unparse(each) if each else "" for each in (argument.annotation, default))
        yield PythonParameter(argument.arg, annotation, written, argument in arguments.posonlyargs)


def _comments(definition: _Definition, lines: Sequence[str]) -> tuple[tuple[int, str], ...]:
    """Returns the comments among the decorators, and the nearest run of them above. Empty lines may come between."""
    top = min([definition.lineno, *(each.lineno for each in definition.decorator_list)])
    while top > 1 and not lines[top - 2].strip():
        top -= 1
    while top > 1 and lines[top - 2].lstrip().startswith("#"):
        top -= 1
    numbered = ((number, lines[number - 1].strip()) for number in range(top, definition.lineno))
    return tuple((number, line) for number, line in numbered if line.startswith("#"))


def _returns_value(node: ast.AST) -> bool:
    if isinstance(node, ast.Return):
        return node.value is not None
    inner = (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.FunctionDef | ast.expr))
    return any(map(_returns_value, inner))


def _import_root(path: Path) -> Path:
    """Returns the file's folder or, in a package, the folder that holds the whole package."""
    folder = path.absolute().parent
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        folder = folder.parent
    return folder


def _helpers(tree: ast.Module, folder: Path, root: Path) -> tuple[str, ...]:
    """Returns a hash of each file under the root that a module imports, directly or through others."""
    hashes: dict[Path, str] = {}
    waiting = [(tree, folder)]
    while waiting:
        for path in _imported_files(*waiting.pop(), root):
            if path not in hashes:
                text = read_text(path, MAX_FILE_BYTES)
                hashes[path] = hashlib.sha256(text.encode()).hexdigest()
                waiting.append((_parse(text, path), path.parent))
    return tuple(hashes.values())


def _imported_files(tree: ast.Module, folder: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        start = root
        if isinstance(node, ast.ImportFrom):
            start = [folder, *folder.parents][min(node.level - 1, len(folder.parents))] if node.level else root
            start = start.joinpath(*(node.module or "").split("."))
        for module in (start, *(start.joinpath(*alias.name.split(".")) for alias in node.names)):
            yield from filter(os.path.isfile, (Path(f"{module}.py"), module / "__init__.py"))
