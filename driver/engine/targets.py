"""What --device means on this machine."""

import re
from dataclasses import replace

from ..core.errors import InputError, UnavailableError
from ..core.target import Target
from ..devices import BACKENDS
from .runner import Runner

WAVES = (64, 32)


def find_targets(runner: Runner, device: str, wave: int | None) -> list[Target]:
    """One GPU; or the emulator, at both wave sizes unless `wave` is given."""
    match = re.fullmatch(r"auto|gpu|cpu|(hip|cuda)(?::([0-9]{1,4}))?", device.lower())
    if not match:
        raise InputError(f"--device must be auto, gpu, cpu, hip[:N] or cuda[:N], not {device!r}")
    backends = {"auto": BACKENDS, "gpu": BACKENDS[:-1]}.get(match[0], (match[1] or "cpu",))
    reasons = []
    for backend in backends:
        try:
            found = runner.discover(backend)
        except UnavailableError as error:
            reasons.append(f"{backend}: {error}")
            continue
        if backend == "cpu":
            return [replace(found[0], wave=size) for size in WAVES if wave in (None, size)]
        index = int(match[2] or 0)
        if index >= len(found):
            raise UnavailableError(f"there is no device {backend}:{index}; the last is {found[-1].name}")
        if wave not in (None, found[index].wave):
            raise InputError(f"--wave {wave} is for --device cpu; {found[index].name} has {found[index].wave} lanes")
        return [found[index]]
    raise UnavailableError(f"no device for --device {device}. " + "; ".join(reasons))
