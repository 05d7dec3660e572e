"""From the name that a demangler gives an instance of a kernel to one that a compiler takes."""

import re


def instance_name(function: str, *, with_type: bool) -> str | None:
    """Returns a kernel's instance as a device's compiler can be given it, from a demangler's spelling on the host.

    `with_type` picks it from among overloads. Returns None if it has no name that can be written, as with a lambda.
    """
    while (start := function.find("&(")) >= 0:  # The address of a function, with its whole signature.
        end = _closing_bracket(function, start + 1)
        name, _ = _split_parameters(function[start + 2 : end])
        function = f"{function[: start + 1]}{_last_word(name)}{function[end + 1 :]}"
    if "{" in function or ")::" in function:
        return None
    # The portability headers make int64_t a long long.
    function = re.sub(r"(?<!unsigned )(?<!long )\blong\b(?! long| double)", "long long", function)
    name, parameters = _split_parameters(function.replace(" >", ">"))
    return f"*static_cast<void (*){parameters}>({name})" if with_type else name


def _closing_bracket(text: str, opening: int) -> int:
    depth = 0
    for position in range(opening, len(text)):
        depth += {"(": 1, ")": -1}.get(text[position], 0)
        if depth == 0:
            break
    return position


def _split_parameters(function: str) -> tuple[str, str]:
    """Returns a function's name, and its parameters with their brackets. One with C linkage has none."""
    openings = (at for at, letter in enumerate(function) if letter == "(")
    start = next((at for at in openings if _closing_bracket(function, at) == len(function) - 1), len(function))
    return function[:start], function[start:]


def _last_word(text: str) -> str:
    """Returns what follows the last space that is outside all template brackets."""
    depth = 0
    for position in reversed(range(len(text))):
        depth += {">": 1, "<": -1}.get(text[position], 0)
        if depth == 0 and text[position] == " ":
            return text[position + 1 :]
    return text
