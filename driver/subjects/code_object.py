"""A kernel that the user has compiled. Its header gives its signature, which is held against the object's own list."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..core.errors import InputError, did_you_mean
from ..core.operator import Operator
from ..core.plan import Plan, Program
from ..core.subject import Obstacle, Refusal
from ..core.text import count
from ..devices import arguments, elf
from ..devices.gpu.precompiled import CodeObject, Slot, read_code_objects
from ..devices.tensor_maps import TENSOR_MAP_BYTES
from ..source.code import Code
from ..source.header import Line
from ..source.instances import instance_name
from ..source.kernel import Kernel, naming_the_file, read_file_header, understood
from ..source.names import Names
from ..source.parameters import Binding
from ..source.signature import CPP_TYPES, ELEMENT_TYPES, INTEGER_RANGES, Signature, parse_parameters
from ..source.stage import read_stage
from .kernel import KernelSubject

_MOST_LISTED = 10


@dataclass(frozen=True)
class CodeObjectSubject(KernelSubject):
    @cached_property
    def _objects(self) -> list[CodeObject]:
        return read_code_objects(self.file.path)

    @cached_property
    def _object(self) -> CodeObject:
        """The one for this target, if there is one."""
        return next((each for each in self._objects if each.runs_on(self.target)), self._objects[0])

    def _read_kernel(self) -> Kernel:
        header = read_file_header(self.file)
        if self.file.entry and header.launches:
            raise InputError(f"the header says what to launch in {self.file.path}, so leave out ':{self.file.entry}'")
        names = Names(header, self.operator, self.target)
        launches = [header.single | launch for launch in header.launches] or [header.single]
        symbols = [self._symbol(each["launch"].value if "launch" in each else self.file.entry) for each in launches]
        with naming_the_file(self.file, self.operator):
            signatures = [self._signature(*each) for each in zip(symbols, launches, strict=True)]
            stages = [
                read_stage(launch, signature, "", names, self.operator)
                for launch, signature in zip(launches, signatures, strict=True)
            ]
            for launch, stage in zip(launches, stages, strict=True):
                _check_parameters(launch["signature"], stage.bindings, self._object.kernels[stage.name])
            digest = hashlib.sha256(self._object.binary).hexdigest()
            code = Code(digest, tuple(signatures), (), uses_volatile=False, arch_condition="", cpp_types=CPP_TYPES)
            return understood(self.file, header, names, self.operator, code, {}, stages)

    def plan(self, problem: Operator) -> Plan | Refusal:
        plan = super().plan(problem)
        if isinstance(plan, Refusal):
            return plan
        if not (self.target.is_gpu or (self._object.is_ptx and self.target.wave == 32)):
            if self._object.is_ptx:
                return Refusal("PTX has 32 lanes")
            return Refusal("not checked: machine code runs only on a GPU, where no sanitizer watches", Obstacle.LIMIT)
        if self.target.is_gpu and not self._object.runs_on(self.target):
            built_for = " and ".join(each.arch or "an AMD GPU" for each in self._objects)
            return Refusal(f"it is compiled for {built_for}, and this GPU is {self.target.arch}", Obstacle.LIMIT)
        return replace(plan, program=self._program)

    @cached_property
    def _program(self) -> Program:
        kinds = {stage.name: tuple(map(_kind, stage.bindings)) for stage in self._kernel.stages}
        program = Program(str(self.file), "", tuple(kinds), parameters=tuple(kinds.values()))
        if self._object.is_ptx:
            return replace(program, source=self._object.binary.rstrip(b"\0").decode(), is_ptx=True)
        return replace(program, binary=self._object.binary)

    def _symbol(self, name: str) -> str:
        """Returns the kernel that goes by this name in the object or in C++, or with no name the only one."""
        path, symbols = self.file.path, list(self._object.kernels)
        if name in symbols:
            return name
        spelled = {symbol: instance_name(elf.demangle(symbol), with_type=False) or symbol for symbol in symbols}
        spelled = {symbol: text.removeprefix("void ") for symbol, text in spelled.items()}
        matches = [symbol for symbol, text in spelled.items() if not name or _is_called(text, name)]
        if len(matches) == 1:
            return matches[0]
        if not symbols:
            raise InputError(f"{path} has no kernel")
        if not matches:
            listed = ", ".join(list(spelled.values())[:_MOST_LISTED])
            raise InputError(f"{path} has no kernel '{name}'.{did_you_mean(name, spelled.values())} It has: {listed}")
        listed = ", ".join(spelled[symbol] for symbol in matches[:_MOST_LISTED])
        raise InputError(f"{path} has {len(matches)} such kernels: {listed}. Choose one, as in {path}:{matches[0]}")

    def _signature(self, symbol: str, lines: dict[str, Line]) -> Signature:
        if "signature" not in lines:
            sizes = ", ".join(str(slot.size) for slot in self._object.kernels[symbol])
            raise InputError(
                "a code object does not name its parameters. Give them as in "
                f"--header 'signature: const float* x, float* y, int count'. Those of {symbol} have {sizes or 0} bytes"
            )
        try:
            return Signature(symbol, (), parse_parameters(lines["signature"].value))
        except InputError as error:
            raise lines["signature"].error(error) from None


def _is_called(function: str, name: str) -> bool:
    """Returns whether a name is the function's, with or without its namespaces and its template arguments."""
    spellings = (function.replace(" ", ""), function.partition("<")[0])
    return any(f"::{each}".endswith(f"::{name.replace(' ', '')}") for each in spellings)


def _kind(binding: Binding) -> str:
    """Returns a parameter's type in the letters of arguments.py. One that is not known is "x"."""
    base = binding.parameter.base
    if base in INTEGER_RANGES:
        letter = arguments.integer_letter(INTEGER_RANGES[base])
    elif base in ELEMENT_TYPES and (binding.parameter.is_pointer or base[-1] not in "24"):
        letter = arguments.letter_of(ELEMENT_TYPES[base])
    else:
        letter = "x"
    return f"*{letter}" if binding.parameter.is_pointer else letter


def _check_parameters(line: Line, bindings: Sequence[Binding], slots: Sequence[Slot]) -> None:
    if len(bindings) != len(slots):
        sizes = f", of {', '.join(str(slot.size) for slot in slots)} bytes" if slots else ""
        raise line.error(f"it has {count(len(bindings), 'parameter')}, and the kernel has {len(slots)}{sizes}")
    for binding, slot in zip(bindings, slots, strict=True):
        parameter, kind = binding.parameter, _kind(binding)
        written = f"'{parameter.declared} {parameter.name}'"
        if kind == "x" and not binding.box:
            raise line.error(f"{written} is neither a pointer nor a number. A struct cannot be passed")
        size = TENSOR_MAP_BYTES if binding.box else arguments.size_of(kind)
        if size != slot.size:
            raise line.error(f"{written} has {size} bytes, and that parameter of the kernel has {slot.size}")
        if slot.is_pointer not in (None, parameter.is_pointer):
            raise line.error(
                f"{written} does not fit: that parameter of the kernel is {'a' if slot.is_pointer else 'no'} pointer"
            )
        if slot.is_real not in (None, kind in ("f", "d")):
            sort = "a floating-point number" if slot.is_real else "an integer or a pointer"
            raise line.error(f"{written} does not fit: that parameter of the kernel is {sort}")
