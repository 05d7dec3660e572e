"""What goes into a run: a problem, a kernel, a device, and how to go about it."""

import hashlib
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .operator import Operator
from .plan import Plan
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
    variant: str = ""
    """Which of `tune`'s candidates it is."""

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
    shares_device: bool = False
    """Other workers use the device too, so a timing must wait for its turn."""

    def flags(self) -> list[str]:
        """Those that decide the verdict."""
        words = ["--data", ",".join(self.data)] if self.data else []
        words += ["--seed", str(self.seed)] if self.seed else []
        words += ["--page-align", self.page_align] if self.page_align != "both" else []
        words += ["--timeout", f"{self.timeout:g}"] if self.timeout else []
        return words + ["--strict"] * self.strict + ["--sanitize"] * self.sanitize + ["-V", "0"] * (not self.verify)


@dataclass(frozen=True)
class Case:
    problem: Operator
    kernel: KernelFile | None
    """None for a host function or a view, and if no built-in solution applies."""
    target: Target
    options: Options = field(default_factory=Options)
    plan: Plan | None = None
    refusal: str = ""
    """Why there is no plan."""
    kernel_hash: str = ""
    other_code: str = ""
    """Code that a GPU would compile and the emulator does not, so that a failure there proves nothing."""
    step: int = 0
    """Its place in a chain, from 1."""
    calls: int = 1
    """How often a log named it."""
    own_repro: str = ""
    """For a problem that no flags can describe."""

    @property
    def kernel_name(self) -> str:
        if self.kernel and self.kernel.variant:
            return f"{self.kernel} [{self.kernel.variant}]"
        return str(self.kernel or (("view" if self.problem.view else "host") if self.plan else "none"))

    @property
    def id(self) -> str:
        """The same for the same problem and kernel, on any device and after any edit of the kernel."""
        kernel = self.kernel.flags() if self.kernel else []
        identity = json.dumps([self.problem.op, self.problem.flags(), kernel, *[self.step] * bool(self.step)])
        return f"{self.problem.op}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"

    def repro(self) -> str:
        problem, kernel = self.problem, self.kernel
        launches = self.plan.launches if self.plan and kernel and not kernel.builtin else ()
        flags = problem.flags_for([each.buffer for launch in launches for each in launch.arguments if each.buffer])
        words = [problem.op, *flags, *(kernel.flags() if kernel else []), *self.target.flags(), *self.options.flags()]
        return self.own_repro or self.command(words)

    def command(self, words: Sequence[str]) -> str:
        plugin = self.problem.plugin
        return shlex.join(["hipdriver", *["--plugin", plugin] * bool(plugin), *words])
