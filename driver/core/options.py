"""How to go about a run."""

from dataclasses import dataclass
from pathlib import Path

PAGE_ALIGNMENTS = ("both", "end", "front", "none")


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
    """Another subject will run on the same inputs, so the worker keeps them and the reference."""
    shares_device: bool = False
    """Other workers use the device too, so a timing must wait for its turn."""
    fresh: bool = False
    """The subject starts as in a new process, with no state left over from earlier cases."""
    planted: tuple[float, ...] = ()
    """Values to put among the data. See planting.py."""
    judged_share: float = 1.0
    """Of a large output's blocks. What fails with a part fails with all, so no flag sets this."""

    def flags(self) -> list[str]:
        """Returns the flags for those options that decide the verdict."""
        words = []
        if self.data:
            words += ["--data", ",".join(self.data)]
        if self.planted:
            words += [f"--plant={','.join(map(repr, self.planted))}"]
        if self.seed:
            words += ["--seed", str(self.seed)]
        if self.page_align != "both":
            words += ["--page-align", self.page_align]
        if self.timeout:
            words += ["--timeout", f"{self.timeout:g}"]
        if self.strict:
            words.append("--strict")
        if self.sanitize:
            words.append("--sanitize")
        if not self.verify:
            words += ["-V", "0"]
        return words
