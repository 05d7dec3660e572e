"""Convolution in two and three dimensions, plain or transposed, with its two gradients."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

from ...core.buffer import Buffer
from ...core.errors import InputError
from ...core.fields import derived, element_type, integer, size, switch
from ...core.form_fields import form_choice, layouts, presence
from ...core.interface import Arguments, Declaration, Interface
from ...core.operator import Operator
from ...core.planting import NONFINITE, Spread, overflowing_values
from ...core.probe import Change, Probe
from ...core.trial import Contract, Reference, Trial
from ...data.generators import Rng, converted
from ...refs.conv.bound import Bounded
from ...refs.conv.products import DataGradient, Forward, Product, WeightGradient
from ...refs.conv.sums import Axis
from ...refs.dtypes import BF16, F16, F32, FLOATS, I8, I32, TF32, Array, DType
from .. import scaling
from . import data as conv_data
from . import geometry, probes
from .grouping import blocked_reference, grouped

WINOGRAD = "winograd-accuracy"
"""What reports say that a kernel with `algorithm: winograd` assumes."""

_OUTPUT_TYPES = {F16: (F16, F32), BF16: (BF16, F32), I8: (I32,)}
"""The types of the result that go with a type of the operands, the default first. Any other goes with itself."""
_OUTPUTS = (
    "transposed ? (in_{0} - 1) * stride_{0} + (fil_{0} - 1) * dilation_{0} + 1 - 2 * pad_{0} + out_pad_{0}"
    " : (in_{0} + 2 * pad_{0} - (fil_{0} - 1) * dilation_{0} - 1 + stride_{0}) / stride_{0}"
)
_X = ("n", "c", "in_d", "in_h", "in_w")
_Y = ("n", "k", "out_d", "out_h", "out_w")
_WEIGHT = ("transposed ? c : k", "(transposed ? k : c) / groups", "fil_d", "fil_h", "fil_w")
_METHODS = ("sliding", "depthwise", "narrow", "wgmma", "mma", "tiled", "plain")
_FORWARD_KERNELS = tuple(f"conv_{method}.hip" for method in _METHODS)
_DATA_KERNELS = tuple(f"conv_data_{method}.hip" for method in _METHODS)
_WEIGHTS_KERNELS = tuple(f"conv_weights_{method}.hip" for method in _METHODS if method != "narrow")


class Conv(Operator, name="conv"):
    """Convolution of n images of c channels with k filters, and its gradients for the images and the weights."""

    out_dtype: DType | None = element_type(None, "Type of the result and the bias, if wider.", (*FLOATS, I32))
    direction: str = form_choice(
        ("forward", "backward-data", "backward-weights"), "Instead of -F. Without either, all run."
    )
    layout: str = layouts(
        {"nchw": {}, "nhwc": {"x y dx dy weight dweight": (0, 2, 3, 4, 1)}},
        "Channels first or last, in the images and the weights.",
        aliases={"ncdhw": "nchw", "ndhwc": "nhwc"},
    )
    n: int = size(2, "Images.")
    c: int = size(16, "Channels of x.")
    k: int = size(32, "Channels of y.")
    groups: int = integer(1, "Groups of channels. Depthwise is as many as c.", neutral=1)
    in_d: int = integer(1, "Depth of x.", neutral=1)
    in_h: int = size(28, "Height of x.")
    in_w: int = size(28, "Width of x.")
    fil_d: int = integer(1, "Depth of a filter,", neutral=1)
    fil_h: int = integer(3, "its height,")
    fil_w: int = integer(3, "and its width.")
    pad_d: int = integer(0, "Zeros at both ends of the depth,", neutral=0, least=0)
    pad_h: int = integer(0, "the height,", neutral=0, least=0)
    pad_w: int = integer(0, "and the width.", neutral=0, least=0)
    stride_d: int = integer(1, "From one window to the next in depth,", neutral=1)
    stride_h: int = integer(1, "height,", neutral=1)
    stride_w: int = integer(1, "and width.", neutral=1)
    dilation_d: int = integer(1, "From one tap to the next in depth,", neutral=1)
    dilation_h: int = integer(1, "height,", neutral=1)
    dilation_w: int = integer(1, "and width.", neutral=1)
    transposed: bool = switch(False, "Each pixel of x adds its multiple of a filter to y.")
    out_pad_d: int = integer(0, "If transposed: further outputs at the end of the depth,", neutral=0, least=0)
    out_pad_h: int = integer(0, "the height,", neutral=0, least=0)
    out_pad_w: int = integer(0, "and the width.", neutral=0, least=0)
    with_bias: bool = presence("bias", help="Add a value to each channel of y.", flags="--bias --with-bias")
    out_d: int = derived(_OUTPUTS.format("d"))
    out_h: int = derived(_OUTPUTS.format("h"))
    out_w: int = derived(_OUTPUTS.format("w"))

    types = ("f32", "f64", "f16", "bf16", "i8")
    fixed_types: ClassVar = dict.fromkeys(("y", "bias", "dx", "dweight"), "out_dtype")
    optional = ("bias",)
    operation_count = (
        "2 * n * k * (c / groups) * fil_d * fil_h * fil_w * (transposed ? in_d * in_h * in_w : out_d * out_h * out_w)"
    )
    examples = (
        "conv -n 8 -c 64 -k 64 --in-h 28 --in-w 28 --pad-h 1 --pad-w 1 --layout nhwc --dtype bf16",
        "convfp16 -n 2 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 1",
        "conv -c 32 -k 32 --groups 32 --in-w 7:9 --kernel depthwise.hip",
    )
    self_test_fields = ({"n": 1, "in_h": 9, "in_w": 11, "pad_h": 1, "stride_w": 2},)
    kernel = (*_FORWARD_KERNELS, *_DATA_KERNELS, *_WEIGHTS_KERNELS)
    essential_sizes = ("n",)
    kept_small: ClassVar = probes.KEPT_SMALL
    batch_size = "n"
    scaled_sizes = ("n", "c", "k", "in_d", "in_h", "in_w")
    data_sets = conv_data.NAMES
    algorithms = ("direct", "winograd")
    assumptions = tuple(scaling.OUTPUT_ASSUMPTIONS)
    synonyms: ClassVar = {
        "x": "in inp input src image im",
        "weight": "w weights filter filters kernel wei",
        "y": "out output dst",
        "bias": "b",
        "dy": "dout gradoutput gradout grad",
        "dx": "din dinp gradinput gradin",
        "dweight": "dw gradweight dfilter",
        "n": "batch batchsize",
        "c": "cin ic inchannels channels",
        "k": "cout oc outchannels",
        "groups": "g group",
        "in_h": "h ih hi hin height",
        "in_w": "w iw wi win width",
        "out_h": "p oh ho hout",
        "out_w": "q ow wo wout",
        "fil_h": "r kh fh kernelh",
        "fil_w": "s kw fw kernelw",
        "in_d": "d id di depth",
        "fil": "kernel kernelsize ksize filtersize",
        "pad": "padding paddings pads",
        "stride": "strides",
        "dilation": "dilations",
        "out_pad": "outpadding outputpadding",
    }

    def __post_init__(self) -> None:
        allowed = _OUTPUT_TYPES.get(self.dtype, (self.dtype,))
        if self.out_dtype == allowed[0]:
            self._normalise(out_dtype=None)
        elif self.out_dtype not in (None, *allowed):
            names = " or ".join(map(str, allowed))
            raise InputError(f"with operands in {self.dtype}, the result must be {names}, not {self.out_dtype}")
        geometry.check(self._values)

    # Tensors and scalars

    @cached_property
    def output_type(self) -> DType:
        return self.out_dtype or _OUTPUT_TYPES.get(self.dtype, (self.dtype,))[0]

    @cached_property
    def _buffers(self) -> tuple[Buffer, ...]:
        """The weights' first two axes get the names of the channels that they stand for."""
        names = ("c", "k", *_WEIGHT[2:]) if self.transposed else ("k", "c", *_WEIGHT[2:])
        return tuple(replace(each, axes=names) if "weight" in each.name else each for each in super()._buffers)

    def nearest(self, values: Mapping[str, Any], free: Collection[str] | None = None, keep: str = "") -> Self | None:
        changes = geometry.mended(self._values, values, self._values if free is None else free, keep)
        try:
            return self.with_scalars(**changes)
        except InputError:
            return None

    def record(self) -> dict[str, Any]:
        return super().record() | {"out_dtype": self.output_type.name}

    # Data and the reference

    def operands(self) -> tuple[type[Product], str, str]:
        """Returns the sum that gives the result, and the buffers that have the parts of its images and its filters."""
        raise NotImplementedError

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        return conv_data.usable(self.dtype, self.compute_type(contract))

    def special_values(self, contract: Contract) -> Sequence[float]:
        """Winograd's transforms may overflow where the result does not."""
        return (*NONFINITE, *(() if WINOGRAD in contract.assume else overflowing_values(self, contract)))

    def nan_spreads(self, contract: Contract) -> Sequence[Spread]:
        """A transform mixes a whole tile of an image, and a product with the padding's zeros spreads a NaN too."""
        _, images, _ = self.operands()
        return [Spread(images, ("n",), is_kept=self.direction == "forward" and not self.transposed)]

    def make_inputs(self, data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
        product, images, filters = self.operands()
        buffers = {buffer.name: buffer for buffer in self.buffers()}
        data_sets = conv_data.DataSets(
            images=buffers[images].shape,
            filters=grouped(filters, buffers[filters].shape, self.groups),
            line_axes=product.line_axes,
            dtype=self.dtype,
            out_dtype=self.output_type,
            compute=self.compute_type(contract),
            is_winograd=WINOGRAD in contract.assume,
            rng=rng,
        )
        made = dict(zip((images, filters, "bias"), data_sets.make(data), strict=True))
        if not self.with_bias:
            del made["bias"]
        inputs = {
            name: converted(values.reshape(buffers[name].shape), buffers[name].dtype.numpy)
            for name, values in made.items()
        }
        (output,) = self.output_buffers(contract)
        old = scaling.old_output(output.shape, output.dtype, 0, contract, lambda: data_sets.leftovers(output.shape))
        return inputs if old is None else inputs | {output.name: old}

    def make_trial(self, inputs: Mapping[str, Array], contract: Contract, data: str = "") -> Trial:
        (output,) = self.output_axes
        return Trial(inputs, {output: self._reference(inputs, contract, data, output)})

    def _reference(self, inputs: Mapping[str, Array], contract: Contract, data: str, output: str) -> Reference:
        product, images, filters = self.operands()

        def operand(name: str) -> Array:
            values = converted(inputs[name], F32.numpy) if self.dtype.size <= 2 else inputs[name]
            return values.reshape(grouped(name, values.shape, self.groups))

        bounded = Bounded(
            product(operand(images), operand(filters), self.plain_axes()),
            bias=inputs["bias"].reshape(self.groups, -1) if self.with_bias else None,
            dtype=self.dtype,
            out_dtype=self.output_type,
            compute=self.compute_type(contract),
            integers=data in conv_data.WHOLE_NUMBERS,
            winograd=WINOGRAD in contract.assume,
        )
        return blocked_reference(bounded, output, self.tensors()[output].shape, self.groups)

    def plain_axes(self) -> list[Axis]:
        """Returns the axes of the plain convolution. That of a transposed one goes from its outputs to its inputs."""
        sides = ("out", "in") if self.transposed else ("in", "out")
        scalars = self.scalars()
        kinds = (*sides, "fil", "pad", "stride", "dilation")
        return [Axis(*(int(scalars[f"{kind}_{axis}"].real) for kind in kinds)) for axis in geometry.AXES]

    # Meeting a subject

    @classmethod
    def required_names(cls, interface: Interface) -> tuple[str, ...]:
        """A kernel that is told the size of y along an axis may not need that of x."""
        known = [f"in_{axis}" for axis in geometry.AXES if f"out_{axis}" in interface.scalars]
        return tuple(name for name in super().required_names(interface) if name not in known)

    def arguments_for(self, interface: Interface) -> Arguments:
        arguments = super().arguments_for(interface)
        return replace(arguments, assume=frozenset({WINOGRAD})) if "winograd" in interface.algorithms else arguments

    def declarations_for(self, interface: Interface, contract: Contract) -> list[Declaration]:
        declarations = [*scaling.output_declarations(0), *super().declarations_for(interface, contract)]
        if self.dtype == F32:
            declarations += self.narrower_compute_declaration(TF32, contract)
        if "transposed" not in interface.scalars:
            declarations.append(Declaration("requires: transposed == 1", "plain convolutions", must_fail=("random",)))
        if "winograd" not in interface.algorithms and self.dtype.kind != "int" and self.fil_h * self.fil_w > 1:
            gives_up = "exact results on whole numbers, and any accuracy in a pixel beyond that of its plane's largest"
            # In 16 bits the wider bound would also cover a result that is cut off instead of rounded.
            is_narrow = self.output_type.size == 2
            declarations.append(Declaration("algorithm: winograd", gives_up, ("sparse",), is_rounding=is_narrow))
        return declarations

    # The battery

    @classmethod
    def small_sizes(cls) -> dict[str, int]:
        return dict(probes.SMALL)

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        return probes.aimed(tiles)

    @classmethod
    def random_changes(cls, rng: Rng, sizes: Mapping[str, int]) -> tuple[Change, ...]:
        return probes.random_changes(rng)

    def changed(self, change: Change) -> Self:
        values = probes.scalars_for(change, self._values)
        if all(self._values[name] == value for name, value in values.items()):
            return self
        changed = self.nearest(values, geometry.FOLLOWERS.difference(values))
        return changed or self.with_scalars(**values)

    def simplifications(self) -> list[dict[str, Any]]:
        return geometry.simplifications(self._values)

    @classmethod
    def step_inputs(cls) -> tuple[str, ...]:
        return ()

    def shape_text(self) -> str:
        return geometry.text(self._values)


class ConvForward(Conv, direction="forward"):
    inputs: ClassVar = {"x": _X, "weight": _WEIGHT, "bias": ("k",)}
    outputs: ClassVar = {"y": _Y}
    kernel = _FORWARD_KERNELS

    def operands(self) -> tuple[type[Product], str, str]:
        return DataGradient if self.transposed else Forward, "x", "weight"


class ConvBackwardData(Conv, direction="backward-data"):
    inputs: ClassVar = {"dy": _Y, "weight": _WEIGHT}
    outputs: ClassVar = {"dx": _X}
    kernel = _DATA_KERNELS

    def operands(self) -> tuple[type[Product], str, str]:
        return Forward if self.transposed else DataGradient, "dy", "weight"


class ConvBackwardWeights(Conv, direction="backward-weights"):
    inputs: ClassVar = {"x": _X, "dy": _Y}
    outputs: ClassVar = {"dweight": _WEIGHT}
    kernel = _WEIGHTS_KERNELS

    def operands(self) -> tuple[type[Product], str, str]:
        return (WeightGradient, "dy", "x") if self.transposed else (WeightGradient, "x", "dy")

    def narrower_compute_declaration(self, narrower: DType, contract: Contract) -> list[Declaration]:
        """These sums are so long that pieces rounded to 16 bits hide in the bound. Only whole numbers show them."""
        declarations = super().narrower_compute_declaration(narrower, contract)
        if narrower.size > 2:
            return declarations
        return [replace(each, must_fail=("positive",), is_rounding=False) for each in declarations]
