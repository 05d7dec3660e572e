"""What goes into a run: a problem, a kernel, a device, and how to go about it."""

import hashlib
import json
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from .plan import Plan
from .problem import Problem
from .target import Target

PAGE_ALIGNMENTS = ("both", "end", "front", "none")


@dataclass(frozen=True)
class KernelFile:
    """How to find a kernel and read it, as the user named it."""

    path: Path
    entry: str = ""
    header: tuple[str, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    builtin: bool = False

    def __str__(self) -> str:
        if self.builtin:
            return self.path.stem
        return f"{self.path}:{self.entry}" if self.entry else str(self.path)

    def flags(self) -> list[str]:
        words = ["--solution" if self.builtin else "--kernel", str(self)]
        for line in self.header:
            words += ["--header", line]
        for folder in self.include_dirs:
            words += ["-I", str(folder)]
        return words


@dataclass(frozen=True)
class Options:
    data: tuple[str, ...] = ()
    """Empty for the operator's default data sets."""
    seed: int = 0
    page_align: str = "both"
    strict: bool = False
    sanitize: bool = False
    verify: bool = True
    time: bool = True
    iterations: int | None = None
    warm: bool = False
    timeout: float | None = None
    save: Path | None = None
    threads: int | None = None
    """Host threads for the emulator and the reference. None for all."""
    share_reference: bool = False
    """Another kernel will run on the same inputs, so keep them and the reference."""

    def flags(self) -> list[str]:
        """Those that decide the verdict."""
        words = ["--data", ",".join(self.data)] if self.data else []
        words += ["--seed", str(self.seed)] if self.seed else []
        words += ["--page-align", self.page_align] if self.page_align != "both" else []
        words += ["--timeout", f"{self.timeout:g}"] if self.timeout else []
        return words + ["--strict"] * self.strict + ["--sanitize"] * self.sanitize + ["-V", "0"] * (not self.verify)


@dataclass(frozen=True)
class Case:
    problem: Problem
    kernel: KernelFile | None
    """None if no built-in solution applies."""
    target: Target
    options: Options = field(default_factory=Options)
    plan: Plan | None = None
    refusal: str = ""
    """Why there is no plan."""
    kernel_hash: str = ""
    other_code: str = ""
    """Code that a GPU would compile and the emulator does not, so that a failure there proves nothing."""

    @property
    def kernel_name(self) -> str:
        return str(self.kernel or "none")

    @property
    def id(self) -> str:
        """The same for the same problem and kernel, on any device and after any edit of the kernel."""
        identity = json.dumps([self.problem.op, self.problem.flags(), self.kernel.flags() if self.kernel else []])
        return f"{self.problem.op}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"

    def repro(self) -> str:
        device = ["--device", self.target.name] + ([] if self.target.is_gpu else ["--wave", str(self.target.wave)])
        kernel = self.kernel.flags() if self.kernel else []
        return shlex.join(
            ["hipdriver", self.problem.op, *self.problem.flags(), *kernel, *device, *self.options.flags()]
        )
