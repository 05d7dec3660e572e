"""rocblas-bench's command lines and YAML entries."""

import itertools
import re
from collections.abc import Mapping, Sequence

from ..core.errors import InputError
from ..core.request import Request
from . import blas, c_numbers
from .found import Ignored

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
_FUNCTION = re.compile(r"(?:rocblas_)?([hsdcz]?)gemm(_batched|_strided_batched)?(_ex3?)?(?:_64)?")


def from_words(words: Sequence[str]) -> Sequence[Request | Ignored]:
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
    return [_request(values, ("transposeA", "transposeB"), usual_ld=128, usual_stride=16384)]


def from_mapping(entry: Mapping[str, str]) -> Sequence[Request | Ignored]:
    """Unlike the flags, an entry's leading dimensions and strides are packed by default."""
    function = entry.get("rocblas_function") or entry["function"]
    if not _FUNCTION.fullmatch(function):
        return [Ignored(function.removeprefix("rocblas_")[:40])]
    return [_request(blas.from_keys(entry) | {"function": function}, ("transA", "transB"), 0, None)]


def _request(values: Mapping[str, str], transposes: Sequence[str], usual_ld: int, usual_stride: int | None) -> Request:
    match = _FUNCTION.fullmatch(values["function"])
    assert match
    letter, batching, extended = match.groups("")
    precision = letter or values.get("precision", "f32_r").lower()
    names = ("a_type", "b_type", "c_type", "d_type", "compute_type")
    # Without _ex there is one type, and the tool goes by A's.
    *types, compute = (blas.type_name(name, values.get(name if extended else "a_type", precision)) for name in names)
    in_place = not (extended and blas.is_on(values, "outofplace"))
    batch = c_numbers.size("batch_count", values.get("batch_count", "1")) if batching else 1
    product = blas.Product(values, [*types[:3], types[2 if in_place else 3]], compute, in_place, batch)
    product.read_sizes(transposes, usual_ld)
    if batching == "_strided_batched":  # An array of pointers has no strides, and is run as a packed batch.
        product.read_strides(usual_stride, raised="" if blas.is_on(values, "any_stride") else "cd")
    flags = c_numbers.integer("flags", values["flags"]) if re.match("[0-9]", values.get("flags", "")) else 0
    product.needs += ["gemm_ex3's conversions"] * (extended == "_ex3")
    product.needs += ["xf32 arithmetic (math mode 1)"] * (blas.is_on(values, "math_mode") and types[0] == "f32_r")
    product.needs += ["packed int8x4 storage (flag 1)"] * (flags & 1 and types[0] == "i8_r")
    product.needs += ["stochastic rounding (flag 32)"] * bool(flags & 32)
    return product.request()
