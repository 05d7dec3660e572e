"""The comment lines that say how to launch a kernel. This module reads their form; `kernel` gives them meaning."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..core.errors import InputError, did_you_mean

LAUNCH_KEYS = ("grid", "block", "shared", "repeat", "signature")
SINGLE_KEYS = ("op", "types", "layout", "algorithm", "compute", "align", "workspace", "tensor-dims")
REPEATABLE_KEYS = ("requires", "assume", "bind", "define", "tensor-map")
OPERATORS_KEYS = ("activation", "scales")
"""Only some operators have these. A comment that merely starts with one is always prose."""
KEYS = (*SINGLE_KEYS, *LAUNCH_KEYS, *REPEATABLE_KEYS, "launch", *OPERATORS_KEYS)

MAX_LINES = 200
_COMMENT_HINT = " If it is only a comment, end the header with an empty line before it."

_HEADER_START = re.compile(r"^[ \t]*//+[ \t]*op[ \t]*:", re.MULTILINE | re.IGNORECASE)
_KEY_AND_VALUE = re.compile(r"([A-Za-z_][\w-]*)\s*:(?!:|//)(.*)", re.DOTALL)
_KEY_ABOVE_HEADER = re.compile(r"\s*//\s*(requires|assume|bind|define|types|compute):")
_AFTER_MISTYPED_KEY = re.compile(r"[\s=;\N{FULLWIDTH COLON}]|::(?=\s)")
"""What stands in the place of the colon when a line is mistyped."""
_PLAIN_WORD = re.compile(r"\(?[A-Za-z]+(['-][A-Za-z]+)*[).,;:]*")
_LITTLE_WORDS = frozenset(
    {"an", "are", "as", "at", "be", "by", "can", "do", "does", "each", "every", "for", "from", "has", "have", "here"}
    | {"if", "in", "is", "it", "its", "may", "must", "no", "of", "on", "one", "only", "over", "per", "should", "so"}
    | {"than", "that", "the", "this", "to", "we", "when", "which", "will", "with"}
)
"""English words that nearly every sentence has and that no header value does."""


class NoHeaderError(InputError):
    """The file has no header at all."""


class LineError(InputError):
    """A mistake in one line of a header. The message begins with the place of that line."""


@dataclass(frozen=True)
class Line:
    key: str
    value: str
    where: str
    """FILE:LINE, or `--header`."""
    is_inherited: bool = False
    """It stands above a kernel, and is applied to that kernel's launcher as far as it fits."""

    def error(self, message: object) -> LineError:
        return LineError(f"{self.where}: {self.key}: {message}")

    def items(self) -> list[str]:
        """Returns the parts of the value between the commas that are outside brackets."""
        parts = [""]
        depth = 0
        for letter in self.value:
            if letter == "(":
                depth += 1
            elif letter == ")":
                depth -= 1
            if letter == "," and depth == 0:
                parts.append("")
            else:
                parts[-1] += letter
        return [part.strip() for part in parts]

    def words(self) -> list[str]:
        """Returns the value's words in lower case. Commas separate words too, and `f16 -> f32` is one word."""
        return re.sub(r"\s*->\s*", "->", self.value).replace(",", " ").lower().split()


@dataclass
class Header:
    single: dict[str, Line] = field(default_factory=dict)
    """The keys that are given once. The launch keys here apply to every launch that does not have its own."""
    repeatable: list[Line] = field(default_factory=list)
    launches: list[dict[str, Line]] = field(default_factory=list)

    def all(self, key: str) -> list[Line]:
        """Returns the lines of a repeatable key, in order."""
        return [line for line in self.repeatable if line.key == key]


def read_header(text: str, label: str, entry: str, overrides: Sequence[str]) -> Header:
    """Returns the header of a file's text, with the `--header` lines applied. `label` names the file in messages."""
    start = _header_start(text, entry)
    header = with_overrides(Header() if start is None else header_at(text, label, _line_of(text, start)), overrides)
    if "op" not in header.single:
        raise NoHeaderError(
            f"{label} has no header. Begin one with the line '// op: OPERATOR', "
            "or give it as --header 'op: OPERATOR; grid: X, Y; block: X, Y'. A launcher needs only --op OPERATOR"
        )
    return header


def header_at(text: str, label: str, line: int) -> Header:
    """Returns the header that starts at this line of a file's text."""
    return _collect(_file_lines(text, label, line - 1))


def header_lines(text: str) -> list[int]:
    """Returns the line at which each header of a file's text starts."""
    return [_line_of(text, match.start()) for match in _HEADER_START.finditer(text)]


def with_overrides(header: Header, overrides: Sequence[str]) -> Header:
    """Returns the header with the `--header` lines applied."""
    extra = _collect(_override_lines(overrides))
    launches = extra.launches or header.launches
    if not extra.launches and len(launches) == 1:
        launches = [launches[0] | {key: line for key, line in extra.single.items() if key in LAUNCH_KEYS}]
    return Header(header.single | extra.single, header.repeatable + extra.repeatable, launches)


def tensor_dims(header: Header) -> int | None:
    """Returns the number of dimensions that the header gives the main tensor, if it does."""
    line = header.single.get("tensor-dims")
    if line and not re.fullmatch(r"[0-9]{1,2}", line.value):
        raise line.error(f"'{line.value}' is not a number of dimensions")
    return int(line.value) if line else None


def kernel_offset(text: str, entry: str) -> int | None:
    """Returns where the text declares a kernel of this name, if it plainly does."""
    name = re.escape(entry.split("<")[0].split("::")[-1])
    kernel = re.search(rf"__global__[^;{{}}]{{0,300}}?\b{name}\s*\(", text)
    return kernel.start() if kernel else None


def _line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _override_lines(overrides: Sequence[str]) -> Iterator[Line]:
    for override in overrides:
        for part in re.split(r"[;\n]", override):
            if part.strip():
                yield _line(part.strip().removeprefix("//").strip(), "--header")


def _file_lines(text: str, label: str, first: int) -> Iterator[Line]:
    lines = text.split("\n")
    if first > 0 and (above := _KEY_ABOVE_HEADER.match(lines[first - 1])):
        raise InputError(f"{label}:{first}: the header starts at '// op:', so move '{above[1]}' below that line")
    for number, line in enumerate(lines[first:], first + 1):
        if not line.lstrip().startswith("//"):
            break
        comment = line.lstrip().lstrip("/").strip()
        if not _is_prose(comment):
            yield _line(comment, f"{label}:{number}", _COMMENT_HINT)


def _header_start(text: str, entry: str) -> int | None:
    """Returns the offset of the nearest header above the named kernel, or else of the file's first header."""
    starts = [match.start() for match in _HEADER_START.finditer(text)]
    if not starts:
        return None
    kernel = kernel_offset(text, entry) if entry else None
    above = [start for start in starts if kernel is not None and start < kernel]
    return above[-1] if above else starts[0]


def _is_prose(comment: str) -> bool:
    """Returns whether a comment line inside a header is meant for people only.

    A line that starts with a key and has no colon may be prose, as `shared memory is not used` is, or a slip, as
    `shared 4 * n` is. It counts as prose only if it clearly reads as a sentence.
    """
    if _KEY_AND_VALUE.fullmatch(comment):
        return False
    first_word, *rest = _AFTER_MISTYPED_KEY.split(comment, maxsplit=1)
    if first_word not in KEYS or first_word in OPERATORS_KEYS:
        return True
    words = "".join(rest).split()
    begins_in_words = len(words) >= 2 and all(_PLAIN_WORD.fullmatch(word) for word in words[:2])
    has_colon_substitute = not comment[len(first_word) :][:1].isspace()
    states_condition = first_word == "requires" and bool(re.search(r"[<>=%]", comment))
    if not begins_in_words or has_colon_substitute or states_condition:
        return False
    has_little_word = len(words) >= 3 and any(word.strip("().,;:").lower() in _LITTLE_WORDS for word in words)
    return has_little_word or comment.endswith(".")


def _line(text: str, where: str, hint: str = "") -> Line:
    match = _KEY_AND_VALUE.fullmatch(text)
    if not match:
        raise InputError(f"{where}: '{text[:80]}' is not of the form 'key: value'.{hint}")
    key = match[1].lower()
    value = match[2].split("//")[0].strip()
    if key not in KEYS:
        suggestion = did_you_mean(key, KEYS) or f" The keys are {', '.join(KEYS)}."
        raise InputError(f"{where}: '{match[1]}' is not a header key.{suggestion}{hint}")
    if not value:
        raise InputError(f"{where}: {key} has no value")
    return Line(key, value, where)


def _collect(lines: Iterable[Line]) -> Header:
    header = Header()
    for count, line in enumerate(lines):
        if count == MAX_LINES:
            raise line.error(f"a header has at most {MAX_LINES} lines")
        if line.key in REPEATABLE_KEYS:
            header.repeatable.append(line)
        elif line.key == "launch":
            header.launches.append({"launch": line})
        else:
            belongs_to_launch = bool(header.launches) and line.key in LAUNCH_KEYS
            given = header.launches[-1] if belongs_to_launch else header.single
            if line.key in given:
                raise line.error(f"it is given already, at {given[line.key].where}")
            given[line.key] = line
    return header
