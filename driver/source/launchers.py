"""Finding the host function that FILE or FILE:NAME stands for, if it stands for one, and that function's header."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from ..core.kernel_file import KernelFile
from ..core.paths import INCLUDES
from ..core.target import cpu_target
from ..core.text import read_text
from .code import Parsed, parse
from .declarations import Declaration, launching_functions
from .files import MAX_FILE_BYTES
from .header import (
    LAUNCH_KEYS,
    Header,
    NoHeaderError,
    header_at,
    header_lines,
    kernel_offset,
    read_header,
    with_overrides,
)
from .host_code import host_reach
from .names import alternatives
from .outline import Setting, read_outline

_TAKES_MEMORY = frozenset({"*", "[", "Tensor"})


class Launcher(NamedTuple):
    name: str
    """With its namespaces, and with any template arguments that the user gave."""
    header: Header


def find_launcher(file: KernelFile) -> Launcher | None:
    """Returns None if the file, or the NAME in it, is a kernel that its header launches."""
    if file.builtin or file.is_code_object:
        return None
    text = read_text(file.path, MAX_FILE_BYTES)
    if file.entry and kernel_offset(text, file.entry) is not None:
        return None
    try:
        first_header = read_header(text, str(file.path), "", file.header)
    except NoHeaderError:
        if not file.entry:
            raise
        first_header = with_overrides(Header(), file.header)
    if not file.entry and (first_header.single.keys() & {"grid", "block"} or first_header.launches):
        return None

    name, bracket, template_arguments = file.entry.partition("<")
    for wave in (64, 32):  # The function may be for one vendor only.
        parsed = _parse_for_host(file, first_header, wave)
        if function := parsed and choose_launcher(parsed, name.strip(), file):
            header = with_overrides(_header_of(function, parsed, file), file.header)
            _check_header(header, file, function)
            return Launcher(function.qualified_name + bracket + template_arguments, header)
    return None


def _parse_for_host(file: KernelFile, header: Header, wave: int) -> Parsed | None:
    """Returns None for a file that cannot be read. Reading it as a kernel then says why."""
    macros = tuple((name, values[0] or "1") for name, values in alternatives(header).items())
    setting = Setting(cpu_target(wave), (*file.include_dirs, INCLUDES), macros, for_host=True)
    try:
        return parse(read_outline(file.path, setting))
    except InputError:
        return None


def choose_launcher(parsed: Parsed, name: str, file: KernelFile) -> Declaration | None:
    """Returns the host function of this name or, with no name, the file's only launcher."""
    if not name:
        launchers = _outermost_launchers(parsed, file.path)
        if len(launchers) > 1:
            names = [each.qualified_name for each in launchers]
            raise InputError(
                f"{file.path} has several launchers: {', '.join(names)}. Choose one as {file.path}:{names[0]}"
            )
        return next(iter(launchers), None)

    matches = [each for each in parsed.declarations if each.is_definition and each.is_called(name)]
    if any(each.is_kernel for each in matches):
        return None
    functions = [each for each in matches if each.is_host_function and not each.is_specialisation]
    if len(functions) > 1:
        raise InputError(
            f"{file.path} has {len(functions)} functions named '{name}'; "
            "call the one you mean from a launcher of your own"
        )
    return next(iter(functions), None)


def _outermost_launchers(parsed: Parsed, path: Path) -> list[Declaration]:
    """Returns the functions of the file itself that take memory and launch, and that no other such function calls."""
    launchers = [
        each
        for each in launching_functions(parsed.declarations)
        if each.words_in_required_parameters() & _TAKES_MEMORY
        if each.names[0] != "main" and not each.is_specialisation and parsed.unit.place(each.tokens[0].first)[0] == path
    ]
    called = {name for each in launchers for name in each.references - set(each.names)}
    return [each for each in launchers if each.names[0] not in called]


def _header_of(function: Declaration, parsed: Parsed, file: KernelFile) -> Header:
    """Returns the header above the function, or else that of the kernel that it launches, or else an empty one."""
    kernels = [each for each in parsed.declarations if each.is_kernel]
    own = _nearest_header(function, parsed)
    if own and not any(_nearest_header(kernel, parsed) == own for kernel in kernels if _precedes(kernel, function)):
        return _read(*own)

    launched = [each for each in host_reach(parsed.declarations, function) if each.is_kernel]
    places = dict.fromkeys(filter(None, (_nearest_header(kernel, parsed) for kernel in launched)))
    headers = [_read(*place) for place in places]
    if len({header.single["op"].value.lower() for header in headers}) > 1:
        wanted = with_overrides(Header(), file.header).single.get("op")
        headers = [header for header in headers if wanted and header.single["op"].value == wanted.value]
    if not headers:
        return Header()
    single = {key: line for key, line in headers[0].single.items() if key not in LAUNCH_KEYS}
    repeatable = [line for line in headers[0].repeatable if line.key != "tensor-map"]
    return Header(
        {key: replace(line, is_inherited=True) for key, line in single.items()},
        [replace(line, is_inherited=True) for line in repeatable],
    )


def _precedes(first: Declaration, second: Declaration) -> bool:
    return first.tokens[0].first < second.tokens[0].first


def _nearest_header(declaration: Declaration, parsed: Parsed) -> tuple[Path, int] | None:
    """Returns the file and the line of the last header above a declaration."""
    path, line = parsed.unit.place(declaration.tokens[0].first)
    above = [start for start in header_lines(read_text(path, MAX_FILE_BYTES)) if start < line]
    return (path, above[-1]) if above else None


def _read(path: Path, line: int) -> Header:
    return header_at(read_text(path, MAX_FILE_BYTES), str(path), line)


def _check_header(header: Header, file: KernelFile, function: Declaration) -> None:
    if "op" not in header.single:
        raise NoHeaderError(f"{file} has no header. Name its operator with --op, or with the line '// op: OPERATOR'")
    lines = [header.single[key] for key in LAUNCH_KEYS if key in header.single]
    lines += [launch["launch"] for launch in header.launches] + header.all("tensor-map")
    if lines:
        raise lines[0].error(f"{function.qualified_name} is a host function, which launches its kernels itself")
