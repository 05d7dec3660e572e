"""What --device means on this machine."""

import re
from dataclasses import dataclass, replace

from ...core.errors import InputError, UnavailableError
from ...core.target import Target, gpu_target
from ...devices import BACKENDS
from ..pool.pool import Pool

WAVES = (64, 32)

_DEVICE = re.compile(r"auto|gpu|cpu|(?:hip|cuda)(?::[0-9]{1,4}(?:,[0-9]{1,4})*)?")


@dataclass(frozen=True)
class DeviceChoice:
    """The values of --device, --wave and --arch."""

    name: str = "auto"
    wave: int | None = None
    arch: str | None = None

    def find_all(self, pool: Pool) -> list[list[Target]]:
        """Returns the targets of each device. The emulator has one for each wave size, unless `wave` is given."""
        return _find_devices(pool, self.name, self.wave, self.arch)

    def find_one(self, pool: Pool) -> list[Target]:
        """Returns the targets of the one device that must be named."""
        return self.require_one(self.find_all(pool))

    def require_one(self, devices: list[list[Target]]) -> list[Target]:
        if len(devices) > 1:
            raise InputError(f"--device {self.name} names several devices, and this runs on one")
        return devices[0]


def _find_devices(pool: Pool, device: str, wave: int | None, arch: str | None) -> list[list[Target]]:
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
    """Returns the emulator, standing in for an architecture."""
    gpu = gpu_target(arch)
    if device.lower() not in ("auto", "cpu"):
        raise InputError("--arch makes the cpu device stand in for a GPU, as in --device cpu --arch gfx942")
    if wave not in (None, gpu.wave):
        raise InputError(f"--wave is {wave}, but {gpu.arch} has {gpu.wave} lanes")
    return pool.discover("cpu")[0].emulating(gpu.arch)
