"""The program that a launcher's work runs in: its kernels' instances, and our own kernels for memsets and copies."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ...core.plan import MAX_ENTRIES, Program
from ...devices.host.recorder import KernelInstance
from ...source.host_code import HostCode
from ...source.instances import instance_name
from ...source.launcher import LauncherSource, Macros

WIDE_TRANSFER = "hipdriver::transfer<uint64_t>"
BYTE_TRANSFER = "hipdriver::transfer<uint8_t>"
SYMBOL_ADDRESSES = "hipdriver_symbol_addresses"
_OUR_ENTRIES = (WIDE_TRANSFER, BYTE_TRANSFER, SYMBOL_ADDRESSES)

_STAND_INS = {
    "hipdriver::pytorch::Scalar": "stand_ins/pytorch.h",
    "hipdriver::pytorch::Unsaturated": "stand_ins/pytorch_fp8.h",
    "hipdriver::pytorch::templates": "stand_ins/pytorch_templates.h",
}
"""The host's code may choose these as template arguments, where no kernel names them."""


@dataclass(frozen=True)
class DeviceCode:
    program: Program
    functions: tuple[str, ...]
    """The instance of each of the program's first entries, as the recorder spells it. Our own entries follow."""
    symbol_count: int
    arch_condition: str

    def entry_of(self, instance: KernelInstance) -> int | None:
        return self.functions.index(instance.function) if instance.function in self.functions else None


def chosen_instances(instances: Sequence[KernelInstance], launched: Collection[int]) -> tuple[KernelInstance, ...]:
    """Returns the instances to compile: unless they are many, all, so that they share their global variables."""
    if len(instances) + len(_OUR_ENTRIES) <= MAX_ENTRIES:
        return tuple(instances)
    return tuple(instances[number] for number in sorted(launched))[: MAX_ENTRIES - len(_OUR_ENTRIES)]


def device_code(
    source: LauncherSource, label: str, host: HostCode, macros: Macros, instances: Sequence[KernelInstance]
) -> DeviceCode:
    entries = _entries(host, instances)
    written = " ".join([*entries.values(), *host.symbols, *(value for _, value in macros)])
    code = source.device_side(host, macros, re.findall(r"\w+", written))

    headers = ["transfers.h", *(header for name, header in _STAND_INS.items() if name in written)]
    lines = [f'#include "hipdriver/{header}"' for header in headers]
    names = [*entries.values(), WIDE_TRANSFER, BYTE_TRANSFER]
    if not host.symbols:
        lines.append(code.source)
    else:
        stores = " ".join(f"hipdriver_table[{number}] = (void*)&{name};" for number, name in enumerate(host.symbols))
        # Our kernel that copies to a variable could not write constant memory.
        lines += ["#undef __constant__", "#define __constant__ __device__", code.source, '#line 1 "<launcher>"']
        lines.append(f"__global__ void {SYMBOL_ADDRESSES}(void** hipdriver_table) {{ {stores} }}")
        names.append(SYMBOL_ADDRESSES)
    program = Program(label, "\n".join(lines), tuple(names), macros, code.missing_includes, code.uses_volatile)
    return DeviceCode(program, tuple(entries), len(host.symbols), code.arch_condition)


def _entries(host: HostCode, instances: Sequence[KernelInstance]) -> Mapping[str, str]:
    """Returns, by the recorder's spelling, the name to compile each instance by. One that has no name is left out."""
    declarations = Counter(kernel.qualified_name for kernel in host.kernels if not kernel.is_specialisation)
    entries = {}
    for instance in instances:
        is_overloaded = declarations[host.kernels[instance.declaration].qualified_name] > 1
        if name := instance_name(instance.function, with_type=is_overloaded):
            entries[instance.function] = name
    return entries
