"""Every MFMA and WMMA form, on small integers that are laid out by the rules of AMD's Matrix Instruction Calculator."""

import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
from amd_programs import COPY, literal, program

TYPES = {
    "f64": (np.float64, 64),
    "f32": (np.float32, 32),
    "f16": (np.float16, 16),
    "bf16": (ml_dtypes.bfloat16, 16),
    "i32": (np.int32, 32),
    "i8": (np.int8, 8),
    "u8": (np.uint8, 8),
    "i4": (np.int8, 4),
    "e4m3": (ml_dtypes.float8_e4m3fn, 8),
    "e5m2": (ml_dtypes.float8_e5m2, 8),
    "e4m3fnuz": (ml_dtypes.float8_e4m3fnuz, 8),
    "e5m2fnuz": (ml_dtypes.float8_e5m2fnuz, 8),
    "e2m3": (ml_dtypes.float6_e2m3fn, 6),
    "e3m2": (ml_dtypes.float6_e3m2fn, 6),
    "e2m1": (ml_dtypes.float4_e2m1fn, 4),
}
FP8_WORDS = [("fp8", "fp8"), ("fp8", "bf8"), ("bf8", "fp8"), ("bf8", "bf8")]


@dataclass
class Form:
    call: str
    size: int
    depth: int
    a: str
    b: str
    out: str
    blocks: int = 1
    wave = 64

    def input_places(self, kind, block, line, k):
        in_lane = self.depth * self.size * self.blocks // 64
        return [(block * self.size + k // in_lane * self.size * self.blocks + line, k % in_lane)]

    def output_place(self, block, i, j):
        height = 1 if self.out == "f64" else 4
        side_by_side = 64 // self.size
        blocks_in_register = math.ceil(64 / (self.size * self.size // height))
        element = block * (self.size * self.size // 64) + i // (height * side_by_side) * height + i % height
        run = block % blocks_in_register + i // height % side_by_side * blocks_in_register
        return run * self.size + j, element

    def product(self, a, b):
        return a @ b.transpose(0, 2, 1)


class Broadcast(Form):
    """Four blocks, with cbsz 1, abid 1 and blgp 3."""

    def product(self, a, b):
        return super().product(a[[1, 1, 3, 3]], b[[1, 2, 3, 0]])


class Scaled(Form):
    """The call scales A by 2^(lane / size), and B by a half."""

    def input_places(self, kind, block, line, k):
        if TYPES[kind][1] < 8:
            return super().input_places(kind, block, line, k)
        half, within = divmod(k, self.depth // 2)
        return [(within // 16 * self.size + line, 16 * half + k % 16)]

    def product(self, a, b):
        return super().product(a * 2.0 ** (np.arange(self.depth) // 32), b / 2)


class Rdna3(Form):
    wave = 32

    def input_places(self, kind, block, line, k):
        return [(line, k), (line + 16, k)]

    def output_place(self, block, i, j):
        element = i // 2
        return i % 2 * 16 + j, element if TYPES[self.out][1] == 32 else 2 * element + ("true" in self.call)


class Rdna4(Form):
    wave = 32

    def input_places(self, kind, block, line, k):
        in_pair = min(64 // TYPES[kind][1], self.depth // 2)  # A lane has at most two registers of neighbours.
        return [(k // in_pair % 2 * 16 + line, k // (2 * in_pair) * in_pair + k % in_pair)]

    def output_place(self, block, i, j):
        return i // 8 * 16 + j, i % 8


def mfma(out, suffix, a, b, shapes):
    call = "mfma_{}_{size}x{size}x{}{}(a, b, c, 0, 0, 0)"
    return [Form(call.format(out, k, suffix, size=size), size, k, a, b, out, blocks) for size, k, blocks in shapes]


def single(depth):
    return [(32, depth, 1), (16, 2 * depth, 1)]


def several(depth):
    return [(32, depth, 2), (16, depth, 4), (4, depth, 16)]


def fp8_forms(formats):
    return [form for p, q in FP8_WORDS for form in mfma("f32", f"_{p}_{q}", formats[p], formats[q], single(16))]


def scaled(size, depth, a, b):
    formats = [["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"].index(each) for each in (a, b)]
    scales = f"1, (127 + lane / {size}) << 8, 0, 126"
    call = f"mfma_scale_f32_{size}x{size}x{depth}_f8f6f4(a, b, c, {formats[0]}, {formats[1]}, {scales})"
    return Scaled(call, size, depth, a, b, "f32")


OCP = {"fp8": "e4m3", "bf8": "e5m2"}
FORMS = {
    "gfx90a": [
        *mfma("f32", "bf16", "bf16", "bf16", single(4) + several(2)),
        *mfma("i32", "i8", "i8", "i8", single(8) + several(4)),
    ],
    "gfx942": [
        *mfma("f32", "f32", "f32", "f32", single(2) + several(1)),
        *mfma("f32", "_xf32", "f32", "f32", single(4)),
        *mfma("f32", "f16", "f16", "f16", single(8) + several(4)),
        *mfma("f32", "bf16_1k", "bf16", "bf16", single(8) + several(4)),
        *mfma("i32", "_i8", "i8", "i8", single(16)),
        *mfma("f64", "f64", "f64", "f64", [(16, 4, 1), (4, 4, 4)]),
        *fp8_forms({"fp8": "e4m3fnuz", "bf8": "e5m2fnuz"}),
        Broadcast("mfma_f32_16x16x4f16(a, b, c, 1, 1, 3)", 16, 4, "f16", "f16", "f32", 4),
    ],
    "gfx950": [
        *mfma("f32", "_f16", "f16", "f16", single(16)),
        *mfma("f32", "_bf16", "bf16", "bf16", single(16)),
        *mfma("i32", "_i8", "i8", "i8", single(32)),
        *fp8_forms(OCP)[2:4],
        scaled(32, 64, "e4m3", "e2m1"),
        scaled(16, 128, "e2m3", "e5m2"),
        scaled(16, 128, "e3m2", "e4m3"),
    ],
    "gfx1100": [
        *(Rdna3(f"wmma_f32_16x16x16_{t}_w32(a, b, c)", 16, 16, t, t, "f32") for t in ("f16", "bf16")),
        Rdna3("wmma_f16_16x16x16_f16_w32(a, b, c, true)", 16, 16, "f16", "f16", "f16"),
        Rdna3("wmma_bf16_16x16x16_bf16_w32(a, b, c, false)", 16, 16, "bf16", "bf16", "bf16"),
        Rdna3("wmma_i32_16x16x16_iu8_w32(true, a, false, b, c, false)", 16, 16, "i8", "u8", "i32"),
        Rdna3("wmma_i32_16x16x16_iu4_w32(true, a, true, b, c, false)", 16, 16, "i4", "i4", "i32"),
    ],
    "gfx1201": [
        *(Rdna4(f"wmma_f32_16x16x16_{t}_w32_gfx12(a, b, c)", 16, 16, t, t, "f32") for t in ("f16", "bf16")),
        *(Rdna4(f"wmma_{t}_16x16x16_{t}_w32_gfx12(a, b, c)", 16, 16, t, t, t) for t in ("f16", "bf16")),
        *(Rdna4(f"wmma_f32_16x16x16_{p}_{q}_w32_gfx12(a, b, c)", 16, 16, OCP[p], OCP[q], "f32") for p, q in FP8_WORDS),
        Rdna4("wmma_i32_16x16x16_iu8_w32_gfx12(false, a, true, b, c, false)", 16, 16, "u8", "i8", "i32"),
        Rdna4("wmma_i32_16x16x32_iu4_w32_gfx12(true, a, true, b, c, false)", 16, 32, "i4", "i4", "i32"),
    ],
}


def registers(form, kind, matrix, places, least_words=1):
    """Returns each lane's 32-bit words, given the places of each element of the matrix."""
    dtype, bits = TYPES[kind]
    codes = matrix.astype(dtype).view(f"u{np.dtype(dtype).itemsize}")
    lanes, words = [0] * form.wave, least_words
    for index in np.ndindex(matrix.shape):
        for lane, element in places(*index):
            lanes[lane] |= int(codes[index]) % 2**bits << element * bits
            words = max(words, -(-(element + 1) * bits // 32))
    return np.array([[lane >> 32 * word & 0xFFFFFFFF for word in range(words)] for lane in lanes])


def trial(form, rng):
    """Returns a block of code that runs the instruction, and asserts the bits of its result."""
    shape = (form.blocks, form.size, form.depth)
    a, b = (rng.integers(*((0, 256) if kind == "u8" else (-3, 4)), shape) for kind in (form.a, form.b))
    c = rng.integers(-3, 4, (form.blocks, form.size, form.size))
    least = 8 if isinstance(form, Scaled) else 1
    tables = {
        "a": registers(form, form.a, a, lambda *index: form.input_places(form.a, *index), least),
        "b": registers(form, form.b, b, lambda *index: form.input_places(form.b, *index), least),
        "c": registers(form, form.out, c, lambda *index: [form.output_place(*index)]),
        "d": registers(form, form.out, form.product(a, b) + c + 0.0, lambda *index: [form.output_place(*index)]),
    }
    lines = [
        f"static const unsigned {name}s[] = {literal(table.flat)}; auto {name} = own<{table.shape[1]}>({name}s);"
        for name, table in tables.items()
    ]
    return f"{{ {' '.join(lines)} assert(same(__builtin_amdgcn_{form.call}, d)); }}\n"


HELPERS = """
template <int N> struct Words { unsigned at[N]; };
template <int N> __device__ Words<N> own(const unsigned* all) { return ((const Words<N>*)all)[threadIdx.x]; }
template <int N> __device__ bool same(Words<N> p, Words<N> q) {
    for (int i = 0; i < N; ++i) if (p.at[i] != q.at[i]) return false;
    return true;
}"""


@pytest.mark.parametrize("arch", FORMS)
def test_every_form(bench, arch):
    rng = np.random.default_rng(0)
    body = "".join(trial(form, rng) for form in FORMS[arch])
    result = bench(program(body, wave=FORMS[arch][0].wave, before=HELPERS), COPY, arch=arch)
    assert result.verdict == "pass", result.reason
