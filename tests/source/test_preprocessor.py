"""Conditions, includes and macros are read as the compiler reads them."""

import random
import re
import shutil
import subprocess

import pytest
from hipdriver.core.errors import InputError
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.paths import INCLUDES
from hipdriver.core.target import cpu_target, gpu_target
from hipdriver.ops import OPERATORS
from hipdriver.source.kernel import load_kernel
from hipdriver.source.outline import Setting, read_outline
from hipdriver.source.tokens import tokenize
from hipdriver.source.unit import build_unit
from support import need, rocm, spawn

HEADER = "// op: transpose\n// grid: cols, rows\n// block: 1\n"
KERNEL = """__global__ void k(const float* x, float* y, int rows, int cols) {
    y[at(blockIdx.x, blockIdx.y, rows)] = x[at(blockIdx.y, blockIdx.x, cols)];
}
"""
AT = "__device__ inline int at(int row, int col, int width) { return row * width + col; }\n"
RUN = "transpose --rows 3 --cols 4 -t 0 --kernel k.hip"


def our_tokens(path, **setting):
    return [token.text for token in our_unit(path, **setting).tokens]


def our_unit(path, **setting):
    return build_unit(read_outline(path, Setting(cpu_target(), (), **setting)))


def compilers_tokens(path, *flags, compiler="g++"):
    target = [f"-D{name}={value}" for name, value in cpu_target().macros().items()]
    prelude = ["-I", INCLUDES, "-imacros", INCLUDES / "hipdriver/prelude.h"]
    command = [compiler, "-E", "-P", "-w", "-std=c++17", "-nostdinc", "-x", "c++", *target, *prelude, *flags, path]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [token.text for token in tokenize(re.sub(r"(?m)^#.*", "", output))]


CONDITIONS = [
    "INT_MAX > 32767",
    "defined(__GNUC__) && __GNUC__ >= 4",
    "defined __clang__",
    "010 == 8",
    "0b101 == 5 && 1'000 == 1000",
    "'a' == 97 && '\\n' == 10",
    "-1 < 0u",
    "~0u > 0xffffffff",
    "(2 || 0) + 1 == 2",
    "3 > 2 > 1",
    "1 bitand 3 and not 0",
    "__has_builtin(__builtin_expect)",
    "__has_builtin(__builtin_nothing_of_the_kind)",
    "__has_attribute(noinline) && __has_cpp_attribute(nodiscard)",
    '__has_include("here.h") && !__has_include(<nowhere.h>)',
    'HAS("here.h")',
    "defined(__has_include)",
    "defined(FLT_MAX) && defined(__forceinline__) && defined(hipThreadIdx_x) && CHAR_BIT == 8",
    "UINT32_C(1) << 31 > 0",
    "__SIZEOF_POINTER__ == 8 && __cplusplus >= 201703L && __cpp_if_constexpr",
    "defined(__cpp_exceptions) || 1",
    "__LINE__ > 5",
    "1 /* a comment\n over two lines */ &\\\n& 1",
]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_conditions_agree_with_the_compiler(write, monkeypatch, compiler):
    monkeypatch.setenv("CXX", need(shutil.which(compiler), compiler))
    write("here.h", "from_here\n")
    groups = [
        f'#if {condition}\nyes_{number}\n#include "here.h"\n#else\nno_{number}\n#endif\n'
        for number, condition in enumerate(CONDITIONS)
    ]
    path = write("k.hip", "#define HAS(name) __has_include(name)\n" + "".join(groups))
    expected = compilers_tokens(path, compiler=compiler)
    assert {"yes_0", "no_6"} <= set(expected)
    assert our_tokens(path) == expected
    laid_out = write("elsewhere/k.hip", "".join(our_unit(path).pieces))
    assert compilers_tokens(laid_out, compiler=compiler) == expected


MACROS = r"""
#define EMPTY
#define TWICE(x) x x
#define PASTE(a, b) a##b
#define QUOTE(x) #x
#define CALL(f, ...) f(__VA_ARGS__)
#define LOG(format, ...) print(format, ##__VA_ARGS__)
#define OPTIONAL(first, ...) list(first __VA_OPT__(,) __VA_ARGS__)
#define SELF SELF + 1
#define LATER TWICE
#define NAME "here.h"
TWICE(TWICE(a)) PASTE(left, right) PASTE(, alone) QUOTE(one  "two") CALL(PASTE, x, 1) SELF LATER(b) TWICE;
LOG("text") LOG("text", 1, 2) OPTIONAL(1) OPTIONAL(1, 2, 3)
#pragma push_macro("SELF")
#undef SELF
SELF
#pragma pop_macro("SELF")
SELF EMPTY
#include NAME
"""


def test_macros_agree_with_the_compiler(write):
    write("here.h", "from_here\n")
    path = write("k.hip", MACROS)
    assert our_tokens(path) == compilers_tokens(path)


def random_lines(rng, headers, depth=0):
    """Returns directives, and words that tell where they stand. The macro V is not known when the file is read."""
    lines = []
    for _ in range(rng.randint(1, 4)):
        name = rng.choice("AB")
        kind = rng.choice(["word", "define", "undef", "include", "include", "if", "if"])
        if kind == "define":
            lines += [f"#undef {name}", f"#define {name} {rng.choice(['0', '1', '010', 'V'])}"]
        elif kind == "undef":
            lines.append(f"#undef {name}")
        elif kind == "include" and headers:
            lines.append(f'#include "{rng.choice(headers)}"')
        elif kind == "if" and depth < 2:
            conditions = ["V", "V == 2", "!V", "A", "B > 1", "defined(A)", "!defined B", "0", "INT_MAX"]
            for word in ["if", *rng.choice([[], ["elif"]])]:
                lines += [f"#{word} {rng.choice(conditions)}", *random_lines(rng, headers, depth + 1)]
            lines += ["#else", *random_lines(rng, headers, depth + 1), "#endif"]
        lines.append(f"word_{rng.randrange(10**6)} __LINE__")
    return lines


@pytest.mark.parametrize("seed", range(12))
def test_the_laid_out_text_means_what_the_files_do_for_every_value_of_a_define(write, seed):
    rng = random.Random(seed)
    write("plain.h", "\n".join(random_lines(rng, [])))
    write("once.h", "\n".join(["#pragma once", *random_lines(rng, ["plain.h", "guarded.h"])]))
    write("guarded.h", "\n".join(["#ifndef GUARD", "#define GUARD", *random_lines(rng, ["once.h"]), "#endif"]))
    path = write("k.hip", "\n".join(random_lines(rng, ["plain.h", "once.h", "guarded.h"]) * 2))
    unit = our_unit(path, macros=(("V", "V"),), varying=frozenset("V"))
    laid_out = write("elsewhere/k.hip", "".join(unit.pieces))
    for value in range(3):
        assert compilers_tokens(laid_out, f"-DV={value}") == compilers_tokens(path, f"-DV={value}")


@pytest.mark.parametrize(
    ("condition", "device_flags"),
    [
        ("#ifdef __GNUC__", "--device cpu"),
        ("#if 010 == 8", "--device cpu"),
        ("#ifdef __SANITIZE_THREAD__", "--sanitize"),
    ],
)
def test_an_include_under_a_condition_is_read(cli, write, condition, device_flags):
    write("at.h", AT)
    write("k.hip", f'{HEADER}{condition}\n#include "at.h"\n#endif\n{KERNEL}')
    outcome = cli(RUN, device_flags)
    assert outcome.code == 0, outcome


def test_a_define_that_varies_with_the_problem_chooses_the_include(cli, write):
    write("narrow.h", "#pragma once\n#define PLACE(row, col, width) plain(row, col, width)\n")
    write("wide.h", "#pragma once\n#define PLACE(row, col, width) 0\n")
    write(
        "k.hip",
        HEADER + "// define: WIDTH = cols\n\n" + AT.replace("at(", "plain(")
        + '#if WIDTH > 0 && WIDTH < 5\n#include "narrow.h"\n#else\n#include "wide.h"\n#endif\n'
        + KERNEL.replace("at(", "PLACE("),
    )  # fmt: skip
    assert cli("transpose --rows 3 --cols 4,5 -t 0 --kernel k.hip --format jsonl").verdicts == ["pass", "wrong"]


def test_what_an_undecided_branch_reaches_through_macros_is_kept(cli, write):
    text = """// define: WIDTH = cols

    __device__ int first_zero() { return 0; }
    __device__ void second_step(const float*& x) { x -= 1; }
    #define ZERO first_zero()
    #if WIDTH > 0
    #define STEP_BACK(x) second_step(x)
    __device__ int one() {
    #if WIDTH > 1
        int count(0);
        ++count;
    #endif
        return count;
    }
    #else
    #define STEP_BACK(x)
    #endif
    #define FINISH STEP_BACK(x)
    """
    body = "{\n#if WIDTH > 0\nx += ZERO + one();\n#endif\nFINISH;\n"
    write("k.hip", HEADER + text + AT + KERNEL.replace("{\n", body))
    outcome = cli(RUN)
    assert outcome.code == 0, outcome


@pytest.mark.parametrize("guard", ["#pragma once\n{text}", "#ifndef H{level}\n#define H{level}\n{text}#endif\n"])
def test_a_library_in_an_undecided_branch_is_laid_out_once(write, guard):
    for level in range(30):
        text = f'#include "{level + 1}.h"\n#include "{level + 1}.h"\nlevel_{level}\n'
        write(f"{level}.h", guard.format(level=level, text=text))
    path = write("k.hip", '#if V\n#include "0.h"\n#endif\n')
    unit = our_unit(path, macros=(("V", "V"),), varying=frozenset("V"))
    assert [token.text for token in unit.skipped] == [f"level_{level}" for level in reversed(range(30))]


def test_a_file_may_include_itself_a_few_times_but_not_for_ever(write):
    levels = "#ifndef A\n#define A\n{0}#undef A\n#elif !defined(B)\n#define B\n{0}#undef B\n#elif 1\nleaf\n#endif\n"
    path = write("k.hip", levels.format('#include "k.hip"\n' * 3))
    assert our_tokens(path) == compilers_tokens(path) == ["leaf"] * 9
    with pytest.raises(InputError, match="nest more than 50 deep"):
        our_tokens(write("k.hip", '#if 1\n#include "k.hip"\n#include "k.hip"\n#endif\n'))


def test_line_numbers_survive_an_include_that_the_compiler_skips(cli, write):
    write("long.h", "\n" * 50)
    lines = '// define: WIDTH = cols\n#if WIDTH > 100\n#include "long.h"\n#endif\n'
    write("k.hip", HEADER + lines + KERNEL)
    cli(RUN).says(2, "k.hip:9:")


# The host's compiler has none of these, so only the vendor's can tell that the first branch is the one.
ONLY_THE_VENDOR_KNOWS = {
    "gfx942": "__has_builtin(__builtin_amdgcn_readfirstlane)",
    "sm_90": "defined(__CUDA_FP16_TYPES_EXIST__) && __has_include(<cuda_fp8.h>)",
}


@pytest.mark.parametrize("arch", ONLY_THE_VENDOR_KNOWS)
def test_the_vendors_compiler_decides_what_only_it_knows(write, arch):
    write("fast.h", "#pragma once\n__device__ inline int at(int r, int c, int n) { return plain(r, c, n); }\n")
    write("slow.h", '#error "the wrong branch"\n')
    choice = f'#if {ONLY_THE_VENDOR_KNOWS[arch]}\n#include "fast.h"\n#else\n#include "slow.h"\n#endif\n'
    path = write("k.hip", HEADER + AT.replace("at(", "plain(") + choice + KERNEL)
    outcome = spawn("inspect", path, "--arch", arch, env={"ROCM_PATH": rocm() if arch == "gfx942" else None})
    assert outcome.code == 0, outcome


def test_an_architecture_test_inside_a_macro_is_noticed(cli, write):
    broken_on_the_cpu = KERNEL.replace("    y[", "#if ARCH >= 700\n    y[").replace("}\n", "#endif\n}\n")
    write("k.hip", HEADER + "#define ARCH __CUDA_ARCH__\n" + AT + broken_on_the_cpu)
    record = cli(RUN, "--device cpu --wave 32 --format jsonl").record
    assert (record["verdict"], record["arch"]) == ("pass", "sm_90")


def test_a_compiler_that_does_not_work_is_not_the_files_fault(write):
    write("at.h", AT)
    path = write("k.hip", f'{HEADER}#if 1\n#include "at.h"\n#endif\n{KERNEL}')
    spawn("inspect", path, "--arch sm_90", env={"CXX": "false"}).says(3, "'false'")


def test_a_file_is_split_and_preprocessed_once_for_many_headers(cli, write, monkeypatch):
    log = write("calls.txt", "")
    wrapper = write("cxx.sh", f'#!/bin/sh\ncase "$*" in *-imacros*) echo called >> {log};; esac\nexec g++ "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("CXX", str(wrapper))
    write("at.h", AT)
    write("k.hip", f'{HEADER}#ifndef NOTHING\n#include "at.h"\n#endif\n{KERNEL}')
    for line in ("requires: rows > 0", "requires: cols > 0", "align: 32"):
        assert cli(RUN, "--device cpu --wave 64 --dry-run --header", [line]).code == 0
    assert log.read_text() == "called\n"


UNCHANGED_SINCE_RELEASE = """// op: transpose
// grid: cols, rows
// block: 1
// define: TILE = 4

#include <cstdio>
#include "once.h"
#ifdef __HIP_PLATFORM_AMD__
#include "guarded.h"
#elif defined(USE_SOMETHING_ELSE)
#include "once.h"
void host_only() { puts("never"); }
#else
#include "guarded.h"
#endif
#if __has_include("once.h") && TILE > 2
#define BOTH(name) __device__ int name() { return 0; } void host_##name() {}
#endif
BOTH(zero)
__global__ void __launch_bounds__(64) k(const float* x, float* y, int rows, int cols) {
#pragma unroll
    for (int i = zero(); i < 1; i++) y[at(blockIdx.x, blockIdx.y, rows)] = x[at(blockIdx.y, blockIdx.x, cols)];
}
int main() { return 0; }
"""


@pytest.mark.parametrize("target", [cpu_target(64), cpu_target(32), gpu_target("sm_90"), gpu_target("gfx942")], ids=str)
def test_the_hash_of_a_file_is_what_released_result_files_hold(write, target):
    write("once.h", "#pragma once\n" + AT)
    write("guarded.h", '#ifndef _GUARDED_H_\n#define _GUARDED_H_\n#include "once.h"\nvoid unused();\n#endif\n')
    kernel = load_kernel(KernelFile(write("k.hip", UNCHANGED_SINCE_RELEASE)), target, OPERATORS)
    assert kernel.hash == {"amd": "952dbf86a5c5ccf5", "nvidia": "8e016a0f8d0755f7"}[target.vendor]
