"""Building the recorder, and launchers for it, with the host's compiler."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ...core.cache import cached
from ...core.errors import UnavailableError
from ...core.paths import INCLUDES
from ...core.plan import Program
from ..code_map import LINK_FLAG
from ..cpu.host_compiler import host_compiler
from ..diagnostics import compile_error

_FLAGS = ("-std=c++17", "-w", "-fwrapv", "-I", str(INCLUDES))
_LAUNCHER_FLAGS = ("-shared", "-fPIC", "-Wl,-z,lazy", "-g1", "-gdwarf-4", "-Wno-narrowing", LINK_FLAG)
_GCC_FLAGS = ("-fpermissive", "-fmax-errors=5", "-ftrack-macro-expansion=0", "-fsanitize-coverage=trace-cmp")
_CLANG_FLAGS = ("-ferror-limit=5", "-fsanitize-coverage=func,trace-pc,trace-cmp", "-fno-sanitize-link-runtime")
_HINT = (
    "This is the launcher's host code. It can use the vendors' runtime and PyTorch's tensors, "
    "but no library such as cuBLAS, and no arithmetic on whole tensors."
)


@cache
def build_recorder() -> Path:
    """Returns the recorder's executable."""
    compiler = host_compiler()

    def build() -> bytes:
        binary, log = _compile([*_FLAGS, "-rdynamic", str(INCLUDES / "hipdriver/host/recorder.cpp"), "-ldl"])
        if log:
            raise UnavailableError(f"{compiler.version} cannot build the process that runs launchers:\n{log[:2000]}")
        return binary

    return cached((compiler.identity, "recorder"), build)[1]


def build_launcher(program: Program) -> Path:
    """Returns a shared library of a launcher's host code. Raises CompileError."""
    compiler = host_compiler()
    flags = [*_FLAGS, *_LAUNCHER_FLAGS, *(_CLANG_FLAGS if compiler.is_clang else _GCC_FLAGS)]

    def build() -> bytes:
        with tempfile.NamedTemporaryFile("w", suffix=".cpp", errors="replace") as source:
            source.write(program.source)
            source.flush()
            binary, log = _compile([*flags, source.name])
        if log:
            raise compile_error(program, compiler.version, log, _HINT)
        return binary

    return cached((compiler.identity, flags, program.source), build)[1]


def _compile(arguments: Sequence[str]) -> tuple[bytes, str]:
    """Returns what the compiler makes, or else its log."""
    with tempfile.TemporaryDirectory(prefix="build-") as folder:
        output = Path(folder, "output")
        log = host_compiler().run([*arguments, "-o", str(output)])
        return b"" if log else output.read_bytes(), log
