"""Building the emulator, and kernels for it, with the host's g++ or clang++."""

import contextlib
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..core.errors import UnavailableError
from ..core.paths import INCLUDES
from ..core.plan import Program
from ..core.target import Target
from . import elf
from .arguments import translation_unit
from .cache import cached
from .diagnostics import compile_error

SHARED_SPACING = 131072  # As in emulator/interface.h.
WORKING_FOLDER = "/proc/self/cwd"
INDICES, DYNAMIC_SHARED = "threadIdx", "hipdriver_dynamic_shared"

# Runaway templates would otherwise take all the machine has. The figure is in KiB.
_WITH_MEMORY_LIMIT = ("/bin/sh", "-c", f'ulimit -d {4 * 2**20} 2>/dev/null; exec "$@"', "sh")
_KERNEL_FLAGS = (
    *("-std=c++17", "-nostdinc", "-fPIC", "-w", "-fno-exceptions", "-fno-rtti", "-fno-math-errno"),
    "-fvisibility=hidden",  # Or g++ merges the shared arrays of same-named templates across libraries.
    "-fno-strict-aliasing",
    "-fwrapv",  # An int offset must overflow as it would on a GPU, not be widened by the optimiser.
    "-fno-finite-loops",
    "-fdata-sections",
    "-gdwarf-4",
)
# Optimising would delete the very accesses that the sanitizer is there to see.
_SANITIZER_FLAGS = ("-O0", "-fno-builtin", "-fsanitize=thread,alignment")
_GCC_SANITIZER_FLAGS = ("--param=tsan-distinguish-volatile=1", "--param=tsan-instrument-func-entry-exit=0")
_CLANG_SANITIZER_OPTIONS = ("distinguish-volatile", "instrument-read-before-write", "instrument-func-entry-exit=0")

_VENDOR_LIKE = r"(?:__|amd_|atomic|cuda|CUDA|h2|hip|HIP)\w+"
_UNKNOWN_NAME = re.compile(
    rf"'({_VENDOR_LIKE})' (?:was not declared|does not name a type)"
    rf"|(?:undeclared identifier|unknown type name) '({_VENDOR_LIKE})'"
    r"|'(\w+)' (?:is not a member of|in namespace) '(?:std|cg|cooperative_groups)'"
)
_VECTOR_TYPE = re.compile(
    r"\b(typedef|using)\s([\w\s:=<>,]{0,200}?)"
    r"__attribute__\s*\(\(\s*(?:__)?ext_vector_type(?:__)?\s*(\([^;]{1,100}?\))\s*\)\)([\w\s:]{0,200});"
)


def _sized_vector(match: re.Match[str]) -> str:
    """clang's vector types count elements, and those of g++ count bytes."""
    keyword, before, length, after = match.groups()
    words = f"{before} {after}".split()
    name, element = " ".join(words).split("=", 1) if "=" in before else (words[-1], " ".join(words[:-1]))
    attribute = f"__attribute__((vector_size({' '.join(length.split())} * sizeof({element}))))"
    text = f"using {name} {attribute} = {element};" if keyword == "using" else f"typedef {element} {name} {attribute};"
    return text + "\n" * match[0].count("\n")


@dataclass(frozen=True)
class HostCompiler:
    command: tuple[str, ...]
    is_clang: bool
    major: int
    identity: str
    """Covers the version, and the processor features that -march=native turns on."""

    @property
    def version(self) -> str:
        return f"{'clang++' if self.is_clang else 'g++'} {self.major}"

    def build_emulator(self) -> Path:
        source = INCLUDES / "hipdriver/emulator/main.cpp"
        flags = ("-std=c++17", "-O2", "-w", "-fno-exceptions", "-pthread", "-rdynamic", str(source), "-ldl")

        def build() -> bytes:
            with _scratch() as folder:
                if log := self._run([*flags, "-o", f"{folder}/emulator"]):
                    raise UnavailableError(f"{self.version} cannot build the emulator:\n{log[:2000]}")
                return Path(folder, "emulator").read_bytes()

        return cached((self.identity, "emulator"), build)[1]

    def build_kernel(self, program: Program, target: Target, *, instrumented: bool) -> tuple[bytes, Path]:
        source = translation_unit(program, target, "HIPDRIVER_ENTRY")
        source = source if self.is_clang else _VECTOR_TYPE.sub(_sized_vector, source)
        flags = [*_KERNEL_FLAGS, *_native(), *self._own_flags(instrumented), "-I", str(INCLUDES)]

        def build() -> bytes:
            with _scratch() as folder:
                text, compiled, storage, library = (Path(folder, name) for name in ("k.cpp", "k.o", "tls.s", "k.so"))
                text.write_text(source, errors="replace")
                log = self._run([*flags, "-c", str(text), "-o", str(compiled)])
                if not log:
                    storage.write_text(_storage(elf.thread_locals(compiled.read_bytes())))
                    # g++ guards a shared array of a class type with a flag. Sorting puts it beyond what is watched.
                    wraps = ["-Wl,--wrap=memcpy,--wrap=memset,--sort-section=alignment"] * instrumented
                    inputs = [str(compiled), str(storage), "-lm", "-lc", "-lgcc"]
                    log = self._run(["-shared", "-nodefaultlibs", *wraps, *inputs, "-o", str(library)])
                if log:
                    raise compile_error(program, self.version, log, self._hint(program, log))
                return library.read_bytes()

        return cached((self.identity, flags, source), build)

    def _hint(self, program: Program, log: str) -> str:
        if not self.is_clang and (partial := re.search(r"\b(ext_vector_type|__bf16|__fp16)\b", program.source)):
            return f"g++ knows only a part of {partial[0]}. Try it with CXX=clang++."
        if unknown := _UNKNOWN_NAME.search(log):
            return (
                f"If '{unknown[unknown.lastindex or 0]}' is a vendor's own name, the emulator lacks it. "
                "Define it under '#ifdef HIPDRIVER_CPU', or use a GPU."
            )
        return ""

    def _own_flags(self, instrumented: bool) -> list[str]:
        if self.is_clang:
            flags = ["-gline-tables-only", "-Wno-c++11-narrowing", "-ferror-limit=5"]
            options = [word for option in _CLANG_SANITIZER_OPTIONS for word in ("-mllvm", f"-tsan-{option}")]
        else:
            flags = ["-g1", "-fno-extern-tls-init", "-fpermissive", "-Wno-narrowing", "-fmax-errors=5"]
            options = list(_GCC_SANITIZER_FLAGS)
        if not instrumented:
            return [*flags, "-O2", "-fno-plt", *["-fpeel-loops"] * (not self.is_clang)]
        # An unset local variable then holds nonsense every time, not whatever was left on the stack.
        return [*flags, *_SANITIZER_FLAGS, *options, *["-ftrivial-auto-var-init=pattern"] * (self.major >= 12)]

    def _run(self, arguments: Sequence[str]) -> str:
        """The compiler's complaint, or nothing if it succeeded."""
        done = _call([*_WITH_MEMORY_LIMIT, *self.command, *arguments])
        if done.returncode < 0 or re.search(
            r"internal compiler error|signal terminated|PLEASE submit a bug", done.stderr
        ):
            raise UnavailableError(f"{self.version} crashed (status {done.returncode}):\n{done.stderr[:1000]}".strip())
        if trouble := re.search(r"No space left on device|out of memory|Cannot allocate memory", done.stderr):
            raise UnavailableError(f"{self.version} failed: {trouble[0]}")
        return done.stderr or f"exit status {done.returncode}" if done.returncode else ""


@cache
def emulator_under_way() -> Future[Path]:
    """The emulator is built beside whatever comes before the first launch."""
    return ThreadPoolExecutor(1).submit(host_compiler().build_emulator)


@cache
def host_compiler() -> HostCompiler:
    chosen = os.environ.get("CXX") or next(filter(shutil.which, ("g++", "clang++", "c++")), None)
    if chosen is None:
        raise UnavailableError(
            "no C++ compiler was found, and the cpu device needs one: install g++ or clang++, or set CXX"
        )
    command = tuple(shlex.split(chosen))
    done = _call([*command, *_native(), "-dM", "-E", "-x", "c++", os.devnull])
    macros = dict(re.findall(r"#define (\w+) (.*)", done.stdout))
    is_clang = "__clang_major__" in macros
    major = int(macros.get("__clang_major__" if is_clang else "__GNUC__", 0))
    if done.returncode or not major:
        raise UnavailableError(
            f"the C++ compiler '{chosen}' does not work (status {done.returncode}) {done.stderr[:300]}".strip()
        )
    compiler = HostCompiler(
        command, is_clang, major, hashlib.sha256(repr((command, sorted(macros.items()))).encode()).hexdigest()
    )
    if major < (13 if is_clang else 11):
        raise UnavailableError(
            f"the C++ compiler is {compiler.version}; the cpu device needs g++ 11 or clang++ 13, or newer"
        )
    return compiler


def processor_name() -> str:
    with contextlib.suppress(OSError):
        if match := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return match[1]
    return platform.machine()


def _native() -> list[str]:
    """With AVX-512, g++ 12 stores through a masked extract, which faults on the lanes that a right kernel left out."""
    return ["-march=native", "-mno-avx512f"] if platform.machine() == "x86_64" else []


def _call(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    try:
        # With this PWD, line tables keep relative paths relative, and a cached library suits any working folder.
        environment = {**os.environ, "LC_ALL": "C", "PWD": WORKING_FOLDER}
        return subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment, check=False)
    except OSError as error:
        raise UnavailableError(f"cannot run the C++ compiler '{command[0]}': {error.strerror}") from None


def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="build-")


def _storage(symbols: Sequence[elf.Symbol]) -> str:
    """Assembly for the thread-local storage around the kernel's own: the indices first, dynamic shared memory last.

    Every `extern __shared__` array is an undefined symbol, and becomes another name for the latter.
    """
    indices = (INDICES, "blockIdx", "blockDim", "gridDim")
    aliases = [symbol.name for symbol in symbols if not symbol.is_defined and symbol.name not in indices]

    def label(name: str) -> str:
        return f".globl {name}\n.hidden {name}\n.type {name}, %tls_object\n{name}:\n"

    return (
        f'.section .tdata, "awT", %progbits\n.balign {SHARED_SPACING}\n'
        + "".join(label(name) + ".zero 12\n" for name in indices)
        + f'.section .tbss, "awT", %nobits\n.balign {SHARED_SPACING}\n'
        + "".join(map(label, [DYNAMIC_SHARED, *aliases]))
        + f'.zero {2 * SHARED_SPACING}\n.section .note.GNU-stack, "", %progbits\n'
    )
