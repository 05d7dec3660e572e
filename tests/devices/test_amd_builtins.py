"""AMD's built-in functions and inline assembly on the emulator, and what it says of those that it lacks."""

import shutil

import pytest
from amd_programs import COPY, literal, program
from hipdriver.ops.gemm import Gemm
from hipdriver.ops.softmax import Softmax
from hipdriver.ops.transpose import Transpose
from hipdriver.refs.dtypes import E4M3FNUZ, F16, F32
from support import TESTS, edited, need, rocm, spawn

KERNELS = TESTS / "faults" / "emulator"
KEPT = -100
"""Stands for the lane's old value, in a list of the lanes that are read."""


def passes(result):
    assert result.verdict == "pass", (result.reason, result.details)


def reads(expression, sources):
    """Returns code which asserts that each lane gets the value of the given one. A lane's value is 100 + its number."""
    return f"{{ const int from[] = {literal(sources)}; assert(int({expression}) == 100 + from[lane]); }}\n"


def in_groups(pattern, wave=64):
    """Returns the pattern of a group of lanes, repeated over the wave."""
    return [KEPT if lane == KEPT else first + lane for first in range(0, wave, len(pattern)) for lane in pattern]


def dpp(control, rows=15, banks=15):
    return f"__builtin_amdgcn_update_dpp(0, 100 + lane, {control}, {rows}, {banks}, false)"


def test_moves_between_64_lanes(bench):
    swaps = "__builtin_amdgcn_permlane{}_swap(100 + lane, 200 + lane, false, false)[{}]"
    moves = {
        dpp(0x1B): in_groups([3, 2, 1, 0]),
        dpp(0x103): in_groups([*range(3, 16), *[KEPT] * 3]),
        dpp(0x112): in_groups([KEPT, KEPT, *range(14)]),
        dpp(0x121): in_groups([15, *range(15)]),
        dpp(0x130): [*range(1, 64), KEPT],
        dpp(0x134): [*range(1, 64), 0],
        dpp(0x138): [KEPT, *range(63)],
        dpp(0x13C): [63, *range(63)],
        dpp(0x140): in_groups(range(15, -1, -1)),
        dpp(0x141): in_groups(range(7, -1, -1)),
        dpp(0x142, rows=0xA): [KEPT] * 16 + [15] * 16 + [KEPT] * 16 + [47] * 16,
        dpp(0x143): [KEPT] * 32 + [31] * 32,
        dpp(0x155, banks=0x6): in_groups([KEPT] * 4 + [5] * 8 + [KEPT] * 4),
        "__builtin_amdgcn_update_dpp(7, 100 + lane, 0x111, 15, 15, true)": in_groups([KEPT, *range(15)]),
        "__builtin_amdgcn_ds_swizzle(100 + lane, 0x401f)": in_groups([*range(16, 32), *range(16)]),
        "__builtin_amdgcn_ds_swizzle(100 + lane, 0x0078)": in_groups([3] * 8),
        "__builtin_amdgcn_ds_swizzle(100 + lane, 0x80b1)": in_groups([1, 0, 3, 2]),
        "__builtin_amdgcn_ds_swizzle(100 + lane, 0xc020)": in_groups([*range(1, 32), 0]),
        "__builtin_amdgcn_ds_bpermute(4 * (lane + 65), 100 + lane)": [*range(1, 64), 0],
        "__builtin_amdgcn_ds_permute(4 * (lane / 2), 100 + lane)": [*range(1, 64, 2), *[KEPT] * 32],
        "__builtin_amdgcn_readlane(100 + lane, 63)": [63] * 64,
        "100 + __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0))": range(64),
        swaps.format(32, 0): [*range(32), *range(100, 132)],
        swaps.format(32, 1): [*range(32, 64), *range(132, 164)],
        swaps.format(16, 0): in_groups([*range(16), *range(100, 116)]),
    }
    body = "".join(reads(*move) for move in moves.items())
    body += f"if (lane % 4) {reads(dpp(0x111), in_groups([KEPT, KEPT, 1, 2]))}"
    body += "assert(__builtin_amdgcn_perm(0x87654321, 0x00008000, 0x0b0c0701) == 0xff008780);"
    body += "assert(__builtin_amdgcn_cvt_pkrtz(0, 2051)[1] == 2050);"
    passes(bench(program(body), COPY, arch="gfx950"))


def test_moves_between_32_lanes(bench):
    permute = "__builtin_amdgcn_permlane{}16(0, 100 + lane, 0x89abcdef, 0x01234567, false, false)"
    moves = {
        dpp(0x163): in_groups([3, 2, 1, 0], 32),
        permute.format(""): in_groups(range(15, -1, -1), 32),
        permute.format("x"): range(31, -1, -1),
        "__builtin_amdgcn_mov_dpp8(100 + lane, 001234567)": in_groups(range(7, -1, -1), 32),
    }
    body = "".join(reads(*move) for move in moves.items())
    passes(bench(program(body, wave=32), COPY, arch="gfx1100"))


ASSEMBLY = r"""
    float sum = lane, dot = 1;
    for (int twice = 0; twice < 1; ++twice)
        asm("s_nop 0\n\tv_add_f32 %0, %2, %3 row_shr:8 bound_ctrl:0" : "=v"(sum) : "0"(sum), "v"(sum), "v"(sum));
    STEP(row_shr:4); STEP(row_shr:2); STEP(row_shr:1);
    STEP(row_bcast:15 row_mask:0xa);
    STEP(row_bcast:31 row_mask:0xc);
    assert(sum == lane * (lane + 1) / 2);
    asm volatile("v_dot2c_f32_f16 %[to], %[p], %[p] ; a comment"
                 : [to] "+v"(dot)
                 : [p] "v"(__floats2half2_rn(2, 3)));
    asm volatile("" : "+v"(dot) : "s"(1));
    assert(dot == 14 && __builtin_LINE() == 21);
    asm volatile("s_setprio 1\n s_waitcnt vmcnt(%0) lgkmcnt(0)" ::"n"(2));
    never<false>();
"""
ASSEMBLY_HELPERS = """#define STEP(how) asm volatile("v_add_f32_dpp %0, %0, %0 " #how : "+v"(sum))
template <bool IS> __device__ void never() { if constexpr (IS) asm("s_endpgm"); }"""


def test_inline_assembly(bench):
    passes(bench(program(ASSEMBLY, before=ASSEMBLY_HELPERS), COPY, arch="gfx942"))


def test_a_barrier_in_assembly_needs_its_wait(bench):
    exchange = """__shared__ int all[128];
        all[lane] = lane;
        asm volatile("{}\\n s_barrier" ::: "memory");
        assert(all[127 - lane] == 127 - lane);"""

    def run(wait):
        return bench(program(exchange.format(wait), threads=128), COPY, sanitize=True)

    passes(run("s_waitcnt lgkmcnt(0)"))
    race = run("s_waitcnt vmcnt(0)")
    assert race.verdict == "race"
    assert ".hip:11" in " ".join(race.details)


BUFFERS = """
    unsigned words[4] = {1, 2, 3, 4};
    const auto three = __builtin_amdgcn_make_buffer_rsrc(words, 0, 12, 0x00020000);
    const auto loaded = __builtin_amdgcn_raw_buffer_load_b128(three, 4, 0, 0);
    assert(loaded[0] == 2 && loaded[1] == 3 && loaded[2] == 0 && loaded[3] == 0);
    assert(__builtin_amdgcn_raw_buffer_load_b8(three, -1, 0, 0) == 0);
    assert(__builtin_amdgcn_raw_buffer_load_b16(three, 4, 4, 0) == 3);
    typedef unsigned Two __attribute__((vector_size(8)));
    __builtin_amdgcn_raw_buffer_store_b64(Two{7, 8}, three, 8, 0, 0);
    assert(words[2] == 7 && words[3] == 4);
"""


def test_buffers_check_each_word(bench):
    passes(bench(program(BUFFERS), COPY, arch="gfx942"))


@pytest.mark.parametrize(
    ("body", "what"),
    [
        ('asm volatile("s_endpgm");', "inline assembly at"),
        ('asm volatile("nop");', "inline assembly at"),
        ("__builtin_amdgcn_s_getreg(1);", "__builtin_amdgcn_s_getreg at"),
        ("if (lane == 0) __builtin_amdgcn_readlane(lane, 5);\n __syncthreads();", "another branch"),
        (
            "__builtin_amdgcn_raw_buffer_load_b32(__builtin_amdgcn_make_buffer_rsrc(x, 0, 4, 0), 0, 4, 0);",
            "scalar offset",
        ),
    ],
)
def test_what_the_emulator_lacks_is_not_checked(bench, body, what):
    result = bench(program(body), COPY)
    assert (result.verdict, result.exit) == ("unsupported", 3)
    assert result.reason.startswith("not checked: the emulator cannot run")
    assert what in result.reason
    assert ".hip:8" in result.reason


def test_a_mistake_beside_a_builtin_is_still_a_mistake(bench):
    result = bench(program("__builtin_amdgcn_ds_swizzle(lane);"), COPY)
    assert (result.verdict, result.exit) == ("error", 2)


def test_reductions_and_hints_as_people_write_them(bench):
    passes(bench((KERNELS / "dpp_quad.hip").read_text(), Softmax(outer=2, length=9), sanitize=True))
    assert bench(edited(KERNELS / "dpp_quad.hip", "<0x4e>(sum)", "<0xe4>(sum)"), Softmax(length=9)).verdict == "wrong"
    passes(bench((KERNELS / "scheduling_hints.hip").read_text(), Transpose(rows=3, cols=4), wave=32))


def test_wmma_and_a_wrong_fragment_index(bench):
    problem = Gemm(dtype=F16, out_dtype=F32, m=32, n=16, k=32)
    passes(bench((KERNELS / "wmma_rdna3.hip").read_text(), problem, arch="gfx1100"))
    for_rdna4 = edited(KERNELS / "wmma_rdna3.hip", "2 * i + threadIdx.x / 16", "i + threadIdx.x / 16 * 8")
    assert bench(for_rdna4, problem, arch="gfx1100").verdict == "wrong"


def test_mfma_through_buffers_and_its_twins(bench):
    need(shutil.which("clang++"), "clang++")
    kernel, problem = KERNELS / "mfma_buffers.hip", Gemm(dtype=F16, out_dtype=F32, m=19, n=32, k=32, trans_b=1)
    passes(bench(kernel.read_text(), problem, arch="gfx942", sanitize=True))
    assert bench(edited(kernel, "4 * run + i) * n", "run + 4 * i) * n"), problem).verdict == "wrong"
    too_long = bench(edited(kernel, "m * k * 2", "m * k * 4"), problem, sanitize=True)
    assert too_long.verdict == "fault"
    assert "past the end of a" in too_long.reason


def test_fp8_mfma_takes_the_architectures_own_format(bench):
    kernel = KERNELS / "mfma_fp8.hip"
    problem = Gemm(dtype=E4M3FNUZ, m=16, n=32, k=64, trans_b=1, scale_a="tensor", scale_b="tensor")
    passes(bench(kernel.read_text(), problem, arch="gfx942"))
    assert bench(edited(kernel, "gfx942", "gfx950"), problem, arch="gfx950").verdict == "wrong"


def test_vectors_of_bf16(bench):
    types = "typedef __bf16 Eight __attribute__((ext_vector_type(8)));"
    body = """Eight ones;
        for (int i = 0; i < 8; ++i) ones[i] = (__bf16)1.5f;
        assert(__builtin_amdgcn_mfma_f32_16x16x32_bf16(ones, ones, {}, 0, 0, 0)[3] == 72);"""
    passes(bench(program(body, before=types), COPY, arch="gfx950"))


def test_a_vector_whose_size_depends_on_a_template_keeps_it(bench):
    types = """template <int N> struct Vectors {
        using Before = __attribute__((__vector_size__(N * sizeof(float)))) float;
        using After = float __attribute__((vector_size(4 * N), aligned(4)));
    };"""
    body = "assert(sizeof(Vectors<4>::Before) == 16 && sizeof(Vectors<4>::After) == 16);"
    passes(bench(program(body, before=types), COPY))


def test_clang_takes_over_unless_cxx_has_chosen():
    need(shutil.which("clang++") and shutil.which("g++"), "g++ or clang++")
    command = ("transpose --rows 4 --cols 3 -t 0 --device cpu --kernel", KERNELS / "ext_vector_members.hip")
    assert spawn(*command, env={"CXX": None}).code == 0
    chosen = spawn(*command, env={"CXX": "g++"})
    assert chosen.code == 2
    assert "leave CXX unset" in chosen.out + chosen.err


@pytest.mark.parametrize(("name", "arch"), [("wmma_rdna3.hip", "gfx1100"), ("mfma_buffers.hip", "gfx942")])
def test_amds_compiler_takes_the_same_text(name, arch):
    outcome = spawn("inspect", KERNELS / name, "--arch", arch, env={"ROCM_PATH": rocm()})
    assert outcome.code == 0, outcome
