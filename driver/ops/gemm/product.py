"""D = alpha op(A) op(B) + beta C, in batches: all of gemm but what is fused into it."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ...core.buffer import Buffer, Role
from ...core.errors import InputError
from ...core.fields import bare_flag, element_type, number, secondary_size, size, spelled_choice
from ...core.interface import Arguments, Declaration, Interface, Number
from ...core.operator import Cost, Operator
from ...core.planting import NONFINITE, Spread, overflowing_values
from ...core.probe import Change, Probe
from ...core.trial import Contract, Reference, Trial
from ...data.generators import Rng, converted, pick
from ...refs import gemm
from ...refs.accuracy import Expected
from ...refs.blocks import Block
from ...refs.dtypes import BF16, C64, C128, F16, F32, FLOATS, I8, I32, TF32, Array, DType
from .. import scaling
from . import data as gemm_data
from . import probes
from .storage import Storage

_TRANSPOSES = {"N": 0, "T": 1, "C": 2, "0": 0, "1": 1, "2": 2, "false": 0, "true": 1}
_CONJUGATED = _TRANSPOSES["C"]
_LAYOUTS = {"row": "row", "col": "col", "0": "row", "1": "col"}
_YES_OR_NO = {"yes": True, "no": False, "1": True, "0": False, "true": True, "false": False}
_OUTPUT_TYPES = {F16: (F16, F32), BF16: (BF16, F32), I8: (I32,)}
"""The types of C and D that go with a type of A and B, the default first. Any other type goes with itself."""
_LARGEST_INTEGER_SCALE = 2**15
_LEADING_DIMENSIONS = ("lda", "ldb", "ldc", "ldd")
_BATCH_STRIDES = ("stride_a", "stride_b", "stride_c", "stride_d")
_SPACING = _LEADING_DIMENSIONS + _BATCH_STRIDES
_EXCHANGED = {"m": "n", "a": "b", "lda": "ldb", "stride_a": "stride_b", "trans_a": "trans_b"}
_EXCHANGED |= {"scale_a": "scale_b", "scaling_a": "scaling_b"}
_EXCHANGED |= {other: name for name, other in _EXCHANGED.items()}


class Product(Operator):
    """D = alpha op(A) op(B) + beta C.

    Leading dimensions and strides are None where they are packed, so that equal problems have equal fields.
    """

    dtype: DType = element_type(F32, "Type of A and B.", (*FLOATS, C64, C128, I8))
    out_dtype: DType | None = element_type(None, "Type of C and D, if wider.", (*FLOATS, C64, C128, I32))
    layout: str = spelled_choice(
        "row", "Row-major (0) or column-major (1).", _LAYOUTS, flags="--layout -C --isColMajor", always_shown=True
    )
    m: int = size(256, "Rows of op(A) and of C.", flags="-m --a_h")
    n: int = size(256, "Columns of op(B) and of C.", flags="-n --b_w")
    k: int = size(256, "Length of each dot product.", flags="-k --a_w")
    batch: int = secondary_size("Number of products.", flags="--batch -b --batch_count", default=1)
    trans_a: int = spelled_choice(
        0, "A as stored (0), transposed (1) or conjugated too (2).", _TRANSPOSES, flags="--trans-a -u --transA"
    )
    trans_b: int = spelled_choice(0, "The same for B.", _TRANSPOSES, flags="--trans-b -v --transB")
    alpha: complex = number(1.0, "Scale of the product; complex as 1.5-2j.", flags="--alpha -A")
    beta: complex = number(0.0, "Scale of C.", flags="--beta -B")
    lda: int | None = secondary_size("Elements from one stored row (column, if column-major) of A to the next.")
    ldb: int | None = secondary_size("The same for B.")
    ldc: int | None = secondary_size("The same for C.")
    ldd: int | None = secondary_size("The same for D, which is then separate from C.")
    stride_a: int | None = secondary_size("Elements from one A of a batch to the next; 0 shares one.")
    stride_b: int | None = secondary_size("The same for B.")
    stride_c: int | None = secondary_size("The same for C.")
    stride_d: int | None = secondary_size("The same for D, which is then separate from C.")
    # For other operators this is a setting of the class. For gemm each problem has its own.
    in_place: bool | None = spelled_choice(None, "Whether D is C itself. By default it is.", _YES_OR_NO)  # type: ignore[misc, assignment]
    null_inputs: bool = bare_flag("Pass null for A and B, which needs alpha 0 or k 0.")

    examples: ClassVar[tuple[str, ...]] = (
        "gemm -m 1024 -n 512 -k 256",
        "gemmfp16 -m 64:4096:x2 -n m -k m",
        "gemm --dtype bf16 --out-dtype f32 --trans-b T --lda 260 --batch 8 --beta 1",
        "gemm --kernel mine.hip -k 19",
    )
    self_test_fields = ({"m": 70, "n": 90, "k": 50}, {"dtype": F16, "m": 136, "n": 200, "k": 72})
    kernel: ClassVar[tuple[str, ...]] = (
        "gemm_wgmma_cluster.hip",
        "gemm_wgmma_split_k.hip",
        "gemm_wgmma.hip",
        "gemm_wgmma_repacked.hip",
        "gemm_mma.hip",
        "gemm_mfma.hip",
        "gemm_dmma_split_k.hip",
        "gemm_dmma.hip",
        "gemm_split_k.hip",
        "gemm_tiled.hip",
        "gemm_plain.hip",
    )
    size_names = ("m", "n", "k", "batch")
    optional_size = "batch"
    essential_sizes = ("k",)
    buffer_types: ClassVar = {"a": "dtype", "b": "dtype", "c": "out_dtype", "d": "out_dtype"}
    spacing: ClassVar = {matrix: (f"ld{matrix}", f"stride_{matrix}") for matrix in "abcd"}
    synonyms: ClassVar = {
        "a": "lhs left x mata",
        "b": "rhs right w matb",
        "c": "out output result y matc",
        "m": "rows height",
        "n": "cols columns width",
        "k": "depth inner",
        "batch": "batchcount batchsize",
    }
    data_sets = gemm_data.NAMES
    assumptions = tuple(scaling.OUTPUT_ASSUMPTIONS)

    # Checking and normalising the fields

    def __post_init__(self) -> None:
        self._settle_output_type()
        self._settle_in_place()
        self._settle_scales()
        if self.null_inputs and self.alpha != 0 and self.k != 0:
            raise InputError("A and B can be null only if alpha or k is 0")
        for matrix in "abcd":
            self._settle_spacing(matrix)
        if (self.stride_c is not None or self.stride_d is not None) and self.buffers()[-1].may_overlap:
            output = self.output_matrix
            stride = self.storage(output).stride
            raise InputError(f"the batches of {output.upper()} overlap at stride_{output} = {stride}")

    def _settle_output_type(self) -> None:
        allowed = self.output_types()
        if self.out_dtype == allowed[0]:
            self._normalise(out_dtype=None)
        elif self.out_dtype not in (None, *allowed):
            names = " or ".join(filter(None, [", ".join(map(str, allowed[:-1])), str(allowed[-1])]))
            operands = " and ".join(dict.fromkeys(str(self.type_of(matrix)) for matrix in "ab"))
            raise InputError(f"with A and B in {operands}, C and D must be {names}, not {self.out_dtype}")

    def _settle_in_place(self) -> None:
        """Leaves `in_place` as False where D is separate, and as None where it is C."""
        if self.in_place:
            c = self.storage("c")
            if self.ldd not in (None, c.ld) or self.stride_d not in (None, c.stride):
                raise InputError("--ldd and --stride-d describe a separate D, but --in-place says that there is none")
            self._normalise(in_place=None, ldd=None, stride_d=None)
        elif self.ldd is not None or self.stride_d is not None:
            self._normalise(in_place=False)

    def _settle_scales(self) -> None:
        for name, value in (("alpha", self.alpha), ("beta", self.beta)):
            if value.imag and self.dtype.kind != "complex":
                raise InputError(f"{name} is complex, but {self.dtype} is not")
            if self.dtype.kind == "int" and (value != int(value.real) or abs(value) > _LARGEST_INTEGER_SCALE):
                raise InputError(
                    f"with {self.dtype}, {name} must be a whole number within {_LARGEST_INTEGER_SCALE} of 0, "
                    f"not {value:g}"
                )
            if not value.imag and not isinstance(value, float):
                self._normalise(**{name: float(value.real)})

    def _settle_spacing(self, matrix: str) -> None:
        ld_name, stride_name = self.spacing[matrix]
        ld, stride = getattr(self, ld_name), getattr(self, stride_name)
        if ld is None and stride is None:
            return
        storage = self.storage(matrix)
        if ld is not None and ld < storage.line_length:
            line = "row" if self.layout == "row" else "column"
            raise InputError(
                f"{ld_name} is {ld}, but a stored {line} of {matrix.upper()} has {storage.line_length} elements"
            )
        if ld == max(storage.line_length, 1):
            self._normalise(**{ld_name: None})
        if self.batch <= 1 or stride == storage.packed_stride:
            self._normalise(**{stride_name: None})

    # Tensors and scalars

    @cached_property
    def output_type(self) -> DType:
        return self.out_dtype or self.output_types()[0]

    def output_types(self) -> tuple[DType, ...]:
        """Returns the types that C and D may have, the default first."""
        return _OUTPUT_TYPES.get(self.dtype, (self.dtype,))

    def type_of(self, matrix: str) -> DType:
        return self.dtype if matrix in "ab" else self.output_type

    @property
    def output_matrix(self) -> str:
        return "d" if self.in_place is False else "c"

    def storage(self, matrix: str) -> Storage:
        """Returns how a, b, c or d lies in memory."""
        if matrix == "a":
            rows, columns, transposed = self.m, self.k, self.trans_a
        elif matrix == "b":
            rows, columns, transposed = self.k, self.n, self.trans_b
        else:
            rows, columns, transposed = self.m, self.n, 0
        by_columns = bool(transposed) != (self.layout == "col")
        ld_name, stride_name = self.spacing[matrix]
        return Storage.of(rows, columns, by_columns, getattr(self, ld_name), getattr(self, stride_name))

    def matrix_buffers(self) -> tuple[Buffer, ...]:
        """Returns the matrices, with the output last."""
        matrices = ["c"] if self.null_inputs else ["a", "b", "c"]
        if self.output_matrix == "d":
            matrices.append("d")
        buffers = []
        for matrix in matrices:
            storage = self.storage(matrix)
            dtype = self.type_of(matrix)
            role = Role.OUTPUT if matrix == self.output_matrix else Role.INPUT
            shape = (self.batch, storage.rows, storage.columns)
            buffers.append(Buffer(matrix, dtype, role, shape, ("batch", "row", "column"), storage.strides))
        return tuple(buffers)

    def buffers(self) -> tuple[Buffer, ...]:
        return self._buffers

    def scalars(self) -> dict[str, Number]:
        return dict(self._scalars)

    @cached_property
    def _scalars(self) -> dict[str, Number]:
        storages = [self.storage(matrix) for matrix in ("a", "b", "c", self.output_matrix)]
        return {
            **{name: getattr(self, name) for name in (*self.size_names, "trans_a", "trans_b", "alpha", "beta")},
            **{name: storage.ld for name, storage in zip(_LEADING_DIMENSIONS, storages, strict=True)},
            **{name: storage.stride for name, storage in zip(_BATCH_STRIDES, storages, strict=True)},
            "in_place": self.output_matrix == "c",
        }

    def with_scalars(self, **values: Any) -> Self:
        """Padding stays as wide as it was when sizes or transposes change."""
        kept = [name for name in _SPACING if getattr(self, name) is not None and name not in values]
        if not kept:
            return self.with_fields(**values)
        others = {name: value for name, value in values.items() if name not in _SPACING}
        resized = self.with_fields(**dict.fromkeys(kept), **others)

        spacing = {name: value for name, value in values.items() if name in _SPACING}
        for matrix, name in zip("abcd", _LEADING_DIMENSIONS, strict=True):
            if name in kept:
                spacing[name] = resized.storage(matrix).line_length + self.storage(matrix).padding
        padded = resized.with_fields(**spacing)

        strides = {}
        for matrix, name in zip("abcd", _BATCH_STRIDES, strict=True):
            if name in kept:
                old = self.storage(matrix)
                # Batches that overlap or interleave keep their stride.
                strides[name] = old.stride if old.gap < 0 else padded.storage(matrix).packed_stride + old.gap
        return padded.with_fields(**strides)

    def cost(self) -> Cost:
        products = self.batch * self.m * self.n * self.k if self.alpha != 0 else 0
        operands = [buffer for buffer in self._buffers if buffer.name in "ab"] if products else []
        input_bytes = sum(min(buffer.count, buffer.span) * buffer.dtype.size for buffer in operands)
        output_elements = self.batch * self.m * self.n * (1 if self.beta == 0 else 2)
        flops_per_product = 8 if self.dtype.kind == "complex" else 2
        moved = input_bytes + output_elements * self.output_type.size
        return Cost(products * flops_per_product, moved)

    # Data and the reference

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        return gemm_data.usable(self.dtype, self.compute_type(contract))

    def special_values(self, contract: Contract) -> Sequence[float]:
        is_read = self.alpha != 0 and self.k > 0 and self.dtype.kind == "float" and not self.dtype.is_fp8
        return (*NONFINITE, *overflowing_values(self, contract)) if is_read else ()

    def nan_spreads(self, contract: Contract) -> Sequence[Spread]:
        return [Spread("a"), Spread("b")]

    def make_inputs(self, data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
        sizes = (self.batch, self.m, self.n, self.k)
        types = (self.dtype, self.output_type, self.compute_type(contract))
        a, b, make_c = gemm_data.DataSets(*sizes, *types, self.alpha, self.beta, rng).make(data)
        return self.stored_matrices(a, b, make_c, contract)

    def stored_matrices(self, a: Array, b: Array, make_c: Callable[[], Array], contract: Contract) -> dict[str, Array]:
        """Returns what the matrices hold before the launch, given a data set's values."""
        inputs = {"a": converted(a, self.dtype.numpy), "b": converted(b, self.type_of("b").numpy)}
        shape = (self.batch, self.m, self.n)
        if self.output_matrix == "c":
            old = {"c": scaling.old_output(shape, self.output_type, self.beta, contract, make_c)}
        else:  # That D holds zeros says nothing about a separate C.
            contract_of_c = Contract(assume=contract.assume & {"finite-output"})
            old = {
                "c": scaling.old_output(shape, self.output_type, self.beta, contract_of_c, make_c),
                "d": scaling.old_output(shape, self.output_type, 0, contract, make_c),
            }
        inputs |= {name: values for name, values in old.items() if values is not None}
        for buffer in self._buffers:
            if buffer.name in inputs:
                inputs[buffer.name] = buffer.as_stored(inputs[buffer.name])
        return inputs

    def make_trial(self, inputs: Mapping[str, Array], contract: Contract, data: str = "") -> Trial:
        a, b = self.operand(inputs["a"], self.trans_a), self.operand(inputs["b"], self.trans_b)
        compute, is_whole = self.compute_type(contract), data in gemm_data.WHOLE_NUMBERS

        def expect(block: Block) -> Expected:
            batches, rows, columns = block
            c = inputs["c"][block] if "c" in inputs else None
            left, right = a[batches, rows], b[batches, :, columns]
            return gemm.reference(left, right, c, self.alpha, self.beta, compute, integers=is_whole)

        return Trial(inputs, {self.output_matrix: Reference(expect, gemm.blocks(self.batch, self.m, self.n, self.k))})

    def operand(self, values: Array, transposed: int) -> Array:
        """Returns op(A) or op(B) in a type that NumPy multiplies quickly. The strides have already transposed it."""
        if self.dtype.size <= 2:
            return converted(values, np.float32)
        return values.conj() if self.dtype.kind == "complex" and transposed == _CONJUGATED else values

    # Meeting a subject

    @classmethod
    def required_names(cls, interface: Interface) -> tuple[str, ...]:
        return ("a", "b", "d" if "d" in interface.buffers else "c", "m", "n", "k")

    @classmethod
    def forms_for(cls, interface: Interface) -> list[dict[str, Any]]:
        form: dict[str, Any] = {"dtype": interface.dtype, "out_dtype": interface.out_dtype, "layout": interface.layout}
        if "c" in interface.buffers and "d" in interface.buffers:
            form["in_place"] = False
        return [form]

    def arguments_for(self, interface: Interface) -> Arguments:
        scalars = self.scalars()
        if self.dtype.kind != "complex":  # Conjugating a real matrix changes nothing.
            scalars |= {"trans_a": min(self.trans_a, 1), "trans_b": min(self.trans_b, 1)}
        buffers: dict[str, str | None] = {"a": "a", "b": "b", "c": "c", "d": self.output_matrix}
        if self.null_inputs:
            buffers |= {"a": None, "b": None}
        needs = self._needs(scalars, interface)
        if interface.layout == self.layout:
            return Arguments(scalars, buffers, needs)
        # In the other layout the same memory holds the transposes, and D' = op(B)' op(A)'.
        return Arguments(exchanged(scalars), exchanged(buffers), exchanged(needs))

    def _needs(self, scalars: Mapping[str, Number], interface: Interface) -> dict[str, str]:
        """Returns the optional parameters that this problem cannot do without, each with the reason."""
        needs = {name: f"{name} is {text}" for name, text in scaling.unusual_scales(self.alpha, self.beta).items()}
        for name, neutral in (("trans_a", 0), ("trans_b", 0), ("batch", 1)):
            if scalars[name] != neutral:
                needs[name] = f"{name} is {scalars[name]}"
        if self.output_matrix == "d":
            needs["d"] = "D is separate from C"
            if self.beta != 0:
                needs["c"] = "D is separate from C"
        # A kernel with C and D but one leading dimension may mean it for both, so padding needs both names.
        for prefix, matrices in itertools.product(("ld", "stride_"), ("a", "b", "cd")):
            given = [prefix + matrix for matrix in matrices if getattr(self, prefix + matrix) is not None]
            if given:
                reason = f"{given[0]} is {scalars[given[0]]}, which is not packed"
                needs |= {prefix + matrix: reason for matrix in matrices if matrix in interface.buffers}
        return needs

    def declarations_for(self, interface: Interface, contract: Contract) -> list[Declaration]:
        if self.dtype.part == F32:
            compute = self.narrower_compute_declaration(TF32, contract)
        else:
            compute = super().declarations_for(interface, contract)
        other_layout = "row" if interface.layout == "col" else "col"
        layout = Declaration(f"layout: {other_layout}", "nothing: the other layout is passed with A and B exchanged")
        return [*scaling.output_declarations(self.beta), *compute, layout]

    # The battery

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        return probes.aimed(tiles, strict)

    @classmethod
    def random_changes(cls, rng: Rng, sizes: Mapping[str, int]) -> tuple[Change, ...]:
        return probes.random_changes(rng)

    @classmethod
    def random_form(cls, rng: Rng) -> dict[str, Any]:
        return {"layout": pick(rng, ("row", "col")), "in_place": pick(rng, (None, False))}

    def changed(self, change: Change) -> Self:
        matrix = change.arguments.get("matrix")
        if matrix == "d" and self.output_matrix == "c":
            return self
        storage = self.storage(matrix) if matrix else None
        return self.with_scalars(**probes.scalars_for(change, self.dtype, self.batch, storage))

    def simplifications(self) -> list[dict[str, Any]]:
        simpler: list[dict[str, Any]] = [{name: None} for name in reversed(_SPACING)]
        simpler += [{"trans_a": 0}, {"trans_b": 0}, {"null_inputs": False}]
        return simpler + scaling.simplifications(self.beta)

    # In words and records

    def shape_text(self) -> str:
        words = [f"m={self.m} n={self.n} k={self.k}"]
        if self.batch != 1:
            words.append(f"batch={self.batch}")
        if self.layout == "col":
            words.append("column-major")
        if self.trans_a or self.trans_b:
            words.append(f"trans={'NTC'[self.trans_a]}{'NTC'[self.trans_b]}")
        words += [f"{name}={getattr(self, name)}" for name in _SPACING if getattr(self, name) is not None]
        if self.output_matrix == "d":
            words.append("separate-d")
        if self.null_inputs:
            words.append("null-inputs")
        words += [f"{name}={text}" for name, text in scaling.unusual_scales(self.alpha, self.beta).items()]
        return " ".join(words)

    def record(self) -> dict[str, Any]:
        return super().record() | {"out_dtype": self.output_type.name}

    def flags_for(self, bound_buffers: Sequence[str]) -> list[str]:
        """A kernel that takes both C and D would get them apart, unless it is told that they are one."""
        if self.output_matrix == "c" and bound_buffers.count("c") > 1:
            return [*self.flags(), "--in-place", "yes"]
        return self.flags()


def exchanged(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the same values with the names of A and B, and of m and n, exchanged."""
    return {_EXCHANGED.get(name, name): value for name, value in values.items()}
