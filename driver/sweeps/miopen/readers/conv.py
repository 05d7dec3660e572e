"""MIOpenDriver's conv."""

import math

from ....core.errors import InputError
from ..reader import USUAL_SUFFIXES, Fields, Flag, Line, Reader, Unsupported

_DEPTH = "in_d fil_d pad_d stride_d dilation_d out_pad_d"
_FLAGS = (
    Flag("-n --batchsize", 100, "n"),
    Flag("-c --in_channels", 3, "c"),
    Flag("-k --out_channels", 32, "k"),
    Flag("-g --group_count", 1, "groups"),
    Flag("-_ --spatial_dim", 2, _DEPTH),
    Flag("-! --in_d", 32, "in_d"),
    Flag("-H --in_h", 32, "in_h"),
    Flag("-W --in_w", 32, "in_w"),
    Flag("-@ --fil_d", 3, "fil_d"),
    Flag("-y --fil_h", 3, "fil_h"),
    Flag("-x --fil_w", 3, "fil_w"),
    Flag("-$ --pad_d", 0, "pad_d"),
    Flag("-p --pad_h", 0, "pad_h"),
    Flag("-q --pad_w", 0, "pad_w"),
    Flag("-# --conv_stride_d", 1, "stride_d"),
    Flag("-u --conv_stride_h", 1, "stride_h"),
    Flag("-v --conv_stride_w", 1, "stride_w"),
    Flag("-^ --dilation_d", 1, "dilation_d"),
    Flag("-l --dilation_h", 1, "dilation_h"),
    Flag("-j --dilation_w", 1, "dilation_w"),
    Flag("-% --trans_output_pad_d", 0, "out_pad_d"),
    Flag("-Y --trans_output_pad_h", 0, "out_pad_h"),
    Flag("-X --trans_output_pad_w", 0, "out_pad_w"),
    Flag("-z --pad_mode", "default", "pad_d pad_h pad_w"),
    Flag("-m --mode", "conv", "transposed"),
    Flag("-b --bias", 0, "with_bias"),
    Flag("-I --in_layout", "NCHW", "layout"),
    Flag("-f --fil_layout", "NCHW", "layout"),
    Flag("-O --out_layout", "NCHW", "layout"),
    Flag("-F --forw", 0, "direction"),
    Flag("-Z --tensor_vect", 0),
    Flag("-L --vector_length", 1),
    Flag("-U --in_cast_type", "-1"),
    Flag("-T --out_cast_type", "-1"),
    Flag("-R --wei_cast_type", "-1"),
    # These choose MIOpen's solver, or how its driver makes and checks data.
    Flag("-S --solution", "-1"),
    Flag("-s --search", 0),
    Flag("-P --printconv", 1),
    Flag("-M --math_type", 0),
    Flag("-C --verification_cache", ""),
    Flag("-G --gpualloc", 0),
    Flag("-o --dump_output", 0),
    Flag("-d --in_data", ""),
    Flag("-e --weights", ""),
    Flag("-a --in_bias", ""),
    Flag("-D --dout_data", ""),
    Flag("--gpubuffer_check", 0),
)
_DIRECTIONS = {1: "forward", 2: "backward-data", 4: "backward-weights"}
_LAYOUTS = {"NCHW": "nchw", "NCDHW": "nchw", "NHWC": "nhwc", "NDHWC": "nhwc"}


def _read(line: Line) -> list[Fields]:
    forw = line.integer("forw")
    if not 0 <= forw <= sum(_DIRECTIONS):
        raise InputError(f"-F is {forw}, and must be a sum of 1, 2 and 4, or 0 for all")
    if line.is_on("tensor_vect") or line.integer("vector_length") != 1:
        raise Unsupported("it needs a layout with vectors of channels")
    if any(line.text(f"{tensor}_cast_type") != "-1" for tensor in ("in", "out", "wei")):
        raise Unsupported("it casts a tensor to fp8")

    fields: Fields = line.sizes(n="batchsize", c="in_channels", k="out_channels", groups="group_count")
    fields["transposed"] = line.choice("mode", {"conv": False, "trans": True})
    if fields["transposed"] and line.is_logged and fields["groups"] > 1:
        fields["k"] *= fields["groups"]
        line.note = "MIOpen logged a transposed convolution's -k for one group, so k is that times -g"
    axes = line.choice("spatial_dim", {2: "hw", 3: "dhw"})
    if "d" not in axes and any(name in line and line.integer(name) > 1 for name in ("in_d", "fil_d")):
        line.note = "the depth has no effect without --spatial_dim 3"
    if any(name in line for name in ("in_data", "weights", "in_bias", "dout_data")):
        line.note = "the files of data are not read"
    for axis in axes:
        fields |= _along(line, axis, transposed=fields["transposed"])
    if line.text("pad_mode") != "default":
        fields |= _pads(line, fields, axes)
    fields["layout"] = _layout(line, fields, axes)

    directions = [name for bit, name in _DIRECTIONS.items() if forw & bit or forw == 0]
    if line.is_on("bias") and directions != ["forward"]:
        line.note = "the gradient of the bias is left out: it is a reduce"
    return [{"direction": name, **fields, "with_bias": line.is_on("bias") and name == "forward"} for name in directions]


def _along(line: Line, axis: str, *, transposed: bool) -> Fields:
    names = {"in": "in", "fil": "fil", "pad": "pad", "stride": "conv_stride", "dilation": "dilation"}
    if transposed:
        names["out_pad"] = "trans_output_pad"
    return {f"{ours}_{axis}": line.size(f"{theirs}_{axis}") for ours, theirs in names.items()}


def _pads(line: Line, fields: Fields, axes: str) -> Fields:
    """Returns the padding that -z asks for. It acts only on a plain convolution without dilation."""
    is_same = line.choice("pad_mode", {"default": False, "valid": False, "same": True})
    if fields["transposed"] or any(fields[f"dilation_{axis}"] != 1 for axis in axes):
        return {}
    pads = {}
    for axis in axes:
        stride = max(fields[f"stride_{axis}"], 1)
        overhang = fields[f"fil_{axis}"] - (fields[f"in_{axis}"] % stride or stride)
        pads[f"pad_{axis}"] = max(overhang, 0) // 2 if is_same else 0
    return pads


def _layout(line: Line, fields: Fields, axes: str) -> str:
    """Returns the one layout of all three tensors. A tensor of one channel or one pixel lies the same in both."""
    inner = fields["k" if fields["transposed"] else "c"] // max(fields["groups"], 1)
    extents = {
        "in_layout": (fields["c"], math.prod(fields[f"in_{axis}"] for axis in axes)),
        "fil_layout": (inner, math.prod(fields[f"fil_{axis}"] for axis in axes)),
        "out_layout": (fields["k"],),
    }
    for flag in extents:
        if line.text(flag) not in _LAYOUTS:
            raise Unsupported(f"it needs the layout {line.text(flag)[:40]!r}")
    layouts = {_LAYOUTS[line.text(flag)] for flag, sizes in extents.items() if min(sizes) > 1}
    if len(layouts) > 1:
        raise Unsupported("its tensors have different layouts, and hipdriver has one for all three")
    return layouts.pop() if layouts else _LAYOUTS[line.text("in_layout")]


READERS = (Reader("conv", "conv", _FLAGS, _read, suffixes={**USUAL_SUFFIXES, "int8": "i8"}),)
