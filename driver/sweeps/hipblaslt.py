"""hipblaslt-bench's command lines and YAML entries."""

from collections.abc import Mapping, Sequence

from ..core.errors import InputError
from . import blas, c_numbers
from .found import Command, Ignored

_LISTED = ("m", "n", "k", *(f"{kind}{matrix}" for kind in ("ld", "stride_") for matrix in "abcde"))
"""Repeating one of these builds a list, of which only a grouped gemm uses more than the first."""
_UNSUPPORTED = {
    "grouped_gemm": "a grouped gemm",
    "bias_vector": "a bias",
    "activation_type": "an activation",
    "use_e": "an auxiliary output",
    "gradient": "a gradient epilogue",
    **dict.fromkeys(("scaleA", "scaleB", "scaleC", "scaleD", "scaleE", "scaleAlpha_vector"), "scale factors"),
    **dict.fromkeys(("amaxScaleA", "amaxScaleB", "amaxD"), "a largest magnitude (amax)"),
    **dict.fromkeys(("swizzleA", "swizzleB"), "a swizzled layout"),
}
_EITHER = ("verify", "scaleC", "scaleD")
"""Each of these is a switch in some versions, and takes a number in others."""
_VALUED = frozenset(
    """function transA transB batch_count batch_mode alpha beta alphai betai precision a_type b_type c_type d_type
    compute_type compute_input_typeA compute_input_typeB scale_type bias_type bias_source bias_stride aux_type
    initialization iters cold_iters api_method algo_method solution_index requested_solution splitk wgm
    activation_type activation_arg1 activation_arg2 scaleA scaleB device workspace rotating function_filter yaml data
    skip_slow_solution_ratio sm_count_target uniform_summation_order streamk_tile_scheduling hybrid_assignment_policy
    int4_encoding cotenant-cus cotenant-max-occupancy""".split()  # noqa: SIM905
).union(_LISTED)
_SWITCHES = frozenset(
    """any_stride c_equal_d HMM use_user_args print_kernel_info use_gpu_timer flush log_function_name help version
    dump_matrix ulp adaptive""".split()  # noqa: SIM905
).union(_UNSUPPORTED) - {*_VALUED, *_EITHER}


def from_words(words: Sequence[str]) -> Sequence[Command]:
    if not words or not words[0].startswith("-"):
        return []
    options = blas.read_options("hipblaslt-bench", words, _VALUED, _SWITCHES, _EITHER)
    values = {name: given[0] if name in _LISTED else given[-1] for name, given in options.items()}
    if other := next((name for name in ("help", "version", "yaml", "data") if name in values), None):
        return [Ignored(f"hipblaslt-bench --{other}")]
    if values.get("function", "matmul") != "matmul":
        raise InputError(f"hipblaslt-bench has no function {values['function'][:40]!r}")
    return [_request(values)]


def from_mapping(entry: Mapping[str, str]) -> Sequence[Command]:
    values = blas.from_keys(entry)
    return [_request(values | {"compute_type": values.get("compute_type", "f32_r").removeprefix("c_")})]


def _request(values: Mapping[str, str]) -> Command:
    types = [blas.type_name(f"{x}_type", values.get(f"{x}_type", values.get("precision", "f16_r"))) for x in "abcd"]
    compute = values.get("compute_type", "f32_r")
    if not compute.startswith("f32_"):  # Such as f32_bf16_r, which is no element type.
        compute = blas.type_name("compute_type", compute)
    batch = c_numbers.size("batch_count", values.get("batch_count", "1"))
    gemm = blas.LoggedGemm(values, types, compute, blas.is_on(values, "c_equal_d"), batch)
    gemm.read_sizes(("transA", "transB"), default_ld=0)
    if not blas.is_on(values, "batch_mode"):  # An array of pointers has no strides, and is run as a packed batch.
        gemm.read_strides(None, raised="" if blas.is_on(values, "any_stride") else "abcd")
    gemm.needs += dict.fromkeys(what for name, what in _UNSUPPORTED.items() if blas.is_on(values, name))
    for name, own in zip(("compute_input_typeA", "compute_input_typeB"), types, strict=False):
        if values.get(name, own) not in (own, "", "invalid", "none"):
            gemm.needs.append(f"{name[-1]} converted to {values[name][:40]}")
    return gemm.request()
