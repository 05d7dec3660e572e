"""Rewriting the inline assembly of a preprocessed kernel, which the host's assembler must never see.

The AMD instructions in the tables here become calls into kernels/include/hipdriver/cpu/amd.h. Any other statement
becomes an error of the assembler's, so that it stops the build only if the compiler really emits it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

KEYWORD = re.compile(r"\b(?:__asm__|__asm|asm)\b")
_STRING = r'"(?:\\.|[^"\\\n])*"'
_LITERAL = rf"{_STRING}|'(?:\\.|[^'\\\n]){{1,8}}'"
_LINE_MARKER = re.compile(rf"^# (\d+) ({_STRING}).*$", re.MULTILINE)
_START = re.compile(rf"{_LITERAL}|(?P<start>{KEYWORD.pattern}(?:\s|__volatile__|__volatile|volatile|inline)*\()")
_PUNCTUATION = re.compile(rf"{_LITERAL}|[()\[\]{{}}:,]")
_OPERAND = re.compile(rf"\s*(?:\[\s*(?P<name>\w+)\s*\])?\s*(?P<constraint>{_STRING})\s*(?P<value>\(.*\))\s*", re.DOTALL)
_MARK = re.compile(r"hipdriver_assembly_(\d+)")

_AMD = "hipdriver::amd::"
_HINT = re.compile(r"s_nop|v_nop|s_setprio|s_clause|s_delay_alu|s_wait_alu|s_waitcnt_depctr|s_inst_prefetch")
_WAIT_FOR_SHARED = re.compile(r"s_waitcnt_lgkmcnt|s_wait_(loadcnt_|storecnt_)?dscnt")
_OTHER_WAIT = re.compile(r"s_waitcnt_(vm|vs|exp)cnt|s_wait_(load|store|km|exp)cnt")
_SPLIT_BARRIER = re.compile(r"s_barrier_signal\s+-1\s+s_barrier_wait\s+-1")
"""gfx12's two halves of a barrier. With other work between them, they are not emulated."""
_ENCODING = re.compile(r"_(e32|e64|dpp|e64_dpp)$")
_ARITHMETIC = {
    "v_mov_b32": ("uint32_t", "{1}"),
    "v_readfirstlane_b32": ("uint32_t", "__builtin_amdgcn_readfirstlane({1})"),
    "v_readlane_b32": ("uint32_t", "__builtin_amdgcn_readlane({1}, {2})"),
    "v_add_u32": ("uint32_t", "{1} + {2}"),
    "v_add_nc_u32": ("uint32_t", "{1} + {2}"),
    "v_add_f32": ("float", "{1} + {2}"),
    "v_sub_f32": ("float", "{1} - {2}"),
    "v_mul_f32": ("float", "{1} * {2}"),
    "v_max_f32": ("float", "fmaxf({1}, {2})"),
    "v_min_f32": ("float", "fminf({1}, {2})"),
    "v_fma_f32": ("float", "fmaf({1}, {2}, {3})"),
    "v_fmac_f32": ("float", "fmaf({1}, {2}, {0})"),
    "v_dot2_f32_f16": ("float", "__builtin_amdgcn_fdot2({1}, {2}, {3}, false)"),
    "v_dot2c_f32_f16": ("float", "__builtin_amdgcn_fdot2({1}, {2}, {0}, false)"),
}
"""The type of each instruction's operands, and its result. {0} is what the destination held."""
_DPP_CONTROLS = {
    "row_shl": 0x100,
    "row_shr": 0x110,
    "row_ror": 0x120,
    "wave_shl": 0x130 - 1,
    "wave_rol": 0x134 - 1,
    "wave_shr": 0x138 - 1,
    "wave_ror": 0x13C - 1,
    "row_mirror": 0x140,
    "row_half_mirror": 0x141,
    "row_share": 0x150,
    "row_newbcast": 0x150,
    "row_xmask": 0x160,
}
"""The control's number is this plus the amount after the colon."""
_MODIFIER = re.compile(r"\s+((?:row|wave|quad|bank|bound)_\w+)(?::(\[[^\]]*\]|\S+))?")
_INTRINSICS = {
    r"llvm\.amdgcn\.raw\.(ptr\.)?buffer\.load\.(v[248])?[ifb]+\d+": "buffer_load<decltype({call})>",
    r"llvm\.amdgcn\.raw\.(ptr\.)?buffer\.store\.(v[248])?[ifb]+\d+": "buffer_store",
    r"llvm\.amdgcn\.raw\.(ptr\.)?buffer\.atomic\.(add\.i32|fadd\.f32|fadd\.f64)": "buffer_add",
}
"""The functions of LLVM's that a kernel may declare by their assembler names."""
_TYPE_WORDS = frozenset({"int", "unsigned", "short", "long", "char", "float", "double", "const"})


class _Unknown(Exception):
    """The statement has something that the tables lack."""


@dataclass(frozen=True)
class _Operand:
    name: str | None
    constraint: str
    value: str

    @property
    def is_output(self) -> bool:
        return self.constraint.startswith(("=", "+"))


@dataclass(frozen=True)
class Translation:
    text: str
    unknown: Sequence[str]
    """Each statement that was not understood, in words and with its place."""

    def blamed_in(self, log: str) -> str:
        """Returns the statement that the assembler's log complains of, or an empty string."""
        marks = [int(number) for number in _MARK.findall(log)]
        return self.unknown[min(marks)] if marks else ""


def translate(text: str) -> Translation:
    """Returns preprocessed C++ with its assembly replaced. Every line keeps its number."""
    pieces: list[str] = []
    unknown: list[str] = []
    done = 0
    for match in _START.finditer(text):
        if not match["start"] or match.start() < done:
            continue
        start, end = match.start(), _after_closing(text, match.end())
        template, *sections = _split(_LINE_MARKER.sub("", text[match.end() : end - 1]).replace("\n", " "), ":")
        code = "".join(_string_value(each) for each in re.findall(_STRING, template))
        refusal = f'asm volatile(".error \\"hipdriver_assembly_{len(unknown)}\\"")'
        if code.startswith("llvm.") and (declaration := _declaration_before(text, start, done)):
            start, head, call = declaration
            body = _intrinsic_body(code, call)
            replacement = f"{head} {{ {body or f'{refusal}; __builtin_unreachable();'} }}"
            if not body:
                unknown.append(f"{code} at {_place(text, start)}")
        else:
            try:
                replacement = _statement(code, _operands(sections[:2]))
            except _Unknown:
                replacement = refusal
                unknown.append(f"inline assembly at {_place(text, start)}")
        later_lines = text[start:end].split("\n")[1:]
        pieces += [text[done:start], replacement]
        pieces += [f"\n{line}" if _LINE_MARKER.match(line) else "\n" for line in later_lines]
        done = end
    return Translation("".join([*pieces, text[done:]]), unknown)


# Reading C++


def _after_closing(text: str, position: int) -> int:
    """Returns the position after the bracket that closes the one just before `position`."""
    depth = 1
    for match in _PUNCTUATION.finditer(text, position):
        depth += (match[0] == "(") - (match[0] == ")")
        if depth == 0:
            return match.end()
    return len(text)


def _split(text: str, separator: str) -> list[str]:
    """Returns the parts between the separators that are outside all brackets and strings."""
    parts = []
    depth = start = 0
    for match in _PUNCTUATION.finditer(text):
        depth += (match[0] in ("(", "[", "{")) - (match[0] in (")", "]", "}"))
        if depth == 0 and match[0] == separator:
            parts.append(text[start : match.start()])
            start = match.end()
    return [*parts, text[start:]]


def _string_value(literal: str) -> str:
    return literal[1:-1].encode("latin-1", "replace").decode("unicode_escape", "replace")


def _place(text: str, position: int) -> str:
    """Returns FILE:LINE, by the preprocessor's last line marker."""
    *_, marker = _LINE_MARKER.finditer(text, 0, position)
    lines_after = text.count("\n", marker.end(), position) - 1
    return f"{marker[2][1:-1]}:{int(marker[1]) + lines_after}"


def _operands(sections: Sequence[str]) -> list[_Operand]:
    operands = []
    for written in (part for section in sections if section.strip() for part in _split(section, ",")):
        match = _OPERAND.fullmatch(written)
        if match is None:
            raise _Unknown
        operands.append(_Operand(match["name"], match["constraint"].strip('"'), match["value"]))
    return operands


# Functions that are declared by an assembler name


def _declaration_before(text: str, position: int, earliest: int) -> tuple[int, str, str] | None:
    """Returns where the function's name starts, the head of a definition to put there, and a call that repeats it."""
    nearby = max(earliest, text.rfind(";", 0, position))
    match = re.compile(r"(\w+)\s*\(([^()]*)\)\s*\Z").search(text, nearby, position)
    if match is None:
        return None
    parameters: list[str] = []
    names: list[str] = []
    for parameter in _split(" ".join(_LINE_MARKER.sub("", match[2]).split()), ","):
        declared, equals, default = parameter.partition("=")
        words = [word for word in re.findall(r"[\w:]+", declared) if word != "const"]
        if not words or words == ["void"]:
            continue
        is_named = len(words) > 1 and words[-1] not in _TYPE_WORDS
        names.append(words[-1] if is_named else f"hipdriver_{len(names)}")
        parameters.append(parameter if is_named else f"{declared} {names[-1]} {equals} {default}")
    inline = "" if re.search(r"\binline\b", text[nearby : match.start()]) else "inline"
    head = f"{inline} __attribute__((always_inline)) {match[1]}({', '.join(parameters)})"
    return match.start(), head, f"{match[1]}({', '.join(names)})"


def _intrinsic_body(name: str, call: str) -> str:
    """Returns the statement that stands in for one of LLVM's functions, or an empty string if there is none."""
    for pattern, function in _INTRINSICS.items():
        if re.fullmatch(pattern, name):
            return f"return {_AMD}{function.format(call=call)}{call[call.index('(') :]};"
    return ""


# Statements


def _statement(code: str, operands: Sequence[_Operand]) -> str:
    """Returns C++ that reads the operands into registers, carries out the instructions and writes the outputs."""
    for position, operand in enumerate(operands):
        code = code.replace(f"%[{operand.name}]", f"%{position}")
    instructions = list(_instructions(code))
    ties = {int(each.constraint): each for each in operands if each.constraint.isdecimal()}
    if not instructions:  # It only holds the optimiser back.
        moves = "".join(f"{operands[to].value} = {each.value}; " for to, each in ties.items() if to < len(operands))
        return f'do {{ {moves}asm volatile("" ::: "memory"); }} while (0)'

    numbers = [each.constraint if each.constraint.isdecimal() else position for position, each in enumerate(operands)]
    registers = [f"hipdriver_{number}" for number in numbers]
    body = [_instruction(each, registers) for each in instructions]
    reads, writes = [], []
    for position, (operand, register) in enumerate(zip(operands, registers, strict=True)):
        if operand.constraint.isdecimal():
            continue
        source = ties.get(position, operand)
        first = "UNSET" if source.constraint.startswith("=") else f"to_bits{source.value}"
        reads.append(f"uint64_t {register} = {_AMD}{first};")
        if operand.is_output:
            writes.append(f"{_AMD}assign({operand.value}, {register});")
    return f"do {{ {' '.join([*reads, *body, *writes])} }} while (0)"


def _instructions(code: str) -> Iterator[str]:
    for line in _SPLIT_BARRIER.sub("s_barrier", code).splitlines():
        if instruction := re.split(r";|//", line)[0].strip():  # To AMD's assembler, both start a comment.
            yield instruction


def _instruction(instruction: str, registers: Sequence[str]) -> str:
    name, _, rest = " ".join(instruction.split()).partition(" ")
    if _HINT.fullmatch(name):
        return ""
    if name == "s_sleep":
        return "hipdriver_yield();"
    if name == "s_barrier":
        return "hipdriver_bare_barrier();"
    if name == "s_waitcnt" and "cnt" not in rest:
        return f"__builtin_amdgcn_s_waitcnt({_number(rest, registers)});"
    if _WAIT_FOR_SHARED.fullmatch(name) or (name == "s_waitcnt" and "lgkmcnt" in rest):
        return f"{_AMD}wait(true);"
    if _OTHER_WAIT.fullmatch(name) or name == "s_waitcnt":
        return f"{_AMD}wait(false);"
    if rule := _ARITHMETIC.get(_ENCODING.sub("", name)):
        return _arithmetic(*rule, rest, registers)
    raise _Unknown


def _arithmetic(kind: str, result: str, written: str, registers: Sequence[str]) -> str:
    modifiers = dict(_MODIFIER.findall(written))
    operands = [each.strip() for each in _MODIFIER.sub("", written).split(",")]
    if len(operands) != 1 + max(map(int, re.findall(r"\{(\d)\}", result))) or not operands[0].startswith("%"):
        raise _Unknown
    destination, first, *others = (_number(each, registers) for each in operands)
    values = [f"{_AMD}from_bits<{kind}>({each})" for each in (destination, "hipdriver_first", *others)]
    is_written = f"{_AMD}dpp(hipdriver_first, {_dpp_arguments(modifiers, registers)})" if modifiers else "true"
    update = f"{destination} = {_AMD}to_bits({kind}({result.format(*values)}));"
    return f"{{ uint64_t hipdriver_first = {first}; if ({is_written}) {update} }}"


def _dpp_arguments(modifiers: dict[str, str], registers: Sequence[str]) -> str:
    masks = [_number(modifiers.pop(name, "0xf"), registers) for name in ("row_mask", "bank_mask")]
    zero_if_missing = modifiers.pop("bound_ctrl", None) is not None  # Both bound_ctrl:0 and bound_ctrl:1 turn it on.
    if len(modifiers) != 1:
        raise _Unknown
    ((name, amount),) = modifiers.items()
    if name == "quad_perm":
        lanes = [_number(each.strip(), registers) for each in amount.strip("[]").split(",")]
        control = " | ".join(f"{lane} << {2 * position}" for position, lane in enumerate(lanes))
    elif name == "row_bcast":
        control = f"0x142 + ({_number(amount, registers)} == 31)"
    elif name in _DPP_CONTROLS:
        control = f"{_DPP_CONTROLS[name]} + {_number(amount or '0', registers)}"
    else:
        raise _Unknown
    return f"{control}, {', '.join(masks)}, {int(zero_if_missing)}, __builtin_LINE()"


def _number(written: str, registers: Sequence[str]) -> str:
    """Returns C++ for the bits of an operand such as %1, 0xf or 0.5."""
    if (match := re.fullmatch(r"%c?(\d{1,2})", written)) and int(match[1]) < len(registers):
        return registers[int(match[1])]
    if re.fullmatch(r"-?(0x[0-9a-fA-F]{1,8}|0|[1-9]\d{0,9})", written):
        return f"uint32_t({written})"
    if re.fullmatch(r"-?\d+\.\d*", written):
        return f"{_AMD}to_bits({written}f)"
    raise _Unknown
