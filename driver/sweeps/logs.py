"""Finding other tools' commands and YAML lines among other text. Nothing here is ever given to a shell."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from ..core.errors import InputError
from ..core.request import Foreign, Request
from ..core.text import MAX_LINE
from . import hipblaslt, miopen, rocblas
from .found import Found, Ignored, Item

MAX_COMMAND = 2**14

_Reader = Callable[[Sequence[str]], Sequence[Request | Ignored]]
_TOOLS: dict[str, _Reader] = {
    "MIOpenDriver": miopen.from_words,
    "rocblas-bench": rocblas.from_words,
    "hipblaslt-bench": hipblaslt.from_words,
}
_PROGRAM = re.compile(r"(MIOpenDriver|rocblas-bench|hipblaslt-bench)(-extop-[\w-]{1,40})?(?:\.exe)?[\"']?(?=[\s,`]|$)")
_BARE = re.compile(
    r"\s*(?:[0-9]{1,18} +)?(?:[$#] *)?((?:gemm|softmax|getitem|conv|pool|bnorm|activ|lrn|reduce)\w*(?:\s+-\S.*|\s*))$"
)
_YAML = re.compile(r"\{.{0,2000}?\b(rocblas_function|function)['\"]?\s*:")
_END = re.compile(r"[|;&<>`]|\s[0-9]>|\s#|\s\$\(")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,30}[A-Za-z]")
# A bare number before MIOpen's own prefix is a process id, unless it is set to the right as `uniq -c` does.
_COUNT = re.compile(r" +([0-9]{1,18}) |([0-9]{1,18}) +(?=[0-9]+ +MIOpen[(:]|(?!MIOpen[(:])[^0-9 ])")


def read_log(lines: Iterable[str]) -> Iterator[tuple[int, Item]]:
    for number, line in _joined(lines):
        if "\x1b" in line:
            line = _COLOUR.sub("", line)
        counted = _COUNT.match(line)
        factor = int(counted[1] or counted[2]) if counted else 1
        for tool, text in _commands(line):
            for item in _read(tool, text):
                yield number, item.times(factor) if isinstance(item, Found) else item


def _joined(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Lines that end in a backslash go on in the next. Each has the number of its first."""
    parts: list[str] = []
    first = size = 0
    for number, line in enumerate(lines, 1):
        line = line.rstrip()
        first, size = (first, size + len(line)) if parts else (number, len(line))
        parts.append(re.sub(r"^\s*[#>] ", " ", line) if parts else line)
        if line.endswith("\\") and size < MAX_LINE:
            parts[-1] = parts[-1][:-1] + " "
        else:
            yield first, "".join(parts)
            parts = []
    if parts:
        yield first, "".join(parts)


def _commands(line: str) -> Iterator[tuple[str, str]]:
    """Each tool that the line runs, with the text of its arguments."""
    if "function" in line and (match := _YAML.search(line, 0, 2 * MAX_COMMAND)):
        yield match[1], line[match.start() :]
        return
    matches = list(_PROGRAM.finditer(line))
    for match, after in zip(matches, [*matches[1:], None], strict=False):
        text = line[match.end() : after.start() if after else None]
        yield "".join(match.groups("")), _END.split(text, maxsplit=1)[0]
    if not matches and (match := _BARE.match(line)) and ("-" in line or "fp16" in line):
        yield "MIOpenDriver", _END.split(match[1], maxsplit=1)[0]


@lru_cache(2**14)
def _read(tool: str, text: str) -> Sequence[Item]:
    """Real logs repeat a few lines very many times."""
    try:
        if len(text) > MAX_COMMAND:
            raise InputError(f"the command is longer than the limit of {MAX_COMMAND:,} characters")
        if tool.endswith("function"):
            results, line = _from_yaml(text), f"- {text}"
        elif tool in _TOOLS:
            words = _words(text)
            results, line = _TOOLS[tool](words), " ".join([tool, *words])
        else:
            return [Ignored(tool)]
        return [each if isinstance(each, Ignored) else Found.of(_with_repro(each, line)) for each in results]
    except InputError as error:
        return [InputError(str(error))]


def _words(text: str) -> list[str]:
    """Quotes are dropped, and so are unexpanded variables at the end, such as ${OPTIONS}."""
    words = [word.strip("\"'[]),") for word in text.split()]
    while words and (words[-1].startswith("$") or not words[-1]):
        words.pop()
    return [word for word in words if word] if not words or not words[0] else words


def _from_yaml(text: str) -> Sequence[Request | Ignored]:
    import yaml

    if sum(map(text.count, "{[")) > 20 or "}" not in text:
        raise InputError("a YAML entry must be one flat mapping, on one line")
    try:
        values = yaml.load(text[: text.rindex("}") + 1], getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"the YAML cannot be read: {getattr(error, 'problem', None) or error}") from None
    if not isinstance(values, dict):
        raise InputError("a YAML entry must be one flat mapping, on one line")
    function = str(values.get("rocblas_function") or values.get("function"))
    is_rocblas = "rocblas_function" in values or "gemm" in function
    if not is_rocblas and function != "matmul":
        return []
    if nested := next((key for key, value in values.items() if not isinstance(value, str)), None):
        raise InputError(f"{nested} has several values; write one entry for each")
    return (rocblas if is_rocblas else hipblaslt).from_mapping(values)


def _with_repro(request: Request, line: str) -> Request:
    if not issubclass(request.operator, Foreign):
        return request
    return replace(request, repro=f"echo {shlex.quote(line)} | hipdriver sweep -")
