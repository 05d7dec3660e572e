"""A kernel file as a subject."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...core import built_in_values
from ...core.coverage import Comparison
from ...core.errors import InputError
from ...core.interface import Declaration
from ...core.kernel_file import KernelFile
from ...core.operator import Operator
from ...core.paths import KERNELS
from ...core.plan import Plan
from ...core.subject import Refusal, Subject
from ...ops import OPERATORS
from ...refs.dtypes import DType
from ...source.constants import real_constants
from ...source.kernel import Kernel, load_kernel, may_take
from . import binding


@dataclass(frozen=True)
class KernelSubject(Subject):
    file: KernelFile
    heeds_declarations: bool = True

    @cached_property
    def _kernel(self) -> Kernel:
        kernel = self._read_kernel()
        return kernel if self.heeds_declarations else kernel.without_declarations()

    def _read_kernel(self) -> Kernel:
        """Returns the file as this target sees it. A variant of an operator replaces the one that has its name."""
        operators = ChainMap({self.operator.op: self.operator}, OPERATORS)  # type: ignore[arg-type]
        return load_kernel(self.file, self.target.compiled_for, operators)

    @property
    def name(self) -> str:
        return f"{self.file} [{self.file.variant}]" if self.file.variant else str(self.file)

    @property
    def is_solution(self) -> bool:
        return self.file.builtin

    @property
    def variant(self) -> str:
        return self.file.variant

    @property
    def code_hash(self) -> str:
        return self._kernel.hash

    def flags(self) -> list[str]:
        return self.file.flags()

    def forms(self) -> list[dict[str, Any]]:
        forms = [form for interface in self._kernel.variants for form in self._kernel.operator.forms_for(interface)]
        # Two variants have the same form if they differ only in the type of a tensor that it lacks.
        return list({tuple(form.items()): form for form in forms}.values())

    def may_take(self, problem: Operator) -> bool:
        """Only our own files are screened, since a plugin's may have mistakes that only a full reading names."""
        key = (type(problem), problem.dtype)
        if key not in self._screened:
            self._screened[key] = not self.file.path.is_relative_to(KERNELS) or self._screen(problem)
        return self._screened[key]

    def _screen(self, problem: Operator) -> bool:
        listed = problem.kernel
        if isinstance(listed, tuple) and self.file.path.name not in (Path(each).name for each in listed):
            return False
        return may_take(self.file, self.target, self.operator, problem.dtype)

    @cached_property
    def _screened(self) -> dict[tuple[type[Operator], DType], bool]:
        """The answers of `may_take`, which a sweep asks for every problem."""
        return {}

    def objections(self, problem: Operator) -> Sequence[Refusal]:
        return binding.objections(self._kernel, problem)

    def knows(self, scalar: str) -> bool:
        return scalar in self._kernel.named

    def count_blocks(self, problem: Operator) -> int:
        return binding.count_blocks(self._kernel, problem)

    def plan(self, problem: Operator) -> Plan | Refusal:
        return binding.plan(self._kernel, problem)

    def comparisons(self, problem: Operator) -> Mapping[str, Comparison]:
        return binding.comparisons(self._kernel, problem)

    def without_declarations(self) -> Subject | None:
        has_none = self._kernel.without_declarations() is self._kernel
        return None if has_none else replace(self, heeds_declarations=False)

    def possible_declarations(self, problem: Operator) -> Sequence[Declaration]:
        interface = self._kernel.variants[0]
        numbers = built_in_values.numbers(problem, interface, real_constants(self._kernel.code.source))
        return [*problem.declarations_for(interface, self._kernel.contract), *numbers]

    def with_declaration(self, line: str) -> Subject | None:
        declared = replace(self, file=self.file.with_header_line(line))
        try:
            declared.forms()
        except InputError:
            return None
        return declared
