"""D = scale_d activation(alpha (scale_a op(A)) (scale_b op(B)) + beta C + bias)."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

from ...core.buffer import Buffer, Role
from ...core.errors import InputError
from ...core.fields import element_type, spelled_choice
from ...core.interface import Arguments, Declaration, Interface, Number
from ...core.operator import Cost
from ...core.planting import Spread
from ...core.probe import Change, Probe
from ...core.trial import Contract, Trial
from ...data.generators import Rng
from ...refs.dtypes import (
    BF16,
    C64,
    C128,
    F16,
    F32,
    F64,
    FLOATS,
    FP8,
    FP8_FAST,
    FP8_PROMOTED,
    I8,
    I32,
    Array,
    DType,
)
from . import fused_probes, fused_trials, fusion
from .fusion import ACTIVATIONS, SCALE_BLOCK, SCALE_KINDS
from .product import Product, exchanged
from .storage import Storage

_SCALES = {word: word for word in SCALE_KINDS} | {"0": "none", "1": "tensor", "2": "vector"}
_ON_OR_OFF = {"0": False, "1": True, "false": False, "true": True}
_SCALARS = ("scaling_a", "scaling_b", "has_scale_d", "has_bias", "activation", "fused")


def _option(help: str, spellings: Mapping[str, Any], alone: str | None = None) -> Any:
    """Declares a feature that is off by default. `alone` is what its flag means with no value."""
    return replace(spelled_choice(None, help, spellings), bare_value=alone)


class Gemm(Product, name="gemm"):
    """D = alpha op(A) op(B) + beta C, optionally with scales, a bias and an activation.

    A feature that is off, and a type that is the usual one, are None, so that equal problems have equal fields.
    """

    dtype: DType = element_type(F32, "Type of A and B.", (*FLOATS, C64, C128, I8, *FP8))
    out_dtype: DType | None = element_type(None, "Type of C and D, if another.", (*FLOATS, C64, C128, I32, *FP8))
    b_dtype: DType | None = element_type(None, "Type of B, if it differs from A's.", (*FLOATS, C64, C128, I8, *FP8))
    scale_a: str | None = _option("What shares one of A's scales.", _SCALES, alone="tensor")
    scale_b: str | None = _option("The same for B.", _SCALES, alone="tensor")
    scale_d: bool | None = _option("Multiply the result by a scale, last of all.", _ON_OR_OFF, alone="1")
    bias: bool | None = _option("Add a vector along D's contiguous axis.", _ON_OR_OFF, alone="1")
    bias_dtype: DType | None = element_type(None, "Its type. [default: D's, or f16 beside fp8]", (*FLOATS, *FP8))
    activation: str | None = _option("Applied after the bias.", {word: word for word in ACTIVATIONS})

    examples = (
        *Product.examples,
        "gemm --dtype e4m3 --trans-b T --scale-a vector --scale-b vector --bias --activation gelu",
    )
    kernel = (
        "gemm_fp8_wgmma.hip",
        "gemm_fp8_mma.hip",
        "gemm_fp8_mfma.hip",
        "gemm_fp8_mfma_ocp.hip",
        *Product.kernel[:-1],
        "gemm_fused_wgmma.hip",
        "gemm_fused_tiled.hip",
        "gemm_fused_plain.hip",
        "gemm_plain.hip",
    )
    buffer_types: ClassVar = {
        **Product.buffer_types,
        "b": "b_dtype",
        **dict.fromkeys(("scale_a", "scale_b", "scale_d"), "f32"),
        "bias": "bias_dtype",
    }
    header_words: ClassVar = {"activation": ACTIVATIONS, "scales": SCALE_KINDS}
    settings = ("activation",)
    synonyms: ClassVar = {
        **Product.synonyms,
        "scale_a": "ascale ascales scalesa sa xscale",
        "scale_b": "bscale bscales scalesb sb wscale",
        "scale_d": "dscale outscale scaleout sd",
    }

    # Checking and normalising the fields

    def __post_init__(self) -> None:
        given = [name for name in fusion.SWITCHES if getattr(self, name) is not None]
        if given:
            self._settle_features(given)
        super().__post_init__()
        if self.bias_dtype and (not self.bias or self.bias_dtype == self._usual_bias_type):
            self._normalise(bias_dtype=None)
        if self.bias_dtype == F64 and self.dtype != F64:
            raise InputError(f"with A and B in {self.dtype}, the bias cannot be f64")

    def _settle_features(self, given: list[str]) -> None:
        self._normalise(**{name: None for name in given if getattr(self, name) in (False, "none")})
        if self.b_dtype == self.dtype:
            self._normalise(b_dtype=None)
        if self.b_dtype and not fusion.may_be_mixed(self.dtype, self.b_dtype):
            raise InputError(
                f"A in {self.dtype} does not go with B in {self.b_dtype}: "
                "if their types differ, one is fp8, and the other fp8, f16 or bf16"
            )
        for name, words in (("scale_a", SCALE_KINDS), ("scale_b", SCALE_KINDS), ("activation", ACTIVATIONS)):
            if getattr(self, name) not in (None, *words):
                raise InputError(f"{name} is one of {', '.join(words)}, not {getattr(self, name)!r}")
        if self.is_fused and self.dtype.kind != "float":
            raise InputError(f"scales, a bias and an activation need real floating-point types, not {self.dtype}")

    @property
    def is_fused(self) -> bool:
        """Whether the problem has fp8, a scale, a bias or an activation."""
        features = (self.b_dtype, self.scale_a, self.scale_b, self.scale_d, self.bias, self.activation)
        return self.dtype.is_fp8 or self.out_dtype in FP8 or any(features)

    # Tensors and scalars

    def type_of(self, matrix: str) -> DType:
        return (matrix == "b" and self.b_dtype) or super().type_of(matrix)

    def output_types(self) -> tuple[DType, ...]:
        if wide := [dtype for dtype in (self.dtype, self.type_of("b")) if dtype in (F16, BF16)]:
            return wide[0], F32, *FP8
        if not self.dtype.is_fp8:
            return super().output_types()
        # No GPU has both OCP's formats and the fnuz ones.
        families = {self.dtype.has_negative_zero, self.type_of("b").has_negative_zero}
        return BF16, F16, F32, *(dtype for dtype in FP8 if families == {dtype.has_negative_zero})

    @property
    def bias_type(self) -> DType:
        return self.bias_dtype or self._usual_bias_type

    @property
    def _usual_bias_type(self) -> DType:
        return F16 if self.output_type.is_fp8 else self.output_type

    @cached_property
    def _buffers(self) -> tuple[Buffer, ...]:
        matrices = self.matrix_buffers()
        return (*matrices[:-1], *self.small_buffers(), matrices[-1])

    def small_buffers(self) -> Iterator[Buffer]:
        """Yields the scales and the bias."""
        if self.scale_a:
            yield self._scale_buffer("a", self.scale_a)
        if self.scale_b:
            yield self._scale_buffer("b", self.scale_b)
        if self.scale_d:
            yield Buffer.packed("scale_d", F32, Role.INPUT, (1,), ("element",))
        if self.bias:
            length, axis = (self.n, "column") if self.layout == "row" else (self.m, "row")
            yield Buffer.packed("bias", self.bias_type, Role.INPUT, (length,), (axis,))

    def _scale_buffer(self, matrix: str, kind: str) -> Buffer:
        """Blocks' scales lie in memory as their matrix does, but packed. Other scales serve the whole batch."""
        name, (lines, axis) = f"scale_{matrix}", (self.m, "row") if matrix == "a" else (self.n, "column")
        if kind == "tensor":
            return Buffer.packed(name, F32, Role.INPUT, (1,), ("element",))
        if kind == "vector":
            return Buffer.packed(name, F32, Role.INPUT, (lines,), (axis,))
        blocks = -(-self.k // SCALE_BLOCK)
        if kind == "tile":
            lines = -(-lines // SCALE_BLOCK)
        rows, columns = (lines, blocks) if matrix == "a" else (blocks, lines)
        strides = Storage.of(rows, columns, self.storage(matrix).by_columns, None, None).strides
        return Buffer(name, F32, Role.INPUT, (self.batch, rows, columns), ("batch", "row", "column"), strides)

    def scalars(self) -> dict[str, Number]:
        return self._scalars | {
            "scaling_a": SCALE_KINDS.index(self.scale_a or "none"),
            "scaling_b": SCALE_KINDS.index(self.scale_b or "none"),
            "has_scale_d": bool(self.scale_d),
            "has_bias": bool(self.bias),
            "activation": ACTIVATIONS.index(self.activation or "none"),
            "fused": self.is_fused,
        }

    def with_scalars(self, **values: Any) -> Self:
        if isinstance(values.get("activation"), int):
            values["activation"] = dict(enumerate(ACTIVATIONS)).get(values["activation"], values["activation"])
        return super().with_scalars(**values)

    def cost(self) -> Cost:
        cost = super().cost()
        return replace(cost, bytes=cost.bytes + sum(each.nbytes for each in self.small_buffers()))

    # Data and the reference

    def compute_type(self, contract: Contract) -> DType:
        is_on_units = contract.has_short_fp8_sums and self.dtype.is_fp8 and self.type_of("b").is_fp8
        return FP8_PROMOTED if is_on_units and not contract.compute else super().compute_type(contract)

    def nan_spreads(self, contract: Contract) -> Sequence[Spread]:
        """An activation may drop a NaN, and a conversion to fp8 an infinity."""
        if not self.is_fused:
            return super().nan_spreads(contract)
        return [Spread("a", ("batch", "row")), Spread("b", ("batch", "column"))]

    def make_inputs(self, data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
        if not self.is_fused:
            return super().make_inputs(data, rng, contract)
        return fused_trials.make_inputs(self, data, rng, contract)

    def make_trial(self, inputs: Mapping[str, Array], contract: Contract, data: str = "") -> Trial:
        if not self.is_fused:
            return super().make_trial(inputs, contract, data)
        return fused_trials.make_trial(self, inputs, contract, data)

    # Meeting a subject

    @classmethod
    def forms_for(cls, interface: Interface) -> list[dict[str, Any]]:
        """A battery varies the switches of a fused problem only, so a kernel with switches may need a second form."""
        (plain,) = super().forms_for(interface)
        taken = fusion.values_taken(interface)
        forms = [
            plain | {name: value for name, value in zip(taken, values, strict=True) if value is not None}
            for values in itertools.product(*taken.values())
        ]
        if "activation" in dict(interface.own_lines):  # Even "none", for advice that restates a problem.
            forms = [{"activation": None} | form for form in forms]
        switched_on = fusion.switched_on(interface)
        if not switched_on or interface.dtype.kind != "float" or any(cls(**form).is_fused for form in forms):
            return forms
        fused = [form | switched_on for form in forms]
        return fused if "fused" in interface.scalars else forms + fused

    def types_for(self, interface: Interface) -> tuple[DType, DType]:
        return self.type_of("a" if interface.layout == self.layout else "b"), self.output_type

    def arguments_for(self, interface: Interface) -> Arguments:
        a, b = "ab" if interface.layout == self.layout else "ba"
        if refusal := self._refusal(interface, a, b):
            return Arguments(refusal=refusal)
        arguments = super().arguments_for(interface)
        names = ("scale_a", "scale_b", "scale_d", "bias")
        small = {name: name if getattr(self, name) else None for name in names}
        buffers = {**arguments.buffers, **(small if a == "a" else exchanged(small))}
        return replace(arguments, buffers=buffers, types={"b_dtype": self.type_of(b), "bias_dtype": self.bias_type})

    def _refusal(self, interface: Interface, a: str, b: str) -> str:
        """Returns a feature that the kernel does not share with the problem, whose `a` and `b` are its A and B."""
        wanted = {name: getattr(self, name) for name in fusion.SWITCHES}
        wanted |= {"scale_a": getattr(self, f"scale_{a}"), "scale_b": getattr(self, f"scale_{b}")}
        wanted |= {"b_dtype": self.type_of(b), "bias_dtype": self.bias_type}
        usual = {"b_dtype": interface.dtype, "bias_dtype": self._usual_bias_type}
        for name, values in fusion.values_taken(interface).items():
            taken = [value or usual.get(name) for value in values]
            if wanted[name] not in taken and (self.bias or name != "bias_dtype"):
                return f"{name} is {_in_words(wanted[name])}, and it takes only {' or '.join(map(_in_words, taken))}"
        return ""

    def declarations_for(self, interface: Interface, contract: Contract) -> list[Declaration]:
        declarations = super().declarations_for(interface, contract)
        if self.dtype.is_fp8:
            declarations = [each for each in declarations if not each.line.startswith("compute:")]
            declarations += self.narrower_compute_declaration(FP8_PROMOTED, contract)
            gives_up = "the accuracy of long sums: each may then keep only 14 bits, from its first term to its last"
            declarations.append(Declaration(f"compute: {FP8_FAST}", gives_up))
        activations = []
        if self.is_fused and len(fusion.values_taken(interface).get("activation", ())) == 1:
            current = self.activation or "none"
            gives_up = f"the activation {current}"
            activations = [Declaration(f"activation: {word}", gives_up) for word in ACTIVATIONS if word != current]
        scales = fusion.scale_declarations(interface)
        both = [first.together_with(each) for first in scales[:1] for each in activations]
        return [*scales[:1], *activations, *scales[1:], *both, *declarations]

    # The battery

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        for number, probe in enumerate(super().aimed_probes(tiles, strict)):
            yield replace(probe, changes=(*fused_probes.aimed_changes(number), *probe.changes))

    @classmethod
    def random_changes(cls, rng: Rng, sizes: Mapping[str, int]) -> tuple[Change, ...]:
        changes = super().random_changes(rng, sizes)
        return (*fused_probes.changes_beside(changes), *changes)

    def changed(self, change: Change) -> Self:
        if change.kind not in fused_probes.KINDS:
            return super().changed(change)
        fields = fused_probes.fields_for(change, self) if self.is_fused else {}
        return self.with_scalars(**fields) if fields else self

    def simplifications(self) -> list[dict[str, Any]]:
        features: list[dict[str, Any]] = [{name: None} for name in fusion.SWITCHES if getattr(self, name)]
        return features + super().simplifications()

    # In words and records

    def form_text(self) -> str:
        text = super().form_text()
        if self.b_dtype:
            text = f"{self.op} {self.dtype}*{self.b_dtype}->{self.output_type}"
        words = [f"{name}={getattr(self, name)}" for name in ("scale_a", "scale_b") if getattr(self, name)]
        if self.bias:
            words.append(f"bias={self.bias_dtype}" if self.bias_dtype else "bias")
        if self.activation:
            words.append(self.activation)
        if self.scale_d:
            words.append("scale_d")
        return " ".join([text, *words])

    @classmethod
    def record_keys(cls) -> list[str]:
        return [key for key in super().record_keys() if key in cls.declared_fields or key not in _SCALARS]

    def record(self) -> dict[str, Any]:
        """The fields already say all that the switches do."""
        return {key: value for key, value in super().record().items() if key not in _SCALARS or self._values.get(key)}


def _in_words(value: object) -> str:
    return "none" if value is None else "one" if value is True else str(value)
