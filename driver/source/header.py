"""The comment lines that say how to launch a kernel. This module reads their form; `kernel` gives them meaning."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..core.errors import InputError, did_you_mean

LAUNCH_KEYS = ("grid", "block", "shared", "repeat")
SINGLE_KEYS = ("op", "types", "layout", "algorithm", "compute", "align", "workspace")
ADDING_KEYS = ("requires", "assume", "bind", "define", "tensor-map")
KEYS = (*SINGLE_KEYS, *LAUNCH_KEYS, *ADDING_KEYS, "launch")

MAX_LINES = 200
_END_HINT = " If it is only a comment, end the header with an empty line before it."

_START = re.compile(r"^[ \t]*//+[ \t]*op[ \t]*:", re.MULTILINE | re.IGNORECASE)
_KEY = re.compile(r"([A-Za-z_][\w-]*)\s*:(?!:|//)(.*)", re.DOTALL)


class NoHeaderError(InputError):
    pass


@dataclass(frozen=True)
class Line:
    key: str
    value: str
    where: str

    def error(self, message: object) -> InputError:
        return InputError(f"{self.where}: {self.key}: {message}")

    def items(self) -> list[str]:
        """The value's parts between commas, leaving those in brackets alone."""
        parts, depth = [""], 0
        for letter in self.value:
            depth += (letter == "(") - (letter == ")")
            if letter == "," and depth == 0:
                parts.append("")
            else:
                parts[-1] += letter
        return [part.strip() for part in parts]

    def words(self) -> list[str]:
        return re.sub(r"\s*->\s*", "->", self.value).replace(",", " ").lower().split()


@dataclass
class Header:
    single: dict[str, Line] = field(default_factory=dict)
    """The launch keys here apply to every launch that does not have its own."""
    adding: list[Line] = field(default_factory=list)
    launches: list[dict[str, Line]] = field(default_factory=list)

    def all(self, key: str) -> list[Line]:
        return [line for line in self.adding if line.key == key]


def read_header(text: str, label: str, entry: str, overrides: Sequence[str]) -> Header:
    """The file's header with the --header lines applied."""
    header = _collect(list(_file_lines(text, label, entry)))
    parts = [part.strip().removeprefix("//") for lines in overrides for part in re.split(r"[;\n]", lines)]
    extra = _collect([_line(part, "--header", prose=False) for part in parts if part.strip()])
    header.single |= extra.single
    header.adding += extra.adding
    header.launches = extra.launches or header.launches
    if len(header.launches) == 1 and not extra.launches:
        header.launches[0] |= {key: line for key, line in extra.single.items() if key in LAUNCH_KEYS}
    if "op" not in header.single:
        raise NoHeaderError(
            f"{label} has no header. Begin one with a line such as '// op: gemm', "
            "or give it as --header 'op: gemm; grid: cdiv(n, 16), cdiv(m, 16); block: 16, 16'"
        )
    return header


def _file_lines(text: str, label: str, entry: str) -> Iterator[Line | None]:
    starts = [match.start() for match in _START.finditer(text)]
    if not starts:
        return
    name = re.escape(entry.split("<")[0].split("::")[-1])
    if entry and (kernel := re.search(rf"__global__[^;{{}}]{{0,300}}?\b{name}\s*\(", text)):
        starts = [start for start in starts if start < kernel.start()][-1:] or starts  # Each kernel may have its own.
    first = text.count("\n", 0, starts[0])
    lines = text.split("\n")
    above = re.match(r"\s*//\s*(requires|assume|bind|define|types|compute):", lines[first - 1]) if first else None
    if above:
        raise InputError(f"{label}:{first}: the header starts at '// op:', so move '{above[1]}' below that line")
    for number, line in enumerate(lines[first:], first + 1):
        if not line.lstrip().startswith("//"):
            break
        yield _line(line.lstrip().lstrip("/"), f"{label}:{number}", prose=True)


def _line(text: str, where: str, *, prose: bool) -> Line | None:
    text = text.strip()
    match = _KEY.fullmatch(text)
    if not match:
        if prose and re.split(r"[\s=]", text)[0] not in KEYS:
            return None
        raise InputError(f"{where}: '{text[:80]}' is not of the form 'key: value'")
    key, value = match[1].lower(), match[2].split("//")[0].strip()
    if key not in KEYS:
        hint = did_you_mean(key, KEYS) or f" The keys are {', '.join(KEYS)}."
        raise InputError(f"{where}: '{match[1]}' is not a header key.{hint}{_END_HINT * prose}")
    if not value:
        raise InputError(f"{where}: {key} has no value")
    return Line(key, value, where)


def _collect(lines: Sequence[Line | None]) -> Header:
    header = Header()
    for count, line in enumerate(filter(None, lines)):
        if count == MAX_LINES:
            raise line.error(f"a header has at most {MAX_LINES} lines")
        if line.key in ADDING_KEYS:
            header.adding.append(line)
        elif line.key == "launch":
            header.launches.append({"launch": line})
        else:
            place = header.launches[-1] if header.launches and line.key in LAUNCH_KEYS else header.single
            if line.key in place:
                raise line.error(f"it is given already, at {place[line.key].where}")
            place[line.key] = line
    return header
