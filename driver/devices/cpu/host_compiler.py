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
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from pathlib import Path

from ...core.cache import cached
from ...core.cxx import compiler_command
from ...core.errors import CompileError, NotEmulatedError, UnavailableError
from ...core.paths import INCLUDES
from ...core.plan import Program
from ...core.target import Target
from .. import elf
from ..arguments import translation_unit
from ..code_map import LINK_FLAG
from . import assembly, dialect, padding
from .refusals import refusal
from .storage import storage_assembly

WORKING_FOLDER = "/proc/self/cwd"

_OLDEST_GCC = 11
_OLDEST_CLANG = 13
_GCC_WITH_BF16 = 13
_CLANG_WITH_BF16 = 17
_MEMORY_LIMIT_KIB = 4 * 2**20
"""Runaway templates would otherwise take all that the machine has."""
_WITH_MEMORY_LIMIT = ("/bin/sh", "-c", f'ulimit -d {_MEMORY_LIMIT_KIB} 2>/dev/null; exec "$@"', "sh")
_ANALYSIS_LIMIT = ("/bin/sh", "-c", 'ulimit -t 5 2>/dev/null; ulimit -c 0; exec "$@"', "sh")
"""Looking for an unset variable only adds a hint, so it gets five seconds of processor time."""
_MAX_LOG_CHARACTERS = 2000

_KERNEL_FLAGS = (
    "-std=c++17",
    "-nostdinc",
    "-fPIC",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-math-errno",
    "-fvisibility=hidden",  # Or g++ merges the shared arrays of same-named templates across libraries.
    "-fno-strict-aliasing",
    "-fwrapv",  # An int offset must overflow as it would on a GPU, not be widened by the optimiser.
    "-fno-finite-loops",
    "-fdata-sections",
    "-gdwarf-4",
)
_GCC_FLAGS = ("-g1", "-fno-extern-tls-init", "-fpermissive", "-Wno-narrowing", "-fmax-errors=5")
_CLANG_FLAGS = ("-gline-tables-only", "-Wno-c++11-narrowing", "-ferror-limit=5")
# Optimising would delete the very accesses that the sanitizer is there to see.
_SANITIZER_FLAGS = ("-O0", "-fno-builtin", "-fsanitize=thread,alignment")
_CLANG_ZERO_FLAG = "-enable-trivial-auto-var-init-zero-knowing-it-will-be-removed-from-clang"
"""Before version 16, clang fills variables with zeros only if it is given this too."""

# The rest of these patterns read the compiler's messages, which LC_ALL=C keeps in English.
_QUOTED_SOURCE = re.compile(r"^ *\d* \|.*$|^.*\n[ ~]*\^[ ~]*$", re.MULTILINE)
_CRASH = re.compile(r"internal compiler error|signal terminated|terminated with signal|PLEASE submit a bug")
_OUT_OF_RESOURCES = re.compile(
    "No space left on device|Disk quota exceeded|File too large|Input/output error|Too many open files"
    "|out of memory|memory exhausted|Cannot allocate memory|Resource temporarily unavailable"
)
_ERROR_IN_SOURCE = re.compile(
    r":\d+: (?:fatal )?[eE]rror"
    r"|undefined (?:reference|hidden symbol|symbol)|multiple definition|duplicate symbol|relocation|mismatches"
    r"|hipdriver_assembly_"
)
_UNSET_VARIABLE = re.compile(
    r"^(?P<line>.+?:\d+):\d+: warning: (?:use of uninitialized value|variable) '\*?(?P<name>\w+)", re.MULTILINE
)
_AMD_NAME = re.compile(r"amdgcn|__amdgpu")
_REFUSED = b"refused\n"
_NOT_EMULATED = b"not emulated\n"
"""The cache keeps the compiler's log, or what the emulator cannot run, after one of these. No library starts so."""


class Build(Enum):
    """The ways in which a kernel is built."""

    OPTIMISED = auto()
    STRIPPED = auto()
    """Optimised, and without whatever its entries do not use. It is only measured, never run."""
    INSTRUMENTED = auto()
    """Reports every memory access, basic block and comparison. An unset local always holds the same nonsense."""
    ZEROED_LOCALS = auto()
    """Instrumented, but an unset local variable holds zero."""
    TRACED = auto()
    """Instrumented, and also reports every call."""

    @property
    def is_instrumented(self) -> bool:
        return self not in (Build.OPTIMISED, Build.STRIPPED)


@dataclass(frozen=True)
class HostCompiler:
    command: tuple[str, ...]
    is_clang: bool
    major: int
    identity: str
    """A hash of the command, the version, and the processor features that -march=native turns on."""
    missing_types: frozenset[str] = frozenset()
    """Those of _Float16, __fp16 and __bf16 that it cannot calculate with."""

    @property
    def version(self) -> str:
        return f"{'clang++' if self.is_clang else 'g++'} {self.major}"

    @property
    def can_fill_locals(self) -> bool:
        """Whether the compiler has -ftrivial-auto-var-init, which came with g++ 12."""
        return self.major >= 12

    def build_emulator(self) -> Path:
        """Returns the emulator's executable."""
        source = INCLUDES / "hipdriver/emulator/main.cpp"
        flags = ("-std=c++17", "-O2", "-w", "-fno-exceptions", "-pthread", "-rdynamic", str(source), "-ldl")

        def build() -> bytes:
            with _scratch_folder() as folder:
                executable = folder / "emulator"
                if log := self.run([*flags, "-o", str(executable)]):
                    raise UnavailableError(f"{self.version} cannot build the emulator:\n{log[:_MAX_LOG_CHARACTERS]}")
                return executable.read_bytes()

        _, path = cached((self.identity, "emulator"), build)
        return path

    def build_kernel(self, program: Program, target: Target, build: Build) -> tuple[bytes, Path]:
        """Returns a shared library's bytes and its file. What g++ refuses goes to clang++, unless CXX has chosen.

        Raises NotEmulatedError if the kernel needs what only a GPU has, and CompileError if it is at fault.
        """
        try:
            return self._build_alone(program, target, build)
        except CompileError as first_error:
            clang = self._second_choice()
            if clang is None:
                raise
            try:
                return clang._build_alone(program, target, build)
            except UnavailableError:
                raise first_error from None
            except CompileError as error:
                is_more_telling = isinstance(error, NotEmulatedError) or dialect.CLANG_ONLY.search(program.source)
                if is_more_telling and not isinstance(first_error, NotEmulatedError):
                    raise error from None
                raise first_error from None

    def build_translation(self, source: str, label: str) -> tuple[bytes, Path]:
        """Returns the library, as bytes and as a file, for C++ that was translated from PTX."""
        flags = [*self._common_flags(), "-w", "-g0", "-O2", "-fno-plt", "-ffp-contract=off", "-fno-trapping-math"]

        def compile_and_link() -> bytes:
            with _scratch_folder() as folder:
                text, library = folder / "k.cpp", folder / "k.so"
                text.write_text(source)
                inputs = [*_link_flags(Build.OPTIMISED), str(text), "-lm", "-lc", "-lgcc"]
                if log := self.run([*flags, *inputs, "-o", str(library)]):
                    error = next((line for line in log.splitlines() if "error" in line), log)
                    raise NotEmulatedError.of(f"the PTX of {label}: {error.partition('error: ')[2] or error}")
                return library.read_bytes()

        return cached((self.identity, flags, source), compile_and_link)

    def _second_choice(self) -> "HostCompiler | None":
        return None if self.is_clang or os.environ.get("CXX") else _installed_clang()

    def _build_alone(self, program: Program, target: Target, build: Build) -> tuple[bytes, Path]:
        source = self._source(program, target)
        flags = [*self._common_flags(), "-w", *self._build_flags(build)]

        def compile_and_link() -> bytes:
            with _scratch_folder() as folder:
                text, compiled, storage, library = (folder / name for name in ("k.cpp", "k.o", "tls.s", "k.so"))
                translation = self._write(source, text, flags)
                if log := self._compile(text, compiled, flags, build):
                    statement = translation.blamed_in(log)
                    return _NOT_EMULATED + statement.encode() if statement else _REFUSED + log.encode()
                storage.write_text(storage_assembly(elf.thread_locals(compiled.read_bytes())))
                inputs = [str(compiled), str(storage), "-lm", "-lc", "-lgcc"]
                if log := self.run([*_link_flags(build), *inputs, "-o", str(library)]):
                    return _REFUSED + log.encode()
                return library.read_bytes()

        built, path = cached((self.identity, flags, source), compile_and_link)
        if built.startswith(_NOT_EMULATED):
            raise NotEmulatedError.of(built.removeprefix(_NOT_EMULATED).decode())
        if built.startswith(_REFUSED):
            log = built.removeprefix(_REFUSED).decode()
            raise refusal(program, self.version, log, clang_was_tried=self.is_clang or bool(self._second_choice()))
        return built, path

    def _compile(self, text: Path, compiled: Path, flags: Sequence[str], build: Build) -> str:
        """Returns what `run` does. Local variables are not filled where g++ would damage them in doing so."""
        files = ["-c", str(text), "-o", str(compiled)]
        filling = self._fill_flags(build) if build.is_instrumented else []
        if self.is_clang or not filling:
            return self.run([*flags, *files])
        dump = text.with_suffix(".dump")
        log = self.run([*flags, f"{padding.DUMP_FLAG}{dump}", *files])
        if not log and dump.exists() and padding.may_clear_live_data(dump.read_text(errors="replace")):
            return self.run([*(flag for flag in flags if flag not in filling), *files])
        return log

    def unset_variables(self, program: Program, target: Target) -> list[tuple[str, str]]:
        """Returns the name and the "file:line" of each variable that the compiler thinks is read before it is set."""
        source = self._source(program, target)
        warnings = ["-Wuninitialized", "-Wconditional-uninitialized"] if self.is_clang else ["-fanalyzer"]
        flags = [*self._common_flags(), *warnings]

        def analyse() -> bytes:
            with _scratch_folder() as folder:
                text = folder / "k.cpp"
                self._write(source, text, self._common_flags())
                arguments = [*flags, "-c", str(text), "-o", str(folder / "k.o")]
                return _call([*_ANALYSIS_LIMIT, *_WITH_MEMORY_LIMIT, *self.command, *arguments]).stderr.encode()

        log, _ = cached((self.identity, flags, source), analyse)
        lines: dict[str, str] = {}
        for match in _UNSET_VARIABLE.finditer(log.decode()):
            if not match["line"].startswith(str(INCLUDES)):
                lines.setdefault(match["name"], match["line"])
        return list(lines.items())

    def _source(self, program: Program, target: Target) -> str:
        source = translation_unit(program, target, "HIPDRIVER_ENTRY")
        if _AMD_NAME.search(source) or assembly.KEYWORD.search(source):
            source = f"#define HIPDRIVER_WANTS_AMD_BUILTINS\n{source}"
        return dialect.adapt(source, is_clang=self.is_clang, missing_types=sorted(self.missing_types))

    def _write(self, source: str, file: Path, flags: Sequence[str]) -> assembly.Translation:
        """Writes the text to compile. Macros can make assembly, so text that has any is preprocessed first."""
        file.write_text(source, errors="replace")
        expanded = file.with_suffix(".ii")
        if not assembly.KEYWORD.search(source) or self.run([*flags, "-E", str(file), "-o", str(expanded)]):
            return assembly.Translation(source, ())  # Compiling will meet the same error as preprocessing did.
        translation = assembly.translate(expanded.read_text(errors="replace"))
        file.write_text(translation.text, errors="replace")
        return translation

    def _common_flags(self) -> list[str]:
        own = _CLANG_FLAGS if self.is_clang else _GCC_FLAGS
        half = dialect.HALF_ARITHMETIC_FLAGS if self.is_clang and "_Float16" in self.missing_types else ()
        return [*_KERNEL_FLAGS, *_native_flags(), *own, *half, "-I", str(INCLUDES)]

    def _build_flags(self, build: Build) -> list[str]:
        if build.is_instrumented:
            return [*_SANITIZER_FLAGS, *self._hook_flags(build), *self._fill_flags(build)]
        flags = ["-O2", "-fno-plt"]
        if not self.is_clang:
            flags.append("-fpeel-loops")
        if build is Build.STRIPPED:
            flags.append("-ffunction-sections")
        return flags

    def _hook_flags(self, build: Build) -> list[str]:
        """Returns the flags that choose which of the hooks in emulator/callbacks.h the kernel calls."""
        is_traced = build is Build.TRACED
        options = ["distinguish-volatile=1", f"instrument-func-entry-exit={int(is_traced)}"]
        flags = []
        if self.is_clang:
            for option in [*options, "instrument-read-before-write"]:
                flags += ["-mllvm", f"-tsan-{option}"]
        else:
            flags += [f"--param=tsan-{option}" for option in options]
        hooks = "trace-pc,trace-cmp"
        if self.is_clang:
            hooks = "trace-pc,no-prune" if is_traced else "trace-pc,no-prune,trace-cmp"
        # With a section for each function, every call has a relocation, from which the code map learns of it.
        return [*flags, f"-fsanitize-coverage={hooks}", "-ffunction-sections"]

    def _fill_flags(self, build: Build) -> list[str]:
        """Returns the flags that choose what an unset local variable holds."""
        if not self.can_fill_locals:
            return []
        if build is not Build.ZEROED_LOCALS:
            return ["-ftrivial-auto-var-init=pattern"]
        if self.is_clang and self.major < 16:
            return ["-ftrivial-auto-var-init=zero", _CLANG_ZERO_FLAG]
        return ["-ftrivial-auto-var-init=zero"]

    def run(self, arguments: Sequence[str]) -> str:
        """Returns "" if the compiler succeeds, and its log if it finds fault with the source.

        Raises UnavailableError if it fails in any other way, such as by a signal or a limit.
        """
        done = _call([*_WITH_MEMORY_LIMIT, *self.command, *arguments])
        if done.returncode == 0:
            return ""
        messages = _QUOTED_SOURCE.sub("", done.stderr)
        excerpt = done.stderr[:_MAX_LOG_CHARACTERS]
        if trouble := _OUT_OF_RESOURCES.search(messages):
            raise UnavailableError(f"{self.version} failed: {trouble[0]}")
        if done.returncode < 0 or _CRASH.search(messages):
            raise UnavailableError(f"{self.version} crashed (status {done.returncode}):\n{excerpt}".strip())
        if not _ERROR_IN_SOURCE.search(messages):
            raise UnavailableError(
                f"{self.version} failed (status {done.returncode}) and named no error in the source\n{excerpt}".strip()
            )
        return done.stderr


def _link_flags(build: Build) -> list[str]:
    flags = ["-shared", "-nodefaultlibs"]
    if build.is_instrumented:
        flags.append("-Wl,--wrap=memcpy,--wrap=memset")
        flags.append(LINK_FLAG)
        # g++ guards a shared array of a class type with a flag. Sorting puts it beyond what is watched.
        flags.append("-Wl,--sort-section=alignment")
    if build is Build.STRIPPED:
        flags.append("-Wl,--gc-sections")
    return flags


@cache
def emulator_under_way() -> Future[Path]:
    """Starts to build the emulator, beside whatever comes before the first launch, and returns its future path."""
    return ThreadPoolExecutor(1).submit(host_compiler().build_emulator)


@cache
def host_compiler() -> HostCompiler:
    """Returns the compiler that CXX names, or else the first on the path. Raises UnavailableError if it will not do."""
    return _examine(compiler_command("the cpu device"))


@cache
def _installed_clang() -> HostCompiler | None:
    with contextlib.suppress(UnavailableError):
        if shutil.which("clang++"):
            return _examine(("clang++",))
    return None


def is_built_by_clang(library: bytes) -> bool:
    return b"clang version" in library


def _examine(command: tuple[str, ...]) -> HostCompiler:
    done = _call([*command, *_native_flags(), "-dM", "-E", "-x", "c++", os.devnull])
    macros = dict(re.findall(r"#define (\w+) (.*)", done.stdout))
    is_clang = "__clang_major__" in macros
    major = int(macros.get("__clang_major__" if is_clang else "__GNUC__", 0))
    if done.returncode or not major:
        name = shlex.join(command)
        raise UnavailableError(
            f"the C++ compiler '{name}' does not work (status {done.returncode}) {done.stderr[:300]}".strip()
        )
    identity = hashlib.sha256(repr((command, sorted(macros.items()))).encode()).hexdigest()
    has_type = {
        "_Float16": "__FLT16_MAX__" in macros,
        "__fp16": is_clang or "__aarch64__" in macros,
        "__bf16": major >= (_CLANG_WITH_BF16 if is_clang else _GCC_WITH_BF16),
    }
    missing_types = frozenset(name for name, is_there in has_type.items() if not is_there)
    compiler = HostCompiler(command, is_clang, major, identity, missing_types)
    if major < (_OLDEST_CLANG if is_clang else _OLDEST_GCC):
        raise UnavailableError(
            f"the C++ compiler is {compiler.version}; "
            f"the cpu device needs g++ {_OLDEST_GCC} or clang++ {_OLDEST_CLANG}, or newer"
        )
    return compiler


def processor_name() -> str:
    with contextlib.suppress(OSError):
        if match := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return match[1]
    return platform.machine()


def _native_flags() -> list[str]:
    if platform.machine() != "x86_64":
        return []
    # With AVX-512, g++ 12 stores through a masked extract, which faults on the lanes that a right kernel left out.
    return ["-march=native", "-mno-avx512f"]


def _call(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    try:
        # With this PWD, line tables keep relative paths relative, and a cached library suits any working folder.
        environment = {**os.environ, "LC_ALL": "C", "PWD": WORKING_FOLDER}
        return subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment, check=False)
    except OSError as error:
        raise UnavailableError(f"cannot run the C++ compiler '{command[0]}': {error.strerror}") from None


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="build-") as folder:
        yield Path(folder)
