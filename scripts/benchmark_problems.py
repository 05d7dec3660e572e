"""The problems that scripts/benchmark times."""

from collections.abc import Iterator, Sequence
from itertools import chain, product
from typing import Any

from hipdriver.core.operator import Operator
from hipdriver.ops.activ import Activ
from hipdriver.ops.attention import Attention
from hipdriver.ops.conv import Conv
from hipdriver.ops.gemm import Gemm
from hipdriver.ops.getitem import Getitem
from hipdriver.ops.glu import Glu
from hipdriver.ops.norms import BatchNorm, GroupNorm, LayerNorm, RmsNorm
from hipdriver.ops.pool import Pool
from hipdriver.ops.quantize import Quantize
from hipdriver.ops.reduce import Reduce
from hipdriver.ops.rope import Rope
from hipdriver.ops.softmax import Softmax
from hipdriver.ops.transpose import Transpose
from hipdriver.refs.dtypes import BF16, E4M3, F16, F32, F64, U8, DType

GEMMS = [(4096, 4096, 4096, 1), (4096, 11008, 4096, 1), (1024, 1024, 1024, 1), (16, 4096, 4096, 1)]
GEMMS += [(1023, 1025, 1027, 1), (256, 256, 16384, 1), (128, 128, 64, 256)]
FP8_GEMMS = [(4096, 4096, 4096), (4096, 11008, 4096), (16, 4096, 4096)]
IMAGES = [(64, 256, None, 56, 56), (128, 3, None, 224, 224), (256, 2048, None, 7, 7), (8, 64, 16, 56, 56)]
MATRICES = [(24000, 20, 49), (600000, 5, 7), (90000, 16, 16), (6000, 61, 67), (1000, 149, 133), (16, 1021, 1027)]
MATRICES += [(200, 333, 401)]
ROWS = [(65536, 128, 1, 1), (16384, 1024, 1, 1), (8192, 8192, 1, 1), (1024, 32000, 1, 1), (32, 131072, 1, 1)]
ROWS += [(32, 21, 256, 256), (64, 1000, 14, 14)]
SCATTERS = [(4260, 4, 4300), (16384, 4096, 32000), (1048576, 64, 100000), (1048576, 64, 16)]
ATTENTIONS = [(4, 32, 32, 2048, 2048, 128, True), (4, 32, 8, 4096, 4096, 128, True)]
ATTENTIONS += [(16, 16, 16, 1024, 1024, 64, False), (32, 32, 8, 1, 4096, 128, False)]
CONVS = [(3, 224, 64, 7, 2, 1), (64, 56, 64, 3, 1, 1), (64, 56, 256, 1, 1, 1), (128, 28, 128, 3, 1, 1)]
CONVS += [(256, 14, 256, 3, 1, 1), (512, 14, 512, 3, 2, 1), (1024, 14, 256, 1, 1, 1), (144, 56, 144, 3, 1, 144)]
"""c, the image's side, k, the filter's side, the stride and the groups. There are 64 images, with the same padding."""

NEARBY_GEMMS = [(3000, 5000, 2000, 1), (1536, 1536, 1536, 1), (2047, 2049, 1001, 1), (32, 8192, 2048, 1)]
NEARBY_GEMMS += [(4096, 16, 4096, 1), (384, 192, 8192, 1), (256, 256, 128, 64)]
NEARBY_IMAGES = [(48, 192, None, 60, 60), (96, 3, None, 227, 227), (128, 1000, None, 13, 13)]
NEARBY_IMAGES += [(80, 1024, None, 14, 14), (24, 384, None, 35, 35), (1, 4001, None, 61, 67)]
NEARBY_ROWS = [(20000, 777, 1, 1), (512, 50257, 1, 1), (16, 300000, 1, 1), (16, 150, 65, 65)]
NEARBY_SCATTERS = [(8192, 768, 50257), (300000, 50, 7000)]
NEARBY_ATTENTIONS = [(1, 28, 4, 3000, 3000, 128, True), (24, 12, 12, 577, 577, 64, False)]
NEARBY_ATTENTIONS += [(2, 16, 8, 2048, 2048, 256, True), (1, 32, 8, 1, 32768, 128, False)]

Shapes = Sequence[tuple[Any, ...]]


def gemms(shapes: Shapes, types: Sequence[DType] = (F16, BF16, F32, F64)) -> Iterator[Operator]:
    return (Gemm(dtype=dtype, m=m, n=n, k=k, batch=batch) for dtype in types for m, n, k, batch in shapes)


def transposes(shapes: Shapes) -> Iterator[Operator]:
    for dtype, (n, c, d, h, w) in product((F32, F16, U8), shapes):
        channels_first = "NCDHW" if d else "NCHW"
        yield Transpose(dtype=dtype, n=n, c=c, d=d, h=h, w=w, source=channels_first)
        yield Transpose(dtype=dtype, n=n, c=c, d=d, h=h, w=w, target=channels_first)


def matrices(shapes: Shapes) -> Iterator[Operator]:
    for dtype, (batch, rows, cols) in product((F32, F16, U8), shapes):
        yield Transpose(dtype=dtype, batch=batch, rows=rows, cols=cols)


def softmaxes(shapes: Shapes) -> Iterator[Operator]:
    for direction, dtype, (n, c, h, w) in product(Softmax.directions, (F32, F16), shapes):
        yield Softmax(dtype=dtype, direction=direction, n=n, c=c, h=h, w=w)


def getitems(shapes: Shapes) -> Iterator[Operator]:
    return (Getitem(dtype=dtype, rows=r, width=w, dx_rows=v) for dtype, (r, w, v) in product((F32, BF16), shapes))


def attentions(shapes: Shapes, types: Sequence[DType] = (F16, BF16)) -> Iterator[Operator]:
    names = (*Attention.size_names, "causal")
    return (Attention(dtype=dtype, **dict(zip(names, shape, strict=True))) for dtype, shape in product(types, shapes))


def pools(n: int, c: int, side: int) -> Iterator[Operator]:
    window = {"pad_h": 1, "pad_w": 1, "stride_h": 2, "stride_w": 2}
    for algorithm, layout in product(("max", "avg"), ("nchw", "nhwc")):
        yield Pool(dtype=F16, algorithm=algorithm, layout=layout, n=n, c=c, in_h=side, in_w=side, **window)


def row_norms(rows: int, cols: int) -> Iterator[Operator]:
    return (norm(dtype=F16, rows=rows, cols=cols) for norm in (RmsNorm, LayerNorm))


def image_norms(n: int, c: int, side: int) -> Iterator[Operator]:
    for layout in ("nchw", "nhwc"):
        yield BatchNorm(dtype=F16, layout=layout, n=n, c=c, spatial=side * side)
    yield GroupNorm(dtype=F16, n=n, c=c, spatial=side * side, groups=32)


def sums(rows: int, cols: int) -> Iterator[Operator]:
    yield Reduce(dtype=F16, outer=rows, length=cols)
    yield Reduce(dtype=F16, outer=1, length=rows, inner=cols)


def convs(shapes: Shapes) -> Iterator[Operator]:
    forms = ((F16, "nhwc"), (BF16, "nhwc"), (F16, "nchw"), (F32, "nchw"))
    for (dtype, layout), direction, (c, side, k, taps, stride, groups) in product(forms, Conv.directions, shapes):
        window = {"in": side, "fil": taps, "pad": taps // 2, "stride": stride}
        sizes = {f"{kind}_{axis}": value for kind, value in window.items() for axis in "hw"}
        yield Conv(dtype=dtype, layout=layout, direction=direction, n=64, c=c, k=k, groups=groups, **sizes)


def suites() -> dict[str, list[Operator]]:
    """Returns the problems of each suite, by its name."""
    main = {
        "gemm": [*gemms(GEMMS)],
        "fp8": [
            Gemm(dtype=E4M3, m=m, n=n, k=k, trans_b=1, scale_a="tensor", scale_b="tensor") for m, n, k in FP8_GEMMS
        ],
        "transpose": [*transposes(IMAGES), *matrices(MATRICES)],
        "softmax": [*softmaxes(ROWS)],
        "getitem": [*getitems(SCATTERS)],
        "conv": [*convs(CONVS)],
        "attention": [*attentions(ATTENTIONS)],
        "activ": [Activ(dtype=F16, algorithm=name, count=64 * 256 * 56 * 56) for name in ("relu", "gelu", "silu")],
        "norms": [*row_norms(8192, 4096), *image_norms(64, 256, 56)],
        "pool": [*pools(64, 256, 56)],
        "reduce": [*sums(8192, 4096)],
        "glu": [Glu(dtype=F16, rows=8192, cols=4096)],
        "rope": [Rope(dtype=F16, tokens=8192, heads=32, head_dim=128)],
        "quantize": [
            Quantize(dtype=F16, rows=8192, cols=4096),
            Quantize(dtype=F16, out_dtype=E4M3, rows=8192, cols=4096, group=128),
        ],
    }
    headline = [
        Gemm(dtype=F16, m=4096, n=11008, k=4096),
        Transpose(dtype=F32, n=64, c=256, h=56, w=56),
        Softmax(dtype=F32, n=1024, c=32000, h=1, w=1),
        Getitem(dtype=F32, rows=16384, width=4096, dx_rows=32000),
    ]
    turns = product((F16, F32, F64), ((0, 1), (1, 0), (1, 1)))
    nearby = [Gemm(dtype=dtype, m=4096, n=4096, k=4096, trans_a=a, trans_b=b) for dtype, (a, b) in turns]
    nearby += [*gemms(NEARBY_GEMMS, (F16, F32, F64)), *transposes(NEARBY_IMAGES)]
    nearby += [*softmaxes(NEARBY_ROWS), *getitems(NEARBY_SCATTERS)]
    nearby += attentions(NEARBY_ATTENTIONS, (F16,))
    nearby += [*row_norms(20000, 768), *image_norms(32, 512, 14), *pools(32, 64, 112)]
    nearby += [Reduce(dtype=F16, outer=1, length=2**25), Glu(dtype=BF16, rows=2048, cols=11008)]
    return {**main, "headline": headline, "nearby": nearby, "all": [*chain(*main.values())]}
