"""The table of architectures, and the emulator and the real compilers seeing the same target."""

import re

import pytest
from hipdriver.core.errors import CompileError, UnavailableError
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.target import cpu_target
from hipdriver.engine.pool.compilers import compile_for_arch
from hipdriver.engine.pool.runner import Runner
from hipdriver.ops.transpose import Transpose
from hipdriver.subjects.finding import open_subject
from support import ROOT, TESTS, rocm

AMD = TESTS / "faults" / "amd"
SMALL = "transpose --rows 3 --cols 4 -t 0 --format jsonl"


def transpose(header="// block: 1", before="", statement=""):
    """Returns the text of a right kernel, in which one thread of each block moves an element."""
    return f"""// op: transpose
// grid: cols, rows
{header}
{before}
__global__ void k(const float* x, float* y, int rows, int cols) {{
    {statement}
    if (threadIdx.x + threadIdx.z == 0) y[blockIdx.x * rows + blockIdx.y] = x[blockIdx.y * cols + blockIdx.x];
}}
"""


@pytest.fixture
def with_rocm(monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(rocm()))


# Limits


@pytest.mark.parametrize(
    ("arch", "verdict"), [("gfx942", "unsupported"), ("gfx950", "pass"), ("gfx11-generic", "unsupported")]
)
def test_amds_shared_memory(cli, arch, verdict):
    assert cli(SMALL, "--arch", arch, "--kernel", AMD / "large_dynamic_lds.hip").verdicts == [verdict]


@pytest.mark.parametrize(("arch", "kib"), [("sm_75", 64), ("sm_80", 163), ("sm_89", 99), ("sm_120", 99)])
def test_nvidias_shared_memory(cli, write, arch, kib):
    kernel = write("k.hip", transpose(f"// block: 1\n// shared: {kib * 1024 + 1}"))
    cli("inspect --arch", arch, kernel).says(3, f"past this device's {kib * 1024}")


@pytest.mark.parametrize(("target", "verdict"), [("--arch gfx942", "pass"), ("--device cpu --wave 32", "unsupported")])
def test_only_nvidia_limits_a_block_to_64_along_z(cli, write, target, verdict):
    kernel = write("k.hip", transpose("// block: 1, 1, 128"))
    assert cli(SMALL, target, "--kernel", kernel).verdicts == [verdict]


def test_a_generic_target_has_its_generations_macros(cli, write):
    before = "#if !__GFX11__ || !__gfx11_generic__\n#error\n#endif"
    record = cli(SMALL, "--arch gfx11-generic --kernel", write("k.hip", transpose(before=before))).record
    assert (record["verdict"], record["wave"]) == ("pass", 32)


@pytest.mark.parametrize(("arch", "code"), [("sm_100a", 0), ("sm_100f", 0), ("sm_100", 0), ("sm_120a", 2)])
def test_nvidias_suffix_enables_an_architectures_own_instructions(cli, write, arch, code):
    kernel = write("k.hip", transpose(statement='asm volatile("tcgen05.fence::before_thread_sync;");'))
    outcome = cli("inspect --arch", arch, kernel)
    assert outcome.code == code, outcome.err


@pytest.mark.parametrize(("arch", "code"), [("sm_100", 0), ("sm_100a", 0), ("sm_103", 3)])
def test_requires_ignores_nvidias_suffix(cli, write, arch, code):
    kernel = write("k.hip", transpose().replace("// grid", "// requires: arch == sm_100a\n// grid"))
    assert cli("inspect --arch", arch, kernel).code == code


# Versions


@pytest.mark.parametrize("wave", [32, 64])
def test_the_emulator_takes_the_branch_that_a_current_toolkit_does(cli, write, wave):
    current = """
        CUDA_VERSION >= 12000 && CUDART_VERSION == CUDA_VERSION && __CUDACC_VER_MAJOR__ == CUDA_VERSION / 1000
        && HIP_VERSION_MAJOR >= 6 && HIP_VERSION / 100000 == HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR
        && ROCM_VERSION >= 60000
    """
    slip = f"\n#if {' '.join(current.split())}\nif (blockIdx.x == 1) return;\n#endif\n"
    outcome = cli(SMALL, f"--device cpu --wave {wave} --kernel", write("k.hip", transpose(statement=slip)))
    assert (outcome.code, outcome.verdicts) == (1, ["wrong"])


@pytest.mark.parametrize(
    ("arch", "condition"),
    [
        ("gfx942", "HIP_VERSION / 100000 == 603 && HIP_VERSION_MAJOR == 6 && __HIP__ && !defined(CUDA_VERSION)"),
        ("sm_90", "CUDA_VERSION / 1000 == __CUDACC_VER_MAJOR__ && CUDART_VERSION >= 13000 && __CUDA_ARCH_SPECIFIC__"),
    ],
)
def test_our_reader_and_the_real_compiler_see_the_same_versions(cli, with_rocm, write, arch, condition):
    """Both must take the branch: one to find the kernel, and the other to compile it."""
    kernel = write("k.hip", transpose(before=f"#if {condition}") + "#endif\n")
    outcome = cli("inspect --arch", arch, kernel)
    assert outcome.code == 0, outcome.err


# The same subset everywhere


def test_the_subset_program_uses_every_name_that_the_manual_lists():
    page = (ROOT / "docs" / "portability.md").read_text()
    listed = set(re.findall(r"`([^`]+)`", page.partition("\n## The names\n")[2]))
    program = (TESTS / "subset.hip").read_text() + (TESTS / "subset_names.h").read_text()
    used = set(re.findall(r"(?:std::)?\w+", re.sub(r"//.*", "", program)))
    assert len(listed) > 500
    assert listed - used == set()


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_nvrtc_compiles_the_subset(cli, arch):
    outcome = cli("inspect --arch", arch, TESTS / "subset.hip")
    assert outcome.code == 0, outcome.err


def test_hiprtc_compiles_what_it_lacks_by_itself(cli, with_rocm):
    outcome = cli("inspect --arch gfx942", *(AMD / f"{name}.hip" for name in ("std_isnan", "reduce_sync")))
    assert outcome.code == 0, outcome.err


@pytest.mark.parametrize("arch", ["gfx942", "sm_90"])
def test_a_kernel_may_declare_names_that_we_supply(cli, with_rocm, write, arch):
    before = "#ifdef __HIP_PLATFORM_AMD__\n__device__ int __reduce_add_sync(unsigned, int x) { return x; }\n#endif"
    statement = "const int warpSize = 16; y[0] = __reduce_add_sync(~0u, warpSize);"
    outcome = cli("inspect --arch", arch, write("k.hip", transpose(before=before, statement=statement)))
    assert outcome.code == 0, outcome.err


# Asking the real compiler


def compile_transpose(path, arch):
    with Runner() as runner:
        compile_for_arch(runner, open_subject(KernelFile(path), Transpose, cpu_target()), Transpose(batch=1), arch)


def test_the_real_compiler_has_its_say(with_rocm):
    compile_transpose(AMD / "warp_size_array.hip", "gfx942")
    with pytest.raises(CompileError, match="local memory"):
        compile_transpose(AMD / "static_lds.hip", "gfx942")


@pytest.mark.parametrize("arch", ["gfx950", "gfx11-generic"])
def test_an_architecture_that_the_compiler_lacks_is_not_blamed_on_the_kernel(with_rocm, arch):
    with pytest.raises(UnavailableError, match=arch):
        compile_transpose(AMD / "warp_size_array.hip", arch)


def test_a_missing_compiler_is_not_blamed_on_the_kernel(monkeypatch):
    monkeypatch.setenv("ROCM_PATH", "/nowhere")
    with pytest.raises(UnavailableError, match=r"install ROCm|hip-python is not installed"):
        compile_transpose(AMD / "warp_size_array.hip", "gfx942")
