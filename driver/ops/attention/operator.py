"""Attention, forward: o = softmax(scale q k^T) v for each head, and optionally each row's log-sum-exp."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from ...core.built_in_values import fixed_size
from ...core.errors import InputError
from ...core.fields import number, size, switch
from ...core.form_fields import layouts
from ...core.interface import Declaration, Interface
from ...core.operator import Cost, Operator
from ...core.planting import NONFINITE, Spread
from ...core.probe import Change, Probe
from ...core.trial import Contract, Reference, Trial
from ...data.generators import Rng
from ...refs import attention
from ...refs.accuracy import Expected
from ...refs.blocks import Block
from ...refs.dtypes import F32, TF32, Array
from . import data as attention_data
from . import probes

_MOST_JUDGED_FLOPS = 2**36
"""The reference takes about ten seconds of one core for so many, on each data set."""
_ALWAYS_CAUSAL = Declaration("requires: causal == 1", "attention without the causal mask", must_fail=("random",))


def _usual_scale(problem: "Attention") -> float:
    return 1 / math.sqrt(max(problem.head_dim, 1))  # A constraint refuses 0, with a clearer message.


class Attention(Operator, name="attention"):
    """o = softmax(scale q k^T) v, with grouped heads and an optional causal mask."""

    batch: int = size(2, "Sequences.")
    heads: int = size(4, "Heads of q and o.")
    kv_heads: int = size("heads", "Heads of k and v. Adjacent heads of q share one.")
    seq_q: int = size(70, "Queries in a sequence.")
    seq_k: int = size(150, "Keys in a sequence.")
    head_dim: int = size(64, "Channels of a head.")
    scale: float = number(_usual_scale, "Of the scores. [default: 1/sqrt(head_dim)]")
    causal: bool = switch(False, "Query i sees the keys up to i + seq_k - seq_q.")
    layout: str = layouts(
        {"bshd": {"q k v o": (0, 2, 1, 3)}, "bhsd": {}}, "The order of batch, sequence, heads and head_dim in memory."
    )

    inputs: ClassVar = {"q": "batch heads seq_q head_dim", **dict.fromkeys("kv", "batch kv_heads seq_k head_dim")}
    outputs: ClassVar = {"o": "batch heads seq_q head_dim", "lse": "batch heads seq_q"}
    types = ("f16", "bf16", "f32", "f64")
    fixed_types: ClassVar = {"lse": "f32"}
    optional = ("lse",)
    constraints = ("kv_heads > 0", "heads % kv_heads == 0", "head_dim > 0")

    kernel = (
        "attention_mma_split.hip",
        "attention_wgmma.hip",
        "attention_mma.hip",
        "attention_mfma.hip",
        "attention_tiled.hip",
        "attention_plain.hip",
    )
    examples = (
        "attention --batch 4 --heads 32 --seq-q 2048 --seq-k 2048 --head-dim 128 --causal",
        "attention --heads 32 --kv-heads 8 --seq-q 1 --seq-k 4096 --dtype bf16 --layout bhsd",
        "attention --seq-k 126:130 --causal 0,1 --kernel mine.hip",
    )
    self_test_fields = ({"batch": 1, "heads": 2, "kv_heads": 1, "seq_q": 40, "causal": True},)
    synonyms: ClassVar = {
        "q": "query queries",
        "k": "key keys kcache",
        "v": "value values vcache",
        "o": "out output dst",
        "lse": "l logsumexp softmaxlse",
        "batch": "b bs batchsize",
        "heads": "h nh nheads numheads numqheads",
        "kv_heads": "hk hkv nkv nheadsk numkvheads",
        "seq_q": "m n t sq qlen seqlen seqlenq",
        "seq_k": "n t sk kvlen seqlen seqlenk",
        "head_dim": "d dim headsize",
        "scale": "smscale softmaxscale",
        "causal": "iscausal",
    }
    data_sets = attention_data.NAMES
    essential_sizes = ("seq_k",)
    batch_size = "batch"
    scaled_sizes = ("batch", "heads", "kv_heads", "seq_q", "seq_k")
    kept_small: ClassVar = {"batch": 2, "heads": 4, "kv_heads": 2}

    def __post_init__(self) -> None:
        if self.scale.imag or not math.isfinite(self.scale):
            raise InputError(f"attention's scale must be real and finite, not {self.scale}")
        super().__post_init__()

    def cost(self) -> Cost:
        """Only the keys that a query sees count. Each takes two products of head_dim terms."""
        pairs = self.seq_q * self.seq_k
        if self.causal:
            rows = min(self.seq_q, self.seq_k)
            pairs = rows * self.seq_k - rows * (rows - 1) // 2
        return Cost(4 * self.batch * self.heads * pairs * self.head_dim, super().cost().bytes)

    # Data and the reference

    def default_data(self) -> tuple[str, ...]:
        return attention_data.DEFAULT_NAMES

    def special_values(self, contract: Contract) -> Sequence[float]:
        return NONFINITE

    def nan_spreads(self, contract: Contract) -> Sequence[Spread]:
        """A hidden key's weight of 0 does not stop a NaN in its value."""
        return [Spread("q", ("batch", "heads", "seq_q")), Spread("k", ("batch",)), Spread("v", ("batch", "head_dim"))]

    def make_inputs(self, data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
        q_shape, k_shape = (self.tensors()[name].shape for name in "qk")
        seen = attention.keys_seen(self.seq_q, self.seq_k, causal=self.causal)
        return attention_data.DataSets(q_shape, k_shape, seen, self.scale, self._arithmetic(contract), rng).make(data)

    def make_trial(self, inputs: Mapping[str, Array], contract: Contract, data: str = "") -> Trial:
        arithmetic = self._arithmetic(contract)
        kept_lse: dict[str, Expected] = {}  # It comes with o, and is small.

        def outputs(block: Block) -> attention.Outputs:
            q, k, v = (inputs[name] for name in "qkv")
            both = attention.reference(q, k, v, self.scale, arithmetic, causal=self.causal, block=block)
            kept_lse[repr(block)] = both.lse
            return both

        blocks = attention.blocks(**self.sizes())
        o = Reference(lambda block: outputs(block).o, blocks)
        lse = Reference(lambda block: kept_lse.get(repr(block)) or outputs(block).lse, blocks)
        return Trial(inputs, {"o": o} if "lse" in contract.left_out else {"o": o, "lse": lse})

    def judged_share(self) -> float:
        return _MOST_JUDGED_FLOPS / max(self.cost().flops, _MOST_JUDGED_FLOPS)

    def _arithmetic(self, contract: Contract) -> attention.Arithmetic:
        return attention.Arithmetic(self.dtype, self.compute_type(contract), contract.strict)

    # Meeting a subject

    def declarations_for(self, interface: Interface, contract: Contract) -> list[Declaration]:
        on_matrix_units = self.narrower_compute_declaration(TF32, contract) if self.dtype == F32 else []
        declarations = [*on_matrix_units, *super().declarations_for(interface, contract)]
        if "seq_k" in interface.implied:
            declarations.append(fixed_size("seq_k", "seq_q"))
        if "causal" in interface.scalars:
            return declarations
        layouts = [each for each in declarations if each.line.startswith("layout:")]
        return [_ALWAYS_CAUSAL, *declarations, *(each.together_with(_ALWAYS_CAUSAL) for each in layouts)]

    # The battery

    @classmethod
    def small_sizes(cls) -> dict[str, int]:
        """One head is all that is cheap where a kernel works on whole tiles. Changes and probes add more."""
        return {"batch": 1, "heads": 1, "kv_heads": 1, "seq_q": 3, "seq_k": 5, "head_dim": 8}

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        return probes.aimed(tiles["seq_q"], strict)

    @classmethod
    def random_changes(cls, rng: Rng, sizes: Mapping[str, int]) -> tuple[Change, ...]:
        return probes.random_changes(rng)
