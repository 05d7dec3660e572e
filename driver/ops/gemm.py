"""D = alpha op(A) op(B) + beta C, in batches."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from ..core.buffer import Buffer, Role
from ..core.errors import InputError
from ..core.fields import choice, element_type, number, size, switch
from ..core.problem import Call, Cost, Number, Problem, Traits, Wish
from ..core.trial import Contract, Trial
from ..refs.dtypes import BF16, C64, C128, F16, F32, FLOATS, I8, I32, DType
from . import gemm_battery, gemm_data
from .data import Rng, pick, scale_needs, scale_text

_TRANSPOSES = {"N": 0, "T": 1, "C": 2, "0": 0, "1": 1, "2": 2, "false": 0, "true": 1}
_OUTPUTS = {F16: (F16, F32), BF16: (BF16, F32), I8: (I32,)}
_SPACING = tuple(f"{kind}{matrix}" for kind in ("ld", "stride_") for matrix in "abcd")
_EXCHANGED = {"m": "n", "a": "b", "lda": "ldb", "stride_a": "stride_b", "trans_a": "trans_b"}
_EXCHANGED |= {other: name for name, other in _EXCHANGED.items()}


@dataclass(frozen=True)
class Gemm(Problem):
    """Leading dimensions and strides are None where they are packed, so that equal problems have equal fields."""

    op = "gemm"
    summary = "D = alpha op(A) op(B) + beta C."
    examples = (
        "gemm -m 1024 -n 512 -k 256",
        "gemmfp16 -m 64:4096:x2 -n m -k m",
        "gemm --dtype bf16 --out-dtype f32 --trans-b T --lda 260 --batch 8 --beta 1",
        "gemm --kernel mine.hip -k 19",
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
    assumptions = ("finite-output", "zero-output")

    dtype: DType = element_type(F32, "--dtype", "Type of A and B.", (*FLOATS, C64, C128, I8))
    out_dtype: DType | None = element_type(None, "--out-dtype", "Type of C and D, if wider.", (*FLOATS, C64, C128, I32))
    layout: str = choice(
        "row",
        "--layout -C --isColMajor",
        "Row-major (0) or column-major (1).",
        {"row": "row", "col": "col", "0": "row", "1": "col"},
        always_shown=True,
    )
    m: int = size(256, "-m --a_h", "Rows of op(A) and of C.")
    n: int = size(256, "-n --b_w", "Columns of op(B) and of C.")
    k: int = size(256, "-k --a_w", "Length of each dot product.")
    batch: int = size(1, "--batch -b --batch_count", "Number of products.", always_shown=False)
    trans_a: int = choice(
        0, "--trans-a -u --transA", "A as stored (0), transposed (1) or conjugated too (2).", _TRANSPOSES
    )
    trans_b: int = choice(0, "--trans-b -v --transB", "The same for B.", _TRANSPOSES)
    alpha: complex = number(1.0, "--alpha -A", "Scale of the product; complex as 1.5-2j.")
    beta: complex = number(0.0, "--beta -B", "Scale of C.")
    lda: int | None = size(None, "--lda", "Elements from one stored row (column, if column-major) of A to the next.")
    ldb: int | None = size(None, "--ldb", "The same for B.")
    ldc: int | None = size(None, "--ldc", "The same for C.")
    ldd: int | None = size(None, "--ldd", "The same for D, which is then separate from C.")
    stride_a: int | None = size(None, "--stride-a", "Elements from one A of a batch to the next; 0 shares one.")
    stride_b: int | None = size(None, "--stride-b", "The same for B.")
    stride_c: int | None = size(None, "--stride-c", "The same for C.")
    stride_d: int | None = size(None, "--stride-d", "The same for D, which is then separate from C.")
    in_place: bool | None = choice(
        None,
        "--in-place",
        "Whether D is C itself. By default it is.",
        {"yes": True, "no": False, "1": True, "0": False, "true": True, "false": False},
    )
    null_inputs: bool = switch("--null-inputs", "Pass null for A and B, which needs alpha 0 or k 0.")

    def __post_init__(self) -> None:
        outputs = _OUTPUTS.get(self.dtype, (self.dtype,))
        if self.out_dtype not in (None, *outputs):
            raise InputError(
                f"with A and B in {self.dtype}, C and D must be {' or '.join(map(str, outputs))}, not {self.out_dtype}"
            )
        if self.in_place:
            if self.ldd not in (None, self.ld("c")) or self.stride_d not in (None, self.stride("c")):
                raise InputError("--ldd and --stride-d describe a separate D, but --in-place says that there is none")
            self._set(in_place=None, ldd=None, stride_d=None)
        elif self.ldd is not None or self.stride_d is not None:
            self._set(in_place=False)
        self._set(out_dtype=None if self.out_dtype == outputs[0] else self.out_dtype)
        for name in ("alpha", "beta"):
            value = getattr(self, name)
            if value.imag and self.dtype.kind != "complex":
                raise InputError(f"{name} is complex, but {self.dtype} is not")
            if self.dtype.kind == "int" and (value != int(value.real) or abs(value) > 2**15):
                raise InputError(f"with {self.dtype}, {name} must be a whole number within 32768 of 0, not {value:g}")
            self._set(**{name: value if value.imag else float(value.real)})
        if self.null_inputs and self.alpha != 0 and self.k != 0:
            raise InputError("A and B can be null only if alpha or k is 0")
        for matrix in "abcd":
            self._settle_spacing(matrix)
        if (
            self.batch > 1
            and (self.stride_c is not None or self.stride_d is not None)
            and self.buffers()[-1].may_overlap
        ):
            output = self.output_name
            raise InputError(f"the batches of {output.upper()} overlap at stride_{output} = {self.stride(output)}")

    def _settle_spacing(self, matrix: str) -> None:
        ld, stride = f"ld{matrix}", f"stride_{matrix}"
        if getattr(self, ld) is not None:
            least = self.stored(matrix)[1]
            if getattr(self, ld) < least:
                line = "row" if self.layout == "row" else "column"
                raise InputError(
                    f"{ld} is {getattr(self, ld)}, but a stored {line} of {matrix.upper()} has {least} elements"
                )
            if getattr(self, ld) == max(least, 1):
                self._set(**{ld: None})
        if getattr(self, stride) is not None and (
            self.batch <= 1 or getattr(self, stride) == self.packed_stride(matrix)
        ):
            self._set(**{stride: None})

    # Storage

    @property
    def output_type(self) -> DType:
        return self.out_dtype or _OUTPUTS.get(self.dtype, (self.dtype,))[0]

    @property
    def output_name(self) -> str:
        return "d" if self.in_place is False else "c"

    def _shape(self, matrix: str) -> tuple[int, int]:
        return (self.m, self.k) if matrix == "a" else (self.k, self.n) if matrix == "b" else (self.m, self.n)

    def _runs_down(self, matrix: str) -> bool:
        """Whether neighbours in memory are in one column of op(matrix)."""
        transposed = self.trans_a if matrix == "a" else self.trans_b if matrix == "b" else 0
        return bool(transposed) != (self.layout == "col")

    def stored(self, matrix: str) -> tuple[int, int]:
        """How many lines are stored, and their length."""
        rows, columns = self._shape(matrix)
        return (columns, rows) if self._runs_down(matrix) else (rows, columns)

    def ld(self, matrix: str) -> int:
        return getattr(self, f"ld{matrix}") or max(self.stored(matrix)[1], 1)

    def packed_stride(self, matrix: str) -> int:
        return self.stored(matrix)[0] * self.ld(matrix)

    def stride(self, matrix: str) -> int:
        stride = getattr(self, f"stride_{matrix}")
        return self.packed_stride(matrix) if stride is None else stride

    def buffers(self) -> tuple[Buffer, ...]:
        return self._buffers

    @cached_property
    def _buffers(self) -> tuple[Buffer, ...]:
        def buffer(matrix: str) -> Buffer:
            steps = (1, self.ld(matrix)) if self._runs_down(matrix) else (self.ld(matrix), 1)
            dtype = self.dtype if matrix in "ab" else self.output_type
            role = Role.OUTPUT if matrix == self.output_name else Role.INPUT
            shape = (self.batch, *self._shape(matrix))
            return Buffer(matrix, dtype, role, shape, ("batch", "row", "column"), (self.stride(matrix), *steps))

        return tuple(map(buffer, "ab" * (not self.null_inputs) + "c" + "d" * (self.output_name == "d")))

    def scalars(self) -> dict[str, Number]:
        stored = {"a": "a", "b": "b", "c": "c", "d": self.output_name}
        return {
            **{name: getattr(self, name) for name in (*self.size_names, "trans_a", "trans_b", "alpha", "beta")},
            **{f"ld{name}": self.ld(matrix) for name, matrix in stored.items()},
            **{f"stride_{name}": self.stride(matrix) for name, matrix in stored.items()},
            "in_place": self.output_name == "c",
        }

    def trial(self, data: str, rng: Rng, contract: Contract) -> Trial:
        return gemm_data.trial(self, data, rng, contract)

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        return gemm_data.usable(self, contract)

    def cost(self) -> Cost:
        products = self.batch * self.m * self.n * self.k * (self.alpha != 0)
        inputs = sum(min(buffer.count, buffer.span) for buffer in self.buffers() if buffer.name in "ab" and products)
        outputs = self.batch * self.m * self.n * (1 + (self.beta != 0))
        return Cost(
            products * (8 if self.dtype.kind == "complex" else 2),
            inputs * self.dtype.size + outputs * self.output_type.size,
        )

    def shape_text(self) -> str:
        words = [f"m={self.m} n={self.n} k={self.k}", *[f"batch={self.batch}"] * (self.batch != 1)]
        words += ["column-major"] * (self.layout == "col")
        words += [f"trans={'NTC'[self.trans_a]}{'NTC'[self.trans_b]}"] * bool(self.trans_a or self.trans_b)
        words += [f"{name}={getattr(self, name)}" for name in _SPACING if getattr(self, name) is not None]
        words += ["separate-d"] * (self.output_name == "d") + ["null-inputs"] * self.null_inputs
        return " ".join(words + scale_text(self.alpha, self.beta))

    def record(self) -> dict[str, Any]:
        return super().record() | {"out_dtype": self.output_type.name}

    def flags_for(self, bound: Sequence[str]) -> list[str]:
        return self.flags() + ["--in-place", "yes"] * (bound.count("c") > 1 and self.output_name == "c")

    # Meeting a kernel

    @classmethod
    def required_names(cls, traits: Traits) -> tuple[str, ...]:
        return ("a", "b", "d" if "d" in traits.buffers else "c", "m", "n", "k")

    @classmethod
    def unsaid(cls, traits: Traits) -> list[dict[str, Any]]:
        separate = {"in_place": False} if "c" in traits.buffers and "d" in traits.buffers else {}
        return [{"dtype": traits.dtype, "out_dtype": traits.out_dtype, "layout": traits.layout, **separate}]

    def call(self, traits: Traits) -> Call:
        scalars = self.scalars()
        if self.dtype.kind != "complex":
            scalars |= {"trans_a": min(self.trans_a, 1), "trans_b": min(self.trans_b, 1)}
        buffers = {name: None if self.null_inputs else name for name in "ab"} | {"c": "c", "d": self.output_name}
        needs = scale_needs(self.alpha, self.beta)
        needs |= {name: f"{name} is {scalars[name]}" for name in ("trans_a", "trans_b") if scalars[name]}
        needs |= {"batch": f"batch is {self.batch}"} if self.batch != 1 else {}
        if self.output_name == "d":
            needs |= {"d": "D is separate from C"} | ({"c": "D is separate from C"} if self.beta != 0 else {})
        # A kernel with C and D but one leading dimension may mean it for both, so padding needs both names.
        for kind, matrices in itertools.product(("ld", "stride_"), ("a", "b", "cd")):
            if spaced := [f"{kind}{matrix}" for matrix in matrices if getattr(self, f"{kind}{matrix}") is not None]:
                reason = f"{spaced[0]} is {scalars[spaced[0]]}, which is not packed"
                needs |= {f"{kind}{matrix}": reason for matrix in matrices if matrix in traits.buffers}
        if traits.layout == self.layout:
            return Call(scalars, buffers, needs)
        # In the other layout the same memory holds the transposes, and D' = op(B)' op(A)'.
        return Call(_exchanged(scalars), _exchanged(buffers), _exchanged(needs))

    def with_scalars(self, **values: Any) -> Self:
        """Padding stays as wide as it was when sizes or transposes change."""
        kept = [name for name in _SPACING if getattr(self, name) is not None and name not in values]
        if not kept:
            return replace(self, **values)
        packed: dict[str, Any] = dict.fromkeys(kept)
        result = replace(self, **packed, **{name: value for name, value in values.items() if name not in _SPACING})
        changed = {name: value for name, value in values.items() if name in _SPACING}
        changed |= {
            name: result.stored(name[-1])[1] + self.ld(name[-1]) - self.stored(name[-1])[1]
            for name in kept
            if name[0] == "l"
        }
        result = replace(result, **changed)
        gaps = {name: getattr(self, name) - self.packed_stride(name[-1]) for name in kept if name[0] == "s"}
        strides = {
            name: getattr(self, name) if gap < 0 else result.packed_stride(name[-1]) + gap for name, gap in gaps.items()
        }
        return replace(result, **strides)

    def simplifications(self) -> list[dict[str, Any]]:
        spacing = [{name: None} for name in reversed(_SPACING)]
        return [
            *spacing,
            {"trans_a": 0},
            {"trans_b": 0},
            {"null_inputs": False},
            {"beta": 0},
            *[{"beta": 1}] * (self.beta != 0),
            {"alpha": 1},
        ]

    @classmethod
    def draw(cls, rng: Rng, sizes: Mapping[str, int]) -> Wish:
        return gemm_battery.draw(rng, sizes)

    @classmethod
    def draw_form(cls, rng: Rng) -> dict[str, Any]:
        return {"layout": pick(rng, ("row", "col")), "in_place": pick(rng, (None, False))}

    @classmethod
    def wishes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Wish]:
        return gemm_battery.wishes(tiles, strict)


def _exchanged(values: Mapping[str, Any]) -> dict[str, Any]:
    return {_EXCHANGED.get(name, name): value for name, value in values.items()}
