"""Translating PTX into C++: a case for each form of instruction that it has, and its functions as tables."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ....core.errors import UnsupportedError
from ..reports import SharedArray, Site
from ..storage import SHARED_SPACING
from .forms import Form
from .routine import Routine, bits_of
from .syntax import Function, Instruction, Module, Variable, read_term

CODE = "hipdriver_code"
WORD_BYTES = 4
DESCRIBED_BYTES = 2**18
"""The shared memory that wgmma's descriptors can reach."""

_SHARED_ALIGNMENT = 1024
_SHARED_GAP = 2**14
"""Between shared arrays, so that an overrun hits no neighbour. With wgmma there is room for only a little."""
_MOST_STACK_BYTES = 500 * 2**10
"""A little less than a fiber has."""
_RESERVED = Variable("reserved by CUDA", "shared", "b8", 1024, 16)
"""Where cooperative groups keep the state of tiles that span warps."""
_INITIAL_VALUE = re.compile(
    r"(?:(?P<mask>0x\w+)\()?(?:generic\()?(?P<name>[A-Za-z_$%][\w$]*)\)?(?P<offset>[+-]\d+)?\)?"
)

_RUN = """\
void run(Thread& thread, const Function& function, u64* __restrict slots) {{
    const Word* words = CODE + function.start;
    volatile unsigned long& position = *thread.host.position;
    const unsigned long call_site = function.has_own_lines ? 0 : position;
    const bool* const is_covered = thread.host.is_covered;
    u64 executed = 0;
    for (;; ++executed) {{
        position = call_site ? call_site : u64(words);
        switch (words[0]) {{
{cases}
default: __builtin_unreachable();
        }}
    }}
done:
    *thread.host.work += executed / INSTRUCTIONS_PER_ACCESS;
}}"""


@dataclass(frozen=True)
class Translation:
    cpp: str
    sites: Mapping[int, Site]
    """By the first word of each instruction."""
    shared: Sequence[Sequence[SharedArray]]
    """The static shared arrays that each entry reaches."""
    dynamic_offset: int
    has_wgmma: bool
    starts: Mapping[Function, Sequence[int]]
    """The first word of each of a function's instructions, and of the `ret` that is put after them."""
    called: Sequence[Sequence[Function]]
    """The functions that each entry reaches, with itself."""


def translate(module: Module, entries: Sequence[Function], place_of: Callable[[Instruction], str]) -> Translation:
    """Translates what the entries reach. `place_of` gives an instruction's line in the user's files, or ""."""
    return _Linker(module, place_of).link(entries)


class _Linker:
    def __init__(self, module: Module, place_of: Callable[[Instruction], str]) -> None:
        self._module = module
        self._place_of = place_of
        self._functions: list[Function] = []
        self._globals: dict[Variable, str] = {}
        self._definitions: list[str] = []
        self._shared: list[Variable] = []
        self._uses: dict[Function, set[Variable | Function]] = {}
        self._forms: dict[Form, int] = {}

    def link(self, entries: Sequence[Function]) -> Translation:
        self._functions = list(dict.fromkeys(entries))
        routines = []
        for function in self._functions:  # The list grows as calls are found.
            self._user = self._uses[function] = set()
            routines.append(Routine(function, self._address_of))
        has_wgmma = any(step.form.opcode.startswith("wgmma") for each in routines for step in each.steps)
        offsets, dynamic_offset = self._lay_out_shared(16 if has_wgmma else _SHARED_GAP)
        span = dynamic_offset + 2 * SHARED_SPACING

        code, tables, rows = [], [], []
        sites = {}
        starts: dict[Function, list[int]] = {routine.function: [] for routine in routines}
        start = 0
        for number, routine in enumerate(routines):
            first, place = start, ""
            for step, words in zip(routine.steps, routine.encode(start, self._number_of), strict=True):
                place = self._place_of(step.instruction) or place
                sites[start] = Site(place, step.description, step.form.rule.awaited_by)
                starts[routine.function].append(start)
                code.append(",".join(map(str, words)))
                start += len(words)
            tables += _tables(number, routine)
            numbers = [first, routine.slots, routine.frame_bytes, int(bool(place)), len(routine.presets)]
            rows.append(f"{{{', '.join(map(str, numbers))}, presets_{number}, parameters_{number}}}")

        cpp = [
            f"constexpr unsigned SHARED_SPAN = {span}, FUNCTION_COUNT = {len(routines)};",
            f"constexpr bool HAS_WGMMA = {str(has_wgmma).lower()};",
            '#include "hipdriver/ptx/runtime.h"',
            "namespace ptx {",
            f"constexpr u64 dynamic_shared = {dynamic_offset};",
            *(f"constexpr u64 shared_{number} = {offset};" for number, offset in enumerate(offsets.values())),
            *(f"extern {_element(variable)} {name}[];" for variable, name in self._globals.items()),
            *self._definitions,
            *tables,
            f"const Function FUNCTIONS[] = {{{', '.join(rows)}}};",
            f'extern const Word CODE[] asm("{CODE}");',
            "const Word CODE[] = {\n" + ",\n".join(code) + "};",
            _RUN.format(cases="\n".join(form.as_case(number) for form, number in self._forms.items())),
            "}",
            *(f"HIPDRIVER_ENTRY({at}, {self._functions.index(entry)})" for at, entry in enumerate(entries)),
        ]
        shared = [
            [SharedArray(each.name, offset, each.size) for each, offset in offsets.items() if each in reached]
            for reached in map(self._reached_from, entries)
        ]
        called = [[each for each in starts if each in reached] for reached in map(self._reached_from, entries)]
        return Translation("\n".join(cpp) + "\n", sites, shared, dynamic_offset, has_wgmma, starts, called)

    def _number_of(self, form: Form) -> int:
        return self._forms.setdefault(form, len(self._forms))

    def _address_of(self, named: Variable | Function | str) -> int | str:
        """Returns the address as C++. Raises ValueError for a name that is declared nowhere."""
        if named in ("%reserved_smem_offset_begin", "%reserved_smem_offset_0", "%reserved_smem_offset_1"):
            named = _RESERVED
        if isinstance(named, str):
            raise ValueError(named)
        if isinstance(named, Function):
            defined = self._module.scope.names[named.name]
            if not (isinstance(defined, Function) and defined.is_defined):
                raise ValueError(f"the address of {named.name}")
            if any(each.space == "reg" for each in (*defined.results, *defined.parameters)):
                raise ValueError("parameters in registers")
            self._user.add(defined)
            if defined not in self._functions:
                self._functions.append(defined)
            return self._functions.index(defined) + 1
        self._user.add(named)
        if named.space != "shared":
            return f"u64({self._global(named)})"
        if named.size == 0:
            return "dynamic_shared"
        if named not in self._shared:
            self._shared.append(named)
        return f"shared_{self._shared.index(named)}"

    def _global(self, variable: Variable) -> str:
        if variable not in self._globals:
            name = self._globals[variable] = f"global_{len(self._globals)}"
            element = _element(variable)
            written = [each for each in re.split(r"[{},]", "".join(variable.values.split())) if each]
            values = ", ".join(f"{element}({self._initial_value(each, variable)})" for each in written)
            length = max(math.ceil(variable.size * 8 / int(element[1:])), len(written), 1)
            self._definitions.append(
                f"alignas({max(variable.alignment, 16)}) {element} {name}[{length}] = {{{values}}};"
            )
        return self._globals[variable]

    def _initial_value(self, text: str, variable: Variable) -> str:
        """Returns a number, an address or one byte of an address, as C++."""
        match = _INITIAL_VALUE.fullmatch(text)
        if match is None:
            return f"{bits_of(read_term(text).number, variable.type == 'f32')}u"
        named = self._module.scope.find(match["name"])
        address = self._address_of(named if isinstance(named, Variable | Function) else match["name"])
        shift = int(match["mask"], 16).bit_length() - 8 if match["mask"] else 0
        return f"u64({address}{match['offset'] or ''}) >> {shift}"

    def _lay_out_shared(self, gap: int) -> tuple[dict[Variable, int], int]:
        """Returns each static array's offset, and that of dynamic shared memory."""
        offsets = {}
        end = _SHARED_ALIGNMENT // 2
        for variable in self._shared:
            offsets[variable] = end + gap + -(end + gap) % max(variable.alignment, _SHARED_ALIGNMENT)
            end = offsets[variable] + variable.size
        return offsets, end + gap + -(end + gap) % _SHARED_ALIGNMENT

    def _reached_from(self, entry: Function) -> set[Variable | Function]:
        reached: set[Variable | Function] = set()
        pending: list[Variable | Function] = [entry]
        while pending:
            each = pending.pop()
            if isinstance(each, Function) and each not in reached:
                pending += self._uses[each]
            reached.add(each)
        return reached


def _element(variable: Variable) -> str:
    """Returns the unsigned type in which a global variable's initial values are given."""
    bits = re.fullmatch(r"[a-z]+(8|16|32|64)", variable.type)
    return f"u{bits[1]}" if bits else "u32"


def _tables(number: int, routine: Routine) -> list[str]:
    """Returns the C++ of a function's presets and parameters. Each ends in a spare row, so that neither is empty."""
    if routine.frame_bytes + 8 * routine.slots > _MOST_STACK_BYTES:
        raise UnsupportedError(f"not checked: {routine.function.name} has more local memory than the emulator takes")
    presets = "".join(
        f"{{{origin}, {f'{offset}u' if isinstance(offset, int) else offset}}}, " for origin, offset in routine.presets
    )
    parameters = "".join(f"{{{offset}, {size}}}, " for offset, size in routine.parameters)
    return [
        f"const Preset presets_{number}[] = {{{presets}{{}}}};",
        f"const Parameter parameters_{number}[] = {{{parameters}{{}}}};",
    ]
