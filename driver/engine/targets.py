"""What --device means on this machine."""

import re
from dataclasses import replace

from ..core.errors import InputError, UnavailableError
from ..core.target import Target, gpu_target
from ..devices import BACKENDS
from .runner import Pool

WAVES = (64, 32)


def find_targets(pool: Pool, device: str, wave: int | None, arch: str | None = None) -> list[Target]:
    """One GPU; or the emulator, at both wave sizes unless `wave` is given."""
    first, *others = find_devices(pool, device, wave, arch)
    if others:
        raise InputError(f"--device {device} names several devices, and this runs on one")
    return first


def find_devices(pool: Pool, device: str, wave: int | None, arch: str | None = None) -> list[list[Target]]:
    """The targets of each device that is named."""
    if wave not in (None, *WAVES):
        raise InputError(f"a wave has 32 or 64 lanes, not {wave!r}")
    if arch:
        return [[_emulated(pool, device, wave, arch)]]
    match = re.fullmatch(r"auto|gpu|cpu|(hip|cuda)(?::([0-9]{1,4}(?:,[0-9]{1,4})*))?", device.lower())
    if not match:
        raise InputError(f"--device must be auto, gpu, cpu, hip[:N,...] or cuda[:N,...], not {device!r}")
    backends = {"auto": BACKENDS, "gpu": BACKENDS[:-1]}.get(match[0], (match[1] or "cpu",))
    reasons = []
    for backend in backends:
        try:
            found = pool.discover(backend)
        except UnavailableError as error:
            reasons.append(f"{backend}: {error}")
            continue
        if backend == "cpu":
            return [[replace(found[0], wave=size) for size in WAVES if wave in (None, size)]]
        indices = list(dict.fromkeys(map(int, (match[2] or "0").split(","))))
        if max(indices) >= len(found):
            raise UnavailableError(f"there is no device {backend}:{max(indices)}; the last is {found[-1].name}")
        for target in (found[index] for index in indices):
            if wave not in (None, target.wave):
                raise InputError(f"--wave {wave} is for --device cpu; {target.name} has {target.wave} lanes")
        return [[found[index]] for index in indices]
    raise UnavailableError(f"no device for --device {device}. " + "; ".join(reasons))


def _emulated(pool: Pool, device: str, wave: int | None, arch: str) -> Target:
    gpu = gpu_target(arch)
    if device.lower() not in ("auto", "cpu") or gpu.backend != "hip":
        raise InputError("--arch makes the cpu device stand in for an AMD GPU, as in --device cpu --arch gfx942")
    if wave not in (None, gpu.wave):
        raise InputError(f"--wave is {wave}, but {gpu.arch} has {gpu.wave} lanes")
    return pool.discover("cpu")[0].emulating(gpu.arch)
