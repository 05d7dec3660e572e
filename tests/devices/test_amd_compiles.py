"""Our kernels and headers under the real hiprtc: with its own header, and with that of ROCm 7 in its place."""

from collections import defaultdict
from dataclasses import replace

import pytest
from code_objects import check_compiled
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.target import HIP_VERSION, gpu_target
from hipdriver.devices.gpu import instruments
from hipdriver.engine.inspection import cases_of
from hipdriver.engine.pool.compilers import compilable_target
from hipdriver.engine.pool.runner import Runner
from hipdriver.subjects.finding import all_solutions, open_subject, operator_of, solution_file
from support import CORPUS, TESTS, need, rocm
from test_corpus import RIGHT

SUBSET = TESTS / "subset.hip"


@pytest.fixture
def runner(monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(rocm()))
    monkeypatch.setenv("PYTHONPATH", str(TESTS))
    with Runner() as runner:
        yield runner


def built_in_kernels():
    return [solution_file(operator, name) for name, operator in all_solutions().items()]


def user_kernels(*paths):
    return [KernelFile(path) for path in paths]


def every_instance(files, target):
    subjects = [open_subject(file, operator_of(file), target) for file in files]
    return [case for subject in subjects for case in cases_of(subject, {}) if case.plan]


def some_instances(files, target):
    """Returns up to two cases of each file, spread over its types and forms."""
    by_file = [every_instance([file], target) for file in files]
    return [case for cases in by_file for case in cases[:: len(cases) // 2 + 1]]


def one_instance_each(files, target):
    """Returns a case for each file that applies: in bf16 if it has that, since our headers do most for that type."""
    chosen = []
    for file in files:
        cases = every_instance([file], target)
        preferred = [case for case in cases if case.problem.dtype.name == "bf16"] or cases
        chosen += preferred[:1]
    return chosen


def compile_all(runner, target, cases, header=""):
    """Compiles the cases and the timing instruments, and returns the names of the kernels."""
    argument_counts = defaultdict(dict)
    for plan in (case.plan for case in cases):
        counts = argument_counts[replace(plan.program, entries=())]
        for entry in plan.program.entries:
            counts.setdefault(entry, None)
        for launch in plan.launches:
            counts[plan.program.entries[launch.entry]] = len(launch.arguments)
    argument_counts[instruments.program()] = dict.fromkeys(instruments.program().entries)
    for program, counts in argument_counts.items():
        runner.call(check_compiled, (replace(program, entries=tuple(counts)), target, list(counts.values()), header))
    return {case.subject.name for case in cases}


def rocm_7_header():
    """Returns ROCm 7.2's hiprtc header, after the macros that its hiprtc would define."""
    path = rocm() / "hiprtc-7.2.2" / "hiprtc_runtime.h"
    need(path.exists(), "ROCm 7's hiprtc header (scripts/test fetches it)")
    lines = ["#define __HIPCC_RTC__ 1"]
    for part, number in zip(("MAJOR", "MINOR", "PATCH"), HIP_VERSION, strict=True):
        lines += [f"#undef HIP_VERSION_{part}", f"#define HIP_VERSION_{part} {number}"]
    return "\n".join([*lines, path.read_text()])


@pytest.mark.parametrize("instances", [some_instances, pytest.param(every_instance, marks=pytest.mark.slow)])
@pytest.mark.long
def test_every_kernel_compiles_and_takes_the_arguments_that_we_pass(runner, instances):
    target = compilable_target(runner, gpu_target("gfx942"))
    files = built_in_kernels() + user_kernels(SUBSET, *(CORPUS / row["file"] for row in RIGHT))
    names = compile_all(runner, target, instances(files, target))
    assert "gemm_mfma" in names
    assert len(names) > 30


@pytest.mark.parametrize("step", [3, pytest.param(1, marks=pytest.mark.slow)], ids=["every third", "all"])
@pytest.mark.long
def test_the_built_in_kernels_compile_for_waves_of_32(runner, step):
    target = compilable_target(runner, gpu_target("gfx1100"))
    files = built_in_kernels()[::step] + user_kernels(SUBSET)
    names = compile_all(runner, target, one_instance_each(files, target))
    assert "gemm_mfma" not in names
    assert len(names) > 20


@pytest.mark.parametrize("arch", ["gfx908", "gfx90a", "gfx1030", "gfx1201"])
@pytest.mark.long
def test_what_depends_on_the_architecture_compiles_for_the_others(runner, arch):
    target = compilable_target(runner, gpu_target(arch))
    files = [solution_file(all_solutions()["gemm_mfma"], "gemm_mfma"), *user_kernels(SUBSET)]
    names = compile_all(runner, target, one_instance_each(files, target))
    assert ("gemm_mfma" in names) == (arch == "gfx90a")


@pytest.mark.parametrize("step", [5, pytest.param(1, marks=pytest.mark.slow)], ids=["every fifth", "all"])
@pytest.mark.parametrize("has_bfloat16", [False, True], ids=["as it is", "with a built-in bf16"])
@pytest.mark.long
def test_the_built_in_kernels_and_the_subset_compile_with_the_header_of_rocm_7(runner, has_bfloat16, step):
    header = rocm_7_header()
    if has_bfloat16:
        header += (TESTS / "standin" / "builtin_bfloat16.h").read_text()
    target = gpu_target("gfx942")
    files = built_in_kernels()[has_bfloat16 % step :: step]
    files += [solution_file(all_solutions()["gemm_mfma"], "gemm_mfma"), *user_kernels(SUBSET)]
    names = compile_all(runner, target, one_instance_each(files, target), header)
    assert "gemm_mfma" in names
    assert len(names) > 10


def test_our_headers_yield_to_names_that_hiprtc_may_gain(runner):
    gained = """
        namespace std {
        template <typename A, typename B> struct is_same { static constexpr bool value = __is_same(A, B); };
        __device__ bool isfinite(hip_bfloat16);
        }
        typedef long long int64_t;
        __device__ inline void __nanosleep(unsigned) {}
        __device__ inline __half __double2half(double x) { return float(x); }
        __device__ inline int atomicAdd_block(int* address, int value) { return atomicAdd(address, value); }
        __device__ inline __half atomicAdd(__half* address, __half value) { return unsafeAtomicAdd(address, value); }
        template <typename T> __device__ T atomicMax_block(T* address, T value) { return atomicMax(address, value); }
    """
    target = gpu_target("gfx942")
    assert compile_all(runner, target, one_instance_each(user_kernels(SUBSET), target), rocm_7_header() + gained)
