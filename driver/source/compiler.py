"""Asking the host compiler's preprocessor which branches of a file's conditions are taken.

The compiler gets a script: the file's conditions and macro definitions without its code, and a numbered marker at
each place in question. The markers that come out are the places that the preprocessor reached.
"""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from ..core.cxx import compiler_command
from ..core.errors import InputError, UnavailableError
from ..core.paths import INCLUDES
from ..core.target import Target, cpu_target

_PRELUDE = INCLUDES / "hipdriver/prelude.h"
_FLAGS = (
    *("-E", "-P", "-w", "-x", "c++", "-I", str(INCLUDES)),
    *("-std=c++17", "-nostdinc", "-fPIC", "-fno-exceptions", "-fno-rtti"),  # As the cpu device compiles kernels.
)
# Our own limits refuse runaway macros first. These, 20 s and 4 GiB, stop any that get past them.
_WITH_LIMITS = ("/bin/sh", "-c", f'ulimit -t 20 2>/dev/null; ulimit -d {4 * 2**20} 2>/dev/null; exec "$@"', "sh")
_HIPRTC_MACROS = {"__clang__": "1", "__GNUC__": "4"}
"""hiprtc is clang, which also poses as g++ 4. NVRTC defines neither macro."""

_START = "hipdriver_script_start"
_END = "hipdriver_script_end"
_MARKER = re.compile(r"^\s*hipdriver_marker_([0-9]+)\b(.*)$", re.MULTILINE)


def marker(number: int, text: str = "") -> str:
    """Returns a line for a script. If the preprocessor reaches it, the answer is `text` with its macros expanded."""
    return f"hipdriver_marker_{number} {text}"


def reached_markers(
    script: Sequence[str], target: Target, macros: Mapping[str, str], folders: Sequence[Path], *, as_host: bool
) -> dict[int, str]:
    """Preprocesses a script, and returns the answer of each marker that was reached.

    The script sees the portability headers' macros, and then `macros`. With `as_host` it also sees the host compiler's
    own, as a kernel does on the cpu device. `folders` are for a `__has_include` that a macro produces.
    """
    # The portability headers offer the same names on every back end, and only the emulator's need no vendor's files.
    emulator = target if not target.is_gpu else cpu_target(target.wave)
    flags = [*_definitions(emulator), "-imacros", str(_PRELUDE)]
    for folder in folders:
        flags += ["-idirafter", str(folder)]
    if not as_host:
        flags.append("-undef")
        if target.vendor == "amd":
            macros = {**_HIPRTC_MACROS, **macros}

    lines = [_START]
    lines += [f"#undef {name}" for name in (*emulator.macros(), *macros)]
    lines += [f"#define {name} {value}" for name, value in macros.items()]
    lines += [*script, _END]
    output = _preprocess(_command(flags), "\n".join(lines))
    return {int(number): answer.strip() for number, answer in _MARKER.findall(output)}


def portable_names(target: Target) -> frozenset[str]:
    """Returns every word of the portability headers as the cpu device compiles them, their macros included."""
    flags = [*_definitions(target), "-dD", "-include", str(_PRELUDE)]
    return frozenset(re.findall(r"\w+", _preprocess(_command(flags), _END)))


def _definitions(target: Target) -> list[str]:
    return [f"-D{name}={value}" for name, value in target.macros().items()]


def _command(flags: Sequence[str]) -> tuple[str, ...]:
    return (*compiler_command("a kernel file that has an #if"), *_FLAGS, *flags, "-")


@lru_cache(256)
def _preprocess(command: tuple[str, ...], text: str) -> str:
    """Returns the preprocessor's output.

    A malformed directive does not stop it, and is no error here: compiling the kernel reports that, with its line.
    """
    try:
        done = subprocess.run(
            [*_WITH_LIMITS, *command],
            input=text + "\n",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "LC_ALL": "C"},
            check=False,
        )
    except OSError as error:
        raise UnavailableError(f"cannot run the C++ compiler '{command[0]}': {error.strerror}") from None
    if _END in done.stdout:
        return done.stdout
    complaint = done.stderr[:1000].strip()
    gave_up_on_the_file = done.returncode == 1 and _START in done.stdout
    if gave_up_on_the_file:
        raise InputError(f"the compiler cannot read the kernel's preprocessor directives:\n{complaint}")
    raise UnavailableError(
        f"the C++ compiler '{command[0]}' crashed or does not work (status {done.returncode}) {complaint}".strip()
    )
