"""The host's side of a file: the code that a launcher reaches, rewritten so that a plain C++ compiler takes it.

kernels/include/hipdriver/host/launch.h says how launches and kernels are rewritten.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ..core.errors import InputError
from ..core.target import Target, cpu_target
from .declarations import Declaration
from .fp8 import fp8_text
from .outline import Outline, include_if_present, line_directive
from .signature import FP8_SPELLINGS, named_parameters
from .stand_ins import PYTORCH_NAMESPACES, lacks_pytorch
from .tokens import Token, closing, split_commas, text_at, tokenize
from .unit import Unit

_STANDARD_HEADER = re.compile(r"\w+|(ctype|errno|inttypes|pthread|stdarg|sys/time|time|unistd)\.h")
_HEADERS_OF_OUR_RUNTIME = re.compile(
    r"(torch|ATen|c10|nvtx3|pybind11)/.+|(roctracer/|rocprofiler-sdk-roctx/)?roctx\.h|nvToolsExt\.h|cuda_profiler_api\.h"
)
_LIBRARY_HEADERS = re.compile(r"(cublas|cudnn|curand|cusparse|hipblas|rocblas|miopen|nccl|rccl|thrust/).*")
"""Finding one of these would not help, since host code cannot call a library."""
_DEVICE_MEMORY = frozenset({"__device__", "__constant__"})
_OPENING_BRACKETS = (("<<", "<"), ("<", "<", "<"))
"""Formatters put spaces into `<<<`, and nvcc allows that."""
_NARROW_TYPES = ("__half", "__half2", "__nv_bfloat16", "__nv_bfloat162")
_FP8_TYPES = [name for spellings in FP8_SPELLINGS.values() for name in spellings if name.startswith("__")]


@dataclass(frozen=True)
class HostCode:
    text: str
    kernels: Sequence[Declaration]
    """Those that the launcher reaches. A kernel's position here is the number in its tag."""
    parameter_names: Sequence[Sequence[str]]
    """Of each of those kernels."""
    symbols: Sequence[str]
    """The variables of the device that the host's code names."""
    missing_includes: tuple[str, ...]
    """Those that it might help to find: neither the host's compiler nor our runtime supplies them."""


def host_reach(declarations: Sequence[Declaration], launcher: Declaration) -> dict[Declaration, Declaration]:
    """Returns each declaration that the launcher needs, in order, with what is left of it without device code."""
    types = {name for each in declarations if each.is_class for name in each.names}
    waiting_for: dict[str, list[tuple[Declaration, set[str]]]] = defaultdict(list)
    for declaration, triggers in _triggers(declarations, types):
        for name in triggers:
            waiting_for[name].append((declaration, triggers))

    kept: dict[Declaration, Declaration] = {}
    used: set[str] = set()
    found = {launcher}
    while found:
        kept |= {each: Declaration(_without_device_code(each), each.scope) for each in found}
        new_names = {name for each in found for name in kept[each].references} - used
        used |= new_names
        found = {each for name in new_names for each, triggers in waiting_for[name] if triggers <= used} - kept.keys()

    namespaces = {"std", "cuda", "hip", "::", ";", *PYTORCH_NAMESPACES, *(name for each in kept for name in each.scope)}
    for each in declarations:
        if each.starts_with("using", "namespace") and namespaces.issuperset(each.words[2:]):
            kept[each] = each
    return {each: kept[each] for each in declarations if each in kept}


def _triggers(declarations: Sequence[Declaration], types: set[str]) -> Iterator[tuple[Declaration, set[str]]]:
    """Yields each declaration with a set of names: once all of them are used, it is needed."""
    on_host = {name for each in declarations if not _is_device_function(each) for name in each.names}
    for each in declarations:
        if each.starts_with("template") or each.starts_with("extern", "template"):
            continue  # An explicit instantiation.
        for name in each.names:
            if name in on_host and _is_device_function(each):
                continue
            if name == "operator":
                yield each, each.words_before_body() & types
            else:
                yield each, {name} | (each.words_before_body() & types if each.is_specialisation else set())


def _is_device_function(declaration: Declaration) -> bool:
    words = declaration.words
    return declaration.is_function and "__device__" in words and "__host__" not in words and "constexpr" not in words


def host_code(
    outline: Outline, unit: Unit, declarations: Sequence[Declaration], launcher: Declaration, target: Target
) -> HostCode:
    reach = host_reach(declarations, launcher)
    kernels = [each for each in reach if each.is_kernel]
    symbols = ["::".join((*each.scope, name)) for each in reach if _is_symbol(each) for name in each.names]
    used = {name for each in reach.values() for name in each.references}

    lines = [include_if_present(name) for name in outline.missing_includes if _STANDARD_HEADER.fullmatch(name)]
    lines.append('#include "hipdriver/host/prelude.h"')
    if "warpSize" in used:  # Without it, both wave sizes can share one build.
        lines.append(f"constexpr int warpSize = {target.wave};")
    if lacks_pytorch(outline) or not used.isdisjoint(("torch", "c10", "TORCH_CHECK")):
        lines.append('#include "hipdriver/host/pytorch/extension.h"')
    else:
        lines += [f"namespace {name} {{}}" for name in PYTORCH_NAMESPACES if name not in used]
    lines.append(fp8_text(unit, declarations, list(reach.values()), (), cpu_target()))
    own_names = {name for each in reach for name in each.names}
    for number, name in enumerate((*_NARROW_TYPES, *sorted(used.intersection(_FP8_TYPES) - own_names))):
        lines.append(f'static const int hipdriver_spelling_{number} = hipdriver::host::spell<{name}>("{name}");')
    lines += [within(scope, "") for scope in dict.fromkeys(each.scope for each in reach)]

    for original, declaration in reach.items():
        tokens = _stub(original, kernels.index(original)) if original.is_kernel else declaration.tokens
        lines.append(within(original.scope, _with_lines(_with_plain_launches(tokens, unit), unit)))
    lines.append('#line 1 "<launcher>"')
    for number, name in enumerate(symbols):
        lines.append(
            f"static const hipdriver::host::Symbol hipdriver_symbol_{number}({number}, &{name}, sizeof {name});"
        )
    parameter_names = [named_parameters(each.parameters)[1] for each in kernels]
    not_needed = (_STANDARD_HEADER, _HEADERS_OF_OUR_RUNTIME, _LIBRARY_HEADERS)
    missing = [name for name in outline.missing_includes if not any(each.fullmatch(name) for each in not_needed)]
    return HostCode("\n".join(lines) + "\n", kernels, parameter_names, symbols, tuple(missing))


def within(scope: Sequence[str], text: str) -> str:
    """Returns the text inside these namespaces."""
    return f"namespace {'::'.join(scope)} {{\n{text}\n}}" if scope else text


def _is_symbol(declaration: Declaration) -> bool:
    words = set(declaration.words)
    is_variable = not (declaration.is_function or declaration.is_type or declaration.template is not None)
    return is_variable and bool(words & _DEVICE_MEMORY) and words.isdisjoint(("const", "constexpr", "extern"))


def _with_lines(tokens: Sequence[Token], unit: Unit) -> str:
    """Returns the tokens as text, each on the line of the user's file that it came from."""
    piece = tokens[0].first
    path, line = unit.place(piece)
    parts = [line_directive(path, line), "\n"]
    for token in tokens:
        if token.first > piece:
            parts.append("\n" * sum(text.count("\n") for text in unit.pieces[piece : token.first]))
            piece = token.first
        parts += [" " if token.spaced else "", token.text]
    return "".join(parts)


# Device code


def _without_device_code(declaration: Declaration) -> list[Token]:
    """Returns a declaration's tokens without the body of any kernel, or of any function that only the device has."""
    tokens = declaration.tokens
    if declaration.is_kernel:
        return [*tokens[: _kernel_body(declaration)], *tokenize("{}")]
    result: list[Token] = []
    position = 0
    while position < len(tokens):
        body = _device_body(tokens, position) if tokens[position].text == "__device__" else None
        if body is None:
            result.append(tokens[position])
            position += 1
        else:
            result += [*tokens[position:body], *tokenize("{ __builtin_trap(); }")]
            position = closing(tokens, body) + 1
    return result


def _kernel_body(kernel: Declaration) -> int:
    assert kernel.parameter_list is not None
    after = closing(kernel.tokens, kernel.parameter_list)
    return next(position for position in range(after, len(kernel.tokens)) if kernel.tokens[position].text == "{")


def _device_body(tokens: Sequence[Token], qualifier: int) -> int | None:
    """Returns the position of the body that a `__device__` belongs to, unless the host may need that body too."""
    start = qualifier
    while text_at(tokens, start - 1) not in ("", ";", "{", "}"):
        start -= 1
    words = {token.text for token in tokens[start:qualifier]}
    position = qualifier
    while position < len(tokens):
        text = tokens[position].text
        words.add(text)
        if text in (";", "}") or (text == "=" and "operator" not in words):
            return None
        if text in ("(", "[", "{"):
            end = closing(tokens, position)
            initialises_member = text_at(tokens, end + 1) in (",", "{") and ":" in words
            if text == "{" and not initialises_member:
                return position if "(" in words and words.isdisjoint(("__host__", "constexpr")) else None
            position = end
        position += 1
    return None


def _stub(kernel: Declaration, number: int) -> list[Token]:
    """Returns the kernel with a body that reports its launch."""
    tokens, opening = kernel.tokens, kernel.parameter_list
    assert opening is not None
    end = closing(tokens, opening)
    parameters, names = named_parameters(kernel.parameters)
    bound = tokenize("0")
    for position, token in enumerate(tokens[:opening]):
        if token.text == "__launch_bounds__" and text_at(tokens, position + 1) == "(":
            bound = [*split_commas(tokens[position + 2 : closing(tokens, position + 1)], "(")[0]]
    tag = f"hipdriver_kernel_{number}"
    return [
        *tokens[: opening + 1],
        *parameters,
        *tokens[end : _kernel_body(kernel)],
        *tokenize(f"{{ struct {tag}; hipdriver::host::launched<{tag}>("),
        *bound,
        *tokenize("".join(f", {name}" for name in names) + "); }"),
    ]


# Launches


def _with_plain_launches(tokens: Sequence[Token], unit: Unit) -> list[Token]:
    """Returns the tokens with each `kernel<<<grid, block>>>(x)` as `(configure(grid, block), kernel(x))`."""
    result = list(tokens)
    for opening in reversed(range(len(tokens))):
        bracket = next((texts for texts in _OPENING_BRACKETS if _are(result, opening, texts)), None)
        if bracket is None or text_at(result, opening - 1) == "operator":
            continue
        end = _end_of_configuration(result, opening + len(bracket))
        if end is None:
            raise InputError(f"{unit.where(tokens[opening].first)}: '<<<' is not followed by '>>>' and arguments")
        start = _start_of_kernel_name(result, opening)
        after = closing(result, end + 3) + 1
        configuration = [token._replace(first=-1) for token in result[opening + len(bracket) : end]]
        first = result[start]._replace(text="(hipdriver::host::configure(", spaced=True)
        call = [*result[start:opening], *result[end + 3 : after]]
        result[start:after] = [first, *configuration, *tokenize("),"), *call, *tokenize(")")]
    return result


def _are(tokens: Sequence[Token], start: int, texts: Collection[str]) -> bool:
    return all(text_at(tokens, start + offset) == text for offset, text in enumerate(texts))


def _end_of_configuration(tokens: Sequence[Token], position: int) -> int | None:
    """Returns the position of the `>>>` that ends a launch's configuration."""
    while position < len(tokens) and tokens[position].text != ";":
        if _are(tokens, position, (">", ">", ">", "(")):
            return position
        position = closing(tokens, position) + 1 if tokens[position].text in ("(", "[", "{") else position + 1
    return None


def _start_of_kernel_name(tokens: Sequence[Token], end: int) -> int:
    """Returns where the expression begins that names the kernel, such as `space::kernel<T>` or `table[i]`."""
    position = end - 1
    while True:
        text = tokens[position].text
        if text in (">", "]", ")"):
            position = _opening(tokens, position)
            if text == ")":
                return position
            position -= 1
        elif text_at(tokens, position - 1) not in ("::", ".", "->"):
            return position
        elif _is_part_of_name(text_at(tokens, position - 2)):
            position -= 2
        else:
            return position - 1


def _is_part_of_name(text: str) -> bool:
    return text in (">", "]") or (text.isidentifier() and text not in ("else", "return", "do"))


def _opening(tokens: Sequence[Token], position: int) -> int:
    """Returns the position of the bracket that the one at `position` closes."""
    closer = tokens[position].text
    opener = {">": "<", "]": "[", ")": "("}[closer]
    depth = 0
    while position > 0:
        text = tokens[position].text
        if text == closer:
            depth += 1
        elif text == opener:
            depth -= 1
        elif text in (")", "]"):
            position = _opening(tokens, position)
        if depth == 0:
            break
        position -= 1
    return position
