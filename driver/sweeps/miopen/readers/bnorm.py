"""MIOpenDriver's bnorm."""

from ..reader import USUAL_SUFFIXES, Fields, Flag, Line, Reader, Unsupported

_DRIVERS_EPS = 1e-3
"""The driver has no flag for it, and the log leaves it out."""
_OFF_OR_ON = {0: False, 1: True}
_LAYOUTS = {"": "nchw", "NCHW": "nchw", "NCDHW": "nchw", "NHWC": "nhwc", "NDHWC": "nhwc"}

_FLAGS = (
    Flag("-n --batchsize", 32, "n"),
    Flag("-c --in_channels", 3, "c"),
    Flag("-D --in_d", 0, "spatial"),
    Flag("-H --in_h", 32, "spatial"),
    Flag("-W --in_w", 32, "spatial"),
    Flag("-m --mode", 0, "c spatial"),
    Flag("-F --forw", 0, "direction algorithm"),
    Flag("-b --back", 0, "direction algorithm"),
    Flag("-s --save", 0, "saved running"),
    Flag("-r --run", 0, "saved running"),
    Flag("-L --layout", "", "layout"),
    Flag("-I --inverse_variance", 0),
    Flag("-f --activ_mode", 0),
    Flag("-x --activ_alpha", 1.0),
    Flag("-y --activ_beta", 1.0),
    Flag("-z --activ_gamma", 1.0),
    # The driver takes these three, and makes no use of them.
    Flag("-A --alpha", 1.0),
    Flag("-B --beta", 0.0),
    Flag("-P --printconv", 1),
)


def _read(line: Line) -> list[Fields]:
    form = _form(line)
    if line.is_on("activ_mode"):
        raise Unsupported("it has a fused activation")
    if line.is_on("inverse_variance") and form["algorithm"] == "inference":
        raise Unsupported("it gives inference rstd in place of the variance")
    if line.suffix.endswith("16fp32"):
        line.note = "the scale and the bias are f32. Later releases of MIOpen mean 16 bits by the suffix fp32"
    return [{**form, **_tensor(line), "eps": _DRIVERS_EPS}]


def _form(line: Line) -> Fields:
    """Returns the direction and the algorithm, and which statistics there are. With both flags, forward wins."""
    algorithm = line.choice("forw", {0: "", 1: "training", 2: "inference"})
    is_backward = line.choice("back", _OFF_OR_ON) and not algorithm
    saved = line.choice("save", _OFF_OR_ON)
    running = line.choice("run", _OFF_OR_ON)
    # Logs up to 2024 swap -s and -r. Inference and backward each have a use for only one, so either stands for that.
    if is_backward:
        return {"direction": "backward", "algorithm": "training", "saved": saved or running}
    if algorithm == "inference":
        return {"direction": "forward", "algorithm": "inference", "running": saved or running}
    return {"direction": "forward", "algorithm": "training", "saved": saved, "running": running}


def _tensor(line: Line) -> Fields:
    n, c = line.size("batchsize"), line.size("in_channels")
    pixels = max(line.size("in_d"), 1) * line.size("in_h") * line.size("in_w")
    layout = line.choice("layout", _LAYOUTS)
    if line.choice("mode", {0: "per activation", 1: "spatial"}) == "spatial":
        return {"n": n, "c": c, "spatial": pixels, "layout": layout}
    return {"n": n, "c": c * pixels, "spatial": 1, "layout": layout}


READERS = (Reader("bnorm", "bnorm", _FLAGS, _read, {**USUAL_SUFFIXES, "fp16fp32": "f16", "bfp16fp32": "bf16"}),)
