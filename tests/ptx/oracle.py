"""Runs a few lines of PTX at edge values, on a GPU or on the emulator.

In a trial's text, `<f32` is a register that holds another edge value in each thread, and `=f32` is a register whose
value is the answer. `{4<f32}` is a vector of four. The text may also use:

    %thread          the thread's number
    %memory, %tile   the addresses of 32 KiB of global and of shared memory, both filled with values of one kind
    %map             a tensor map of %memory as 19 rows of 104 16-bit elements, in boxes of 16 rows by `box`
    barrier          8 bytes of shared memory
    %near, %far, %first   spare registers of 32 and 64 bits, and a predicate

To record a GPU's answers, on Hopper:  python tests/ptx/oracle.py tests/ptx/hopper.npz
"""

import hashlib
import re
import struct
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache

import ml_dtypes
import numpy as np
from hipdriver.core.buffer import Buffer, Extent, Role
from hipdriver.core.plan import Launch
from hipdriver.devices.base import Job
from hipdriver.refs import dtypes

MOST_THREADS = 256
TILE_BYTES = 32768
FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
_NARROW = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
_PLACEHOLDER = re.compile(r"(?<![\w%])([<=])([a-z]\w+)")
_VECTOR = re.compile(r"\{(\d+)([<=]\w+)\}")


@dataclass(frozen=True)
class Trial:
    text: str
    threads: int = MOST_THREADS
    fill: str = "random"
    box: int = 64
    relative: float = 0
    absolute: float = 0
    """With either of these the instruction is approximate, and its answer may differ by so much."""

    @property
    def key(self):
        return hashlib.sha256(repr((self.text, self.threads, self.fill, self.box)).encode()).hexdigest()[:10]

    @property
    def expanded(self):
        return _VECTOR.sub(lambda match: "{" + ", ".join([match[2]] * int(match[1])) + "}", self.text)

    def kinds(self, sign):
        """Returns the kind of each input ("<") or output ("=")."""
        return [kind for found, kind in _PLACEHOLDER.findall(self.expanded) if found == sign]


# Values


def _noise(seed, count):
    """Random 64-bit words that no library's version can change."""
    return np.frombuffer(hashlib.shake_128(str(seed).encode()).digest(8 * count), np.uint64)


def _bits(values, dtype):
    with np.errstate(over="ignore"):
        return np.array(values, np.float64).astype(dtype).view(f"u{np.dtype(dtype).itemsize}").astype(np.uint64)


def register_bits(kind):
    if kind in ("pred", "rare"):
        return 1
    if kind == "bytes" or re.fullmatch(r"([subf]|bf)16", kind):
        return 16
    return 64 if kind.endswith("64") else 32


def _edges(kind):
    """Returns 16 values to cross with another operand's, and then further ones."""
    if kind in FLOATS:
        info = ml_dtypes.finfo(FLOATS[kind])
        tiny, normal, largest, eps = map(float, (info.smallest_subnormal, info.smallest_normal, info.max, info.eps))
        first = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, tiny, -normal, largest, 1 + eps, eps / 2, 1 / 3, -2.5, 3]
        first.append(normal * 0.75)
        # Ties and limits of the integers and of every narrower format.
        rest = [0.5, 1.5, 2.5, 127.5, 255.5, 448, 464, 465, 57344, 61440, 65504, 65519, 65520, 1e-40, 3.4e38, 1e39]
        rest += [2.0**power for power in (-150, -149, -134, -133, -25, -24, -17, -16, -10, -9, 15, 31, 32, 63, 64)]
        rest += [1 + odd * 2.0**-power for power in (3, 4, 8, 11, 24) for odd in (1, 3)]
        rest += [1 + 2.0**-power + 2.0**-finer for power in (4, 8, 11) for finer in (20, 40)]
        return _bits([*first, *rest, *(-value for value in rest)], FLOATS[kind])
    if kind == "count":
        return np.array([0, 1, 2, 5, 8, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 259], np.uint64)
    size = register_bits(kind)
    top = 2 ** (size - 1)
    values = [0, 1, 2, 7, -1, -2, -7, top, top - 1, top + 1, 127, 128, 255, 2 ** (size // 2), 0x5A5A5A5A5A5A5A5A, -129]
    values += [2**24 + 1, 2**24 + 3, 2**53 + 1, 2**60 + 2**36 + 1, 2**60 + 2**52 + 1, 2049, 65519, 65520, 257]
    return np.array([value % 2**size for value in values], np.uint64)


def _factors(spread, kind, noise):
    """Returns registers full of numbers for a matrix product.

    Sums of products of `whole` ones are exact. `real` ones span a few binades, and `wide` ones most of their type's.
    `tiny` ones make subnormal numbers, and `odd` ones have a few infinities and NaNs among them.
    """
    dtype = np.dtype((FLOATS | _NARROW)[kind])
    each = max(4 // dtype.itemsize, 1)
    random = _noise(noise[:4].tolist(), each * len(noise)).reshape(-1, each)
    fraction, small = (random >> 11) / 2**52 - 1, random % 2**11
    info = ml_dtypes.finfo(dtype)
    numbers = {
        "whole": small % 7 - 3.0,
        "real": fraction * 2.0 ** (small % 5 - 2.0),
        "wide": fraction * 2.0 ** (small % min(info.maxexp, 30) - min(info.maxexp, 30) / 2) * (small > 400),
        "tiny": fraction * 2.0 ** (small % 6) * (float(info.smallest_normal) if info.maxexp < 20 else 2.0**-70) / 8,
        "odd": np.select([small < 10, small < 20, small < 26], [np.inf, -np.inf, np.nan], small % 3 - 1.0),
    }[spread]
    return numbers.astype(dtype).view(f"u{each * dtype.itemsize}").ravel().astype(np.uint64)


@cache
def values(kind, position, count=MOST_THREADS, *, is_alone=False):
    """Returns the bits of one input. The first two inputs of a trial cross their edges, and the others draw theirs."""
    noise = _noise((kind, position), count)
    if "_" in kind:
        return _factors(*kind.replace("tf32", "f32").split("_"), noise)
    if kind == "zero":
        return noise * 0
    if kind.endswith("x2"):
        return values(kind[:-2], position, is_alone=is_alone) | values(kind[:-2], position + 2) << 16
    if kind == "bytes":
        return np.arange(count, dtype=np.uint64) | noise % 256 << 8
    if kind == "rare":
        return (noise % 50 == 0).astype(np.uint64)
    if kind in ("pred", "lane", "random"):
        return noise % {"pred": 2, "lane": 32, "random": 2**32}[kind]
    edges = _edges(kind)
    if is_alone:
        ordinary = noise >> 64 - register_bits(kind) >> noise % 16
        if kind in FLOATS:
            ordinary = _bits(((noise >> 11) / 2**52 - 1) * 2.0 ** (noise % 16 - 8.0), FLOATS[kind])
        return np.concatenate([edges, ordinary[:48], np.zeros(count, np.uint64)])[:count]
    return edges[[np.arange(count) % 16, np.arange(count) // 16 % 16, noise % len(edges)][min(position, 2)]]


@cache
def _filling(kind):
    if kind.startswith("index"):
        size = int(kind.removeprefix("index")) // 8
        return np.arange(TILE_BYTES // size).astype(f"u{size}")
    size = register_bits(kind) // 8
    return values(kind, 0, TILE_BYTES // size).astype(f"u{size}")


# The kernel

_START = """
.visible .entry trial_{key}(.param .u64 inputs, .param .u64 outputs, .param .u64 memory,
                            .param .align 64 .b8 map[128]) {{
    .reg .b32 %thread, %tile, %near, %word; .reg .b64 %inputs, %outputs, %memory, %map, %far; .reg .pred %first;
    mov.u32 %thread, %tid.x; mov.u32 %tile, tile; ld.param.u64 %memory, [memory];
    mov.u64 %map, map; cvta.param.u64 %map, %map;
    ld.param.u64 %inputs, [inputs]; mad.wide.u32 %inputs, %thread, 8, %inputs;
    ld.param.u64 %outputs, [outputs]; mad.wide.u32 %outputs, %thread, 8, %outputs;
"""
_FILL_TILE = """
    shl.b32 %near, %thread, 2;
FILL:
    cvt.u64.u32 %far, %near; add.u64 %far, %far, %memory; ld.global.b32 %word, [%far];
    {{ .reg .b32 to; add.u32 to, %near, %tile; st.shared.b32 [to], %word; }}
    add.u32 %near, %near, {step}; setp.lt.u32 %first, %near, {size}; @%first bra FILL;
    bar.sync 0;
"""


def _entry(trial):
    before, after = [], []
    counts = {"<": 0, "=": 0}

    def register(match):
        sign, kind = match.groups()
        bits, name = register_bits(kind), f"%{'in' if sign == '<' else 'out'}{counts[sign]}"
        place = f"[%{'inputs' if sign == '<' else 'outputs'}+{counts[sign] * 8 * MOST_THREADS}]"
        counts[sign] += 1
        before.append(f".reg .{'pred' if bits == 1 else f'b{bits}'} {name};")
        if sign == "<" and bits == 1:
            before.append(f"ld.global.b32 %word, {place}; setp.ne.b32 {name}, %word, 0;")
        elif sign == "<":
            before.append(f"ld.global.b{bits} {name}, {place};")
        elif bits == 1:
            after.append(f"selp.b32 %word, 1, 0, {name}; st.global.b32 {place}, %word;")
        else:
            after.append(f"st.global.b{bits} {place}, {name};")
        return name

    body = _PLACEHOLDER.sub(register, trial.expanded)
    fill = _FILL_TILE.format(step=4 * trial.threads, size=TILE_BYTES) if "%tile" in body else ""
    return "\n".join([_START.format(key=trial.key), fill, *before, f"{body};", *after, "ret;", "}"])


def module(trials):
    """Returns PTX with an entry for each trial."""
    head = ".version 8.4\n.target sm_90a\n.address_size 64\n"
    shared = f".shared .align 1024 .b8 tile[{TILE_BYTES}];\n.shared .align 8 .b64 barrier;\n"
    return head + shared + "\n".join(map(_entry, trials)) + "\n"


def answers(device, loaded, entry, trial):
    """Runs a trial, and returns the bits of each output in each thread."""
    kinds = trial.kinds("<")
    inputs = [values(kind, position, is_alone=len(kinds) == 1) for position, kind in enumerate(kinds)]
    outputs = np.zeros((len(trial.kinds("=")), MOST_THREADS), np.uint64)
    extents = []
    for name, data in (("in", np.array(inputs or [[0]])), ("out", outputs), ("memory", _filling(trial.fill))):
        buffer = Buffer.packed(name, dtypes.U8, Role.SCRATCH, (data.nbytes,), ("byte",))
        extents.append(Extent(buffer, device.allocate(data.nbytes)))
        device.write(extents[-1].address, data)
    matrix = Extent(Buffer.packed("memory", dtypes.F16, Role.SCRATCH, (19, 104), ("row", "col")), extents[2].address)
    arguments = [*(struct.pack("Q", extent.address) for extent in extents), device.tensor_map(matrix, (trial.box, 16))]
    launch = Launch(entry, (1, 1, 1), (trial.threads, 1, 1), 0, ())
    device.run(Job(loaded, [(launch, arguments)], extents, 10, timeout_is_explicit=True))
    device.read(extents[1].address, outputs)
    device.release()
    return outputs[:, : trial.threads]


def difference(trial, found, expected):
    """Returns the first answers that differ by more than the trial allows, in words, or an empty string."""
    expected = expected.reshape(found.shape)
    kinds = trial.kinds("<")
    for position, kind in enumerate(trial.kinds("=")):
        agrees = found[position] == expected[position]
        if kind == "f64" or (kind in FLOATS and (trial.relative or trial.absolute)):
            dtype = np.dtype(FLOATS[kind])
            ours, theirs = (each[position].astype(f"u{dtype.itemsize}").view(dtype) for each in (found, expected))
            with np.errstate(all="ignore"):
                ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
                agrees |= np.isnan(ours) & np.isnan(theirs)  # An f64 NaN keeps its payload, as it does on the host.
                if trial.relative or trial.absolute:
                    allowed = (
                        trial.relative * abs(theirs) + trial.absolute + float(ml_dtypes.finfo(dtype).smallest_subnormal)
                    )
                    agrees |= np.isfinite(theirs) & (abs(ours - theirs) <= allowed)
        lines = []
        for thread in np.flatnonzero(~agrees)[:4]:
            inputs = [f"{values(each, at, is_alone=len(kinds) == 1)[thread]:x}" for at, each in enumerate(kinds[:4])]
            answer = f"{found[position, thread]:x}, not {expected[position, thread]:x}"
            lines.append(f"thread {thread} makes ({', '.join(inputs)}) into {answer}")
        if lines:
            return f"output {position} differs in {np.count_nonzero(~agrees)} threads: {'; '.join(lines)}"
    return ""


def gpu_answers(trials):
    """Yields the first NVIDIA GPU's answers to each trial."""
    from hipdriver.devices import discover, open_device
    from hipdriver.devices.gpu.device import Functions

    gpu = open_device(discover("cuda")[0])
    with ExitStack() as unload:
        text = module(trials).encode() + b"\0"
        handles = gpu.runtime.load(text, [f"trial_{trial.key}" for trial in trials], unload)
        loaded = Functions((), None, handles, [gpu.runtime.limits(handle) for handle in handles], unload)
        for entry, trial in enumerate(trials):
            yield answers(gpu, loaded, entry, trial)


def record(path):
    from instructions import FAMILIES

    recorded = {}
    for name, trials in FAMILIES.items():
        found = list(gpu_answers(trials))
        # One array for each family, a byte of the words at a time, compresses several times better.
        recorded[name] = np.concatenate([each.ravel() for each in found]).view(np.uint8).reshape(-1, 8).T.copy()
        recorded[f"{name}_keys"] = np.array([(trial.key, each.size) for trial, each in zip(trials, found, strict=True)])
        np.savez_compressed(path, **recorded)


def recorded_answers(path, family):
    """Returns the answers to a family's trials by their keys, each as one row."""
    with np.load(path) as recorded:
        words = recorded[family].T.copy().view(np.uint64).ravel()
        keys, sizes = recorded[f"{family}_keys"].T
    return dict(zip(keys, np.split(words, np.cumsum(sizes.astype(int))[:-1]), strict=True))


if __name__ == "__main__":
    record(sys.argv[1])
