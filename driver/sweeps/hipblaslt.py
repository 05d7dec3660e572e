"""hipblaslt-bench's command lines and YAML entries."""

from collections.abc import Mapping, Sequence

from ..core.errors import InputError
from ..refs import dtypes
from . import blas, c_numbers
from .found import Command, Ignored

_LISTED = ("m", "n", "k", *(f"{kind}{matrix}" for kind in ("ld", "stride_") for matrix in "abcde"))
"""Repeating one of these builds a list, of which only a grouped gemm uses more than the first."""
_UNSUPPORTED = {
    "grouped_gemm": "a grouped gemm",
    "use_e": "an auxiliary output",
    "gradient": "a gradient epilogue",
    "scaleE": "a scale for the auxiliary output",
    "scaleAlpha_vector": "an alpha for each row",
    **dict.fromkeys(("amaxScaleA", "amaxScaleB", "amaxD"), "a largest magnitude (amax)"),
    **dict.fromkeys(("swizzleA", "swizzleB"), "a swizzled layout"),
}
_SCALES = {"0": None, "none": None, "1": "tensor", "s": "tensor", "2": "vector", "v": "vector"}
_MICROSCALING = ("3", "4", "5", "6", "7", "8", "1001")
"""The modes with a scale of 8 bits for each 16 or 32 elements."""
_ACTIVATIONS = {"none": None, "relu": "relu", "gelu": "gelu_tanh", "swish": "silu"}
_OTHER_ACTIVATIONS = ("clamp", "sigmoid")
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
    dump_matrix ulp adaptive bias_vector""".split()  # noqa: SIM905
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
    if compute.startswith("f32_") and _converts_exactly(types[:2], compute.removeprefix("f32_")):
        compute = "f32_r"
    notes = []
    if types[2] != types[3] and c_numbers.real("beta", values.get("beta", "0")) == 0:
        notes.append(f"C is given D's type, {types[3]}, since it is not read")
        types[2] = types[3]
    batch = c_numbers.size("batch_count", values.get("batch_count", "1"))
    gemm = blas.LoggedGemm(values, types, compute, blas.is_on(values, "c_equal_d"), batch, notes=notes)
    gemm.read_sizes(("transA", "transB"), default_ld=0)
    if not blas.is_on(values, "batch_mode"):  # An array of pointers has no strides, and is run as a packed batch.
        gemm.read_strides(None, raised="" if blas.is_on(values, "any_stride") else "abcd")
    gemm.needs += dict.fromkeys(what for name, what in _UNSUPPORTED.items() if blas.is_on(values, name))
    for name, own in zip(("compute_input_typeA", "compute_input_typeB"), types, strict=False):
        if values.get(name, own) not in (own, "", "invalid", "none"):
            gemm.needs.append(f"{name[-1]} converted to {values[name][:40]}")
    _read_scales(gemm)
    _read_bias(gemm)
    _read_activation(gemm)
    return gemm.request()


def _converts_exactly(types: Sequence[str], to: str) -> bool:
    """Returns whether A and B lose nothing when a compute type such as f32_f16_r converts them."""
    return to in ("f16_r", "bf16_r") and all(name == to or blas.element_type(name) in dtypes.FP8 for name in types)


def _read_scales(gemm: blas.LoggedGemm) -> None:
    for matrix in "AB":
        mode = gemm.values.get(f"scale{matrix}") or "0"
        if mode in _SCALES:
            gemm.fused[f"scale_{matrix.lower()}"] = _SCALES[mode]
        elif mode in _MICROSCALING:
            gemm.needs.append(f"8-bit scales for blocks of {matrix} (scale{matrix} {mode})")
        else:
            raise InputError(f"scale{matrix} is {mode[:40]!r}, which is not a mode of scaling")
    gemm.fused["scale_d"] = blas.is_on(gemm.values, "scaleD")
    if blas.is_on(gemm.values, "scaleC") and c_numbers.real("beta", gemm.values.get("beta", "0")) != 0:
        gemm.needs.append("a scale for C")


def _read_bias(gemm: blas.LoggedGemm) -> None:
    if not blas.is_on(gemm.values, "bias_vector"):
        return
    if gemm.values.get("bias_source", "d").lower() != "d":
        gemm.needs.append("a bias that is the gradient of A or B")
    if blas.is_on(gemm.values, "bias_stride") and gemm.batch > 1:
        gemm.needs.append("a bias for each matrix of the batch")
    a, b, _, d = gemm.types
    name = gemm.values.get("bias_type", "default")
    if name not in ("", "default", "invalid", "none"):
        name = blas.type_name("bias_type", name)
    elif blas.element_type(a) in dtypes.FP8 and blas.element_type(b) in dtypes.FP8:
        name = "bf16_r" if d in ("f32_r", "bf16_r") else "f16_r"
    else:
        name = d
    dtype = blas.element_type(name)
    if dtype is None or dtype.kind != "float":
        gemm.needs.append(f"a bias in {name}")
    gemm.fused |= {"bias": True, "bias_dtype": dtype}


def _read_activation(gemm: blas.LoggedGemm) -> None:
    name = gemm.values.get("activation_type") or "none"
    if name in _ACTIVATIONS:
        gemm.fused["activation"] = _ACTIVATIONS[name]
    elif name in _OTHER_ACTIVATIONS:
        gemm.needs.append(f"the activation {name}")
    else:
        raise InputError(f"activation_type is {name[:40]!r}, which is not an activation")
