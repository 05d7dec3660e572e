"""Reading a code object that the user has compiled: which GPUs it is for, and what its kernels take."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ...core.target import Target
from ...core.text import read_text
from .. import elf
from .code_object import metadata

MAX_BYTES = 64 * 2**20

_EM_CUDA = 190
_EM_AMDGPU = 224
_STO_CUDA_ENTRY = 0x10
_FIRST_ABI_WITH_SHIFTED_SM = 8
_SIZED_ATTRIBUTE = 4
_EIATTR_KPARAM_INFO = 0x17
_EIATTR_KPARAM_INFO_V2 = 0x45
_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED_BUNDLE = b"CCOB"

_PTX_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_PTX_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?")
_PTX_PARAMETER = re.compile(r"\.(?P<sort>[busf])(?P<bits>8|16|32|64)\b[^[]*(?:\[(?P<count>[0-9]{1,9})\])?")


class Slot(NamedTuple):
    """What an object says of one of a kernel's parameters. None is for what it does not tell."""

    size: int
    is_pointer: bool | None = None
    is_real: bool | None = None


@dataclass(frozen=True)
class CodeObject:
    arch: str
    """Such as gfx942:xnack- or sm_90. It is empty if the object does not tell."""
    backend: str
    binary: bytes
    kernels: Mapping[str, Sequence[Slot]]
    is_ptx: bool = False

    def runs_on(self, target: Target) -> bool:
        if target.backend != self.backend:
            return False
        if self.backend == "cuda":
            sm = int(self.arch.removeprefix("sm_").rstrip("af"))
            if self.arch.endswith("a"):
                return sm == target.sm
            return sm <= target.sm and (sm // 10 == target.sm // 10 or (self.is_ptx and not self.arch.endswith("f")))
        name, *features = self.arch.split(":")
        if not name or name.endswith("generic"):  # The runtime knows which GPUs those stand for.
            return True
        opposites = {feature[:-1] + ("-" if feature.endswith("+") else "+") for feature in features}
        return name == target.base_arch and opposites.isdisjoint(target.arch.split(":"))


def read_code_objects(path: Path) -> list[CodeObject]:
    """Returns the objects in a file: one, or a bundle's several. Raises InputError if it is none, or is damaged."""
    if path.suffix.lower() == ".ptx":
        return [_from_ptx(read_text(path, MAX_BYTES), path)]
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    if content.startswith(_COMPRESSED_BUNDLE):
        raise InputError(f"{path} is a compressed bundle. Compile it with --no-offload-compress")
    if not content.startswith((_BUNDLE, elf.MAGIC)):
        raise InputError(f"{path} is not a code object: it is neither an ELF file nor a bundle of them")
    try:
        parts = list(_unbundled(content)) if content.startswith(_BUNDLE) else [content]
        objects = [_from_elf(part, path) for part in parts]
    except (struct.error, ValueError, LookupError, TypeError, OverflowError):
        raise InputError(f"{path} is truncated or damaged: its tables do not fit its {len(content):,} bytes") from None
    if not objects:
        raise InputError(f"{path} is a bundle with no code for any GPU")
    return objects


def _unbundled(bundle: bytes) -> Iterator[bytes]:
    """Yields each part of a bundle but the host's, which is empty."""
    (count,) = struct.unpack_from("<Q", bundle, len(_BUNDLE))
    position = len(_BUNDLE) + 8
    for _ in range(count):
        start, size, name_length = struct.unpack_from("<3Q", bundle, position)
        position += 24 + name_length
        if start + size > len(bundle):
            raise ValueError("a part lies past the end")
        if size:
            yield bundle[start : start + size]


def _from_elf(binary: bytes, path: Path) -> CodeObject:
    header = elf.checked_header(binary)
    if header.machine == _EM_AMDGPU:
        facts = metadata(binary)
        kernels = {kernel[".name"]: list(_amd_slots(kernel.get(".args", ()))) for kernel in facts["amdhsa.kernels"]}
        return CodeObject(facts.get("amdhsa.target", "").partition("--")[2], "hip", binary, kernels)
    if header.machine != _EM_CUDA:
        raise InputError(f"{path} is compiled for a host's processor, not for a GPU")
    sm = header.flags >> 8 if header.abi_version >= _FIRST_ABI_WITH_SHIFTED_SM else header.flags
    names = [symbol.name for symbol in elf.symbols(binary) if symbol.other & _STO_CUDA_ENTRY and symbol.is_defined]
    kernels = {name: _nvidia_slots(elf.section(binary, f".nv.info.{name}")) for name in names}
    return CodeObject(f"sm_{sm & 0xFF}", "cuda", binary, kernels)


def _amd_slots(arguments: Sequence[Mapping[str, object]]) -> Iterator[Slot]:
    for argument in arguments:
        kind = str(argument[".value_kind"])
        if not kind.startswith("hidden_"):
            yield Slot(int(str(argument[".size"])), is_pointer=kind != "by_value")


def _nvidia_slots(attributes: bytes) -> list[Slot]:
    """Each attribute has a form, a kind and two more bytes, which in one form are the length of what follows."""
    sizes = {}
    position = 0
    while position < len(attributes):
        form, kind, length = struct.unpack_from("<BBH", attributes, position)
        position += 4
        if form == _SIZED_ATTRIBUTE:
            if kind in (_EIATTR_KPARAM_INFO, _EIATTR_KPARAM_INFO_V2):
                _, ordinal, _, packed = struct.unpack_from("<IHHI", attributes, position)
                sizes[ordinal] = packed >> 18 if kind == _EIATTR_KPARAM_INFO else packed & 0xFFFF
            position += length
    return [Slot(sizes[ordinal]) for ordinal in range(len(sizes))]


def _from_ptx(text: str, path: Path) -> CodeObject:
    code = _PTX_COMMENT.sub("", text)
    target = re.search(r"\.target\s+(sm_[0-9]{2,3}[af]?)\b", code)
    if target is None:
        raise InputError(f"{path} is not PTX: it has no line such as '.target sm_80'")
    entries = list(_PTX_ENTRY.finditer(code))
    if code.count("{") != code.count("}") or (entries and "}" not in code[entries[-1].end() :]):
        raise InputError(f"{path} is truncated: a function in it has no end")
    kernels = {
        entry[1]: [_ptx_slot(part, path) for part in (entry[2] or "").split(",") if part.strip()] for entry in entries
    }
    return CodeObject(target[1], "cuda", text.encode() + b"\0", kernels, is_ptx=True)


def _ptx_slot(declaration: str, path: Path) -> Slot:
    match = _PTX_PARAMETER.search(declaration)
    if match is None:
        raise InputError(f"{path}: cannot read the parameter '{declaration.strip()[:80]}'")
    size = int(match["bits"]) // 8 * int(match["count"] or 1)
    is_real = None if match["sort"] == "b" else match["sort"] == "f"
    return Slot(size, is_pointer=True if ".ptr" in declaration else None, is_real=is_real)
