"""Reading PTX into functions, variables and instructions. It knows no instruction's meaning."""

import ast
import operator
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeAlias

_NAME = r"[A-Za-z_$%][\w$]*"
_STRING_OR_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_STATEMENT = re.compile(
    rf"""\s*(?:
      \.section\s[^{{]*\{{[^}}]*\}}
    | (?P<line>\.(?:version|target|address_size|file|loc)\s[^\n]*)
    | (?P<brace>[{{}}])
    | (?P<function>(?:\.\w+\s+)?\.(?:entry|func)\b(?:\.pragma[^;]*;|[^{{;])*)
    | (?P<label>{_NAME})\s*:(?!:)
    | (?P<plain>[^;]*);
    )""",
    re.VERBOSE,
)
_FUNCTION = re.compile(
    rf"\.(?P<kind>entry|func)\s*(?:\.attribute\s*\(.*?\)\)\s*)?(?:\((?P<results>[^)]*)\))?\s*(?P<name>{_NAME})\s*"
    r"(?:\((?P<parameters>[^)]*)\))?(?P<directives>.*)",
    re.DOTALL,
)
_DECLARATION = re.compile(
    r"(?P<words>(?:\.[\w:]+(?:\s*\([^)]*\)|\s+\d\w*)?\s*)+)(?P<names>[^=]*)(?:=(?P<values>.*))?", re.S
)
_DECLARED_NAME = re.compile(rf"({_NAME})\s*(?:<\s*(\d+)\s*>)?((?:\s*\[\s*\d*\s*\])*)")
_INSTRUCTION = re.compile(rf"(?:@\s*(!?)\s*({_NAME})\s+)?([a-z][\w.:]*(?:\s+\.[\w.:]+)*)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\s*(?:\{([^}]*)\}|\[([^\]{]*?)(?:,\s*\{([^}]*)\}\s*)?\]|([^,]+))\s*,?")
_CALL = re.compile(rf"(?:\(([^)]*)\)\s*,)?\s*({_NAME})\s*(?:,\s*\(([^)]*)\))?")
_TERM = re.compile(rf"(?P<name>{_NAME}(?:\.[xyzw])?)\s*(?P<offset>[+-].*)?", re.DOTALL)
_TYPE = re.compile(r"\.(pred|(?:[subf]|bf)(\d+)(x2)?)\b")
_SPACES = ("reg", "param", "local", "shared", "global", "const")
_ARITHMETIC: dict[type, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda top, bottom: int(top / bottom),
    ast.LShift: lambda value, count: value << min(count, 64),
    ast.RShift: operator.rshift,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}


class PtxError(Exception):
    """The text is not PTX."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Term(NamedTuple):
    """A name plus a number. Either may be missing."""

    name: str
    number: int | float = 0
    is_negated: bool = False


class Address(NamedTuple):
    base: Term


Operand: TypeAlias = Term | Address | list[Term]
"""A list is a vector, or the two results of `p|q`."""


@dataclass(eq=False)
class Variable:
    name: str
    space: str
    type: str
    size: int
    """In bytes. It is 0 for dynamic shared memory."""
    alignment: int
    values: str = ""
    """The initialiser, as it is written."""


@dataclass(eq=False)
class Label:
    position: int
    """Among its function's instructions."""
    targets: tuple[str, ...] = ()
    """The labels of a list of `.branchtargets`."""


@dataclass(eq=False)
class Scope:
    outer: "Scope | None"
    names: dict[str, "Variable | Label | Function"] = field(default_factory=dict)
    families: dict[str, tuple[Variable, int]] = field(default_factory=dict)
    """The registers that are declared as `%r<10>`, by their prefix and with their count."""

    def find(self, name: str) -> "Variable | Label | Function | None":
        if name not in self.names and name[-1].isdigit():
            self._declare_member(name)
        return self.names.get(name) or (self.outer.find(name) if self.outer else None)

    def _declare_member(self, name: str) -> None:
        for prefix, (first, count) in self.families.items():
            number = name.removeprefix(prefix)
            if number.isdigit() and int(number) < count:
                self.names[name] = Variable(name, first.space, first.type, first.size, first.alignment)


class Location(NamedTuple):
    file: int
    line: int
    caller: "Location | None"
    """Where the code was inlined."""


class Instruction(NamedTuple):
    opcode: str
    operands: str
    """As they are written. Only the instructions that can be reached are read further."""
    guard: Term | None
    scope: Scope
    line: int
    location: Location | None


@dataclass(eq=False)
class Function:
    name: str
    is_entry: bool
    results: list[Variable]
    parameters: list[Variable]
    directives: dict[str, list[int]]
    """Such as maxntid, each with its numbers."""
    instructions: list[Instruction] = field(default_factory=list)
    labels: set[int] = field(default_factory=set)
    """The positions that have a label."""
    is_defined: bool = False


@dataclass
class Module:
    scope: Scope = field(default_factory=lambda: Scope(None))
    files: dict[int, str] = field(default_factory=dict)
    target: str = ""


def parse(text: str) -> Module:
    """Raises PtxError."""
    reader = _Reader()
    line = 1
    try:
        for line, kind, statement in _statements(text):
            reader.read(kind, statement, line)
    except ValueError as error:
        raise PtxError(line, str(error)) from None
    if reader.scope.outer:
        raise PtxError(line, "a '}' is missing")
    if not reader.module.target:
        raise PtxError(1, "it has no .target")
    return reader.module


def _statements(text: str) -> Iterator[tuple[int, str, str]]:
    """Yields each statement's line, kind and text."""
    text = _STRING_OR_COMMENT.sub(lambda match: match[0] if match[0][0] == '"' else "\n" * match[0].count("\n"), text)
    text = text.rstrip("\0 \t\r\n")
    line = 1
    position = counted = 0
    while position < len(text):
        match = _STATEMENT.match(text, position)
        if match is None:
            raise PtxError(text.count("\n", 0, len(text) - len(text[position:].lstrip())) + 1, "a ';' is missing")
        position = match.end()
        if kind := match.lastgroup:
            line += text.count("\n", counted, match.start(kind))
            counted = match.start(kind)
            yield line, kind, match[kind]


class _Reader:
    def __init__(self) -> None:
        self.module = Module()
        self.scope = self.module.scope
        self._function = Function("", False, [], [], {})
        self._label = Label(0)
        self._location: Location | None = None
        self._locations: dict[tuple[str, ...], Location] = {}
        """The latest meaning of each file, line and column. `inlined_at` names only the nearest caller."""

    def read(self, kind: str, text: str, line: int) -> None:
        if kind == "line":
            self._read_directive(text)
        elif kind == "function":
            self._begin_function(text)
        elif kind == "brace":
            self._read_brace(text)
        elif kind == "label":
            self._label = self.scope.names[text] = Label(len(self._function.instructions))
            self._function.labels.add(self._label.position)
        elif text.startswith(".branchtargets"):
            self._label.targets = tuple(re.findall(_NAME, text)[1:])
        elif text.startswith("."):
            for variable, count in _declarations(text):
                if count:
                    self.scope.families[variable.name] = variable, count
                else:
                    self.scope.names[variable.name] = variable
        elif text:
            self._read_instruction(text, line)

    def _read_directive(self, text: str) -> None:
        directive, *words = text.replace(",", " ").split()
        if directive == ".target" and words:
            self.module.target = words[0]
        elif directive == ".address_size" and words != ["64"]:
            raise ValueError("only 64-bit addresses are supported")
        elif directive == ".file" and (match := re.search(r'(\d+)\s+"([^"]*)"', text)):
            self.module.files[int(match[1])] = match[2]
        elif directive == ".loc":
            file, line, *_ = words
            caller = self._locations.get(tuple(words[-3:])) if "inlined_at" in words else None
            self._location = self._locations[tuple(words[:3])] = Location(int(file), int(line), caller)

    def _begin_function(self, text: str) -> None:
        match = _FUNCTION.search(text)
        if match is None or self.scope.outer:
            raise ValueError("this is no function's heading")
        results, parameters = (
            [variable for part in (match[group] or "").split(",") for variable, _ in _declarations(part.strip())]
            for group in ("results", "parameters")
        )
        found = re.findall(r"\.(\w+)([\d\s,]*)", match["directives"])
        directives = {name: [int(number) for number in re.findall(r"\d+", numbers)] for name, numbers in found}
        self._function = Function(match["name"], match["kind"] == "entry", results, parameters, directives)
        self.scope.names.setdefault(match["name"], self._function)
        self._location = None

    def _read_brace(self, brace: str) -> None:
        if brace == "}":
            if self.scope.outer is None:
                raise ValueError("this '}' closes nothing")
            self.scope = self.scope.outer
            return
        self.scope = Scope(self.scope)
        if self.scope.outer is self.module.scope:
            function = self.module.scope.names[self._function.name] = self._function
            function.is_defined = True
            self.scope.names.update({variable.name: variable for variable in (*function.results, *function.parameters)})

    def _read_instruction(self, text: str, line: int) -> None:
        match = _INSTRUCTION.fullmatch(text)
        if match is None or self.scope.outer is None:
            raise ValueError(f"'{text[:40]}' is not an instruction within a function")
        negation, predicate, opcode, written = match.groups()
        guard = Term(predicate, 0, bool(negation)) if predicate else None
        instruction = Instruction("".join(opcode.split()), written.strip(), guard, self.scope, line, self._location)
        self._function.instructions.append(instruction)


def _declarations(text: str) -> Iterator[tuple[Variable, int]]:
    """Yields what a statement declares, each with the size of its family of registers, or 0."""
    match = _DECLARATION.fullmatch(text)
    words = match["words"] if match else ""
    space = next((word for word in re.findall(r"\.(\w+)", words) if word in _SPACES), None)
    kind = _TYPE.search(words)
    if not (match and space and kind):  # Such as a .pragma, or a texture.
        return
    vector = re.search(r"\.v(\d)\b", words)
    element = int(kind[2] or 8) // 8 * (2 if kind[3] else 1) * (int(vector[1]) if vector else 1)
    # After .ptr, an alignment is that of what the parameter points to.
    alignment = re.search(r"\.align\s+(\w+)", words.partition(".ptr")[0])
    values = match["values"] or ""
    for name, count, dimensions in _DECLARED_NAME.findall(match["names"]):
        size = element
        for length in re.findall(r"\[\s*(\d*)", dimensions):
            size *= int(length) if length else values.count(",") + bool(values)
        aligned_to = max(int(alignment[1], 0) if alignment else 1, element)
        yield Variable(name, space, "vector" if vector else kind[1], size, aligned_to, values), int(count or 0)


def read_operands(instruction: Instruction) -> list[Operand]:
    """Raises ValueError. A call always has three: its results, the function and its arguments."""
    if instruction.opcode.startswith("call") and (call := _CALL.match(instruction.operands)):
        return [_terms(call[1] or "", ","), read_term(call[2]), _terms(call[3] or "", ",")]
    operands: list[Operand] = []
    for vector, address, coordinates, plain in _OPERAND.findall(instruction.operands):
        if address:
            operands.append(Address(read_term(address)))
        if vector or coordinates:
            operands.append(_terms(vector or coordinates, ","))
        elif plain:
            is_pair = "|" in plain and _TERM.match(plain)
            operands.append(_terms(plain, "|") if is_pair else read_term(plain))
    return operands


def _terms(text: str, separator: str) -> list[Term]:
    return [read_term(part) for part in text.split(separator) if part.strip()]


@lru_cache(4096)
def read_term(text: str) -> Term:
    text = text.strip().replace("WARP_SZ", "32")
    if text.startswith("!"):
        return read_term(text[1:])._replace(is_negated=True)
    if match := _TERM.fullmatch(text):
        return Term(match["name"], _integer(match["offset"]) if match["offset"] else 0)
    if re.fullmatch(r"0[fF][0-9a-fA-F]{8}", text):
        return Term("", int(text[2:], 16))
    if re.fullmatch(r"0[dD][0-9a-fA-F]{16}", text):
        return Term("", struct.unpack(">d", bytes.fromhex(text[2:]))[0])
    if re.fullmatch(r"-?(\d*\.\d*|\d+(?=[eE]))([eE][+-]?\d+)?", text):
        return Term("", float(text))
    return Term("", _integer(text))


def _integer(text: str) -> int:
    """Returns the value of a constant expression, such as `+-4` or `16 * 2U`."""

    def value(node: ast.expr) -> int:
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            return node.value
        if isinstance(node, ast.UnaryOp):
            return _ARITHMETIC[type(node.op)](value(node.operand))
        if isinstance(node, ast.BinOp):
            return _ARITHMETIC[type(node.op)](value(node.left), value(node.right))
        raise KeyError(node)

    as_python = re.sub(r"\b0(?=\d)", "0o", re.sub(r"(?<=[0-9a-fA-F])U\b", "", " ".join(text.split())))
    try:
        return value(ast.parse(as_python, mode="eval").body)
    except (SyntaxError, KeyError, ArithmeticError, RecursionError):
        raise ValueError(f"'{text[:40]}' is not a number") from None
