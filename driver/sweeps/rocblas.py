"""rocblas-bench's command lines and YAML entries."""

import itertools
import re
from collections.abc import Mapping, Sequence

from ..core.errors import InputError
from . import blas, c_numbers
from .found import Command, Ignored

_VALUED = frozenset(
    """function m n k transposeA transposeB lda ldb ldc ldd stride_a stride_b stride_c stride_d batch_count alpha beta
    alphai betai precision a_type b_type c_type d_type compute_type composite_compute_type initialization verify test
    iters cold_iters algo solution_index flags math_mode device parallel_devices api workspace workspace_size
    flush_memory_size flush_batch_count yaml data function_filter name_filter kl ku incx incy stride_x stride_y side
    uplo diag geam_ex_op""".split()  # noqa: SIM905
)
_SWITCHES = frozenset(
    """any_stride outofplace atomics_allowed atomics_not_allowed HMM fortran log_function_name log_datatype z help
    version rocblas_tensile_commit_hash""".split()  # noqa: SIM905
)
_DEFAULT_LD = 128
_DEFAULT_STRIDE = 128 * 128
"""The defaults of rocblas-bench's flags."""
_FLAG_PACKED_INT8 = 1
_FLAG_STOCHASTIC_ROUNDING = 32
"""Bits of rocblas_gemm_flags."""
_FUNCTION = re.compile(r"(?:rocblas_)?([hsdcz]?)gemm(_batched|_strided_batched)?(_ex3?)?(?:_64)?")


def from_words(words: Sequence[str]) -> Sequence[Command]:
    if not words or not words[0].startswith("-"):
        return []  # Prose, or one of the program's own notices.
    functions = [after for word, after in itertools.pairwise(words) if word in ("-f", "--function")]
    if functions and not _FUNCTION.fullmatch(functions[-1]):
        return [Ignored(functions[-1][:40])]
    values = {name: given[-1] for name, given in blas.read_options("rocblas-bench", words, _VALUED, _SWITCHES).items()}
    if other := next((name for name in ("help", "version", "yaml", "data") if name in values), None):
        return [Ignored(f"rocblas-bench --{other}")]
    if not functions:
        raise InputError("rocblas-bench needs a function, as in -f gemm")
    return [_request(values, ("transposeA", "transposeB"), _DEFAULT_LD, _DEFAULT_STRIDE)]


def from_mapping(entry: Mapping[str, str]) -> Sequence[Command]:
    """Unlike the flags, an entry's leading dimensions and strides are packed by default."""
    function = entry.get("rocblas_function") or entry["function"]
    if not _FUNCTION.fullmatch(function):
        return [Ignored(function.removeprefix("rocblas_")[:40])]
    return [
        _request(
            blas.from_keys(entry) | {"function": function}, ("transA", "transB"), default_ld=0, default_stride=None
        )
    ]


def _request(
    values: Mapping[str, str], transposes: Sequence[str], default_ld: int, default_stride: int | None
) -> Command:
    match = _FUNCTION.fullmatch(values["function"])
    assert match
    letter, batching, extended = match.groups("")
    precision = letter or values.get("precision", "f32_r").lower()
    names = ("a_type", "b_type", "c_type", "d_type", "compute_type")
    # Without _ex there is one type, and the tool goes by A's.
    *types, compute = (blas.type_name(name, values.get(name if extended else "a_type", precision)) for name in names)
    in_place = not (extended and blas.is_on(values, "outofplace"))
    batch = c_numbers.size("batch_count", values.get("batch_count", "1")) if batching else 1
    if in_place:
        types[3] = types[2]  # D is C.
    gemm = blas.LoggedGemm(values, types, compute, in_place, batch)
    gemm.read_sizes(transposes, default_ld)
    if batching == "_strided_batched":  # An array of pointers has no strides, and is run as a packed batch.
        gemm.read_strides(default_stride, raised="" if blas.is_on(values, "any_stride") else "cd")
    flags = c_numbers.integer("flags", values["flags"]) if re.match("[0-9]", values.get("flags", "")) else 0
    if extended == "_ex3":
        gemm.needs.append("gemm_ex3's conversions")
    if blas.is_on(values, "math_mode") and types[0] == "f32_r":
        gemm.needs.append("xf32 arithmetic (math mode 1)")
    if flags & _FLAG_PACKED_INT8 and types[0] == "i8_r":
        gemm.needs.append("packed int8x4 storage (flag 1)")
    if flags & _FLAG_STOCHASTIC_ROUNDING:
        gemm.needs.append("stochastic rounding (flag 32)")
    return gemm.request()
