"""One PTX function as words for the emulator: each instruction's form, and a slot for each of its operands."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from .forms import Form, find_form, unknown_form
from .patterns import Kind, Shape
from .syntax import Address, Function, Instruction, Label, Operand, Scope, Term, Variable, read_operands

_SLOT_BYTES = 16
"""Each of a kernel's arguments starts at a multiple of this."""
_FRAME_ALIGNMENT = 128
_AXES = [f"{name}.{axis}" for name in ("tid", "ctaid", "ntid", "nctaid") for axis in "xyz"]
_LANE_MASKS = [f"lanemask_{test}" for test in ("eq", "lt", "le", "gt", "ge")]
_CLOCKS = ("%clock", "%clock64", "%globaltimer", "%globaltimer_lo")


class Preset(NamedTuple):
    """A slot's first value. `origin` is an `Origin` of ptx/thread.h, and `offset` is C++."""

    origin: str
    offset: int | str = 0


_SPECIAL_REGISTERS = {
    **{f"%{name}": Preset(name.upper().replace(".", "_")) for name in (*_AXES, *_LANE_MASKS)},
    **{f"%{name}": Preset(name.upper()) for name in ("laneid", "warpid", "dynamic_smem_size")},
    # Each block is a cluster of its own, on the first multiprocessor.
    **{f"%{n}clusterid.{axis}": Preset(f"{n}ctaid_{axis}".upper()) for n in ("", "n") for axis in "xyz"},
    **{f"%cluster_ctaid.{axis}": Preset("ZERO", 0) for axis in "xyz"},
    **{f"%cluster_nctaid.{axis}": Preset("ZERO", 1) for axis in "xyz"},
    **{name: Preset("ZERO", 0) for name in ("%cluster_ctarank", "%is_explicit_cluster", "%smid")},
    "%cluster_nctarank": Preset("ZERO", 1),
}
_SINK = Variable("_", "reg", "b64", 8, 8)

_Word: TypeAlias = Variable | Preset | Label | int
"""A register, a value that gets a slot, a place in the code, or a number that stands in the code itself."""


@dataclass
class Step:
    instruction: Instruction
    form: Form
    guard: list[_Word] = field(default_factory=list)
    results: list[_Word] = field(default_factory=list)
    inputs: list[_Word] = field(default_factory=list)
    description: str = ""
    """What a report calls it if its form is unknown."""


class Routine:
    def __init__(self, function: Function, address_of: Callable[[Variable | Function | str], int | str]) -> None:
        """`address_of` places what the whole module shares. It raises ValueError for what it does not know."""
        self.function = function
        self.frame_bytes = 0
        self._address_of = address_of
        self._places: dict[Variable, Preset] = {}
        self.parameters = [self._place_parameter(each) for each in (*function.results, *function.parameters)]
        """The offset and the size of each result and parameter."""
        last = Instruction("ret", "", None, Scope(None), 0, None)
        self.steps = [self._step(instruction) for instruction in (*function.instructions, last)]
        self.frame_bytes += -self.frame_bytes % _FRAME_ALIGNMENT
        self.presets: list[Preset] = []
        self.slots = 0

    def encode(self, start: int, number_of: Callable[[Form], int]) -> Iterator[list[int]]:
        """Yields each instruction's words, for a function that starts at word `start`. Sets `presets` and `slots`."""
        starts = [start]
        for step in self.steps:
            starts.append(starts[-1] + step.form.words)
        slot_of: dict[_Word, int] = {}
        presets: dict[Preset, int] = {}
        for step in self.steps:
            for word in (*step.guard, *step.results, *step.inputs):
                if isinstance(word, Preset | Label):
                    preset = Preset("ZERO", starts[word.position]) if isinstance(word, Label) else word
                    slot_of[word] = presets.setdefault(preset, len(presets))
        self.presets = list(presets)
        registers, count = self._allocate()
        slot_of.update({register: len(presets) + slot for register, slot in registers.items()})
        self.slots = len(presets) + count
        for step in self.steps:
            words = (*step.guard, *step.results, *step.inputs)
            yield [number_of(step.form), *(word if isinstance(word, int) else slot_of[word] for word in words)]

    def _allocate(self) -> tuple[dict[Variable, int], int]:
        """Returns each register's slot, and how many slots there are.

        Compilers use each register once. Those that live between two labels take turns in a few slots, which keeps
        the threads of a block within the host's cache.
        """
        stretch = 0
        first_stretch: dict[Variable, int | None] = {}
        last_use: dict[Variable, int] = {}
        for position, step in enumerate(self.steps):
            stretch += position in self.function.labels
            for word in (*step.guard, *step.inputs, *step.results):
                if isinstance(word, Variable):
                    is_set_here = word in step.results and word not in step.inputs and not step.guard
                    if first_stretch.setdefault(word, stretch if is_set_here else None) != stretch:
                        first_stretch[word] = None
                    last_use[word] = position

        lasting = [register for register, first in first_stretch.items() if first is None]
        slots = {register: slot for slot, register in enumerate(lasting)}
        count = len(slots)
        free: list[int] = []
        for position, step in enumerate(self.steps):
            for word in step.results:
                if isinstance(word, Variable) and word not in slots:
                    slots[word], count = (free.pop(), count) if free else (count, count + 1)
            for word in dict.fromkeys((*step.guard, *step.inputs, *step.results)):
                if isinstance(word, Variable) and first_stretch[word] is not None and last_use[word] == position:
                    free.append(slots[word])
        return slots, count

    # Instructions

    def _step(self, instruction: Instruction) -> Step:
        guard, guard_kind = [], None
        try:
            if instruction.guard:
                guard = [self._word(instruction.guard, instruction.scope, False)]
                guard_kind = Kind.NEGATED if instruction.guard.is_negated else Kind.PREDICATE
            opcode, operands = self._resolve_lists(instruction, read_operands(instruction))
            form = find_form(opcode, tuple(_shape(each, instruction.scope) for each in operands), guard_kind)
            step = Step(instruction, form, guard, description=opcode)
            for position, operand in enumerate(operands[: len(form.shapes)]):
                words = self._words(operand, instruction.scope, form.is_f32(position))
                is_result = position == 0 and form.rule.has_result
                if is_result and not all(isinstance(word, Variable) for word in words):
                    raise ValueError("a result that is not a register")
                (step.results if is_result else step.inputs).extend(words)
        except ValueError as error:
            return Step(instruction, unknown_form(guard_kind), guard, description=f"{instruction.opcode} with {error}")
        return step

    def _resolve_lists(self, instruction: Instruction, operands: list[Operand]) -> tuple[str, list[Operand]]:
        """Returns the opcode and the operands, with the driver's functions and lists of branch targets spelt out."""
        opcode, scope = instruction.opcode, instruction.scope
        if opcode.startswith(("call", "brx")) and len(operands) > 1 and isinstance(operands[1], Term):
            named = scope.find(operands[1].name or "_")
            if isinstance(named, Function) and not named.is_defined:
                return f"{opcode}.{named.name}", operands[::2]
            if isinstance(named, Label):
                return opcode, [operands[0], [Term(name) for name in named.targets]]
        return opcode, operands

    def _words(self, operand: Operand, scope: Scope, is_f32: bool) -> list[_Word]:
        if isinstance(operand, Term):
            return [self._word(operand, scope, is_f32)]
        if isinstance(operand, list):
            return [self._word(term, scope, is_f32) for term in operand]
        offset = operand.base.number
        if not operand.base.name:
            return [self._word(operand.base, scope, False), 0]
        if not isinstance(offset, int) or not -(2**31) <= offset < 2**32:
            raise ValueError(f"the offset {offset}")
        return [self._word(Term(operand.base.name), scope, False), offset % 2**32]

    def _word(self, term: Term, scope: Scope, is_f32: bool) -> _Word:
        if not term.name:
            return Preset("ZERO", bits_of(term.number, is_f32))
        if term.name == "_":
            return _SINK
        found = scope.find(term.name)
        if isinstance(found, Label):
            return found
        if isinstance(found, Variable) and found.space == "reg":
            if found.size > 8 or found.type == "vector" or term.number:
                raise ValueError(f"the register {term.name}")
            return found
        if isinstance(found, Variable) and found.space in ("local", "param"):
            origin, offset = self._places.get(found) or self._place_in_frame(found)
        elif found is None and (term.name in _SPECIAL_REGISTERS or term.name in _CLOCKS):
            origin, offset = _SPECIAL_REGISTERS.get(term.name, Preset("ZERO"))
        else:
            origin, offset = "ZERO", self._address_of(found or term.name)
        return Preset(origin, f"u64({offset} + {term.number})" if term.number else offset)

    # The frame

    def _place_parameter(self, parameter: Variable) -> tuple[int | str, int]:
        if self.function.is_entry:
            offset = sum(-(-each.size // _SLOT_BYTES) * _SLOT_BYTES for each in self._places)
            self._places[parameter] = Preset("ARGUMENTS", offset)
            return offset, parameter.size
        return self._place_in_frame(parameter).offset, parameter.size

    def _place_in_frame(self, variable: Variable) -> Preset:
        # Local arrays are often reinterpreted as vectors, which ptxas's layout of them allows.
        self.frame_bytes += -self.frame_bytes % max(variable.alignment, 16)
        place = self._places[variable] = Preset("FRAME", self.frame_bytes)
        self.frame_bytes += variable.size
        return place


def _shape(operand: Operand, scope: Scope) -> Shape:
    if isinstance(operand, Address):
        return Shape(Kind.ADDRESS, 2)
    if isinstance(operand, list):
        return Shape(Kind.VECTOR, len(operand)) if len(operand) != 1 else _shape(operand[0], scope)
    if operand.is_negated:
        return Shape(Kind.NEGATED)
    if operand.name in _CLOCKS:
        return Shape(Kind.CLOCK)
    found = scope.find(operand.name) if operand.name else None
    return Shape(Kind.PREDICATE if isinstance(found, Variable) and found.type == "pred" else Kind.VALUE)


def bits_of(number: int | float, is_f32: bool) -> int:
    if isinstance(number, int):
        return number % 2**64
    try:
        return int.from_bytes(struct.pack("<f" if is_f32 else "<d", number), "little")
    except OverflowError:
        raise ValueError(f"the constant {number}") from None
