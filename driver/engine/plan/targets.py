"""What --device means on this machine."""

import re
from dataclasses import replace

from ...core.errors import InputError, UnavailableError
from ...core.target import Target, gpu_target
from ...devices import BACKENDS
from ..pool.runner import Pool

WAVES = (64, 32)

_DEVICE = re.compile(r"auto|gpu|cpu|(?:hip|cuda)(?::[0-9]{1,4}(?:,[0-9]{1,4})*)?")


def find_targets(pool: Pool, device: str, wave: int | None, arch: str | None = None) -> list[Target]:
    """Returns one GPU, or the emulator at both wave sizes unless `wave` is given."""
    first, *others = find_devices(pool, device, wave, arch)
    if others:
        raise InputError(f"--device {device} names several devices, and this runs on one")
    return first


def find_devices(pool: Pool, device: str, wave: int | None, arch: str | None = None) -> list[list[Target]]:
    """Returns, for each device that is named, its targets."""
    if wave not in (None, *WAVES):
        raise InputError(f"a wave has 32 or 64 lanes, not {wave!r}")
    if arch:
        return [[_emulated(pool, device, wave, arch)]]
    if not _DEVICE.fullmatch(device.lower()):
        raise InputError(f"--device must be auto, gpu, cpu, hip[:N,...] or cuda[:N,...], not {device!r}")
    kind, _, numbers = device.lower().partition(":")
    indices = [int(number) for number in numbers.split(",")] if numbers else [0]

    reasons = []
    for backend in _backends(kind):
        try:
            found = pool.discover(backend)
        except UnavailableError as error:
            reasons.append(f"{backend}: {error}")
            continue
        if backend == "cpu":
            return [[replace(found[0], wave=size) for size in WAVES if wave in (None, size)]]
        return [[gpu] for gpu in _chosen_gpus(found, indices, wave)]
    raise UnavailableError(f"no device for --device {device}. " + "; ".join(reasons))


def _backends(kind: str) -> list[str]:
    """Returns the back ends to try for --device, in order."""
    if kind == "auto":
        return list(BACKENDS)
    if kind == "gpu":
        return [backend for backend in BACKENDS if backend != "cpu"]
    return [kind]


def _chosen_gpus(found: list[Target], indices: list[int], wave: int | None) -> list[Target]:
    """Returns the GPUs with these indices, each once."""
    if max(indices) >= len(found):
        raise UnavailableError(f"there is no device {found[0].backend}:{max(indices)}; the last is {found[-1].name}")
    gpus = [found[index] for index in dict.fromkeys(indices)]
    for gpu in gpus:
        if wave not in (None, gpu.wave):
            raise InputError(f"--wave {wave} is for --device cpu; {gpu.name} has {gpu.wave} lanes")
    return gpus


def _emulated(pool: Pool, device: str, wave: int | None, arch: str) -> Target:
    """Returns the emulator, standing in for an AMD architecture."""
    gpu = gpu_target(arch)
    if device.lower() not in ("auto", "cpu") or gpu.backend != "hip":
        raise InputError("--arch makes the cpu device stand in for an AMD GPU, as in --device cpu --arch gfx942")
    if wave not in (None, gpu.wave):
        raise InputError(f"--wave is {wave}, but {gpu.arch} has {gpu.wave} lanes")
    return pool.discover("cpu")[0].emulating(gpu.arch)
