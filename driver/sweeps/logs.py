"""Finding other tools' commands and YAML entries among other text. Nothing here is ever given to a shell."""

import itertools
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..core.errors import InputError
from ..core.not_run import NotRun
from ..core.request import Request
from ..core.text import MAX_LINE
from . import hipblaslt, rocblas, yaml_entries
from .found import Command, DistinctLines, Found, Ignored, Item, Occurrence, with_calls_times
from .miopen import logged as miopen

MAX_COMMAND = 2**14

_MIOPEN_LOGGER = "MIOpen: Command [] MIOpenDriver"
"""In the place of a tool's name, for a line that starts as those of MIOpen's own logger do."""
_READERS: dict[str, Callable[[Sequence[str]], Sequence[Command]]] = {
    "MIOpenDriver": miopen.from_words,
    _MIOPEN_LOGGER: partial(miopen.from_words, is_logged=True),
    "rocblas-bench": rocblas.from_words,
    "hipblaslt-bench": hipblaslt.from_words,
}
_YAML = "YAML"
"""In the place of a tool's name, for a YAML entry."""

_PROGRAM = re.compile(r"(MIOpenDriver|rocblas-bench|hipblaslt-bench)(-extop-[\w-]{1,40})?(?:\.exe)?[\"']?(?=[\s,`]|$)")
_MIOPEN_WITHOUT_PROGRAM = re.compile(
    r"\s*(?:[0-9]{1,18} +)?(?:[$#] *)?"
    r"((?:gemm|softmax|getitem|conv|pool|bnorm|activ|lrn|reduce|(?:add|t5)?layernorm|groupnorm|rope)\w*"
    r"(?:\s+-\S.*|\s*))$"
)
_YAML_ENTRY = re.compile(r"\{.{0,2000}?\b(?:rocblas_function|function)['\"]?\s*:")
_PART_OF_YAML_ENTRY = re.compile(r"\s*(?:- +)?['\"]?(?:rocblas_function['\"]?\s*:|function['\"]?\s*:.*(?:gemm|matmul))")
_ROCBLAS_TRACE = re.compile(r"(?:^|\s)rocblas_\w{1,60},\S")
_HIPBLASLT_TRACE = re.compile(r"\[HIPBLASLT\]\[[0-9]+\]\[Trace\]\[\w*matmul\]")
_END_OF_COMMAND = re.compile(r"[|;&<>`]|\s[0-9]>|\s#|\s\$\(")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,30}[A-Za-z]")
# A bare number before MIOpen's own prefix is a process id, unless it is set to the right as `uniq -c` does.
_UNIQ_COUNT = re.compile(r" +([0-9]{1,18}) |([0-9]{1,18}) +(?=[0-9]+ +MIOpen[(:]|(?!MIOpen[(:])[^0-9 ])")


def read_log(lines: Iterable[str], label: str = "") -> Iterator[Occurrence]:
    """Reads all the lines, and returns an iterator over what their different commands ask for."""
    entries, lines = _yaml_document(lines)
    distinct: DistinctLines[tuple[str, str]] = DistinctLines(label)
    for number, line in _joined(lines):
        if "\x1b" in line:
            line = _COLOUR.sub("", line)
        counted = _UNIQ_COUNT.match(line)
        calls = int(counted[1] or counted[2]) if counted else 1
        for text in entries.get(number, ()):
            distinct.add((_YAML, text), number)
        for tool, text in _commands(line):
            is_read_already = tool == _YAML and entries
            if not is_read_already:
                distinct.add((tool, text), number, calls)
    return (
        Occurrence(repeats.first_line, with_calls_times(item, repeats.calls), repeats.lines)
        for (tool, text), repeats in distinct.repeats.items()
        for item in _read_command(tool, text)
    )


def _yaml_document(lines: Iterable[str]) -> tuple[dict[int, list[str]], Iterable[str]]:
    """Returns the entries by line number if the lines are a YAML document, and the lines to read again."""
    rest = iter(lines)
    start = []
    size = 0
    for line in rest:
        start.append(line)
        size += len(line)
        if size > yaml_entries.MAX_DOCUMENT:
            return {}, itertools.chain(start, rest)
    entries = defaultdict(list)
    for entry in yaml_entries.entries_in_document(start):
        entries[entry.line].append(entry.text)
    return entries, start


def _joined(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yields each line with its number. One that ends in a backslash is joined to the next."""
    parts: list[str] = []
    first_number = 0
    size = 0
    for number, line in enumerate(lines, 1):
        line = line.rstrip()
        if parts:
            line = re.sub(r"^\s*[#>] ", " ", line)  # A comment goes on, or the shell has shown its second prompt.
        else:
            first_number = number
            size = 0
        size += len(line)
        if line.endswith("\\") and size < MAX_LINE:
            parts.append(line[:-1] + " ")
        else:
            yield first_number, "".join([*parts, line])
            parts = []
    if parts:
        yield first_number, "".join(parts)


def _commands(line: str) -> Iterator[tuple[str, str]]:
    """Yields each tool that the line runs, with the text of its arguments."""
    if "function" in line:
        if match := _YAML_ENTRY.search(line, 0, 2 * MAX_COMMAND):
            yield _YAML, line[match.start() :]
            return
        if _PART_OF_YAML_ENTRY.match(line):
            yield _YAML, line
            return
    programs = list(_PROGRAM.finditer(line))
    for program, following in itertools.zip_longest(programs, programs[1:]):
        end = following.start() if following else len(line)
        tool = "".join(program.groups(""))
        if tool == "MIOpenDriver" and "Command [" in line[: program.start()]:
            tool = _MIOPEN_LOGGER
        yield tool, _up_to_end_of_command(line[program.end() : end])
    if programs:
        return
    if (match := _MIOPEN_WITHOUT_PROGRAM.match(line)) and ("-" in line or "fp16" in line):
        yield "MIOpenDriver", _up_to_end_of_command(match[1])
    elif "rocblas_" in line and _ROCBLAS_TRACE.search(line):
        yield "rocBLAS trace", ""
    elif "[Trace]" in line and _HIPBLASLT_TRACE.search(line):
        yield "hipBLASLt trace", ""


def _up_to_end_of_command(text: str) -> str:
    return _END_OF_COMMAND.split(text, maxsplit=1)[0]


def _read_command(tool: str, text: str) -> Sequence[Item]:
    try:
        if len(text) > MAX_COMMAND:
            raise InputError(f"the command is longer than the limit of {MAX_COMMAND:,} characters")
        if tool == _YAML:
            commands = yaml_entries.from_line(text)
            line = f"- {text}"
        elif tool in _READERS:
            words = _words(text)
            commands = _READERS[tool](words)
            line = " ".join([tool.split()[-1], *words])
        else:
            return [Ignored(tool)]
        return [_item(command, line) for command in commands]
    except InputError as error:
        return [InputError(str(error))]


def _words(text: str) -> list[str]:
    """Returns the arguments without quotes, and without unexpanded variables at the end, such as ${OPTIONS}."""
    words = [word.strip("\"'[]),") for word in text.split()]
    while words and (words[-1].startswith("$") or not words[-1]):
        words.pop()
    is_from_list = bool(words) and not words[0]  # As Python prints one: ['rocblas-bench', '-f', 'gemm'].
    return [word for word in words if word] if is_from_list else words


def _item(command: Command, line: str) -> Item:
    if isinstance(command, Request):
        return Found.of(command)
    if isinstance(command, NotRun):
        return replace(command, repro=f"echo {shlex.quote(line)} | hipdriver sweep -")
    return command
